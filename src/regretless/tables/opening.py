"""The entry point that selects a reader for each source."""

from collections.abc import Iterable

from regretless.errors import InputError, make_unknown_name_error
from regretless.tables.builder import ReadOptions, TableBuilder
from regretless.tables.readers.arff import is_arff, read_arff
from regretless.tables.readers.delimited import read_delimited
from regretless.tables.readers.files import (
    InputFile,
    expand_paths,
    find_partition_values,
    open_input_files,
)
from regretless.tables.readers.memory import IN_MEMORY_NAME, read_memory
from regretless.tables.readers.parquet import is_parquet, read_parquet
from regretless.tables.readers.spreadsheet import is_spreadsheet, read_spreadsheet
from regretless.tables.table import Table

_DATE_ORDERS = "dmy", "mdy", "ymd"


def open_table(
    source: object,
    *,
    text: Iterable[str] = (),
    maybe_text: Iterable[str] = (),
    label: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read files or in-memory data as one table.

    Args:
        source: A file (CSV, TSV, Parquet, spreadsheet, ARFF), a directory, a list of those, "-"
            for standard input, a dataframe, a dict of columns, an array or a nested list.
            A `Table` is returned unchanged.
        text: Columns to keep as text, whatever they contain.
        maybe_text: The same for columns that may be absent. These names must match exactly.
        label: The column that identifies the rows, instead of the inferred one.
        decimal: "." or ",", for numbers such as 1.234 that have two readings.
        date_order: "dmy", "mdy" or "ymd", for dates such as 01/02/24 that have several readings.
        sheet: The sheet to read from a workbook, by name or by number from 1.

    >>> table = open_table({"date": ["2 Feb 2024", "1 Feb 2024"], "price": ["$1,250.50", "n/a"]})
    >>> rows = table.read()
    >>> rows.labels().tolist(), rows.numbers(table.data_columns("number")).tolist()
    (['2024-02-01', '2024-02-02'], [[nan], [1250.5]])
    """
    if isinstance(source, Table):
        return source
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if date_order not in (None, *_DATE_ORDERS):
        raise make_unknown_name_error("date order", str(date_order), _DATE_ORDERS)
    text = [text] if isinstance(text, str) else list(text)
    builder = TableBuilder(ReadOptions(text, list(maybe_text), label, decimal, date_order, sheet))
    if not (paths := expand_paths(source)):
        read_memory(source, builder)
        return builder.finish(IN_MEMORY_NAME)
    names = []
    for path in paths:
        builder.partition_values = find_partition_values(source, path)
        for file in open_input_files(path):
            _read_file(file, builder)
            names.append(file.name)
    others = f" and {len(names) - 1:,} more file(s)" if len(names) > 1 else ""
    return builder.finish(names[0] + others)


def _read_file(file: InputFile, builder: TableBuilder) -> None:
    if is_parquet(file):
        read_parquet(file, builder)
    elif is_spreadsheet(file):
        read_spreadsheet(file, builder)
    elif is_arff(file):
        read_arff(file, builder)
    else:
        read_delimited(file, builder)
