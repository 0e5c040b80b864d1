"""Sets as conic constraints, in the form that Clarabel takes."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csc_matrix, csr_matrix

# A cone's name, a matrix and a bound: `bound - matrix @ x` lies in the cone.
type ConstraintBlock = tuple[str, Array | csr_matrix, ArrayLike]


class ConicForm(NamedTuple):
    """The points x for which `bound - matrix @ [x, u]` lies in the cones, for some auxiliary u.

    Attributes:
        matrix: Its columns past the domain's dimension belong to the auxiliary variables.
        bound: A number for each row.
        cones: Pairs of "zero", "nonnegative" or "second-order", and a number of rows.
    """

    matrix: csc_matrix
    bound: Array
    cones: list[tuple[str, int]]


def stack_constraints(column_count: int, *blocks: ConstraintBlock) -> ConicForm:
    """Join blocks of constraints, omitting the rows whose bound is infinite."""
    from scipy import sparse

    matrices, bounds, cones = [sparse.csr_matrix((0, column_count))], [np.zeros(0)], []
    for cone, matrix, bound in blocks:
        if len(rows := np.flatnonzero(np.isfinite(bound))):
            matrices.append(sparse.csr_matrix(matrix)[rows])
            bounds.append(np.asarray(bound, float)[rows])
            cones.append((cone, len(rows)))
    return ConicForm(sparse.vstack(matrices, format="csc"), np.concatenate(bounds), cones)


def create_identity(row_count: int, column_count: int | None = None, offset: int = 0) -> csr_matrix:
    """Return a sparse matrix with ones on the diagonal that starts at column `offset`."""
    from scipy import sparse

    return sparse.eye(row_count, column_count, offset, format="csr")


def create_bound_blocks(lower: Array, upper: Array) -> tuple[ConstraintBlock, ConstraintBlock]:
    """Return the blocks for `lower <= x <= upper`."""
    identity = create_identity(len(lower))
    return ("nonnegative", -identity, -lower), ("nonnegative", identity, upper)


def create_simplex_form(caps: Array) -> ConicForm:
    """Return the form of the vectors that sum to one, with `0 <= x <= caps`."""
    dim = len(caps)
    bounds = create_bound_blocks(np.zeros(dim), caps)
    return stack_constraints(dim, ("zero", np.ones((1, dim)), [1.0]), *bounds)
