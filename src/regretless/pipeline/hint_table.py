"""Hint files: row t is a forecast of the input's row t, made before it."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.pipeline import digests
from regretless.pipeline.batches import InputTable
from regretless.reports.formatting import format_names
from regretless.tables import Chunk, Table, make_column_name


class HintSource(Protocol):
    """The hints for one table."""

    #: The hint for the row after the table's last, which the state keeps for the next call.
    next_hint: Array | None

    def get_hints(self, rows: Array) -> Array:
        """Return `RowBatch.hints` for some rows of the table."""


class HintTable:
    """A table of hints, aligned with an input.

    Args:
        hints: The table of hints.
        table: The input.
        names: The columns that may be hinted.
        key: The input's key columns. Rows are matched by them if the hints have them too.
        ids: Those that identify a series.
        seen_count: How many of the input's first rows need no hint.
        dropped_count: How many empty rows were dropped from the input's end. Hints may cover them.
        read_hints: Converts some columns of a chunk of hints to numbers.
        add_note: Takes a sentence for the user.

    Attributes:
        next_hint: The hint for the row after the input's last, if there is one.
    """

    def __init__(
        self,
        hints: Table,
        table: InputTable,
        names: list[str],
        key: list[str],
        *,
        ids: list[str],
        seen_count: int,
        dropped_count: int,
        read_hints: Callable[[Chunk, list[str]], Array],
        add_note: Callable[[str], None],
    ) -> None:
        self.hints, self.table, self.dropped_count = hints, table, dropped_count
        self.ids, hint_key = ids, key
        if not set(key) <= set(hints.columns):
            hint_key = [hints.label] if hints.label and len(key) == 1 else []
        columns = self._match_columns(names, hint_key, add_note)
        # The last row stays empty, for the input's rows that have no hint.
        self.values = np.full((len(hints) + 1, len(names)), np.nan)
        for chunk in hints.chunks():
            rows = slice(chunk.start, chunk.start + len(chunk))
            self.values[rows, list(columns)] = read_hints(chunk, list(columns.values()))
        if isinstance(table, Table) and hint_key and ["row"] not in (key, hint_key):
            self.rows, next_row = self._match_keys(table, key, hint_key)
        else:
            self.rows, next_row = self._match_positions(seen_count)
        self.next_hint = None if next_row is None else self.values[next_row].copy()
        if unhinted_count := np.count_nonzero(self.rows[max(seen_count, 1) :] < 0):
            add_note(
                f"{hints.name} has no row for {unhinted_count:,} of the new rows, so they have no "
                "hint."
            )

    def get_hints(self, rows: Array) -> Array:
        """Return the hints for some rows of the input, with NaN where there is none."""
        return self.values[self.rows[rows]]

    def _match_columns(
        self, names: list[str], hint_key: list[str], add_note: Callable[[str], None]
    ) -> dict[int, str]:
        """Return the hint column for each index of `names` that has one."""
        offered = [n for n in self.hints.columns if n not in hint_key and n != self.hints.label]
        by_name = {name.casefold(): name for name in offered} | {name: name for name in offered}
        matches = (by_name.get(name) or by_name.get(name.casefold()) for name in names)
        columns = {index: name for index, name in enumerate(matches) if name}
        numeric = self.hints.data_columns("number", "empty")
        if len(names) == 1 and not numeric:
            numeric = self.hints.data_columns()
        numeric = [name for name in numeric if name not in hint_key]
        is_unnamed = numeric == [make_column_name(index) for index in range(len(names))]
        if not columns and len(numeric) == len(names) and (is_unnamed or len(names) == 1):
            columns = dict(enumerate(numeric))
        if not columns:
            raise InputError(
                f"The hints in {self.hints.name} have none of the columns {format_names(names)}. "
                f"They have {format_names(self.hints.columns)}."
            )
        used = set(columns.values())
        if unused := [name for name in numeric if name not in used]:
            add_note(
                f"{self.hints.name}: these hint columns were not used: {format_names(unused)}."
            )
        return columns

    def _has_matching_length(self, row_count: int) -> bool:
        return len(self.hints) - row_count in (0, 1, self.dropped_count, self.dropped_count + 1)

    def _match_positions(self, seen_count: int) -> tuple[Array, int | None]:
        row_count = len(self.table)
        if self.table.order == "descending" and self.hints.order is None:
            raise InputError(
                f"{self.table.name} has its newest row first, so the hints need dates as well."
            )
        for skipped_count in (0, seen_count):
            if self._has_matching_length(hinted_count := row_count - skipped_count):
                next_row = hinted_count if len(self.hints) > hinted_count else None
                return np.maximum(np.arange(row_count) - skipped_count, -1), next_row
        raise InputError(
            f"There are {len(self.hints):,} rows of hints for {row_count:,} rows of "
            f"{self.table.name}. Without labels they are matched by position: give one for each "
            "row, and at most one more."
        )

    def _match_keys(
        self, table: Table, key: list[str], hint_key: list[str]
    ) -> tuple[Array, int | None]:
        expected = digests.digest_keys(table, key, self.ids)
        offered = digests.digest_keys(self.hints, hint_key, self.ids)
        if self._has_matching_length(len(table)) and (offered[: len(table)] == expected).all():
            return self._match_positions(0)
        distinct, first_rows = np.unique(offered, return_index=True)
        if len(distinct) < len(offered):
            raise InputError(
                f"Labels repeat in {self.hints.name}, so it needs the same rows as "
                f"{table.name} in the same order, or --key columns that tell them apart."
            )
        indices = np.minimum(np.searchsorted(distinct, expected), len(distinct) - 1)
        rows = np.where(distinct[indices] == expected, first_rows[indices], -1)
        next_row = self._find_next_row(table, int(rows.max()))
        if rows.max() < 0 and (next_row is None or len(offered) > 1):
            raise InputError(
                f"No label of the hints in {self.hints.name} is in {table.name}. "
                "A hint carries the label of the row that it forecasts."
            )
        return rows, next_row

    def _find_next_row(self, table: Table, last_match: int) -> int | None:
        """Return the first row of hints that lies beyond the input."""
        if table.order and self.hints.order in ("ascending", "descending"):
            end = max(chunk.label_values().max() for chunk in table.chunks())
            labels = np.concatenate([chunk.label_values() for chunk in self.hints.chunks()])
            if (labels.dtype.kind == "M") == (end.dtype.kind == "M"):
                later = np.flatnonzero(~(labels <= end))
                return int(later[0]) if len(later) else None
        return last_match + 1 if last_match + 1 < len(self.hints) else None
