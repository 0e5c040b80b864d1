"""Closed convex sets, and the geometries in which a learner moves over them."""

from regretless.domains.base import Domain
from regretless.domains.constrained import Affine, CappedSimplex, L1Ball
from regretless.domains.geometries import Entropy, Euclidean, Geometry, create_geometry
from regretless.domains.paths import Paths
from regretless.domains.polytope import Polytope
from regretless.domains.product import Product
from regretless.domains.sets import Ball, Box, Reals, Simplex

__all__ = [
    "Affine",
    "Ball",
    "Box",
    "CappedSimplex",
    "Domain",
    "Entropy",
    "Euclidean",
    "Geometry",
    "L1Ball",
    "Paths",
    "Polytope",
    "Product",
    "Reals",
    "Simplex",
    "create_geometry",
]
