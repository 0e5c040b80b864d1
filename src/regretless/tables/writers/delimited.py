"""CSV and TSV output."""

import csv
import io
import mmap
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import IO

import numpy as np

from regretless.arrays import Array
from regretless.tables.inference.dates import DATE
from regretless.tables.inference.numbers import is_plain_number
from regretless.tables.limits import get_chunk_row_count
from regretless.tables.text import factorize_text, format_values
from regretless.tables.writers.spool import Spool, make_append_error, merge_headers
from regretless.tables.zones import TimeZone

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
# Below this many cells, importing Arrow takes longer than formatting them in Python.
MIN_CELLS_FOR_ARROW = 300_000
# A date of lower precision is completed from this text. The units are keyed by text length.
_MIDNIGHT = "0000-00-00T00:00:00.000000"
_DATE_UNITS = {10: "D", 19: "s", 26: "us"}
_ISO_DATE = re.compile(r"(\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\d(?:\.\d{6})?)?)([+-]\d\d:\d\d)?")


def write_delimited(
    draft: Path, spool: Spool, zones: Mapping[str, TimeZone], existing: str | None, separator: str
) -> int:
    """Write the rows of the file `existing`, if any, then those of `spool`. Return the count."""
    names = list(map(_escape_formula, spool.names))
    header = names
    if existing:
        header = merge_headers(existing, next(_read_rows(existing, separator), []), names)
    positions = {name: position for position, name in enumerate(header)}
    # These are keyed by position in the header.
    column_zones = {positions[new]: zones[n] for n, new in zip(spool.names, names) if n in zones}
    blocks = _Blocks(spool, [positions[name] for name in names], len(header))
    date_lengths = _measure_dates(blocks, column_zones)
    row_count = spool.row_count
    with draft.open("w+b") as stream:
        stream.write(_format_rows([header], separator))
        if existing:
            row_count += _copy_rows(existing, stream, separator, len(header), date_lengths)
        new_start = stream.tell()
        uses_arrow = spool.row_count * len(names) >= MIN_CELLS_FOR_ARROW
        for columns in blocks:
            for position, column in enumerate(columns):
                if column.dtype.kind == "M":
                    zone = column_zones.get(position) if column.dtype == DATE else None
                    columns[position] = _format_dates(column, date_lengths[position], zone)
                elif column.dtype.kind in "Ob":
                    columns[position] = _format_text(format_values(column), separator)
            stream.write((_join_with_arrow if uses_arrow else _join_cells)(columns, separator))
        if existing and spool.row_count:
            row_count -= _remove_overlap(stream, new_start, separator)
    return row_count


class _Blocks:
    """The blocks of a spool with their columns in header order, and NaN for absent columns."""

    def __init__(self, spool: Spool, positions: list[int], width: int) -> None:
        self._spool, self._positions, self._width = spool, positions, width

    def __iter__(self) -> Iterator[list[Array]]:
        for block in self._spool:
            columns = [np.full(len(block[0]), np.nan)] * self._width
            for position, column in zip(self._positions, block):
                columns[position] = column
            yield columns


def _measure_dates(blocks: _Blocks, zones: Mapping[int, TimeZone]) -> dict[int, int]:
    """Return the shortest text length that is exact for all values of each date column."""
    lengths: dict[int, int] = {}
    for columns in blocks:
        for position, dates in enumerate(columns):
            if dates.dtype.kind != "M":
                continue
            zone = zones.get(position) if dates.dtype == DATE else None
            dates = dates[~np.isnat(dates)]
            dates = zone.to_local(dates) if zone else dates
            length = next(
                length
                for length, unit in _DATE_UNITS.items()
                if (dates == dates.astype(f"M8[{unit}]")).all()
            )
            # A UTC offset can only follow a time of day.
            lengths[position] = max(length, lengths.get(position, 19 if zone and zone.name else 0))
    return lengths


def _read_rows(path: str, separator: str) -> Iterator[list[str]]:
    with open(path, encoding="utf-8-sig", newline="") as stream:
        try:
            yield from filter(None, csv.reader(stream, delimiter=separator, strict=True))
        except UnicodeError, csv.Error:
            raise make_append_error(path) from None


def _copy_rows(
    path: str, stream: IO[bytes], separator: str, width: int, date_lengths: dict[int, int]
) -> int:
    """Copy the data rows of `path`, and return their count.

    Its dates and `date_lengths` are both raised to the higher of their precisions.
    """

    def match_dates(row: list[str]) -> Iterator[tuple[int, re.Match[str]]]:
        for position in date_lengths:
            if position < len(row) and (match := _ISO_DATE.fullmatch(row[position])):
                yield position, match

    for row in _read_rows(path, separator) if date_lengths else ():
        for position, match in match_dates(row):
            date_lengths[position] = max(date_lengths[position], len(match[1]))
    rows, row_count = _read_rows(path, separator), 0
    next(rows)
    for batch in batched(rows, get_chunk_row_count(width), strict=False):
        for row in batch:
            row += [""] * (width - len(row))
            for position, match in match_dates(row):
                padding = _MIDNIGHT[len(match[1]) : date_lengths[position]]
                row[position] = match[1] + padding + (match[2] or "")
        stream.write(_format_rows(batch, separator))
        row_count += len(batch)
    return row_count


def _remove_overlap(stream: IO[bytes], new_start: int, separator: str) -> int:
    """Remove the leading new rows that equal the rows before `new_start`. Return their count."""
    stream.flush()
    with mmap.mmap(stream.fileno(), 0) as data:
        first_line = data[new_start - 1 : data.find(b"\n", new_start) + 1]
        start = data.rfind(first_line, 0, new_start) + 1
        size, overlap = len(data), data[start:new_start] if start else b""
        if not overlap or data[new_start : new_start + len(overlap)] != overlap:
            return 0
        data.move(start, new_start, size - new_start)
    stream.truncate(size - len(overlap))
    return sum(1 for _ in csv.reader(io.StringIO(overlap.decode()), delimiter=separator))


def _format_rows(rows: Iterable[Sequence[str]], separator: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _format_dates(dates: Array, length: int, zone: TimeZone | None) -> Array:
    """Return ISO 8601 text of `length` characters, followed by the UTC offset in a named zone."""
    dates, codes = np.unique(dates, return_inverse=True)
    local_dates = zone.to_local(dates) if zone else dates
    text = np.datetime_as_string(local_dates.astype(f"M8[{_DATE_UNITS[length]}]")).astype(object)
    if zone and zone.name:
        offsets = zone.get_offsets(dates) // np.timedelta64(1, "m")
        text += [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in offsets]
    return np.where(np.isnat(dates), "", text)[codes]


def _escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would evaluate as a formula."""
    is_formula = text.lstrip(" ").startswith(_FORMULA_PREFIXES) and not is_plain_number(text)
    return "'" + text if is_formula else text


def _format_text(cells: Array, separator: str) -> Array:
    """Return the cells with formulas escaped, and quoted where CSV requires it."""
    codes, strings = factorize_text(cells)
    special = re.compile(f'[{separator}"\r\n]')
    escaped = map(_escape_formula, strings)
    quoted = ['"' + s.replace('"', '""') + '"' if special.search(s) else s for s in escaped]
    return np.array(quoted, dtype=object)[codes]


def _join_cells(columns: list[Array], separator: str) -> bytes:
    """Return the lines of a block of numbers and formatted text."""
    cells = (
        ["" if value != value else str(value) for value in column.tolist()] for column in columns
    )
    # An empty line would be skipped by readers, so a lone empty cell is quoted.
    return "".join((separator.join(row) or '""') + "\n" for row in zip(*cells)).encode()


def _join_with_arrow(columns: list[Array], separator: str) -> bytes:
    """Do what `_join_cells` does, faster. Exponents may be formatted differently."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if len(columns) == 1:
        return _join_cells(columns, separator)
    cells = []
    for column in columns:
        text = pa.array(column, mask=column != column).cast(pa.string())
        if column.dtype == float and (column == np.rint(column)).any():
            # Without ".0", a reader that samples the first rows would infer integers.
            is_integer = pc.utf8_is_digit(pc.utf8_ltrim(text, "-"))
            text = pc.if_else(is_integer, pc.binary_join_element_wise(text, ".0", ""), text)
        cells.append(text)
    lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
    return text.as_buffer().to_pybytes() + b"\n"
