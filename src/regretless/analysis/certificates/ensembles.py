"""The bounds of Ader (Zhang, Lu and Zhou, 2018) and Sword++ (Zhao et al., 2024)."""

import math

import numpy as np

from regretless.analysis.certificates.audit import (
    TOLERANCE,
    Audit,
    covers,
    prove,
    require,
    require_each,
    require_non_expansive,
)
from regretless.analysis.certificates.experts import bound_rule_regrets
from regretless.analysis.optima.sets import compute_row_norms, dot_rows, project_rows
from regretless.arrays import Array
from regretless.learners.ader import Ader
from regretless.learners.mirror import MirrorDescent
from regretless.learners.sword import SwordPP


@prove.register
@covers(continued=True)
def _prove_ader(learner: Ader, audit: Audit) -> None:
    with audit.form(f"Ader's bound ({learner.variant})"):
        require(not audit.has_hints, "it is proved for members that take no hints")
        actions = np.moveaxis(audit.trace["members"], 1, 0)
        if learner.shared_gradient:
            gradients = np.broadcast_to(audit.gradients, actions.shape)
            member_losses = dot_rows(actions, audit.gradients)
        else:
            gradients = np.array([audit.stream.gradients(points) for points in actions])
            member_losses = np.array([audit.stream.values(points) for points in actions])
            _require_convex_at_members(audit, actions, member_losses)
        deviation = audit.path_length
        if learner.variant == "dynamics":
            members = zip(learner.members, actions, gradients)
            deviation = max(_measure_deviation(audit, *member) for member in members)
        audit.constants |= {"D": audit.diameter, "path": deviation}
        if audit.is_continued:
            steps = np.array([member.step.size() for member in learner.members])
            bounds = audit.diameter * (audit.diameter / 2 + deviation) / steps
            bounds += steps * (gradients**2).sum(axis=(1, 2)) / 2
            audit.bound((bounds + bound_rule_regrets(learner.rule, audit.end.rule)).min())
        else:
            _require_ader_constants(learner, audit, gradients, member_losses)
            audit.bound(_compute_ader_bound(learner, audit.diameter or 1.0, deviation))


def _require_ader_constants(
    learner: Ader, audit: Audit, gradients: Array, member_losses: Array
) -> None:
    horizon, lipschitz, width = learner.horizon, learner.lipschitz, learner.width
    require(audit.rounds <= horizon, f"the run went past the horizon of {horizon} rounds")
    norms, ranges = compute_row_norms(gradients).max(axis=0), np.ptp(member_losses, axis=0)
    reason = f"a gradient's norm reaches {norms.max():.4g}, above lipschitz={lipschitz:g}"
    require_each(norms <= lipschitz * (1 + TOLERANCE), reason)
    reason = f"the members' losses differ by {ranges.max():.4g}, more than width={width:g}"
    require_each(ranges <= width * (1 + TOLERANCE), reason)
    audit.constants |= {"G": lipschitz, "W": width}


def _compute_ader_bound(learner: Ader, diameter: float, deviation: float) -> float:
    if learner.variant == "dynamics":
        ratio, factor = 1 + 2 * deviation / diameter, 1.5
    else:
        ratio, factor = 1 + 4 * deviation / (7 * diameter), 0.75 * math.sqrt(14)
    descent_term = factor * learner.lipschitz * diameter * math.sqrt(learner.horizon * ratio)
    rank = math.floor(math.log2(ratio) / 2) + 1
    hedge_term = learner.width * math.sqrt(2 * learner.horizon) * (1 + 2 * math.log(rank + 1)) / 4
    return descent_term + hedge_term


def _require_convex_at_members(audit: Audit, actions: Array, member_losses: Array) -> None:
    """Check the two uses of convexity: at each member's action, and in Jensen's inequality."""
    for points in actions:
        audit.require_convex(points=points)
    if audit.terms.is_black_box:
        upper_losses = member_losses + audit.tolerance * np.abs(member_losses).max(axis=0)
        mean_losses = dot_rows(audit.trace["weights"], upper_losses.T)
        require_each(mean_losses >= audit.losses, "the losses are not convex")


def _measure_deviation(
    audit: Audit, member: MirrorDescent, actions: Array, gradients: Array
) -> float:
    stepped = project_rows(audit.domain, actions - member.step.size() * gradients)
    deviations, constant = audit.measure_dynamics(
        member.dynamics, member.dynamics_round[0], (stepped, actions[1:])
    )
    require_non_expansive(constant)
    return float(deviations.sum())


@prove.register
@covers(continued=True)
def _prove_sword(learner: SwordPP, audit: Audit) -> None:
    """A member's negative stability terms pay for its movement penalty, if its step is small."""
    diameter, cost = audit.diameter, learner.movement_cost
    variation = ((audit.gradients - audit.trace["hint_gradients"]) ** 2).sum()
    audit.constants |= {"D": diameter, "V": variation, "path": audit.path_length}
    steps = np.array([member.step.size() for member in learner.members])
    # The share of the negative term that the penalty leaves for the hint's error.
    shares = 1 - 2 * cost * steps / (1 - 2 * cost * steps)
    with audit.form("Sword++'s bound"):
        is_usable = shares > TOLERANCE
        require(is_usable.any(), "every step size equals its limit; raise horizon or lipschitz")
        bounds = diameter * (diameter / 2 + audit.path_length) / steps
        bounds += steps * variation / (2 * shares) + cost * diameter**2 * audit.is_continued
        bounds += bound_rule_regrets(learner.rule, audit.end.rule)
        audit.bound(bounds[is_usable].min())
