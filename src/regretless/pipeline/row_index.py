"""The digests of the rows that a job has seen."""

import numpy as np

from regretless.arrays import Array
from regretless.state import Stateful, register
from regretless.state.fields import (
    ArrayOf,
    Boolean,
    Instance,
    Integer,
    ListOf,
    Nullable,
    Real,
    Text,
)

_SEARCH_BATCH = 1 << 20
_FILTER_BITS = 24


@register(
    "pipeline.schema_segment",
    first_row=Integer(),
    inputs=ListOf(Text()),
    targets=ListOf(Text()),
    column_digests=ArrayOf(np.uint64, "len(inputs) + len(targets)"),
)
class SchemaSegment(Stateful):
    """Consecutive rows that came with the same columns.

    Attributes:
        column_digests: A digest of each column. It verifies a table that lacks other columns.
    """

    def __init__(self, first_row: int, inputs: list[str], targets: list[str]) -> None:
        self.first_row, self.inputs, self.targets = first_row, inputs, targets
        self.column_digests = np.zeros(len(inputs) + len(targets), np.uint64)


@register(
    "pipeline.row_index",
    keys=ArrayOf(np.uint64, None),
    inputs=ArrayOf(np.uint32, None),
    targets=ArrayOf(np.uint32, "len(inputs)"),
    segments=ListOf(Instance(SchemaSegment)),
    has_distinct_keys=Boolean(),
    is_complete=Boolean(),
    last_time=Nullable(Real()),
    invariants=("len(keys) in (0, len(inputs))", "len(segments) or not len(inputs)"),
)
class RowIndex(Stateful):
    """At most 16 bytes for each row. A job replaces its index, and never writes to one.

    Attributes:
        keys: A digest of each row's key; empty if the rows have no keys.
        inputs, targets: Digests of each row's cells. A target that has not arrived is zero.
        is_complete: Whether every row was recorded.
        last_time: The latest date or time, or None if rows are not kept in order of time.
    """

    def __init__(self) -> None:
        self.keys = np.zeros(0, np.uint64)
        self.inputs, self.targets = np.zeros(0, np.uint32), np.zeros(0, np.uint32)
        self.segments: list[SchemaSegment] = []
        self.has_distinct_keys = self.is_complete = True
        self.last_time: float | None = -np.inf

    def find_rows(self, keys: Array) -> Array:
        """Return the row number of each key digest, or -1 for one that has not been seen."""
        row_numbers = np.full(len(keys), -1)
        candidates = None
        if len(keys) < len(self.keys) // 8:
            # Sorting a long history is slow, so a filter on the keys' hashes drops most of it.
            is_present = np.zeros(1 << _FILTER_BITS, bool)
            is_present[_hash_keys(keys)] = True
            candidates = np.flatnonzero(is_present[_hash_keys(self.keys)])
        known = self.keys if candidates is None else self.keys[candidates]
        order = np.argsort(known)
        for start in range(0, len(keys) if len(known) else 0, _SEARCH_BATCH):
            batch = slice(start, start + _SEARCH_BATCH)
            indices = np.searchsorted(known, keys[batch], sorter=order)
            found = order[np.minimum(indices, len(order) - 1)]
            numbers = found if candidates is None else candidates[found]
            row_numbers[batch] = np.where(known[found] == keys[batch], numbers, -1)
        return row_numbers


def _hash_keys(keys: Array) -> Array:
    return (keys * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _FILTER_BITS)).view(np.int64)
