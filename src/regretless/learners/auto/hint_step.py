"""A step against the hint's gradient, with a learned trust coefficient and step length."""

import math

import numpy as np

from regretless import rules
from regretless.arrays import Array, allocate_zeros
from regretless.engine import Hint, Loss
from regretless.jit import Part, noinline
from regretless.learners.auto.scales import ScaleEstimator
from regretless.state import register
from regretless.state.fields import Derived, Floats, Instance, Scratch
from regretless.vectors import (
    add_scaled_into,
    clip,
    combine_rows,
    copy,
    divide_or_zero,
    dot,
    get_row,
)

STEP_MULTIPLIERS = np.array([0.0, 1 / 8, 1 / 2, 1.0, 2.0, 8.0, 64.0])
PRIOR = np.array([8.0, 4.0, 4.0, 8.0, 2.0, 1.0, 1.0])
DISCOUNT = 0.98  # The trust depends on about the last 50 hints.


@register(
    "learners.hint_step",
    scales=Instance(ScaleEstimator),
    dim=Derived("scales.dim"),
    rule=Instance(rules.Forgetful),
    ticket_size=Derived("2 * dim + 1 + len(PRIOR) * (1 + dim)"),
    moments=Floats(5),
    candidate_losses=Scratch("len(PRIOR)"),
    gradient=Scratch("dim"),
    invariants=("len(rule.prior) == len(PRIOR)",),
)
class HintStep(Part):
    """Step from a base point against the hint's gradient, by a learned length.

    The trust is the recent regression coefficient of the true gradient on the hint's, minus its
    standard error, clipped to [0, 1]. On a quadratic loss the best step size is the trust over the
    curvature. A rule weights multiples of that step, including zero. The large multiples apply
    where curvature is small: none exceeds 1.5 times the step that the curvature allows.

    A ticket is the action, the projected hint gradient, the trust, and the candidates' weights and
    points.
    """

    def __init__(self, scales: ScaleEstimator) -> None:
        self.scales, self.dim = scales, scales.dim
        self.rule = rules.Forgetful(PRIOR)
        self.ticket_size = 2 * self.dim + 1 + len(PRIOR) * (1 + self.dim)
        # With a = <gradient, hint> and b = |hint|^2, the discounted sums of a, b, aa, ab and bb.
        self.moments = np.zeros(5)
        self.candidate_losses, self.gradient = np.zeros(len(PRIOR)), allocate_zeros(self.dim)

    def compute_trust(self) -> float:
        moments = self.moments
        a, b, aa, ab, bb = moments[0], moments[1], moments[2], moments[3], moments[4]
        coefficient = divide_or_zero(a, b)
        residual = max(aa - 2.0 * coefficient * ab + coefficient * coefficient * bb, 0.0)
        return clip(coefficient - divide_or_zero(math.sqrt(residual), b), 0.0, 1.0)

    def compute_clip_factor(self, hint_norm: float) -> float:
        """Return the factor that clips a hint to four times the norm of the recent gradients."""
        limit = 4.0 * max(self.scales.norms.peak[0], self.scales.last_norm[0])
        return min(1.0, divide_or_zero(limit, hint_norm))

    @noinline
    def decide(self, hint: Hint, base: Array, ticket: Array) -> None:
        d, count, scales = self.dim, len(PRIOR), self.scales
        weights, points = ticket[2 * d + 1 :][:count], ticket[2 * d + 1 + count :]
        hint.evaluate(base, self.gradient)
        norm = scales.project_gradient(self.gradient, ticket[d : 2 * d])
        ticket[2 * d] = trust = self.compute_trust()
        if trust == 0.0 or norm == 0.0:
            ticket[2 * d] = 0.0
            copy(base, ticket[:d])
            return
        factor = self.compute_clip_factor(norm)
        probe_step = scales.compute_step(scales.mean_curvature[0], norm)
        # The value is NaN because a hint may consist of a gradient alone.
        curvature = scales.measure_curvature(hint, base, math.nan, self.gradient, probe_step)
        curvature = factor * curvature if factor * curvature > 0.0 else scales.mean_curvature[0]
        min_inverse_step = max(scales.norms.peak[0], factor * norm) / scales.max_distance[0]
        for i in range(count):
            point, multiplier = get_row(points, i, d), STEP_MULTIPLIERS[i]
            inverse_step = max(curvature * max(1.0, multiplier / 1.5), min_inverse_step)
            step = divide_or_zero(multiplier * trust * factor, inverse_step)
            add_scaled_into(base, -step, self.gradient, point)
            scales.domain.project_into(point)
        self.rule.write_weights(ticket[:0], ticket[:0], weights)
        combine_rows(weights, points, ticket[:d])

    @noinline
    def learn(self, ticket: Array, loss: Loss, projected_gradient: Array) -> None:
        """Learn from a loss, given its projected gradient at the pool's point."""
        d, count = self.dim, len(PRIOR)
        hint_gradient, points = ticket[d : 2 * d], ticket[2 * d + 1 + count :]
        squared_norm = dot(hint_gradient, hint_gradient)
        if squared_norm == 0.0:
            return
        factor = self.compute_clip_factor(math.sqrt(squared_norm))
        a, b = factor * dot(hint_gradient, projected_gradient), factor * factor * squared_norm
        for i, term in enumerate((a, b, a * a, a * b, b * b)):
            self.moments[i] = (DISCOUNT if i < 2 else DISCOUNT * DISCOUNT) * self.moments[i] + term
        if ticket[2 * d] > 0.0:
            for i in range(count):
                self.candidate_losses[i] = loss.evaluate(get_row(points, i, d), self.gradient)
            self.scales.update_rule(self.rule, ticket[2 * d + 1 :][:count], self.candidate_losses)
