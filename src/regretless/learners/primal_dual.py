"""Long-term linear constraints, with predictions of the losses."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_vector, to_float_array
from regretless.domains import Box, Domain, Polytope, Simplex
from regretless.domains.base import check_domain
from regretless.engine import Hint, Learner, Loss
from regretless.engine.learner import check_dense_contexts
from regretless.errors import InputError
from regretless.learners.experts import has_pending_width  # noqa: F401 (for an invariant)
from regretless.losses.rows import Contexts, Rows
from regretless.state import register
from regretless.state.fields import Floats, Real
from regretless.vectors import add, divide_or_zero, dot, fill, squared_distance


@register(
    "learners.primal_dual",
    limits=Floats(None),
    matrix=Floats("len(limits)", "dim"),
    row_scales=Floats("len(limits)"),
    coupling=Real(),
    anchor=Floats("dim"),
    multipliers=Floats("len(limits)"),
    squared_error_sum=Floats(1),
    invariants=("ticket_size == 3 * dim + 1 + len(limits)", "has_pending_width(self, len(limits))"),
)
class PrimalDual(Learner):
    """Satisfy `matrix @ x <= limits` on average over the rounds, instead of in each round.

    The update is mirror-prox (Nemirovski, 2004) on the Lagrangian: the multipliers step first,
    from the anchor's violations, and the action then steps against the hint plus their gradient.
    The primal step is D / sqrt(2 V), where V sums the squared hint errors, and the dual step is
    inversely proportional to it. Regret against points that satisfy every round's constraints is
    O(D sqrt(V)). `result.violation()` gives the cumulative violation.

    The optional context is the round's own `limits`.

    Args:
        domain: A bounded set, of diameter D, that contains every action.
        matrix: The constraints' coefficients, of shape (constraints, dim).
        limits: The upper limit of each constraint.
        start: The first point; by default the domain's centre.

    >>> import regretless as rg
    >>> learner = PrimalDual(rg.Box([0, 0], [1, 1]), [[1, 1]], [1])
    >>> rg.run(learner, [[-2, -1]] * 100).actions[-1].round(1)
    array([1., 0.])
    """

    # A ticket is the action, the hint's gradient, the multipliers' gradient, the step size and the
    # action's violations. `multipliers` belong to the constraints scaled to unit norm.

    def __init__(
        self,
        domain: Domain,
        matrix: ArrayLike,
        limits: ArrayLike,
        *,
        start: ArrayLike | None = None,
    ) -> None:
        domain = check_domain(domain, "PrimalDual")
        self.limits, self.matrix = (
            check_vector(limits, "limits"),
            to_float_array(matrix, "matrix", 2).copy(),
        )
        if self.matrix.shape != (len(self.limits), domain.dim) or not len(self.limits):
            raise InputError(
                f"matrix must have shape ({len(self.limits)}, {domain.dim}), with a row for each "
                f"of one or more limits, but has shape {self.matrix.shape}."
            )
        norms = np.linalg.norm(self.matrix, axis=1)
        if not (np.isfinite(norms) & (norms > 0)).all():
            raise InputError("Every row of matrix must be finite, with a non-zero entry.")
        super().__init__(domain, 3 * domain.dim + 1 + len(self.limits))
        self.row_scales = 1 / norms
        self.coupling = float(np.linalg.norm(self.matrix / norms[:, None], 2) ** 2)
        self.anchor, self.multipliers = domain.start(start), np.zeros(len(norms))
        self.squared_error_sum = np.zeros(1)

    def check_contexts(self, contexts: object, rounds: int) -> Rows | None:
        if contexts is None:
            return None
        limits = check_dense_contexts(contexts, rounds, len(self.limits), "The rounds' limits")
        if not np.isfinite(limits.values).all():
            raise InputError("The rounds' limits must be finite.")
        return limits

    def get_limits(self, contexts: Rows | None) -> Array:
        """Return the limits of a run's rounds, as one row if they are constant."""
        return contexts.values if isinstance(contexts, Contexts) else self.limits[None]

    def compute_excesses(self, points: Array, contexts: Rows | None) -> Array:
        """Return `matrix @ x - limits` for each round's point."""
        return points @ self.matrix.T - self.get_limits(contexts)

    def create_comparator_domain(self, contexts: Rows | None) -> Domain:
        """Return the points of the domain that satisfy the constraints of all rounds."""
        domain, limits = self.domain, self.get_limits(contexts).min(axis=0)
        if isinstance(domain, Box):
            return Polytope(self.matrix, limits, lower=domain.lower, upper=domain.upper)
        if isinstance(domain, Simplex):
            return Polytope(self.matrix, limits, equal=(np.ones(self.dim), [1]), lower=0, upper=1)
        raise InputError(
            f"The best point under long-term constraints is found on a Box or a Simplex, not on "
            f"{domain!r}. Give a comparator, as in result.regret(point)."
        )

    def trace(self, tickets: Array) -> dict[str, Array]:
        """Return the named columns of a run's tickets."""
        d = self.dim
        columns = tickets[:, :d], tickets[:, d : 2 * d], tickets[:, 3 * d]
        return dict(zip(("actions", "hint_gradients", "steps"), columns))

    def compute_step(self) -> float:
        return divide_or_zero(self.domain.diameter, math.sqrt(2.0 * self.squared_error_sum[0]))

    def compute_violation(self, context: Array, i: int, x: Array) -> float:
        limit = context[i] if len(context) else self.limits[i]
        return self.row_scales[i] * (dot(self.matrix[i], x) - limit)

    def decide(self, context: Array, hint: Hint, ticket: Array) -> None:
        d, step = self.dim, self.compute_step()
        action, hint_gradient, dual_gradient = ticket[:d], ticket[d : 2 * d], ticket[2 * d : 3 * d]
        fill(ticket[d : 3 * d], 0.0)
        if hint.given and step > 0.0:
            hint.evaluate(self.anchor, hint_gradient)
        dual_step = divide_or_zero(1.0, step * self.coupling)
        for i in range(len(self.limits)):
            increment = dual_step * self.compute_violation(context, i, self.anchor)
            multiplier = max(self.multipliers[i] + increment, 0.0)
            add(dual_gradient, multiplier * self.row_scales[i], self.matrix[i])
        for i in range(d):
            action[i] = self.anchor[i] - step * (hint_gradient[i] + dual_gradient[i])
        self.domain.project_into(action)
        ticket[3 * d] = step
        for i in range(len(self.limits)):
            ticket[3 * d + 1 + i] = self.compute_violation(context, i, action)

    def learn(self, context: Array, ticket: Array, loss: Loss) -> None:
        d, step = self.dim, self.compute_step()
        dual_step = divide_or_zero(1.0, step * self.coupling)
        for i in range(len(self.limits)):
            self.multipliers[i] = max(self.multipliers[i] + dual_step * ticket[3 * d + 1 + i], 0.0)
        add(self.anchor, -step, loss.gradient)
        add(self.anchor, -step, ticket[2 * d : 3 * d])
        self.domain.project_into(self.anchor)
        self.squared_error_sum[0] += squared_distance(loss.gradient, ticket[d : 2 * d])
