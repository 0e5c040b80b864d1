"""The bound of `Auto`: that of its fallback learner, plus the budget for losing more."""

import numpy as np

from regretless.analysis.certificates.audit import (
    Audit,
    covers,
    prove,
    require,
    require_non_expansive,
)
from regretless.analysis.certificates.coin_betting import (
    bound_coin_betting,
    require_bounded_distances,
)
from regretless.analysis.certificates.delayed_mirror import bound_delayed_descent
from regretless.analysis.certificates.divergences import sum_stability_terms
from regretless.analysis.certificates.experts import (
    bound_hedge_divergences,
    bound_rule_regrets,
    sum_hedge_gaps,
)
from regretless.analysis.optima.sets import compute_row_norms, dot_rows
from regretless.arrays import Array
from regretless.jit import call
from regretless.learners.auto import Auto
from regretless.learners.auto.fallback import STEP_SCALES, Fallback, OptimisticEnsemble
from regretless.learners.auto.learner import RESTARTED
from regretless.learners.coin_betting import CoinBetting
from regretless.state import clone
from regretless.vectors import add, copy


@prove.register
@covers(continued=True, delayed=True)
def _prove_auto(learner: Auto, audit: Audit) -> None:
    fallback_actions = np.ascontiguousarray(audit.trace["fallback_tickets"][:, : learner.dim])
    audit.require_convex(points=fallback_actions)
    excesses = audit.losses - audit.stream.values(fallback_actions)
    gradients = audit.stream.gradients(fallback_actions)
    require(np.isfinite(excesses.sum() + gradients.sum()), "a member's loss is not finite")
    if isinstance(learner.fallback, OptimisticEnsemble):
        _prove_bounded(learner.fallback, audit, gradients, excesses)
    else:
        _prove_unbounded(learner, audit, gradients, excesses)


def _bound_excess(initial: Fallback, audit: Audit, excesses: Array) -> float:
    """Bound the learner's total loss minus its fallback's."""
    allowance = audit.end.fallback.compute_allowance(audit.end.scales.max_distance[0])
    rounds_in_flight = (np.arange(audit.rounds) - audit.delivered_counts).max() + 1
    overshoot = rounds_in_flight * max(excesses.max(), 0.0)
    return max(allowance + overshoot - initial.excess_loss[0], 0.0)


def _prove_bounded(
    ensemble: OptimisticEnsemble, audit: Audit, gradients: Array, excesses: Array
) -> None:
    tickets, d, diameter = audit.trace["fallback_tickets"], ensemble.dim, audit.diameter
    hints, unit_steps = tickets[:, d : 2 * d], tickets[:, 3 * d]
    error_norms, excess_term = (
        compute_row_norms(gradients - hints),
        _bound_excess(ensemble, audit, excesses),
    )
    audit.constants |= {"D": diameter, "V": error_norms @ error_norms, "path": audit.path_length}
    _, predicted_losses, actions = (columns.T for columns in ensemble.split_ticket(tickets.T))
    actions = actions.reshape(audit.rounds, -1, d)

    if audit.is_delayed:
        member_losses, temperatures = dot_rows(actions, gradients[:, None]), tickets[:, 3 * d + 1]
        errors = audit.sum_pending(member_losses) + member_losses - predicted_losses
        rule_terms = bound_hedge_divergences(ensemble.rule, temperatures[-1])
        rule_terms += sum_hedge_gaps(temperatures, errors)
        variances = ensemble.squared_error_sum[0] + np.append(0, np.cumsum(error_norms**2)[:-1])
        anchor_steps = np.where(variances > 0, diameter / np.sqrt(variances), 0.0)
        hint_moves = unit_steps * compute_row_norms(hints)
        with audit.form("Auto's delayed bound"):
            bounds = [
                term + bound_delayed_descent(audit, gradients, c * anchor_steps, c * hint_moves)
                for c, term in zip(STEP_SCALES, rule_terms)
            ]
            audit.bound(excess_term + min(bounds))
        return

    rule_terms = bound_rule_regrets(ensemble.rule, audit.end.fallback.rule)

    def bound_member(i: int, deviation: float) -> float:
        steps = STEP_SCALES[i % len(STEP_SCALES)] * unit_steps
        divergence_term = diameter * (diameter / 2 + deviation) / steps[-1] if steps[-1] else 0.0
        return rule_terms[i] + divergence_term + sum_stability_terms(steps, error_norms, diameter)

    with audit.form("Auto's bound"):
        bounds = [bound_member(i, audit.path_length) for i in range(len(STEP_SCALES))]
        audit.bound(excess_term + min(bounds))
    if ensemble.dynamics.moves:
        with audit.form("Auto's bound with the dynamics"):
            deviation = _measure_deviation(ensemble, audit, gradients)
            audit.constants["C'"] = deviation
            members = range(len(STEP_SCALES), len(rule_terms))
            audit.bound(excess_term + min(bound_member(i, deviation) for i in members))


def _measure_deviation(ensemble: OptimisticEnsemble, audit: Audit, gradients: Array) -> float:
    """Check that the dynamics are non-expansive, and sum the comparator's deviations from them."""
    dynamics, first_round = ensemble.dynamics, ensemble.dynamics_round[0]
    if dynamics.learns or dynamics.lipschitz() is not None:
        deviations, constant = audit.measure_dynamics(dynamics, first_round)
        require_non_expansive(constant)
        return float(deviations.sum())
    anchors = ensemble.anchors.reshape(-1, ensemble.dim)[len(STEP_SCALES) :].copy()
    before, after = np.zeros((2, len(anchors), *audit.path.shape))
    steps = np.outer(audit.trace["fallback_tickets"][:, 3 * ensemble.dim], STEP_SCALES)
    call(_write_anchors, clone(ensemble), anchors, steps, gradients, before, after)
    for iterates in zip(before, after[:, :-1]):
        deviations, constant = audit.measure_dynamics(dynamics, first_round, iterates)
        require_non_expansive(constant)
    return float(deviations.sum())


def _write_anchors(
    ensemble: OptimisticEnsemble,
    anchors: Array,
    steps: Array,
    gradients: Array,
    before: Array,
    after: Array,
) -> None:
    """Write the anchors of the members with dynamics, before and after each application."""
    for t in range(len(gradients)):
        for i in range(len(anchors)):
            add(anchors[i], -steps[t, i], gradients[t])
            ensemble.domain.project_into(anchors[i])
            copy(anchors[i], before[i, t])
            ensemble.dynamics.move(ensemble.dynamics_round[0] + t, anchors[i])
            ensemble.domain.project_into(anchors[i])
            copy(anchors[i], after[i, t])


def _prove_unbounded(learner: Auto, audit: Audit, gradients: Array, excesses: Array) -> None:
    initial, final, fallback = (
        learner.pool.static_learner,
        audit.end.pool.static_learner,
        learner.fallback,
    )
    assert isinstance(initial, CoinBetting)
    with audit.form("Auto's bound through coin betting"):
        require(not audit.is_delayed, "on an unbounded domain, each loss must arrive at once")
        point, first = audit.point, 0
        if len(restarts := np.flatnonzero(audit.trace["status"] == RESTARTED)):
            first = restarts[-1]
            initial, fallback = CoinBetting(audit.domain), Fallback(audit.domain)
        trace = final.trace(audit.trace["static_tickets"][first:])
        audit.require_bounded_gradients()
        audit.require_bounded_gradients(gradients[first:])
        distances = compute_row_norms(audit.actions - point)
        require_bounded_distances(audit, final, distances)
        require_bounded_distances(audit, final, audit.end.scales.max_distance / 4)
        warm_up_term = distances[:first] @ compute_row_norms(audit.gradients[:first])
        betting_term = bound_coin_betting(audit, initial, final, trace, gradients[first:])
        audit.constants["unit"] = final.stake[0]
        audit.bound(warm_up_term + betting_term + _bound_excess(fallback, audit, excesses[first:]))
