"""Recognise long tables, which have a model column and a value column, and hub files."""

from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.blend.config import BlendConfig
from regretless.jobs.blend.forecast_tasks import (
    SelectedRows,
    find_key_candidates,
    group_tasks,
    is_named_key,
)
from regretless.pipeline.row_keys import find_conflict
from regretless.reports.formatting import format_names
from regretless.tables import Table

HUB_LEVEL, HUB_TYPE, HUB_VALUE = "output_type_id", "output_type", "value"
_MODEL_NAMES = ("model_id", "model", "model_name", "expert", "forecaster")
_LEVEL_NAMES = (HUB_LEVEL, "quantile", "quantile_level")
# Hubs older than the hubverse call this column `type`.
_TYPE_NAMES = (HUB_TYPE, "type")


@dataclass
class LongLayout:
    """The columns of a long table. `model` is None if each file's path names the model."""

    model: str | None
    value: str
    level: str | None
    output_type: str | None = None


def find_named_column(table: Table, *names: str | None) -> str | None:
    """Return the column that has the first of these names, in any letter case."""
    by_name = {name.casefold(): name for name in table.columns}
    return next((by_name[n.casefold()] for n in names if n and n.casefold() in by_name), None)


def find_long_layout(
    table: Table, config: BlendConfig, truth_columns: list[str], may_infer: bool
) -> LongLayout | None:
    """Return the layout that the options name or the data confirm, or None for a wide table."""
    level, output_type = find_named_column(table, *_LEVEL_NAMES), find_named_column(table, HUB_TYPE)
    model = table.find(config.model_column) if config.model_column else None
    value = table.find(config.value_column) if config.value_column else None
    named_model = find_named_column(table, *_MODEL_NAMES)
    if level and (hub_value := find_named_column(table, HUB_VALUE)):
        column = find_named_column(table, *_TYPE_NAMES)
        has_types = column and "quantile" in next(table.chunks(1000)).text(column)
        if has_types or level.casefold() == HUB_LEVEL:
            return LongLayout(model or named_model, hub_value, level, column)
    if model and value:
        return LongLayout(model, value, level, output_type)
    if not (may_infer or model or value):
        return None
    found = _find_model_columns(table, config, level, truth_columns)
    if model or named_model in found or len(found) == 1:
        model = model or (named_model if named_model in found else next(iter(found)))
        if len(values := found[str(model)]) != 1:
            raise InputError(
                f"{table.name}: name the column of forecasts with --value-column (value_column=). "
                f"The candidates are {format_names(values or table.data_columns('number'))}."
            )
        return LongLayout(model, values[0], level, output_type)
    if found or value:
        raise InputError(
            f"{table.name}: name the column of model names with --model-column (model_column=). "
            f"The candidates are {format_names(list(found) or table.data_columns('text'))}."
        )
    return None


def _find_model_columns(
    table: Table, config: BlendConfig, level: str | None, truth_columns: list[str]
) -> dict[str, list[str]]:
    """Return each column that can name the models, with the columns that can then hold values."""
    target, value = (find_named_column(table, n) for n in (config.target, config.value_column))
    numbers = [
        name
        for name in table.data_columns("number")
        if name not in (level, *config.drop) and not is_named_key(name, config)
    ]
    if truth_columns and target and target == (value or "".join(numbers)):
        target = None  # The forecasts and the outcomes have the same column name.
    numbers = [value] if value else [name for name in numbers if name != target]
    keys = find_key_candidates(table, config, {level, target, numbers[0] if value else None})
    if config.model_column:
        candidates = [table.find(config.model_column)]
    else:
        may_be_long = len(set(numbers).difference(keys)) <= 1
        candidates = [
            name
            for name in keys
            if not is_named_key(name, config)
            and (name.casefold() in _MODEL_NAMES or (may_be_long and table.kinds[name] == "text"))
        ]
    if not (numbers and candidates):
        return dict.fromkeys(candidates if config.model_column else (), numbers)
    rows, found = SelectedRows(table, np.ones(len(table), bool)), {}
    levels = rows.group_by([level] if level else [])
    for name in candidates:
        values = [column for column in numbers if column != name]
        others = [key for key in keys if key != name and [key] != values]
        required = [key for key in others if is_named_key(key, config)]
        tasks, columns = group_tasks(rows, others, required, rows.get_codes(name)[0], levels)
        values = [column for column in values if column not in columns]
        has_model_names = name.casefold() in _MODEL_NAMES and rows.get_codes(name)[0].any()
        is_possible = columns and (len(values) == 1 or has_model_names)
        if config.model_column or (
            is_possible and _is_model_column(rows, name, tasks, target, config, truth_columns)
        ):
            found[name] = values
    return found


def _is_model_column(
    rows: SelectedRows,
    name: str,
    tasks: Array,
    target: str | None,
    config: BlendConfig,
    truth_columns: list[str],
) -> bool:
    """Return whether rows that differ only in this column share their target, unlike series."""
    has_model_name, models = name.casefold() in _MODEL_NAMES, rows.get_codes(name)[1]
    if len(models) == 1:  # A later call may bring more models.
        return has_model_name and name not in truth_columns and tasks.max() + 1 == len(tasks)
    if tasks.max() + 1 == len(tasks):
        return False
    if target is None:
        is_confirmed = bool(truth_columns) or has_model_name or config.target in models.tolist()
        return is_confirmed and name not in truth_columns
    targets = rows.cells.numbers([target])[:, 0]
    return has_model_name if np.isnan(targets).all() else find_conflict(tasks, targets) is None
