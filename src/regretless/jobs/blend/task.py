"""How `blend` turns rows into rounds, and tickets into outputs and scores."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.blend import quantile_task, sources, summary
from regretless.jobs.blend.auxiliary_columns import find_auxiliary_columns
from regretless.jobs.blend.config import BlendConfig
from regretless.jobs.blend.metrics import BASELINE_NAMES, get_loss_factor
from regretless.jobs.blend.model import (
    BlendContext,
    BlendModel,
    convert_to_steps,
    create_stream,
    get_learner,
    register_experts,
)
from regretless.jobs.blend.partitions import play_partitioned
from regretless.jobs.blend.quantile_inputs import parse_quantile_columns, read_quantiles
from regretless.jobs.blend.row_buffer import ForecastBuffer, validate_targets
from regretless.losses import Margin
from regretless.models.blend.blenders import MEAN, PREDICTION, ForecastCombiner, Forecasts
from regretless.models.blend.quantiles import QuantileLosses
from regretless.pipeline import (
    BatchOutput,
    ColumnRoles,
    Columns,
    PointOutput,
    Rounds,
    RowBatch,
    RowKeys,
    Summary,
    Task,
    Timing,
)
from regretless.pipeline.batches import KeyedTargets
from regretless.pipeline.input_columns import validate_magnitudes
from regretless.pipeline.row_buffer import to_number
from regretless.pipeline.row_keys import get_label_times
from regretless.tables import Chunk, Table


class BlendTask(Task[BlendConfig, BlendModel]):
    """Every numeric column but the target is an expert."""

    name = "blend"
    description = """Blend several forecasts of one quantity into a better one.

    Every numeric column but the target is an expert, and an empty cell is an expert that sleeps.
    Rows with no outcome yet get a forecast.
    """
    config_class, model_class = BlendConfig, BlendModel
    hint_names = ("previous",)
    key_options = "--id, --origin or --model-column"
    has_late_targets = pools_series = infers_ids = predicts_seen_rows = True

    def create_model(self, config: BlendConfig) -> BlendModel:
        return BlendModel()

    def get_timing(self, config: BlendConfig) -> Timing:
        return config.timing

    def open_table(self, context: BlendContext, source: object, **reading: str) -> Table:
        return sources.open_forecasts(context, source, **reading)

    def find_row_keys(self, context: BlendContext, table: Table) -> RowKeys:
        table.find(_get_target(context.config))
        keys = sources.find_row_keys(context, table)
        context.update_config(origin=keys.origin, time=keys.time)
        return keys

    def find_late_targets(self, context: BlendContext) -> RowBatch | None:
        return sources.find_late_targets(context)

    def find_keyed_targets(self, context: BlendContext) -> KeyedTargets | None:
        return sources.find_keyed_targets(context)

    def resolve_columns(self, context: BlendContext, table: Table) -> ColumnRoles:
        model, columns, target = context.model, context.model.columns, _get_target(context.config)
        if not context.is_predict_only:
            target = table.find(target)
            context.update_config(target=target)
        if table.order == "unsorted" and not context.state.schema.is_panel:
            if model.keeps_file_order:
                context.notes.append(f"{table.name} is not in order of time. Its order was kept.")
            else:
                table.sort_by_label()
        dropped = sources.find_dropped_columns(context, table)
        passthrough = context.source_details.task_columns
        numeric = {*columns.names, *table.data_columns("number", "empty")}
        candidates = columns.find_candidates(table, [target, *dropped, *passthrough])
        unknown = [name for name in candidates if name in numeric and name not in columns.names]
        columns.excluded += find_auxiliary_columns(table, context.state.schema.row_keys, unknown)
        inputs = [name for name in candidates if name in numeric and name not in columns.excluded]
        experts = _find_experts(context, inputs)
        filled = (n for n, own in experts.items() if any(table.kinds[c] != "empty" for c in own))
        register_experts(context, list(experts), filled)
        if not columns.observed:
            raise InputError(f"{table.name} has no column of forecasts beside {target!r}.")
        model.present = list(experts) or model.present
        model.errors.expect_rows(len(table))
        targets, observed = [target] * (target in table.columns), set(columns.observed)
        displayed = {"target": targets, "experts": [n for n in experts if n in observed]}
        required = columns.get_required_columns(table, targets, inputs)
        hinted = [] if model.quantile_metrics else [target]
        displayed["dropped"] = dropped
        return ColumnRoles(targets, inputs, hinted, displayed, required, passthrough)

    def encode_rows(self, context: BlendContext, batch: RowBatch) -> Iterator[Rounds]:
        assert isinstance(batch.chunk, Chunk)
        hints = np.full(len(batch), np.nan) if batch.hints is None else batch.hints[:, 0].copy()
        validate_magnitudes(hints[:, None], ["its hint"], context.state.row_count)
        model, inputs = context.model, context.roles.inputs
        if model.quantile_metrics:
            columns = parse_quantile_columns(inputs)
            values = read_quantiles(batch.chunk, columns, model.columns.names, model.levels)
        else:
            values = model.columns.read_matrix(batch.chunk, inputs)
        times = batch.times if context.state.schema.is_panel else get_label_times(batch.chunk)
        groups = convert_to_steps(context, batch.times), batch.series, batch.horizons
        contexts = Forecasts(values.reshape(len(batch), -1), hints, *groups, times)
        rounds = Rounds(get_learner(context), _read_losses(context, batch), contexts)
        if address := context.config.scheduler:
            if not context.state.schema.ids:
                raise InputError("--scheduler partitions series, and the table has no id column.")
            rounds.play = partial(play_partitioned, address)
        yield rounds

    def encode_targets(self, context: BlendContext, batch: RowBatch) -> Iterator[Rounds]:
        yield Rounds(get_learner(context), _read_losses(context, batch))

    def validate_inputs(self, context: BlendContext, rounds: Rounds) -> None:
        assert isinstance(rounds.contexts, Forecasts)
        names = np.repeat(context.model.columns.names, len(context.model.levels)).tolist()
        descriptions = [f"column {name!r}" for name in names]
        validate_magnitudes(rounds.contexts.values, descriptions, context.state.row_count)

    def decode_outputs(self, context: BlendContext, rounds: Rounds, tickets: Array) -> BatchOutput:
        model, learner = context.model, rounds.learner
        assert isinstance(learner, ForecastCombiner)
        if model.quantile_metrics:
            is_hub = context.source_details.is_hub
            output = quantile_task.decode_quantiles(model.levels, tickets, is_hub)
        else:
            output = _decode_points(learner, tickets)
        if np.isnan(output.columns["prediction"]).any():
            context.notes.append("Rows in which every expert sleeps get no forecast and no score.")
        output.weight_names, output.weights = (
            model.columns.names,
            tickets[:, learner.weight_offset :],
        )
        if not context.is_predict_only:
            output.target = _get_target(context.config), _get_targets(rounds)
        return output

    def get_point_output(
        self, context: BlendContext, rounds: Rounds, tickets: Array
    ) -> PointOutput | None:
        assert isinstance(rounds.contexts, Forecasts)
        if context.model.quantile_metrics:
            return None
        deviations = np.abs(rounds.contexts.values - tickets[:, MEAN, None])
        counts = np.maximum(np.count_nonzero(~np.isnan(deviations), axis=1), 1)
        spreads = np.nansum(deviations, axis=1) / counts
        return PointOutput(_get_predictions(tickets), _get_targets(rounds), spreads)

    def format_output(self, context: BlendContext, columns: Columns) -> Columns:
        details, model = context.source_details, context.model
        if not details.is_hub or (not model.quantile_metrics and context.state.intervals):
            return columns
        values = {details.level or np.nan: columns["prediction"]}
        if model.quantile_metrics:
            values = {level: columns[f"q{level:g}"] for level in model.levels.tolist()}
        task_columns = {name: columns[name] for name in details.task_columns}
        return quantile_task.convert_to_hub_layout(task_columns, values, details.output_type)

    def count_exclusions(self, context: BlendContext, tickets: Array) -> Array | None:
        column = context.model.learner and context.model.learner.get_excluded_count_column()
        return tickets[:, column] if column else None

    def score_rows(self, context: BlendContext, rounds: Rounds, tickets: Array) -> Columns:
        if context.model.quantile_metrics:
            return quantile_task.score_quantiles(context, rounds, tickets)
        contexts, errors, state = rounds.contexts, context.model.errors, context.state
        assert isinstance(contexts, Forecasts) and isinstance(rounds.losses, Margin)
        if state.schema.is_panel:
            errors.resize_groups(len(state.series.ids), len(state.series.horizons))
        groups = contexts.series, contexts.horizons
        losses = errors.add_rows(rounds.losses, tickets, contexts.values, *groups)
        losses *= get_loss_factor(context.config)
        return dict(zip((context.config.method, *BASELINE_NAMES[: 2 + errors.has_median]), losses))

    def build_summary(self, context: BlendContext) -> Summary:
        return summary.build_summary(context)

    def load_row(
        self, context: BlendContext, buffer: ForecastBuffer | None, row: object, hint: object
    ) -> ForecastBuffer:
        model, config, columns = context.model, context.config, context.model.columns
        if model.quantile_metrics:
            raise InputError("A blend of quantile forecasts takes tables only. Use run(data).")
        hinted = math.nan if hint is None else to_number(hint, "The hint")
        validate_magnitudes(np.array([[hinted]]), ["its hint"], context.state.row_count)
        cells, keys = columns.name_cells(row, [config.target, *config.drop])
        values = {name: to_number(cell, f"Column {name!r}") for name, cell in cells.items()}
        if not (values or columns.names):
            raise InputError("The row has no forecasts.")
        register_experts(context, list(values), (n for n, v in values.items() if not math.isnan(v)))
        model.present = list(dict.fromkeys([*model.present, *values]))
        if buffer is None or buffer.input_count != len(columns.names):
            buffer = ForecastBuffer(context)
        buffer.inputs[:] = [values.get(name, math.nan) for name in columns.names]
        buffer.hints[0] = hinted
        buffer.set_keys([keys.get(name, name) for name in columns.names])
        buffer.accepts_raw_rows = len(columns.observed) == len(columns.names)
        return buffer


def _get_target(config: BlendConfig) -> str:
    if config.target is None:
        raise InputError("Name the column of outcomes with --target (target=).")
    return config.target


def _find_experts(context: BlendContext, inputs: list[str]) -> dict[str, list[str]]:
    """Return each expert's columns. The first table decides whether experts give quantiles."""
    model, grouped = context.model, parse_quantile_columns(inputs)
    has_quantiles = any(len(columns) > 1 for columns in grouped.values())
    if has_quantiles and not model.columns.names:
        quantile_task.start_quantiles(context, grouped)
    elif (
        has_quantiles and not model.quantile_metrics and not set(inputs) <= set(model.columns.names)
    ):
        raise InputError(
            "The table has quantile columns, and the state blends point forecasts. Leave them out "
            "with --drop, or start a new state."
        )
    if model.quantile_metrics:
        return {name: list(columns.values()) for name, columns in grouped.items()}
    return {name: [name] for name in inputs}


def _get_targets(rounds: Rounds) -> Array:
    assert isinstance(rounds.losses, Margin | QuantileLosses)
    return rounds.losses.targets


def _get_predictions(tickets: Array) -> Array:
    return np.where(np.isnan(tickets[:, MEAN]), np.nan, tickets[:, PREDICTION])


def _decode_points(learner: ForecastCombiner, tickets: Array) -> BatchOutput:
    predictions = _get_predictions(tickets)
    correction = predictions - tickets[:, learner.get_weighted_sum_column()]
    trailing = {"correction": correction}
    return BatchOutput(
        {"prediction": predictions}, trailing_columns=trailing, forecasts=predictions
    )


def _read_losses(context: BlendContext, batch: RowBatch) -> Margin | QuantileLosses:
    assert isinstance(batch.chunk, Chunk)
    targets = np.full(len(batch), np.nan)
    if not context.is_predict_only:
        targets = batch.chunk.numbers(context.roles.targets)[:, 0]
    validate_targets(context.config, targets, context.state.row_count)
    return create_stream(context, targets)
