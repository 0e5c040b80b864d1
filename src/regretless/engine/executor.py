"""Execute single rounds from Python, through driver calls that are bound once."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from regretless.arrays import Array, to_float_array
from regretless.engine.driver import DECIDE, DEFER, LEARN, SCORE, Plan, make_sequential_event, play
from regretless.engine.pending import NoContexts, PendingRounds
from regretless.engine.rounds import RoundError, make_round_error
from regretless.errors import InputError
from regretless.hints import as_predictor
from regretless.hints.base import Hints, Predictor, Span, Streamed
from regretless.jit import Packed, bind
from regretless.losses import Functions, Linear, Stream
from regretless.losses.rows import Rows

if TYPE_CHECKING:
    from regretless.engine.learner import Learner

NO_HINTS, NO_CONTEXTS = Packed(Hints()), Packed(NoContexts())

type DriverCall = Callable[[], int]


class OpenRound(TypedDict):
    """The saved form of a round that is decided, but neither learned nor committed."""

    ticket: Array
    hint_gradient: Array
    predictor: Predictor | None
    contexts: Rows | None


class RoundExecutor:
    """The current round of a learner, and the buffers that pass its inputs to compiled code.

    A gradient vector is copied into a buffer that is already packed, which is the fastest path.
    A job supplies its own `ticket` buffer, and calls `bind_steps` on its own inputs.

    Attributes:
        hints: The hints with which the current round was decided, or None if it is undecided.
        decide_without_hint: A bound call for a round with no hint and no context, once used.
        decide_with_gradient: The same for a hint in `hint_gradient`.
        learn_from_gradient: The same for a loss in `loss_gradient`.
    """

    def __init__(self, learner: Learner, ticket: Array | None = None) -> None:
        self.learner, self.round_state = learner, learner.round_state
        self.shape, self.ticket_size = (learner.dim,), learner.ticket_size
        self.loss_gradient, self.hint_gradient = np.zeros(self.shape), np.zeros(self.shape)
        self.gradient_loss = Packed(Linear(self.loss_gradient))
        self.gradient_hint = Packed(Streamed(Linear(self.hint_gradient)))
        self.pending_hints = Packed(self.round_state.pending_hints)
        self.hints: Packed | None = None
        self.predictor: Predictor | None = None
        self.contexts = NO_CONTEXTS
        self._set_ticket(np.zeros(self.ticket_size + learner.dim) if ticket is None else ticket)

    def resize_ticket(self, record_size: int) -> None:
        """Extend the ticket so that it holds a hint record of `record_size` numbers."""
        width = self.ticket_size + self.learner.dim + record_size
        if width > len(self.ticket):
            self._set_ticket(np.concatenate([self.ticket, np.zeros(width - len(self.ticket))]))

    def _set_ticket(self, ticket: Array) -> None:
        self.ticket, self.action = ticket, ticket[: self.learner.dim]
        self._plans: dict[tuple[int, ...], Packed] = {}
        self.invalidate_bindings()

    def invalidate_bindings(self) -> None:
        """Drop everything that refers to the learner's old attribute values.

        `Part.__setattr__` calls this. The current round stays open unless its size changed.
        """
        self._packed_learner: Packed | None = None
        self.decide_without_hint: DriverCall | None = None
        self.decide_with_gradient: DriverCall | None = None
        self.learn_from_gradient: DriverCall | None = None
        if (self.learner.dim, self.learner.ticket_size) != (*self.shape, self.ticket_size):
            self.learner.discard_open_round()

    @property
    def packed_learner(self) -> Packed:
        if self._packed_learner is None:
            self._packed_learner = Packed(self.learner, on_change=self.invalidate_bindings)
        return self._packed_learner

    @property
    def is_stateless_round(self) -> bool:
        """Whether the current round has neither a predictor nor a context."""
        return self.predictor is None and self.contexts is NO_CONTEXTS

    def decide(self, hint: object, contexts: Rows | None) -> None:
        """Decide the current round. If `hint` is invalid, an earlier decision is kept."""
        packed_contexts = NO_CONTEXTS if contexts is None else Packed(contexts)
        old_ticket, old_gradient = self.ticket.copy(), self.hint_gradient.copy()
        hints, predictor = self._pack_hint(hint)
        try:
            self._raise_on_error(self._bind_decision(packed_contexts, hints)(), hints)
        except BaseException:
            self.ticket[: len(old_ticket)], self.hint_gradient[:] = old_ticket, old_gradient
            raise
        self.hints, self.predictor, self.contexts = hints, predictor, packed_contexts

    def learn(self, loss: Packed) -> None:
        """Learn from the current round, which must be decided."""
        predictor, hints = self.predictor, NO_HINTS
        if predictor:
            span = Span(self.learner.dim, self.round_state.rounds + 1, 0, 0, loss.value)
            hints = Packed(predictor.attach(span))
        driver_call = self.bind_steps((SCORE | LEARN,), self.contexts, hints, loss)
        is_reusable = self.is_stateless_round and not self.packed_learner.calls_python
        if loss is self.gradient_loss and is_reusable:
            self.learn_from_gradient = driver_call
        self._raise_on_error(driver_call(), hints, loss)
        if predictor:
            predictor.detach(hints.value, span)
        self._close_round()

    def defer_round(self) -> int:
        """Move the current round to the deferred rounds, and return its number."""
        round_number, hints = self.round_state.rounds, self.hints or NO_HINTS
        contexts = self.contexts.value[np.zeros(1, np.int64)]
        current = PendingRounds(np.array([round_number]), self.ticket[None].copy(), contexts)
        deferred = current.append_to(self.round_state.deferred_rounds)
        status = self.bind_steps((DEFER,), self.contexts, hints, self.gradient_loss)()
        self._raise_on_error(status, hints)
        deferred.tickets[-1, : len(self.ticket)] = self.ticket  # It now has the hint gradient.
        self.round_state.deferred_rounds = deferred
        self._close_round()
        return round_number

    def pack_loss(self, loss: object) -> Packed:
        """Pack a one-round stream, a function or a gradient vector."""
        if isinstance(loss, Stream):
            return Packed(self._check_stream(loss, "loss"))
        if callable(loss):
            return Packed(Functions([loss], self.learner.dim))
        self.loss_gradient[:] = self._check_vector(loss, "gradient")
        return self.gradient_loss

    def export_open_round(self) -> OpenRound | None:
        """Return the current round in its saved form, or None if it is undecided."""
        if self.hints is None:
            return None
        hint_gradient = np.zeros(self.shape)
        if self.hints.value.given:
            bind(_evaluate_hint, self.hints, self.action, hint_gradient)()
        return {
            "ticket": self.ticket.copy(),
            "hint_gradient": hint_gradient,
            "predictor": self.predictor,
            "contexts": None if self.contexts is NO_CONTEXTS else self.contexts.value,
        }

    def restore_open_round(self, saved: OpenRound) -> None:
        """Make the result of `export_open_round` the current round."""
        ticket = saved["ticket"]
        self.resize_ticket(len(ticket) - len(self.ticket))
        self.ticket[: len(ticket)], self.hint_gradient[:] = ticket, saved["hint_gradient"]
        self.hints, self.predictor = self.gradient_hint, saved["predictor"]
        self.contexts = NO_CONTEXTS if saved["contexts"] is None else Packed(saved["contexts"])
        if self.predictor:
            span = Span(self.learner.dim, self.round_state.rounds + 1, 0, 0, None)
            self.resize_ticket(self.predictor.attach(span).record_size)

    def _pack_hint(self, hint: object) -> tuple[Packed, Predictor | None]:
        if hint is None:
            return NO_HINTS, None
        if isinstance(hint, Stream):
            return Packed(Streamed(self._check_stream(hint, "hint"))), None
        if isinstance(hint, Predictor) or callable(hint):
            predictor = self.round_state.resume_predictor(as_predictor(hint, self.learner.dim))
            hints = predictor.attach(Span(self.learner.dim, self.round_state.rounds, 0, 1, None))
            self.resize_ticket(hints.record_size)
            return Packed(hints), predictor
        self.hint_gradient[:] = self._check_vector(hint, "hint")
        return self.gradient_hint, None

    def bind_steps(
        self, steps: tuple[int, ...], contexts: Packed, hints: Packed, loss: Packed
    ) -> DriverCall:
        """Return a call that takes the ticket through each of `steps`, on row 0 of the inputs."""
        if steps not in self._plans:
            events = np.vstack([make_sequential_event(1, flags) for flags in steps])
            plan = Plan(self.ticket[None], np.zeros(0), np.zeros((0, 0)), events)
            self._plans[steps] = Packed(plan)
        state = self.packed_learner, self.pending_hints
        return bind(play, *state, contexts, hints, loss, self._plans[steps])

    def _bind_decision(self, contexts: Packed, hints: Packed) -> DriverCall:
        has_gradient_hint = contexts is NO_CONTEXTS and hints is self.gradient_hint
        if has_gradient_hint and self.decide_with_gradient:
            return self.decide_with_gradient
        driver_call = self.bind_steps((DECIDE,), contexts, hints, self.gradient_loss)
        if has_gradient_hint:
            self.decide_with_gradient = driver_call
        elif contexts is NO_CONTEXTS and hints is NO_HINTS and not self.packed_learner.calls_python:
            self.decide_without_hint = driver_call
        return driver_call

    def _raise_on_error(self, status: int, hints: Packed, loss: Packed | None = None) -> None:
        if status:
            stream = (loss or self.gradient_loss).value
            raise make_round_error(status, hints.value, stream, self.round_state.rounds)

    def _close_round(self) -> None:
        self.round_state.rounds += 1
        self.round_state.predictor = self.predictor or self.round_state.predictor
        self.hints, self.predictor, self.contexts = None, None, NO_CONTEXTS

    def _check_vector(self, values: object, name: str) -> Array:
        array = to_float_array(values, f"The {name}")
        if array.shape != self.shape:
            cause = f"its {name} has shape {array.shape}, but the domain needs {self.shape}"
            raise RoundError(self.round_state.rounds, -1, cause)
        return array

    def _check_stream(self, stream: Stream, name: str) -> Stream:
        if stream.dim != self.learner.dim:
            cause = f"its {name} has {stream.dim} dimensions, but the domain has {self.learner.dim}"
            raise RoundError(self.round_state.rounds, -1, cause)
        if len(stream) != 1:
            raise InputError(
                f"A round takes one {name}, not {len(stream)}. Pass stream[t], or use rg.run."
            )
        return stream


def _evaluate_hint(hints: Hints, action: Array, gradient: Array) -> None:
    hints.evaluate(0, action, gradient)
