"""Convert a time column to the time since the first row."""

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.row_times import read_naive_time
from regretless.state import Stateful, register
from regretless.state.fields import Nullable, Real, Text
from regretless.tables import Chunk, Table, parse_times_of_day

_DAY = 86_400 * 10**6  # In microseconds.
TIME_KINDS = ("number", "date", "time of day")


@register("track.clock", kind=Text(TIME_KINDS), origin=Nullable(Real()))
class Clock(Stateful):
    """Reads numbers in their own unit, and dates and times of day in seconds.

    Attributes:
        origin: The first row's time, as a number or in microseconds.
    """

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.origin: float | None = None

    def read_stamps(self, chunk: Chunk, column: str) -> Array:
        """Return the column as numbers or microseconds. Reject a cell that is not a time."""
        if self.kind == "number":
            stamps = chunk.numbers([column])[:, 0]
            is_invalid, cause = ~(np.abs(stamps) < 1e50), "too large"
        else:
            is_date = self.kind == "date"
            dates = chunk.dates(column) if is_date else parse_times_of_day(chunk.text(column))
            stamps, is_invalid, cause = dates.astype(np.int64), np.isnat(dates), "not valid"
        if is_invalid.any():
            row = int(is_invalid.argmax())
            cause = cause if chunk.has_values([column])[row] else "empty"
            raise InputError(f"{chunk.describe_row(row, column)}: the time is {cause}.")
        return stamps

    def convert_stamps(self, stamps: Array, last_time: float) -> Array:
        """Return the times of one series' next rows. `last_time` is -inf for a new series."""
        origin = stamps[0].item() if self.origin is None else self.origin
        if self.kind == "time of day":  # A fall of over 12 hours has passed midnight.
            last_stamp = origin + round(last_time * 1e6) if last_time > -np.inf else stamps[0]
            day_count, previous = divmod(last_stamp, _DAY)
            passes_midnight = np.diff(stamps, prepend=previous) < -_DAY / 2
            stamps = stamps + _DAY * (day_count + np.cumsum(passes_midnight))
        return (stamps - origin) / self.stamps_per_unit

    @property
    def stamps_per_unit(self) -> float:
        return 1.0 if self.kind == "number" else 1e6

    def read_plain_stamp(self, cell: object) -> float | None:
        """Return the stamp of a valid number or naive date, or None if it needs `read_stamps`."""
        if self.kind == "number":
            return float(cell) if isinstance(cell, int | float) and abs(cell) < 1e50 else None
        return read_naive_time(cell) if self.kind == "date" else None


def get_time_kind(table: Table, column: str | None) -> str:
    """Return the entry of `TIME_KINDS` for a time column."""
    kind = column and table.kinds[column]
    if column and kind == "text":
        first_cells = next(table.chunks(5)).text(column)
        return "number" if np.isnat(parse_times_of_day(first_cells)).all() else "time of day"
    return "date" if kind == "date" else "number"
