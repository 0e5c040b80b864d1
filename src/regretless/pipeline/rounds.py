"""Play a task's rounds through the engine, and attach targets that arrive late."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from regretless.arrays import Array
from regretless.engine.rounds import RoundError
from regretless.engine.schedule import Schedule
from regretless.errors import InputError
from regretless.pipeline.batches import Columns, PointOutput, Rounds, RowBatch
from regretless.pipeline.config import Config
from regretless.pipeline.intervals import IntervalState, RowPositions
from regretless.pipeline.task import Task, TaskContext
from regretless.pipeline.timing import count_steps
from regretless.state import Stateful

#: The tickets and contexts of the rows that await their targets may take about this much memory.
MAX_PENDING_BYTES = 1 << 31


def play_rounds[C: Config, M: Stateful](
    task: Task[C, M],
    context: TaskContext[C, M],
    rounds: Rounds,
    has_target: Array,
    schedule: Schedule,
) -> Array:
    """Decide the rounds, learn the targets that fall due, and return the tickets."""
    learner, tickets = rounds.learner, None
    defers = task.has_late_targets and not context.is_predict_only
    if defers and not has_target.all():
        _check_pending_size(rounds, int(np.count_nonzero(~has_target)))
    try:
        if rounds.play:
            return (tickets := rounds.play(rounds, has_target, schedule))
        tickets = learner.round_state.play(
            learner,
            rounds.losses,
            rounds.predictor,
            rounds.contexts,
            schedule,
            known=has_target if task.has_late_targets else None,
            defer_unknown=defers,
            column_count=rounds.ticket_columns or learner.ticket_size,
        ).ticket_columns
    finally:
        # Kernels answer an unusable input with NaN, so inputs are searched only then.
        if tickets is None or np.isnan(tickets[:, 0]).any():
            task.validate_inputs(context, rounds)
    return tickets


def attach_targets(rounds: Rounds, round_numbers: Array, schedule: Schedule | None) -> Array:
    """Give earlier rounds their losses, and return their tickets. Set `rounds.contexts`.

    The losses that are due under `schedule` are learned. Without one they wait for a decision.
    """
    round_state = rounds.learner.round_state
    rounds.contexts = round_state.split_deferred_rounds(round_numbers)[0].contexts
    tickets = round_state.attach_losses(round_numbers, rounds.losses)
    if schedule is not None:
        round_state.apply_due_losses(rounds.learner, schedule)
    return tickets


def record_exclusions[C: Config, M: Stateful](
    task: Task[C, M], context: TaskContext[C, M], tickets: Array
) -> Array | None:
    """Add the outliers of new rounds to the job's count, and return the count for each round."""
    counts = None if context.is_unhinted else task.count_exclusions(context, tickets)
    if counts is None:
        return None
    context.state.excluded_count = (context.state.excluded_count or 0) + int(counts.sum())
    return counts.astype(np.int64)


def get_point_output[C: Config, M: Stateful](
    task: Task[C, M], context: TaskContext[C, M], rounds: Rounds, tickets: Array
) -> PointOutput | None:
    """Return the point forecasts to calibrate, if the job has any interval levels."""
    is_needed = any(context.config.get_interval_levels()) and not context.is_unhinted
    return task.get_point_output(context, rounds, tickets) if is_needed else None


def calibrate_rows[C: Config, M: Stateful](
    task: Task[C, M],
    context: TaskContext[C, M],
    points: PointOutput,
    positions: RowPositions,
    has_target: Array,
    schedule: Schedule,
) -> Columns:
    """Return the interval columns of new rows. The first call creates the job's calibrator."""
    state, config = context.state, context.config
    if state.intervals is None:
        period = state.series.period or count_steps(
            task.get_timing(config).block, state.series.step
        )
        levels = config.get_interval_levels()
        state.intervals = IntervalState(*levels, period, points.is_distance, task.pools_series)
    defers = not context.is_predict_only
    return state.intervals.calibrate_rows(points, positions, has_target, schedule, defers)


@contextmanager
def locate_errors(batch: RowBatch, rounds: Rounds | None = None) -> Iterator[None]:
    """Reword a refused round so that it names its line in the input."""
    try:
        yield
    except RoundError as error:
        rows = np.arange(len(batch))[rounds.rows if rounds else slice(None)]
        if not 0 <= error.row < len(rows):
            raise
        location = batch.chunk.describe_row(int(rows[error.row]))
        raise InputError(f"{location} was refused: {error.cause}.") from None


def _check_pending_size(rounds: Rounds, new_count: int) -> None:
    count = new_count + len(rounds.learner.round_state.deferred_rounds or ())
    if count > (limit := MAX_PENDING_BYTES // (16 * rounds.learner.ticket_size)):
        raise InputError(
            f"{count:,} rows would await their targets, and the limit for this model is "
            f"{limit:,}. Give the targets of earlier rows first, or use `regretless predict` for "
            "rows that need not be learned."
        )
