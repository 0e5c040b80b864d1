"""Learners whose action is one number: a blend of the experts' forecasts of it."""

import math

import numpy as np

from regretless.arrays import Array, allocate_zeros
from regretless.domains import Reals
from regretless.engine import Hint, Learner, Loss
from regretless.jit import Part, inline
from regretless.losses import Margin
from regretless.losses.rows import Rows
from regretless.models.kalman import MAX_MAGNITUDE, get_rounding_floor
from regretless.models.resizing import reindex_axis
from regretless.rules import Rule
from regretless.state import register
from regretless.state.fields import Boolean, Floats, Instance, Integer, Integers, Scratch
from regretless.vectors import divide_or_zero, dot, fill, shift_and_scale_into, sum_entries

# A ticket starts with these. It ends with the experts' weights, so that experts can be added.
PREDICTION, MEAN, LAST_TARGET = range(3)
# The ticket of a `RuleBlender` then holds the loss's slope at the hinted target.
HINTED_SLOPE = 3

#: A round's forecasts, hint, time step, series and horizon.
type ForecastRow = tuple[Array, float, int, int, int]


@register(
    "blend.forecasts",
    values=Floats(None, None),
    hints=Floats("len(values)"),
    steps=Integers("len(values)"),
    times=Floats("len(values)"),
    series=Integers("len(values)", minimum=0),
    horizons=Integers("len(values)", minimum=0),
)
class Forecasts(Rows):
    """The contexts of a blender. NaN is a missing forecast or hint.

    Args:
        values: A column for each expert.
        hints: A provisional value of each target.
        steps: Each target's position in time.
        series, horizons: Each round's indices; 0 by default.
        times: Each target's time, or NaN, by which a late target is found.
    """

    def __init__(
        self,
        values: Array,
        hints: Array,
        steps: Array,
        series: Array | None = None,
        horizons: Array | None = None,
        times: Array | None = None,
    ) -> None:
        self.values, self.hints, self.steps = values, hints, steps
        zeros = np.zeros(len(values), np.int64)
        self.series = zeros if series is None else series
        self.horizons = zeros if horizons is None else horizons
        self.times = np.full(len(values), np.nan) if times is None else times

    def get_row(self, t: int) -> ForecastRow:
        return self.values[t], self.hints[t], self.steps[t], self.series[t], self.horizons[t]


@register(
    "blend.expert_mask",
    expert_count=Integer(1),
    awake=Scratch("expert_count"),
    filled=Scratch("expert_count"),
)
class ExpertMask(Part):
    """Converts a round's forecasts to the form that rules take: no NaN, and who is awake."""

    def __init__(self, expert_count: int) -> None:
        self.expert_count = expert_count
        self.awake, self.filled = allocate_zeros(expert_count), allocate_zeros(expert_count)

    def load_forecasts(self, values: Array) -> tuple[Array, Array, float]:
        """Return the forecasts, the mask of awake experts (empty if all are), and their count."""
        if dot(values, values) < MAX_MAGNITUDE * MAX_MAGNITUDE:
            return values, self.awake[:0], float(len(values))
        for i in range(len(values)):
            self.awake[i] = 0.0 if math.isnan(values[i]) else 1.0
            # A forecast that is too large makes the prediction NaN, so the round is refused.
            usable = values[i] if abs(values[i]) <= MAX_MAGNITUDE else math.nan
            self.filled[i] = 0.0 if math.isnan(values[i]) else usable
        return self.filled, self.awake, sum_entries(self.awake)


@register(
    "blend.forecast_combiner",
    expert_count=Integer(1),
    weight_offset=Integer(equals="get_weight_offset()"),
    uses_previous_hint=Boolean(),
    invariants=("ticket_size == weight_offset + expert_count", "has_valid_contexts()"),
)
class ForecastCombiner(Learner):
    """A learner whose contexts are `Forecasts`, and whose ticket ends with the experts' weights.

    Attributes:
        level_count: How many quantiles each expert gives; 1 for point forecasts.
        weight_offset: The ticket column of the first weight.
        uses_previous_hint: Whether the last known target replaces the context's hint.
    """

    level_count = 1

    def __init__(self, expert_count: int, dim: int = 1) -> None:
        self.expert_count, self.weight_offset = expert_count, self.get_weight_offset()
        super().__init__(Reals(dim), self.weight_offset + expert_count)
        self.uses_previous_hint = False

    def get_weight_offset(self) -> int:
        """Return how many ticket columns precede the weights."""
        return LAST_TARGET + 1

    def get_weighted_sum_column(self) -> int:
        """Return the ticket column of the weighted sum of the forecasts, before any correction."""
        return PREDICTION

    def reindex(self, order: Array) -> None:
        """Reindex per-expert state; `order[i]` is the old index, or -1 for a new expert."""
        offset, old_count = self.weight_offset, self.expert_count
        for queue in self.round_state.queues:
            contexts = queue.contexts
            assert isinstance(contexts, Forecasts)
            values = contexts.values.reshape(len(queue), old_count, self.level_count)
            contexts.values = reindex_axis(values, order, 1, np.nan).reshape(len(queue), -1)
            head, weights, tail = np.hsplit(queue.tickets, [offset, offset + old_count])
            queue.tickets = np.hstack([head, reindex_axis(weights, order, 1), tail])
        self.expert_count, self.ticket_size = len(order), offset + len(order)

    def resize_groups(self, series_count: int, horizon_count: int) -> None:
        """Prepare for rounds with indices below these counts."""

    def get_excluded_count_column(self) -> int | None:
        """Return the ticket column that counts the outliers, if the learner excludes any."""
        return None

    def get_next_row(self) -> tuple[int, Array]:
        """Return the step after the latest target, and the mask of that round's outliers."""
        return 0, np.zeros(self.expert_count)

    def get_series_arrays(self) -> list[tuple[Part, str]]:
        """Return the owner and name of each array whose first axis is the series."""
        return []

    def get_pooled_arrays(self) -> list[Array]:
        """Return the arrays that series share. Each has a row of totals and one of increments."""
        return []

    def apply_increments(self) -> None:
        """Add the pooled increments to their totals, as the next decision would."""

    def get_group_counts(self) -> tuple[float, float]:
        """Return the bounds on a context's series and horizon indices."""
        return math.inf, math.inf

    def has_valid_contexts(self) -> bool:
        """Return whether the pending rounds of a loaded state fit this learner."""
        series_count, horizon_count = self.get_group_counts()
        return all(
            isinstance(contexts := queue.contexts, Forecasts)
            and contexts.values.shape[1] == self.expert_count * self.level_count
            and queue.tickets.shape[1] >= self.ticket_size
            and contexts.series.max() < series_count
            and contexts.horizons.max() < horizon_count
            for queue in self.round_state.queues
        )


@register(
    "blend.blender",
    loss=Instance(Margin),
    mask=Instance(ExpertMask, expert_count="expert_count"),
    latest=Floats(2),
    invariants=("dim == 1",),
)
class Blender(ForecastCombiner):
    """Blends the point forecasts of one series. Its losses have no features.

    A round in which no expert is awake repeats the last known target, and its mean is NaN.

    Args:
        expert_count: The number of experts.
        loss: A stream of the kind that will be played. Only its link is used.

    Attributes:
        latest: The newest target that has been delivered, and its step; -1 before the first.
    """

    def __init__(self, expert_count: int, loss: Margin) -> None:
        super().__init__(expert_count)
        self.loss, self.mask = loss, ExpertMask(expert_count)
        self.latest = np.array([0.0, -1.0])

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        self.mask = ExpertMask(len(order))

    def decide(self, context: ForecastRow, hint: Hint, ticket: Array) -> None:
        values, awake, count = self.mask.load_forecasts(context[0])
        ticket[MEAN] = divide_or_zero(sum_entries(values), count)
        ticket[LAST_TARGET] = self.latest[0] if self.latest[1] >= 0.0 else ticket[MEAN]
        if count > 0.0:
            hinted = ticket[LAST_TARGET] if self.uses_previous_hint else context[1]
            ticket[PREDICTION] = self.blend_forecasts(values, awake, hinted, context[2], ticket)
        else:
            fill(ticket[LAST_TARGET + 1 :], 0.0)
            ticket[PREDICTION] = ticket[LAST_TARGET]
            ticket[MEAN] = math.nan

    def learn(self, context: ForecastRow, ticket: Array, loss: Loss) -> None:
        values, awake, count = self.mask.load_forecasts(context[0])
        target = loss.stream.targets[loss.t]
        if count > 0.0:
            self.learn_target(values, awake, context[2], ticket, target)
        if context[2] > self.latest[1]:
            self.latest[0], self.latest[1] = target, context[2]

    def blend_forecasts(
        self, values: Array, awake: Array, hint: float, step: int, ticket: Array
    ) -> float:
        """Write the weights into the ticket, and return the prediction."""
        raise NotImplementedError

    def learn_target(
        self, values: Array, awake: Array, step: int, ticket: Array, target: float
    ) -> None:
        """Learn from the target of a round in which some expert was awake."""


@register("blend.mean_blender")
class MeanBlender(Blender):
    """The mean of the experts that are awake."""

    def blend_forecasts(
        self, values: Array, awake: Array, hint: float, step: int, ticket: Array
    ) -> float:
        fill(ticket[self.weight_offset :], 0.0)
        add_uniform_weight(ticket[self.weight_offset :], 1.0, awake)
        return ticket[MEAN]


@register(
    "blend.rule_blender",
    rule=Instance(Rule),
    losses=Scratch("expert_count"),
    predicted_losses=Scratch("expert_count"),
    invariants=("len(rule.prior) == expert_count",),
)
class RuleBlender(Blender):
    """An expert rule on the linearised loss, so that it competes with every fixed convex blend.

    Given a hint, the rule is optimistic: it predicts the linearised loss at the hinted target.
    """

    def __init__(self, rule: Rule, loss: Margin) -> None:
        super().__init__(len(rule.prior), loss)
        self.rule = rule
        self.losses, self.predicted_losses = allocate_zeros(2, self.expert_count)

    def get_weight_offset(self) -> int:
        return HINTED_SLOPE + 1

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        self.rule.reindex(order)
        self.losses, self.predicted_losses = allocate_zeros(2, len(order))

    def predict_losses(self, values: Array, ticket: Array) -> Array:
        """Return each expert's linearised loss at the hinted target; empty without a hint."""
        losses = self.predicted_losses[: len(values) if ticket[HINTED_SLOPE] else 0]
        shift_and_scale_into(values, ticket[MEAN], ticket[HINTED_SLOPE], losses)
        return losses

    def blend_forecasts(
        self, values: Array, awake: Array, hint: float, step: int, ticket: Array
    ) -> float:
        weights, blend, slope = ticket[self.weight_offset :], 0.0, 0.0
        for _ in range(1 if math.isnan(hint) else 2):
            ticket[HINTED_SLOPE] = slope if math.isfinite(slope) else 0.0
            self.rule.write_weights(awake, self.predict_losses(values, ticket), weights)
            blend = dot(weights, values)
            slope = self.loss.link(blend, hint)[1]
        return blend

    def learn_target(
        self, values: Array, awake: Array, step: int, ticket: Array, target: float
    ) -> None:
        blend = ticket[PREDICTION]
        slope = compute_slope(self.loss, blend, target)
        shift_and_scale_into(values, blend, slope, self.losses)
        weights = ticket[self.weight_offset :]
        self.rule.update(awake, self.predict_losses(values, ticket), weights, self.losses)


@inline
def compute_slope(loss: Margin, forecast: float, target: float) -> float:
    """Return the loss's slope; 0 for a rounding error, which scale-free rules would amplify."""
    is_exact = abs(forecast - target) <= get_rounding_floor(target)
    return 0.0 if is_exact else loss.link(forecast, target)[1]


@inline
def add_uniform_weight(weights: Array, total: float, awake: Array) -> None:
    """Spread the weight `total` evenly over the experts that are awake."""
    weight = total / (sum_entries(awake) if len(awake) else len(weights))
    for i in range(len(weights)):
        weights[i] += weight * (awake[i] if len(awake) else 1.0)
