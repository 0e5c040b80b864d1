"""The online Newton step for portfolios (Agarwal, Hazan, Kale and Schapire, 2006)."""

import numpy as np

from regretless.arrays import Array
from regretless.engine import Loss
from regretless.errors import InputError
from regretless.matrices import add_outer
from regretless.models.portfolio.accounts import TradingRules
from regretless.models.portfolio.assets import reindex_assets, reindex_weights
from regretless.models.portfolio.quadratic import SimplexQuadraticSolver
from regretless.models.portfolio.strategy import RoundInputs, Strategy
from regretless.state import register
from regretless.state.fields import Derived, Floats, Scratch
from regretless.vectors import add, copy, dot

MAX_ASSETS = 2000


@register(
    "portfolio.online_newton",
    weights=Floats("asset_count"),
    linear_term=Floats("asset_count"),
    hessian=Floats("asset_count", "asset_count"),
    excess_returns=Scratch("asset_count"),
    solver=Derived("SimplexQuadraticSolver(asset_count)"),
)
class OnlineNewton(Strategy):
    """Projects delta A^-1 b on the simplex in the A-norm, with the paper's delta 1/8 and beta 1.

    Here A = I + sum g g' and b = 2 sum g, for g = r / <r, x>. On the simplex, the same point
    minimises x'Ax / 2 + (1 - 2 delta) <sum e, x> with e = g - 1 in place of g. That form is
    better conditioned, and a new asset's statistics start at zero.
    """

    def __init__(self) -> None:
        super().__init__()
        self.weights, self.linear_term, self.hessian = np.zeros(0), np.zeros(0), np.zeros((0, 0))
        self.excess_returns, self.solver = np.zeros(0), SimplexQuadraticSolver(0)

    def reindex(self, order: Array) -> None:
        if (count := len(order)) > MAX_ASSETS:
            raise InputError(f"--method ons takes at most {MAX_ASSETS:,} assets, not {count:,}.")
        super().reindex(order)
        self.weights = reindex_weights(self.weights, order)
        self.linear_term = reindex_assets(self.linear_term, order, 0.0)
        self.hessian = reindex_assets(reindex_assets(self.hessian, order, 0.0).T, order, 0.0)
        self.excess_returns, self.solver = np.zeros(count), SimplexQuadraticSolver(count)

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        copy(self.weights, weights)

    def update(self, relatives: Array, loss: Loss, rules: TradingRules) -> None:
        excess, growth = self.excess_returns, dot(self.weights, relatives)
        for i in range(len(excess)):
            # Without the cap, the identity in A could be lost to rounding permanently.
            excess[i] = min(relatives[i] / growth - 1.0, 1e5)
        add_outer(self.hessian, 1.0, excess)
        add(self.linear_term, 0.75, excess)
        self.solver.minimise(self.hessian, 1.0, self.linear_term, self.weights)
