"""Selection of the LIBSVM indices that are treated as numeric columns, and so are centred."""

import numpy as np

from regretless.arrays import Array
from regretless.models.learn.examples import SparseRows
from regretless.tables import SparseChunk


def find_dense_indices(first_row: SparseChunk) -> Array:
    """Return all indices up to the first row's largest, if that row lists nearly all of them.

    Otherwise return those whose value is not 1, which indicators have. A feature with a large
    offset is never zero, so the first row lists it.
    """
    indices = first_row.indices
    if len(indices) and len(indices) >= 0.75 * indices[-1]:
        return np.arange(min(indices[0], 1), indices[-1] + 1)
    return indices[first_row.values != 1]


def split_dense_columns(chunk: SparseChunk, dense_indices: Array) -> tuple[Array, SparseRows]:
    """Return a chunk's dense columns as a matrix, and its other non-zero entries by index."""
    rows = np.repeat(np.arange(len(chunk)), np.diff(chunk.indptr))
    is_dense = np.isin(chunk.indices, dense_indices)
    matrix = np.zeros((len(chunk), len(dense_indices)))
    columns = np.searchsorted(dense_indices, chunk.indices[is_dense])
    matrix[rows[is_dense], columns] = chunk.values[is_dense]
    is_sparse = ~is_dense & (chunk.values != 0)
    indptr = np.searchsorted(rows[is_sparse], np.arange(len(chunk) + 1))
    return matrix, SparseRows(indptr, chunk.indices[is_sparse], chunk.values[is_sparse])
