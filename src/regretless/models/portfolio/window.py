"""A ring buffer of recent price relatives."""

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part
from regretless.models.portfolio.assets import reindex_assets
from regretless.state import register
from regretless.state.fields import Floats, Integers
from regretless.vectors import add, copy, fill, scale


@register(
    "portfolio.relative_window",
    rows=Floats(None, None),
    round_count=Integers(1, minimum=0, below=2**62),
    invariants=("len(rows) > 0",),
)
class RelativeWindow(Part):
    """The last `length` rows of price relatives. Rows before the first are all ones."""

    def __init__(self, length: int) -> None:
        self.rows, self.round_count = np.ones((length, 0)), np.zeros(1, np.int64)

    @property
    def asset_count(self) -> int:
        return self.rows.shape[1]

    def reindex(self, order: Array) -> None:
        self.rows = reindex_assets(self.rows, order, 1.0)

    def grow(self, length: int) -> None:
        """Lengthen the window to `length` rows, unless it has already discarded a row."""
        if self.round_count[0] <= len(self.rows) < length:
            new_rows = np.ones((length - len(self.rows), self.asset_count))
            self.rows = np.vstack([self.rows, new_rows])

    def append(self, relatives: Array) -> None:
        copy(relatives, self.rows[self.round_count[0] % len(self.rows)])
        self.round_count[0] += 1

    def get_row(self, lag: int) -> Array:
        """Return the relatives of `lag` rounds before the latest."""
        return self.rows[(self.round_count[0] - 1 - lag) % len(self.rows)]

    def write_mean_relatives(self, out: Array) -> None:
        """Write the mean of the relatives in the window."""
        row_count = max(min(self.round_count[0], len(self.rows)), 1)
        fill(out, 0.0)
        for lag in range(row_count):
            add(out, 1.0 / row_count, self.get_row(lag))

    def write_mean_price_ratio(self, out: Array) -> None:
        """Write the mean of the last `length` prices, divided by the last price."""
        fill(out, 1.0)
        for lag in range(len(self.rows) - 2, -1, -1):
            row = self.get_row(lag)
            for i in range(len(out)):
                out[i] = 1.0 + min(out[i] / row[i], 1e30)
        scale(out, 1.0 / len(self.rows))
