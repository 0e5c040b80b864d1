"""Atomic output of a table to a file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.files import write_atomically
from regretless.tables.inference.dates import DATE, DAY
from regretless.tables.limits import get_chunk_row_count
from regretless.tables.readers.files import PathLike
from regretless.tables.text import format_cell
from regretless.tables.writers.delimited import write_delimited
from regretless.tables.writers.paths import check_outputs
from regretless.tables.writers.spool import Spool
from regretless.tables.zones import TimeZone

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".parquet": None}


class TableWriter:
    """A context manager that receives a table in chunks and writes it on exit.

    Args:
        path: The file. Its suffix, .csv, .tsv or .parquet, selects the format.
        append: Whether to keep the rows that the file has, with columns matched by name. Leading
            new rows that equal the file's last rows are not repeated, so that a run that was
            interrupted after writing can be run again.
        zones: The time zone of each date column that has one, as in `Table.zones`.

    Attributes:
        rows: The number of rows in the file, after exit.
        zones: Can be set at any time before exit.
    """

    def __init__(
        self, path: PathLike, append: bool = False, zones: Mapping[str, TimeZone] | None = None
    ) -> None:
        self._path, self._append = os.fspath(path), append
        self.zones, self.rows = dict(zones or {}), 0
        suffix = Path(path).suffix.lower()
        if suffix not in _SEPARATORS:
            raise InputError(f"Cannot write {self._path}: end its name in .csv, .tsv or .parquet.")
        self._separator = _SEPARATORS[suffix]
        self._spool: Spool | None = None

    def __enter__(self) -> Self:
        check_outputs([self._path])
        return self

    def write(self, columns: Mapping[str, ArrayLike]) -> None:
        """Add rows. Every call must have the same column names, with arrays of equal length."""
        arrays = [_copy_column(column) for column in columns.values()]
        if not arrays or any(array.shape != (arrays[0].size,) for array in arrays):
            raise InputError("The columns of an output must be one-dimensional and of one length.")
        self._spool = self._spool or Spool(list(columns))
        if self._spool.names != list(columns):
            raise InputError("Every chunk of an output must have the same columns.")
        size = get_chunk_row_count(len(arrays))
        for start in range(0, max(len(arrays[0]), 1), size):
            self._spool.append([array[start : start + size] for array in arrays])

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if error_type is not None:
            return
        if self._spool is None:
            raise InputError(f"There is nothing to write to {self._path}.")
        has_rows = self._append and os.path.isfile(self._path) and os.path.getsize(self._path)
        existing = self._path if has_rows else None
        with write_atomically(self._path) as draft:
            if self._separator:
                self.rows = write_delimited(
                    draft, self._spool, self.zones, existing, self._separator
                )
            else:
                from regretless.tables.writers.parquet import write_parquet

                self.rows = write_parquet(draft, self._spool, self.zones, existing)


def _copy_column(column: ArrayLike) -> Array:
    """Return a copy as float64, datetime64[us] or [D], integers, booleans or str objects."""
    array = np.asarray(column)
    if array.dtype == DAY:
        return array.copy()
    if array.dtype.kind in "fM":
        return array.astype(float if array.dtype.kind == "f" else DATE)
    if array.dtype.kind in "iub" or array.ndim != 1:
        return array.copy()
    cells = array.tolist()
    return np.array(
        cells if set(map(type, cells)) == {str} else list(map(format_cell, cells)), object
    )
