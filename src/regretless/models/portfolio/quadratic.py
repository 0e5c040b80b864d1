"""Minimise a convex quadratic on the simplex, in compiled code."""

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part
from regretless.matrices import factorise_cholesky, solve_cholesky
from regretless.vectors import add, dot, scale, sum_entries


class SimplexQuadraticSolver(Part):
    """A primal active-set solver and its work arrays. A warm start usually needs one iteration."""

    def __init__(self, dim: int) -> None:
        self.support = np.zeros(dim, np.int64)
        self.vectors, self.matrices = np.zeros((2, dim)), np.zeros((2, dim * dim))

    def minimise(self, hessian: Array, ridge: float, linear: Array, x: Array) -> None:
        """Replace the feasible `x` by the minimiser of x'(hessian + ridge I)x / 2 + <linear, x>."""
        support, entering = self.support, -1
        for iteration in range(10 * len(x)):
            size = 0
            for i in range(len(x)):
                support[size] = i
                size += x[i] > 0.0 or i == entering
            multiplier = _minimise_on_face(self, hessian, ridge, linear, size)
            target, step, leaving = self.vectors[0], 1.0, -1
            for j in range(size):
                current = x[support[j]]
                if target[j] < 0.0 and current < step * (current - target[j]):
                    step, leaving = current / (current - target[j]), support[j]
            if size > 64 and iteration < 10:
                step = 1.0  # Drop all negative coordinates at once: each iteration costs size^3.
            for j in range(size):
                x[support[j]] = max(x[support[j]] + step * (target[j] - x[support[j]]), 0.0)
            entering = -1
            if leaving >= 0:
                x[leaving] = 0.0
                scale(x, 1.0 / sum_entries(x))
                continue
            least_derivative = multiplier - 1e-12 * (1.0 + abs(multiplier))
            for i in range(len(x)):
                if x[i] == 0.0:
                    derivative = linear[i] + dot(x, hessian[i])
                    if derivative < least_derivative:
                        least_derivative, entering = derivative, i
            if entering < 0:
                break
        scale(x, 1.0 / sum_entries(x))


def _minimise_on_face(
    solver: SimplexQuadraticSolver, hessian: Array, ridge: float, linear: Array, size: int
) -> float:
    """Write the minimiser on the support, subject to sum = 1. Return its Lagrange multiplier."""
    submatrix = solver.matrices[0, : size * size].reshape(size, size)
    factor = solver.matrices[1, : size * size].reshape(size, size)
    target, ones = solver.vectors[0, :size], solver.vectors[1, :size]
    for j in range(size):
        row = hessian[solver.support[j]]
        for k in range(j + 1):
            submatrix[j, k] = row[solver.support[k]]
        target[j], ones[j] = -linear[solver.support[j]], 1.0
    factorise_cholesky(submatrix, ridge, factor)
    solve_cholesky(factor, target)
    solve_cholesky(factor, ones)
    multiplier = (1.0 - sum_entries(target)) / sum_entries(ones)
    add(target, multiplier, ones)
    return multiplier
