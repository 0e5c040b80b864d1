"""Inference of a column's kind and format from its first cells, and parsing block by block."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import filterfalse, islice
from typing import Literal, NamedTuple

import numpy as np

from regretless.arrays import Array
from regretless.tables.inference import dates, numbers, roles
from regretless.tables.inference.numeric_dates import DateDecoder, infer_date_decoder
from regretless.tables.inference.shapes import group_by_shape, is_missing
from regretless.tables.text import factorize_text, format_values

type Kind = Literal["number", "date", "text", "empty"]

_MALFORMED_NUMBER = re.compile(r"[+-]?\d[\d.,]*[.,]\d+")
_ZERO_PADDED = re.compile(r"\0 *0\d+ *(?![^\0])")


def sample_cells(cells: Iterable[str], size: int = 200) -> list[str]:
    """Return the first `size` cells that are not missing, with ASCII digits and signs."""
    sample = list(islice(filterfalse(is_missing, filter(None, cells)), size))
    return group_by_shape(np.array(sample, dtype=object))[0].tolist() if sample else []


def infer_kind(sample: list[str]) -> Kind:
    """Return the kind of at least half of `sample`, so that a few invalid cells do not matter."""
    if not sample:
        return "empty"
    _, shapes, shape_indices = group_by_shape(np.array(sample, dtype=object))
    counts = np.bincount(shape_indices).tolist()
    predicates: dict[Kind, Callable[[str], bool]] = {"date": dates.is_date, "number": _is_numeric}
    for kind, predicate in predicates.items():
        if 2 * sum(n for shape, n in zip(shapes, counts) if predicate(shape)) >= len(sample):
            return kind
    return "text"


def _is_boolean(cell: str) -> bool:
    return cell.strip().lower() in numbers.BOOLEANS


def _is_numeric(cell: str) -> bool:
    resembles_number = _MALFORMED_NUMBER.fullmatch(cell) or numbers.find_unit(cell)
    return bool(resembles_number) or numbers.is_number(cell) or _is_boolean(cell)


class ParsedCells(NamedTuple):
    """One column of a block. See `Block` for the meaning of the optional arrays."""

    values: Array
    is_invalid: Array | None = None
    dictionary: Array | None = None
    offsets: Array | None = None
    padded_lengths: Array | None = None

    def take(self, rows: Array) -> ParsedCells:
        values, is_invalid, offsets, lengths = (
            None if array is None else array[rows]
            for array in (self.values, self.is_invalid, self.offsets, self.padded_lengths)
        )
        assert values is not None
        return ParsedCells(values, is_invalid, self.dictionary, offsets, lengths)


@dataclass
class ColumnParser:
    """The kind and format of one column, as inferred from the blocks parsed so far.

    Attributes:
        unit: The suffix of most of the numbers, such as "kg".
        is_plain: Whether the numbers are plain literals, which the Arrow CSV reader can convert.
        year_position: Where a two-digit year is: "first", "last" or "ambiguous".
        date_decoder: The conversion of dates that are written as numbers.
        zone_name: The time zone that a dataframe or a Parquet file declares.
        ambiguity: The error to raise when the column is used, if it has two valid readings.
    """

    name: str
    kind: Kind = "empty"
    is_boolean: bool = False
    unit: str | None = None
    is_plain: bool = False
    date_order: str | None = None
    year_position: str | None = None
    date_decoder: DateDecoder | None = None
    has_parsed_numbers: bool = False
    zone_name: str | None = None
    ambiguity: str | None = None

    def infer_kind(self, cells: Array, is_categorical: bool = False) -> None:
        """Set `kind` from the first cells that are not all missing."""
        if self.kind != "empty":
            return
        if cells.dtype != object:
            if not (np.isnan(cells[:8]).all() and np.isnan(cells).all()):
                self.kind = "date" if cells.dtype.kind == "M" else "number"
                self.is_boolean = cells.dtype == bool
            return
        sample = sample_cells(cells)
        self.kind = infer_kind(sample)
        if self.kind != "number":
            return
        # Converting to float would merge ids of 16 or more digits.
        is_long_id = roles.is_id_name(self.name) and any(
            re.fullmatch(r"\d{16,}", cell) for cell in sample
        )
        if is_categorical or is_long_id:
            self.kind = "text"
            return
        self.is_boolean = 2 * sum(map(_is_boolean, sample)) >= len(sample)
        self.unit = Counter(map(numbers.find_unit, sample[:20])).most_common(1)[0][0]

    def strip_unit(self, cells: Array) -> Array:
        """Return the cells without the column's unit."""
        if not self.unit or cells.dtype != object:
            return cells
        return np.array([cell.strip().removesuffix(self.unit) for cell in cells], dtype=object)

    def parse(
        self, cells: Array, decimal_mark: str, encoding: tuple[Array, Array] | None = None
    ) -> ParsedCells:
        """Parse one block. Dates of unknown order have two columns: day first and month first.

        Given the `encoding` of text cells, only the distinct strings are parsed.
        """
        # The first numbers decide by their order whether they are dates, so all are needed.
        if encoding and self.kind != "empty" and (self.kind != "number" or self.has_parsed_numbers):
            return self.parse(encoding[1], decimal_mark).take(encoding[0])
        if self.kind == "empty":
            return ParsedCells(np.broadcast_to(np.nan, len(cells)))
        if self.kind == "text":
            codes, strings = factorize_text(format_values(cells))
            normalized = [unicodedata.normalize("NFC", text.strip()) for text in strings]
            return ParsedCells(codes, dictionary=np.array(normalized, dtype=object))
        if cells.dtype.kind == "M":
            if self.kind == "date":
                return ParsedCells(cells.astype(dates.DATE, copy=False))
            cells = format_values(cells)  # An earlier file had numbers in this column.
        if self.kind == "date" and not self.date_decoder:
            return self._parse_dates(format_values(cells))
        parsed = self._parse_numbers(cells, decimal_mark)
        if not self.has_parsed_numbers:
            self.has_parsed_numbers = True
            self.date_decoder = infer_date_decoder(self.name, parsed.values)
        if not self.date_decoder:
            return parsed
        self.kind = "date"
        decoded = self.date_decoder(parsed.values)
        is_invalid = np.isnat(decoded) & ~np.isnan(parsed.values)
        if parsed.is_invalid is not None:
            is_invalid |= parsed.is_invalid
        return ParsedCells(decoded, is_invalid)

    def _parse_numbers(self, cells: Array, decimal_mark: str) -> ParsedCells:
        if cells.dtype != object:
            return ParsedCells(cells.astype(float, copy=False))
        if self.is_boolean:
            return ParsedCells(*numbers.parse_booleans(cells))
        values, is_invalid = numbers.parse_numbers(self.strip_unit(cells), decimal_mark)
        lengths = None
        if _ZERO_PADDED.search("\0" + "\0".join(cells.tolist())):
            codes, strings = factorize_text(cells)
            lengths = np.array(
                [len(cell.strip()) if _ZERO_PADDED.match("\0" + cell) else 0 for cell in strings],
                np.int32,
            )[codes]
        sample = np.array([cell.strip() for cell in cells[~np.isnan(values)][:200]], dtype=object)
        # The Arrow reader would drop leading zeros, and reject a block with an invalid cell.
        self.is_plain = (
            lengths is None
            and not is_invalid.any()
            and numbers.parse_plain_numbers(sample, decimal_mark) is not None
        )
        return ParsedCells(values, is_invalid, padded_lengths=lengths)

    def _parse_dates(self, cells: Array) -> ParsedCells:
        codes, strings = factorize_text(cells)
        day_first, month_first, missing, offsets = dates.parse_dates(
            strings, dots_are_day_first=self.date_order != "mdy"
        )
        if self.date_order is None and self.year_position is None:
            best = min(day_first, month_first, key=lambda reading: np.isnat(reading).sum())
            self.year_position = dates.infer_year_position(strings, best)
            self.date_order = "ymd" if self.year_position == "first" else None
        if self.date_order == "ymd":
            day_first = dates.parse_year_first(strings)
        if self.date_order is None:
            margin = int(np.isnat(month_first).sum()) - int(np.isnat(day_first).sum())
            if margin:
                self.date_order = "dmy" if margin > 0 else "mdy"
        values = month_first if self.date_order == "mdy" else day_first
        is_invalid = np.isnat(values) & ~missing
        if self.date_order is None and not np.array_equal(day_first, month_first, equal_nan=True):
            values = np.column_stack([day_first, month_first])
        return ParsedCells(values, is_invalid, offsets=offsets).take(codes)

    def finalize(self, values: Array) -> Array:
        """Apply the kind and date order that later blocks determined to an earlier block."""
        if values.ndim == 2:
            return values[:, int(self.date_order == "mdy")]
        if values.dtype == float and self.kind == "text":
            return np.zeros(len(values), np.int32)
        if values.dtype == float and self.kind == "date":
            return np.full(len(values), dates.NO_DATE)
        return values
