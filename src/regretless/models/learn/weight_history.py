"""Snapshots of a weight vector, for charts."""

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part
from regretless.models.learn.examples import pad_array
from regretless.state import register
from regretless.state.fields import Floats, Integer, Integers
from regretless.vectors import copy

SNAPSHOT_COUNT = 32


@register(
    "learn.weight_history",
    max_width=Integer(),
    snapshots=Floats("SNAPSHOT_COUNT", None),
    stride=Integers(1, minimum=1),
)
class WeightHistory(Part):
    """Evenly spaced copies of the first `max_width` weights.

    Attributes:
        snapshots: Row k holds the weights after (k + 1) * stride rounds.
    """

    def __init__(self, max_width: int) -> None:
        self.max_width = max_width
        self.snapshots, self.stride = np.zeros((SNAPSHOT_COUNT, 0)), np.ones(1, np.int64)

    def resize(self, width: int) -> None:
        self.snapshots = pad_array(self.snapshots, (SNAPSHOT_COUNT, min(width, self.max_width)))

    def covers(self, round_count: int) -> bool:
        """Return whether the snapshots span `round_count` rounds, as they must."""
        return round_count // self.stride[0] < SNAPSHOT_COUNT

    def is_due(self, round_count: int) -> bool:
        return round_count & (self.stride[0] - 1) == 0

    def record(self, round_count: int, weights: Array) -> None:
        """Store a snapshot. When all rows are used, drop every other one and double the stride."""
        index = min(max(round_count // self.stride[0] - 1, 0), SNAPSHOT_COUNT - 1)
        for j in range(min(self.snapshots.shape[1], len(weights))):
            self.snapshots[index, j] = weights[j]
        if index == SNAPSHOT_COUNT - 1:
            for k in range(SNAPSHOT_COUNT // 2):
                copy(self.snapshots[2 * k + 1], self.snapshots[k])
            self.stride[0] *= 2
