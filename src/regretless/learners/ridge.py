"""Ridge regression with exponential forgetting."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_positive
from regretless.domains import Domain
from regretless.engine import Hint, Learner, Loss
from regretless.learners.norms import DenseNorm
from regretless.matrices import add_outer, factorise_cholesky, solve_cholesky
from regretless.state import register
from regretless.state.fields import Derived, Floats, Instance, Real, Scratch
from regretless.vectors import add, add_scaled_into, copy, dot, scale


@register(
    "learners.discounted_ridge",
    forgetting=Real(),
    norm=Instance(DenseNorm),
    moment=Floats("dim"),
    origin=Floats("dim"),
    point=Floats("dim"),
    default_direction=Derived("np.sin(np.arange(1, dim + 1))"),
    probe=Scratch("dim"),
    gradient_change=Scratch("dim"),
    invariants=("ticket_size == dim", "len(norm.matrix) == dim"),
)
class DiscountedRidge(Learner):
    """Play the ridge fit to the past rounds, each weighted by `forgetting` to the power of its age.

    The fit is exact on `Squared` losses. Any other loss is replaced by the quadratic with the same
    gradient and the same curvature along that gradient. The penalty is on the distance from
    `start`, and is not discounted, so an inactive feature causes no covariance wind-up. A round
    takes O(dim^3) operations. Hints are ignored.
    """

    def __init__(
        self,
        domain: Domain,
        forgetting: float = 0.99,
        penalty: float = 1.0,
        *,
        start: ArrayLike | None = None,
    ) -> None:
        super().__init__(domain)
        self.forgetting = check_positive(forgetting, "forgetting", high=1)
        self.norm = DenseNorm(self.dim, check_positive(penalty, "penalty"))
        self.moment = np.zeros(self.dim)
        self.origin, self.point = domain.start(start), domain.start(start)
        # Used when the gradient is zero. A feature row is unlikely to be orthogonal to it.
        self.default_direction = np.sin(np.arange(1, self.dim + 1))
        self.probe, self.gradient_change = np.zeros(self.dim), np.zeros(self.dim)

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        copy(self.point, ticket)

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        norm, change, gradient = self.norm, self.gradient_change, loss.gradient
        direction = gradient if dot(gradient, gradient) > 0.0 else self.default_direction
        probe_step = -math.sqrt((1.0 + dot(ticket, ticket)) / dot(direction, direction))
        add_scaled_into(ticket, probe_step, direction, self.probe)
        loss.evaluate(self.probe, change)
        add(change, -1.0, gradient)
        scale(self.moment, self.forgetting)
        for i in range(self.dim):
            scale(norm.matrix[i], self.forgetting)
        curvature = probe_step * dot(change, direction)
        if curvature > 0.0:
            weight, margin = 1.0 / curvature, dot(change, ticket) - dot(change, self.origin)
            add_outer(norm.matrix, weight, change)
            add(self.moment, weight * margin, change)
        add(self.moment, -1.0, gradient)
        factorise_cholesky(norm.matrix, norm.ridge, norm.cholesky_factor)
        copy(self.moment, self.point)
        solve_cholesky(norm.cholesky_factor, self.point)
        add(self.point, 1.0, self.origin)
        norm.project(self.domain, self.point)
