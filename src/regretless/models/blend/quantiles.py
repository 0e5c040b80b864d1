"""Ensembles of quantile forecasts."""

import math
from statistics import NormalDist

import numpy as np

from regretless.arrays import Array
from regretless.engine import Hint, Loss
from regretless.jit import Part, large_model, noinline
from regretless.losses import Stream
from regretless.models.blend.blenders import ForecastRow
from regretless.models.blend.order_statistics import compute_median, sort_indices
from regretless.models.blend.pooled import PooledCombiner
from regretless.models.blend.skill import CELL, INCREMENT, POOLED, SERIES
from regretless.models.resizing import extend_axis
from regretless.state import register
from regretless.state.fields import Boolean, Derived, Floats, Integer, Scratch
from regretless.vectors import add, clip, fill, find_min, get_row, softmax, sum_entries

# Each candidate's scope and power of the skill, and its prior weight. They are the median, two
# weighted means and two weighted linear pools.
_SCOPES = np.array([POOLED, POOLED, CELL, POOLED, SERIES])
_POWERS = np.array([0.0, 6.0, 4.0, 4.0, 4.0])
_LOG_PRIORS = np.log([0.01, 0.43, 0.02, 0.52, 0.02])
_FIRST_POOL, CANDIDATE_COUNT = 3, len(_SCOPES)
#: In a candidate, a quantile counts as at most this many widths of the median forecast from it.
_MAX_DEVIATION = 5.0
# A ticket has a row of quantiles for the prediction, the mean, the linear pool and each candidate,
# and then the centre of the mixture before its shift.
PREDICTION_ROW, MEAN_ROW, POOL_ROW, MEDIAN_ROW = range(4)
_ROW_COUNT = MEDIAN_ROW + CANDIDATE_COUNT
#: The share of the point blend's sharpness with which the candidates are weighted.
_SHARPNESS = 0.1
#: The step and the decay of the log spread, and the gain of the shift, for each origin.
_SPREAD_RATE, _SPREAD_DECAY, _SHIFT_GAIN = 0.005, 0.97, 0.55
# A linear pool has at least this many points for each expert.
_MIN_GRID_SIZE = 23


def to_normal_scores(levels: Array) -> Array:
    """Return the standard normal quantile of each level."""
    return np.array([NormalDist().inv_cdf(level) for level in levels.tolist()])


@register(
    "blend.quantile_losses",
    targets=Floats(None),
    levels=Floats(None),
    dim=Integer(equals="len(levels)"),
)
class QuantileLosses(Stream):
    """Twice the mean pinball loss of a vector of quantiles: the weighted interval score."""

    shared_fields = ("levels",)

    def __init__(self, targets: Array, levels: Array) -> None:
        self.targets, self.levels, self.dim = targets, levels, len(levels)

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        for q in range(len(x)):
            gradient[q] = 2.0 * ((x[q] >= self.targets[t]) - self.levels[q]) / len(x)
        return compute_score(x, self.levels, self.targets[t])


def compute_score(quantiles: Array, levels: Array, target: float) -> float:
    """Return twice the mean pinball loss."""
    total = 0.0
    for q in range(len(levels)):
        total += ((quantiles[q] >= target) - levels[q]) * (quantiles[q] - target)
    return 2.0 * total / len(levels)


class LinearPool(Part):
    """The quantiles of a weighted mixture of the experts' distributions.

    Each distribution is a set of weighted points: its quantiles, and others that are interpolated
    between and beyond them, linearly in normal scores.
    """

    def __init__(self, levels: Array, expert_count: int) -> None:
        grid = levels
        while len(grid) < _MIN_GRID_SIZE:
            outer = [grid[0] / 3, 1 - (1 - grid[-1]) / 3]
            grid = np.sort(np.concatenate([grid, (grid[1:] + grid[:-1]) / 2, outer]))
        scores, grid_scores = to_normal_scores(levels), to_normal_scores(grid)
        self.segments = np.clip(np.searchsorted(scores, grid_scores) - 1, 0, len(levels) - 2)
        self.fractions = (grid_scores - scores[self.segments]) / np.diff(scores)[self.segments]
        self.masses = np.diff(np.concatenate([[0.0], (grid[1:] + grid[:-1]) / 2, [1.0]]))
        # A level is read at the centre of its point's mass, so one expert's pool is that expert.
        self.positions = (np.cumsum(self.masses) - self.masses / 2)[np.searchsorted(grid, levels)]
        self.points = np.zeros(expert_count * len(grid))
        self.order = np.zeros(len(self.points), np.int64)

    @noinline
    def sort_points(self, values: Array, experts: Array) -> None:
        """Create and sort the points of these experts."""
        size, count = len(self.masses), 0
        for g in range(size):
            for i in experts:
                lower = values[i * len(self.positions) + self.segments[g] :]
                self.points[i * size + g] = lower[0] + self.fractions[g] * (lower[1] - lower[0])
                self.order[count] = i * size + g
                count += 1
        sort_indices(self.points, self.order[:count])

    @noinline
    def write_quantiles(self, weights: Array, expert_count: int, quantiles: Array) -> None:
        """Write the mixture's quantiles, after `sort_points` for `expert_count` experts."""
        size, q = len(self.masses), 0
        cumulative, last_position, last_point = 0.0, 0.0, self.points[self.order[0]]
        for index in self.order[: expert_count * size]:
            mass, point = weights[index // size] * self.masses[index % size], self.points[index]
            if mass < 1e-6 * self.masses[index % size]:
                continue
            position = cumulative + 0.5 * mass
            while q < len(quantiles) and self.positions[q] <= position:
                fraction = (position - self.positions[q]) / (position - last_position)
                quantiles[q] = point - fraction * (point - last_point) if cumulative else point
                q += 1
            cumulative, last_position, last_point = cumulative + mass, position, point
        fill(quantiles[q:], last_point)


@register(
    "blend.quantile_blender",
    levels=Floats("dim", minimum=5e-324, below=1),
    level_count=Integer(equals="dim"),
    is_convex=Boolean(),
    centre=Integer(below="dim"),
    calibration=Floats(2, "skill.cells.shape[1]", "dim + 1"),
    log_spreads=Floats("skill.cells.shape[1]", "dim"),
    shift=Floats(1),
    spread_unit=Floats(1),
    pool=Derived("LinearPool(levels, expert_count)"),
    candidate_weights=Scratch("CANDIDATE_COUNT", "expert_count"),
    invariants=(
        "dim > 1 and skill.candidate_count == CANDIDATE_COUNT and series_state.shape[1] == 2",
        "(np.diff(levels) > 0).all()",
    ),
)
class QuantileBlender(PooledCombiner):
    """Combines quantile forecasts for many series and horizons. Its quantiles never cross.

    The candidates are the median, means at each level and linear pools, weighted by the
    experts' skill under the weighted interval score. Their mixture is then recalibrated from the
    latest targets: its centre follows the share of targets above it, and the spread at each
    horizon and level follows that level's coverage.

    A context has each expert's quantiles in turn. An awake expert has all of them, in order.

    Attributes:
        centre: The index of the level nearest to one half.
        calibration: For each horizon, each level's sum of coverage errors, and their count.
        shift: The correction of the centre, in standard deviations.
    """

    def __init__(self, expert_count: int, levels: Array, is_convex: bool = False) -> None:
        self.levels, self.level_count, self.is_convex = levels, len(levels), is_convex
        super().__init__(expert_count, len(levels), CANDIDATE_COUNT, 2)
        self.centre = int(np.abs(levels - 0.5).argmin())
        self.calibration = np.zeros((2, 0, len(levels) + 1))
        self.log_spreads, self.shift = np.zeros((0, len(levels))), np.zeros(1)
        self.spread_unit = 1 / np.diff(to_normal_scores(levels[[0, -1]]))
        self.mixture[:] = np.exp(_LOG_PRIORS)

    def _allocate_buffers(self) -> None:
        super()._allocate_buffers()
        self.pool = LinearPool(self.levels, self.expert_count)
        self.candidate_weights = np.zeros((CANDIDATE_COUNT, self.expert_count))

    def get_weight_offset(self) -> int:
        return _ROW_COUNT * self.level_count + 1

    def get_pooled_arrays(self) -> list[Array]:
        return [self.calibration, *super().get_pooled_arrays()]

    def resize_groups(self, series_count: int, horizon_count: int) -> None:
        super().resize_groups(series_count, horizon_count)
        self.calibration = extend_axis(self.calibration, 1, horizon_count)
        self.log_spreads = extend_axis(self.log_spreads, 0, horizon_count)

    @large_model
    def decide(self, context: ForecastRow, hint: Hint, ticket: Array) -> None:
        values, _, _, series, horizon = context
        if self.skill.has_increments:
            self.refit()
        count, size = self.find_awake(values), self.level_count
        fill(ticket, 0.0)
        if count <= 0:
            ticket[0], ticket[MEAN_ROW * size] = math.nan if count else 0.0, math.nan
            return
        self.skill.estimate_skills(series, horizon)
        self.write_candidates(values, self.order[:count], ticket)
        prediction, lowest = ticket[:size], math.inf
        for m in range(CANDIDATE_COUNT):
            add(prediction, self.mixture[m], get_row(ticket, MEDIAN_ROW + m, size))
            add(ticket[self.weight_offset :], self.mixture[m], self.candidate_weights[m])
        for i in self.order[:count]:
            lowest = min(lowest, find_min(get_row(values, i, size)))
        centre = ticket[_ROW_COUNT * size] = prediction[self.centre]
        shift = self.shift[0] * self.spread_unit[0] * (prediction[size - 1] - prediction[0])
        floor = 0.0 if lowest >= 0.0 and not self.series_state[series, 0] else -math.inf
        for q in range(size):
            spread = (prediction[q] - centre) * math.exp(self.log_spreads[horizon, q])
            floor = prediction[q] = max(centre + shift + spread, floor)
            pool = POOL_ROW * size + q
            ticket[pool] = max(ticket[pool], 0.0) if lowest >= 0.0 else ticket[pool]

    @noinline
    def write_candidates(self, values: Array, order: Array, ticket: Array) -> None:
        """Write the quantiles of the mean, the linear pool and each candidate."""
        size, weights = self.level_count, self.candidate_weights
        self.pool.sort_points(values, order)
        for m in range(CANDIDATE_COUNT):
            self.skill.write_weights(_SCOPES[m], _POWERS[m], self.awake, weights[m])
            if m == 0 or m >= _FIRST_POOL:
                row = get_row(ticket, MEDIAN_ROW + m if m else POOL_ROW, size)
                self.pool.write_quantiles(weights[m], len(order), row)
        medians, column = get_row(ticket, MEDIAN_ROW, size), self.expert_buffers[0, : len(order)]
        for q in range(size):
            for k in range(len(order)):
                column[k] = values[order[k] * size + q]
            ticket[MEAN_ROW * size + q] = sum_entries(column) / len(order)
            medians[q] = compute_median(column)
        limit = _MAX_DEVIATION * (medians[size - 1] - medians[0])
        for m in range(1, _FIRST_POOL):
            means = get_row(ticket, MEDIAN_ROW + m, size)
            for q in range(size):
                means[q] = medians[q]
                for i in order:
                    means[q] += weights[m, i] * clip(
                        values[i * size + q] - medians[q], -limit, limit
                    )
        for m in range(_FIRST_POOL, CANDIDATE_COUNT):
            pool = get_row(ticket, MEDIAN_ROW + m, size)
            for q in range(size):
                pool[q] = clip(pool[q], medians[q] - limit, medians[q] + limit)

    def learn(self, context: ForecastRow, ticket: Array, loss: Loss) -> None:
        values, _, _, series, horizon = context
        target, size = loss.stream.targets[loss.t], self.level_count
        if self.find_awake(values) <= 0:
            return
        scores, losses = self.expert_buffers[0], self.candidate_buffers[0]
        for i in range(self.expert_count):
            scores[i] = compute_score(get_row(values, i, size), self.levels, target)
        for m in range(CANDIDATE_COUNT):
            losses[m] = compute_score(get_row(ticket, MEDIAN_ROW + m, size), self.levels, target)
        self.skill.update_experts(series, horizon, self.awake, scores, losses[0])
        self.skill.update_candidates(series, losses, self.candidate_buffers[1], 1.0)
        errors = self.calibration[INCREMENT, horizon]
        for q in range(size):
            quantile = ticket[_ROW_COUNT * size if q == self.centre else q]
            # A target on the quantile, as zero counts often are, is no evidence either way.
            errors[q] += 0.0 if target == quantile else self.levels[q] - (target < quantile)
        errors[size] += 1.0
        self.series_state[series, 0] = self.series_state[series, 0] or 1.0 * (target < 0.0)

    @noinline
    def refit(self) -> None:
        """Update the mixture and the calibration from the targets since the last decision."""
        fraction, size = self.skill.commit(), self.level_count
        for m in range(CANDIDATE_COUNT):
            self.mixture[m] = _LOG_PRIORS[m] + _SHARPNESS * self.skill.get_log_weight(m, 0.0)
        softmax(self.mixture, self.mixture)
        # The first horizon has the latest evidence, and a few targets say little about all series.
        errors = self.calibration[INCREMENT, 0]
        gain = 0.0 if self.is_convex else _SHIFT_GAIN
        self.shift[0] = gain * errors[self.centre] / (errors[size] + 2.0)
        for h in range(len(self.log_spreads)):
            errors, log_spreads = self.calibration[INCREMENT, h], self.log_spreads[h]
            for q in range(size if errors[size] and not self.is_convex else 0):
                level = self.levels[q]
                direction = 1.0 * (q > self.centre) - (q < self.centre)
                step = direction * errors[q] / (errors[size] * math.sqrt(level * (1.0 - level)))
                updated = _SPREAD_DECAY**fraction * log_spreads[q] + _SPREAD_RATE * fraction * step
                log_spreads[q] = clip(updated, -3.0, 3.0)
            fill(errors, 0.0)
