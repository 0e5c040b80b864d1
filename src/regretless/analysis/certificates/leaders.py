"""The bounds of FTRL, optimistic AdaFTRL and optimistic follow-the-leader."""

import math

import numpy as np

from regretless import steps
from regretless.analysis.certificates.audit import TOLERANCE, Audit, covers, prove, require
from regretless.analysis.certificates.divergences import (
    compute_delayed_errors,
    compute_divergences,
    require_known_geometry,
    require_non_increasing,
    sum_stability_terms,
)
from regretless.analysis.expected import compute_nu_term
from regretless.learners.ftl import OptimisticFTL
from regretless.learners.ftrl import FTRL


@prove.register
@covers(continued=True, delayed=True)
def _prove_ftrl(learner: FTRL, audit: Audit) -> None:
    require_known_geometry(learner.geometry)
    step_sizes, rule = audit.trace["steps"], learner.step
    require_non_increasing(step_sizes)
    audit.require_bounded_gradients()
    differences = audit.gradients - audit.trace["hint_gradients"]
    if audit.is_delayed:
        differences = compute_delayed_errors(audit, step_sizes > 0)
    errors = audit.compute_dual_norms(differences) ** 2
    # The step is zero until the first non-zero gradient has arrived.
    is_zero, diameter = step_sizes == 0, audit.diameter if audit.domain.bounded else np.inf
    arrived = audit.delivered_counts[is_zero].max(initial=0)
    has_moved = (learner.gradient_sum.any() and is_zero[0]) or audit.gradients[:arrived].any()
    require(not has_moved or diameter == 0, "the step size stayed at zero")
    divergence = compute_divergences(audit, audit.point[None], learner.geometry.coordinates)[0]
    divergence_term = divergence / step_sizes[-1] if step_sizes[-1] else 0.0
    divergence_term += _compute_start_term(learner, audit)
    audit.constants |= {"V": errors.sum(), "max v": errors.max()}

    has_closed_form = type(rule) is steps.SelfTuned and not (audit.is_continued or audit.is_delayed)
    if has_closed_form and isinstance(rule, steps.SelfTuned):
        with audit.form("The AdaFTRL bound"):
            require(
                rule.diameter >= audit.diameter * (1 - TOLERANCE)
                and rule.max_divergence >= divergence * (1 - TOLERANCE),
                "the step rule understates the size of the domain",
            )
            audit.constants["D"] = rule.diameter
            if rule.has_fixed_nu:
                nu = audit.constants["nu"] = rule.nu[0]
                nu_term = compute_nu_term(nu, 2 * rule.max_divergence * errors.max())
                audit.bound(3 * math.sqrt(rule.max_divergence * errors.sum()) + nu_term)
            else:
                audit.bound(rule.compute_regret_bound(errors))

    name = "The delayed FTRL bound" if audit.is_delayed else "FTRL's bound"
    with audit.form(name + " on this run" * has_closed_form, is_a_priori=not has_closed_form):
        audit.bound(divergence_term + sum_stability_terms(step_sizes, np.sqrt(errors), diameter))
    with audit.form("With the negative term, on this run", is_a_priori=False):
        require(not is_zero.any(), "the first step is zero")
        movements = audit.compute_norms(np.diff(audit.actions, axis=0)) ** 2
        negative_term = (movements / (4 * step_sizes[:-1])).sum()
        audit.bound(divergence_term + step_sizes @ errors - negative_term)


def _compute_start_term(learner: FTRL, audit: Audit) -> float:
    """Return <G, u> - min of (<G, x> + B(x) / step), for the gradient sum G before the run."""
    step, gradient_sum, geometry = learner.step.size(), learner.gradient_sum, learner.geometry
    if not (step and gradient_sum.any()):
        return 0.0
    if audit.is_entropic:
        minimum = -np.logaddexp.reduce(geometry.coordinates - step * gradient_sum) / step
        return float(gradient_sum @ audit.point - minimum)
    leader = audit.domain.project(geometry.point - step * gradient_sum)
    divergence = compute_divergences(audit, leader[None], geometry.coordinates)[0]
    return float(gradient_sum @ (audit.point - leader) - divergence / step)


@prove.register
@covers(continued=True)
def _prove_optimistic_ftl(learner: OptimisticFTL, audit: Audit) -> None:
    with audit.form("The strongly convex FTL bound"):
        point, mu, count = audit.point, learner.convexity, learner.update_count[0]
        audit.require_convex(mu)
        audit.require_bounded_gradients()
        errors = audit.trace["errors"]
        audit.constants |= {"mu": mu, "V": errors.sum()}
        # The comparator's excess surrogate loss on the earlier rounds.
        center = learner.minimiser_sum / max(count, 1)
        excess = (
            math.dist(point, center) ** 2 - math.dist(audit.domain.project(center), center) ** 2
        )
        times = count + np.arange(1, audit.rounds + 1)
        audit.bound(mu * count * excess / 2 + (errors / times).sum() / (2 * mu))
