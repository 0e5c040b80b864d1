"""Parquet output. Importing this module imports pyarrow."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from regretless.arrays import Array
from regretless.tables.inference.dates import DATE, DAY
from regretless.tables.limits import get_chunk_row_count
from regretless.tables.writers.spool import Spool, make_append_error, merge_headers
from regretless.tables.zones import TimeZone

# Each row group has metadata for every column, so a wide table needs large groups.
_CHUNKS_PER_ROW_GROUP = 8


def write_parquet(
    draft: Path, spool: Spool, zones: Mapping[str, TimeZone], existing: str | None
) -> int:
    """Write the rows of the file `existing`, if any, then those of `spool`. Return the count."""
    types = {
        name: [_get_arrow_type(dtype, zones.get(name)) for dtype in dtypes]
        for name, dtypes in zip(spool.names, spool.dtypes)
    }
    header = spool.names
    with ExitStack() as stack:
        old_batches: Iterator[pa.RecordBatch] = iter(())
        if existing:
            try:
                reader = pq.ParquetFile(stack.enter_context(open(existing, "rb")))
            except pa.ArrowInvalid:
                raise make_append_error(existing) from None
            header = merge_headers(existing, reader.schema_arrow.names, spool.names)
            for field in reader.schema_arrow:
                if reader.metadata.num_rows or not types.get(field.name):
                    types[field.name] = [field.type, *types.get(field.name, ())]
            old_batches = reader.iter_batches(get_chunk_row_count(len(header)))
        schema = pa.schema((name, _unify_types(types[name])) for name in header)
        old = (_conform(dict(zip(b.schema.names, b.columns)), schema) for b in old_batches)
        new = (
            _conform({n: _to_arrow(c, zones.get(n)) for n, c in zip(spool.names, block)}, schema)
            for block in spool
        )
        batches = _chain_without_overlap(old, new, spool.row_count) if existing else new
        writer = stack.enter_context(
            pq.ParquetWriter(stack.enter_context(draft.open("wb")), schema)
        )
        group_size = _CHUNKS_PER_ROW_GROUP * get_chunk_row_count(len(header))
        group: list[pa.RecordBatch] = []
        row_count = written_count = 0
        for batch in batches:
            group.append(batch)
            row_count += len(batch)
            if row_count - written_count >= group_size:
                writer.write_table(pa.Table.from_batches(group))
                group, written_count = [], row_count
        if row_count > written_count:
            writer.write_table(pa.Table.from_batches(group))
    return row_count


def _get_arrow_type(dtype: np.dtype, zone: TimeZone | None) -> pa.DataType:
    if dtype == DAY:
        return pa.date32()
    if dtype.kind == "M":
        return pa.timestamp("us", zone.name if zone else None)
    return pa.string() if dtype.kind == "O" else pa.from_numpy_dtype(dtype)


def _unify_types(types: list[pa.DataType]) -> pa.DataType:
    """Return a type that can hold values of all `types`."""
    if len(set(types)) == 1:
        return types[0]
    if all(pa.types.is_integer(t) or pa.types.is_floating(t) for t in types):
        return pa.int64() if types and all(map(pa.types.is_integer, types)) else pa.float64()
    if all(map(pa.types.is_temporal, types)):
        return pa.timestamp("us", next(filter(None, (getattr(t, "tz", None) for t in types)), None))
    return pa.string()


def _to_arrow(column: Array, zone: TimeZone | None) -> pa.Array:
    """Convert a column, with null for NaN, NaT and the empty string."""
    if zone and not zone.name and column.dtype == DATE:
        column = zone.to_local(column)
    is_missing = column == "" if column.dtype == object else column != column
    return pa.array(column, _get_arrow_type(column.dtype, zone), mask=is_missing)


def _conform(columns: Mapping[str, pa.Array], schema: pa.Schema) -> pa.RecordBatch:
    """Return a batch with the columns and types of `schema`, and nulls for absent columns."""
    row_count = len(next(iter(columns.values())))
    arrays = [
        columns[field.name].cast(field.type, safe=False)
        if field.name in columns
        else pa.nulls(row_count, field.type)
        for field in schema
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _chain_without_overlap(
    old: Iterator[pa.RecordBatch], new: Iterator[pa.RecordBatch], new_row_count: int
) -> Iterator[pa.RecordBatch]:
    """Yield `old`, then `new` without the leading rows that equal the last rows of `old`."""
    tail: list[pa.RecordBatch] = []
    for batch in old:
        yield batch
        tail.append(batch)
        while len(tail) > 1 and sum(map(len, tail[1:])) >= new_row_count:
            del tail[0]
    head: list[pa.RecordBatch] = []
    while sum(map(len, head)) < sum(map(len, tail)) and (batch := next(new, None)) is not None:
        head.append(batch)
    if head:
        first_rows = pa.Table.from_batches(head)
        overlap = _count_overlap(pa.Table.from_batches(tail), first_rows)
        yield from first_rows.slice(overlap).to_batches()
    yield from new


def _count_overlap(last_rows: pa.Table, first_rows: pa.Table) -> int:
    """Return the length of a suffix of `last_rows` that is a prefix of `first_rows`, or 0."""
    matches = np.ones(len(last_rows), bool)
    for old, new in zip(last_rows.columns, first_rows.columns):
        is_equal = pc.equal(old, new[0]).fill_null(False) if new[0].is_valid else old.is_null()
        matches &= is_equal.to_numpy()
    if not matches.any():
        return 0
    suffix = last_rows.slice(np.flatnonzero(matches)[-1])
    return len(suffix) if suffix.equals(first_rows.slice(0, len(suffix))) else 0
