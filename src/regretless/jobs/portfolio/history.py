"""Verify rows that are sent again, and accept an adjusted history that has been rescaled."""

import numpy as np

from regretless.arrays import Array
from regretless.errors import StateError
from regretless.jobs.portfolio.archive import RelativeArchive
from regretless.jobs.portfolio.quotes import CellNamer, Quotes

_TOLERANCE = 1e-9
# Data vendors compute adjusted prices in single precision.
_RESCALED_TOLERANCE = 5e-6


def verify_history(
    quotes: Quotes, archive: RelativeArchive, values: Array, lags: Array, name_cell: CellNamer
) -> list[str]:
    """Raise `StateError` if a resent value would change a return. An empty cell is no change.

    Args:
        quotes: The last prices, which are rescaled with their histories.
        archive: The returns learned.
        values: The resent rows, with a column for each of `quotes.names`.
        lags: How many rows the job has seen after each of them.
        name_cell: Names a cell of `values`.

    Returns:
        The assets whose prices were rescaled.
    """
    depth = int(lags.max()) + 1
    recorded = archive.get_relatives(quotes.names, max(archive.round_count - depth, 0))
    by_lag = np.full((depth, len(quotes.names)), np.nan)
    by_lag[: len(recorded)] = recorded[::-1]
    by_lag[np.arange(depth)[:, None] < quotes.rows_since_last] = 1.0
    if quotes.kind == "prices":
        growths = np.vstack([np.ones(len(quotes.names)), np.cumprod(by_lag[:-1], axis=0)])
        expected = quotes.last_prices / growths[lags]
    else:
        values, expected = quotes.convert_to_relatives(values, None), by_lag[lags]
    ratios = values / expected
    is_known = quotes.rows_since_first > 0
    precedes_listing = (lags[:, None] >= quotes.rows_since_first) & ~np.isnan(values)
    differs = ((np.abs(ratios - 1) > _TOLERANCE) | precedes_listing) & is_known
    rescaled = []
    for column in np.flatnonzero(differs.any(axis=0) & (quotes.kind == "prices")):
        rows = np.flatnonzero(~np.isnan(ratios[:, column]))
        if len(rows) < 2 or abs((factor := np.median(ratios[rows, column])) - 1) <= _TOLERANCE:
            continue
        prices = values[rows, column]
        tolerance = _find_rounding_unit(prices) * (1 / prices + 1 / expected[rows, column])
        errors = np.abs(ratios[rows, column] / factor - 1)
        differs[rows, column] = errors > tolerance + np.median(tolerance) + _RESCALED_TOLERANCE
        quotes.last_prices[column] *= ratios[rows[lags[rows].argmin()], column]
        rescaled.append(quotes.names[column])
    for row, column in np.argwhere(differs)[:1]:
        raise StateError(
            f"{name_cell(row, quotes.names[column])}: history has changed: this row differs from "
            "the one learned before. Restore the earlier rows, or start a new state from the "
            "corrected history. To continue with the old values, give only the new rows. A "
            "rescaled history needs at least two earlier prices, with unchanged returns."
        )
    return rescaled


def _find_rounding_unit(prices: Array) -> float:
    """Return half of the last decimal place of the prices, assuming at least two decimals."""
    for decimals in range(2, 9):
        if np.allclose(prices, prices.round(decimals), rtol=1e-14, atol=0):
            return 0.5 * 10.0**-decimals
    return 0.0
