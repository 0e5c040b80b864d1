"""Follow the perturbed leader."""

import math

import numpy as np

from regretless.arrays import Array, check_integer, check_positive
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.engine import Hint, Learner, Loss
from regretless.jit import call
from regretless.learners.gradient_estimation import RandomGenerator
from regretless.learners.linear_oracles import LinearOracle, create_linear_oracle
from regretless.state import register
from regretless.state.fields import Floats, Instance, Real, Scratch
from regretless.vectors import add, add_scaled_into


@register(
    "learners.ftpl",
    scale=Real(),
    oracle=Instance(LinearOracle, dim="dim"),
    generator=Instance(RandomGenerator),
    gradient_sum=Floats("dim"),
    perturbation=Floats("dim"),
    costs=Scratch("dim"),
    update_count=Floats(1),
    invariants=("ticket_size == dim",),
)
class FTPL(Learner):
    """Minimise the past gradients' sum plus a random perturbation (Kalai and Vempala, 2005).

    Each round draws a new perturbation, uniform on a centred cube of width scale * sqrt(t). The
    action is an extreme point of the domain. On linear losses, expected regret is O(sqrt(T)).
    Hints are ignored.

    Args:
        domain: A bounded set.
        scale: The width of the first perturbation; about the norm of a gradient is best.
        seed: The seed of the perturbations.
    """

    def __init__(self, domain: Domain, scale: float = 1.0, *, seed: int = 0) -> None:
        super().__init__(check_domain(domain, "FTPL"))
        self.scale, self.oracle = check_positive(scale, "scale"), create_linear_oracle(self.domain)
        self.generator = RandomGenerator(check_integer(seed, "seed", 0))
        self.gradient_sum, self.perturbation, self.costs = np.zeros((3, self.dim))
        self.update_count = np.zeros(1)
        call(_draw_perturbation, self.generator, self.perturbation)

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        width = self.scale * math.sqrt(self.update_count[0] + 1.0)
        add_scaled_into(self.gradient_sum, width, self.perturbation, self.costs)
        self.oracle.minimise(self.costs, ticket)

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        add(self.gradient_sum, 1.0, loss.gradient)
        self.update_count[0] += 1.0
        _draw_perturbation(self.generator, self.perturbation)


def _draw_perturbation(generator: RandomGenerator, out: Array) -> None:
    for i in range(len(out)):
        out[i] = generator.draw_uniform() - 0.5
