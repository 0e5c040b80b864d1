"""Multinomial logistic regression by a Kalman filter with a diagonal covariance."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, noinline
from regretless.models.kalman import MAX_MAGNITUDE
from regretless.models.learn.examples import Example, pad_array
from regretless.models.learn.standardizer import (
    SAMPLING_INTERVAL,
    Standardizer,
    can_convert_weights,
    scale_sparse_value,
    update_magnitude,
)
from regretless.state import register
from regretless.state.fields import Floats, Instance, Integer, Integers, Scratch
from regretless.vectors import copy, exp_nonpositive, fill

PRIOR_VARIANCE, DRIFT_RATE, SCORE_LIMIT = 1.0, 1e-5, 4.0
WEIGHTS, VARIANCES = range(2)
MAGNITUDE, COUNT = range(2)


@register(
    "learn.softmax_model",
    class_count=Integer(),
    standardizer=Instance(Standardizer),
    dense=Floats("standardizer.width + 1", 2, "class_count"),
    sparse=Floats(None, 2, "class_count"),
    sparse_scales=Floats("len(sparse)", 2),
    round_count=Integers(1, minimum=0),
    row=Scratch("standardizer.width"),
    scores=Scratch("standardizer.width + 1"),
    margins=Scratch(2, "class_count"),
    steps=Scratch(2, "class_count"),
    probabilities=Scratch("class_count"),
)
class SoftmaxModel(Part):
    """A weight and a variance for each feature and class.

    Attributes:
        dense: Those of each numeric column, and last of the intercept.
        sparse, sparse_scales: Those of each sparse feature, and its mean magnitude and count.
        margins: The mean and the variance of each class's margin, for the loaded row.
        steps: The step size and the variance reduction of each class.
    """

    def __init__(self) -> None:
        self.class_count, self.standardizer = 0, Standardizer()
        self.dense, self.sparse = np.zeros((1, 2, 0)), np.zeros((0, 2, 0))
        self.sparse_scales, self.round_count = np.zeros((0, 2)), np.zeros(1, np.int64)
        self.resize(0, 0, 0)

    def resize(self, column_count: int, slot_count: int, class_count: int) -> None:
        """Append columns, sparse features and classes, up to these counts."""
        columns = _pad_parameters(self.dense[:-1], column_count, class_count)
        self.dense = np.concatenate([columns, _pad_parameters(self.dense[-1:], 1, class_count)])
        self.sparse = _pad_parameters(self.sparse, slot_count, class_count)
        self.sparse_scales = pad_array(self.sparse_scales, (slot_count, 2))
        self.class_count = class_count
        self.standardizer.resize(column_count)
        self.row, self.scores = np.zeros(column_count), np.zeros(column_count + 1)
        self.margins, self.steps = np.zeros((2, class_count)), np.zeros((2, class_count))
        self.probabilities = np.zeros(class_count)

    @noinline
    def load_row(self, example: Example, is_active: Array) -> bool:
        """Compute `probabilities` of the active classes. Return False if a value is too large."""
        copy(example.dense, self.row)
        invalid_count = self.standardizer.standardize(self.row, SCORE_LIMIT, self.scores[:-1])
        self.scores[len(self.row)] = 1.0
        fill(self.margins.reshape(-1), 0.0)
        for j in range(len(self.scores)):
            self.add_feature(self.dense[j], self.scores[j])
        for i in range(len(example.slots)):
            slot, value = example.slots[i], example.values[i]
            invalid_count += not abs(value) <= MAX_MAGNITUDE
            score = scale_sparse_value(value, self.sparse_scales[slot, MAGNITUDE], SCORE_LIMIT)
            self.add_feature(self.sparse[slot], score)
        largest, total = -math.inf, 0.0
        for k in range(self.class_count):
            largest = max(largest, self.margins[0, k]) if is_active[k] else largest
        for k in range(self.class_count):
            odds = exp_nonpositive(min(self.margins[0, k] - largest, 0.0))
            self.probabilities[k] = odds if is_active[k] else 0.0
            total += self.probabilities[k]
        for k in range(self.class_count):
            self.probabilities[k] /= max(total, 1.0)
        return invalid_count == 0

    def add_feature(self, parameters: Array, score: float) -> None:
        for k in range(self.class_count):
            self.margins[0, k] += parameters[WEIGHTS, k] * score
            self.margins[1, k] += parameters[VARIANCES, k] * score * score

    @noinline
    def update(self, example: Example, label: int, weight: float) -> None:
        """Learn the label of the loaded row. Only the sparse features of `example` are read."""
        for k in range(self.class_count):
            probability, is_label = self.probabilities[k], k == label
            curvature = weight * probability * (1.0 - probability)
            # The floor limits the step after a confident mistake.
            floor = 0.1 * weight if is_label else 0.0
            damping = 1.0 / (1.0 + max(curvature, floor) * self.margins[1, k])
            self.steps[0, k] = weight * (is_label - probability) * damping
            self.steps[1, k] = curvature * damping
        for j in range(len(self.scores)):
            self.update_feature(self.dense[j], self.scores[j])
        for i in range(len(example.slots)):
            scale, value = self.sparse_scales[example.slots[i]], example.values[i]
            score = scale_sparse_value(value, scale[MAGNITUDE], SCORE_LIMIT)
            self.update_feature(self.sparse[example.slots[i]], score)
            if value:
                scale[COUNT] += 1.0
                scale[MAGNITUDE] = update_magnitude(scale[MAGNITUDE], scale[COUNT], value, score)
        self.round_count[0] += 1
        is_sampled = self.round_count[0] % SAMPLING_INTERVAL == 0
        if is_sampled or self.standardizer.needs_observation(self.row):
            self.update_standardization()

    def update_feature(self, parameters: Array, score: float) -> None:
        for k in range(self.class_count):
            variance = parameters[VARIANCES, k]
            gain, recovery = variance * score, DRIFT_RATE * (PRIOR_VARIANCE - variance)
            parameters[WEIGHTS, k] += self.steps[0, k] * gain
            parameters[VARIANCES, k] += recovery - self.steps[1, k] * gain * gain

    def update_standardization(self) -> None:
        """Observe the loaded row, and convert the weights of each column whose scale changes."""
        self.standardizer.observe(self.row)
        intercepts = self.dense[len(self.row), WEIGHTS]
        for j in range(len(self.row)):
            if self.standardizer.is_outdated(j):
                was_stable = self.standardizer.ages[j] > 20.0
                factor, shift = self.standardizer.update_transformation(j)
                parameters = self.dense[j]
                for k in range(self.class_count):
                    if not can_convert_weights(factor, shift):
                        parameters[WEIGHTS, k], parameters[VARIANCES, k] = 0.0, PRIOR_VARIANCE
                    elif was_stable:
                        intercepts[k] += shift * parameters[WEIGHTS, k]
                        parameters[WEIGHTS, k] *= factor


def _pad_parameters(parameters: Array, feature_count: int, class_count: int) -> Array:
    if parameters.shape == (feature_count, 2, class_count):
        return parameters
    padded = np.zeros((feature_count, 2, class_count))
    padded[:, VARIANCES] = PRIOR_VARIANCE
    padded[: len(parameters), :, : parameters.shape[2]] = parameters
    return padded
