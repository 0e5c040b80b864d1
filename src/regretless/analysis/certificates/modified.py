"""The bounds of OptDMD-mod: the thesis's Theorems 4 and 5, with their proofs repaired."""

import math

import numpy as np

from regretless import steps
from regretless.analysis.certificates.audit import (
    TOLERANCE,
    AssumptionError,
    Audit,
    require,
    require_each,
    require_non_expansive,
)
from regretless.analysis.optima.sets import compute_row_norms
from regretless.domains import Reals
from regretless.learners.mirror import MirrorDescent


def prove_modified(learner: MirrorDescent, audit: Audit) -> None:
    """State the bounds of mirror descent whose anchor moves by the constant step 1 / omega."""
    rule, trace, omega = learner.step, audit.trace, 1 / learner.anchor_step
    if type(rule) is not steps.Modified:
        raise AssumptionError("a constant anchor step needs the step rule Modified")
    beta, c = rule.smoothness, rule.c
    _require_assumptions(audit, beta, omega)

    errors, anchors = trace["errors"], trace["anchors"]
    deviations, rho = audit.measure_dynamics(
        learner.dynamics, learner.dynamics_round[0], (trace["after"], anchors[1:])
    )
    deviation, squared_deviation = deviations.sum(), deviations @ deviations
    hint_term = errors.max() / (6 * beta) + math.log1p(c * errors.sum() / (3 * beta)) / (2 * c)
    before, after = (
        compute_row_norms(points - audit.path) ** 2 for points in (anchors, trace["after"])
    )
    audit.constants |= {"beta": beta, "omega": omega, "D'": errors.sum()}
    audit.constants |= {"sigma": errors.max() ** 0.5, "C'": deviation}
    audit.constants |= {"Q": squared_deviation, "rho": rho}

    is_quadratic = audit.terms.is_isotropic and _is_equal(audit.terms.curvature, beta)
    if is_quadratic and _is_equal(omega, beta):
        with audit.form("Theorem 5 for any domain"):
            require(rho**2 < 2, f"the dynamics multiply distances by {rho:.4g}, above sqrt(2)")
            audit.bound(hint_term + beta * before[0] / 2 + beta * squared_deviation / (2 - rho**2))
        with audit.form("Theorem 5 as printed"):
            require_non_expansive(rho)
            path_term = min(audit.diameter * deviation / 2, squared_deviation)
            audit.bound(hint_term + beta * audit.diameter**2 / 2 + beta * path_term)
    with audit.form("Theorem 4 sharpened"):
        require_non_expansive(rho)
        path_term = omega * audit.diameter * deviation if deviation else 0.0
        audit.bound(hint_term + omega * before[0] / 2 + path_term)
    if _is_equal(omega, 2 * beta) and c == 1:
        with audit.form("Theorem 4 as printed"):
            require_non_expansive(rho)
            audit.bound(2 * hint_term + 2 * beta * audit.diameter * (audit.diameter + deviation))
    with audit.form("On this run", is_a_priori=False):
        audit.bound(trace["steps"] @ errors / 2 + omega * (before - after).sum() / 2)


def _is_equal(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-14)


def _require_assumptions(audit: Audit, beta: float, omega: float) -> None:
    is_composite = audit.trace["proximal"].any() or audit.trace["mispredicted"].any()
    require(
        not (audit.is_entropic or is_composite),
        "Theorems 4 and 5 cover Euclidean steps without proximal terms",
    )
    require(omega >= beta * (1 - TOLERANCE), f"omega={omega:g} is below smoothness={beta:g}")
    norms, residuals = (
        compute_row_norms(audit.gradients),
        compute_row_norms(audit.stream.gradients(audit.path)),
    )
    tolerances = audit.tolerance * (norms + 1e-5 * beta * compute_row_norms(audit.path))
    require_each(
        residuals <= np.maximum(tolerances, audit.tolerance * norms.mean()),
        "Theorems 4 and 5 need the gradient to vanish at the comparator, which must be each "
        'round\'s unconstrained minimiser, as in certificate("minimisers"). It does not vanish',
    )
    space = Reals(audit.domain.dim)
    audit.require_smooth(beta, audit.stream, space, audit.trace["anchors"])
    known = None if audit.terms.is_black_box else audit.stream.smoothness(space)
    if known is None or known > beta * (1 + TOLERANCE):
        reason = f"the losses are not convex with smoothness={beta:g} on the whole space"
        audit.require_convex(0.0, norms**2 / (2 * beta), reason)
