"""Optimistic descent in a norm that is learned from the gradients."""

from numpy.typing import ArrayLike

from regretless.arrays import Array, allocate_zeros
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.engine import Hint, Learner, Loss
from regretless.state import register
from regretless.state.fields import Floats, Scratch
from regretless.vectors import add, copy, fill


@register(
    "learners.preconditioned",
    anchor=Floats("dim"),
    direction=Scratch("dim"),
    invariants=("ticket_size == 2 * dim",),
)
class Preconditioned(Learner):
    """Play a step from the anchor against the hint; then move the anchor against the gradient.

    Subclasses implement `update_norm` and `descend`.
    """

    def __init__(self, domain: Domain, start: ArrayLike | None) -> None:
        super().__init__(domain, 2 * check_domain(domain).dim)
        self.anchor, self.direction = domain.start(start), allocate_zeros(self.dim)

    def update_norm(self, gradient: Array, hint_gradient: Array) -> None:
        """Update the preconditioner with a round's gradient and hint."""
        raise NotImplementedError

    def descend(self, direction: Array, x: Array) -> None:
        """Step from `x` against `direction` and project, both in the learned norm."""
        raise NotImplementedError

    def trace(self, tickets: Array) -> dict[str, Array]:
        """Return the named columns of a run's tickets."""
        d = self.dim
        return {"actions": tickets[:, :d], "hint_gradients": tickets[:, d : 2 * d]}

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        action, hint_gradient = ticket[: self.dim], ticket[self.dim : 2 * self.dim]
        copy(self.anchor, action)
        if hint.given:
            hint.evaluate(self.anchor, hint_gradient)
            copy(hint_gradient, self.direction)
            if len(hint.pending_hints):
                add(self.direction, 1.0, hint.pending_hints)
            self.descend(self.direction, action)
        else:
            fill(hint_gradient, 0.0)

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        self.update_norm(loss.gradient, ticket[self.dim : 2 * self.dim])
        self.descend(loss.gradient, self.anchor)
