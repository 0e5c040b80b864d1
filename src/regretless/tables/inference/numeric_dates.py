"""Dates written as numbers: 20240131, 202401, Unix time and spreadsheet serial numbers."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from regretless.arrays import Array
from regretless.tables.inference import roles
from regretless.tables.inference.dates import DATE, NO_DATE, make_dates, make_week_starts

type DateDecoder = Callable[[Array], Array]

_MONTH_COLUMN = re.compile(r"|(.* )?(month|period)|yyyymm|ym|yearmonth")
_WEEK_COLUMN = re.compile(r"(.* )?week|yyyyww|yearweek")
# Common sampling intervals in seconds, from a minute to a week.
_SAMPLING_INTERVALS = 60, 300, 900, 1800, 3600, 14_400, 86_400, 604_800


def infer_date_decoder(name: str, values: Array) -> DateDecoder | None:
    """Return the function that converts a number column to dates, if it holds dates."""
    if len(values) and 0 < abs(values[0]) < 10_000:  # Most columns of a wide table return here.
        return None
    head = values[:200]
    head = head[~np.isnan(head)]
    if not len(head):
        return None
    has_date_name = roles.is_date_name(name)
    if 18000101 <= head[0] <= 22001231:
        is_valid = ~np.isnat(_decode_yyyymmdd(head))
        if (is_valid.mean() >= 0.5 and roles.is_time_name(name)) or (
            is_valid.all() and (not name or len(np.unique(head)) > 1)
        ):
            return _decode_yyyymmdd
    if 180001 <= head[0] <= 220053:
        if _WEEK_COLUMN.fullmatch(roles.split_words(name)):
            return None if np.isnat(_decode_yyyyww(head)).any() else _decode_yyyyww
        months = _decode_yyyymm(head).astype("M8[M]")
        has_month_name = has_date_name or _MONTH_COLUMN.fullmatch(roles.split_words(name))
        # Only months count up to 12 and then jump to the next hundred.
        is_consecutive = len(head) > 12 and (np.abs(np.diff(months).astype(float)) == 1).all()
        if (has_month_name or is_consecutive) and not np.isnat(months).any():
            return _decode_yyyymm
    median = np.sort(head)[len(head) // 2]
    ticks = int(_infer_ticks_per_second(median)) if median > 1e8 else 0
    if ticks and (roles.is_unix_time_name(name, ticks) or _is_regularly_sampled(head / ticks)):
        return partial(_decode_unix_time, ticks)
    is_serial = has_date_name and ((head >= 10_000) & (head < 80_000)).all()
    return _decode_serial_numbers if is_serial else None


def _is_regularly_sampled(seconds: Array) -> bool:
    if not np.isfinite(seconds).all():
        return False
    steps = np.diff(np.unique(seconds))
    return len(steps) > 3 and np.median(steps) in _SAMPLING_INTERVALS and not (steps % 60).any()


def _decode_yyyymmdd(values: Array) -> Array:
    in_range = (values >= 18000101) & (values <= 22001231) & (values == np.rint(values))
    digits = np.where(in_range, values, 0).astype(np.int64)
    return make_dates(digits // 10000, digits // 100 % 100, digits % 100)


def _decode_yyyymm(values: Array) -> Array:
    return np.where(values == np.rint(values), _decode_yyyymmdd(values * 100 + 1), NO_DATE)


def _decode_yyyyww(values: Array) -> Array:
    in_range = (values >= 180001) & (values <= 220053) & (values == np.rint(values))
    return make_week_starts(*np.divmod(np.where(in_range, values, 0).astype(np.int64), 100))


def _infer_ticks_per_second(values: Array) -> Array:
    """Return the resolution that makes each value a Unix time in 1980 to 2099, or 0."""
    scales = [1, 10**3, 10**6, 10**9]
    in_range = [(values / scale >= 315532800) & (values / scale < 4102444800) for scale in scales]
    return np.select(in_range, scales)


def _decode_unix_time(default_ticks: int, values: Array) -> Array:
    """Infer the resolution of each value separately, since exports can change it between rows."""
    ticks = _infer_ticks_per_second(values)
    ticks = np.where(ticks, ticks, default_ticks)
    in_range = np.abs(values) < 1e10 * ticks
    # Converting the remainder separately keeps every microsecond.
    seconds, remainder = np.divmod(np.where(in_range, values, 0), ticks)
    fraction = np.rint(remainder / ticks * 1e6).astype(np.int64)
    return np.where(in_range, (seconds.astype(np.int64) * 10**6 + fraction).astype(DATE), NO_DATE)


def _decode_serial_numbers(values: Array) -> Array:
    """Convert a spreadsheet's day numbers, rounded to the nearest second."""
    in_range = (values >= 61) & (values < 110_000)
    seconds = np.rint(np.where(in_range, values, 0) * 86400).astype("m8[s]")
    return np.where(in_range, np.datetime64("1899-12-30", "us") + seconds, NO_DATE)
