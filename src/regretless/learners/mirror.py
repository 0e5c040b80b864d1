"""Mirror descent with hints and dynamics: the update that the named descent learners configure."""

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, allocate_zeros, check_positive
from regretless.domains import Domain, Entropy, Geometry
from regretless.domains.geometries import create_geometry
from regretless.engine import Hint, Learner, Loss
from regretless.hints import Dynamics, as_dynamics
from regretless.losses.penalties import ElasticNetPenalty, evaluate_record
from regretless.state import register
from regretless.state.fields import Derived, Floats, Instance, Integers, Real, Scratch
from regretless.steps import Smooth, Step, as_step
from regretless.steps.schedules import AT_ANCHOR, NO_ERROR
from regretless.vectors import add, copy, divide_or_zero, fill


@register(
    "learners.mirror_descent",
    geometry=Instance(Geometry, dim="dim"),
    step=Instance(Step),
    dynamics=Instance(Dynamics),
    anchor_step=Real(),
    scratch=Scratch("dim"),
    smooth_gradient=Scratch("dim"),
    last_penalty=Floats(2),
    dynamics_round=Integers(1, minimum=0),
    is_traced=Derived("False"),
    invariants=("ticket_size == 6 * dim + 6", "dynamics.supports_dim(dim)"),
)
class MirrorDescent(Learner):
    """The update of OGD, OMD, DMD, OptMD, OptDMD and OptDMD-mod.

    With M_t the hint's gradient at the anchor y_{t-1}:

        x_t = step(y_{t-1}, M_t, eta_t)               the action
        z_t = step(y_{t-1}, grad f_t(x_t), eta_t)
        y_t = Phi_t(z_t)

    An `L1`, `ElasticNet` or `Turnover` term p_t is split from the loss: gradients are those of the
    smooth part, the second line also minimises eta_t p_t, and the first line does so for the
    hint's term. A hint without such a term uses the previous loss's elastic net. If the geometry
    has no exact proximal step on the domain, the term stays in the loss as a subgradient.

    Args:
        domain: The feasible set.
        step: A number or a rule from `rg.steps`.
        geometry: `"euclidean"`, `"entropy"` or a part. The default is entropy on a simplex.
        dynamics: Phi, as a matrix, a stack of matrices, a function or a part.
        omega: If given, the second line uses the constant step 1 / omega.
        start: The first anchor; by default the domain's centre.
    """

    def __init__(
        self,
        domain: Domain,
        step: Step | float,
        *,
        geometry: Geometry | str | None = None,
        dynamics: object = None,
        omega: float | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        self.geometry = create_geometry(domain, geometry, start)
        super().__init__(domain, 6 * domain.dim + 6)
        self.domain = self.geometry.domain
        self.step = as_step(step)
        self.dynamics = as_dynamics(dynamics, self.dim)
        self.anchor_step = 0.0 if omega is None else 1 / check_positive(omega, "omega")
        self.scratch, self.smooth_gradient = allocate_zeros(self.dim), allocate_zeros(self.dim)
        self.last_penalty = np.zeros(2)
        self.dynamics_round = np.zeros(1, np.int64)
        self.is_traced = False

    def compute_regret_bound(self) -> float | None:
        """Bound the regret on all rounds so far to any fixed point, from the saved statistics.

        The result is None unless the step rule is `Smooth` and the geometry is stabilised entropy.
        The caller must ensure that the losses had the rule's smoothness, in the l1 norm, and that
        they had no proximal term and no delay.
        """
        step, geometry = self.step, self.geometry
        if type(step) is not Smooth or not (type(geometry) is Entropy and geometry.stabilised):
            return None
        if self.dynamics.moves or self.anchor_step:
            return None
        # No step exceeds 1 / (2 smoothness), which bounds the sum of the steps times the errors.
        stability_term = step.errors[0] / (2 * step.smoothness)
        return float(stability_term - geometry.log_prior.min() / step.size())

    def enable_tracing(self) -> None:
        """Make tickets also record the columns that only a certificate needs."""
        self.is_traced = True

    def trace(self, tickets: Array) -> dict[str, Array]:
        """Return the named columns of a traced run's tickets.

        `before` and `after` are y_{t-1} and z_t in the geometry's coordinates. `proximal` is 1
        where the loss's term p_t was split off. `mispredicted` is (p_t - q_t)(x_t) minus
        (p_t - q_t)(z_t), where q_t is the term that the action's step used.
        """
        names: tuple[str, ...] = "actions", "hint_gradients", "anchors", "before", "after"
        columns = dict(zip(names, np.split(tickets[:, : 5 * self.dim], 5, axis=1)))
        names = "steps", "errors", "proximal", "mispredicted"
        return columns | dict(zip(names, tickets[:, 5 * self.dim :].T))

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        d, anchor = self.dim, self.geometry.point
        action, hint_gradient = ticket[:d], ticket[d : 2 * d]
        if self.is_traced:
            fill(ticket[5 * d + 4 :], 0.0)
        if hint.given:
            hint.evaluate(anchor, hint_gradient)
            hint_penalty = hint.penalty()
            penalty = hint_penalty.with_fallback(
                ElasticNetPenalty(self.last_penalty[0], self.last_penalty[1])
            )
            if penalty.has_prox(self.geometry):
                if hint_penalty.is_present or hint.source.repeats_past:
                    penalty.add_subgradient(anchor, -1.0, hint_gradient)
                if self.is_traced:
                    penalty.write_record(ticket[5 * d + 4 :])
            direction = hint_gradient
            if len(hint.pending_hints):
                direction = self.scratch
                copy(hint_gradient, direction)
                add(direction, 1.0, hint.pending_hints)
            step_size = self.step.size()
            penalty.write_step(self.geometry, direction, step_size, action)
            if step_size == 0.0:  # An unused exact hint would keep the error, and the step, at 0.
                fill(hint_gradient, 0.0)
        else:
            copy(anchor, action)
            if self.step.error_point != NO_ERROR:
                fill(hint_gradient, 0.0)
        if self.step.error_point == AT_ANCHOR or self.is_traced:
            copy(anchor, ticket[2 * d : 3 * d])

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        d, geometry, error = self.dim, self.geometry, 0.0
        penalty = loss.penalty()
        penalty.write_elastic_net_weights(self.last_penalty)
        gradient = penalty.get_smooth_gradient(
            geometry, ticket[:d], loss.gradient, self.smooth_gradient
        )
        if self.step.error_point == AT_ANCHOR:
            anchor = ticket[2 * d : 3 * d]
            loss.evaluate(anchor, self.scratch)
            anchor_gradient = penalty.get_smooth_gradient(
                geometry, anchor, self.scratch, self.scratch
            )
            error = geometry.compute_dual_error(anchor_gradient, ticket[d : 2 * d])
        elif self.step.error_point != NO_ERROR:
            error = geometry.compute_dual_error(gradient, ticket[d : 2 * d])
        step_size = self.step.size()
        self.step.observe(error)
        next_size, uses_next_size = self.step.size(), self.step.uses_current_error
        if self.is_traced:
            copy(geometry.coordinates, ticket[3 * d : 4 * d])
            ticket[5 * d], ticket[5 * d + 1] = step_size, error
        if uses_next_size and step_size > 0.0:
            geometry.finish_step(next_size / step_size)
        anchor_step = self.anchor_step or (next_size if uses_next_size else step_size)
        penalty.descend(geometry, gradient, anchor_step)
        if self.is_traced:
            copy(geometry.coordinates, ticket[4 * d : 5 * d])
            geometry.write_point(self.scratch)
            is_proximal, x, z = penalty.has_prox(geometry), ticket[:d], self.scratch
            predicted = evaluate_record(ticket[5 * d + 4 :], x) - evaluate_record(
                ticket[5 * d + 4 :], z
            )
            ticket[5 * d + 2] = is_proximal
            ticket[5 * d + 3] = (
                is_proximal * (penalty.evaluate(x) - penalty.evaluate(z)) - predicted
            )
        geometry.finish_step(1.0 if uses_next_size else divide_or_zero(next_size, step_size))
        if self.dynamics.moves:
            self.dynamics.observe(geometry.point)
            self.dynamics.move(self.dynamics_round[0], geometry.point)
            self.dynamics_round[0] += 1
            geometry.project_point()
