"""Pivot a long table to one with a row for each forecast task."""

import re
from dataclasses import dataclass
from datetime import timezone
from pathlib import Path

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.blend.config import HUB_ORIGIN_NAMES, BlendConfig
from regretless.jobs.blend.forecast_tasks import (
    SelectedRows,
    find_key_candidates,
    find_series_columns,
    group_tasks,
    is_function_of,
    is_named_key,
)
from regretless.jobs.blend.long_tables import LongLayout, find_named_column
from regretless.pipeline.row_keys import (
    are_plain_numbers,
    find_conflict,
    find_first_rows,
    read_key_column,
    renumber_codes,
)
from regretless.reports.formatting import format_names
from regretless.tables import Table, open_table

# The hub output types that can be blended, in order of preference.
_OUTPUT_TYPES = ("quantile", "median", "mean")
# A hub's file is named after its round and its model.
_HUB_FILE_NAME = re.compile(r"\d{4}-\d\d-\d\d-(.+)")
#: The pivoted table may have at most this many cells of forecasts.
MAX_CELL_COUNT = 1 << 28


@dataclass
class WideTable:
    """A pivoted table, with a row for each forecast task.

    Attributes:
        task_columns: The columns that describe a task, in the order of the input.
        ids: Those that identify a series.
        level: The quantile level of all forecasts, if there is only one.
        output_type: The hub output type of the forecasts, if the table has such a column.
    """

    table: Table
    task_columns: list[str]
    ids: list[str]
    level: float | None
    output_type: str | None


def filter_rows(table: Table, conditions: tuple[str, ...], is_optional: bool = False) -> Array:
    """Return the mask of the rows that meet a `COLUMN=VALUE` for each column that is named."""
    masks: dict[str, Array] = {}
    for condition in conditions:
        name, _, value = condition.partition("=")
        if is_optional and not find_named_column(table, name):
            continue
        codes, values = table.factorize(name := table.find(name))
        if value not in values:
            raise InputError(
                f"--filter {condition} matches no row of {table.name}. The column has "
                f"{format_names(values.tolist())}."
            )
        masks[name] = masks.get(name, False) | (values == value)[codes]
    is_selected = np.logical_and.reduce([np.ones(len(table), bool), *masks.values()])
    if masks and not is_selected.any():
        raise InputError(f"No row of {table.name} meets the --filter on {format_names([*masks])}.")
    return is_selected


def pivot_table(
    table: Table, layout: LongLayout, config: BlendConfig, is_selected: Array, step: float
) -> WideTable:
    """Return the selected rows with a column for each model, or each model and quantile level.

    `step` is the unit of a hub's horizons in microseconds, or 0 if it is not known.
    """
    notes = list(table.notes)
    rows, output_type = _select_forecasts(table, layout, is_selected, notes)
    has_levels = layout.level is not None and output_type in (None, "quantile")
    level_codes, levels = _read_levels(rows, layout.level if has_levels else None)
    model_codes, models = _read_models(rows, layout)
    target = find_named_column(table, config.target)
    target = None if target == layout.value else target
    excluded = {layout.model, layout.value, layout.level, layout.output_type, target}
    candidates = find_key_candidates(table, config, excluded)
    required = [
        name
        for name in candidates
        if is_named_key(name, config) or (output_type and _is_hub_task(rows, name, model_codes))
    ]
    tasks, columns = group_tasks(rows, candidates, required, model_codes, level_codes)
    # Tasks keep the order in which they first occur.
    row_indices = np.arange(len(model_codes))
    first_rows = find_first_rows(tasks, row_indices)
    tasks, task_cells = renumber_codes(first_rows)[tasks], rows.cells.take(np.sort(first_rows))
    shape = len(models) * len(levels), len(first_rows)
    if shape[0] * shape[1] > MAX_CELL_COUNT:
        raise InputError(
            f"{table.name} has {shape[1]:,} tasks and {shape[0]:,} models and levels, and their "
            f"product may be at most {MAX_CELL_COUNT:,}. Check --model-column, or use --filter."
        )
    cells = (model_codes * len(levels) + level_codes) * shape[1] + tasks
    if np.bincount(cells).max() > 1 and (conflict := find_conflict(cells, row_indices * 1.0)):
        level = f"the quantile {levels[level_codes[conflict[0]]]:g} of " * has_levels
        raise InputError(
            f"{rows.describe_rows(conflict)} both give {level}the forecast by "
            f"{models[model_codes[conflict[0]]]!r} for the same {', '.join(columns)}. Remove one."
        )
    values = np.full(shape, np.nan)
    values.flat[cells] = rows.cells.numbers([layout.value])[:, 0]
    wide = {}
    for name in columns:
        is_numeric = table.kinds[name] == "number" and are_plain_numbers(rows.get_codes(name)[1])
        wide[name] = read_key_column(table, task_cells, name, is_numeric)
    texts = [name for name in columns if wide[name].dtype == object]
    for name in table.zones.keys() & columns:
        wide[name] = _format_zoned_times(wide[name], task_cells.local_dates(name))
    if output_type and [name for name in columns if table.kinds[name] == "date"][1:] == []:
        wide |= _derive_target_dates(wide, step)
    if target:
        wide[target] = _read_targets(rows, target, tasks)
    suffixes = [f"-q{level:g}" for level in levels] if len(levels) > 1 else [""]
    names = [model + suffix for model in models for suffix in suffixes]
    wide |= {f"{n} (model)" if n in wide else n: column for n, column in zip(names, values)}
    result = open_table(wide, text=texts)
    result.use_file_order()
    result.rename(table.name)
    result.notes[:] = notes
    single_level = float(levels[0]) if len(levels) == 1 and has_levels else None
    return WideTable(
        result, columns, find_series_columns(result, columns, config), single_level, output_type
    )


def _select_forecasts(
    table: Table, layout: LongLayout, is_selected: Array, notes: list[str]
) -> tuple[SelectedRows, str | None]:
    """Return the rows to blend, and their output type if the table has such a column."""
    rows, candidate_count = SelectedRows(table, np.ones(len(table), bool)), is_selected.sum()
    chosen = None
    if layout.output_type:
        codes, types = rows.get_codes(layout.output_type)
        present = set(types[np.flatnonzero(np.bincount(codes[is_selected]))].tolist())
        if (chosen := next((name for name in _OUTPUT_TYPES if name in present), None)) is None:
            raise InputError(
                f"{table.name} has the output types {format_names(sorted(present))}, and only "
                "quantile, median and mean can be blended."
            )
        is_selected = is_selected & (types == chosen)[codes]
        for name in (name for name, kind in table.kinds.items() if kind == "date"):
            is_selected &= rows.cells.has_values(name)  # A hub's seasonal targets have no date.
    if skipped_count := candidate_count - is_selected.sum():
        notes.append(f"{skipped_count:,} row(s) of other output types, or undated, were skipped.")
    if not is_selected.any():
        raise InputError(f"{table.name} has no dated forecast to blend.")
    return rows if is_selected.all() else SelectedRows(table, is_selected), chosen


def _format_zoned_times(times: Array, local_times: Array) -> Array:
    """Return times as ISO 8601 text with UTC offsets, from which a table recovers their zone."""
    _, rows, codes = np.unique(times, return_index=True, return_inverse=True)
    pairs = zip(local_times[rows].tolist(), (local_times - times)[rows].tolist())
    texts = [time and time.replace(tzinfo=timezone(offset)).isoformat() for time, offset in pairs]
    return np.array(texts, object)[codes]


def _derive_target_dates(columns: dict[str, Array], step: float) -> dict[str, Array]:
    """Return the target dates of a hub that gives only origins and horizons."""
    origin = next((name for name in HUB_ORIGIN_NAMES if name in columns), None)
    if not (origin and step and "horizon" in columns and columns[origin].dtype.kind == "M"):
        return {}
    return {"target_end_date": columns[origin] + (columns["horizon"] * step).astype("m8[us]")}


def _read_levels(rows: SelectedRows, column: str | None) -> tuple[Array, Array]:
    """Return the index of each row's quantile level, and the levels."""
    if column is None:
        return np.zeros(len(rows.indices), np.int64), np.full(1, np.nan)
    codes, texts = rows.get_codes(column)
    values = np.array([_parse_level(text) for text in texts])
    for code in np.flatnonzero(~((values > 0) & (values < 1)))[:1]:
        raise InputError(
            f"{rows.cells.describe_row(int((codes == code).argmax()))}: the quantile level "
            f"{texts[code]!r} must lie strictly between 0 and 1."
        )
    levels, level_codes = np.unique(values.round(9), return_inverse=True)
    return level_codes[codes], levels


def _parse_level(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan


def _read_models(rows: SelectedRows, layout: LongLayout) -> tuple[Array, list[str]]:
    """Return the index of each row's model, and the models' names in alphabetical order."""
    if layout.model:
        codes, names = rows.get_codes(layout.model)
    else:
        codes, names = rows.cells.source_indices(), _get_model_names(rows.table.source_paths)
    used_names = names[np.flatnonzero(np.bincount(codes))].astype(str)
    models, model_codes = np.unique(used_names, return_inverse=True)
    if models[0] == "":
        raise InputError(
            f"{rows.table.name} has forecasts without a model name. See --model-column."
        )
    return model_codes[renumber_codes(codes)], models.tolist()


def _get_model_names(source_paths: list[str]) -> Array:
    """Return each file's model: its directory's name, unless several models share a directory."""
    paths = [Path(path).absolute() for path in source_paths]
    matches = filter(None, (_HUB_FILE_NAME.fullmatch(path.stem) for path in paths))
    names = [match[1] for match in matches]
    if len(names) == len(paths) and len(set(names)) > len({path.parent for path in paths}) == 1:
        return np.array(names)
    return np.array([path.parent.name for path in paths] or [""])


def _read_targets(rows: SelectedRows, column: str, tasks: Array) -> Array:
    """Return each task's target, on which its rows must agree."""
    targets = rows.cells.numbers([column])[:, 0]
    if conflict := find_conflict(tasks, targets):
        raise InputError(
            f"{rows.describe_rows(conflict)} give two values of {column!r} for one task."
        )
    return np.append(targets, np.nan)[find_first_rows(tasks, np.flatnonzero(~np.isnan(targets)))]


def _is_hub_task(rows: SelectedRows, name: str, model_codes: Array) -> bool:
    """Return whether a hub's column is a task id, unlike a team's name, which follows the model."""
    codes = rows.get_codes(name)[0]
    return not (codes.any() and is_function_of(codes, model_codes))
