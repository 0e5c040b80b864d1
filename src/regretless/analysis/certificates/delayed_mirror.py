"""The bounds of mirror descent under delayed feedback."""

import numpy as np

from regretless.analysis.certificates.audit import Audit, require
from regretless.analysis.certificates.divergences import (
    compute_delayed_errors,
    compute_divergences,
    require_non_increasing,
    sum_stability_terms,
)
from regretless.analysis.optima.sets import compute_row_norms
from regretless.arrays import Array
from regretless.domains import Entropy
from regretless.jit import call
from regretless.learners.mirror import MirrorDescent
from regretless.state import clone
from regretless.steps import Step
from regretless.steps.schedules import AT_ANCHOR, NO_ERROR


def prove_delayed(learner: MirrorDescent, audit: Audit) -> None:
    """State the bound of a run whose losses arrived late."""
    require(
        not (learner.anchor_step or learner.dynamics.moves or learner.last_penalty.any())
        and audit.stream.split()[1] is None
        and not audit.trace["mispredicted"].any(),
        "under delay, no bound covers dynamics, proximal terms or a constant anchor step",
    )
    steps = _compute_steps(learner.step, audit)
    require_non_increasing(steps)
    action_steps = steps[audit.delivered_counts]
    with audit.form("The delayed mirror descent bound"):
        if isinstance(learner.geometry, Entropy):
            audit.bound(_bound_entropic_descent(learner.geometry, audit, steps))
            return
        hint_sums = audit.trace["hint_gradients"] + audit.sum_pending(audit.trace["pending_hints"])
        anchor_steps = steps[1:] if learner.step.uses_current_error else steps[:-1]
        hint_moves = action_steps * compute_row_norms(hint_sums)
        audit.bound(bound_delayed_descent(audit, audit.gradients, anchor_steps, hint_moves))


def bound_delayed_descent(audit: Audit, gradients: Array, steps: Array, hint_moves: Array) -> float:
    """Bound the linearised regret of delayed, projected gradient descent.

    It is the regret of the anchors at which the gradients were applied, plus each gradient's norm
    times the distance from its action to that anchor.

    Args:
        audit: The run.
        gradients: The gradient of each round.
        steps: The step size with which each gradient was applied.
        hint_moves: A bound on each action's distance from the anchor at its decision.
    """
    diameter, norms = audit.diameter, compute_row_norms(gradients)
    drifts = np.minimum(hint_moves + audit.sum_pending(steps * norms), diameter)
    divergence = diameter * (diameter / 2 + audit.path_length)
    audit.constants |= {"D": diameter, "path": audit.path_length}
    divergence_term = divergence / steps[-1] if steps[-1] else 0.0
    return float(divergence_term + sum_stability_terms(steps, norms, diameter) + norms @ drifts)


def _bound_entropic_descent(geometry: Entropy, audit: Audit, steps: Array) -> float:
    """With stabilisation or a constant step, entropic mirror descent is FTRL."""
    require(
        not geometry.share and (geometry.stabilised or steps[0] == steps[-1]) and steps[0] > 0,
        "under delay, entropy needs stabilisation, share=0 and a positive first step",
    )
    action_steps = steps[audit.delivered_counts]
    errors = compute_delayed_errors(audit, action_steps > 0)
    initial, prior = compute_divergences(
        audit, audit.point, np.array([geometry.coordinates, geometry.log_prior])
    )
    divergence_term = (initial - prior) / steps[0] + prior / action_steps[-1]
    return divergence_term + sum_stability_terms(action_steps, np.ptp(errors, axis=1) / 2, 2.0)


def _compute_steps(rule: Step, audit: Audit) -> Array:
    """Return the step size after 0, 1, 2, ... of the run's losses had arrived."""
    errors = np.zeros(audit.rounds)
    if rule.error_point != NO_ERROR:
        points = audit.trace["anchors"] if rule.error_point == AT_ANCHOR else audit.actions
        differences = audit.stream.gradients(points) - audit.trace["hint_gradients"]
        errors = audit.compute_dual_norms(differences) ** 2
    steps = np.zeros(audit.rounds + 1)
    call(_write_steps, clone(rule), errors, steps)
    return steps


def _write_steps(rule: Step, errors: Array, steps: Array) -> None:
    steps[0] = rule.size()
    for t in range(len(errors)):
        rule.observe(errors[t])
        steps[t + 1] = rule.size()
