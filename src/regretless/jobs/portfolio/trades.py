"""Convert current holdings and target weights to a list of trades."""

import math
import re
from collections.abc import Mapping

import numpy as np

from regretless.errors import InputError
from regretless.tables import match_canonical_names, open_table

#: The unit, "shares" or "value", then each asset with its amount.
type Holdings = tuple[str, tuple[tuple[str, float], ...]]

_UNIT_NAMES = {
    "shares": re.compile(r"shares?|quantity|qty|units?", re.IGNORECASE),
    "value": re.compile(r"(market.?)?value|weight", re.IGNORECASE),
}


def parse_holdings(source: object, option_name: str) -> Holdings:
    """Read a table that has the assets in its first column, and a column `shares` or `value`."""
    if isinstance(source, tuple) and len(source) == 2 and source[0] in tuple(_UNIT_NAMES):
        return source
    table = open_table(source)
    asset_column, *others = table.columns
    matches = [(u, n) for u, pattern in _UNIT_NAMES.items() for n in others if pattern.fullmatch(n)]
    if not matches:
        raise InputError(
            f"--holdings needs the assets in its first column, and a column named shares or value. "
            f"{table.name} has {', '.join(table.columns[:8])}."
        )
    (unit, amount_column), rows = matches[0], table.read()
    amounts = rows.numbers([amount_column])[:, 0]
    for row in np.flatnonzero(~(amounts >= 0))[:1]:
        raise InputError(f"{rows.describe_row(row, amount_column)}: it must be 0 or more.")
    if not amounts.any():
        raise InputError(f"{table.name} holds nothing. Add a row for cash.")
    return unit, tuple(zip(rows.text(asset_column).tolist(), amounts.tolist()))


def list_trades(
    holdings: Holdings, weights: Mapping[str, float], prices: Mapping[str, float], fee: float
) -> dict[str, dict[str, object]]:
    """Return the trade of each asset that needs one, with sales first. A sale is negative.

    The trades leave enough to pay their fees. A holding named cash is an amount of money.
    """
    unit, amounts = holdings
    canonical = match_canonical_names([name for name, _ in amounts], weights)
    values = dict.fromkeys(weights, 0.0)
    for written_name, amount in amounts:
        name = canonical.get(written_name, written_name)
        if unit == "shares" and name.casefold() != "cash":
            if math.isnan(price := prices.get(name, math.nan)):
                raise InputError(
                    f"--holdings has shares of {name!r}, which has no price. Give a column of "
                    "values instead."
                )
            amount *= price
        values[name] = values.get(name, 0.0) + amount
    names = [name for name in values if name.casefold() != "cash"]
    current, targets = (
        np.array([row.get(name, 0.0) for name in names]) for row in (values, weights)
    )
    total = net_total = sum(values.values())
    for _ in range(60):  # A contraction, since the fee is below 0.5.
        net_total = total - fee * np.abs(net_total * targets - current).sum()
    trades: dict[str, dict[str, object]] = {}
    changes = net_total * targets - current
    for index in np.argsort(changes, kind="stable"):
        if abs(change := changes[index]) > 1e-9 * total:
            name, action = names[index], "buy" if change > 0 else "sell"
            trades[name] = {"action": action, "shares": change / prices.get(name, math.nan)}
            trades[name] |= {"value": change, "from": current[index], "to": current[index] + change}
    return trades
