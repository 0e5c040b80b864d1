"""Two learners that play against each other, as one learner on the product of their domains."""

import numpy as np

from regretless.arrays import Array
from regretless.domains import Product
from regretless.domains.base import check_domain
from regretless.engine import Hint, Learner, LinearSource, Loss
from regretless.engine.learner import Context
from regretless.state import clone, register
from regretless.state.fields import Floats, Instance, Scratch
from regretless.vectors import add, copy, dot


@register(
    "solvers.saddle_point_learner",
    first=Instance(Learner),
    second=Instance(Learner, dim="dim - first.dim"),
    last_action=Floats("dim"),
    action_sum=Floats("dim"),
    gradient_sum=Floats("dim"),
    totals=Floats(4),
    hint_gradient=Scratch("dim"),
    invariants=("ticket_size == dim + first.ticket_size + second.ticket_size",),
)
class SaddlePointLearner(Learner):
    """`first` minimises f(x, y) over x while `second` maximises it over y.

    A round's "gradient" is (df/dx, -df/dy), and its value is f. Each player receives its own
    coordinates of that gradient, and of the hint, as a linear loss.

    Attributes:
        totals: The number of rounds, and the sums of f and of each player's linear loss.
    """

    def __init__(self, first: Learner, second: Learner) -> None:
        factors = (check_domain(player.domain, "A duality gap") for player in (first, second))
        domain = Product(*factors)
        super().__init__(domain, domain.dim + first.ticket_size + second.ticket_size)
        self.first, self.second = clone(first), clone(second)
        self.last_action, self.hint_gradient = domain.center.copy(), np.zeros(self.dim)
        self.action_sum, self.gradient_sum = np.zeros(self.dim), np.zeros(self.dim)
        self.totals = np.zeros(4)

    def split_ticket(self, ticket: Array) -> tuple[Array, Array]:
        boundary = self.dim + self.first.ticket_size
        return ticket[self.dim : boundary], ticket[boundary:]

    def decide(self, context: Context, hint: Hint, ticket: Array) -> None:
        x_dim, gradient, pending = self.first.dim, self.hint_gradient, hint.pending_hints
        x_ticket, y_ticket = self.split_ticket(ticket)
        hint.evaluate(self.last_action, gradient)
        x_hint = Hint(LinearSource(gradient[:x_dim]), 0, pending[:x_dim], hint.error_flag)
        y_hint = Hint(LinearSource(gradient[x_dim:]), 0, pending[x_dim:], hint.error_flag)
        self.first.decide(context, x_hint, x_ticket)
        self.second.decide(context, y_hint, y_ticket)
        copy(x_ticket, ticket[:x_dim])
        copy(y_ticket, ticket[x_dim : self.dim])

    def learn(self, context: Context, ticket: Array, loss: Loss) -> None:
        x_ticket, y_ticket = self.split_ticket(ticket)
        x_gradient, y_gradient = loss.gradient[: self.first.dim], loss.gradient[self.first.dim :]
        x_loss, y_loss = dot(x_gradient, x_ticket), dot(y_gradient, y_ticket)
        self.first.learn(context, x_ticket, Loss(LinearSource(x_gradient), 0, x_loss, x_gradient))
        self.second.learn(context, y_ticket, Loss(LinearSource(y_gradient), 0, y_loss, y_gradient))
        copy(ticket, self.last_action)
        add(self.action_sum, 1.0, ticket)
        add(self.gradient_sum, 1.0, loss.gradient)
        for i, increment in enumerate((1.0, loss.value, x_loss, y_loss)):
            self.totals[i] += increment

    def compute_mean_actions(self) -> list[Array]:
        """Return each player's mean action."""
        return np.split(self.action_sum / self.totals[0], [self.first.dim])

    def regrets(self) -> tuple[float, float]:
        """Return each player's regret on its linear losses, against its best fixed action."""
        pairs = zip((self.first, self.second), np.split(self.gradient_sum, [self.first.dim]))
        best_losses = [total @ player.domain.extreme(-total) for player, total in pairs]
        first, second = self.totals[2:] - best_losses
        return float(first), float(second)

    def compute_value_bounds(self) -> tuple[float, float]:
        """Return a lower bound on min f(x, mean y), and an upper bound on max f(mean x, y).

        They follow from convexity and concavity, and are attained when f is bilinear.
        """
        (round_count, total), (first, second) = self.totals[:2], self.regrets()
        return float((total - first) / round_count), float((total + second) / round_count)
