"""Read the date of a single row without building a table, where its form is unambiguous."""

import re
from datetime import date, datetime, timedelta

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_ISO_PATTERN = re.compile(r"[12]\d{3}-\d\d-\d\d([T ][012]\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.ASCII)


def read_naive_time(cell: object) -> int | None:
    """Return the microseconds since 1970 of a date, a naive datetime or their ISO 8601 text.

    Return None for any other value, which `tables.open_table` must interpret.
    """
    if type(cell) is date or (type(cell) is str and _ISO_PATTERN.fullmatch(cell)):
        try:
            cell = datetime.fromisoformat(str(cell))
        except ValueError:
            return None
    # A pandas NaT is a datetime that differs from itself.
    if isinstance(cell, datetime) and cell.tzinfo is None and cell == cell:
        return (cell - _EPOCH) // _MICROSECOND
    return None
