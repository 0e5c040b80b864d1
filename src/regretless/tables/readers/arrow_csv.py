"""Parse the blocks of a delimited file that have one row per line, with Arrow on other threads."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from regretless.tables.builder import TypedColumn
from regretless.tables.readers.arrow import convert_arrow_column
from regretless.tables.readers.dialect import Dialect

_COMMON_MISSING_MARKERS = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "?", "-"]
_PART_SIZE = 1 << 20
_WORKER_COUNT = 2

type Columns = list[TypedColumn] | None


class ArrowSettings(NamedTuple):
    """What is known about a file before a block. A block that contains `header_line` is refused."""

    dialect: Dialect
    header_line: str | None
    is_numeric: tuple[bool, ...]
    decimal_mark: str


def parse_blocks(
    blocks: Iterator[tuple[str, bool]], get_settings: Callable[[], ArrowSettings]
) -> Iterator[tuple[str, bool, Columns]]:
    """Yield each block and whether it is the last, with its columns if Arrow accepts it.

    The last block is never parsed. A block is parsed again if the blocks before it have changed
    the settings, so the result does not depend on timing.
    """
    queue: deque[tuple[str, ArrowSettings, Future[Columns]]] = deque()

    def finish_block() -> tuple[str, bool, Columns]:
        text, settings, future = queue.popleft()
        is_current = settings == get_settings()
        return text, False, future.result() if is_current else _parse_block(text, get_settings())

    with ThreadPoolExecutor(_WORKER_COUNT) as executor:
        for text, is_last in blocks:
            if not is_last:
                settings = get_settings()
                queue.append((text, settings, executor.submit(_parse_block, text, settings)))
            while len(queue) > (0 if is_last else _WORKER_COUNT):
                yield finish_block()
    pa.default_memory_pool().release_unused()  # Arrow keeps each thread's freed memory.
    yield text, True, None


def _parse_block(text: str, settings: ArrowSettings) -> Columns:
    """Return the columns of `text` if every line is one complete, non-empty row, else None."""
    dialect, header_line, is_numeric, decimal_mark = settings
    if dialect.separator == " " or ('"' in text and ' "' in text):
        return None
    if header_line and header_line in text:
        return None
    data = text.encode()
    columns = _read_csv(data, dialect, is_numeric, decimal_mark)
    if columns is None and any(is_numeric):
        columns = _read_csv(data, dialect, (False,) * len(is_numeric), ".")
    line_count = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    if columns is None or len(columns[0].cells) != line_count:
        return None
    # Only the csv module can distinguish an empty row from a row of missing markers.
    empty_rows = np.arange(line_count)
    for column in sorted(columns, key=lambda column: column.cells.dtype == object):
        cells = column.cells[empty_rows]
        empty_rows = empty_rows[np.isnan(cells) if cells.dtype == float else cells == ""]
    return None if len(empty_rows) else columns


def _read_csv(
    data: bytes, dialect: Dialect, is_numeric: tuple[bool, ...], decimal_mark: str
) -> Columns:
    types = {str(i): pa.float64() if flag else pa.string() for i, flag in enumerate(is_numeric)}
    # Arrow parses the parts in parallel, but may split them inside a quoted cell.
    part_size = len(data) + 1 if b'"' in data or len(is_numeric) > 1000 else _PART_SIZE
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=list(types), block_size=part_size),
            csv.ParseOptions(delimiter=dialect.separator, quote_char=dialect.has_quoting and '"'),
            csv.ConvertOptions(
                column_types=types, null_values=_COMMON_MISSING_MARKERS, decimal_point=decimal_mark
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [convert_arrow_column("", column) for column in table.columns]
