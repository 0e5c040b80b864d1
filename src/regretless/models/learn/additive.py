"""Three additive models of the same features, each a Kalman filter with a diagonal covariance."""

import math

import numpy as np

from regretless.arrays import Array, allocate_zeros
from regretless.jit import Part, elementwise, noinline
from regretless.models.kalman import MAX_MAGNITUDE, Kalman
from regretless.models.learn.examples import Example, pad_array
from regretless.models.learn.standardizer import (
    SAMPLING_INTERVAL,
    Standardizer,
    can_convert_weights,
    scale_sparse_value,
    update_magnitude,
)
from regretless.models.learn.weight_history import WeightHistory
from regretless.state import register
from regretless.state.fields import Floats, Instance, Integer, Integers, Real, Scratch
from regretless.vectors import clip, copy, dot, fill

# The spline model has a narrow prior and piecewise linear terms, the linear model has a wide
# prior, and the drift model forgets quickly.
MODEL_COUNT = 3
SPLINE_MODEL, LINEAR_MODEL, DRIFT_MODEL = range(MODEL_COUNT)
DENSE_PRIORS, SPARSE_PRIORS = (0.1, 0.5, 1.0), (0.15, 2.0, 2.0)
#: The fraction of the distance to its prior that a variance recovers in each round.
DRIFT_RATES = (1e-6, 1e-5, 0.03)
#: The features are the intercept, the two latest targets, and then the columns.
FIRST_COLUMN = 3
# The first features have a spline, with knots 0.2 standard deviations apart from -3 to 3. The
# last pair of knots stands for a missing value.
MAX_SPLINES, KNOT_COUNT, KNOT_PRIOR = 64 + FIRST_COLUMN, 34, 0.3
# A sparse feature fills one cache line: weights, variances, mean magnitude and count.
MAGNITUDE, COUNT = 2 * MODEL_COUNT, 2 * MODEL_COUNT + 1


def get_padded_width(feature_count: int) -> int:
    """Round up to a multiple of 16, so that loops over features run as whole vectors."""
    return -(-feature_count // 16) * 16


@register(
    "learn.additive_models",
    score_limit=Real(),
    column_count=Integer(),
    spline_count=Integer(equals="min(FIRST_COLUMN + column_count, MAX_SPLINES)"),
    knot_prior=Real(),
    round_count=Integers(1, minimum=0),
    weights=Floats("MODEL_COUNT", "get_padded_width(FIRST_COLUMN + column_count)"),
    variances=Floats("MODEL_COUNT", "weights.shape[1]"),
    priors=Floats("MODEL_COUNT", "weights.shape[1]"),
    knots=Floats("2 * KNOT_COUNT * spline_count"),
    sparse_features=Floats(None, "COUNT + 1"),
    standardizer=Instance(Standardizer, width="weights.shape[1]"),
    dense_history=Instance(WeightHistory),
    sparse_history=Instance(WeightHistory),
    margins=Scratch("MODEL_COUNT"),
    margin_variances=Scratch("MODEL_COUNT"),
    step_sizes=Scratch("MODEL_COUNT"),
    variance_reductions=Scratch("MODEL_COUNT"),
    row=Floats("weights.shape[1]"),
    scores=Scratch("weights.shape[1]"),
    knot_indices=Scratch("get_padded_width(spline_count)", dtype=np.int64),
    knot_fractions=Scratch("get_padded_width(spline_count)"),
    invariants=("dense_history.covers(round_count[0]) and sparse_history.covers(round_count[0])",),
)
class AdditiveModels(Part):
    """The models' weights, and their predictions for the row that was loaded last.

    A row costs its dense columns plus its sparse non-zeros.

    Args:
        score_limit: Z-scores are clipped to this magnitude.

    Attributes:
        row, scores: The raw and the standardised features.
        knots: The weight and variance of each knot of each spline, interleaved.
        margins, margin_variances: Each model's mean and variance for the row.
        step_sizes, variance_reductions: The arguments of `update`, one for each model.
    """

    def __init__(self, score_limit: float) -> None:
        self.score_limit, self.column_count = score_limit, 0
        self.spline_count, self.knot_prior = 0, KNOT_PRIOR
        self.round_count = np.zeros(1, np.int64)
        self.weights, self.variances, self.priors = np.zeros((3, MODEL_COUNT, 0))
        self.knots, self.sparse_features = np.zeros(0), np.zeros((0, COUNT + 1))
        self.standardizer = Standardizer()
        self.dense_history, self.sparse_history = WeightHistory(100), WeightHistory(512)
        self.margins, self.margin_variances = np.zeros(MODEL_COUNT), np.zeros(MODEL_COUNT)
        self.step_sizes, self.variance_reductions = np.zeros(MODEL_COUNT), np.zeros(MODEL_COUNT)
        self._resize_dense(0, 0)
        self.priors[:, 0] = self.variances[:, 0] = 1.0

    @property
    def input_shape(self) -> tuple[int, int]:
        """The number of dense columns and of sparse features."""
        return self.column_count, len(self.sparse_features)

    def resize(self, column_count: int, slot_count: int) -> None:
        """Append dense columns and sparse features, up to these counts."""
        if column_count > self.column_count:
            self._resize_dense(FIRST_COLUMN + self.column_count, column_count)
        if (added_count := slot_count - len(self.sparse_features)) > 0:
            added = np.tile([0.0] * MODEL_COUNT + [*SPARSE_PRIORS, 0.0, 0.0], (added_count, 1))
            self.sparse_features = np.vstack([self.sparse_features, added])
            self.sparse_history.resize(slot_count)

    def _resize_dense(self, first_new: int, column_count: int) -> None:
        self.column_count, feature_count = column_count, FIRST_COLUMN + column_count
        width = get_padded_width(feature_count)
        for name in ("weights", "variances", "priors"):
            setattr(self, name, pad_array(getattr(self, name), (MODEL_COUNT, width)))
        # The more columns there are, the smaller the expected effect of each.
        priors = np.array(DENSE_PRIORS)[:, None] * math.sqrt(10 / max(column_count, 10))
        added = slice(first_new, feature_count)
        self.priors[:, added] = self.variances[:, added] = priors
        old_spline_count, self.spline_count = self.spline_count, min(feature_count, MAX_SPLINES)
        self.knot_prior = KNOT_PRIOR * math.sqrt(10 / max(self.spline_count - FIRST_COLUMN, 10))
        added_knot_count = (self.spline_count - old_spline_count) * KNOT_COUNT
        self.knots = np.append(self.knots, np.tile([0.0, self.knot_prior], added_knot_count))
        self.standardizer.resize(width)
        self.dense_history.resize(column_count)
        self.row, self.scores = np.full(width, np.nan), allocate_zeros(width)
        self.knot_indices = np.zeros(get_padded_width(self.spline_count), np.int64)
        self.knot_fractions = allocate_zeros(len(self.knot_indices))

    def get_coefficients(self) -> tuple[Array, Array]:
        """Return the linear model's weights for the dense columns and for the sparse features."""
        dense = self.weights[LINEAR_MODEL, FIRST_COLUMN : FIRST_COLUMN + self.column_count]
        return dense, self.sparse_features[:, LINEAR_MODEL]

    @noinline
    def load_row(self, example: Example, lags: Array) -> bool:
        """Compute `margins` and `margin_variances`. Return False if a value is too large."""
        copy(lags, self.row[1:][: len(lags)])
        copy(example.dense, self.row[FIRST_COLUMN:][: len(example.dense)])
        invalid_count = self.standardizer.standardize(self.row, self.score_limit, self.scores)
        self.scores[0] = 1.0
        for k in range(MODEL_COUNT):
            moments = _compute_moments(self.scores, self.weights[k], self.variances[k])
            self.margins[k], self.margin_variances[k] = moments
        self.evaluate_splines()
        for i in range(len(example.slots)):
            feature, value = self.sparse_features[example.slots[i]], example.values[i]
            score = scale_sparse_value(value, feature[MAGNITUDE], self.score_limit)
            invalid_count += not abs(value) <= MAX_MAGNITUDE
            for k in range(MODEL_COUNT):
                self.margins[k] += feature[k] * score
                self.margin_variances[k] += feature[MODEL_COUNT + k] * score * score
        return invalid_count == 0

    def evaluate_splines(self) -> None:
        knots, margin, variance = self.knots, 0.0, 0.0
        for j in range(len(self.knot_indices)):
            position = 5.0 * clip(self.scores[j], -3.0, 3.0) + 15.0
            position = KNOT_COUNT - 2.0 if math.isnan(self.row[j]) else position
            left_knot = np.floor(position)
            self.knot_indices[j] = 2.0 * (j * KNOT_COUNT + left_knot)
            self.knot_fractions[j] = position - left_knot
        for j in range(self.spline_count):
            if self.standardizer.inverse_scales[j]:
                index, right = self.get_knot_index(j), self.knot_fractions[j]
                left = 1.0 - right
                margin += left * knots[index] + right * knots[index + 2]
                variance += left * left * knots[index + 1] + right * right * knots[index + 3]
        self.margins[SPLINE_MODEL] += margin
        self.margin_variances[SPLINE_MODEL] += variance

    def get_knot_index(self, j: int) -> int:
        # The mask changes no value, but lets the compiler omit its checks for negative indices.
        return self.knot_indices[j] & 0x7FFFFFFF

    @noinline
    def update(self, example: Example, joint_model: Kalman) -> None:
        """Learn from the row that was loaded last, and update the standardisation.

        With u = variance * score, a weight of model k increases by `step_sizes[k]` * u, and its
        variance decreases by `variance_reductions[k]` * u^2.

        Args:
            example: That row. Only its sparse features are read.
            joint_model: Another model of the first scores, which is rescaled along with these.
        """
        for k in range(MODEL_COUNT):
            weights, variances, priors = self.weights[k], self.variances[k], self.priors[k]
            step, shrinkage, drift = self.step_sizes[k], self.variance_reductions[k], DRIFT_RATES[k]
            _update_weights(self.scores, step, shrinkage, drift, priors, weights, variances)
        self.update_splines()
        for i in range(len(example.slots)):
            self.update_sparse_feature(self.sparse_features[example.slots[i]], example.values[i])
        self.round_count[0] += 1
        if self.dense_history.is_due(self.round_count[0]):
            dense, sparse = self.get_coefficients()
            self.dense_history.record(self.round_count[0], dense)
            self.sparse_history.record(self.round_count[0], sparse)
        is_sampled = self.round_count[0] % SAMPLING_INTERVAL == 0
        if is_sampled or self.standardizer.needs_observation(self.row):
            self.update_standardization(joint_model)

    def update_sparse_feature(self, feature: Array, value: float) -> None:
        score = scale_sparse_value(value, feature[MAGNITUDE], self.score_limit)
        for k in range(MODEL_COUNT):
            variance = feature[MODEL_COUNT + k]
            gain, recovery = variance * score, DRIFT_RATES[k] * (SPARSE_PRIORS[k] - variance)
            feature[k] += self.step_sizes[k] * gain
            feature[MODEL_COUNT + k] += recovery - self.variance_reductions[k] * gain * gain
        if value:
            feature[COUNT] += 1.0
            feature[MAGNITUDE] = update_magnitude(feature[MAGNITUDE], feature[COUNT], value, score)

    def update_splines(self) -> None:
        knots, drift = self.knots, DRIFT_RATES[SPLINE_MODEL]
        step, shrinkage = self.step_sizes[SPLINE_MODEL], self.variance_reductions[SPLINE_MODEL]
        for j in range(self.spline_count):
            if self.standardizer.inverse_scales[j]:
                left_index, right = self.get_knot_index(j), self.knot_fractions[j]
                for side in range(2):
                    index = left_index + 2 * side
                    variance = knots[index + 1]
                    gain = variance * (right if side else 1.0 - right)
                    knots[index] += step * gain
                    recovered = variance + drift * (self.knot_prior - variance)
                    knots[index + 1] = recovered - shrinkage * gain * gain

    def update_standardization(self, joint_model: Kalman) -> None:
        """Observe the loaded row, and convert the weights of each feature whose scale changes."""
        self.standardizer.observe(self.row)
        for j in range(1, FIRST_COLUMN + self.column_count):
            if self.standardizer.is_outdated(j):
                # Converting weights that were fitted to a short-lived scale would compound errors.
                was_stable = self.standardizer.ages[j] > 20.0
                factor, shift = self.standardizer.update_transformation(j)
                if not can_convert_weights(factor, shift):
                    self.reset_feature(j, joint_model)
                elif was_stable:
                    for k in range(MODEL_COUNT + (j < joint_model.size)):
                        weights = self.weights[k] if k < MODEL_COUNT else joint_model.weights
                        weights[0] += shift * weights[j]
                        weights[j] *= factor
                fill(self.get_spline(j)[1::2], self.knot_prior)

    def get_spline(self, j: int) -> Array:
        """Return the knots of feature j, which are empty if it has no spline."""
        return self.knots[2 * KNOT_COUNT * j : 2 * KNOT_COUNT * (j + 1)]

    @noinline
    def reset_feature(self, j: int, joint_model: Kalman) -> None:
        """Return the weights of feature j to their priors."""
        for k in range(MODEL_COUNT):
            self.weights[k, j], self.variances[k, j] = 0.0, self.priors[k, j]
        fill(self.get_spline(j)[::2], 0.0)
        fill(self.get_spline(j)[1::2], self.knot_prior)
        if j < joint_model.size:
            joint_model.reset_weight(j)

    @noinline
    def reset(self, joint_model: Kalman) -> None:
        """Return all weights to their priors, and discard the standardisation."""
        for j in range(FIRST_COLUMN + self.column_count):
            self.reset_feature(j, joint_model)
            self.standardizer.reset_column(j)
        fill(self.margins, 0.0)
        fill(self.scores, 0.0)
        for slot in range(len(self.sparse_features)):
            for k in range(MODEL_COUNT):
                self.sparse_features[slot, k] = 0.0
                self.sparse_features[slot, MODEL_COUNT + k] = SPARSE_PRIORS[k]


@elementwise
def _compute_moments(scores: Array, weights: Array, variances: Array) -> tuple[float, float]:
    variance = 0.0
    for j in range(len(scores)):
        variance += variances[j] * scores[j] * scores[j]
    return dot(scores, weights), variance


@elementwise
def _update_weights(
    scores: Array,
    step: float,
    shrinkage: float,
    drift: float,
    priors: Array,
    weights: Array,
    variances: Array,
) -> None:
    for j in range(len(scores)):
        gain = variances[j] * scores[j]
        weights[j] += step * gain
        variances[j] += drift * (priors[j] - variances[j]) - shrinkage * gain * gain
