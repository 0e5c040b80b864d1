"""Estimate a loss's gradient from its values at feasible points."""

import math
from dataclasses import dataclass

import numpy as np

from regretless.arrays import MAGNITUDE_LIMIT, Array
from regretless.domains import Domain, Reals
from regretless.domains.interior import find_inscribed_ellipsoid
from regretless.hints.base import Hints
from regretless.jit import Part, View
from regretless.losses import Stream
from regretless.losses.penalties import NoPenalty
from regretless.state import register
from regretless.state.fields import ArrayOf, Boolean, Floats, Instance, Integer, Scratch
from regretless.vectors import add, copy, dot, scale

# The constants of SplitMix64 (Steele, Lea and Flood, 2014), whose state is one saved word.
_INCREMENT, _FIRST_MULTIPLIER, _SECOND_MULTIPLIER = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


@register(
    "learners.random_generator",
    state=ArrayOf(np.uint64, 1),
)
class RandomGenerator(Part):
    """A SplitMix64 generator that runs compiled, and is saved with its learner."""

    def __init__(self, seed: int) -> None:
        self.state = np.random.SeedSequence(seed).generate_state(1, np.uint64)

    def draw_uniform(self) -> float:
        """Return a number that is uniform on the open interval (0, 1)."""
        self.state[0] += _INCREMENT
        z = self.state[0]
        z = (z ^ (z >> np.uint64(30))) * _FIRST_MULTIPLIER
        z = (z ^ (z >> np.uint64(27))) * _SECOND_MULTIPLIER
        return (float((z ^ (z >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2.0**52

    def draw_direction(self, out: Array) -> None:
        """Write a vector that is uniform on the unit sphere."""
        for i in range(len(out)):
            radius = math.sqrt(-2.0 * math.log(self.draw_uniform()))
            out[i] = radius * math.cos(2.0 * math.pi * self.draw_uniform())
        if len(out):
            scale(out, 1.0 / math.sqrt(dot(out, out)))


@dataclass
class QueryPlan(View):
    """The parameters of a round's estimates, all fixed before its loss is observed.

    Attributes:
        radius: The fraction of the ellipsoid that the queries span.
        baseline: The predicted value at the centre of the queries.
        predicted_gradient: A control variate: only its error is estimated.
        direction: A random unit vector, in the coordinates of the ellipsoid's axes.
    """

    radius: float
    baseline: float
    predicted_gradient: Array
    direction: Array


@register(
    "learners.gradient_estimator",
    domain=Instance(Domain),
    query_count=Integer(below=3),
    shrinks_to_center=Boolean(),
    center=Floats("domain.dim"),
    radii=Floats(None),
    axes=Floats(None, None),
    generator=Instance(RandomGenerator),
    query_center=Scratch("domain.dim"),
    query=Scratch("domain.dim"),
    unused_gradient=Scratch("domain.dim"),
    invariants=(
        "len(radii) <= domain.dim",
        "len(axes) == 0 or axes.shape == (len(radii), domain.dim)",
    ),
)
class GradientEstimator(Part):
    """Queries a loss near a point that is shrunk towards the centre of an inscribed ellipsoid.

    Each query is a convex combination of the point and one of the ellipsoid, so it is feasible.

    Args:
        domain: The feasible set.
        query_count: The values per gradient: 1, 2, or 0 for one more than the number of axes.
        seed: The seed of the random directions.
    """

    def __init__(self, domain: Domain, query_count: int, seed: int) -> None:
        self.domain, self.query_count = domain, query_count
        self.shrinks_to_center = not isinstance(domain, Reals)
        self.center, self.axes, self.radii = (
            array.copy() for array in find_inscribed_ellipsoid(domain)
        )
        self.generator = RandomGenerator(seed)
        self.query_center, self.query, self.unused_gradient = np.zeros((3, domain.dim))

    def add_axis(self, i: int, factor: float, out: Array) -> None:
        """out += factor * axis i. Without `axes`, these are the coordinate axes."""
        if len(self.axes):
            add(out, factor, self.axes[i])
        else:
            out[i] += factor

    def compute_residual_slope(self, difference: float, plan: QueryPlan) -> float:
        """Return the unpredicted part of f(query) - f(query_center), over `plan.radius`."""
        for i in range(len(self.query)):
            difference -= plan.predicted_gradient[i] * (self.query[i] - self.query_center[i])
        is_valid = difference * difference < MAGNITUDE_LIMIT * plan.radius**2
        return difference / plan.radius if is_valid else 0.0


def write_query(
    estimator: GradientEstimator, x: Array, plan: QueryPlan, sign: float, out: Array
) -> None:
    """Write the query at `sign` (1, -1 or 0) times the plan's direction from the shrunk `x`."""
    for i in range(len(x)):
        out[i] = x[i] + estimator.shrinks_to_center * plan.radius * (estimator.center[i] - x[i])
    if estimator.query_count and sign:
        for i in range(len(estimator.radii)):
            estimator.add_axis(i, sign * plan.radius * estimator.radii[i] * plan.direction[i], out)


def estimate_gradient(
    estimator: GradientEstimator,
    stream: Stream | Hints,
    t: int,
    x: Array,
    plan: QueryPlan,
    first_value: float,
    out: Array,
) -> None:
    """Write an estimate of the gradient at `x`, given the value at the first query."""
    radii, query = estimator.radii, estimator.query
    copy(plan.predicted_gradient, out)
    write_query(estimator, x, plan, 0.0, estimator.query_center)
    if not estimator.query_count:
        for i in range(len(radii)):
            copy(estimator.query_center, query)
            estimator.add_axis(i, plan.radius * radii[i], query)
            difference = stream.evaluate(t, query, estimator.unused_gradient) - first_value
            estimator.add_axis(
                i, estimator.compute_residual_slope(difference, plan) / radii[i], out
            )
        return
    write_query(estimator, x, plan, -1.0, query)
    difference = plan.baseline - first_value
    if estimator.query_count == 2:
        difference = 0.5 * (stream.evaluate(t, query, estimator.unused_gradient) - first_value)
    slope = len(radii) * estimator.compute_residual_slope(difference, plan)
    for i in range(len(radii)):
        estimator.add_axis(i, -slope * plan.direction[i] / radii[i], out)


@dataclass
class EstimatedStream(View):
    """A stream whose gradients are all estimated from values."""

    stream: Stream | Hints
    estimator: GradientEstimator
    plan: QueryPlan
    point: Array

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        estimator = self.estimator
        copy(x, self.point)
        estimator.domain.project_into(self.point)  # Some learners evaluate outside their domain.
        write_query(estimator, self.point, self.plan, 1.0, estimator.query)
        value = self.stream.evaluate(t, estimator.query, estimator.unused_gradient)
        estimate_gradient(estimator, self.stream, t, self.point, self.plan, value, gradient)
        return value

    def penalty(self, t: int) -> NoPenalty:
        return NoPenalty(t)


@dataclass
class ValueOnlyHints(View):
    """A hint source that never reveals the true gradient of a past loss.

    With n+1 values, a past loss's gradient is estimated too. Otherwise `mean_estimate` replaces it.
    """

    source: Hints
    mean_estimate: Array
    estimated_source: EstimatedStream

    is_validated = repeats_past = False

    @property
    def given(self) -> bool:
        return self.source.given

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        is_random = self.estimated_source.estimator.query_count
        if self.source.repeats_past and not (self.source.is_validated or is_random):
            return self.estimated_source.evaluate(t, x, gradient)
        return self.evaluate_without_queries(t, x, gradient)

    def evaluate_without_queries(self, t: int, x: Array, gradient: Array) -> float:
        if self.source.repeats_past:
            copy(self.mean_estimate, gradient)
            return dot(self.mean_estimate, x)
        return self.source.evaluate(t, x, gradient)

    def penalty(self, t: int) -> NoPenalty:
        return NoPenalty(t)
