"""The bounds of the expert rules, and of Hedge over the paths of a graph."""

import math

import numpy as np

from regretless import losses, rules
from regretless.analysis.certificates.audit import (
    TOLERANCE,
    AssumptionError,
    Audit,
    covers,
    prove,
    require,
    require_each,
)
from regretless.analysis.certificates.divergences import compute_delayed_errors, sum_stability_terms
from regretless.analysis.optima.sets import dot_rows
from regretless.arrays import Array
from regretless.domains import Paths
from regretless.jit import call
from regretless.learners.experts import Experts
from regretless.learners.routing import Router
from regretless.state import clone

_HEDGE_RULES = rules.Hedge, rules.AdaHedge


@prove.register
@covers(continued=True, delayed=True)
def _prove_experts(learner: Experts, audit: Audit) -> None:
    rule, final_rule, name = learner.rule, audit.end.rule, type(learner.rule).__name__
    require(type(rule).__module__.startswith("regretless."), f"no bound is known here for {name}")
    awake = getattr(audit.replay.contexts, "values", None)
    require(awake is None or awake.all(), "some experts slept")
    require(
        not audit.is_delayed or type(rule) in _HEDGE_RULES,
        f"the bound of {name} assumes that each loss arrives at once",
    )
    with audit.form(f"{name}'s {'delayed ' * audit.is_delayed}bound"):
        if isinstance(rule, rules.FixedShare):
            audit.bound(_bound_fixed_share(rule, final_rule, audit))
        elif isinstance(rule, rules.SoftBayes):
            audit.bound(_bound_soft_bayes(rule, final_rule, audit))
        elif isinstance(rule, rules.Hedge):
            audit.bound(_bound_hedge(rule, final_rule, audit))
        else:
            audit.bound(audit.point @ bound_rule_regrets(rule, final_rule))


def bound_rule_regrets(initial: rules.Rule, final: rules.Rule) -> Array:
    """Bound the regret to each expert on the undelayed rounds between two states of a rule."""
    if isinstance(initial, rules.Hedge) and isinstance(final, rules.Hedge):
        gap_sum = final.gap_sum[0] - initial.gap_sum[0]
        return gap_sum + bound_hedge_divergences(initial, final.temperature[0])
    bounds = final.compute_regret_bounds()
    if bounds is None or initial.compute_regret_bounds() is None:
        raise AssumptionError(f"{type(final).__name__} has no bound with this prior and history")
    return bounds - getattr(initial, "regrets", 0.0) - getattr(initial, "corrections", 0.0)


def bound_hedge_divergences(initial: rules.Hedge, temperature: float) -> Array:
    """Return each expert's divergence term, from a state of Hedge to a final `temperature`."""
    return initial.compute_potential() - initial.regrets - temperature * initial.log_prior


def sum_hedge_gaps(temperatures: Array, errors: Array) -> float:
    """Bound the sum of Hedge's mixability gaps, given each round's errors in the losses."""
    rates = np.where(temperatures > 0, 1 / temperatures, 0.0)
    return sum_stability_terms(rates, np.ptp(errors, axis=1) / 2, 2.0)


def _bound_hedge(rule: rules.Hedge, final_rule: rules.Hedge, audit: Audit) -> float:
    point, temperature = audit.point, final_rule.temperature[0]
    gap_sum = final_rule.gap_sum[0] - rule.gap_sum[0]
    if audit.is_delayed:
        temperatures = np.zeros(audit.rounds)
        columns = audit.trace["hint_gradients"], audit.actions, audit.gradients
        call(_write_temperatures, clone(rule), *map(np.ascontiguousarray, columns), temperatures)
        temperatures = temperatures[audit.delivered_counts]
        errors = compute_delayed_errors(audit, np.ones(audit.rounds))
        temperature, gap_sum = temperatures[-1], sum_hedge_gaps(temperatures, errors)
    entropy = -point @ np.log(np.where(point > 0, point, 1.0))
    audit.constants |= {"KL": max(-point @ rule.log_prior - entropy, 0.0), "gaps": gap_sum}
    return gap_sum + point @ bound_hedge_divergences(rule, temperature) - temperature * entropy


def _write_temperatures(
    rule: rules.Hedge, hints: Array, weights: Array, gradients: Array, out: Array
) -> None:
    for t in range(len(out)):
        out[t] = rule.temperature[0]
        rule.update(out[:0], hints[t], weights[t], gradients[t])


def _bound_fixed_share(rule: rules.FixedShare, final_rule: rules.FixedShare, audit: Audit) -> float:
    share, rate = final_rule.get_share(), final_rule.rate[0]
    require(share < 1, "share=1 discards all that was learned")
    gap_sum = final_rule.gap_sum[0] - rule.gap_sum[0]
    length = np.abs(np.diff(audit.path, axis=0)).sum()
    audit.constants |= {"gaps": gap_sum, "C": length}
    if rate == 0:
        return gap_sum
    complexity = final_rule.compute_mixing_cost() - rule.compute_mixing_cost()
    complexity -= audit.path[-1] @ rule.log_prior
    if length:
        require(share > 0, "with share=0 it covers a fixed comparator, and this one moves")
        complexity -= length / 2 * math.log(share * rule.prior.min())
    log_ratios = rule.get_log_weights() - rule.log_prior
    start_term = -audit.path[0] @ log_ratios / rule.rate[0] if rule.rate[0] else 0.0
    return gap_sum + complexity / rate + start_term


def _bound_soft_bayes(rule: rules.SoftBayes, final_rule: rules.SoftBayes, audit: Audit) -> float:
    point, count = audit.point, len(rule.prior)
    regrets = dot_rows(audit.gradients, audit.actions)[:, None] - audit.gradients
    require_each(
        regrets.min(axis=1) >= -1 - TOLERANCE,
        "an expert's linearised loss exceeds the mixture's by more than 1",
    )
    if count == 1:
        return 0.0
    if type(audit.stream) is losses.LogWealth:
        bound = final_rule.compute_log_wealth_bound(rule)
        require(bound is not None, "experts were added or removed")
        return float(bound or 0.0)
    times = rule.rounds[0] + np.arange(1, audit.rounds + 2)
    rates = np.sqrt(math.log(count) / (2 * count * times))
    divergences = -rule.log_prior / rates[-1] - np.log1p(rule.relative_changes) / rates[0]
    return float(point @ (divergences + (rates / (2 * (1 - rates)))[:-1] @ regrets**2))


@prove.register
@covers(continued=True)
def _prove_router(learner: Router, audit: Audit) -> None:
    with audit.form("Hedge's bound over paths"):
        paths, temperature = clone(learner.domain), learner.temperature[0]
        gap_sum = audit.end.gap_sum[0] - learner.gap_sum[0]
        start_term = learner.costs @ audit.point
        if audit.is_continued:
            soft_minimum = np.zeros(1)
            call(_write_soft_minimum, paths, learner.costs, temperature, soft_minimum)
            start_term -= soft_minimum[0] + temperature * paths.log_count
        audit.constants |= {"log paths": paths.log_count, "mixability gaps": gap_sum}
        audit.bound(start_term + audit.end.temperature[0] * paths.log_count + gap_sum)


def _write_soft_minimum(paths: Paths, costs: Array, temperature: float, out: Array) -> None:
    out[0] = paths.soft_minimum(costs, temperature)
