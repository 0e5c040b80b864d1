"""Environments in which every learner's expected regret is at least `lower_bound`."""

import math
from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array
from regretless.domains import Box
from regretless.environments.base import Draw, Environment, check_settings
from regretless.losses import Linear, Quadratic


@dataclass(frozen=True, kw_only=True)
class _CoinEnvironment(Environment):
    """Independent tosses of one coin, on an interval of length `diameter`."""

    rounds: int = 1000
    diameter: float = 2.0

    def __post_init__(self) -> None:
        check_settings(self)

    @property
    def drifts(self) -> Array:
        return np.zeros(self.rounds)


@dataclass(frozen=True, kw_only=True)
class CoinFlips(_CoinEnvironment):
    """The loss is +-`noise` x, by fair signs. Every learner's expected loss is zero."""

    noise: float = 1.0

    smoothness = 0.0

    @property
    def domain(self) -> Box:
        return Box(-self.diameter / 2, self.diameter / 2)

    @property
    def variances(self) -> Array:
        return np.full(self.rounds, self.noise**2)

    @property
    def lipschitz(self) -> float:
        return self.noise

    @property
    def lower_bound(self) -> float:
        """noise D sqrt(T / 8), by Khintchine's inequality."""
        return self.noise * self.diameter * math.sqrt(self.rounds / 8)

    def sample(self, rng: np.random.Generator) -> Draw:
        return self._toss_coins(rng, 0.0, None)

    def _toss_coins(self, rng: np.random.Generator, mean: float, comparator: Array | None) -> Draw:
        signs = np.where(rng.random((self.rounds, 1)) < (1 + mean) / 2, 1.0, -1.0)
        truth = Linear(np.full((self.rounds, 1), self.noise * mean))
        return Draw(self.domain, Linear(self.noise * signs), comparator, truth=truth)


@dataclass(frozen=True, kw_only=True)
class BiasedCoin(CoinFlips):
    """The signs have mean +-1 / (2 sqrt(T)), too small to detect. The comparator knows its sign."""

    @property
    def lower_bound(self) -> float:
        """noise D sqrt(T) / 10, by Pinsker's inequality."""
        return self.noise * self.diameter * math.sqrt(self.rounds) / 10

    def sample(self, rng: np.random.Generator) -> Draw:
        sign = rng.choice([-1.0, 1.0])
        comparator = np.array([-sign * self.diameter / 2])
        return self._toss_coins(rng, sign / (2 * math.sqrt(self.rounds)), comparator)


@dataclass(frozen=True, kw_only=True)
class HiddenMean(_CoinEnvironment):
    """The loss is (convexity / 2) (x - D coin)^2, for a coin whose bias is uniform on [0, 1]."""

    convexity: float = 1.0

    @property
    def domain(self) -> Box:
        return Box(0.0, self.diameter)

    @property
    def variances(self) -> Array:
        return np.full(self.rounds, self.lipschitz**2 / 6)

    @property
    def lipschitz(self) -> float:
        return self.convexity * self.diameter

    @property
    def smoothness(self) -> float:
        return self.convexity

    @property
    def lower_bound(self) -> float:
        """The Bayes risk, which grows as log T."""
        harmonic_sum = float(np.sum(1 / np.arange(2, self.rounds + 2)))
        return self.convexity * self.diameter**2 / 12 * harmonic_sum

    def sample(self, rng: np.random.Generator) -> Draw:
        bias = rng.random(1)
        quadratics = Quadratic(self.diameter * (rng.random((self.rounds, 1)) < bias))
        losses = quadratics if self.convexity == 1 else self.convexity * quadratics
        return Draw(self.domain, losses, self.diameter * bias)
