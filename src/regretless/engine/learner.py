"""The base class of learners: two compiled methods, and the Python methods that call them."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from typing import Any, Self

import numpy as np

from regretless import state
from regretless.arrays import Array, check_integer
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.engine.executor import NO_CONTEXTS, NO_HINTS, RoundExecutor
from regretless.engine.rounds import RoundState
from regretless.engine.views import Hint, Loss
from regretless.errors import InputError
from regretless.hints import Predictor
from regretless.jit import Part, writes_into
from regretless.losses.rows import Contexts, Rows
from regretless.state import clone, register, restore
from regretless.state.fields import DictOf, Floats, Instance, Integer, Nullable

# What is known before a decision: `Rows.get_row(t)`, whose type each learner chooses.
type Context = Any


@register(
    "engine.learner",
    domain=Instance(Domain),
    dim=Integer(equals="domain.dim"),
    ticket_size=Integer("dim"),
    trust_column=Integer(below="ticket_size").optional(),
    _round_state=Nullable(Instance(RoundState, dim="dim")).optional(),
    _open_round=DictOf(
        {
            "ticket": Floats(None),
            "hint_gradient": Floats("dim"),
            "predictor": Nullable(Instance(Predictor)),
            "contexts": Nullable(Instance(Rows)),
        }
    ).optional(),
    invariants=("_is_open_round_valid()",),
)
class Learner(Part):
    """An online learner. A subclass implements `decide` and `learn`, which run compiled.

    Args:
        domain: The feasible set of the actions.
        ticket_size: The number of values that a round passes from `decide` to `learn`. The first
            `domain.dim` of them are the action, and by default there are no others.
    """

    #: If False, the learner and its predictors receive only the values of the losses.
    uses_gradients = True
    #: The ticket column that holds the weight given to the hint, or 0 if there is none.
    trust_column = 0

    _round_state: RoundState | None = None
    _executor: RoundExecutor | None = None

    def __init__(self, domain: Domain, ticket_size: int | None = None) -> None:
        self.domain = check_domain(domain)
        self.dim = domain.dim
        self.ticket_size = check_integer(ticket_size or self.dim, "ticket_size", self.dim)

    @writes_into("ticket")
    def decide(self, context: Context, hint: Hint, ticket: Array) -> None:
        """Write the action, then any other values, into `ticket`. Do not change the state."""
        raise NotImplementedError

    def learn(self, context: Context, ticket: Array, loss: Loss) -> None:
        """Update the state. Other rounds may have been decided since `ticket` was written."""
        raise NotImplementedError

    def check_contexts(self, contexts: object, rounds: int) -> Rows | None:
        """Validate the contexts of `rounds` rounds. A learner that takes any overrides this."""
        if contexts is not None:
            raise InputError(f"{type(self).__name__} takes no context.")
        return None

    def predict(self, hint: object = None, context: object = None) -> Array:
        """Return the current round's action without learning. The last call's hint applies.

        Args:
            hint: The expected loss: a one-round stream, a gradient, a function or a predictor.
            context: Side information, for learners that take it.
        """
        executor = self._executor or self.executor
        if (
            hint is None
            and context is None
            and executor.decide_without_hint
            and executor.is_stateless_round
        ):
            executor.decide_without_hint()
            executor.hints = NO_HINTS
        else:
            executor.decide(hint, self.check_contexts(context, 1))
        return executor.action.copy()

    def update(self, loss: object, round: int | None = None) -> None:
        """Learn from a loss. If the loss is invalid, the state does not change.

        Args:
            loss: A one-round stream, a gradient at the action, or `x -> (value, gradient)`.
            round: A number that `commit` returned. By default, the current round.
        """
        executor = self._executor or self.executor
        if (
            type(loss) is np.ndarray
            and round is None
            and executor.hints
            and executor.learn_from_gradient
            and loss.shape == executor.shape
            and loss.dtype.kind == "f"
            and executor.predictor is None
            and executor.contexts is NO_CONTEXTS
        ):
            executor.loss_gradient[...] = loss
            if not executor.learn_from_gradient():
                executor.round_state.rounds += 1
                executor.hints = None
                return
        packed_loss = executor.pack_loss(loss)
        if round is not None:
            with self.transaction() as round_state:
                round_number = check_integer(round, "round", 0)
                round_state.learn_deferred_round(self, round_number, packed_loss.value)
            return
        if executor.hints is None:
            self.predict()
        # The driver validates a loss before any write, but a Python callback can fail at any point.
        needs_rollback = packed_loss.calls_python or executor.packed_learner.calls_python
        with self.transaction() if needs_rollback else nullcontext():
            executor.learn(packed_loss)

    def commit(self) -> int:
        """Close the round without its loss. Return its number, for `update(loss, round=...)`."""
        if self.executor.hints is None:
            self.predict()
        return self.executor.defer_round()

    def flush(self) -> None:
        """Learn from the last losses of a delayed run, which were not yet due when it ended."""
        with self.transaction() as round_state:
            round_state.apply_due_losses(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the learner to one file, atomically. `rg.load` reads it back."""
        state.save(self, path)

    @property
    def rounds(self) -> int:
        """The number of rounds that have been played or committed."""
        return self.round_state.rounds

    @property
    def pending(self) -> list[int]:
        """The numbers of the rounds whose losses have not been learned."""
        return sorted(int(number) for queue in self.round_state.queues for number in queue.numbers)

    @property
    def pending_contexts(self) -> list[Rows]:
        """The contexts of the pending rounds and of a loaded open round, for load invariants."""
        contexts = [queue.contexts for queue in self.round_state.queues]
        if open_round := vars(self).get("_open_round"):
            saved = open_round["contexts"]
            contexts.append(NO_CONTEXTS.value if saved is None else saved)
        return contexts

    @property
    def round_state(self) -> RoundState:
        if self._round_state is None:
            self._round_state = RoundState(self.dim)
        return self._round_state

    @property
    def executor(self) -> RoundExecutor:
        if self._executor is None:
            self._executor = RoundExecutor(self)
            if open_round := vars(self).pop("_open_round", None):
                self._executor.restore_open_round(open_round)
        return self._executor

    def discard_open_round(self) -> None:
        """Forget a decision that has been neither learned from nor committed."""
        vars(self).pop("_executor", None)
        vars(self).pop("_open_round", None)

    @contextmanager
    def transaction(self, snapshot: Self | None = None) -> Iterator[RoundState]:
        """Restore the learner to `snapshot`, by default its present state, if the block raises."""
        snapshot = snapshot or clone(self)
        try:
            yield self.round_state
        except BaseException:
            restore(self, snapshot)
            raise

    def _is_open_round_valid(self) -> bool:
        if not (open_round := vars(self).get("_open_round")):
            return True
        predictor, contexts = open_round["predictor"], open_round["contexts"]
        return (predictor is None or predictor.supports_dim(self.dim)) and (
            contexts is None or contexts.has_row_count(1)
        )

    def __getstate__(self) -> dict[str, object]:
        attributes = dict(vars(self))
        executor = attributes.pop("_executor", None)
        if executor and (open_round := executor.export_open_round()):
            attributes["_open_round"] = open_round
        return attributes

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.domain!r}, rounds={self.rounds})"


def check_dense_contexts(contexts: object, round_count: int, width: int, name: str) -> Contexts:
    """Validate contexts that consist of one vector of length `width` per round."""
    rows = contexts if isinstance(contexts, Contexts) else Contexts(contexts)
    if rows.values.shape != (round_count, width):
        expected = (round_count, width)
        raise InputError(f"{name} must have shape {expected}, not {rows.values.shape}.")
    return rows
