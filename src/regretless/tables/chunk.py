"""Typed access to some rows of a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.tables.block import Block
from regretless.tables.inference.columns import ColumnParser, Kind
from regretless.tables.inference.dates import NO_DATE
from regretless.tables.names import find_column
from regretless.tables.text import factorize_numbers, factorize_text, format_values


class Source(NamedTuple):
    """A file or in-memory table. `row_term` is "line" or "row"."""

    name: str
    row_term: str

    def describe_row(self, line_number: int) -> str:
        """Return a location for a message, such as ``a.csv, line 7``."""
        return f"{self.name}, {self.row_term} {line_number}"


@dataclass
class Schema:
    """What all chunks of a table share. `indices` maps a column name to its index in a block."""

    name: str
    sources: list[Source]
    parsers: list[ColumnParser]
    indices: dict[str, int]
    label: str | None = None

    def find_name(self, name: str) -> str:
        """Return the exact name of the column that `name` matches."""
        if name in self.indices:
            return name
        names = list(self.indices)
        return names[find_column(name, names)]


class Chunk:
    """Rows of a table. The arrays may share memory with the source, so do not modify them."""

    def __init__(
        self, schema: Schema, block: Block, positions: range | Array, file_rows: range | Array
    ) -> None:
        self._schema = schema
        self._block = block
        self._positions = positions
        self._file_rows = file_rows

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, rows: slice) -> Chunk:
        block = self._block.take(rows)
        return Chunk(self._schema, block, self._positions[rows], self._file_rows[rows])

    def take(self, indices: Array) -> Chunk:
        """Return the rows at `indices`, in that order, with their own labels and line numbers."""
        indices = np.asarray(indices, np.intp)
        positions, file_rows = (_take(rows, indices) for rows in (self._positions, self._file_rows))
        return Chunk(self._schema, self._block.take(indices), positions, file_rows)

    @property
    def start(self) -> int:
        """The index of this chunk's first row in the table's reading order."""
        if isinstance(self._positions, range):
            return self._positions.start
        return int(self._positions[0]) if len(self) else 0

    def get_kind(self, name: str) -> Kind:
        """Return what a column holds: number, date, text or empty."""
        return self._schema.parsers[self._get_index(name)].kind

    def file_rows(self) -> Array:
        """Return each row's zero-based index in input order."""
        return _take(self._file_rows, np.arange(len(self)))

    def source_indices(self) -> Array:
        """Return each row's index into `Table.source_paths`."""
        return self._block.source_indices

    def numbers(self, names: Iterable[str], finite: bool = True) -> Array:
        """Return a C-contiguous float64 matrix with a column per name, and NaN for empty cells.

        An infinite value raises `InputError`, unless `finite` is False.
        """
        indices = [self._get_valid_index(name, "number") for name in _to_iterable(names)]
        matrix = self._block.matrix
        if matrix is not None and indices == list(range(matrix.shape[1])):
            matrix = np.ascontiguousarray(matrix, dtype=float)
        elif matrix is not None and len(indices) > 1 and max(indices) < matrix.shape[1]:
            matrix = np.ascontiguousarray(matrix.take(indices, axis=1), dtype=float)
        else:
            columns = [self._block.values[index] for index in indices]
            matrix = np.empty((len(self), len(columns)))
            if columns:
                np.stack(columns, axis=1, out=matrix)
        if finite and np.isinf(matrix).any():
            row, column = np.argwhere(np.isinf(matrix))[0]
            name = self._schema.parsers[indices[column]].name
            raise InputError(
                f"{self.describe_row(row, name)}: the value is infinite. Correct or empty the cell."
            )
        return matrix

    def has_fractions(self, names: Iterable[str]) -> Array:
        """Return for each number column whether a valid cell is not an integer."""
        columns = [self._block.values[self._get_unambiguous_index(name)] for name in names]
        values = np.array(columns, float).reshape(len(columns), len(self))
        return (np.floor(values) < values).any(axis=1)

    def dates(self, name: str) -> Array:
        """Return a date column as datetime64[us] in UTC, with NaT for empty cells."""
        values = self._block.values[self._get_valid_index(name, "date")]
        return values if values.dtype.kind == "M" else np.full(len(self), NO_DATE)

    def local_dates(self, name: str) -> Array:
        """Return a date column as wall-clock times, as the input showed them."""
        dates, offsets = self.dates(name), self._block.offsets.get(self._get_index(name))
        return dates if offsets is None else dates + offsets

    def text(self, name: str) -> Array:
        """Return any column as str objects: "" if empty, numbers and dates in canonical form."""
        return self._format_column(self._get_unambiguous_index(name))

    def factorize(self, name: str) -> tuple[Array, Array]:
        """Return codes and distinct strings such that `strings[codes]` is the column's text.

        Unlike `text`, this keeps leading zeros, as in the location code 06.
        """
        index, block = self._get_unambiguous_index(name), self._block
        values, invalid = block.values[index], block.invalid_cells.get(index)
        if index in block.dictionaries:
            codes, strings = values, block.dictionaries[index]
        else:
            codes, distinct = factorize_numbers(values)
            strings = self._format_values(index, distinct)
        if (lengths := block.padded_lengths.get(index)) is not None:
            codes, pairs = factorize_numbers(codes.astype(np.int64) << 32 | lengths)
            strings = np.frompyfunc(str.zfill, 2, 1)(strings[pairs >> 32], pairs & 0xFFFFFFFF)
        if invalid is not None:
            rows = np.flatnonzero(invalid)
            codes = codes.copy()
            codes[rows], strings = (
                len(strings) + np.arange(len(rows)),
                np.append(strings, invalid[rows]),
            )
        is_used = np.zeros(len(strings), bool)
        is_used[codes] = True
        merged_codes = np.zeros(len(strings), np.int32)
        merged_codes[is_used], strings = factorize_text(strings[is_used])
        return merged_codes[codes], strings

    def has_values(self, names: Iterable[str]) -> Array:
        """Return whether each row has a value in any of the named columns."""
        has_value = np.zeros(len(self), bool)
        for name in _to_iterable(names):
            values = self._block.get_column(self._get_index(name))
            has_value |= values != "" if values.dtype == object else ~np.isnan(values)
            if has_value.all():
                break
        return has_value

    def labels(self) -> Array:
        """Return the label column's text or, without one, the row numbers counted from 1."""
        if self._schema.label is not None:
            return self.text(self._schema.label)
        return format_values(self.label_values())

    def label_values(self) -> Array:
        """Return the labels for an output: dates, integers, floats or text."""
        if self._schema.label is None:
            return _take(self._positions, np.arange(len(self))) + 1
        values = self._block.get_column(self._get_index(self._schema.label))
        if values.dtype == float and ((values == np.rint(values)) & (abs(values) < 2**53)).all():
            return values.astype(np.int64)
        return values

    def describe_row(self, row: int, column: str | None = None) -> str:
        """Return a location for a message: ``a.csv, line 7 (2024-01-31), column 'x'``."""
        schema, block = self._schema, self._block
        location = schema.sources[block.source_indices[row]].describe_row(block.line_numbers[row])
        if schema.label is not None and schema.label != column:
            label = self[row : row + 1 or None]._format_column(self._get_index(schema.label))[0]
            location += f" ({label[:40]})" if label else ""
        return location if column is None else f"{location}, column {column!r}"

    def _format_values(self, index: int, values: Array) -> Array:
        text = format_values(values)
        if self._schema.parsers[index].is_boolean:
            return np.where(np.isnan(values), text, format_values(values != 0))
        return text

    def _format_column(self, index: int) -> Array:
        text = self._format_values(index, self._block.get_column(index))
        invalid = self._block.invalid_cells.get(index)
        return text if invalid is None else np.where(invalid.astype(bool), invalid, text)

    def _get_index(self, name: str) -> int:
        return self._schema.indices[self._schema.find_name(name)]

    def _get_unambiguous_index(self, name: str) -> int:
        index = self._get_index(name)
        if message := self._schema.parsers[index].ambiguity:
            raise InputError(message)
        return index

    def _get_valid_index(self, name: str, kind: str) -> int:
        """Return a column's index, after checking that all its cells are of `kind` or empty."""
        index = self._get_unambiguous_index(name)
        parser = self._schema.parsers[index]
        if parser.kind not in (kind, "empty"):
            actual = {"number": "numbers", "date": "dates"}.get(parser.kind, "text")
            example = next(filter(None, self[:100]._format_column(index)), "")
            actual += f" such as {example[:40]!r}" if example else ""
            raise InputError(
                f"{self._schema.name}: column {parser.name!r} holds {actual}, not {kind}s."
            )
        invalid = self._block.invalid_cells.get(index)
        if invalid is not None and len(rows := np.flatnonzero(invalid)):
            raise InputError(
                f"{self.describe_row(rows[0], parser.name)}: {invalid[rows[0]][:40]!r} is not a"
                f" {kind} like the rest of the column. Correct or empty the cell, drop the column,"
                " or declare it as text."
            )
        return index


def _take(rows: range | Array, indices: Array) -> Array:
    if isinstance(rows, range):
        return rows.start + rows.step * np.where(indices < 0, indices + len(rows), indices)
    return rows[indices]


def _to_iterable(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names
