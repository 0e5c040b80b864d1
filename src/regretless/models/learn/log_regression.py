"""An additive model of the logarithm of a non-negative target."""

import math

import numpy as np

from regretless.jit import Part
from regretless.models.kalman import RobustScale
from regretless.models.learn.additive import SPLINE_MODEL
from regretless.models.learn.examples import Example
from regretless.models.learn.serial_regression import AdditiveRegression
from regretless.state import register
from regretless.state.fields import Floats, Instance

# The shift is this fraction of the first positive target, so that it scales with the units.
_SHIFT_FRACTION = 0.05


@register(
    "learn.log_regression",
    additive=Instance(AdditiveRegression),
    errors=Instance(RobustScale),
    shift=Floats(1),
    max_target=Floats(1),
)
class LogRegression(Part):
    """Fits log(target + shift). The effects on prices and counts are often multiplicative."""

    def __init__(self) -> None:
        self.additive, self.errors = AdditiveRegression(), RobustScale(100)
        self.shift, self.max_target = np.zeros(1), np.zeros(1)

    def get_prediction(self, k: int) -> float:
        """Return model k's prediction in the target's units, at most the largest target so far."""
        shift = self.shift[0]
        if not shift > 0.0:
            return 0.0
        return min(
            math.exp(min(self.additive.get_prediction(k), 200.0)) * shift - shift,
            self.max_target[0],
        )

    def update(self, example: Example, target: float, weight: float) -> None:
        """Learn the non-negative target of the row that `additive` has loaded."""
        if not self.shift[0] > 0.0:
            self.shift[0] = _SHIFT_FRACTION * target
        if self.shift[0] > 0.0:
            logarithm = math.log1p(target / self.shift[0])
            self.errors.observe(logarithm - self.additive.get_prediction(SPLINE_MODEL), 1e-12)
            self.additive.update(example, logarithm, weight, self.errors)
            self.max_target[0] = max(self.max_target[0], target)
