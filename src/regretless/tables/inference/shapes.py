"""Grouping of cells by shape: their text with every digit replaced by 9.

A column of a million numbers or dates has only a few shapes. Each shape is matched once in
Python, and its cells are then converted together.
"""

import numpy as np

from regretless.arrays import Array
from regretless.tables.text import factorize_text

_DIGITS_TO_NINES = str.maketrans("012345678", "9" * 9)
# Full-width forms, and typographic minus signs, spaces and apostrophes.
_TO_ASCII = {0xFF01 + i: 0x21 + i for i in range(94)} | str.maketrans(
    "\u2212\u2013\u2014\u00a0\u202f\u2009\u2019", "---   '"
)
_MISSING_MARKERS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil"]
    + ["missing", "-", "--", "?", ".", "..", "\\n", "n/e", "n.e.", "n/d", "n.d.", "k.a."]
)


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty or a marker of a missing value."""
    return cell.translate(_TO_ASCII).strip().lower() in _MISSING_MARKERS


def group_by_shape(cells: Array) -> tuple[Array, list[str], Array]:
    """Return the cells with ASCII digits and signs, the distinct shapes, and each cell's index."""
    joined = "\0".join(cells.tolist())
    if joined.count("\0") >= len(cells):
        joined = "\0".join(cell.replace("\0", "\ufffd") for cell in cells)
    if not joined.isascii():
        joined = joined.translate(_TO_ASCII)
        cells = np.array(joined.split("\0"), dtype=object)
    shapes = joined.translate(_DIGITS_TO_NINES).split("\0")[: len(cells)]
    shape_indices, distinct = factorize_text(np.array(shapes, dtype=object))
    return cells, distinct.tolist(), shape_indices
