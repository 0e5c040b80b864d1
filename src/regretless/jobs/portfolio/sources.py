"""Open wide tables, long tables and per-asset files as one wide table in order of time."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from regretless.arrays import Array
from regretless.errors import EmptyTableError, InputError
from regretless.jobs.portfolio import layout
from regretless.jobs.portfolio.config import PortfolioConfig
from regretless.tables import Chunk, Table, expand_paths, match_canonical_names, open_table

MAX_CELLS = 100_000_000
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst|zip)$")


@dataclass
class AssetSeries:
    """One asset's rows in one table.

    Attributes:
        times, local_times: The labels, and the wall-clock times if the labels are dates.
    """

    table: Table
    name: str
    times: Array
    local_times: Array
    values: Array


@dataclass
class MarketReader:
    """Infers the layout of each table, and joins the tables on their times.

    Attributes:
        known_assets: The assets of earlier calls.
        joins_on_dates: Whether rows are daily bars, which join on their local dates. If None, the
            first joined table settles it.
    """

    config: PortfolioConfig
    known_assets: list[str]
    joins_on_dates: bool | None
    notes: list[str] = field(default_factory=list)
    # Whether assets are rows or files, and not columns; and whether a file's name named one.
    _has_asset_rows: bool = False
    _uses_file_names: bool = False

    def read(self, source: object, open_source: Callable[[object], Table]) -> Table:
        """Return a table with a column for each asset. `open_source` opens one file or frame."""
        sources: list[object] = [*expand_paths(source)] or [source]
        opened = list(self._open_tables(sources, open_source))
        first, is_joined = opened[0][0], len(sources) > 1
        headers = [tuple(self._get_numeric_columns(table)) for table, _ in opened]
        series: list[AssetSeries] = []
        for (table, item), header in zip(opened, headers):
            self.notes += table.notes
            found = self._split_table(table, item, is_joined, headers.count(header) > 1)
            if found is None and not is_joined:
                table.sort_by_label()
                return table
            series += found or _read_columns(table, {name: name for name in header})
            if is_joined and table.order is None:
                raise InputError(f"{table.name} has no dates, so it cannot be joined to others.")
        if not series:
            return first
        joined = self.join_series(series)
        name = f"{Path(first.name).name} and {len(sources) - 1} more" if is_joined else first.name
        joined.rename(name)
        joined.notes, joined.conventions = self.notes, first.conventions
        return joined

    def _open_tables(
        self, sources: list[object], open_source: Callable[[object], Table]
    ) -> Iterator[tuple[Table, object]]:
        """On an asset's holiday, its file of new rows has only a header. Such a file is skipped."""
        empty_count = 0
        for source in sources:
            try:
                yield open_source(source), source
            except EmptyTableError:
                empty_count += 1
                if not self.known_assets or empty_count == len(sources):
                    raise

    def _get_numeric_columns(self, table: Table) -> list[str]:
        dropped = {name.casefold() for name in self.config.drop}
        return [n for n in table.data_columns("number", "empty") if n.casefold() not in dropped]

    def _split_table(
        self, table: Table, source: object, is_joined: bool, shares_header: bool
    ) -> list[AssetSeries] | None:
        """Return the table's series, or None if it already has a column for each asset."""
        config, columns = self.config, self._get_numeric_columns(table)
        holds_prices = config.input in (None, "prices")
        if config.wide:
            return None
        if fields := layout.find_field_columns(columns, config.price):
            example = next(iter(fields.values()))
            self.notes.append(f"Prices were taken from columns such as {example!r}.")
            return _read_columns(table, fields)
        is_known = bool(match_names(columns, self.known_assets))
        if is_known and not (config.price or config.ticker) and len(self.known_assets) > 1:
            return None
        if period := layout.find_period_column(table):
            table.set_key_columns(period, [period])
            table.order, columns = "unsorted", [name for name in columns if name != period]
        ticker = table.find(config.ticker) if config.ticker else None
        ticker = ticker or layout.find_ticker_column(table, self.known_assets)
        columns = [name for name in columns if name != ticker]
        is_one_asset = bool(config.price)
        if not (ticker or is_one_asset):
            if len(columns) == 1:
                # Files with the same single column, such as "Kurs", hold one asset each.
                is_repeated = shares_header and not is_known
                is_one_asset = is_joined and (is_repeated or layout.is_price_name(columns[0]))
            elif holds_prices:
                is_one_asset = layout.describes_one_asset(table, columns)
        if not ticker:
            layout.check_not_interleaved(table, columns)
        if not (ticker or is_one_asset):
            return None
        price = table.find(config.price) if config.price else None
        price = price or layout.choose_value_column(table, columns, holds_prices)
        self.notes.append(
            f"{'Prices' if holds_prices else 'Values'} were taken from the column {price!r}."
        )
        if ticker:
            self._has_asset_rows = True
            return self.read_tickers(table, ticker, price)
        self._uses_file_names = True
        is_file = isinstance(source, str | os.PathLike) and source != "-"
        name = Path(_COMPRESSION_SUFFIX.sub("", str(source))).stem if is_file else price
        return _read_columns(table, {name: price})

    def read_tickers(self, table: Table, ticker: str, price: str) -> list[AssetSeries]:
        rows = table.read()
        times, local_times = _read_times(table, rows)
        values, (codes, spellings) = rows.numbers([price])[:, 0], rows.factorize(ticker)
        for row in np.flatnonzero((spellings == "")[codes])[:1]:
            raise InputError(f"{rows.describe_row(row, ticker)}: it is empty.")
        # Tickers that differ only in case or punctuation take their most frequent spelling.
        counts, usual = np.bincount(codes, minlength=len(spellings)), dict[str, str]()
        keys = [layout.normalise_name(name) or name for name in spellings]
        for code in np.argsort(-counts, kind="stable"):
            usual.setdefault(keys[code], spellings[code])
        names, name_codes = np.unique([usual[key] for key in keys], return_inverse=True)
        codes = name_codes[codes]
        order = np.argsort(codes, kind="stable")
        groups = np.split(order, np.searchsorted(codes[order], np.arange(1, len(names))))
        if not table.order:
            self.notes.append(
                f"{table.name} has no dates, so each asset's rows were taken in turn."
            )
        series = []
        for name, own in zip(names.tolist(), groups):
            time_rows = own if table.order else slice(len(own))
            series.append(
                AssetSeries(table, name, times[time_rows], local_times[time_rows], values[own])
            )
        return [item for item in series if len(item.values)]

    def join_series(self, series: list[AssetSeries]) -> Table:
        if len(are_dates := {item.times.dtype.kind == "M" for item in series}) > 1:
            raise InputError("Some of the files are labelled with dates, and others with numbers.")
        if True in are_dates and self.joins_on_dates is None:
            self.joins_on_dates = _are_daily_bars(series)
        for item in series if True in are_dates and self.joins_on_dates else ():
            item.times = item.local_times.astype("M8[D]").astype("M8[us]")
        if self._uses_file_names and not self.known_assets:
            _check_overlap(series)
        times = np.unique(np.concatenate(list({id(s.times): s.times for s in series}.values())))
        names = list(dict.fromkeys(item.name for item in series))
        if len(times) * len(names) > MAX_CELLS:
            raise InputError(f"The joined prices would exceed the limit of {MAX_CELLS:,} cells.")
        columns = {name: np.full(len(times), np.nan) for name in names}
        for item in series:
            _insert_series(item, times, columns[item.name])
        if self._has_asset_rows or self._uses_file_names:
            canonical = match_canonical_names(columns, self.known_assets, layout.normalise_name)
            columns = {canonical.get(name, name): column for name, column in columns.items()}
            # An asset without rows keeps its last price. If no file name is a known asset, the
            # files may have been renamed, so the table is left to be rejected.
            if self._has_asset_rows or columns.keys() & self.known_assets:
                absent = [name for name in self.known_assets if name not in columns]
                columns |= {name: np.full(len(times), np.nan) for name in absent}
        first = series[0].table
        # A dropped field stays as an empty column, so that its name can still be checked.
        for name in match_names(list(self.config.drop), first.columns) - {first.label}:
            columns.setdefault(name, np.full(len(times), np.nan))
        label = first.label if first.label and first.order else "row"
        zone = None if self.joins_on_dates else first.zones.get(label)
        labels = _attach_zone(times, zone.name) if zone and zone.name else times
        joined = open_table({label: labels} | columns, label=label)
        joined.ids, joined.calendar = [label], []  # An asset may be named like an id or a month.
        return joined


def match_names(names: list[str], known: list[str]) -> set[str]:
    """Return the known names that are among `names`, in any letter case."""
    folded = {name.casefold() for name in names}
    return {name for name in known if name.casefold() in folded}


def _read_times(table: Table, rows: Chunk) -> tuple[Array, Array]:
    times = rows.label_values() if table.order else np.arange(1, len(rows) + 1)
    for row in np.flatnonzero(times != times)[:1]:
        raise InputError(f"{rows.describe_row(row)}: this row has no date.")
    return times, rows.local_dates(str(table.label)) if times.dtype.kind == "M" else times


def _read_columns(table: Table, columns: dict[str, str]) -> list[AssetSeries]:
    """Return a series for each asset in `columns`, which maps it to its column."""
    rows = table.read()
    times, values = _read_times(table, rows), rows.numbers(columns.values()).T
    return [AssetSeries(table, name, *times, column) for name, column in zip(columns, values)]


def _are_daily_bars(series: list[AssetSeries]) -> bool:
    """Return whether all rows are at local midnight, or no series has two rows on one date."""
    days = [item.local_times.astype("M8[D]") for item in series]
    if all((item.local_times == dates).all() for item, dates in zip(series, days)):
        return True
    return max(map(len, days)) > 2 and all(len(np.unique(dates)) == len(dates) for dates in days)


def _check_overlap(series: list[AssetSeries]) -> None:
    spans = sorted((item.times.min(), item.times.max()) for item in series)
    if len(spans) > 1 and all(first[1] < second[0] for first, second in pairwise(spans)):
        raise InputError(
            "Each file was taken for one asset, but no two overlap in time. If they are periods "
            "of one asset, give them a ticker column, or add --wide."
        )


def _insert_series(series: AssetSeries, times: Array, column: Array) -> None:
    has_value = ~np.isnan(series.values)
    rows, values = np.searchsorted(times, series.times[has_value]), series.values[has_value]
    earlier = column[rows]
    column[rows] = values
    conflicts = (column[rows] != values) | ((earlier != values) & ~np.isnan(earlier))
    for row in rows[conflicts][:1]:
        time = str(times[row]).removesuffix("T00:00:00.000000")
        raise InputError(
            f"{series.table.name}: {series.name!r} has two different values for {time}."
        )


def _attach_zone(times: Array, zone_name: str) -> object:
    import pyarrow as pa

    return pa.array(times, pa.timestamp("us", zone_name))


def open_hint_table(
    source: object, config: PortfolioConfig, joins_on_dates: bool | None, reading: dict[str, str]
) -> object:
    """Return a table of hints with a column for each asset, and labels like the prices'.

    A table that needs the conventions of the prices to be read is returned unopened.
    """
    try:
        table = open_table(source, **reading)
    except InputError:
        return source
    hint_config = PortfolioConfig(input="returns", drop=config.drop)
    reader = MarketReader(hint_config, [], joins_on_dates or False)
    if table.has_ambiguous_columns:
        return source
    if ticker := layout.find_ticker_column(table, ()):
        columns = [name for name in table.data_columns("number") if name != ticker]
        if len(columns) != 1:
            raise InputError(
                f"A long table of hints needs one numeric column, and {table.name} has "
                f"{len(columns)}."
            )
        series = reader.read_tickers(table, ticker, columns[0])
    elif joins_on_dates and table.label in table.zones:
        series = _read_columns(table, {name: name for name in table.data_columns("number")})
    else:
        return table
    joined = reader.join_series(series)
    joined.rename(table.name)
    return joined
