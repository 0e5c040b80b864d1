"""The pipeline: one table's way through a job."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError, StateError
from regretless.pipeline.batch_processor import BatchProcessor
from regretless.pipeline.batches import Columns, InputChunk, InputTable, RowBatch
from regretless.pipeline.config import Config
from regretless.pipeline.hint_table import HintSource, HintTable
from regretless.pipeline.output import (
    BatchAssembler,
    KeyColumns,
    OutputCollector,
    name_output_columns,
)
from regretless.pipeline.row_matcher import RowMatcher
from regretless.pipeline.series import RowPlacement
from regretless.pipeline.table_input import open_with_conventions
from regretless.pipeline.task import Task, TaskContext
from regretless.state import Stateful
from regretless.tables import Table, open_table

#: A batch of reordered rows has about this many cells.
_BATCH_CELLS = 1 << 20
#: The summary lists the forecasts of at most this many rows without targets.
MAX_LISTED_FORECASTS = 1000


@dataclass
class RunOptions:
    """How one call treats its table. See `Job.run`."""

    hint: object = None
    append: bool = False
    records_rows: bool = True
    progress: Callable[[int, int], None] | None = None


class Pipeline[C: Config, M: Stateful]:
    """Verifies the seen rows of a table, learns their late targets, and processes its new rows.

    Attributes:
        new_count, late_count, revised_count: How many rows were new, brought a late target, or
            brought a target that differs from the one learned.
        is_new: Whether each row of the table is new to the job.
    """

    def __init__(
        self, task: Task[C, M], context: TaskContext[C, M], table: InputTable, options: RunOptions
    ) -> None:
        self.task, self.context, self.state = task, context, context.state
        self.table, self.options = table, options
        self.processor = BatchProcessor(task, context)
        self.late_count = self.revised_count = self.dropped_count = 0
        self._match_rows()
        self.is_new = np.ones(len(table), bool) if self.matcher is None else ~self.matcher.is_seen
        self.new_count = int(np.count_nonzero(self.is_new))

    def run(self, sinks: list[Callable[[Columns], None]]) -> None:
        """Process the table, and pass the output for its new rows to each sink."""
        self._process_seen_rows()
        self._count_revisions()
        if self.revised_count:
            self._handle_revisions()
        self._process_outside_targets()
        self._process_new_rows(sinks)
        if self.matcher:
            self.state.row_index = self.matcher.finish(self.context.notes.append)

    def get_displayed_roles(self) -> dict[str, list[str]]:
        """Return which columns were used as what."""
        schema, label = self.state.schema, self.table.label
        keys: dict[str, Sequence[str | None]]
        if schema.is_panel:
            keys = {"id": schema.ids, "time": [schema.time], "origin": [schema.origin]}
            keys["key"] = [name for name in schema.key if name not in schema.row_keys.columns]
        else:
            keys = {"label": [label], "key": schema.key * (schema.key != [label])}
        roles = {role: list(filter(None, names)) for role, names in keys.items()}
        roles |= self.context.roles.displayed
        used = {name for names in roles.values() for name in names}
        used |= {*self.context.roles.inputs, *self.context.roles.passthrough}
        unused = [name for name in self.table.columns if name not in used]
        roles["unused"] = [*roles.get("unused", ()), *unused]
        return {role: names for role, names in roles.items() if names}

    def _match_rows(self) -> None:
        """Resolve the columns, place the rows in series and time, and find the seen ones."""
        task, context, state, table = self.task, self.context, self.state, self.table
        if unhinted := self.processor.get_unhinted_context():
            task.resolve_columns(unhinted, table)
        roles = context.roles = task.resolve_columns(context, table)
        if isinstance(table, Table) and not state.schema.is_panel:
            # Empty last rows may be filled in later. A table of nothing else holds holidays.
            required = [name for name in roles.required if table.kinds[name] != "empty"]
            if dropped_count := table.drop_trailing_empty_rows(required) if required else 0:
                self.dropped_count = dropped_count
                context.notes.append(
                    f"The last {dropped_count:,} row(s) have no values yet, and were skipped."
                )
        self.placement: RowPlacement | None = None
        timing = task.get_timing(state.config)
        if (
            isinstance(table, Table)
            and len(table)
            and (state.schema.is_panel or timing.is_calendar)
        ):
            keys = state.schema.row_keys
            self.placement = state.series.place_rows(table, keys, timing, state.row_count)
        self.matcher: RowMatcher | None = None
        is_matched = not (context.is_predict_only and task.predicts_seen_rows)
        if len(table) and is_matched and (self.options.records_rows or state.row_count):
            self.matcher = self._create_matcher()
        elif len(table) and is_matched and state.schema.is_panel and state.schema.key:
            self._create_matcher()  # It rejects duplicate keys.

    def _create_matcher(self) -> RowMatcher:
        state = self.state
        return RowMatcher(
            state.row_index,
            state.row_count,
            self.table,
            self.context.roles,
            state.schema,
            append=self.options.append,
            has_late_targets=self.task.has_late_targets,
            accepts_revisions=getattr(state.config, "revisions", "error") != "error",
            requires_distinct_keys=self.task.pools_series and state.schema.is_panel,
            key_options=self.task.key_options,
        )

    def _process_seen_rows(self) -> None:
        if not self.matcher or not len(self.matcher.seen_numbers):
            return
        offset = 0
        for chunk, table_rows in self._iter_chunks(self.matcher.is_seen):
            row_numbers = self.matcher.seen_numbers[offset:][: len(chunk)]
            has_target = self._find_targets(chunk)
            late = self.matcher.verify_rows(chunk, offset, has_target)
            if not self.context.roles.verifies_cells:
                batch = self._create_batch(chunk, table_rows, row_numbers)
                self.task.verify_seen_rows(self.context, batch)
            if len(late):
                late = late[np.argsort(row_numbers[late])]
                batch = self._create_batch(chunk.take(late), table_rows[late], row_numbers[late])
                self.processor.process_late_targets(batch)
            self.late_count += len(late)
            offset += len(chunk)

    def _count_revisions(self) -> None:
        if matcher := self.matcher:
            has_absent_rows = matcher.is_keyed and len(matcher.seen_numbers) < self.state.row_count
            if has_absent_rows and (targets := self.task.find_keyed_targets(self.context)):
                matcher.verify_targets(targets)
            self.revised_count = matcher.revised_count

    def _process_outside_targets(self) -> None:
        if self.matcher and (batch := self.task.find_late_targets(self.context)):
            self.matcher.record_targets(batch.chunk, batch.row_numbers)
            self.processor.process_late_targets(batch)
            self.late_count += len(batch)

    def _handle_revisions(self) -> None:
        state, notes = self.state, self.context.notes
        revised = f"{self.revised_count:,} target(s) differ from those learned earlier"
        if getattr(state.config, "revisions", None) != "refit":
            notes.append(f"{revised}, which were kept. --revisions refit learns the new values.")
            return
        if (seen_count := len(self.table) - self.new_count) < state.row_count:
            raise StateError(
                f"{revised}. --revisions refit needs all {state.row_count:,} earlier rows, and "
                f"{self.table.name} has {seen_count:,} of them."
            )
        state.reset(self.task.create_model(state.config))
        self.context.model = state.model
        self._match_rows()
        notes.append(f"{revised}, so the model was refitted on all rows.")

    def _process_new_rows(self, sinks: list[Callable[[Columns], None]]) -> None:
        context, state, table = self.context, self.state, self.table
        is_unseen = ~self.matcher.is_seen if self.matcher else np.ones(len(table), bool)
        unseen_count, first_row = int(np.count_nonzero(is_unseen)), state.row_count
        has_inputs = any(segment.inputs for segment in state.row_index.segments)
        if unseen_count and has_inputs and not context.roles.inputs:
            raise InputError(
                f"{table.name} has {unseen_count:,} new row(s), but no column to predict from. "
                "Targets alone can be given only for rows that have been seen."
            )
        hints = self._open_hints(len(table) - unseen_count)
        order = self._order_rows(is_unseen) if unseen_count else None
        segment_size = None if order is None else 4 * self._get_batch_size()
        if self.task.needs_whole_output(state.config):
            segment_size = len(table) or 1
        collector = OutputCollector(sinks, partial(self.task.format_output, context), segment_size)
        key_columns = KeyColumns(table, state.schema, context.roles.passthrough)
        for chunk, table_rows, ranks in self._iter_new_rows(is_unseen, order):
            batch = self._create_batch(chunk, table_rows, first_row + ranks.astype(np.int64))
            batch = replace(batch, hints=self._get_hints(hints, table_rows))
            if self.matcher and not context.is_predict_only:
                self.matcher.record_rows(chunk, batch.row_numbers, batch.has_target)
            results = self.processor.process_rows(batch)
            keys = key_columns.read(chunk, batch.row_numbers)
            self._record_batch(batch, results, keys.get(table.label or "row", ranks))
            columns = name_output_columns(keys, results.output, self.task.writes_weights)
            is_written = results.is_covered & self.is_new[table_rows]
            if not is_written.all():
                columns = {name: column[is_written] for name, column in columns.items()}
            if results.is_covered.any():
                collector.add(table_rows[is_written], columns)
            state.schema.output_columns = state.schema.output_columns or list(columns)
            if self.options.progress:
                self.options.progress(
                    len(table) - unseen_count + state.row_count - first_row, len(table)
                )
        collector.finish()
        state.schema.output_columns = collector.column_names or state.schema.output_columns
        if not collector.column_names:
            for sink in sinks:
                sink({name: np.zeros(0) for name in state.schema.output_columns})
        seen_numbers = self.matcher.seen_numbers if self.matcher else ()
        is_current = unseen_count or state.row_count - 1 in seen_numbers[-1:]
        if is_current and hints and hints.next_hint is not None:
            state.next_hint = dict(zip(context.roles.hinted, hints.next_hint.tolist()))

    def _order_rows(self, is_unseen: Array) -> Array | None:
        """Return the processing order of the unseen rows, or None for the table's own."""
        rows, placement = np.flatnonzero(is_unseen), self.placement
        if placement is None:
            return self.task.get_row_order(self.context, self.table, rows)
        assert isinstance(self.table, Table)
        if self.state.schema.time and not self.context.is_predict_only:
            self.state.series.record_origins(self.table, placement, rows)
        selection = slice(None) if len(rows) == len(self.table) else rows
        id_ranks, times = placement.id_ranks[selection], placement.times[selection]
        if self.task.pools_series:
            order = np.lexsort((id_ranks, times, placement.origins[selection]))
        else:
            order = np.lexsort((times, id_ranks))
        return None if (order[1:] > order[:-1]).all() else order.astype(np.int32)

    def _iter_chunks(self, is_selected: Array) -> Iterator[tuple[InputChunk, Array]]:
        """Yield the selected rows in table order, with their indices in the table."""
        start = 0
        for chunk in self.table.chunks():
            rows = np.flatnonzero(is_selected[start : start + len(chunk)])
            if len(rows) and rows[-1] - rows[0] < len(rows):
                yield chunk[int(rows[0]) : int(rows[-1]) + 1], start + rows
            elif len(rows):
                yield chunk.take(rows), start + rows
            start += len(chunk)

    def _iter_new_rows(
        self, is_unseen: Array, order: Array | None
    ) -> Iterator[tuple[InputChunk, Array, Array]]:
        """Yield unseen rows in processing order, with their table indices and input ranks."""
        if order is None:
            rank = 0
            for chunk, table_rows in self._iter_chunks(is_unseen) if is_unseen.any() else ():
                yield chunk, table_rows, rank + np.arange(len(chunk))
                rank += len(chunk)
            return
        all_rows, unseen_rows = self.table.read(), np.flatnonzero(is_unseen).astype(np.int32)
        size = self._get_batch_size()
        for start in range(0, len(order), size):
            ranks = order[start : start + size]
            yield all_rows.take(unseen_rows[ranks]), unseen_rows[ranks], ranks

    def _get_batch_size(self) -> int:
        return max(_BATCH_CELLS // max(len(self.table.columns), 8), 256)

    def _find_targets(self, chunk: InputChunk) -> Array:
        if self.context.is_predict_only and self.task.has_late_targets:
            return np.zeros(len(chunk), bool)
        return self.task.find_rows_with_targets(self.context, chunk)

    def _create_batch(self, chunk: InputChunk, table_rows: Array, row_numbers: Array) -> RowBatch:
        zeros, placement = np.zeros(len(chunk), np.int64), self.placement
        batch = RowBatch(chunk, row_numbers, self._find_targets(chunk), zeros, zeros, row_numbers)
        if placement:
            batch.series = placement.series[table_rows].astype(np.int64)
            batch.horizons = placement.horizons[table_rows].astype(np.int64)
            batch.times = placement.times[table_rows]
            if self.task.pools_series:
                batch.origins = placement.origins[table_rows]
                batch.due_times = placement.due_times[table_rows]
        return batch

    def _open_hints(self, seen_count: int) -> HintSource | None:
        context, schema = self.context, self.state.schema
        if self.options.hint is None:
            return None
        if not len(self.table):
            context.notes.append("The table has no rows yet to match the hints to.")
            return None
        if not context.roles.hinted:
            raise InputError(f"This {self.task.name} job takes no hint file.")

        def align_hints(source: object) -> HintTable:
            conventions = schema.conventions | schema.reading_options
            conventions.pop("sheet", None)
            hints = open_with_conventions(partial(open_table, source), {}, conventions)
            context.notes += hints.notes
            return HintTable(
                hints,
                self.table,
                context.roles.hinted,
                schema.key,
                ids=schema.ids,
                seen_count=seen_count,
                dropped_count=self.dropped_count,
                read_hints=partial(self.task.read_hints, context),
                add_note=context.notes.append,
            )

        return self.task.open_hints(context, self.options.hint, align_hints)

    def _get_hints(self, source: HintSource | None, table_rows: Array) -> Array | None:
        """Return a batch's hints. The last call's hint for the next row applies by default."""
        hints, names = source.get_hints(table_rows) if source else None, self.context.roles.hinted
        if saved_hint := self.state.next_hint:
            if hints is None:
                hints = np.full((len(table_rows), len(names)), np.nan)
            if np.isnan(hints[0]).all():
                hints[0] = [saved_hint.get(name, np.nan) for name in names]
            self.state.next_hint = {}
        return hints

    def _record_batch(self, batch: RowBatch, results: BatchAssembler, labels: Array) -> None:
        """Update the row count, the score totals, the histories and the listed forecasts."""
        state, output = self.state, results.output
        covered = slice(None) if results.is_covered.all() else results.is_covered
        labels = labels[covered]
        state.row_count += len(batch)
        first_row = state.row_count - len(labels)
        if sums := state.scores.add({n: column[covered] for n, column in results.scores.items()}):
            state.score_history.add(first_row, labels, list(sums), list(sums.values()))
        if output.weights is not None and len(labels):
            state.weight_history.add(
                first_row, labels, output.weight_names, output.weights[covered]
            )
        if output.forecasts is None:
            return
        if len(rows := np.flatnonzero(~batch.has_target)[-MAX_LISTED_FORECASTS:]):
            chunk, row_numbers = batch.chunk.take(rows), batch.row_numbers[rows]
            key = [name for name in state.schema.key if name in self.table.columns]
            texts = [chunk.text(name) for name in key]  # type: ignore[union-attr]
            names = map(" ".join, zip(*texts)) if texts else map(str, row_numbers + 1)
            added = zip(row_numbers.tolist(), zip(names, output.forecasts[rows].tolist()))
            listed = [*state.pending.forecasts.items(), *added]
            state.pending.forecasts = dict(listed[-MAX_LISTED_FORECASTS:])
