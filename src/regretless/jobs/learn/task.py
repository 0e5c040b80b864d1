"""How `learn` turns rows into rounds, and tickets into outputs and scores."""

from collections.abc import Iterator

import numpy as np

from regretless.arrays import Array
from regretless.engine.rounds import RoundError
from regretless.errors import StateError
from regretless.jobs.learn import columns, single_rows, summary
from regretless.jobs.learn.config import LearnConfig
from regretless.jobs.learn.labels import encode_column
from regretless.jobs.learn.model import LearnContext, LearnModel, extend_classes, prepare_learner
from regretless.jobs.learn.ordering import is_sorted_by_target, may_be_sorted, shuffle_labelled_rows
from regretless.losses import Margin
from regretless.models.kalman import MAX_MAGNITUDE
from regretless.models.learn.base import ACTION, IS_HINT_EXCLUDED, TARGET_COUNT
from regretless.models.learn.examples import Examples
from regretless.models.learn.multiclass import MulticlassClassifier
from regretless.models.learn.regression import Regressor
from regretless.pipeline import (
    BatchOutput,
    ColumnRoles,
    Columns,
    Rounds,
    RowBatch,
    RowKeys,
    Summary,
    Task,
    Timing,
)
from regretless.pipeline.batches import InputChunk, InputTable, PointOutput
from regretless.pipeline.input_columns import describe_large_value, validate_magnitudes
from regretless.pipeline.row_keys import infer_row_keys
from regretless.tables import Chunk, Table, is_libsvm, open_libsvm, open_table

# A batch is played in parts whose tickets have at most this many numbers.
_MAX_TICKET_CELLS = 1 << 22


class LearnTask(Task[LearnConfig, LearnModel]):
    """Every column but the target, the weight and the keys is a feature."""

    name = "learn"
    description = """Predict a class or a number, row by row.

    Features may be numbers, categories and text, or FILE may be in LIBSVM format. Rows with no
    target yet get a prediction. A hint is a provisional label or forecast.
    """
    config_class, model_class = LearnConfig, LearnModel
    hint_names = ("previous",)
    has_late_targets = pools_series = predicts_seen_rows = True

    def create_model(self, config: LearnConfig) -> LearnModel:
        return LearnModel()

    def get_timing(self, config: LearnConfig) -> Timing:
        return Timing(config.delay)

    def update_option(self, context: LearnContext, name: str, value: object) -> None:
        classes = context.model.classes
        if (
            name == "classes"
            and isinstance(value, tuple)
            and classes
            and classes.get_targets().keys() <= set(value)
        ):
            if isinstance(context.model.learner, Regressor) and len(value) > 2:
                raise StateError(
                    "--classes conflicts with the state, whose loss takes two classes."
                )
            for model in filter(None, (context.model, context.state.unhinted_model)):
                assert model.classes is not None
                added = [label for label in value if label not in model.classes.labels]
                if added and model.classes.labels[0] is None:
                    model.classes.labels[0] = added.pop(0)
                if not model.classes.is_one_vs_rest:
                    extend_classes(model, added)
                model.accepts_new_classes = False
            context.update_config(classes=value)
        elif name == "method" and value == summary.get_method_name(context.model):
            context.update_config(method=value)
        else:
            super().update_option(context, name, value)

    def open_table(self, context: LearnContext, source: object, **reading: str) -> InputTable:
        if is_libsvm(source):
            return open_libsvm(source)
        model, declared = context.model, context.config.text
        required = [name for name in declared if name not in model.columns.resolved_options]
        inferred = [name for name in model.text_columns if name not in context.state.schema.ids]
        return open_table(source, text=required, maybe_text=[*declared, *inferred], **reading)

    def find_row_keys(self, context: LearnContext, table: Table) -> RowKeys:
        config = context.config
        excluded = [table.find(name) for name in (config.target, config.weight) if name]
        return infer_row_keys(table, config.id, excluded=excluded)

    def resolve_columns(self, context: LearnContext, table: InputTable) -> ColumnRoles:
        return columns.resolve_columns(context, table)

    def get_row_order(self, context: LearnContext, table: InputTable, rows: Array) -> Array | None:
        # A short continuation of a longer stream can look sorted by chance.
        if table.order in ("ascending", "descending") or len(rows) < context.state.row_count:
            return None
        chunks: Iterator[InputChunk] = table.chunks()
        first_chunk = next(chunks)
        classes, head = context.model.classes, columns.read_targets(context, first_chunk)
        if not may_be_sorted(head[rows[rows < len(head)]], len(classes.labels) if classes else 0):
            return None
        parts = [head, *(columns.read_targets(context, chunk) for chunk in chunks)]
        targets = np.concatenate(parts)[rows]
        has_target = ~np.isnan(targets)
        if not is_sorted_by_target(targets[has_target], classes is not None):
            return None
        context.notes.append(
            f"{table.name} is sorted by its target and not by time, so its rows were learned in a"
            " fixed random order. The output keeps the input order."
        )
        return shuffle_labelled_rows(has_target)

    def find_rows_with_targets(self, context: LearnContext, chunk: InputChunk) -> Array:
        return columns.find_rows_with_targets(context, chunk)

    def read_hints(self, context: LearnContext, chunk: Chunk, names: list[str]) -> Array:
        if not (classes := context.model.classes):
            return chunk.numbers(names)
        return encode_column(chunk.text(names[0]), classes.encode_hint, chunk.describe_row)[:, None]

    def encode_rows(self, context: LearnContext, batch: RowBatch) -> Iterator[Rounds]:
        model, hints = context.model, None if batch.hints is None else batch.hints[:, 0]
        model.has_hints |= hints is not None or bool(context.hint_name)
        if hints is not None:
            validate_magnitudes(hints[:, None], ["its hint"], context.state.row_count)
        dense, sparse, categories = columns.read_features(context, batch.chunk)
        learner = prepare_learner(context, len(batch))
        positions = learner.rounds + np.arange(len(batch))
        if context.state.schema.ids:
            positions = model.assign_positions(batch.series)
            model.metrics.series_totals.add(batch.series[:0], len(context.state.series.ids), {})
        examples = Examples(
            dense,
            sparse,
            categories=categories,
            hints=hints,
            series=batch.series,
            positions=positions,
            row_numbers=batch.row_numbers,
            weights=columns.read_weights(context, batch.chunk, batch.has_target),
        )
        losses, width = _read_losses(context, batch), learner.output_size
        size = max(_MAX_TICKET_CELLS // width, 1)
        for rows in (slice(start, start + size) for start in range(0, len(batch), size)):
            yield Rounds(learner, losses[rows], examples[rows], rows=rows, ticket_columns=width)

    def encode_targets(self, context: LearnContext, batch: RowBatch) -> Iterator[Rounds]:
        columns.update_pending_weights(context, batch)
        yield Rounds(prepare_learner(context, 0), _read_losses(context, batch))

    def validate_inputs(self, context: LearnContext, rounds: Rounds) -> None:
        examples, first_round = rounds.contexts, context.state.row_count
        assert isinstance(examples, Examples)
        context.model.columns.validate_matrix(examples.dense, first_round)
        for entry in np.flatnonzero(np.abs(examples.values) > MAX_MAGNITUDE):
            if len(rows := np.flatnonzero((examples.starts <= entry) & (entry < examples.stops))):
                name = context.model.vocabulary.names[examples.slots[entry]]
                cause = describe_large_value(f"feature {name!r}", examples.values[entry])
                raise RoundError(first_round + int(rows[0]), int(rows[0]), cause)

    def decode_outputs(self, context: LearnContext, rounds: Rounds, tickets: Array) -> BatchOutput:
        model, learner, predictions = context.model, rounds.learner, tickets[:, ACTION].copy()
        outputs: Columns = {}
        if model.classes and isinstance(learner, MulticlassClassifier):
            names = model.classes.get_names()
            probabilities = learner.get_output_vectors(tickets)[0][:, : len(names)]
            is_unknown = ~probabilities.any(axis=1)  # No class had been learned yet.
            probabilities = np.where(is_unknown[:, None], 1 / len(names), probabilities)
            predictions = np.array(names, object)[probabilities.argmax(axis=1)]
            indices = model.classes.get_sorted_indices()
            outputs = {f"p_{names[index]}": probabilities[:, index] for index in indices}
        elif model.classes:
            predictions = 1 / (1 + np.exp(-model.to_log_odds(predictions)))
        return BatchOutput({"prediction": predictions} | outputs, forecasts=predictions)

    def get_point_output(
        self, context: LearnContext, rounds: Rounds, tickets: Array
    ) -> PointOutput | None:
        assert isinstance(rounds.losses, Margin)
        centres = np.where(tickets[:, TARGET_COUNT] > 0, tickets[:, ACTION], np.nan)
        return PointOutput(centres, rounds.losses.targets)

    def count_exclusions(self, context: LearnContext, tickets: Array) -> Array | None:
        can_exclude = context.model.has_hints and isinstance(context.model.learner, Regressor)
        return tickets[:, IS_HINT_EXCLUDED] if can_exclude else None

    def score_rows(self, context: LearnContext, rounds: Rounds, tickets: Array) -> Columns:
        model, learner, examples = context.model, rounds.learner, rounds.contexts
        assert isinstance(examples, Examples) and isinstance(rounds.losses, Margin)
        targets = rounds.losses.targets
        if isinstance(learner, MulticlassClassifier):
            vectors = learner.get_output_vectors(tickets)
            return model.metrics.add_multiclass(tickets, targets, vectors, examples)
        if model.classes:
            log_odds = model.to_log_odds(tickets[:, ACTION])
            return model.metrics.add_binary(tickets, targets, log_odds, examples)
        return model.metrics.add_regression(tickets, targets, examples)

    def build_summary(self, context: LearnContext) -> Summary:
        return summary.build_summary(context)

    def load_row(
        self,
        context: LearnContext,
        buffer: single_rows.ExampleBuffer | None,
        row: object,
        hint: object,
    ) -> single_rows.ExampleBuffer:
        return single_rows.load_row(context, buffer, row, hint)


def _read_losses(context: LearnContext, batch: RowBatch) -> Margin:
    targets = columns.read_targets(context, batch.chunk)
    validate_magnitudes(targets[:, None], ["its target"], context.state.row_count)
    return context.model.create_losses(targets)
