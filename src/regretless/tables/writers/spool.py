"""The rows of an output, held until all are known so that each column gets one format."""

from collections.abc import Iterator

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.tables.store import BlockStore


class Spool:
    """Blocks of columns, in temporary storage.

    Attributes:
        dtypes: The data types that each column had, in the blocks that have rows.
    """

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.row_count = 0
        self.dtypes: list[set[np.dtype]] = [set() for _ in names]
        self._store: BlockStore[list[Array]] = BlockStore()

    def __iter__(self) -> Iterator[list[Array]]:
        return iter(self._store)

    def append(self, columns: list[Array]) -> None:
        """Add a block."""
        if row_count := len(columns[0]):
            self.row_count += row_count
            self._store.append(columns)
            for dtypes, column in zip(self.dtypes, columns):
                dtypes.add(column.dtype)


def merge_headers(path: str, existing: list[str], new: list[str]) -> list[str]:
    """Return the `existing` column names, then the `new` ones that it lacks."""
    if existing[:1] != new[:1]:
        raise make_append_error(path)
    known = set(existing)
    return existing + [name for name in new if name not in known]


def make_append_error(path: str) -> InputError:
    return InputError(
        f"Cannot append to {path}: it is not a table with the same first column as this output."
        " Move it away, or choose another name."
    )
