"""A domain's projection and extreme points, for many rows at once."""

from collections.abc import Callable

import numpy as np

from regretless.arrays import Array
from regretless.domains import Domain
from regretless.jit import bind
from regretless.state import clone


def create_projector(domain: Domain, count: int) -> Callable[[Array], Array]:
    """Return a function that projects `count` rows, with the compiled call prepared once."""
    rows = np.empty((count, domain.dim))
    project = bind(_project_rows, clone(domain), rows)

    def apply(points: Array) -> Array:
        rows[...] = points
        project()
        return rows.copy()

    return apply


def project_rows(domain: Domain, points: Array) -> Array:
    """Return the nearest point of the domain to each row."""
    return create_projector(domain, len(points))(points)


def maximise_linear_rows(domain: Domain, directions: Array) -> Array:
    """Return, for each row, a point of a bounded domain that lies furthest along it."""
    return np.array([domain.extreme(row) for row in directions]).reshape(directions.shape)


def compute_row_norms(rows: Array) -> Array:
    """Return each row's Euclidean norm."""
    return np.sqrt(dot_rows(rows, rows))


def dot_rows(a: Array, b: Array) -> Array:
    """Return the inner product of each pair of rows."""
    return np.einsum("...i,...i->...", a, b)


def _project_rows(domain: Domain, rows: Array) -> None:
    for t in range(len(rows)):
        domain.project_into(rows[t])
