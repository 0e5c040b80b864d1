"""Running estimates of the gradient norm, the curvature and the distance scale."""

import math
from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array, allocate_zeros
from regretless.domains import Domain, Geometry
from regretless.domains.geometries import create_geometry
from regretless.engine import Hint, Loss
from regretless.hints import Dynamics
from regretless.jit import Part, View, noinline
from regretless.learners.auto.norm_monitor import NormMonitor
from regretless.learners.coin_betting import MAX_BET
from regretless.rules import Forgetful
from regretless.state import register
from regretless.state.fields import Derived, Floats, Instance, Scratch
from regretless.vectors import (
    add,
    add_scaled_into,
    copy,
    divide_or_zero,
    dot,
    find_max_abs,
    scale,
    squared_distance,
)


@dataclass
class SmoothPart(View):
    """A loss without its `L1`, `ElasticNet` or `Turnover` term, if that has a proximal step.

    Near such a term's kink every gradient step overshoots, which would inflate the curvature.
    """

    loss: Loss
    geometry: Geometry

    def remove_penalty(self, x: Array, value: float, gradient: Array) -> float:
        """Subtract the term from the whole loss's `gradient` at `x`, and from its `value`."""
        penalty = self.loss.penalty()
        if not penalty.has_prox(self.geometry):
            return value
        penalty.add_subgradient(x, -1.0, gradient)
        return value - penalty.evaluate(x)

    def evaluate(self, x: Array, gradient: Array) -> float:
        return self.remove_penalty(x, self.loss.evaluate(x, gradient), gradient)

    def descend(self, x: Array, gradient: Array, step: float) -> None:
        """Take a proximal gradient step from `x`, in place."""
        penalty, geometry = self.loss.penalty(), self.geometry
        if penalty.has_prox(geometry):
            copy(x, geometry.point)
            penalty.descend(geometry, gradient, step)
            copy(geometry.point, x)
        else:
            add(x, -step, gradient)
            geometry.domain.project_into(x)


@register(
    "learners.scale_estimator",
    domain=Instance(Domain),
    dim=Derived("domain.dim"),
    origin=Floats("domain.dim"),
    is_bounded=Derived("domain.bounded"),
    last_norm=Floats(1),
    norms=Instance(NormMonitor),
    last_curvature=Floats(1),
    mean_curvature=Floats(1),
    curvature_count=Floats(1),
    flat_count=Floats(1),
    unit_distance=Floats(1),
    max_distance=Floats(1),
    last_point=Floats("domain.dim"),
    last_step_length=Floats(1),
    geometry=Instance(Geometry, dim="domain.dim"),
    probe=Scratch("domain.dim"),
    gradient_change=Scratch("domain.dim"),
)
class ScaleEstimator(Part):
    """Discounted, outlier-resistant estimates of the scales that determine every step size.

    Attributes:
        last_norm: The norm of the latest gradient's component along the domain.
        norms: Statistics of that norm.
        last_curvature: The latest loss's curvature along a step against its gradient.
        mean_curvature: The recent mean of that curvature.
        flat_count: On an unbounded domain, the number of consecutive losses without curvature.
        last_point: The point where the latest curvature was measured.
        last_step_length: The longest step from `last_point` that the curvature allows.
        unit_distance: The domain's diameter. On an unbounded domain, four times the distance to
            the first loss's minimum, or 1 if that loss has no curvature.
        max_distance: The limit on a step's length: the diameter, or four times the largest
            distance from the start at which curvature was measured.
    """

    def __init__(self, domain: Domain, origin: Array) -> None:
        self.domain, self.dim = domain, domain.dim
        self.origin, self.is_bounded = origin, domain.bounded
        self.norms = NormMonitor()
        self.last_norm, self.last_step_length = np.zeros((2, 1))
        self.last_curvature, self.mean_curvature, self.curvature_count = np.zeros((3, 1))
        self.flat_count = np.zeros(1)
        distance = domain.diameter if domain.bounded else 1.0
        self.unit_distance, self.max_distance = np.full((2, 1), distance)
        self.last_point = allocate_zeros(self.dim)
        self.geometry = create_geometry(domain, "euclidean", origin)
        self.probe, self.gradient_change = allocate_zeros(self.dim), allocate_zeros(self.dim)

    def reset(self) -> None:
        """Return to the initial state of an unbounded domain."""
        self.norms.reset()
        self.mean_curvature[0] = self.curvature_count[0] = 0.0
        self.unit_distance[0] = self.max_distance[0] = 1.0

    def is_flat(self) -> bool:
        """Return whether the recent losses were linear, as bare gradients are."""
        return self.flat_count[0] >= min(3.0, self.curvature_count[0])

    def get_inverse_step(self) -> float:
        """Return the inverse of the largest step size that the recent losses allow."""
        return max(self.mean_curvature[0], divide_or_zero(self.norms.peak[0], self.max_distance[0]))

    def get_loss_scale(self) -> float:
        """Return the largest decrease of the loss that a step of that size can give."""
        return self.norms.peak[0] * divide_or_zero(self.norms.peak[0], self.get_inverse_step())

    @noinline
    def update_rule(self, rule: Forgetful, weights: Array, member_losses: Array) -> None:
        """Update a rule with the latest round's losses, which are rescaled in place."""
        rule.rescale(self.norms.shrink_factor[0] ** 2)
        rule.loss_scale[0] = self.get_loss_scale()
        scale(member_losses, self.norms.round_weight[0])
        rule.update(weights[:0], weights[:0], weights, member_losses)

    @noinline
    def project_gradient(self, gradient: Array, out: Array) -> float:
        """Write the component of `gradient` along the domain, and return its norm.

        On a simplex, for example, the mean of the coordinates does not affect a step.
        """
        norm = math.sqrt(dot(gradient, gradient))
        step = divide_or_zero(0.01 * self.unit_distance[0] / len(out), norm)
        if not self.is_bounded or step == 0.0:
            copy(gradient, out)
            return norm
        add_scaled_into(self.domain.center, -step, gradient, out)
        self.domain.project_into(out)
        add(out, -1.0, self.domain.center)
        scale(out, -1.0 / step)
        return max(math.sqrt(dot(out, out)), 1e-6 * norm)

    @noinline
    def measure_curvature(
        self, function: SmoothPart | Hint, x: Array, value: float, gradient: Array, step: float
    ) -> float:
        """Return the secant curvature along a step from `x`, or -1 if the step is negligible.

        Unless `value` is NaN, it reveals curvature that is concentrated early in the step, as
        where a logistic or hinge loss becomes flat. The result is then that segment's curvature.
        """
        probe, change = self.probe, self.gradient_change
        add_scaled_into(x, -step, gradient, probe)
        self.domain.project_into(probe)
        squared_length = squared_distance(probe, x)
        if squared_length <= 1e-16 * max(dot(x, x), self.unit_distance[0] ** 2):
            return -1.0
        probe_value = function.evaluate(probe, change)
        add(probe, -1.0, x)
        probe_slope = dot(change, probe)
        add(change, -1.0, gradient)
        slope_increase = max(dot(change, probe), 0.0)
        # The Bregman divergence of `x` from the probe. For a quadratic it is slope_increase / 2.
        divergence = abs(value - probe_value + probe_slope)
        divergence += 1e-9 * (abs(value) + abs(probe_value) + slope_increase)
        concentration = max(1.0, divide_or_zero(slope_increase, 2.0 * divergence))
        return slope_increase / squared_length * concentration

    def compute_step(self, curvature: float, norm: float) -> float:
        """Return the step size that `curvature` allows along a gradient of this `norm`."""
        return divide_or_zero(1.0, max(curvature, norm / self.max_distance[0]))

    def clip_step(self, step: float, point: Array, gradient: Array) -> float:
        """Reduce a step from `point` so that it ends no further than one from `last_point`.

        This never changes a step on a quadratic. Other losses can be flat at `last_point` and
        steep at `point`.
        """
        squared_norm = dot(gradient, gradient)
        if step * step * squared_norm <= self.last_step_length[0] ** 2:
            return step
        lag = max(dot(gradient, point) - dot(gradient, self.last_point), 0.0)
        return min(step, (self.last_step_length[0] * math.sqrt(squared_norm) + lag) / squared_norm)

    def apply_dynamics(self, dynamics: Dynamics, t: int, point: Array) -> None:
        """Move `point` by the dynamics, and keep it finite even if they are expansive."""
        dynamics.move(t, point)
        self.domain.project_into(point)
        if not self.is_bounded:
            limit = 1e12 * (self.max_distance[0] + find_max_abs(self.origin))
            magnitude = find_max_abs(point)
            if magnitude > limit:
                scale(point, limit / magnitude)
                self.domain.project_into(point)

    @noinline
    def observe(self, loss: Loss, x: Array, value: float, gradient: Array, norm: float) -> None:
        """Measure a loss at `x`. `norm` is the result of `project_gradient` for its `gradient`."""
        smooth_part = SmoothPart(loss, self.geometry)
        value = smooth_part.remove_penalty(x, value, gradient)
        step = self.compute_step(self.mean_curvature[0], norm)
        curvature = self.measure_curvature(smooth_part, x, value, gradient, step)
        longer_step = self.compute_step(curvature, norm)
        if curvature >= 0.0 and longer_step > 2.0 * step:  # A kink may lie beyond the first probe.
            curvature = self.measure_curvature(smooth_part, x, value, gradient, longer_step)
        if not self.is_bounded:
            self.update_distances(x, norm, curvature)
        self.last_norm[0] = norm
        self.norms.observe(norm)
        self.last_curvature[0] = self.mean_curvature[0] if curvature < 0.0 else curvature
        step = self.compute_step(self.last_curvature[0], norm)
        self.last_step_length[0] = step * math.sqrt(dot(gradient, gradient))
        copy(x, self.last_point)
        if curvature >= 0.0:
            count = self.curvature_count[0] = min(self.curvature_count[0] + 1.0, 50.0)
            clipped = min(curvature, 10.0 * self.get_inverse_step()) if count > 1.0 else curvature
            self.mean_curvature[0] += (clipped - self.mean_curvature[0]) / count

    def update_distances(self, x: Array, norm: float, curvature: float) -> None:
        if curvature < 0.0:
            return
        if curvature * self.max_distance[0] <= 1e-14 * norm:
            # Without curvature, a limit that grew with the distance would feed back on itself.
            self.flat_count[0] += 1.0
            return
        self.flat_count[0] = 0.0
        if self.norms.peak[0] == 0.0:
            self.unit_distance[0] = self.max_distance[0] = 4.0 * norm / curvature
        distance = 4.0 * math.sqrt(squared_distance(x, self.origin))
        limit = MAX_BET * self.unit_distance[0]
        self.max_distance[0] = min(max(self.max_distance[0], distance), limit)
