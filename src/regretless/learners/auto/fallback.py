"""The learner that carries `Auto`'s guarantee, and the rule for when to play it."""

import math

import numpy as np

from regretless import rules
from regretless.arrays import Array, allocate_zeros
from regretless.domains import Domain
from regretless.engine import Hint, Loss
from regretless.hints import Dynamics
from regretless.jit import Part, noinline
from regretless.state import register
from regretless.state.fields import Derived, Floats, Instance, Integers, Scratch
from regretless.vectors import (
    add,
    add_scaled_into,
    combine_rows,
    copy,
    divide_or_zero,
    dot,
    fill,
    get_row,
    scale,
    scale_into,
    squared_distance,
)

STEP_SCALES = 4.0 ** np.arange(8)
MAX_IMPLICIT_ITERATIONS = 6


@register(
    "learners.fallback",
    domain=Instance(Domain),
    dim=Derived("domain.dim"),
    ticket_size=Derived("dim"),
    excess_loss=Floats(1),
    squared_error_sum=Floats(1),
    max_norm=Floats(1),
    gradient=Scratch("dim"),
)
class Fallback(Part):
    """A budget for losing more than a learner with a proved bound.

    The caller plays any point while `excess_loss`, its total loss minus the fallback's, is within
    the allowance distance * (sqrt(V) + G), and otherwise plays the fallback's action. V sums the
    squared hint errors, and G is the largest gradient norm. So the excess exceeds the allowance by
    at most one round's loss difference.

    This class follows an action that the caller supplies, and takes the hint to be zero. A ticket
    starts with the fallback's action.
    """

    def __init__(self, domain: Domain) -> None:
        self.domain, self.dim, self.ticket_size = domain, domain.dim, domain.dim
        self.excess_loss, self.squared_error_sum, self.max_norm = np.zeros((3, 1))
        self.gradient = allocate_zeros(self.dim)

    def reset(self) -> None:
        """Return the budget to its initial state."""
        self.excess_loss[0] = self.squared_error_sum[0] = self.max_norm[0] = 0.0

    def compute_allowance(self, distance: float) -> float:
        return distance * (math.sqrt(self.squared_error_sum[0]) + self.max_norm[0])

    def is_active(self, distance: float) -> bool:
        """Return whether the caller must play the fallback's action."""
        return self.excess_loss[0] > self.compute_allowance(distance)

    def record_round(self, excess: float, error: float, norm: float, distance: float) -> None:
        self.squared_error_sum[0] += error
        self.max_norm[0] = max(self.max_norm[0], norm)
        # The lower limit keeps old gains from weakening the bound on later rounds.
        self.excess_loss[0] = max(self.excess_loss[0] + excess, -self.compute_allowance(distance))

    def decide(self, hint: Hint, static_action: Array, ticket: Array) -> None:
        copy(static_action, ticket[: self.dim])

    def learn(self, ticket: Array, loss: Loss, distance: float) -> None:
        excess = loss.value - loss.evaluate(ticket[: self.dim], self.gradient)
        squared_norm = dot(loss.gradient, loss.gradient)
        self.record_round(excess, squared_norm, math.sqrt(squared_norm), distance)


@register(
    "learners.optimistic_ensemble",
    dynamics=Instance(Dynamics),
    rule=Instance(rules.AdaHedge),
    ticket_size=Derived("3 * dim + 2 + len(rule.prior) * (2 + dim)"),
    anchors=Floats("len(rule.prior) * domain.dim"),
    last_gradient=Floats("domain.dim"),
    source_errors=Floats(3),
    dynamics_round=Integers(1, minimum=0, below=2**62),
    member_losses=Scratch("len(rule.prior)"),
    invariants=("dynamics.supports_dim(domain.dim)",),
)
class OptimisticEnsemble(Fallback):
    """Optimistic gradient descent at geometrically spaced steps, combined by optimistic AdaHedge.

    On a domain of diameter D, regret against a path of length P is O(sqrt(V D (D + P))). The hint
    comes from the source with the least squared error so far: zero, the previous gradient, or the
    caller's hint clipped to the largest gradient norm. All members share one gradient, and member
    i has the step size STEP_SCALES[i] * D / sqrt(V). With dynamics that do not learn, a second set
    of members applies them.

    A ticket is the action, the selected hint, the caller's clipped hint, the unit step size, the
    temperature, and the members' weights, predicted losses and actions.
    """

    def __init__(self, domain: Domain, dynamics: Dynamics, start: Array) -> None:
        super().__init__(domain)
        self.dynamics = dynamics
        count = len(STEP_SCALES) * (1 + (dynamics.moves and not dynamics.learns))
        self.rule = rules.AdaHedge(count)
        self.ticket_size = 3 * self.dim + 2 + count * (2 + self.dim)
        self.anchors = allocate_zeros(count * self.dim)
        self.anchors[:] = np.tile(start, count)
        self.last_gradient = allocate_zeros(self.dim)
        self.source_errors, self.dynamics_round = np.zeros(3), np.zeros(1, np.int64)
        self.member_losses = np.zeros(count)

    def split_ticket(self, ticket: Array) -> tuple[Array, Array, Array]:
        """Return the members' weights, predicted losses and concatenated actions."""
        count, members = len(self.member_losses), ticket[3 * self.dim + 2 : self.ticket_size]
        return members[:count], members[count : 2 * count], members[2 * count :]

    def compute_unit_step(self) -> float:
        return divide_or_zero(self.domain.diameter, math.sqrt(self.squared_error_sum[0]))

    @noinline
    def write_action(self, ticket: Array) -> None:
        """Write the members' columns and the action, for the ticket's selected hint."""
        d, unit_step = self.dim, ticket[3 * self.dim]
        weights, predicted_losses, actions = self.split_ticket(ticket)
        selected_hint = ticket[d : 2 * d]
        has_hint = dot(selected_hint, selected_hint) > 0.0
        for i in range(len(weights)):
            action, step = get_row(actions, i, d), STEP_SCALES[i % len(STEP_SCALES)] * unit_step
            add_scaled_into(get_row(self.anchors, i, d), -step, selected_hint, action)
            if has_hint:
                self.domain.project_into(action)
            predicted_losses[i] = dot(selected_hint, action)
        self.rule.write_weights(ticket[:0], predicted_losses, weights)
        combine_rows(weights, actions, ticket[:d])

    @noinline
    def decide(self, hint: Hint, static_action: Array, ticket: Array) -> None:
        d, errors = self.dim, self.source_errors
        selected_hint, given_hint = ticket[d : 2 * d], ticket[2 * d : 3 * d]
        ticket[3 * d], ticket[3 * d + 1] = self.compute_unit_step(), self.rule.temperature[0]
        fill(ticket[d : 3 * d], 0.0)
        if errors[1] < min(errors[0], errors[2]):
            copy(self.last_gradient, selected_hint)
        self.write_action(ticket)
        if hint.given:
            hint.evaluate(ticket[:d], given_hint)
            norm = math.sqrt(dot(given_hint, given_hint))
            scale(given_hint, min(1.0, divide_or_zero(self.max_norm[0], norm)))
            if errors[2] < errors[0] and errors[2] <= errors[1]:
                self.solve_implicit_step(hint, ticket)

    @noinline
    def solve_implicit_step(self, hint: Hint, ticket: Array) -> None:
        """Scale the given hint until it matches the hint's gradient at the action that it causes.

        Otherwise the action's own movement would count as the error of an exact, curved hint. The
        factor is found by regula falsi, and is 1 for a linear hint.
        """
        d = self.dim
        selected_hint, given_hint = ticket[d : 2 * d], ticket[2 * d : 3 * d]
        squared_norm = dot(given_hint, given_hint)
        low, low_residual, high, high_residual, factor = 0.0, squared_norm, 1.0, 0.0, 1.0
        for _ in range(MAX_IMPLICIT_ITERATIONS):
            scale_into(given_hint, factor, selected_hint)
            self.write_action(ticket)
            hint.evaluate(ticket[:d], self.gradient)
            residual = dot(self.gradient, given_hint) - factor * squared_norm
            if abs(residual) <= 0.05 * squared_norm or (factor == 1.0 and residual > 0.0):
                break
            if residual > 0.0:
                low, low_residual = factor, residual
            else:
                high, high_residual = factor, residual
            factor = low + (high - low) * low_residual / (low_residual - high_residual)
        copy(selected_hint, given_hint)

    @noinline
    def learn(self, ticket: Array, loss: Loss, distance: float) -> None:
        d, gradient, unit_step = self.dim, self.gradient, self.compute_unit_step()
        excess = loss.value - loss.evaluate(ticket[:d], gradient)
        weights, predicted_losses, actions = self.split_ticket(ticket)
        for i in range(len(weights)):
            anchor = get_row(self.anchors, i, d)
            self.member_losses[i] = dot(gradient, get_row(actions, i, d))
            add(anchor, -STEP_SCALES[i % len(STEP_SCALES)] * unit_step, gradient)
            self.domain.project_into(anchor)
            if self.dynamics.moves and i >= len(STEP_SCALES):
                self.dynamics.move(self.dynamics_round[0], anchor)
                self.domain.project_into(anchor)
        self.dynamics_round[0] += 1
        self.rule.update(ticket[:0], predicted_losses, weights, self.member_losses)
        squared_norm = dot(gradient, gradient)
        self.source_errors[0] += squared_norm
        self.source_errors[1] += squared_distance(gradient, self.last_gradient)
        self.source_errors[2] += squared_distance(gradient, ticket[2 * d : 3 * d])
        error = squared_distance(gradient, ticket[d : 2 * d])
        self.record_round(excess, error, math.sqrt(squared_norm), distance)
        copy(gradient, self.last_gradient)
