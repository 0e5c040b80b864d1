"""One round's hint and loss, as a learner's compiled methods receive them."""

from dataclasses import dataclass
from typing import Any

from regretless.arrays import Array
from regretless.jit import View
from regretless.losses.penalties import NoPenalty, ProximalTerm
from regretless.vectors import copy, dot, fill, is_within_limit


@dataclass
class Hint(View):
    """The loss that the learner is told to expect.

    Attributes:
        source: A `Hints` part, or a view with the same compiled methods and constants.
        pending_hints: The sum of the hint gradients of the earlier rounds whose losses have not
            arrived; empty if there are none. An optimistic learner adds it to this hint's gradient.
        error_flag: A one-element flag, set when the hint is not finite or is too large.
    """

    source: Any
    t: int
    pending_hints: Array
    error_flag: Array

    @property
    def given(self) -> bool:
        """Whether there is a hint. This is a compile-time constant, so testing it is free."""
        return self.source.given

    def evaluate(self, x: Array, gradient: Array) -> float:
        """Return the hint's value at `x`, and write its gradient into `gradient`."""
        value = self.source.evaluate(self.t, x, gradient)
        if self.source.is_validated or is_within_limit(value, gradient):
            return value
        self.error_flag[0] = True
        fill(gradient, 0.0)
        return 0.0

    def penalty(self) -> ProximalTerm:
        """Return the hint's non-smooth term, which `evaluate` includes."""
        return self.source.penalty(self.t)


@dataclass
class Loss(View):
    """The loss that the learner has incurred.

    Attributes:
        stream: A `Stream`, or a view with the same compiled methods.
        value: The loss of the action played.
        gradient: Its gradient at that action. It is read-only.
    """

    stream: Any
    t: int
    value: float
    gradient: Array

    def evaluate(self, x: Array, gradient: Array) -> float:
        """Return the loss at `x`, and write its gradient into `gradient`.

        If the loss at `x` is not finite, return the action's loss and write a zero gradient.
        """
        value = self.stream.evaluate(self.t, x, gradient)
        if is_within_limit(value, gradient):
            return value
        fill(gradient, 0.0)
        return self.value

    def penalty(self) -> ProximalTerm:
        """Return the loss's non-smooth term, which `value` and `gradient` include."""
        return self.stream.penalty(self.t)

    def at(self, x: Array, gradient: Array) -> Loss:
        """Return this loss for an ensemble member that played `x`. `gradient` is its buffer."""
        return Loss(self.stream, self.t, self.evaluate(x, gradient), gradient)


@dataclass
class LinearSource(View):
    """The function <coefficients, x> in every round, as the source of a `Loss` or a `Hint`."""

    coefficients: Array

    given = is_validated = True
    repeats_past = False

    def penalty(self, t: int) -> ProximalTerm:
        return NoPenalty(t)

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        copy(self.coefficients, gradient)
        return dot(self.coefficients, x)
