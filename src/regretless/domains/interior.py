"""An ellipsoid inscribed in a domain, within which a bandit learner may query the loss."""

import numpy as np

from regretless.arrays import Array
from regretless.domains.base import Domain
from regretless.domains.sets import Ball, Box, Reals, Simplex


def find_inscribed_ellipsoid(domain: Domain) -> tuple[Array, Array, Array]:
    """Return the centre, axes and radii of an ellipsoid in `domain` that spans its affine hull.

    The axes are orthonormal rows, or an array with no rows for the coordinate axes. In an
    unbounded direction the radius is about one.
    """
    dim, coordinate_axes = domain.dim, np.zeros((0, domain.dim))
    if isinstance(domain, Ball | Reals):
        return domain.center, coordinate_axes, np.full(dim, getattr(domain, "radius", 1.0))
    if isinstance(domain, Box) and domain.bounded and (domain.lower < domain.upper).all():
        return domain.center, coordinate_axes, (domain.upper - domain.lower) / 2
    if isinstance(domain, Simplex):
        axes = np.tri(dim - 1, dim) - np.arange(1, dim)[:, None] * np.eye(dim - 1, dim, 1)
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        return domain.center, axes, np.full(dim - 1, max(dim * (dim - 1), 1) ** -0.5)
    max_radius = domain.diameter if domain.bounded else 1.0
    center, axes = _find_affine_hull(domain, max_radius)
    radii = np.array([_find_feasible_radius(domain, center, axis, max_radius) for axis in axes])
    # Only the axes' endpoints are known to be feasible; this ellipsoid fits in their convex hull.
    return center, axes, radii / np.sqrt(len(axes))


def _find_affine_hull(domain: Domain, radius: float) -> tuple[Array, Array]:
    """Return a point of the relative interior and an orthonormal basis of the set's directions."""
    points, center, rank = [domain.center], domain.center, 0
    axes = np.eye(domain.dim)
    while True:
        offsets = (step * axis for axis in axes[rank:] for step in (radius, -radius))
        points += [domain.project(center + offset) for offset in offsets]
        center = np.mean(points, axis=0)
        _, singular_values, axes = np.linalg.svd(points - center, full_matrices=False)
        tolerance = 1e-9 * radius + 1e-13 * np.abs(center).max()
        rank, previous_rank = int(np.sum(singular_values > tolerance)), rank
        if rank == domain.dim:
            return center, np.eye(rank)
        if rank == previous_rank:
            return center, axes[:rank].copy()


def _find_feasible_radius(domain: Domain, center: Array, axis: Array, radius: float) -> float:
    while not all(domain.contains(center + 1.01 * step * axis) for step in (radius, -radius)):
        radius *= 0.7
    return radius
