"""Inference of where the data are in a grid of text: preamble, header, footer, second table."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import groupby, pairwise, zip_longest

import numpy as np

from regretless.arrays import Array
from regretless.tables.inference.columns import infer_kind, sample_cells
from regretless.tables.inference.shapes import is_missing

type Row = Sequence[str]

# The most rows that a preamble or a footer can have.
MAX_MARGIN_ROWS = 40
# The layout is inferred from the first columns only, however wide the table is.
_INSPECTED_COLUMNS = 50
_TOTAL = re.compile(
    r"\W*(?:(?:grand |sub-?)?totals?(?:\W*|\s*\(.*\)|\s+\w+)"
    r"|(?:sum|summe|gesamt|average|avg|mean|median|count|min|max|合计|合計)\W*)",
    re.IGNORECASE,
)
_NOTE = re.compile(
    r"```|#\s|\*|©|\(\d+ rows?\b|(?:sources?|notes?):|(?:generated|exported|copyright|end of)\b",
    re.IGNORECASE,
)


def get_nonempty_cells(row: Row) -> list[str]:
    return list(filter(None, map(str.strip, row)))


def is_text_cell(cell: str) -> bool:
    """Return whether `cell` is neither a number, a date nor a missing value."""
    return infer_kind(sample_cells([cell])) == "text"


def find_typed_columns(rows: Sequence[Row]) -> list[int]:
    """Return the indices of the first columns that hold numbers or dates."""
    columns = zip_longest(*(row[:_INSPECTED_COLUMNS] for row in rows), fillvalue="")
    kinds = [infer_kind(sample_cells(column)) for column in columns]
    return [index for index, kind in enumerate(kinds) if kind in ("number", "date")]


def _get_text_flags(row: Row, typed_columns: Collection[int]) -> list[bool]:
    """Return, for each cell that `row` has in a typed column, whether it is text."""
    return [is_text_cell(row[i]) for i in typed_columns if i < len(row) and not is_missing(row[i])]


def find_header(rows: Sequence[Row]) -> tuple[int | None, int]:
    """Return the index of the header row (None without one) and of the first data row."""
    rows = rows[: 3 * MAX_MARGIN_ROWS]
    body = [row for row in rows if get_nonempty_cells(row)]
    body = body[len(body) // 2 :]
    typed_columns = find_typed_columns(body)

    def get_flags(row: Row) -> list[bool]:
        return _get_text_flags(row, typed_columns)

    width = Counter(len(get_nonempty_cells(row)) for row in body).most_common(1)[0][0]
    is_all_text = [bool(flags) and all(flags) for flags in map(get_flags, rows)]
    start = _skip_preamble(rows, width, is_all_text)
    if not typed_columns:
        first_row_recurs = any(
            sum(index < len(row) and row[index] == cell for row in rows[start + 1 :]) > 1
            for index, cell in enumerate(rows[start][:_INSPECTED_COLUMNS])
            if cell.strip()
        )
        return (None, start) if first_row_recurs else (start, start + 1)
    flags = get_flags(rows[start])
    if not any(flags) and not _is_range_header(rows[start], rows[start + 1 :]):
        return (None, start) if flags else (start, start + 1)
    end = start + 1
    while end < min(start + 3, len(rows)) and _extends_header(
        rows[start:end], rows[end], get_flags
    ):
        end += 1
    has_group_row = end > start + 1 and _is_group_row(rows[start], rows[start + 1])
    return start + has_group_row, end


def _is_group_row(upper_row: Row, lower_row: Row) -> bool:
    """Return whether `upper_row` names groups of the columns that `lower_row` names."""
    upper, lower = get_nonempty_cells(upper_row), get_nonempty_cells(lower_row)
    has_runs = len(list(groupby(upper))) == len(set(upper)) < len(upper)
    return len(set(upper)) < len(set(lower)) or (has_runs and len(set(lower)) > 2)


def _extends_header(
    header: Sequence[Row], row: Row, get_flags: Callable[[Row], list[bool]]
) -> bool:
    """Return whether `row` holds more names, units or dashes, and is not data."""
    cells, flags = get_nonempty_cells(row), get_flags(row)
    if cells and not "".join(cells).strip("-=\u2013\u2014"):
        return True
    if not (flags and all(flags)):
        return False
    if len(header) == 1 and _is_group_row(header[0], row):
        return True
    if any(re.search(r"(?<![a-z^])\d", cell) for cell in cells):
        return False
    is_bracketed = all(cell[0] in "([" for cell in cells)
    is_symbols = not any(map(str.isalnum, "".join(cells)))
    # pandas writes the index name on its own row, below grouped names, which repeat.
    names = get_nonempty_cells(header[-1])
    is_index_name = len(cells) == 1 and (len(header) > 1 or len(set(names)) < len(names))
    return len(flags) > 1 or is_bracketed or is_symbols or is_index_name


def _has_text(row: Row) -> bool:
    return any(map(is_text_cell, get_nonempty_cells(row)[:_INSPECTED_COLUMNS]))


def _skip_preamble(rows: Sequence[Row], width: int, is_all_text: list[bool]) -> int:
    """Return the index of the first row that is not a title, a comment or export metadata."""
    margin = range(min(len(rows), MAX_MARGIN_ROWS))
    start = first = next(index for index, row in enumerate(rows) if get_nonempty_cells(row))
    for index in margin[first:]:
        cells = get_nonempty_cells(rows[index])
        has_unnamed_first = bool(cells) and not rows[index][0].strip()
        if len(cells) + has_unnamed_first >= max(width, 2) and not re.match(r"#\s", cells[0]):
            start = index
            break
        # A header can name fewer columns than the data have, but then the data follow directly.
        next_row = rows[index + 1] if index + 1 < len(rows) else []
        is_header = (
            len(cells) > 1 and is_all_text[index] and not any(is_all_text[index + 1 : index + 2])
        )
        precedes_full_row = bool(cells) and len(get_nonempty_cells(next_row)) >= width
        if precedes_full_row and (is_header or not _has_text(next_row)):
            start = index
            break
    if start > first and not _has_text(rows[start]):
        # This row is data, so the rows above it are data with empty cells, or the header.
        text_rows = [index for index in range(first, start) if is_all_text[index]]
        return text_rows[-1] if text_rows else first
    # Metadata such as "Exported,today" are as wide as a table of two columns.
    for index in margin[start + 1 :]:
        if width <= 2 and is_all_text[index] and not get_nonempty_cells(rows[index - 1]):
            if index - start > 3 and not any(is_all_text[start + 1 : index]):
                break  # A header and data come first, so this row starts a second table.
            return index
    return start


def _is_range_header(row: Row, rows_below: Sequence[Row]) -> bool:
    """Return whether `row` is the header 0, 1, 2 that pandas writes for unnamed columns."""
    cells = get_nonempty_cells(row)
    is_range = cells == list(map(str, range(len(cells))))
    has_fractions = any("." in cell for other in rows_below[:5] for cell in other)
    return is_range and (not row[0].strip() or (has_fractions and len(cells) > 1))


def starts_table(rows: Sequence[Row], typed_columns: Collection[int]) -> bool:
    """Return whether `rows`, which follow an empty row, are optional titles, a header and data."""
    for row, next_row in pairwise(rows):
        cells = get_nonempty_cells(row)
        if len(cells) > 1:
            flags, next_cells = _get_text_flags(row, typed_columns), get_nonempty_cells(next_row)
            is_header = bool(flags) and all(flags) and not _TOTAL.fullmatch(cells[0])
            return is_header and len(next_cells) > 1 and not all(map(is_text_cell, next_cells))
        if not is_text_cell(cells[0]):
            return False
    return False


def find_footer_start(columns: Sequence[Array]) -> int:
    """Return the number of rows before the totals and notes at the end."""
    end = len(columns[0])
    if not any(column.dtype == object for column in columns):
        return end
    for row in range(end - 1, max(end - MAX_MARGIN_ROWS, 0), -1):
        cells = [(column, column[row]) for column in columns if _has_value(column, row)]
        if not cells or not isinstance(cells[0][1], str):
            break
        column, text = cells[0][0], cells[0][1].strip()
        if not is_text_cell(text):
            break
        is_typed_column = infer_kind(sample_cells(column[:row])) in ("number", "date")
        is_only_cell = len(cells) == 1
        if _TOTAL.fullmatch(text):
            # In a text column, a word such as max or average is more likely a category.
            is_footer = is_typed_column or not (
                any(isinstance(cell, str) and is_text_cell(cell) for _, cell in cells[1:])
                or "total" not in text.lower()
                or (column[:row] == column[row]).any()
            )
        elif _NOTE.match(text):
            is_footer = is_typed_column or is_only_cell
        else:
            is_sentence = is_only_cell and bool(re.search(r"[^\W\d]{3}", text))
            is_footer = is_typed_column and is_sentence and column is columns[0]
            is_footer &= len(columns) > 1
        if not is_footer:
            break
        end = row
    return end


def _has_value(column: Array, row: int) -> bool:
    return bool(column[row].strip()) if column.dtype == object else not np.isnan(column[row])
