"""Scores of quantile forecasts and prediction intervals, and their charts."""

import numpy as np

from regretless.arrays import Array
from regretless.models.resizing import extend_axis
from regretless.pipeline.statistics import History
from regretless.reports.charts import Chart
from regretless.state import Stateful, register
from regretless.state.fields import Floats, Instance, Integer

# The sums for all levels together. A row with an infinite quantile counts only for coverage.
_ROW_COUNT, _FINITE_COUNT, _DISPERSION, _OVERPREDICTION, _UNDERPREDICTION = range(5)
# The sums for each interval.
_COVERED_COUNT, _BOUNDED_COUNT, _WIDTH, _WINKLER = range(4)
_FAN_ROW_COUNT, _MAX_CHARTED_INTERVALS = 200, 3

type FigureTable = dict[str, dict[str, object]]


def format_percent(level: float) -> str:
    """Write a level in (0, 1) as the percentage in a column name such as `lo-90`."""
    return f"{100 * level:.10g}"


def find_intervals(levels: Array) -> dict[float, tuple[int, int]]:
    """Return the indices of the two ends of each central interval, by increasing level."""
    indices = {round(level, 9): index for index, level in enumerate(levels.tolist())}
    pairs = ((level, round(1 - level, 9)) for level in reversed(indices) if level < 0.5)
    return {round(hi - lo, 9): (indices[lo], indices[hi]) for lo, hi in pairs if hi in indices}


def compute_scores(quantiles: Array, levels: Array, targets: Array) -> Array:
    """Return each row's weighted interval score: twice its mean pinball loss."""
    errors = targets[:, None] - quantiles
    return 2 * np.maximum(levels * errors, (levels - 1) * errors).mean(axis=1)


@register(
    "pipeline.quantile_totals",
    levels=Floats(None),
    totals=Floats(None, 5),
    interval_totals=Floats("len(totals)", 4, "len(find_intervals(levels))"),
    below_counts=Floats("len(levels)"),
    coverage_history=Instance(History),
    fan=Floats(None, "len(levels) + 2"),
    fan_series=Integer(-1),
)
class QuantileTotals(Stateful):
    """Sums for the weighted interval score, the Winkler score and coverage, by horizon.

    Attributes:
        below_counts: For each level, how many targets were at or below its quantile.
        coverage_history: The cumulative number of targets within each interval.
        fan: The time, target and quantiles of the latest rows of one series at the first horizon.
    """

    def __init__(self, levels: Array) -> None:
        self.levels, self.totals = levels, np.zeros((1, 5))
        self.interval_totals = np.zeros((1, 4, len(find_intervals(levels))))
        self.below_counts, self.coverage_history = np.zeros(len(levels)), History()
        self.fan, self.fan_series = np.zeros((0, len(levels) + 2)), -1

    @property
    def row_count(self) -> int:
        return int(self.totals[:, _ROW_COUNT].sum())

    def add_rows(
        self, quantiles: Array, targets: Array, series: Array, horizons: Array, times: Array
    ) -> None:
        """Score the rows that have quantiles and a target. `times` is NaN without dates."""
        is_scored = ~np.isnan(targets) & ~np.isnan(quantiles[:, 0])
        if not is_scored.any():
            return
        quantiles, targets, series, horizons, times = (
            values[is_scored] for values in (quantiles, targets, series, horizons, times)
        )
        first_row = self.row_count
        self.totals = extend_axis(self.totals, 0, horizons.max() + 1)
        self.interval_totals = extend_axis(self.interval_totals, 0, len(self.totals))
        self.below_counts += (targets[:, None] <= quantiles).sum(axis=0)
        self._add_components(quantiles, targets, horizons)
        self._add_intervals(quantiles, targets, horizons, first_row)
        self.fan_series = int(series[0]) if self.fan_series < 0 else self.fan_series
        rows = np.flatnonzero((series == self.fan_series) & (horizons == 0))[-_FAN_ROW_COUNT:]
        added = np.column_stack([times[rows], targets[rows], quantiles[rows]])
        self.fan = np.vstack([self.fan, added])[-_FAN_ROW_COUNT:]

    def _add_components(self, quantiles: Array, targets: Array, horizons: Array) -> None:
        is_finite = np.isfinite(quantiles).all(axis=1)
        finite = np.where(is_finite[:, None], quantiles, targets[:, None])
        centres = finite[:, np.abs(self.levels - 0.5).argmin()]
        dispersion = compute_scores(finite, self.levels, centres)
        penalty = compute_scores(finite, self.levels, targets) - dispersion
        is_over = targets < centres
        columns = (
            np.ones(len(targets)),
            is_finite,
            dispersion,
            penalty * is_over,
            penalty * ~is_over,
        )
        for statistic, column in enumerate(columns):
            self.totals[:, statistic] += np.bincount(horizons, column, len(self.totals))

    def _add_intervals(
        self, quantiles: Array, targets: Array, horizons: Array, first_row: int
    ) -> None:
        cumulative_counts = {}
        for k, (level, ends) in enumerate(find_intervals(self.levels).items()):
            lower, upper = quantiles[:, ends[0]], quantiles[:, ends[1]]
            is_covered, is_bounded = (
                (lower <= targets) & (targets <= upper),
                np.isfinite(upper - lower),
            )
            width = np.where(is_bounded, upper - lower, 0.0)
            distance = np.maximum(lower - targets, 0) + np.maximum(targets - upper, 0)
            winkler = is_bounded * (width + 2 / (1 - level) * distance)
            totals = self.interval_totals[:, :, k]
            counts = totals[:, _COVERED_COUNT].sum() + np.cumsum(is_covered)
            cumulative_counts[format_percent(level)] = counts
            for statistic, column in enumerate((is_covered, is_bounded, width, winkler)):
                totals[:, statistic] += np.bincount(horizons, column, len(totals))
        if cumulative_counts:
            names, columns = list(cumulative_counts), list(cumulative_counts.values())
            self.coverage_history.add(first_row, np.zeros(len(targets)), names, columns)

    def get_score_figures(self) -> dict[str, object]:
        """Return the mean weighted interval score and its three components."""
        totals = self.totals.sum(axis=0)
        means = totals[_DISPERSION:] / (totals[_FINITE_COUNT] or np.nan)
        return {"wis": means.sum()} | dict(
            zip(("dispersion", "overprediction", "underprediction"), means)
        )

    def get_interval_figures(self) -> FigureTable:
        """Return each interval's coverage, and its mean width and Winkler score while bounded."""
        table: FigureTable = {}
        for level, totals in zip(find_intervals(self.levels), self.interval_totals.sum(axis=0).T):
            bounded_count = totals[_BOUNDED_COUNT] or np.nan
            row = table[format_percent(level)] = {}
            row["coverage"] = totals[_COVERED_COUNT] / (self.row_count or np.nan)
            row["mean_width"], row["winkler"] = totals[[_WIDTH, _WINKLER]] / bounded_count
            row["unbounded_rows"] = self.row_count - int(totals[_BOUNDED_COUNT])
        return table

    def get_coverage_by_horizon(self, labels: list[str], order: Array) -> FigureTable:
        """Return each interval's coverage at each horizon that has been scored."""
        names = [format_percent(level) for level in find_intervals(self.levels)]
        return {
            labels[h]: dict(zip(names, self.interval_totals[h, _COVERED_COUNT] / count))
            for h in order[order < len(self.totals)].tolist()
            if (count := self.totals[h, _ROW_COUNT])
        }

    def create_charts(self, series_labels: list[str], is_distance: bool = False) -> list[Chart]:
        """Return the fan chart, the calibration plot and the rolling coverage."""
        if not self.row_count:
            return []
        intervals = find_intervals(self.levels)
        preferred = sorted(intervals, key=lambda level: level not in (0.5, 0.8, 0.95))
        charted = sorted(preferred[:_MAX_CHARTED_INTERVALS], reverse=True)
        times, targets, quantiles = self.fan[:, 0], self.fan[:, 1], self.fan[:, 2:]
        x = np.arange(len(times)) + 1 if np.isnan(times).any() else times.astype("M8[us]")
        bounded = np.where(np.isfinite(quantiles), quantiles, np.nan)
        bands = {
            f"{format_percent(level)}%": np.maximum(
                bounded[:, list(intervals[level])].T, 0.0 if is_distance else -np.inf
            )
            for level in charted
        }
        lines = {"distance" if is_distance else "outcome": targets}
        if not is_distance:
            lines["forecast"] = bounded[:, np.abs(self.levels - 0.5).argmin()]
        label = series_labels[self.fan_series] if series_labels else ""
        caption = f"The latest rows{f' of series {label}, at the first horizon' * bool(label)}."
        charts = [Chart("Prediction intervals", x, lines, "", caption, bands=bands)]
        if not is_distance:
            shares = {"observed": self.below_counts / self.row_count, "nominal": self.levels}
            caption = "The share of outcomes at or below each quantile."
            charts.append(
                Chart("Calibration", self.levels, shares, "share", caption, x_unit="level")
            )
        history = self.coverage_history
        if len(history.row_numbers) > 20:
            lag, rows = max(len(history.row_numbers) // 20, 10), history.row_numbers
            rolling = {
                f"{name}%": (counts[lag:] - counts[:-lag]) / (rows[lag:] - rows[:-lag])
                for name, counts in history.get_series().items()
                if name in map(format_percent, charted)
            }
            caption = f"Coverage over the last {rows[lag] - rows[0]:,} scored rows."
            x = rows[lag:] + 1
            charts.append(
                Chart("Rolling coverage", x, rolling, "coverage", caption, x_unit="rows scored")
            )
        return charts
