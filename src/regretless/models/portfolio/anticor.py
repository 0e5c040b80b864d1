"""Anticor (Borodin, El-Yaniv and Gogan, 2004). It has no regret bound."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.engine import Loss
from regretless.errors import InputError
from regretless.jit import Part, noinline
from regretless.models.portfolio.accounts import TradingRules
from regretless.models.portfolio.assets import reindex_assets, reindex_weights
from regretless.models.portfolio.strategy import RoundInputs, Strategy
from regretless.models.portfolio.window import RelativeWindow
from regretless.state import register
from regretless.state.fields import Boolean, Floats, Instance, Scratch
from regretless.vectors import add, copy, dot, fill, scale, sum_entries

#: The limit on the window length times the squared number of assets.
MAX_CELLS = 10_000_000


@register(
    "portfolio.anticor_experts",
    weights=Floats(None, None),
    window=Instance(RelativeWindow, asset_count="asset_count"),
    lagged_products=Floats("len(weights)", "asset_count", "asset_count"),
    growths=Scratch("len(weights)"),
    log_relatives=Scratch("len(window.rows)", "asset_count"),
    moments=Scratch(2, "len(window.rows)", "asset_count"),
    buffers=Scratch(6, "asset_count"),
    invariants=("len(window.rows) == 2 * len(weights) + 3",),
)
class AnticorExperts(Part):
    """One Anticor portfolio for each window length from 2 to `max_length`.

    Weight moves from asset i to asset j if i grew at least as much as j in the latest window, and
    i's log-returns in the window before correlate positively with j's in the latest.

    Attributes:
        lagged_products: For each length w, the sum over the latest window of the outer product of
            the log-relatives w rounds earlier with the log-relatives.
        growths: Each portfolio's growth in the last `update`.
        moments: Row k has the sums, and the sums of squares, of the last k log-relatives.
    """

    def __init__(self, max_length: int) -> None:
        self.weights = np.zeros((max_length - 1, 0))
        self.window = RelativeWindow(2 * max_length + 1)
        self.lagged_products = np.zeros((max_length - 1, 0, 0))
        self._allocate_work_arrays()

    @property
    def asset_count(self) -> int:
        return self.weights.shape[1]

    def _allocate_work_arrays(self) -> None:
        shape = self.window.rows.shape
        self.growths, self.log_relatives = np.zeros(len(self.weights)), np.zeros(shape)
        self.moments, self.buffers = np.zeros((2, *shape)), np.zeros((6, self.asset_count))

    def reindex(self, order: Array) -> None:
        if len(self.weights) * len(order) ** 2 > MAX_CELLS:
            raise InputError(
                f"Anticor takes at most {math.isqrt(MAX_CELLS // len(self.weights)):,} assets "
                f"with --window {len(self.weights) + 1}, not {len(order):,}."
            )
        self.weights = np.array([reindex_weights(row, order) for row in self.weights])
        self.window.reindex(order)
        for _ in range(2):
            transposed = self.lagged_products.transpose(0, 2, 1)
            self.lagged_products = reindex_assets(transposed, order, 0.0)
        self._allocate_work_arrays()

    @noinline
    def update(self, relatives: Array) -> None:
        logs, sums, squares = self.log_relatives, self.moments[0], self.moments[1]
        # The window stores 1 + log(relative), so that its initial ones are flat prices.
        for i in range(len(relatives)):
            logs[0, i] = 1.0 + math.log(relatives[i])
        self.window.append(logs[0])
        for lag in range(len(logs)):
            row = self.window.get_row(lag)
            for i in range(len(row)):
                logs[lag, i] = row[i] - 1.0
        for lag in range(len(logs) - 1):
            for i in range(len(relatives)):
                sums[lag + 1, i] = sums[lag, i] + logs[lag, i]
                squares[lag + 1, i] = squares[lag, i] + logs[lag, i] ** 2
        for expert in range(len(self.weights)):
            length, weights = expert + 2, self.weights[expert]
            self.growths[expert] = dot(weights, relatives)
            newest, boundary, oldest = logs[0], logs[length], logs[2 * length]
            for i in range(len(weights)):
                weights[i] *= relatives[i] / self.growths[expert]
                products, added, removed = self.lagged_products[expert, i], boundary[i], oldest[i]
                for j in range(len(products)):
                    products[j] += added * newest[j] - removed * boundary[j]
            if self.window.round_count[0] >= 2 * length:
                self.transfer_weights(length, weights, self.lagged_products[expert])

    def transfer_weights(self, length: int, weights: Array, products: Array) -> None:
        sums, squares, buffers = self.moments[0], self.moments[1], self.buffers
        earlier_means, earlier_scales, latest_scales = buffers[0], buffers[1], buffers[2]
        bonuses, claims, result, latest_sums = buffers[3], buffers[4], buffers[5], sums[length]
        for i in range(len(weights)):
            earlier_sum = sums[2 * length, i] - latest_sums[i]
            earlier_squares = squares[2 * length, i] - squares[length, i]
            tolerance = 1e-13 * squares[2 * length, i] + 1e-26
            earlier_means[i] = earlier_sum / length
            earlier_scales[i] = _invert_norm(earlier_squares - earlier_sum**2 / length, tolerance)
            latest_squares = squares[length, i] - latest_sums[i] ** 2 / length
            latest_scales[i] = _invert_norm(latest_squares, tolerance)
            covariance = products[i, i] - earlier_means[i] * latest_sums[i]
            bonuses[i] = max(-covariance * earlier_scales[i] * latest_scales[i], 0.0)
        fill(result, 0.0)
        for i in range(len(weights)):
            if weights[i] == 0.0:
                continue
            row, mean, row_scale = products[i], earlier_means[i], earlier_scales[i]
            latest_sum, bonus = latest_sums[i], bonuses[i]
            for j in range(len(claims)):
                correlation = (row[j] - mean * latest_sums[j]) * row_scale * latest_scales[j]
                claim = correlation + bonus + bonuses[j]
                has_claim = (correlation > 1e-10) & (latest_sum >= latest_sums[j])
                claims[j] = claim if has_claim else 0.0
            total_claim = sum_entries(claims)
            if total_claim > 0.0:
                add(result, weights[i] / total_claim, claims)
            else:
                result[i] += weights[i]
        copy(result, weights)


def _invert_norm(squared_norm: float, tolerance: float) -> float:
    return 1.0 / math.sqrt(squared_norm) if squared_norm > tolerance else 0.0


@register(
    "portfolio.anticor",
    is_compounded=Boolean(),
    experts=Instance(AnticorExperts, asset_count="asset_count"),
    meta_experts=Instance(AnticorExperts, asset_count="len(experts.weights)"),
    wealth_shares=Floats("len(experts.weights)"),
    invariants=("len(meta_experts.weights) == len(experts.weights)",),
)
class Anticor(Strategy):
    """Buy-and-hold over the window lengths 2 to `max_length`: the paper's BAH(Anticor).

    With `is_compounded` it is BAH(Anticor(Anticor)), in which a second layer of experts trades
    those of the first as its assets.
    """

    def __init__(self, max_length: int, is_compounded: bool) -> None:
        super().__init__()
        self.is_compounded = is_compounded
        self.experts, self.meta_experts = AnticorExperts(max_length), AnticorExperts(max_length)
        self.meta_experts.reindex(np.full(max_length - 1, -1))
        self.wealth_shares = np.full(max_length - 1, 1 / (max_length - 1))

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        self.experts.reindex(order)

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        fill(weights, 0.0)
        for expert in range(len(self.wealth_shares)):
            share = self.wealth_shares[expert]
            if self.is_compounded:
                share = dot(self.wealth_shares, self.meta_experts.weights[:, expert])
            add(weights, share, self.experts.weights[expert])

    def update(self, relatives: Array, loss: Loss, rules: TradingRules) -> None:
        self.experts.update(relatives)
        growths = self.experts.growths
        if self.is_compounded:
            self.meta_experts.update(growths)
            growths = self.meta_experts.growths
        for expert in range(len(growths)):
            self.wealth_shares[expert] *= growths[expert]
        scale(self.wealth_shares, 1.0 / sum_entries(self.wealth_shares))
