"""Find the id, time and origin columns of a wide table of forecasts."""

import re
from collections.abc import Sequence

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.blend.config import HORIZON_NAMES, ORIGIN_NAMES, BlendConfig
from regretless.jobs.blend.forecast_tasks import find_integer_columns
from regretless.jobs.blend.long_tables import find_named_column
from regretless.pipeline import RowKeys
from regretless.pipeline.row_keys import (
    TIME_NAMES,
    combine_codes,
    count_distinct,
    describe_table_row,
    encode_times,
    find_conflict,
    has_empty_cells,
    infer_row_keys,
    read_times,
)
from regretless.pipeline.timing import DAY
from regretless.tables import Table
from regretless.tables.inference.roles import split_words

_ORIGIN_WORDS = re.compile(
    r"\b(origin|cut ?off|issued?|as ?of|vintage|init|(forecast|run|prediction) (date|time))\b"
)
# With fewer distinct targets, rows of one time may share their target by chance.
_MIN_DISTINCT_TARGETS = 3


def infer_forecast_keys(
    table: Table, config: BlendConfig, ids: Sequence[str], excluded: list[str]
) -> RowKeys:
    """Return the key columns that the options name or the data confirm."""
    origin = config.origin or _infer_origin(table, config, excluded)
    keys = infer_row_keys(table, ids, config.time, origin, infers_ids=True, excluded=excluded)
    if keys.origin and config.block != 1:
        raise InputError(
            f"The origin column {keys.origin!r} says which rows are forecast together, so "
            f"--block {config.block} does not apply. Leave it out, or --drop the column."
        )
    if not keys.origin and config.timing.is_immediate:
        _reject_repeated_targets(table, config, keys)
        _reject_unused_timing(table, keys, excluded)
    return keys


def _infer_origin(table: Table, config: BlendConfig, excluded: list[str]) -> str | None:
    """Return the column of origins: one with a conventional name, or one that the data confirm."""
    conventional = list(filter(None, (find_named_column(table, name) for name in ORIGIN_NAMES)))
    others = [
        name
        for name, kind in table.kinds.items()
        if kind == "date" or (kind == "number" and _ORIGIN_WORDS.search(split_words(name)))
    ]
    found = []
    for name in dict.fromkeys([*conventional, *others * (config.block == 1)]):
        if name in excluded:
            continue
        # Without a second time column, this one is the time itself, or an expert.
        time = infer_row_keys(
            table, config.id, config.time, excluded=[name, *excluded], any_time=True
        ).time
        if not time or time == name or table.kinds[time] != table.kinds[name]:
            continue
        if name in conventional and not _is_target_time(table, name, time):
            return name
        if not has_empty_cells(table, [name, time]) and _is_origin_of(table, name, time):
            found.append(name)
    if len(found) > 1:
        raise InputError(
            f"{table.name}: each of the columns {', '.join(map(repr, found))} could be the time at "
            "which a row was forecast. Choose with --origin (origin=)."
        )
    return found[0] if found else None


def _is_target_time(table: Table, name: str, other: str) -> bool:
    """Return whether a column such as `forecast_date` holds the dates forecast from `other`."""
    if not _ORIGIN_WORDS.search(split_words(other)) or has_empty_cells(table, [name, other]):
        return False
    return _is_origin_of(table, other, name)


def _is_origin_of(table: Table, name: str, time: str) -> bool:
    """Return whether a column precedes `time` in every row, and advances as origins do."""
    origins, times = read_times(table, name), read_times(table, time)
    if name.casefold() in TIME_NAMES or (origins > times).any() or (origins == times).all():
        return False
    if _ORIGIN_WORDS.search(split_words(name)):
        return True
    codes = np.unique(origins, return_inverse=True)[1]
    first_times, last_times = (np.full(codes.max() + 1, limit) for limit in (np.inf, -np.inf))
    np.minimum.at(first_times, codes, times)
    np.maximum.at(last_times, codes, times)
    advances = (np.diff(first_times) > 0) & (np.diff(last_times) > 0)
    # The first date of a week or month advances too, but it starts periods that do not overlap.
    is_period_start = (origins == times).any() and (first_times[1:] > last_times[:-1]).all()
    is_period_start |= (origins == times // DAY * DAY).all()
    # Horizons recur from origin to origin, unlike the delays of a column such as `loaded_at`.
    pair_count = count_distinct(encode_times(table, [name, time]))
    has_horizons = 1 < len(np.unique(times - origins)) <= pair_count / 2 and pair_count > len(
        last_times
    )
    return bool(2 * advances.sum() > len(advances) and has_horizons and not is_period_start)


def _reject_unused_timing(table: Table, keys: RowKeys, excluded: list[str]) -> None:
    """Reject a column which shows that outcomes do not arrive before the next row."""
    taken = {*excluded, *keys.columns, table.label}
    cutoff, horizon = find_named_column(table, "cutoff"), find_named_column(table, *HORIZON_NAMES)
    if cutoff and cutoff not in taken and keys.time and table.kinds[cutoff] != "empty":
        raise InputError(
            f"{table.name}: the origins in {cutoff!r} and the times in {keys.time!r} must both be "
            f"dates, or both numbers. If it holds no origins, leave it out with --drop {cutoff}."
        )
    is_counted = horizon and horizon not in taken and find_integer_columns(table, [horizon])
    if is_counted and (table.read().numbers([str(horizon)]) > 1).any():
        raise InputError(
            f"{table.name}: column {horizon!r} shows that rows were forecast several steps ahead. "
            "Say when outcomes arrive with --origin COLUMN, --block or --delay, or leave the "
            f"column out with --drop {horizon}."
        )


def _reject_repeated_targets(table: Table, config: BlendConfig, keys: RowKeys) -> None:
    """Reject several forecasts of one outcome without origins: each would learn from the last."""
    target, time = find_named_column(table, config.target), keys.time or table.label
    ids = [n for n in keys.ids if (config.id or n == "unique_id") and n not in HORIZON_NAMES]
    is_ordered = table.order != "unsorted" and not table.repeats and time == table.label
    if not (target and time and table.order) or (ids and ids == keys.ids) or is_ordered:
        return
    if table.kinds[time] not in ("date", "number") or has_empty_cells(table, [time]):
        return
    groups: Array = encode_times(table, [time])
    for name in ids:
        groups = combine_codes(groups, table.factorize(name)[0])
    if 3 * count_distinct(groups) > 2 * len(groups) or table.kinds[target] != "number":
        return
    targets = table.read().numbers([target])[:, 0]
    distinct_count = len(np.unique(targets[~np.isnan(targets)]))
    if distinct_count >= _MIN_DISTINCT_TARGETS and find_conflict(groups, targets) is None:
        rows = np.flatnonzero(groups == np.bincount(groups).argmax())[:2]
        first, second = (describe_table_row(table, int(row)) for row in rows)
        raise InputError(
            f"{first} and {second} forecast the same outcome. Name the column that holds the time "
            "at which each row was forecast with --origin (origin=), the column of model names "
            "with --model-column, or the column of series with --id."
        )
