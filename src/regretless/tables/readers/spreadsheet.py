"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from regretless.errors import EmptyTableError, InputError, make_unknown_name_error
from regretless.tables.builder import TableBuilder
from regretless.tables.chunk import Source
from regretless.tables.inference.layout import (
    MAX_MARGIN_ROWS,
    find_typed_columns,
    get_nonempty_cells,
)
from regretless.tables.readers.files import InputFile
from regretless.tables.readers.grid import GridReader
from regretless.tables.text import format_cell

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

# A sheet without a number or date column is data only if it has this many rows of several cells.
_MIN_TEXT_TABLE_ROWS = 20


def is_spreadsheet(file: InputFile) -> bool:
    return file.signature.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_spreadsheet(file: InputFile, builder: TableBuilder) -> None:
    """Add the sheet named in the options, or else the only visible sheet with data."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.open_binary() as stream:
            workbook = CalamineWorkbook.from_filelike(stream)
            name = _select_sheet(file.name, workbook, builder.options.sheet)
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise InputError(f"{file.name} cannot be read as a spreadsheet: {error}.") from None
    if len(workbook.sheet_names) > 1 and builder.options.sheet is None:
        builder.notes.append(f"{file.name} has several sheets. Only {name!r} was read.")
    rows = [list(map(format_cell, row)) for row in values]
    _fill_merged_cells(rows, sheet.merged_cell_ranges or ())
    # `format_cell` writes numeric cells with a decimal point, whatever the sheet displays.
    has_fractions = any(isinstance(cell, float) and cell % 1 for row in values for cell in row)
    grid = GridReader(builder, Source(file.name, "row"), decimal_mark="." * has_fractions)
    grid.add_rows(rows, range(1, len(rows) + 1), is_last=True)


def _select_sheet(file_name: str, workbook: CalamineWorkbook, requested: str | None) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = workbook.sheet_names
    if requested is not None:
        aliases = {str(number): name for number, name in enumerate(names, 1)}
        aliases |= {name.casefold(): name for name in names}
        if (alias := str(requested).casefold()) not in aliases:
            raise make_unknown_name_error("sheet", str(requested), names)
        return aliases[alias]
    visible = [
        metadata.name
        for metadata in workbook.sheets_metadata
        if metadata.visible == SheetVisibleEnum.Visible and metadata.typ == SheetTypeEnum.WorkSheet
    ]
    if len(visible) == 1:
        return visible[0]
    ranks = {
        name: _rank_sheet(workbook.get_sheet_by_name(name, load_merged_cells=False))
        for name in visible
    }
    if not (best_rank := max(ranks.values(), default=0)):
        raise EmptyTableError(f"{file_name} has no rows of data.")
    if len(candidates := [name for name in visible if ranks[name] == best_rank]) > 1:
        raise InputError(
            f"{file_name} has data in several sheets: {', '.join(map(repr, candidates))}. Choose"
            " one with --sheet (sheet= in Python)."
        )
    return candidates[0]


def _rank_sheet(sheet: CalamineSheet) -> int:
    """Return 3 for a data table, 2 for a few rows of values, 1 for notes and 0 if it is empty."""
    rows = [list(map(format_cell, row)) for row in sheet.to_python(nrows=3 * MAX_MARGIN_ROWS)]
    rows = list(filter(get_nonempty_cells, rows))
    if sum(len(get_nonempty_cells(row)) > 1 for row in rows) >= _MIN_TEXT_TABLE_ROWS:
        return 3
    if len(rows) > 1 and find_typed_columns(rows[1:]):
        return 3 if len(rows) > 2 else 2
    return int(bool(rows))


def _fill_merged_cells(
    rows: list[list[str]], ranges: Sequence[tuple[tuple[int, int], tuple[int, int]]]
) -> None:
    """Copy a merged cell down its rows, and a group name in the header across its columns."""
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        if left == right:
            for row in rows[top + 1 : bottom + 1]:
                # A row that is otherwise empty stays empty.
                row[left] = rows[top][left] if get_nonempty_cells(row) else ""
        elif top < MAX_MARGIN_ROWS and len(get_nonempty_cells(rows[top])) > 1:
            for column in range(left + 1, min(right + 1, len(rows[top]))):
                rows[top][column] = rows[top][left]
