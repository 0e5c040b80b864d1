"""Follow the regularised leader, plain and optimistic."""

import numpy as np
from numpy.typing import ArrayLike

from regretless import steps
from regretless.arrays import Array, allocate_zeros
from regretless.domains import Domain, Entropy, Geometry
from regretless.domains.base import check_domain
from regretless.domains.geometries import create_geometry
from regretless.engine import Hint, Learner, Loss
from regretless.state import register
from regretless.state.fields import Floats, Instance, Scratch
from regretless.vectors import add, add_scaled_into, copy, fill


@register(
    "learners.ftrl",
    geometry=Instance(Geometry, dim="dim"),
    step=Instance(steps.Step),
    gradient_sum=Floats("dim"),
    direction=Scratch("dim"),
    last_gradient=Floats("dim"),
    last_action=Floats("dim"),
    invariants=("ticket_size == 2 * dim + 2",),
)
class FTRL(Learner):
    """Play argmin <g_1 + ... + g_{t-1} + M_t, x> + B(x, start) / step_t.

    M_t is the hint's gradient at the previous action, or zero without a hint.

    Args:
        domain: The feasible set.
        step: A number or a rule from `rg.steps`. The default, for a bounded domain, is
            `rg.steps.SelfTuned`.
        geometry: `"euclidean"`, `"entropy"` or a part. The default is entropy on a simplex.
        start: The regulariser's centre; by default the domain's.
    """

    #: Whether M_t is the previous gradient in a round without a hint.
    uses_last_gradient = False

    def __init__(
        self,
        domain: Domain,
        step: steps.Step | float | None = None,
        *,
        geometry: Geometry | str | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        self.geometry = create_geometry(domain, geometry, start)
        super().__init__(domain, 2 * domain.dim + 2)
        self.step = self._create_default_step(None) if step is None else steps.as_step(step)
        self.gradient_sum, self.direction = allocate_zeros(self.dim), allocate_zeros(self.dim)
        self.last_gradient, self.last_action = allocate_zeros(self.dim), self.geometry.point.copy()

    def _create_default_step(self, nu: float | None) -> steps.SelfTuned:
        diameter = check_domain(self.domain, f"{type(self).__name__}'s default step rule").diameter
        if isinstance(self.geometry, Entropy):
            return steps.SelfTuned(abs(np.log(self.geometry.point.min())), 2.0, nu)
        return steps.SelfTuned(diameter**2 / 2, diameter, nu)

    def trace(self, tickets: Array) -> dict[str, Array]:
        """Return the named columns of a run's tickets. A step is 0 until a gradient is not."""
        d = self.dim
        columns = tickets[:, :d], tickets[:, d : 2 * d], tickets[:, 2 * d], tickets[:, 2 * d + 1]
        return dict(zip(("actions", "hint_gradients", "steps", "errors"), columns))

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        d, step_size = self.dim, self.step.size()
        hint_gradient = ticket[d : 2 * d]
        if hint.given:
            hint.evaluate(self.last_action, hint_gradient)
        elif self.uses_last_gradient:
            copy(self.last_gradient, hint_gradient)
        if step_size == 0.0 or not (hint.given or self.uses_last_gradient):
            fill(hint_gradient, 0.0)
        add_scaled_into(self.gradient_sum, 1.0, hint_gradient, self.direction)
        if len(hint.pending_hints):
            add(self.direction, 1.0, hint.pending_hints)
        self.geometry.write_step(self.direction, step_size, ticket[:d])
        ticket[2 * d] = step_size

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        d = self.dim
        ticket[2 * d + 1] = self.geometry.compute_dual_error(loss.gradient, ticket[d : 2 * d])
        self.step.observe(ticket[2 * d + 1])
        add(self.gradient_sum, 1.0, loss.gradient)
        copy(loss.gradient, self.last_gradient)
        copy(ticket, self.last_action)


@register("learners.optimistic_ftrl")
class OptimisticFTRL(FTRL):
    """Optimistic AdaFTRL, for losses between stochastic and adversarial.

    It is `FTRL` with the previous gradient as the default hint, and the step rule
    `rg.steps.SelfTuned` (Sachs, Hadiji, van Erven and Guzman, 2022). Let v_t be the squared hint
    errors, V their sum and R^2 a bound on the regulariser. Under the default `nu`, regret is at
    most 2 D max sqrt(v_t) + 3 sqrt((D^2 + R^2) V), and the learner is invariant to the scale of
    the losses. The paper's step eta_t is twice the one here.
    """

    uses_last_gradient = True

    def __init__(
        self,
        domain: Domain,
        nu: float | None = None,
        *,
        geometry: Geometry | str | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        super().__init__(domain, geometry=geometry, start=start)
        self.step = self._create_default_step(nu)
