"""`Portfolio.predict` and `Portfolio.update`: one row at a time, through the table's code."""

from collections.abc import Collection

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.portfolio.model import PortfolioContext, PortfolioModel
from regretless.jobs.portfolio.quotes import MarketRows
from regretless.jobs.portfolio.rounds import (
    compute_next_weights,
    copy_for_prediction,
    iter_rounds,
    play_directly,
)
from regretless.jobs.portfolio.task import read_market, set_columns, start_market
from regretless.jobs.row_times import read_naive_time
from regretless.pipeline import Columns
from regretless.pipeline.row_buffer import get_named_cells, to_number
from regretless.tables import make_column_name, open_table


def predict_weights(context: PortfolioContext, hint: object) -> dict[str, float]:
    """Return the next weights, and keep `hint` for `update_prices`."""
    if hint is not None and context.config.hint:
        raise InputError(
            f"The job has the built-in hint {context.config.hint!r}, and takes no other."
        )
    model = copy_for_prediction(context.model)
    _enqueue_hint(model, hint)
    weights = compute_next_weights(context.config, model)
    context.model.row_hint = hint
    return weights


def update_prices(context: PortfolioContext, row: object) -> Columns:
    """Trade one row, and return its scores. An asset that it lacks keeps its last price."""
    config, model = context.config, context.model
    cells = _name_cells(row, model.quotes.names, "The row")
    label = find_date_key(cells, context.state.schema.label)
    time = read_time(cells.pop(label, None) if label else None)
    if time < model.calendar.last_time:
        raise InputError(f"The row's {label!r} is earlier than the last row's.")
    dropped = {name.casefold() for name in config.drop}
    numbers = {
        n: to_number(v, f"Column {n!r}") for n, v in cells.items() if n.casefold() not in dropped
    }
    names = list(dict.fromkeys([*model.quotes.names, *numbers]))
    if not names:
        raise InputError("The row has no prices.")
    values = np.array([[numbers.get(name, np.nan) for name in names]])
    for column in np.flatnonzero(np.isinf(values[0]))[:1]:
        raise InputError(f"Column {names[column]!r} is infinite.")
    row_label = f"row {context.state.row_count + 1}"
    old_names, old_outputs = model.quotes.names, model.output_assets
    try:
        if not context.state.row_count:
            start_market(context, names, values, "The row")
        set_columns(context, names, {name for name in numbers if not np.isnan(numbers[name])})
        market = read_market(
            context, values, lambda _, name: f"{row_label}, column {name!r}", lambda _: row_label
        )
    except InputError:
        model.set_columns(old_names)
        model.output_assets, context.state.config = old_outputs, config
        raise
    _enqueue_hint(model, model.row_hint)
    model.row_hint = None
    return _trade_market(context, market, np.array([time]))


def trade_logged_rows(
    context: PortfolioContext, values: Array, times: Array, hints: Array, first_row: int
) -> Columns:
    """Trade rows that a `PriceSession` has validated, and return their scores."""

    def get_label(row: int, *_: str) -> str:
        return f"row {first_row + row + 1}"

    if hints.size:
        context.model.hints.enqueue(0, np.arange(len(hints)), hints)
    return _trade_market(context, read_market(context, values, get_label, get_label), times)


def _trade_market(context: PortfolioContext, market: MarketRows, times: Array) -> Columns:
    scores: Columns = {}
    for rounds in iter_rounds(context.config, context.model, market, times):
        rounds.record_tickets(play_directly(rounds))
        scores |= rounds.scores
    return scores


def find_date_key(keys: Collection[str], label: str | None) -> str | None:
    """Return the key of a row's date: the state's label column, or else one named `date`."""
    if label:
        return label if label in keys else None
    return next((key for key in keys if key.casefold() == "date"), None)


def _name_cells(row: object, names: list[str], description: str) -> dict[str, object]:
    if (cells := get_named_cells(row)) is not None:
        return {str(name): value for name, value in cells.items()}
    values = np.ravel(np.array(row, object)).tolist()
    if names and len(values) != len(names):
        raise InputError(
            f"{description} has {len(values)} values, but there are {len(names)} assets."
        )
    return dict(zip(names or map(make_column_name, range(len(values))), values))


def read_time(cell: object) -> float:
    """Return a date cell as local microseconds since 1970, or NaN if it is not a date."""
    if cell is None:
        return np.nan
    if (microseconds := read_naive_time(cell)) is not None:
        return float(microseconds)
    table = open_table({"date": [cell]})
    return (
        float(table.read().local_dates("date").astype(float)[0])
        if table.kinds["date"] == "date"
        else np.nan
    )


def _enqueue_hint(model: PortfolioModel, hint: object) -> None:
    if hint is None or not model.quotes.names:
        return
    cells = _name_cells(hint, model.quotes.names, "The hint")
    values: Array = np.array([[to_number(cells.get(n), "A hint") for n in model.quotes.names]])
    source = model.hints.register_sources(model.hints.names[:1] or ["hint"])[0]
    model.hints.enqueue(source, np.zeros(1, np.int64), values)
