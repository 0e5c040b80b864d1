"""Detection of the dialect of delimited text, and splitting into rows with the csv module."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from regretless.errors import InputError
from regretless.tables.inference.dates import is_date
from regretless.tables.inference.layout import (
    Row,
    find_typed_columns,
    get_nonempty_cells,
    is_text_cell,
)
from regretless.tables.inference.numbers import is_number
from regretless.tables.limits import MAX_CELL_LENGTH

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 200


class Dialect(NamedTuple):
    """The separator, and whether quotes enclose cells."""

    separator: str
    has_quoting: bool = True

    def make_reader(self, text: str, strict: bool = True) -> Reader:
        if self.separator == " ":  # A trailing space would start an empty cell.
            text = re.sub(r"(?<! ) +$", "", text, flags=re.MULTILINE)
        return csv.reader(
            io.StringIO(text),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )


class SplitText(NamedTuple):
    """Rows, the line on which each starts, and the text of an incomplete last row."""

    rows: list[list[str]]
    line_numbers: list[int]
    remainder: str


def sample_lines(text: str) -> list[str]:
    """Return the first lines of `text` that are not blank."""
    return list(islice(filter(str.strip, io.StringIO(text)), _SAMPLE_LINES))


def _split_sample(lines: list[str], separator: str) -> list[list[str]]:
    try:
        reader = Dialect(separator).make_reader("".join(lines), strict=False)
        return list(filter(get_nonempty_cells, reader))
    except csv.Error:
        return []


def detect_dialect(text: str) -> Dialect:
    """Choose the separator that splits the most rows into the same number of cells."""
    lines = sample_lines(text)

    def count_consistent_rows(separator: str) -> int:
        rows = _split_sample(lines, separator)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values()) if widths and 3 * widths.total() > len(rows) else 0

    scores = {separator: count_consistent_rows(separator) for separator in _SEPARATORS}
    separator = max(scores, key=scores.__getitem__)
    if not scores[separator]:
        return Dialect(" " if _is_space_separated(lines) else ",")
    if separator == "," and "," not in lines[0] and all(map(is_number, lines[1:])):
        # This is one column with decimal commas, not two columns under a title.
        return Dialect(";")
    if separator == "\t" and '"' in text:
        # Many programs write TSV without quoting, so that a quote is an ordinary character.
        try:
            list(Dialect(separator).make_reader(text))
        except csv.Error as error:
            is_truncated = "end of data" in str(error) and len(lines) == _SAMPLE_LINES
            return Dialect(separator, has_quoting=is_truncated)
    return Dialect(separator)


def _is_space_separated(lines: list[str]) -> bool:
    rows = [get_nonempty_cells(row) for row in _split_sample(lines, " ")]
    if not rows or len(cells := rows[len(rows) // 2]) < 2:
        return False
    if has_unnamed_row_names(lines, " "):
        return True
    is_rectangular = all(len(row) == len(cells) for row in rows)
    return is_rectangular and any(map(is_number, cells)) and not is_date(" ".join(cells))


def has_unnamed_row_names(lines: list[str], separator: str) -> bool:
    """Return whether each row starts with a name that the header omits, as R's write.table does."""
    if len(rows := _split_sample(lines, separator)) < 2:
        return False
    header, *rows = rows
    if any(len(row) != len(header) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    names = [row[0] for row in rows]
    is_quoted = all(line.startswith('"') for line in lines) and len(set(names)) == len(names)
    is_numbered = names == [str(number + 1) for number in range(len(names))]
    # A quoted title above a quoted table of two columns has the same shape, but more text.
    is_title = len(header) == 1 and all(map(is_text_cell, rows[0]))
    return (is_quoted or is_numbered) and not is_title


def split_rows(
    source_name: str, dialect: Dialect, text: str, first_line: int, is_last: bool
) -> SplitText:
    """Split complete lines into rows. `first_line` is the line number at the start of `text`."""
    reader = dialect.make_reader(text)
    rows, line_numbers, consumed, remainder = [], [], 0, ""
    try:
        for row in reader:
            rows.append(row)
            line_numbers.append(first_line + consumed)
            consumed = reader.line_num
    except csv.Error as error:
        if is_last or "end of data" not in str(error):
            cause = 'a quoted cell is not closed properly. Write a quote inside quotes as "".'
            if "limit" in str(error):
                cause = (
                    f"a cell is over the limit of {MAX_CELL_LENGTH:,} characters, or a quote is"
                    " never closed."
                )
            raise InputError(f"{source_name}, line {first_line + consumed}: {cause}") from None
        remainder = text.split("\n", consumed)[-1]
    if consumed > len(rows):
        lines = text.split("\n")[:consumed]
        rows, line_numbers = _split_merged_rows(dialect, lines, first_line, rows, line_numbers)
    return SplitText(rows, line_numbers, remainder)


def _split_merged_rows(
    dialect: Dialect,
    lines: list[str],
    first_line: int,
    rows: list[list[str]],
    line_numbers: list[int],
) -> tuple[list[list[str]], list[int]]:
    """Restore the rows that a pair of stray quotes merged into one multi-line cell."""
    ends = [*line_numbers[1:], first_line + len(lines)]
    single_line_rows = [row for row, a, b in zip(rows, line_numbers, ends) if b - a == 1]
    reference = single_line_rows[-_SAMPLE_LINES:]
    typed_columns = find_typed_columns(reference)
    new_rows: list[list[str]] = []
    new_line_numbers: list[int] = []
    for row, start, end in zip(rows, line_numbers, ends):
        parts = [row]
        if end - start > 1:
            own_lines = lines[start - first_line : end - first_line]
            unquoted = [line.split(dialect.separator) for line in own_lines]
            if _are_complete_rows(unquoted, row, reference, typed_columns):
                parts = unquoted
        new_rows += parts
        new_line_numbers += range(start, start + len(parts))
    return new_rows, new_line_numbers


def _are_complete_rows(
    candidates: list[list[str]], merged: Row, reference: Sequence[Row], typed_columns: list[int]
) -> bool:
    """Return whether the lines of a multi-line row each resemble the rows of `reference`.

    Each must have all columns, and some other column must hold a number, a date or a known value.
    """
    candidates = list(filter(get_nonempty_cells, candidates))
    if len(merged) < 2 or len(candidates) < 2:
        return False
    if any(len(candidate) != len(merged) for candidate in candidates):
        return False
    for index, cell in enumerate(merged):
        if "\n" in cell:
            continue
        values = [candidate[index] for candidate in candidates]
        if index in typed_columns:
            if all(value and not is_text_cell(value) for value in values):
                return True
        elif {row[index] for row in reference if index < len(row)}.issuperset(values):
            return True
    return False
