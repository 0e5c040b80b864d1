"""The errors of a blend, of its baselines and of each expert."""

import math

import numpy as np

from regretless import losses
from regretless.arrays import Array
from regretless.jit import Part, call, inline
from regretless.jobs.blend.config import BlendConfig
from regretless.losses import Margin
from regretless.models.blend.blenders import MEAN
from regretless.models.blend.order_statistics import compute_median
from regretless.models.resizing import extend_axis, reindex_axis
from regretless.state import register
from regretless.state.fields import Floats, Nullable

# The statistics that are summed for each forecast.
SQUARED_ERROR, ABSOLUTE_ERROR, LOSS, COVERED_COUNT, AWAKE_COUNT = range(5)
STATISTIC_COUNT = 5
# The columns of `ErrorTotals.own`. The first three are those of a ticket.
BASELINE_NAMES = ("mean", "last outcome", "median")
OWN_COUNT, MEDIAN = 4, 3
#: The blends in hindsight need all rows, which are kept while they have at most this many cells.
MAX_KEPT_CELLS = 500_000

#: For each loss, its stream, the name of its mean among the figures, and its name in a sentence.
LOSS_DESCRIPTIONS: dict[str | None, tuple[type[Margin], str, str]] = {
    "squared": (losses.Squared, "", "squared error"),
    "absolute": (losses.Absolute, "", "absolute error"),
    "percentage": (losses.Percentage, "mape", "percentage error"),
    "pinball": (losses.Pinball, "pinball", "pinball loss"),
}


def create_losses(config: BlendConfig, targets: Array, features: Array | None = None) -> Margin:
    """Return the job's loss for each target."""
    arguments = [config.quantile] if config.loss == "pinball" else []
    return LOSS_DESCRIPTIONS[config.loss][0](features, targets, *arguments)


def get_loss_factor(config: BlendConfig) -> float:
    """Return the ratio of a score to a stream's loss: `Squared` is half the squared error."""
    return 2.0 if config.loss == "squared" else 1.0


def compute_figures(config: BlendConfig, sums: Array, count: Array | float) -> dict[str, Array]:
    """Return the figures for sums whose first axis is the statistic."""
    means = sums / np.where(count, count, np.nan)
    figures = {"rmse": means[SQUARED_ERROR] ** 0.5, "mae": means[ABSOLUTE_ERROR]}
    if name := LOSS_DESCRIPTIONS[config.loss][1]:
        figures[name] = means[LOSS]
    return figures | ({"coverage": means[COVERED_COUNT]} if config.loss == "pinball" else {})


@register(
    "blend.error_totals",
    own=Floats("STATISTIC_COUNT", "OWN_COUNT"),
    experts=Floats("STATISTIC_COUNT", None),
    by_series=Floats(None, "STATISTIC_COUNT", 2),
    by_horizon=Floats(None, "STATISTIC_COUNT", 2),
    rows=Nullable(Floats(None, "2 + expert_count")),
)
class ErrorTotals(Part):
    """Sums of errors, accumulated row by row, so that they do not depend on batching.

    Attributes:
        own: A column for the blend, and one for each of `BASELINE_NAMES`.
        experts: A column for each expert. While it sleeps it is given the blend's forecast.
        by_series, by_horizon: In a panel, a column for the blend and one for the median.
        rows: Each scored row's target, blend and forecasts, or None once there are too many.
    """

    def __init__(self) -> None:
        self.own = np.zeros((STATISTIC_COUNT, OWN_COUNT))
        self.experts = np.zeros((STATISTIC_COUNT, 0))
        self.by_series, self.by_horizon = np.zeros((2, 0, STATISTIC_COUNT, 2))
        self.rows: Array | None = np.zeros((0, 2))

    @property
    def expert_count(self) -> int:
        return self.experts.shape[1]

    @property
    def has_median(self) -> bool:
        """Whether the median was scored on all rows. A format 1 state did not score it."""
        return bool(self.own[AWAKE_COUNT, MEDIAN] == self.own[AWAKE_COUNT, 0])

    def reindex(self, order: Array) -> None:
        """Reindex the experts; `order[i]` is the old index, or -1 for a new expert."""
        self.experts = reindex_axis(self.experts, order, 1)
        self.experts[:AWAKE_COUNT, order < 0] = self.own[:AWAKE_COUNT, :1]
        if self.rows is not None:
            forecasts = reindex_axis(self.rows[:, 2:], order, 1, np.nan)
            self.rows = np.hstack([self.rows[:, :2], forecasts])

    def resize_groups(self, series_count: int, horizon_count: int) -> None:
        """Add sums for new series and horizons."""
        self.by_series = extend_axis(self.by_series, 0, series_count)
        self.by_horizon = extend_axis(self.by_horizon, 0, horizon_count)

    def expect_rows(self, row_count: int) -> None:
        """Stop keeping rows if `row_count` would be too many."""
        if row_count * self.expert_count > MAX_KEPT_CELLS:
            self.rows = None

    def add_rows(
        self, loss: Margin, tickets: Array, values: Array, series: Array, horizons: Array
    ) -> Array:
        """Score some rows. Return the losses for `own`, with NaN for a row that is not scored."""
        row_losses = np.empty((OWN_COUNT, len(tickets)))
        sums = self.own, self.experts, self.by_series, self.by_horizon
        call(_add_rows, *sums, loss, tickets, values, series, horizons, row_losses)
        if self.rows is not None:
            is_scored = ~np.isnan(row_losses[0])
            added = np.column_stack([loss.targets, tickets[:, 0], values])[is_scored]
            self.rows = np.vstack([self.rows, added])
            self.expect_rows(len(self.rows))
        return row_losses


def _add_rows(
    own: Array,
    experts: Array,
    by_series: Array,
    by_horizon: Array,
    loss: Margin,
    tickets: Array,
    values: Array,
    series: Array,
    horizons: Array,
    row_losses: Array,
) -> None:
    for t in range(len(tickets)):
        target, blend, row = loss.targets[t], tickets[t, 0], values[t]
        if math.isnan(target + tickets[t, MEAN]):
            for k in range(OWN_COUNT):
                row_losses[k, t] = math.nan
            continue
        median = compute_median(row)
        for k in range(OWN_COUNT):
            forecast = median if k == MEDIAN else tickets[t, k]
            row_losses[k, t] = _add_error(own, k, loss, forecast, target, 1.0)
        for i in range(len(row)):
            is_awake = not math.isnan(row[i])
            _add_error(experts, i, loss, row[i] if is_awake else blend, target, 1.0 * is_awake)
        for k in range(2 if series[t] < len(by_series) else 0):
            _add_error(by_series[series[t]], k, loss, median if k else blend, target, 1.0)
        for k in range(2 if horizons[t] < len(by_horizon) else 0):
            _add_error(by_horizon[horizons[t]], k, loss, median if k else blend, target, 1.0)


@inline
def _add_error(
    sums: Array, column: int, loss: Margin, forecast: float, target: float, count: float
) -> float:
    value = loss.link(forecast, target)[0]
    sums[SQUARED_ERROR, column] += (forecast - target) * (forecast - target)
    sums[ABSOLUTE_ERROR, column] += abs(forecast - target)
    sums[LOSS, column] += value
    if loss.quantile:
        sums[COVERED_COUNT, column] += forecast >= target
    sums[AWAKE_COUNT, column] += count
    return value
