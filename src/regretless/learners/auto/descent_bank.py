"""Gradient descent at several step sizes, whose iterates are mixed as their weights are shared."""

import numpy as np

from regretless import rules
from regretless.arrays import Array, allocate_zeros
from regretless.engine import Loss
from regretless.hints.dynamics import Dynamics
from regretless.jit import Part, inline, noinline
from regretless.learners.auto.scales import ScaleEstimator, SmoothPart
from regretless.state import register
from regretless.state.fields import Derived, Floats, Instance, Scratch
from regretless.vectors import (
    add,
    combine_rows,
    copy,
    divide_or_zero,
    get_row,
    scale,
    squared_distance,
)

DAMPINGS = np.array([0.2, 0.0, 0.5, 2.0, 6.0, 20.0, 80.0, 400.0])
PRIOR = np.array([4.0, 8.0, 3.0, 2.0, 1.0, 1.0, 1.0, 1.0])


@register(
    "learners.descent_bank",
    scales=Instance(ScaleEstimator),
    dynamics=Instance(Dynamics),
    dim=Derived("scales.dim"),
    rule=Instance(rules.Forgetful),
    points=Floats("len(rule.prior) * scales.dim"),
    dampings=Derived("np.tile(DAMPINGS, 1 + dynamics.moves)"),
    ticket_size=Derived("dim + len(dampings) * (1 + dim)"),
    member_losses=Scratch("len(dampings)"),
    weights=Scratch("len(dampings)"),
    gradient=Scratch("dim"),
    mean=Scratch("dim"),
    invariants=(
        "len(rule.prior) == len(DAMPINGS) * (1 + dynamics.moves)",
        "dynamics.supports_dim(scales.dim)",
    ),
)
class DescentBank(Part):
    """Track a moving minimiser: with large steps after a change, and small ones between changes.

    The step sizes are 1 / (last curvature + DAMPINGS * inverse step), from a jump to the latest
    loss's minimum down to a slow average. When the rule mixes prior weight into a member, that
    member's iterate is mixed with the mean in the same proportion, as in an interacting multiple
    model filter. So after a change, a slow member continues from where a fast one has arrived.
    The first member is mixed with the start instead, which after a large change is nearer the new
    minimiser than the old one is.

    With dynamics there are two sets of members, and the first set applies them.

    A ticket is the mean, the weights and the members' iterates.
    """

    def __init__(self, scales: ScaleEstimator, dynamics: Dynamics) -> None:
        self.scales, self.dynamics, self.dim = scales, dynamics, scales.dim
        self.rule = rules.Forgetful(np.tile(PRIOR, 1 + dynamics.moves), switches=2.0)
        count = len(self.rule.prior)
        self.points = allocate_zeros(count * self.dim)
        self.points[:] = np.tile(scales.origin, count)
        self.dampings = np.tile(DAMPINGS, 1 + dynamics.moves)
        self.ticket_size = self.dim + count * (1 + self.dim)
        self.member_losses, self.weights = np.zeros(count), np.zeros(count)
        self.gradient, self.mean = allocate_zeros(self.dim), allocate_zeros(self.dim)

    def reset(self) -> None:
        """Return to the initial state."""
        self.rule.reset()
        for i in range(len(self.dampings)):
            copy(self.scales.origin, get_row(self.points, i, self.dim))

    def decide(self, ticket: Array) -> None:
        d, count = self.dim, len(self.dampings)
        copy(self.points, ticket[d + count : self.ticket_size])
        self.rule.write_weights(ticket[:0], ticket[:0], ticket[d : d + count])
        combine_rows(ticket[d : d + count], self.points, ticket[:d])

    @noinline
    def learn(self, t: int, ticket: Array, loss: Loss) -> None:
        d, count, scales, gradient = self.dim, len(self.dampings), self.scales, self.gradient
        curvature = max(scales.last_curvature[0], scales.last_norm[0] / scales.max_distance[0])
        # An atypically flat loss has a distant minimum, which says little about the other losses.
        curvature = max(curvature, 0.05 * scales.mean_curvature[0])
        smooth_part = SmoothPart(loss, scales.geometry)
        for i in range(count):
            point, action = get_row(self.points, i, d), get_row(ticket[d + count :], i, d)
            self.member_losses[i] = evaluate_member(loss, action, point, gradient)
            step = divide_or_zero(1.0, curvature + self.dampings[i] * scales.get_inverse_step())
            smooth_part.remove_penalty(point, 0.0, gradient)
            step = scales.norms.round_weight[0] * scales.clip_step(step, point, gradient)
            smooth_part.descend(point, gradient, step)
        scales.update_rule(self.rule, ticket[d : d + count], self.member_losses)
        self.mix_points(t)

    @noinline
    def mix_points(self, t: int) -> None:
        """Mix the iterates as the rule will next mix the weights, and apply the dynamics."""
        d, scales = self.dim, self.scales
        self.rule.write_weights(self.mean[:0], self.mean[:0], self.weights)
        combine_rows(self.weights, self.points, self.mean)
        self.dynamics.observe(self.mean)
        for i in range(len(self.dampings)):
            point, fraction = get_row(self.points, i, d), self.rule.get_share_fraction(i)
            scale(point, 1.0 - fraction)
            add(point, fraction, self.mean if i % len(DAMPINGS) else scales.origin)
            if self.dynamics.moves and i < len(DAMPINGS):
                scales.apply_dynamics(self.dynamics, t, point)


@inline
def evaluate_member(loss: Loss, action: Array, point: Array, gradient: Array) -> float:
    """Return the loss at a member's `action`, and write the gradient at its current `point`."""
    value = loss.evaluate(action, gradient)
    if squared_distance(point, action) > 0.0:  # The points differ under delayed feedback.
        loss.evaluate(point, gradient)
    return value
