"""Full-matrix MetaGrad."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_integer, check_positive
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.engine import Hint, Learner, Loss
from regretless.errors import InputError
from regretless.learners.newton import add_to_inverse
from regretless.learners.norms import DenseNorm
from regretless.matrices import add_outer, multiply_vector
from regretless.state import register
from regretless.state.fields import Floats, Instance, ListOf, Real, Scratch
from regretless.vectors import add, combine_rows, copy, dot, get_row, softmax

_MAX_DIM = 1000


@register(
    "learners.metagrad",
    lipschitz=Real(),
    rates=Floats(None),
    log_weights=Floats("len(rates)"),
    points=Floats("len(rates) * dim"),
    norms=ListOf(Instance(DenseNorm), "len(rates)"),
    inverses=Floats("len(rates)", "dim", "dim"),
    mean=Floats("dim"),
    weights=Scratch("len(rates)"),
    direction=Scratch("dim"),
    invariants=("ticket_size == dim", "{len(norm.matrix) for norm in norms} == {dim}"),
)
class MetaGrad(Learner):
    """Newton steps at many learning rates, combined by tilted exponential weights.

    With r the linearised regret to a point, the member with rate eta minimises the surrogate loss
    -eta r + eta^2 r^2 (van Erven and Koolen, 2016). Regret is O(sqrt(V dim log T) + dim log T),
    where V sums r^2 at the comparator; so it is logarithmic on exp-concave losses, without their
    constant. A round takes O(dim^2 log T) operations, and O(dim^3) for each member that leaves
    the domain. Hints are ignored.

    Args:
        domain: A bounded set, of diameter D, in at most 1,000 dimensions.
        horizon: The number of rounds T, which sets the smallest rate.
        lipschitz: A bound G on the gradient norms. The largest rate is 1 / (5 D G).
        start: The first point; by default the domain's centre.
    """

    def __init__(
        self, domain: Domain, horizon: int, lipschitz: float, *, start: ArrayLike | None = None
    ) -> None:
        super().__init__(check_domain(domain, "MetaGrad"))
        if self.dim > _MAX_DIM:
            raise InputError(f"MetaGrad takes at most {_MAX_DIM:,} dimensions, not {self.dim}.")
        diameter, self.lipschitz = domain.diameter or 1.0, check_positive(lipschitz, "lipschitz")
        indices = np.arange(math.ceil(math.log2(check_integer(horizon, "horizon")) / 2) + 1)
        self.rates = 0.5**indices / (5 * diameter * self.lipschitz)
        prior = 1 / ((indices + 1) * (indices + 2))
        self.log_weights, self.mean = np.log(prior / prior.sum()), domain.start(start)
        self.points = np.tile(self.mean, len(indices))
        self.norms = [DenseNorm(self.dim, diameter**-2) for _ in indices]
        self.inverses = np.tile(diameter**2 * np.eye(self.dim), (len(indices), 1, 1))
        self.weights, self.direction = np.zeros(len(indices)), np.zeros(self.dim)

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        copy(self.mean, ticket)

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        gradient = loss.gradient
        for i in range(len(self.rates)):
            rate, point = self.rates[i], get_row(self.points, i, self.dim)
            scaled_regret = rate * (dot(gradient, self.mean) - dot(gradient, point))
            self.log_weights[i] += scaled_regret - scaled_regret**2
            self.weights[i] = self.log_weights[i] + math.log(rate)
            add_outer(self.norms[i].matrix, 2.0 * rate**2, gradient)
            add_to_inverse(self.inverses[i], 2.0 * rate**2, gradient, self.direction)
            multiply_vector(self.inverses[i], gradient, self.direction)
            add(point, -rate * (1.0 - 2.0 * scaled_regret), self.direction)
            self.norms[i].project(self.domain, point)
        softmax(self.weights, self.weights)
        combine_rows(self.weights, self.points, self.mean)
