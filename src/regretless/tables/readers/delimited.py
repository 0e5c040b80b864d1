"""CSV and TSV files.

The first and last blocks are split by the csv module, which keeps line numbers and rows of any
length, so a small file never imports Arrow. The other blocks go to Arrow with the column kinds
inferred so far, and to the csv module if Arrow rejects them or a row spans several lines.
"""

import csv
import re
from collections.abc import Iterator

import numpy as np

from regretless.errors import InputError
from regretless.tables.builder import TableBuilder
from regretless.tables.chunk import Source
from regretless.tables.limits import MAX_CELL_LENGTH, MAX_LINE_LENGTH
from regretless.tables.readers import files
from regretless.tables.readers.dialect import (
    Dialect,
    detect_dialect,
    has_unnamed_row_names,
    sample_lines,
    split_rows,
)
from regretless.tables.readers.grid import GridReader

_MARKUP = re.compile(r"\s*(\{\s*\"|\[\s*\{|<(\?xml|!doctype|html))", re.IGNORECASE)
_SEPARATOR_DECLARATION = re.compile(r'"?sep=(.)"?\W*?\n', re.IGNORECASE)
# An optional label, weight and tag, and then a namespace or a feature with a value.
_VOWPAL_WABBIT_LINE = re.compile(
    r"(?:[-+\d.:, ]+ (?:\S+ ?)?)?\|(?:[^\W\d]\S* [^\s|]|.*? [^\s|:]*[^\W\d][^\s|:]*:-?\.?\d)"
)


def read_delimited(file: files.InputFile, builder: TableBuilder) -> None:
    """Add the rows of a delimited text file to `builder`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    # After the first file the column kinds are known, so less needs to be parsed in Python.
    blocks = file.iter_blocks(files.LAST_BLOCK_SIZE if builder.source_parsers else None)
    text, is_last = next(blocks)
    while not is_last and text.count("\n") < 10 and len(text) < MAX_LINE_LENGTH:
        following, is_last = next(blocks)
        text += following
    _check_format(file.name, text)
    if declaration := _SEPARATOR_DECLARATION.match(text):
        dialect, text = Dialect(declaration[1]), "\n" + text[declaration.end() :]
    else:
        dialect = detect_dialect(text)
    if has_unnamed_row_names(sample_lines(text), dialect.separator) and dialect.has_quoting:
        text = re.sub(r"\A\n*", lambda match: f'{match[0]}""{dialect.separator}', text)
    grid = GridReader(builder, Source(file.name, "line"), dialect.separator)
    rows, line_numbers, remainder = split_rows(file.name, dialect, text, 1, is_last)
    grid.add_rows(rows, line_numbers, is_last)
    if not is_last:
        _read_later_blocks(blocks, text, remainder, dialect, grid, builder)


def _read_later_blocks(
    blocks: Iterator[tuple[str, bool]],
    first_block: str,
    remainder: str,
    dialect: Dialect,
    grid: GridReader,
    builder: TableBuilder,
) -> None:
    """Add the blocks after the first, whose incomplete last row is `remainder`."""
    from regretless.tables.readers.arrow_csv import ArrowSettings, parse_blocks

    header_line = None
    if header_number := grid.header_line_number:
        header_line = first_block.split("\n", header_number)[header_number - 1] + "\n"

    def get_settings() -> ArrowSettings:
        is_numeric = tuple(
            parser.kind == "number" and parser.is_plain and bool(builder.decimal_mark)
            for parser in builder.source_parsers
        )
        return ArrowSettings(dialect, header_line, is_numeric, builder.decimal_mark or ".")

    line_number = 1 + first_block.count("\n") - remainder.count("\n")
    for block, is_last, columns in parse_blocks(blocks, get_settings):
        if columns and not remainder:
            row_count = len(columns[0].cells)
            builder.add_typed_columns(columns, line_number + np.arange(row_count), is_last=False)
            line_number += row_count
            continue
        text = remainder + block
        rows, line_numbers, remainder = split_rows(
            builder.source.name, dialect, text, line_number, is_last
        )
        grid.add_rows(rows, line_numbers, is_last)
        line_number += text.count("\n") - remainder.count("\n")


def _check_format(name: str, text: str) -> None:
    """Raise `InputError` if `text` is in a known format that is not a delimited table."""
    if _MARKUP.match(text):
        raise InputError(f"{name} is JSON or markup, not a table. Save it as CSV.")
    lines = sample_lines(text)[:20]
    if re.search(r"\.vw(\.\w+)?$", name) or (
        lines and all(_VOWPAL_WABBIT_LINE.match(line[:500]) for line in lines)
    ):
        raise InputError(
            f"{name} is in Vowpal Wabbit's format, which is not supported. Convert it to CSV or"
            " LIBSVM."
        )
