"""Parquet files. One written by pandas is read as the same dataframe is in memory."""

import ast
import json
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from regretless.errors import InputError
from regretless.tables.builder import TableBuilder, TypedColumn
from regretless.tables.chunk import Source
from regretless.tables.limits import get_chunk_row_count
from regretless.tables.readers.files import InputFile
from regretless.tables.readers.memory import convert_column, join_name_levels

if TYPE_CHECKING:
    import pyarrow as pa


def is_parquet(file: InputFile) -> bool:
    has_suffix = file.name.lower().endswith(".parquet")
    return file.signature.startswith(b"PAR1" if has_suffix else b"PAR1\x15")


def read_parquet(file: InputFile, builder: TableBuilder) -> None:
    """Add the rows of a Parquet file to `builder`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file.open_binary() as stream:
        try:
            reader = pq.ParquetFile(stream)
            layout = _ColumnLayout(reader.schema_arrow)
            builder.start_source(Source(file.name, "row"), layout.names, has_index=layout.has_index)
            start, row_count = 0, reader.metadata.num_rows
            for batch in reader.iter_batches(4 * get_chunk_row_count(len(layout.names))):
                rows = np.arange(start, start + len(batch))
                start += len(batch)
                builder.add_typed_columns(layout.convert(batch, rows), rows + 1, start == row_count)
        except (pa.ArrowException, OSError, json.JSONDecodeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{file.name} cannot be read as Parquet. {cause}") from None


class _ColumnLayout:
    """The names and order of the columns, with the index that pandas stored first."""

    def __init__(self, schema: pa.Schema) -> None:
        metadata = schema.pandas_metadata or {}
        self._descriptions = {
            column.get("field_name"): column for column in metadata.get("columns", ())
        }
        index_fields = metadata.get("index_columns", [])
        has_levels = len(metadata.get("column_indexes", ())) > 1
        # Each source is the position of a field, or the description of a RangeIndex.
        data = [
            (_parse_levels(field) if has_levels else field, position)
            for position, field in enumerate(schema.names)
            if field not in index_fields
        ]
        index: list[tuple[str, int | dict[str, Any]]] = []
        for field in index_fields:
            is_range = isinstance(field, dict)
            if not is_range and field not in schema.names:
                continue
            description = field if is_range else self._descriptions.get(field, {})
            name = description.get("name")
            is_numeric = is_range or description.get("pandas_type", "").startswith(
                ("int", "uint", "float")
            )
            if not is_numeric if name is None else str(name) not in dict(data):
                source = field if is_range else schema.names.index(field)
                index.append(("" if name is None else str(name), source))
        self.has_index = len(index) == 1
        self.names = [name for name, _ in index + data]
        self._sources = [source for _, source in index + data]
        self._fields = schema.names

    def convert(self, batch: pa.RecordBatch, rows: np.ndarray) -> list[TypedColumn]:
        """Return the columns of `batch`, whose zero-based row numbers are `rows`."""
        from regretless.tables.readers.arrow import convert_arrow_column

        columns = []
        for name, source in zip(self.names, self._sources):
            if isinstance(source, dict):
                columns.append(TypedColumn(source["start"] + source["step"] * rows))
                continue
            description = self._descriptions.get(self._fields[source], {})
            if (dtype := description.get("numpy_type", "")).startswith("period["):
                columns.append(_convert_periods(name, batch.column(source), dtype))
            else:
                is_categorical = description.get("pandas_type") == "categorical"
                columns.append(convert_arrow_column(name, batch.column(source), is_categorical))
        return columns


def _parse_levels(field: str) -> str:
    """Convert a field such as "('Close', 'AAPL')" to the name that it has in memory."""
    try:
        return join_name_levels(ast.literal_eval(field))
    except ValueError, SyntaxError:
        return field


def _convert_periods(name: str, column: pa.Array, dtype: str) -> TypedColumn:
    """Convert period ordinals, whose meaning only pandas defines."""
    if not find_spec("pandas"):
        raise InputError(f"Column {name!r} holds pandas periods. To read it: pip install pandas")
    import pandas as pd

    ordinals = getattr(column, "storage", column).fill_null(np.iinfo(np.int64).min).to_numpy()
    return convert_column(name, pd.Index(pd.arrays.PeriodArray(ordinals, dtype=dtype)))
