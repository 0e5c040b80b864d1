"""Randomised splits of a set of rows, as in extremely randomised trees (Geurts et al., 2006)."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, noinline
from regretless.models.learn.window import INDEX_MASK, RowWindow
from regretless.state import register
from regretless.state.fields import Floats, Integer, Integers, Scratch

#: Candidate splits are scored on at most this many of a node's rows.
SAMPLE_SIZE = 48
# Splits of smaller nodes mostly fit noise, and do not count towards a feature's importance.
_MIN_ROWS_FOR_IMPORTANCE = 24
# The Lehmer generator MINSTD, whose products fit in 64 bits.
_MULTIPLIER, _MODULUS = 48271, 2**31 - 1


@register(
    "learn.splitter",
    output_count=Integer(1),
    random_state=Integers(1, minimum=1, below="_MODULUS"),
    importances=Floats(None, minimum=0),
    sample_indices=Scratch("SAMPLE_SIZE", dtype=np.int64),
    sample_labels=Scratch("SAMPLE_SIZE", dtype=np.int64),
    sample_values=Scratch(2, "SAMPLE_SIZE"),
    total_sums=Scratch("output_count"),
    right_sums=Scratch("output_count"),
)
class Splitter(Part):
    """Chooses the best of a few random splits by the reduction of squared error.

    For class indicators, that is the Gini criterion.

    Attributes:
        importances: The accumulated gain of each feature's splits.
    """

    def __init__(self) -> None:
        self.output_count, self.random_state = 1, np.array([20_270_107], np.int64)
        self.importances = np.zeros(0)
        self.sample_indices = np.zeros(SAMPLE_SIZE, np.int64)
        self.sample_labels = np.zeros(SAMPLE_SIZE, np.int64)
        self.sample_values = np.zeros((2, SAMPLE_SIZE))
        self.total_sums, self.right_sums = np.zeros(1), np.zeros(1)

    def resize(self, feature_count: int, output_count: int) -> None:
        self.output_count = output_count
        added = np.zeros(feature_count - len(self.importances))
        self.importances = np.append(self.importances, added)
        self.total_sums, self.right_sums = np.zeros(output_count), np.zeros(output_count)

    def draw_uniform(self) -> float:
        """Return a random number in (0, 1)."""
        self.random_state[0] = self.random_state[0] * _MULTIPLIER % _MODULUS
        return self.random_state[0] * (1.0 / _MODULUS)

    def draw_index(self, count: int) -> int:
        return int(self.draw_uniform() * count)

    @noinline
    def find_split(self, window: RowWindow, rows: Array, value_index: int) -> tuple[int, float]:
        """Return the feature and threshold that split `rows`, or feature -1 if none does.

        `value_index` selects the window's values. Only with index 1 can the last target be used.
        """
        count = min(len(rows), SAMPLE_SIZE)
        total_weight, impurity = self.load_sample(window, rows, count, value_index)
        indices, labels = self.sample_indices, self.sample_labels
        weights, values = self.sample_values[0], self.sample_values[1]
        totals, sums = self.total_sums, self.right_sums
        feature_count = len(window.features)
        if self.output_count == 1:
            trial_count = max(3, min(feature_count // 2, 10))
        else:
            trial_count = int(math.sqrt(feature_count)) + 1
        trial_count = min(trial_count, 1 + count // 2)  # A tiny node has few distinct splits.
        first_feature = 0 if value_index or feature_count == 1 else 1
        best_feature, best_threshold, best_score, scored_count = -1, 0.0, -1.0, 0
        for _ in range(4 * trial_count):
            feature = first_feature + self.draw_index(feature_count - first_feature)
            column, is_categorical = window.features[feature], window.is_categorical[feature]
            first = self.draw_index(count)
            threshold = column[indices[first]]
            if not is_categorical:
                second = self.draw_index(count - 1)
                other = column[indices[second + (second >= first)]]
                threshold += self.draw_uniform() * (other - threshold)
            for k in range(len(sums)):
                sums[k] = 0.0
            right_weight, right_count = 0.0, 0
            for i in range(count):
                is_right = goes_right(column[indices[i] & INDEX_MASK], threshold, is_categorical)
                sums[labels[i] & INDEX_MASK] += is_right * values[i]
                right_weight += is_right * weights[i]
                right_count += is_right
            if right_count == 0 or right_count == count:
                continue
            left_squares, right_squares = 0.0, 0.0
            for i in range(min(count, len(sums))):
                # Summing over the rows is cheaper where they are fewer than the classes.
                k = labels[i] if count < len(sums) else i
                share = values[i] / totals[k] if count < len(sums) else 1.0
                left_squares += share * (totals[k] - sums[k]) ** 2
                right_squares += share * sums[k] ** 2
            score = left_squares / (total_weight - right_weight) + right_squares / right_weight
            if score > best_score * (1.0 + 1e-9):  # Rounding must not break ties.
                best_feature, best_threshold, best_score = feature, threshold, score
            scored_count += 1
            if scored_count == trial_count:
                break
        if best_feature >= 0 and count >= _MIN_ROWS_FOR_IMPORTANCE and impurity > 0.0:
            self.add_importance(best_feature, best_score, total_weight, impurity, count, len(rows))
        return best_feature, best_threshold

    def load_sample(
        self, window: RowWindow, rows: Array, count: int, value_index: int
    ) -> tuple[float, float]:
        """Gather `count` evenly spaced rows. Return their weight and their sum of squares."""
        for k in range(len(self.total_sums)):
            self.total_sums[k] = 0.0
        values, step = window.values[value_index], len(rows) / count
        # Centring regression targets avoids cancellation in the scores.
        offset = values[window.get_index(rows[0])] if self.output_count == 1 else 0.0
        total_weight, squares = 0.0, 0.0
        for i in range(count):
            index = window.get_index(rows[int(i * step)])
            label, weight = window.labels[index], window.weights[index]
            value = values[index] - offset
            self.sample_indices[i], self.sample_labels[i] = index, label
            self.sample_values[0, i], self.sample_values[1, i] = weight, weight * value
            self.total_sums[label] += weight * value
            total_weight += weight
            squares += weight * value * value
        return total_weight, squares

    def add_importance(
        self, feature: int, score: float, weight: float, squares: float, count: int, row_count: int
    ) -> None:
        """Credit `feature` with the fraction of the error that it explains beyond chance."""
        unsplit_score = 0.0
        for k in range(len(self.total_sums)):
            unsplit_score += self.total_sums[k] ** 2 / weight
        if squares - unsplit_score > 1e-9 * squares:
            explained = (score - unsplit_score) / (squares - unsplit_score)
            self.importances[feature] += row_count * max(explained - 3.0 / count, 0.0)


def goes_right(value: float, threshold: float, is_categorical: bool) -> bool:
    return (is_categorical & (value == threshold)) | ((not is_categorical) & (value > threshold))
