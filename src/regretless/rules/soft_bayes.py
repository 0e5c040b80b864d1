"""Soft-Bayes, the expert rule for the logarithmic loss."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array
from regretless.rules.base import Rule
from regretless.state import register
from regretless.state.fields import Floats
from regretless.vectors import dot, find_min


@register("rules.soft_bayes", relative_changes=Floats("len(prior)"), rounds=Floats(1))
class SoftBayes(Rule):
    """Multiply each weight by 1 + rate * regret (Orseau, Lattimore and Legg, 2017).

    On log-wealth its regret is O(sqrt(n T log n)), however small a price relative is. The rate is
    sqrt(log(n) / (2 n t)), where n counts the experts that are awake. Hints are ignored.
    """

    expert_statistics = ("relative_changes",)
    relative_changes: Array  # weight / prior - 1

    def __init__(self, prior: ArrayLike) -> None:
        super().__init__(prior)
        self.rounds = np.zeros(1)

    def compute_weights(self, awake: Array, weights: Array) -> None:
        for i in range(len(weights)):
            weights[i] = self.prior[i] * (1.0 + self.relative_changes[i])

    def update_statistics(self, awake: Array, weights: Array) -> None:
        self.rounds[0] += 1.0
        awake_count = max(dot(awake, awake) if len(awake) else float(len(weights)), 1.0)
        rate = math.sqrt(math.log(awake_count) / (2.0 * awake_count * self.rounds[0]))
        # The weights shrink towards the prior by the factor by which the rate decreases.
        rate_ratio = math.sqrt(self.rounds[0] / (self.rounds[0] + 1.0))
        # Regrets of log-wealth are at least -1. Those of other losses are scaled into that range.
        rate /= max(1.0, -find_min(self.round_regrets))
        for i in range(len(weights)):
            ratio = (1.0 + self.relative_changes[i]) * (1.0 + rate * self.round_regrets[i])
            self.relative_changes[i] = rate_ratio * (ratio - 1.0)

    def compute_log_wealth_bound(self, initial: SoftBayes | None = None) -> float | None:
        """Bound the log-wealth regret to every constant rebalanced portfolio.

        The bound assumes that each update used the gradient of log-wealth at the rule's own
        weights, without delay or sleeping experts. It is None after experts were added or removed.

        Args:
            initial: An earlier copy of this rule. If given, only the later rounds are covered.
        """
        count = len(self.prior)
        if count == 1 or not self._has_bound:
            return 0.0 if self._has_bound else None
        initial = initial or SoftBayes(self.prior)
        times = np.arange(initial.rounds[0], self.rounds[0] + 1) + 1
        rates = np.sqrt(math.log(count) / (2 * count * times))
        log_ratios = np.log1p(initial.relative_changes)
        divergence = np.max(-self.log_prior / rates[-1] - log_ratios / rates[0])
        weight_growth = -np.sum(math.log(count) + self.log_prior + log_ratios)
        shrinkage = math.log(times[-1] / times[0]) / 2 - np.log1p(-rates[:-1]).sum()
        return float(divergence + weight_growth + count * shrinkage)
