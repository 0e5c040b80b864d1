"""Nearest neighbours among the latest rows, in a metric weighted by feature importance."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, inline, noinline
from regretless.models.learn.examples import pad_array
from regretless.models.learn.window import INDEX_MASK, VALUE_COUNT, RowWindow
from regretless.state import register
from regretless.state.fields import ArrayOf, Floats, Integer, Integers, Scratch
from regretless.vectors import exp_nonpositive, fill

NEIGHBOR_COUNT = 16
#: The number of rows that are searched. It is a power of two.
SEARCH_SIZE = 2048
MAX_FEATURES = 16
_BLOCK_SIZE = 32
#: A neighbour's weight is exp(-rate * its distance), from 0 at the nearest to 1 at the furthest.
KERNEL_RATES = (8.0, 2.0)
# A feature with this multiple of the mean importance gets half of the largest squared weight.
_SATURATION = 0.7


@register(
    "learn.neighbors",
    output_count=Integer(1),
    features=Integers("MAX_FEATURES", minimum=0),
    feature_count=Integers(1, minimum=0, below="MAX_FEATURES + 1"),
    feature_weights=Floats("MAX_FEATURES"),
    points=ArrayOf(np.float32, "MAX_FEATURES", None),
    distances=Scratch("points.shape[1]", dtype=np.float32),
    query=Scratch(2, "MAX_FEATURES", dtype=np.float32),
    nearest_distances=Scratch("NEIGHBOR_COUNT"),
    nearest_rows=Scratch("NEIGHBOR_COUNT", dtype=np.int64),
    predictions=Scratch("VALUE_COUNT", "len(KERNEL_RATES)", "output_count"),
    invariants=("points.shape[1] > 0",),
)
class Neighbors(Part):
    """A brute-force search over the most important features.

    Attributes:
        features: The window's features that are in use; the first `feature_count` are valid.
        feature_weights: The factor by which each of them is scaled.
        points: The coordinates of the latest rows, as a ring buffer.
        query: The loaded row's coordinates, and the limit on each one's squared difference.
        predictions: The mean of each of the window's values under each kernel.
    """

    def __init__(self) -> None:
        self.output_count = 1
        self.features = np.zeros(MAX_FEATURES, np.int64)
        self.feature_count = np.zeros(1, np.int64)
        self.feature_weights = np.zeros(MAX_FEATURES)
        self.points = np.zeros((MAX_FEATURES, 1), np.float32)
        self.distances = np.zeros(1, np.float32)
        self.query = np.zeros((2, MAX_FEATURES), np.float32)
        self.nearest_distances = np.zeros(NEIGHBOR_COUNT)
        self.nearest_rows = np.zeros(NEIGHBOR_COUNT, np.int64)
        self.resize(RowWindow())

    def resize(self, window: RowWindow) -> None:
        """Match the window's capacity and outputs."""
        self.output_count = window.output_count
        self.points = pad_array(self.points, (MAX_FEATURES, min(window.capacity, SEARCH_SIZE)))
        self.distances = np.zeros(self.points.shape[1], np.float32)
        self.predictions = np.zeros((VALUE_COUNT, len(KERNEL_RATES), window.output_count))

    def to_coordinate(self, window: RowWindow, j: int, value: float) -> np.float32:
        """Return a category's code, or a number's weighted z-score with its tails compressed."""
        if window.is_categorical[self.features[j]]:
            return np.float32(
                2.0 * max(value, -1.0)
            )  # The factor makes any difference reach the limit.
        return np.float32(self.feature_weights[j] * window.standardize(self.features[j], value))

    @noinline
    def predict(self, window: RowWindow) -> None:
        """Write `predictions` for the window's loaded row. They are 0 if the window is empty."""
        distances = self.distances[: min(window.row_count[0], len(self.distances))]
        for i in range(len(distances)):
            distances[i] = 0.0
        query, limits = self.query[0], self.query[1]
        for j in range(MAX_FEATURES):
            query[j] = limits[j] = 0.0
            if j < self.feature_count[0]:
                query[j] = self.to_coordinate(window, j, window.row[self.features[j]])
                is_categorical = window.is_categorical[self.features[j]]
                limits[j] = 2.0 * self.feature_weights[j] ** 2 if is_categorical else np.inf
        for j in range(0, self.feature_count[0], 4):
            _add_distances(distances, self.points[j:], query[j:], limits[j:])
        count = self.select_nearest(window)
        fill(self.predictions.reshape(-1), 0.0)
        nearest = self.nearest_distances
        for kernel in range(len(KERNEL_RATES) if count else 0):
            rate, total = KERNEL_RATES[kernel] / (nearest[count - 1] + 1e-9), 0.0
            for i in range(count):
                index = window.get_index(self.nearest_rows[i])
                weight = window.weights[index] * exp_nonpositive(rate * (nearest[0] - nearest[i]))
                total += weight
                for v in range(VALUE_COUNT):
                    value = weight * window.values[v, index]
                    self.predictions[v, kernel, window.labels[index]] += value
            for v in range(VALUE_COUNT):
                for k in range(self.output_count):
                    self.predictions[v, kernel, k] *= 1.0 / total

    def select_nearest(self, window: RowWindow) -> int:
        """Sort the nearest rows into `nearest_rows`, newest first among ties. Return how many."""
        nearest, rows, mask = self.nearest_distances, self.nearest_rows, len(self.distances) - 1
        count, limit, distances = 0, np.float32(np.inf), self.distances
        newest_row, oldest_row = window.row_count[0] - 1, window.get_oldest_row(mask + 1)
        while newest_row >= oldest_row:
            # Few blocks have a candidate, and testing a block is vectorised.
            start_row = max(newest_row // _BLOCK_SIZE * _BLOCK_SIZE, oldest_row)
            block = distances[start_row & mask :][: newest_row + 1 - start_row]
            if _has_value_below(block, limit):
                for offset in range(len(block) - 1, -1, -1):
                    distance = block[offset & INDEX_MASK]
                    if distance < limit:
                        count = min(count + 1, NEIGHBOR_COUNT)
                        i = count - 1
                        while i and nearest[(i - 1) & INDEX_MASK] > distance:
                            source = (i - 1) & INDEX_MASK
                            nearest[source + 1], rows[source + 1] = nearest[source], rows[source]
                            i = source
                        nearest[i], rows[i] = distance, start_row + offset
                        if count == NEIGHBOR_COUNT:
                            limit = np.float32(nearest[count - 1])
            newest_row = start_row - 1
        return count

    @noinline
    def update(self, window: RowWindow, first_row: int) -> None:
        """Compute the coordinates of the window's rows from `first_row` on."""
        row_count, mask = window.row_count[0], len(self.distances) - 1
        for j in range(self.feature_count[0]):
            column = window.features[self.features[j]]
            for row in range(first_row, row_count):
                value = column[window.get_index(row)]
                self.points[j, row & mask] = self.to_coordinate(window, j, value)

    def select_features(self, importances: Array) -> None:
        """Choose the most important features, except the first, which is the last target."""
        count = self.feature_count[0] = min(len(importances) - 1, MAX_FEATURES)
        for j in range(count):
            best = -1
            for feature in range(1, len(importances)):
                is_unused = True
                for i in range(j):
                    is_unused &= self.features[i] != feature
                if is_unused and (best < 0 or importances[feature] > importances[best] * 1.000001):
                    best = feature
            self.features[j] = best
        total = 0.0
        for j in range(count):
            total += importances[self.features[j]]
        for j in range(count):
            ratio = count * importances[self.features[j]] / total if total > 0.0 else 1.0
            # Importances are noisy, so the weight saturates above the mean.
            self.feature_weights[j] = math.sqrt((ratio + 0.01) / (ratio + _SATURATION))


@inline
def _add_distances(distances: Array, points: Array, query: Array, limits: Array) -> None:
    """Add the squared differences of four features. One pass for four saves memory traffic."""
    a, b, c, d = query[0], query[1], query[2], query[3]
    limit_a, limit_b, limit_c, limit_d = limits[0], limits[1], limits[2], limits[3]
    for i in range(len(distances)):
        first = _square(points[0, i] - a, limit_a) + _square(points[1, i] - b, limit_b)
        second = _square(points[2, i] - c, limit_c) + _square(points[3, i] - d, limit_d)
        distances[i] += first + second


@inline
def _square(value: np.float32, limit: np.float32) -> np.float32:
    square = value * value
    return square if square < limit else limit


@inline
def _has_value_below(block: Array, limit: np.float32) -> bool:
    result = False
    for i in range(len(block)):
        result |= block[i] < limit
    return result
