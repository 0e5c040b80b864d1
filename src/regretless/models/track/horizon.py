"""Forecasts that use only points at least a fixed time old."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part
from regretless.state import register
from regretless.state.fields import Floats, Integers, Real
from regretless.vectors import add_scaled_into, clip

#: The rows of a snapshot: the forecast position at its time, the forecast displacement over the
#: horizon, and the last point and velocity for the baselines.
POSITION, DISPLACEMENT, LAST_POINT, LAST_VELOCITY = range(4)
_SNAPSHOTS_PER_HORIZON = 250
_DISCOUNT = 0.999


@register(
    "track.horizon_forecaster",
    horizon=Real(),
    times=Floats(None),
    gains=Floats("len(times)"),
    snapshots=Floats("len(times)", 4, None),
    snapshot_count=Integers(1, minimum=0, below=2**62),
    regression_sums=Floats(2),
    invariants=("len(times) > 0",),
)
class HorizonForecaster(Part):
    """A ring buffer of forecasts, each made at one point for `horizon` later.

    A forecast displacement is scaled by a gain, which regresses earlier displacements on their
    forecasts. Snapshots are at least `horizon` / 250 apart, which bounds the memory.
    """

    def __init__(self, dim: int, horizon: float) -> None:
        self.horizon = horizon
        capacity = _SNAPSHOTS_PER_HORIZON + 6 if horizon else 1
        self.times, self.gains = np.zeros(capacity), np.zeros(capacity)
        self.snapshots, self.snapshot_count = np.zeros((capacity, 4, dim)), np.zeros(1, np.int64)
        self.regression_sums = np.zeros(2)

    @property
    def dim(self) -> int:
        return self.snapshots.shape[2]

    def find_snapshot(self, time: float) -> int:
        """Return the index of the latest snapshot at least `horizon` before `time`, or -1."""
        count, capacity = self.snapshot_count[0], len(self.times)
        for lag in range(min(count, capacity)):
            index = (count - 1 - lag) % capacity
            if time - self.times[index] >= self.horizon * (1.0 - 1e-9):
                return index
        return -1

    def get_extrapolation_factor(self, index: int, time: float) -> float:
        return min((time - self.times[index]) / self.horizon, 2.0)

    def write_forecast(self, index: int, time: float, out: Array) -> None:
        factor = self.gains[index] * self.get_extrapolation_factor(index, time)
        snapshot = self.snapshots[index]
        add_scaled_into(snapshot[POSITION], factor, snapshot[DISPLACEMENT], out)

    def update_gain(self, time: float, point: Array, is_scored: Array) -> None:
        index = self.find_snapshot(time)
        if index < 0:
            return
        snapshot, factor = self.snapshots[index], self.get_extrapolation_factor(index, time)
        sums = self.regression_sums
        sums[0], sums[1] = _DISCOUNT * sums[0], _DISCOUNT * sums[1]
        for i in range(len(point)):
            if is_scored[i]:
                predicted = factor * snapshot[DISPLACEMENT, i]
                sums[0] += predicted * (point[i] - snapshot[POSITION, i])
                sums[1] += predicted * predicted

    def is_snapshot_due(self, time: float) -> bool:
        count = self.snapshot_count[0]
        last_time = self.times[(count - 1) % len(self.times)] if count else -math.inf
        return bool(time - last_time >= self.horizon / _SNAPSHOTS_PER_HORIZON)

    def add_snapshot(self, time: float) -> Array:
        """Return the array into which to write the snapshot for `time`."""
        index, sums = self.snapshot_count[0] % len(self.times), self.regression_sums
        self.times[index] = time
        self.gains[index] = clip(sums[0] / sums[1], 0.0, 1.0) if sums[1] > 0.0 else 1.0
        self.snapshot_count[0] += 1
        return self.snapshots[index]
