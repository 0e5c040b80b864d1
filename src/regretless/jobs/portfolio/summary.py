"""The figures, baselines and charts of `portfolio`."""

from copy import copy
from functools import cache, partial

import numpy as np

from regretless.jobs.portfolio.metrics import BestRebalanced, compute_wealth
from regretless.jobs.portfolio.model import PortfolioContext
from regretless.jobs.portfolio.rounds import (
    compute_next_weights,
    copy_for_prediction,
    get_benchmark_label,
)
from regretless.jobs.portfolio.strategies import create_domain
from regretless.jobs.portfolio.trades import list_trades
from regretless.jobs.portfolio.trading_calendar import DEFAULT_ROWS_PER_YEAR
from regretless.models.portfolio.adapters import SoftBayesStrategy
from regretless.models.portfolio.learner import ACCOUNT_NAMES
from regretless.pipeline import Summary
from regretless.pipeline.result import create_weight_charts
from regretless.pipeline.statistics import History
from regretless.reports.charts import Chart
from regretless.reports.formatting import format_names, format_number

BEST_REBALANCED = "best rebalanced"
#: A hint whose information coefficient exceeds this by two standard errors suggests look-ahead.
MAX_PLAUSIBLE_IC = 0.3
_STALE_ROW_COUNT = 5
_FORMATS = {"largest_moves": "+.1%", "tracking_error": ".2%", "information_coefficients": ".3f"}
_FORMATS |= dict.fromkeys(("value", "from", "to"), ",.2f")


def build_summary(context: PortfolioContext) -> Summary:
    """Return the summary of all rows so far. The hindsight portfolio is computed on first use."""
    config, model, rows_per_year = context.config, context.model, _get_rows_per_year(context)
    performances = {
        m: backtest.performances[0] for m, backtest in zip(config.methods, model.backtests)
    }
    for name, performance in zip(ACCOUNT_NAMES[1:], model.backtests[0].performances[1:]):
        performances.setdefault(name, performance)
    if model.benchmark:
        performances[get_benchmark_label(str(config.benchmark))] = model.benchmark.performance
    rows = {n: p.compute_figures(rows_per_year, config.risk_free) for n, p in performances.items()}
    method = config.methods[0]
    log_wealth = performances[method].log_wealth
    assets = [name for name in model.archive.indices if name != config.benchmark]
    best = BestRebalanced(model.archive, assets, partial(create_domain, config, assets, model.cash))
    get_next_weights = cache(partial(compute_next_weights, config, copy_for_prediction(model)))

    figures: dict[str, object] = {"method": method, "rounds": model.archive.round_count}
    figures |= rows[method] | {"log_wealth": log_wealth}
    figures["best_wealth"] = lambda: compute_wealth(best.log_wealth)
    figures["regret"] = lambda: best.log_wealth - log_wealth
    if (bound := _compute_regret_bound(context)) is not None:
        figures["regret_bound"] = bound
    if floor := config.get_setting(method, "floor"):
        figures["floor"] = floor
    figures |= model.benchmark.compute_figures(rows_per_year) if model.benchmark else {}
    figures["next"] = get_next_weights
    if config.holdings:
        prices = dict(zip(model.quotes.names, model.quotes.last_prices.tolist()))
        figures["trades"] = list_trades(config.holdings, get_next_weights(), prices, config.fee)
    figures["best_weights"] = lambda: best.solution[0] if best.is_available else {}
    figures["largest_moves"] = model.largest_moves
    figures |= _describe_hint_skill(context)
    hint_effect = ""
    if model.unhinted:
        unhinted = model.unhinted.performances[0].log_wealth
        figures["wealth_without_hints"] = wealth = float(compute_wealth(unhinted))
        factor = format_number(float(compute_wealth(log_wealth - unhinted)))
        hint_effect = (
            f"The hints multiplied wealth by {factor}: without them it would be "
            f"{format_number(wealth)}."
        )

    def get_baselines() -> dict[str, dict[str, object]]:
        if not best.is_available:
            return rows
        return rows | {
            BEST_REBALANCED: best.solution[2].compute_figures(rows_per_year, config.risk_free)
        }

    _add_notes(context)
    histories = copy(context.state.score_history), copy(context.state.weight_history)
    first_row = context.state.row_count - model.archive.round_count
    charts = partial(_create_charts, best, *histories, first_row)
    return Summary(figures, get_baselines, hint_effect, charts, _FORMATS)


def _get_rows_per_year(context: PortfolioContext) -> float:
    years, row_count = context.model.calendar.years, context.state.row_count
    if context.config.periods or years > 0:
        return context.config.periods or (row_count - 1) / years
    if row_count > 1:
        context.notes.append("Without dates, a year was taken as 252 rows. --periods changes that.")
    return DEFAULT_ROWS_PER_YEAR


def _compute_regret_bound(context: PortfolioContext) -> float | None:
    """Return Soft-Bayes's proved bound, if it traded every asset in every row without limits."""
    config, model = context.config, context.model
    learner = model.backtests[0].learner
    if not (learner and isinstance(learner.strategy, SoftBayesStrategy)):
        return None
    is_limited = config.max_weight or config.groups or config.turnover_penalty or config.floor
    has_fixed_assets = len({tuple(columns) for columns in model.archive.block_columns}) == 1
    if config.fee or is_limited or config.rebalance != 1 or not has_fixed_assets:
        return None
    return learner.strategy.rule.compute_log_wealth_bound()


def _describe_hint_skill(context: PortfolioContext) -> dict[str, object]:
    hints = context.model.hints
    if hints.calibrator is None:
        return {}
    counts, means, errors = hints.calibrator.get_information_coefficients()
    for name, units, count, mean, error in zip(hints.names, hints.units, counts, means, errors):
        if units == "scores":
            context.notes.append(f"{name} was read as scores or ranks: higher is better.")
        if name != "perfect" and count >= 5 and abs(mean) - 2 * error > MAX_PLAUSIBLE_IC:
            context.notes.append(
                f"{name} has an information coefficient of {mean:.2f}, which suggests look-ahead: "
                "it may use the prices of the row that it forecasts. If it is dated by when it "
                "was made, add --hint-lag 1."
            )
    return {"information_coefficients": dict(zip(hints.names, means))}


def _add_notes(context: PortfolioContext) -> None:
    model, quotes = context.model, context.model.quotes
    is_stale = quotes.is_listed & (quotes.rows_since_last >= _STALE_ROW_COUNT)
    if stale := [name for name, flag in zip(quotes.names, is_stale) if flag]:
        context.notes.append(
            f"No price for {_STALE_ROW_COUNT} rows or more, so the last is carried forward: "
            f"{format_names(stale)}. --drop or --delist-after sells such assets."
        )
    if context.config.hint == "perfect":
        context.notes.append("Perfect hints use the future. The next weights have none.")
    for method, backtest in zip(context.config.methods, model.backtests):
        if model.hints.names and backtest.learner and not backtest.learner.strategy.uses_hints:
            context.notes.append(f"The method {method} ignores hints.")
    if not model.archive.is_complete:
        context.notes.append("The table is too large for the best rebalanced portfolio.")


def _create_charts(
    best: BestRebalanced, scores: History, weights: History, first_row: int
) -> list[Chart]:
    log_wealths = {name: -losses for name, losses in scores.get_series().items()}
    if not log_wealths:
        return []
    caption = ""
    if best.is_available:
        log_wealths[BEST_REBALANCED] = best.solution[1][scores.row_numbers - first_row]
        caption = "The best rebalanced portfolio is chosen in hindsight, and pays no fees."
    (method, own), *others = log_wealths.items()
    # The method comes last, so that each baseline has the same colour in both charts.
    wealths = {name: np.exp(np.clip(path, -600, 600)) for name, path in [*others, (method, own)]}
    regrets = {name: path - own for name, path in others}
    regret_caption = "Each baseline's log-wealth minus the method's. Below zero, the method leads."
    return [
        Chart("Wealth", scores.axis, wealths, "wealth", caption, "log"),
        Chart("Regret", scores.axis, regrets, "log-wealth", regret_caption),
        *create_weight_charts(weights),
    ]
