"""Fees, weight constraints, and holdings that drift with prices."""

import numpy as np

from regretless.arrays import Array
from regretless.domains import Domain
from regretless.domains.balancing import prox_capped_simplex
from regretless.jit import Part
from regretless.models.portfolio.assets import reindex_assets
from regretless.state import register
from regretless.state.fields import Floats, Instance, Integer, Real
from regretless.vectors import copy, dot, fill, scale, sum_entries


@register(
    "portfolio.trading_rules",
    asset_count=Integer(),
    fee=Real(),
    cash_index=Integer(-1, below="asset_count"),
    caps=Floats(None),
    invariants=("len(caps) in (0, asset_count)",),
)
class TradingRules(Part):
    """Proportional fees, with no constraint on the weights.

    Args:
        asset_count: The number of assets, including cash.
        fee: The cost of a trade, as a fraction of its value.
        cash_index: The index of the asset that trades without a fee, or -1.

    Attributes:
        caps: Each asset's maximum weight, or an empty array.
    """

    def __init__(self, asset_count: int, fee: float, cash_index: int) -> None:
        self.asset_count, self.fee, self.cash_index = asset_count, fee, cash_index
        self.caps = np.zeros(0)

    def project_weights(self, weights: Array) -> None:
        """Project `weights` on the feasible set, in place."""

    def penalise_turnover(self, weights: Array, holdings: Array) -> None:
        """Move `weights` towards `holdings`, in place."""


@register(
    "portfolio.constrained_rules",
    domain=Instance(Domain, dim="asset_count"),
    turnover_penalty=Real(),
)
class ConstrainedRules(TradingRules):
    """Fees, a feasible set `domain`, and a turnover penalty.

    The penalty replaces target weights w by the minimiser of
    |x - w|^2 / 2 + `turnover_penalty` |x - holdings|_1 on the simplex.
    """

    def __init__(
        self, fee: float, cash_index: int, domain: Domain, caps: Array, turnover_penalty: float
    ) -> None:
        super().__init__(domain.dim, fee, cash_index)
        self.caps, self.domain, self.turnover_penalty = caps, domain, turnover_penalty

    def project_weights(self, weights: Array) -> None:
        self.domain.project_into(weights)

    def penalise_turnover(self, weights: Array, holdings: Array) -> None:
        if self.turnover_penalty > 0.0:
            prox_capped_simplex(weights, self.turnover_penalty, holdings, holdings[:0])


@register("portfolio.accounts", holdings=Floats(None, None), delisted=Floats("len(holdings)"))
class Accounts(Part):
    """The holdings of several portfolios. Each starts uninvested.

    Attributes:
        holdings: For each account, its weights after the price moves since its last trade.
        delisted: For each account, its weight in assets that were removed since that trade.
    """

    def __init__(self, account_count: int) -> None:
        self.holdings, self.delisted = np.zeros((account_count, 0)), np.zeros(account_count)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of accounts and the number of assets."""
        return self.holdings.shape

    def reindex(self, order: Array) -> None:
        removed = np.delete(self.holdings, order[order >= 0], axis=1)
        self.delisted = self.delisted + removed.sum(axis=1)
        self.holdings = reindex_assets(self.holdings, order, 0.0)

    def write_drifted_weights(self, account: int, weights: Array) -> None:
        """Write the weights that need no trade. Uninvested wealth is allocated pro rata."""
        copy(self.holdings[account], weights)
        invested = sum_entries(weights)
        if invested == 0.0:
            fill(weights, 1.0 / len(weights))
        elif self.delisted[account] > 0.0:
            scale(weights, 1.0 / invested)

    def compute_turnover(
        self, account: int, weights: Array, rules: TradingRules, buffer: Array
    ) -> float:
        """Return the fraction of wealth on which a trade to `weights` pays the fee."""
        holdings = self.holdings[account]
        for i in range(len(holdings)):
            buffer[i] = abs(weights[i] - holdings[i])
        if rules.cash_index >= 0:
            buffer[rules.cash_index] = 0.0
        return sum_entries(buffer) + self.delisted[account]

    def apply_round(
        self, account: int, weights: Array, relatives: Array, rules: TradingRules
    ) -> tuple[float, float]:
        """Trade to `weights` and apply `relatives`. Return the turnover and the net growth."""
        holdings = self.holdings[account]
        turnover = self.compute_turnover(account, weights, rules, holdings)
        growth = dot(weights, relatives)
        self.delisted[account], inverse_growth = 0.0, 1.0 / growth
        for i in range(len(holdings)):
            holdings[i] = weights[i] * relatives[i] * inverse_growth
        return turnover, growth * (1.0 - rules.fee * turnover)
