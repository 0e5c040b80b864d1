"""The bounds of mirror descent: the thesis's Theorems 1 to 3, and those of the other step rules.

All follow from one inequality. A round's regret is at most the decrease of B(u_t, .) over the
step, divided by the step size, plus a stability term for the hint's error.
"""

import math
from contextlib import suppress
from functools import cached_property

import numpy as np

from regretless import steps
from regretless.analysis.certificates.audit import (
    TOLERANCE,
    AssumptionError,
    Audit,
    covers,
    prove,
    require,
    require_each,
    require_non_expansive,
)
from regretless.analysis.certificates.delayed_mirror import prove_delayed
from regretless.analysis.certificates.divergences import (
    compute_divergences,
    require_known_geometry,
    require_non_increasing,
)
from regretless.analysis.certificates.modified import prove_modified
from regretless.analysis.measures import get_smooth_part
from regretless.arrays import Array
from regretless.domains import Entropy
from regretless.learners.mirror import MirrorDescent


@prove.register
@covers(continued=True, delayed=True)
def _prove_mirror_descent(learner: MirrorDescent, audit: Audit) -> None:
    require_known_geometry(learner.geometry)
    if audit.is_delayed:
        prove_delayed(learner, audit)
    elif learner.anchor_step:
        prove_modified(learner, audit)
    elif type(rule := learner.step) is steps.Smooth:
        _DescentProof(learner, audit).state_convex_theorem(rule.smoothness)
    elif type(rule) is steps.StronglyConvex:
        _DescentProof(learner, audit).state_strongly_convex_theorem(rule)
    else:
        _DescentProof(learner, audit).state_standard_bounds()


class _DescentProof:
    """The quantities in the proofs for a run of mirror descent."""

    def __init__(self, learner: MirrorDescent, audit: Audit) -> None:
        self.learner, self.audit, self.trace = learner, audit, audit.trace
        self.geometry = learner.geometry
        self.steps, self.errors = self.trace["steps"], self.trace["errors"]
        self.final_step = audit.end.step.size()
        # Under entropy, a rule that uses the current error makes the learner FTRL, which lags.
        self.is_ftrl = learner.step.uses_current_error and audit.is_entropic
        self.anchor_steps = self.steps
        if learner.step.uses_current_error and not self.is_ftrl:
            self.anchor_steps = np.append(self.steps[1:], self.final_step)
        self.smooth_part = get_smooth_part(audit.stream, self.trace)
        is_split = self.smooth_part is not audit.stream
        self.is_composite = is_split or bool(self.trace["mispredicted"].any())
        self.is_dynamic = audit.path_length > 0 or learner.dynamics.moves
        self.stability_steps = self.steps if audit.has_hints else self.anchor_steps
        self.is_step_zero = self.stability_steps == 0
        self.penalty_error = float(self.trace["mispredicted"][~self.is_step_zero].sum())
        require_non_increasing(np.append(self.steps, self.anchor_steps[-1]))
        if self.is_composite:
            audit.constants["mispredicted penalty"] = self.penalty_error
        if is_split:
            probes = audit.actions + 1
            has_penalty = audit.stream.values(probes) != self.smooth_part.values(probes)
            is_proximal = self.trace["proximal"] > 0
            require_each(is_proximal | ~has_penalty, "only some steps were proximal")
        if self.is_ftrl:
            require(
                getattr(self.geometry, "stabilised", False)
                and not (self.is_composite or self.is_dynamic),
                "under entropy this step rule needs stabilisation and a fixed comparator",
            )

    @cached_property
    def initial_divergence(self) -> float:
        """B(u_1, y_0)."""
        return compute_divergences(self.audit, self.audit.path[:1], self.geometry.coordinates)[0]

    @cached_property
    def divergence_term(self) -> float:
        """The bound on the sum of the divergence's decreases, each over its step size."""
        audit, is_constant = self.audit, self.anchor_steps[0] == self.anchor_steps[-1]
        if isinstance(self.geometry, Entropy):
            return self.divide_by_last_step(self.bound_entropic_divergence(self.geometry))
        deviation = 0.0
        if self.is_dynamic:
            iterates = self.trace["after"], self.trace["anchors"][1:]
            deviations, constant = audit.measure_dynamics(
                self.learner.dynamics, self.learner.dynamics_round[0], iterates
            )
            require_non_expansive(constant)
            deviation = audit.constants["C'"] = deviations.sum()
        if is_constant and not deviation and not self.is_step_zero.any():
            return self.divide_by_last_step(self.initial_divergence)
        audit.constants["D"] = audit.diameter
        return self.divide_by_last_step(audit.diameter * (audit.diameter / 2 + deviation))

    def bound_entropic_divergence(self, geometry: Entropy) -> float:
        audit, first_step, last_step = self.audit, self.anchor_steps[0], self.anchor_steps[-1]
        require(not self.learner.dynamics.moves, "under entropy no bound covers dynamics")
        if share := geometry.share:
            require(share < 1, "share=1 discards all that was learned")
            length = audit.constants["C"] = np.abs(np.diff(audit.path, axis=0)).sum()
            log_range = -math.log(share * geometry.prior.min())
            return log_range * (1 + length / 2) - audit.rounds * math.log1p(-share)
        require(not audit.path_length, "under entropy a moving comparator needs Entropy(share=...)")
        require(
            geometry.stabilised or first_step == last_step,
            "entropy's divergence is unbounded, so decreasing steps need stabilisation",
        )
        # Stabilisation shrinks towards the prior, which is y_0 unless the run is a continuation.
        ratio = last_step / first_step if first_step else 0.0
        prior_divergence = compute_divergences(audit, audit.path[:1], geometry.log_prior)[0]
        return ratio * self.initial_divergence + (1 - ratio) * prior_divergence

    def divide_by_last_step(self, value: float) -> float:
        return value / self.anchor_steps[-1] if self.anchor_steps[-1] else 0.0

    def state_observed_form(self, name: str, stability_term: float) -> None:
        """State the bound with the observed divergences, which holds for any dynamics."""
        audit, is_active = self.audit, ~self.is_step_zero
        with audit.form(name, is_a_priori=False):
            require(not self.is_ftrl, "it is FTRL")
            before = compute_divergences(audit, audit.path, self.trace["before"])[is_active]
            after = compute_divergences(audit, audit.path, self.trace["after"])[is_active]
            shifts = (before[1:] - after[:-1]) / self.anchor_steps[is_active][:-1]
            divergence_term = self.divide_by_last_step(before.max(initial=0)) + shifts.sum()
            audit.bound(divergence_term + stability_term)

    def compute_stability_term(self, distances: Array | float) -> float:
        """Sum the stability terms without smoothness. `distances` bound each |x_t - u_t|."""
        audit = self.audit
        gradients = self.smooth_part.gradients(audit.actions)
        error_norms = audit.compute_dual_norms(gradients - self.trace["hint_gradients"])
        terms = self.stability_steps * error_norms**2 / 2
        if audit.domain.bounded:
            terms = np.minimum(terms, audit.diameter * error_norms)
        zero_step_terms = audit.compute_dual_norms(audit.gradients) * distances
        return float(np.where(self.is_step_zero, zero_step_terms, terms).sum()) + self.penalty_error

    def compute_smooth_stability_term(self, beta: float) -> float:
        """Check the smoothness `beta`, and sum the stability terms that it gives."""
        self.audit.require_smooth(beta, self.smooth_part, self.audit.domain, self.trace["anchors"])
        return float(self.steps @ self.errors) + self.penalty_error

    def state_observed_forms(self, beta: float | None = None) -> None:
        audit = self.audit
        name = "On this run" if beta is None else "Without smoothness, on this run"
        distances = audit.compute_norms(audit.actions - audit.path)
        self.state_observed_form(name, self.compute_stability_term(distances))
        if beta is not None:
            sigma = math.sqrt(self.errors.max())
            audit.constants.update({"beta": beta, "D'": self.errors.sum(), "sigma": sigma})
            with suppress(AssumptionError):
                self.state_observed_form("On this run", self.compute_smooth_stability_term(beta))

    def state_standard_bounds(self) -> None:
        audit = self.audit
        distances: Array | float = audit.compute_norms(audit.actions - audit.path)
        if audit.domain.bounded:
            distances = audit.diameter
        with audit.form(f"The {'composite ' * self.is_composite}mirror descent bound"):
            audit.require_bounded_gradients()
            audit.bound(self.divergence_term + self.compute_stability_term(distances))
        if type(rule := self.learner.step) is steps.InverseTime:
            with audit.form("The strongly convex descent bound"):
                self.require_static_euclidean()
                require(not audit.has_hints, "it is proved without hints")
                audit.require_convex(rule.convexity)
                audit.require_bounded_gradients()
                start_term = rule.convexity * rule.rounds[0] * self.initial_divergence
                audit.bound(start_term + self.compute_stability_term(distances))
        self.state_observed_forms()

    def state_convex_theorem(self, beta: float) -> None:
        audit, name = self.audit, f"Theorem {3 if self.is_dynamic else 1}"
        if isinstance(self.geometry, Entropy):
            name += " (fixed share)" if self.geometry.share else " (entropy)"
        name += " (composite)" * self.is_composite
        with audit.form(f"{name} sharpened"):
            audit.bound(self.compute_smooth_stability_term(beta) + self.divergence_term)
        if not (audit.is_entropic or audit.declined or audit.is_continued):
            with audit.form(f"{name} as printed"):
                factor = 4 + audit.diameter * (
                    audit.diameter + float(audit.constants.get("C'", 0.0))
                )
                printed_bound = self.errors.max() / beta + factor / self.final_step
                audit.bound(printed_bound + max(self.penalty_error, 0.0))
        self.state_observed_forms(beta)

    def require_static_euclidean(self) -> None:
        self.audit.require_fixed()
        require(
            not (self.audit.is_entropic or self.is_composite or self.is_dynamic),
            "it is proved for Euclidean steps, without dynamics or proximal terms",
        )

    def state_strongly_convex_theorem(self, rule: steps.StronglyConvex) -> None:
        audit, beta, alpha, errors = self.audit, rule.smoothness, rule.convexity, self.errors
        squared_sigma = audit.end.step.squared_sigma[0]
        log_growth = math.log(self.steps[0] / self.final_step)
        stability_term = squared_sigma / beta + 4 * squared_sigma / alpha * log_growth
        with audit.form("Theorem 2 sharpened"):
            self.require_static_euclidean()
            require(alpha <= beta, "a loss's convexity cannot exceed its smoothness")
            self.compute_smooth_stability_term(beta)
            audit.require_convex(alpha)
            require_each(
                errors <= squared_sigma * (1 + TOLERANCE),
                f"a hint's error reaches {errors.max() ** 0.5:.4g}, "
                f"above sigma={squared_sigma**0.5:g}",
            )
            audit.bound(self.initial_divergence / self.steps[0] + stability_term)
        if rule.has_fixed_sigma and not (audit.declined or audit.is_continued):
            with audit.form("Theorem 2 as printed"):
                audit.bound(beta * audit.diameter**2 + stability_term)
        self.state_observed_forms(beta)
