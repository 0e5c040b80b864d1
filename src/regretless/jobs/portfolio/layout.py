"""Infer how a table lays out its prices: which column names the asset, and which is its price."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.reports.formatting import format_names
from regretless.tables import Table

_HEAD_ROWS = 1000
# Normalised names, in order of preference.
_PRICE_NAMES = (
    *("adjclose", "adjustedclose", "closeadj", "closeadjusted", "adjusted", "adjprice"),
    *("adjustedprice", "close", "closelast", "closingprice", "closeprice", "last", "price"),
)
_RETURN_NAMES = ("totalreturn", "return", "returns", "ret", "relative", "change")
_OTHER_FIELD_NAMES = ("open", "high", "low", "volume", "vol", "marketcap", "dividends")
_TICKER_NAMES = ("ticker", "symbol", "asset", "stock", "name")
_FIELD = r"adj(?:usted)?[ ._]?close|adjusted|close|open|high|low|volume"


def normalise_name(name: str) -> str:
    """Return the letters and digits of a name, in lower case."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _find_named(columns: Collection[str], names: tuple[str, ...]) -> str | None:
    """Return the column with the first of `names`. Numbering, as in "4. close", is ignored."""
    by_name = {normalise_name(column).lstrip("0123456789"): column for column in columns}
    return next((by_name[name] for name in names if name in by_name), None)


def find_field_columns(columns: list[str], price: str | None) -> dict[str, str]:
    """Return each asset's price column, if columns are named like `Close A` or `A.Volume`."""
    pattern = f"{re.escape(price)}|{_FIELD}" if price else _FIELD
    field_first = re.compile(rf"(?P<field>{pattern})[ ._](?P<asset>.+)", re.IGNORECASE)
    field_last = re.compile(rf"(?P<asset>.+?)[ ._](?P<field>{pattern})", re.IGNORECASE)
    fields: dict[str, dict[str, str]] = {}
    for name in columns:
        match = field_first.fullmatch(name) or field_last.fullmatch(name)
        if match and not re.fullmatch(pattern, name, re.IGNORECASE):
            fields.setdefault(normalise_name(match["field"]), {})[match["asset"]] = name
    if price:
        return fields.get(normalise_name(price), {})
    chosen: dict[str, str] = {}
    for field in _PRICE_NAMES:
        chosen |= {
            asset: name for asset, name in fields.get(field, {}).items() if asset not in chosen
        }
    return chosen if sum(bool(chosen.keys() & other) for other in fields.values()) > 1 else {}


def find_period_column(table: Table) -> str | None:
    """Return an integer column that is the time of an undated long table, such as a year."""
    text_columns = table.data_columns("text") + [n for n in table.ids if table.kinds[n] == "text"]
    if table.order or not text_columns:
        return None
    head = next(table.chunks(_HEAD_ROWS))
    for name in (name for name, kind in table.kinds.items() if kind == "number"):
        if _is_integer(head.numbers([name], finite=False)):
            period_codes, periods = table.factorize(name)
            for codes, tickers in map(table.factorize, text_columns):
                pair_count = len(np.unique(period_codes.astype(np.int64) * len(tickers) + codes))
                if pair_count == len(table) >= 1.5 * max(len(periods), len(tickers)):
                    return name
    return None


def find_ticker_column(table: Table, known_assets: Collection[str]) -> str | None:
    """Return the column that names each row's asset, if the table is long."""
    text_columns = [name for name, kind in table.kinds.items() if kind == "text"]
    if named := _find_named(text_columns, _TICKER_NAMES):
        return named
    may_repeat = bool(table.order) and (table.repeats or table.order == "unsorted")
    if not (may_repeat or known_assets):
        return None
    head = next(table.chunks(_HEAD_ROWS))
    names = [name for name in table.columns if name != table.label and name not in table.calendar]
    candidates = [
        name
        for name in names
        if table.kinds[name] == "text"
        or (table.kinds[name] == "number" and _is_integer(head.numbers([name], finite=False)))
    ]
    for name in candidates if known_assets else ():
        if not set(head.text(name)).isdisjoint(known_assets):
            return name
    if not may_repeat:
        return None
    time_codes = table.factorize(str(table.label))[0].astype(np.int64)
    rows_per_time = np.bincount(time_codes)
    repeat_count = len(table) - np.count_nonzero(rows_per_time)
    ranked: list[tuple[int, bool, int, str]] = []
    for name in candidates if repeat_count >= len(table) / 4 else ():
        codes, values = table.factorize(name)
        duplicate_count = len(table) - len(np.unique(time_codes * len(values) + codes))
        is_label = table.kinds[name] == "text" or name in table.ids
        # A volume also tells the rows of one date apart, but its values do not recur.
        if duplicate_count <= 0.1 * repeat_count and (
            is_label or len(values) <= min(3.0 * int(rows_per_time.max()), 0.6 * len(table))
        ):
            ranked.append((len(values), not is_label, len(ranked), name))
    if ranked:
        return min(ranked)[-1]
    return _find_named(candidates, _TICKER_NAMES) if repeat_count else None


def check_not_interleaved(table: Table, columns: list[str]) -> None:
    """Raise `InputError` if a table's rows seem to belong to different assets."""
    columns = [name for name in columns if table.kinds[name] == "number"]
    for name in table.data_columns("text") if not table.order and len(columns) == 1 else ():
        if 1 < len(table.factorize(name)[1]) <= len(table) / 2:
            raise InputError(
                f"{table.name}: {name!r} may name each row's asset. If so, give --ticker "
                f"(ticker=). If {columns[0]!r} is one asset, add --wide."
            )
    if not (table.repeats and columns):
        return
    head = next(table.chunks(_HEAD_ROWS))
    stride = int(np.median(np.unique(head.label_values(), return_counts=True)[1]))
    values = head.numbers(columns[:1])[:, 0]
    if 1 < stride < len(values) / 2 and (
        _get_median(np.abs(np.diff(values)))
        > 3 * _get_median(np.abs(values[stride:] - values[:-stride]))
    ):
        raise InputError(
            f"{table.name} has several rows for each {table.label!r}, which seem to be different "
            "assets. Name the column that tells them apart with --ticker (ticker=)."
        )


def describes_one_asset(table: Table, columns: list[str]) -> bool:
    """Return whether `columns` are fields of one asset, and not the prices of several."""
    price = _find_named(columns, _PRICE_NAMES)
    field_count = sum(bool(_find_named([n], _PRICE_NAMES + _OTHER_FIELD_NAMES)) for n in columns)
    # LOW is also a ticker, so two such names prove nothing among other columns.
    if price and field_count >= min(3, max(len(columns), 2)):
        return True
    values = next(table.chunks(_HEAD_ROWS)).numbers(columns)
    logs = np.log(np.where(values > 0, values, np.nan))
    if volumes := [columns[i] for i in _find_volumes(values, logs)]:
        evidence = f"{format_names(volumes)} varies like a volume"
    elif bar := [columns[i] for i in _find_bar(logs)]:
        evidence = f"{format_names(bar)} are ordered like a high, a close and a low"
    elif _find_named(columns, ("bid",)) and _find_named(columns, ("ask",)):
        evidence = "it has a bid and an ask"
    else:
        return False
    if not price:
        raise InputError(
            f"{table.name}: {evidence}, so its columns are not all assets. Name the column of "
            "prices with --price (price=), or remove columns with --drop. If all are assets, add "
            "--wide."
        )
    return True


def choose_value_column(table: Table, columns: list[str], holds_prices: bool) -> str:
    """Return the column to trade, in a table whose rows each describe one asset."""
    filled = [name for name in columns if table.kinds[name] != "empty"] or columns
    named = _find_named(filled, _PRICE_NAMES if holds_prices else _RETURN_NAMES)
    if named or len(filled) == 1:
        return named or filled[0]
    raise InputError(
        f"Each row of {table.name} describes one asset. Name the column to use with --price "
        f"(price=); the numeric ones are {format_names(columns) or 'missing'}."
    )


def is_price_name(name: str) -> bool:
    return bool(_find_named([name], _PRICE_NAMES))


def _is_integer(values: Array) -> bool:
    return bool((values == np.rint(values)).all())


def _get_median(values: Array) -> float:
    """Return the median of the positive values, or NaN."""
    return float(np.median(values[values > 0])) if (values > 0).any() else np.nan


def _find_volumes(values: Array, logs: Array) -> list[int]:
    """Return the volatile columns that have two of: large integers, no drift, very large moves."""
    changes = np.abs(np.diff(logs, axis=0))
    noisy = np.flatnonzero(2 * (changes > 0.03).sum(axis=0) >= (changes > 0).sum(axis=0).clip(1))
    if not len(noisy):
        return []
    medians = np.array([_get_median(column) for column in changes.T])
    volumes = []
    for i in noisy[medians[noisy] > 3 * np.nanmin(medians)]:
        present = values[~np.isnan(values[:, i]), i]
        is_count = _is_integer(present) and np.median(present) >= 1000
        # Over four rows, a random walk moves twice as far as over one. Noise does not.
        long_change = _get_median(np.abs(logs[4:, i] - logs[:-4, i]))
        is_noise = len(present) >= 20 and long_change < 1.3 * medians[i]
        is_erratic = medians[i] > max(0.15, 5 * np.nanmin(medians))
        if len(np.unique(present)) > 2 and int(is_count) + int(is_noise) + int(is_erratic) >= 2:
            volumes.append(int(i))
    return volumes


def _find_bar(logs: Array) -> range:
    """Return adjacent columns of which two always bound the others, within a narrow band."""
    for width, min_rows in ((4, 6), (3, 20)):
        bars = []
        for start in range(logs.shape[1] - width + 1):
            bar = logs[:, start : start + width]
            bar = bar[~np.isnan(bar).any(axis=1)]
            if len(bar) >= min_rows and _is_bar(bar):
                bars.append(range(start, start + width))
            elif start > 20 and not bars:
                break
        if 3 * width * len(bars) >= logs.shape[1] > 0:
            return bars[0]
    return range(0)


def _is_bar(logs: Array) -> bool:
    highs, lows = logs.max(axis=1), logs.min(axis=1)
    if not all((logs == bound[:, None]).all(axis=0).any() for bound in (highs, lows)):
        return False
    band = np.median(highs - lows)
    # Series that are rebased to a common start are assets.
    is_narrow = highs[0] > lows[0] and band < 0.75 * np.ptp(logs, axis=0).min()
    return bool(is_narrow and band < 8 * np.median(np.abs(np.diff(highs))))
