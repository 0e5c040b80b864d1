"""Each round's own minimiser."""

import numpy as np

from regretless import losses as loss_classes
from regretless.analysis.optima.points import best_point
from regretless.analysis.optima.search import Optimum
from regretless.analysis.optima.sets import dot_rows, maximise_linear_rows, project_rows
from regretless.analysis.optima.terms import LossTerms
from regretless.arrays import Array
from regretless.domains import Domain, Reals
from regretless.domains.base import check_domain


def minimisers(losses: object, domain: Domain) -> Optimum:
    """Return the path that minimises each round's loss by itself.

    >>> import regretless as rg
    >>> minimisers(rg.losses.Quadratic([[3], [0.5]]), rg.Ball(1)).point
    array([[1. ],
           [0.5]])
    """
    domain = check_domain(domain)
    stream = loss_classes.as_stream(losses, domain.dim)
    if (path := solve_in_closed_form(LossTerms(stream), domain)) is not None:
        return Optimum(path, stream.total(path)[0], 0.0)
    optima = [best_point(loss, domain) for loss in stream]
    path = np.reshape([optimum.point for optimum in optima], (-1, domain.dim))
    return Optimum(
        path, sum(optimum.loss for optimum in optima), sum(optimum.gap for optimum in optima)
    )


def solve_in_closed_form(terms: LossTerms, domain: Domain) -> Array | None:
    """Return the minimisers if they have a closed form, and otherwise None."""
    if terms.is_isotropic and terms.curvature:
        return project_rows(domain, -terms.slopes / terms.curvature)
    if terms.is_isotropic:
        return maximise_linear_rows(domain, -terms.slopes) if domain.bounded else None
    if (
        terms.is_black_box
        or terms.curvature
        or terms.linear_terms
        or len(terms.margin_terms + terms.piecewise_terms) > 1
    ):
        return None
    if terms.piecewise_terms:
        rows, targets = terms.piecewise_terms[0].rows, terms.piecewise_terms[0].offsets
        return None if rows is None else _match_targets(rows, targets, domain)
    _, term, rows = terms.margin_terms[0]
    if type(term) in (loss_classes.Squared, loss_classes.Huber):
        return _match_targets(rows, term.targets, domain)
    if type(term) is loss_classes.Logistic:
        rows = rows * np.where(term.targets > 0, 1.0, -1.0)[:, None]
    return maximise_linear_rows(domain, rows) if domain.bounded else None


def _match_targets(rows: Array, targets: Array, domain: Domain) -> Array | None:
    """Return points whose margins <row, x> come as near to their targets as the domain allows."""
    residuals, squared_norms = targets - rows @ domain.center, dot_rows(rows, rows)
    path = (
        domain.center
        + rows * (residuals / np.where(squared_norms > 0, squared_norms, np.inf))[:, None]
    )
    if type(domain) is Reals:
        return path
    if not domain.bounded:
        return None
    outside = np.flatnonzero((project_rows(domain, path) != path).any(axis=1))
    rows, residuals = rows[outside], residuals[outside]
    rays = maximise_linear_rows(domain, rows * residuals[:, None]) - domain.center
    max_changes = np.abs(dot_rows(rows, rays))
    fractions = np.minimum(np.abs(residuals), max_changes) / np.where(
        max_changes > 0, max_changes, np.inf
    )
    path[outside] = domain.center + fractions[:, None] * rays
    return path
