"""Published conformal methods, on the absolute errors in a rolling window.

Each gives symmetric intervals: `levels` holds the two ends of each, in increasing order.
"""

import math

import numpy as np

from regretless.arrays import Array
from regretless.models.conformal.base import MAX_DELAY, TARGET_COUNT, Calibrator, PointRow
from regretless.state import register
from regretless.state.fields import Floats, Integers, Real
from regretless.vectors import copy, dot, scale, sum_entries

#: The step sizes of DtACI's experts.
_DTACI_STEPS = 0.001 * 2.0 ** np.arange(8)
_DTACI_COUNT = len(_DTACI_STEPS)
#: The constant C_sat of the tangent integrator.
_SATURATION = 0.5


@register(
    "conformal.split",
    errors=Floats(None),
    sorted_errors=Floats("len(errors)"),
    positions=Integers(2, minimum=0, below="len(errors) + 1"),
    invariants=("dim % 2 == 0", "positions[1] < len(errors)"),
)
class SplitCalibrator(Calibrator):
    """Split conformal prediction on the last `window` errors. It has no adversarial guarantee.

    Attributes:
        errors, sorted_errors: The window as a ring buffer, and in increasing order.
        positions: How many errors the window holds, and the ring's next index.
    """

    def __init__(self, levels: Array, window: int) -> None:
        super().__init__(levels)
        self.errors, self.sorted_errors = np.zeros(window), np.zeros(window)
        self.positions = np.zeros(2, np.int64)

    def write_offsets(self, context: PointRow, offsets: Array, record: Array) -> None:
        for k in range(self.dim // 2):
            radius = max(self.compute_radius(k, 2.0 * self.levels[k], record), 0.0)
            radius = math.inf if self.find_quantile(2.0 * self.levels[k]) == math.inf else radius
            offsets[k], offsets[self.dim - 1 - k] = -radius, radius

    def learn_target(
        self, context: PointRow, quantiles: Array, record: Array, target: float
    ) -> None:
        error = abs(target - context[0])
        for k in range(self.dim // 2):
            is_miss = not quantiles[k] <= target <= quantiles[self.dim - 1 - k]
            self.update_interval(k, 2.0 * self.levels[k], 1.0 * is_miss, error, record)
        count, index, ordered = self.positions[0], self.positions[1], self.sorted_errors
        if count == len(ordered):
            count -= 1
            for i in range(np.searchsorted(ordered, self.errors[index]), count):
                ordered[i] = ordered[i + 1]
        position = count
        while position and ordered[position - 1] > error:
            ordered[position] = ordered[position - 1]
            position -= 1
        ordered[position] = self.errors[index] = error
        self.positions[0], self.positions[1] = count + 1, (index + 1) % len(ordered)

    def find_quantile(self, miss_rate: float) -> float:
        """Return the conformal quantile, which is infinite if the window has too few errors."""
        count = self.positions[0]
        rank = (1.0 - miss_rate) * (count + 1) - 1e-9
        if not rank <= count or count == 0:
            return math.inf
        return self.sorted_errors[math.ceil(rank) - 1] if rank > 0.0 else 0.0

    def compute_radius(self, k: int, miss_rate: float, record: Array) -> float:
        """Return the radius of interval k."""
        return self.find_quantile(miss_rate)

    def update_interval(
        self, k: int, miss_rate: float, is_miss: float, error: float, record: Array
    ) -> None:
        """Learn from an error, before it enters the window."""


@register("conformal.aci", step=Real(), rate_changes=Floats("dim // 2"))
class ACICalibrator(SplitCalibrator):
    """Adaptive conformal inference (Gibbs and Candès, 2021): a gradient step on the miss rate."""

    def __init__(self, levels: Array, window: int, step: float) -> None:
        super().__init__(levels, window)
        self.step, self.rate_changes = step, np.zeros(len(levels) // 2)

    def get_excess_limit(self, miss_rate: float, tail_count: int) -> float:
        return miss_rate / self.step + self.counters[0, MAX_DELAY]

    def compute_radius(self, k: int, miss_rate: float, record: Array) -> float:
        return self.find_quantile(miss_rate + self.rate_changes[k])

    def update_interval(
        self, k: int, miss_rate: float, is_miss: float, error: float, record: Array
    ) -> None:
        self.rate_changes[k] += self.step * (miss_rate - is_miss)


@register(
    "conformal.dtaci",
    rates=Floats("dim // 2", "_DTACI_COUNT"),
    weights=Floats("dim // 2", "_DTACI_COUNT"),
)
class DtACICalibrator(SplitCalibrator):
    """Dynamically tuned ACI (Gibbs and Candès, 2024): fixed share over eight step sizes.

    It plays the experts' mean miss rate, for which no finite-sample bound is reported.
    """

    def __init__(self, levels: Array, window: int) -> None:
        super().__init__(levels, window)
        self.rates = np.repeat(2.0 * levels[: len(levels) // 2, None], _DTACI_COUNT, axis=1)
        self.weights = np.full(self.rates.shape, 1 / _DTACI_COUNT)

    def get_record_size(self) -> int:
        return len(self.levels) // 2 * _DTACI_COUNT

    def compute_radius(self, k: int, miss_rate: float, record: Array) -> float:
        copy(self.rates[k], record[k * _DTACI_COUNT :][:_DTACI_COUNT])
        return self.find_quantile(dot(self.weights[k], self.rates[k]))

    def update_interval(
        self, k: int, miss_rate: float, is_miss: float, error: float, record: Array
    ) -> None:
        count, weights, span = self.positions[0], self.weights[k], len(self.errors)
        # The largest miss rate whose interval would have covered the target.
        covering_rate = 1.0 - np.searchsorted(self.sorted_errors[:count], error) / (count + 1.0)
        variance = (miss_rate * (1.0 - miss_rate)) ** 2
        learning_rate = math.sqrt(3.0 / span * (math.log(_DTACI_COUNT * span) + 2.0) / variance)
        for i in range(_DTACI_COUNT):
            gap = covering_rate - record[k * _DTACI_COUNT + i]
            weights[i] *= math.exp(-min(learning_rate * (miss_rate * gap - min(gap, 0.0)), 500.0))
            self.rates[k, i] += _DTACI_STEPS[i] * (miss_rate - (gap <= 0.0))
        scale(weights, (1.0 - 0.5 / span) / sum_entries(weights))
        for i in range(_DTACI_COUNT):
            weights[i] += 0.5 / (span * _DTACI_COUNT)


@register("conformal.pid", step=Real(), trackers=Floats("dim // 2", 2))
class PIDCalibrator(SplitCalibrator):
    """Conformal PID control (Angelopoulos, Candès and Tibshirani, 2023), without a scorecaster.

    The radius is a quantile tracker plus a saturating integrator of the excess misses, both in
    units of the window's largest error. The tracker starts at the first finite conformal quantile.
    """

    def __init__(self, levels: Array, window: int, step: float) -> None:
        super().__init__(levels, window)
        self.step, self.trackers = step, np.tile([np.inf, 0.0], (len(levels) // 2, 1))

    def get_excess_limit(self, miss_rate: float, tail_count: int) -> float:
        count = max(self.counters[0, TARGET_COUNT], 3.0)
        return 0.5 * math.pi * _SATURATION * count / math.log(count) + self.counters[0, MAX_DELAY]

    def compute_radius(self, k: int, miss_rate: float, record: Array) -> float:
        count = max(self.counters[0, TARGET_COUNT], 3.0)
        angle = self.trackers[k, 1] * math.log(count) / (count * _SATURATION)
        if angle >= 0.5 * math.pi or self.trackers[k, 0] == math.inf:
            return math.inf
        return self.trackers[k, 0] + self.get_largest_error() * math.tan(max(angle, -1.5))

    def update_interval(
        self, k: int, miss_rate: float, is_miss: float, error: float, record: Array
    ) -> None:
        if self.trackers[k, 0] == math.inf:
            self.trackers[k, 0] = self.find_quantile(miss_rate)
            return
        change = self.step * self.get_largest_error() * (is_miss - miss_rate)
        self.trackers[k, 0] += change / math.sqrt(self.counters[0, MAX_DELAY])
        self.trackers[k, 1] += is_miss - miss_rate

    def get_largest_error(self) -> float:
        return self.sorted_errors[max(self.positions[0] - 1, 0)]
