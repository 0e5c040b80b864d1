"""Find the columns that hold a row's series id, target time and forecast origin."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.pipeline.batches import InputChunk, RowKeys
from regretless.tables import Chunk, Table, is_plain_number

# Names that a whole-number time column may have, in order of preference.
TIME_NAMES = (
    *("ds", "target_end_date", "date", "time", "timestamp"),
    *("t", "period", "step", "day", "week", "month", "year"),
)
_ZERO_PADDED = re.compile(r"0\d")
#: A column explains repeated times if it leaves at most this share of the repeats.
_MAX_UNEXPLAINED_SHARE = 0.1


def infer_row_keys(
    table: Table,
    ids: Sequence[str] = (),
    time: str | None = None,
    origin: str | None = None,
    *,
    infers_ids: bool = False,
    excluded: Collection[str] = (),
    any_time: bool = False,
) -> RowKeys:
    """Return the key columns: those given, and those that the data confirm.

    Args:
        table: The job's first table.
        ids, time, origin: The columns that the user named.
        infers_ids: Whether to look for an id column if none is named.
        excluded: Columns that are not keys, such as the target.
        any_time: Whether to return a time column that the table itself does not treat as one.
    """
    keys = RowKeys([table.find(name) for name in ids], origin=origin and table.find(origin))
    keys.time = table.find(time) if time else _find_time(table, keys, excluded)
    if keys.origin and not keys.time:
        raise InputError(
            f"{table.name} has the origin column {keys.origin!r}, but no column of target times "
            "was found. Name it with --time (time=)."
        )
    if infers_ids and keys.time and not keys.ids:
        keys.ids = _infer_ids(table, keys, excluded)
    if not (keys.ids or keys.origin or time or any_time) and (
        keys.time != table.label or not table.order
    ):
        keys.time = None
    return keys


def read_times(table: Table, name: str, is_local: bool = False) -> Array:
    """Return a date or number column as floats, in microseconds for dates. Reject empty cells."""
    times = np.empty(len(table))
    for chunk in table.chunks():
        times[chunk.start :][: len(chunk)] = read_chunk_times(chunk, name, is_local)
    return times


def read_chunk_times(chunk: Chunk, name: str, is_local: bool = False) -> Array:
    """Return `read_times` for the rows of a chunk."""
    if chunk.get_kind(name) == "date":
        values = chunk.local_dates(name) if is_local else chunk.dates(name)
    else:
        values = chunk.numbers([name])[:, 0]
    if (is_empty := np.isnan(values)).any():
        raise InputError(f"{chunk.describe_row(int(is_empty.argmax()), name)}: it is empty.")
    return values.astype(float)


def encode_times(table: Table, names: Sequence[str]) -> Array:
    """Return a dense code for each row's combination of these time columns."""
    codes = np.zeros(len(table), np.int64)
    for name in names:
        codes = combine_codes(codes, np.unique(read_times(table, name), return_inverse=True)[1])
    return codes


def has_empty_cells(table: Table, names: Sequence[str]) -> bool:
    return not all(chunk.has_values(name).all() for chunk in table.chunks() for name in names)


def are_plain_numbers(texts: Array) -> bool:
    """Return whether a number column's distinct texts hold no code such as `06` or `US`."""
    return all(is_plain_number(text) and not _ZERO_PADDED.match(text) for text in texts)


def read_key_column(table: Table, chunk: Chunk, name: str, is_numeric: bool) -> Array:
    """Return a column as dates, as numbers if `is_numeric`, and otherwise as text."""
    if table.kinds[name] == "date":
        return chunk.dates(name)
    if not is_numeric:
        codes, texts = chunk.factorize(name)  # Unlike `text`, this keeps leading zeros.
        return texts[codes]
    values = chunk.numbers([name])[:, 0]
    return values.astype(np.int64) if ((values % 1 == 0) & (abs(values) < 2**53)).all() else values


def get_label_times(chunk: InputChunk, kinds: str = "Mif") -> Array:
    """Return the rows' labels as floats if their dtype is of these kinds, and otherwise NaN."""
    labels = chunk.label_values() if isinstance(chunk, Chunk) else np.zeros(0, object)
    if labels.dtype.kind not in kinds:
        return np.full(len(chunk), np.nan)
    return np.where(labels == labels, labels.astype(float), np.nan)


def combine_codes(first: Array, second: Array) -> Array:
    """Return dense codes for the pairs of two arrays of non-negative codes."""
    pairs = first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second
    return renumber_codes(pairs)


def renumber_codes(codes: Array) -> Array:
    """Renumber non-negative codes from 0, without gaps and in the same order."""
    if (size := int(codes.max(initial=0)) + 1) > 4 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    is_used = np.zeros(size, bool)
    is_used[codes] = True
    return (np.cumsum(is_used) - 1)[codes]


def count_distinct(codes: Array) -> int:
    return int(renumber_codes(codes).max(initial=-1)) + 1


def find_conflict(groups: Array, values: Array) -> tuple[int, int] | None:
    """Return two rows of one group that have different values, ignoring NaN."""
    rows = np.flatnonzero(~np.isnan(values))
    first_rows = find_first_rows(groups, rows)[groups[rows]]
    if not len(differing := np.flatnonzero(values[rows] != values[first_rows])):
        return None
    return int(first_rows[differing[0]]), int(rows[differing[0]])


def find_first_rows(groups: Array, rows: Array) -> Array:
    """Return the first of `rows` in each group."""
    first_rows = np.full(groups.max(initial=0) + 1, len(groups))
    np.minimum.at(first_rows, groups[rows], rows)
    return first_rows


def _find_time(table: Table, keys: RowKeys, excluded: Collection[str]) -> str | None:
    taken = {*keys.columns, *excluded}
    kinds = [table.kinds[keys.origin]] if keys.origin else ["date", "number"]
    columns = [name for name in table.columns if name not in taken and table.kinds[name] in kinds]
    by_name = {name.casefold(): name for name in columns}
    dates = [name for name in columns if table.kinds[name] == "date"]
    if table.order and table.label not in taken and not keys.origin:
        # In a table sorted by series, a date that describes the series is monotonic too.
        named = [name for name in dates if name.casefold() in TIME_NAMES]
        return named[0] if named and table.repeats and table.label not in named else table.label
    default = dates[0] if len(dates) == 1 else None
    return next((by_name[name] for name in TIME_NAMES if name in by_name), default)


def _infer_ids(table: Table, keys: RowKeys, excluded: Collection[str]) -> list[str]:
    """Return the one column that tells rows with equal times apart, if there is one."""
    columns = [name for name in table.columns if name not in {*keys.columns, *excluded}]
    # The name that statsforecast uses. It identifies series unless it numbers the rows.
    if "unique_id" in columns and (
        keys.origin or table.repeats or len(table.factorize("unique_id")[1]) < len(table)
    ):
        return ["unique_id"]
    if keys.time == table.label and table.order != "unsorted" and not table.repeats:
        return []
    if has_empty_cells(table, keys.columns):
        return []
    time_codes = encode_times(table, keys.columns)
    if not (repeat_count := len(table) - count_distinct(time_codes)):
        return []

    def explains_repeats(codes: Array) -> bool:
        unexplained = len(table) - count_distinct(combine_codes(time_codes, codes))
        return unexplained <= _MAX_UNEXPLAINED_SHARE * repeat_count

    candidates = _find_id_candidates(table, columns, np.bincount(time_codes))
    if found := [name for name, codes in candidates.items() if explains_repeats(codes)]:
        first = candidates[found[0]]
        counts = {count_distinct(combine_codes(first, candidates[name])) for name in found}
        # Columns such as a code and a name may define the same series.
        if len(counts | {count_distinct(candidates[name]) for name in found}) == 1:
            return found[:1]
        raise _make_ambiguous_id_error(table, time_codes, found, "Each of")
    joint = np.zeros(len(table), np.int64)
    for codes in candidates.values():
        joint = combine_codes(joint, codes)
    is_joint_id = count_distinct(joint) <= 2 * np.bincount(time_codes).max()
    if len(candidates) > 1 and is_joint_id and explains_repeats(joint):
        raise _make_ambiguous_id_error(table, time_codes, list(candidates), "A combination of")
    return []


def _find_id_candidates(table: Table, columns: list[str], rows_per_time: Array) -> dict[str, Array]:
    """Return the codes of the columns whose values recur over time as series ids do."""
    candidates = {}
    head = next(table.chunks(1000))
    for name in sorted(columns, key=lambda name: name not in table.ids):
        is_label = table.kinds[name] == "text" or name in table.ids
        if table.kinds[name] not in ("text", "number") or not head.has_values(name).all():
            continue
        if not is_label and any("." in text for text in head.text(name)):
            continue
        codes, values = table.factorize(name)
        recurs = 2 * len(values) <= len(table) or (is_label and len(rows_per_time) == 1)
        # Whole-number measurements can tell rows apart by chance, but they take more values.
        limit = len(table) if name in table.ids else (4 if is_label else 1) * rows_per_time.max()
        if recurs and 1 < len(values) <= limit:
            candidates[name] = codes
    return candidates


def _make_ambiguous_id_error(
    table: Table, time_codes: Array, names: list[str], quantifier: str
) -> InputError:
    rows = np.flatnonzero(time_codes == np.bincount(time_codes).argmax())[:2]
    first, second = (describe_table_row(table, int(row)) for row in rows)
    return InputError(
        f"{first} and {second} have the same time. {quantifier} the columns "
        f"{', '.join(map(repr, names))} could identify the series. Choose with --id (id=), "
        "which may be repeated."
    )


def describe_table_row(table: Table, row: int) -> str:
    """Name a row of a table for an error message."""
    chunk = next(chunk for chunk in table.chunks() if row < chunk.start + len(chunk))
    return chunk.describe_row(row - chunk.start)
