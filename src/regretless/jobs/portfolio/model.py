"""The saved state of `portfolio`."""

import numpy as np

from regretless.arrays import Array
from regretless.jobs.portfolio.archive import RelativeArchive
from regretless.jobs.portfolio.config import PortfolioConfig
from regretless.jobs.portfolio.hints import HintSources
from regretless.jobs.portfolio.metrics import Benchmark, Performance
from regretless.jobs.portfolio.quotes import Quotes
from regretless.jobs.portfolio.strategies import create_rules, create_strategy
from regretless.jobs.portfolio.trading_calendar import TradingCalendar
from regretless.models.portfolio.accounts import Accounts, TradingRules
from regretless.models.portfolio.floor import WealthFloor
from regretless.models.portfolio.learner import ACCOUNT_NAMES, PortfolioLearner
from regretless.pipeline import RowBatch, TaskContext
from regretless.state import Stateful, register
from regretless.state.fields import (
    Boolean,
    Derived,
    DictOf,
    Instance,
    ListOf,
    Nullable,
    Real,
    Text,
)


@register(
    "portfolio.backtest",
    learner=Nullable(Instance(PortfolioLearner)),
    performances=ListOf(Instance(Performance), len(ACCOUNT_NAMES)),
)
class Backtest(Stateful):
    """One method's learner, which is None before the first round, and its accounts' figures."""

    def __init__(self) -> None:
        self.learner: PortfolioLearner | None = None
        self.performances = [Performance() for _ in ACCOUNT_NAMES]

    def reindex(
        self, order: Array, config: PortfolioConfig, method: str, rules: TradingRules
    ) -> None:
        """Trade another set of assets. Those that are removed are sold in the next round."""
        if old := self.learner:
            strategy, accounts, floor = old.strategy, old.accounts, old.floor
        else:
            strategy, accounts = create_strategy(config, method), Accounts(len(ACCOUNT_NAMES))
            floor = WealthFloor(config.get_setting(method, "floor"))
        strategy.reindex(order)
        accounts.reindex(order)
        self.learner = PortfolioLearner(strategy, accounts, rules, floor)


@register(
    "portfolio.model",
    quotes=Instance(Quotes),
    calendar=Instance(TradingCalendar),
    archive=Instance(RelativeArchive),
    hints=Instance(HintSources),
    backtests=ListOf(Instance(Backtest)),
    unhinted=Nullable(Instance(Backtest)),
    benchmark=Nullable(Instance(Benchmark)),
    cash=Nullable(Text()),
    listed_assets=ListOf(Text()),
    output_assets=ListOf(Text()),
    dropped=ListOf(Text()),
    joins_on_dates=Nullable(Boolean()),
    largest_moves=DictOf(Real()),
    seen_batches=Derived("[]"),
    row_hint=Derived("None"),
    invariants=("has_consistent_shapes()",),
)
class PortfolioModel(Stateful):
    """The market's state, and a backtest for each method.

    Attributes:
        unhinted: The first method without its hints, from the first hint on.
        cash: The name of the cash asset, if there is one. It need not be a price column.
        listed_assets: The assets of the learners.
        output_assets: The assets that have had a price, or have one in the current table.
        dropped: The exact names of the entries of `config.drop`.
        joins_on_dates: See `MarketReader`.
        seen_batches: The current call's resent rows, until they have been verified.
        row_hint: The hint of the last `predict`.
    """

    def __init__(self, config: PortfolioConfig) -> None:
        self.quotes = Quotes(config.input or "prices", config.delist_after)
        self.calendar, self.archive = TradingCalendar(), RelativeArchive()
        self.hints = HintSources(config)
        self.backtests = [Backtest() for _ in config.methods]
        self.unhinted: Backtest | None = None
        self.benchmark = Benchmark() if config.benchmark else None
        self.cash = "cash" if config.cash else None
        self.listed_assets: list[str] = []
        self.output_assets: list[str] = []
        self.dropped: list[str] = []
        self.joins_on_dates: bool | None = None
        self.largest_moves: dict[str, float] = {}
        self.seen_batches: list[RowBatch] = []
        self.row_hint: object = None

    @property
    def adds_cash(self) -> bool:
        """Whether there is a cash asset that is not a price column."""
        return self.cash is not None and self.cash not in self.quotes.names

    @property
    def column_names(self) -> list[str]:
        """The price columns, then any added cash."""
        return [*self.quotes.names, str(self.cash)] if self.adds_cash else self.quotes.names

    def has_consistent_shapes(self) -> bool:
        """Return whether every part has the number of assets that compiled code will assume."""
        backtests = filter(None, [*self.backtests, self.unhinted])
        counts = {backtest.learner.dim if backtest.learner else 0 for backtest in backtests}
        counts |= {self.hints.calibrator.period.dim} if self.hints.calibrator else set()
        has_queue_width = self.hints.queue.shape[2] == len(self.quotes.names)
        return has_queue_width and counts | {self.hints.window.asset_count} == {
            len(self.listed_assets)
        }

    def set_columns(self, names: list[str]) -> None:
        """Take another table's price columns. The known ones keep their order."""
        if names == self.quotes.names:
            return
        known, present = set(self.quotes.names), set(names)
        ordered = [name for name in self.quotes.names if name in present]
        ordered += [name for name in names if name not in known]
        order = _find_order(self.quotes.names, ordered)
        self.quotes.reindex(order, ordered)
        self.hints.reindex_columns(order)

    def set_listed_assets(self, config: PortfolioConfig, assets: list[str]) -> None:
        """Reindex the learners, if `assets` differ from theirs."""
        if assets == self.listed_assets:
            return
        order = _find_order(self.listed_assets, assets)
        pairs = list(zip(self.backtests, config.methods))
        for backtest, method in pairs + [(self.unhinted, pairs[0][1])] if self.unhinted else pairs:
            backtest.reindex(order, config, method, create_rules(config, assets, self.cash))
        self.hints.reindex_assets(order)
        self.listed_assets = assets


type PortfolioContext = TaskContext[PortfolioConfig, PortfolioModel]


def _find_order(old_names: list[str], new_names: list[str]) -> Array:
    indices = {name: index for index, name in enumerate(old_names)}
    return np.array([indices.get(name, -1) for name in new_names], np.int64)
