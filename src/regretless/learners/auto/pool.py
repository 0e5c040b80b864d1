"""The learners that `Auto` combines before it uses a hint."""

import math

import numpy as np

from regretless import rules
from regretless.arrays import Array, allocate_zeros
from regretless.engine import Hint, Learner, Loss
from regretless.hints.base import Hints
from regretless.hints.dynamics import Dynamics
from regretless.jit import Part, noinline
from regretless.learners.auto.descent_bank import DescentBank, evaluate_member
from regretless.learners.auto.scales import ScaleEstimator
from regretless.learners.coin_betting import CoinBetting
from regretless.learners.ftrl import OptimisticFTRL
from regretless.state import register
from regretless.state.fields import Derived, Floats, Instance, Integers, Scratch
from regretless.vectors import (
    add,
    combine_rows,
    copy,
    divide_or_zero,
    dot,
    fill,
    get_row,
    scale,
    squared_distance,
)

STEP_SCALES = 4.0 ** np.arange(5) / math.sqrt(2)
#: The indices of the two members that follow the gradient descent members.
STATIC, BANK = len(STEP_SCALES), len(STEP_SCALES) + 1
MEMBER_COUNT = len(STEP_SCALES) + 2


@register(
    "learners.pool",
    scales=Instance(ScaleEstimator),
    dynamics=Instance(Dynamics),
    dim=Derived("scales.dim"),
    bank=Instance(DescentBank, dim="scales.dim"),
    static_learner=Instance(Learner, dim="scales.dim"),
    squared_norm_sums=Floats("len(STEP_SCALES)"),
    points=Floats("len(STEP_SCALES) * scales.dim"),
    rule=Instance(rules.Forgetful),
    mean_gradient=Floats("scales.dim"),
    update_count=Integers(1, minimum=0, below=2**62),
    static_offset=Derived("dim + MEMBER_COUNT * (1 + dim)"),
    bank_offset=Derived("static_offset + static_learner.ticket_size"),
    ticket_size=Derived("bank_offset + bank.ticket_size"),
    member_losses=Scratch(MEMBER_COUNT),
    gradient=Scratch("dim"),
    no_hints=Derived("Hints()"),
    invariants=(
        "len(rule.prior) == MEMBER_COUNT",
        "dynamics.supports_dim(scales.dim)",
        "type(static_learner) is (OptimisticFTRL if scales.is_bounded else CoinBetting)",
    ),
)
class Pool(Part):
    """Three types of member, each learning from its own gradient, and a rule that weights them.

    The first members are gradient descent with the dynamics, at the step sizes STEP_SCALES *
    unit distance / sqrt(sum |g|^2). The static learner is `OptimisticFTRL` or, on an unbounded
    domain, `CoinBetting` plus dual averaging. The last member is the mean of the `DescentBank`.

    A ticket is the mean, the members' weights and actions, and the tickets of the last two.
    """

    def __init__(self, scales: ScaleEstimator, dynamics: Dynamics) -> None:
        domain, start = scales.domain, scales.origin
        self.scales, self.dynamics, self.dim = scales, dynamics, domain.dim
        self.bank = DescentBank(scales, dynamics)
        static_class = OptimisticFTRL if domain.bounded else CoinBetting
        self.static_learner = static_class(domain, start=start)
        if isinstance(self.static_learner, CoinBetting):
            self.static_learner.stake = scales.unit_distance
            self.static_learner.descent_scale = math.sqrt(2)
        self.squared_norm_sums = np.zeros(len(STEP_SCALES))
        self.points = allocate_zeros(len(STEP_SCALES) * self.dim)
        self.points[:] = np.tile(start, len(STEP_SCALES))
        # On i.i.d. losses FTRL's regret can be a small constant, so it needs a large prior weight.
        descent_prior = 2.0 / np.arange(1, len(STEP_SCALES) + 1) ** 2
        prior = [*descent_prior, 30.0 if domain.bounded else 1.0, 2.0]
        self.rule = rules.Forgetful(prior, memory=1e5)
        self.mean_gradient, self.update_count = allocate_zeros(self.dim), np.zeros(1, np.int64)
        self.static_offset = self.dim + MEMBER_COUNT * (1 + self.dim)
        self.bank_offset = self.static_offset + self.static_learner.ticket_size
        self.ticket_size = self.bank_offset + self.bank.ticket_size
        self.member_losses, self.gradient = np.zeros(MEMBER_COUNT), allocate_zeros(self.dim)
        self.no_hints = Hints()

    def get_weights(self, ticket: Array) -> Array:
        return ticket[self.dim : self.dim + MEMBER_COUNT]

    def get_actions(self, ticket: Array) -> Array:
        """Return the members' actions, concatenated."""
        return ticket[self.dim + MEMBER_COUNT : self.static_offset]

    def get_static_ticket(self, ticket: Array) -> Array:
        return ticket[self.static_offset : self.bank_offset]

    def get_bank_ticket(self, ticket: Array) -> Array:
        return ticket[self.bank_offset : self.ticket_size]

    @noinline
    def reset(self, ticket: Array) -> None:
        """Return to the initial state of an unbounded domain, and make `ticket` match it."""
        d, origin, bank_ticket = self.dim, self.scales.origin, self.get_bank_ticket(ticket)
        self.scales.reset()
        self.rule.reset()
        self.bank.reset()
        self.static_learner.reset()  # type: ignore[union-attr]
        for i in range(len(STEP_SCALES)):
            copy(origin, get_row(self.points, i, d))
            self.squared_norm_sums[i] = 0.0
        copy(origin, ticket[:d])
        copy(self.rule.prior, self.get_weights(ticket))
        # The static learner's action and bet follow the members' actions.
        for i in range(MEMBER_COUNT + 2):
            copy(origin, get_row(ticket[d + MEMBER_COUNT :], i, d))
        self.bank.decide(bank_ticket)

    @noinline
    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        d, actions, weights = self.dim, self.get_actions(ticket), self.get_weights(ticket)
        static_ticket, bank_ticket = self.get_static_ticket(ticket), self.get_bank_ticket(ticket)
        no_hint = Hint(self.no_hints, hint.t, ticket[:0], hint.error_flag)
        self.static_learner.decide(context, no_hint, static_ticket)
        self.bank.decide(bank_ticket)
        copy(self.points, actions[: len(self.points)])
        copy(static_ticket, get_row(actions, STATIC, d))
        copy(bank_ticket, get_row(actions, BANK, d))
        # Predict each loss from the mean gradient and the distance from the bank's mean.
        curvature, predicted_losses = self.scales.mean_curvature[0], self.member_losses
        for i in range(MEMBER_COUNT):
            action = get_row(actions, i, d)
            predicted_losses[i] = 0.5 * curvature * squared_distance(action, bank_ticket)
            predicted_losses[i] += dot(self.mean_gradient, action)
        self.rule.write_weights(ticket[:0], predicted_losses, weights)
        if not self.scales.is_bounded and self.scales.is_flat():
            # Linear losses favour whichever member is furthest out, so they cannot rank members.
            fill(weights, 0.0)
            weights[0 if self.dynamics.moves else STATIC] = 1.0
        combine_rows(weights, actions, ticket[:d])

    @noinline
    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        """Learn from a loss that `scales` has observed."""
        d, scales, gradient, t = self.dim, self.scales, self.gradient, self.update_count[0]
        static_ticket, bank_ticket = self.get_static_ticket(ticket), self.get_bank_ticket(ticket)
        static_loss = loss.at(static_ticket[:d], gradient)
        self.static_learner.learn(context, static_ticket, static_loss)
        self.member_losses[STATIC] = static_loss.value
        self.member_losses[BANK] = loss.evaluate(bank_ticket[:d], gradient)
        self.bank.learn(t, bank_ticket, loss)
        for i in range(len(STEP_SCALES)):
            point, action = get_row(self.points, i, d), get_row(self.get_actions(ticket), i, d)
            self.member_losses[i] = evaluate_member(loss, action, point, gradient)
            self.squared_norm_sums[i] += dot(gradient, gradient)
            length = STEP_SCALES[i] * scales.unit_distance[0]
            add(point, -divide_or_zero(length, math.sqrt(self.squared_norm_sums[i])), gradient)
            scales.domain.project_into(point)
            if self.dynamics.moves:
                scales.apply_dynamics(self.dynamics, t, point)
        self.update_count[0] += 1
        if scales.is_bounded:  # Otherwise the mean gradient would favour the most distant member.
            scale(self.mean_gradient, 1.0 - 1.0 / (t + 1))
            add(self.mean_gradient, 1.0 / (t + 1), loss.gradient)
        scales.update_rule(self.rule, self.get_weights(ticket), self.member_losses)
