"""The latest targets of each series, and how quickly they lose their relevance."""

import math

import numpy as np

from regretless.jit import Part
from regretless.models.learn.examples import pad_array
from regretless.state import register
from regretless.state.fields import Floats
from regretless.vectors import clip

# The columns of `TargetHistory.series`.
LAST_TARGET, SECOND_LAST_TARGET, LAST_ERROR, LAST_RESIDUAL, LAST_POSITION = range(5)
_NEW_SERIES = (np.nan, np.nan, 0.0, 0.0, -np.inf)
# The autocorrelation is averaged over about this many rows, and used after this many.
_WINDOW, _MIN_COUNT = 2000.0, 10.0


@register(
    "learn.target_history",
    series=Floats(None, "len(_NEW_SERIES)"),
    min_gap=Floats(1),
    moments=Floats(3),
    invariants=("len(series) > 0",),
)
class TargetHistory(Part):
    """What serial features are made from.

    A serial prediction uses the latest targets, and is trained at the usual distance from them.
    A static prediction uses only the row's features. A row that is n rows further from its last
    known target than usual gets the weight autocorrelation^n on the serial prediction, and the
    rest on the static one.

    Attributes:
        series: For each series, its two latest targets, the linear model's last error, the static
            prediction's last residual, and the position of the last row that was learned.
        min_gap: The smallest distance from the last known target at which a row was predicted.
        moments: The count, and the numerator and denominator of the residuals' autocorrelation.
    """

    def __init__(self) -> None:
        self.series = np.array([_NEW_SERIES])
        self.min_gap, self.moments = np.full(1, np.inf), np.zeros(3)

    def resize(self, series_count: int) -> None:
        old_count = len(self.series)
        self.series = pad_array(self.series, (series_count, len(_NEW_SERIES)))
        self.series[old_count:] = _NEW_SERIES

    def get_serial_weight(self, gap: float) -> float:
        """Return the weight of the serial prediction, `gap` rows after the last known target."""
        count, numerator, denominator = self.moments[0], self.moments[1], self.moments[2]
        if gap <= self.min_gap[0] or count < _MIN_COUNT or not denominator > 0.0:
            return 1.0
        autocorrelation = numerator / denominator
        if abs(autocorrelation) < 2.5 / math.sqrt(count):
            return 1.0  # The rows look independent, so the distance does not matter.
        if math.isinf(gap):  # The series is new.
            return 0.0
        return clip(autocorrelation, 0.0, 1.0) ** (gap - self.min_gap[0])

    def observe_pair(self, numerator: float, denominator: float) -> None:
        """Add the terms of the autocorrelation for two consecutive rows."""
        self.moments[0] = min(self.moments[0] + 1.0, _WINDOW)
        self.moments[1] += (numerator - self.moments[1]) / self.moments[0]
        self.moments[2] += (denominator - self.moments[2]) / self.moments[0]

    def record_target(
        self, series: int, position: float, target: float, error: float, residual: float
    ) -> None:
        """Store a target, unless the series already has a later one."""
        latest = self.series[series]
        if position > latest[LAST_POSITION]:
            latest[LAST_TARGET], latest[SECOND_LAST_TARGET] = target, latest[LAST_TARGET]
            latest[LAST_ERROR], latest[LAST_RESIDUAL] = error, residual
            latest[LAST_POSITION] = position
