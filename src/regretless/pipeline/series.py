"""The series and horizons that a job has seen, and the placement of a table's rows among them."""

from dataclasses import dataclass, replace

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError, StateError
from regretless.pipeline.batches import RowKeys
from regretless.pipeline.row_keys import combine_codes, describe_table_row, read_times
from regretless.pipeline.timing import DAY, UNIT_LENGTHS, Duration, Timing, format_time_difference
from regretless.state import Stateful, register
from regretless.state.fields import Boolean, Floats, Integer, ListOf, Real, Text
from regretless.tables import Table

#: Horizons beyond this many distinct ones share the statistics of the last.
MAX_HORIZONS = 400
# Joins the values of several id columns. It is displayed as "/".
_ID_SEPARATOR = "\x1f"


@dataclass
class RowPlacement:
    """Where each row of a table lies. The attributes are those of `RowBatch`.

    Attributes:
        id_ranks: The rank of each row's id among the table's, which orders rows of equal time.
    """

    series: Array
    id_ranks: Array
    times: Array
    horizons: Array
    origins: Array
    due_times: Array


@register(
    "pipeline.series_index",
    ids=ListOf(Text()),
    last_origins=Floats("len(ids)"),
    horizons=Floats(None),
    time_pairs=Floats(None, 2).optional(),
    period=Integer().optional(),
    has_dates=Boolean(),
    step=Real(),
    time_count=Integer(),
    last_time=Real(),
)
class SeriesIndex(Stateful):
    """Maps ids and horizons to the indices of per-series and per-horizon arrays.

    Attributes:
        ids: Each series' id. It is empty for a job without id, origin or calendar timing.
        last_origins: The latest origin of each series.
        horizons: The distinct differences between target time and origin.
        time_pairs: The distinct pairs of target time and origin, sorted.
        period: The number of horizons at the first origin.
        has_dates: Whether times are dates, in microseconds.
        step: The usual difference between consecutive times, or 0 until two have been seen.
        time_count, last_time: How many distinct times have been seen, and the latest.
    """

    time_pairs: Array = np.zeros((0, 2))
    period = 0

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.last_origins, self.horizons = np.zeros(0), np.zeros(0)
        self.time_pairs, self.period = np.zeros((0, 2)), 0
        self.has_dates, self.step = False, 0.0
        self.time_count, self.last_time = 0, -np.inf

    def get_labels(self) -> list[str]:
        """Return the ids for display."""
        return [series_id.replace(_ID_SEPARATOR, "/") for series_id in self.ids]

    def get_id_values(self) -> list[list[str]]:
        """Return each series' value in each id column."""
        return [series_id.split(_ID_SEPARATOR) for series_id in self.ids]

    def get_horizon_labels(self) -> list[str]:
        """Return the horizons for display, such as `3` or `2w`."""
        return [format_time_difference(horizon, self.has_dates) for horizon in self.horizons]

    def adjust_timing(self, timing: Timing) -> Timing:
        """Return `timing`, made strict if there are forecasts at horizon 0."""
        return replace(timing, is_strict=True) if 0 in self.horizons else timing

    def find_origins(self, times: Array) -> tuple[Array, Array]:
        """Return an index into `times` and an origin, for each origin that forecast that time."""
        starts, ends = (np.searchsorted(self.time_pairs[:, 0], times, s) for s in ("left", "right"))
        indices = np.repeat(np.arange(len(times)), ends - starts)
        pairs = np.arange(len(indices)) + (ends - np.cumsum(ends - starts))[indices]
        return indices, self.time_pairs[pairs, 1]

    def place_rows(
        self, table: Table, keys: RowKeys, timing: Timing, first_row: int
    ) -> RowPlacement:
        """Place a table's rows, and add its new series and horizons to the index."""
        series, id_ranks = self._encode_ids(table, keys.ids)
        has_dates = keys.time is not None and table.kinds[keys.time] == "date"
        if timing.is_calendar and not has_dates:
            raise InputError(
                f"A --block or --delay given as a duration needs a date column, and {table.name} "
                "has none. Give a number of rows."
            )
        if self.time_count and has_dates != self.has_dates:
            raise StateError(f"{table.name}: {keys.time!r} must hold the same kind as the state's.")
        self.has_dates = has_dates
        # Calendar blocks follow the local clock, so that a 23-hour day is one block.
        is_local = isinstance(timing.block, str)
        row_times = first_row + np.arange(len(table), dtype=float)
        times = read_times(table, keys.time, is_local) if keys.time else row_times
        origins = None
        if keys.origin in table.columns:
            origins = read_times(table, str(keys.origin))
        elif keys.origin:
            origins = self._infer_origins(table, str(keys.origin), series, times)
        horizons = np.zeros(len(table), np.int16)
        if origins is not None:
            if (is_early := times < origins).any() and not timing.is_strict:
                raise InputError(
                    f"{describe_table_row(table, int(is_early.argmax()))}: its time {keys.time!r} "
                    f"is before its origin {keys.origin!r}. Check --time and --origin."
                )
            horizons = self._encode_horizons(times, origins)
            timing = self.adjust_timing(timing)
        ordinals = self._register_times(times, needs_ordinals=origins is None)
        origins, due_times = timing.compute_times(times, origins, ordinals, self.step)
        return RowPlacement(series, id_ranks, times, horizons, origins, due_times)

    def record_origins(self, table: Table, placement: RowPlacement, new_rows: Array) -> None:
        """Reject a new row that precedes its series' latest origin, and advance those origins."""
        series, origins = placement.series[new_rows], placement.origins[new_rows]
        if (is_old := origins < self.last_origins[series]).any():
            raise StateError(
                f"{describe_table_row(table, int(new_rows[is_old.argmax()]))}: history has "
                "changed: this row is new, but older than the last row of its series. Remove it, "
                "or start a new state from the corrected history."
            )
        np.maximum.at(self.last_origins, series, origins)

    def _infer_origins(self, table: Table, name: str, series: Array, times: Array) -> Array:
        """Return the last known time before each series' first row, if the horizons then fit."""
        first_times, known = np.full(len(self.ids), np.inf), np.unique(self.time_pairs)
        np.minimum.at(first_times, series, times)
        origins = np.append(-np.inf, known)[np.searchsorted(known, first_times)][series]
        # Months and daylight saving time vary a horizon's length by a part of a step.
        if (
            self.horizons.min() <= 0
            or (times - origins).max() > self.horizons.max() + self.step / 2
        ):
            raise StateError(
                f"{table.name} lacks the column {name!r}, and its times do not follow the state's "
                "by the known horizons. Add the time at which each row was forecast."
            )
        return origins

    def _encode_ids(self, table: Table, columns: list[str]) -> tuple[Array, Array]:
        codes, ids = np.zeros(len(table), np.int32), [""]
        for position, name in enumerate(columns):
            column_codes, distinct = table.factorize(name)
            values = distinct.tolist()
            if "" in values:
                row = int((column_codes == values.index("")).argmax())
                raise InputError(f"{describe_table_row(table, row)}: the id {name!r} is empty.")
            if position == 0:
                codes, ids = column_codes, list(values)
                continue
            joint = combine_codes(codes, column_codes)
            rows = np.unique(joint, return_index=True)[1]
            pairs = zip(codes[rows].tolist(), column_codes[rows].tolist())
            codes, ids = joint, [ids[i] + _ID_SEPARATOR + values[j] for i, j in pairs]
        indices = {series_id: index for index, series_id in enumerate(self.ids)}
        order = sorted(range(len(ids)), key=ids.__getitem__)
        ranks, series = np.empty((2, len(ids)), np.int32)
        ranks[order] = np.arange(len(ids))
        series[order] = [indices.setdefault(ids[code], len(indices)) for code in order]
        self.ids = list(indices)
        new_count = len(indices) - len(self.last_origins)
        self.last_origins = np.append(self.last_origins, np.full(new_count, -np.inf))
        return series[codes], ranks[codes]

    def _encode_horizons(self, times: Array, origins: Array) -> Array:
        differences = times - origins
        distinct = np.unique(differences)
        ranks, distinct_origins = np.searchsorted(distinct, differences), np.unique(origins)
        pairs = np.unique(np.searchsorted(distinct_origins, origins) * len(distinct) + ranks)
        pair_origins = distinct_origins[pairs // len(distinct)]
        added = np.column_stack([pair_origins + distinct[pairs % len(distinct)], pair_origins])
        self.time_pairs = np.unique(np.vstack([self.time_pairs, added]), axis=0)
        horizons = distinct
        if self.has_dates:
            horizons = _round_to_calendar(distinct, distinct_origins, self.horizons)
        first_horizons = horizons[pairs[pairs < len(distinct)]]
        self.period = self.period or len(np.unique(first_horizons))
        indices = {horizon: index for index, horizon in enumerate(self.horizons.tolist())}
        codes = [indices.setdefault(horizon, len(indices)) for horizon in horizons.tolist()]

        self.horizons = np.array(list(indices)[:MAX_HORIZONS])
        if not self.step and horizons.max() > 0:
            self.step = float(np.diff(np.unique(np.append(horizons, 0.0))).min())
        lookup = np.minimum(codes, MAX_HORIZONS - 1).astype(np.int16)
        return lookup[ranks]

    def _register_times(self, times: Array, needs_ordinals: bool) -> Array:
        """Update the step and the count of distinct times, and return each time's ordinal."""
        distinct = np.unique(times)
        later = distinct[distinct > self.last_time]
        gaps = np.diff(later, prepend=self.last_time)
        if not self.step and len(gaps := gaps[np.isfinite(gaps)]):
            self.step = float(np.median(gaps))
        ordinals = np.zeros(0, np.int64)
        if needs_ordinals:
            first_ordinal = self.time_count - (len(distinct) - len(later))
            # An earlier time is placed before the latest even if the table lacks the latest.
            lacks_latest = (distinct < self.last_time) & (self.last_time not in distinct)
            by_time = first_ordinal + np.arange(len(distinct)) - lacks_latest
            ordinals = by_time[np.searchsorted(distinct, times)]
        self.time_count += len(later)
        self.last_time = float(later.max(initial=self.last_time))
        return ordinals


def _round_to_calendar(differences: Array, origins: Array, known_horizons: Array) -> Array:
    """Map differences between dates to one value per horizon, whatever the months' lengths."""
    month = UNIT_LENGTHS["mo"]
    months = np.rint(differences / month)
    days = np.rint(differences / DAY)
    # Daily data are an hour off across a change of daylight saving time.
    if (np.abs(differences - days * DAY) > UNIT_LENGTHS["h"]).any() or (
        differences[days == 0]
    ).any():
        return differences
    errors = np.abs(days * DAY - months * month)
    if (errors > 3 * DAY * (months != 0)).any():
        return days * DAY
    # February is also four weeks. Earlier horizons decide, or else origins at a month's boundary.
    is_monthly = (days % 7).any() or np.isin(months[months != 0] * month, known_horizons).any()
    if not (is_monthly or len(known_horizons)):
        is_monthly = (np.abs(Duration(1, "mo").floor(origins + 2 * DAY) - origins) < 2 * DAY).all()
    return months * month if is_monthly else days * DAY
