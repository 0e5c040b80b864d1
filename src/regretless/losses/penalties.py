"""The non-smooth term of one round's loss, which mirror descent handles by a proximal step.

Each kind of term is a separate class, so a learner with smooth losses compiles none of this.
"""

from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array
from regretless.domains import Geometry
from regretless.jit import View
from regretless.vectors import copy, dot, fill


class ProximalTerm(View):
    """A convex term whose proximal step some geometries compute exactly."""

    #: False only for `NoPenalty`.
    is_present = True

    def with_fallback(self, other: ProximalTerm) -> ProximalTerm:
        """Return this term if it is present, and otherwise `other`."""
        return self

    def scale_by(self, factor: float) -> ProximalTerm:
        raise NotImplementedError

    def has_prox(self, geometry: Geometry) -> bool:
        """Return whether `geometry` has this term's proximal step. If not, use subgradients."""
        return False

    def evaluate(self, x: Array) -> float:
        return 0.0

    def add_subgradient(self, x: Array, factor: float, gradient: Array) -> None:
        """Add `factor` times a subgradient at `x` to `gradient`."""

    def get_smooth_gradient(
        self, geometry: Geometry, x: Array, gradient: Array, buffer: Array
    ) -> Array:
        """Return the loss's `gradient` at `x`, minus this term's if the proximal step takes it."""
        copy(gradient, buffer)
        if self.has_prox(geometry):
            self.add_subgradient(x, -1.0, buffer)
        return buffer

    def write_step(self, geometry: Geometry, direction: Array, step: float, out: Array) -> None:
        """Write the result of a proximal step into `out`, without moving the geometry's point."""
        geometry.write_step(direction, step, out)

    def descend(self, geometry: Geometry, direction: Array, step: float) -> None:
        """Move the geometry's point by a proximal step."""
        geometry.descend(direction, step)

    def write_elastic_net_weights(self, weights: Array) -> None:
        """Write the (l1, l2) weights to expect in the next round."""
        weights[0] = weights[1] = 0.0

    def write_record(self, record: Array) -> None:
        """Write l1, l2 and the centre of the l1 term, for `evaluate_record`."""
        fill(record, 0.0)
        self.write_elastic_net_weights(record)


@dataclass
class NoPenalty(ProximalTerm):
    """The term of a loss that has none. Compiled code needs a view to have at least one field."""

    t: int

    is_present = False

    def with_fallback(self, other: ProximalTerm) -> ProximalTerm:
        return other

    def scale_by(self, factor: float) -> ProximalTerm:
        return self

    def get_smooth_gradient(
        self, geometry: Geometry, x: Array, gradient: Array, buffer: Array
    ) -> Array:
        return gradient


@dataclass
class ElasticNetPenalty(ProximalTerm):
    """l1 |x|_1 + (l2 / 2) |x|^2."""

    l1: float
    l2: float

    def scale_by(self, factor: float) -> ProximalTerm:
        return ElasticNetPenalty(factor * self.l1, factor * self.l2)

    def has_prox(self, geometry: Geometry) -> bool:
        return self.l1 + self.l2 > 0.0 and geometry.has_l1_prox(self.l2)

    def evaluate(self, x: Array) -> float:
        l1_norm = 0.0
        for i in range(len(x)):
            l1_norm += abs(x[i])
        return self.l1 * l1_norm + 0.5 * self.l2 * dot(x, x)

    def add_subgradient(self, x: Array, factor: float, gradient: Array) -> None:
        for i in range(len(x)):
            gradient[i] += factor * (self.l1 * np.sign(x[i]) + self.l2 * x[i])

    def write_step(self, geometry: Geometry, direction: Array, step: float, out: Array) -> None:
        if self.has_prox(geometry):
            geometry.write_l1_step(direction, step, self.l1, self.l2, out)
        else:
            geometry.write_step(direction, step, out)

    def descend(self, geometry: Geometry, direction: Array, step: float) -> None:
        if self.has_prox(geometry):
            geometry.descend_l1(direction, step, self.l1, self.l2)
        else:
            geometry.descend(direction, step)

    def write_elastic_net_weights(self, weights: Array) -> None:
        weights[0], weights[1] = self.l1, self.l2


@dataclass
class TurnoverPenalty(ProximalTerm):
    """cost |x - holdings|_1."""

    cost: float
    holdings: Array

    def scale_by(self, factor: float) -> ProximalTerm:
        return TurnoverPenalty(factor * self.cost, self.holdings)

    def has_prox(self, geometry: Geometry) -> bool:
        return self.cost > 0.0 and geometry.has_turnover_prox()

    def evaluate(self, x: Array) -> float:
        turnover = 0.0
        for i in range(len(x)):
            turnover += abs(x[i] - self.holdings[i])
        return self.cost * turnover

    def add_subgradient(self, x: Array, factor: float, gradient: Array) -> None:
        for i in range(len(x)):
            gradient[i] += factor * self.cost * np.sign(x[i] - self.holdings[i])

    def write_step(self, geometry: Geometry, direction: Array, step: float, out: Array) -> None:
        if self.has_prox(geometry):
            geometry.write_turnover_step(direction, step, self.cost, self.holdings, out)
        else:
            geometry.write_step(direction, step, out)

    def descend(self, geometry: Geometry, direction: Array, step: float) -> None:
        if self.has_prox(geometry):
            geometry.descend_turnover(direction, step, self.cost, self.holdings)
        else:
            geometry.descend(direction, step)

    def write_record(self, record: Array) -> None:
        record[0], record[1] = self.cost, 0.0
        copy(self.holdings, record[2:])


def evaluate_record(record: Array, x: Array) -> float:
    """Return the value at `x` of the term that `write_record` stored in `record`."""
    l1_term = TurnoverPenalty(record[0], record[2:])
    return l1_term.evaluate(x) + ElasticNetPenalty(0.0, record[1]).evaluate(x)
