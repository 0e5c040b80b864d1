"""Environments whose comparator is a moving path."""

from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array, check_number
from regretless.domains import Ball, Box, Reals
from regretless.environments.base import (
    Draw,
    Environment,
    check_settings,
    compute_squared_changes,
    draw_unit_vectors,
)
from regretless.losses import Huber, Quadratic, Squared


@dataclass(frozen=True, kw_only=True)
class DriftingRegression(Environment):
    """Least squares on random unit features, whose true unit weights are redrawn at each stage.

    `noise` is the standard deviation of the Gaussian noise on the targets.
    """

    rounds: int = 5000
    dim: int = 10
    stages: int = 10
    noise: float = 0.05

    smoothness = 1.0

    def __post_init__(self) -> None:
        check_settings(self)

    @property
    def domain(self) -> Ball:
        return Ball(self.dim)

    @property
    def variances(self) -> Array:
        return np.full(self.rounds, 4 * (1 / self.dim - 1 / self.dim**2) + self.noise**2)

    @property
    def drifts(self) -> Array:
        return (np.diff(self._stage_indices, prepend=0) > 0) * 2 / self.dim**2

    @property
    def lipschitz(self) -> float:
        return np.inf if self.noise else 2.0

    @property
    def _stage_indices(self) -> Array:
        return np.arange(self.rounds) * self.stages // self.rounds

    def sample(self, rng: np.random.Generator) -> Draw:
        features = draw_unit_vectors(rng, self.rounds, self.dim)
        path = draw_unit_vectors(rng, self.stages, self.dim)[self._stage_indices]
        true_targets = (features * path).sum(axis=1)
        losses = Squared(features, true_targets + rng.normal(0, self.noise, self.rounds))
        return Draw(self.domain, losses, path, truth=Squared(features, true_targets))


@dataclass(frozen=True, kw_only=True)
class Tracking(Environment):
    """The thesis's section 4-2: follow a position and a velocity, driven by white noise.

    The loss is half the squared distance to the state, which is sampled every `interval`.
    """

    rounds: int = 500
    interval: float = 0.1
    intensity: float = 5.0

    lipschitz = np.inf
    smoothness = 1.0

    def __post_init__(self) -> None:
        check_settings(self)

    @property
    def domain(self) -> Reals:
        return Reals(2)

    @property
    def dynamics(self) -> Array:
        return np.array([[1.0, self.interval], [0.0, 1.0]])

    @property
    def variances(self) -> Array:
        return (np.arange(self.rounds) > 0) * np.sum(self._cholesky**2)

    @property
    def drifts(self) -> Array:
        shock_counts = np.arange(self.rounds) - 2  # The shocks in the velocity two rounds earlier.
        velocity_term = self.intensity * self.interval**3 * shock_counts
        return (shock_counts >= 0) * (velocity_term + np.sum((self.dynamics @ self._cholesky) ** 2))

    @property
    def _cholesky(self) -> Array:
        """The Cholesky factor of a shock's covariance, intensity [[h^3/3, h^2/2], [h^2/2, h]]."""
        h = self.interval
        return np.sqrt(self.intensity * h) * np.array([[h / 3**0.5, 0], [3**0.5 / 2, 0.5]])

    def sample(self, rng: np.random.Generator) -> Draw:
        shocks = rng.normal(size=(self.rounds, 2)) @ self._cholesky.T
        shocks[0] = 0.0
        shocks[1:, 0] += self.interval * shocks[:-1, 1].cumsum()
        path = shocks.cumsum(axis=0)
        return Draw(self.domain, Quadratic(path), path, self.dynamics)


@dataclass(frozen=True, kw_only=True)
class Alternating(Environment):
    """The thesis's section 4-3: a Huber loss about u_t = (-kappa)^-floor(t / period), t from 1.

    The loss is (x - u_t)^2 within 2 of u_t, on the interval [-radius, radius]. Nothing is random.
    """

    rounds: int = 100
    kappa: float = 1.0
    period: int = 5
    radius: float = 2.0

    lipschitz = 4.0
    smoothness = 2.0

    def __post_init__(self) -> None:
        check_settings(self)
        check_number(self.kappa, "kappa", low=1)

    @property
    def domain(self) -> Box:
        return Box(-self.radius, self.radius)

    @property
    def variances(self) -> Array:
        return np.zeros(self.rounds)

    @property
    def drifts(self) -> Array:
        return 4 * compute_squared_changes(self._path)

    @property
    def _path(self) -> Array:
        return (-1 / self.kappa) ** (np.arange(1, self.rounds + 1)[:, None] // self.period)

    def sample(self, rng: np.random.Generator) -> Draw:
        losses = 2 * Huber(None, self._path, delta=2)
        return Draw(self.domain, losses, self._path.clip(-self.radius, self.radius), truth=losses)
