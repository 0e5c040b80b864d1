"""The contexts of supervised learners: dense, categorical and sparse features."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from regretless.arrays import Array, copy_aligned
from regretless.jit import View
from regretless.losses.rows import Rows, RowSelector
from regretless.state import register
from regretless.state.fields import Floats, Integers


class SparseRows(NamedTuple):
    """Sparse features in CSR format. No slot occurs twice in a row."""

    indptr: Array
    slots: Array
    values: Array


class ModelShape(NamedTuple):
    """The sizes of a learner's inputs and outputs. Each can grow between calls."""

    column_count: int = 0
    category_count: int = 0
    slot_count: int = 0
    series_count: int = 1
    class_count: int = 0


@dataclass
class Example(View):
    """One row of `Examples`."""

    dense: Array
    categories: Array
    slots: Array
    values: Array
    hint: float
    series: int
    position: int
    weight: float


@register(
    "learn.examples",
    dense=Floats(None, None),
    categories=Floats("len(dense)", None),
    slots=Integers(None, minimum=0),
    values=Floats("len(slots)"),
    starts=Integers("len(dense)", minimum=0),
    stops=Integers("len(dense)", minimum=0, below="len(slots) + 1"),
    hints=Floats("len(dense)"),
    series=Integers("len(dense)", minimum=0),
    positions=Integers("len(dense)"),
    weights=Floats("len(dense)", minimum=0),
    row_numbers=Integers("len(dense)"),
)
class Examples(Rows):
    """The features of each round.

    Args:
        dense: The numeric columns, of shape (rounds, columns), with NaN for a missing value.
        sparse: Categories, words and LIBSVM indices, for the linear models.
        categories: A code for each categorical column, for the non-linear models.
        hints: The expected target, or NaN.
        series: The index of each row's series.
        positions: The index of each row within its series.
        weights: The sample weights.
        row_numbers: What the caller identifies each row by; by default its position.
    """

    shared_fields = ("slots", "values")

    def __init__(
        self,
        dense: Array,
        sparse: SparseRows | None = None,
        *,
        categories: Array | None = None,
        hints: Array | None = None,
        series: Array | None = None,
        positions: Array | None = None,
        weights: Array | None = None,
        row_numbers: Array | None = None,
    ) -> None:
        count = len(dense)
        sparse = sparse or SparseRows(np.zeros(count + 1, np.int64), np.zeros(0), np.zeros(0))
        self.dense = dense
        self.categories = np.zeros((count, 0)) if categories is None else categories
        self.slots = np.ascontiguousarray(sparse.slots, np.int64)
        self.values = np.ascontiguousarray(sparse.values, np.float64)
        self.starts = np.array(sparse.indptr[:-1], np.int64)
        self.stops = np.array(sparse.indptr[1:], np.int64)
        self.hints = np.full(count, np.nan) if hints is None else np.ascontiguousarray(hints)
        self.series = np.zeros(count, np.int64) if series is None else series.astype(np.int64)
        self.positions = np.arange(count) if positions is None else positions
        self.weights = np.ones(count) if weights is None else np.ascontiguousarray(weights)
        self.row_numbers = self.positions if row_numbers is None else row_numbers.astype(np.int64)

    def get_row(self, t: int) -> Example:
        start, stop = self.starts[t], self.stops[t]
        return Example(
            self.dense[t],
            self.categories[t],
            self.slots[start:stop],
            self.values[start:stop],
            self.hints[t],
            self.series[t],
            self.positions[t],
            self.weights[t],
        )

    def fits_shape(self, shape: ModelShape) -> bool:
        """Return whether a learner of this shape can read these rows."""
        return bool(
            self.dense.shape[1] == shape.column_count
            and self.categories.shape[1] == shape.category_count
            and self.slots.max(initial=-1) < shape.slot_count
            and self.series.max(initial=-1) < shape.series_count
        )

    def __getitem__(self, rounds: RowSelector) -> Self:
        """Return some rounds. Selecting with an array also copies their sparse entries."""
        rows = super().__getitem__(rounds)
        if isinstance(rounds, np.ndarray):
            counts = rows.stops - rows.starts
            stops = np.cumsum(counts)
            entries = np.repeat(rows.stops - stops, counts) + np.arange(counts.sum())
            rows.starts, rows.stops = stops - counts, stops
            rows.slots, rows.values = self.slots[entries], self.values[entries]
        return rows

    def join(self, *later: Self) -> Self:
        parts = [part[np.arange(len(part))] for part in (self, *later)]
        rows = Rows.join(*parts)
        offsets = np.cumsum([0] + [len(part.slots) for part in parts[:-1]])
        offsets = np.repeat(offsets, [len(part) for part in parts])
        rows.starts, rows.stops = rows.starts + offsets, rows.stops + offsets
        rows.slots = np.concatenate([part.slots for part in parts])
        rows.values = np.concatenate([part.values for part in parts])
        return rows


def pad_array(values: Array, shape: tuple[int, ...], fill_value: float = 0) -> Array:
    """Return `values` extended to `shape` with `fill_value`; itself if it has that shape."""
    if values.shape == shape:
        return values
    padded = np.full(shape, fill_value, values.dtype)
    padded[tuple(map(slice, values.shape))] = values
    return copy_aligned(padded)
