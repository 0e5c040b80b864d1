"""Diagonal AdaGrad: a step size for each coordinate."""

import math

from numpy.typing import ArrayLike

from regretless.arrays import Array, allocate_zeros, check_positive
from regretless.domains import Box, Domain, Reals
from regretless.jit import elementwise, inline
from regretless.learners.norms import DiagonalNorm
from regretless.learners.preconditioned import Preconditioned
from regretless.state import register
from regretless.state.fields import Boolean, Floats, Instance, Real
from regretless.vectors import divide_or_zero


@register(
    "learners.ada_grad",
    scale=Real(),
    norm=Instance(DiagonalNorm),
    squared_errors=Floats("dim"),
    is_separable=Boolean(),
    invariants=("len(norm.diagonal) == dim",),
)
class AdaGrad(Preconditioned):
    """Divide each coordinate's step by the root of its squared gradients (Duchi et al., 2011).

    Let R bound each coordinate's distance from the comparator's. Regret without hints is at most
    (R^2 / (2 scale) + scale) times the sum of those roots, which is small for sparse gradients.
    With hints, the roots are those of the squared hint errors.

    Args:
        domain: The feasible set. Projection is iterative unless it is a box.
        scale: The length of a coordinate's first step; by default the diameter over sqrt(2 dim).
        start: The first point; by default the domain's centre.
    """

    def __init__(
        self, domain: Domain, scale: float | None = None, *, start: ArrayLike | None = None
    ) -> None:
        super().__init__(domain, start)
        if scale is None:
            scale = (domain.diameter or 1.0) / math.sqrt(2 * self.dim) if domain.bounded else 1.0
        self.scale = check_positive(scale, "scale")
        self.norm, self.squared_errors = DiagonalNorm(self.dim), allocate_zeros(self.dim)
        self.is_separable = isinstance(domain, Box | Reals)

    def update_norm(self, gradient: Array, hint_gradient: Array) -> None:
        _update_roots(gradient, hint_gradient, self.squared_errors, self.norm.diagonal)

    def descend(self, direction: Array, x: Array) -> None:
        _take_step(direction, self.scale, self.norm.diagonal, x)
        if self.is_separable:
            self.domain.project_into(x)
        else:
            self.norm.project(self.domain, x)


@elementwise
def _update_roots(gradient: Array, hint: Array, squared_errors: Array, roots: Array) -> None:
    for i in range(len(roots)):
        error = gradient[i] - _get_used_hint(hint[i], squared_errors[i])
        squared_errors[i] += error * error
        roots[i] = math.sqrt(squared_errors[i])


@inline
def _get_used_hint(hint: float, squared_errors: float) -> float:
    # A coordinate's step is zero, so its hint is unused, until its first error.
    return hint if squared_errors > 0.0 else 0.0


@elementwise
def _take_step(direction: Array, scale: float, roots: Array, x: Array) -> None:
    for i in range(len(x)):
        x[i] -= divide_or_zero(scale * direction[i], roots[i])
