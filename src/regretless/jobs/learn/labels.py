"""Class labels: parsing, inference of the task, and encoding for the learner."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.state import Stateful, register
from regretless.state.fields import Boolean, Data, ListOf
from regretless.tables import format_cell, is_plain_number

type Label = float | str

MAX_CLASSES = 1000
_BOOLEANS = {"true": 1.0, "false": 0.0}
_MISSING_MARKERS = {"", "na", "n/a", "#n/a", "nan", "null", "?"}


class UnknownLabelError(InputError):
    """A label that is not one of the model's classes."""


def parse_label(value: object) -> Label | None:
    """Return a number if `value` is written as one, None if it is missing, and else its text."""
    text = format_cell(value).strip()
    if text.casefold() in _MISSING_MARKERS:
        return None
    return float(text) if is_plain_number(text) else _BOOLEANS.get(text.casefold(), text)


def quote_labels(labels: Iterable[Label | None]) -> str:
    """Return the first few labels, for a message."""
    texts = [f"{label!r:.40}".removesuffix(".0") for label in labels if label is not None]
    return ", ".join(texts[:5]) + ", ..." * (len(texts) > 5)


def sort_labels(labels: Iterable[Label]) -> list[Label]:
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def parse_classes(value: str | Iterable[object], option_name: str) -> tuple[Label, ...]:
    """Parse a list of labels, or one string of comma-separated labels."""
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if len(items) == 1:
        items = list(str(items[0]).split(","))
    labels = set(map(parse_label, items))
    if not 2 <= len(labels) <= MAX_CLASSES or None in labels:
        raise InputError(
            f"{option_name} must have 2 to {MAX_CLASSES:,} labels, as in --classes ham,spam, not"
            f" {items!r:.80}."
        )
    return tuple(sort_labels(label for label in labels if label is not None))


def parse_positive_label(value: object, option_name: str) -> Label:
    if (label := parse_label(value)) is None:
        raise InputError(f"{option_name} must be a label, not {value!r}.")
    return label


def collect_labels(columns: Iterable[Array], max_count: int) -> tuple[list[Label], int]:
    """Return the distinct labels in order of appearance, and the number of rows with a label.

    It stops soon after it has found more than `max_count` labels.
    """
    labels: dict[Label | None, None] = {}
    row_count = 0
    for column in columns:
        for start in range(0, len(column), 1 << 14):
            cells = column[start : start + (1 << 14)]
            if cells.dtype != object:
                cells = cells[~np.isnan(cells)]
                known = [label for label in labels if isinstance(label, float)]
                new = cells[~np.isin(cells, known)]
                distinct = new[np.sort(np.unique(new, return_index=True)[1])].tolist()
            else:
                distinct = list(dict.fromkeys(cells.tolist()))
            row_count += len(cells)
            for cell in distinct:
                labels[parse_label(cell)] = None
                labels.pop(None, None)
                if len(labels) > max_count:
                    return [label for label in labels if label is not None], row_count
    return [label for label in labels if label is not None], row_count


def are_class_labels(labels: list[Label], row_count: int) -> bool:
    """Return whether a target is a class. A few rows of counts can have only two values too."""
    if any(isinstance(label, str) for label in labels):
        return True
    if set(labels) <= {-1, 0, 1}:
        return len(labels) <= 2
    are_integers = all(float(label).is_integer() for label in labels)
    return len(labels) == 2 and are_integers and (row_count >= 20 or set(labels) == {1, 2})


@register(
    "learn.class_labels",
    labels=ListOf(Data()),
    is_binary=Boolean(),
    is_one_vs_rest=Boolean(),
    invariants=("len(labels) == 2 or not is_binary",),
)
class ClassLabels(Stateful):
    """Maps labels to targets: -1 and 1 for a binary model, and otherwise class indices.

    Attributes:
        labels: The classes by index. In a binary model the positive label is last, and the first
            is None while it is unknown.
        is_one_vs_rest: Whether every label but the positive one is negative.
    """

    def __init__(
        self, labels: Iterable[Label | None], is_binary: bool, is_one_vs_rest: bool = False
    ) -> None:
        self.labels, self.is_binary, self.is_one_vs_rest = list(labels), is_binary, is_one_vs_rest

    def get_targets(self) -> dict[object, float]:
        """Return the target of each known label."""
        targets = (-1.0, 1.0) if self.is_binary else map(float, range(len(self.labels)))
        return {label: target for label, target in zip(self.labels, targets) if label is not None}

    def get_names(self) -> list[str]:
        """Return the text of each class, by index."""
        return [format_cell(label) or "other" for label in self.labels]

    def get_sorted_indices(self) -> list[int]:
        """Return the class indices in order of label."""
        indices = {label: index for index, label in enumerate(self.labels) if label is not None}
        return [indices[label] for label in sort_labels(indices)]

    def encode_label(self, value: object) -> float:
        """Return the target for a cell, or NaN if it is missing."""
        if (label := parse_label(value)) is None:
            return math.nan
        if self.is_one_vs_rest:
            return 1.0 if label == self.labels[1] else -1.0
        if label not in self.labels:
            raise UnknownLabelError(
                f"the label {quote_labels([label])} is not one of the classes"
                f" ({quote_labels(self.labels)}). Correct it, list it in --classes, or start a new"
                " state with --task classification or --task regression."
            )
        index = self.labels.index(label)
        return 2.0 * index - 1.0 if self.is_binary else float(index)

    def encode_hint(self, value: object) -> float:
        """Return the expected target for a label or, in a binary model, for a probability."""
        label = parse_label(value)
        if self.is_binary and isinstance(label, float) and label not in self.labels:
            if 0 <= label <= 1:
                return 2 * label - 1
            if label == -1 and self.labels[0] is None:
                return -1.0
        if not self.is_binary and label not in self.labels:
            return math.nan  # A class that has not appeared cannot be predicted.
        return self.encode_label(value)


def encode_column(
    column: Array, encode: Callable[[object], float], describe_row: Callable[[int], str]
) -> Array:
    """Apply `encode` once to each distinct cell. An error names the first row with that cell."""
    if column.dtype == object:
        cells = column.tolist()
        code_by_cell = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        codes = np.fromiter(map(code_by_cell.__getitem__, cells), np.intp, len(cells))
        distinct = list(code_by_cell)
    else:
        values = np.unique(column)
        codes, distinct = np.searchsorted(values, column), values.tolist()
    targets = np.empty(len(distinct))
    for code, cell in enumerate(distinct):
        try:
            targets[code] = encode(cell)
        except InputError as error:
            raise InputError(f"{describe_row(int(np.argmax(codes == code)))}: {error}") from None
    return targets[codes]
