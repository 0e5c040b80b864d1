"""Allocate arrays, and convert and validate numeric arguments."""

import ctypes
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretless.errors import InputError

Array = NDArray[Any]

# A round is invalid if its loss, or its gradient's squared norm, exceeds this. Learners square
# both again, and the result must stay finite.
MAGNITUDE_LIMIT = 1e150


def get_address(values: Array) -> int:
    """Return the address of an array's first element."""
    try:  # This takes a third of the time of `ctypes.data`.
        return ctypes.addressof(ctypes.c_char.from_buffer(values))
    except TypeError, ValueError:  # The array is read-only, empty or not contiguous.
        return values.ctypes.data


def allocate_zeros(*shape: int) -> Array:
    """Return zeros that start on a cache line, where wide vector instructions run fastest."""
    if (size := math.prod(shape)) < 8:
        return np.zeros(shape)
    buffer = np.zeros(size + 7)
    return np.ndarray(shape, np.float64, buffer, -get_address(buffer) % 64)


def copy_aligned(values: Array) -> Array:
    """Return a copy that is aligned as by `allocate_zeros`."""
    if not 64 <= values.nbytes <= 1 << 22 or values.dtype != np.float64:
        return values.copy()
    result = allocate_zeros(*values.shape)
    result[...] = values
    return result


def to_float_array(values: object, name: str, ndim: int | None = None) -> Array:
    """Return values as contiguous float64, without a copy when they already are."""
    try:
        original = np.asarray(values)
        if original.dtype.kind in "cmM":
            raise TypeError(f"found {original.dtype}")
        array = np.ascontiguousarray(original, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None
    # The first test avoids importing `numpy.ma`, which is slow.
    if "numpy.ma" in sys.modules and isinstance(values, np.ma.MaskedArray):
        array = np.where(values.mask, np.nan, array)
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{name} must have {ndim} axes, but has shape {array.shape}.")
    return array


def check_vector(values: object, name: str, dim: int | None = None) -> Array:
    """Return a new finite vector, of length `dim` if that is original."""
    array = to_float_array(values, name, 1).copy()
    if dim is not None and len(array) != dim:
        raise InputError(f"{name} has length {len(array)}, but the domain has {dim} dimensions.")
    if not np.isfinite(array).all():
        column = int(np.argmin(np.isfinite(array)))
        raise InputError(f"{name} must be finite, but column {column} is {array[column]}.")
    return array


def check_number(value: object, name: str, low: float = -np.inf, high: float = np.inf) -> float:
    """Return a finite number that lies between `low` and `high`, inclusive."""
    if not isinstance(value, int | float | np.integer | np.floating) or not np.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if not low <= value <= high:
        expected = f"at least {low:g}" if value < low else f"at most {high:g}"
        raise InputError(f"{name} must be {expected}, not {value}.")
    return float(value)


def check_positive(value: object, name: str, high: float = np.inf) -> float:
    """Return a finite number above zero."""
    if (number := check_number(value, name, high=high)) <= 0:
        raise InputError(f"{name} must be positive, not {value}.")
    return number


def check_integer(value: object, name: str, low: int = 1) -> int:
    """Return an integer that is at least `low`."""
    if not isinstance(value, int | np.integer) or value < low:
        raise InputError(f"{name} must be a whole number of at least {low}, not {value!r}.")
    return int(value)
