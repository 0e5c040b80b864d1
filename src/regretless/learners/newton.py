"""The Online Newton Step."""

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, allocate_zeros, check_positive
from regretless.domains import Domain
from regretless.errors import InputError
from regretless.learners.norms import DenseNorm
from regretless.learners.preconditioned import Preconditioned
from regretless.matrices import add_outer, multiply_vector
from regretless.state import register
from regretless.state.fields import Floats, Instance, Real, Scratch
from regretless.vectors import add, dot

_MAX_DIM = 5000


@register(
    "learners.ons",
    gamma=Real(),
    norm=Instance(DenseNorm),
    inverse=Floats("dim", "dim"),
    newton_direction=Scratch("dim"),
    invariants=("len(norm.matrix) == dim",),
)
class ONS(Preconditioned):
    """Step by -A^-1 g / gamma, where A = regulariser I + sum g g' (Hazan, Agarwal and Kale, 2007).

    For alpha-exp-concave losses and gamma <= min(alpha, 1 / (G D)) / 2, regret without hints is
    at most gamma regulariser D^2 / 2 + log det(A / regulariser) / (2 gamma), of order dim log T.
    With hints, the action is a Newton step from the anchor against the hint. A round takes
    O(dim^2) operations, and O(dim^3) when the step leaves the domain.

    Args:
        domain: The feasible set, in at most 5,000 dimensions.
        gamma: The inverse of the step size.
        regulariser: The initial diagonal of A, in units of a squared gradient.
        start: The first point; by default the domain's centre.
    """

    def __init__(
        self,
        domain: Domain,
        gamma: float = 1.0,
        regulariser: float = 1.0,
        *,
        start: ArrayLike | None = None,
    ) -> None:
        super().__init__(domain, start)
        if self.dim > _MAX_DIM:
            raise InputError(
                f"ONS takes at most {_MAX_DIM:,} dimensions, not {self.dim}. Try rg.Auto."
            )
        self.gamma = check_positive(gamma, "gamma")
        self.norm = DenseNorm(self.dim, check_positive(regulariser, "regulariser"))
        self.inverse = np.eye(self.dim) / regulariser
        self.newton_direction = allocate_zeros(self.dim)

    def update_norm(self, gradient: Array, hint_gradient: Array) -> None:
        add_outer(self.norm.matrix, 1.0, gradient)
        add_to_inverse(self.inverse, 1.0, gradient, self.newton_direction)

    def descend(self, direction: Array, x: Array) -> None:
        multiply_vector(self.inverse, direction, self.newton_direction)
        add(x, -1.0 / self.gamma, self.newton_direction)
        self.norm.project(self.domain, x)


def add_to_inverse(inverse: Array, weight: float, vector: Array, scratch: Array) -> None:
    """Replace A^-1 by (A + weight * vector vector')^-1, by the Sherman-Morrison formula."""
    multiply_vector(inverse, vector, scratch)
    add_outer(inverse, -weight / (1.0 + weight * max(dot(vector, scratch), 0.0)), scratch)
