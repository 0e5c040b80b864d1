"""The best fixed and switching blends in hindsight."""

from itertools import pairwise

import numpy as np

from regretless.arrays import Array
from regretless.domains import Simplex
from regretless.jobs.blend.config import BlendConfig
from regretless.jobs.blend.metrics import create_losses
from regretless.losses import Absolute, Percentage

FIXED_BLEND, SWITCHING_BLEND = "best fixed blend", "best switching blend"
#: The switching blend has its own weights in at most this many segments of equal length.
MAX_SEGMENT_COUNT = 10
MIN_SEGMENT_LENGTH = 20


class Hindsight:
    """The convex blends with the least loss on `ErrorTotals.rows`, each found on first use.

    An expert that sleeps is given the mean of those awake.

    Attributes:
        segment_counts: For each blend that can be found, how many segments have their own weights.
    """

    def __init__(self, rows: Array | None, config: BlendConfig) -> None:
        self.rows, self.config = np.zeros((0, 2)) if rows is None else rows, config
        self.segment_counts = {FIXED_BLEND: 1} if len(self.rows) else {}
        if (count := min(len(self.rows) // MIN_SEGMENT_LENGTH, MAX_SEGMENT_COUNT)) > 1:
            self.segment_counts[SWITCHING_BLEND] = count
        self._forecasts: dict[str, Array] = {}

    def compute_sums(self, name: str) -> Array:
        """Return a blend's column of `ErrorTotals`."""
        forecasts = self._find_forecasts(name)
        errors, loss = forecasts - self.rows[:, 0], self._compute_losses(forecasts).sum()
        return np.array([errors @ errors, np.abs(errors).sum(), loss, (errors >= 0).sum()])

    def compute_regrets(self, name: str) -> Array:
        """Return the cumulative regret against a blend after each row."""
        best_losses = self._compute_losses(self._find_forecasts(name))
        return np.cumsum(self._compute_losses(self.rows[:, 1]) - best_losses)

    def _compute_losses(self, forecasts: Array) -> Array:
        return create_losses(self.config, self.rows[:, 0]).values(forecasts[:, None])

    def _find_forecasts(self, name: str) -> Array:
        from regretless.analysis import best_point

        if name not in self._forecasts:
            targets, values, count = self.rows[:, 0], self.rows[:, 2:], self.segment_counts[name]
            values = values[:, ~np.isnan(values).all(axis=0)]
            values = np.where(np.isnan(values), np.nanmean(values, axis=1, keepdims=True), values)
            # Weights sum to one, so errors can be blended, and they keep their digits at any level.
            errors, segments = values - targets[:, None], []
            losses = create_losses(self.config, np.zeros(len(errors)), errors)
            if isinstance(losses, Percentage):
                losses = Absolute(errors / np.abs(targets)[:, None], losses.targets)
            for start, stop in pairwise(np.arange(count + 1) * len(values) // count):
                best = best_point(losses[start:stop], Simplex(losses.dim))
                segments.append(errors[start:stop] @ best.point)
            self._forecasts[name] = targets + np.concatenate(segments)
        return self._forecasts[name]
