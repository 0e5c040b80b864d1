"""The rows that await their targets."""

import numpy as np

from regretless.arrays import Array
from regretless.state import Stateful, register
from regretless.state.fields import Data, DictOf, Integers, ListOf


@register(
    "pipeline.pending_rows",
    row_numbers=Integers(None),
    round_numbers=Integers("len(row_numbers)"),
    forecasts=DictOf(ListOf(Data(), 2)),
)
class PendingRows(Stateful):
    """The rows that await their targets.

    Attributes:
        row_numbers, round_numbers: The round in which its learner decided each row, in order of
            row number. A row whose round has the same number is not listed.
        forecasts: The label and forecast of the latest such rows, by row number.
    """

    def __init__(self) -> None:
        self.row_numbers, self.round_numbers = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self.forecasts: dict[int, tuple[str, float | str]] = {}

    def add(self, row_numbers: Array, round_numbers: Array) -> None:
        if (differs := row_numbers != round_numbers).any():
            rows = np.concatenate([self.row_numbers, row_numbers[differs]])
            rounds = np.concatenate([self.round_numbers, round_numbers[differs]])
            order = np.argsort(rows, kind="stable")
            self.row_numbers, self.round_numbers = rows[order], rounds[order]

    def remove(self, row_numbers: Array) -> Array:
        """Remove rows whose targets have arrived, and return their round numbers."""
        round_numbers = row_numbers.copy()
        is_listed = np.isin(row_numbers, self.row_numbers)
        indices = np.searchsorted(self.row_numbers, row_numbers[is_listed])
        round_numbers[is_listed] = self.round_numbers[indices]
        self.row_numbers = np.delete(self.row_numbers, indices)
        self.round_numbers = np.delete(self.round_numbers, indices)
        shown = np.array(list(self.forecasts), np.int64)
        for row_number in shown[np.isin(shown, row_numbers)].tolist():
            del self.forecasts[row_number]
        return round_numbers

    def get_row_numbers(self, round_numbers: Array) -> Array:
        """Return the rows of pending rounds, for a job that has one learner."""
        row_numbers, order = round_numbers.copy(), np.argsort(self.round_numbers)
        is_listed = np.isin(round_numbers, self.round_numbers)
        indices = np.searchsorted(self.round_numbers, round_numbers[is_listed], sorter=order)
        row_numbers[is_listed] = self.row_numbers[order[indices]]
        return row_numbers

    def get_forecasts(self) -> dict[str, float | str]:
        """Return the latest forecasts by label, in the order in which they were made."""
        by_label = dict(self.forecasts.values())
        if len(by_label) == len(self.forecasts):
            return by_label
        return {f"{label} (row {n + 1})": value for n, (label, value) in self.forecasts.items()}
