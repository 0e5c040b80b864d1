"""Weka's ARFF files."""

import re

import numpy as np

from regretless.errors import InputError
from regretless.tables.builder import TableBuilder, TypedColumn
from regretless.tables.chunk import Source
from regretless.tables.readers.files import InputFile

_HEADER = re.compile(r"(?:\s++|%[^\n]*+)*+@relation\s", re.IGNORECASE)


def is_arff(file: InputFile) -> bool:
    return bool(_HEADER.match(file.read_head()))


def read_arff(file: InputFile, builder: TableBuilder) -> None:
    """Add a dense ARFF file with numeric, nominal and date attributes to `builder`."""
    from scipy.io import arff

    with file.open_text() as stream:
        try:
            records, metadata = arff.loadarff(stream)
        except (
            arff.ArffError,
            NotImplementedError,
            ValueError,
            IndexError,
            StopIteration,
        ) as error:
            raise InputError(
                f"{file.name} cannot be read as ARFF: {error}. Only dense files with numeric, date"
                " and ASCII nominal attributes are supported; convert others to CSV."
            ) from None
    columns = []
    for name in metadata.names():
        cells = records[name]
        if is_nominal := cells.dtype.kind == "S":
            cells = np.where(cells == b"?", b"", cells).astype(str).astype(object)
        columns.append(TypedColumn(cells, is_categorical=is_nominal))
    builder.start_source(Source(file.name, "row"), [n.strip("'\"") for n in metadata.names()])
    builder.add_typed_columns(columns, np.arange(1, len(records) + 1), is_last=True)
