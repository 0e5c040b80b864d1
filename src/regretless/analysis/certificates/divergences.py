"""The terms that the bounds of mirror descent, FTRL and Hedge share."""

import numpy as np

from regretless.analysis.certificates.audit import Audit, require, require_each
from regretless.analysis.optima.sets import dot_rows
from regretless.arrays import Array
from regretless.domains import Entropy, Euclidean, Geometry


def require_known_geometry(geometry: Geometry) -> None:
    is_known = type(geometry) in (Euclidean, Entropy)
    require(is_known, f"the divergence of {type(geometry).__name__} is not known")


def require_non_increasing(steps: Array) -> None:
    """Check that the step sizes never grow, after any initial zeros."""
    is_initial_zero = np.cumsum(steps != 0) == 0
    is_valid = is_initial_zero[:-1] | ((steps[1:] <= steps[:-1] * (1 + 1e-14)) & (steps[1:] > 0))
    require_each(
        np.append(True, is_valid) & (steps >= 0), "the step size grows, or is not positive"
    )


def compute_divergences(audit: Audit, points: Array, coordinates: Array) -> Array:
    """Return B(point, y) for each row, where y is given in the geometry's coordinates."""
    if not audit.is_entropic:
        return dot_rows(points - coordinates, points - coordinates) / 2
    log_weights = coordinates - np.logaddexp.reduce(coordinates, axis=-1, keepdims=True)
    log_points = np.log(np.where(points > 0, points, 1.0))
    return np.maximum(dot_rows(points, log_points - log_weights), 0.0)


def sum_stability_terms(steps: Array, error_norms: Array, diameter: float) -> float:
    """Return the sum of min(step * error^2 / 2, diameter * error); the latter if the step is 0."""
    quadratic_terms = np.where(steps > 0, steps * error_norms**2 / 2, np.inf)
    terms = np.minimum(quadratic_terms, diameter * error_norms)
    return float(terms[error_norms > 0].sum())


def compute_delayed_errors(audit: Audit, is_hint_used: Array) -> Array:
    """Return the hint errors that make a delayed run of FTRL an undelayed, optimistic one.

    A round's error is its own, plus those of the hints that stood in for the pending gradients.
    """
    hint_sums = audit.trace["hint_gradients"] + audit.sum_pending(audit.trace["pending_hints"])
    return audit.gradients + audit.sum_pending(audit.gradients) - is_hint_used[:, None] * hint_sums
