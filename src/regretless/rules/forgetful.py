"""Fixed share with a discounted temperature, which tracks the recently best expert."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_number, check_positive
from regretless.jit import inline, noinline
from regretless.rules.base import Rule
from regretless.state import register
from regretless.state.fields import Floats, Real
from regretless.vectors import (
    clip,
    divide_or_zero,
    dot,
    exp_nonpositive,
    fill,
    find_max,
    find_min,
    scale,
    update_peak,
)


@inline
def detect_change(regrets: Array, sums: Array, squared_sums: Array, typical_range: float) -> bool:
    """Update discounted sums over about 50 rounds, and test for a significant recent regret.

    An expert's sum is significant above five standard errors and twice `typical_range`.
    """
    is_significant = False
    for i in range(len(regrets)):
        sums[i] = 0.98 * sums[i] + regrets[i]
        squared_sums[i] = 0.96 * squared_sums[i] + regrets[i] * regrets[i]
        is_significant |= (sums[i] > 2.0 * typical_range) & (sums[i] ** 2 > 25.0 * squared_sums[i])
    return is_significant


@register(
    "rules.forgetful",
    relative_changes=Floats("len(prior)"),
    recent_regrets=Floats("len(prior)"),
    recent_squared_regrets=Floats("len(prior)"),
    memory=Real(),
    switches=Real(),
    gap_multiplier=Real(),
    rounds=Floats(1),
    temperature=Floats(1),
    peak_range=Floats(1),
    loss_scale=Floats(1),
)
class Forgetful(Rule):
    """Fixed share whose temperature, 1 / rate, is a discounted sum of the mixability gaps.

    It is scale-free, and recovers from an outlier or a change of scale. It has no proved bound.

    Args:
        prior: The number of experts, or a positive weight for each.
        memory: The effective number of rounds in the discounted sum.
        switches: Round t mixes in the prior with the coefficient switches / (t + switches).
        caution: The multiplier of each gap. A larger value keeps the weights nearer the prior.
    """

    expert_statistics = ("relative_changes", "recent_regrets", "recent_squared_regrets")
    relative_changes: Array  # weight / prior - 1, before the prior is mixed in
    recent_regrets: Array
    recent_squared_regrets: Array

    def __init__(
        self, prior: ArrayLike, memory: float = 100.0, switches: float = 1.0, caution: float = 1.0
    ) -> None:
        super().__init__(prior)
        self.memory = check_number(memory, "memory", low=1)
        self.switches = check_positive(switches, "switches")
        self.gap_multiplier = check_positive(caution, "caution")
        self.rounds, self.temperature, self.peak_range = np.zeros((3, 1))
        #: A large loss difference, which the caller may set. Below 1e-9 of it, a round is skipped.
        self.loss_scale = np.zeros(1)

    def reset(self) -> None:
        """Return to the initial state."""
        fill(self.relative_changes, 0.0)
        fill(self.recent_regrets, 0.0)
        fill(self.recent_squared_regrets, 0.0)
        self.rounds[0] = self.temperature[0] = self.peak_range[0] = self.loss_scale[0] = 0.0

    def rescale(self, factor: float) -> None:
        """Adjust the temperature to losses whose scale has been multiplied by `factor`."""
        self.temperature[0] *= factor
        self.peak_range[0] *= factor

    def get_share(self) -> float:
        """Return the coefficient with which the next update mixes in the prior."""
        return self.switches / (self.rounds[0] + self.switches + 1.0)

    def get_share_fraction(self, i: int) -> float:
        """Return the fraction of expert i's weight in the next update that comes from the prior."""
        return self.get_share() / (1.0 + (1.0 - self.get_share()) * self.relative_changes[i])

    @noinline
    def compute_weights(self, awake: Array, weights: Array) -> None:
        # The prior is mixed in only during updates, so a poor expert's weight can be negligible.
        max_regret = find_max(self.predicted_regrets)
        rate = divide_or_zero(1.0, self.temperature[0] or 0.025 * self.loss_scale[0])
        for i in range(len(weights)):
            # A positive floor lets a large predicted regret restore an expert's weight.
            ratio = max(1.0 + self.relative_changes[i], 1e-17)
            hint_factor = exp_nonpositive(rate * (self.predicted_regrets[i] - max_regret))
            weights[i] = self.prior[i] * ratio * hint_factor

    @noinline
    def update_statistics(self, awake: Array, weights: Array) -> None:
        regrets, ratios, tolerance = self.round_regrets, self.scratch, 1e-9 * self.loss_scale[0]
        max_regret = find_max(regrets)
        regret_range = max_regret - find_min(regrets)
        if regret_range <= tolerance:
            return
        peak_range = self.peak_range[0] = update_peak(self.peak_range[0], regret_range)
        temperature = self.temperature[0]
        if detect_change(regrets, self.recent_regrets, self.recent_squared_regrets, peak_range):
            temperature = min(temperature, peak_range)  # Discard the gaps from before the change.
        temperature = temperature or max(0.5 * max_regret, 0.025 * self.loss_scale[0])
        temperature = max(temperature, tolerance, 1e-300)
        retention, rate = 1.0 - self.get_share(), 1.0 / temperature
        for i in range(len(ratios)):
            ratios[i] = exp_nonpositive(rate * (regrets[i] - max_regret))
        gap = max_regret + temperature * math.log(max(dot(weights, ratios), 1e-300))
        for i in range(len(ratios)):
            ratios[i] *= 1.0 + retention * self.relative_changes[i]
        scale(ratios, 1.0 / dot(ratios, self.prior))
        for i in range(len(ratios)):
            self.relative_changes[i] = ratios[i] - 1.0
        increment = self.gap_multiplier * clip(gap, 0.0, temperature)  # Clipped against outliers.
        self.temperature[0] = (1.0 - 1.0 / self.memory) * temperature + increment
        self.rounds[0] += 1.0
