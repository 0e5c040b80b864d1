"""A learner's round counter and pending rounds, and the execution of batches of rounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from regretless.arrays import Array, allocate_zeros
from regretless.engine.driver import (
    DECIDE,
    INVALID_HINT,
    LEARN,
    SCORE,
    STATUS_COUNT,
    PendingHintSum,
    Plan,
    make_sequential_event,
    play,
)
from regretless.engine.pending import NoContexts, PendingRounds
from regretless.engine.schedule import FeedbackSchedule, Schedule
from regretless.errors import InputError
from regretless.hints.base import Hints, Predictor, Span
from regretless.jit import Packed, bind, run_interruptibly
from regretless.losses import Stream
from regretless.losses.rows import Rows
from regretless.state import Stateful, register
from regretless.state.fields import Instance, Integer, Nullable

if TYPE_CHECKING:
    from regretless.engine.learner import Learner

# The approximate `rounds * dim` of one span. It bounds the memory for noise and event tables.
SPAN_SIZE = 1 << 21
# A run with at least this many rounds, and at most this dimension, is specialised.
MIN_SPECIALISED_ROUNDS, MAX_SPECIALISED_DIM = 100_000, 32


class RoundError(InputError):
    """An invalid round. `row` is its index in the run's streams, or -1; `cause` is the reason."""

    def __init__(self, number: int, row: int, cause: str) -> None:
        super().__init__(number, row, cause)
        self.round_number, self.row, self.cause = number, row, cause

    def __str__(self) -> str:
        location = f" (row {self.row} of this run)" if 0 <= self.row != self.round_number else ""
        return f"Round {self.round_number}{location} was refused: {self.cause}."


def make_round_error(
    status: int, hints: Hints, losses: Stream, round_number: int, row: int = -1
) -> RoundError:
    """Return the error for a non-zero result of the driver."""
    t, kind = divmod(status, STATUS_COUNT)
    if kind == INVALID_HINT:
        reason = hints.describe_error(t) or "a number is NaN, infinite or too large"
        cause = f"in its hint, {reason}"
    else:
        cause = losses.describe_error(t) or (
            "the loss or its gradient at the action is not finite or is too large. "
            "On an unbounded domain, the step size may be too large"
        )
    return RoundError(round_number, row, cause)


@dataclass
class RunRecord:
    """The output of a batch of rounds.

    Attributes:
        losses: The loss of each round, or NaN if it was unknown.
        ticket_columns: The recorded ticket columns, starting at `first_column`.
    """

    losses: Array
    ticket_columns: Array
    first_column: int = 0


@register(
    "engine.round_state",
    rounds=Integer(),
    pending_hints=Instance(PendingHintSum),
    predictor=Instance(Predictor),
    scheduled_rounds=Nullable(Instance(PendingRounds)),
    deferred_rounds=Nullable(Instance(PendingRounds)),
    invariants=(
        "predictor.supports_dim(dim)",
        "scheduled_rounds is None or scheduled_rounds.losses.dim == dim",
    ),
)
class RoundState(Stateful):
    """The state of a learner's rounds, as opposed to the state of its algorithm.

    Attributes:
        rounds: The number of rounds that have been decided.
        predictor: The most recent hint source, with what it has learned.
        scheduled_rounds: Rounds whose losses are known, but not yet due to the learner.
        deferred_rounds: Rounds whose losses are unknown.
    """

    def __init__(self, dim: int) -> None:
        self.rounds = 0
        self.pending_hints = PendingHintSum(dim)
        self.predictor = Predictor()
        self.scheduled_rounds: PendingRounds | None = None
        self.deferred_rounds: PendingRounds | None = None

    @property
    def dim(self) -> int:
        return len(self.pending_hints.total)

    @property
    def queues(self) -> list[PendingRounds]:
        """The scheduled and the deferred rounds, omitting an empty queue."""
        return [queue for queue in (self.scheduled_rounds, self.deferred_rounds) if queue]

    def resume_predictor(self, predictor: Predictor) -> Predictor:
        """Give `predictor` the learned state of the previous one, if their settings are equal."""
        if predictor.has_same_settings(self.predictor):
            predictor.adopt_state(self.predictor)
        return predictor

    def play(
        self,
        learner: Learner,
        losses: Stream,
        predictor: Predictor,
        contexts: Rows | None = None,
        schedule: Schedule | None = None,
        known: Array | None = None,
        defer_unknown: bool = True,
        column_count: int = 0,
        progress: Callable[[int], None] | None = None,
        first_column: int = 0,
    ) -> RunRecord:
        """Play a round for each loss. After an error, the caller must restore the learner.

        Args:
            learner: The owner of this state.
            losses: A row for each round.
            predictor: The hint source. It is stored and modified.
            contexts: A row for each round, if the learner takes contexts.
            schedule: When the losses arrive. By default, immediately.
            known: A mask of the rows of `losses` that are known. By default, all.
            defer_unknown: Whether the other rounds wait for `attach_losses`. If False, they are
                decided and discarded.
            column_count: The number of ticket columns to record. A ticket starts with the action.
            progress: Called after each span with its number of rounds.
            first_column: The index of the first ticket column to record.
        """
        round_count, schedule = len(losses), schedule or FeedbackSchedule()
        contexts = NoContexts() if contexts is None else contexts
        if losses.dim != learner.dim:
            raise InputError(
                f"The losses have dim={losses.dim}, and the learner has {learner.dim}."
            )
        predictor.check_round_count(round_count)
        if schedule.due_times is None:  # A timed loss is due only before a decision.
            self.apply_due_losses(learner, schedule)
        self.predictor = self.resume_predictor(predictor)
        record = RunRecord(np.empty(round_count), np.empty((round_count, column_count)))
        if known is not None:
            record.losses[~known] = np.nan
        packed = Packed(learner)
        span_rounds = max(SPAN_SIZE // max(self.dim, 8), 128, 4 * schedule.max_pending_count)
        if is_specialised := (
            round_count >= MIN_SPECIALISED_ROUNDS
            and column_count <= self.dim <= MAX_SPECIALISED_DIM
            and schedule.is_immediate
            and known is None
        ):
            # A short last span would be specialised for its number of rows.
            span_rounds = math.ceil(round_count / math.ceil(round_count / span_rounds))
        for start in range(0, round_count, span_rounds):
            rows = slice(start, start + span_rounds)
            output = RunRecord(record.losses[rows], record.ticket_columns[rows], first_column)
            mask = None if known is None or known[rows].all() else known[rows]
            inputs = losses[rows], contexts[rows], schedule.select(rows)
            self._play_span(packed, *inputs, output, start, mask, defer_unknown, is_specialised)
            if progress:
                progress(len(output.losses))
        return record

    def attach_losses(self, round_numbers: Array, losses: Stream) -> Array:
        """Schedule the losses of deferred rounds, and return those rounds' tickets.

        The caller must then call `apply_due_losses`.
        """
        selected, remaining = self.split_deferred_rounds(round_numbers)
        selected.losses = losses[np.arange(len(losses))]  # Indexing with an array copies.
        self.scheduled_rounds = selected.append_to(self.scheduled_rounds)
        self.deferred_rounds = remaining
        return selected.tickets

    def learn_deferred_round(self, learner: Learner, round_number: int, loss: Stream) -> None:
        """Learn from one deferred round immediately, and leave the scheduled rounds pending."""
        scheduled, self.scheduled_rounds = self.scheduled_rounds, None
        self.attach_losses(np.array([round_number]), loss)
        self.apply_due_losses(learner)
        self.scheduled_rounds = scheduled

    def split_deferred_rounds(
        self, round_numbers: Array
    ) -> tuple[PendingRounds, PendingRounds | None]:
        """Split the deferred rounds into those with the given numbers and the others."""
        deferred = self.deferred_rounds
        available = deferred.numbers if deferred else np.zeros(0, np.int64)
        if len(missing := np.setdiff1d(round_numbers, available)) or not deferred:
            listed = ", ".join(map(str, available[:10])) or "none"
            raise InputError(f"Round {missing[0]} is not waiting for a loss. Waiting: {listed}.")
        remaining = deferred[np.flatnonzero(~np.isin(available, round_numbers))]
        order = np.argsort(available)
        indices = order[np.searchsorted(available, round_numbers, sorter=order)]
        return deferred[indices], remaining or None

    def apply_due_losses(self, learner: Learner, schedule: Schedule | None = None) -> None:
        """Learn from the scheduled rounds that are due under `schedule`; by default, from all."""
        if (scheduled := self.scheduled_rounds) and scheduled.losses:
            no_rows = scheduled.losses[:0], scheduled.contexts[:0]
            no_output = RunRecord(np.empty(0), np.empty((0, 0)))
            self._play_span(Packed(learner), *no_rows, schedule or FeedbackSchedule(), no_output)

    def _play_span(
        self,
        packed_learner: Packed,
        losses: Stream,
        contexts: Rows,
        schedule: Schedule,
        output: RunRecord,
        first_row: int = 0,
        known: Array | None = None,
        defer_unknown: bool = True,
        is_specialised: bool = False,
    ) -> None:
        """Play the new rounds in `losses`, and deliver the scheduled losses that become due."""
        learner, count, scheduled = packed_learner.value, len(losses), self.scheduled_rounds
        if scheduled and scheduled.losses:
            losses, contexts = losses.join(scheduled.losses), contexts.join(scheduled.contexts)
        span = Span(learner.dim, self.rounds, first_row, count, losses)
        hints = self.predictor.attach(span)
        width = max(
            learner.ticket_size + learner.dim + hints.record_size, output.ticket_columns.shape[1]
        )
        old_numbers = scheduled.numbers if scheduled else np.zeros(0, np.int64)
        if schedule.is_immediate and known is None and not scheduled:
            tickets, events = (
                allocate_zeros(1, width),
                make_sequential_event(count, DECIDE | SCORE | LEARN),
            )
        else:
            known = np.ones(count, bool) if known is None else known
            numbers = np.concatenate([self.rounds + np.arange(count), old_numbers])
            due_rounds = schedule.find_due_rounds(self.rounds, count, scheduled)
            events, slots = schedule.build_events(
                self.rounds, known, due_rounds, numbers, defer_unknown
            )
            tickets = np.zeros((slots.max() + 1, width))
            if scheduled:
                tickets[slots[count:]] = scheduled.resize_tickets(width)

        plan = Plan(tickets, output.losses, output.ticket_columns, events, output.first_column)
        arguments = packed_learner, self.pending_hints, contexts, hints, losses, plan
        driver_call = bind(play, *arguments, is_specialised=is_specialised and known is None)
        index_range = events[0, :2] if known is None else plan.event_range
        if status := run_interruptibly(driver_call, index_range):
            if (t := status // STATUS_COUNT) < count:
                raise make_round_error(status, hints, losses, self.rounds + t, first_row + t)
            raise make_round_error(status, hints, losses, int(old_numbers[t - count]))
        self.predictor.detach(hints, span)
        self.rounds += count
        if known is None:
            return

        due_times = schedule.due_times
        if due_times is not None and scheduled:
            due_times = np.append(due_times, scheduled.due_times)  # type: ignore[arg-type]

        def select_rounds(rows: Array, known_losses: Stream | None) -> PendingRounds:
            times = None if due_times is None else due_times[rows]
            return PendingRounds(
                numbers[rows], tickets[slots[rows]], contexts[rows], known_losses, times
            )

        known = np.concatenate([known, np.ones(len(old_numbers), bool)])
        rows = np.flatnonzero(known & (due_rounds >= self.rounds))
        self.scheduled_rounds = select_rounds(rows, losses[rows]) or None
        if defer_unknown and len(rows := np.flatnonzero(~known)):
            self.deferred_rounds = select_rounds(rows, None).append_to(self.deferred_rounds)
