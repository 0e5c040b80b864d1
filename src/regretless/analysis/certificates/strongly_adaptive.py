"""The bound of the strongly adaptive learner, summed over a cover of the run by intervals."""

import math
from collections.abc import Iterator

import numpy as np

from regretless.analysis.certificates.audit import Audit, covers, prove
from regretless.analysis.optima.sets import compute_row_norms, dot_rows
from regretless.learners.strongly_adaptive import StronglyAdaptive

# An upper bound on the sum of the prior weights of all members.
_PRIOR_MASS = math.pi**2 / 6


@prove.register
@covers(continued=True)
def _prove_strongly_adaptive(learner: StronglyAdaptive, audit: Audit) -> None:
    diameter, first = audit.diameter, int(learner.next_round[0])
    squared_norms = np.append(0, np.cumsum(dot_rows(audit.gradients, audit.gradients)))
    movements = np.append(0, np.cumsum(compute_row_norms(np.diff(audit.path, axis=0))))
    ranges = np.maximum.accumulate(diameter * compute_row_norms(audit.gradients))
    ranges = np.maximum(ranges, learner.loss_range[0])

    def bound_interval(start: int, stop: int) -> float:
        """Bound the regret of the member that restarts at `start`, plus the regret to it."""
        count, t = stop - start, first + start
        wealth_limit = _PRIOR_MASS * t * t * t.bit_length()
        outcome_limit = math.sqrt(
            2 * count * (1 + math.log(wealth_limit * (math.pi * count) ** 0.5))
        )
        root = math.sqrt(2 * max(squared_norms[stop] - squared_norms[start], 0.0))
        path_length = movements[stop - 1] - movements[start]
        return (diameter + path_length) * root + ranges[stop - 1] * (outcome_limit + 1)

    audit.constants |= {"D": diameter, "G D": ranges[-1], "path": audit.path_length}
    with audit.form("The strongly adaptive bound"):
        audit.bound(
            min(
                sum(bound_interval(*interval) for interval in _cover(first, audit.rounds, 1 << k))
                for k in range(audit.rounds.bit_length() + 1)
            )
        )


def _cover(first: int, rounds: int, max_length: int) -> Iterator[tuple[int, int]]:
    """Yield the longest members' intervals that partition a run whose first round is `first`."""
    start = 0
    while start < rounds:
        t = first + start
        stop = min(start + min(t & -t, max_length), rounds)
        yield start, stop
        start = stop
