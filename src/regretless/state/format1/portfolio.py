"""Format 1 migrations of the `portfolio` job and its models."""

import numpy as np

from regretless.state.format1.migration import ClassMigration
from regretless.state.format1.pipeline import convert_job, create_config
from regretless.state.records import Record

_STRATEGY = "learners.portfolios.investor.Strategy"


def _add_caps(record: Record) -> None:
    """Leave the caps empty. The domain enforces them, and no format 1 strategy reads them."""
    record.fields["caps"] = np.zeros(0)


def _convert_learner(record: Record) -> None:
    fields = record.fields
    for name in ("strategy", "rules"):
        fields[name].fields["asset_count"] = fields["dim"]
    fields["floor"] = Record("portfolio.wealth_floor", {"fraction": 0.0, "log_ratio": np.zeros(1)})
    fields["period"] = Record(
        "portfolio.holding_period",
        {"relatives": np.ones((1, fields["dim"])), "row_count": np.zeros(1, np.int64)},
    )


def _convert_archive(record: Record) -> None:
    blocks = record.fields["blocks"]
    record.fields["block_columns"] = [np.array(columns, np.int64) for columns, _ in blocks]
    record.fields["blocks"] = [relatives for _, relatives in blocks]


def _create_backtest(trader: Record) -> Record:
    fields = {"learner": trader.fields["investor"], "performances": trader.fields["records"]}
    return Record("portfolio.backtest", fields)


def _create_hint_sources(job: Record) -> Record:
    """Format 1 had at most one hint, in the input's units."""
    old, assets = job.fields, job.fields["quotes"].fields["names"]
    name = old["options"]["hint"] or ("hint" if old["unhinted"] or old["next_hint"] else None)
    names = [name] if name else []
    queue = np.zeros((0, len(names), len(assets)))
    if old["next_hint"]:
        queue = np.array([[[old["next_hint"].get(asset, np.nan) for asset in assets]]])
    fields = {"names": names, "units": ["input"] * len(names), "queue": queue, "calibrator": None}
    return Record("portfolio.hint_sources", fields | {"window": old["trader"].fields["recent"]})


def _convert_job(job: Record) -> None:
    old, trader = job.fields, job.fields["trader"]
    calendar = dict(zip(("first_time", "last_time"), map(float, old["span"])))
    calendar |= {"shortest_step": np.inf, "has_weekends": False}
    model = {name: old[name] for name in ("quotes", "archive", "cash", "dropped")}
    model |= {
        "calendar": Record("portfolio.calendar", calendar),
        "hints": _create_hint_sources(job),
        "backtests": [_create_backtest(trader)],
        "unhinted": old["unhinted"] and _create_backtest(old["unhinted"]),
        "benchmark": None,
        "listed_assets": trader.fields["names"],
        "output_assets": old["shown"],
        "joins_on_dates": False,  # The recorded row keys are UTC times.
        "largest_moves": {},
    }
    options = old["options"] | ({"floor": 0.955} if old["options"]["method"] == "auto" else {})
    old["next_hint"] = {}
    convert_job(job, create_config("portfolio.config", options), Record("portfolio.model", model))


MIGRATIONS = {
    _STRATEGY: ClassMigration("portfolio.strategy"),
    "learners.portfolios.classic.Entropic": ClassMigration(
        "portfolio.entropic_descent", _STRATEGY, {"silence": None}
    ),
    "learners.portfolios.classic.Hold": ClassMigration("portfolio.buy_and_hold", _STRATEGY),
    "learners.portfolios.classic.SoftBayes": ClassMigration("portfolio.soft_bayes", _STRATEGY),
    "learners.portfolios.investor.Accounts": ClassMigration(
        "portfolio.accounts", renames={"held": "holdings", "sold": "delisted"}
    ),
    "learners.portfolios.investor.Investor": ClassMigration(
        "portfolio.learner",
        "game.learner.Learner",
        {"terms": "rules", "other": None},
        _convert_learner,
    ),
    "learners.portfolios.investor.Terms": ClassMigration(
        "portfolio.trading_rules", renames={"cash": "cash_index"}, convert=_add_caps
    ),
    "learners.portfolios.investor.Limits": ClassMigration(
        "portfolio.constrained_rules",
        "learners.portfolios.investor.Terms",
        {"penalty": "turnover_penalty"},
    ),
    "learners.portfolios.mixture.Mixture": ClassMigration(
        "portfolio.mixture",
        _STRATEGY,
        {
            "shares": "wealth_shares",
            "short": "short_window",
            "long": "long_window",
            "point": "descent_weights",
            "squares": "squared_gradient_sum",
            "fits": "regression_sums",
            "variance": "variance_sums",
            "wanted": "member_weights",
            "excess": None,
        },
    ),
    "learners.portfolios.newton.Newton": ClassMigration(
        "portfolio.online_newton",
        _STRATEGY,
        {"slope": "linear_term", "curvature": "hessian"}
        | dict.fromkeys(["support", "work", "squares"]),
    ),
    "learners.portfolios.reversion.PassiveAggressive": ClassMigration(
        "portfolio.passive_aggressive", _STRATEGY, {"window": "window_length", "recent": "window"}
    ),
    "learners.portfolios.reversion.Recent": ClassMigration(
        "portfolio.relative_window", renames={"seen": "round_count"}
    ),
    "learners.portfolios.universal.Universal": ClassMigration(
        "portfolio.universal",
        _STRATEGY,
        {
            "_samples": "sample_count",
            "_seed": "seed",
            "_drawn": "sampled_asset_count",
            "draws": "variates",
            "inverse": "inverse_sums",
            "mass": "total_wealth",
            "growth": None,
        },
    ),
    "tasks.investing.figures.Archive": ClassMigration(
        "portfolio.archive",
        renames={"places": "indices", "rounds": "round_count"},
        convert=_convert_archive,
    ),
    "tasks.investing.figures.Performance": ClassMigration(
        "portfolio.performance", renames={"peak": "log_peak", "fall": "log_drawdown"}
    ),
    "tasks.investing.job.Portfolio": ClassMigration("portfolio.job", convert=_convert_job),
    "tasks.investing.quotes.Quotes": ClassMigration(
        "portfolio.quotes",
        renames={
            "patience": "delist_after",
            "last": "last_prices",
            "silence": "rows_since_last",
            "age": "rows_since_first",
            "started": "has_values",
        },
    ),
    "tasks.investing.trading.Trader": ClassMigration("portfolio.backtest"),
}
