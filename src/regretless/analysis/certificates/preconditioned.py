"""The bounds of AdaGrad and the Online Newton Step."""

import numpy as np

from regretless.analysis.certificates.audit import Audit, covers, prove
from regretless.analysis.optima.sets import dot_rows
from regretless.arrays import Array
from regretless.domains import Box, Reals
from regretless.jit import call
from regretless.learners.adagrad import AdaGrad
from regretless.learners.newton import ONS, add_to_inverse
from regretless.matrices import multiply_vector
from regretless.vectors import dot

_PROJECTION_ASSUMPTION = "the iterative projections in the learned norm converged"


@prove.register
@covers(continued=True)
def _prove_adagrad(learner: AdaGrad, audit: Audit) -> None:
    gradients, hints, scale = audit.gradients, audit.trace["hint_gradients"], learner.scale
    # A coordinate ignores its hint until it has had a non-zero gradient.
    has_started = np.cumsum(np.vstack([learner.squared_errors, gradients**2]), axis=0)[:-1] > 0
    errors = np.abs(gradients - has_started * hints)
    roots = np.sqrt(np.cumsum(np.vstack([learner.squared_errors, errors**2]), axis=0))
    with audit.form("AdaGrad's bound"):
        widths = np.full(learner.dim, audit.diameter)
        if type(audit.domain) is Box:
            widths = audit.domain.upper - audit.domain.lower
        if not learner.is_separable:
            audit.assume(_PROJECTION_ASSUMPTION)
        # With hints the action's step lags the anchor's by one round.
        divisors = roots[:-1] if audit.has_hints else roots[1:]
        stability_terms = np.fmin(scale * errors**2 / (2 * divisors), widths * errors)
        path_lengths = np.abs(np.diff(audit.path, axis=0)).sum(axis=0)
        audit.constants |= {"R": widths.max(), "sum of roots": roots[-1].sum()}
        divergence_term = roots[-1] @ (widths * (widths / 2 + path_lengths)) / scale
        audit.bound(divergence_term + stability_terms.sum())


@prove.register
@covers(continued=True)
def _prove_ons(learner: ONS, audit: Audit) -> None:
    gamma, gradients = learner.gamma, audit.gradients
    with audit.form("The Online Newton Step's bound"):
        offset = audit.point - learner.anchor
        curvature = 2 * gamma if audit.has_hints else gamma
        audit.require_convex(
            margins=curvature / 2 * dot_rows(gradients, audit.point - audit.actions) ** 2,
            reason=f"the losses are not exp-concave enough for gamma={gamma:g}; lower it",
        )
        audit.require_bounded_gradients()
        if type(audit.domain) is not Reals:
            audit.assume(_PROJECTION_ASSUMPTION)
        hints = audit.trace["hint_gradients"]
        vectors = np.stack([gradients, hints, gradients - hints], axis=1)
        norms = np.zeros((audit.rounds, 3))
        call(_write_local_norms, learner.inverse.copy(), vectors, np.zeros(learner.dim), norms)
        gradient_norms, hint_norms, error_norms = norms.T
        stability = audit.constants["log det"] = np.log1p(gradient_norms).sum()
        if audit.has_hints:
            stability = error_norms.sum() + np.maximum(2 * gradient_norms - 1, 0) @ hint_norms
        distance = offset @ learner.norm.matrix @ offset + learner.norm.ridge * offset @ offset
        audit.bound(gamma * distance / 2 + stability / (2 * gamma))


def _write_local_norms(inverse: Array, vectors: Array, scratch: Array, out: Array) -> None:
    """Write v' A^-1 v for each round's vectors, where A sums the earlier rounds' gradients."""
    for t in range(len(vectors)):
        for i in range(vectors.shape[1]):
            multiply_vector(inverse, vectors[t, i], scratch)
            out[t, i] = max(dot(scratch, vectors[t, i]), 0.0)
        add_to_inverse(inverse, 1.0, vectors[t, 0], scratch)
