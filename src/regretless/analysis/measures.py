"""The quantities in which the bounds are stated."""

from dataclasses import dataclass

import numpy as np

from regretless.analysis.optima.sets import compute_row_norms
from regretless.analysis.tracing import Trace
from regretless.arrays import Array
from regretless.domains import Domain, Entropy
from regretless.engine import Learner
from regretless.hints import Dynamics, Identity
from regretless.jit import call
from regretless.losses import Linear, Stream
from regretless.state import clone


@dataclass(frozen=True)
class Measures:
    """The difficulty measures of a run. One that the learner does not define is None.

    Errors are in the learner's dual norm: l-infinity under entropy, and Euclidean otherwise.

    Attributes:
        hint_error: D_T, the sum of the squared hint errors at the actions.
        anchor_error: D'_T, the same sum at mirror descent's anchors.
        sigma: The root of the largest term of D'_T, or of D_T without anchors.
        path_length: C_T, the length of the comparator's path.
        model_error: C'_T, the sum of that path's deviations from the learner's fixed dynamics.
        gradient_variation: The sum of |grad f_t(x) - grad f_{t-1}(x)|^2 at the action x of round
            t - 1. For linear and `Quadratic` losses it is the same at every x.
    """

    hint_error: float | None
    anchor_error: float | None
    sigma: float | None
    path_length: float
    model_error: float | None
    gradient_variation: float


def compute_measures(learner: Learner, stream: Stream, trace: Trace, path: Array) -> Measures:
    """Measure a run, from the learner in its initial state and the trace of its replay."""
    actions, smooth_part = trace["actions"], get_smooth_part(stream, trace)

    def compute_errors(points: Array | None) -> Array | None:
        if points is None or "hint_gradients" not in trace:
            return None
        differences = smooth_part.gradients(points) - trace["hint_gradients"]
        return compute_dual_norms(differences, is_entropic(learner)) ** 2

    action_errors, anchor_errors = compute_errors(actions), compute_errors(trace.get("anchors"))
    errors = action_errors if anchor_errors is None else anchor_errors
    dynamics, model_error = _find_dynamics(learner), None
    if not dynamics.learns:
        predicted = apply_dynamics(dynamics, learner.domain, path, learner.rounds)
        model_error = float(compute_row_norms(path[1:] - predicted).sum())
    changes = stream[1:].gradients(actions[:-1]) - stream.gradients(actions)[:-1]
    return Measures(
        None if action_errors is None else float(action_errors.sum()),
        None if anchor_errors is None else float(anchor_errors.sum()),
        None if errors is None else float(np.sqrt(errors.max(initial=0))),
        float(compute_row_norms(np.diff(path, axis=0)).sum()),
        model_error,
        float((compute_dual_norms(changes, is_entropic(learner)) ** 2).sum()),
    )


def _find_dynamics(learner: Learner) -> Dynamics:
    """Return a learner's dynamics, which an ensemble stores in its members."""
    parts = learner, getattr(learner, "pool", None), *getattr(learner, "members", ())
    return next(filter(None, (getattr(part, "dynamics", None) for part in parts)), Identity())


def get_smooth_part(stream: Stream, trace: Trace) -> Stream:
    """Return the losses without any term that the learner handled by proximal steps."""
    if not np.any(trace.get("proximal", False)):
        return stream
    return stream.split()[0] or Linear(np.zeros((len(stream), stream.dim)))


def is_entropic(learner: Learner) -> bool:
    return isinstance(getattr(learner, "geometry", None), Entropy)


def compute_dual_norms(gradients: Array, is_max_norm: bool) -> Array:
    return np.abs(gradients).max(axis=1) if is_max_norm else compute_row_norms(gradients)


def apply_dynamics(dynamics: Dynamics, domain: Domain, path: Array, first_round: int) -> Array:
    """Return Phi_t(u_t) for every round but the last, for dynamics that do not learn."""
    points = path[:-1].copy()
    if dynamics.moves:
        call(_move_points, clone(dynamics), clone(domain), int(first_round), points)
    return points


def _move_points(dynamics: Dynamics, domain: Domain, first_round: int, points: Array) -> None:
    for t in range(len(points)):
        dynamics.move(first_round + t, points[t])
        domain.project_into(points[t])
