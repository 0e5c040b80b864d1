"""The outlier rule for forecasts and hints, which all jobs share."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part
from regretless.state import register
from regretless.state.fields import Floats

#: An outlier deviates by more than this multiple of the largest recent move of the targets.
MOVE_MULTIPLE = 10.0
#: The largest move decays by this factor at each move, which halves it in about 700 moves.
MOVE_DECAY = 0.999
#: A source's mean error covers about this many of its latest forecasts.
ERROR_WINDOW = 100.0


@register(
    "models.outlier_rule",
    largest_move=Floats(1),
    mean_errors=Floats(None),
    error_counts=Floats("len(mean_errors)"),
)
class OutlierRule(Part):
    """Excludes a forecast that deviates by more than `limit`, unless its source is the best one.

    The best source has the lowest mean absolute error over its recent forecasts. Sources are
    experts, or a hint and the model that it competes with.

    >>> rule = OutlierRule(2)
    >>> rule.observe_move(1.0), rule.observe_error(0, 0.1), rule.observe_error(1, 0.9)
    (None, None, None)
    >>> rule.is_outlier(0, 50.0), rule.is_outlier(1, 50.0), rule.is_outlier(1, 5.0)
    (False, True, False)
    """

    def __init__(self, source_count: int) -> None:
        self.largest_move = np.zeros(1)
        self.mean_errors, self.error_counts = np.zeros(source_count), np.zeros(source_count)

    def reindex(self, order: Array) -> None:
        """Reindex the sources: `order[i]` is the old index, or -1 for a new source."""
        self.mean_errors = np.append(self.mean_errors, 0.0)[order]
        self.error_counts = np.append(self.error_counts, 0.0)[order]

    @property
    def limit(self) -> float:
        """The largest deviation that is not an outlier; infinite until the targets have moved."""
        return MOVE_MULTIPLE * self.largest_move[0] if self.largest_move[0] > 0.0 else math.inf

    def find_best_source(self) -> int:
        """Return the source with the lowest mean error, or -1 if none has been scored."""
        best, lowest_error = -1, math.inf
        for source in range(len(self.mean_errors)):
            if self.error_counts[source] > 0.0 and self.mean_errors[source] < lowest_error:
                best, lowest_error = source, self.mean_errors[source]
        return best

    def is_outlier(self, source: int, deviation: float) -> bool:
        """Return whether to exclude a forecast that is `deviation` away from the reference."""
        return bool(abs(deviation) > self.limit and source != self.find_best_source())

    def observe_move(self, move: float) -> None:
        """Record the distance of a target from the reference that forecasts were compared with."""
        if move:
            self.largest_move[0] = max(MOVE_DECAY * self.largest_move[0], abs(move))

    def observe_error(self, source: int, error: float) -> None:
        """Record a source's error, excluded or not. It is clipped to `limit`; NaN is ignored."""
        if not math.isnan(error):
            count = self.error_counts[source] = min(self.error_counts[source] + 1.0, ERROR_WINDOW)
            change = min(abs(error), self.limit) - self.mean_errors[source]
            self.mean_errors[source] += change / count
