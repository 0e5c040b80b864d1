"""Rows of text cells from a delimited file or a spreadsheet."""

from collections.abc import Sequence
from itertools import accumulate, compress, zip_longest

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.tables.builder import TableBuilder
from regretless.tables.chunk import Source
from regretless.tables.inference import layout
from regretless.tables.inference.layout import Row, get_nonempty_cells
from regretless.tables.limits import check_column_count
from regretless.tables.names import make_column_name


class GridReader:
    """Finds the header in the first rows of a source, and passes its data rows to a builder."""

    def __init__(
        self, builder: TableBuilder, source: Source, separator: str = "", decimal_mark: str = ""
    ) -> None:
        self._builder, self._source = builder, source
        self._separator, self._decimal_mark = separator, decimal_mark
        self.has_header = False
        self.header_line_number: int | None = None
        self._header_row: Row | None = None
        self._typed_columns: list[int] = []
        self._has_noted_short_row = False

    def add_rows(self, rows: Sequence[Row], line_numbers: Sequence[int], is_last: bool) -> None:
        """Add rows of any length. Empty rows and repetitions of the header are skipped."""
        if not self.has_header:
            start = self._read_header(rows, line_numbers)
            rows, line_numbers = rows[start:], line_numbers[start:]
        is_data = list(map(bool, map(str.strip, map("".join, rows))))
        self._check_single_table(rows, line_numbers, is_data)
        if self._typed_columns and self._header_row in rows:
            location = self._source.describe_row(line_numbers[rows.index(self._header_row)])
            self._builder.notes.append(f"{location}: skipped a repetition of the header.")
            is_data = [flag and row != self._header_row for flag, row in zip(is_data, rows)]
        if data_rows := list(compress(rows, is_data)):
            numbers = np.array(list(compress(line_numbers, is_data)), np.int64)
            self._builder.add_block(self._transpose(data_rows, numbers, is_last), numbers, is_last)

    def _read_header(self, rows: Sequence[Row], line_numbers: Sequence[int]) -> int:
        """Start the source in the builder, and return the index of the first data row."""
        name, notes = self._source.name, self._builder.notes
        first = next((index for index, row in enumerate(rows) if get_nonempty_cells(row)), None)
        if first is None:
            raise InputError(f"{name} is empty.")
        check_column_count(max(map(len, rows)), name)
        header, start = layout.find_header(rows[first:])
        start += first
        if header is None:
            names = [""] * max(map(len, rows[start : start + 100]))
            names[0] = make_column_name(0) if rows[start][0].strip() else ""
            notes.append(f"{name} has no header, so its columns are column1, column2, ...")
        else:
            header += first
            self._header_row, self.header_line_number = rows[header], line_numbers[header]
            group_row = rows[header - 1] if header > first else []
            names = _combine_header_rows(group_row, rows[header], rows[header + 1 : start])
        self._builder.start_source(self._source, names, self._separator)
        self._builder.decimal_mark = self._decimal_mark or self._builder.decimal_mark
        self._typed_columns = layout.find_typed_columns(rows[start : start + 20])
        self.has_header = True
        skipped = [
            str(line_numbers[index])
            for index in range(start)
            if index != header and get_nonempty_cells(rows[index])
        ]
        if skipped:
            term = self._source.row_term
            notes.append(f"{name}: skipped {term} {', '.join(skipped)} above the data.")
        return start

    def _check_single_table(
        self, rows: Sequence[Row], line_numbers: Sequence[int], is_nonempty: list[bool]
    ) -> None:
        """Raise `InputError` if an empty row is followed by another header and more data."""
        if all(is_nonempty) or not self._typed_columns:
            return
        indices = np.flatnonzero(is_nonempty)
        positions = np.flatnonzero(np.diff(indices) > 1) + 1
        # A file with an empty line after every row has too many positions to inspect.
        for position in positions if len(positions) < 1000 else ():
            following = [rows[index] for index in indices[position : position + 6]]
            if layout.starts_table(following, self._typed_columns):
                location = self._source.describe_row(line_numbers[indices[position]])
                raise InputError(
                    f"{location}: a second table starts here. Delete it, or save each table to"
                    " its own file."
                )

    def _transpose(self, rows: list[Row], line_numbers: Array, is_last: bool) -> list[Array]:
        """Return the columns of `rows`, with short rows padded with empty cells."""
        width = len(self._builder.source_parsers)
        lengths = np.fromiter(map(len, rows), np.intp, len(rows))
        for index in np.flatnonzero(lengths > width):
            if not get_nonempty_cells(rows[index][width:]):
                rows[index] = rows[index][:width]
                continue
            # A note in the footer may contain separators, so only its first cell is kept.
            rows[index] = rows[index][:1]
            first_cells = np.array([row[0] for row in rows], dtype=object)
            footer_start = layout.find_footer_start([first_cells, np.full(len(rows), np.nan)])
            if not is_last or index < footer_start:
                raise InputError(
                    f"{self._source.describe_row(line_numbers[index])} has {lengths[index]} cells,"
                    f" but the header has {width}. Put quotes around a value that contains the"
                    " separator, or name every column."
                )
        columns = [np.array(column, dtype=object) for column in zip_longest(*rows, fillvalue="")]
        columns += [np.full(len(rows), "", dtype=object)] * (width - len(columns))
        end = layout.find_footer_start(columns) if is_last else len(rows)
        short_rows = np.flatnonzero(lengths[:end] < min(width, np.median(lengths)))
        if len(short_rows) and not self._has_noted_short_row:
            self._has_noted_short_row = True
            self._builder.notes.append(
                f"{self._source.describe_row(line_numbers[short_rows[0]])} is the first with too"
                " few cells. The missing last cells were read as empty."
            )
        return columns


def _fill_from_left(left: str, cell: str) -> str:
    return cell.strip() or left


def _combine_header_rows(group_row: Row, name_row: Row, rows_below: Sequence[Row]) -> list[str]:
    """Return the column names, prefixed with their group names if they are not unique alone."""
    names, groups = list(name_row), get_nonempty_cells(group_row)
    nonempty = get_nonempty_cells(names)
    if len(groups) > 1:  # A group's name may stand above its first column only.
        group_row = list(accumulate(group_row, _fill_from_left))
    has_all_groups = len(group_row) == len(names) and all(map(str.strip, group_row[1:]))
    if len(set(nonempty)) < len(nonempty) and has_all_groups:
        names = [
            name if group == name else f"{group} {name}" for group, name in zip(group_row, names)
        ]
    # In a header of several rows, the name of the first column can be in any of them.
    if not names[0].strip() and len(groups) > 1:
        names[0] = group_row[0]
    if rows_below and get_nonempty_cells(rows_below[-1]) == list(rows_below[-1][:1]):
        names[0] = rows_below[-1][0]
    return names
