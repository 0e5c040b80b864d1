"""Arrays, dicts and dataframes."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.tables.builder import TableBuilder, TypedColumn
from regretless.tables.chunk import Source
from regretless.tables.inference.dates import DATE
from regretless.tables.inference.roles import is_id_name
from regretless.tables.names import make_column_name
from regretless.tables.text import format_cell, format_values

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

IN_MEMORY_NAME = "the table"


@dataclass(frozen=True, eq=False)
class TableWithTarget:
    """In-memory `data` with one more `column`, such as features and their target."""

    data: object
    name: str
    column: object


def read_memory(source: object, builder: TableBuilder) -> None:
    """Add in-memory data to `builder`."""
    matrix, has_index = None, False
    data = join_series_dict(source.data if isinstance(source, TableWithTarget) else source)
    columns: list[object]
    if _is_pandas(data, "DataFrame", "Series"):
        names, columns, has_index = _split_pandas_frame(data)
    elif isinstance(data, Mapping):
        names, columns = list(map(str, data)), list(data.values())
        if all(isinstance(cell, str) or not isinstance(cell, Iterable) for cell in columns):
            columns = [[cell] for cell in columns]
    elif isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        keys = list(dict.fromkeys(key for row in data for key in row))
        names, columns = list(map(str, keys)), [[row.get(key) for row in data] for key in keys]
    elif isinstance(data, np.ndarray) and data.dtype.names:
        names, columns = list(data.dtype.names), [data[name] for name in data.dtype.names]
    elif (table := _to_arrow_table(data)) is not None:
        names, columns = table.column_names, table.columns
    else:
        array = _to_matrix(data)
        names, columns = list(map(make_column_name, range(array.shape[1]))), list(array.T)
        matrix = array if array.dtype.kind in "fiu" else None
    if isinstance(source, TableWithTarget):
        names, columns = [*names, source.name], [*columns, source.column]
    builder.start_source(Source(IN_MEMORY_NAME, "row"), names, has_index=has_index)
    converted = [convert_column(name, column) for name, column in zip(names, columns)]
    lengths = [len(column.cells) for column in converted]
    for name, length in zip(names, lengths):
        if length != lengths[0]:
            raise InputError(
                f"Column {name!r} has {length} rows, but {names[0]!r} has {lengths[0]}."
            )
    if converted:
        builder.add_typed_columns(converted, np.arange(1, lengths[0] + 1), True, matrix)


def join_series_dict(data: object) -> object:
    """Join a dict of pandas Series on their index. Return any other `data` unchanged."""
    if isinstance(data, Mapping) and data and all(_is_pandas(v, "Series") for v in data.values()):
        return sys.modules["pandas"].DataFrame(data)
    return data


def join_name_levels(name: object) -> str:
    """Return a pandas column name as text, with the levels of a MultiIndex joined by spaces."""
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _is_pandas(data: object, *class_names: str) -> bool:
    module = sys.modules.get("pandas")
    return bool(module) and isinstance(data, tuple(getattr(module, name) for name in class_names))


def _split_pandas_frame(data: pd.DataFrame | pd.Series) -> tuple[list[str], list[object], bool]:
    """Return the names, the columns, and whether the first column is the frame's only index."""
    if data.ndim == 1:
        data = data.to_frame(make_column_name(0) if data.name is None else data.name)
    names = list(map(join_name_levels, data.columns))
    levels = [
        level
        for level in map(data.index.get_level_values, range(data.index.nlevels))
        if (level.dtype.kind not in "iuf" if level.name is None else str(level.name) not in names)
    ]
    names = ["" if level.name is None else str(level.name) for level in levels] + names
    return names, [*levels, *(column for _, column in data.items())], len(levels) == 1


def _to_arrow_table(data: object) -> pa.Table | None:
    """Convert any dataframe or series that narwhals supports."""
    if isinstance(data, np.ndarray | list | tuple):
        return None
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.Series):
        frame = frame.alias(frame.name or make_column_name(0)).to_frame()
    return frame.to_arrow() if isinstance(frame, nw.DataFrame) else None


def _to_matrix(data: object) -> Array:
    try:
        array = _to_array(data)
    except ValueError:
        raise InputError("The rows of the table differ in length.") from None
    if array.ndim not in (1, 2):
        raise InputError(
            "A table is a path, a dataframe, a dict of columns or an array of one or two"
            f" dimensions. This {type(data).__name__} has {array.ndim}."
        )
    return array[:, None] if array.ndim == 1 else array


def _to_array(data: object) -> Array:
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, data.data.astype(float))
    array = np.asarray(data)
    # A string array would hold NaN as "nan", and pad every string to the longest.
    return np.asarray(data, dtype=object) if array.dtype.kind == "U" else array


def convert_column(name: str, column: object) -> TypedColumn:
    """Convert a sequence of any supported library to numbers, dates or str objects."""
    library = type(column).__module__.partition(".")[0]
    if library == "pandas" and getattr(column, "ndim", 0) == 1:
        return _convert_pandas_column(name, sys.modules["pandas"].Series(column))
    if library in ("pyarrow", "polars"):
        from regretless.tables.readers.arrow import convert_arrow_column

        array = column.to_arrow() if hasattr(column, "to_arrow") else column
        if not hasattr(array, "columns"):
            return convert_arrow_column(name, array)
    return TypedColumn(_convert_sequence(name, column))


def _convert_pandas_column(name: str, column: pd.Series) -> TypedColumn:
    dtype = column.dtype
    if dtype == "category" and dtype.categories.dtype.kind == "M":
        return _convert_pandas_column(name, column.astype(dtype.categories.dtype))
    if isinstance(dtype, np.dtype):
        return TypedColumn(_convert_sequence(name, column.to_numpy()))
    if hasattr(dtype, "pyarrow_dtype"):
        return convert_column(name, column.array.__arrow_array__())
    if zone := getattr(dtype, "tz", None):
        dates = column.to_numpy(dtype=DATE)
        offsets = column.dt.tz_localize(None).to_numpy(dtype=DATE) - dates
        return TypedColumn(dates, zone_name=getattr(zone, "key", None), offsets=offsets)
    if dtype.kind == "f":
        return TypedColumn(column.to_numpy(dtype=float, na_value=np.nan))
    if dtype.kind in "iub":
        return TypedColumn(_convert_sequence(name, column))
    codes, values = column.factorize()  # The code of a missing value is -1.
    strings = np.array([*map(format_cell, values), ""], dtype=object)
    return TypedColumn(strings[codes], is_categorical=dtype == "category")


def _convert_sequence(name: str, column: object) -> Array:
    try:
        cells = _to_array(column)
    except ValueError:
        cells = np.empty(())
    if cells.ndim != 1 or cells.dtype.kind == "c":
        raise InputError(f"Column {name!r} must be one sequence of real numbers, dates or text.")
    if cells.dtype.kind == "m":
        return cells / np.timedelta64(1, "s")
    if cells.dtype.kind in "iu" and is_id_name(name) and cells.max(initial=0) > 2**53:
        return format_values(cells)
    if cells.dtype.kind in "fiubM":
        return cells
    values = cells.astype(str).tolist() if cells.dtype.kind == "S" else cells.tolist()
    if set(map(type, values)) != {str}:
        values = list(map(format_cell, values))
    return np.array(values, dtype=object)
