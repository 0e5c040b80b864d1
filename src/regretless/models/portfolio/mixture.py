"""A wealth-weighted mixture of strategies, anchored to equal weight."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.domains.balancing import prox_capped_simplex
from regretless.engine import Loss
from regretless.models.portfolio.accounts import Accounts, TradingRules
from regretless.models.portfolio.assets import reindex_weights, subtract_mean
from regretless.models.portfolio.strategy import RoundInputs, Strategy
from regretless.models.portfolio.window import RelativeWindow
from regretless.state import register
from regretless.state.fields import Floats, Instance, Scratch
from regretless.vectors import add, copy, divide_or_zero, dot, fill, scale, scale_into, sum_entries

#: The fraction of equal weight's wealth that the mixture always keeps, without fees.
MIXTURE_FLOOR = 0.955
# Members 3 to 6 regress on signals 0 to 3: the last relatives, the short and long moving
# averages, and the hint.
_UNIFORM, _HOLD, _DESCENT, _FIRST_REGRESSION, _CALIBRATED_HINT, _LITERAL_HINT = 0, 1, 2, 3, 6, 7
_MEMBER_COUNT, _SIGNAL_COUNT = 8, 4
_UNIFORM_PRIOR = 0.96
_TOTAL_SHARE_RATE = 0.005  # The fixed-share rates of all rounds sum to this.
_DISCOUNT = 0.999  # For the regression statistics, per round.
_MAX_STEP = 1e6
_MAX_SQUARED_GRADIENT = 100.0


@register(
    "portfolio.mixture",
    prior=Floats(_MEMBER_COUNT),
    wealth_shares=Floats(_MEMBER_COUNT),
    accounts=Instance(Accounts, shape="(_MEMBER_COUNT, asset_count)"),
    short_window=Instance(RelativeWindow, asset_count="asset_count"),
    long_window=Instance(RelativeWindow, asset_count="asset_count"),
    descent_weights=Floats("asset_count"),
    squared_gradient_sum=Floats(1),
    regression_sums=Floats(_SIGNAL_COUNT, 2),
    variance_sums=Floats(2),
    member_weights=Floats(_MEMBER_COUNT, "asset_count"),
    signals=Floats(_SIGNAL_COUNT, "asset_count"),
    excess_returns=Scratch("asset_count"),
)
class Mixture(Strategy):
    """Allocates wealth to eight members, charges each its own fees, and trades their net position.

    Without fees, wealth is at least 0.955 of equal weight's and 0.005 of any other member's, for
    any prices and hints. Netting never increases turnover, so fees change these bounds only to
    second order. A fixed-share step lets a member recover from any loss.

    The members are equal weight, buy-and-hold, adaptive gradient descent, four regressions, and
    one that maximises the hinted return. A regression fits excess returns to one signal, with
    either sign, and holds the portfolio that is log-optimal for that fit, to second order and net
    of fees. In a round without a hint, the two members that use one copy the mixture of the rest.

    Attributes:
        regression_sums: For each signal, the discounted sums of signal * return and of signal^2.
        variance_sums: The discounted sums of squared excess returns and of degrees of freedom.
    """

    uses_hints = True

    def __init__(self) -> None:
        super().__init__()
        self.prior = np.full(_MEMBER_COUNT, (1 - _UNIFORM_PRIOR) / (_MEMBER_COUNT - 1))
        self.prior[_UNIFORM] = _UNIFORM_PRIOR
        self.wealth_shares, self.accounts = self.prior.copy(), Accounts(_MEMBER_COUNT)
        self.short_window, self.long_window = RelativeWindow(5), RelativeWindow(25)
        self.descent_weights, self.squared_gradient_sum = np.zeros(0), np.zeros(1)
        self.regression_sums, self.variance_sums = np.zeros((_SIGNAL_COUNT, 2)), np.zeros(2)
        self._allocate_round_arrays()

    def _allocate_round_arrays(self) -> None:
        self.member_weights = np.zeros((_MEMBER_COUNT, self.asset_count))
        self.signals = np.zeros((_SIGNAL_COUNT, self.asset_count))
        self.excess_returns = np.zeros(self.asset_count)

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        for part in (self.accounts, self.short_window, self.long_window):
            part.reindex(order)
        self.descent_weights = reindex_weights(self.descent_weights, order)
        self._allocate_round_arrays()

    def get_uniform_share(self) -> float:
        """Return the fraction of wealth in equal weight. It is positive."""
        return max(self.wealth_shares[_UNIFORM], 1e-300)

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        equal_weight, signals, rules = 1.0 / len(weights), self.signals, inputs.rules
        fill(weights, equal_weight)
        copy(self.short_window.get_row(0), signals[0])
        self.short_window.write_mean_price_ratio(signals[1])
        self.long_window.write_mean_price_ratio(signals[2])
        inputs.hint.evaluate(weights, signals[3])
        scale(signals[3], -1.0)
        has_signal = False
        for index in range(len(signals)):
            has_signal = subtract_mean(signals[index]) > 0.0
            scale(signals[index], 1.0 * has_signal)
        has_hint = has_signal  # The hint is the last signal.
        fill(weights, 0.0)
        for member in range(len(self.member_weights)):
            target = self.member_weights[member]
            fill(target, equal_weight)
            if member == _HOLD:
                self.accounts.write_drifted_weights(member, target)
            elif member >= _CALIBRATED_HINT and not has_hint:
                scale_into(weights, 1.0 / sum_entries(weights), target)
            elif member != _UNIFORM:
                penalty = rules.fee * self.write_fee_free_target(member, target)
                prox_capped_simplex(target, penalty, self.accounts.holdings[member], target[:0])
            rules.project_weights(target)
            add(weights, self.wealth_shares[member], target)
        scale(weights, 1.0 / sum_entries(weights))

    def write_fee_free_target(self, member: int, target: Array) -> float:
        """Move `target` from equal weights to the member's unprojected point. Return its step."""
        if member == _DESCENT:
            copy(self.descent_weights, target)
            return min(divide_or_zero(1.0, math.sqrt(self.squared_gradient_sum[0])), _MAX_STEP)
        index = min(member - _FIRST_REGRESSION, len(self.signals) - 1)
        step = 1.0 / max(divide_or_zero(self.variance_sums[0], self.variance_sums[1]), 1e-12)
        slope = divide_or_zero(self.regression_sums[index, 0], self.regression_sums[index, 1])
        if member == _LITERAL_HINT:
            step, slope = _MAX_STEP, 1.0
        add(target, step * slope, self.signals[index])
        return step

    def update(self, relatives: Array, loss: Loss, rules: TradingRules) -> None:
        shares = self.wealth_shares
        for member in range(len(shares)):
            target = self.member_weights[member]
            shares[member] *= self.accounts.apply_round(member, target, relatives, rules)[1]
        round_number = self.short_window.round_count[0] + 1.0
        share_rate = _TOTAL_SHARE_RATE / (round_number * (round_number + 1.0))
        scale(shares, (1.0 - share_rate) / sum_entries(shares))
        add(shares, share_rate, self.prior)
        self.short_window.append(relatives)
        self.long_window.append(relatives)
        self.update_descent(relatives, rules)
        self.update_regressions(relatives)

    def update_descent(self, relatives: Array, rules: TradingRules) -> None:
        gradient, weights = self.excess_returns, self.descent_weights
        scale_into(relatives, 1.0 / dot(weights, relatives), gradient)
        squared_norm = subtract_mean(gradient)
        if squared_norm > 0.0:
            # Clipping keeps one price jump from shrinking every later step.
            self.squared_gradient_sum[0] += min(squared_norm, _MAX_SQUARED_GRADIENT)
            clip_factor = min(1.0, _MAX_SQUARED_GRADIENT / squared_norm)
            add(weights, math.sqrt(clip_factor / self.squared_gradient_sum[0]), gradient)
            prox_capped_simplex(weights, 0.0, gradient[:0], gradient[:0])
            rules.project_weights(weights)

    def update_regressions(self, relatives: Array) -> None:
        excess = self.excess_returns
        scale_into(relatives, len(relatives) / sum_entries(relatives), excess)
        squared_norm = subtract_mean(excess)
        if squared_norm > 0.0:
            self.variance_sums[0] = _DISCOUNT * self.variance_sums[0] + squared_norm
            self.variance_sums[1] = _DISCOUNT * self.variance_sums[1] + len(excess) - 1.0
            for index in range(len(self.signals)):
                signal, sums = self.signals[index], self.regression_sums[index]
                sums[0] = _DISCOUNT * sums[0] + dot(signal, excess)
                sums[1] = _DISCOUNT * sums[1] + dot(signal, signal)
