"""The default strategy: the mixture, tilted towards signals that have shown skill."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.domains.balancing import prox_capped_simplex
from regretless.engine import Loss
from regretless.models.portfolio.accounts import Accounts, TradingRules
from regretless.models.portfolio.mixture import Mixture
from regretless.models.portfolio.signals import CONFIDENCE, FEE_MULTIPLIER, FORECAST_HEADER_SIZE
from regretless.models.portfolio.strategy import RoundInputs, Strategy
from regretless.state import register
from regretless.state.fields import Floats, Instance
from regretless.vectors import add, clip, copy, scale

_MIXTURE, _TILTED = range(2)
# The tilted portfolio's allocation is the logistic function of
# _INITIAL_LOG_ODDS + _LOG_ODDS_RATE * (its log-wealth minus the mixture's), within these bounds.
_INITIAL_LOG_ODDS, _LOG_ODDS_RATE, _MAX_LOG_ODDS = 6.0, 15.0, 12.0
_MAX_HANDICAP = 8.0
_NO_FORECAST = -1.0  # The confidence of a job without hints, which skips the accounts.


@register(
    "portfolio.signal_tilt",
    mixture=Instance(Mixture, asset_count="asset_count"),
    accounts=Instance(Accounts, shape="(2, asset_count)"),
    member_weights=Floats(2, "asset_count"),
    confidence=Floats(1),
    log_odds=Floats(1),
)
class SignalTilt(Strategy):
    """Moves from a `Mixture` to the log-optimal portfolio for the calibrated signals.

    That portfolio maximises expected log-wealth to second order, net of fees and within the weight
    caps. Its allocation is the forecast's confidence, reduced if it has trailed the mixture. With
    a confidence of 0, the weights are exactly the mixture's.
    """

    uses_hints = True

    def __init__(self) -> None:
        super().__init__()
        self.mixture, self.accounts, self.member_weights = Mixture(), Accounts(2), np.zeros((2, 0))
        self.confidence, self.log_odds = np.zeros(1), np.array([_INITIAL_LOG_ODDS])

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        self.mixture.reindex(order)
        self.accounts.reindex(order)
        self.member_weights = np.zeros((2, len(order)))

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        forecast, rules, tilted = inputs.forecast, inputs.rules, self.member_weights[_TILTED]
        self.mixture.write_weights(inputs, weights)
        self.confidence[0] = forecast[CONFIDENCE] if len(forecast) else _NO_FORECAST
        copy(weights, self.member_weights[_MIXTURE])
        copy(weights, tilted)
        if self.confidence[0] > 0.0:
            add(tilted, 1.0, forecast[FORECAST_HEADER_SIZE:])
            penalty = rules.fee * forecast[FEE_MULTIPLIER]
            prox_capped_simplex(tilted, penalty, self.accounts.holdings[_TILTED], rules.caps)
            rules.project_weights(tilted)
            # A mixture that has left equal weight has skill of its own, which a signal must beat.
            handicap = min(-3.0 * math.log(self.mixture.get_uniform_share()), _MAX_HANDICAP)
            allocation = self.confidence[0] / (1.0 + math.exp(handicap - self.log_odds[0]))
            scale(weights, 1.0 - allocation)
            add(weights, allocation, tilted)

    def update(self, relatives: Array, loss: Loss, rules: TradingRules) -> None:
        self.mixture.update(relatives, loss, rules)
        if self.confidence[0] == _NO_FORECAST:
            return
        members, accounts = self.member_weights, self.accounts
        mixture_growth = accounts.apply_round(_MIXTURE, members[_MIXTURE], relatives, rules)[1]
        tilted_growth = accounts.apply_round(_TILTED, members[_TILTED], relatives, rules)[1]
        change = _LOG_ODDS_RATE * self.confidence[0] * math.log(tilted_growth / mixture_growth)
        self.log_odds[0] = clip(self.log_odds[0] + change, -_MAX_LOG_ODDS, _MAX_LOG_ODDS)
