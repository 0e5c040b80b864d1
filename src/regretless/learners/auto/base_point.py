"""Domain-specific corrections of the pool's point, from which the hint step then starts."""

import math

import numpy as np

from regretless import rules
from regretless.arrays import Array, allocate_zeros
from regretless.engine import Loss
from regretless.jit import Part, noinline
from regretless.learners.auto.pool import Pool
from regretless.learners.auto.scales import ScaleEstimator
from regretless.state import register
from regretless.state.fields import Derived, Floats, Instance, Scratch
from regretless.vectors import combine_rows, copy, dot, find_max, find_max_abs, find_min, get_row

#: The most rounds for which a warm-up holds the start after its last restart.
WARM_UP_ROUNDS = 8
#: The fewest such rounds, unless the gradient at the pool's point is much the smaller.
MIN_TEST_ROUNDS = 3
#: The factor by which the gradient norm must grow to restart a warm-up.
RESTART_RATIO = 4.0


@register(
    "learners.base_point",
    scales=Instance(ScaleEstimator),
    dim=Derived("scales.dim"),
    ticket_size=Derived("dim"),
)
class BasePoint(Part):
    """Selects the base point, which starts its ticket. This class takes the pool's point."""

    def __init__(self, scales: ScaleEstimator) -> None:
        self.scales, self.dim, self.ticket_size = scales, scales.dim, scales.dim

    def decide(self, pool_point: Array, ticket: Array) -> None:
        copy(pool_point, ticket[: self.dim])

    def learn(self, pool_point: Array, ticket: Array, loss: Loss) -> bool:
        """Learn from a loss, and return whether the caller must discard all that it has learned."""
        return False

    def restart(self, pool: Pool, pool_ticket: Array) -> None:
        """Reset the pool, after `learn` has requested it. Only subclasses request it."""


@register(
    "learners.expert_mixture",
    ada_hedge=Instance(rules.AdaHedge),
    fixed_share=Instance(rules.FixedShare),
    rule=Instance(rules.AdaHedge),
    ticket_size=Derived("4 * dim + 3"),
    member_losses=Scratch(3),
    gradient=Scratch("dim"),
    invariants=(
        "len(ada_hedge.prior) == len(fixed_share.prior) == scales.dim",
        "len(rule.prior) == 3",
    ),
)
class ExpertMixture(BasePoint):
    """On a simplex, a weighted mean of the pool's point, AdaHedge and fixed share.

    The regret of those two grows with log(dim), and that of Euclidean steps with sqrt(dim).

    A ticket is the mean, the three weights and the three actions.
    """

    def __init__(self, scales: ScaleEstimator) -> None:
        super().__init__(scales)
        prior = np.maximum(scales.origin, 1e-3 / self.dim)
        self.ada_hedge, self.fixed_share = rules.AdaHedge(prior), rules.FixedShare(prior)
        self.rule = rules.AdaHedge([1.0, 32.0, 4.0])
        self.ticket_size = 4 * self.dim + 3
        self.member_losses, self.gradient = np.zeros(3), allocate_zeros(self.dim)

    @noinline
    def decide(self, pool_point: Array, ticket: Array) -> None:
        d, empty = self.dim, ticket[:0]
        weights, actions = ticket[d : d + 3], ticket[d + 3 :]
        copy(pool_point, get_row(actions, 0, d))
        self.ada_hedge.write_weights(empty, empty, get_row(actions, 1, d))
        self.fixed_share.write_weights(empty, empty, get_row(actions, 2, d))
        self.rule.write_weights(empty, empty, weights)
        combine_rows(weights, actions, ticket[:d])

    @noinline
    def learn(self, pool_point: Array, ticket: Array, loss: Loss) -> bool:
        d, empty, actions = self.dim, ticket[:0], ticket[self.dim + 3 :]
        self.member_losses[0] = loss.evaluate(pool_point, self.gradient)
        self.member_losses[1] = loss.evaluate(get_row(actions, 1, d), self.gradient)
        self.ada_hedge.update(empty, empty, get_row(actions, 1, d), self.gradient)
        self.member_losses[2] = loss.evaluate(get_row(actions, 2, d), self.gradient)
        self.fixed_share.update(empty, empty, get_row(actions, 2, d), self.gradient)
        # Equal actions differ by rounding, and AdaHedge would follow that noise at its first rate.
        loss_range = find_max(self.member_losses) - find_min(self.member_losses)
        if loss_range > 1e-12 * find_max_abs(self.gradient):
            self.rule.update(empty, empty, ticket[d : d + 3], self.member_losses)
        return False


@register(
    "learners.warm_up",
    remaining_rounds=Floats(1),
    max_norm=Floats(1),
    total_gain=Floats(1),
    gradient=Scratch("dim"),
)
class WarmUp(BasePoint):
    """On an unbounded domain, hold the start until later losses confirm the distance scale.

    The first loss sets that scale, and an atypical one can overstate it by any factor. The pool
    learns meanwhile, and its point is used once it has lost less than the start. A much larger
    gradient at the start shows that the earlier losses were atypical, and restarts the pool.
    """

    def __init__(self, scales: ScaleEstimator) -> None:
        super().__init__(scales)
        self.remaining_rounds = np.full(1, float(WARM_UP_ROUNDS))
        self.max_norm, self.total_gain = np.zeros((2, 1))
        self.gradient = allocate_zeros(self.dim)

    def restart(self, pool: Pool, pool_ticket: Array) -> None:
        pool.reset(pool_ticket)

    def is_active(self) -> bool:
        # Without curvature the scale is 1, whatever the losses.
        return self.remaining_rounds[0] > 0.0 and self.scales.mean_curvature[0] > 0.0

    def decide(self, pool_point: Array, ticket: Array) -> None:
        copy(self.scales.origin if self.is_active() else pool_point, ticket[: self.dim])

    @noinline
    def learn(self, pool_point: Array, ticket: Array, loss: Loss) -> bool:
        if self.max_norm[0] > 0.0 and not self.is_active():
            self.remaining_rounds[0] = 0.0
        if self.remaining_rounds[0] <= 0.0:
            return False
        self.total_gain[0] -= loss.evaluate(pool_point, self.gradient)
        pool_norm = math.sqrt(dot(self.gradient, self.gradient))
        self.total_gain[0] += loss.evaluate(self.scales.origin, self.gradient)
        norm, earlier_norm = math.sqrt(dot(self.gradient, self.gradient)), self.max_norm[0]
        self.max_norm[0] = max(earlier_norm, norm)
        if norm > RESTART_RATIO * earlier_norm:
            self.remaining_rounds[0], self.total_gain[0] = WARM_UP_ROUNDS, 0.0
            return earlier_norm > 0.0
        if earlier_norm > 0.0:
            self.remaining_rounds[0] -= 1.0
        is_long_enough = self.remaining_rounds[0] <= WARM_UP_ROUNDS - MIN_TEST_ROUNDS
        if self.total_gain[0] > 0.0 and (is_long_enough or RESTART_RATIO * pool_norm < norm):
            self.remaining_rounds[0] = 0.0
        return False
