"""Rules with a learning rate for each expert: ML-Poly and Bernstein online aggregation."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array
from regretless.jit import elementwise, noinline
from regretless.rules.base import Rule, mask_sleeping_experts
from regretless.state import register
from regretless.state.fields import Floats
from regretless.vectors import add, clip, divide_or_zero, exp_nonpositive, fill, find_max

# The proof of BOA's bound needs these limits on the prior, and on the growth of the largest
# squared error in an ordinary round.
_MAX_BOA_PRIOR, _MAX_ERROR_GROWTH = 0.6, 1.1


@register(
    "rules.second_order",
    regrets=Floats("len(prior)"),
    squared_errors=Floats("len(prior)"),
    max_squared_error=Floats(1),
)
class SecondOrderRule(Rule):
    """A rule whose rates depend on the squared errors of the predicted regrets.

    Attributes:
        squared_errors: The sum of those errors for each expert.
        max_squared_error: The largest single one, over all experts and rounds.
    """

    expert_statistics: tuple[str, ...] = ("regrets", "squared_errors")
    regrets: Array
    squared_errors: Array
    is_shift_invariant = False

    def __init__(self, prior: ArrayLike) -> None:
        super().__init__(prior)
        self.max_squared_error = np.zeros(1)

    def write_round_errors(self) -> float:
        """Write the round's squared errors into `scratch`, and return the largest."""
        return _write_squared_errors(self.round_regrets, self.predicted_regrets, self.scratch)


@elementwise
def _write_squared_errors(regrets: Array, predicted: Array, out: Array) -> float:
    for i in range(len(out)):
        out[i] = (regrets[i] - predicted[i]) * (regrets[i] - predicted[i])
    return find_max(out)


@elementwise
def _write_polynomial_weights(
    regrets: Array,
    predicted: Array,
    squared_errors: Array,
    prior: Array,
    regulariser: float,
    unit: float,
    out: Array,
) -> None:
    for i in range(len(out)):
        regret = clip(regrets[i] + predicted[i], 0.0, math.inf)
        out[i] = prior[i] * unit * regret / (regulariser + squared_errors[i])


@register("rules.ml_poly", potential_offset=Floats(1))
class MLPoly(SecondOrderRule):
    """Weights proportional to prior * max(R, 0) / (B + V) (Gaillard, Stoltz and van Erven, 2014).

    R is an expert's regret, V the sum of the squared errors in predicting it, and B the largest
    squared error of any expert. The rule is scale-free, and regret is O(sqrt(n V log T)).
    """

    def __init__(self, prior: ArrayLike) -> None:
        super().__init__(prior)
        #: The potential sum(prior * max(R, 0)^2 / (B + V)) is at most this plus `get_log_scale()`.
        self.potential_offset = np.zeros(1)

    def compute_weights(self, awake: Array, weights: Array) -> None:
        # The factor sqrt(B) makes the quotient dimensionless, so no loss scale can overflow it.
        regulariser = self.max_squared_error[0] or 1.0
        _write_polynomial_weights(
            self.regrets,
            self.predicted_regrets,
            self.squared_errors,
            self.prior,
            regulariser,
            math.sqrt(regulariser),
            weights,
        )

    def update_statistics(self, awake: Array, weights: Array) -> None:
        add(self.regrets, 1.0, self.round_regrets)
        max_error = self.write_round_errors()
        if max_error > self.max_squared_error[0]:
            self.record_new_maximum(max_error)
        else:
            add(self.squared_errors, 1.0, self.scratch)

    @noinline
    def record_new_maximum(self, max_error: float) -> None:
        """Add the errors of a round that raises B. Only such rounds change `potential_offset`."""
        old_maximum, increment = self.max_squared_error[0], 0.0
        potential = max(self.potential_offset[0] + self.get_log_scale(), 0.0)
        for i in range(len(self.prior)):
            denominator = old_maximum + self.squared_errors[i]
            increment += self.prior[i] * divide_or_zero(self.scratch[i], denominator)
        # By the triangle inequality, the root of the potential grows by at most sqrt(1 / 2).
        limit = (math.sqrt(potential) + math.sqrt(0.5)) ** 2
        potential = min(potential + increment, limit) if old_maximum > 0.0 else limit
        add(self.squared_errors, 1.0, self.scratch)
        self.max_squared_error[0] = max_error
        self.potential_offset[0] = potential - self.get_log_scale()

    @noinline
    def get_log_scale(self) -> float:
        """Return the mean of log2(B + V) under the prior, or zero before the first error."""
        total = 0.0
        if self.max_squared_error[0] > 0.0:
            for i in range(len(self.prior)):
                denominator = self.max_squared_error[0] + self.squared_errors[i]
                total += self.prior[i] * math.log2(denominator)
        return total

    def _compute_bounds(self) -> Array | None:
        denominators = self.max_squared_error[0] + self.squared_errors
        limit = max(self.potential_offset[0] + self.get_log_scale(), 0.0)
        if not denominators.all():  # All predictions were exact: the regrets are rounding errors.
            is_zero = self.regrets.max() <= 1e-9 * np.abs(self.regrets).max()
            return np.maximum(self.regrets, 0.0) if is_zero else None
        if self.prior @ (np.maximum(self.regrets, 0.0) ** 2 / denominators) > limit * (1 + 1e-9):
            return None
        return np.sqrt(limit * denominators / self.prior)


@register(
    "rules.boa",
    corrections=Floats("len(prior)"),
    first_squared_error=Floats(1),
    jump_count=Floats(1),
)
class BOA(SecondOrderRule):
    """Bernstein online aggregation (Wintenberger, 2017).

    Weights are proportional to prior * rate * exp(rate * (R - sum of rate * r^2)), where each
    expert's rate is min(1 / (2 E), sqrt(log(1 / prior) / V)), V sums its squared regrets r^2, and
    E is the largest regret of any expert. Regret is O(sqrt(V log(1 / prior))), up to logarithms.
    """

    # `regrets` holds R minus `corrections`, the sum of rate * r^2.
    expert_statistics = ("regrets", "squared_errors", "corrections")
    corrections: Array

    def __init__(self, prior: ArrayLike) -> None:
        super().__init__(prior)
        self.first_squared_error = np.zeros(1)
        #: The number of rounds in which `max_squared_error` grew by more than a tenth.
        self.jump_count = np.zeros(1)

    def get_rate(self, i: int) -> float:
        variance_term = self.squared_errors[i] / max(-self.log_prior[i], 1e-3)
        return divide_or_zero(1.0, math.sqrt(max(4.0 * self.max_squared_error[0], variance_term)))

    def compute_weights(self, awake: Array, weights: Array) -> None:
        rates = self.scratch
        for i in range(len(weights)):
            rates[i] = self.get_rate(i)
            weights[i] = rates[i] * (self.regrets[i] + self.predicted_regrets[i])
        mask_sleeping_experts(awake, weights)
        max_exponent = find_max(weights)
        for i in range(len(weights)):
            weights[i] = self.prior[i] * rates[i] * exp_nonpositive(weights[i] - max_exponent)

    def update_statistics(self, awake: Array, weights: Array) -> None:
        old_maximum = self.max_squared_error[0]
        if old_maximum == 0.0:  # At rate zero, the predicted regrets did not affect the weights.
            fill(self.predicted_regrets, 0.0)
        max_error = self.write_round_errors()
        add(self.squared_errors, 1.0, self.scratch)
        self.max_squared_error[0] = max(old_maximum, max_error)
        self.first_squared_error[0] = self.first_squared_error[0] or max_error
        self.jump_count[0] += max_error > _MAX_ERROR_GROWTH * old_maximum
        for i in range(len(weights)):
            correction = self.get_rate(i) * self.scratch[i]
            self.regrets[i] += self.round_regrets[i] - correction
            self.corrections[i] += correction

    def _compute_bounds(self) -> Array | None:
        if self.max_squared_error[0] == 0:
            return np.zeros(len(self.prior))
        if self.prior.max() > _MAX_BOA_PRIOR:
            return None
        rates = np.array([self.get_rate(i) for i in range(len(self.prior))])
        rate_decay = -self.prior @ np.log(2 * math.sqrt(self.first_squared_error[0]) * rates)
        log_limit = self.jump_count[0] / 4 + math.log1p(rate_decay)
        if np.logaddexp.reduce(self.log_prior + rates * self.regrets) > log_limit + 1e-9:
            return None
        return self.corrections + (log_limit - self.log_prior) / rates
