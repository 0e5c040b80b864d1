"""Bandit feedback: any learner, given gradients that are estimated from a loss's values."""

import numpy as np

from regretless.arrays import Array, check_integer, check_positive
from regretless.engine import Hint, Learner, Loss
from regretless.errors import InputError
from regretless.jit import call
from regretless.learners.gradient_estimation import (
    EstimatedStream,
    GradientEstimator,
    QueryPlan,
    RandomGenerator,
    ValueOnlyHints,
    estimate_gradient,
    write_query,
)
from regretless.losses.rows import Rows
from regretless.state import clone, register
from regretless.state.fields import Floats, Instance, Real, Scratch
from regretless.vectors import copy, dot, is_within_limit


@register(
    "learners.bandit",
    learner=Instance(Learner, dim="dim"),
    estimator=Instance(GradientEstimator),
    radius=Real(),
    direction=Floats("len(estimator.radii)"),
    estimate=Scratch("dim"),
    mean_estimate=Floats("dim"),
    point=Scratch("dim"),
    update_count=Floats(1),
    baseline_offset=Floats(1),
    invariants=("ticket_size == 3 * dim + 3 + learner.ticket_size", "estimator.domain.dim == dim"),
)
class Bandit(Learner):
    """Run a learner on a loss's values alone, queried only at feasible points.

    The action is the first query. Finite differences along the domain's n axes give a smooth
    loss's gradient almost exactly; two values give its derivative in a random direction (Agarwal,
    Dekel and Xiao, 2010); and one value gives that derivative in expectation (Flaxman, Kalai and
    McMahan, 2005). Only the hint's error is estimated, so accurate hints reduce the variance.
    Predictors receive no true gradient: with n+1 values `Previous` queries the previous loss
    again; otherwise it and `RunningMean` are replaced by a running mean of the estimates.

    Args:
        learner: The learner that receives the estimates. It is copied. Each additional gradient
            that it evaluates, as `OptMD` does, costs the same number of values.
        points: The values per gradient: `"n+1"`, 2 or 1.
        radius: The distance of the queries from the learner's point, as a fraction of an
            ellipsoid inside the domain. The default is 1e-6; raise it if the values are noisy.
            With one value it starts at 0.5 and decays as t^(-1/4).
        seed: The seed of the random directions.

    >>> import regretless as rg
    >>> bandit = Bandit(rg.OGD(rg.Ball(2), step=0.5))
    >>> bandit.update(lambda x: (x[0] - 0.5) ** 2)
    >>> bandit.predict().round(3) + 0
    array([0.5, 0. ])
    """

    # A ticket is the action, the predicted gradient, the direction, the radius, the baseline, the
    # predicted value at the action, and the wrapped learner's ticket.

    uses_gradients = False

    def __init__(
        self,
        learner: Learner,
        points: int | str = "n+1",
        *,
        radius: float | None = None,
        seed: int = 0,
    ) -> None:
        if not isinstance(learner, Learner):
            raise InputError(f"Bandit wraps a learner such as rg.OGD(domain), not {learner!r}.")
        if points not in ("n+1", 1, 2):
            raise InputError(f"points must be 'n+1', 2 or 1, not {points!r}.")
        super().__init__(learner.domain, 3 * learner.dim + 3 + learner.ticket_size)
        self.learner = clone(learner)
        query_count = 0 if points == "n+1" else int(points)
        self.estimator = GradientEstimator(self.domain, query_count, check_integer(seed, "seed", 0))
        default_radius = 0.5 if points == 1 else 1e-6
        self.radius = check_positive(default_radius if radius is None else radius, "radius", high=1)
        self.direction = np.zeros(len(self.estimator.radii))
        self.estimate, self.mean_estimate, self.point = np.zeros((3, self.dim))
        self.update_count, self.baseline_offset = np.zeros(1), np.zeros(1)
        call(_draw_direction, self.estimator.generator, self.direction)

    def check_contexts(self, contexts: object, rounds: int) -> Rows | None:
        return self.learner.check_contexts(contexts, rounds)

    def enable_tracing(self) -> None:
        """Append columns to the ticket, in which `learn` records the gradient estimate."""
        self.ticket_size += self.dim

    def trace(self, tickets: Array) -> dict[str, Array]:
        """Return the named columns of a traced run's tickets."""
        d = self.dim
        return {
            "actions": tickets[:, :d],
            "radii": tickets[:, 3 * d],
            "learner_actions": tickets[:, 3 * d + 3 : 4 * d + 3],
            "estimates": tickets[:, self.ticket_size - d : self.ticket_size],
        }

    def get_query_plan(self, ticket: Array) -> QueryPlan:
        d = self.dim
        direction = ticket[2 * d : 2 * d + len(self.direction)]
        return QueryPlan(ticket[3 * d], ticket[3 * d + 1], ticket[d : 2 * d], direction)

    def get_learner_ticket(self, ticket: Array) -> Array:
        return ticket[3 * self.dim + 3 :][: self.learner.ticket_size]

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        d, estimator, learner_ticket = self.dim, self.estimator, self.get_learner_ticket(ticket)
        pending_hints = hint.pending_hints[: 0 if hint.source.repeats_past else d]
        ticket[3 * d] = self.radius
        if estimator.query_count == 1:
            ticket[3 * d] *= (self.update_count[0] + 1.0) ** -0.25
        plan = self.get_query_plan(ticket)
        prediction = plan.predicted_gradient
        copy(self.direction, plan.direction)
        copy(self.mean_estimate, prediction)
        estimated_source = EstimatedStream(hint.source, estimator, plan, self.point)
        source = ValueOnlyHints(hint.source, self.mean_estimate, estimated_source)
        self.learner.decide(
            context, Hint(source, hint.t, pending_hints, hint.error_flag), learner_ticket
        )
        write_query(estimator, learner_ticket[:d], plan, 0.0, self.point)
        predicted_value = source.evaluate_without_queries(hint.t, self.point, prediction)
        if not is_within_limit(predicted_value, prediction):
            hint.error_flag[0] = True
        write_query(estimator, learner_ticket[:d], plan, 1.0, ticket[:d])
        ticket[3 * d + 1] = predicted_value + self.baseline_offset[0]
        ticket[3 * d + 2] = predicted_value + dot(prediction, ticket) - dot(prediction, self.point)

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        d, estimator, plan = self.dim, self.estimator, self.get_query_plan(ticket)
        learner_ticket, estimate = self.get_learner_ticket(ticket), self.estimate
        point = learner_ticket[:d]
        estimate_gradient(estimator, loss.stream, loss.t, point, plan, loss.value, estimate)
        copy(estimate, ticket[3 * d + 3 + len(learner_ticket) : self.ticket_size])
        stream = EstimatedStream(loss.stream, estimator, plan, self.point)
        self.learner.learn(context, learner_ticket, Loss(stream, loss.t, loss.value, estimate))
        self.update_count[0] += 1.0
        # One-value estimates are unbiased for any baseline that is independent of the direction.
        residual = loss.value - ticket[3 * d + 2] - self.baseline_offset[0]
        self.baseline_offset[0] += max(1.0 / self.update_count[0], 0.1) * residual
        # A random estimate scales one direction by n; with one value its variance is larger still.
        weight = 1.0 / max(len(self.direction), 1) if estimator.query_count else 1.0
        if estimator.query_count == 1:
            weight *= 0.1 * plan.radius**2
        for i in range(d):
            self.mean_estimate[i] += weight * (estimate[i] - self.mean_estimate[i])
        if estimator.query_count:
            estimator.generator.draw_direction(self.direction)

    def update(self, loss: object, round: int | None = None) -> None:
        """Learn from a function `x -> value`, any other loss, or the action's value alone."""
        if isinstance(loss, int | float | np.number):
            values = [loss]

            def return_value_once(x: Array) -> object:
                if values:
                    return values.pop()
                raise InputError(
                    "This learner needs more than the action's value. Pass a function, or use "
                    "points=1 with a learner that takes one gradient a round, such as rg.OGD."
                )

            loss = return_value_once
        super().update(loss, round)

    def __repr__(self) -> str:
        points = self.estimator.query_count or "'n+1'"
        return f"Bandit({type(self.learner).__name__}, points={points}, rounds={self.rounds})"


def _draw_direction(generator: RandomGenerator, direction: Array) -> None:
    generator.draw_direction(direction)
