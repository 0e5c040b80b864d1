"""Dates split over several columns: a date and a time, or a year, a month and a day."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array
from regretless.tables.block import Block
from regretless.tables.inference.dates import make_dates, parse_times_of_day
from regretless.tables.inference.roles import split_words
from regretless.tables.text import factorize_text

_MAXIMUM = {"year": 9999, "quarter": 4, "month": 12, "week": 53, "day": 366, "hour": 24}
_MAXIMUM |= {"minute": 59, "weekday": 7, "day of week": 7, "day of month": 31, "day of year": 366}
_HIERARCHY = "year", "month", "day", "hour", "minute"


def is_date_part_name(name: str) -> bool:
    return split_words(name) in _MAXIMUM or split_words(name) == "time"


def is_date_part(name: str, head: Array) -> bool:
    """Return whether a column's first values are in the range of the date part that it names."""
    if split_words(name) == "time":
        return head.dtype == object and not np.isnat(parse_times_of_day(head)).all()
    if head.dtype.kind not in "fiu":
        return False
    return bool(np.isin(head[~np.isnan(head)], np.arange(_MAXIMUM[split_words(name)] + 1)).all())


def are_midnights(dates: Array) -> bool:
    return np.array_equal(dates, dates.astype("M8[D]"), equal_nan=True)


@dataclass(frozen=True)
class CompositeDate:
    """The indices of the columns that form one date: a date and a time, or a year and its parts."""

    indices: tuple[int, ...]
    is_quarterly: bool = False

    @classmethod
    def find(cls, parts: Mapping[str, int], date_indices: list[int]) -> CompositeDate | None:
        """Find one among the date part columns (name to index) and the date columns."""
        parts = {split_words(name): index for name, index in parts.items()}
        if date_indices:
            has_time = len(date_indices) == 1 and "time" in parts
            return cls((date_indices[0], parts["time"])) if has_time else None
        if "month" not in parts and {"year", "quarter"} <= parts.keys():
            return cls((parts["year"], parts["quarter"]), is_quarterly=True)
        depth = next((i for i, part in enumerate(_HIERARCHY) if part not in parts), len(_HIERARCHY))
        return cls(tuple(parts[part] for part in _HIERARCHY[:depth])) if depth else None

    def combine(self, block: Block) -> Array:
        """Return the dates of a block, with NaT where the parts do not form a date."""
        first, *others = map(block.get_column, self.indices)
        if first.dtype.kind == "M":
            codes, strings = factorize_text(others[0])
            times = parse_times_of_day(strings)[codes]
            needs_time = (first == first.astype("M8[D]")) & ~np.isnat(times)
            return np.where(needs_time, first + times, first)
        parts = np.zeros((len(_HIERARCHY), len(first)))
        parts[1:3], parts[: len(self.indices)] = 1, [first, *others]
        if self.is_quarterly:
            parts[1] = 3 * parts[1] - 2
        is_valid = (np.abs(parts) < 10_000).all(axis=0) & (first >= 1000)
        year, month, day, hour, minute = np.where(is_valid, parts, 0).astype(np.int64)
        return make_dates(year, month, day) + (60 * hour + minute).astype("m8[m]")
