"""The steps of `BlendTask` for experts that give quantiles."""

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.blend.long_tables import HUB_LEVEL, HUB_TYPE, HUB_VALUE
from regretless.jobs.blend.model import BlendContext, QuantileMetrics
from regretless.jobs.blend.quantile_inputs import QuantileColumns
from regretless.models.blend.blenders import Forecasts
from regretless.models.blend.quantiles import (
    MEAN_ROW,
    MEDIAN_ROW,
    POOL_ROW,
    PREDICTION_ROW,
    QuantileLosses,
)
from regretless.pipeline import BatchOutput, Columns, Rounds
from regretless.pipeline.quantile_totals import compute_scores, find_intervals, format_percent

BASELINE_ROWS = {"mean": MEAN_ROW, "median": MEDIAN_ROW, "linear pool": POOL_ROW}


def start_quantiles(context: BlendContext, columns: QuantileColumns) -> None:
    """Fix the levels of a new job whose experts give quantiles: theirs, and those requested."""
    config = context.config
    if config.method != "auto" or config.loss not in ("squared", "pinball") or config.hint:
        raise InputError(
            "Quantile forecasts are blended by --method auto under the weighted interval score, "
            "without hints. Leave those options out, or --drop the quantile columns."
        )
    ends = [0.5 + sign * percent / 200 for percent in config.level for sign in (-1, 1)]
    given = [level for levels in columns.values() for level in levels]
    levels = np.unique(np.round([*given, *ends, *config.quantiles], 9))
    context.model.quantile_metrics = QuantileMetrics(levels)


def _get_quantiles(tickets: Array, row: int, level_count: int) -> Array:
    """Return one row of quantiles from each ticket; NaN where every expert sleeps."""
    is_empty = np.isnan(tickets[:, MEAN_ROW * level_count, None])
    return np.where(is_empty, np.nan, tickets[:, row * level_count :][:, :level_count])


def decode_quantiles(levels: Array, tickets: Array, is_hub: bool) -> BatchOutput:
    """Return the median as `prediction`, then the intervals and the other quantiles."""
    quantiles = _get_quantiles(tickets, PREDICTION_ROW, len(levels))
    centre = int(np.abs(levels - 0.5).argmin())
    columns = {"prediction": quantiles[:, centre]}
    unpaired = set(range(len(levels)))
    if not is_hub:
        unpaired -= {centre} if levels[centre] == 0.5 else set()
        for level, (lower, upper) in find_intervals(levels).items():
            name = format_percent(level)
            columns |= {f"lo-{name}": quantiles[:, lower], f"hi-{name}": quantiles[:, upper]}
            unpaired -= {lower, upper}
    columns |= {f"q{levels[q]:g}": quantiles[:, q] for q in sorted(unpaired)}
    return BatchOutput(columns, forecasts=columns["prediction"])


def score_quantiles(context: BlendContext, rounds: Rounds, tickets: Array) -> Columns:
    """Update the metrics, and return the weighted interval scores of the blend and baselines."""
    metrics, contexts, losses = context.model.quantile_metrics, rounds.contexts, rounds.losses
    assert metrics and isinstance(contexts, Forecasts) and isinstance(losses, QuantileLosses)
    levels, targets, series = losses.levels, losses.targets, context.state.series
    own = _get_quantiles(tickets, PREDICTION_ROW, len(levels))
    scores = {context.config.method: compute_scores(own, levels, targets)}
    for name, row in BASELINE_ROWS.items():
        scores[name] = compute_scores(_get_quantiles(tickets, row, len(levels)), levels, targets)
    dates = contexts.times if series.has_dates else np.full(len(targets), np.nan)
    metrics.totals.add_rows(own, targets, contexts.series, contexts.horizons, dates)
    errors = own[:, np.abs(levels - 0.5).argmin()] - targets
    point_errors = {"squared": errors**2, "absolute": np.abs(errors)}
    metrics.point_errors.add(contexts.series, max(len(series.ids), 1), point_errors)
    experts = contexts.values.reshape(len(targets), -1, len(levels))
    for index, name in enumerate(context.model.columns.names):
        own_scores = scores[context.config.method]
        expert_scores = compute_scores(experts[:, index], levels, targets)
        metrics.expert_scores.add({name: expert_scores})
        metrics.paired_scores.add({name: np.where(np.isnan(expert_scores), np.nan, own_scores)})
    return scores


def convert_to_hub_layout(
    task_columns: Columns, values_by_level: dict[float, Array], output_type: str | None
) -> Columns:
    """Return a row for each task and level, with the columns of a hub submission."""
    levels = np.array(list(values_by_level))
    values = np.column_stack(list(values_by_level.values())).ravel()
    is_present = ~np.isnan(values)
    rows = np.flatnonzero(is_present) // len(levels)
    return {name: _convert_to_days(column)[rows] for name, column in task_columns.items()} | {
        HUB_TYPE: np.full(len(rows), output_type or "quantile", object),
        HUB_LEVEL: np.resize(levels, len(values))[is_present],
        HUB_VALUE: values[is_present],
    }


def _convert_to_days(column: Array) -> Array:
    """Return a column of midnights in days, since a hub's schema has dates and not timestamps."""
    days = column.astype("M8[D]") if column.dtype.kind == "M" else column
    return days if (days == column).all() else column
