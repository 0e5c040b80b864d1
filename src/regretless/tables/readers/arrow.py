"""Conversion of Arrow columns. Importing this module imports pyarrow."""

import numpy as np
import pyarrow as pa

from regretless.arrays import Array
from regretless.tables.builder import TypedColumn
from regretless.tables.inference.dates import DATE
from regretless.tables.inference.roles import is_id_name
from regretless.tables.text import format_cell, format_values


def convert_arrow_column(
    name: str, column: pa.Array | pa.ChunkedArray, is_categorical: bool = False
) -> TypedColumn:
    """Convert a column to numbers, dates or str objects. Durations become seconds."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        categories = convert_arrow_column(name, column.dictionary, is_categorical=True).cells
        if categories.dtype == object:
            return _decode(categories, column.indices, is_categorical=True)
        column = column.dictionary_decode()
    data_type = column.type
    if pa.types.is_timestamp(data_type) or pa.types.is_date(data_type):
        dates = _to_numpy(column).astype(DATE)
        if not (zone_name := getattr(data_type, "tz", None)):
            return TypedColumn(dates)
        from pyarrow.compute import local_timestamp

        offsets = _to_numpy(local_timestamp(column)).astype(DATE) - dates
        return TypedColumn(dates, zone_name=zone_name, offsets=offsets)
    if pa.types.is_duration(data_type):
        return TypedColumn(_to_numpy(column) / np.timedelta64(1, "s"))
    if data_type in (pa.string(), pa.large_string(), pa.string_view()):
        # Encoding first creates one Python object for each distinct string.
        encoded = column.dictionary_encode()
        strings = np.array([text or "" for text in encoded.dictionary.to_pylist()], dtype=object)
        return _decode(strings, encoded.indices, is_categorical)
    if pa.types.is_decimal(data_type):
        column = column.cast(pa.string()).cast(pa.float64())  # The direct cast is not exact.
    is_integer = pa.types.is_integer(data_type)
    if is_integer and is_id_name(name) and _to_numpy(column.drop_null()).max(initial=0) > 2**53:
        return convert_arrow_column(name, column.cast(pa.string()), is_categorical=True)
    is_boolean = pa.types.is_boolean(data_type) and not column.null_count
    if is_integer or is_boolean or pa.types.is_floating(column.type):
        values = _to_numpy(column)
        return TypedColumn(format_values(values), True) if is_categorical else TypedColumn(values)
    cells = np.array(list(map(format_cell, column.to_pylist())), dtype=object)
    return TypedColumn(cells, is_categorical)


def _to_numpy(column: pa.Array) -> Array:
    if not column.null_count and (
        pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    ):
        return np.from_dlpack(column)  # Unlike `to_numpy`, this does not import pandas.
    return column.to_numpy(zero_copy_only=False)


def _decode(strings: Array, indices: pa.Array, is_categorical: bool) -> TypedColumn:
    """Return the string at each index, and "" where the index is null."""
    if indices.null_count:
        indices = indices.cast(pa.int64()).fill_null(len(strings))
        strings = np.append(strings, np.array([""], dtype=object))
    codes = _to_numpy(indices).astype(np.intp)
    return TypedColumn(strings[codes], is_categorical, encoding=(codes, strings))
