"""Resize the arrays of a model when experts, series or horizons are added."""

import numpy as np

from regretless.arrays import Array


def reindex_axis(values: Array, order: Array, axis: int, default: float = 0.0) -> Array:
    """Return `values` with one axis reordered; the index -1 takes `default`."""
    padded = extend_axis(values, axis, values.shape[axis] + 1, default)
    return np.ascontiguousarray(padded.take(order, axis))


def extend_axis(values: Array, axis: int, length: int, default: float = 0.0) -> Array:
    """Return `values` with `default` appended, so that `axis` has at least this length."""
    if values.shape[axis] >= length:
        return values
    shape = list(values.shape)
    shape[axis] = length - values.shape[axis]
    return np.concatenate([values, np.full(shape, default, values.dtype)], axis)
