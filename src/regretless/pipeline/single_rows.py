"""`predict` and `update`: a job's rows one at a time, with the same results as a table."""

import struct
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.pipeline.batch_processor import add_unhinted_score
from regretless.pipeline.batches import Columns, Rounds
from regretless.pipeline.config import Config
from regretless.pipeline.intervals import RowPositions
from regretless.pipeline.job_state import JobState
from regretless.pipeline.rounds import (
    calibrate_rows,
    get_point_output,
    play_rounds,
    record_exclusions,
)
from regretless.pipeline.row_buffer import RowBuffer
from regretless.pipeline.task import Task, TaskContext
from regretless.state import Stateful, clone

# The log of single rows is scored whenever the row count is a multiple of this mask plus one.
_LOG_MASK = (1 << 11) - 1


class RowSession[M]:
    """What a job holds between single rows, none of which is saved.

    Attributes:
        buffer: The task's buffer, which holds the latest row.
        unhinted: The model that gets no hints and its buffer, if the row needs them.
        is_direct: Whether the bound driver may learn the row. Delay and hints need the engine.
        is_decided: Whether a row has been predicted and awaits its target.
        can_defer_update: Whether learning may wait for the next decision.
        update_pending: Whether it is waiting.
    """

    def __init__(self, buffer: RowBuffer) -> None:
        self.buffer = buffer
        self.unhinted: tuple[M, RowBuffer] | None = None
        self.is_direct = self.is_decided = self.can_defer_update = self.update_pending = False

    def flush_update(self) -> None:
        if self.update_pending:
            self.buffer.learn()
            self.update_pending = False


class SingleRowJob[C: Config, M: Stateful](Stateful):
    """The part of a job that takes single rows."""

    task: ClassVar[Task[Any, Any]]
    state: JobState[C, M]
    _session: RowSession[M] | None = None

    def create_context(self) -> TaskContext[C, M]:
        """Return a context for the task's methods."""
        return TaskContext(self.state, self.state.model, flush_rows=self.flush_rows)

    def predict(self, row: object = None, hint: object = None) -> Any:  # noqa: ANN401
        """Decide one row, given as a dict or a sequence of numbers. It learns nothing."""
        # A Python call costs as much as the kernel, so the usual path makes as few as possible.
        session: Any = self._session
        try:
            if (
                hint is not None
                or session is None
                or not (buffer := session.buffer).accepts_raw_rows
            ):
                session = None
            elif type(row) is dict and len(row) == buffer.input_count:
                buffer.pack_inputs(buffer.input_view, 0, *buffer.get_values(row))
            elif (
                type(row) is ndarray
                and row.shape == buffer.input_shape
                and row.dtype.kind in "fiub"
            ):
                buffer.inputs[...] = row
            elif type(row) is list:
                buffer.pack_inputs(buffer.input_view, 0, *row)
            elif row is not None or buffer.input_count:
                session = None
        except KeyError, struct.error, OverflowError:
            session = None
        if session is None:
            session = self._load_row(row, hint)
            buffer = session.buffer
        buffer.row_number_view[0] = self.state.row_count
        if session.update_pending:
            buffer.learn_and_decide()
            session.update_pending = False
        else:
            buffer.decide()
        action = buffer.ticket_view[0]
        session.is_decided = action == action
        if not session.is_decided:
            self.task.validate_inputs(self.create_context(), buffer.rounds)
        return buffer.decode_prediction()

    def update(self, outcome: object) -> None:
        """Score and learn the row that was predicted last. If it is refused, nothing changes."""
        session = self._session
        if session is None or not session.is_decided:
            raise InputError("update() was called without a preceding predict(row).")
        buffer, state = session.buffer, self.state
        if (has_target := buffer.load_target(outcome)) and session.is_direct:
            if session.can_defer_update:
                session.update_pending = True
            else:
                buffer.learn()
            buffer.log += buffer.log_entry
            state.row_count += 1
            if not state.row_count & _LOG_MASK:
                self.score_logged_rows()
        else:
            self._play_row(session, outcome, has_target)
        session.is_decided = False

    def _load_row(self, row: object, hint: object) -> RowSession[M]:
        """Let the task load a row that cannot be copied straight into the buffer."""
        state, task = self.state, self.task
        timing = task.get_timing(state.config)
        if state.schema.is_panel or state.config.get_ids() or timing.is_calendar:
            raise InputError(
                "predict(row) takes one series with a timing in rows. Give this job's rows to "
                "run(data) or predict_table(data), with their id and time columns."
            )
        previous = self._session
        if previous:
            previous.flush_update()
            previous.is_decided = previous.buffer.accepts_raw_rows = False
        context = self.create_context()
        buffer = task.load_row(context, previous and previous.buffer, row, hint)
        if self._session is None or self._session.buffer is not buffer:
            self.flush_rows()
        session = self._session = self._session or RowSession(buffer)
        model = state.unhinted_model
        if model is None and task.measures_hints and (hint is not None or state.config.hint):
            self.score_logged_rows()
            model = clone(state.model)  # It becomes the job's own once the row is updated.
        if model is not None:
            kept = (
                session.unhinted[1] if session.unhinted and session.unhinted[0] is model else None
            )
            unhinted = self._create_unhinted_context(model)
            session.unhinted = model, task.load_row(unhinted, kept, row, None)
            buffer.accepts_raw_rows = False
        else:
            session.unhinted = None
        session.is_direct = timing.is_immediate and session.unhinted is None
        buffer.accepts_raw_rows &= hint is None
        session.can_defer_update = buffer.accepts_raw_rows and not buffer.logs_inputs
        return session

    def _create_unhinted_context(self, model: M) -> TaskContext[C, M]:
        return TaskContext(self.state, model, is_unhinted=True)

    def _play_row(self, session: RowSession[M], target: object, has_target: bool) -> None:
        """Play the buffered row through the engine, which schedules or defers its target."""
        state = self.state
        self.score_logged_rows()
        round_numbers = np.array([session.buffer.rounds.learner.rounds])
        scores = self._play_buffer(self.create_context(), session.buffer, has_target)
        if session.unhinted:
            model, buffer = session.unhinted
            if state.unhinted_model is None:
                state.set_unhinted_model(model)
            buffer.row_numbers[0] = state.row_count
            buffer.load_target(target)
            context = self._create_unhinted_context(model)
            add_unhinted_score(scores, self._play_buffer(context, buffer, has_target))
        if not has_target:
            state.pending.add(np.array([state.row_count]), round_numbers)
        state.row_count += 1
        self._record_scores(scores)

    def _play_buffer(
        self, context: TaskContext[C, M], buffer: RowBuffer, has_target: bool
    ) -> Columns:
        rounds, first = buffer.rounds, np.zeros(1, np.int64)
        contexts = None if rounds.contexts is None else rounds.contexts[first]
        rounds = replace(rounds, losses=rounds.losses[first], contexts=contexts)
        schedule = self.task.get_timing(context.config).create_schedule()
        tickets = play_rounds(self.task, context, rounds, np.array([has_target]), schedule)
        return self._score_rounds(context, rounds, tickets, self.state.row_count, has_target)

    def _score_rounds(
        self,
        context: TaskContext[C, M],
        rounds: Rounds,
        tickets: Array,
        first_row: int,
        has_target: bool = True,
    ) -> Columns:
        """Count the rounds' outliers, advance the calibrator, and return their scores."""
        task, count = self.task, len(tickets)
        record_exclusions(task, context, tickets)
        if points := get_point_output(task, context, rounds, tickets):
            numbers, zeros = first_row + np.arange(count), np.zeros(count, np.int64)
            positions = RowPositions(numbers, zeros, zeros, numbers, np.full(count, np.nan))
            schedule = task.get_timing(context.config).create_schedule()
            calibrate_rows(task, context, points, positions, np.full(count, has_target), schedule)
        return task.score_rows(context, rounds, tickets)

    def score_logged_rows(self) -> None:
        """Learn and score the single rows that are outstanding."""
        if (session := self._session) and session.buffer.log:
            session.flush_update()
            rounds, tickets = session.buffer.drain_log()
            rounds.learner.round_state.rounds += len(tickets)
            first_row = self.state.row_count - len(tickets)
            scores = self._score_rounds(self.create_context(), rounds, tickets, first_row)
            self._record_scores(scores)

    def flush_rows(self) -> None:
        """Score the outstanding single rows, and release the buffer."""
        self.score_logged_rows()
        vars(self).pop("_session", None)

    def _record_scores(self, scores: Columns) -> None:
        """Add the scores of the latest rows to the totals and the history."""
        if sums := self.state.scores.add(scores):
            count = len(next(iter(sums.values())))
            first_row = self.state.row_count - count
            labels = first_row + 1 + np.arange(count)
            self.state.score_history.add(first_row, labels, list(sums), list(sums.values()))

    def __getstate__(self) -> dict[str, object]:
        self.score_logged_rows()
        return {name: value for name, value in vars(self).items() if name != "_session"}
