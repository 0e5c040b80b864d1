"""Inference of the columns that identify rows, which are excluded from the data by default.

A number column is an id only if its values confirm its name. A name alone would match the ticker
ID or a feature called period, and values alone would match a price that rises by 1.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from regretless.arrays import Array

_ID = re.compile(
    r"(.* )?(id|uuid|guid|sku)|id .*|index|idx|instant|row ?(names?|number|no)?|unnamed 0"
    r"|(serial|s[rl]?|order|invoice|ticket|account|customer|item|part) ?(no|nr|number)"
)
_DATE = re.compile(r"(.* )?(date|datetime|timestamp)|date .*|datum|fecha|dteday|unix")
_TIME = re.compile(r"time|year|month|week|day|period|epoch|ds|dt|yyyymmdd|(unix|epoch) time")
_COUNTER = re.compile(
    r"|t|n|(.* )?(no|nr|number)|num|obs|observation|step|round|seq|sequence|record|serial"
)
# These can also name durations and tickers, so they apply only to values in the Unix time range.
_UNIX_TIME = re.compile(
    r"(.* )?(ts|stamp|timestamp|unix|epoch|utc|at|created|updated|modified"
    r"|(open|close|start|end|event|unix|epoch)?time)( (open|close|start|end))?|t|when|seconds"
)
_UNIT_SUFFIXES = {
    1: "s|secs?|seconds",
    10**3: "ms|msec|millis|milliseconds",
    10**6: "us|\u03bcs|usec|micros|microseconds",
    10**9: "ns|nsec|nanos|nanoseconds",
}
# What R and pandas call the row numbers of a file that was written, read and written again.
_EXPORTED_INDEX = re.compile(r"X(\.\d+)?|\.\.\.\d+|Unnamed: 0(\.\d+)+|level_0")
# Coordinates and columns of arrays can advance by exactly 1 and still be data.
_NEVER_A_COUNTER = re.compile(r"[xyz]|column\d+")
_MIN_COUNTER_ROWS = 8


@lru_cache(maxsize=4096)
def split_words(name: str) -> str:
    """Return `name` as lower-case words: "user id" for userID or user_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def is_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(split_words(name)))


def is_date_name(name: str) -> bool:
    return bool(_DATE.fullmatch(split_words(name)))


def is_time_name(name: str) -> bool:
    return is_date_name(name) or bool(_TIME.fullmatch(split_words(name)))


def is_unix_time_name(name: str, ticks_per_second: int) -> bool:
    """Return whether `name` suits a Unix time of this resolution."""
    stem = re.sub(rf" ({_UNIT_SUFFIXES[ticks_per_second]})$", "", split_words(name))
    return is_time_name(stem) or bool(_UNIX_TIME.fullmatch(stem))


def is_key_name(name: str) -> bool:
    """Return whether `name` is that of an id, a time or a counter."""
    return is_id_name(name) or is_time_name(name) or bool(_COUNTER.fullmatch(split_words(name)))


@dataclass
class Monotonicity:
    """Counts of the steps between consecutive values of a number or date column."""

    increase_count: int = 0
    decrease_count: int = 0
    tie_count: int = 0
    is_integer: bool = True
    has_unit_steps: bool = True
    last: Array | None = None

    def update(self, values: Array) -> None:
        """Count the steps of the next block. Missing values are skipped."""
        values = values[~np.isnan(values)]
        if self.last is not None:
            values = np.concatenate([self.last, values])
        self.increase_count += int(np.count_nonzero(values[1:] > values[:-1]))
        self.decrease_count += int(np.count_nonzero(values[1:] < values[:-1]))
        self.tie_count += int(np.count_nonzero(values[1:] == values[:-1]))
        if values.dtype.kind != "M":
            self.is_integer &= bool((values == np.rint(values)).all())
            self.has_unit_steps &= bool(np.isfinite(values).all() and has_unit_steps(values))
        self.last = values[-1:].copy()

    @property
    def is_monotonic(self) -> bool:
        return not (self.increase_count and self.decrease_count)

    @property
    def is_strictly_monotonic(self) -> bool:
        return self.is_monotonic and not self.tie_count


def has_unit_steps(values: Array) -> bool:
    """Return whether consecutive values all differ by exactly 1."""
    return bool(((values[1:] == values[:-1] + 1) | (values[1:] == values[:-1] - 1)).all())


def is_number_id(name: str, steps: Monotonicity, head: Array, table_has_dates: bool) -> bool:
    """Return whether a number column with a key name is an id. `head` is its first values."""
    words = split_words(name)
    is_sequence = steps.is_integer and steps.is_strictly_monotonic
    if is_date_name(name):
        return True
    if not name:
        return steps.is_strictly_monotonic or (steps.is_integer and is_distinct(head))
    if words in ("index", "idx", "row"):
        is_shuffled_index = is_distinct(head) and len(head) > np.nanmin(head)
        return is_sequence or (steps.is_integer and is_shuffled_index)
    if is_id_name(name):
        return steps.is_integer
    if words == "year":
        return steps.is_integer and steps.is_monotonic
    if words == "time":
        return steps.is_strictly_monotonic or (steps.is_monotonic and steps.increase_count > 0)
    if " " in words and _COUNTER.fullmatch(words):
        # This separates a trial number from a Reynolds number.
        return is_sequence and has_unit_steps(head)
    if table_has_dates or name in ("T", "N"):
        # Next to dates, or with a name that can be a ticker, only row numbers qualify.
        return is_sequence and np.nanmin(head, initial=2) in (0, 1)
    # A decreasing sequence is more likely a short sample of a feature.
    return is_sequence and (is_time_name(name) or not steps.decrease_count)


def is_row_counter(
    name: str, steps: Monotonicity, head: Array, data_head: Mapping[str, Array]
) -> bool:
    """Return whether a number column without a key name only numbers the rows.

    `data_head` has the first values of the table's data columns.
    """
    others = [values for other, values in data_head.items() if other != name]
    if not (steps.is_integer and steps.is_strictly_monotonic) or len(others) < 2:
        return False
    if _EXPORTED_INDEX.fullmatch(name):
        return name != "X" or (steps.has_unit_steps and len(head) > 2)
    assert steps.last is not None
    if not steps.has_unit_steps or min(head[0], steps.last[0]) not in (0, 1):
        return False
    # A column that stays close to this one is a forecast or a measurement of the same quantity.
    has_similar_column = any(
        values.dtype.kind in "fiu" and np.mean(np.abs(values - head) < 0.15 * len(head)) > 0.5
        for values in others
    )
    is_long_enough = len(head) >= _MIN_COUNTER_ROWS
    return is_long_enough and not has_similar_column and not _NEVER_A_COUNTER.fullmatch(name)


def may_count_rows(name: str, head: Array) -> bool:
    """Return whether the first values allow `is_row_counter`. This test is cheap."""
    if len(head) < 2 or not float(head[0]).is_integer():
        return False
    return abs(float(head[1]) - float(head[0])) == 1 or bool(_EXPORTED_INDEX.fullmatch(name))


def is_text_id(name: str) -> bool:
    return not name or is_id_name(name) or is_date_name(name) or split_words(name) == "time"


def is_distinct(values: Array) -> bool:
    return len(set(values.tolist())) == len(values)
