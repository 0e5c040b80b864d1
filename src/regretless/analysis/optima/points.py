"""The best fixed point in hindsight."""

from dataclasses import replace

from regretless.analysis.optima import newton, spectral
from regretless.analysis.optima.search import SUFFICIENT_GAP, Optimum, Search
from regretless.analysis.optima.terms import LossTerms
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.errors import InputError
from regretless.losses import as_stream

# In more dimensions than this, no matrix is formed.
MAX_DENSE_DIM = 2000


def best_point(losses: object, domain: Domain) -> Optimum:
    """Return the point of the domain with the least total loss, and a certified gap.

    Raises `InputError` if the total falls without limit.

    >>> import regretless as rg
    >>> best_point(rg.losses.Quadratic([[3, 0], [1, 0]]), rg.Ball(2))
    Optimum(point=array([1., 0.]), loss=2.0, gap=0.0)
    """
    domain = check_domain(domain)
    stream = as_stream(losses, domain.dim)
    if not len(stream):
        return Optimum(domain.center, 0.0, 0.0)
    terms = LossTerms(stream)
    search = Search(terms, domain)
    if terms.is_isotropic and (terms.curvature or domain.bounded):
        slope = terms.slope
        if terms.curvature:
            x = search.project(-slope[None] / terms.curvature)
        else:
            x = domain.extreme(-slope)[None] if slope.any() else search.points
        search.update_lower_bound(x, *search.evaluate_candidate(x))
    elif domain.dim > MAX_DENSE_DIM:
        if terms.piecewise_terms:
            raise InputError(
                f"The best point of a non-smooth loss is found in at most {MAX_DENSE_DIM:,} "
                f"dimensions, not {domain.dim:,}. Give a comparator, as in result.regret(point)."
            )
        spectral.minimise(search, 2000)
    elif terms.is_black_box:
        spectral.minimise(search, 200)
        if not search.has_gap_below(SUFFICIENT_GAP):
            from regretless.analysis.optima import bundle

            bundle.minimise(search, 200 + 10 * min(domain.dim, 50))
    else:
        # Gradients alone can stall along a badly scaled feature, unless the set is bounded.
        if terms.is_isotropic or (domain.bounded and not terms.piecewise_terms):
            spectral.minimise(search, 400)
        if not search.has_gap_below(SUFFICIENT_GAP):
            newton.minimise(search)
    return replace(search.get_optimum(), point=search.points[0] + 0.0)  # No negative zeros.
