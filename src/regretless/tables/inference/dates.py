"""Parsing of dates and times written as text. The results are microseconds in UTC."""

import re
from typing import NamedTuple

import numpy as np

from regretless.arrays import Array
from regretless.tables.inference.shapes import group_by_shape, is_missing

DATE = np.dtype("datetime64[us]")
DAY = np.dtype("datetime64[D]")
NO_DATE = np.datetime64("NaT", "us")

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAME = (
    r"(?P<month_name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,6})\d{0,3})?)? ?(?P<meridiem>[ap]m)?"
    r" ?(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?)?"
)
_FORMATS = [
    re.compile(
        rf"\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{date}{_TIME}\s*",
        re.IGNORECASE | re.ASCII,
    )
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        rf"(?P<day>\d\d?)(?P<separator>[-/.])(?P<month>\d\d?)(?P=separator){_YEAR}",
        rf"{_DAY}\.?[-/ ]?{_MONTH_NAME}[-/, ]*{_YEAR}",
        rf"{_MONTH_NAME}[-/ ]{_DAY}[-/, ]+{_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ]{_MONTH_NAME}[-/ ]{_DAY}",
        rf"{_MONTH_NAME}[-/ ](?P<year>\d{{4}})",
        rf"{_MONTH_NAME}[-'](?P<year>\d\d)",
        r"(?P<year>\d{4})(?:[-/]|[- ]?M)(?P<month>\d\d)",
        r"(?P<year>\d{4})M(?P<month>\d)",
        r"(?P<month>\d\d?)/(?P<year>\d{4})",
        r"(?:FY ?)?(?P<year>\d{4})[-/ ]?Q(?P<quarter>\d)",
        r"Q(?P<quarter>\d)(?P<year>\d{4})",
        rf"Q(?P<quarter>\d)[-/ ']+(?:FY ?)?{_YEAR}",
        rf"(?P<quarter>\d)Q[-/ ']?{_YEAR}",
        r"(?P<year>\d{4})[-/ ]?H(?P<semester>\d)",
        r"H(?P<semester>\d)[-/ ](?P<year>\d{4})",
        r"(?P<year>\d{4})[-/ ]?W(?P<week>\d\d?)(?:-(?P<weekday>\d))?",
        r"W(?:eek )?(?P<week>\d\d?)[-/, ]+(?P<year>\d{4})",
        rf"FY ?{_YEAR}",
    )
]
_SHORT_YEAR_FIRST = re.compile(
    rf"\s*(?P<year>\d\d)[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME}\s*",
    re.IGNORECASE | re.ASCII,
)
_INTERVAL_SEPARATOR = re.compile(r"(?: \([A-Z]{3,5}\))?(?: - | to | bis |/)")
_INTERVAL_END = re.compile(r"(?P<time>\d\d?:\d\d(?::\d\d)?)|(?P<date>.+?)(?: \([A-Z]{3,5}\))?")


class ParsedDates(NamedTuple):
    """Both readings of some cells. `offsets` is None if no cell states a UTC offset."""

    day_first: Array
    month_first: Array
    is_missing: Array
    offsets: Array | None


def _match_instant(text: str, end: int) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text, 0, end) for pattern in _FORMATS)), None)


def _match_date(text: str) -> re.Match[str] | None:
    """Match a date, or the start of an interval such as 2024-01-31 10:00 - 11:00."""
    if len(text) > 100:
        return None
    if match := _match_instant(text, len(text)):
        return match
    for separator in _INTERVAL_SEPARATOR.finditer(text, 6):
        start = _match_instant(text, separator.start())
        end = _INTERVAL_END.fullmatch(text[separator.end() :].strip())
        if not (start and end):
            continue
        if start["hour"] if end["time"] else _match_instant(end["date"], len(end["date"])):
            return start
    return None


def is_date(cell: str) -> bool:
    """Return whether `cell` has the format of a date, even of one that does not exist."""
    return _match_date(cell) is not None


def parse_dates(cells: Array, dots_are_day_first: bool) -> ParsedDates:
    """Parse each cell both day first and month first.

    With `dots_are_day_first`, 01.02.2024 is 1 February in both readings.
    """
    cells, shapes, shape_indices = group_by_shape(cells)
    day_first, month_first = np.full((2, len(cells)), NO_DATE)
    offsets = None
    for index, shape in enumerate(shapes):
        if not (match := _match_date(shape)):
            continue
        rows = shape_indices == index
        year, month, day, time, offset = _extract_fields(match, cells[rows])
        day_first[rows] = month_first[rows] = make_dates(year, month, day) + time
        separator = match.groupdict().get("separator")
        if separator and not (dots_are_day_first and separator == "."):
            month_first[rows] = make_dates(year, day, month) + time
        if match["utc"] or match["sign"]:
            offsets = np.zeros(len(cells), "m8[us]") if offsets is None else offsets
            offsets[rows] = offset
    missing = np.array([is_missing(shape) for shape in shapes])[shape_indices]
    return ParsedDates(day_first, month_first, missing, offsets)


def parse_times_of_day(cells: Array) -> Array:
    """Parse text such as 10:00:05 as the time since midnight, and any other text as NaT."""
    dates = parse_dates("1970-01-01 " + cells, dots_are_day_first=False).day_first
    return np.where(cells == "", NO_DATE, dates) - np.datetime64("1970-01-01")


def _extract_fields(match: re.Match[str], cells: Array) -> tuple[Array, ...]:
    """Return the year, month, day, UTC time and UTC offset of cells that share one shape."""
    groups = {name: text for name, text in match.groupdict().items() if text}
    encoded = "".join(cells.tolist()).encode("ascii", "replace")
    characters = np.frombuffer(encoded, np.uint8).reshape(len(cells), -1)

    def get_field(name: str, default: int = 0) -> Array:
        if name not in groups:
            return np.full(len(cells), default)
        value = np.zeros(len(cells), np.int64)
        for position in range(*match.span(name)):
            value = value * 10 + (characters[:, position] - ord("0"))
        return value

    year, hour, minute, second = map(get_field, ("year", "hour", "minute", "second"))
    if len(groups["year"]) == 2:
        year += np.where(year < 69, 2000, 1900)
    month = get_field("month", _MONTHS.index(groups.get("month_name", "jan")[:3].lower()) + 1)
    day = get_field("day", 1)
    if "quarter" in groups:
        month = 3 * get_field("quarter") - 2
    if "semester" in groups:
        month = 6 * get_field("semester") - 5
    if "meridiem" in groups:
        hour = hour % 12 + 12 * (groups["meridiem"].lower() == "pm")
    offset = (get_field("zone_hour") * 60 + get_field("zone_minute")).astype("m8[m]")
    offset = -offset if groups.get("sign") == "-" else offset
    fraction = get_field("fraction") * 10 ** (6 - len(groups.get("fraction", "")))
    time = (((hour * 60 + minute) * 60 + second) * 10**6 + fraction).astype("m8[us]") - offset
    time[(hour > 24) | (minute > 59) | (second > 60)] = np.timedelta64("NaT", "us")
    if "week" in groups:
        time += make_week_starts(year, get_field("week")) - make_dates(year, month, day)
        time += (get_field("weekday", 1) - 1).astype("m8[D]")
    return year, month, day, time, offset


def parse_year_first(cells: Array) -> Array:
    """Parse dates with the year first, even if it has two digits, as in 24-01-31."""
    cells, shapes, shape_indices = group_by_shape(cells)
    parsed = np.full(len(cells), NO_DATE)
    for index, shape in enumerate(shapes):
        match = _SHORT_YEAR_FIRST.fullmatch(shape) or _match_date(shape)
        if match and "separator" not in match.groupdict():
            rows = shape_indices == index
            year, month, day, time, _ = _extract_fields(match, cells[rows])
            parsed[rows] = make_dates(year, month, day) + time
    return parsed


def infer_year_position(cells: Array, year_last: Array) -> str:
    """Return where the year is in dates such as 24-01-31: "first", "last" or "ambiguous".

    `year_last` is the best reading with the year last. A reading is chosen if it has more valid
    dates than the other, or else if it alone is sorted.
    """
    example = next((cell for cell in cells if is_date(cell)), "")
    if not _SHORT_YEAR_FIRST.fullmatch(example):
        return "last"
    readings = [dates[~np.isnat(dates)] for dates in (parse_year_first(cells), year_last)]
    first_score, last_score = (
        (len(dates), (dates[1:] >= dates[:-1]).all() or (dates[1:] <= dates[:-1]).all())
        for dates in readings
    )
    if first_score != last_score or not first_score[0]:
        return "first" if first_score > last_score else "last"
    # With slashes or dots the year is nearly always last, unless that widens the date range.
    is_ambiguous = "-" in example[:8] or np.ptp(readings[0]) < np.ptp(readings[1])
    return "ambiguous" if is_ambiguous else "last"


def make_dates(year: Array, month: Array, day: Array) -> Array:
    """Build dates from their parts, with NaT for those that do not exist."""
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    exists = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(exists, days.astype(DATE), NO_DATE)


def make_week_starts(year: Array, week: Array) -> Array:
    """Return the Mondays of ISO weeks. A week belongs to the year that contains its Thursday."""
    years = (year - 1970).astype("M8[Y]")
    thursdays = np.busday_offset(years.astype("M8[D]"), week - 1, "forward", weekmask="Thu")
    return np.where(thursdays.astype("M8[Y]") == years, thursdays - np.timedelta64(3, "D"), NO_DATE)
