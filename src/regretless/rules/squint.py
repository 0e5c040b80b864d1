"""Squint: second-order quantile bounds, from a prior over learning rates."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_positive
from regretless.rules.base import mask_sleeping_experts
from regretless.rules.second_order import SecondOrderRule
from regretless.state import register
from regretless.state.fields import Real
from regretless.vectors import add, exp_nonpositive, fill, softmax

# The grid of rates, in units of 1 / loss_range. It serves up to about 4^16 rounds.
RATES = 0.5 ** np.arange(1, 17)


@register("rules.squint", loss_range=Real())
class Squint(SecondOrderRule):
    """Weights proportional to prior * E[rate * exp(rate * R - rate^2 V)].

    R is an expert's regret and V the sum of its squared regrets. The mean is over the rates 1/2,
    1/4, ... divided by `loss_range`. Regret is O(sqrt(V log(1 / prior))) (Koolen and van Erven,
    2015). Hints are ignored.

    Args:
        prior: The number of experts, or a positive weight for each.
        loss_range: A bound on the difference between two experts' losses in a round.
    """

    is_shift_invariant = True

    def __init__(self, prior: ArrayLike, loss_range: float = 1.0) -> None:
        super().__init__(prior)
        self.loss_range = check_positive(loss_range, "loss_range")

    def compute_weights(self, awake: Array, weights: Array) -> None:
        for i in range(len(weights)):
            regret = self.regrets[i] / self.loss_range
            variance = self.squared_errors[i] / self.loss_range**2
            max_exponent, total = -math.inf, 0.0
            for rate in RATES:
                max_exponent = max(max_exponent, rate * (regret - rate * variance))
            for rate in RATES:
                total += rate * exp_nonpositive(rate * (regret - rate * variance) - max_exponent)
            weights[i] = self.log_prior[i] + max_exponent + math.log(total)
        mask_sleeping_experts(awake, weights)
        softmax(weights, weights)

    def update_statistics(self, awake: Array, weights: Array) -> None:
        fill(self.predicted_regrets, 0.0)
        add(self.regrets, 1.0, self.round_regrets)
        self.max_squared_error[0] = max(self.max_squared_error[0], self.write_round_errors())
        add(self.squared_errors, 1.0, self.scratch)

    def _compute_bounds(self) -> Array | None:
        rates, complexities = (
            RATES[:, None] / self.loss_range,
            math.log(len(RATES)) - self.log_prior,
        )
        exponents = rates * (self.regrets - rates * self.squared_errors) - complexities
        is_in_range = self.max_squared_error[0] <= self.loss_range**2 * (1 + 1e-9)
        if not is_in_range or np.logaddexp.reduce(exponents, axis=None) > 1e-9:
            return None
        return (rates * self.squared_errors + complexities / rates).min(axis=0)
