"""The columnar storage of parsed rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from regretless.arrays import Array


@dataclass
class Block:
    """Parsed rows. Each dict is keyed by column index and holds only the columns that need it.

    Attributes:
        values: Each column: numbers, datetime64[us], or int32 codes into its dictionary.
        line_numbers: The line or row number of each row within its source.
        source_indices: The index of each row's source.
        matrix: The caller's array, if the columns are views of it.
        dictionaries: The strings that the codes of a text column refer to.
        invalid_cells: The text of each cell that could not be parsed, and None elsewhere.
        offsets: Local time minus the stored time, for a date column.
        padded_lengths: The length of each integer written with leading zeros, and 0 elsewhere.
    """

    values: list[Array]
    line_numbers: Array
    source_indices: Array
    matrix: Array | None = None
    dictionaries: dict[int, Array] = field(default_factory=dict)
    invalid_cells: dict[int, Array] = field(default_factory=dict)
    offsets: dict[int, Array] = field(default_factory=dict)
    padded_lengths: dict[int, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.line_numbers)

    def get_column(self, index: int) -> Array:
        """Return the values of a column, with text as str objects."""
        if index in self.dictionaries:
            return self.dictionaries[index][self.values[index]]
        return self.values[index]

    def take(self, rows: slice | Array) -> Block:
        """Return the selected rows. A slice shares memory with this block."""

        def take_all(arrays: dict[int, Array]) -> dict[int, Array]:
            return {index: array[rows] for index, array in arrays.items()}

        return Block(
            [column[rows] for column in self.values],
            self.line_numbers[rows],
            self.source_indices[rows],
            None if self.matrix is None else self.matrix[rows],
            dict(self.dictionaries),
            take_all(self.invalid_cells),
            take_all(self.offsets),
            take_all(self.padded_lengths),
        )


def concatenate_blocks(blocks: Iterator[Block], row_count: int) -> Block:
    """Join blocks that have the same columns and `row_count` rows in all, one at a time."""
    first = next(blocks)
    if len(first) == row_count:
        return first
    joined = Block(
        [np.empty(row_count, column.dtype) for column in first.values],
        np.empty(row_count, np.int64),
        np.zeros(row_count, np.int32),
    )
    dictionaries: dict[int, list[Array]] = {index: [] for index in first.dictionaries}
    code_offsets, start = dict.fromkeys(first.dictionaries, 0), 0
    for block in chain([first], blocks):
        rows = slice(start, start := start + len(block))
        joined.line_numbers[rows] = block.line_numbers
        if block.source_indices.any():  # Pages of zeros that are never written take no memory.
            joined.source_indices[rows] = block.source_indices
        for column, values in zip(joined.values, block.values):
            column[rows] = values
        for index, dictionary in block.dictionaries.items():
            joined.values[index][rows] += code_offsets[index]
            code_offsets[index] += len(dictionary)
            dictionaries[index].append(dictionary)
        for name in ("invalid_cells", "offsets", "padded_lengths"):
            arrays = getattr(joined, name)
            for index, values in getattr(block, name).items():
                if index not in arrays:
                    default = None if values.dtype == object else 0
                    arrays[index] = np.full(row_count, default, values.dtype)
                arrays[index][rows] = values
    joined.dictionaries = {index: np.concatenate(parts) for index, parts in dictionaries.items()}
    return joined
