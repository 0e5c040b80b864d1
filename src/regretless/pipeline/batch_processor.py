"""Take one batch through a task: encode, play, decode, score, and update the statistics."""

from dataclasses import replace

import numpy as np

from regretless.arrays import Array
from regretless.engine.schedule import Schedule, TimedSchedule
from regretless.pipeline.batches import Columns, RowBatch
from regretless.pipeline.config import Config
from regretless.pipeline.intervals import RowPositions
from regretless.pipeline.job_state import UNHINTED_SCORE
from regretless.pipeline.output import BatchAssembler
from regretless.pipeline.rounds import (
    attach_targets,
    calibrate_rows,
    get_point_output,
    locate_errors,
    play_rounds,
    record_exclusions,
)
from regretless.pipeline.row_keys import get_label_times
from regretless.pipeline.task import Task, TaskContext
from regretless.state import Stateful, clone


class BatchProcessor[C: Config, M: Stateful]:
    """Advances a job's model, and the copy of it that gets no hints."""

    def __init__(self, task: Task[C, M], context: TaskContext[C, M]) -> None:
        self.task, self.context, self.state = task, context, context.state

    def get_unhinted_context(self) -> TaskContext[C, M] | None:
        """Return the context of the model without hints. Its notes are discarded."""
        if (model := self.state.unhinted_model) is None:
            return None
        return replace(self.context, model=model, notes=[], is_unhinted=True)

    def process_rows(self, batch: RowBatch) -> BatchAssembler:
        """Decide, score and learn new rows."""
        state = self.state
        is_hinted = state.config.hint or not (batch.hints is None or np.isnan(batch.hints).all())
        if is_hinted and self.task.measures_hints and state.unhinted_model is None:
            state.set_unhinted_model(clone(state.model))
        results = self._play_batch(self.context, batch, is_main=True)
        if unhinted := self.get_unhinted_context():
            unhinted_batch = replace(batch, hints=None)
            add_unhinted_score(results.scores, self._play_batch(unhinted, unhinted_batch).scores)
        self._add_group_scores(batch, results.scores)
        if results.points:
            positions, schedule = (
                self._get_positions(batch),
                self._create_schedule(batch, slice(None)),
            )
            intervals = calibrate_rows(
                self.task, self.context, results.points, positions, batch.has_target, schedule
            )
            results.output.columns |= intervals
        return results

    def process_late_targets(self, batch: RowBatch) -> None:
        """Score and learn the targets of rows that were decided in an earlier call."""
        round_numbers = self.state.pending.remove(batch.row_numbers)
        # A timed target waits for the next origin.
        timing = self.task.get_timing(self.state.config)
        is_timed = self.task.pools_series and (self.state.schema.is_panel or timing.is_calendar)
        schedule = None if is_timed else timing.create_schedule()
        results = self._attach_batch(self.context, batch, round_numbers, schedule)
        scores = results.scores
        if unhinted := self.get_unhinted_context():
            unhinted_results = self._attach_batch(unhinted, batch, round_numbers, schedule)
            add_unhinted_score(scores, unhinted_results.scores)
        if results.points and self.state.intervals:
            targets = np.ascontiguousarray(results.points.targets)
            self.state.intervals.attach_targets(targets, self._get_positions(batch), schedule)
        self._add_group_scores(batch, scores)
        self.state.scores.add(scores)

    def _play_batch(
        self, context: TaskContext[C, M], batch: RowBatch, is_main: bool = False
    ) -> BatchAssembler:
        task, results = self.task, BatchAssembler(len(batch))
        with locate_errors(batch):
            for rounds in task.encode_rows(context, batch):
                has_target, first_round = batch.has_target[rounds.rows], rounds.learner.rounds
                schedule = self._create_schedule(batch, rounds.rows)
                with locate_errors(batch, rounds):
                    tickets = play_rounds(task, context, rounds, has_target, schedule)
                    output = task.decode_outputs(context, rounds, tickets) if is_main else None
                    if output:
                        output.excluded = record_exclusions(task, context, tickets)
                    results.add(rounds.rows, output, task.score_rows(context, rounds, tickets))
                results.add_points(rounds.rows, get_point_output(task, context, rounds, tickets))
                if is_main and task.has_late_targets and not has_target.all():
                    waiting = np.flatnonzero(~has_target)
                    row_numbers = batch.row_numbers[rounds.rows][waiting]
                    self.state.pending.add(row_numbers, first_round + waiting)
        return results

    def _attach_batch(
        self,
        context: TaskContext[C, M],
        batch: RowBatch,
        round_numbers: Array,
        schedule: Schedule | None,
    ) -> BatchAssembler:
        task, results = self.task, BatchAssembler(len(batch))
        with locate_errors(batch):
            for rounds in task.encode_targets(context, batch):
                tickets = attach_targets(rounds, round_numbers[rounds.rows], schedule)
                results.add(rounds.rows, None, task.score_rows(context, rounds, tickets))
                results.add_points(rounds.rows, get_point_output(task, context, rounds, tickets))
        return results

    def _get_positions(self, batch: RowBatch) -> RowPositions:
        state, block = self.state, self.task.get_timing(self.state.config).block
        block_positions = batch.row_numbers * (block != 1 and not state.schema.is_panel)
        if isinstance(block, str) and batch.origins is not None:
            steps = (batch.times - batch.origins) / (state.series.step or np.inf)
            block_positions = np.rint(steps).astype(np.int64)
        dates = batch.times if state.series.has_dates else get_label_times(batch.chunk, "M")
        return RowPositions(batch.row_numbers, batch.series, batch.horizons, block_positions, dates)

    def _create_schedule(self, batch: RowBatch, rows: slice | Array) -> Schedule:
        if batch.origins is None or batch.due_times is None:
            return self.task.get_timing(self.state.config).create_schedule()
        return TimedSchedule(batch.origins[rows], batch.due_times[rows])

    def _add_group_scores(self, batch: RowBatch, scores: Columns) -> None:
        state = self.state
        if state.schema.ids:
            state.series_scores.add(batch.series, len(state.series.ids), scores)
        if state.schema.origin:
            state.horizon_scores.add(batch.horizons, len(state.series.horizons), scores)


def add_unhinted_score(scores: Columns, unhinted_scores: Columns) -> None:
    """Add the loss of the model without hints to `scores`, for the rows that the job scored."""
    if scores and unhinted_scores:
        own, unhinted = next(iter(scores.values())), next(iter(unhinted_scores.values()))
        scores[UNHINTED_SCORE] = np.where(np.isnan(own), np.nan, unhinted)
