"""Open the forecasts in any layout as a wide table, with their targets joined."""

from dataclasses import dataclass, field

import numpy as np

from regretless.arrays import Array
from regretless.errors import EmptyTableError, InputError
from regretless.jobs.blend.key_columns import infer_forecast_keys
from regretless.jobs.blend.long_tables import (
    HUB_LEVEL,
    LongLayout,
    find_long_layout,
    find_named_column,
)
from regretless.jobs.blend.model import BlendContext
from regretless.jobs.blend.pivot import WideTable, filter_rows, pivot_table
from regretless.jobs.blend.quantile_inputs import find_quantile_columns
from regretless.jobs.blend.truth import IdCodes, TruthTable, find_date_step, find_target
from regretless.models.blend.blenders import Forecasts
from regretless.pipeline import RowBatch, RowKeys, digests
from regretless.pipeline.batches import KeyedTargets
from regretless.pipeline.row_keys import read_times
from regretless.reports.formatting import format_names
from regretless.tables import Table, open_table

# Codes such as 06 stay text in these columns.
_TEXT_COLUMNS = ("location", HUB_LEVEL)


@dataclass
class SourceDetails:
    """What the current call's input held beside its wide table.

    Attributes:
        task_columns: For a long table, the columns that describe a task.
        ids: Those that identify a series.
        output_type, level: See `WideTable`.
    """

    task_columns: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    is_hub: bool = False
    output_type: str | None = None
    level: float | None = None
    truth: TruthTable | None = None


def open_forecasts(context: BlendContext, source: object, **reading: str) -> Table:
    """Open the input, pivot it if it is long, and join the targets of `--truth`."""
    config, is_new = context.config, not context.model.columns.names
    context.source_details = SourceDetails()
    table = open_table(source, maybe_text=_TEXT_COLUMNS, **reading)
    truth, conditions = None, config.filter
    if config.truth is not None:
        reading.pop("sheet", None)
        truth = _open_truth(context, reading)
    if truth is not None:
        context.update_config(target=truth.find(config.target or find_target(truth, config)))
    if (
        config.truth is not None or not is_new
    ):  # A condition may apply to the table of targets only.
        conditions = tuple(
            condition
            for condition in conditions
            if find_named_column(table, name := condition.partition("=")[0])
            or (truth is not None and not find_named_column(truth, name))
        )
    if layout := find_long_layout(table, context.config, truth.columns if truth else [], is_new):
        table.use_file_order()
        step = context.state.series.step or (find_date_step(truth) if truth else 0.0)
        wide = pivot_table(table, layout, context.config, filter_rows(table, conditions), step)
        _record_layout(context, layout, wide, is_new)
        table = wide.table
    elif conditions:
        raise InputError(f"--filter applies to long tables, and {table.name} is a wide one.")
    table.apply_canonical_names(context.state.schema.canonical_names)
    if truth is not None:
        _join_truth(context, table, truth, is_new)
    elif context.config.target and not find_named_column(table, context.config.target):
        _add_empty_target(context, table, context.config.target, is_new)
    return table


def _open_truth(context: BlendContext, reading: dict[str, str]) -> Table | None:
    """Open `--truth`, or return None if it has no rows yet and `--target` names its column."""
    try:
        return open_table(context.config.truth, maybe_text=_TEXT_COLUMNS, **reading)
    except EmptyTableError:
        if context.config.target is None:
            raise
        return None


def _record_layout(
    context: BlendContext, layout: LongLayout, wide: WideTable, is_new: bool
) -> None:
    details = context.source_details
    details.task_columns, details.ids = wide.task_columns, wide.ids
    details.output_type, details.level = wide.output_type, wide.level
    details.is_hub = layout.level == HUB_LEVEL
    if is_new and not details.is_hub:
        context.update_config(model_column=layout.model, value_column=layout.value)
    if is_new and wide.level not in (None, 0.5) and context.config.quantile is None:
        context.update_config(loss="pinball", quantile=wide.level)


def _join_truth(context: BlendContext, table: Table, source: Table, is_new: bool) -> None:
    """Add the column of targets to the forecasts."""
    details = context.source_details
    keys = find_row_keys(context, table) if is_new else context.state.schema.row_keys
    keys.time = keys.time or (table.label if table.order else None)
    truth = details.truth = TruthTable(source, context.config, table, keys, details.output_type)
    ids = {name: table.factorize(name) for name in keys.ids}
    targets = truth.join_targets(table, ids, read_times(table, str(keys.time)))
    if is_new and np.isnan(targets).all():
        context.notes.append(f"{source.name} has no outcome for any of the forecasts.")
    for name, (codes, values) in ids.items() if is_new else ():
        is_joined = np.bincount(codes[~np.isnan(targets)], minlength=len(values)) > 0
        if is_joined.any() and not is_joined.all():
            missing = format_names(values[~is_joined].tolist())
            context.notes.append(f"{source.name} has no outcome for the {name} {missing}.")
    if truth.target in table.columns:
        own_targets = table.read().numbers([truth.target])[:, 0]
        targets = np.where(np.isnan(targets), own_targets, targets)
    table.add_column(truth.target, targets)


def _add_empty_target(context: BlendContext, table: Table, target: str, is_new: bool) -> None:
    """Let a later table omit the target column, unless a new column could be that target."""
    details, known = context.source_details, context.state.schema.canonical_names
    if context.is_predict_only:
        return
    if context.config.truth is not None:
        table.add_column(target, np.full(len(table), np.nan))
        context.notes.append("--truth has no rows yet, so the new rows await their outcomes.")
    elif is_new and details.is_hub:
        raise InputError(
            f"{table.name} has no column {target!r}. Give the table of outcomes with --truth."
        )
    elif not is_new and (details.task_columns or set(table.data_columns("number")) <= set(known)):
        table.add_column(target, np.full(len(table), np.nan))
        context.notes.append(
            f"{table.name} has no column {target!r} and --truth was not given, so its new rows "
            "await their outcomes."
        )


def find_dropped_columns(context: BlendContext, table: Table) -> list[str]:
    """Return the columns that `--drop` names. A model's name covers all its quantiles."""
    columns, dropped = context.model.columns, []
    for name in context.config.drop:
        quantile_columns = find_quantile_columns(name, table.columns)
        if quantile_columns and name not in columns.resolved_options:
            columns.resolved_options.append(name)
        dropped += [*columns.find_named(table, [name]), *quantile_columns]
    return dropped


def find_row_keys(context: BlendContext, table: Table) -> RowKeys:
    """Return the id, time and origin columns that the options name or the data confirm."""
    config, details = context.config, context.source_details
    excluded = find_dropped_columns(context, table)
    excluded += filter(None, [find_named_column(table, config.target)])
    return infer_forecast_keys(table, config, config.id or details.ids, excluded)


def find_late_targets(context: BlendContext) -> RowBatch | None:
    """Return the rows of earlier calls whose targets `--truth` now has."""
    truth, learner, state = context.source_details.truth, context.model.learner, context.state
    if not (truth and learner and (deferred := learner.round_state.deferred_rounds)):
        return None
    contexts = deferred.contexts
    assert isinstance(contexts, Forecasts)
    is_local = state.schema.is_panel and isinstance(context.config.block, str)
    indices = truth.find_rows(_get_id_codes(context, contexts.series), contexts.times, is_local)
    if not len(found := np.flatnonzero(indices >= 0)):
        return None
    chunk = truth.table.read().take(truth.rows[indices[found]])
    row_numbers = state.pending.get_row_numbers(deferred.numbers[found])
    groups = contexts.series[found], contexts.horizons[found], contexts.times[found]
    return RowBatch(chunk, row_numbers, np.ones(len(found), bool), *groups)


def find_keyed_targets(context: BlendContext) -> KeyedTargets | None:
    """Return the targets of `--truth`, each under the keys of all rows that may have learned it."""
    truth, schema, index = context.source_details.truth, context.state.schema, context.state.series
    if truth is None:
        return None
    series_count = max(len(index.ids), 1)
    ids = _get_id_codes(context, np.arange(series_count))
    codes = truth.encode_ids(ids, series_count)
    series = np.full(codes.max() + 1, -1)
    series[codes[-series_count:]] = np.arange(series_count)
    series = series[codes[:-series_count]]
    rows, is_date = np.flatnonzero(series >= 0), truth.table.kinds[truth.time] == "date"
    columns = {}
    if schema.origin:
        matches, origins = index.find_origins(truth.times[rows])
        rows, columns[schema.origin] = rows[matches], digests.digest_times(origins, is_date)
    columns[schema.time or str(schema.label)] = digests.digest_times(truth.times[rows], is_date)
    for name, (_, values) in ids.items():
        columns[name] = digests.digest_values(values.tolist(), exact=True)[series[rows]]
    if columns.keys() != set(schema.key):
        return None
    keys = digests.combine_key_digests([columns[name] for name in schema.key])
    return KeyedTargets(keys, truth.table.read(), truth.rows[rows])


def _get_id_codes(context: BlendContext, series: Array) -> IdCodes:
    id_values = np.array(context.state.series.get_id_values(), object)
    return {name: (series, id_values[:, i]) for i, name in enumerate(context.state.schema.ids)}
