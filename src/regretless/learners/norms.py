"""Projection onto any domain in a quadratic norm |x|_A, for preconditioned learners."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.domains import Domain
from regretless.jit import Part
from regretless.matrices import factorise_cholesky, multiply_vector, solve_cholesky
from regretless.state import register
from regretless.state.fields import Floats, Real, Scratch
from regretless.vectors import copy, divide_or_zero, dot, squared_distance

_MAX_ITERATIONS = 2000


class QuadraticNorm(Part):
    """A positive semi-definite matrix A. Subclasses implement the operations of `project`."""

    def __init__(self, dim: int) -> None:
        self.scratch = np.zeros((4, dim))

    def multiply(self, x: Array, out: Array) -> None:
        """out = A x"""
        raise NotImplementedError

    def prepare_solver(self) -> float:
        """Return rho, a typical eigenvalue of A, and prepare `solve_shifted` for it."""
        raise NotImplementedError

    def solve_shifted(self, rho: float, x: Array) -> None:
        """x = (A + rho I)^-1 x"""
        raise NotImplementedError

    def project(self, domain: Domain, x: Array) -> None:
        """Replace `x` by the point of `domain` that is nearest in this norm.

        The method is ADMM, which needs only Euclidean projections and tolerates a few outlying
        eigenvalues. It starts at the Euclidean projection, and every iterate is feasible.
        """
        target, dual = self.scratch[0], self.scratch[1]
        unconstrained, previous = self.scratch[2], self.scratch[3]
        copy(x, target)
        domain.project_into(x)
        if squared_distance(x, target) == 0.0:
            return
        rho = self.prepare_solver()
        if rho == 0.0:
            return
        for i in range(len(x)):
            unconstrained[i] = (target[i] - x[i]) / rho
        self.multiply(unconstrained, dual)
        copy(target, unconstrained)
        self.multiply(unconstrained, target)
        for _ in range(_MAX_ITERATIONS):
            copy(x, previous)
            for i in range(len(x)):
                unconstrained[i] = target[i] + rho * (x[i] - dual[i])
            self.solve_shifted(rho, unconstrained)
            for i in range(len(x)):
                # Over-relaxation saves a third of the iterations.
                unconstrained[i] = 1.6 * unconstrained[i] - 0.6 * x[i]
                x[i] = unconstrained[i] + dual[i]
            domain.project_into(x)
            for i in range(len(x)):
                dual[i] += unconstrained[i] - x[i]
            residual = squared_distance(x, previous) + squared_distance(x, unconstrained)
            if residual <= 1e-22 * dot(x, x):
                return


@register("learners.diagonal_norm", diagonal=Floats(None), scratch=Scratch(4, "len(diagonal)"))
class DiagonalNorm(QuadraticNorm):
    """A = diag(`diagonal`)."""

    def __init__(self, dim: int) -> None:
        super().__init__(dim)
        self.diagonal = np.zeros(dim)

    def multiply(self, x: Array, out: Array) -> None:
        for i in range(len(x)):
            out[i] = self.diagonal[i] * x[i]

    def prepare_solver(self) -> float:
        return _compute_geometric_mean(self.diagonal)

    def solve_shifted(self, rho: float, x: Array) -> None:
        for i in range(len(x)):
            x[i] /= self.diagonal[i] + rho


@register(
    "learners.dense_norm",
    ridge=Real(),
    matrix=Floats("len(matrix)", "len(matrix)"),
    cholesky_factor=Scratch("len(matrix)", "len(matrix)"),
    pivots=Scratch("len(matrix)"),
    scratch=Scratch(4, "len(matrix)"),
)
class DenseNorm(QuadraticNorm):
    """A = `matrix` + `ridge` I."""

    def __init__(self, dim: int, ridge: float) -> None:
        super().__init__(dim)
        self.ridge, self.matrix = ridge, np.zeros((dim, dim))
        self.cholesky_factor, self.pivots = np.zeros((dim, dim)), np.zeros(dim)

    def multiply(self, x: Array, out: Array) -> None:
        multiply_vector(self.matrix, x, out)
        for i in range(len(x)):
            out[i] += self.ridge * x[i]

    def prepare_solver(self) -> float:
        factorise_cholesky(self.matrix, self.ridge, self.cholesky_factor)
        for i in range(len(self.pivots)):
            self.pivots[i] = divide_or_zero(1.0, self.cholesky_factor[i, i] ** 2)
        rho = _compute_geometric_mean(self.pivots)
        factorise_cholesky(self.matrix, self.ridge + rho, self.cholesky_factor)
        return rho

    def solve_shifted(self, rho: float, x: Array) -> None:
        solve_cholesky(self.cholesky_factor, x)


def _compute_geometric_mean(values: Array) -> float:
    """Return the geometric mean of the positive `values`, or zero if there are none."""
    log_sum, count = 0.0, 0
    for value in values:
        if value > 0.0:
            log_sum += math.log(value)
            count += 1
    return math.exp(log_sum / count) if count else 0.0
