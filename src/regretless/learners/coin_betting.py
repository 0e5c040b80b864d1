"""Coin betting: no step size, and regret that adapts to the distance of the comparator."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, allocate_zeros, check_positive
from regretless.domains import Domain
from regretless.engine import Hint, Learner, Loss
from regretless.state import register
from regretless.state.fields import Floats, Real, Scratch
from regretless.vectors import add, add_scaled_into, copy, divide_or_zero, dot, fill, scale

#: The limit on a bet's norm, in stakes. It keeps bets finite when the losses have no minimum.
MAX_BET = 1e30


@register(
    "learners.coin_betting",
    origin=Floats("dim"),
    stake=Floats(1),
    descent_scale=Real(),
    outcome_sum=Floats("dim"),
    outcome=Scratch("dim"),
    wealth=Floats(1),
    squared_norm_sum=Floats(1),
    first_norm=Floats(1),
    max_norm=Floats(1),
    invariants=("ticket_size == 2 * dim",),
)
class CoinBetting(Learner):
    """Play the start plus a fraction of the accumulated wealth (Orabona and Pal, 2016).

    With h the largest gradient norm so far, gradients are clipped to h; s sums their negatives and
    V their squared norms. The fraction is s / (2 (h^2 + V)), clipped to the norm 1 / (2 h).
    Regret against a point at distance u is O(u sqrt(V log(u V)) + h max |bet|), and the learner is
    invariant to the scale of the losses. A bet outside the domain is projected. Hints are ignored.

    Args:
        domain: Any domain; the method is designed for unbounded ones.
        stake: The norm of the first bets. A wrong value costs only a logarithmic factor.
        start: The origin of the bets; by default the domain's centre.
    """

    def __init__(
        self, domain: Domain, stake: float = 1.0, *, start: ArrayLike | None = None
    ) -> None:
        super().__init__(domain, 2 * domain.dim)
        self.origin, self.stake = domain.start(start), np.array([check_positive(stake, "stake")])
        #: Bets include the dual averaging iterate descent_scale * stake * s / sqrt(h^2 + V).
        self.descent_scale = 0.0
        self.outcome_sum, self.outcome = allocate_zeros(self.dim), allocate_zeros(self.dim)
        self.wealth, self.squared_norm_sum, self.first_norm, self.max_norm = np.zeros((4, 1))

    def trace(self, tickets: Array) -> dict[str, Array]:
        """Return the named columns of a run's tickets. `bets` are the unprojected actions."""
        return {"actions": tickets[:, : self.dim], "bets": tickets[:, self.dim : 2 * self.dim]}

    def reset(self) -> None:
        """Return to the initial state."""
        fill(self.outcome_sum, 0.0)
        self.wealth[0] = self.squared_norm_sum[0] = self.first_norm[0] = self.max_norm[0] = 0.0

    def compute_bet_factor(self) -> float:
        """Return the factor of `outcome_sum` that gives the betting fraction."""
        max_norm, sum_norm = self.max_norm[0], math.sqrt(dot(self.outcome_sum, self.outcome_sum))
        variance = max_norm * max_norm + self.squared_norm_sum[0]
        return divide_or_zero(0.5, max(variance, max_norm * sum_norm))

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        action, bet = ticket[: self.dim], ticket[self.dim : 2 * self.dim]
        deviation = math.sqrt(self.max_norm[0] ** 2 + self.squared_norm_sum[0])
        factor = self.wealth[0] * self.compute_bet_factor()
        factor += divide_or_zero(self.descent_scale * self.stake[0], deviation)
        add_scaled_into(self.origin, factor, self.outcome_sum, bet)
        copy(bet, action)
        self.domain.project_into(action)

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        outcome = self.outcome
        # Remove the gradient component that would move the bet further outside the domain. The
        # regret on the result bounds the true regret (Cutkosky, 2020).
        add_scaled_into(ticket[self.dim :], -1.0, ticket, outcome)
        outward_part = max(-dot(outcome, loss.gradient), 0.0)
        scale(outcome, divide_or_zero(outward_part, dot(outcome, outcome)))
        add(outcome, 1.0, loss.gradient)
        norm = math.sqrt(dot(outcome, outcome))
        if self.max_norm[0] == 0.0:
            self.first_norm[0] = self.max_norm[0] = norm
            self.wealth[0] = self.stake[0] * norm
        clipped_norm = min(norm, self.max_norm[0])
        scale(outcome, -divide_or_zero(clipped_norm, norm))
        self.wealth[0] *= 1.0 + self.compute_bet_factor() * dot(outcome, self.outcome_sum)
        self.wealth[0] = min(self.wealth[0], MAX_BET * self.stake[0] * self.max_norm[0])
        add(self.outcome_sum, 1.0, outcome)
        self.squared_norm_sum[0] += clipped_norm * clipped_norm
        self.max_norm[0] = max(self.max_norm[0], norm)
