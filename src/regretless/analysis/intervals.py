"""Regret on the worst interval of rounds, which strongly adaptive learners keep small."""

from dataclasses import dataclass

import numpy as np

from regretless.analysis.optima.points import best_point
from regretless.analysis.optima.segments import (
    CandidatePool,
    compute_prefix_sums,
    generate_segment_minima,
    has_closed_form,
)
from regretless.analysis.optima.terms import LossTerms
from regretless.arrays import Array, check_integer
from regretless.domains import Domain
from regretless.errors import InputError
from regretless.losses import Stream


@dataclass(frozen=True)
class Interval:
    """The rounds `start` to `stop - 1`, and the regret on them against their own best point.

    Attributes:
        exact: Whether every interval was considered. If not, a worse one may exist.
    """

    start: int
    stop: int
    regret: float
    point: Array
    exact: bool

    def __float__(self) -> float:
        return self.regret


def find_worst_interval(
    stream: Stream, domain: Domain, losses: Array, longest: int | None
) -> Interval:
    """Return the interval, of at most `longest` rounds, on which `losses` have most regret."""
    if not len(stream):
        raise InputError("A run of no rounds has no interval.")
    longest = (
        len(stream) if longest is None else min(check_integer(longest, "longest"), len(stream))
    )
    terms, totals = LossTerms(stream), compute_prefix_sums(losses)
    if exact := has_closed_form(terms, domain):
        worst = -np.inf, 0, 1
        for stop, minima in enumerate(generate_segment_minima(terms, domain), 1):
            regrets = (totals[stop] - totals[:stop] - minima)[-longest:]
            worst = max(worst, (regrets.max(), stop - len(regrets) + int(regrets.argmax()), stop))
    else:
        pool = CandidatePool(terms, domain, len(stream) // longest)
        exact = pool.is_complete
        candidates = [_find_max_interval(losses - values, longest) for values in pool.values]
        # Refit the point to its worst interval, and find that point's worst interval, in turn.
        for _ in range(0 if exact else 20):
            for _, start, stop in sorted(candidates, reverse=True)[:8]:
                pool.solve(start, stop)
            candidates += [
                _find_max_interval(losses - values, longest)
                for values in pool.values[len(candidates) :]
            ]
        worst = max(candidates)
    _, start, stop = worst
    best = best_point(stream[start:stop], domain)
    return Interval(start, stop, float(losses[start:stop].sum() - best.loss), best.point, exact)


def _find_max_interval(regrets: Array, longest: int) -> tuple[float, int, int]:
    """Return the greatest sum of at most `longest` regrets in a row, with its start and stop."""
    from scipy.ndimage import minimum_filter1d

    totals = compute_prefix_sums(regrets)
    window_minima = minimum_filter1d(
        totals[:-1], longest, mode="nearest", origin=(longest - 1) // 2
    )
    stop = int(np.argmax(totals[1:] - window_minima)) + 1
    first = max(stop - longest, 0)
    start = first + int(totals[first:stop].argmin())
    return float(totals[stop] - totals[start]), start, stop
