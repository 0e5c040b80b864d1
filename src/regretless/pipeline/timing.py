"""When rows are decided and when their targets arrive, in rows or in calendar time."""

import re
from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array, check_integer
from regretless.engine.schedule import FeedbackSchedule
from regretless.errors import InputError

MAX_ROW_COUNT = 1_000_000
DAY = 86_400e6
#: The length of each unit in microseconds. For months and years it is the mean length.
UNIT_LENGTHS = {
    "y": 365.25 * DAY,
    "mo": 365.25 * DAY / 12,
    "w": 7 * DAY,
    "d": DAY,
    "h": 3_600e6,
    "min": 60e6,
    "s": 1e6,
}
_MONTHS_PER_UNIT = {"mo": 1, "y": 12}
_UNIT_NAMES = {
    name: unit
    for unit, names in {
        "y": "y yr year years",
        "mo": "mo month months",
        "w": "w wk week weeks",
        "d": "d day days",
        "h": "h hr hour hours",
        "min": "min mins minute minutes",
        "s": "s sec second seconds",
    }.items()
    for name in names.split()
}
_FIRST_MONDAY = 4 * DAY  # 1970-01-05


@dataclass(frozen=True)
class Duration:
    """A whole number of calendar units. Times are float microseconds since 1970."""

    count: int
    unit: str

    @classmethod
    def parse(cls, text: str, option_name: str = "duration") -> Duration:
        """Read text such as `30s`, `15min`, `2h`, `1d`, `1w`, `3mo` or `1y`."""
        match = re.fullmatch(r"\s*(\d{1,9})\s*([a-z]+)\s*", text.casefold())
        if not match or match[2] not in _UNIT_NAMES:
            raise InputError(
                f"{option_name} must be a count or a duration such as 2h, with the unit s, min, "
                f"h, d, w, mo or y; not {text!r}."
            )
        return cls(int(match[1]), _UNIT_NAMES[match[2]])

    def __str__(self) -> str:
        return f"{self.count}{self.unit}"

    @property
    def length(self) -> float:
        """The length in microseconds."""
        return self.count * UNIT_LENGTHS[self.unit]

    def floor(self, times: Array) -> Array:
        """Return the start of the period that contains each time. Weeks start on Monday."""
        if self.unit in _MONTHS_PER_UNIT:
            months = self.count * _MONTHS_PER_UNIT[self.unit]
            return _from_months(_to_months(times) // months * months)
        offset = _FIRST_MONDAY if self.unit == "w" else 0.0
        return (times - offset) // self.length * self.length + offset

    def add_to(self, times: Array) -> Array:
        """Return each time moved forward by this duration, at most to the end of a month."""
        if self.unit not in _MONTHS_PER_UNIT:
            return times + self.length
        months = _to_months(times)
        later = months + self.count * _MONTHS_PER_UNIT[self.unit]
        last_day = _from_months(later + 1) - DAY + times % DAY
        return np.minimum(_from_months(later) + times - _from_months(months), last_day)


def _to_months(times: Array) -> Array:
    return times.astype(np.int64).view("M8[us]").astype("M8[M]").view(np.int64)


def _from_months(months: Array) -> Array:
    return months.view("M8[M]").astype("M8[us]").view(np.int64).astype(float)


def parse_count_or_duration(value: object, option_name: str, minimum: int = 1) -> int | str:
    """Return a number of rows, or the canonical text of a duration."""
    if isinstance(value, str) and not re.fullmatch(r"\s*[-+]?\d+\s*", value):
        duration = Duration.parse(value, option_name)
        return str(duration) if duration.count else check_integer(0, option_name, minimum)
    count = check_integer(int(value) if isinstance(value, str) else value, option_name, minimum)
    if count > MAX_ROW_COUNT:
        raise InputError(f"{option_name} must be at most {MAX_ROW_COUNT:,} rows, not {count:,}.")
    return count


def count_steps(length: int | str, step: float) -> int:
    """Return a block or a delay as a number of rows that are `step` apart."""
    if isinstance(length, int):
        return length
    return min(max(round(Duration.parse(length).length / step), 1), MAX_ROW_COUNT) if step else 1


def format_time_difference(difference: float, is_calendar: bool) -> str:
    """Write a horizon or a time step in the largest unit that divides it."""
    if is_calendar and difference:
        for unit, length in UNIT_LENGTHS.items():
            if (count := difference / length) == round(count):
                return f"{count:.0f}{unit}"
        return f"{difference / 1e6:g}s"
    return f"{difference:g}"


@dataclass(frozen=True)
class Timing:
    """Rows are decided a `block` at a time, and their targets arrive `delay` after the block.

    Each is a count, or the text of a duration. With several series a count is of time steps.
    """

    delay: int | str = 0
    block: int | str = 1
    #: Whether a target whose time equals an origin is still unknown there, as in a forecast hub.
    is_strict: bool = False

    @property
    def is_calendar(self) -> bool:
        return isinstance(self.delay, str) or isinstance(self.block, str)

    @property
    def is_immediate(self) -> bool:
        return self.delay == 0 and self.block == 1

    def create_schedule(self) -> FeedbackSchedule:
        """Return the engine's schedule for a timing that counts rows."""
        if isinstance(self.delay, str) or isinstance(self.block, str):
            raise InputError("A delay or block given as a duration needs a table with dates.")
        return FeedbackSchedule(self.delay, self.block)

    def compute_times(
        self, times: Array, origins: Array | None, ordinals: Array, step: float
    ) -> tuple[Array, Array]:
        """Return each row's origin, and the earliest origin at which its target is known.

        Args:
            times: The target times.
            origins: The table's origin column, if it has one.
            ordinals: The index of each time among the job's distinct times.
            step: The usual difference between consecutive times.
        """
        if origins is None and not self.is_calendar:
            block, delay = int(self.block), int(self.delay)
            starts = (ordinals // block * block).astype(float)
            return starts, starts + block + delay
        due_times = times
        if origins is not None:
            # Horizon 0 is a forecast too: its target is not known at its own origin.
            due_times = np.nextafter(times, np.inf) if self.is_strict else times
            due_times = np.maximum(due_times, np.nextafter(origins, np.inf))
        elif self.block == 1:
            origins, due_times = times, times + 1.0
        else:
            period = Duration.parse(str(self.block), "block")
            origins = period.floor(times)
            due_times = period.add_to(origins)
        if isinstance(self.delay, str):
            return origins, Duration.parse(self.delay).add_to(due_times)
        return origins, due_times + self.delay * step

    def describe(self, has_origin: bool, has_series: bool) -> str:
        """Return when targets are assumed to arrive, as a phrase for the summary."""
        unit = "time step" if has_series or has_origin or self.is_calendar else "row"

        def format_length(value: int | str) -> str:
            return value if isinstance(value, str) else f"{value:,} {unit}{'s' * (value != 1)}"

        if has_origin:
            arrival = f"once their time is {'' if self.is_strict else 'at or '}before the origin"
        elif self.block == 1:
            arrival = f"before the next {unit}"
        else:
            arrival = f"after each block of {format_length(self.block)}"
        return arrival + (f", delayed by {format_length(self.delay)}" if self.delay else "")
