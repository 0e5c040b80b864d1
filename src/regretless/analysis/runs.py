"""A finished run, and the analyses of it."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from regretless.analysis.intervals import Interval, find_worst_interval
from regretless.analysis.measures import Measures, compute_measures
from regretless.analysis.optima.paths import best_path
from regretless.analysis.optima.points import best_point
from regretless.analysis.optima.rounds import minimisers
from regretless.analysis.optima.search import Optimum
from regretless.analysis.tracing import check_same_losses, replay_run, trace_run
from regretless.arrays import Array, to_float_array
from regretless.domains import Domain
from regretless.engine.replay import Replay
from regretless.errors import InputError, make_unknown_name_error
from regretless.hints import Predictor
from regretless.jit import Packed
from regretless.losses import Stream
from regretless.state import clone

if TYPE_CHECKING:
    from regretless.analysis.certificates import Certificate

type Comparator = ArrayLike | Optimum | str | None

# A stream of up to this many numbers is copied, so that its owner may reuse the arrays. Copying
# a longer one would cost as much as the run, so it is checked for changes when it is next read.
MAX_COPIED_SIZE = 1 << 18


@dataclass(frozen=True)
class HintValue:
    """The loss that a run's hints saved.

    Attributes:
        loss: The run's total loss.
        loss_without: The total loss of the same learner, from the same start, without hints.
        saved_so_far: The difference between the two after each round.
        trust: For each source of hints, the weight it had in each round; empty if the learner
            follows its hints without weighting them.
    """

    loss: float
    loss_without: float
    saved_so_far: Array
    trust: dict[str, Array]

    @property
    def saved(self) -> float:
        return self.loss_without - self.loss

    def __repr__(self) -> str:
        final = ", ".join(f"{name} {row[-1]:.2f}" for name, row in self.trust.items() if len(row))
        losses = f"loss={self.loss:.6g}, loss_without={self.loss_without:.6g}"
        return f"HintValue({losses}, saved={self.saved:.6g}{final and '; last trust: ' + final})"


class Run:
    """The record of a run. A `comparator` is any of:

    - None, for the best fixed point in hindsight;
    - a point, or a path of shape (rounds, dim);
    - `"minimisers"`, for each round's own minimiser;
    - what `best_path` returned.

    Attributes:
        losses: Each round's loss, of shape (rounds,).
        actions: Each round's action, of shape (rounds, dim); None if they were not kept.
    """

    def __init__(self, replay: Replay, losses: Array, actions: Array | None) -> None:
        self._is_copied = len(losses) * replay.losses.dim <= MAX_COPIED_SIZE
        self.replay = replace(replay, losses=clone(replay.losses)) if self._is_copied else replay
        self.losses, self.actions, self.domain = losses, actions, replay.start.domain

    @property
    def rounds(self) -> int:
        return len(self.losses)

    @property
    def stream(self) -> Stream:
        """The losses that were played. Raises `InputError` if their data has changed since."""
        stream = self.replay.losses
        if self.actions is None:
            if not self._is_copied:
                replay_run(self.replay, self.losses, clone(self.replay.start))
        elif not self._is_copied or Packed(stream).calls_python:
            check_same_losses(stream.values(self.actions), self.losses)
        return stream

    @cached_property
    def best(self) -> Optimum:
        """The best fixed point in hindsight, with its total loss and certified gap."""
        optimum = best_point(self.stream, self._comparator_domain)
        if optimum.gap > 1e-4 * (np.abs(self.losses).sum() + abs(optimum.loss)):
            message = (
                f"The best point is not certain: regret may be up to {optimum.gap:.3g} higher."
            )
            warnings.warn(message, stacklevel=2)
        return optimum

    def best_path(self, *, switches: int | None = None, length: float | None = None) -> Optimum:
        """Return the best path that changes at most `switches` times, or moves at most `length`."""
        return best_path(self.stream, self._comparator_domain, switches=switches, length=length)

    def regret(self, comparator: Comparator = None) -> float:
        """Return the total loss minus the comparator's."""
        return float(self._compute_regrets(comparator).sum())

    def regret_curve(self, comparator: Comparator = None) -> Array:
        """Return the regret after each round, against the one comparator of the whole run."""
        return self._compute_regrets(comparator).cumsum()

    def worst_interval(self, longest: int | None = None) -> Interval:
        """Return the interval, of at most `longest` rounds, with the greatest static regret."""
        return find_worst_interval(self.stream, self._comparator_domain, self.losses, longest)

    def violation_curve(self) -> Array:
        """Return the cumulative `matrix @ x - limits` of `PrimalDual`, as (rounds, constraints)."""
        learner = self.replay.start
        if not hasattr(learner, "compute_excesses"):
            raise InputError(f"{type(learner).__name__} has no long-term constraints.")
        actions = self.actions
        if actions is None:
            actions = replay_run(self.replay, self.losses, clone(learner), learner.dim)
        return learner.compute_excesses(actions, self.replay.contexts).cumsum(axis=0)

    def violation(self) -> float:
        """Return the largest cumulative violation of a long-term constraint, or 0 if all hold."""
        return float(self.violation_curve()[-1:].max(initial=0.0))

    def measures(self, comparator: Comparator = None) -> Measures:
        """Return the hints' errors, the comparator's movement and the gradients' variation."""
        trace = trace_run(self.replay, self.losses)[0]
        return compute_measures(
            self.replay.start, self.replay.losses, trace, self._get_path(comparator)
        )

    def certificate(self, comparator: Comparator = None) -> Certificate:
        """Return the regret beside its proved bound, or the reason why no bound applies."""
        # Imported late, since it loads every learner.
        from regretless.analysis.certificates import Certificate, certify

        if comparator is None:
            try:
                comparator = self.best
            except InputError as error:
                return Certificate(False, str(error), np.inf, np.nan)
        path = self._get_path(comparator)
        regret = float((self.losses - self.replay.losses.values(path)).sum())
        return certify(self.replay, self.losses, path, regret)

    def hint_value(self) -> HintValue:
        """Play the run again without its hints, and report the difference."""
        replay_run(self.replay, self.losses, clone(self.replay.start))
        unhinted_losses = (
            replace(self.replay, predictor=Predictor()).play(clone(self.replay.start)).losses
        )
        names, weights = self.replay.trust() or ((), np.empty((0, 0)))
        totals = float(self.losses.sum()), float(unhinted_losses.sum())
        return HintValue(
            *totals, (unhinted_losses - self.losses).cumsum(), dict(zip(names, weights.T))
        )

    @cached_property
    def _comparator_domain(self) -> Domain:
        """The domain, restricted by the learner's long-term constraints if it has any."""
        create_domain = getattr(self.replay.start, "create_comparator_domain", None)
        return create_domain(self.replay.contexts) if create_domain else self.domain

    def _compute_regrets(self, comparator: Comparator) -> Array:
        points = self._get_points(comparator)
        return self.losses - self.stream.values(points)

    def _get_path(self, comparator: Comparator) -> Array:
        shape = self.rounds, self.domain.dim
        return np.ascontiguousarray(np.broadcast_to(self._get_points(comparator), shape))

    def _get_points(self, comparator: Comparator) -> Array:
        if isinstance(comparator, str):
            if comparator not in ("minimisers", "minimizers"):
                raise make_unknown_name_error("comparator", comparator, ["minimisers"])
            comparator = minimisers(self.stream, self._comparator_domain)
        comparator = self.best if comparator is None else comparator
        points = to_float_array(getattr(comparator, "point", comparator), "The comparator")
        dim = self.domain.dim
        if dim == 1 and points.shape == (self.rounds,):
            points = points[:, None]
        if points.shape not in ((dim,), (self.rounds, dim)):
            raise InputError(
                f"The comparator must be a point of shape ({dim},) or a path of shape "
                f"({self.rounds}, {dim}), not of shape {points.shape}."
            )
        if not np.isfinite(points).all():
            raise InputError("The comparator holds NaN or an infinity.")
        return points
