"""Parsing of numbers with grouping, currency, percent signs, units and either decimal mark."""

import re
from collections.abc import Iterable

import numpy as np

from regretless.arrays import Array
from regretless.tables.inference.shapes import group_by_shape, is_missing

BOOLEANS = {"true": 1.0, "false": 0.0}
PLAIN_NUMBER = r"[+-]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][+-]?+\d++)?+"

_CURRENCY = r"(?:(?:US|[ACR])?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR)"
_INFINITY = re.compile(r"[+-]?inf(?:inity)?", re.IGNORECASE)
_GROUPING_MARK = {".": ",", ",": "."}
_NON_PLAIN_CHARACTER = re.compile(r"[^0-9.eE+\-\0]")
_LEADING_ZERO = re.compile(r"(?<![\d.,])0\d*[.,]")
_WITH_UNIT = re.compile(r"(.{0,30}\d)( [^\W\d][\w/]{0,5}| ?°[CF]?|k?[gm]|[cm]m|ms|[kM]Wh?)")


def _compile_number_pattern(decimal_mark: str) -> re.Pattern[str]:
    point, group = re.escape(decimal_mark), f"[{_GROUPING_MARK[decimal_mark]} ']"
    integer = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    unsigned = rf"(?:{integer}(?:{point}\d*)?|{point}\d+)"
    amount = rf"(?:{_CURRENCY} ?{unsigned}|{unsigned}(?:[eE][+-]?\d+| ?%| ?{_CURRENCY})?)"
    return re.compile(
        rf"[+-]?{amount}|\({amount}\)|{_CURRENCY} ?[+-]{unsigned}|{unsigned}-", re.ASCII
    )


_NUMBER = {mark: _compile_number_pattern(mark) for mark in ".,"}


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number under either decimal mark."""
    cell = cell.strip()
    return any(pattern.fullmatch(cell) for pattern in (*_NUMBER.values(), _INFINITY))


def is_plain_number(cell: str) -> bool:
    """Return whether `cell` is a decimal or scientific literal, such as -1.5e3."""
    return bool(re.fullmatch(PLAIN_NUMBER, cell, re.ASCII))


def find_unit(cell: str) -> str | None:
    """Return the unit after a number, such as "kg" in 12.5 kg."""
    match = _WITH_UNIT.fullmatch(cell.strip())
    return match[2].strip() if match and is_number(match[1]) and not is_number(cell) else None


def infer_decimal_mark(cells: Iterable[str]) -> tuple[str | None, str | None]:
    """Return the decimal mark that most cells require, and the first cell valid under both."""
    votes = {".": 0, ",": 0}
    ambiguous_cell = None
    for cell in cells:
        marks = [mark for mark in ".," if _NUMBER[mark].fullmatch(cell.strip())]
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks and ambiguous_cell is None and ("." in cell or "," in cell):
            ambiguous_cell = cell
    return (max(votes, key=votes.__getitem__) if any(votes.values()) else None), ambiguous_cell


def parse_numbers(cells: Array, decimal_mark: str) -> tuple[Array, Array]:
    """Return the values, with NaN for missing or invalid cells, and a mask of the invalid cells."""
    if (values := parse_plain_numbers(cells, decimal_mark)) is not None:
        return values, np.zeros(len(cells), bool)
    cells, shapes, shape_indices = group_by_shape(cells)
    shapes = [shape.strip(" \t\n\r") for shape in shapes]
    pattern, grouping_mark = _NUMBER[decimal_mark], _GROUPING_MARK[decimal_mark]

    def broadcast(results: Iterable[object]) -> Array:
        return np.array(list(map(bool, results)))[shape_indices]

    is_valid = broadcast(map(pattern.fullmatch, shapes))
    # A shape hides the zero that distinguishes 0,125 from a number with a thousands separator.
    is_grouped = broadcast(grouping_mark in shape for shape in shapes) & is_valid
    if _LEADING_ZERO.search("\0".join(cells[is_grouped].tolist())):
        is_valid[is_grouped] = [bool(pattern.fullmatch(cell.strip())) for cell in cells[is_grouped]]
    values = np.full(len(cells), np.nan)
    if is_valid.any():
        joined = re.sub(_CURRENCY, "", "\0".join(cells[is_valid].tolist()))
        replacements = {decimal_mark: ".", "(": "-"} | dict.fromkeys(grouping_mark + " \t\n\r')")
        joined = joined.translate(str.maketrans(replacements)).replace("%", "e-2")
        literals = (joined + "\0").replace("-\0", "\0").split("\0")[:-1]
        values[is_valid] = np.array(literals, dtype=float)
        values[is_valid & broadcast(shape.endswith("-") for shape in shapes)] *= -1
    is_infinite = broadcast(map(_INFINITY.fullmatch, shapes))
    values[is_infinite] = cells[is_infinite].astype(float)
    return values, ~(is_valid | is_infinite | broadcast(map(is_missing, shapes)))


def parse_plain_numbers(cells: Array, decimal_mark: str) -> Array | None:
    """Return the values if every cell is empty or a plain literal, else None."""
    joined = "\0".join(cells.tolist())
    if _GROUPING_MARK[decimal_mark] in joined:
        return None
    if _NON_PLAIN_CHARACTER.search(joined.replace(decimal_mark, ".")):
        return None
    if decimal_mark == ",":
        cells = np.array(joined.replace(",", ".").split("\0"), dtype=object)
    try:
        return np.where(cells == "", "nan", cells).astype(float)
    except ValueError:
        return None


def parse_booleans(cells: Array) -> tuple[Array, Array]:
    """Parse like `parse_numbers`, and also accept true and false."""
    values, is_invalid = parse_numbers(cells, ".")
    _, shapes, shape_indices = group_by_shape(cells)
    by_shape = np.array([BOOLEANS.get(shape.strip().lower(), np.nan) for shape in shapes])
    booleans = by_shape[shape_indices]
    return np.where(is_invalid, booleans, values), is_invalid & np.isnan(booleans)
