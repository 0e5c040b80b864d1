"""Optimistic follow-the-leader, for losses whose means are strongly convex."""

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, allocate_zeros, check_positive
from regretless.domains import Domain
from regretless.engine import Hint, Learner, Loss
from regretless.state import register
from regretless.state.fields import Floats, Real
from regretless.vectors import add, add_scaled_into, copy, scale, squared_distance


@register(
    "learners.optimistic_ftl",
    convexity=Real(),
    last_action=Floats("dim"),
    minimiser_sum=Floats("dim"),
    last_gradient=Floats("dim"),
    update_count=Floats(1),
    invariants=("ticket_size == 2 * dim + 1",),
)
class OptimisticFTL(Learner):
    """Follow the leader of the surrogates <g_t, x - x_t> + (convexity / 2) |x - x_t|^2.

    The default hint is the previous gradient. With v_t the squared hint error, regret on the
    surrogates is at most sum v_t / (2 convexity t) (Sachs et al., 2022).
    """

    def __init__(
        self, domain: Domain, convexity: float = 1.0, *, start: ArrayLike | None = None
    ) -> None:
        super().__init__(domain, 2 * domain.dim + 1)
        self.convexity = check_positive(convexity, "convexity")
        self.last_action = domain.start(start)
        #: The sum of the surrogates' unconstrained minimisers.
        self.minimiser_sum = allocate_zeros(self.dim)
        self.last_gradient, self.update_count = allocate_zeros(self.dim), np.zeros(1)

    def trace(self, tickets: Array) -> dict[str, Array]:
        """Return the named columns of a run's tickets."""
        d = self.dim
        columns = tickets[:, :d], tickets[:, d : 2 * d], tickets[:, 2 * d]
        return dict(zip(("actions", "hint_gradients", "errors"), columns))

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        action, hint_gradient = ticket[: self.dim], ticket[self.dim : 2 * self.dim]
        if hint.given:
            hint.evaluate(self.last_action, hint_gradient)
        if not hint.given or self.update_count[0] == 0.0:
            copy(self.last_gradient, hint_gradient)
        if self.update_count[0] == 0.0:
            copy(self.last_action, action)
            return
        add_scaled_into(self.minimiser_sum, -1.0 / self.convexity, hint_gradient, action)
        if len(hint.pending_hints):
            add(action, -1.0 / self.convexity, hint.pending_hints)
        scale(action, 1.0 / self.update_count[0])
        self.domain.project_into(action)

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        ticket[2 * self.dim] = squared_distance(loss.gradient, ticket[self.dim :])
        add(self.minimiser_sum, 1.0, ticket)
        add(self.minimiser_sum, -1.0 / self.convexity, loss.gradient)
        copy(loss.gradient, self.last_gradient)
        copy(ticket, self.last_action)
        self.update_count[0] += 1.0
