"""Turn rows of prices into rounds for each backtest, and record their results."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from regretless.arrays import Array
from regretless.hints.base import Given
from regretless.jobs.portfolio.archive import RelativeArchive
from regretless.jobs.portfolio.config import PortfolioConfig
from regretless.jobs.portfolio.hints import RoundHints
from regretless.jobs.portfolio.metrics import Benchmark
from regretless.jobs.portfolio.model import Backtest, PortfolioModel
from regretless.jobs.portfolio.quotes import MarketRows
from regretless.losses import LogWealth
from regretless.losses.rows import Contexts
from regretless.models.portfolio.learner import ACCOUNT_NAMES
from regretless.pipeline import Columns, Rounds
from regretless.state import clone


@dataclass(kw_only=True)
class BacktestRounds(Rounds):
    """Consecutive rounds of one backtest, on the same assets.

    Attributes:
        method: The method's name, or None for the backtest without hints.
        is_primary: Whether this is the first method, whose weights are the output.
        benchmark: For the first method, the benchmark's name, figures and relatives.
        log_wealth: The log-wealth after each round, once `record_tickets` has been called.
    """

    backtest: Backtest
    method: str | None
    is_primary: bool = False
    benchmark: tuple[str, Benchmark, Array] | None = None
    log_wealth: Array = field(default_factory=lambda: np.zeros(0))
    scores: Columns = field(default_factory=dict)

    def record_tickets(self, tickets: Array) -> None:
        """Update the running figures, and set `log_wealth` and `scores`. Idempotent."""
        if len(self.log_wealth):
            return
        turnovers, growths = np.split(tickets[:, self.learner.dim :].T.copy(), 2)
        count = len(ACCOUNT_NAMES) if self.is_primary else 1
        performances = self.backtest.performances[:count]
        paths = [p.add(*columns) for p, *columns in zip(performances, growths, turnovers)]
        self.log_wealth = paths[0]
        if self.method:
            # If the method is a baseline too, its own account is the one that counts.
            for name, account_growths in zip([self.method, *ACCOUNT_NAMES[1:count]], growths):
                self.scores.setdefault(name, -np.log(account_growths))
        if self.benchmark:
            name, benchmark, relatives = self.benchmark
            benchmark.add(relatives, growths[0])
            self.scores[get_benchmark_label(name)] = -np.log(relatives)


def get_benchmark_label(name: str) -> str:
    return f"{name} (benchmark)"


def iter_rounds(
    config: PortfolioConfig, model: PortfolioModel, market: MarketRows, times: Array | None
) -> Iterator[BacktestRounds]:
    """Yield each backtest's rounds for each span of rows with the same listed assets.

    Rows before the first listing, such as the first prices, are not rounds. `times` is None for
    a provisional row, which the calendar does not record.
    """
    names, row_count = model.column_names, len(market.relatives)
    signals = model.hints.dequeue(config, model.quotes, market)
    benchmark_index = names.index(config.benchmark) if config.benchmark in names else None
    is_listed = market.is_listed.copy()
    if benchmark_index is not None:
        is_listed[:, benchmark_index] = False
    is_round = is_listed.any(axis=1) | (model.archive.round_count > 0)
    start = int(is_round.argmax()) if is_round.any() else row_count
    if times is None:
        period_ends, cash_relatives = np.ones(row_count, bool), np.ones(row_count)
    else:
        round_numbers = model.archive.round_count - start + np.arange(row_count)
        period_ends, cash_relatives = model.calendar.advance(config, times, round_numbers)
    relatives = market.relatives
    if model.adds_cash:
        relatives = np.column_stack([relatives, cash_relatives])
        is_listed = np.column_stack([is_listed, np.ones(row_count, bool)])
        signals = None if signals is None else add_cash_signals(model, signals, cash_relatives)
    changed_cells = np.flatnonzero(is_listed[start + 1 :] != is_listed[start:-1])
    changes = start + 1 + np.unique(changed_cells // len(names))
    for first, end in pairwise([start, *changes, row_count] if start < row_count else []):
        rows, columns = slice(first, end), np.flatnonzero(is_listed[first])
        if len(columns):
            model.set_listed_assets(config, [names[index] for index in columns])
        else:  # Only the benchmark is quoted, so the holdings stay as they are.
            columns = np.array([names.index(name) for name in model.listed_assets])
        span = _Span(rows, _select_columns(relatives[rows], columns), period_ends[rows])
        hints = model.hints.create_round_hints(
            config,
            None if signals is None else _select_columns(signals[rows], columns),
            span.relatives,
            span.period_ends,
            model.archive.round_count,
        )
        archived, benchmark = span.relatives, None
        if model.benchmark and config.benchmark:
            moves = (
                np.ones(end - first)
                if benchmark_index is None
                else relatives[rows, benchmark_index]
            )
            archived, benchmark = (
                np.column_stack([archived, moves]),
                (config.benchmark, model.benchmark, moves),
            )
        model.archive.append(
            model.listed_assets + [str(config.benchmark)] * bool(benchmark), archived
        )
        yield from _iter_backtests(config, model, span, hints, benchmark)


@dataclass
class _Span:
    rows: slice
    relatives: Array
    period_ends: Array

    @cached_property
    def no_hints(self) -> RoundHints:
        # Zeros are no hint. They have the same type as a hint, which saves a compilation.
        return RoundHints(np.zeros(self.relatives.shape), np.zeros((len(self.relatives), 0)))

    def create_rounds(
        self, backtest: Backtest, method: str | None, hints: RoundHints | None
    ) -> BacktestRounds:
        learner = backtest.learner
        assert learner
        learner.strategy.reserve(len(self.relatives))
        hints = hints if hints and learner.strategy.uses_hints else self.no_hints
        return BacktestRounds(
            learner,
            LogWealth(self.relatives),
            Contexts(np.column_stack([self.period_ends, hints.forecasts])),
            Given(LogWealth(hints.relatives)),
            self.rows,
            backtest=backtest,
            method=method,
        )


def _iter_backtests(
    config: PortfolioConfig,
    model: PortfolioModel,
    span: _Span,
    hints: RoundHints | None,
    benchmark: tuple[str, Benchmark, Array] | None,
) -> Iterator[BacktestRounds]:
    primary = model.backtests[0]
    if hints and not model.unhinted and primary.learner and primary.learner.strategy.uses_hints:
        model.unhinted = clone(primary)
    for backtest, method in zip(model.backtests, config.methods):
        rounds = span.create_rounds(backtest, method, hints)
        if backtest is primary:
            rounds.is_primary, rounds.benchmark = True, benchmark
        yield rounds
    if model.unhinted:
        yield span.create_rounds(model.unhinted, None, None)


def _select_columns(values: Array, columns: Array) -> Array:
    return (
        values if len(columns) == values.shape[-1] else np.ascontiguousarray(values[..., columns])
    )


def add_cash_signals(model: PortfolioModel, signals: Array, cash_relatives: Array) -> Array:
    """Append cash's known relative to forecasts. Among scores, cash gets the mean."""
    has_forecast = ~np.isnan(signals).all(axis=2) & (np.array(model.hints.units, object) == "input")
    cash_signals = np.where(has_forecast, cash_relatives[:, None], np.nan)
    return np.concatenate([signals, cash_signals[..., None]], axis=2)


def play_directly(rounds: BacktestRounds) -> Array:
    """Play rounds outside the pipeline, and return their tickets."""
    learner = rounds.learner
    return learner.round_state.play(
        learner, rounds.losses, rounds.predictor, rounds.contexts, column_count=learner.ticket_size
    ).ticket_columns


def copy_for_prediction(model: PortfolioModel) -> PortfolioModel:
    """Return a copy of what the first method's next decision depends on."""
    archive = RelativeArchive()
    archive.round_count = model.archive.round_count
    replacements = {id(model.archive): archive, id(model.backtests): [clone(model.backtests[0])]}
    if model.unhinted:
        replacements[id(model.unhinted)] = None
    return clone(model, replacements)


def compute_next_weights(config: PortfolioConfig, model: PortfolioModel) -> dict[str, float]:
    """Return the weights for the next row. It plays that row, so `model` must be a copy."""
    quotes = model.quotes
    if not quotes.has_values:
        return {}
    flat_row = np.ones((1, len(quotes.names)))
    market = MarketRows(flat_row, quotes.is_listed[None], quotes.last_prices[None])
    if (rounds := next(iter_rounds(config, model, market, None), None)) is None:
        return {}
    weights = dict(zip(model.listed_assets, play_directly(rounds)[0].tolist()))
    return dict.fromkeys(model.output_assets, 0.0) | weights
