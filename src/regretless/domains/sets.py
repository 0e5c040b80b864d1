"""The basic sets: the whole space, a ball, a box and the simplex."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_integer, check_positive, to_float_array
from regretless.domains.balancing import prox_capped_simplex
from regretless.domains.base import Domain
from regretless.domains.conic import (
    ConicForm,
    create_bound_blocks,
    create_identity,
    create_simplex_form,
    stack_constraints,
)
from regretless.errors import InputError
from regretless.jit import elementwise, inline
from regretless.state import register
from regretless.state.fields import Floats, Real, Scratch
from regretless.vectors import (
    add_scaled_into,
    clip_entries,
    dot,
    find_max,
    find_max_abs,
    scale,
    sum_entries,
)


@register("domains.reals")
class Reals(Domain):
    """All of R^dim."""

    has_l1_prox = has_turnover_prox = True

    def __init__(self, dim: int) -> None:
        super().__init__(np.zeros(check_integer(dim, "dim")))

    def project_into(self, x: Array) -> None:
        pass

    def conic(self) -> ConicForm:
        return stack_constraints(self.dim)


@register("domains.ball", radius=Real())
class Ball(Domain):
    """The points within `radius` of the origin.

    >>> Ball(2).project([0.0, 4.0])
    array([0., 1.])
    """

    has_l1_prox = True

    def __init__(self, dim: int, radius: float = 1.0) -> None:
        self.radius = check_positive(radius, "radius", high=1e100)
        super().__init__(np.zeros(check_integer(dim, "dim")), 2 * self.radius)

    def project_into(self, x: Array) -> None:
        _project_on_ball(x, dot(x, x), self.radius)

    def write_projected_step(
        self, origin: Array, factor: float, direction: Array, out: Array
    ) -> None:
        _project_on_ball(out, _write_step_and_square(origin, factor, direction, out), self.radius)

    def extreme(self, direction: Array) -> Array:
        return direction * (self.radius / (np.linalg.norm(direction) or 1.0))

    def conic(self) -> ConicForm:
        matrix = create_identity(self.dim + 1, self.dim, -1)
        bound = np.append(self.radius, self.center)
        return stack_constraints(self.dim, ("second-order", matrix, bound))

    def __repr__(self) -> str:
        return f"Ball({self.dim}, radius={self.radius:g})"


@register("domains.box", lower=Floats("dim"), upper=Floats("dim"))
class Box(Domain):
    """The points between `lower` and `upper` in each coordinate. A bound may be infinite.

    >>> Box([0, 0], 1).project([2.0, 0.5])
    array([1. , 0.5])
    """

    has_l1_prox = has_turnover_prox = True

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        lower, upper = to_float_array(lower, "lower", 1), to_float_array(upper, "upper", 1)
        if 0 in (lengths := {len(lower), len(upper)}) or len(lengths - {1}) > 1:
            raise InputError(f"lower has length {len(lower)}, but upper has length {len(upper)}.")
        self.lower, self.upper = (bound.copy() for bound in np.broadcast_arrays(lower, upper))
        is_feasible = (self.lower <= self.upper) & (self.lower < np.inf) & (self.upper > -np.inf)
        if not is_feasible.all():
            i = np.argmin(is_feasible)
            raise InputError(f"The box is empty: column {i} is [{self.lower[i]}, {self.upper[i]}].")
        center = np.clip(0.0, self.lower, self.upper)
        is_finite = np.isfinite(self.lower) & np.isfinite(self.upper)
        center[is_finite] = self.lower[is_finite] / 2 + self.upper[is_finite] / 2
        super().__init__(center, float(np.linalg.norm(self.upper - self.lower)))

    def project_into(self, x: Array) -> None:
        clip_entries(x, self.lower, self.upper)

    def write_projected_step(
        self, origin: Array, factor: float, direction: Array, out: Array
    ) -> None:
        _write_clipped_step(origin, factor, direction, out, self.lower, self.upper)

    def extreme(self, direction: Array) -> Array:
        return np.where(direction > 0, self.upper, np.where(direction < 0, self.lower, self.center))

    def conic(self) -> ConicForm:
        return stack_constraints(self.dim, *create_bound_blocks(self.lower, self.upper))

    def __repr__(self) -> str:
        return f"Box({self.lower}, {self.upper})"


@register("domains.simplex", scratch=Scratch("dim"))
class Simplex(Domain):
    """The weights that are non-negative and sum to one.

    >>> Simplex(3).project([0.0, 0.5, 1.0])
    array([0.  , 0.25, 0.75])
    """

    has_l1_prox = has_turnover_prox = True

    def __init__(self, dim: int) -> None:
        dim = check_integer(dim, "dim")
        super().__init__(np.full(dim, 1 / dim), math.sqrt(2 * (dim > 1)))
        self.scratch = np.zeros(dim)

    def project_into(self, x: Array) -> None:
        project_on_simplex(x, 1.0, self.scratch)

    def soft_threshold(self, x: Array, threshold: float) -> None:
        pass  # The l1 norm is constant on this set.

    def prox_turnover_into(self, x: Array, threshold: float, holdings: Array) -> None:
        prox_capped_simplex(x, threshold, holdings, x[:0])

    def conic(self) -> ConicForm:
        return create_simplex_form(np.full(self.dim, np.inf))

    def extreme(self, direction: Array) -> Array:
        return (np.arange(self.dim) == np.argmax(direction)).astype(float)


def project_on_simplex(x: Array, total: float, scratch: Array) -> None:
    """Project `x` onto the non-negative vectors that sum to `total`, in expected linear time.

    The result is max(x - threshold, 0). The threshold computed from the remaining candidates is a
    lower bound on the true one, so entries below it are discarded permanently (Michelot, 1986).
    """
    maximum = find_max(x)
    for i in range(len(x)):
        x[i] -= maximum  # The entries in the support are now small, however large the input was.
        scratch[i] = x[i]
    count, threshold = len(x), max(-total, (sum_entries(x) - total) / len(x))
    while True:
        next_count = 0
        for i in range(count):
            value = scratch[i]
            scratch[next_count] = value
            next_count += value > threshold
        threshold = (sum_entries(scratch[:next_count]) - total) / max(next_count, 1)
        if next_count == count:
            break
        count = next_count
    for i in range(len(x)):
        x[i] = max(x[i] - threshold, 0.0)


@inline
def _project_on_ball(x: Array, squared_norm: float, radius: float) -> None:
    if squared_norm > radius * radius:
        if squared_norm == math.inf:
            scale(x, 1.0 / find_max_abs(x))
            squared_norm = dot(x, x)
        # In this form the CPU computes the square root and the division in parallel.
        scale(x, math.sqrt(squared_norm) * (radius / squared_norm))


@elementwise
def _write_step_and_square(origin: Array, factor: float, direction: Array, out: Array) -> float:
    add_scaled_into(origin, factor, direction, out)
    return dot(out, out)


@elementwise
def _write_clipped_step(
    origin: Array, factor: float, direction: Array, out: Array, lower: Array, upper: Array
) -> None:
    add_scaled_into(origin, factor, direction, out)
    clip_entries(out, lower, upper)
