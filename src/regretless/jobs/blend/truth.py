"""Targets that are kept in a table of their own, and joined by series and time."""

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.blend.config import BlendConfig
from regretless.jobs.blend.forecast_tasks import HUB_TARGET, is_named_key
from regretless.jobs.blend.long_tables import HUB_TYPE, find_named_column
from regretless.jobs.blend.pivot import filter_rows
from regretless.pipeline import RowKeys
from regretless.pipeline.row_keys import (
    combine_codes,
    count_distinct,
    describe_table_row,
    find_conflict,
    infer_row_keys,
    read_chunk_times,
)
from regretless.reports.formatting import format_names
from regretless.tables import Table

# In a hub's target data, the date on which a row was published.
_RELEASE_DATE = "as_of"

#: For each id column, each query's code, and the distinct texts.
type IdCodes = dict[str, tuple[Array, Array]]


class TruthTable:
    """Looks up targets by the forecasts' id and time columns.

    Args:
        table: The table of targets.
        config: The job's options.
        forecasts, keys: The wide table of forecasts, and its key columns.
        output_type: The output type of a hub's forecasts.

    Attributes:
        target, time: The table's columns of targets and of their times.
        ids: For each id column of the forecasts, the table's own, if it has one.
        rows: The table's rows that are in use. There is one for each id and time.
        targets, times: The values in those rows.
    """

    def __init__(
        self,
        table: Table,
        config: BlendConfig,
        forecasts: Table,
        keys: RowKeys,
        output_type: str | None,
    ) -> None:
        table.use_file_order()
        self.table, self.target = table, table.find(config.target or find_target(table, config))
        if keys.time is None:
            raise InputError("--truth is joined by time, and the forecasts have no time column.")
        table.apply_canonical_names(keys.columns)
        columns = {name: self._find_id_column(forecasts, name, keys) for name in keys.ids}
        self.ids = {name: column for name, column in columns.items() if column}
        self.time = self._find_time_column(forecasts, keys.time)
        is_usable = filter_rows(table, config.filter, is_optional=True)
        is_usable &= table.read().has_values([self.target])
        is_usable = self._select_tasks(forecasts, output_type, is_usable)
        self.rows = self._select_distinct_rows(np.flatnonzero(is_usable))
        self.targets = table.read().numbers([self.target])[self.rows, 0]
        self.times = self._read_times(self.rows)

    def find_rows(self, ids: IdCodes, times: Array, is_local: bool = False) -> Array:
        """Return the index in `rows` of each query's target, or -1 if there is none.

        `is_local` states that `times` are wall-clock times. One that occurs twice has no target.
        """
        own_times = self._read_times(self.rows, is_local) if is_local else self.times
        time_codes = np.unique(np.concatenate([own_times, times]), return_inverse=True)[1]
        keys = combine_codes(time_codes, self.encode_ids(ids, len(times)))
        own_keys, indices = keys[: len(self.rows)], np.full(keys.max(initial=0) + 1, -1)
        indices[own_keys] = np.arange(len(own_keys))
        indices[np.flatnonzero(np.bincount(own_keys) > 1)] = -1
        return indices[keys[len(self.rows) :]]

    def encode_ids(self, ids: IdCodes, query_count: int) -> Array:
        """Return a code for the series of each of `rows`, followed by that of each query."""
        series = np.zeros(len(self.rows) + query_count, np.int64)
        for name, (codes, values) in ids.items():
            if name in self.ids:
                own_codes, own_values = self.table.factorize(self.ids[name])
                texts = [_normalise_id(text) for text in (*own_values, *values)]
                merged = np.unique(texts, return_inverse=True)[1]
                joint = np.append(merged[own_codes[self.rows]], merged[len(own_values) + codes])
                series = combine_codes(series, joint)
            elif len(set(values.tolist())) > 1:
                raise InputError(
                    f"The forecasts have several values of {name!r}, and {self.table.name} has no "
                    f"such column. Add it, or choose one with --filter {name}=VALUE: "
                    f"{format_names(list(dict.fromkeys(values)))}."
                )
        return series

    def join_targets(self, forecasts: Table, ids: IdCodes, times: Array) -> Array:
        """Return the target of each row of a table of forecasts, or NaN."""
        indices = self.find_rows(ids, times)
        is_in_range = (times > self.times.min(initial=np.inf)) & (
            times < self.times.max(initial=-np.inf)
        )
        if is_in_range.any() and not np.isin(times, self.times).any():
            raise InputError(
                f"{describe_table_row(forecasts, int(is_in_range.argmax()))}: this time is within "
                f"the range of {self.time!r} in {self.table.name}, but no time of the forecasts "
                "occurs there. Give both tables the same weekday and time of day."
            )
        return np.append(self.targets, np.nan)[indices]

    def _find_id_column(self, forecasts: Table, name: str, keys: RowKeys) -> str | None:
        """Return the column that has an id column's name, or else most of its values."""
        table = self.table
        if name in table.columns:
            return name
        expected = set(map(_normalise_id, forecasts.factorize(name)[1]))
        found = [
            column
            for column in table.columns
            if column not in (self.target, *keys.columns)
            and (table.kinds[column] == "text" or column in table.ids)
            and 2 * len(values := table.factorize(column)[1]) <= len(table) + len(expected)
            and 2 * len(expected.intersection(map(_normalise_id, values))) > len(expected)
        ]
        return found[0] if len(found) == 1 else None

    def _find_time_column(self, forecasts: Table, name: str) -> str:
        table, excluded = self.table, [self.target, _RELEASE_DATE]
        time = name if name in table.columns else None
        time = (
            time
            or infer_row_keys(table, [*self.ids.values()], excluded=excluded, any_time=True).time
        )
        if time is None:
            raise InputError(f"{table.name} has no column {name!r}, and no other dates.")
        both = f"{time!r} in {table.name} and {name!r} in {forecasts.name} must both"
        if (forecasts.kinds[name] == "date") != (table.kinds[time] == "date"):
            raise InputError(f"{both} hold dates, or both numbers.")
        zones = list(filter(None, [forecasts.zones.get(name), table.zones.get(time)]))
        if len(zones) == 1 and zones[0].offsets.any():
            raise InputError(f"{both} have a time zone, or both have none.")
        return time

    def _select_tasks(self, forecasts: Table, output_type: str | None, is_usable: Array) -> Array:
        """Narrow `is_usable` to the rows that agree with the forecasts' constant text columns."""
        constants = {HUB_TYPE: output_type} if output_type else {}
        for name in forecasts.data_columns("text") + forecasts.ids:
            is_shared = self.table.kinds.get(name) == "text" and name not in self.ids
            if is_shared and len(values := forecasts.factorize(name)[1]) == 1:
                constants[name] = values[0]
        for name in filter(self.table.columns.__contains__, constants):
            codes, values = self.table.factorize(name)
            is_equal, rows = (values == constants[name])[codes], np.flatnonzero(is_usable)
            if name == HUB_TARGET and not is_equal.any():
                raise InputError(
                    f"The forecasts are of the {name} {constants[name]!r}, and {self.table.name} "
                    f"has only {format_names(values.tolist())}."
                )
            # Another column, such as a weekday, may be constant in the forecasts by chance.
            if is_equal.any() and (
                name == HUB_TARGET or count_distinct(self._encode_keys(rows)) < len(rows)
            ):
                is_usable = is_usable & is_equal
        return is_usable

    def _select_distinct_rows(self, rows: Array) -> Array:
        """Return one of `rows` for each id and time, from the latest release that has it."""
        table, keys = self.table, self._encode_keys(rows)
        if (release := find_named_column(table, _RELEASE_DATE)) and table.kinds[release] == "date":
            releases = table.read().dates(release)[rows].view(np.int64)
            latest = np.full(keys.max(initial=0) + 1, np.iinfo(np.int64).min)
            np.maximum.at(latest, keys, releases)
            is_latest = releases == latest[keys]
            rows, keys = rows[is_latest], keys[is_latest]
        if conflict := find_conflict(keys, table.read().numbers([self.target])[rows, 0]):
            first, second = (describe_table_row(table, int(rows[index])) for index in conflict)
            raise InputError(
                f"{first} and {second} give different values of {self.target!r} for the same "
                f"{', '.join([*self.ids.values(), self.time])}. Keep one, or choose with --filter."
            )
        return rows[np.sort(np.unique(keys, return_index=True)[1])]

    def _encode_keys(self, rows: Array) -> Array:
        keys = np.unique(self._read_times(rows), return_inverse=True)[1]
        for column in self.ids.values():
            codes, values = self.table.factorize(column)
            merged = np.unique([_normalise_id(text) for text in values], return_inverse=True)[1]
            keys = combine_codes(keys, merged[codes[rows]])
        return keys

    def _read_times(self, rows: Array, is_local: bool = False) -> Array:
        return read_chunk_times(self.table.read().take(rows), self.time, is_local)


def find_target(table: Table, config: BlendConfig) -> str:
    """Return the only numeric column of a table of targets that is not a key."""
    numbers = table.data_columns("number")
    columns = [name for name in numbers if not is_named_key(name, config)] or numbers
    if len(columns) != 1:
        raise InputError(
            f"Name the column of outcomes in {table.name} with --target (target=). The candidates "
            f"are {format_names(columns)}."
        )
    return columns[0]


def find_date_step(table: Table) -> float:
    """Return the shortest gap between the dates of a table of targets, in microseconds, or 0."""
    names = [n for n, kind in table.kinds.items() if kind == "date" and n != _RELEASE_DATE]
    dates = np.unique(table.read().dates(names[0])) if names else np.zeros(0, "M8[us]")
    return float(min(np.diff(dates[~np.isnat(dates)]).astype(float), default=0.0))


def _normalise_id(text: str) -> str:
    """Drop the leading zeros of a numeric code, which a spreadsheet may have removed."""
    return text.lstrip("0") or "0" if text.isdecimal() else text
