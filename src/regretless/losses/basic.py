"""Losses given by one vector per round."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array
from regretless.domains import Domain
from regretless.losses.base import Stream
from regretless.losses.rows import check_matrix
from regretless.state import register
from regretless.state.fields import Floats
from regretless.vectors import (
    add_scaled_into,
    copy,
    count_below,
    dot,
    dot_and_square,
    fill,
    scale_into,
)


@register("losses.linear", slopes=Floats(None, "dim"))
class Linear(Stream):
    """<g, x>, for each row g of `gradients`.

    >>> Linear([[1, 2], [3, 4]]).values([1, 1])
    array([3., 7.])
    """

    def __init__(self, gradients: ArrayLike) -> None:
        self.slopes = check_matrix(gradients, "The gradients")
        self.dim = self.slopes.shape[1]

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        copy(self.slopes[t], gradient)
        return dot(x, self.slopes[t])

    def evaluate_with_norm(self, t: int, x: Array, buffer: Array) -> tuple[float, Array, float]:
        value, squared_norm = dot_and_square(x, self.slopes[t])
        return value, self.slopes[t], squared_norm

    def describe_error(self, t: int) -> str:
        return super().describe_error(t).replace("slopes", "the gradient")

    def smoothness(self, domain: Domain, entropic: bool = False) -> float:
        return 0.0

    def convexity(self) -> float:
        return 0.0


@register("losses.quadratic", centers=Floats(None, "dim"))
class Quadratic(Stream):
    """0.5 |x - c|^2, for each row c of `centers`."""

    def __init__(self, centers: ArrayLike) -> None:
        self.centers = check_matrix(centers, "The centers")
        self.dim = self.centers.shape[1]

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        add_scaled_into(x, -1.0, self.centers[t], gradient)
        return 0.5 * dot(gradient, gradient)

    def smoothness(self, domain: Domain, entropic: bool = False) -> float:
        return 1.0

    def convexity(self) -> float:
        return 1.0


@register("losses.sightings", centers=Floats(None, "dim"))
class Sightings(Stream):
    """`Quadratic` over the observed coordinates. NaN marks a missing coordinate."""

    def __init__(self, centers: ArrayLike) -> None:
        self.centers = check_matrix(centers, "The sightings")
        self.dim = self.centers.shape[1]

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        for i in range(len(x)):
            gradient[i] = 0.0 if math.isnan(self.centers[t, i]) else x[i] - self.centers[t, i]
        return 0.5 * dot(gradient, gradient)

    def describe_error(self, t: int) -> str:
        return Quadratic(np.where(np.isnan(row := self.centers[t]), 0.0, row)).describe_error(0)

    def smoothness(self, domain: Domain, entropic: bool = False) -> float:
        return 1.0

    def convexity(self) -> float:
        return float(not np.isnan(self.centers).any())


@register("losses.log_wealth", relatives=Floats(None, "dim"))
class LogWealth(Stream):
    """-log <r, x>, for each row r of `relatives`: each price divided by the previous one.

    A loss's relatives must be positive. A hint's may be zero, and a row of zeros means no hint.
    """

    def __init__(self, relatives: ArrayLike) -> None:
        self.relatives = check_matrix(relatives, "The relatives")
        self.dim = self.relatives.shape[1]

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        growth = dot(x, self.relatives[t])
        if growth <= 0.0:
            fill(gradient, 0.0)
            return 0.0
        scale_into(self.relatives[t], -1.0 / growth, gradient)
        return -math.log(growth)

    def is_valid_round(self, t: int, x: Array) -> bool:
        return count_below(self.relatives[t], 5e-324) == 0 and dot(x, self.relatives[t]) > 0.0

    def describe_error(self, t: int) -> str:
        if reason := super().describe_error(t):
            return reason
        i = np.argmin(row := self.relatives[t])
        if row[i] <= 0:
            return f"column {i} of relatives is {row[i]:g}, but a relative must be positive"
        return "the action's wealth <r, x> is not positive; LogWealth needs a domain like Simplex"

    def smoothness(self, domain: Domain, entropic: bool = False) -> float | None:
        # The Hessian is r r' / <r, x>^2, and <r, x> is at least min(r) times the minimum sum of x.
        if not domain.bounded:
            return math.inf
        minima = (domain.extreme(-row)[i] for i, row in enumerate(np.eye(self.dim)))
        min_sum = domain.extreme(-np.ones(self.dim)).sum()
        if min(minima) < -1e-9 or min_sum <= 0:
            return None
        norms = np.linalg.norm(self.relatives, np.inf if entropic else 2, axis=1)
        return float(np.max(norms / (min_sum * self.relatives.min(axis=1)), initial=0) ** 2)

    def convexity(self) -> float:
        return 0.0
