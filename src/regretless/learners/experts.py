"""The expert rules as learners on a simplex. A gradient holds one loss for each expert."""

import numpy as np
from numpy.typing import ArrayLike

from regretless import rules
from regretless.arrays import Array
from regretless.domains import Domain, Simplex
from regretless.engine import Hint, Learner, Loss
from regretless.engine.learner import check_dense_contexts
from regretless.engine.pending import NoContexts
from regretless.errors import InputError
from regretless.losses.rows import Contexts, Rows
from regretless.state import clone, register
from regretless.state.fields import Floats, Instance, Scratch
from regretless.vectors import add, copy, fill


def has_pending_width(learner: Learner, width: int) -> bool:
    """Return whether every pending round has no context, or one with `width` entries."""
    return all(
        type(rows) is NoContexts or (type(rows) is Contexts and rows.values.shape[1] == width)
        for rows in learner.pending_contexts
    )


@register(
    "learners.experts",
    rule=Instance(rules.Rule),
    last_action=Floats("dim"),
    predicted_losses=Scratch("dim"),
    invariants=(
        "ticket_size == 2 * dim",
        "len(rule.prior) == dim",
        "has_pending_width(self, dim)",
    ),
)
class Experts(Learner):
    """Play the weights of any rule from `rg.rules`.

    The optional context is 1 for each expert that is awake and 0 for each that is asleep. Other
    convex losses are linearised at the action, so regret is against the best mixture.
    """

    def __init__(self, rule: rules.Rule) -> None:
        count = len(rule.prior)
        super().__init__(Simplex(count), 2 * count)
        self.rule = clone(rule)
        self.last_action, self.predicted_losses = rule.prior.copy(), np.zeros(count)

    def check_contexts(self, contexts: object, rounds: int) -> Rows | None:
        if contexts is None:
            return None
        awake = check_dense_contexts(contexts, rounds, self.dim, "The mask of awake experts")
        if not np.isin(awake.values, (0, 1)).all():
            raise InputError("The context must be 1 for an expert that is awake, and otherwise 0.")
        if not (has_expert := awake.values.any(axis=1)).all():
            raise InputError(f"No expert is awake in round {self.rounds + np.argmin(has_expert)}.")
        return awake

    def trace(self, tickets: Array) -> dict[str, Array]:
        """Return the named columns of a run's tickets."""
        d = self.dim
        return {"actions": tickets[:, :d], "hint_gradients": tickets[:, d : 2 * d]}

    def decide(self, context: Array, hint: Hint, ticket: Array) -> None:
        hint_gradient = ticket[self.dim :]
        if hint.given:
            hint.evaluate(self.last_action, hint_gradient)
            copy(hint_gradient, self.predicted_losses)
            if len(hint.pending_hints):
                add(self.predicted_losses, 1.0, hint.pending_hints)
        else:
            fill(hint_gradient, 0.0)
        predicted_losses = self.predicted_losses[: self.dim * hint.given]
        self.rule.write_weights(context, predicted_losses, ticket[: self.dim])

    def learn(self, context: Array, ticket: Array, loss: Loss) -> None:
        self.rule.update(context, ticket[self.dim :], ticket[: self.dim], loss.gradient)
        copy(ticket, self.last_action)


def get_prior(domain: Domain, start: ArrayLike | None) -> Array:
    """Return `start` as prior weights, after checking that `domain` is a simplex."""
    if not isinstance(domain, Simplex):
        raise InputError(f"An expert rule needs a Simplex, not {domain!r}.")
    return domain.start(start)


@register("learners.hedge")
class Hedge(Experts):
    """`rg.rules.Hedge` on a simplex. `start` is the prior."""

    def __init__(
        self, domain: Simplex, rate: float | None = None, *, start: ArrayLike | None = None
    ) -> None:
        super().__init__(rules.Hedge(get_prior(domain, start), rate))


@register("learners.fixed_share")
class FixedShare(Experts):
    """`rg.rules.FixedShare` on a simplex. `start` is the prior."""

    def __init__(
        self,
        domain: Simplex,
        rate: float | None = None,
        share: float | None = None,
        *,
        start: ArrayLike | None = None,
    ) -> None:
        super().__init__(rules.FixedShare(get_prior(domain, start), rate, share))


@register("learners.ada_hedge")
class AdaHedge(Experts):
    """`rg.rules.AdaHedge` on a simplex. `start` is the prior."""

    def __init__(self, domain: Simplex, *, start: ArrayLike | None = None) -> None:
        super().__init__(rules.AdaHedge(get_prior(domain, start)))


@register("learners.ml_poly")
class MLPoly(Experts):
    """`rg.rules.MLPoly` on a simplex. `start` is the prior."""

    def __init__(self, domain: Simplex, *, start: ArrayLike | None = None) -> None:
        super().__init__(rules.MLPoly(get_prior(domain, start)))


@register("learners.boa")
class BOA(Experts):
    """`rg.rules.BOA` on a simplex. `start` is the prior."""

    def __init__(self, domain: Simplex, *, start: ArrayLike | None = None) -> None:
        super().__init__(rules.BOA(get_prior(domain, start)))


@register("learners.soft_bayes")
class SoftBayes(Experts):
    """`rg.rules.SoftBayes` on a simplex. `start` is the prior."""

    def __init__(self, domain: Simplex, *, start: ArrayLike | None = None) -> None:
        super().__init__(rules.SoftBayes(get_prior(domain, start)))


@register("learners.squint")
class Squint(Experts):
    """`rg.rules.Squint` on a simplex. `start` is the prior."""

    def __init__(
        self, domain: Simplex, loss_range: float = 1.0, *, start: ArrayLike | None = None
    ) -> None:
        super().__init__(rules.Squint(get_prior(domain, start), loss_range))
