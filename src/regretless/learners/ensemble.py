"""A weighted mean of learners, which is itself a learner."""

from collections.abc import Sequence

import numpy as np

from regretless import rules
from regretless.arrays import Array, allocate_zeros
from regretless.engine import Hint, Learner, LinearSource, Loss
from regretless.errors import InputError
from regretless.jit import Packed
from regretless.state import clone, register
from regretless.state.fields import Boolean, Floats, Instance, Integer, ListOf, Scratch
from regretless.vectors import add, dot, fill


@register(
    "learners.ensemble",
    rule=Instance(rules.Rule),
    members=ListOf(Instance(Learner, dim="dim"), "len(rule.prior)"),
    member_ticket_size=Integer(equals="max(member.ticket_size for member in members)"),
    shared_gradient=Boolean(),
    member_losses=Scratch("len(members)"),
    gradient=Floats("dim"),
    invariants=("ticket_size == dim + len(members) * (2 + member_ticket_size)",),
)
class Ensemble(Learner):
    """Play the weighted mean of several learners' actions. Ensembles can be members too.

    Args:
        members: Learners of one class, on one domain. They are copied, and receive the hints.
        rule: A rule from `rg.rules` with one expert per member; by default AdaHedge.
        shared_gradient: Give every member the gradient at the ensemble's action, as a linear loss.
            Otherwise each member is scored on, and learns from, the loss at its own action.
    """

    # A ticket is the action, the weights, the members' predicted losses and the members' tickets.

    def __init__(
        self,
        members: Sequence[Learner],
        rule: rules.Rule | None = None,
        shared_gradient: bool = False,
    ) -> None:
        if not members or not all(isinstance(member, Learner) for member in members):
            raise InputError("members must be a list of one or more learners.")
        self.members = [clone(member) for member in members]
        Packed(self.members)  # Rejects members of different types now, not in the first round.
        self.rule = rules.AdaHedge(len(members)) if rule is None else clone(rule)
        if len(self.rule.prior) != len(members):
            raise InputError(
                f"rule has {len(self.rule.prior)} experts, but there are {len(members)} members."
            )
        if len({repr(member.domain) for member in members}) > 1:
            raise InputError("The members of an ensemble must share one domain.")
        self.member_ticket_size = max(member.ticket_size for member in members)
        ticket_size = members[0].dim + len(members) * (2 + self.member_ticket_size)
        super().__init__(members[0].domain, ticket_size)
        self.shared_gradient = bool(shared_gradient)
        self.member_losses, self.gradient = np.zeros(len(members)), allocate_zeros(self.dim)

    def trace(self, tickets: Array) -> dict[str, Array]:
        """Return the named columns of a run's tickets. `members` is (rounds, members, dim)."""
        d, count = self.dim, len(self.members)
        members = tickets[:, d + 2 * count : self.ticket_size].reshape(len(tickets), count, -1)
        return {
            "actions": tickets[:, :d],
            "weights": tickets[:, d : d + count],
            "members": members[..., :d],
        }

    def get_weights(self, ticket: Array) -> Array:
        return ticket[self.dim :][: len(self.members)]

    def get_predicted_losses(self, ticket: Array) -> Array:
        return ticket[self.dim + len(self.members) :][: len(self.members)]

    def get_member_ticket(self, ticket: Array, i: int) -> Array:
        offset = self.dim + 2 * len(self.members) + i * self.member_ticket_size
        return ticket[offset : offset + self.members[i].ticket_size]

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        for i in range(len(self.members)):
            self.members[i].decide(context, hint, self.get_member_ticket(ticket, i))
        fill(self.get_predicted_losses(ticket), 0.0)
        self.combine_members(ticket)

    def combine_members(self, ticket: Array) -> None:
        """Write the weights and the action, given the members' tickets and predicted losses."""
        action, weights = ticket[: self.dim], self.get_weights(ticket)
        self.rule.write_weights(ticket[:0], self.get_predicted_losses(ticket), weights)
        fill(action, 0.0)
        for i in range(len(self.members)):
            add(action, weights[i], self.get_member_ticket(ticket, i))

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        self.update_members(context, ticket, loss)

    def update_members(self, context: object, ticket: Array, loss: Loss) -> None:
        """Pass a loss to the members and to the rule."""
        for i in range(len(self.members)):
            member_ticket = self.get_member_ticket(ticket, i)
            if self.shared_gradient:
                value = dot(loss.gradient, member_ticket)
                linear_loss = Loss(LinearSource(loss.gradient), 0, value, loss.gradient)
                self.members[i].learn(context, member_ticket, linear_loss)
            else:
                member_loss = loss.at(member_ticket[: self.dim], self.gradient)
                self.members[i].learn(context, member_ticket, member_loss)
                value = member_loss.value
            self.member_losses[i] = value + self.compute_penalty(ticket, i)
        predicted_losses, weights = self.get_predicted_losses(ticket), self.get_weights(ticket)
        self.rule.update(ticket[:0], predicted_losses, weights, self.member_losses)

    def compute_penalty(self, ticket: Array, i: int) -> float:
        """Return the amount that is added to member i's loss for the rule."""
        return 0.0
