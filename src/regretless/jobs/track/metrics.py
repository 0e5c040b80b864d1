"""The forecast errors of `track`, and the points that they exclude."""

import numpy as np

from regretless.arrays import Array
from regretless.jobs.track.frames import CartesianFrame
from regretless.models.track.tracker import TicketColumns
from regretless.pipeline import Columns

OWN_SCORE, UNHINTED_SCORE, LINEAR_SCORE = "track", "without hints", "straight line"
# The tracker has no scale for its first points, so they are compared with this many rows.
_INITIAL_ROWS, _REFERENCE_ROWS = 3, 12


def find_outliers(columns: TicketColumns, points: Array) -> Array:
    """Return which points are beyond their ticket's limit, from both the forecast and the hint."""
    errors = np.where(columns.is_started, points - columns.unhinted, np.nan)
    distances = [np.nansum(e**2, axis=1) for e in (errors, errors - columns.hint_offsets)]
    return np.sqrt(np.minimum(*distances)) > columns.outlier_distances


def find_initial_outliers(times: Array, points: Array) -> Array:
    """Return which of a new series' first points are far from all of the points that follow."""
    is_outlier = np.zeros(len(points), bool)
    rows = np.flatnonzero(~np.isnan(points[:100]).any(axis=1))[:_REFERENCE_ROWS]
    initial, later = rows[:_INITIAL_ROWS], rows[_INITIAL_ROWS:]
    if len(later) >= 4 and (duration := np.ptp(times[later])) > 0:
        path_length = np.linalg.norm(np.diff(points[later], axis=0), axis=1).sum()
        distances = np.linalg.norm(points[initial] - points[later[0]], axis=1)
        factors = np.maximum((times[later[0]] - times[initial]) / duration, 1.0)
        is_outlier[initial] = (distances > 10 * path_length * factors) & (path_length > 0)
    return is_outlier


def compute_scores(
    frame: CartesianFrame, columns: TicketColumns, points: Array, has_hints: bool
) -> Columns:
    """Return each forecast's squared error, or NaN if a row has no point or no forecast."""
    points = np.where(columns.is_started, points, np.nan)
    is_unscored = np.isnan(points).all(axis=1)

    def compute_errors(forecasts: Array) -> Array:
        return np.where(is_unscored, np.nan, frame.compute_squared_distances(forecasts, points))

    errors = compute_errors(columns.forecasts)
    return {
        OWN_SCORE: errors,
        UNHINTED_SCORE: compute_errors(columns.unhinted) if has_hints else errors,
        "last position": compute_errors(columns.last_points),
        LINEAR_SCORE: compute_errors(columns.linear_forecasts),
    }
