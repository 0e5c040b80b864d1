"""The state of a minimisation: the best point so far, and a lower bound on the minimum."""

from dataclasses import dataclass

import numpy as np

from regretless.analysis.optima.sets import create_projector, maximise_linear_rows
from regretless.analysis.optima.terms import LossTerms
from regretless.arrays import Array
from regretless.domains import Domain
from regretless.errors import InputError

# Gaps, relative to the size of the losses: the target, and one that needs no further solver.
TARGET_GAP, SUFFICIENT_GAP = 1e-11, 1e-8


@dataclass(frozen=True)
class Optimum:
    """A comparator chosen in hindsight.

    Attributes:
        point: The point, or the path of shape (rounds, dim).
        loss: Its total loss.
        gap: No allowed comparator loses less than `loss - gap`, given convex losses. On an
            unbounded domain this covers those within ten times the point's own size of it,
            unless the losses are strongly convex.
    """

    point: Array
    loss: float
    gap: float


def make_unbounded_error() -> InputError:
    return InputError(
        "The total loss falls without limit on this unbounded domain, so there is no best point. "
        "Give a comparator, as in result.regret(point), or use a bounded domain such as rg.Ball."
    )


class Search:
    """The bounds that all solvers update, so that a gap never depends on a solver's status.

    Points are rows: one for all rounds, or one for each round.
    """

    def __init__(self, terms: LossTerms, domain: Domain, count: int = 1) -> None:
        terms.require_convex()
        self.terms, self.domain, self.project = terms, domain, create_projector(domain, count)
        self.modulus = terms.curvature * len(terms.stream) / count
        self.points, self.value, self.gradient = self._find_start(count)
        self.initial_value, self.lower_bound = self.value, -np.inf
        self.initial_magnitude = self._compute_magnitude()
        units = np.minimum(terms.compute_units(self.points[0]), domain.diameter or 1.0)
        self.units = np.where(np.isinf(units), 1.0, units)

    def _find_start(self, count: int) -> tuple[Array, float, Array]:
        for shift in (0.0, min(self.domain.diameter, 1.0)):  # Log-wealth is undefined at 0.
            points = self.project(np.tile(self.domain.center + shift, (count, 1)))
            value, gradient = self.terms.evaluate(points)
            if value < np.inf:
                return points, value, gradient
        stream = self.terms.stream
        t = int(np.argmin(np.isfinite(stream.values(self.domain.center))))
        cause = stream.describe_error(t) or "it is not finite at the domain's centre"
        raise InputError(
            f"The best point cannot be found, because of round {t}'s loss: {cause}. "
            "Regret against a given comparator needs only values."
        )

    def _compute_magnitude(self) -> float:
        points = self.points[0] if len(self.points) == 1 else self.points
        return float(np.abs(self.terms.stream.values(points)).sum())

    @property
    def gap(self) -> float:
        return max(self.value - self.lower_bound, 0.0)

    @property
    def scale(self) -> float:
        """The size of the losses, which tolerances are relative to."""
        decrease = self.initial_value - self.value
        return max(self.initial_magnitude - decrease, abs(self.value)) + 1e-3 * decrease

    @property
    def search_radii(self) -> Array:
        """On an unbounded domain, the distance in each coordinate that the lower bound covers."""
        return 10 * np.maximum(np.abs(self.points - self.domain.center), self.units)

    def has_gap_below(self, tolerance: float) -> bool:
        return self.gap <= tolerance * self.scale

    def evaluate_candidate(self, points: Array) -> tuple[float, Array]:
        """Evaluate feasible points, and keep them if they are the best so far."""
        value, gradient = self.terms.evaluate(points)
        if value <= self.value + 1e-15 * self.scale:
            if (
                not (self.domain.bounded or self.modulus)
                and value < self.value - TARGET_GAP * self.scale
            ):
                self.lower_bound = -np.inf  # It held only near the earlier point.
                self._check_distance(points, 1e40)
            self.points, self.value, self.gradient = points, value, gradient
        return value, gradient

    def update_lower_bound(
        self, points: Array, value: float, gradient: Array, uses_curvature: bool = True
    ) -> None:
        """Raise the lower bound, given an affine minorant with this `value` at `points`.

        If `uses_curvature`, the loss exceeds the minorant by its strong convexity term.
        """
        if self.modulus and uses_curvature:
            move = self.project(points - gradient / self.modulus) - points
            max_decrease = -np.vdot(gradient + 0.5 * self.modulus * move, move)
        elif self.domain.bounded:
            max_decrease = np.vdot(gradient, points - maximise_linear_rows(self.domain, -gradient))
        elif max_slope := np.abs(gradient).max():
            # Split the gradient into a normal of the domain, which no move can use, and the rest.
            search_radii = self.search_radii + np.abs(points - self.points)
            step = search_radii.max() / max_slope
            move = points - self.project(points - step * gradient)
            max_decrease = np.vdot(np.abs(move / step), search_radii) + np.vdot(
                gradient - move / step, move
            )
        else:
            max_decrease = 0.0
        self.lower_bound = max(self.lower_bound, value - max(float(max_decrease), 0.0))

    def _check_distance(self, points: Array, distance: float) -> None:
        if np.abs((points - self.domain.center) / self.units).max() > distance:
            raise make_unbounded_error()

    def get_optimum(self) -> Optimum:
        if not (self.domain.bounded or self.has_gap_below(1e-3)):
            self._check_distance(self.points, 1e12)  # The loss is still decreasing.
        return Optimum(self.points.copy(), float(self.value), float(self.gap))
