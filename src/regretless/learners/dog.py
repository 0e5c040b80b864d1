"""Distance over gradients."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_positive
from regretless.domains import Domain
from regretless.engine import Hint, Learner, Loss
from regretless.state import register
from regretless.state.fields import Floats
from regretless.vectors import add, copy, divide_or_zero, dot, squared_distance


@register(
    "learners.dog",
    origin=Floats("dim"),
    point=Floats("dim"),
    max_distance=Floats(1),
    squared_norm_sum=Floats(1),
    invariants=("ticket_size == dim",),
)
class DoG(Learner):
    """Gradient descent with the step max |x_s - start| / sqrt(sum |g_s|^2).

    The method (Ivgi, Hinder and Carmon, 2023) is designed for stochastic optimisation, and needs
    no step size. Adversarial losses can make it diverge on an unbounded domain. Hints are ignored.

    Args:
        domain: The feasible set.
        initial_distance: The length of the first step; by default 1e-4 (1 + |start|).
        start: The first point; by default the domain's centre.
    """

    def __init__(
        self,
        domain: Domain,
        initial_distance: float | None = None,
        *,
        start: ArrayLike | None = None,
    ) -> None:
        super().__init__(domain)
        self.origin, self.point = domain.start(start), domain.start(start)
        if initial_distance is None:
            initial_distance = 1e-4 * (1 + math.hypot(*self.origin))
        self.max_distance = np.array([check_positive(initial_distance, "initial_distance")])
        self.squared_norm_sum = np.zeros(1)

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        copy(self.point, ticket)

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        self.squared_norm_sum[0] += dot(loss.gradient, loss.gradient)
        step_size = divide_or_zero(self.max_distance[0], math.sqrt(self.squared_norm_sum[0]))
        add(self.point, -step_size, loss.gradient)
        self.domain.project_into(self.point)
        distance = math.sqrt(squared_distance(self.point, self.origin))
        self.max_distance[0] = max(self.max_distance[0], distance)
