"""The compiled loop. Single rounds, batches, delayed rounds and replays all run through `play`."""

from typing import TYPE_CHECKING

import numpy as np

from regretless.arrays import MAGNITUDE_LIMIT, Array, allocate_zeros
from regretless.engine.views import Hint, Loss
from regretless.jit import Part, inline
from regretless.state import register
from regretless.state.fields import Floats, Integers, Scratch
from regretless.vectors import add, copy, fill

if TYPE_CHECKING:
    from regretless.engine.learner import Learner
    from regretless.hints import Hints
    from regretless.losses import Stream
    from regretless.losses.rows import Rows

# Event flags. The operations of one event run in this order.
DECIDE = 1  # Choose the action and fill the ticket.
DEFER = 2  # The loss arrives later: add the round's hint gradient to the pending sum.
SCORE = 4  # Evaluate and validate the loss.
RELEASE = 8  # The deferred loss has arrived: subtract the hint gradient from the pending sum.
LEARN = 16

# `play` returns `STATUS_COUNT * row + status`.
STATUS_COUNT = 3
STATUS_OK, INVALID_HINT, INVALID_LOSS = range(STATUS_COUNT)


@register(
    "engine.pending_hint_sum",
    total=Floats(None),
    count=Integers(1, minimum=0),
    gradient=Scratch("len(total)"),
    hint_error=Scratch(1, dtype=np.bool_),
)
class PendingHintSum(Part):
    """The sum of the hint gradients of the rounds whose losses have not arrived.

    Attributes:
        count: The number of those rounds.
        gradient: The driver's buffer for the current loss gradient.
        hint_error: Set by `Hint.evaluate` when a hint is not finite.
    """

    def __init__(self, dim: int) -> None:
        self.total = np.zeros(dim)
        self.count = np.zeros(1, np.int64)
        self.gradient = allocate_zeros(dim)
        self.hint_error = np.zeros(1, np.bool_)


class Plan(Part):
    """The events that one driver call executes, and its output arrays.

    Args:
        tickets: A row for each round in flight: the learner's ticket, the hint gradient, and the
            hint source's record.
        losses: Receives the loss of each new row.
        outputs: Receives ticket columns of each new row, starting at `first_column`.
        events: Rows of (start row, stop row, index into `tickets`, flags).

    Attributes:
        event_range: The start and stop index of the events to execute. Initially all of them.
        single_event_flags: The flags of the only event, if it uses ticket 0, and otherwise 0. A
            specialised entry point treats them as constants.
    """

    def __init__(
        self, tickets: Array, losses: Array, outputs: Array, events: Array, first_column: int = 0
    ) -> None:
        self.tickets, self.losses, self.outputs, self.events = tickets, losses, outputs, events
        self.first_column = first_column
        self.event_range = np.array([0, len(events)], np.int64)
        self.single_event_flags = int(events[0, 3]) if len(events) == 1 and not events[0, 2] else 0


def make_sequential_event(row_count: int, flags: int) -> Array:
    """Return the single event that applies `flags` to each of `row_count` rows, on ticket 0."""
    return np.array([[0, row_count, 0, flags]], np.int64)


def play(
    learner: Learner,
    pending: PendingHintSum,
    contexts: Rows,
    hints: Hints,
    losses: Stream,
    plan: Plan,
) -> int:
    """Execute a plan. Return 0, or the encoded row and status of the first invalid input."""
    dim, ticket_size, events = learner.dim, learner.ticket_size, plan.events
    for i in range(plan.event_range[0], plan.event_range[1]):
        slot = plan.tickets[0 if plan.single_event_flags else events[i, 2]]
        flags = plan.single_event_flags or events[i, 3]
        ticket, action = slot[:ticket_size], slot[:dim]
        hint_gradient, record = slot[ticket_size:][:dim], slot[ticket_size + dim :]
        for t in range(max(events[i, 0], 0), events[i, 1]):
            context = contexts.get_row(t)
            if flags & (DECIDE | DEFER):
                pending_sum = pending.total[: dim if pending.count[0] else 0]
                hint = Hint(hints, t, pending_sum, pending.hint_error)
                if flags & DECIDE:
                    learner.decide(context, hint, ticket)
                    hints.write_record(t, action, record)
                if flags & DEFER:
                    is_usable = learner.uses_gradients or not hints.repeats_past
                    _add_pending_hint(pending, hint, action, hint_gradient, is_usable)
                if hints.given and pending.hint_error[0]:
                    pending.hint_error[0] = False
                    return STATUS_COUNT * t + INVALID_HINT
            if flags & SCORE:
                value, gradient, square = losses.evaluate_with_norm(t, action, pending.gradient)
                if not learner.uses_gradients:
                    gradient, square = gradient[:0], 0.0
                if not (abs(value) + square < MAGNITUDE_LIMIT and losses.is_valid_round(t, action)):
                    return STATUS_COUNT * t + INVALID_LOSS
                if flags & RELEASE:
                    _remove_pending_hint(pending, hint_gradient)
                if flags & LEARN:
                    learner.learn(context, ticket, Loss(losses, t, value, gradient))
                    hints.observe(t, record, gradient)
                if t < len(plan.losses):
                    plan.losses[t] = value
            if plan.outputs.shape[1] and t < len(plan.outputs):
                copy(slot[plan.first_column :], plan.outputs[t])
    return STATUS_OK


@inline
def _add_pending_hint(
    pending: PendingHintSum, hint: Hint, action: Array, hint_gradient: Array, is_usable: bool
) -> None:
    fill(hint_gradient, 0.0)
    if is_usable:
        hint.evaluate(action, hint_gradient)
    if not pending.hint_error[0]:
        add(pending.total, 1.0, hint_gradient)
        pending.count[0] += 1


@inline
def _remove_pending_hint(pending: PendingHintSum, hint_gradient: Array) -> None:
    add(pending.total, -1.0, hint_gradient)
    pending.count[0] -= 1
    if not pending.count[0]:
        fill(pending.total, 0.0)  # Discard the accumulated rounding error.
