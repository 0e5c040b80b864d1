"""Sword++: dynamic regret that adapts to the variation of the gradients."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless import rules
from regretless.arrays import Array, allocate_zeros, check_integer, check_positive
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.engine import Hint, LinearSource, Loss
from regretless.learners.ensemble import Ensemble
from regretless.learners.mirror import MirrorDescent
from regretless.state import register
from regretless.state.fields import Floats, Real, Scratch
from regretless.vectors import copy, dot, get_row, squared_distance


@register(
    "learners.sword_pp",
    movement_cost=Real(),
    last_action=Floats("dim"),
    last_member_actions=Floats("len(members) * dim"),
    hint_gradient=Scratch("dim"),
)
class SwordPP(Ensemble):
    """Optimistic gradient descent at many step sizes, on one gradient a round (Zhao et al., 2024).

    Optimistic Hedge combines the members, and penalises each by 2 L times its squared movement.
    That stabilises the mean, so regret against a path of length P is O(sqrt((1 + P + V)(1 + P)))
    for gradient variation V. The default hint is the previous gradient.

    Args:
        domain: A bounded set, of diameter D.
        horizon: The number of rounds T that it is tuned for.
        lipschitz: A bound G on the gradient norms.
        smoothness: A Lipschitz constant L of the gradients. No step exceeds 1 / (8 L).
        start: The first point; by default the domain's centre.
    """

    members: list[MirrorDescent]  # type: ignore[assignment]

    def __init__(
        self,
        domain: Domain,
        horizon: int,
        lipschitz: float,
        smoothness: float = 1.0,
        *,
        start: ArrayLike | None = None,
    ) -> None:
        diameter = check_domain(domain, "SwordPP").diameter or 1.0
        lipschitz = check_positive(lipschitz, "lipschitz")
        min_step = diameter / lipschitz / math.sqrt(8 * check_integer(horizon, "horizon"))
        max_step = 1 / (8 * check_positive(smoothness, "smoothness"))
        count = max(math.ceil(math.log2(max_step / min_step)), 0) + 1
        members = [
            MirrorDescent(domain, step_size, geometry="euclidean", start=start)
            for step_size in np.minimum(min_step * 2.0 ** np.arange(count), max_step)
        ]
        rule = rules.Hedge(count, most_rate=max_step / diameter**2)
        super().__init__(members, rule, shared_gradient=True)
        self.movement_cost, self.last_action = 2.0 * smoothness, domain.start(start)
        self.last_member_actions = np.tile(self.last_action, count)
        self.hint_gradient = allocate_zeros(self.dim)

    def trace(self, tickets: Array) -> dict[str, Array]:
        """Return the named columns of a run's tickets. All members share one hint."""
        first_member = self.members[0].trace(self.get_member_ticket(tickets.T, 0).T)
        return super().trace(tickets) | {"hint_gradients": first_member["hint_gradients"]}

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        if hint.given:
            hint.evaluate(self.last_action, self.hint_gradient)
        else:
            copy(self.gradient, self.hint_gradient)
        linear_hint = Hint(
            LinearSource(self.hint_gradient), hint.t, hint.pending_hints, hint.error_flag
        )
        for i in range(len(self.members)):
            member_ticket = self.get_member_ticket(ticket, i)
            self.members[i].decide(context, linear_hint, member_ticket)
            value = dot(self.hint_gradient, member_ticket)
            self.get_predicted_losses(ticket)[i] = value + self.compute_penalty(ticket, i)
        self.combine_members(ticket)

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        self.update_members(context, ticket, loss)
        for i in range(len(self.members)):
            copy(self.get_member_ticket(ticket, i), get_row(self.last_member_actions, i, self.dim))
        copy(loss.gradient, self.gradient)
        copy(ticket, self.last_action)

    def compute_penalty(self, ticket: Array, i: int) -> float:
        last_action = get_row(self.last_member_actions, i, self.dim)
        return self.movement_cost * squared_distance(last_action, self.get_member_ticket(ticket, i))
