"""Mix candidate forecasts of a point."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array
from regretless.jit import Part, noinline
from regretless.rules import FixedShare
from regretless.state import register
from regretless.state.fields import Floats, Instance, Scratch
from regretless.vectors import copy, sum_entries

_DEGREES_OF_FREEDOM = 15.0


@register(
    "track.candidate_mixer",
    rule=Instance(FixedShare),
    candidates=Floats("len(rule.prior)", None),
    expected_losses=Floats("len(candidates)"),
    mean_squared_error=Floats(1),
    recent_squared_error=Floats(1),
    round_count=Floats(1),
    weights=Scratch("len(candidates)"),
    squared_errors=Scratch("len(candidates)"),
)
class CandidateMixer(Part):
    """Weights candidate points by optimistic fixed share, on a scale-free loss.

    The loss is a Student t's negative log density, scaled by the mixture's mean squared error. It
    is close to the squared distance for typical errors, and limits the influence of a large one.

    Attributes:
        expected_losses: The optimistic guess of the next losses; by default the last losses.
    """

    def __init__(self, prior: ArrayLike, dim: int, share: float) -> None:
        self.rule = FixedShare(prior, 0.5, share)
        count = len(self.rule.prior)
        self.candidates, self.expected_losses = np.zeros((count, dim)), np.zeros(count)
        self.mean_squared_error, self.recent_squared_error = np.zeros(1), np.zeros(1)
        self.round_count = np.zeros(1)
        self.weights, self.squared_errors = np.zeros(count), np.zeros(count)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of candidates and the number of coordinates."""
        return self.candidates.shape

    @noinline
    def write_mixture(self, out: Array) -> None:
        """Compute `weights`, and write the weighted mean of `candidates`."""
        self.rule.write_weights(out[:0], self.expected_losses, self.weights)
        copy(self.candidates[0], out)
        # Summing differences preserves precision far from the origin.
        for k in range(1, len(self.weights)):
            for i in range(len(out)):
                out[i] += self.weights[k] * (self.candidates[k, i] - self.candidates[0, i])

    @noinline
    def update(self, mixture: Array, point: Array, is_scored: Array, weight: float) -> None:
        """Learn from the scored coordinates of `point`, with squared errors scaled by `weight`."""
        mean, recent = self.mean_squared_error, self.recent_squared_error
        error = weight * compute_squared_error(mixture, point, is_scored)
        if mean[0] > 0.0:
            error = min(error, 1e3 * mean[0])
        self.round_count[0] += 1.0
        mean[0] += max(1.0 / self.round_count[0], 0.005) * (error - mean[0])
        # The cap lets the scale fall quickly after a burst of large errors.
        recent[0] += 0.1 * (error - recent[0])
        mean[0] = min(mean[0], 100.0 * recent[0])
        dim = sum_entries(is_scored)
        for k in range(len(self.weights)):
            self.squared_errors[k] = compute_squared_error(self.candidates[k], point, is_scored)
            self.expected_losses[k] = compute_t_loss(weight * self.squared_errors[k], mean[0], dim)
        self.rule.update(point[:0], point[:0], self.weights, self.expected_losses)


def compute_t_loss(squared_error: float, mean_squared_error: float, dim: float) -> float:
    """Return a Student t's negative log density, up to a constant."""
    argument = min(_DEGREES_OF_FREEDOM * mean_squared_error / dim + squared_error, 1e300) + 1e-300
    return 0.5 * (_DEGREES_OF_FREEDOM + dim) * math.log(argument)


def compute_squared_error(forecast: Array, point: Array, is_scored: Array) -> float:
    """Return the squared distance over the scored coordinates."""
    result = 0.0
    for i in range(len(point)):
        result += (forecast[i] - point[i]) ** 2 if is_scored[i] else 0.0
    return result
