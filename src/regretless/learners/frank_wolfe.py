"""Online Frank-Wolfe."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_integer, check_positive
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.engine import Hint, Learner, Loss
from regretless.learners.linear_oracles import LinearOracle, create_linear_oracle
from regretless.state import register
from regretless.state.fields import Floats, Instance, Integer, Real, Scratch
from regretless.vectors import add, copy, dot


@register(
    "learners.online_frank_wolfe",
    horizon=Integer(1),
    lipschitz=Real(),
    rate=Real(),
    oracle=Instance(LinearOracle, dim="dim"),
    origin=Floats("dim"),
    point=Floats("dim"),
    gradient_sum=Floats("dim"),
    costs=Scratch("dim"),
    vertex=Scratch("dim"),
    update_count=Floats(1),
    invariants=("ticket_size == dim",),
)
class OnlineFrankWolfe(Learner):
    """One Frank-Wolfe step a round on FTRL's objective (Hazan and Kale, 2012).

    The objective is rate * <sum of gradients, x> + |x - start|^2, with rate = D / (2 G T^(3/4)).
    Round t moves the fraction min(1, 2 / sqrt(t)) towards the point that minimises its
    linearisation. Regret is at most 8 D G T^(3/4). On a `Box`, `Simplex` or `L1Ball` it never
    projects. Hints are ignored.

    Args:
        domain: A bounded set, of diameter D.
        horizon: The number of rounds T that it is tuned for.
        lipschitz: A bound G on the gradient norms.
        start: The first point; by default the domain's centre.
    """

    def __init__(
        self, domain: Domain, horizon: int, lipschitz: float, *, start: ArrayLike | None = None
    ) -> None:
        super().__init__(check_domain(domain, "OnlineFrankWolfe"))
        self.horizon = check_integer(horizon, "horizon")
        self.lipschitz = check_positive(lipschitz, "lipschitz")
        self.rate = domain.diameter / (2 * self.lipschitz * self.horizon**0.75)
        self.oracle = create_linear_oracle(self.domain)
        self.origin, self.point = domain.start(start), domain.start(start)
        self.gradient_sum, self.costs, self.vertex = np.zeros((3, self.dim))
        self.update_count = np.zeros(1)

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        copy(self.point, ticket)

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        add(self.gradient_sum, 1.0, loss.gradient)
        self.update_count[0] += 1.0
        for i in range(self.dim):
            regulariser_gradient = 2.0 * (self.point[i] - self.origin[i])
            self.costs[i] = self.rate * self.gradient_sum[i] + regulariser_gradient
        if dot(self.costs, self.costs) > 0.0:  # Otherwise the point is already optimal.
            self.oracle.minimise(self.costs, self.vertex)
            fraction = min(1.0, 2.0 / math.sqrt(self.update_count[0]))
            for i in range(self.dim):
                self.point[i] += fraction * (self.vertex[i] - self.point[i])
