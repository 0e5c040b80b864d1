"""The bound of coin betting."""

import math

import numpy as np

from regretless.analysis.certificates.audit import (
    MAX_GROWTH,
    Audit,
    covers,
    prove,
    require,
    require_each,
)
from regretless.analysis.optima.sets import compute_row_norms, dot_rows
from regretless.analysis.tracing import Trace
from regretless.arrays import Array
from regretless.learners.coin_betting import CoinBetting


@prove.register
@covers(continued=True)
def _prove_coin_betting(learner: CoinBetting, audit: Audit) -> None:
    with audit.form("The coin-betting bound"):
        audit.require_bounded_gradients()
        audit.bound(bound_coin_betting(audit, learner, audit.end, audit.trace, audit.gradients))


def require_bounded_distances(audit: Audit, learner: CoinBetting, distances: Array) -> None:
    """Decline a bound in terms of the iterates' `distances` if the iterates have diverged."""
    limit = MAX_GROWTH * (math.dist(audit.point, learner.origin) + learner.stake[0])
    require_each(
        (distances <= limit) | audit.domain.bounded,
        f"the iterates diverged: they were over {MAX_GROWTH:g} times as far from the comparator "
        "as the start is",
    )


def bound_coin_betting(
    audit: Audit, initial: CoinBetting, final: CoinBetting, trace: Trace, gradients: Array
) -> float:
    """Bound the linearised regret of coin betting on the rounds between two of its states.

    The betting fractions follow the regularised leader of log(1 + z) >= z - z^2. So for each b up
    to 1 / (2 h), wealth is at least A exp(b |s| - b^2 V), with A as below. The convex conjugate of
    that in s bounds the regret on the clipped gradients.
    """
    offset, variance = audit.point - final.origin, final.squared_norm_sum[0]
    if final.max_norm[0] == 0:
        return 0.0
    endowment, distance = final.stake[0] * final.first_norm[0], np.linalg.norm(offset)
    log_factor = math.log(endowment) - 0.25 - math.log1p(variance / final.first_norm[0] ** 2)
    b = np.geomspace(1e-9, 1, 200) / (2 * final.max_norm[0])
    min_log_wealth = log_factor + np.max(b * np.linalg.norm(final.outcome_sum) - b * b * variance)
    require(math.log(final.wealth[0]) >= min_log_wealth, "the bets reached their upper limit")
    conjugates = np.maximum(np.log(distance / b) - log_factor, 0.0) / b + b * variance
    betting_term = (initial.wealth[0] or endowment) + distance * conjugates.min()
    betting_term -= initial.outcome_sum @ offset

    descent_scale = final.descent_scale * final.stake[0]
    descent_term = descent_scale * math.sqrt(variance)
    if initial.max_norm[0]:
        deviation = math.sqrt(initial.max_norm[0] ** 2 + initial.squared_norm_sum[0])
        descent_term += descent_scale * (initial.outcome_sum @ initial.outcome_sum) / deviation / 2

    clipped_norms = _compute_clipped_norms(initial.max_norm[0], trace, gradients)
    distances = np.where(clipped_norms > 0, compute_row_norms(trace["actions"] - audit.point), 0.0)
    require_bounded_distances(audit, final, distances)
    return float(betting_term + descent_term + clipped_norms @ distances)


def _compute_clipped_norms(max_norm: float, trace: Trace, gradients: Array) -> Array:
    """Return the norm of the part of each gradient that the learner's clipping discarded."""
    outward = trace["bets"] - trace["actions"]
    removed = np.minimum(dot_rows(outward, gradients), 0.0) / np.maximum(
        compute_row_norms(outward), 1e-300
    )
    norms = np.sqrt(np.maximum(dot_rows(gradients, gradients) - removed**2, 0.0))
    limits = np.maximum.accumulate(np.append(max_norm, norms))[:-1]
    is_clipped = (norms > limits) & (limits > 0)
    return np.where(is_clipped, 1 - limits / norms, 0.0) * compute_row_norms(gradients)
