"""Find the Lagrange multiplier at which clipped weights sum to one.

Projections and proximal steps on the simplex reduce to this one-dimensional equation.
"""

import math
from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array
from regretless.jit import View
from regretless.vectors import clip, find_max, find_min


@dataclass
class ShiftedWeights(View):
    """Weight i is x_i + s, moved towards `holdings` by at most `threshold`, within [0, cap].

    `holdings` and `caps` may be empty.
    """

    x: Array
    threshold: float
    holdings: Array
    caps: Array

    def compute_weight(self, i: int, s: float) -> tuple[float, float]:
        """Return weight i at the multiplier s, and its derivative in s."""
        value, derivative = self.x[i] + s, 1.0
        if len(self.holdings):
            derivative = 1.0 if abs(value - self.holdings[i]) >= self.threshold else 0.0
            value = clip(self.holdings[i], value - self.threshold, value + self.threshold)
        cap = self.caps[i] if len(self.caps) else 1.0
        return clip(value, 0.0, cap), derivative if 0.0 < value < cap else 0.0


@dataclass
class ScaledWeights(View):
    """Weight i is `holdings[i]`, clipped to the interval [min_ratio s x_i, s x_i]."""

    x: Array
    min_ratio: float
    holdings: Array

    def compute_weight(self, i: int, s: float) -> tuple[float, float]:
        """Return weight i at the multiplier s, and its derivative in s."""
        upper = s * self.x[i]
        if self.holdings[i] >= upper:
            return upper, self.x[i]
        if self.holdings[i] <= self.min_ratio * upper:
            return self.min_ratio * upper, self.min_ratio * self.x[i]
        return self.holdings[i], 0.0


def find_multiplier(
    weights: ShiftedWeights | ScaledWeights, low: float, high: float, s: float
) -> tuple[float, float]:
    """Return the s in [low, high] at which the weights sum to one, and the rounding residual.

    The sum is piecewise linear and increasing, so Newton's method from the initial `s` is exact
    once it reaches the root's segment. A step that would leave the bracket bisects it instead.
    """
    while True:
        residual, slope = -1.0, 0.0
        for i in range(len(weights.x)):
            weight, derivative = weights.compute_weight(i, s)
            residual += weight
            slope += derivative
        if not abs(residual) > 1e-15 * (2.0 + slope * abs(s)):
            return s, residual
        low, high = (low, s) if residual > 0.0 else (s, high)
        next_s = s - residual / slope if slope > 0.0 else math.inf
        if not low < next_s < high:
            next_s = 0.5 * (low + high)
        if not low < next_s < high:
            return s, residual
        s = next_s


def prox_capped_simplex(x: Array, threshold: float, holdings: Array, caps: Array) -> None:
    """Replace `x` by the capped weights w that minimise threshold |w - holdings|_1 + |w - x|^2/2.

    `holdings` and `caps` may be empty.
    """
    weights, start = ShiftedWeights(x, threshold, holdings, caps), (1.0 - np.sum(x)) / len(x)
    # Large entries leave the multiplier too few digits, so x is recentred and the search repeated.
    for _ in range(8):
        low, high = -find_max(x) - threshold, 1.0 + threshold - find_min(x)
        s, residual = find_multiplier(weights, low, high, start)
        if not abs(residual) > 1e-13:
            break
        for i in range(len(x)):
            x[i] += s
        s = start = 0.0
    for i in range(len(x)):
        x[i] = weights.compute_weight(i, s)[0]
