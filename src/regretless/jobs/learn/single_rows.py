"""Encoding of single rows from Python for `learn`."""

import math
from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.learn.columns import MAX_ENSEMBLE_COLUMNS
from regretless.jobs.learn.model import LearnContext, create_learner, get_shape, prepare_learner
from regretless.jobs.learn.vocabulary import is_free_text
from regretless.models.kalman import MAX_MAGNITUDE
from regretless.models.learn.base import ACTION
from regretless.models.learn.binary import BinaryClassifier
from regretless.models.learn.examples import Examples, SparseRows
from regretless.models.learn.multiclass import MulticlassClassifier
from regretless.models.learn.window import WINDOW_SIZE
from regretless.pipeline import Rounds, RowBuffer
from regretless.pipeline.input_columns import validate_magnitudes
from regretless.pipeline.row_buffer import to_number
from regretless.tables import format_cell


class ExampleBuffer(RowBuffer):
    """One row's features. Its two targets are the target and the sample weight.

    Attributes:
        source: The row and the hint that `load_row` was given last.
    """

    def __init__(self, context: LearnContext, entry_capacity: int) -> None:
        # Raw rows bypass `load_row`, so the window must have its full size from the start.
        self.learner, self.model = prepare_learner(context, WINDOW_SIZE), context.model
        shape = self.learner.shape
        super().__init__(self.learner, shape.column_count, 2, self.learner.output_size, False)
        self.targets[1] = 1.0
        self.source: tuple[object, object] = None, None
        self.target_by_label = self.model.classes.get_targets() if self.model.classes else None
        self.is_logistic = isinstance(self.learner, BinaryClassifier)
        entries = np.zeros(entry_capacity, np.int64), np.zeros(entry_capacity)
        self.examples = Examples(
            self.inputs[None],
            SparseRows(np.zeros(2, np.int64), *entries),
            categories=np.full((1, shape.category_count), np.nan),
            positions=self.row_numbers,
            weights=self.targets[1:],
        )
        self.bind_learner()

    def create_rounds(self, inputs: Array, targets: Array) -> Rounds:
        is_own_row = np.may_share_memory(targets, self.targets)
        examples = self.examples if is_own_row else Examples(inputs, weights=targets[:, 1])
        return Rounds(self.learner, self.model.create_losses(targets[:, 0]), examples)

    def load_target(self, target: object) -> bool:
        try:
            if self.target_by_label is not None:
                self.target_view[0] = self.target_by_label[target]
                return True
            self.target_view[0] = target
            if abs(self.target_view[0]) <= MAX_MAGNITUDE:
                return True
        except KeyError, TypeError, ValueError:
            pass
        if classes := self.model.classes:
            self.targets[0] = classes.encode_label(target)
        else:
            self.targets[0] = to_number(target, "The target")
        validate_magnitudes(self.targets[None, :1], ["its target"], int(self.row_numbers[0]))
        return not math.isnan(self.targets[0])

    def decode_prediction(self) -> object:
        action, classes = self.ticket_view[ACTION], self.model.classes
        if self.is_logistic:
            return 1 / (1 + math.exp(-action))
        if classes is None:
            return action
        if classes.is_binary:
            return 1 / (1 + math.exp(-self.model.to_log_odds(np.array(action))))
        return classes.labels[int(action)]

    def decode_probabilities(self) -> dict[object, float]:
        """Return the probability of each class that has one."""
        if not (classes := self.model.classes):
            raise InputError("A regression has no class probabilities. Use predict(row).")
        if isinstance(self.learner, MulticlassClassifier):
            probabilities = self.learner.get_output_vectors(self.ticket[None])[0][0].tolist()
            return {label: p for label, p in zip(classes.labels, probabilities) if p}
        positive: Any = self.decode_prediction()
        negative_label = (
            0.0 if classes.labels[0] is None and classes.labels[1] else classes.labels[0]
        )
        return {negative_label: 1 - positive, classes.labels[1]: positive}


def load_row(
    context: LearnContext, buffer: ExampleBuffer | None, row: object, hint: object
) -> ExampleBuffer:
    """Encode a row into `buffer`, or into a new buffer if the model has grown.

    In a dict, a string is text, a dict of numbers holds sparse features, and a date is ignored.
    """
    model, config, columns = context.model, context.config, context.model.columns
    if model.is_libsvm:
        raise InputError("This job was made from a LIBSVM file, and takes only such files.")
    cells, keys = columns.name_cells({} if row is None else row, [config.target, *config.drop])
    weight = _parse_weight(cells.pop(config.weight, 1.0)) if config.weight else 1.0
    texts, bags, numbers = _split_cells(context, cells)
    if model.learner is None:
        prefers_linear = len(cells) > MAX_ENSEMBLE_COLUMNS or any(map(is_free_text, texts.values()))
        create_learner(context, [], 0, "The target", prefers_linear or bool(bags))
    expected = math.nan
    if hint is not None:
        expected = model.classes.encode_hint(hint) if model.classes else to_number(hint, "The hint")
        validate_magnitudes(np.array([[expected]]), ["its hint"], context.state.row_count)
        model.has_hints = True
    model.is_libsvm = False
    model.text_columns += sorted(texts.keys() - model.text_columns)
    slots_by_column = {name: model.vocabulary.encode_cell(name, texts[name]) for name in texts}
    entries = {slot: 1.0 for name in model.text_columns for slot in slots_by_column.get(name, ())}
    for name, bag in bags.items():
        for key, value in bag.items():
            if abs(value) > 0:
                entries[model.vocabulary.encode_feature(f"{name}: {key}")] = value
    columns.register_columns(numbers, (n for n, v in numbers.items() if not math.isnan(v)))
    if (
        buffer is None
        or buffer.learner is not model.learner
        or len(entries) > len(buffer.examples.slots)
        or not buffer.learner.is_sufficient(get_shape(context), WINDOW_SIZE)
    ):
        context.flush_rows()
        buffer = ExampleBuffer(context, max(2 * len(entries), 16))
    examples, count = buffer.examples, len(entries)
    buffer.inputs[:] = [numbers.get(name, math.nan) for name in columns.names]
    examples.slots[:count], examples.values[:count] = list(entries), list(entries.values())
    examples.stops[0], examples.hints[0], buffer.targets[1] = count, expected, weight
    if buffer.learner.is_ensemble:
        cell_slots = (slots_by_column.get(name, []) for name in model.text_columns)
        examples.categories[0] = list(map(model.vocabulary.get_category_code, cell_slots))
    buffer.source = row, hint
    buffer.set_keys([keys.get(name, name) for name in columns.names])
    is_numeric = not (model.text_columns or bags or config.weight)
    buffer.accepts_raw_rows = is_numeric and len(columns.observed) == len(columns.names)
    return buffer


def _split_cells(
    context: LearnContext, cells: Mapping[str, object]
) -> tuple[dict[str, str], dict[str, dict[object, float]], dict[str, float]]:
    """Return the text cells, the dicts of sparse features, and the numbers."""
    observed = set(context.model.columns.observed)
    text_columns = {*context.model.text_columns, *context.config.text}
    texts, bags, numbers = {}, {}, {}
    for name, cell in cells.items():
        if isinstance(cell, Mapping):
            bags[name] = {k: to_number(cell[k], f"Feature {k!r}") for k in sorted(cell, key=str)}
        elif name in text_columns or (isinstance(cell, str) and name not in observed):
            texts[name] = format_cell(cell)
        elif not isinstance(cell, date | np.datetime64):
            numbers[name] = to_number(cell, f"Column {name!r}")
    return texts, bags, numbers


def _parse_weight(cell: object) -> float:
    if not 0 <= (weight := to_number(cell, "A weight")) <= MAX_MAGNITUDE:
        raise InputError(f"A weight must be a number from 0 to {MAX_MAGNITUDE:g}, not {cell!r}.")
    return weight
