"""Bounds on expected regret against a stochastically extended adversary, and their test."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, to_float_array
from regretless.domains import Domain
from regretless.errors import InputError


class StochasticEnvironment(Protocol):
    """The constants of an environment from `rg.environments` that the bounds use."""

    @property
    def domain(self) -> Domain: ...
    @property
    def lipschitz(self) -> float: ...
    @property
    def smoothness(self) -> float: ...
    @property
    def variance(self) -> float: ...
    @property
    def drift(self) -> float: ...
    @property
    def variances(self) -> Array: ...
    @property
    def drifts(self) -> Array: ...


@dataclass(frozen=True)
class Estimate:
    """A mean over independent runs, with its standard error."""

    mean: float
    error: float
    runs: int

    def at_most(self, bound: float) -> bool:
        """Return whether the runs are consistent with an upper bound, to three standard errors."""
        return self.mean - 3 * self.error <= bound

    def at_least(self, bound: float) -> bool:
        """Return whether the runs are consistent with a lower bound, to three standard errors."""
        return self.mean + 3 * self.error >= bound

    def __repr__(self) -> str:
        return f"{self.mean:.4g} ± {self.error:.2g}"


def estimate(values: ArrayLike) -> Estimate:
    """Return the mean of some runs' results, and its standard error.

    >>> estimate([1.0, 3.0])
    2 ± 1
    """
    values = to_float_array(values, "The values", 1)
    if len(values) < 2:
        raise InputError("A standard error needs at least two runs.")
    error = values.std(ddof=1) / math.sqrt(len(values))
    return Estimate(float(values.mean()), float(error), len(values))


def compute_nu_term(nu: float, max_term: float) -> float:
    """Return the terms of AdaFTRL's bound in `nu`, given `max_term` >= D^2 max v_t."""
    return nu + 1.5 * max(0.0, max_term / nu - 2 * nu)


def adaftrl_bound(environment: StochasticEnvironment, nu: float) -> float:
    """Bound the expected regret of Euclidean `OptimisticFTRL(domain, nu)` without hints.

    It is of order D (sqrt(variance) + sqrt(drift)), and holds against the best point in hindsight.
    """
    diameter, lipschitz = environment.domain.diameter, environment.lipschitz
    deviation = lipschitz + 2 * math.sqrt(environment.variance) + math.sqrt(environment.drift)
    movement = 9 * environment.smoothness**2 * diameter**4 / (4 * nu)
    nu_term = compute_nu_term(nu, 4 * diameter**2 * lipschitz**2)
    return 3 / math.sqrt(2) * diameter * deviation + nu_term + movement


def leader_bound(environment: StochasticEnvironment, convexity: float) -> float:
    """Bound the expected regret of `OptimisticFTL(domain, convexity)` against a fixed point."""
    variances: Array = environment.variances
    changes = (variances[1:] + variances[:-1] + environment.drifts[1:]) / np.arange(
        2, len(variances) + 1
    )
    smoothness, diameter = environment.smoothness, environment.domain.diameter
    movement = 4 * (smoothness * diameter) ** 2 * math.log1p(4 * smoothness / convexity)
    return float(environment.lipschitz**2 + 4 * changes.sum() + movement) / convexity
