"""The default blend of one series: convex blends, forecasts of their errors, and a mixture."""

import math
from statistics import NormalDist

import numpy as np

from regretless.arrays import Array, allocate_zeros
from regretless.jit import large_model, noinline
from regretless.losses import Margin
from regretless.models.blend.blenders import (
    LAST_TARGET,
    MEAN,
    Blender,
    add_uniform_weight,
    compute_slope,
)
from regretless.models.kalman import ExponentialWeights, Kalman, RobustScale, get_rounding_floor
from regretless.models.outliers import OutlierRule
from regretless.models.resizing import reindex_axis
from regretless.rules import MLPoly
from regretless.state import register
from regretless.state.fields import Boolean, Floats, Instance, Integer, ListOf, Real, Scratch
from regretless.vectors import add, clip, copy, divide_or_zero, dot, fill, scale, sum_entries

# The members are the mean, two ML-Poly rules, the last known target, four correctors and the hint.
CONVEX_COUNT, CORRECTOR_COUNT, MEMBER_COUNT = 3, 4, 9
# A corrector's features are summaries of the round, then the deviations of the first experts.
SUMMARY_COUNT, MAX_DEVIATION_COUNT = 8, 100
# The ticket holds the outlier limit, the members' forecasts, and a record for each of two bases.
OUTLIER_LIMIT, MEMBERS, RECORDS = 3, 4, 4 + MEMBER_COUNT
BASE, ERROR_SCALE, SUMMARIES, RECORD_SIZE = 0, 1, 2, 2 + SUMMARY_COUNT
# It then holds the expert exempt from the outlier rule, the number of excluded experts, the
# weighted forecasts, the prediction for a row on schedule, and the long-range blend's share.
EXEMPT_EXPERT = RECORDS + 2 * RECORD_SIZE
EXCLUDED_COUNT, WEIGHTED_SUM, SHORT_RANGE, LONG_RANGE_SHARE = (
    EXEMPT_EXPERT + i for i in range(1, 5)
)
#: Features are clipped to this many error scales.
FEATURE_LIMIT = 20.0


@register("blend.recent_errors", window=Real(), recent=Floats(2), seasonal=Floats(None))
class RecentErrors(RobustScale):
    """The recent errors of a blend, from which its next one is predicted.

    Attributes:
        recent: The newest error, and a moving average over `window` errors.
        seasonal: The newest error at each position in a block.
    """

    def __init__(self, block: int) -> None:
        super().__init__(30 * block)
        self.window = float(max(block, 4))
        self.recent, self.seasonal = np.zeros(2), np.zeros(max(block, 2))

    def add_error(self, error: float, step: int, is_newest: bool, rounding: float) -> None:
        error = self.clip_value(error, 6.0)
        self.observe(error, rounding)
        self.recent[1] += (error - self.recent[1]) / self.window
        if is_newest:
            self.recent[0] = self.seasonal[step % len(self.seasonal)] = error


@register(
    "blend.auto_blender",
    is_convex=Boolean(),
    has_kink=Boolean(),
    max_age=Integer(),
    evidence=Real(),
    rule_decay=Real(),
    quantile_gain=Real(),
    quantile_curvature=Real(),
    rules=ListOf(Instance(MLPoly), 2),
    mixture=Instance(ExponentialWeights),
    long_range_mixture=Instance(ExponentialWeights),
    errors=ListOf(Instance(RecentErrors), 2),
    slopes=Instance(RobustScale),
    correctors=ListOf(Instance(Kalman), CORRECTOR_COUNT),
    lower_bound=Floats(1),
    outlier_rule=Instance(OutlierRule),
    was_excluded=Floats("expert_count"),
    included=Scratch("expert_count"),
    rule_weights=Scratch(2, "expert_count"),
    member_weights=Scratch("MEMBER_COUNT"),
    features=Scratch("SUMMARY_COUNT + MAX_DEVIATION_COUNT"),
    invariants=(
        "all(len(rule.prior) == expert_count for rule in rules)",
        "len(outlier_rule.mean_errors) == expert_count",
        "(len(mixture.scores), len(long_range_mixture.scores)) == (MEMBER_COUNT, 3)",
        "all(len(item.seasonal) for item in errors)",
        "all(0 <= c.size - SUMMARY_COUNT <= expert_count for c in correctors)",
        "all(c.size <= SUMMARY_COUNT + MAX_DEVIATION_COUNT for c in correctors)",
    ),
)
class AutoBlender(Blender):
    """Blends the experts, predicts the blend's own error, and mixes the results by recent loss.

    Two bases are corrected: the mean, and a convex blend of the mean, ML-Poly and an ML-Poly that
    forgets. Each has a slow and a fast Kalman filter, whose features are the base's latest known
    errors and its deviations from the last target, the hint and the experts. All are clipped, in
    units of the base's error scale, so nothing depends on units and a spike does little harm.

    What is learned at the schedule's lead time does not hold further ahead. A row whose latest
    known target is older than `max_age` therefore moves towards a long-range blend of the mean,
    ML-Poly and the usual prediction, in which the last is scored only on such rows.

    Its accuracy is measured, not proved. The ticket's weights are those of the convex blends.

    Args:
        expert_count: The number of experts.
        loss: A stream of the kind that will be played.
        block: How many rounds are decided together.
        max_age: The most steps between a round and the latest known target, under the schedule.
        is_convex: Predict the convex blend, and so stay between the experts.

    Attributes:
        lower_bound: Zero until a negative target is seen, and then minus infinity.
        was_excluded: 1 for each expert that was an outlier in the round learned last.
    """

    def __init__(
        self,
        expert_count: int,
        loss: Margin,
        block: int = 1,
        max_age: int = 0,
        is_convex: bool = False,
    ) -> None:
        super().__init__(expert_count, loss)
        self.is_convex, self.max_age, self.evidence = is_convex, max_age, 1 / math.sqrt(block)
        self.has_kink = not math.isfinite(loss.curvature)
        self.rules = [MLPoly(expert_count), MLPoly(expert_count)]
        self.rule_decay = 0.97 ** (1 / block)
        self.mixture = ExponentialWeights([1, 1, 1, 0.3, 1, 1, 1, 1, 0.05], block)
        self.long_range_mixture = ExponentialWeights([1, 1, 0.2], 24 * block)
        self.errors = [RecentErrors(block), RecentErrors(block)]
        self.slopes = RobustScale(30 * block)
        # Correctors 0 and 1 are the mean's; 0 and 3 see the experts.
        settings = [(0.03, 3e-4), (0.1, 1e-2), (0.1, 1e-3), (0.2, 1e-2)]
        self.correctors = [Kalman([p] * SUMMARY_COUNT, drift / block) for p, drift in settings]
        self.member_weights = allocate_zeros(MEMBER_COUNT)
        self.features = allocate_zeros(SUMMARY_COUNT + MAX_DEVIATION_COUNT)
        self.lower_bound = np.zeros(1)
        self.outlier_rule, self.was_excluded = OutlierRule(expert_count), np.zeros(expert_count)
        self.quantile_gain = self.quantile_curvature = 0.0
        if loss.quantile:
            self._initialise_quantile(loss.quantile)
        self._resize_buffers()

    def get_weight_offset(self) -> int:
        return LONG_RANGE_SHARE + 1

    def get_weighted_sum_column(self) -> int:
        return WEIGHTED_SUM

    def get_excluded_count_column(self) -> int:
        return EXCLUDED_COUNT

    def get_next_row(self) -> tuple[int, Array]:
        return int(self.latest[1]) + 1, self.was_excluded

    def _initialise_quantile(self, quantile: float) -> None:
        """Start the correctors at a normal error's quantile, and set their Newton steps' terms.

        A kink has no curvature of its own. Its expected curvature is the errors' density there.
        """
        errors = NormalDist(0.0, math.sqrt(math.pi / 2))  # Their mean absolute value is 1.
        shift = errors.inv_cdf(quantile)
        for corrector, share in zip(self.correctors, (1.0, 1.0, 0.5, 0.5)):
            # The convex blend gets part of the way by itself. The constant feature is 0.5.
            corrector.weights[0] = 2.0 * share * shift
            corrector.prior[0] = corrector.covariance[0, 0] = corrector.prior[0] + shift**2
        self.quantile_gain = errors.pdf(shift) / (quantile * (1.0 - quantile))
        self.quantile_curvature = self.quantile_gain * errors.pdf(shift)

    def reindex(self, order: Array) -> None:
        """Add experts. The present ones must keep their indices, as the correctors' features do."""
        super().reindex(order)
        for rule in self.rules:
            rule.reindex(order)
        self.outlier_rule.reindex(order)
        self.was_excluded = reindex_axis(self.was_excluded, order, 0)
        self._resize_buffers()

    def _resize_buffers(self) -> None:
        count = self.expert_count
        self.rule_weights, self.included = allocate_zeros(2, count), allocate_zeros(count)
        for corrector in self.correctors[::3]:
            added = SUMMARY_COUNT + min(count, MAX_DEVIATION_COUNT) - corrector.size
            corrector.extend(np.full(added, corrector.prior[1]))

    def blend_forecasts(
        self, values: Array, awake: Array, hint: float, step: int, ticket: Array
    ) -> float:
        members, weights = ticket[MEMBERS:RECORDS], ticket[self.weight_offset :]
        shares = self.member_weights
        ticket[OUTLIER_LIMIT] = self.outlier_rule.limit
        ticket[EXEMPT_EXPERT] = self.outlier_rule.find_best_source()
        awake = self.exclude_outliers(values, awake, ticket)
        self.mixture.write_weights(shares[:CONVEX_COUNT])
        fill(weights, 0.0)
        add_uniform_weight(weights, shares[0], awake)
        members[0] = dot(awake, values) / sum_entries(awake) if len(awake) else ticket[MEAN]
        for k in range(2):
            self.rules[k].write_weights(awake, values[:0], self.rule_weights[k])
            members[1 + k] = dot(self.rule_weights[k], values)
            add(weights, shares[1 + k], self.rule_weights[k])
        convex = ticket[WEIGHTED_SUM] = _mix_members(shares[:CONVEX_COUNT], members)
        fill(members[CONVEX_COUNT:], convex)
        # Where the experts disagree far more than usual, the correctors would have to extrapolate.
        is_unusual = abs(members[0] - convex) > FEATURE_LIMIT * self.errors[0].size > 0.0
        if self.is_convex or self.latest[1] < 0.0 or is_unusual:
            fill(ticket[RECORDS:EXEMPT_EXPERT], 0.0)
            ticket[RECORDS + BASE], ticket[RECORDS + RECORD_SIZE + BASE] = members[0], convex
            ticket[SHORT_RANGE] = convex
        else:
            ticket[SHORT_RANGE] = self.correct_blend(values, awake, hint, step, ticket)
        excess_age = step - self.latest[1] - 1.0 - self.max_age
        if excess_age > 0.0 and self.latest[1] >= 0.0:
            return self.blend_long_range(awake, 1.0 - 0.5**excess_age, ticket)
        ticket[LONG_RANGE_SHARE] = 0.0
        return ticket[SHORT_RANGE]

    def exclude_outliers(self, values: Array, awake: Array, ticket: Array) -> Array:
        """Return the mask without the outliers, unless most experts are outliers."""
        last_target, limit = ticket[LAST_TARGET], ticket[OUTLIER_LIMIT]
        for i in range(len(values)):
            self.included[i] = 1.0 if abs(values[i] - last_target) <= limit else 0.0
        for i in range(len(awake)):
            self.included[i] *= awake[i]
        awake_count = sum_entries(awake) if len(awake) else len(values)
        included_count = sum_entries(self.included)
        ticket[EXCLUDED_COUNT] = 0.0
        if not 0.5 * awake_count <= included_count < awake_count:
            return awake
        for i in range(len(values)):
            if i == ticket[EXEMPT_EXPERT]:
                self.included[i] = awake[i] if len(awake) else 1.0
        ticket[EXCLUDED_COUNT] = awake_count - sum_entries(self.included)
        return self.included

    def correct_blend(
        self, values: Array, awake: Array, hint: float, step: int, ticket: Array
    ) -> float:
        """Write the forecasts of the members that are not convex, and return the mixture's."""
        members, convex, errors = ticket[MEMBERS:RECORDS], ticket[WEIGHTED_SUM], self.errors[1]
        # These two may be far off before the mixture has scored them, so they are clipped.
        members[CONVEX_COUNT] += errors.size * errors.normalise(ticket[LAST_TARGET] - convex, 6.0)
        if not math.isnan(hint):
            members[MEMBER_COUNT - 1] += errors.size * errors.normalise(
                hint - convex, FEATURE_LIMIT
            )
        for k in range(CORRECTOR_COUNT):
            record = ticket[RECORDS + k // 2 * RECORD_SIZE :]
            if k % 2 == 0:
                base, other = (convex, members[0]) if k else (members[0], convex)
                self.write_record(self.errors[k // 2], base, other, hint, step, record)
            correction = self.correctors[k].forecast(self.get_features(k, values, awake, record))
            members[CONVEX_COUNT + 1 + k] = record[BASE] + record[ERROR_SCALE] * correction
        self.mixture.write_weights(self.member_weights)
        lower_bound = self.lower_bound[0] if convex >= 0.0 else -math.inf
        return clip(_mix_members(self.member_weights, members), lower_bound, math.inf)

    @noinline
    def blend_long_range(self, awake: Array, share: float, ticket: Array) -> float:
        """Move the prediction and the weights towards the long-range blend, by `share`."""
        shares, weights = self.member_weights[:3], ticket[self.weight_offset :]
        self.long_range_mixture.write_weights(shares)
        scale(shares, share)
        kept_share = 1.0 - shares[0] - shares[1]
        scale(weights, kept_share)
        add_uniform_weight(weights, shares[0], awake)
        add(weights, shares[1], self.rule_weights[0])
        added = shares[0] * ticket[MEMBERS] + shares[1] * ticket[MEMBERS + 1]
        ticket[WEIGHTED_SUM] = kept_share * ticket[WEIGHTED_SUM] + added
        ticket[LONG_RANGE_SHARE] = share
        return kept_share * ticket[SHORT_RANGE] + added

    @large_model
    def write_record(
        self, errors: RecentErrors, base: float, other: float, hint: float, step: int, record: Array
    ) -> None:
        """Write a base's record: its forecast, its error scale, and the summaries."""
        age, out = min(step - self.latest[1] - 1.0, 100.0), record[SUMMARIES:]
        record[BASE], record[ERROR_SCALE] = base, errors.size
        out[0] = 0.5
        out[1] = errors.normalise(errors.recent[0], FEATURE_LIMIT) * (0.8**age if age else 1.0)
        out[2] = errors.normalise(errors.recent[1], FEATURE_LIMIT)
        out[3] = errors.normalise(errors.seasonal[step % len(errors.seasonal)], FEATURE_LIMIT)
        out[4] = 0.3 * errors.normalise(self.latest[0] - base, FEATURE_LIMIT)
        out[5] = out[4] * 1.5 * (0.5**age if age else 1.0)
        out[6] = errors.normalise(other - base, FEATURE_LIMIT)
        out[7] = 0.0 if math.isnan(hint) else errors.normalise(hint - base, FEATURE_LIMIT)

    def get_features(self, k: int, values: Array, awake: Array, record: Array) -> Array:
        """Return the features of corrector k."""
        features = self.features[: self.correctors[k].size]
        copy(record[SUMMARIES:], features[:SUMMARY_COUNT])
        deviations, base = features[SUMMARY_COUNT:], record[BASE]
        inverse_scale = divide_or_zero(1.0, record[ERROR_SCALE])
        # Many experts move together, so each counts for less.
        factor = math.sqrt(min(4.0 / (dot(awake, awake) if len(awake) else len(values)), 1.0))
        for i in range(len(deviations)):
            deviation = (values[i] - base) * inverse_scale
            deviations[i] = factor * clip(deviation, -FEATURE_LIMIT, FEATURE_LIMIT)
        for i in range(min(len(awake), len(deviations))):
            deviations[i] *= awake[i]
        return features

    def learn_target(
        self, values: Array, awake: Array, step: int, ticket: Array, target: float
    ) -> None:
        members, rounding = ticket[MEMBERS:RECORDS], get_rounding_floor(target)
        present, awake = awake, self.exclude_outliers(values, awake, ticket)
        self.update_outlier_rule(values, present, awake, target - ticket[LAST_TARGET], target)
        if target < 0.0:
            self.lower_bound[0] = -math.inf
        for k in range(2):
            decay = self.rule_decay if k else 1.0
            self.update_rule(self.rules[k], decay, values, awake, members[1 + k], target)
        losses, rounding_loss = self.member_weights, self.loss.link(target + rounding, target)[0]
        for i in range(MEMBER_COUNT):
            losses[i] = self.loss.link(members[i], target)[0]
        own_loss, slope = self.loss.link(ticket[SHORT_RANGE], target)
        self.mixture.update(own_loss, losses, rounding_loss)
        # The usual prediction is scored only where the long-range blend was used.
        losses[2] = own_loss if ticket[LONG_RANGE_SHARE] else min(losses[0], losses[1])
        self.long_range_mixture.update(losses[1], losses[:3], rounding_loss)
        scores = self.mixture.scores
        if scores[1] < scores[2] - 30.0:
            # The rule that never forgets has fallen far behind the one that does, so it restarts.
            fill(self.rules[0].regrets, 0.0)
            fill(self.rules[0].squared_errors, 0.0)
            self.rules[0].max_squared_error[0], scores[1] = 0.0, scores[2] - 5.0
        self.slopes.observe(slope, 0.0)
        for k in range(CORRECTOR_COUNT):
            record = ticket[RECORDS + k // 2 * RECORD_SIZE :]
            if record[ERROR_SCALE] > 0.0:
                features = self.get_features(k, values, awake, record)
                self.update_corrector(self.correctors[k], features, record, target)
        for k in range(2):
            error = target - ticket[RECORDS + k * RECORD_SIZE + BASE]
            self.errors[k].add_error(error, step, step > self.latest[1], rounding)

    def update_outlier_rule(
        self, values: Array, present: Array, included: Array, move: float, target: float
    ) -> None:
        """Record each present expert's error, whether it was excluded, and the target's move."""
        for i in range(len(values)):
            is_present = present[i] if len(present) else 1.0
            self.was_excluded[i] = is_present - included[i] if len(included) else 0.0
            if is_present:
                self.outlier_rule.observe_error(i, values[i] - target)
        self.outlier_rule.observe_move(move)

    def update_rule(
        self, rule: MLPoly, decay: float, values: Array, awake: Array, blend: float, target: float
    ) -> None:
        """Update a rule at its own forecast, after multiplying its statistics by `decay`."""
        slope = compute_slope(self.loss, blend, target)
        if slope:
            for i in range(len(values)):
                is_awake = awake[i] if len(awake) else 1.0
                rule.round_regrets[i] = is_awake * slope * (blend - values[i])
                rule.regrets[i] *= decay if is_awake else 1.0
                rule.squared_errors[i] *= decay if is_awake else 1.0
            rule.max_squared_error[0] *= decay
            rule.update_statistics(awake, values)

    def update_corrector(
        self, corrector: Kalman, features: Array, record: Array, target: float
    ) -> None:
        """Take a step of reweighted least squares, on Huber's loss in place of the squared one."""
        forecast = record[BASE] + record[ERROR_SCALE] * corrector.forecast(features)
        error = (forecast - target) / record[ERROR_SCALE]
        if self.quantile_gain:
            slope = self.quantile_gain * compute_slope(self.loss, forecast, target)
            curvature = self.quantile_curvature
        elif self.has_kink:
            slope = self.slopes.normalise(compute_slope(self.loss, forecast, target), 100.0)
            curvature = abs(slope) / max(abs(error), 1.0)
        else:
            slope, curvature = clip(error, -3.0, 3.0), 3.0 / max(abs(error), 3.0)
        corrector.observe(features, self.evidence * slope, self.evidence * curvature)


def _mix_members(weights: Array, members: Array) -> float:
    """Return the weighted mean, in a form that is exact when the members agree."""
    offset = 0.0
    for k in range(len(weights)):
        offset += weights[k] * (members[k] - members[1])
    return members[1] + offset
