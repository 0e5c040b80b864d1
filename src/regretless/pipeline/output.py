"""Assemble the output rows of one call, in input order."""

from collections.abc import Callable

import numpy as np

from regretless.arrays import Array
from regretless.pipeline.batches import BatchOutput, Columns, InputChunk, InputTable, PointOutput
from regretless.pipeline.job_state import TableSchema
from regretless.pipeline.row_keys import are_plain_numbers, read_key_column
from regretless.tables import Chunk, Table
from regretless.tables.store import BlockStore


class BatchAssembler:
    """Merges the outputs and scores of the `Rounds` of one batch.

    Attributes:
        is_covered: Whether any rounds stood for each row of the batch.
    """

    def __init__(self, row_count: int) -> None:
        self.is_covered = np.zeros(row_count, bool)
        self.output = BatchOutput({})
        self.scores: Columns = {}
        self.points: PointOutput | None = None

    def add(self, rows: slice | Array, output: BatchOutput | None, scores: Columns) -> None:
        """Add the results of the rounds for `rows`."""
        self.is_covered[rows] = True
        merged = self.output
        groups = [(self.scores, scores)]
        if output:
            groups += [(merged.columns, output.columns)]
            groups += [(merged.trailing_columns, output.trailing_columns)]
            merged.weight_names = output.weight_names or merged.weight_names
            if output.target:
                name, values = output.target
                merged.target = (
                    name,
                    self._scatter(merged.target and merged.target[1], rows, values),
                )
            for name in ("weights", "forecasts", "excluded"):
                if (values := getattr(output, name)) is not None:
                    setattr(merged, name, self._scatter(getattr(merged, name), rows, values))
        for merged_columns, columns in groups:
            for name, values in columns.items():
                merged_columns[name] = self._scatter(merged_columns.get(name), rows, values)

    def add_points(self, rows: slice | Array, points: PointOutput | None) -> None:
        """Add the point forecasts of the rounds for `rows`."""
        if points is not None:
            merged = {
                name: self._scatter(getattr(self.points, name, None), rows, values)
                for name in ("centres", "targets", "spreads")
                if (values := getattr(points, name)) is not None
            }
            self.points = PointOutput(**merged, is_distance=points.is_distance)

    def _scatter(self, merged: Array | None, rows: slice | Array, values: Array) -> Array:
        if merged is None:
            if isinstance(rows, slice) and len(values) == len(self.is_covered):
                return values
            merged = np.zeros((len(self.is_covered), *values.shape[1:]), values.dtype)
            if values.dtype.kind in "fO":
                merged[...] = np.nan if values.dtype.kind == "f" else ""
        merged[rows] = values
        return merged


class KeyColumns:
    """Reads the output's first columns: the label or the row number, and the other keys."""

    def __init__(self, table: InputTable, schema: TableSchema, passthrough: list[str]) -> None:
        self.table, self.is_panel = table, schema.is_panel
        #: For each column beside the label, whether it is written as numbers.
        self.is_numeric: dict[str, bool] = {}
        for name in (*schema.key, *schema.row_keys.columns, *passthrough):
            if isinstance(table, Table) and name != table.label and name in table.columns:
                is_numeric = table.kinds[name] == "number" and (
                    schema.is_panel or name in passthrough
                )
                if is_numeric and name in schema.ids:
                    is_numeric = are_plain_numbers(table.factorize(name)[1])
                self.is_numeric[name] = is_numeric

    def read(self, chunk: InputChunk, row_numbers: Array) -> Columns:
        table = self.table
        if not (isinstance(table, Table) and isinstance(chunk, Chunk)):
            return {"row": row_numbers + 1}
        columns = {table.label: chunk.label_values()} if table.label else {"row": row_numbers + 1}
        columns |= {
            n: read_key_column(table, chunk, n, flag) for n, flag in self.is_numeric.items()
        }
        if self.is_panel:
            return {name: columns[name] for name in ["row", *table.columns] if name in columns}
        return columns


def name_output_columns(keys: Columns, output: BatchOutput, writes_weights: bool) -> Columns:
    """Return all output columns. A user's name that equals one of the job's gets a suffix."""
    entries = [(name, column, "label") for name, column in keys.items()]
    entries += [(name, column, "") for name, column in output.columns.items()]
    if output.weights is not None and writes_weights:
        entries += [
            (n, column, "weight") for n, column in zip(output.weight_names, output.weights.T)
        ]
    trailing = dict(output.trailing_columns)
    if output.excluded is not None:
        trailing["excluded"] = output.excluded
    entries += [(name, column, "") for name, column in trailing.items()]
    entries += [(*output.target, "target")] if output.target else []
    taken, columns = {*output.columns, *trailing}, {}
    for name, column, suffix in entries:
        while suffix and name in taken:
            name = f"{name} {suffix}"
        taken.add(name)
        columns[name] = column
    return columns


class OutputCollector:
    """Passes output rows to sinks, after restoring the input order if batches were reordered.

    Args:
        format_output: Converts rows to the layout in which they are written.
        segment_size: If it is not None, rows are held in temporary storage until `finish`, which
            sorts and passes on this many rows of the table at a time.
    """

    def __init__(
        self,
        sinks: list[Callable[[Columns], None]],
        format_output: Callable[[Columns], Columns],
        segment_size: int | None,
    ) -> None:
        self.sinks, self.format_output, self.segment_size = sinks, format_output, segment_size
        self.store: BlockStore[tuple[Array, Columns]] = BlockStore()
        #: The indices in `store` of each segment's parts.
        self.segments: dict[int, list[int]] = {}
        self.column_names: list[str] = []

    def add(self, table_rows: Array, columns: Columns) -> None:
        """Take the output for these rows of the table."""
        if not self.sinks:
            self.column_names = list(columns)
        elif self.segment_size is None:
            self._emit(columns)
        else:
            segments = table_rows // self.segment_size
            for segment in np.unique(segments).tolist() or [0]:
                rows = np.flatnonzero(segments == segment)
                self.segments.setdefault(segment, []).append(len(self.store))
                self.store.append((table_rows[rows], {n: c[rows] for n, c in columns.items()}))

    def finish(self) -> None:
        for _, indices in sorted(self.segments.items()):
            table_rows, parts = zip(*(self.store[index] for index in indices))
            order = np.argsort(np.concatenate(table_rows))
            self._emit({n: np.concatenate([part[n] for part in parts])[order] for n in parts[0]})

    def _emit(self, columns: Columns) -> None:
        columns = self.format_output(columns)
        self.column_names = list(columns)
        for sink in self.sinks:
            sink(columns)
