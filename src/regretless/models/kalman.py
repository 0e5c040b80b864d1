"""Parts that the forecasting models share: a Kalman filter, a robust scale and a mixture."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, allocate_zeros
from regretless.jit import Part, elementwise, inline
from regretless.state import register
from regretless.state.fields import Floats, Instance, Real, Scratch
from regretless.vectors import add, clip, divide_or_zero, dot, softmax

#: The largest forecast, feature or target. Rules square the product of two such numbers.
MAX_MAGNITUDE = 1e60


@inline
def get_rounding_floor(outcome: float) -> float:
    """Return the magnitude below which a forecast error may be floating-point rounding."""
    return 1e-14 * abs(outcome)


@register(
    "models.kalman",
    prior=Floats(None),
    drift=Real(),
    covariance=Floats("len(prior)", "len(prior)"),
    weights=Floats("len(prior)"),
    gain=Scratch("len(prior)"),
)
class Kalman(Part):
    """Online Newton steps for a linear model whose weights may drift, in size^2 operations.

    Args:
        prior: Each weight's initial variance, relative to the noise variance.
        drift: The rate at which each variance reverts to `prior` in a round. It never exceeds
            `prior`, so an inactive feature causes no covariance windup.
    """

    def __init__(self, prior: ArrayLike, drift: float) -> None:
        self.prior, self.drift = np.array(prior, float), drift
        self.covariance = np.diag(self.prior)
        self.weights, self.gain = allocate_zeros(len(self.prior)), allocate_zeros(len(self.prior))

    @property
    def size(self) -> int:
        return len(self.prior)

    def extend(self, prior: Array) -> None:
        """Append zero weights with the variances `prior`."""
        known, weights, covariance = self.size, self.weights, self.covariance
        Kalman.__init__(self, np.append(self.prior, prior), self.drift)
        self.weights[:known], self.covariance[:known, :known] = weights, covariance

    def reset_weight(self, i: int) -> None:
        """Reset weight i and its covariances to the prior."""
        for j in range(self.size):
            self.covariance[i, j] = self.covariance[j, i] = 0.0
        self.weights[i], self.covariance[i, i] = 0.0, self.prior[i]

    def forecast(self, features: Array) -> float:
        return dot(self.weights, features)

    def observe(self, features: Array, slope: float, curvature: float) -> None:
        """Update from the first and second derivatives of a loss at the current forecast."""
        update_kalman(
            self.size,
            self.prior,
            self.weights,
            self.covariance,
            self.gain,
            self.drift,
            features,
            slope,
            curvature,
        )


@inline
def update_kalman(
    size: int,
    prior: Array,
    weights: Array,
    covariance: Array,
    gain: Array,
    drift: float,
    features: Array,
    slope: float,
    curvature: float,
) -> None:
    """Update the weights and covariance of a `Kalman` filter. `gain` is a work array."""
    # This also tells the compiler each loop's length, so that a constant `size` unrolls them.
    assert len(weights) == len(gain) == size <= len(features)
    for i in range(size):
        gain[i] = dot(features[:size], covariance[i])
    damping = 1.0 / (1.0 + curvature * max(dot(gain, features), 0.0))
    add(weights, -damping * slope, gain)
    for i in range(size):
        row = covariance[i]
        _subtract_outer_row(gain, gain[i], damping * curvature, row)
        row[i] += drift * (prior[i] - row[i])


@elementwise
def _subtract_outer_row(gain: Array, own_gain: float, shrinkage: float, row: Array) -> None:
    for j in range(len(gain)):
        row[j] -= shrinkage * (own_gain * gain[j])  # This order keeps the matrix exactly symmetric.


@register("models.robust_scale", memory=Real(), state=Floats(2))
class RobustScale(Part):
    """A moving average of magnitudes over about `memory` values, with outliers clipped."""

    def __init__(self, memory: float) -> None:
        self.memory = float(memory)
        self.state = np.zeros(2)

    @property
    def size(self) -> float:
        """The average magnitude; zero until a nonzero value has been observed."""
        return self.state[0]

    def clip_value(self, value: float, max_multiple: float) -> float:
        """Clip `value` to `max_multiple` times the scale, if the scale is positive."""
        limit = max_multiple * self.size
        return clip(value, -limit, limit) if self.size > 0.0 else value

    def normalise(self, value: float, max_multiple: float) -> float:
        """Return `value` divided by the scale, clipped to `max_multiple`."""
        return clip(divide_or_zero(value, self.size), -max_multiple, max_multiple)

    def observe(self, value: float, noise: float) -> None:
        """Update the scale. Magnitudes up to `noise` are ignored, so it cannot decay to zero."""
        if abs(value) > noise:
            self.state[1] = min(self.state[1] + 1.0, self.memory)
            self.state[0] += (abs(self.clip_value(value, 8.0)) - self.size) / self.state[1]


@register(
    "models.exponential_weights",
    log_prior=Floats(None),
    rate=Real(),
    decay=Real(),
    scores=Floats("len(log_prior)"),
    loss_scale=Instance(RobustScale),
)
class ExponentialWeights(Part):
    """Exponential weights on discounted regrets, normalised by the scale of the losses.

    Args:
        prior: A positive weight for each member.
        block: How many losses arrive together. They are correlated, so the rate is reduced.
    """

    def __init__(self, prior: ArrayLike, block: int = 1) -> None:
        self.log_prior = np.log(prior)
        self.rate, self.decay = 0.15 / math.sqrt(block), 0.995 ** (1 / block)
        self.scores = np.zeros(len(self.log_prior))
        self.loss_scale = RobustScale(50)

    def write_weights(self, weights: Array) -> None:
        """Write weights for the first `len(weights)` members."""
        for i in range(len(weights)):
            weights[i] = self.log_prior[i] + self.scores[i]
        softmax(weights, weights)

    def update(self, mixture_loss: float, losses: Array, noise: float) -> None:
        """Update from the mixture's and the members' losses. `noise` is their rounding error."""
        self.loss_scale.observe(mixture_loss, noise)
        for i in range(len(self.scores)):
            regret = self.loss_scale.normalise(mixture_loss - losses[i], 20.0)
            self.scores[i] = self.decay * self.scores[i] + self.rate * regret
