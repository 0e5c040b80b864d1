"""Small dense linear algebra for compiled code. Nothing here allocates."""

import math

from regretless.arrays import Array
from regretless.jit import inline
from regretless.vectors import add, dot


@inline
def multiply_vector(matrix: Array, x: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = dot(x, matrix[i])


@inline
def add_outer(matrix: Array, factor: float, x: Array) -> None:
    """matrix += factor * x x'"""
    for i in range(len(x)):
        add(matrix[i], factor * x[i], x)


def factorise_cholesky(matrix: Array, ridge: float, lower: Array) -> None:
    """Write the Cholesky factor of matrix + ridge I, with its diagonal inverted.

    A direction whose pivot is zero up to rounding is dropped: solutions are zero along it.
    """
    for i in range(len(matrix)):
        for j in range(i):
            lower[i, j] = (matrix[i, j] - dot(lower[i, :j], lower[j])) * lower[j, j]
        pivot = matrix[i, i] + ridge - dot(lower[i, :i], lower[i])
        lower[i, i] = 1.0 / math.sqrt(pivot) if pivot > 1e-14 * (matrix[i, i] + ridge) else 0.0


def solve_cholesky(lower: Array, x: Array) -> None:
    """Replace the right-hand side `x` by the solution, given a factor from `factorise_cholesky`."""
    for i in range(len(x)):
        x[i] = (x[i] - dot(lower[i, :i], x)) * lower[i, i]
    for i in range(len(x) - 1, -1, -1):
        x[i] *= lower[i, i]
        add(x[:i], -x[i], lower[i])
