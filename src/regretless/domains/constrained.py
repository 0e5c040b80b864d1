"""The L1 ball, the capped simplex and affine sets."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_integer, check_positive, check_vector, to_float_array
from regretless.domains.balancing import prox_capped_simplex
from regretless.domains.base import Domain
from regretless.domains.conic import (
    ConicForm,
    create_identity,
    create_simplex_form,
    stack_constraints,
)
from regretless.domains.sets import project_on_simplex
from regretless.errors import InputError
from regretless.state import register
from regretless.state.fields import Floats, Real, Scratch
from regretless.vectors import add, dot, sum_entries


@register("domains.l1_ball", radius=Real(), magnitudes=Scratch("dim"), scratch=Scratch("dim"))
class L1Ball(Domain):
    """The points whose absolute values sum to at most `radius`. Projections have exact zeros.

    >>> L1Ball(3).project([2.0, -1.5, 0.25])
    array([ 0.75, -0.25,  0.  ])
    """

    has_l1_prox = True

    def __init__(self, dim: int, radius: float = 1.0) -> None:
        self.radius = check_positive(radius, "radius", high=1e100)
        super().__init__(np.zeros(check_integer(dim, "dim")), 2 * self.radius)
        self.magnitudes, self.scratch = np.zeros(dim), np.zeros(dim)

    def project_into(self, x: Array) -> None:
        for i in range(len(x)):
            self.magnitudes[i] = abs(x[i])
        if sum_entries(self.magnitudes) > self.radius:
            project_on_simplex(self.magnitudes, self.radius, self.scratch)
            for i in range(len(x)):
                x[i] = self.magnitudes[i] if x[i] >= 0.0 else 0.0 - self.magnitudes[i]

    def extreme(self, direction: Array) -> Array:
        is_largest = np.arange(self.dim) == np.argmax(np.abs(direction))
        return self.radius * np.sign(direction) * is_largest

    def conic(self) -> ConicForm:
        # The auxiliary variables u satisfy -u <= x <= u and sum(u) <= radius.
        dim = self.dim
        x, u = create_identity(dim, 2 * dim), create_identity(dim, 2 * dim, dim)
        budget = "nonnegative", np.repeat([[0.0, 1.0]], dim, axis=1), [self.radius]
        bounds = (("nonnegative", sign * x - u, np.zeros(dim)) for sign in (1, -1))
        return stack_constraints(2 * dim, budget, *bounds)

    def __repr__(self) -> str:
        return f"L1Ball({self.dim}, radius={self.radius:g})"


@register("domains.capped_simplex", caps=Floats("dim"))
class CappedSimplex(Domain):
    """The weights that sum to one and lie between zero and `cap`, a number or a vector.

    >>> CappedSimplex(3, 0.5).project([0.0, 0.5, 1.0])
    array([0. , 0.5, 0.5])
    """

    has_l1_prox = has_turnover_prox = True

    def __init__(self, dim: int, cap: ArrayLike) -> None:
        dim = check_integer(dim, "dim")
        caps = np.full(dim, cap) if np.ndim(cap) == 0 else cap
        self.caps = np.minimum(check_vector(caps, "cap", dim), 1.0)
        if self.caps.min() < 0:
            raise InputError(f"A cap must be at least 0, not {self.caps.min():g}.")
        if (total := self.caps.sum()) < 1 - 1e-12:
            raise InputError(
                f"The capped simplex is empty: its {dim} caps sum to {total:g}, which is under 1."
            )
        super().__init__(self._find_most_uniform_point(), self._compute_diameter())

    def project_into(self, x: Array) -> None:
        prox_capped_simplex(x, 0.0, x[:0], self.caps)

    def soft_threshold(self, x: Array, threshold: float) -> None:
        pass  # The l1 norm is constant on this set.

    def prox_turnover_into(self, x: Array, threshold: float, holdings: Array) -> None:
        prox_capped_simplex(x, threshold, holdings, self.caps)

    def extreme(self, direction: Array) -> Array:
        order = np.argsort(-direction, kind="stable")
        return np.clip(self._compute_remainders(order), 0, self.caps[order])[np.argsort(order)]

    def conic(self) -> ConicForm:
        return create_simplex_form(self.caps)

    def _compute_remainders(self, order: Array) -> Array:
        """Return the weight that remains for each coordinate if those before it are at the cap."""
        return 1 - (np.cumsum(self.caps[order]) - self.caps[order])

    def _find_most_uniform_point(self) -> Array:
        remainders = self._compute_remainders(np.argsort(self.caps, kind="stable"))
        return np.minimum(self.caps, np.max(remainders / np.arange(len(remainders), 0, -1)))

    def _compute_diameter(self) -> float:
        if np.ptp(self.caps) == 0:  # With equal caps, opposite vertices overlap least.
            indices = np.arange(len(self.caps))
            difference = self.extreme(indices) - self.extreme(-indices)
            return float(np.linalg.norm(difference))
        return math.sqrt(2) * float(np.linalg.norm(self.extreme(self.caps)))

    def __repr__(self) -> str:
        cap = f"{self.caps[0]:g}" if np.ptp(self.caps) == 0 else self.caps
        return f"CappedSimplex({self.dim}, cap={cap})"


@register("domains.affine", basis=Floats(None, "dim"), offsets=Floats("len(basis)"))
class Affine(Domain):
    """The solutions of `matrix @ x = values`. Redundant rows are allowed if they are consistent.

    >>> Affine([[1, 0]], [2]).project([0.0, 3.0])
    array([2., 3.])
    """

    def __init__(self, matrix: ArrayLike, values: ArrayLike) -> None:
        rows, values = normalise_constraints(matrix, values, "matrix", "values")
        left, singular_values, right = np.linalg.svd(rows, full_matrices=False)
        rank = int(np.sum(singular_values > 1e-12))
        self.basis = right[:rank].copy()
        self.offsets = left[:, :rank].T @ values / singular_values[:rank]
        solution = self.offsets @ self.basis
        tolerance = 1e-9 * np.abs(np.append(values, solution)).max()
        if not np.isfinite(values).all() or (np.abs(rows @ solution - values) > tolerance).any():
            raise InputError("The affine set is empty: its equations contradict each other.")
        super().__init__(solution, 0.0 if rank == rows.shape[1] else np.inf)

    def project_into(self, x: Array) -> None:
        for i in range(len(self.basis)):
            add(x, self.offsets[i] - dot(x, self.basis[i]), self.basis[i])

    def conic(self) -> ConicForm:
        return stack_constraints(self.dim, ("zero", self.basis, self.offsets))

    def __repr__(self) -> str:
        return f"Affine({self.dim}, equations={len(self.basis)})"


def normalise_constraints(
    matrix: ArrayLike, values: ArrayLike, matrix_name: str, values_name: str
) -> tuple[Array, Array]:
    """Validate linear constraints, and scale each so that its row has unit norm."""
    matrix = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    rows = np.atleast_2d(to_float_array(matrix, matrix_name))
    values = to_float_array(values, values_name, 1)
    if rows.ndim != 2 or len(rows) != len(values) or not rows.shape[1]:
        raise InputError(
            f"{matrix_name} must have a row for each of the {len(values)} entries of "
            f"{values_name}, and at least one column, but has shape {rows.shape}."
        )
    if not np.isfinite(rows).all() or np.isnan(values).any():
        raise InputError(f"{matrix_name} must be finite, and {values_name} must not contain NaN.")
    norms = np.hypot.reduce(np.abs(rows), axis=1)
    norms[norms == 0] = 1.0
    return rows / norms[:, None], values / norms
