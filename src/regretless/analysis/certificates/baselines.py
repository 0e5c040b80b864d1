"""The bounds of MetaGrad, the perturbed leader, Frank-Wolfe, DoG and the primal-dual learner."""

import math

import numpy as np

from regretless.analysis.certificates.audit import (
    TOLERANCE,
    Audit,
    covers,
    prove,
    require,
    require_each,
)
from regretless.analysis.certificates.divergences import require_non_increasing, sum_stability_terms
from regretless.analysis.optima.sets import compute_row_norms, dot_rows
from regretless.learners.dog import DoG
from regretless.learners.frank_wolfe import OnlineFrankWolfe
from regretless.learners.metagrad import MetaGrad
from regretless.learners.perturbed_leader import FTPL
from regretless.learners.primal_dual import PrimalDual


def _require_lipschitz(audit: Audit, lipschitz: float) -> None:
    norms = compute_row_norms(audit.gradients)
    reason = f"a gradient's norm reaches {norms.max():.4g}, above lipschitz={lipschitz:g}"
    require_each(norms <= lipschitz * (1 + TOLERANCE), reason)
    audit.constants |= {"D": audit.diameter, "G": lipschitz}


@prove.register
def _prove_metagrad(learner: MetaGrad, audit: Audit) -> None:
    with audit.form("MetaGrad's bound"):
        _require_lipschitz(audit, learner.lipschitz)
        audit.assume("the iterative projections in the learned norm converged")
        diameter, rates = audit.diameter or 1.0, learner.rates
        variance = (dot_rows(audit.gradients, audit.actions - audit.point) ** 2).sum()
        spectrum = np.maximum(np.linalg.eigvalsh(audit.gradients.T @ audit.gradients), 0.0)
        complexities = np.log1p(np.outer(2 * (rates * diameter) ** 2, spectrum))
        complexities = complexities.sum(axis=1) / 2 - learner.log_weights
        complexities += math.dist(audit.point, audit.actions[0]) ** 2 / (2 * diameter**2)
        audit.constants["V"] = variance
        audit.bound((rates * variance + complexities / rates).min())


@prove.register
def _prove_perturbed_leader(learner: FTPL, audit: Audit) -> None:
    with audit.form("The perturbed leader's bound"):
        audit.require_fixed()
        require(audit.terms.is_isotropic and not audit.terms.curvature, "it covers linear losses")
        widths = learner.scale * np.sqrt(np.arange(1, audit.rounds + 1))
        probabilities = np.minimum(np.abs(audit.gradients).sum(axis=1) / widths, 1.0)
        stability_term = audit.diameter * compute_row_norms(audit.gradients) @ probabilities
        audit.in_expectation = True
        audit.assume("the losses and the comparator do not depend on the learner's seed")
        audit.bound(stability_term + math.sqrt(learner.dim) * audit.diameter * widths[-1] / 2)


@prove.register
def _prove_frank_wolfe(learner: OnlineFrankWolfe, audit: Audit) -> None:
    with audit.form("Online Frank-Wolfe's bound"):
        audit.require_fixed()
        horizon = learner.horizon
        require(audit.rounds <= horizon, f"the run went past the horizon of {horizon} rounds")
        _require_lipschitz(audit, learner.lipschitz)
        audit.bound(8 * audit.diameter * learner.lipschitz * horizon**0.75)


@prove.register
@covers(continued=True)
def _prove_dog(learner: DoG, audit: Audit) -> None:
    with audit.form("The descent bound at DoG's steps"):
        diameter, norms = audit.diameter, compute_row_norms(audit.gradients)
        distances = np.maximum(
            compute_row_norms(audit.actions - learner.origin), learner.max_distance[0]
        )
        roots = np.sqrt(learner.squared_norm_sum[0] + np.cumsum(norms**2))
        inverse_steps = roots / np.maximum.accumulate(distances)
        increases = np.maximum(np.diff(inverse_steps, prepend=0.0), 0.0).sum()
        divergence_term = diameter * (diameter / 2 + audit.path_length) * increases
        audit.bound(divergence_term + sum_stability_terms(1 / inverse_steps, norms, diameter))


@prove.register
@covers(continued=True)
def _prove_primal_dual(learner: PrimalDual, audit: Audit) -> None:
    with audit.form("The primal-dual bound"):
        diameter, steps = audit.diameter, audit.trace["steps"]
        require_non_increasing(steps)
        excesses = learner.compute_excesses(audit.path, audit.replay.contexts)
        tolerances = TOLERANCE * diameter * compute_row_norms(learner.matrix)
        require_each((excesses <= tolerances).all(axis=1), "the comparator violates a constraint")
        error_norms = compute_row_norms(audit.gradients - audit.trace["hint_gradients"])
        audit.constants |= {"D": diameter, "V": error_norms @ error_norms}
        divergence = diameter * (diameter / 2 + audit.path_length)
        dual_term = learner.multipliers @ learner.multipliers * steps[0] * learner.coupling / 2
        divergence_term = divergence / steps[-1] if steps[-1] else 0.0
        audit.bound(dual_term + divergence_term + sum_stability_terms(steps, error_norms, diameter))
