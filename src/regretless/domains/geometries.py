"""Geometries: a point of a domain, and the mirror step that updates it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_number, copy_aligned
from regretless.domains.balancing import ScaledWeights, find_multiplier
from regretless.domains.base import Domain, check_domain
from regretless.domains.sets import Simplex
from regretless.errors import InputError, make_unknown_name_error
from regretless.jit import Part
from regretless.state import clone, register
from regretless.state.fields import Boolean, Floats, Instance, Real
from regretless.vectors import add, add_scaled_into, copy, scale, softmax, squared_distance


@register(
    "geometries.geometry",
    domain=Instance(Domain),
    point=Floats("domain.dim"),
    coordinates=Floats("domain.dim"),
)
class Geometry(Part):
    """A learner's current point y, with the Bregman divergence B that regularises its steps.

    Attributes:
        point: The current point y.
        coordinates: The dual representation of y: y itself, or log(y) up to a constant.
    """

    domain: Domain
    point: Array
    coordinates: Array

    @property
    def dim(self) -> int:
        return len(self.point)

    def initialise(self, domain: Domain, start: Array) -> None:
        """Set the domain and the initial point. A learner calls this once, on its own copy."""
        self.domain, self.point = domain, start

    def write_step(self, direction: Array, step: float, out: Array) -> None:
        """Write argmin step <direction, x> + B(x, y) into `out`, without changing y."""
        raise NotImplementedError

    def descend(self, direction: Array, step: float) -> None:
        """Move y to the minimiser of `write_step`. Call `finish_step` afterwards."""
        raise NotImplementedError

    def finish_step(self, step_ratio: float) -> None:
        """Complete a step. `step_ratio` is the next step size divided by the one just used."""

    def project_point(self) -> None:
        """Project `point`, which the caller has overwritten, and update `coordinates` from it."""
        self.domain.project_into(self.point)

    def compute_dual_error(self, gradient: Array, hint_gradient: Array) -> float:
        """Return the squared dual norm of `gradient - hint_gradient`."""
        raise NotImplementedError

    def write_point(self, out: Array) -> None:
        """Write the point that `coordinates` represent, between `descend` and `finish_step`."""
        copy(self.point, out)

    def has_l1_prox(self, l2: float) -> bool:
        """Return whether `write_l1_step` and `descend_l1` are exact; they are used only then."""
        return False

    def write_l1_step(
        self, direction: Array, step: float, l1: float, l2: float, out: Array
    ) -> None:
        """`write_step`, with step (l1 |x|_1 + l2 |x|^2 / 2) added to the objective."""
        self.write_step(direction, step, out)

    def descend_l1(self, direction: Array, step: float, l1: float, l2: float) -> None:
        self.descend(direction, step)

    def has_turnover_prox(self) -> bool:
        """Return whether the two turnover methods are exact; they are used only then."""
        return False

    def write_turnover_step(
        self, direction: Array, step: float, cost: float, holdings: Array, out: Array
    ) -> None:
        """`write_step`, with step * cost |x - holdings|_1 added to the objective."""

    def descend_turnover(self, direction: Array, step: float, cost: float, holdings: Array) -> None:
        self.write_turnover_step(direction, step, cost, holdings, self.point)


@register("geometries.euclidean")
class Euclidean(Geometry):
    """B is half the squared distance: a step subtracts the gradient and projects."""

    def initialise(self, domain: Domain, start: Array) -> None:
        super().initialise(domain, start)
        self.coordinates = self.point

    def write_step(self, direction: Array, step: float, out: Array) -> None:
        self.domain.write_projected_step(self.point, -step, direction, out)

    def descend(self, direction: Array, step: float) -> None:
        self.write_step(direction, step, self.point)

    def compute_dual_error(self, gradient: Array, hint_gradient: Array) -> float:
        return squared_distance(gradient, hint_gradient)

    def has_l1_prox(self, l2: float) -> bool:
        return self.domain.has_l1_prox

    def write_l1_step(
        self, direction: Array, step: float, l1: float, l2: float, out: Array
    ) -> None:
        add_scaled_into(self.point, -step, direction, out)
        self.domain.soft_threshold(out, step * l1)
        scale(out, 1.0 / (1.0 + step * l2))
        self.domain.project_into(out)

    def descend_l1(self, direction: Array, step: float, l1: float, l2: float) -> None:
        self.write_l1_step(direction, step, l1, l2, self.point)

    def has_turnover_prox(self) -> bool:
        return self.domain.has_turnover_prox

    def write_turnover_step(
        self, direction: Array, step: float, cost: float, holdings: Array, out: Array
    ) -> None:
        add_scaled_into(self.point, -step, direction, out)
        self.domain.prox_turnover_into(out, step * cost, holdings)


@register(
    "geometries.entropy",
    share=Real(),
    stabilised=Boolean(),
    prior=Floats("domain.dim"),
    log_prior=Floats("domain.dim"),
)
class Entropy(Geometry):
    """B is the Kullback-Leibler divergence on the simplex: a step multiplies the weights.

    Weights are stored as logarithms, so one that underflows to zero can recover.

    Args:
        stabilised: Shrink the log-weights towards the start whenever the step size decreases.
            Otherwise later steps are too small to undo earlier ones, and regret can be linear.
        share: The fraction of the start that is mixed in each round, to track a moving comparator.
            A positive value replaces stabilisation.
    """

    def __init__(self, stabilised: bool = True, share: float = 0.0) -> None:
        self.share = check_number(share, "share", 0, 1)
        self.stabilised = bool(stabilised) and not share

    def initialise(self, domain: Domain, start: Array) -> None:
        if not isinstance(domain, Simplex):
            raise InputError(f"The entropy geometry needs a Simplex, not {domain!r}.")
        if start.min() <= 0:
            raise InputError(
                "The entropy geometry needs a positive start, because a zero weight never changes. "
                "Give a positive start, or use geometry='euclidean'."
            )
        super().initialise(domain, start)
        self.prior = start.copy()
        self.log_prior = np.log(start)
        self.coordinates = np.log(start)

    def write_step(self, direction: Array, step: float, out: Array) -> None:
        add_scaled_into(self.coordinates, -step, direction, out)
        softmax(out, out)

    def descend(self, direction: Array, step: float) -> None:
        add(self.coordinates, -step, direction)

    def finish_step(self, step_ratio: float) -> None:
        log_weights = self.coordinates
        if self.stabilised and step_ratio < 1.0:
            for i in range(len(log_weights)):
                prior_term = (1.0 - step_ratio) * self.log_prior[i]
                log_weights[i] = step_ratio * log_weights[i] + prior_term
        max_log_weight = softmax(log_weights, self.point)
        for i in range(len(log_weights)):
            log_weights[i] -= max_log_weight
        if self.share > 0.0:
            for i in range(len(log_weights)):
                self.point[i] += self.share * (self.prior[i] - self.point[i])
                log_weights[i] = math.log(self.point[i])

    def project_point(self) -> None:
        self.domain.project_into(self.point)
        for i in range(len(self.point)):
            self.coordinates[i] = math.log(max(self.point[i], 1e-300))

    def compute_dual_error(self, gradient: Array, hint_gradient: Array) -> float:
        max_error = 0.0
        for i in range(len(gradient)):
            max_error = max(max_error, abs(gradient[i] - hint_gradient[i]))
        return max_error * max_error

    def write_point(self, out: Array) -> None:
        softmax(self.coordinates, out)

    def has_l1_prox(self, l2: float) -> bool:
        return l2 == 0.0  # The l1 norm is constant on the simplex, so it changes no step.

    def has_turnover_prox(self) -> bool:
        return True

    def write_turnover_step(
        self, direction: Array, step: float, cost: float, holdings: Array, out: Array
    ) -> None:
        self.write_step(direction, step, out)
        solution, multiplier = _solve_turnover_prox(out, step * cost, holdings)
        for i in range(len(out)):
            out[i] = solution.compute_weight(i, multiplier)[0]

    def descend_turnover(self, direction: Array, step: float, cost: float, holdings: Array) -> None:
        self.descend(direction, step)
        self.write_point(self.point)
        solution, multiplier = _solve_turnover_prox(self.point, step * cost, holdings)
        for i in range(len(holdings)):
            no_trade_factor = holdings[i] / (multiplier * max(self.point[i], 1e-300))
            self.coordinates[i] += math.log(min(max(no_trade_factor, solution.min_ratio), 1.0))


def _solve_turnover_prox(
    weights: Array, cost: float, holdings: Array
) -> tuple[ScaledWeights, float]:
    """Solve the entropic proximal step, in which the l1 term scales a weight by exp(+-cost)."""
    max_multiplier = math.exp(min(2.0 * cost, 300.0))
    solution = ScaledWeights(weights, 1.0 / max_multiplier, holdings)
    return solution, find_multiplier(solution, 1.0, max_multiplier, 1.0)[0]


def create_geometry(
    domain: Domain, geometry: Geometry | str | None, start: ArrayLike | None
) -> Geometry:
    """Return an initialised geometry: by default entropy on a simplex, and Euclidean elsewhere."""
    domain = check_domain(domain)
    classes = {"euclidean": Euclidean, "entropy": Entropy}
    if geometry is None:
        geometry = "entropy" if isinstance(domain, Simplex) else "euclidean"
    if not isinstance(geometry, Geometry) and geometry not in classes:
        raise make_unknown_name_error("geometry", str(geometry), classes)
    instance = clone(geometry) if isinstance(geometry, Geometry) else classes[geometry]()
    instance.initialise(domain, copy_aligned(domain.start(start)))
    return instance
