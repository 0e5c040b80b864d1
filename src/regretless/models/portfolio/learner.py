"""The learner that trades a strategy and accounts for its fees."""

import numpy as np

from regretless.arrays import Array
from regretless.domains import Simplex
from regretless.engine import Hint, Learner, Loss
from regretless.jit import large_model
from regretless.losses.rows import Contexts
from regretless.models.portfolio.accounts import Accounts, TradingRules
from regretless.models.portfolio.floor import WealthFloor
from regretless.models.portfolio.period import HoldingPeriod
from regretless.models.portfolio.strategy import RoundInputs, Strategy
from regretless.state import register
from regretless.state.fields import Instance, Scratch
from regretless.vectors import copy, fill, find_min

#: The accounts of a `PortfolioLearner`: its strategy, then the two baselines.
ACCOUNT_NAMES = ("strategy", "uniform", "hold")
_STRATEGY, _UNIFORM, _HOLD, _ACCOUNT_COUNT = range(4)


@register(
    "portfolio.learner",
    strategy=Instance(Strategy, asset_count="dim"),
    accounts=Instance(Accounts, shape="(len(ACCOUNT_NAMES), dim)"),
    rules=Instance(TradingRules, asset_count="dim"),
    floor=Instance(WealthFloor),
    period=Instance(HoldingPeriod, dim="dim"),
    buffers=Scratch(2, "dim"),
    invariants=("ticket_size == dim + 2 * len(ACCOUNT_NAMES)",),
)
class PortfolioLearner(Learner):
    """Trades a strategy, equal weight and buy-and-hold on `LogWealth` losses.

    A context holds 1 if the portfolio is rebalanced after the row and 0 if not, optionally followed
    by a row of `SignalCalibrator` output. The strategy sees one round for each holding period.
    A ticket holds the weights, then each account's turnover, then each account's net growth.

    Args:
        strategy: A strategy that has been reindexed for the assets.
        accounts: One account for each of `ACCOUNT_NAMES`, reindexed likewise.
        rules: The fee and the constraints, which also apply to the baselines.
        floor: The guaranteed fraction of equal weight's wealth.
    """

    def __init__(
        self, strategy: Strategy, accounts: Accounts, rules: TradingRules, floor: WealthFloor
    ) -> None:
        super().__init__(Simplex(rules.asset_count), rules.asset_count + 2 * _ACCOUNT_COUNT)
        self.strategy, self.accounts, self.rules, self.floor = strategy, accounts, rules, floor
        self.period, self.buffers = HoldingPeriod(self.dim), np.zeros((2, self.dim))

    def check_contexts(self, contexts: object, rounds: int) -> Contexts:
        return Contexts(np.ones((rounds, 1)) if contexts is None else contexts)

    @large_model
    def decide(self, context: Array, hint: Hint, ticket: Array) -> None:
        weights, accounts, rules = ticket[: self.dim], self.accounts, self.rules
        if not self.period.is_trade_due:
            accounts.write_drifted_weights(_STRATEGY, weights)
            return
        self.strategy.write_weights(RoundInputs(hint, context[1:], rules, accounts), weights)
        rules.penalise_turnover(weights, accounts.holdings[_STRATEGY])
        rules.project_weights(weights)
        # Without limits the reference is 1 / dim, and no trade costs more than twice the fee.
        is_unconstrained = len(rules.caps) == 0
        least_coverage = is_unconstrained * self.dim * find_min(weights) * (1.0 - 2.0 * rules.fee)
        if least_coverage < self.floor.get_required_coverage():
            uniform = self.buffers[0]
            self.write_baseline_weights(_UNIFORM, uniform)
            uniform_factor = self.compute_fee_factor(_UNIFORM, uniform)
            target_factor = self.compute_fee_factor(_STRATEGY, weights) / uniform_factor
            fallback_factor = self.compute_fee_factor(_STRATEGY, uniform) / uniform_factor
            self.floor.enforce(weights, uniform, target_factor, fallback_factor)

    def compute_fee_factor(self, account: int, weights: Array) -> float:
        turnover = self.accounts.compute_turnover(account, weights, self.rules, self.buffers[1])
        return 1.0 - self.rules.fee * turnover

    def write_baseline_weights(self, account: int, weights: Array) -> None:
        if account == _HOLD or not self.period.is_trade_due:
            self.accounts.write_drifted_weights(account, weights)
        else:
            fill(weights, 1.0 / self.dim)
        if self.period.is_trade_due:
            self.rules.project_weights(weights)

    def learn(self, context: Array, ticket: Array, loss: Loss) -> None:
        relatives, weights = loss.stream.relatives[loss.t], self.buffers[0]
        turnovers, growths = ticket[self.dim :], ticket[self.dim + _ACCOUNT_COUNT :]
        for account in range(_ACCOUNT_COUNT):
            if account == _STRATEGY:
                copy(ticket, weights)
            else:
                self.write_baseline_weights(account, weights)
            turnover, growth = self.accounts.apply_round(account, weights, relatives, self.rules)
            turnovers[account], growths[account] = turnover, growth
        self.floor.update(growths[_STRATEGY], growths[_UNIFORM])
        self.period.compound(relatives, context[0] > 0.0)
        if self.period.is_trade_due:
            period_loss = Loss(self.period, 0, loss.value, loss.gradient)
            self.strategy.update(self.period.relatives[0], period_loss, self.rules)
