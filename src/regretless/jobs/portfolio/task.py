"""How `portfolio` reads a table of prices, and what it writes for each round."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.portfolio.config import PortfolioConfig
from regretless.jobs.portfolio.groups import check_group_members
from regretless.jobs.portfolio.hints import BUILT_IN_HINTS, list_hint_tables
from regretless.jobs.portfolio.history import verify_history
from regretless.jobs.portfolio.metrics import compute_wealth
from regretless.jobs.portfolio.model import PortfolioContext, PortfolioModel
from regretless.jobs.portfolio.moves import check_moves, update_largest_moves
from regretless.jobs.portfolio.quotes import (
    MISSING_PERCENT_CODES,
    CellNamer,
    MarketRows,
    check_input_kind,
)
from regretless.jobs.portfolio.rounds import BacktestRounds, iter_rounds
from regretless.jobs.portfolio.sources import MarketReader, open_hint_table
from regretless.jobs.portfolio.summary import build_summary
from regretless.pipeline import (
    BatchOutput,
    ColumnRoles,
    Columns,
    Rounds,
    RowBatch,
    RowKeys,
    Summary,
    Task,
)
from regretless.pipeline.hint_table import HintTable
from regretless.reports.formatting import format_names
from regretless.tables import Chunk, Table, find_column, open_table


class PortfolioTask(Task[PortfolioConfig, PortfolioModel]):
    """A row of prices is a round for each method. Resent rows are verified by their returns."""

    name = "portfolio"
    description = "Choose the next portfolio weights from prices, and backtest the method."
    config_class, model_class = PortfolioConfig, PortfolioModel
    hint_names = BUILT_IN_HINTS
    takes_several_hints = True
    measures_hints = False

    def create_model(self, config: PortfolioConfig) -> PortfolioModel:
        return PortfolioModel(config)

    def update_option(self, context: PortfolioContext, name: str, value: object) -> None:
        """Let later calls add to `drop`."""
        if name == "drop" and isinstance(value, tuple):
            known = {item.casefold() for item in context.config.drop}
            added = tuple(item for item in value if item.casefold() not in known)
            context.update_config(drop=context.config.drop + added)
        else:
            super().update_option(context, name, value)

    def open_table(self, context: PortfolioContext, source: object, **reading: str) -> Table:
        model = context.model
        reader = MarketReader(context.config, model.quotes.names, model.joins_on_dates)
        table = reader.read(source, partial(open_table, **reading))
        model.joins_on_dates = reader.joins_on_dates
        return table

    def find_row_keys(self, context: PortfolioContext, table: Table) -> RowKeys:
        return RowKeys()

    def resolve_columns(self, context: PortfolioContext, table: Table) -> ColumnRoles:
        model, known = context.model, context.model.quotes.names
        model.dropped += [table.find(name) for name in context.config.drop[len(model.dropped) :]]
        candidates = {*table.data_columns("number", "empty"), *known} - {*model.dropped}
        present = [name for name in table.columns if name in candidates]
        # A table to predict need not have prices.
        names = known if context.is_predict_only and known and not present else present
        if not context.state.row_count:
            if all(table.kinds[name] == "empty" for name in names):
                columns = format_names(table.columns)
                raise InputError(f"{table.name} has no column of prices, only {columns}.")
            head = _read_values(context, next(table.chunks(200)), names)
            start_market(context, names, head, table.name)
        elif not set(names) & set(model.listed_assets or known):
            raise InputError(f"{table.name} has none of the assets that the state holds.")
        if removed := sorted(set(known).difference(names)):
            note = f"Dropped or absent, so sold at the last price: {format_names(removed)}."
            context.notes.append(note)
        if table.repeats:
            context.notes.append(f"Some rows have the same {table.label!r}. Each is a round.")
        set_columns(context, names, {name for name in present if table.kinds[name] != "empty"})
        present, model.seen_batches = [n for n in model.quotes.names if n in table.kinds], []
        benchmark = [name for name in present if name == context.config.benchmark]
        return ColumnRoles(
            present,
            hinted=model.quotes.names,
            displayed={"assets": model.output_assets, "benchmark": benchmark},
            required=[] if context.is_predict_only else present,
            verifies_cells=False,
        )

    def verify_seen_rows(self, context: PortfolioContext, batch: RowBatch) -> None:
        """Collect the rows. A rescaled history can be recognised only from all of them."""
        context.model.seen_batches.append(batch)

    def open_hints(
        self, context: PortfolioContext, source: object, align: Callable[[object], HintTable]
    ) -> None:
        """Put the hints in the model's queue, which also keeps those for later rows."""
        model, lag, tables = context.model, context.config.hint_lag, list_hint_tables(source)
        seen_offsets = [batch.row_numbers - context.state.row_count for batch in model.seen_batches]
        for index, item in zip(model.hints.register_sources(list(tables)), tables.values()):
            schema = context.state.schema
            reading = {k: v for k, v in schema.reading_options.items() if k != "sheet"}
            hints = align(open_hint_table(item, context.config, model.joins_on_dates, reading))
            rows = np.arange(len(hints.rows))
            offsets = np.concatenate(
                [*seen_offsets, rows[: len(rows) - sum(map(len, seen_offsets))]]
            )
            model.hints.enqueue(index, offsets + lag, hints.get_hints(rows))
            if hints.next_hint is not None and not lag:
                model.hints.enqueue(index, offsets[-1:] + 1, hints.next_hint[None])

    def encode_rows(self, context: PortfolioContext, batch: RowBatch) -> Iterator[BacktestRounds]:
        _verify_seen_batches(context)
        chunk, label = batch.chunk, context.state.schema.label
        assert isinstance(chunk, Chunk)

        def get_label(row: int) -> str:
            return (
                chunk[row : row + 1].labels()[0] if label else f"row {batch.row_numbers[row] + 1}"
            )

        values = _read_values(context, chunk, context.model.quotes.names)
        market = read_market(context, values, chunk.describe_row, get_label)
        times = np.full(len(chunk), np.nan)
        if label and chunk[:1].label_values().dtype.kind == "M":
            dates = chunk.local_dates(label)
            times = np.where(np.isnat(dates), np.nan, dates.astype(float))
        return iter_rounds(context.config, context.model, market, times)

    def decode_outputs(
        self, context: PortfolioContext, rounds: Rounds, tickets: Array
    ) -> BatchOutput:
        assert isinstance(rounds, BacktestRounds)
        rounds.record_tickets(tickets)
        if not rounds.is_primary:
            name = f"wealth of {rounds.method}"
            return BatchOutput({name: compute_wealth(rounds.log_wealth)} if rounds.method else {})
        model, weights = context.model, tickets[:, : rounds.learner.dim]
        if model.listed_assets != model.output_assets:
            indices = {name: index for index, name in enumerate(model.output_assets)}
            weights, listed_weights = np.zeros((len(tickets), len(indices))), weights
            weights[:, [indices[name] for name in model.listed_assets]] = listed_weights
        return BatchOutput(
            {"wealth": compute_wealth(rounds.log_wealth)}, model.output_assets, weights
        )

    def score_rows(self, context: PortfolioContext, rounds: Rounds, tickets: Array) -> Columns:
        assert isinstance(rounds, BacktestRounds)
        rounds.record_tickets(tickets)
        return rounds.scores

    def build_summary(self, context: PortfolioContext) -> Summary:
        _verify_seen_batches(context)
        return build_summary(context)


def start_market(
    context: PortfolioContext, names: list[str], first_values: Array, table_name: str
) -> None:
    """Fix the options that depend on the job's first rows."""
    config, model = context.config, context.model
    if not (config.accept_moves and config.input):
        check_input_kind(first_values, config.input, table_name)
    benchmark = config.benchmark and names[find_column(config.benchmark, names)]
    if names == [benchmark]:
        raise InputError(f"{table_name} has no asset other than the benchmark {benchmark!r}.")
    if model.cash:
        model.cash = next((name for name in names if name.casefold() == "cash"), "cash")
    check_group_members(config.groups, sorted({*names, *filter(None, [model.cash])}))
    context.update_config(input=model.quotes.kind, benchmark=benchmark)


def set_columns(context: PortfolioContext, names: list[str], filled: set[str]) -> None:
    """Take the price columns `names`, of which `filled` have a value in the new rows."""
    model = context.model
    model.set_columns(names)
    counts = zip(model.quotes.names, model.quotes.rows_since_first)
    hidden = {name for name, count in counts if not count and name not in filled}
    hidden |= {str(context.config.benchmark)} if context.config.benchmark else set()
    model.output_assets = [name for name in model.column_names if name not in hidden]


def read_market(
    context: PortfolioContext, values: Array, name_cell: CellNamer, get_label: Callable[[int], str]
) -> MarketRows:
    """Validate new rows and record their prices. After an error, nothing has changed."""
    model, quotes = context.model, copy(context.model.quotes)
    market = quotes.read(values, name_cell)
    if quotes.kind == "prices" and not context.config.accept_moves:
        check_moves(market.relatives, quotes.names, model.archive, name_cell)
    model.quotes = quotes
    model.largest_moves = update_largest_moves(
        model.largest_moves, market.relatives, quotes.names, get_label
    )
    return market


def _read_values(context: PortfolioContext, chunk: Chunk, names: list[str]) -> Array:
    if context.is_predict_only and context.state.row_count and not context.roles.targets:
        return np.full((len(chunk), len(names)), np.nan)
    values = chunk.numbers(names)
    if (
        context.config.input == "percent"
        and (is_code := np.isin(values, MISSING_PERCENT_CODES)).any()
    ):
        context.notes.append("Returns of -99.99 and -999 were read as missing values.")
        return np.where(is_code, np.nan, values)
    return values


def _verify_seen_batches(context: PortfolioContext) -> None:
    model = context.model
    batches, model.seen_batches = model.seen_batches, []
    chunks = [batch.chunk for batch in batches if isinstance(batch.chunk, Chunk)]
    if not chunks:
        return
    starts = np.cumsum([0, *map(len, chunks)])

    def name_cell(row: int, column: str) -> str:
        index = int(np.searchsorted(starts, row, "right")) - 1
        return chunks[index].describe_row(row - starts[index], column)

    values = np.vstack([_read_values(context, chunk, model.quotes.names) for chunk in chunks])
    lags = context.state.row_count - 1 - np.concatenate([batch.row_numbers for batch in batches])
    if rescaled := verify_history(model.quotes, model.archive, values, lags, name_cell):
        context.notes.append(
            f"The earlier prices of {format_names(rescaled)} were rescaled, as by a split or a "
            "dividend. Their returns are unchanged."
        )
    if not model.archive.is_complete:
        context.notes.append(
            "The history is too large to keep, so only its last prices were verified."
        )
