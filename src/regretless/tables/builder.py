"""Assembly of a table from the raw cells of one or more sources."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from regretless.arrays import Array
from regretless.errors import EmptyTableError, InputError
from regretless.tables.block import Block
from regretless.tables.chunk import Schema, Source
from regretless.tables.inference.columns import ColumnParser, sample_cells
from regretless.tables.inference.layout import find_footer_start
from regretless.tables.inference.numbers import infer_decimal_mark
from regretless.tables.limits import check_column_count
from regretless.tables.names import (
    find_column,
    make_column_name,
    match_canonical_names,
    normalize_name,
)
from regretless.tables.store import BlockStore
from regretless.tables.table import Table
from regretless.tables.text import format_values


@dataclass(frozen=True)
class ReadOptions:
    """The options of `open_table`."""

    text: Sequence[str] = ()
    maybe_text: Sequence[str] = ()
    label: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class TypedColumn:
    """Cells with the type information of a dataframe or a Parquet file.

    Attributes:
        cells: str objects, numbers, or dates in UTC.
        offsets: Local time minus UTC, if the dates are in the time zone `zone_name`.
        encoding: The codes and distinct strings of text cells, if they are already known.
    """

    cells: Array
    is_categorical: bool = False
    zone_name: str | None = None
    offsets: Array | None = None
    encoding: tuple[Array, Array] | None = None


class TableBuilder:
    """Receives each source's header and then its blocks. Columns are matched by name.

    Attributes:
        source: The current source.
        source_parsers: The parser of each column of the current source.
        partition_values: Constant columns to add to the next source, unless it has them.
        decimal_mark: That of the current source, once it is known.
    """

    source: Source

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.notes: list[str] = []
        self.partition_values: dict[str, str] = {}
        self.source_parsers: list[ColumnParser] = []
        self.decimal_mark = options.decimal
        self._sources: list[Source] = []
        self._parsers: list[ColumnParser] = []
        self._indices: dict[str, int] = {}
        self._unnamed: set[str] = set()
        self._missing_text_columns = dict.fromkeys(options.text)
        self._index_name: str | None = None
        self._store: BlockStore[Block] = BlockStore()
        self._row_count = 0

    def start_source(
        self, source: Source, header: Sequence[str], separator: str = "", has_index: bool = False
    ) -> None:
        """Begin a source. With `has_index`, its first column is the default label."""
        self.source, self._separator = source, separator
        self._sources.append(source)
        self._first_block, self._first_row = len(self._store), self._row_count
        self.decimal_mark = self.options.decimal
        own_count, present = (
            len(header),
            set(map(normalize_name, header if self.partition_values else ())),
        )
        constants = {
            k: v for k, v in self.partition_values.items() if normalize_name(k) not in present
        }
        header = [" ".join(name.split()) for name in (*header, *constants)]
        check_column_count(len(header), source.name)
        for name, count in Counter(filter(None, header)).items():
            if count > 1:
                raise InputError(f"{source.name} has {count} columns named {name!r}. Rename them.")
        names = _fill_empty_names(header)
        canonical = match_canonical_names(names, self._indices)
        names = [canonical.get(name, name) for name in names]
        for position, name in enumerate(names):
            if name not in self._indices:
                self._indices[name] = len(self._parsers)
                # Roles depend on whether the first column is unnamed, so its parser keeps "".
                parser_name = name if position else header[0]
                self._parsers.append(ColumnParser(parser_name, date_order=self.options.date_order))
                if not header[position]:
                    self._unnamed.add(name)
        check_column_count(len(self._parsers), source.name)
        indices = [self._indices[name] for name in names]
        self._source_indices = indices[:own_count]
        self._constants = dict(zip(indices[own_count:], constants.values()))
        self.source_parsers = [self._parsers[index] for index in self._source_indices]
        self._declare_text_columns(names)
        if has_index:
            self._index_name = self._index_name or names[0]

    def _declare_text_columns(self, names: list[str]) -> None:
        for name in (*self.options.text, *set(names).intersection(self.options.maybe_text)):
            try:
                self._parsers[self._indices[names[find_column(name, names)]]].kind = "text"
            except InputError:
                continue  # Another source may have the column. `finish` checks that one does.
            self._missing_text_columns.pop(name, None)

    def add_typed_columns(
        self,
        columns: Sequence[TypedColumn],
        line_numbers: Array,
        is_last: bool,
        matrix: Array | None = None,
    ) -> None:
        """Add a block of the current source. `matrix` is an array that the columns are views of."""
        for parser, column in zip(self.source_parsers, columns):
            if column.is_categorical:
                parser.infer_kind(column.cells, is_categorical=True)
            parser.zone_name = parser.zone_name or column.zone_name
        self.add_block([column.cells for column in columns], line_numbers, is_last, matrix, columns)

    def add_block(
        self,
        columns: list[Array],
        line_numbers: Array,
        is_last: bool,
        matrix: Array | None = None,
        typed_columns: Sequence[TypedColumn] = (),
    ) -> None:
        """Add a block of the current source. Each column holds str objects, numbers or dates."""
        if is_last and columns and (end := find_footer_start(columns)) < len(line_numbers):
            location = self.source.describe_row(line_numbers[end])
            self.notes.append(f"{location}: skipped totals or notes from here on.")
            columns, line_numbers = [column[:end] for column in columns], line_numbers[:end]
        if not (row_count := len(line_numbers)):
            return
        for parser, cells in zip(self.source_parsers, columns):
            parser.infer_kind(cells)
        if self.decimal_mark is None:
            self._infer_decimal_mark(columns, line_numbers)
        values = [np.broadcast_to(np.nan, row_count)] * len(self._parsers)
        source_indices = np.full(row_count, len(self._sources) - 1, np.int32)
        block = Block(values, line_numbers, source_indices, matrix)
        for index, cells, typed in zip_longest(self._source_indices, columns, typed_columns):
            encoding = typed.encoding if typed else None
            self._parse_column(
                block, index, cells, encoding and (encoding[0][:row_count], encoding[1])
            )
            if typed and typed.offsets is not None and self._parsers[index].kind == "date":
                block.offsets[index] = typed.offsets[:row_count]
        for index, value in self._constants.items():
            codes, strings = np.zeros(row_count, np.intp), np.array([value], dtype=object)
            self._parsers[index].infer_kind(strings)
            self._parse_column(block, index, strings[codes], (codes, strings))
        if is_last and self._ends_with_sums(block):
            location = self.source.describe_row(line_numbers[-1])
            self.notes.append(f"{location}: skipped a row of totals.")
            block = block.take(slice(-1))
        self._store.append(block)
        self._row_count += len(block)

    def _parse_column(
        self, block: Block, index: int, cells: Array, encoding: tuple[Array, Array] | None
    ) -> None:
        parser = self._parsers[index]
        parsed = parser.parse(cells, self.decimal_mark or ".", encoding)
        block.values[index] = parsed.values
        if parsed.dictionary is not None:
            block.dictionaries[index] = parsed.dictionary
        if parsed.offsets is not None:
            block.offsets[index] = parsed.offsets
        if parsed.padded_lengths is not None:
            block.padded_lengths[index] = parsed.padded_lengths
        if parsed.is_invalid is not None and parsed.is_invalid.any():
            block.invalid_cells[index] = np.full(len(block), None)
            block.invalid_cells[index][parsed.is_invalid] = format_values(cells[parsed.is_invalid])
        if parser.kind == "date":
            self._update_date_ambiguity(parser, parsed.values, cells, block.line_numbers)

    def finish(self, name: str) -> Table:
        """Return the table. `name` is what messages call it."""
        names = list(self._indices)
        for missing in self._missing_text_columns:
            find_column(missing, names)
        label = self._index_name
        if self.options.label:
            label = names[find_column(self.options.label, names)]
        indices = {
            column: index
            for column, index in self._indices.items()
            if column not in self._unnamed or self._parsers[index].kind != "empty"
        }
        if not self._row_count or not indices:
            raise EmptyTableError(f"{name} has no rows of data.")
        has_unnamed_dates = names[0] in self._unnamed and self._parsers[0].kind == "date"
        if has_unnamed_dates and "date" not in map(str.casefold, names):
            indices = {"date" if index == 0 else column: index for column, index in indices.items()}
            label = "date" if label == names[0] else label
        schema = Schema(name, self._sources, self._parsers, indices)
        table = Table(schema, self._store, self._row_count, self.notes, label)
        date_order = next(filter(None, (parser.date_order for parser in self._parsers)), None)
        conventions = {"decimal": self.decimal_mark, "date_order": date_order}
        table.conventions = {option: value for option, value in conventions.items() if value}
        return table

    def _infer_decimal_mark(self, columns: list[Array], line_numbers: Array) -> None:
        """Choose the source's decimal mark, or mark the columns that depend on it as ambiguous."""
        number_columns = [
            (parser, parser.strip_unit(cells))
            for parser, cells in zip(self.source_parsers, columns)
            if parser.kind == "number" and cells.dtype == object
        ]
        for size in (max(3, 2000 // max(len(number_columns), 1)), len(line_numbers)):
            samples = (sample_cells(cells, size) for _, cells in number_columns)
            mark, ambiguous_cell = infer_decimal_mark(chain.from_iterable(samples))
            if mark:
                # In a comma-separated file, one "1,5" must not turn every 1.234 into 1234.
                keeps_point = self._separator == "," and "." in (ambiguous_cell or "")
                self.decimal_mark = "." if keeps_point else mark
                return
        if ambiguous_cell and "," in ambiguous_cell and self._separator == ",":
            self.notes.append(
                f"{self.source.name}: read the comma in {ambiguous_cell} as a thousands separator."
            )
        elif ambiguous_cell and ("," in ambiguous_cell or self._separator == ";"):
            for parser, cells in number_columns:
                cell = infer_decimal_mark(cells)[1]
                if cell and not parser.ambiguity:
                    location = self.source.describe_row(line_numbers[np.argmax(cells == cell)])
                    parser.ambiguity = (
                        f"{location}, column {parser.name!r}: {cell!r} could have decimals or"
                        " thousands. Give the decimal mark: --decimal . or --decimal , (decimal="
                        " in Python)."
                    )
        # Semicolons are used with either mark, so a later block may still determine it.
        if self._separator != ";":
            self.decimal_mark = "."

    def _update_date_ambiguity(
        self, parser: ColumnParser, values: Array, cells: Array, line_numbers: Array
    ) -> None:
        if parser.year_position == "ambiguous":
            row = np.argmax(cells != "")
            readings, orders = "have its year first or last", "ymd, dmy or mdy"
        elif parser.date_order:
            parser.ambiguity = None
            return
        elif values.ndim == 2:
            row = np.argmax((values[:, 0] != values[:, 1]) & ~np.isnat(values[:, 0]))
            readings, orders = "be day first or month first", "dmy or --date-order mdy"
        else:
            return
        parser.ambiguity = parser.ambiguity or (
            f"{self.source.describe_row(line_numbers[row])}: the date {cells[row]!r} could"
            f" {readings}. Give the order: --date-order {orders} (date_order= in Python)."
        )

    def _ends_with_sums(self, block: Block) -> bool:
        """Return whether the last row has no date or text, and holds the sums of its columns."""
        last_row = block.take(slice(-1, None))
        cells = {index: last_row.get_column(index) for index in self._source_indices}
        keys = [cell for i, cell in cells.items() if self._parsers[i].kind in ("date", "text")]
        if self._row_count - self._first_row + len(block) < 4 or not keys:
            return False
        if any(cell[0] if cell.dtype == object else not np.isnan(cell).all() for cell in keys):
            return False
        indices = [
            index
            for index, cell in cells.items()
            if self._parsers[index].kind == "number" and np.nan_to_num(cell[0])
        ]
        sums = np.zeros(len(indices))
        earlier = map(self._store.__getitem__, range(self._first_block, len(self._store)))
        for part in chain(earlier, [block]):
            sums += [np.nan_to_num(part.values[i], posinf=0, neginf=0).sum() for i in indices]
        return bool(indices) and np.allclose(sums / 2, [cells[i][0] for i in indices], atol=0)


def _fill_empty_names(header: Collection[str]) -> list[str]:
    used = set(header)
    names = []
    for index, name in enumerate(header):
        if not name:
            name = make_column_name(index) if index else "row"
            while name in used:
                name += "_"
        names.append(name)
    return names
