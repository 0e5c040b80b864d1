"""Predefined environments on the unit ball, from i.i.d. to fully adversarial."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from regretless.analysis.optima.rounds import minimisers
from regretless.arrays import Array
from regretless.domains import Ball
from regretless.environments.base import Draw, Environment, check_settings, draw_unit_vectors
from regretless.environments.stochastic import Shuffled, Stochastic
from regretless.errors import InputError, make_unknown_name_error
from regretless.losses import Linear, Quadratic, Stream


@dataclass(frozen=True, kw_only=True)
class IID(Environment):
    """Each round's target c_t is one fixed mean plus noise.

    Attributes:
        signal: The norm of the mean.
        noise: The norm of the noise, whose direction is uniform.
        loss: `"quadratic"` for |x - c_t|^2 / 2, or `"linear"` for -<c_t, x>.
    """

    rounds: int = 1000
    dim: int = 5
    signal: float = 0.5
    noise: float = 0.5
    loss: str = "quadratic"

    domain = property(attrgetter("_environment.domain"))
    variances = property(attrgetter("_environment.variances"))
    drifts = property(attrgetter("_environment.drifts"))
    lipschitz = property(attrgetter("_environment.lipschitz"))
    smoothness = property(attrgetter("_environment.smoothness"))

    def __post_init__(self) -> None:
        check_settings(self)
        if self.loss not in ("quadratic", "linear"):
            raise make_unknown_name_error("loss", str(self.loss), ("quadratic", "linear"))

    def means(self) -> Array:
        """Return each round's mean target."""
        return self._compute_circle_points(np.zeros(self.rounds))

    def sample(self, rng: np.random.Generator) -> Draw:
        return self._environment.sample(rng)

    @cached_property
    def _environment(self) -> Environment:
        return Stochastic(Ball(self.dim), self._create_losses(self.means()), self.noise)

    def _create_losses(self, targets: Array) -> Stream:
        return Quadratic(targets) if self.loss == "quadratic" else Linear(-targets)

    def _compute_circle_points(self, angles: Array) -> Array:
        plane = np.column_stack([np.cos(angles), np.sin(angles)])
        return self.signal * plane @ np.eye(2, self.dim)


@dataclass(frozen=True, kw_only=True)
class Drifting(IID):
    """The mean circles the origin, by `speed` radians per round.

    With `dynamic`, the comparator is the path of each mean loss's minimiser.
    """

    speed: float = 0.01
    dynamic: bool = False

    def means(self) -> Array:
        return self._compute_circle_points(self.speed * np.arange(self.rounds))

    def sample(self, rng: np.random.Generator) -> Draw:
        return _set_path_comparator(self._environment.sample(rng), self.dynamic)


@dataclass(frozen=True, kw_only=True)
class Switching(IID):
    """The mean jumps by the golden angle between `stages` of equal length.

    With `dynamic`, the comparator is the path of each mean loss's minimiser.
    """

    stages: int = 5
    dynamic: bool = False

    def means(self) -> Array:
        stage = np.arange(self.rounds) * self.stages // self.rounds
        return self._compute_circle_points(np.pi * (3 - np.sqrt(5)) * stage)

    def sample(self, rng: np.random.Generator) -> Draw:
        return _set_path_comparator(self._environment.sample(rng), self.dynamic)


def _set_path_comparator(draw: Draw, dynamic: bool) -> Draw:
    return replace(draw, comparator=minimisers(draw.truth, draw.domain).point) if dynamic else draw


@dataclass(frozen=True, kw_only=True)
class Adversarial(IID):
    """A fixed sequence whose sign alternates, the worst case for follow-the-leader."""

    signal: float = 1.0
    noise: float = 0.0
    loss: str = "linear"

    def means(self) -> Array:
        targets = self._compute_circle_points(np.zeros(self.rounds))
        targets[1::2] *= -1
        targets[0] /= 2
        return targets


@dataclass(frozen=True, kw_only=True)
class Perturbed(IID):
    """I.i.d. losses, with a linear term of norm `size` against the signal in alternate rounds.

    `Draw.true_regret` measures regret on the unperturbed mean.
    """

    size: float = 0.25

    @property
    def corruption(self) -> float:
        """The sum of the perturbations' norms. True regret has D times this added to its bound."""
        return self.size * (self.rounds // 2)

    def means(self) -> Array:
        targets = super().means()
        targets[1::2, 0] -= self.size
        return targets

    def sample(self, rng: np.random.Generator) -> Draw:
        return replace(self._environment.sample(rng), truth=self._create_losses(super().means()))


@dataclass(frozen=True, kw_only=True)
class RandomOrder(IID):
    """One fixed set of rounds / passes losses, shuffled for each pass, or drawn with `replace`."""

    passes: int = 1
    replace: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rounds % self.passes:
            raise InputError(f"{self.rounds} rounds do not divide into {self.passes} equal passes.")

    @cached_property
    def _environment(self) -> Environment:
        count = self.rounds // self.passes
        noise = self.noise * draw_unit_vectors(np.random.default_rng([0, count]), count, self.dim)
        losses = self._create_losses(self.means()[:count] + noise)
        return Shuffled(Ball(self.dim), losses, self.passes, self.replace)
