"""The default blend of one series that is forecast in blocks, such as a day of hourly prices."""

import math

import numpy as np

from regretless.arrays import Array, allocate_zeros
from regretless.engine import Hint, Loss
from regretless.jit import noinline
from regretless.models.blend.auto import (
    BASE,
    ERROR_SCALE,
    LONG_RANGE_SHARE,
    MAX_DEVIATION_COUNT,
    RECORDS,
    AutoBlender,
)
from regretless.models.blend.blenders import (
    LAST_TARGET,
    MEAN,
    PREDICTION,
    ForecastCombiner,
    ForecastRow,
)
from regretless.models.kalman import ExponentialWeights, Kalman, get_rounding_floor
from regretless.state import register
from regretless.state.fields import Floats, Instance, Scratch
from regretless.vectors import clip, copy, sum_entries

SUMMARY_COUNT = 11
# The ticket holds the regression's forecast, its summaries, and then the default blend's ticket.
_REGRESSION, _SUMMARIES = LAST_TARGET + 1, LAST_TARGET + 2
_INNER = _SUMMARIES + SUMMARY_COUNT
# For each position in a block: the number of targets, the last two errors of the mean, their
# moving average, the last target and the targets' moving average.
_COUNT, _LAST_ERROR, _PREVIOUS_ERROR, _MEAN_ERROR, _LAST_TARGET, _MEAN_TARGET = range(6)
#: Features are clipped to this many error scales, and the experts' spread to ten times as many.
_FEATURE_LIMIT = 5.0


@register(
    "blend.block_blender",
    blender=Instance(AutoBlender, expert_count="expert_count"),
    regression=Instance(Kalman, size="SUMMARY_COUNT + min(expert_count, MAX_DEVIATION_COUNT)"),
    mixture=Instance(ExponentialWeights),
    positions=Floats(None, 6),
    mean_target=Floats(1),
    features=Scratch("SUMMARY_COUNT + MAX_DEVIATION_COUNT"),
    pair=Scratch(2),
    invariants=("dim == 1 and len(positions) and len(mixture.scores) == 2",),
)
class BlockBlender(ForecastCombiner):
    """Mixes the default blend with a slow regression of the mean's error on the block's pattern.

    The regression sees the errors and targets at the same position in earlier blocks, the latest
    error, the experts' deviations from their mean, and their spread. It is for the squared loss.
    """

    def __init__(self, blender: AutoBlender, block: int) -> None:
        self.blender = blender
        super().__init__(blender.expert_count)
        self.regression = Kalman(np.full(SUMMARY_COUNT, 0.08 / block), 3e-4 / block)
        self.mixture = ExponentialWeights([0.3, 0.7], block)
        self.positions, self.mean_target = np.zeros((block, 6)), np.zeros(1)
        self.features, self.pair = allocate_zeros(SUMMARY_COUNT + MAX_DEVIATION_COUNT), np.zeros(2)
        self._extend_regression()

    def get_weight_offset(self) -> int:
        return _INNER + self.blender.weight_offset

    def get_weighted_sum_column(self) -> int:
        return _INNER + self.blender.get_weighted_sum_column()

    def get_excluded_count_column(self) -> int | None:
        return _INNER + self.blender.get_excluded_count_column()

    def get_next_row(self) -> tuple[int, Array]:
        return self.blender.get_next_row()

    def resize_groups(self, series_count: int, horizon_count: int) -> None:
        if self.blender.uses_previous_hint != self.uses_previous_hint:
            self.blender.uses_previous_hint = self.uses_previous_hint

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        self.blender.reindex(order)
        self._extend_regression()

    def _extend_regression(self) -> None:
        size = SUMMARY_COUNT + min(self.expert_count, MAX_DEVIATION_COUNT)
        self.regression.extend(np.full(size - self.regression.size, self.regression.prior[0]))

    def decide(self, context: ForecastRow, hint: Hint, ticket: Array) -> None:
        inner = ticket[_INNER:]
        self.blender.decide(context, hint, inner)
        copy(inner, ticket[:_REGRESSION])
        ticket[_REGRESSION], record = math.nan, inner[RECORDS:]
        # The scale is zero before the first target, and where the experts disagree unusually.
        if record[ERROR_SCALE] > 0.0:
            self.write_summaries(context[2], record[BASE], record[ERROR_SCALE], ticket[_SUMMARIES:])
            correction = self.regression.forecast(self.get_features(context[0], ticket))
            lower_bound = self.blender.lower_bound[0] if record[BASE] >= 0.0 else -math.inf
            ticket[_REGRESSION] = max(record[BASE] + record[ERROR_SCALE] * correction, lower_bound)
            self.mixture.write_weights(self.pair)
            share = self.pair[1] * (1.0 - inner[LONG_RANGE_SHARE])
            ticket[PREDICTION] += share * (ticket[_REGRESSION] - ticket[PREDICTION])

    @noinline
    def write_summaries(self, step: int, mean: float, scale: float, out: Array) -> None:
        """Write the summaries but the last, the spread, in units of the mean's error scale."""
        position, errors = self.positions[step % len(self.positions)], self.blender.errors[0]
        age = min(step - self.blender.latest[1] - 1.0, 200.0)
        has_history = 1.0 * (position[_COUNT] > 0.0)
        out[0] = 0.5 * scale
        out[1] = 0.5 * 0.7**age * (self.blender.latest[0] - mean)
        out[2], out[3] = 0.8**age * errors.recent[0], errors.recent[1]
        out[4], out[5] = position[_LAST_ERROR], position[_PREVIOUS_ERROR]
        out[6] = 2.0 * position[_MEAN_ERROR]
        out[7] = 0.3 * has_history * (position[_LAST_TARGET] - mean)
        out[8] = 0.3 * has_history * (position[_MEAN_TARGET] - mean)
        out[9] = 0.3 * has_history * (position[_MEAN_TARGET] - self.mean_target[0])
        for i in range(SUMMARY_COUNT - 1):
            out[i] = clip(out[i] / scale, -_FEATURE_LIMIT, _FEATURE_LIMIT)

    @noinline
    def get_features(self, forecasts: Array, ticket: Array) -> Array:
        """Return the summaries, the spread, and the deviations of the experts that are included."""
        inner, features = ticket[_INNER:], self.features[: self.regression.size]
        values, awake, count = self.blender.mask.load_forecasts(forecasts)
        awake = self.blender.exclude_outliers(values, awake, inner)
        count, squares = sum_entries(awake) if len(awake) else count, 0.0
        copy(ticket[_SUMMARIES:], features[: SUMMARY_COUNT - 1])
        factor = math.sqrt(min(4.0 / count, 1.0))  # Many experts move together.
        for i in range(len(values)):
            deviation = (values[i] - inner[RECORDS + BASE]) / inner[RECORDS + ERROR_SCALE]
            deviation = deviation if not len(awake) or awake[i] else 0.0
            squares += min(deviation * deviation, 1e100)
            if i < MAX_DEVIATION_COUNT:
                features[SUMMARY_COUNT + i] = clip(
                    factor * deviation, -_FEATURE_LIMIT, _FEATURE_LIMIT
                )
        features[SUMMARY_COUNT - 1] = min(math.sqrt(squares / count), 10.0 * _FEATURE_LIMIT)
        return features

    def learn(self, context: ForecastRow, ticket: Array, loss: Loss) -> None:
        inner, target = ticket[_INNER:], loss.stream.targets[loss.t]
        error, scale = target - inner[RECORDS + BASE], inner[RECORDS + ERROR_SCALE]
        if not math.isnan(ticket[_REGRESSION]):
            self.pair[0] = (inner[PREDICTION] - target) ** 2
            self.pair[1] = (ticket[_REGRESSION] - target) ** 2
            own_loss = (ticket[PREDICTION] - target) ** 2
            self.mixture.update(own_loss, self.pair, get_rounding_floor(target) ** 2)
            features = self.get_features(context[0], ticket)
            residual = self.regression.forecast(features) - error / scale
            weight = _FEATURE_LIMIT / max(abs(residual), _FEATURE_LIMIT)  # Huber's loss.
            self.regression.observe(features, weight * residual, weight)
        if not math.isnan(ticket[MEAN]):
            self.update_position(context[2], error, scale, target)
        self.blender.learn(context, inner, loss)

    def update_position(self, step: int, error: float, scale: float, target: float) -> None:
        position = self.positions[step % len(self.positions)]
        position[_COUNT] += 1.0
        position[_PREVIOUS_ERROR], position[_LAST_ERROR] = position[_LAST_ERROR], error
        position[_MEAN_ERROR] += 0.05 * (
            clip(error, -3.0 * scale, 3.0 * scale) - position[_MEAN_ERROR]
        )
        change = max(0.15, 1.0 / position[_COUNT]) * (target - position[_MEAN_TARGET])
        position[_MEAN_TARGET], position[_LAST_TARGET] = position[_MEAN_TARGET] + change, target
        self.mean_target[0] += change / len(self.positions)
