"""Decide which words of a call's tables its machine code may treat as constants.

A specialised entry point copies the tables and the small arrays to its stack, with their lengths,
integers and flags as constants. LLVM can then unroll the vector loops and keep the vectors in
registers, which fuses the parts' passes. Its results are those of the general entry point.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from regretless.arrays import Array, get_address
from regretless.jit.packing import Layout, Packed
from regretless.jit.parts import is_library_code

# Larger compositions take seconds to compile, and their rounds are not dominated by loop overhead.
MAX_FIELD_COUNT = 48
MAX_LOCAL_BYTES = 2048


class LocalArray(NamedTuple):
    """An array that is stack-allocated during the call. Identical arrays share an index."""

    buffer_index: int
    byte_count: int
    is_writeable: bool


# A word of a table: a constant, the address of a local array, or None if it is read at run time.
type Word = int | LocalArray | None
type Specialisation = tuple[tuple[Word, ...], ...]


def find_specialisation(tables: Sequence[Packed]) -> Specialisation | None:
    """Return the words of each table, or None if this composition is not worth specialising."""
    fields: list[list[object]] = [[] for _ in tables]
    for table, values in zip(tables, fields):
        if table.calls_python or not _collect_fields(table.value, table.layout, values):
            return None
    if sum(map(len, fields)) > MAX_FIELD_COUNT:
        return None
    arrays = [value for values in fields for value in values if isinstance(value, np.ndarray)]
    local_arrays = _find_local_arrays(arrays)

    def describe_field(value: object) -> tuple[Word, ...]:
        if not isinstance(value, np.ndarray):
            return (int(value) if isinstance(value, int | np.integer | np.bool_) else None,)
        if local_array := local_arrays.get(id(value)):
            return local_array, *value.shape
        return None, None, *value.shape[1:]

    return tuple(tuple(chain.from_iterable(map(describe_field, values))) for values in fields)


def _collect_fields(value: object, layout: Layout, fields: list[object]) -> bool:
    """Append the numbers and arrays in table order. Return False for any unsupported field."""
    if layout[0] == "part":
        return is_library_code(layout[1]) and all(
            _collect_fields(getattr(value, name), item, fields) for name, item in layout[2]
        )
    fields.append(value)
    if layout[0] == "array":
        _, _, ndim, is_contiguous = layout
        return ndim > 0 and is_contiguous
    return layout[0] != "list"


def _find_local_arrays(arrays: list[Array]) -> dict[int, LocalArray]:
    """Return, by `id`, the small arrays that overlap only arrays with the same address range."""
    ranges = [(start := get_address(array), start + array.nbytes) for array in arrays]
    ordered, overlapping, max_stop = sorted(set(ranges)), set(), 0
    for index, (start, stop) in enumerate(ordered):
        if start < max_stop or (index + 1 < len(ordered) and ordered[index + 1][0] < stop):
            overlapping.add((start, stop))
        max_stop = max(max_stop, stop)
    return {
        id(array): LocalArray(ranges.index(extent), array.nbytes, array.flags.writeable)
        for array, extent in zip(arrays, ranges)
        if 0 < array.nbytes <= MAX_LOCAL_BYTES and extent not in overlapping
    }
