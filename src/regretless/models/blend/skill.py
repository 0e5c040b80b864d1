"""The skill of experts and of candidate blends, pooled across series and horizons."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, inline, noinline
from regretless.models.resizing import extend_axis, reindex_axis
from regretless.state import register
from regretless.state.fields import Floats, Integer, Scratch
from regretless.vectors import add, clip, divide_or_zero, fill, scale, softmax

#: The scopes of a skill estimate. Each is shrunk towards the one before it.
POOLED, SERIES, CELL = range(3)
# A pooled array has a row of totals, which decisions read, and one of increments since `commit`.
TOTAL, INCREMENT = range(2)
# The sums that are kept for each expert, over the rounds in which it was awake.
_EXPERT_LOSS, _MEDIAN_LOSS, _AWAKE_COUNT = range(3)
# The counters of a series.
_LAST_EPOCH, _EPOCH_COUNT, _ROW_COUNT = range(3)
# The pooled counters. The first two are kept whole, and the others only since the last commit.
_SERIES_COUNT, _SCORED_COUNT, _UPDATED_COUNT, _UPDATE_RATE = range(4)

#: The weight that the sums of experts, of candidates and of the drift keep at each origin.
SKILL_DECAY, CANDIDATE_DECAY, DRIFT_DECAY = 0.97, 0.95, 0.8
#: A series' or a cell's own estimate has half the weight after this many origins.
SERIES_PRIOR_COUNT, CELL_PRIOR_COUNT = 3.0, 8.0
#: How sharply candidates are weighted by their log loss ratio, and the origins that halve that.
SHARPNESS, SHARPNESS_PRIOR_COUNT = 30.0, 3.0


@register(
    "blend.skill_tracker",
    expert_count=Integer(1),
    candidate_count=Integer(1),
    cells=Floats(None, None, 3, "expert_count"),
    cell_log_losses=Floats("len(cells)", "cells.shape[1]", 2),
    series=Floats("len(cells)", 3, "expert_count"),
    series_counters=Floats("len(cells)", 3),
    series_skills=Floats("len(cells)", 2, "expert_count"),
    candidates=Floats("len(cells)", 2, "candidate_count"),
    candidate_scores=Floats("len(cells)", 2, "candidate_count"),
    pooled_skills=Floats(2, 2, "expert_count"),
    pooled_scores=Floats(2, 2, "candidate_count"),
    pooled_counters=Floats(2, 4),
    drift=Floats(2, 2),
    epochs=Floats(2),
    skills=Scratch(3, "expert_count"),
)
class SkillTracker(Part):
    """Measures each expert's and each candidate's loss relative to the median forecast's.

    A skill is the logarithm of that ratio, so series of any scale can be pooled. An epoch lasts
    from one decision to the next that follows new targets. Learning writes only to the series'
    own state and to additive increments, so series can be partitioned over processes.

    Attributes:
        cells, series: The experts' sums for each series and horizon, and for each series.
        cell_log_losses: The mean log loss of the median in each cell, and its count.
        series_skills: Each expert's skill in a series, and its weight in origins.
        candidates: Each candidate's loss, and its distance from the median, for each series.
        candidate_scores: The same, relative to the median's loss.
        drift: The sum and count of the changes in the median's log loss.
        epochs: The current epoch, and the discounted number of origins.
    """

    def __init__(self, expert_count: int, candidate_count: int) -> None:
        self.expert_count, self.candidate_count = expert_count, candidate_count
        self.cells, self.cell_log_losses = np.zeros((0, 0, 3, expert_count)), np.zeros((0, 0, 2))
        self.series, self.series_counters = np.zeros((0, 3, expert_count)), np.zeros((0, 3))
        self.series_skills = np.zeros((0, 2, expert_count))
        self.candidates = np.zeros((0, 2, candidate_count))
        self.candidate_scores = np.zeros((0, 2, candidate_count))
        self.pooled_skills = np.zeros((2, 2, expert_count))
        self.pooled_scores = np.zeros((2, 2, candidate_count))
        self.pooled_counters, self.drift = np.zeros((2, 4)), np.zeros((2, 2))
        self.epochs, self.skills = np.array([1.0, 0.0]), np.zeros((3, expert_count))

    def get_series_arrays(self) -> list[tuple[Part, str]]:
        """Return the owner and name of each array whose first axis is the series."""
        names = ("cells", "cell_log_losses", "series", "series_counters", "series_skills")
        return [(self, name) for name in (*names, "candidates", "candidate_scores")]

    def get_pooled_arrays(self) -> list[Array]:
        """Return the arrays whose rows are `TOTAL` and `INCREMENT`."""
        return [self.pooled_skills, self.pooled_scores, self.pooled_counters, self.drift]

    def resize_horizons(self, horizon_count: int) -> None:
        self.cells = extend_axis(self.cells, 1, horizon_count)
        self.cell_log_losses = extend_axis(self.cell_log_losses, 1, horizon_count)

    def reindex(self, order: Array) -> None:
        """Reindex per-expert state; `order[i]` is the old index, or -1 for a new expert."""
        for name in ("cells", "series", "series_skills", "pooled_skills"):
            setattr(self, name, reindex_axis(getattr(self, name), order, -1))
        self.expert_count, self.skills = len(order), np.zeros((3, len(order)))

    def get_row_count(self, series: int) -> float:
        """Return the discounted number of a series' targets."""
        return self.series_counters[series, _ROW_COUNT]

    @property
    def has_increments(self) -> bool:
        return self.pooled_counters[INCREMENT, _UPDATED_COUNT] > 0.0

    @noinline
    def commit(self) -> float:
        """Add the increments to the totals. Return the fraction of an origin that they stand for.

        The fraction is 1 if all series share their origins, and smaller if they take turns.
        """
        counters = self.pooled_counters[INCREMENT]
        fraction = counters[_UPDATE_RATE] / counters[_UPDATED_COUNT]
        for row in range(2):
            commit_increments(
                self.pooled_skills[TOTAL, row], self.pooled_skills[INCREMENT, row], 1.0
            )
            commit_increments(
                self.pooled_scores[TOTAL, row], self.pooled_scores[INCREMENT, row], 1.0
            )
        commit_increments(self.pooled_counters[TOTAL], counters, 1.0)
        commit_increments(self.drift[TOTAL], self.drift[INCREMENT], DRIFT_DECAY**fraction)
        self.epochs[0] += 1.0
        self.epochs[1] = CANDIDATE_DECAY**fraction * self.epochs[1] + fraction
        return fraction

    def get_log_weight(self, candidate: int, drift_penalty: float) -> float:
        """Return the evidence for a candidate, relative to the median.

        While the size of the errors drifts, as it does in an epidemic wave, past scores say less
        about the next round. A candidate then pays for its distance from the median.
        """
        total, count = self.drift[TOTAL, 0], self.drift[TOTAL, 1]
        drift = divide_or_zero(max(abs(total) - math.sqrt(count), 0.0), count)
        scores = self.pooled_scores[TOTAL]
        score = scores[0, candidate] + drift_penalty * drift * scores[1, candidate]
        confidence = self.epochs[1] / (self.epochs[1] + SHARPNESS_PRIOR_COUNT)
        series_count = self.pooled_counters[TOTAL, _SCORED_COUNT]
        return -SHARPNESS * confidence * divide_or_zero(score, series_count)

    @noinline
    def estimate_skills(self, series: int, horizon: int) -> None:
        """Write each expert's skill in each scope into `skills`. Lower is better."""
        pooled, own = self.pooled_skills[TOTAL], self.series_skills[series]
        cell, series_count = self.cells[series, horizon], self.pooled_counters[TOTAL, _SERIES_COUNT]
        for i in range(self.expert_count):
            skill = self.skills[POOLED, i] = divide_or_zero(
                pooled[0, i], pooled[1, i] + series_count
            )
            skill += (own[0, i] - skill) * own[1, i] / (own[1, i] + SERIES_PRIOR_COUNT)
            self.skills[SERIES, i] = skill
            count = cell[_AWAKE_COUNT, i]
            cell_skill = _compute_log_ratio(cell[_EXPERT_LOSS, i], cell[_MEDIAN_LOSS, i])
            self.skills[CELL, i] = skill + (cell_skill - skill) * count / (count + CELL_PRIOR_COUNT)

    @noinline
    def write_weights(self, scope: int, power: float, awake: Array, weights: Array) -> None:
        """Write weights proportional to each awake expert's loss ratio to the power `-power`."""
        for i in range(len(weights)):
            weights[i] = -power * self.skills[scope, i] if awake[i] else -math.inf
        softmax(weights, weights)

    @noinline
    def update_experts(
        self, series: int, horizon: int, awake: Array, losses: Array, median_loss: float
    ) -> None:
        """Record the losses of the awake experts and of the median."""
        counters, sums, cell = (
            self.series_counters[series],
            self.series[series],
            self.cells[series, horizon],
        )
        if counters[_LAST_EPOCH] != self.epochs[0]:
            self.start_epoch(series)
        counters[_ROW_COUNT] += 1.0
        own, increments = self.series_skills[series], self.pooled_skills[INCREMENT]
        for i in range(len(losses)):
            loss, reference = (losses[i], median_loss) if awake[i] else (0.0, 0.0)
            for row, value in (
                (_EXPERT_LOSS, loss),
                (_MEDIAN_LOSS, reference),
                (_AWAKE_COUNT, awake[i]),
            ):
                sums[row, i] += value
                cell[row, i] = SKILL_DECAY * cell[row, i] + value
            skill = _compute_log_ratio(sums[_EXPERT_LOSS, i], sums[_MEDIAN_LOSS, i])
            weight = counters[_EPOCH_COUNT] * sums[_AWAKE_COUNT, i] / counters[_ROW_COUNT]
            increments[0, i] += skill * weight - own[0, i] * own[1, i]
            increments[1, i] += weight - own[1, i]
            own[0, i], own[1, i] = skill, weight
        if median_loss > 0.0:
            level = self.cell_log_losses[series, horizon]
            change = math.log(median_loss) - level[0]
            if level[1]:
                change = clip(change, -2.0, 2.0)
                self.drift[INCREMENT, 0] += change
                self.drift[INCREMENT, 1] += 1.0
            level[1] = SKILL_DECAY * level[1] + 1.0
            level[0] += change / level[1]

    def start_epoch(self, series: int) -> None:
        """Discount a series' sums, once in each epoch in which it has targets."""
        counters, pooled = self.series_counters[series], self.pooled_counters[INCREMENT]
        is_new = counters[_LAST_EPOCH] == 0.0
        pooled[_SERIES_COUNT] += is_new
        pooled[_UPDATED_COUNT] += 1.0
        pooled[_UPDATE_RATE] += 1.0 / (self.epochs[0] - counters[_LAST_EPOCH])
        counters[_LAST_EPOCH] = self.epochs[0]
        counters[_EPOCH_COUNT] = SKILL_DECAY * counters[_EPOCH_COUNT] + 1.0
        counters[_ROW_COUNT] *= SKILL_DECAY
        for row in range(3):
            scale(self.series[series, row], SKILL_DECAY)
        for row in range(2):
            scale(self.candidates[series, row], CANDIDATE_DECAY)

    @noinline
    def update_candidates(self, series: int, losses: Array, distances: Array, power: float) -> None:
        """Record the candidates' losses and their distances from candidate 0, the median.

        Call `update_experts` first. Both are in units of error to the power `1 / power`.
        """
        sums, scores = self.candidates[series], self.candidate_scores[series]
        was_scored = sums[0, 0] > 0.0
        add(sums[0], 1.0, losses)
        add(sums[1], 1.0, distances)
        self.pooled_counters[INCREMENT, _SCORED_COUNT] += 1.0 * (sums[0, 0] > 0.0) - was_scored
        for m in range(1, len(losses)):
            score = power * _compute_log_ratio(sums[0, m], sums[0, 0])
            distance = divide_or_zero(sums[1, m], sums[0, 0])
            distance = min(math.sqrt(distance) if power < 1.0 else distance, 2.0)
            self.pooled_scores[INCREMENT, 0, m] += score - scores[0, m]
            self.pooled_scores[INCREMENT, 1, m] += distance - scores[1, m]
            scores[0, m], scores[1, m] = score, distance


@inline
def _compute_log_ratio(loss: float, reference: float) -> float:
    """Return log(loss / reference), within about +-9. Two zeros have the ratio 1."""
    if loss == reference:
        return 0.0
    return math.log(clip(loss / reference, 1e-4, 1e4) if reference > 0.0 else 1e4)


@inline
def commit_increments(totals: Array, increments: Array, decay: float) -> None:
    """Discount the totals, add the increments, and clear them."""
    scale(totals, decay)
    add(totals, 1.0, increments)
    fill(increments, 0.0)
