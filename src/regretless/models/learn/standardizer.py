"""Online standardisation of numeric columns."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part
from regretless.models.kalman import MAX_MAGNITUDE
from regretless.models.learn.examples import pad_array
from regretless.state import register
from regretless.state.fields import Floats
from regretless.vectors import clip

_STATISTICS = (
    *("inverse_scales", "clip_limits", "means", "variances", "counts", "ages"),
    *("last_values", "repeat_counts", "anchors", "near_anchor_counts"),
)
# A column whose deviation is below the first constant, and then has a value more than the second
# times as far from its centre, has so far held only rounding noise.
_NOISE_DEVIATION, _NOISE_RATIO = 1e-6, 1e4
#: Columns that have many observations are observed only on every so many rows. The number is prime
#: so that it rarely coincides with a period of the data.
SAMPLING_INTERVAL = 11


@register(
    "learn.standardizer",
    centers=Floats(None),
    **{name: Floats("len(centers)") for name in _STATISTICS},  # type: ignore[arg-type]
)
class Standardizer(Part):
    """Standardises columns with a centre and scale that change only when the moments have moved.

    Using the running moments directly would add noise to every feature, and so limit the fit.

    Attributes:
        centers, inverse_scales: The transformation in use. An inverse scale of 0 means unknown.
        clip_limits: The largest deviation from the mean that an observation can contribute.
        means, variances, counts: The moments of about the last 1,000 observations.
        ages: The number of observations since the transformation changed.
        last_values, repeat_counts: The last value, and how many times it has repeated.
        anchors, near_anchor_counts: A recent value, and how many changes have stayed near it.
    """

    inverse_scales: Array
    clip_limits: Array
    means: Array
    variances: Array
    counts: Array
    ages: Array
    last_values: Array
    repeat_counts: Array
    anchors: Array
    near_anchor_counts: Array

    def __init__(self) -> None:
        self.centers = np.zeros(0)
        for name in _STATISTICS:
            setattr(self, name, np.zeros(0))

    @property
    def width(self) -> int:
        return len(self.centers)

    def resize(self, width: int) -> None:
        """Append columns, up to `width`."""
        for name in ("centers", *_STATISTICS):
            setattr(self, name, pad_array(getattr(self, name), (width,)))

    def standardize(self, row: Array, limit: float, out: Array) -> int:
        """Write z-scores clipped to `limit`, 0 if missing. Return how many values are too large."""
        invalid_count = 0
        for j in range(len(out)):
            score = clip((row[j] - self.centers[j]) * self.inverse_scales[j], -limit, limit)
            out[j] = 0.0 if math.isnan(score) else score
            invalid_count += abs(row[j]) > MAX_MAGNITUDE
        return invalid_count

    def needs_observation(self, row: Array) -> bool:
        """Return whether `row` has a value in a new column, or the first real change in one."""
        count = 0
        for j in range(len(row)):
            is_first_change = (self.inverse_scales[j] == 0.0) & (row[j] != self.means[j])
            is_new = (self.counts[j] < 200.0) | self.exceeds_noise(j, row[j])
            count += (row[j] == row[j]) & (is_first_change | is_new)
        return count > 0

    def exceeds_noise(self, j: int, value: float) -> bool:
        """Return whether `value` shows that column j's scale was estimated from rounding noise."""
        inverse_scale = self.inverse_scales[j]
        is_far = abs(value - self.centers[j]) * inverse_scale > _NOISE_RATIO
        return is_far & (inverse_scale > 1.0 / _NOISE_DEVIATION)

    def observe(self, row: Array) -> None:
        """Update the moments."""
        for j in range(len(row)):
            repeat_count = self.repeat_counts[j] + 1.0 if row[j] == self.last_values[j] else 0.0
            self.last_values[j], self.repeat_counts[j] = row[j], repeat_count
            # A constant column is skipped, or its variance would decay to zero.
            if repeat_count < 250.0 and not math.isnan(row[j]):
                if not repeat_count:
                    self.detect_collapse(j, row[j])
                self.counts[j] = min(self.counts[j] + 1.0, 1000.0)
                self.ages[j] += 1.0
                rate, limit = 1.0 / self.counts[j], self.clip_limits[j]
                deviation = row[j] - self.means[j]
                if limit and not self.exceeds_noise(j, row[j]):
                    deviation = clip(deviation, -limit, limit)
                self.means[j] += rate * deviation
                squared = rate * deviation * deviation
                self.variances[j] = (1.0 - rate) * (self.variances[j] + squared)

    def detect_collapse(self, j: int, value: float) -> None:
        """Reset column j after 100 changes within a small fraction of its earlier range."""
        self.near_anchor_counts[j] += 1.0
        if abs(value - self.anchors[j]) * self.inverse_scales[j] > 0.0713:
            self.anchors[j], self.near_anchor_counts[j] = value, 0.0
        elif self.near_anchor_counts[j] > 100.0:
            self.reset_column(j)

    def reset_column(self, j: int) -> None:
        self.inverse_scales[j] = self.clip_limits[j] = self.near_anchor_counts[j] = 0.0
        self.means[j] = self.variances[j] = self.counts[j] = self.repeat_counts[j] = 0.0

    def is_outdated(self, j: int) -> bool:
        """Return whether the moments of column j are far from the transformation in use."""
        # Integer columns would hit round thresholds exactly, and then rounding would decide.
        ratio = self.variances[j] * self.inverse_scales[j] * self.inverse_scales[j]
        shift = abs(self.means[j] - self.centers[j]) * self.inverse_scales[j]
        return self.variances[j] > 1e-200 and (shift > 0.7137 or not 0.3719 < ratio < 2.6571)

    def update_transformation(self, j: int) -> tuple[float, float]:
        """Adopt the moments of column j. Return a and b in: old score = a * new score + b."""
        deviation, inverse_scale = math.sqrt(self.variances[j]), self.inverse_scales[j]
        change = deviation * inverse_scale, (self.means[j] - self.centers[j]) * inverse_scale
        self.centers[j], self.inverse_scales[j] = self.means[j], 1 / deviation
        self.clip_limits[j], self.ages[j] = 30 * deviation, 0.0
        return change


def can_convert_weights(factor: float, shift: float) -> bool:
    """Return whether weights survive this change. If not, the old scores were clipped or equal."""
    return 0.1 < factor < 4.0 and abs(shift) < 4.0


def scale_sparse_value(value: float, magnitude: float, limit: float) -> float:
    """Return `value` in units of its feature's mean `magnitude`, which is 0 for a new feature."""
    return clip(value / magnitude, -limit, limit) if magnitude else np.sign(value)


def update_magnitude(magnitude: float, count: float, value: float, score: float) -> float:
    """Return a sparse feature's mean magnitude after its `count`-th non-zero value."""
    observed = abs(score) * magnitude if magnitude else abs(value)
    if observed == magnitude:
        return magnitude
    return magnitude + (observed - magnitude) / min(count, 1e4)
