"""Fill the gaps of columns, for the jobs that carry a last value forward."""

import numpy as np

from regretless.arrays import Array


def fill_forward(values: Array) -> Array:
    """Replace each NaN of a matrix by the last value above it, if there is one."""
    rows = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(rows), axis=0)
