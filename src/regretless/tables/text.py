"""The canonical text of values. Saved row digests depend on it, so it must not change."""

import numpy as np

from regretless.arrays import Array

# Below this many values, sorting them takes less time than importing Arrow to hash them.
_MIN_VALUES_FOR_ARROW = 50_000


def format_cell(value: object) -> str:
    """Return text that parses back to `value`, or "" for a missing value."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    text = "" if value is None else str(value)
    return "" if text in ("<NA>", "NaT") else text


def format_values(values: Array) -> Array:
    """Return the canonical text of each value, as an array of str objects."""
    if values.dtype == object:
        return values
    if values.dtype.kind == "M":
        return _format_dates(values)
    if values.dtype == bool:
        return np.where(values, "true", "false").astype(object)
    if values.dtype.kind in "iu":
        return values.astype(str).astype(object)
    return _format_floats(values.astype(float, copy=False))


def _format_dates(dates: Array) -> Array:
    """Return ISO 8601 text whose precision depends only on the value itself."""
    text = np.full(len(dates), "", dtype=object)
    pending = ~np.isnat(dates)
    for unit in ("D", "s", "us"):
        rounded = dates.astype(f"M8[{unit}]")
        exact = pending & (rounded == dates) if unit != "us" else pending
        text[exact] = np.datetime_as_string(rounded[exact])
        pending = pending & ~exact
    return text


def _format_floats(values: Array) -> Array:
    """Return the shortest exact text: "3" for 3.0, and "" for NaN."""
    text = np.full(len(values), "", dtype=object)
    is_integer = (values == np.rint(values)) & (np.abs(values) < 2.0**63)
    is_other = ~is_integer & ~np.isnan(values)
    text[is_integer] = list(map(str, values[is_integer].astype(np.int64).tolist()))
    text[is_other] = list(map(repr, values[is_other].tolist()))
    return text


def factorize_text(cells: Array) -> tuple[Array, Array]:
    """Return an int32 code for each cell, and the distinct cells in order of first appearance."""
    items = cells.tolist()
    code_by_text = {text: code for code, text in enumerate(dict.fromkeys(items))}
    codes = np.fromiter(map(code_by_text.__getitem__, items), np.int32, len(items))
    return codes, np.array(list(code_by_text), dtype=object)


def factorize_numbers(values: Array) -> tuple[Array, Array]:
    """Return a code for each number or date, and the distinct values."""
    if len(values) < _MIN_VALUES_FOR_ARROW or values.itemsize != 8:
        distinct, codes = np.unique(values, return_inverse=True)
        return codes, distinct
    import pyarrow as pa

    encoded = pa.array(np.ascontiguousarray(values).view(np.int64)).dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary.to_numpy().view(values.dtype)
