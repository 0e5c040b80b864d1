"""Size limits of inputs, and the size of a chunk."""

from regretless.errors import InputError

MAX_COLUMNS = 100_000
MAX_CELL_LENGTH = 1_000_000
MAX_LINE_LENGTH = 16_000_000
CHUNK_CELLS = 1 << 20


def get_chunk_row_count(column_count: int) -> int:
    """Return the number of rows that gives a chunk about `CHUNK_CELLS` cells."""
    return max(1, CHUNK_CELLS // max(column_count, 4))


def check_column_count(column_count: int, source_name: str) -> None:
    """Raise `InputError` if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"{source_name} has {column_count:,} columns. The limit is {MAX_COLUMNS:,}."
        )
