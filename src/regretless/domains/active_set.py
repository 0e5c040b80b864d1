"""Exact projection onto a polyhedron, by the dual active-set method of Goldfarb and Idnani."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part
from regretless.state import register
from regretless.state.fields import Floats, Scratch
from regretless.vectors import add, clip, copy, dot, fill, find_max_abs, scale


@register(
    "domains.active_set",
    lower=Floats(None),
    upper=Floats("dim"),
    rows=Floats(None, "dim"),
    limits=Floats("len(rows)"),
    bound_signs=Scratch("dim"),
    normal=Scratch("dim"),
    residual=Scratch("dim"),
    multipliers=Scratch("dim + capacity"),
    rates=Scratch("dim + capacity"),
    active_rows=Scratch("capacity", dtype=np.int64),
    active_count=Scratch(1, dtype=np.int64),
    basis=Scratch("capacity", "dim"),
    triangular=Scratch("capacity", "capacity"),
)
class ActiveSet(Part):
    """Projects onto the points with `rows @ x <= limits` and `lower <= x <= upper`.

    The iterate is always the projection onto the active constraints alone. The most violated
    constraint is then activated, and any whose multiplier reaches zero meanwhile is deactivated.
    An active bound only removes its coordinate, so a step costs at most
    dim * (rows + active rows^2). No state carries over between calls. Constraints are indexed with
    the bounds first.

    Attributes:
        bound_signs: 1 or -1 for each coordinate whose upper or lower bound is active, else 0.
        basis: An orthonormal basis of the active rows, restricted to the free coordinates. Those
            rows equal `triangular @ basis`.
        multipliers: The Lagrange multipliers of the bounds, and then of the active rows.
        rates: The decrease of each multiplier per unit of the entering constraint's multiplier.
        normal: The normal of the entering constraint.
        residual: The component of `normal` that is orthogonal to the active constraints.
    """

    def __init__(self, rows: Array, limits: Array, lower: Array, upper: Array) -> None:
        self.rows, self.limits, self.lower, self.upper = rows, limits, lower, upper
        dim, capacity = self.dim, self.capacity
        self.bound_signs, self.normal, self.residual = np.zeros(dim), np.zeros(dim), np.zeros(dim)
        self.active_rows, self.active_count = np.zeros(capacity, np.int64), np.zeros(1, np.int64)
        self.basis, self.triangular = np.zeros((capacity, dim)), np.zeros((capacity, capacity))
        self.multipliers, self.rates = np.zeros(dim + capacity), np.zeros(dim + capacity)

    @property
    def dim(self) -> int:
        return len(self.lower)

    @property
    def capacity(self) -> int:
        """An upper bound on the number of active rows."""
        return min(len(self.rows), self.dim) + 1

    def project_into(self, x: Array) -> None:
        dim, magnitude = len(x), find_max_abs(x)
        self.active_count[0] = 0
        for i in range(dim):
            clipped = clip(x[i], self.lower[i], self.upper[i])
            self.bound_signs[i], self.multipliers[i] = np.sign(x[i] - clipped), abs(x[i] - clipped)
            x[i] = clipped
        # The method terminates in exact arithmetic. The limit only ends a cycle due to rounding.
        for _ in range(20 * (dim + len(self.rows))):
            entering, violation = self.find_most_violated(x)
            if not violation > 1e-14 * max(magnitude, math.sqrt(dot(x, x))):
                break
            if not self.activate_constraint(x, entering, violation):
                break
        for i in range(dim):
            x[i] = clip(x[i], self.lower[i], self.upper[i])

    def find_most_violated(self, x: Array) -> tuple[int, float]:
        """Return the index and the violation of the most violated constraint; write `normal`."""
        dim, index, max_violation = len(x), 0, 0.0
        for i in range(dim):
            violation = max(x[i] - self.upper[i], self.lower[i] - x[i])
            if violation > max_violation:
                index, max_violation = i, violation
        for j in range(len(self.rows)):
            violation = dot(x, self.rows[j]) - self.limits[j]
            if violation > max_violation:
                index, max_violation = dim + j, violation
        if index < dim:
            fill(self.normal, 0.0)
            self.normal[index] = 1.0 if x[index] > self.upper[index] else -1.0
        else:
            copy(self.rows[index - dim], self.normal)
        return index, max_violation

    def activate_constraint(self, x: Array, entering: int, violation: float) -> bool:
        """Activate constraint `entering`. Return False if it was violated only by rounding."""
        dim, multiplier = len(x), 0.0
        while True:
            count = self.active_count[0]
            squared_norm = self.decompose_normal(count)
            step, leaving = violation / squared_norm if squared_norm > 1e-24 else math.inf, -1
            for j in range(dim + count):
                if self.rates[j] > 1e-13 and self.multipliers[j] < step * self.rates[j]:
                    step, leaving = max(self.multipliers[j], 0.0) / self.rates[j], j
            if step == math.inf or count == len(self.active_rows):
                return False
            add(x, -step, self.residual)
            add(self.multipliers[: dim + count], -step, self.rates)
            multiplier, violation = multiplier + step, violation - step * squared_norm
            if leaving < 0:
                break
            self.deactivate_constraint(leaving, dim, count)
        if entering < dim:
            sign = self.normal[entering]
            self.bound_signs[entering], self.multipliers[entering] = sign, multiplier
            x[entering] = self.upper[entering] if sign > 0 else self.lower[entering]
        else:
            self.active_rows[count], self.multipliers[dim + count] = entering - dim, multiplier
            self.active_count[0] += 1
        self.update_basis(0 if entering < dim else count)
        return True

    def deactivate_constraint(self, leaving: int, dim: int, count: int) -> None:
        if leaving < dim:
            self.bound_signs[leaving] = 0.0
        else:
            for j in range(leaving - dim, count - 1):
                self.active_rows[j] = self.active_rows[j + 1]
                self.multipliers[dim + j] = self.multipliers[dim + j + 1]
            self.active_count[0] -= 1
        self.update_basis(max(leaving - dim, 0))

    def decompose_normal(self, count: int) -> float:
        """Split `normal` into `rates` and `residual`. Return the residual's squared norm."""
        dim = len(self.normal)
        bound_rates, row_rates = self.rates[:dim], self.rates[dim:]
        squared_norm = _orthogonalise(
            self.normal, self.bound_signs, self.basis[:count], row_rates, self.residual
        )
        copy(self.normal, bound_rates)
        for j in range(count - 1, -1, -1):
            row_rates[j] /= self.triangular[j, j]
            add(row_rates[:j], -row_rates[j], self.triangular[j])
            add(bound_rates, -row_rates[j], self.rows[self.active_rows[j]])
        for i in range(dim):
            bound_rates[i] *= self.bound_signs[i]
        return squared_norm

    def update_basis(self, start: int) -> None:
        """Recompute the factorisation of the active rows from index `start`."""
        for j in range(start, self.active_count[0]):
            row, out = self.rows[self.active_rows[j]], self.basis[j]
            square = _orthogonalise(row, self.bound_signs, self.basis[:j], self.triangular[j], out)
            self.triangular[j, j] = math.sqrt(square)
            scale(out, 1.0 / self.triangular[j, j])


def _orthogonalise(
    row: Array, bound_signs: Array, basis: Array, coefficients: Array, out: Array
) -> float:
    """Apply Gram-Schmidt to the free coordinates of `row`. Return the squared norm of `out`."""
    for i in range(len(out)):
        out[i] = row[i] if bound_signs[i] == 0.0 else 0.0
    fill(coefficients[: len(basis)], 0.0)
    for _ in range(2):  # The second pass removes the cancellation error of the first.
        for j in range(len(basis)):
            coefficient = dot(out, basis[j])
            coefficients[j] += coefficient
            add(out, -coefficient, basis[j])
    return dot(out, out)
