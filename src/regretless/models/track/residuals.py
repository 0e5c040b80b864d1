"""Correct a motion forecast by regressing its errors on the recent motion."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, noinline
from regretless.matrices import factorise_cholesky, solve_cholesky
from regretless.state import register
from regretless.state.fields import Floats, Scratch
from regretless.vectors import add, copy, divide_or_zero, dot, scale, scale_into

# The features: the last innovation along and across the direction of motion, the earlier
# innovations, and the forecast displacement times the logarithm of the step's relative length.
_ALONG, _ACROSS, _EARLIER, _LONG_STEP, FEATURE_COUNT = range(5)
_DISCOUNT = 0.998
# The prior mean of each coefficient, and its precision.
_PRIOR_MEANS, _PRIOR_PRECISIONS = (0.15, 0.15, 0.0, 0.0), (8.0, 8.0, 5.0, 300.0)
_MAX_ACCELERATION_STEPS = 4.0  # Innovations are extrapolated less over longer steps than this.


@register(
    "track.residual_regression",
    innovations=Floats(2, None),
    gram=Floats(FEATURE_COUNT, FEATURE_COUNT),
    moments=Floats(FEATURE_COUNT),
    coefficients=Floats(FEATURE_COUNT),
    error_statistics=Floats(2),
    features=Scratch(FEATURE_COUNT, "dim"),
    matrices=Scratch(2, FEATURE_COUNT, FEATURE_COUNT),
)
class ResidualRegression(Part):
    """A discounted, robust ridge regression on vector features, with no preferred axis.

    Persistent innovations indicate acceleration or turning, which the filters do not model.

    Attributes:
        innovations: The last forecast error per unit of time, and a moving average of earlier ones.
        error_statistics: The number of errors seen, and their mean square per typical step.
    """

    def __init__(self, dim: int) -> None:
        self.innovations, self.gram = np.zeros((2, dim)), np.zeros((FEATURE_COUNT, FEATURE_COUNT))
        self.moments, self.coefficients = np.zeros(FEATURE_COUNT), np.zeros(FEATURE_COUNT)
        self.error_statistics, self.features = np.zeros(2), np.zeros((FEATURE_COUNT, dim))
        self.matrices = np.zeros((2, FEATURE_COUNT, FEATURE_COUNT))

    @property
    def dim(self) -> int:
        return self.innovations.shape[1]

    @noinline
    def correct(self, forecast: Array, anchor: Array, elapsed: float, steps: float) -> None:
        """Correct `forecast` in place. It is `elapsed` (`steps` typical steps) past `anchor`."""
        features, displacement = self.features, self.features[_LONG_STEP]
        for i in range(len(forecast)):
            displacement[i] = forecast[i] - anchor[i]
        duration = elapsed * min(1.0, divide_or_zero(_MAX_ACCELERATION_STEPS, steps)) ** 2
        scale_into(self.innovations[0], duration, features[_ACROSS])
        scale_into(self.innovations[1], duration, features[_EARLIER])
        squared_length = dot(displacement, displacement)
        projection = divide_or_zero(dot(features[_ACROSS], displacement), squared_length)
        scale_into(displacement, projection, features[_ALONG])
        add(features[_ACROSS], -1.0, features[_ALONG])
        scale(displacement, math.log(max(steps, 1.0)))
        for k in range(FEATURE_COUNT):
            add(forecast, self.coefficients[k], features[k])

    @noinline
    def update(self, error: Array, elapsed: float, steps: float, weight: float) -> None:
        """Learn from the `error` of the forecast that `correct` last received."""
        features, statistics, squared_error = (
            self.features,
            self.error_statistics,
            dot(error, error),
        )
        if statistics[0] >= 2.0:
            leverage = dot(features[_ALONG], features[_ALONG])
            leverage += dot(features[_ACROSS], features[_ACROSS])
            # The last two terms bound the influence of a large error or a large feature.
            variance = statistics[1] * max(steps, 1.0) + squared_error / 4.0 + leverage / 10.0
            precision = weight / variance if variance > 1e-280 else 0.0
            for k in range(FEATURE_COUNT):
                self.moments[k] = _DISCOUNT * self.moments[k] + precision * dot(features[k], error)
                for j in range(k + 1):
                    product = precision * dot(features[k], features[j])
                    self.gram[k, j] = _DISCOUNT * self.gram[k, j] + product
            self.solve_coefficients()
            scale(self.innovations[1], 0.7)
            add(self.innovations[1], 0.3, self.innovations[0])
            rate = divide_or_zero(weight * min(steps, 1.0) ** 2, elapsed)
            scale_into(error, rate, self.innovations[0])
        sample = weight * squared_error / max(steps, 1.0)
        sample = min(sample, 30.0 * statistics[1]) if statistics[1] > 0.0 else sample
        statistics[0] += 1.0
        statistics[1] += (sample - statistics[1]) / min(statistics[0], 30.0)

    def solve_coefficients(self) -> None:
        matrix = self.matrices[0]
        for k in range(FEATURE_COUNT):
            copy(self.gram[k], matrix[k])
            matrix[k, k] += _PRIOR_PRECISIONS[k]
            self.coefficients[k] = self.moments[k] + _PRIOR_PRECISIONS[k] * _PRIOR_MEANS[k]
        factorise_cholesky(matrix, 0.0, self.matrices[1])
        solve_cholesky(self.matrices[1], self.coefficients)
