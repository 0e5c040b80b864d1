"""The best points of segments of rounds: all of them where that is cheap, or else a pool."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from regretless.analysis.optima.points import best_point
from regretless.analysis.optima.rounds import solve_in_closed_form
from regretless.analysis.optima.search import Optimum
from regretless.analysis.optima.sets import maximise_linear_rows
from regretless.analysis.optima.terms import LossTerms
from regretless.arrays import Array
from regretless.domains import Domain, Simplex
from regretless.jit import bind
from regretless.state import clone
from regretless.vectors import add_scaled_into, divide_or_zero, dot, squared_distance

# The most rounds for which every segment is solved: in closed form, and by a search each.
MAX_CLOSED_FORM_ROUNDS, MAX_EXHAUSTIVE_ROUNDS = 20_000, 24


def has_vertex_optima(terms: LossTerms, domain: Domain) -> bool:
    """Return whether every segment is best at a vertex of a simplex, or an end of an interval."""
    has_few_vertices = type(domain) is Simplex or (domain.dim == 1 and domain.bounded)
    return has_few_vertices and terms.is_isotropic and not terms.curvature


def has_closed_form(terms: LossTerms, domain: Domain) -> bool:
    """Return whether `generate_segment_minima` applies, and is the fastest method."""
    solvable = terms.is_isotropic and bool(terms.curvature or domain.bounded)
    return (
        solvable
        and len(terms.stream) <= MAX_CLOSED_FORM_ROUNDS
        and not has_vertex_optima(terms, domain)
    )


def generate_segment_minima(terms: LossTerms, domain: Domain) -> Iterator[Array]:
    """For stop = 1, 2, ..., yield the least loss on the rounds from each start up to `stop`."""
    origin = best_point(terms.stream, domain).point  # Sums about this point lose fewest digits.
    loss_sums, slopes = (
        compute_prefix_sums(terms.stream.values(origin)),
        compute_prefix_sums(terms.stream.gradients(origin)),
    )
    stop, changes, scratch = (
        np.zeros(1, np.int64),
        np.zeros(len(loss_sums)),
        np.zeros((2, domain.dim)),
    )
    write_changes = bind(
        _write_loss_changes,
        clone(domain),
        origin,
        float(terms.curvature),
        slopes,
        stop,
        scratch,
        changes,
    )
    for end in range(1, len(loss_sums)):
        stop[0] = end
        write_changes()
        yield loss_sums[end] - loss_sums[:end] + changes[:end]


def compute_prefix_sums(values: Array) -> Array:
    """Return the sums of the first 0, 1, 2, ... rows."""
    return np.concatenate([np.zeros_like(values[:1]), values.cumsum(axis=0)])


def _write_loss_changes(
    domain: Domain,
    origin: Array,
    round_curvature: float,
    sums: Array,
    stop: Array,
    scratch: Array,
    out: Array,
) -> None:
    slope, x = scratch[0], scratch[1]
    for start in range(stop[0]):
        add_scaled_into(sums[stop[0]], -1.0, sums[start], slope)
        curvature = round_curvature * (stop[0] - start)
        # Without curvature, the projection of a distant point is the extreme one.
        step = divide_or_zero(1.0, curvature) or divide_or_zero(
            1e8 * domain.diameter, dot(slope, slope) ** 0.5
        )
        add_scaled_into(origin, -step, slope, x)
        domain.project_into(x)
        quadratic_term = 0.5 * curvature * squared_distance(x, origin)
        out[start] = dot(slope, x) - dot(slope, origin) + quadratic_term


class CandidatePool:
    """Every round's loss at some candidate points, each the best of some segment.

    Attributes:
        is_complete: Whether every segment has its best point here.
        grids: Partitions of the rounds, as their edges, whose segments have all been solved.
    """

    def __init__(self, terms: LossTerms, domain: Domain, segment_count: int = 1) -> None:
        self.terms, self.domain, rounds = terms, domain, len(terms.stream)
        self.solved: dict[tuple[int, int], Optimum] = {}
        self.values: list[Array] = []
        self.grids: list[Array] = []
        self.is_complete = has_vertex_optima(terms, domain) or rounds <= MAX_EXHAUSTIVE_ROUNDS
        if has_vertex_optima(terms, domain):
            axes = np.eye(domain.dim) if domain.dim > 1 else np.array([[1.0], [-1.0]])
            vertices = maximise_linear_rows(domain, axes)
            self.values = list(vertices @ terms.slopes.T)
        elif self.is_complete:
            for segment in combinations(range(rounds + 1), 2):
                self.solve(*segment)
        else:
            max_segment_count = min(
                max(64, 4 * segment_count), 1024, rounds, max(20_000_000 // rounds, 1)
            )
            for level in range(max_segment_count.bit_length()):
                self.grids.append(np.arange(2**level + 1) * rounds // 2**level)
                for segment in pairwise(self.grids[-1]):
                    self.solve(*segment)

    def solve(self, start: int, stop: int) -> Optimum:
        """Return the optimum of a segment, and add its point to the pool."""
        if (start, stop) not in self.solved:
            optimum = self.solved[start, stop] = best_point(
                self.terms.stream[start:stop], self.domain
            )
            self.values.append(self.terms.stream.values(optimum.point))
        return self.solved[start, stop]

    @property
    def max_gap(self) -> float:
        """The largest gap of any segment solved."""
        return max((optimum.gap for optimum in self.solved.values()), default=0.0)

    def compute_round_minima(self) -> Array | None:
        """Return each round's least loss, if it has a closed form."""
        path = solve_in_closed_form(self.terms, self.domain)
        return None if path is None else self.terms.stream.values(path)

    def compute_lower_bounds(self, edges: Array) -> Array:
        """Return a lower bound on the least loss of each segment of a grid."""
        return np.array([(optimum := self.solved[s]).loss - optimum.gap for s in pairwise(edges)])
