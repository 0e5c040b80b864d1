"""Inference of the chronological order of rows."""

import numpy as np

from regretless.arrays import Array
from regretless.tables.inference.roles import Monotonicity

_HOUR = np.timedelta64(1, "h")
# At most this fraction of the steps goes in the wrong direction in a nearly sorted series.
_MAX_DISORDER = 0.25


def is_nearly_sorted_series(times: Array, steps: Monotonicity) -> bool:
    """Return whether `times` is one series with a few rows out of order.

    A panel sorted by id also has few backward steps, but each time recurs for every id.
    """
    step_count = steps.increase_count + steps.decrease_count
    if min(steps.increase_count, steps.decrease_count) > _MAX_DISORDER * step_count:
        return False
    times = times[~np.isnan(times)]
    # Most panels fail on their first rows, which saves sorting all of them.
    return all(
        np.count_nonzero(part[1:] != part[:-1]) + 1 <= 1.1 * len(np.unique(part))
        for part in (times[:100_000], times)
    )


def argsort_times(times: Array, is_newest_first: bool) -> Array:
    """Return the stable chronological order. A row without a time follows its predecessor."""
    rows = np.arange(len(times))[:: -1 if is_newest_first else 1]
    times = times[rows]
    is_present = ~np.isnan(times)
    previous = np.where(is_present, np.arange(len(times)), is_present.argmax())
    return rows[np.argsort(times[np.maximum.accumulate(previous)], kind="stable")]


def is_clock_change_hour(dates: Array) -> Array:
    """Return which local times can occur twice when daylight saving time ends.

    These are from 01:00 to 03:59 on the last Sunday of October (Europe) and on the first Sunday
    of November (North America) or April (Australia, New Zealand).
    """
    days = dates.astype("M8[D]")
    result = (days.view(np.int64) % 7 == 3) & (dates >= days + _HOUR) & (dates < days + 4 * _HOUR)
    days = days[result]
    months = days.astype("M8[M]")
    month, day = months.view(np.int64) % 12 + 1, (days - months).view(np.int64) + 1
    result[result] = ((month == 10) & (day >= 25)) | (np.isin(month, (4, 11)) & (day <= 7))
    return result


def find_repeated_hour(dates: Array, is_newest_first: bool) -> Array:
    """Return the indices of the rows in the second pass through an hour that the clock repeats.

    Such an hour is a run of rows that goes back exactly once, next to a row of a neighbouring hour.
    In a table whose other times also repeat in succession, no hour qualifies.
    """
    if is_newest_first:
        return np.sort(len(dates) - 1 - find_repeated_hour(dates[::-1], is_newest_first=False))
    second_pass: list[int] = []
    tied_dates = dates[1:][dates[1:] == dates[:-1]]
    if (
        is_clock_change_hour(tied_dates[:1000]).all()
        and is_clock_change_hour(tied_dates).all()
        and is_clock_change_hour(dates[1:][dates[1:] <= dates[:-1]]).any()
    ):
        hours = dates.astype("M8[h]")
        run_starts = np.flatnonzero(np.append(True, hours[1:] != hours[:-1]))
        run_ends = np.append(run_starts[1:], len(dates))
        selected = is_clock_change_hour(dates[run_starts]) & (run_ends - run_starts > 1)
        for start, end in zip(run_starts[selected].tolist(), run_ends[selected].tolist()):
            resets = np.flatnonzero(dates[start + 1 : end] <= dates[start : end - 1])
            is_continuous = (start > 0 and hours[start - 1] == hours[start] - _HOUR) or (
                end < len(dates) and hours[end] == hours[start] + _HOUR
            )
            if len(resets) == 1 and is_continuous:
                second_pass += range(start + 1 + resets[0], end)
    return np.array(second_pass, np.intp)


def shift_second_pass(dates: Array) -> Array:
    """Map times of a repeated hour into its last 3,600 microseconds, keeping their order.

    Without a zone the true instants are unknown. These values are distinct, come after the first
    pass and before the next hour, and leave the keys of all other rows unchanged.
    """
    hours = dates.astype("M8[h]")
    seconds = (dates - hours) // np.timedelta64(1, "s")
    return hours + _HOUR + (seconds - 3600).astype("m8[us]")
