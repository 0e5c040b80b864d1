"""The time zone of a date column."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from regretless.arrays import Array


@dataclass(frozen=True, eq=False)
class TimeZone:
    """The UTC offsets that a column had, as a step function of time.

    Attributes:
        name: An IANA zone name, or None if the input had local times without a zone.
        starts: The ascending UTC times from which each of `offsets` applies.
        offsets: Local time minus UTC, as timedelta64[us].
    """

    name: str | None
    starts: Array
    offsets: Array

    @classmethod
    def from_observations(cls, name: str | None, dates: Array, offsets: Array) -> Self:
        """Build the step function from the offset of each date, in any order."""
        order = np.argsort(dates, kind="stable")[: np.count_nonzero(~np.isnat(dates))]
        dates, offsets = dates[order], offsets[order]
        is_start = np.ones(len(dates), bool)
        is_start[1:] = offsets[1:] != offsets[:-1]
        return cls(name, dates[is_start], offsets[is_start])

    def get_offsets(self, dates: Array) -> Array:
        """Return the offset at each UTC time. The first and last offsets extend indefinitely."""
        return self.offsets[np.maximum(np.searchsorted(self.starts, dates, "right") - 1, 0)]

    def to_local(self, dates: Array) -> Array:
        """Convert UTC times to wall-clock times."""
        return dates + self.get_offsets(dates)


def get_zone_name(offsets: Array) -> str:
    """Return the IANA name of a constant offset of whole hours, and "UTC" for any other."""
    hours = offsets / np.timedelta64(1, "h")
    if (hours != hours[0]).any() or hours[0] not in range(-12, 15) or not hours[0]:
        return "UTC"
    return f"Etc/GMT{-int(hours[0]):+d}"  # These names have the opposite sign.
