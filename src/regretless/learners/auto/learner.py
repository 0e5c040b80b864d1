"""The default learner."""

from numpy.typing import ArrayLike

from regretless.arrays import Array, allocate_zeros
from regretless.domains import Domain, Simplex
from regretless.domains.base import check_domain
from regretless.engine import Hint, Learner, Loss
from regretless.hints import as_dynamics
from regretless.learners.auto.base_point import BasePoint, ExpertMixture, WarmUp
from regretless.learners.auto.fallback import Fallback, OptimisticEnsemble
from regretless.learners.auto.hint_step import HintStep
from regretless.learners.auto.pool import Pool
from regretless.learners.auto.scales import ScaleEstimator
from regretless.state import register
from regretless.state.fields import Derived, Instance, Scratch
from regretless.vectors import copy, fill

# The values of a ticket's status column. It is 0 if the round was decided by release 0.1.
HEURISTIC, FALLBACK, RESTARTED = 1.0, 2.0, 3.0


@register(
    "learners.auto",
    scales=Instance(ScaleEstimator, dim="dim"),
    pool=Instance(Pool, dim="dim"),
    hint_step=Instance(HintStep, dim="dim"),
    base_point=Instance(BasePoint, dim="dim"),
    fallback=Instance(Fallback, dim="dim"),
    status_column=Derived("hint_step.ticket_size + pool.ticket_size"),
    gradient=Scratch("dim"),
    projected_gradient=Scratch("dim"),
    invariants=(
        "ticket_size == 1 + sum(p.ticket_size for p in (hint_step, pool, base_point, fallback))",
        "not (isinstance(base_point, WarmUp) and pool.scales.is_bounded)",
    ),
)
class Auto(Learner):
    """Learn on any domain without parameters, and learn how far to trust hints and dynamics.

    A pool of learners with many step sizes proposes a point, which then steps against the hint by
    a learned length. A fallback learner replaces that action whenever it has lost too much more
    than the fallback. On a domain of diameter D, regret against a path of length P is therefore
    O(sqrt(V D (D + P))), where V sums the squared errors of the best of three hints: the one
    given, the previous gradient, and zero. The learner is invariant to the scale of the losses,
    and its time and memory per round are constant.

    Args:
        domain: The feasible set.
        dynamics: A model of the minimiser's motion: a matrix, a stack of matrices, a function,
            `"fit"` to learn a matrix from the data, or a list of such candidates.
        start: The first point; by default the domain's centre.

    >>> import regretless as rg
    >>> learner = Auto(rg.Reals(1))
    >>> _ = rg.run(learner, rg.losses.Quadratic([[700.0]] * 50))
    >>> learner.predict().round()
    array([700.])
    """

    # A ticket is the hint step's (which starts with the action), the pool's, the status, the base
    # point's and the fallback's.

    def __init__(
        self, domain: Domain, dynamics: object = None, *, start: ArrayLike | None = None
    ) -> None:
        domain = check_domain(domain)
        self.scales = scales = ScaleEstimator(domain, domain.start(start))
        self.pool = Pool(scales, as_dynamics(dynamics, domain.dim))
        self.hint_step = HintStep(scales)
        self.base_point: BasePoint
        self.fallback: Fallback
        if domain.bounded:
            self.base_point = (ExpertMixture if type(domain) is Simplex else BasePoint)(scales)
            self.fallback = OptimisticEnsemble(domain, self.pool.dynamics, scales.origin)
        else:
            self.base_point, self.fallback = WarmUp(scales), Fallback(domain)
        self.status_column = self.hint_step.ticket_size + self.pool.ticket_size
        extra_size = 1 + self.base_point.ticket_size + self.fallback.ticket_size
        super().__init__(domain, self.status_column + extra_size)
        self.trust_column = 2 * self.dim
        self.gradient, self.projected_gradient = allocate_zeros(self.dim), allocate_zeros(self.dim)

    def split_ticket(self, ticket: Array) -> tuple[Array, Array, Array]:
        """Return the tickets of the pool, the base point and the fallback."""
        fallback_offset = self.ticket_size - self.fallback.ticket_size
        return (
            ticket[self.hint_step.ticket_size : self.status_column],
            ticket[self.status_column + 1 : fallback_offset],
            ticket[fallback_offset : self.ticket_size],
        )

    def trace(self, tickets: Array) -> dict[str, Array]:
        """Return the named columns of a run's tickets. `members` is (rounds, members, dim)."""
        pool_tickets, _, fallback_tickets = self.split_ticket(tickets.T)
        return {
            "actions": tickets[:, : self.dim],
            "trust": tickets[:, self.trust_column],
            "status": tickets[:, self.status_column],
            "weights": self.pool.get_weights(pool_tickets).T,
            "members": self.pool.get_actions(pool_tickets).T.reshape(len(tickets), -1, self.dim),
            "static_tickets": self.pool.get_static_ticket(pool_tickets).T,
            "fallback_tickets": fallback_tickets.T,
        }

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        d = self.dim
        pool_ticket, base_ticket, fallback_ticket = self.split_ticket(ticket)
        self.pool.decide(context, hint, pool_ticket)
        self.base_point.decide(pool_ticket[:d], base_ticket)
        if hint.given:
            self.hint_step.decide(hint, base_ticket[:d], ticket)
        else:
            copy(base_ticket, ticket[:d])
            fill(ticket[d : 2 * d + 1], 0.0)
        self.fallback.decide(hint, self.pool.get_static_ticket(pool_ticket), fallback_ticket)
        ticket[self.status_column] = HEURISTIC
        if self.fallback.is_active(self.scales.max_distance[0]):
            copy(fallback_ticket, ticket[:d])
            ticket[self.status_column] = FALLBACK

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        d, scales = self.dim, self.scales
        pool_ticket, base_ticket, fallback_ticket = self.split_ticket(ticket)
        pool_point, has_all_columns = pool_ticket[:d], ticket[self.status_column] != 0.0
        if has_all_columns and self.base_point.learn(pool_point, base_ticket, loss):
            self.base_point.restart(self.pool, pool_ticket)
            self.fallback.reset()
            copy(scales.origin, fallback_ticket[:d])
            ticket[self.status_column] = RESTARTED
        value = loss.evaluate(pool_point, self.gradient)
        norm = scales.project_gradient(self.gradient, self.projected_gradient)
        scales.observe(loss, pool_point, value, self.gradient, norm)
        self.hint_step.learn(ticket, loss, self.projected_gradient)
        self.pool.learn(context, pool_ticket, loss)
        if has_all_columns:
            self.fallback.learn(fallback_ticket, loss, scales.max_distance[0])
