"""The best path in hindsight, within a budget of switches or of length."""

from itertools import pairwise

import numpy as np

from regretless.analysis.optima import newton
from regretless.analysis.optima.points import best_point
from regretless.analysis.optima.rounds import minimisers, solve_in_closed_form
from regretless.analysis.optima.search import Optimum, Search
from regretless.analysis.optima.segments import (
    CandidatePool,
    compute_prefix_sums,
    generate_segment_minima,
    has_closed_form,
)
from regretless.analysis.optima.sets import compute_row_norms
from regretless.analysis.optima.terms import LossTerms
from regretless.arrays import Array, check_integer, check_number
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.errors import InputError
from regretless.jit import call
from regretless.losses import as_stream

# The largest tables that the two searches may build, in numbers.
MAX_STATES, MAX_ENTRIES = 50_000_000, 5_000_000


def best_path(
    losses: object, domain: Domain, *, switches: int | None = None, length: float | None = None
) -> Optimum:
    """Return the path with the least total loss, within one of two budgets.

    Args:
        losses: A stream.
        domain: Where the path lies.
        switches: How often the path may change. The answer is exact for linear and `Quadratic`
            losses, and for any loss on a few rounds. Otherwise it is a local optimum, and `gap`
            says how much better the best one could be.
        length: The most that the path's Euclidean moves may add up to.

    >>> import regretless as rg
    >>> best_path(rg.losses.Quadratic([[0], [2], [7]]), rg.Reals(1), switches=1).point.ravel()
    array([1., 1., 7.])
    """
    domain = check_domain(domain)
    stream = as_stream(losses, domain.dim)
    if (switches is None) == (length is None):
        raise InputError("Give the path one budget: switches= or length=.")
    budget = (
        check_integer(switches, "switches", 0)
        if length is None
        else check_number(length, "length", low=0)
    )
    if budget == 0 or len(stream) < 2:
        fixed = best_point(stream, domain)
        return Optimum(np.tile(fixed.point, (len(stream), 1)), fixed.loss, fixed.gap)
    if length is not None:
        return _solve_length_budget(LossTerms(stream), domain, budget)
    if budget >= len(stream) - 1:
        return minimisers(stream, domain)
    return _solve_switch_budget(LossTerms(stream), domain, int(budget))


def _solve_length_budget(terms: LossTerms, domain: Domain, budget: float) -> Optimum:
    minimiser_path = solve_in_closed_form(terms, domain)
    if (
        minimiser_path is not None
        and compute_row_norms(np.diff(minimiser_path, axis=0)).sum() <= budget
    ):
        return Optimum(minimiser_path, terms.stream.total(minimiser_path)[0], 0.0)
    _check_size(len(terms.stream) * domain.dim**2, MAX_ENTRIES, "rounds x dim^2")
    search = Search(terms, domain, len(terms.stream))
    newton.minimise(search, budget)
    return search.get_optimum()


def _check_size(size: int, limit: int, description: str) -> None:
    if size > limit:
        raise InputError(
            f"The best path needs {description} of at most {limit:,}, but it is {size:,}. "
            "Pass a path of your own as the comparator."
        )


def _solve_switch_budget(terms: LossTerms, domain: Domain, switches: int) -> Optimum:
    stream, rounds = terms.stream, len(terms.stream)
    _check_size(rounds * (switches + 1), MAX_STATES, "rounds x (switches + 1)")
    # Row k, column t: where the last segment starts, in the best path to t with k switches.
    starts = np.zeros((switches + 1, rounds + 1), np.int64)
    if has_closed_form(terms, domain):
        totals = np.zeros(starts.shape)
        for stop, costs in enumerate(generate_segment_minima(terms, domain), 1):
            options = totals[:-1, :stop] + costs
            starts[1:, stop], totals[1:, stop] = options.argmin(axis=1), options.min(axis=1)
            totals[0, stop] = costs[0]
        optima = [
            best_point(stream[start:stop], domain) for start, stop in _backtrack_segments(starts)
        ]
        return _join_segments(optima, starts, sum(optimum.gap for optimum in optima))

    pool = CandidatePool(terms, domain, switches + 1)
    for _ in range(20):  # Choose segments among the pool's points, then refit their points.
        values, solved_count = np.column_stack(pool.values), len(pool.solved)
        segment_starts = np.zeros((switches + 1, values.shape[1]), np.int64)
        call(
            _find_best_segmentation,
            values,
            np.zeros(segment_starts.shape),
            segment_starts,
            np.zeros(switches + 1),
            starts,
        )
        optima = [pool.solve(*segment) for segment in _backtrack_segments(starts)]
        if pool.is_complete or len(pool.solved) == solved_count:
            break
    loss = sum(optimum.loss for optimum in optima)
    gap = (
        (switches + 1) * pool.max_gap
        if pool.is_complete
        else loss - _compute_lower_bound(pool, switches)
    )
    return _join_segments(optima, starts, max(gap, 0.0))


def _find_best_segmentation(
    values: Array, totals: Array, segment_starts: Array, best: Array, starts: Array
) -> None:
    """Find the best sequences of columns. `totals[k, i]` ends at column i after k switches."""
    for t in range(len(values)):
        for k in range(len(totals) - 1, -1, -1):
            best[k] = np.inf
            for i in range(values.shape[1]):
                if k > 0 and best[k - 1] < totals[k, i]:
                    totals[k, i], segment_starts[k, i] = best[k - 1], t
                totals[k, i] += values[t, i]
                if totals[k, i] < best[k]:
                    best[k], starts[k, t + 1] = totals[k, i], segment_starts[k, i]


def _backtrack_segments(starts: Array) -> list[tuple[int, int]]:
    edges = [starts.shape[1] - 1]
    for row in starts[::-1]:
        edges.append(int(row[edges[-1]]))
    return list(pairwise(sorted(set(edges))))


def _join_segments(optima: list[Optimum], starts: Array, gap: float) -> Optimum:
    counts = [stop - start for start, stop in _backtrack_segments(starts)]
    path = np.repeat([optimum.point for optimum in optima], counts, axis=0)
    return Optimum(path, sum(optimum.loss for optimum in optima), gap)


def _compute_lower_bound(pool: CandidatePool, switches: int) -> float:
    """Bound the loss, given that a path is constant on all but `switches` segments of a grid."""
    if (round_minima := pool.compute_round_minima()) is None:
        return -np.inf
    bounds = []
    for edges in pool.grids:
        excess = np.sort(
            pool.compute_lower_bounds(edges) - np.diff(compute_prefix_sums(round_minima)[edges])
        )
        bounds.append(round_minima.sum() + excess[:-switches].sum())
    return float(max(bounds))
