"""The figures, baselines and charts of `blend`."""

from copy import copy
from functools import cache, partial

import numpy as np

from regretless.arrays import Array
from regretless.hints import Predictor
from regretless.jobs.blend.config import BlendConfig
from regretless.jobs.blend.hindsight import FIXED_BLEND, Hindsight
from regretless.jobs.blend.metrics import (
    AWAKE_COUNT,
    BASELINE_NAMES,
    LOSS,
    LOSS_DESCRIPTIONS,
    MAX_KEPT_CELLS,
    ErrorTotals,
    compute_figures,
    get_loss_factor,
)
from regretless.jobs.blend.model import BlendContext, QuantileMetrics, create_stream, get_learner
from regretless.models.blend.blenders import Forecasts, RuleBlender
from regretless.pipeline import Summary
from regretless.pipeline.result import create_regret_charts, create_weight_charts
from regretless.reports.charts import Chart
from regretless.state import clone

WORST_SERIES_COUNT = 5

type FigureTable = dict[str, dict[str, object]]


def build_summary(context: BlendContext) -> Summary:
    """Return the summary of all rows so far."""
    if context.model.quantile_metrics:
        return _summarise_quantiles(context, context.model.quantile_metrics)
    config, state, names = context.config, context.state, list(context.model.columns.names)
    errors = clone(context.model.errors, {id(context.model.errors.rows): context.model.errors.rows})
    hindsight, factor = Hindsight(errors.rows, config), get_loss_factor(config)
    round_count = int(errors.own[AWAKE_COUNT, 0])
    if errors.rows is None:
        context.notes.append(
            f"The best fixed and switching blends are left out past {MAX_KEPT_CELLS:,} forecasts."
        )
    if _has_sleeping_experts(errors):
        context.notes.append("While an expert sleeps, it is scored with the blend's forecast.")

    def compute_regret() -> float | None:
        return factor * hindsight.compute_regrets(FIXED_BLEND)[-1] if len(hindsight.rows) else None

    figures: dict[str, object] = {"method": config.method, "rounds": round_count}
    figures |= compute_figures(config, errors.own[:, 0], round_count)
    figures["regret"] = compute_regret
    if (bound := _compute_regret_bound(context, errors)) is not None:
        figures["regret_bound"] = factor * bound
    key = LOSS_DESCRIPTIONS[config.loss][1] or ("rmse" if config.loss == "squared" else "mae")

    def compute_columns(sums: Array) -> dict[str, Array]:
        counts = sums[:, AWAKE_COUNT, 0]
        own, median = (compute_figures(config, sums[:, :, k].T, counts) for k in range(2))
        return {"rounds": counts.astype(int)} | own | {f"{key}_of_median": median[key]}

    by_series, by_horizon = compute_columns(errors.by_series), compute_columns(errors.by_horizon)
    figures |= _describe_groups(context, key, by_series, by_horizon)
    regret_charts = create_regret_charts(state.score_history)
    weight_charts = create_weight_charts(copy(state.weight_history))

    def create_charts() -> list[Chart]:
        series = {n: factor * hindsight.compute_regrets(n) for n in hindsight.segment_counts}
        caption = "The same, against weights chosen with knowledge of all outcomes."
        x = np.arange(1, len(hindsight.rows) + 1)
        chart = Chart("Regret in hindsight", x, series, "regret", caption, x_unit="rows scored")
        return [*regret_charts, *[chart] * bool(series), *weight_charts]

    baselines = partial(_describe_baselines, config, errors, hindsight, names)
    hint_effect = state.describe_hint_effect(LOSS_DESCRIPTIONS[config.loss][2])
    return Summary(figures, baselines, hint_effect, create_charts)


def _summarise_quantiles(context: BlendContext, metrics: QuantileMetrics) -> Summary:
    state, method, totals = context.state, context.config.method, metrics.totals
    counts, errors = metrics.point_errors.count("squared"), metrics.point_errors
    squared, absolute = errors.mean("squared"), errors.mean("absolute")
    weights = counts / (counts.sum() or np.nan)
    figures: dict[str, object] = {"method": method, "rounds": totals.row_count}
    figures |= totals.get_score_figures()
    figures["rmse"] = np.sqrt(np.nan_to_num(squared) @ weights)
    figures["mae"] = np.nan_to_num(absolute) @ weights
    figures["intervals"] = totals.get_interval_figures()
    if state.schema.origin:
        labels, order = state.series.get_horizon_labels(), np.argsort(state.series.horizons)
        figures["coverage_by_horizon"] = totals.get_coverage_by_horizon(labels, order)
    by_series, by_horizon = (
        {"rounds": own.count(method), "wis": own.mean(method), "wis_of_median": own.mean("median")}
        for own in (state.series_scores, state.horizon_scores)
    )
    by_series |= {"rmse": np.sqrt(squared), "mae": absolute} if state.schema.ids else {}
    figures |= _describe_groups(context, "wis", by_series, by_horizon)
    baselines: FigureTable = {name: {"wis": state.scores.mean(name)} for name in state.scores}
    experts, paired = metrics.expert_scores, metrics.paired_scores
    ratios = {name: experts[name] / paired[name] for name in experts if paired[name]}
    for name in sorted(ratios, key=ratios.__getitem__):
        row = {
            "wis": experts.mean(name),
            "ratio_to_blend": ratios[name],
            "awake": experts.count(name),
        }
        baselines[f"{name} (expert)" if name in baselines else name] = dict(row)
    return Summary(figures, baselines, extra_charts=totals.create_charts(state.series.get_labels()))


def compute_next_weights(context: BlendContext) -> Array:
    """Return each series' weights for its next row, if all experts of the last table are awake."""
    model, series = context.model, context.state.series
    names, awake = model.columns.names, set(model.present).intersection(model.columns.observed)
    if not awake:
        return np.zeros((0, len(names)))
    learner = clone(get_learner(context))
    count = max(len(series.ids), 1)
    learner.resize_groups(count, max(len(series.horizons), 1))
    if len(series.ids):  # Targets wait for the next origin, at which all known ones are due.
        learner.round_state.apply_due_losses(learner)
    learner.round_state.scheduled_rounds = None
    step, was_excluded = learner.get_next_row()
    awake = awake - {name for name, flag in zip(names, was_excluded) if flag} or awake
    values = np.tile([0.0 if name in awake else np.nan for name in names], (count, 1))
    values = np.repeat(values, learner.level_count, axis=1)
    shortest = np.full(count, series.horizons.argmin() if len(series.horizons) else 0)
    no_values = np.full(count, np.nan)
    contexts = Forecasts(values, no_values, np.full(count, step), np.arange(count), shortest)
    tickets = learner.round_state.play(
        learner,
        create_stream(context, no_values),
        Predictor(),
        contexts,
        known=np.zeros(count, bool),
        defer_unknown=False,
        column_count=learner.ticket_size,
    ).ticket_columns
    return tickets[:, learner.weight_offset :]


def _has_sleeping_experts(errors: ErrorTotals) -> bool:
    counts = errors.experts[AWAKE_COUNT]
    return bool(((counts > 0) & (counts < errors.own[AWAKE_COUNT, 0])).any())


def _compute_regret_bound(context: BlendContext, errors: ErrorTotals) -> float | None:
    """Return the rule's proved bound on the regret to the best fixed blend, if it applies."""
    learner = context.model.learner
    if not isinstance(learner, RuleBlender) or learner.round_state.scheduled_rounds:
        return None
    bounds = None if _has_sleeping_experts(errors) else learner.rule.compute_regret_bounds()
    return None if bounds is None else float(bounds.max())


def _describe_baselines(
    config: BlendConfig, errors: ErrorTotals, hindsight: Hindsight, names: list[str]
) -> FigureTable:
    def describe(sums: Array) -> dict[str, object]:
        return dict(compute_figures(config, sums, errors.own[AWAKE_COUNT, 0]))

    own_names = (config.method, *BASELINE_NAMES[: 2 + errors.has_median])
    table = {name: describe(sums) for name, sums in zip(own_names, errors.own.T)}
    table |= {name: describe(hindsight.compute_sums(name)) for name in hindsight.segment_counts}
    has_sleepers = _has_sleeping_experts(errors)
    for i in np.argsort(errors.experts[LOSS], kind="stable"):
        if awake_count := int(errors.experts[AWAKE_COUNT, i]):
            name = f"{names[i]} (expert)" if names[i] in table else names[i]
            table[name] = describe(errors.experts[:, i])
            table[name] |= {"awake": awake_count} if has_sleepers else {}
    return table


def _describe_groups(
    context: BlendContext, key: str, columns: dict[str, Array], by_horizon: dict[str, Array]
) -> dict[str, object]:
    """Return the timing, the weights, and a panel's figures by horizon and by series.

    `columns` and `by_horizon` hold the figures of each series and each horizon, among them `key`
    and the same for the median forecast.
    """
    schema, series, names = (
        context.state.schema,
        context.state.series,
        list(context.model.columns.names),
    )
    weights = compute_next_weights(context)

    def select_rows(columns: dict[str, Array], labels: list[str], rows: Array) -> FigureTable:
        records = zip(*(column[rows].tolist() for column in columns.values()))
        return {labels[i]: dict(zip(columns, row)) for i, row in zip(rows.tolist(), records)}

    figures: dict[str, object] = {
        "outcomes_arrive": series.adjust_timing(context.config.timing).describe(
            bool(schema.origin), bool(schema.ids)
        ),
        "weights": dict(zip(names, weights.mean(axis=0).tolist())) if len(weights) else {},
    }
    if schema.origin:
        order = np.argsort(series.horizons)
        figures["horizons"] = select_rows(by_horizon, series.get_horizon_labels(), order)
    if not schema.ids:
        return figures
    labels = series.get_labels()
    own, median = columns[key], columns[f"{key}_of_median"]
    scored = np.flatnonzero((own > 0) & (median > 0))
    log_ratios = np.log(own[scored] / median[scored])
    worst = scored[np.argsort(-log_ratios, kind="stable")[:WORST_SERIES_COUNT]]

    @cache
    def describe_series() -> FigureTable:
        table = select_rows(columns, labels, np.arange(len(labels)))
        for row, series_weights in zip(table.values(), weights.tolist()):
            row["weights"] = dict(zip(names, series_weights))
        return table

    return figures | {
        "series_count": len(labels),
        "ratio_to_median": np.exp(log_ratios.mean()) if len(scored) else None,
        "worst_series": select_rows(columns, labels, worst),
        "series": describe_series,
    }
