"""Classify a table's rows as seen, newly labelled or new, and detect a changed history."""

from collections.abc import Callable, Iterator
from typing import NoReturn

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError, StateError
from regretless.pipeline import digests
from regretless.pipeline.batches import ColumnRoles, InputChunk, InputTable, KeyedTargets
from regretless.pipeline.job_state import TableSchema
from regretless.pipeline.row_index import RowIndex, SchemaSegment
from regretless.pipeline.row_keys import describe_table_row, get_label_times
from regretless.state import clone
from regretless.tables import Chunk, SparseChunk, SparseTable

_APPEND_OPTION = "--append (append=True)"


class RowMatcher:
    """Compares one table with a job's row index.

    Args:
        index: The rows seen so far. It is not changed: `finish` returns its successor.
        row_count: How many rows the job has processed, recorded or not.
        table, roles, schema: The table, its columns in use, and its key columns.
        append: Whether the user states that all rows are new.
        has_late_targets: Whether an empty target may be filled in later.
        accepts_revisions: Whether a changed target is counted. Otherwise it is an error.
        requires_distinct_keys: Whether duplicate keys are an error. Otherwise such rows are
            matched by position.
        key_options: The options that such an error suggests.

    Attributes:
        is_seen: Whether each row of the table was seen before.
        seen_numbers: The row numbers of those rows, in table order.
        revised_count: How many targets differed from those learned.
    """

    def __init__(
        self,
        index: RowIndex,
        row_count: int,
        table: InputTable,
        roles: ColumnRoles,
        schema: TableSchema,
        *,
        append: bool,
        has_late_targets: bool,
        accepts_revisions: bool,
        requires_distinct_keys: bool,
        key_options: str,
    ) -> None:
        self.index, self.row_count, self.table = index, row_count, table
        self.has_late_targets, self.accepts_any_order = has_late_targets, schema.is_panel
        # A pivoted table's row has no line in the input, so a message gives these columns too.
        self.series_key = [name for name in schema.row_keys.columns if name != table.label]
        self.keys, self.key_options = np.zeros(0, np.uint64), key_options
        if schema.key and not isinstance(table, SparseTable):
            self.keys = digests.digest_keys(table, schema.key, schema.ids)
        has_distinct_keys = bool(schema.key) and index.has_distinct_keys
        if has_distinct_keys:
            has_distinct_keys = self._check_distinct(schema.key, requires_distinct_keys)
        # An unnamed counter restarts in every file that pandas writes.
        self.is_keyed = has_distinct_keys and not (append and schema.key == ["row"])
        # Without a key or inputs, other rows cannot be told from revised ones.
        is_identified = (self.is_keyed and schema.key != ["row"]) or bool(roles.inputs)
        self.accepts_revisions, self.revised_count = accepts_revisions and is_identified, 0
        is_timed = self.is_keyed and schema.key == [table.label] and table.order is not None
        self.last_time = index.last_time if is_timed and table.order != "unsorted" else None
        self.is_complete = index.is_complete and len(index.inputs) == row_count
        if not (append or self.is_complete):
            raise StateError(
                "This job did not record all its earlier rows. If these rows are new, add "
                f"{_APPEND_OPTION}."
            )
        self.segments = clone(index.segments)
        self.is_seen = np.zeros(len(table), bool)
        self.seen_numbers = self._match_keys() if self.is_keyed else self._match_positions(append)
        self.verifies_cells = roles.verifies_cells
        total = row_count + len(table) - len(self.seen_numbers)
        self.inputs, self.targets = _pad(index.inputs, total), _pad(index.targets, total)
        # For each segment with missing columns: the rows verified so far, and column digests.
        self.partial_checks: dict[int, tuple[int, Array]] = {}
        columns = sorted(roles.inputs), sorted(roles.targets)
        if total > row_count and columns not in [(s.inputs, s.targets) for s in self.segments[-1:]]:
            self.segments.append(SchemaSegment(row_count, *columns))

    def _check_distinct(self, key: list[str], is_required: bool) -> bool:
        """Return whether the keys identify the rows."""
        ordered = np.sort(self.keys)
        duplicates = ordered[1:][ordered[1:] == ordered[:-1]]
        if len(duplicates) and is_required:
            rows = np.flatnonzero(self.keys == self.keys[np.isin(self.keys, duplicates).argmax()])
            raise InputError(
                f"{self._describe_row(rows[0])} and {self._describe_row(rows[1])} have the same "
                f"key ({', '.join(key)}); {len(duplicates):,} row(s) are duplicates. Remove "
                f"them, or name the column that tells them apart with {self.key_options}."
                + " An existing state keeps its key, so that needs a new one."
                * (self.row_count > 0)
            )
        return bool(ordered[0]) and not len(duplicates)

    def _match_keys(self) -> Array:
        if not len(self.index.keys):
            return np.zeros(0, np.int64)
        row_numbers = self.index.find_rows(self.keys)
        self.is_seen = row_numbers >= 0
        seen = row_numbers[self.is_seen]
        if self.accepts_any_order:
            return seen
        if not self.is_seen[: len(seen)].all():
            location = self._describe_row(self.is_seen.argmin())
            self._raise_changed(location, "this row is new, but comes before rows already seen")
        # A few scattered rows bring late targets. Most rows from the first on are the whole file.
        span = self.row_count if len(seen) < len(row_numbers) else seen.max(initial=-1) + 1
        if len(seen) > 2 and seen[0] == 0 and span / 2 < len(seen) < span and self.is_complete:
            gaps = np.flatnonzero(seen != np.arange(len(seen)))
            location = self._describe_row(gaps[0] if len(gaps) else len(seen))
            self._raise_changed(location, "a row that came before this one is missing")
        return seen

    def _match_positions(self, append: bool) -> Array:
        first = self._find_first_resent_row() if append else 0
        seen = np.arange(first, min(first + len(self.table), self.row_count))
        self.is_seen[: len(seen)] = True
        return seen

    def _find_first_resent_row(self) -> int:
        """Appended rows may start with the job's last rows, if those still await their targets."""
        index, row_count = self.index, self.row_count
        if not (self.has_late_targets and self.is_complete and row_count) or index.targets[-1]:
            return row_count
        first_pending = row_count - np.argmax(np.append(index.targets[::-1] != 0, True))
        chunks: Iterator[InputChunk] = self.table.chunks()
        first_row = next(chunks)[:1]
        inputs = self._digest_rows(first_row, self.segments[-1], np.ones(1, bool))[0]
        matches = np.flatnonzero(index.inputs[first_pending:] == (-1 if inputs is None else inputs))
        return int(first_pending + matches[0]) if len(matches) else row_count

    def verify_rows(self, chunk: InputChunk, offset: int, has_target: Array) -> Array:
        """Verify seen rows, and return the indices of those whose targets have just arrived.

        Args:
            chunk: Consecutive entries of the seen rows.
            offset: How many seen rows precede the chunk.
            has_target: Whether each row has a target in the table.
        """
        span = slice(offset, offset + len(chunk))
        numbers = self.seen_numbers[span]
        has_arrived = has_target & (self.targets[numbers] == 0)
        if not self.is_keyed and len(self.keys) and len(self.index.keys):
            is_moved = self.index.keys[numbers] != self.keys[span]
            is_moved &= ~self._find_repeated_hour(chunk)
            self._reject_rows(chunk, is_moved, "the state recorded a different key at this index")
        if not self.verifies_cells:
            return np.zeros(0, np.int64)
        first_rows = [segment.first_row for segment in self.segments]
        segment_indices = np.searchsorted(first_rows, numbers, "right") - 1
        for segment_index in np.unique(segment_indices).tolist():
            segment, in_segment = self.segments[segment_index], segment_indices == segment_index
            inputs, targets, cells = self._digest_rows(chunk, segment, has_target)
            if inputs is not None:
                # A late target may come with nothing but its key.
                is_key_only = self.is_keyed & (inputs == 0)
                differs = in_segment & (inputs != self.inputs[numbers]) & ~is_key_only
                self._reject_rows(
                    chunk, differs, "this row differs from the one seen before", names_key=True
                )
            if targets is not None:
                differs = in_segment & (targets != self.targets[numbers])
                # An earlier file, given again, lacks the targets that have arrived since.
                differs &= (has_target & ~has_arrived) | (not self.has_late_targets)
                self._count_revisions(chunk, differs)
                is_late, width = in_segment & has_arrived, len(segment.inputs)
                self.targets[numbers[is_late]] = targets[is_late]
                late_digests = _digest_columns(cells[is_late, width:], numbers[is_late])
                segment.column_digests[width:] += late_digests
            if inputs is None or targets is None:
                empty = 0, np.zeros_like(segment.column_digests)
                count, sums = self.partial_checks.get(segment_index, empty)
                sums = sums + _digest_columns(cells[in_segment], numbers[in_segment])
                self.partial_checks[segment_index] = count + int(in_segment.sum()), sums
        return np.flatnonzero(has_arrived & self.has_late_targets & (self.targets[numbers] != 0))

    def _find_repeated_hour(self, chunk: InputChunk) -> Array:
        """Return which rows a format 1 state keyed by a local time that occurs twice."""
        label = str(self.table.label)
        zone = getattr(self.table, "zones", {}).get(label)
        if isinstance(chunk, Chunk) and zone and zone.name is None:
            return chunk.dates(label) != chunk.local_dates(label)
        return np.zeros(len(chunk), bool)

    def record_rows(self, chunk: InputChunk, row_numbers: Array, has_target: Array) -> None:
        """Record new rows, in processing order."""
        inputs, targets, cells = self._digest_rows(chunk, self.segments[-1], has_target)
        self.inputs[row_numbers], self.targets[row_numbers] = inputs, targets
        self.segments[-1].column_digests += _digest_columns(cells, row_numbers)
        if self.last_time is not None:
            times = get_label_times(chunk)
            cause = "this row is new, but older than the last one seen"
            self._reject_rows(chunk, times < self.last_time, cause)
            self.last_time = float(np.fmax.reduce(times, initial=self.last_time))

    def record_targets(self, chunk: InputChunk, row_numbers: Array) -> None:
        """Record late targets that come from another table, which has the same target columns."""
        self.targets[row_numbers] = self._digest_targets(chunk)

    def verify_targets(self, targets: KeyedTargets) -> None:
        """Compare another table's targets with those learned from rows that this table lacks."""
        row_numbers = self.index.find_rows(targets.keys)
        is_learned = np.append(self.index.targets != 0, False)  # Index -1 is an unknown key.
        is_learned[self.seen_numbers] = False
        found = np.flatnonzero(is_learned[row_numbers])
        chunk = targets.chunk.take(targets.rows[found])
        differs = self._digest_targets(chunk) != self.index.targets[row_numbers[found]]
        self._count_revisions(chunk, differs)

    def _digest_targets(self, chunk: InputChunk) -> Array:
        assert not isinstance(chunk, SparseChunk)
        names = self.segments[-1].targets
        words = digests.digest_numbers(chunk.numbers(names)) @ digests.get_column_salts(names)
        return digests.shorten_digests(words)

    def _count_revisions(self, chunk: InputChunk, differs: Array) -> None:
        if not self.accepts_revisions:
            self._reject_rows(chunk, differs, "this row differs from the one learned before")
        self.revised_count += int(np.count_nonzero(differs))

    def finish(self, add_note: Callable[[str], None]) -> RowIndex:
        """Complete the checks that need the whole table, and return the updated index."""
        ends = [segment.first_row for segment in self.segments[1:]] + [self.row_count]
        for segment_index, (count, sums) in self.partial_checks.items():
            segment = self.segments[segment_index]
            if count < ends[segment_index] - segment.first_row:
                add_note("Rows seen before were verified only in part: some columns are missing.")
                continue
            names = segment.inputs + ([] if self.has_late_targets else segment.targets)
            for name, digest, expected in zip(names, sums, segment.column_digests):
                if name in self.table.columns and digest != expected:
                    location = f"{self.table.name}, column {name!r}"
                    self._raise_changed(location, "an earlier value differs")
        index = RowIndex()
        index.inputs, index.targets, index.segments = self.inputs, self.targets, self.segments
        index.is_complete, index.last_time = self.is_complete, self.last_time
        index.has_distinct_keys = self.is_keyed
        if len(self.keys):
            index.keys = _pad(self.index.keys, len(self.inputs))
            index.keys[self.row_count :] = self.keys[~self.is_seen]
        return index

    def _digest_rows(
        self, chunk: InputChunk, segment: SchemaSegment, has_target: Array
    ) -> tuple[Array | None, Array | None, Array]:
        """Digest the inputs and the targets, each None if a column is missing, and every cell."""
        if isinstance(chunk, SparseChunk):
            features, labels = map(digests.shorten_digests, digests.digest_sparse_rows(chunk))
            return features, labels, np.zeros((len(chunk), 0), np.uint64)
        assert not isinstance(self.table, SparseTable)
        names, width = segment.inputs + segment.targets, len(segment.inputs)
        is_present = np.array([name in self.table.kinds for name in names], bool)
        cells = digests.digest_cells(self.table, chunk, [n for n in names if n in self.table.kinds])
        if not is_present.all():
            present_cells, cells = cells, np.zeros((len(chunk), len(names)), np.uint64)
            cells[:, is_present] = present_cells
        cells[~has_target, width:] = 0
        salts = digests.get_column_salts(names)
        inputs, targets = (
            digests.shorten_digests(cells[:, part] @ salts[part])
            if is_present[part].all()
            else None
            for part in (slice(width), slice(width, None))
        )
        return inputs, targets, cells

    def _describe_row(self, row: int | np.integer) -> str:
        assert not isinstance(self.table, SparseTable)
        return describe_table_row(self.table, int(row))

    def _reject_rows(
        self, chunk: InputChunk, is_invalid: Array, cause: str, names_key: bool = False
    ) -> None:
        if is_invalid.any():
            row = int(is_invalid.argmax())
            location = chunk.describe_row(row)
            if isinstance(chunk, Chunk) and names_key:
                cells = chunk[row : row + 1]
                location += "".join(f", {n} {cells.factorize(n)[1][0]}" for n in self.series_key)
            self._raise_changed(location, cause)

    def _raise_changed(self, location: str, cause: str) -> NoReturn:
        remedy = "Restore the earlier rows, or start a new state from the corrected history."
        if "differs" in cause:
            remedy += " To continue with the old values, give only the new rows."
        if not self.is_keyed or self.table.label == "row":
            remedy = (
                "No key tells these rows apart, so give the whole grown file, or only new rows "
                f"with {_APPEND_OPTION}. A new state can take --key, or a corrected history."
            )
        raise StateError(f"{location}: history has changed: {cause}. {remedy}")


def _pad(values: Array, size: int) -> Array:
    padded = np.zeros(size, values.dtype)
    padded[: len(values)] = values
    return padded


def _digest_columns(cells: Array, row_numbers: Array) -> Array:
    return (digests.mix_bits(row_numbers.astype(np.uint64)) | np.uint64(1)) @ cells
