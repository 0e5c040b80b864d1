"""Replay a run, to obtain the ticket columns that were not recorded the first time."""

import numpy as np

from regretless.arrays import Array
from regretless.engine import Learner
from regretless.engine.replay import Replay
from regretless.errors import InputError
from regretless.hints import Predictor
from regretless.state import clone

type Trace = dict[str, Array]

_CHANGED_MESSAGE = (
    "The run no longer gives the losses that it recorded. An array of losses or hints was changed "
    "after the run, or a function answers differently the second time. Pass rg.run a copy."
)


def replay_run(replay: Replay, losses: Array, learner: Learner, column_count: int = 0) -> Array:
    """Advance `learner` through a replay, and return the first columns of its tickets.

    Raises `InputError` unless the replay gives the same `losses`.
    """
    try:
        record = replay.play(learner, column_count)
    except (InputError, LookupError, StopIteration) as error:  # A function may be exhausted.
        raise InputError(_CHANGED_MESSAGE) from error
    check_same_losses(record.losses, losses)
    return record.ticket_columns


def trace_run(replay: Replay, losses: Array) -> tuple[Trace, Learner]:
    """Return the named ticket columns of a replay, and the learner after its last round.

    In a delayed run, `pending_hints` holds the hint gradient that stood in for each round's
    gradient until that arrived.
    """
    learner = clone(replay.start)
    if hasattr(learner, "enable_tracing"):
        learner.enable_tracing()
    size, dim = learner.ticket_size, learner.dim
    tickets = replay_run(replay, losses, learner, size + dim * (not replay.schedule.is_immediate))
    trace = {"actions": tickets[:, :dim], "pending_hints": tickets[:, size:]}
    if hasattr(learner, "trace") and len(losses):
        trace |= learner.trace(tickets[:, :size])
    # Without hints, FTRL supplies its own, and mirror descent may leave those columns unwritten.
    has_own_hints = "hint_gradients" in trace and "anchors" not in trace
    if type(replay.predictor) is Predictor and not has_own_hints:
        trace["hint_gradients"] = np.zeros_like(trace["actions"])
    return trace, learner


def check_same_losses(values: Array, losses: Array, message: str = _CHANGED_MESSAGE) -> None:
    """Raise `InputError` unless `values` equal `losses` up to rounding."""
    if not np.abs(values - losses).max(initial=0) <= 1e-10 * np.abs(losses).max(initial=0):
        raise InputError(message)
