"""Reading of files and dataframes as tables, and writing of results.

`open_table` selects one of `readers`, which passes raw cells to a `TableBuilder`. The builder
parses them with `inference` and returns a `Table`, whose rows are read as `Chunk` objects::

    table = open_table("prices.csv")
    for chunk in table.chunks():
        matrix = chunk.numbers(table.data_columns("number"))

`TableWriter` and `to_frame`, in `writers`, produce the output::

    check_outputs([out], inputs=["prices.csv"])
    with TableWriter(out, zones=table.zones) as writer:
        writer.write({"date": chunk.label_values(), "prediction": predictions})

Invalid input raises `InputError`.
"""

from regretless.tables.chunk import Chunk
from regretless.tables.inference.dates import parse_times_of_day
from regretless.tables.inference.numbers import is_plain_number
from regretless.tables.names import find_column, make_column_name, match_canonical_names
from regretless.tables.opening import open_table
from regretless.tables.readers.files import expand_paths
from regretless.tables.readers.libsvm import SparseChunk, SparseTable, is_libsvm, open_libsvm
from regretless.tables.readers.memory import TableWithTarget, join_series_dict
from regretless.tables.table import Table
from regretless.tables.text import format_cell
from regretless.tables.writers.frames import to_frame
from regretless.tables.writers.paths import check_outputs
from regretless.tables.writers.table_writer import TableWriter
from regretless.tables.zones import TimeZone

__all__ = [
    "Chunk",
    "SparseChunk",
    "SparseTable",
    "Table",
    "TableWithTarget",
    "TableWriter",
    "TimeZone",
    "check_outputs",
    "expand_paths",
    "find_column",
    "format_cell",
    "is_libsvm",
    "is_plain_number",
    "join_series_dict",
    "make_column_name",
    "match_canonical_names",
    "open_libsvm",
    "open_table",
    "parse_times_of_day",
    "to_frame",
]
