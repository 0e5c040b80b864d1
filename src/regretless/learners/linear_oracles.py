"""Compiled linear minimisation over a bounded domain, for the projection-free learners."""

import math

from regretless.arrays import Array
from regretless.domains import Box, Domain, L1Ball, Simplex
from regretless.jit import Part
from regretless.state import register
from regretless.state.fields import Derived, Instance
from regretless.vectors import add_scaled_into, divide_or_zero, dot, fill


@register("learners.linear_oracle", domain=Instance(Domain), dim=Derived("domain.dim"))
class LinearOracle(Part):
    """Minimises a linear function on any bounded domain, by projecting a distant point."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self.dim = domain, domain.dim

    def minimise(self, costs: Array, out: Array) -> None:
        """Write a point of the domain that minimises the inner product with `costs`."""
        factor = divide_or_zero(1e8 * self.domain.diameter, math.sqrt(dot(costs, costs)))
        add_scaled_into(self.domain.center, -factor, costs, out)
        self.domain.project_into(out)


@register("learners.box_oracle", domain=Instance(Box))
class BoxOracle(LinearOracle):
    domain: Box

    def minimise(self, costs: Array, out: Array) -> None:
        for i in range(len(out)):
            out[i] = self.domain.upper[i] if costs[i] < 0.0 else self.domain.lower[i]


@register("learners.simplex_oracle")
class SimplexOracle(LinearOracle):
    def minimise(self, costs: Array, out: Array) -> None:
        fill(out, 0.0)
        out[costs.argmin()] = 1.0


@register("learners.l1_ball_oracle", domain=Instance(L1Ball))
class L1BallOracle(LinearOracle):
    domain: L1Ball

    def minimise(self, costs: Array, out: Array) -> None:
        index = 0
        for i in range(len(costs)):
            index = i if abs(costs[i]) > abs(costs[index]) else index
        fill(out, 0.0)
        out[index] = -math.copysign(self.domain.radius, costs[index])


def create_linear_oracle(domain: Domain) -> LinearOracle:
    """Return the oracle for `domain`. On a `Ball`, projection is already a closed form."""
    classes = {Box: BoxOracle, Simplex: SimplexOracle, L1Ball: L1BallOracle}
    return classes.get(type(domain), LinearOracle)(domain)
