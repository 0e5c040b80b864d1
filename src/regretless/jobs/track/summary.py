"""The figures, baselines and charts of `track`."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jobs.track.frames import CartesianFrame, create_frame
from regretless.jobs.track.metrics import LINEAR_SCORE, OWN_SCORE, UNHINTED_SCORE
from regretless.jobs.track.model import (
    TrackContext,
    TrackSeries,
    create_hints,
    find_previous_points,
)
from regretless.jobs.track.smoothing import SmoothedTrack, smooth_series
from regretless.models.track.filters import MOTION_MODELS
from regretless.models.track.measurements import Measurements
from regretless.pipeline import Summary
from regretless.pipeline.result import create_regret_charts, create_weight_charts
from regretless.reports.charts import Chart
from regretless.reports.formatting import format_names
from regretless.state import clone

_WORST_SERIES_COUNT = 5
_MAX_DRAWN_POINTS = 5000


def build_summary(context: TrackContext) -> Summary:
    """Return the summary of all rows so far."""
    config, model, scores = context.config, context.model, context.state.scores
    frame, scored_count = create_frame(config), scores.count(OWN_SCORE)
    rmse = {name: math.sqrt(scores.mean(name)) for name in (OWN_SCORE, *scores)}
    hint_effect = ""
    if model.has_hints and scored_count:
        hint_effect = (
            f"With the hints the RMSE is {rmse[OWN_SCORE]:.6g}; without them, "
            f"{rmse[UNHINTED_SCORE]:.6g}."
        )
    else:
        rmse.pop(UNHINTED_SCORE, None)
    motions = [series.tracker.motion for series in model.series]
    learned_count = sum(motion.filter_mixer.round_count[0] for motion in motions)
    if scored_count and scored_count == learned_count and not config.horizon:
        best_sum = sum(motion.filter_error_sums.min() for motion in motions)
        rmse["best filter in hindsight"] = math.sqrt(best_sum / scored_count)

    tracks = smooth_series(context)
    model.smoothing_rows = []
    excluded_count = sum(series.excluded_count for series in model.series)
    figures: dict[str, object] = {"rounds": context.state.row_count, "scored": scored_count}
    figures |= {"rmse": rmse[OWN_SCORE]} | ({"unit": frame.unit} if frame.unit else {})
    figures |= {"horizon": config.horizon_length} if config.horizon else {}
    figures["excluded"] = excluded_count
    if context.state.schema.ids:
        figures |= _describe_all_series(context, frame, tracks)
    else:
        figures |= _describe_series(context, frame, model.get_series(config, 0), tracks.get(0))
    if excluded_count:
        context.notes.append(
            f"{excluded_count:,} point(s) or hint(s) were outliers. Such a point is not followed "
            "or scored. The column 'excluded' of --out marks their rows."
        )
    if tracks:
        context.notes.append(
            "The smoothed track, its distance and its speed use later points, so they are not "
            "forecasts. They cover the new rows of this call. The RMSE is that of the forecasts."
        )
    baselines: dict[str, dict[str, object]] = {name: {"rmse": v} for name, v in rmse.items()}
    formats = {"forecast": _choose_format(frame, rmse[OWN_SCORE])}
    return Summary(figures, baselines, hint_effect, _create_charts(context, frame, tracks), formats)


def _choose_format(frame: CartesianFrame, rmse: float) -> str:
    """Return a format whose last digit resolves about a hundredth of the RMSE."""
    if frame.unit:
        return ".7f"
    return f".{max(2 - math.floor(math.log10(rmse)), 0)}f" if 1e-9 < rmse < 1e9 else ".15g"


def _describe_series(
    context: TrackContext, frame: CartesianFrame, series: TrackSeries, track: SmoothedTrack | None
) -> dict[str, object]:
    """Return a series' next forecast, and the figures of its smoothed track."""
    config, tracker = context.config, clone(series.tracker)
    step = tracker.motion.filters.get_typical_step(0.0) if config.time else 1.0
    time = series.last_time + (config.horizon_length or step) if tracker.rounds else 0.0
    no_point = np.full((1, frame.dim), np.nan)
    hint = frame.encode(np.array([[context.state.next_hint.get(n, np.nan) for n in frame.names]]))
    tickets = tracker.round_state.play(
        tracker,
        Measurements(no_point, [np.nan]),
        create_hints(find_previous_points(tracker, no_point[:0]) if config.hint else hint),
        tracker.check_contexts([time], 1),
        known=np.zeros(1, bool),
        defer_unknown=False,
        column_count=tracker.ticket_size,
    ).ticket_columns
    forecast = dict(zip(frame.names, frame.decode(tracker.extract_forecasts(tickets))[0]))
    empty = [name for name, value in forecast.items() if np.isnan(value)]
    if empty and not context.state.schema.ids:
        context.notes.append(f"These have no value yet, and so no forecast: {format_names(empty)}.")
    figures: dict[str, object] = {}
    if track:
        distance, duration = track.distances[-1], np.ptp(track.times)
        figures = {"distance": distance, "mean_speed": distance / duration if duration else None}
    model_weights = dict(zip(MOTION_MODELS, tracker.split_tickets(tickets).model_weights[0]))
    return figures | {"typical_step": step, "forecast": forecast, "models": model_weights}


def _describe_all_series(
    context: TrackContext, frame: CartesianFrame, tracks: dict[int, SmoothedTrack]
) -> dict[str, object]:
    scores, labels = context.state.series_scores, context.state.series.get_labels()
    rmse, scored_counts = np.sqrt(scores.mean(OWN_SCORE)), scores.count(OWN_SCORE)
    rows, details = {}, {}
    for index, (label, series) in enumerate(zip(labels, context.model.series)):
        rows[label] = {"rounds": series.tracker.rounds, "scored": scored_counts[index]}
        rows[label] |= {"rmse": rmse[index], "excluded": series.excluded_count}
        details[label] = rows[label] | _describe_series(context, frame, series, tracks.get(index))
    worst = [labels[i] for i in np.argsort(-rmse, kind="stable")[:_WORST_SERIES_COUNT]]
    figures: dict[str, object] = {"series_count": len(labels)}
    figures |= {"distance": sum(track.distances[-1] for track in tracks.values())} if tracks else {}
    return figures | {"worst_series": {label: rows[label] for label in worst}, "series": details}


def _create_charts(
    context: TrackContext, frame: CartesianFrame, tracks: dict[int, SmoothedTrack]
) -> list[Chart]:
    regret_charts = create_regret_charts(context.state.score_history)
    for chart in regret_charts:
        # The linear baseline's errors are often large enough to flatten the other curves.
        for name in [LINEAR_SCORE, *[UNHINTED_SCORE] * (not context.model.has_hints)]:
            chart.series.pop(name, None)
    charts = regret_charts + create_weight_charts(context.state.weight_history)
    path = context.model.path
    if np.isnan(path.values).all():
        return charts
    observed, forecasts = np.hsplit(path.values, 2)
    series: dict[str, Array] = {"observed": observed}
    if 0 in tracks and len(frame.names) > 1:
        values = tracks[0].values
        series["smoothed"] = values[:: 1 + len(values) // _MAX_DRAWN_POINTS]
    else:
        series["forecast"] = forecasts
    labels = context.state.series.get_labels() if context.state.schema.ids else []
    title, names = " of ".join(["Track", *labels[:1]]), frame.get_axis_names()
    if len(names) == 1:
        return [Chart(title, path.axis, {k: v[:, 0] for k, v in series.items()}, names[0]), *charts]
    centre = observed[np.isnan(observed).any(axis=1).argmin()]
    series = {name: frame.project(values, centre) for name, values in series.items()}
    return [Chart(title, path.axis, series, names[1], kind="path", x_unit=names[0]), *charts]
