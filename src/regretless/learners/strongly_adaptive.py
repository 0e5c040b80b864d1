"""A strongly adaptive learner: small regret on every interval of rounds."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, allocate_zeros
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.engine import Hint, Learner, Loss
from regretless.state import register
from regretless.state.fields import Floats, Integers, Scratch
from regretless.vectors import (
    add,
    combine_rows,
    copy,
    divide_or_zero,
    dot,
    get_row,
    scale,
    sum_entries,
)

MAX_LEVELS = 40


@register(
    "learners.strongly_adaptive",
    points=Floats("MAX_LEVELS * dim"),
    squared_norm_sums=Floats(MAX_LEVELS),
    outcome_sums=Floats(MAX_LEVELS),
    wealth=Floats(MAX_LEVELS),
    prior=Floats(MAX_LEVELS),
    bets=Floats(MAX_LEVELS),
    weights=Scratch(MAX_LEVELS),
    next_round=Integers(1, minimum=1, below="2 ** MAX_LEVELS"),
    level_count=Integers(1, minimum=1, below="MAX_LEVELS + 1"),
    loss_range=Floats(1),
    mean=Floats("dim"),
    invariants=("ticket_size == dim",),
)
class StronglyAdaptive(Learner):
    """Coin betting on gradient descent restarted every 1, 2, 4, ... rounds (Jun et al., 2017).

    With G the largest gradient norm so far, regret on every interval I is O(G D sqrt(|I| log T)).
    The learner has no parameters, and is invariant to the scale of the losses. A round takes one
    gradient and O(dim log t) operations. A member restarts at the previous action. Hints are
    ignored.
    """

    def __init__(self, domain: Domain, *, start: ArrayLike | None = None) -> None:
        super().__init__(check_domain(domain, "StronglyAdaptive"))
        self.mean, self.points = domain.start(start), allocate_zeros(MAX_LEVELS * self.dim)
        self.points[: self.dim] = self.mean
        self.squared_norm_sums, self.outcome_sums, self.wealth = np.zeros((3, MAX_LEVELS))
        self.prior, self.bets, self.weights = np.zeros((3, MAX_LEVELS))
        self.wealth[0] = self.prior[0] = 1.0
        self.next_round, self.level_count = np.ones((2, 1), np.int64)
        self.loss_range = np.zeros(1)

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        copy(self.mean, ticket)

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        gradient, diameter = loss.gradient, self.domain.diameter
        squared_norm, mean_loss = dot(gradient, gradient), dot(gradient, self.mean)
        self.loss_range[0] = max(self.loss_range[0], diameter * math.sqrt(squared_norm))
        for level in range(self.level_count[0]):
            point = get_row(self.points, level, self.dim)
            outcome = divide_or_zero(mean_loss - dot(gradient, point), self.loss_range[0])
            # Rounding noise would give a member at the mean a positive bet, and so all the weight.
            outcome = outcome if abs(outcome) > 1e-12 else 0.0
            outcome = outcome if self.bets[level] > 0.0 else max(outcome, 0.0)
            self.outcome_sums[level] += outcome
            self.wealth[level] += outcome * self.bets[level]
            self.squared_norm_sums[level] += squared_norm
            step_size = divide_or_zero(diameter, math.sqrt(2.0 * self.squared_norm_sums[level]))
            add(point, -step_size, gradient)
            self.domain.project_into(point)
        self.next_round[0] += 1
        if self.next_round[0] == 1 << self.level_count[0]:
            self.level_count[0] = min(self.level_count[0] + 1, MAX_LEVELS)
        self.update_mean(self.next_round[0])

    def update_mean(self, t: int) -> None:
        """Restart the members whose intervals begin in round t, and weight all by their bets."""
        level_count = self.level_count[0]
        for level in range(level_count):
            age = t % (1 << level)
            if age == 0:
                copy(self.mean, get_row(self.points, level, self.dim))
                self.squared_norm_sums[level] = self.outcome_sums[level] = 0.0
                self.wealth[level], self.prior[level] = 1.0, 1.0 / (float(t) * t * level_count)
            self.bets[level] = self.wealth[level] * self.outcome_sums[level] / (age + 1)
            self.weights[level] = self.prior[level] * max(self.bets[level], 0.0)
        weights = self.weights[:level_count]
        if sum_entries(weights) == 0.0:
            copy(self.prior, weights)
        scale(weights, 1.0 / sum_entries(weights))
        combine_rows(weights, self.points, self.mean)
