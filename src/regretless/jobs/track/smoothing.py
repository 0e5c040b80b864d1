"""The cleaned track of `--smooth`."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from regretless.arrays import Array
from regretless.jobs.track.frames import CartesianFrame, create_frame
from regretless.jobs.track.model import TrackContext, TrackRounds
from regretless.models.track.smoother import smooth_track
from regretless.models.track.tracker import JUMP_CONFIRMATIONS


@dataclass
class SmoothedTrack:
    """One series' cleaned rows, in order of time.

    Attributes:
        values: The positions, in the table's coordinates.
        distances: The distance travelled since the first row.
    """

    row_numbers: Array
    times: Array
    values: Array
    distances: Array
    speeds: Array
    is_excluded: Array


def smooth_series(context: TrackContext) -> dict[int, SmoothedTrack]:
    """Smooth the rows that this call collected, by series index."""
    frame = create_frame(context.config)
    parts = sorted(context.model.smoothing_rows, key=lambda part: part[0].series_index)
    groups = groupby(parts, lambda part: part[0].series_index)
    return {index: _smooth_parts(frame, list(group)) for index, group in groups}


def _smooth_parts(frame: CartesianFrame, parts: list[tuple[TrackRounds, Array]]) -> SmoothedTrack:
    columns = [(r.row_numbers, r.times, r.losses.centers, r.losses.accuracies) for r, _ in parts]
    row_numbers, times, points, accuracies = map(np.concatenate, zip(*columns))
    is_excluded = np.concatenate([flags for _, flags in parts])
    restarts = _restore_jumps(points, is_excluded)
    points[is_excluded] = np.nan
    is_known = accuracies > 0
    ratios = accuracies / np.median(accuracies[is_known]) if is_known.any() else accuracies
    variances = np.where(is_known, np.clip(ratios, 1e-2, 1e6) ** 2, 1.0)
    smoothed = smooth_track(parts[0][0].learner.motion.filters, times, points, variances, restarts)
    steps = np.sqrt(frame.compute_squared_distances(smoothed[:-1], smoothed[1:]))
    distances = np.append(0.0, np.cumsum(steps))
    before = np.maximum(np.searchsorted(times, times, "left") - 1, 0)
    after = np.minimum(np.searchsorted(times, times, "right"), len(times) - 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        speeds = (distances[after] - distances[before]) / (times[after] - times[before])
    speeds[np.isinf(speeds) | np.isnan(smoothed).all(axis=1)] = np.nan
    return SmoothedTrack(row_numbers, times, frame.decode(smoothed), distances, speeds, is_excluded)


def _restore_jumps(points: Array, is_excluded: Array) -> Array:
    """Clear the flags of outliers from which the track continued. Return each jump's first row."""
    restarts = np.zeros(len(points), bool)
    rows = np.flatnonzero(~np.isnan(points).all(axis=1))
    edges = np.flatnonzero(np.diff(is_excluded[rows], prepend=False, append=False))
    for start, end in edges.reshape(-1, 2).tolist():
        if start > 0 and end < len(rows) and end - start >= JUMP_CONFIRMATIONS:
            before, last, after = points[rows[[start - 1, end - 1, end]]]
            if np.nansum((after - last) ** 2) < 0.25 * np.nansum((after - before) ** 2):
                jump_rows = rows[end - JUMP_CONFIRMATIONS : end]
                is_excluded[jump_rows], restarts[jump_rows[0]] = False, True
    return restarts
