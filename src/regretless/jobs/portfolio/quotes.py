"""Convert prices, relatives or returns, with gaps, to relatives and the assets that are listed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.missing_values import fill_forward
from regretless.jobs.portfolio.config import INPUT_KINDS
from regretless.models.portfolio.assets import reindex_assets
from regretless.models.portfolio.period import MAX_MOVE
from regretless.state import Stateful, register
from regretless.state.fields import Boolean, Floats, Integer, Integers, ListOf, Text

#: Names a cell for a message, given its row and its asset.
type CellNamer = Callable[[int, str], str]

_NEVER = np.iinfo(np.int64).max // 2
_USE_RETURNS = "If these are returns, give --input returns or --input percent"
# For each kind of input: the exclusive lower bound of a value, and the rule that it expresses.
_LOWER_BOUNDS = {
    "prices": (0, f"a price must be above 0. {_USE_RETURNS}"),
    "relatives": (0, f"a relative must be above 0. {_USE_RETURNS}"),
    "returns": (-1, "a return must be above -1. If 5 means 5%, give --input percent"),
    "percent": (-100, "a return in percent must be above -100"),
}
#: The codes for a missing return in percent, as in Kenneth French's data library.
MISSING_PERCENT_CODES = (-99.99, -999.0)


def check_input_kind(values: Array, kind: str | None, table_name: str) -> None:
    """Raise `InputError` if a table's first rows do not look like `kind`, by default prices."""
    values = values[:, ~np.isnan(values).all(axis=0)]
    if not len(present := values[~np.isnan(values)]):
        return
    if kind == "returns" and len(present) >= 5 and (typical := np.median(np.abs(present))) > 0.5:
        raise InputError(
            f"A typical value in {table_name} is {typical:g}, a return of {typical:.0%}. If 5 "
            "means 5%, give --input percent. For real moves this large, give --accept-moves."
        )
    if kind is not None or present.min() <= 0 or (values[0] == 1).all():
        return  # `Quotes.read` names a cell that is not a price.
    logs = np.log(values)
    # Prices near 1 are a random walk, so their steps are small relative to their distance from 1.
    is_noise = np.nansum(np.diff(logs, axis=0) ** 2) > 0.5 * np.nansum(logs**2)
    if np.abs(np.nanmean(logs, axis=0)).max() < 0.25 and (is_noise or len(values) < 12):
        raise InputError(
            f"{table_name} looks like price relatives, not prices. Say which it holds: "
            "--input relatives or --input prices (input= in Python)."
        )


@dataclass
class MarketRows:
    """Rows of a market, with a column for each of `Quotes.names`.

    Attributes:
        relatives: Each price over the one before it; 1 where either is missing.
        is_listed: Whether each asset can be held during the row.
        previous_prices: The last prices before each row, if the input holds prices.
    """

    relatives: Array
    is_listed: Array
    previous_prices: Array | None


@register(
    "portfolio.quotes",
    kind=Text(INPUT_KINDS),
    delist_after=Integer(1),
    names=ListOf(Text()),
    last_prices=Floats("len(names)"),
    rows_since_last=Integers("len(names)"),
    rows_since_first=Integers("len(names)"),
    has_values=Boolean(),
)
class Quotes(Stateful):
    """The state of each price column between rows.

    Attributes:
        names: The columns of the current table, in order of first appearance.
        rows_since_last: The number of rows after each column's last value.
        rows_since_first: The number of rows from its first value on.
        has_values: Whether any column has had a value.
    """

    def __init__(self, kind: str, delist_after: int | None) -> None:
        self.kind, self.delist_after = kind, min(delist_after or _NEVER, _NEVER)
        self.names: list[str] = []
        self.last_prices, self.has_values = np.zeros(0), False
        self.rows_since_last, self.rows_since_first = np.zeros((2, 0), np.int64)

    def reindex(self, order: Array, names: list[str]) -> None:
        self.names, self.last_prices = names, reindex_assets(self.last_prices, order, np.nan)
        self.rows_since_last = reindex_assets(self.rows_since_last, order, _NEVER)
        self.rows_since_first = reindex_assets(self.rows_since_first, order, 0)

    @property
    def is_listed(self) -> Array:
        """Whether each asset can be held in the next row."""
        return self._find_listed(self.rows_since_last[None])[0]

    def read(self, values: Array, name_cell: CellNamer) -> MarketRows:
        """Validate and record new rows. After an error, nothing has changed.

        A missing price is carried forward. Which assets are listed depends on earlier rows only,
        except that a table of relatives or returns starts with the assets of its first row.
        """
        lower_bound, rule = _LOWER_BOUNDS[self.kind]
        if (is_invalid := values <= lower_bound).any():
            row, column = np.argwhere(is_invalid)[0]
            location = name_cell(row, self.names[column])
            raise InputError(f"{location} is {values[row, column]:g}, but {rule}.")
        has_value = ~np.isnan(values)
        prices = self.fill_prices(values) if self.kind == "prices" else None
        previous_prices = None if prices is None else prices[:-1]
        relatives = self.convert_to_relatives(values, previous_prices)
        incomplete = relatives[:1] if has_value.all() else relatives
        incomplete[np.isnan(incomplete)] = 1.0
        if relatives.max() > MAX_MOVE or relatives.min() < 1 / MAX_MOVE:
            row, column = np.argwhere((relatives > MAX_MOVE) | (relatives < 1 / MAX_MOVE))[0]
            raise InputError(
                f"{name_cell(row, self.names[column])}: {values[row, column]:g} would move the "
                f"price by a factor of over {MAX_MOVE:g}. Correct or empty the cell."
            )
        if prices is not None:
            self.last_prices = prices[-1].copy()
        return MarketRows(relatives, self._advance_listing(has_value), previous_prices)

    def fill_prices(self, values: Array) -> Array:
        """Return the last prices followed by `values`, with gaps filled forward."""
        prices = np.vstack([self.last_prices, values])
        return fill_forward(prices) if np.isnan(values).any() else prices

    def convert_to_relatives(self, values: Array, previous_prices: Array | None) -> Array:
        """Return a new array of relatives, for values in the input's units."""
        if self.kind == "prices":
            with np.errstate(over="ignore"):
                return values / previous_prices
        return values / 100 + 1 if self.kind == "percent" else values + (self.kind == "returns")

    def _advance_listing(self, has_value: Array) -> Array:
        first_counts = np.where(has_value.any(axis=0), len(has_value) - has_value.argmax(axis=0), 0)
        counts = self.rows_since_first
        self.rows_since_first = np.where(counts > 0, counts + len(has_value), first_counts)
        is_start = not self.has_values and has_value.any()
        self.has_values = self.has_values or bool(is_start)
        if self.kind == "prices" or not is_start:
            return self._count_missing_rows(has_value)
        # Repeating the first row with values lists its assets in time for that row.
        first = int(has_value.any(axis=1).argmax())
        repeated = np.vstack([has_value[: first + 1], has_value[first:]])
        return np.delete(self._count_missing_rows(repeated), first, axis=0)

    def _count_missing_rows(self, has_value: Array) -> Array:
        """Update `rows_since_last`, and return which assets are listed in each row."""
        if has_value.all():
            is_listed = np.ones(has_value.shape, bool)
            is_listed[0], self.rows_since_last = self.is_listed, np.zeros_like(self.rows_since_last)
            return is_listed
        rows = np.arange(len(has_value) + 1)[:, None]
        last_rows = np.vstack([-self.rows_since_last, np.where(has_value, rows[1:], -_NEVER)])
        last_rows = np.maximum.accumulate(last_rows)
        counts = np.where(last_rows == -_NEVER, _NEVER, rows - last_rows)
        self.rows_since_last = counts[-1].copy()
        return self._find_listed(counts[:-1])

    def _find_listed(self, rows_since_last: Array) -> Array:
        # If every asset is overdue, those that were quoted last stay listed.
        limit = np.maximum(rows_since_last.min(axis=1, keepdims=True) + 1, self.delist_after)
        return rows_since_last < np.minimum(limit, _NEVER)
