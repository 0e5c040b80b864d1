"""The bound under bandit feedback: the wrapped learner's on its estimates, plus their bias."""

import numpy as np

from regretless.analysis.certificates.audit import Audit, covers, prove, require
from regretless.analysis.certificates.certificate import certify
from regretless.analysis.optima.sets import compute_row_norms, dot_rows
from regretless.arrays import Array
from regretless.engine.replay import Replay
from regretless.hints import Predictor
from regretless.learners.bandit import Bandit
from regretless.losses import Linear
from regretless.state import clone


@prove.register
@covers(continued=True)
def _prove_bandit(learner: Bandit, audit: Audit) -> None:
    points, diameter = audit.trace["learner_actions"], audit.diameter
    with audit.form("The bandit bound"):
        estimate_bound = _certify_estimates(learner, audit)
        if learner.estimator.query_count:
            # Random estimates are unbiased for a smoothed loss, near the point that is played.
            bias = 3 * diameter * audit.trace["radii"] @ _bound_gradient_norms(audit)
            audit.in_expectation = True
            audit.assume("the losses and the comparator do not depend on the learner's seed")
        else:
            errors, axes = audit.gradients - audit.trace["estimates"], learner.estimator.axes
            bias = diameter * compute_row_norms(errors @ axes.T if len(axes) else errors).sum()
            bias += compute_row_norms(audit.trace["estimates"]) @ compute_row_norms(
                audit.actions - points
            )
        audit.constants |= {"D": diameter, "on the estimates": estimate_bound, "bias": bias}
        audit.bound(estimate_bound + bias)


def _certify_estimates(learner: Bandit, audit: Audit) -> float:
    """Return the wrapped learner's bound on the linear losses of the gradient estimates."""
    require(not audit.has_hints, "it is proved without hints")
    estimates, points = audit.trace["estimates"].copy(), audit.trace["learner_actions"]
    wrapped = clone(learner.learner)
    wrapped.round_state.rounds += learner.rounds
    replay = Replay(
        wrapped, Linear(estimates), Predictor(), audit.replay.contexts, audit.replay.schedule
    )
    record = replay.play(clone(wrapped), learner.dim)
    require(
        np.allclose(record.ticket_columns, points, rtol=0, atol=1e-9 * audit.diameter),
        f"it needs a learner that takes one gradient a round, and {type(wrapped).__name__} "
        "takes more",
    )
    regret = dot_rows(estimates, points - audit.path).sum()
    certificate = certify(replay, record.losses, audit.path, regret)
    require(certificate.applies, f"on the estimates: {certificate.reason.rstrip('.')}")
    for assumption in certificate.trusted:
        audit.assume(assumption)
    return certificate.bound


def _bound_gradient_norms(audit: Audit) -> Array:
    """Return a Lipschitz constant of each round's loss on the domain."""
    smoothness = None if audit.terms.is_black_box else audit.stream.smoothness(audit.domain)
    if smoothness is not None and smoothness < np.inf:
        return (
            compute_row_norms(audit.stream.gradients(audit.domain.center))
            + smoothness * audit.diameter
        )
    norm = max(
        compute_row_norms(audit.gradients).max(),
        compute_row_norms(audit.stream.gradients(audit.path)).max(),
    )
    audit.assume(f"no gradient on the domain has a norm above {norm:.4g}")
    return np.full(audit.rounds, norm)
