"""The default blend of a panel: trimmed means weighted by pooled skill, and an error correction."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.engine import Hint, Loss
from regretless.jit import Part, call, large_model, noinline
from regretless.losses import Margin
from regretless.matrices import add_outer, factorise_cholesky, solve_cholesky
from regretless.models.blend.blenders import (
    LAST_TARGET,
    MEAN,
    PREDICTION,
    ForecastCombiner,
    ForecastRow,
)
from regretless.models.blend.order_statistics import compute_trimmed_mean, sort_indices
from regretless.models.blend.skill import (
    CANDIDATE_DECAY,
    CELL,
    INCREMENT,
    POOLED,
    SERIES,
    TOTAL,
    SkillTracker,
    commit_increments,
)
from regretless.models.kalman import MAX_MAGNITUDE
from regretless.models.resizing import extend_axis
from regretless.state import register
from regretless.state.fields import Boolean, Floats, Instance, Real, Scratch
from regretless.vectors import add, clip, copy, divide_or_zero, dot, fill, softmax

# The scope of the skill and its power, for each trimmed mean. The first is the median.
_SCOPES = np.array([POOLED, POOLED, POOLED, SERIES, CELL, CELL])
_POWERS = np.array([0.0, 4.0, 10.0, 3.0, 2.0, 6.0])
TRIMMED_COUNT = len(_SCOPES)
# Two more candidates are scored: the mixture of the trimmed means, and its corrected value.
MIXTURE, CORRECTED, CANDIDATE_COUNT = TRIMMED_COUNT, TRIMMED_COUNT + 1, TRIMMED_COUNT + 2
FEATURE_COUNT = 5
# The ticket holds the candidates, the corrector's unit and its features.
CANDIDATES = LAST_TARGET + 1
ERROR_SCALE = CANDIDATES + CANDIDATE_COUNT
FEATURES, WEIGHTED_SUM = ERROR_SCALE + 1, CANDIDATES + MIXTURE
# The state of a series.
_TARGET, _STEP, _ERROR, _MEAN_ERROR, _SCALE, _COUNT, _HAS_NEGATIVE, _STATE_SIZE = range(8)
#: Features are clipped, and errors are down-weighted, beyond this many error scales.
_FEATURE_LIMIT = 5.0
_DRIFT_PENALTY = 1.0


@register(
    "blend.pooled_combiner",
    skill=Instance(SkillTracker, expert_count="expert_count"),
    series_state=Floats("len(skill.cells)", None),
    mixture=Floats("skill.candidate_count"),
    awake=Scratch("expert_count"),
    order=Scratch("expert_count", dtype=np.int64),
    expert_buffers=Scratch(2, "expert_count"),
    candidate_buffers=Scratch(2, "skill.candidate_count"),
)
class PooledCombiner(ForecastCombiner):
    """What the pooled blends of point forecasts and of quantiles share.

    Attributes:
        series_state: A row of the subclass's own state for each series.
        mixture: The candidates' weights, which change only in `refit`.
    """

    def __init__(self, expert_count: int, dim: int, candidate_count: int, state_size: int) -> None:
        super().__init__(expert_count, dim)
        self.skill = SkillTracker(expert_count, candidate_count)
        self.series_state, self.mixture = np.zeros((0, state_size)), np.zeros(candidate_count)
        self.candidate_buffers = np.zeros((2, candidate_count))
        self._allocate_buffers()

    def _allocate_buffers(self) -> None:
        self.awake, self.order = np.zeros(self.expert_count), np.zeros(self.expert_count, np.int64)
        self.expert_buffers = np.zeros((2, self.expert_count))

    def get_series_arrays(self) -> list[tuple[Part, str]]:
        return [(self, "series_state"), *self.skill.get_series_arrays()]

    def get_pooled_arrays(self) -> list[Array]:
        return self.skill.get_pooled_arrays()

    def apply_increments(self) -> None:
        if self.skill.has_increments:
            call(_refit, self)

    def refit(self) -> None:
        """Commit the skill's increments, and update what depends on the pooled totals."""
        raise NotImplementedError

    def get_group_counts(self) -> tuple[float, float]:
        return self.skill.cells.shape[0], self.skill.cells.shape[1]

    def resize_groups(self, series_count: int, horizon_count: int) -> None:
        for owner, name in self.get_series_arrays():
            setattr(owner, name, extend_axis(getattr(owner, name), 0, series_count))
        self.skill.resize_horizons(horizon_count)

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        self.skill.reindex(order)
        self._allocate_buffers()

    def find_awake(self, values: Array) -> int:
        """List the awake experts in `order`, and return their count; -1 if a value is too large."""
        count, is_valid = 0, True
        for i in range(self.expert_count):
            value = values[i * self.level_count]
            self.awake[i], self.order[count] = not math.isnan(value), i
            count += not math.isnan(value)
        for value in values:
            is_valid &= not abs(value) > MAX_MAGNITUDE
        return count if is_valid else -1


def _refit(combiner: PooledCombiner) -> None:
    combiner.refit()


@register(
    "blend.pooled_blender",
    loss=Instance(Margin),
    is_convex=Boolean(),
    loss_power=Real(),
    moments=Floats(2, "skill.cells.shape[1]", "FEATURE_COUNT + 1", "FEATURE_COUNT + 1"),
    coefficients=Floats("skill.cells.shape[1]", "FEATURE_COUNT"),
    matrices=Scratch(2, "FEATURE_COUNT + 1", "FEATURE_COUNT + 1"),
    vectors=Scratch(2, "FEATURE_COUNT + 1"),
    invariants=(
        "(dim, skill.candidate_count) == (1, CANDIDATE_COUNT)",
        "series_state.shape[1] == _STATE_SIZE",
    ),
)
class PooledBlender(PooledCombiner):
    """Blends the point forecasts of many series and horizons, and pools what it learns.

    The candidates are the median, and means of the middle half of the forecasts under weights
    from the experts' skill: pooled, in the series, or in the series at this horizon. Exponential
    weights on pooled scores mix them. A ridge regression, pooled and then refined by horizon,
    predicts the mixture's error in units of the series' error scale, and counts as far as it has
    done better than the mixture. A new series therefore starts from the pooled weights.

    Its accuracy is measured, not proved.

    Args:
        expert_count: The number of experts.
        loss: A stream of the kind that will be played.
        is_convex: Leave out the correction, and so stay between the experts.

    Attributes:
        moments: For each horizon, the weighted products of the features and the scaled error.
    """

    def __init__(self, expert_count: int, loss: Margin, is_convex: bool = False) -> None:
        super().__init__(expert_count, 1, CANDIDATE_COUNT, _STATE_SIZE)
        self.loss, self.is_convex = loss, is_convex
        self.loss_power = 0.5 if math.isfinite(loss.curvature) else 1.0
        size = FEATURE_COUNT + 1
        self.moments, self.coefficients = np.zeros((2, 0, size, size)), np.zeros((0, FEATURE_COUNT))
        self.matrices, self.vectors = np.zeros((2, size, size)), np.zeros((2, size))
        self.mixture[:TRIMMED_COUNT] = 1 / TRIMMED_COUNT

    def get_weight_offset(self) -> int:
        return FEATURES + FEATURE_COUNT

    def get_weighted_sum_column(self) -> int:
        return WEIGHTED_SUM

    def get_pooled_arrays(self) -> list[Array]:
        return [self.moments, *super().get_pooled_arrays()]

    def resize_groups(self, series_count: int, horizon_count: int) -> None:
        super().resize_groups(series_count, horizon_count)
        self.moments = extend_axis(self.moments, 1, horizon_count)
        self.coefficients = extend_axis(self.coefficients, 0, horizon_count)

    @large_model
    def decide(self, context: ForecastRow, hint: Hint, ticket: Array) -> None:
        values, hinted, _, series, horizon = context
        if self.skill.has_increments:
            self.refit()
        state, count = self.series_state[series], self.find_awake(values)
        fill(ticket, 0.0)
        if count <= 0:
            ticket[PREDICTION], ticket[MEAN] = math.nan if count else 0.0, math.nan
            return
        base = self.mix_trimmed_means(values, self.order[:count], series, horizon, ticket)
        last_target = ticket[LAST_TARGET] = state[_TARGET] if state[_COUNT] else ticket[MEAN]
        hinted = last_target if self.uses_previous_hint else hinted
        features, unit = ticket[FEATURES:][:FEATURE_COUNT], state[_SCALE]
        features[0], features[1] = state[_ERROR], state[_MEAN_ERROR]
        features[2], features[3] = 0.3 * (last_target - base), ticket[MEAN] - base
        features[4] = 0.0 if math.isnan(hinted) else hinted - base
        for i in range(FEATURE_COUNT):
            features[i] = clip(divide_or_zero(features[i], unit), -_FEATURE_LIMIT, _FEATURE_LIMIT)
        corrected = base + unit * dot(self.coefficients[horizon], features)
        if base >= 0.0 and not state[_HAS_NEGATIVE]:
            corrected = max(corrected, 0.0)
        ticket[ERROR_SCALE], ticket[CANDIDATES + CORRECTED] = unit, corrected
        ticket[PREDICTION] = base + self.mixture[CORRECTED] * (corrected - base)

    @noinline
    def mix_trimmed_means(
        self, values: Array, order: Array, series: int, horizon: int, ticket: Array
    ) -> float:
        """Write the mean, the candidates and the experts' weights, and return the mixture."""
        candidates, shares = ticket[CANDIDATES:], self.expert_buffers[1]
        weights, offset = self.expert_buffers[0], 0.0
        sort_indices(values, order)
        self.skill.estimate_skills(series, horizon)
        fill(shares, 0.0)
        for m in range(TRIMMED_COUNT):
            self.skill.write_weights(_SCOPES[m], _POWERS[m], self.awake, weights)
            # Of three equal weights, the middle half would hold a part of each extreme forecast.
            half_width = (1 / 6 if len(order) == 3 else 0.25) if m else 0.25 / len(order)
            candidates[m] = compute_trimmed_mean(values, order, weights, half_width, shares)
            add(ticket[self.weight_offset :], self.mixture[m], shares)
            offset += self.mixture[m] * (candidates[m] - candidates[0])
        for i in order:
            ticket[MEAN] += values[i] / len(order)
        candidates[MIXTURE] = candidates[0] + offset
        return candidates[MIXTURE]

    def learn(self, context: ForecastRow, ticket: Array, loss: Loss) -> None:
        values, _, step, series, horizon = context
        target, candidates = loss.stream.targets[loss.t], ticket[CANDIDATES:]
        if self.find_awake(values) <= 0:
            return
        errors, median = self.expert_buffers[0], candidates[0]
        for i in range(len(values)):
            errors[i] = abs(values[i] - target)
        self.skill.update_experts(series, horizon, self.awake, errors, abs(median - target))
        losses, distances = self.candidate_buffers[0], self.candidate_buffers[1]
        for m in range(CANDIDATE_COUNT):
            losses[m] = self.loss.link(candidates[m], target)[0]
            distances[m] = self.loss.link(target + candidates[m] - median, target)[0]
        self.skill.update_candidates(series, losses, distances, self.loss_power)
        error, state = target - candidates[MIXTURE], self.series_state[series]
        if ticket[ERROR_SCALE] > 0.0:
            vector = self.vectors[0]
            copy(ticket[FEATURES:], vector[:FEATURE_COUNT])
            vector[FEATURE_COUNT] = clip(error / ticket[ERROR_SCALE], -1e6, 1e6)
            weight = _FEATURE_LIMIT / max(abs(vector[FEATURE_COUNT]), _FEATURE_LIMIT)
            add_outer(self.moments[INCREMENT, horizon], weight, vector)
        if step >= state[_STEP]:
            state[_TARGET], state[_STEP], state[_ERROR] = target, step, error
        # The averages cover about as many rows as the series' skill estimates do.
        state[_COUNT] = max(self.skill.get_row_count(series), 1.0)
        state[_MEAN_ERROR] += (error - state[_MEAN_ERROR]) / state[_COUNT]
        state[_SCALE] += (abs(error) - state[_SCALE]) / state[_COUNT]
        state[_HAS_NEGATIVE] = state[_HAS_NEGATIVE] or 1.0 * (target < 0.0)

    @noinline
    def refit(self) -> None:
        """Update the mixture and the corrector from the targets learned since the last decision."""
        skill, mixture = self.skill, self.mixture
        decay = CANDIDATE_DECAY ** skill.commit()
        for m in range(CANDIDATE_COUNT):
            mixture[m] = skill.get_log_weight(m, _DRIFT_PENALTY)
        log_odds = clip(2.0 * (mixture[CORRECTED] - mixture[MIXTURE]) - 1.0, -50.0, 50.0)
        mixture[CORRECTED] = 0.0 if self.is_convex else 1.0 / (1.0 + math.exp(-log_odds))
        softmax(mixture[:TRIMMED_COUNT], mixture[:TRIMMED_COUNT])
        pooled, horizon_count = self.matrices[0], 0
        for i in range(FEATURE_COUNT + 1):
            fill(pooled[i], 0.0)
        for moments, increments in zip(self.moments[TOTAL], self.moments[INCREMENT]):
            for i in range(FEATURE_COUNT + 1):
                commit_increments(moments[i], increments[i], decay)
                add(pooled[i], 1.0, moments[i])
            horizon_count += moments[FEATURE_COUNT, FEATURE_COUNT] > 0.0
        # The penalty is that of one average origin, since the errors at an origin are correlated.
        ridge = 10.0
        for i in range(FEATURE_COUNT):
            ridge += pooled[i, i] / (FEATURE_COUNT * max(skill.epochs[1], 1.0))
        prior = self.vectors[1, :FEATURE_COUNT]
        fill(self.vectors[0], 0.0)
        self.solve_ridge(pooled, ridge, self.vectors[0, :FEATURE_COUNT], prior)
        for moments, coefficients in zip(self.moments[TOTAL], self.coefficients):
            self.solve_ridge(moments, 20.0 + ridge / max(horizon_count, 1), prior, coefficients)

    @noinline
    def solve_ridge(self, moments: Array, ridge: float, prior: Array, solution: Array) -> None:
        """Write the least-squares coefficients, shrunk towards `prior`."""
        for i in range(FEATURE_COUNT):
            solution[i] = moments[i, FEATURE_COUNT] + ridge * prior[i]
        factorise_cholesky(moments[:FEATURE_COUNT], ridge, self.matrices[1])
        solve_cholesky(self.matrices[1], solution)
