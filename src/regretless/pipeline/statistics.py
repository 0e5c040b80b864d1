"""Running statistics that do not depend on how rows are split between batches and calls."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from regretless.arrays import Array
from regretless.models.resizing import extend_axis
from regretless.state import Stateful, register
from regretless.state.fields import ArrayOf, DictOf, Floats, Integer, Integers, ListOf, Real, Text

# A history keeps between MIN and MAX points per series, and about CELLS numbers in all.
_MIN_POINTS, _MAX_POINTS, _MAX_CELLS = 16, 800, 1 << 17


@register("pipeline.totals", sums=DictOf(Real()), counts=DictOf(Integer()))
class Totals(Stateful):
    """Named sums, accumulated strictly in row order. NaN is skipped."""

    def __init__(self) -> None:
        self.sums: dict[str, float] = {}
        self.counts: dict[str, int] = {}

    def add(self, values: Mapping[str, Array]) -> dict[str, Array]:
        """Add a column to each name's sum, and return the cumulative sums after each row."""
        cumulative_sums = {}
        for name, column in values.items():
            sums = np.array(column, float)
            is_missing = np.isnan(sums)
            sums[is_missing] = 0.0
            sums[:1] += self[name]
            cumulative_sums[name] = np.cumsum(sums, out=sums)
            self.sums[name] = float(sums[-1]) if len(sums) else self[name]
            self.counts[name] = self.count(name) + len(sums) - int(np.count_nonzero(is_missing))
        return cumulative_sums

    def __getitem__(self, name: str) -> float:
        return self.sums.get(name, 0.0)

    def __iter__(self) -> Iterator[str]:
        return iter(self.sums)

    def count(self, name: str) -> int:
        return self.counts.get(name, 0)

    def mean(self, name: str) -> float:
        """Return the mean, or NaN before the first value."""
        return self[name] / self.count(name) if self.count(name) else np.nan


@register("pipeline.group_totals", size=Integer(), totals=DictOf(Floats(2, "size")))
class GroupTotals(Stateful):
    """Named sums and counts for each series or horizon. NaN is skipped."""

    def __init__(self) -> None:
        self.size = 0
        self.totals: dict[str, Array] = {}

    def add(self, groups: Array, size: int, values: Mapping[str, Array]) -> None:
        """Add each row's values to its group, out of `size` groups."""
        if size > self.size:
            self.totals = {name: extend_axis(sums, 1, size) for name, sums in self.totals.items()}
            self.size = size
        for name, column in values.items():
            sums, counts = self.totals.setdefault(name, np.zeros((2, self.size)))
            is_scored = ~np.isnan(column)
            np.add.at(sums, groups[is_scored], column[is_scored])
            np.add.at(counts, groups[is_scored], 1.0)

    def count(self, name: str) -> Array:
        """Return the number of values in each group."""
        return self.totals.get(name, np.zeros((2, self.size)))[1].astype(np.int64)

    def mean(self, name: str) -> Array:
        """Return each group's mean, with NaN for a group without values."""
        sums, counts = self.totals.get(name, np.zeros((2, self.size)))
        return sums / np.where(counts > 0, counts, np.nan)


@register(
    "pipeline.history",
    names=ListOf(Text()),
    row_numbers=Integers(None),
    dates=ArrayOf("M8[us]", "len(row_numbers)"),
    values=Floats("len(row_numbers)", "len(names)"),
)
class History(Stateful):
    """Evenly spaced rows of some named series, and their last row, for charts.

    `add` replaces the arrays and never writes to them, so a shallow copy is a snapshot.

    Attributes:
        row_numbers: The rows that were kept.
        dates: Their dates, or NaT.
        values: A column for each of `names`, with NaN where a series was absent.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.row_numbers = np.zeros(0, np.int64)
        self.dates = np.zeros(0, "M8[us]")
        self.values = np.zeros((0, 0))

    def add(
        self, first_row: int, labels: Array, names: Sequence[str], values: Array | list[Array]
    ) -> None:
        """Add the rows from `first_row` on, given as a matrix or as a list of columns."""
        self.names = list(dict.fromkeys([*self.names, *names]))
        last_row = first_row + len(labels) - 1
        point_count = min(max(_MAX_CELLS // max(len(self.names), 1), _MIN_POINTS), _MAX_POINTS)
        stride = 1 << int(last_row // point_count).bit_length()
        rows = np.append(np.arange(-first_row % stride, len(labels) - 1, stride), len(labels) - 1)
        kept = np.flatnonzero(self.row_numbers % stride == 0)
        matrix = np.full((len(kept) + len(rows), len(self.names)), np.nan)
        matrix[: len(kept), : self.values.shape[1]] = self.values[kept]
        indices = {name: index for index, name in enumerate(self.names)}
        added = np.array([c[rows] for c in values]).T if isinstance(values, list) else values[rows]
        matrix[len(kept) :, [indices[name] for name in names]] = added
        dates = labels[rows] if labels.dtype.kind == "M" else np.full(len(rows), "NaT", "M8[us]")
        self.values = matrix
        self.row_numbers = np.concatenate([self.row_numbers[kept], first_row + rows])
        self.dates = np.concatenate([self.dates[kept], dates])

    @property
    def axis(self) -> Array:
        """The dates if all are present and in order, and otherwise the row numbers from 1."""
        has_dates = not np.isnat(self.dates).any() and (self.dates[1:] >= self.dates[:-1]).all()
        return self.dates if has_dates else self.row_numbers + 1

    def get_series(self) -> dict[str, Array]:
        return dict(zip(self.names, self.values.T))
