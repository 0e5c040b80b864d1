"""The calibration stage: prediction intervals and quantiles around a task's point forecasts."""

from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array
from regretless.engine.schedule import Schedule
from regretless.hints import Predictor
from regretless.models.conformal.base import PointForecasts, Targets
from regretless.models.conformal.scaled import ScaledCalibrator
from regretless.pipeline.batches import Columns, PointOutput
from regretless.pipeline.pending import PendingRows
from regretless.pipeline.quantile_totals import QuantileTotals, find_intervals, format_percent
from regretless.pipeline.series import MAX_HORIZONS, SeriesIndex
from regretless.reports.charts import Chart
from regretless.state import Stateful, clone, register
from regretless.state.fields import Boolean, Instance, ListOf, Real


@dataclass
class RowPositions:
    """Where some rows lie. See `RowBatch`; `dates` is NaN for rows without dates."""

    row_numbers: Array
    series: Array
    horizons: Array
    block_positions: Array
    dates: Array


@register(
    "pipeline.interval_state",
    percents=ListOf(Real()),
    quantiles=ListOf(Real()),
    pools_series=Boolean(),
    calibrator=Instance(ScaledCalibrator),
    pending=Instance(PendingRows),
    totals=Instance(QuantileTotals),
)
class IntervalState(Stateful):
    """A job's calibrator and its scores. The calibrator sees only targets that have been delivered.

    Args:
        percents: The levels of the intervals, in percent.
        quantiles: The levels of further quantiles.
        period: The number of rows that one series has at each origin.
        is_distance: Whether an interval is a radius around a point.
        pools_series: Whether series share calibration by horizon. Otherwise each has its own.
    """

    def __init__(
        self,
        percents: tuple[float, ...],
        quantiles: tuple[float, ...],
        period: int,
        is_distance: bool,
        pools_series: bool,
    ) -> None:
        self.percents, self.quantiles, self.pools_series = percents, quantiles, pools_series
        ends = [round(0.5 + sign * p / 200, 9) for p in percents for sign in (-1, 1)]
        tracked = [p / 100 for p in percents] if is_distance else ends
        levels = np.unique(np.round([*tracked, *quantiles], 9))
        includes_centre = np.isin(levels, np.round(tracked, 9)).astype(float)
        period = min(period, MAX_HORIZONS)
        self.calibrator = ScaledCalibrator(levels, includes_centre, period, is_distance)
        self.pending = PendingRows()
        self.totals = QuantileTotals(np.unique(np.round([*ends, *quantiles, 0.5], 9)))

    def calibrate_rows(
        self,
        points: PointOutput,
        positions: RowPositions,
        has_target: Array,
        schedule: Schedule,
        defers: bool,
    ) -> Columns:
        """Return the output columns for new rows, and score and learn the targets that fall due."""
        calibrator = self.calibrator
        cells = np.maximum(positions.horizons, positions.block_positions % calibrator.period)
        groups = positions.horizons if self.pools_series else positions.series
        indices = np.column_stack([positions.series, cells, groups])
        calibrator.resize(*(indices.max(axis=0) + 1).tolist())
        spreads = np.full(len(cells), np.nan) if points.spreads is None else points.spreads
        centres, targets = map(np.ascontiguousarray, (points.centres, points.targets))
        contexts = PointForecasts(centres, np.ascontiguousarray(spreads), indices)
        waiting = np.flatnonzero(~has_target)
        self.pending.add(positions.row_numbers[waiting], calibrator.rounds + waiting)
        bounds = calibrator.round_state.play(
            calibrator,
            Targets(targets, calibrator.dim),
            Predictor(),
            contexts,
            schedule,
            known=has_target,
            defer_unknown=defers,
            column_count=calibrator.dim,
        ).ticket_columns
        quantiles = self._score_rows(
            bounds, centres, np.where(has_target, targets, np.nan), positions
        )
        columns, levels = {}, self.totals.levels
        for level, (lower, upper) in find_intervals(levels).items():
            if (name := format_percent(level)) not in (f"{p:.10g}" for p in self.percents):
                continue
            if calibrator.is_distance:
                columns[f"radius-{name}"] = quantiles[:, upper]
            else:
                columns |= {f"lo-{name}": quantiles[:, lower], f"hi-{name}": quantiles[:, upper]}
        return columns | {
            f"q{q:g}": quantiles[:, np.abs(levels - q).argmin()] for q in self.quantiles
        }

    def attach_targets(
        self, targets: Array, positions: RowPositions, schedule: Schedule | None
    ) -> None:
        """Score and learn targets that arrive late."""
        calibrator, round_numbers = self.calibrator, self.pending.remove(positions.row_numbers)
        contexts = calibrator.round_state.split_deferred_rounds(round_numbers)[0].contexts
        assert isinstance(contexts, PointForecasts)
        tickets = calibrator.round_state.attach_losses(
            round_numbers, Targets(targets, calibrator.dim)
        )
        if schedule is not None:
            calibrator.round_state.apply_due_losses(calibrator, schedule)
        self._score_rows(tickets[:, : calibrator.dim], contexts.centres, targets, positions)

    def _score_rows(
        self, bounds: Array, centres: Array, targets: Array, positions: RowPositions
    ) -> Array:
        """Add rows to the totals, and return their quantiles at the totals' levels."""
        quantiles, middle = bounds, int(np.searchsorted(self.totals.levels, 0.5))
        if self.calibrator.is_distance:
            quantiles = np.column_stack([-bounds[:, ::-1], centres, bounds])
        elif len(self.totals.levels) > self.calibrator.dim:
            quantiles = np.insert(bounds, middle, centres, axis=1)
        self.totals.add_rows(
            quantiles, targets, positions.series, positions.horizons, positions.dates
        )
        return quantiles

    def get_figures(self, series: SeriesIndex) -> dict[str, object]:
        """Return the scores, and each interval's coverage beside its proved lower bound."""
        calibrator = clone(self.calibrator)
        calibrator.round_state.apply_due_losses(calibrator)  # The bound is then of all scored rows.
        intervals = {}
        for name, row in self.totals.get_interval_figures().items():
            bound = calibrator.get_coverage_bound(float(name) / 100, 2 - calibrator.is_distance)
            intervals[name] = row = {"coverage": row["coverage"], "coverage_bound": bound} | row
            if calibrator.is_distance:
                row["mean_radius"] = np.divide(row.pop("mean_width"), 2)  # type: ignore[call-overload]
                del row["winkler"]
        figures = {} if calibrator.is_distance else self.totals.get_score_figures()
        figures |= {"intervals": intervals} if intervals else {}
        if len(series.horizons) and intervals:
            labels, order = series.get_horizon_labels(), np.argsort(series.horizons)
            figures["coverage_by_horizon"] = self.totals.get_coverage_by_horizon(labels, order)
        if self.quantiles:
            shares = self.totals.below_counts / (self.totals.row_count or np.nan)
            by_level = dict(zip(self.totals.levels.tolist(), shares))
            figures["quantile_coverage"] = {f"{q:g}": by_level[round(q, 9)] for q in self.quantiles}
        return figures

    def create_charts(self, series: SeriesIndex) -> list[Chart]:
        return self.totals.create_charts(series.get_labels(), self.calibrator.is_distance)
