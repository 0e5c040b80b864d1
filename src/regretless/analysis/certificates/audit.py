"""The data of a run that a proof can use, and the means to state or decline a bound.

Each inequality that a proof derives from an assumption is checked where the proof uses it: at the
run's actions, anchors and comparators. So a stated bound holds, even for black-box losses.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, singledispatch
from typing import Any, SupportsFloat

import numpy as np

from regretless.analysis.measures import apply_dynamics, compute_dual_norms, is_entropic
from regretless.analysis.optima.sets import compute_row_norms, dot_rows, project_rows
from regretless.analysis.optima.terms import LossTerms
from regretless.analysis.tracing import trace_run
from regretless.arrays import Array
from regretless.domains import Domain
from regretless.engine import Learner
from regretless.engine.replay import Replay
from regretless.hints import Dynamics, Predictor
from regretless.losses import Stream

#: The relative amount by which an inequality may fail through rounding.
TOLERANCE = 1e-9
#: On an unbounded domain, the most by which the gradients and distances of a learner's iterates
#: may exceed those of its start and its comparator.
MAX_GROWTH = 100.0


class AssumptionError(Exception):
    """An assumption failed. The message completes "The theorem does not apply: ..."."""


def require(condition: object, reason: str) -> None:
    """Decline the current form unless `condition` is true."""
    if not condition:
        raise AssumptionError(reason)


def require_each(conditions: Array, reason: str) -> None:
    """Decline unless every round's condition is true, and name the first round that fails."""
    if not conditions.all():
        raise AssumptionError(f"{reason} (first in round {int(conditions.argmin())})")


@singledispatch
def prove(learner: Learner, audit: Audit) -> None:
    """State the bounds of a class of learners. `learner` is in its state before the run."""
    raise AssumptionError(f"no bound is known here for {type(learner).__name__}")


def covers[F: Callable[..., None]](
    *, continued: bool = False, delayed: bool = False
) -> Callable[[F], F]:
    """Mark a function of `prove` as handling continued or delayed runs, or both."""

    def mark_function(function: F) -> F:
        vars(function).update(covers_continued=continued, covers_delayed=delayed)
        return function

    return mark_function


class Audit:
    """A replayed run, a comparator, and the bounds stated so far.

    Attributes:
        path: The comparator, with a row for each round.
        trace: The named columns of the run's tickets.
        end: The learner after the run, when all losses have arrived.
    """

    def __init__(self, replay: Replay, losses: Array, path: Array) -> None:
        self.replay, self.stream, self.domain = replay, replay.losses, replay.start.domain
        self.losses, self.rounds, self.path = losses, len(losses), path
        self.is_entropic = is_entropic(replay.start)
        self.has_hints = type(replay.predictor) is not Predictor
        self.is_continued, self.is_delayed = (
            replay.start.rounds > 0,
            not replay.schedule.is_immediate,
        )
        self.end: Any
        self.trace, self.end = trace_run(replay, losses)
        self.end.flush()
        self.actions = self.trace["actions"]
        self.terms = LossTerms(self.stream)
        # Black-box functions may compute in single precision.
        self.tolerance = 1e-6 if self.terms.is_black_box else TOLERANCE
        self.forms: dict[str, float] = {}
        self.observed_forms: dict[str, float] = {}
        self.declined: dict[str, str] = {}
        self.constants: dict[str, SupportsFloat] = {}
        self.trusted: list[str] = []
        self.in_expectation = False
        self._stated_bounds: list[float] = []

    @contextmanager
    def form(self, name: str, is_a_priori: bool = True) -> Iterator[None]:
        """Try one form of a bound. A form that is not a priori is listed, but certifies nothing."""
        try:
            yield
            require(np.isfinite(bound := self._stated_bounds.pop()), "a constant in it is infinite")
            (self.forms if is_a_priori else self.observed_forms)[name] = bound
        except AssumptionError as error:
            if is_a_priori:
                self.declined[name] = str(error)

    def bound(self, value: SupportsFloat) -> None:
        """State the current form. Some bounds are attained, so the rounding error is added."""
        self._stated_bounds.append(float(value) + 1e-12 * abs(float(value)) + self._rounding_error)

    def assume(self, assumption: str) -> None:
        """Record an assumption that cannot be checked."""
        if assumption not in self.trusted:
            self.trusted.append(assumption)

    @cached_property
    def _rounding_error(self) -> float:
        magnitudes = np.abs(self.actions) + np.abs(self.path)
        total = np.abs(self.losses).sum() + dot_rows(np.abs(self.gradients), magnitudes).sum()
        return 2e-15 * float(total)

    @cached_property
    def gradients(self) -> Array:
        """The gradients at the actions."""
        return self.stream.gradients(self.actions)

    @cached_property
    def path_length(self) -> float:
        """The comparator's Euclidean path length."""
        return float(compute_row_norms(np.diff(self.path, axis=0)).sum())

    @property
    def point(self) -> Array:
        """The comparator, for a bound that needs a fixed one."""
        self.require_fixed()
        return self.path[0]

    @property
    def diameter(self) -> float:
        """The domain's diameter in the learner's norm, for a bound that needs a finite one."""
        require(self.domain.bounded, "the domain is unbounded, so its diameter is infinite")
        return 2.0 * (self.domain.dim > 1) if self.is_entropic else self.domain.diameter

    @cached_property
    def delivered_counts(self) -> Array:
        """For each round, how many of the run's losses had arrived when it was decided."""
        numbers = self.replay.start.rounds + np.arange(self.rounds)
        return np.searchsorted(self.replay.schedule.compute_due_rounds(numbers), numbers)

    def sum_pending(self, values: Array) -> Array:
        """For each round, sum the rows of the earlier rounds whose losses had not arrived."""
        totals = np.concatenate([np.zeros_like(values[:1]), values.cumsum(axis=0)])
        return totals[:-1] - totals[self.delivered_counts]

    def compute_norms(self, vectors: Array) -> Array:
        return np.abs(vectors).sum(axis=1) if self.is_entropic else compute_row_norms(vectors)

    def compute_dual_norms(self, gradients: Array) -> Array:
        return compute_dual_norms(gradients, self.is_entropic)

    def require_fixed(self) -> None:
        require(self.path_length == 0, "it covers a fixed comparator, and this one moves")

    def require_convex_problem(self) -> None:
        """Check what every bound assumes: a comparator in the domain, and convex losses."""
        scales = min(self.domain.diameter, 1.0) + np.abs(self.path).max(axis=1)
        distances = np.abs(project_rows(self.domain, self.path) - self.path).max(axis=1)
        require_each(distances <= TOLERANCE * scales, "the comparator lies outside the domain")
        require(self.terms.is_defined(self.path), "the comparator's wealth is not positive")
        require_each(np.isfinite(self.gradients).all(axis=1), "the losses give no gradients")
        self.require_convex()
        if self.terms.is_black_box and self.domain.bounded:
            self._probe_convexity()
        if not type(self.domain).__module__.startswith("regretless."):
            self.assume(f"{type(self.domain).__name__} is convex, with the stated diameter")

    def _probe_convexity(self) -> None:
        """Check convexity near the boundary too, where the actions may never have been."""
        directions = np.random.default_rng(0).normal(size=self.actions.shape)
        directions *= self.domain.diameter / compute_row_norms(directions)[:, None]
        boundary = project_rows(self.domain, self.actions + directions)
        probes = 0.99 * boundary + 0.01 * self.actions
        is_finite = np.isfinite(self.stream.values(probes))
        self.require_convex(points=np.where(is_finite[:, None], probes, self.actions))

    def require_convex(
        self,
        modulus: float = 0.0,
        margins: Array | float = 0.0,
        reason: str = "",
        points: Array | None = None,
    ) -> None:
        """Check that the comparator's loss is above the tangent at `points`, or at the actions.

        It must be above it by `modulus` times half the squared distance, plus `margins`.
        """
        if points is not None:
            require(self.terms.is_defined(points), "a member's wealth is not positive")
        if not (reason or self.terms.is_black_box) and (self.stream.convexity() or 0.0) >= modulus:
            return
        values, gradients = self.losses, self.gradients
        if points is not None:
            values, gradients = self.stream.values(points), self.stream.gradients(points)
        offsets = self.path - (self.actions if points is None else points)
        path_values = self.stream.values(self.path)
        limits = dot_rows(gradients, offsets) + modulus / 2 * dot_rows(offsets, offsets) + margins
        scales = (
            np.abs(path_values)
            + np.abs(values)
            + compute_row_norms(gradients) * compute_row_norms(offsets)
        )
        property_name = f"{modulus:g}-strongly convex" if modulus else "convex"
        require_each(
            path_values - values >= limits - self.tolerance * scales,
            reason or f"the losses are not {property_name}",
        )
        if self.terms.is_black_box:
            self.assume("the losses are convex away from the points that were tested")

    def require_smooth(self, beta: float, stream: Stream, domain: Domain, anchors: Array) -> None:
        """Check that `beta` is a smoothness constant of `stream` on all of `domain`."""
        known = stream.smoothness(domain, self.is_entropic)
        if not self.terms.is_black_box and known is not None and known <= beta * (1 + TOLERANCE):
            return
        require(known != np.inf, "the losses are not smooth")
        gradients, norm = stream.gradients(self.actions), self.compute_dual_norms
        advice = f"; smoothness={known:.4g} is enough" if known and known > beta else ""
        for points in (anchors, self.path, np.roll(self.actions, -1, axis=0)):
            others = stream.gradients(points)
            limits = beta * self.compute_norms(self.actions - points)
            limits += self.tolerance * (norm(gradients) + norm(others))
            reason = f"the gradients change faster than smoothness={beta:g} allows{advice}"
            require_each(norm(gradients - others) <= limits, reason)
        self.assume(f"smoothness {beta:g} holds away from the points that were tested")

    def require_bounded_gradients(self, gradients: Array | None = None) -> None:
        """Decline a bound in terms of the iterates' gradients if the iterates have diverged."""
        if self.domain.bounded:
            return
        references = self.stream.gradients(self.actions[0]), self.stream.gradients(self.path)
        limit = MAX_GROWTH * max(compute_row_norms(reference).max() for reference in references)
        require_each(
            compute_row_norms(self.gradients if gradients is None else gradients) <= limit,
            f"the iterates diverged: their gradients exceed {MAX_GROWTH:g} times the largest at "
            "the start or at the comparator",
        )

    def measure_dynamics(
        self, dynamics: Dynamics, first_round: int, iterates: tuple[Array, Array] | None = None
    ) -> tuple[Array, float]:
        """Return the comparator's deviations from the dynamics, and their Lipschitz constant.

        Args:
            dynamics: The learner's dynamics.
            first_round: The round number that they were given first in this run.
            iterates: The learner's points before and after each application. The constant is at
                least the largest factor by which their distance from the comparator grew.
        """
        require(not dynamics.learns, "the dynamics are learned, so they may be expansive")
        predicted = apply_dynamics(dynamics, self.domain, self.path, first_round)
        constant = dynamics.lipschitz()
        if iterates is None:
            require(constant is not None, "the dynamics' Lipschitz constant is not known")
            return compute_row_norms(self.path[1:] - predicted), float(constant or 0.0)
        before, after = iterates
        old_distances, new_distances = (
            compute_row_norms(self.path - before)[:-1],
            compute_row_norms(predicted - after),
        )
        new_distances -= 1e-13 * (compute_row_norms(predicted) + compute_row_norms(after))
        expansion = np.max(new_distances / np.maximum(old_distances, 1e-150), initial=0.0)
        if constant is None:
            self.assume("the dynamics expand no more than at the points that were tested")
        return compute_row_norms(self.path[1:] - predicted), max(float(expansion), constant or 0.0)


def require_non_expansive(constant: float) -> None:
    reason = f"the dynamics are expansive: they multiply distances by up to {constant:.6g}"
    require(constant <= 1 + TOLERANCE, reason)
