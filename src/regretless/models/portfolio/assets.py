"""Array helpers for per-asset state."""

import numpy as np

from regretless.arrays import Array
from regretless.models.resizing import reindex_axis
from regretless.vectors import dot, sum_entries


def reindex_assets(values: Array, order: Array, fill_value: float) -> Array:
    """Reindex the last axis. `order[i]` is the old index of asset i, or -1 for a new asset."""
    return reindex_axis(values, order, -1, fill_value)


def reindex_weights(weights: Array, order: Array) -> Array:
    """Reindex and renormalise portfolio weights. A new asset gets the mean weight."""
    result = reindex_assets(weights, order, 1 / max(len(weights), 1))
    return result / result.sum() if result.any() else np.full(len(order), 1 / len(order))


def subtract_mean(values: Array) -> float:
    """Centre `values` in place. Return their sum of squares, or 0 if that is rounding error."""
    mean = sum_entries(values) / len(values)
    for i in range(len(values)):
        values[i] -= mean
    squared_norm = dot(values, values)
    return squared_norm if squared_norm > 1e-26 * len(values) * mean * mean else 0.0
