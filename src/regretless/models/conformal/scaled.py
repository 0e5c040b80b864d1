"""The default calibrator: quantiles of errors scaled by a forecast of their size."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import inline, noinline
from regretless.models.conformal.base import (
    MAX_DELAY,
    MAX_MEAN_DELAY,
    MEAN_DELAY,
    Calibrator,
    PointRow,
)
from regretless.models.kalman import update_kalman
from regretless.models.resizing import extend_axis
from regretless.state import register
from regretless.state.fields import Boolean, Floats, Integer, Scratch
from regretless.vectors import clip, divide_or_zero, dot, scale

FEATURE_COUNT = 12
# A record holds the forecast size of the error, the unit of that forecast, and its features.
_SIZE, _UNIT, _FEATURES = range(3)
# A series has a count, four moving averages of the absolute error, the last absolute error, and
# moving averages of the spread, the move, the target and the target's deviation.
_COUNT, _ERRORS, _LAST_ERROR, _SPREAD, _MOVE, _TARGET, _DEVIATION = 0, 1, 5, 6, 7, 8, 9
_SERIES_SIZE = 10
#: The rates of those four averages, for each origin. The third is the unit.
_ERROR_RATES = np.array([0.5, 0.15, 0.04, 0.01])
# A cell has a count, a fast and a slow average of the absolute error, and its last target.
_FAST_ERROR, _SLOW_ERROR, _LAST_TARGET, _CELL_SIZE = 1, 2, 3, 4
#: A series gets finite bounds only after this many targets.
MIN_SERIES_COUNT = 4
# Scaled errors are counted in bins that are even in asinh(2 z), which covers |z| <= 100.
_BIN_COUNT, _BIN_LIMIT = 160, 6.0
_BIN_WIDTH = 2.0 * _BIN_LIMIT / _BIN_COUNT
# A histogram's total weight, the weight of its next error, and its number of errors.
_TOTAL, _NEXT_WEIGHT, _ERROR_COUNT = range(3)
#: With theta = GAIN * excess misses / sqrt(mean delay), a bound moves out by a share of
#: theta / (1 - theta / MAX_THETA). It is infinite from MAX_THETA on.
GAIN, MIN_THETA, MAX_THETA = 0.0125, -0.3, 1.0


@register(
    "conformal.scaled_calibrator",
    period=Integer(1),
    is_distance=Boolean(),
    includes_centre=Floats("dim"),
    series=Floats(None, "_SERIES_SIZE"),
    cells=Floats("len(series)", None, "_CELL_SIZE"),
    histograms=Floats("len(counters)", "_BIN_COUNT"),
    histogram_totals=Floats("len(counters)", 3),
    excess_misses=Floats("len(counters)", "dim"),
    weights=Floats("len(counters)", "FEATURE_COUNT"),
    covariances=Floats("len(counters)", "FEATURE_COUNT", "FEATURE_COUNT"),
    prior=Floats("FEATURE_COUNT"),
    gain=Scratch("FEATURE_COUNT"),
)
class ScaledCalibrator(Calibrator):
    """Forecasts the size of each error, and tracks the quantiles of errors divided by that size.

    A Kalman filter regresses the log size on the series' recent errors, the cell's errors, the
    hinted spread and the forecast's move. A discounted histogram of scaled errors gives each
    quantile. Each bound is then widened or narrowed by its excess misses so far, and is infinite
    if they are too many, which limits the misses on every sequence.

    Args:
        levels: The quantile levels, in increasing order.
        includes_centre: 1 for each level that is an end of an interval around the point forecast.
        period: The number of rows that one series has at each origin.
        is_distance: Whether targets are distances from the forecast, and so never below it.
    """

    def __init__(
        self, levels: Array, includes_centre: Array, period: int = 1, is_distance: bool = False
    ) -> None:
        super().__init__(levels)
        self.includes_centre, self.period, self.is_distance = includes_centre, period, is_distance
        self.series, self.cells = np.zeros((0, _SERIES_SIZE)), np.zeros((0, 0, _CELL_SIZE))
        self.counters, self.excess_misses = np.zeros((0, 4)), np.zeros((0, len(levels)))
        self.histograms, self.histogram_totals = np.zeros((0, _BIN_COUNT)), np.zeros((0, 3))
        self.weights = np.zeros((0, FEATURE_COUNT))
        self.covariances = np.zeros((0, FEATURE_COUNT, FEATURE_COUNT))
        self.prior, self.gain = np.full(FEATURE_COUNT, 0.02), np.zeros(FEATURE_COUNT)
        self.resize(1, 1, 1)

    def get_record_size(self) -> int:
        return _FEATURES + FEATURE_COUNT

    def get_index_limits(self) -> tuple[float, float, float]:
        return len(self.series), self.cells.shape[1], len(self.counters)

    def resize(self, series_count: int, cell_count: int, group_count: int) -> None:
        """Prepare for rounds with indices below these counts."""
        self.series = extend_axis(self.series, 0, series_count)
        self.cells = extend_axis(extend_axis(self.cells, 0, series_count), 1, cell_count)
        added = slice(len(self.counters), None)
        names = ("counters", "histograms", "histogram_totals", "excess_misses")
        for name in (*names, "weights", "covariances"):
            setattr(self, name, extend_axis(getattr(self, name), 0, group_count))
        self.histogram_totals[added, _NEXT_WEIGHT] = 1.0
        self.covariances[added] = np.diag(self.prior)

    def get_excess_limit(self, miss_rate: float, tail_count: int) -> float:
        limits = MAX_THETA / GAIN * np.sqrt(self.counters[:, MAX_MEAN_DELAY])
        return tail_count * float((limits + self.counters[:, MAX_DELAY]).sum())

    def is_upper(self, q: int) -> bool:
        return self.is_distance or self.levels[q] >= 0.5

    def get_tail(self, q: int) -> float:
        """Return the share of targets that should lie beyond quantile q."""
        return 1.0 - self.levels[q] if self.is_upper(q) else self.levels[q]

    def write_offsets(self, context: PointRow, offsets: Array, record: Array) -> None:
        group, count = context[4], self.series[context[2], _COUNT]
        record[_SIZE] = record[_UNIT] = math.nan
        if count >= MIN_SERIES_COUNT:
            record[_UNIT] = self.series[context[2], _ERRORS + 2]
            self.write_features(context, record[_UNIT], record[_FEATURES:])
            # The mean of a few errors may be small by chance.
            record[_UNIT] *= 1.0 + 2.0 / count
            record[_SIZE] = self.forecast_size(group, record)
        gain = GAIN / math.sqrt(max(self.counters[group, MEAN_DELAY], 1.0))
        for q in range(self.dim):
            sign = 1.0 if self.is_upper(q) else -1.0
            theta = gain * self.excess_misses[group, q]
            bound = self.find_tail_quantile(group, self.get_tail(q), sign)
            is_unknown = bound == math.inf or math.isnan(record[_SIZE])
            if is_unknown and self.levels[q] == 0.5 and not self.is_distance:
                offsets[q] = 0.0
            elif is_unknown or theta >= MAX_THETA:
                offsets[q] = sign * math.inf
            else:
                bound += max(abs(bound), 1.0) * theta / (1.0 - theta / MAX_THETA)
                bound = max(bound, 0.0) if self.includes_centre[q] else bound
                offsets[q] = sign * bound * record[_SIZE]

    @noinline
    def write_features(self, context: PointRow, unit: float, features: Array) -> None:
        centre, spread, state = context[0], context[1], self.series[context[2]]
        cell = self.cells[context[2], context[3]]
        features[0] = 1.0
        features[1] = _compute_feature(state[_ERRORS], unit)
        features[2] = _compute_feature(state[_ERRORS + 1], unit)
        features[3] = _compute_feature(state[_ERRORS + 3], unit)
        features[4] = _compute_feature(state[_LAST_ERROR], unit)
        features[5] = features[6] = features[7] = 0.0
        if cell[_COUNT]:
            features[5] = _compute_feature(cell[_FAST_ERROR], unit)
            features[6] = _compute_feature(cell[_SLOW_ERROR], unit)
            features[7] = _compute_feature(abs(centre - cell[_LAST_TARGET]), state[_MOVE])
        features[8] = 0.0 if math.isnan(spread) else _compute_feature(spread, state[_SPREAD])
        offset, deviation = centre - state[_TARGET], state[_DEVIATION] + unit
        features[9] = _compute_feature(abs(offset), deviation)
        features[10] = 0.5 * clip(divide_or_zero(offset, deviation), -3.0, 3.0)
        # The prior size follows the recent errors and the spread.
        features[11] = 0.5 * features[2] + 0.4 * features[8] + 0.3 * features[6]

    def forecast_size(self, group: int, record: Array) -> float:
        features = record[_FEATURES:]
        log_ratio = features[FEATURE_COUNT - 1] + dot(self.weights[group], features)
        return record[_UNIT] * math.exp(clip(log_ratio, -3.0, 3.0))

    @noinline
    def find_tail_quantile(self, group: int, tail: float, sign: float) -> float:
        """Return the bound on `sign` times a scaled error that has probability `tail` beyond it."""
        histogram, totals = self.histograms[group], self.histogram_totals[group]
        count = totals[_ERROR_COUNT]
        if tail * (count + 1.0) < 1.0 - 1e-9:
            return math.inf
        # Few errors cannot show skewness, so the two tails are pooled at first.
        mirrored = 0.0 if self.is_distance else 150.0 / (count + 300.0)
        remaining = totals[_TOTAL] * (tail * (count + 1.0) - 0.5) / count
        for i in range(_BIN_COUNT):
            outer, inner = histogram[_BIN_COUNT - 1 - i], histogram[i]
            own, other = (outer, inner) if sign > 0.0 else (inner, outer)
            weight = own + mirrored * (other - own)
            if weight >= remaining:
                return 0.5 * math.sinh(_BIN_LIMIT - _BIN_WIDTH * (i + remaining / weight))
            remaining -= weight
        return 0.0

    def learn_target(
        self, context: PointRow, quantiles: Array, record: Array, target: float
    ) -> None:
        group, error = context[4], target - context[0]
        delay = math.sqrt(self.counters[group, MEAN_DELAY])
        for q in range(self.dim):
            tail = self.get_tail(q)
            is_miss = self.is_miss(q, quantiles[q], target)
            excess = self.excess_misses[group, q]
            # An infinite bound earns no credit, so a warm-up does not narrow later intervals.
            floor = min(excess, 0.0) if math.isinf(quantiles[q]) else MIN_THETA * delay / GAIN
            self.excess_misses[group, q] = max(excess + is_miss - tail, floor)
        if not math.isnan(record[_SIZE]):
            self.add_scaled_error(group, error, record[_SIZE], delay * delay)
        if record[_SIZE] > 0.0:
            # A step of gamma regression. Errors that arrive together are alike, so count for less.
            ratio = min(abs(error) / self.forecast_size(group, record), 12.0)
            update_kalman(
                len(self.prior),
                self.prior,
                self.weights[group],
                self.covariances[group],
                self.gain,
                1e-4 / (delay * delay),
                record[_FEATURES:],
                (1.0 - ratio) / delay,
                1.0 / delay,
            )
        self.update_averages(context, abs(error), target)

    def add_scaled_error(self, group: int, error: float, size: float, delay: float) -> None:
        histogram, totals = self.histograms[group], self.histogram_totals[group]
        scaled = error / size if abs(error) < 1e3 * size else 1e3 * np.sign(error)
        position = (math.asinh(2.0 * scaled) + _BIN_LIMIT) / _BIN_WIDTH
        histogram[int(clip(position, 0.0, _BIN_COUNT - 1.0))] += totals[_NEXT_WEIGHT]
        totals[_TOTAL] += totals[_NEXT_WEIGHT]
        totals[_ERROR_COUNT] += 1.0
        # Growing weights discount the earlier errors.
        totals[_NEXT_WEIGHT] *= 1.0 + 1.0 / max(2000.0, 160.0 * delay)
        if totals[_NEXT_WEIGHT] > 1e6:
            scale(histogram, 1e-6)
            scale(totals[:_ERROR_COUNT], 1e-6)

    @noinline
    def update_averages(self, context: PointRow, error: float, target: float) -> None:
        state, cell = self.series[context[2]], self.cells[context[2], context[3]]
        state[_COUNT] += 1.0
        first_rate, unit = 1.0 / state[_COUNT], state[_ERRORS + 2]
        error = min(error, 10.0 * unit) if unit and state[_COUNT] > MIN_SERIES_COUNT else error
        for i in range(len(_ERROR_RATES)):
            rate = max(_ERROR_RATES[i] / self.period, first_rate)
            state[_ERRORS + i] += rate * (error - state[_ERRORS + i])
        rate, state[_LAST_ERROR] = max(_ERROR_RATES[2] / self.period, first_rate), error
        if not math.isnan(context[1]):
            state[_SPREAD] += (rate if state[_SPREAD] else 1.0) * (context[1] - state[_SPREAD])
        if cell[_COUNT]:
            move = abs(context[0] - cell[_LAST_TARGET])
            state[_MOVE] += (rate if state[_MOVE] else 1.0) * (move - state[_MOVE])
        state[_TARGET] += rate * (target - state[_TARGET])
        state[_DEVIATION] += rate * (abs(target - state[_TARGET]) - state[_DEVIATION])
        cell[_COUNT] += 1.0
        cell[_FAST_ERROR] += max(0.2, 1.0 / cell[_COUNT]) * (error - cell[_FAST_ERROR])
        cell[_SLOW_ERROR] += max(0.03, 1.0 / cell[_COUNT]) * (error - cell[_SLOW_ERROR])
        cell[_LAST_TARGET] = target


@inline
def _compute_feature(value: float, reference: float) -> float:
    """Return about log(value / reference), but finite at zero; 0 if the reference is zero."""
    return math.log(0.25 + 0.75 * min(divide_or_zero(value, reference), 1e3)) if reference else 0.0
