"""An opened table."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.tables.block import Block, concatenate_blocks
from regretless.tables.chunk import Chunk, Schema
from regretless.tables.inference import date_parts, ordering, roles
from regretless.tables.inference.columns import ColumnParser, Kind
from regretless.tables.inference.keys import infer_key_columns
from regretless.tables.limits import get_chunk_row_count
from regretless.tables.names import match_canonical_names, normalize_name
from regretless.tables.store import BlockStore
from regretless.tables.text import factorize_text
from regretless.tables.zones import TimeZone, get_zone_name

type Order = Literal["ascending", "descending", "unsorted"]

# The roles of columns are inferred from this many rows, and from the steps of all rows.
_HEAD_ROWS = 1000
_EMPTY_DICTIONARY = np.array([""], dtype=object)


class Table:
    """Columns, their roles, and rows that can be read any number of times.

    Attributes:
        name: The name of the source, for messages.
        source_paths: The path of each file that was read.
        columns: The column names, in input order.
        kinds: The kind of each column: number, date, text or empty.
        label: The column that identifies the rows, if there is one.
        ids: The label and every other date, id or row number column.
        calendar: The columns that hold a part of a date, such as the month or the time of day.
        order: None if the label is not a time. Otherwise "ascending" (as given, or after
            sorting), "descending" (read backwards) or "unsorted" (read in input order).
        repeats: Whether two consecutive rows have the same time.
        notes: Sentences for the user about what was skipped or assumed.
        conventions: The `decimal` and `date_order` that the values determined.
    """

    def __init__(
        self,
        schema: Schema,
        store: BlockStore[Block],
        row_count: int,
        notes: list[str],
        label: str | None,
    ) -> None:
        self._schema = schema
        self._store = store
        self._row_count = self._stored_row_count = row_count
        self.name = schema.name
        self.source_paths = [source.name for source in schema.sources]
        self.notes = notes
        self.conventions: dict[str, str] = {}
        self.columns = list(schema.indices)
        self.kinds: dict[str, Kind] = {
            name: schema.parsers[index].kind for name, index in schema.indices.items()
        }
        self.calendar: list[str] = []
        self.order: Order | None = None
        self.repeats = False
        self.ids: list[str] = []
        self.label: str | None = None
        self._composite_date: tuple[int, date_parts.CompositeDate] | None = None
        # The label's column index, and the rows in the second pass through a repeated hour.
        self._repeated_hour: tuple[int, Array] | None = None
        self._permutation: Array | None = None
        self._sorted_block: Block | None = None
        self._order_note: str | None = None
        self._added_columns: dict[int, Array] = {}
        self._combine_date_parts()
        if steps := self._infer_roles(label):
            self._infer_order(steps)

    def __len__(self) -> int:
        return self._row_count

    def find(self, name: str) -> str:
        """Return the exact name of a column given in any letter case, or suggest a near match."""
        return self._schema.find_name(name)

    @property
    def has_ambiguous_columns(self) -> bool:
        """Whether a column has two valid readings, and so cannot be used."""
        return any(parser.ambiguity for parser in self._schema.parsers)

    @property
    def zones(self) -> dict[str, TimeZone]:
        """The time zone of each date column that has one, for `TableWriter` and `to_frame`."""
        zones = self._zones_by_index
        return {name: zones[i] for name, i in self._schema.indices.items() if i in zones}

    @cached_property
    def _zones_by_index(self) -> dict[int, TimeZone]:
        parts: dict[int, list[TimeZone]] = {}
        for block in self._iter_stored_blocks() if "date" in self.kinds.values() else ():
            for index, offsets in block.offsets.items():
                part = TimeZone.from_observations(None, block.values[index], offsets)
                parts.setdefault(index, []).append(part)
        zones = {}
        for index, zone_parts in parts.items():
            starts = np.concatenate([part.starts for part in zone_parts])
            offsets = np.concatenate([part.offsets for part in zone_parts])
            if len(starts):
                name = self._schema.parsers[index].zone_name or get_zone_name(offsets)
                is_naive = self._repeated_hour is not None and index == self._repeated_hour[0]
                zones[index] = TimeZone.from_observations(
                    None if is_naive else name, starts, offsets
                )
        return zones

    def set_key_columns(self, label: str | None, ids: list[str]) -> None:
        """Adopt the label and ids of an earlier table, since a few rows may not reveal them."""
        self.ids = list(dict.fromkeys([*self.ids, *ids, *filter(None, [label])]))
        if label is not None:
            self.label = self._schema.label = label

    def apply_canonical_names(self, known: Collection[str]) -> None:
        """Rename each column to the name in `known` that differs only in case or spacing."""
        self.rename_columns(match_canonical_names(sorted(self.columns), known))

    def rename_columns(self, new_names: dict[str, str]) -> None:
        """Rename each column that is a key of `new_names`."""
        for names in (self.columns, self.ids, self.calendar):
            names[:] = [new_names.get(name, name) for name in names]
        self.kinds = dict(zip(self.columns, self.kinds.values()))
        self._schema.indices = dict(zip(self.columns, self._schema.indices.values()))
        self.label = self._schema.label = self.label and new_names.get(self.label, self.label)

    def rename(self, name: str) -> None:
        """Set the name that messages use for this table."""
        self.name = self._schema.name = name
        if len(sources := self._schema.sources) == 1:
            sources[0] = sources[0]._replace(name=name)

    def add_column(self, name: str, values: Array) -> None:
        """Add or replace a number column. `values` has an entry for each row, in reading order."""
        stored = np.full(self._stored_row_count, np.nan)
        stored[np.asarray(self._get_file_rows()[: self._row_count], np.intp)] = values
        if name not in self.kinds:
            self.columns.append(name)
        self._schema.indices[name], self.kinds[name] = len(self._schema.parsers), "number"
        self._added_columns[len(self._schema.parsers)], self._sorted_block = stored, None
        self._schema.parsers.append(ColumnParser(name, kind="number"))

    def drop_trailing_empty_rows(self, names: list[str]) -> int:
        """Drop the last rows in which all named columns are empty, and return their count."""
        end = 0
        for chunk in self.chunks():
            if chunk[-1:].has_values(names)[0]:
                end = chunk.start + len(chunk)
            elif (has_value := chunk.has_values(names)).any():
                end = chunk.start + len(chunk) - int(has_value[::-1].argmax())
        dropped_count, self._row_count = self._row_count - end, end
        return dropped_count

    def data_columns(self, *kinds: Kind) -> list[str]:
        """Return the columns of `kinds` (default: all) that are not dates, date parts or ids."""
        excluded = {*self.ids, *self.calendar}
        return [
            name
            for name, kind in self.kinds.items()
            if name not in excluded and (not kinds or kind in kinds)
        ]

    def chunks(self, rows: int | None = None) -> Iterator[Chunk]:
        """Yield all rows in reading order, in chunks of at most `rows` rows."""
        size = get_chunk_row_count(len(self.columns)) if rows is None else rows
        if size < 1:
            raise InputError(f"rows must be at least 1, not {size}.")
        start = 0
        for block in self._iter_blocks():
            chunk = self._make_chunk(block, start)
            start += len(chunk)
            for offset in range(0, len(chunk), size):
                yield chunk[offset : offset + size]

    def read(self) -> Chunk:
        """Return all rows as one chunk."""
        return self._make_chunk(concatenate_blocks(self._iter_blocks(), self._stored_row_count), 0)

    def factorize(self, name: str) -> tuple[Array, Array]:
        """Return an int32 code for each row, and the distinct strings. See `Chunk.factorize`."""
        parts = [chunk.factorize(name) for chunk in self.chunks(1 << 20)]
        if not parts:
            return np.zeros(0, np.int32), np.zeros(0, object)
        merged_codes, strings = factorize_text(np.concatenate([part[1] for part in parts]))
        starts = np.cumsum([0, *(len(part[1]) for part in parts)])
        codes = [merged_codes[start + part[0]] for part, start in zip(parts, starts)]
        return np.concatenate(codes), strings

    def sort_by_label(self) -> None:
        """Read an "unsorted" table in chronological order. Its rows are then kept in memory."""
        if self.order == "unsorted":
            self._sort_rows(self._read_label(), is_newest_first=False)

    def use_file_order(self) -> None:
        """Read the rows in input order, undoing any reversal or sorting."""
        if self.order == "descending" or self._permutation is not None:
            self.order, self._permutation, self._sorted_block = "unsorted", None, None
            if self._order_note in self.notes:
                self.notes.remove(self._order_note)

    def _get_file_rows(self) -> range | Array:
        """Return the input position of each row in reading order."""
        if self._permutation is not None:
            return self._permutation
        return range(self._stored_row_count)[:: -1 if self.order == "descending" else 1]

    def _make_chunk(self, block: Block, start: int) -> Chunk:
        stop = min(start + len(block), self._row_count)
        block = block if stop - start == len(block) else block.take(slice(stop - start))
        return Chunk(self._schema, block, range(start, stop), self._get_file_rows()[start:stop])

    def _iter_blocks(self) -> Iterator[Block]:
        """Yield the blocks in reading order."""
        if self._permutation is not None:
            if self._sorted_block is None:
                joined = concatenate_blocks(self._iter_stored_blocks(), self._stored_row_count)
                self._sorted_block = joined.take(self._permutation)
            yield self._sorted_block
        elif self.order == "descending":
            end = self._stored_row_count
            for index in reversed(range(len(self._store))):
                block = self._store[index]
                end -= len(block)
                yield self._finalize_block(block, end).take(slice(None, None, -1))
        else:
            yield from self._iter_stored_blocks()

    def _iter_stored_blocks(self) -> Iterator[Block]:
        """Yield the blocks in input order."""
        start = 0
        for block in self._store:
            yield self._finalize_block(block, start)
            start += len(block)

    def _finalize_block(self, stored: Block, start: int) -> Block:
        """Return a stored block with all columns, as the whole table determined them."""
        parsers = self._schema.parsers
        absent = [np.broadcast_to(np.nan, len(stored))] * (len(parsers) - len(stored.values))
        block = replace(
            stored,
            values=[parser.finalize(v) for parser, v in zip(parsers, stored.values + absent)],
            dictionaries={
                index: stored.dictionaries.get(index, _EMPTY_DICTIONARY)
                for index, parser in enumerate(parsers)
                if parser.kind == "text"
            },
            offsets=dict(stored.offsets),
        )
        for index, values in self._added_columns.items():
            block.values[index] = values[start : start + len(block)]
        if self._composite_date:
            index, composite = self._composite_date
            block.values[index] = composite.combine(block)
        if self._repeated_hour:
            index, rows = self._repeated_hour
            rows = rows[(rows >= start) & (rows < start + len(block))] - start
            local_dates, dates = block.values[index], block.values[index].copy()
            dates[rows] = ordering.shift_second_pass(local_dates[rows])
            block.values[index], block.offsets[index] = dates, local_dates - dates
        return block

    def _read_head(self) -> Block:
        return next(self._iter_stored_blocks()).take(slice(_HEAD_ROWS))

    def _read_label(self) -> Array:
        index = self._schema.indices[str(self.label)]
        return np.concatenate([block.values[index] for block in self._iter_stored_blocks()])

    def _combine_date_parts(self) -> None:
        """Add times of day to their dates, or add a date column made from years and months."""
        indices = self._schema.indices
        if not (part_names := list(filter(date_parts.is_date_part_name, self.columns))):
            return
        head = self._read_head()
        self.calendar = [
            name
            for name in part_names
            if date_parts.is_date_part(name, head.get_column(indices[name]))
        ]
        dated = [indices[name] for name, kind in self.kinds.items() if kind == "date"]
        if len(dated) > 1:  # A time of day belongs to the date column that has none.
            dated = [i for i in dated if date_parts.are_midnights(head.values[i])] or dated
        composite = date_parts.CompositeDate.find({n: indices[n] for n in self.calendar}, dated)
        if not composite:
            return
        if not dated:
            steps = roles.Monotonicity()
            steps.update(dates := composite.combine(head))
            # Unsorted parts are more likely features than the times of the rows.
            if np.isnat(dates).all() or not steps.is_monotonic:
                return
            # Years alone are not used if they are constant, or would hide a finer time column.
            has_finer_time = len({*part_names, *filter(roles.is_time_name, self.columns)}) > 1
            is_constant = steps.tie_count and not (steps.increase_count or steps.decrease_count)
            if len(composite.indices) == 1 and (has_finer_time or is_constant):
                return
            if "date" in map(normalize_name, self.columns):
                return
            indices["date"], self.kinds["date"] = len(self._schema.parsers), "date"
            self._schema.parsers.append(ColumnParser("date", kind="date"))
            self.columns.append("date")
            used = ", ".join(name for name in self.calendar if indices[name] in composite.indices)
            self.notes.append(f"{self.name}: the dates were made from {used}.")
        self._composite_date = dated[0] if dated else indices["date"], composite

    def _infer_roles(self, label: str | None) -> roles.Monotonicity | None:
        """Set `ids` and `label`. Return the label's steps if it is a time."""
        schema, blocks = self._schema, self._iter_stored_blocks()
        columns = {name: (index, schema.parsers[index]) for name, index in schema.indices.items()}
        keys = infer_key_columns(columns, self.calendar, self._read_head(), blocks, label)
        self.label = schema.label = keys.label
        self.ids = keys.ids
        for name, (_, parser) in columns.items():
            parser.name = name
        if self.label and self.kinds[self.label] == "text" and roles.is_date_name(self.label):
            self.notes.append(
                f"{self.name}: column {self.label!r} was read as text, so rows keep their order."
            )
        return keys.time_steps

    def _infer_order(self, steps: roles.Monotonicity) -> None:
        """Set `order` and `repeats`. The label determines the order, so it must be valid."""
        label, has_offsets = str(self.label), False
        index, is_dated = self._schema.indices[label], self.kinds[label] == "date"
        for block in self._iter_stored_blocks():
            chunk = self._make_chunk(block, 0)
            (chunk.dates if is_dated else chunk.numbers)(label)
            has_offsets |= index in block.offsets
        is_newest_first = steps.decrease_count > steps.increase_count
        times = np.zeros(0) if steps.is_strictly_monotonic else self._read_label()
        if is_dated and not has_offsets and len(times):
            rows = ordering.find_repeated_hour(times, is_newest_first)
            if len(rows):
                self._repeated_hour, steps = (index, rows), roles.Monotonicity()
                steps.update(times := self._read_label())
                self.notes.append(
                    f"{self.name}: {len(rows):,} row(s) are in the hour that repeats when daylight"
                    " saving time ends, and were read as separate times."
                )
        self.repeats = steps.tie_count > 0
        if not steps.is_monotonic:
            self.order = "unsorted"
            if ordering.is_nearly_sorted_series(times, steps):
                self._sort_rows(times, is_newest_first)
        elif is_newest_first:
            self.order = "descending"
            self._order_note = f"{self.name} has its newest row first, so it was read backwards."
            self.notes.append(self._order_note)
        else:
            self.order = "ascending"

    def _sort_rows(self, times: Array, is_newest_first: bool) -> None:
        self._permutation = ordering.argsort_times(times, is_newest_first)
        times = times[self._permutation]
        self.order, self.repeats = "ascending", bool((times[1:] == times[:-1]).any())
        self._order_note = (
            f"{self.name} is not in order of time, so it was sorted by {self.label!r}."
        )
        self.notes.append(self._order_note)
