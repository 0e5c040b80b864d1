"""Exponential weights: Hedge, AdaHedge and fixed share, each optimistic given predicted losses."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_number, check_positive
from regretless.jit import inline
from regretless.rules.base import Rule, mask_sleeping_experts
from regretless.state import register
from regretless.state.fields import Boolean, Floats, Real
from regretless.vectors import (
    add,
    add_scaled_into,
    divide_or_zero,
    exp_nonpositive,
    find_max,
    find_min,
    softmax,
    sum_entries,
)


@register(
    "rules.hedge",
    regrets=Floats("len(prior)"),
    is_adaptive=Boolean(),
    min_temperature=Real(),
    temperature=Floats(1),
    squared_range_sum=Floats(1),
    gap_sum=Floats(1),
)
class Hedge(Rule):
    """Weights proportional to prior * exp(rate * regret) (Freund and Schapire, 1997).

    Regret is at most log(1 / prior) / rate + rate * sum(range^2) / 8, where a round's range is
    that of its losses minus their predictions.

    Args:
        prior: The number of experts, or a positive weight for each.
        rate: The learning rate. By default, the minimiser of the bound on the rounds so far.
        most_rate: An upper limit on the default rate.
    """

    expert_statistics = ("regrets",)
    regrets: Array

    def __init__(
        self, prior: ArrayLike, rate: float | None = None, most_rate: float = math.inf
    ) -> None:
        super().__init__(prior)
        self.is_adaptive = rate is None
        # The temperature is 1 / rate, so follow-the-leader has the finite value zero.
        self.min_temperature = 1 / (most_rate if rate is None else check_positive(rate, "rate"))
        self.temperature = np.array([self.min_temperature])
        self.squared_range_sum = np.zeros(1)
        #: An upper bound on the sum of the mixability gaps.
        self.gap_sum = np.zeros(1)

    def compute_weights(self, awake: Array, weights: Array) -> None:
        add_scaled_into(self.regrets, 1.0, self.predicted_regrets, weights)
        mask_sleeping_experts(awake, weights)
        self.exponentiate_regrets(weights)

    def exponentiate_regrets(self, regrets: Array) -> float:
        """Replace `regrets` by unnormalised weights, and return the largest regret."""
        max_regret, rate = find_max(regrets), divide_or_zero(1.0, self.temperature[0])
        if 0.0 < rate < math.inf:
            for i in range(len(regrets)):
                regrets[i] = self.prior[i] * exp_nonpositive(rate * (regrets[i] - max_regret))
        else:
            for i in range(len(regrets)):
                regrets[i] = self.prior[i] if regrets[i] == max_regret else 0.0
        return max_regret

    def update_statistics(self, awake: Array, weights: Array) -> None:
        add(self.regrets, 1.0, self.round_regrets)
        error_range = _compute_range(self.round_regrets, self.predicted_regrets, self.scratch)
        self.gap_sum[0] += _bound_gap(error_range, self.temperature[0])
        if self.is_adaptive:
            self.squared_range_sum[0] += error_range**2
            ratio = divide_or_zero(self.squared_range_sum[0], 8 * math.log(len(weights)))
            self.temperature[0] = max(math.sqrt(ratio), self.min_temperature)

    def compute_potential(self) -> float:
        """Return temperature * log(sum(prior * exp(regrets / temperature)))."""
        temperature, max_regret = self.temperature[0], self.regrets.max()
        if temperature == 0:
            return float(max_regret)
        total = self.prior @ np.exp((self.regrets - max_regret) / temperature)
        return float(max_regret + temperature * math.log(total))

    def _compute_bounds(self) -> Array | None:
        gap_sum, temperature = self.gap_sum[0], self.temperature[0]
        tolerance = 1e-9 * (np.abs(self.regrets).max() + gap_sum + temperature)
        if self.compute_potential() > gap_sum + tolerance:
            return None
        return gap_sum - temperature * self.log_prior


@register("rules.ada_hedge")
class AdaHedge(Hedge):
    """Hedge at the rate log(n) / (the sum of the mixability gaps) (de Rooij et al., 2014).

    It is scale-free and starts as follow-the-leader. Regret is at most
    1 + log(1 / prior) / log(n) times the sum of the gaps, which is O(sqrt(T log n)).
    """

    def __init__(self, prior: ArrayLike) -> None:
        super().__init__(prior)

    def update_statistics(self, awake: Array, weights: Array) -> None:
        # The gap is a difference of potentials, which stays exact when a weight has underflowed.
        gap = 0.0
        for is_observed in range(2):
            increments = self.round_regrets if is_observed else self.predicted_regrets
            add_scaled_into(self.regrets, 1.0, increments, self.scratch)
            max_regret = self.exponentiate_regrets(self.scratch)
            gap = max_regret + self.temperature[0] * math.log(sum_entries(self.scratch)) - gap
        add(self.regrets, 1.0, self.round_regrets)
        self.gap_sum[0] += max(gap, 0.0)
        self.temperature[0] = divide_or_zero(self.gap_sum[0], math.log(len(weights)))


@register(
    "rules.fixed_share",
    log_ratios=Floats("len(prior)"),
    regrets=Floats("len(prior)"),
    is_adaptive=Boolean(),
    has_decaying_share=Boolean(),
    rate=Floats(1),
    share=Real(),
    rounds=Floats(1),
    gap_sum=Floats(1),
)
class FixedShare(Rule):
    """Hedge that mixes a `share` of the prior into its weights, to track a changing best expert.

    See Herbster and Warmuth (1998).

    Args:
        prior: The number of experts, or a positive weight for each.
        rate: The learning rate. By default log(n (t + 1)) over the sum of the mixability gaps,
            which needs neither a scale nor a horizon.
        share: The mixing coefficient. By default 1 / (t + 1).
    """

    expert_statistics = ("log_ratios", "regrets")
    log_ratios: Array  # log(weight / prior)
    regrets: Array

    def __init__(
        self, prior: ArrayLike, rate: float | None = None, share: float | None = None
    ) -> None:
        super().__init__(prior)
        self.is_adaptive, self.has_decaying_share = rate is None, share is None
        self.rate = np.array([0.0 if rate is None else check_positive(rate, "rate")])
        self.share = 0.0 if share is None else check_number(share, "share", 0, 1)
        self.rounds, self.gap_sum = np.zeros(1), np.zeros(1)

    def get_share(self) -> float:
        """Return the mixing coefficient of the latest update."""
        return 1.0 / (self.rounds[0] + 1.0) if self.has_decaying_share else self.share

    def compute_weights(self, awake: Array, weights: Array) -> None:
        for i in range(len(weights)):
            hint_term = self.rate[0] * self.predicted_regrets[i]
            weights[i] = self.log_prior[i] + self.log_ratios[i] + hint_term
        mask_sleeping_experts(awake, weights)
        softmax(weights, weights)

    def update_statistics(self, awake: Array, weights: Array) -> None:
        self.rounds[0] += 1.0
        add(self.regrets, 1.0, self.round_regrets)
        rate_ratio, posterior = 1.0, self.scratch
        if self.is_adaptive:
            rate_ratio = self.update_rate(weights)
        else:
            error_range = _compute_range(self.round_regrets, self.predicted_regrets, self.scratch)
            self.gap_sum[0] += _bound_gap(error_range, 1.0 / self.rate[0])
        for i in range(len(weights)):
            increment = self.rate[0] * self.round_regrets[i]
            self.log_ratios[i] = rate_ratio * self.log_ratios[i] + increment
            posterior[i] = self.log_prior[i] + self.log_ratios[i]
        max_log_weight, share = softmax(posterior, posterior), self.get_share()
        for i in range(len(weights)):
            if share > 0.0:
                self.log_ratios[i] = math.log((1.0 - share) * posterior[i] / self.prior[i] + share)
            else:
                self.log_ratios[i] -= max_log_weight

    def update_rate(self, weights: Array) -> float:
        """Add the round's mixability gap, and return the new rate divided by the old one."""
        rate, errors = self.rate[0], self.scratch
        # At rate zero, the predicted regrets did not affect the weights.
        hint_factor = -1.0 if rate > 0.0 else 0.0
        add_scaled_into(self.round_regrets, hint_factor, self.predicted_regrets, errors)
        gap = find_max(errors)
        if rate > 0.0:
            for i in range(len(weights)):
                errors[i] = weights[i] * exp_nonpositive(rate * (errors[i] - gap))
            gap += math.log(max(sum_entries(errors), 1e-300)) / rate
        self.gap_sum[0] += max(gap, 0.0)
        complexity = math.log(len(weights) * (self.rounds[0] + 1.0))
        self.rate[0] = divide_or_zero(complexity, self.gap_sum[0])
        if 0.0 < rate < self.rate[0]:
            self.rate[0] = rate
        return divide_or_zero(self.rate[0], rate)

    def compute_mixing_cost(self) -> float:
        """Return the sum of -log(1 - share) over all updates."""
        if self.has_decaying_share:
            return math.log1p(self.rounds[0])
        return -self.rounds[0] * math.log1p(-self.share) if self.share < 1 else math.inf

    def get_log_weights(self) -> Array:
        """Return the logarithms of the normalised weights."""
        log_weights = self.log_prior + self.log_ratios
        return log_weights - np.logaddexp.reduce(log_weights)

    def _compute_bounds(self) -> Array | None:
        costs = self.compute_mixing_cost() - self.log_prior
        if not np.isfinite(costs).all():
            return None
        bounds = self.gap_sum[0] + costs * divide_or_zero(1.0, self.rate[0])
        return bounds if (self.regrets <= bounds * (1 + 1e-9)).all() else None


@inline
def _compute_range(regrets: Array, predicted_regrets: Array, scratch: Array) -> float:
    """Return the largest minus the smallest prediction error."""
    add_scaled_into(regrets, -1.0, predicted_regrets, scratch)
    return find_max(scratch) - find_min(scratch)


@inline
def _bound_gap(error_range: float, temperature: float) -> float:
    """Bound a round's mixability gap by Hoeffding's lemma, or by the range if that is smaller."""
    if error_range >= 8.0 * temperature:
        return error_range
    return error_range * error_range / (8.0 * temperature)
