"""A guaranteed fraction of the equal-weight portfolio's wealth."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part
from regretless.state import register
from regretless.state.fields import Floats, Real


@register("portfolio.wealth_floor", fraction=Real(), log_ratio=Floats(1))
class WealthFloor(Part):
    """Keeps wealth at or above `fraction` times a reference portfolio's, net of fees.

    Weights x are safe if ratio * min_i(x_i / u_i) * fee_factor >= `fraction`, where u is the
    reference and fee_factor is the ratio of the wealth that x and u keep after this round's fees.
    Safe weights preserve the floor for any prices, and leave u itself safe in the next round.
    docs/portfolio-methods.md has the proof.

    Attributes:
        log_ratio: The logarithm of wealth over the reference's wealth.
    """

    def __init__(self, fraction: float) -> None:
        self.fraction, self.log_ratio = fraction, np.zeros(1)

    def get_required_coverage(self) -> float:
        """Return the least value of min_i(x_i / u_i) * fee_factor that is safe."""
        return self.fraction * math.exp(-self.log_ratio[0])

    def enforce(
        self, weights: Array, reference: Array, fee_factor: float, reference_fee_factor: float
    ) -> None:
        """Move `weights` towards `reference` until they are safe.

        Args:
            weights: The target weights, which are changed in place.
            reference: The reference portfolio's weights.
            fee_factor: 1 - fee * turnover, for a trade to `weights`, over the reference's own.
            reference_fee_factor: The same ratio for a trade to `reference`.
        """
        required = self.get_required_coverage()
        coverage = 1.0
        for i in range(len(weights)):
            if weights[i] < coverage * reference[i]:
                coverage = weights[i] / reference[i]
        if coverage * fee_factor >= required:
            return
        # Coverage is linear along the segment and the fee factor is concave, so the product of
        # their interpolations is a lower bound.
        unsafe, safe = 0.0, 1.0
        for _ in range(50):
            step = 0.5 * (unsafe + safe)
            factor = fee_factor + step * (reference_fee_factor - fee_factor)
            if (coverage + step * (1.0 - coverage)) * factor >= required:
                safe = step
            else:
                unsafe = step
        for i in range(len(weights)):
            weights[i] = (1.0 - safe) * weights[i] + safe * reference[i]

    def update(self, growth: float, reference_growth: float) -> None:
        """Record a round's growth factors, net of fees."""
        if self.fraction > 0.0:
            self.log_ratio[0] += math.log(growth / reference_growth)
