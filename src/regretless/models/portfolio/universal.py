"""Cover's universal portfolio (1991), approximated by sampling."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.engine import Loss
from regretless.errors import InputError
from regretless.models.portfolio.accounts import TradingRules
from regretless.models.portfolio.strategy import RoundInputs, Strategy
from regretless.state import register
from regretless.state.fields import ArrayOf, Floats, Integer, Scratch
from regretless.vectors import add, copy, dot, fill, scale, sum_entries

MAX_CELLS = 50_000_000
_BLOCK_SIZE = 256  # `update` reads each block twice, so a block must fit in the CPU cache.


@register(
    "portfolio.universal",
    sample_count=Integer(1).stored_in("_sample_count"),
    seed=Integer().stored_in("_seed"),
    sampled_asset_count=Integer().stored_in("_sampled_asset_count"),
    variates=ArrayOf(np.float32, None, "asset_count", _BLOCK_SIZE),
    wealth=Floats("len(variates)", _BLOCK_SIZE),
    inverse_sums=Floats("len(variates)", _BLOCK_SIZE),
    weights=Floats("asset_count"),
    total_wealth=Floats(1),
    buffer=Scratch(_BLOCK_SIZE),
)
class UniversalPortfolio(Strategy):
    """The wealth-weighted mean of constant rebalanced portfolios, sampled uniformly.

    Its wealth is at least that of the best sample divided by `sample_count`.

    Attributes:
        variates: Exponential variates by block, asset and sample. A sample's portfolio is its
            variates over their sum, so adding or removing an asset leaves the others unchanged.
        wealth: Each sample's wealth, up to a common factor. It is 0 for the last block's padding.
    """

    def __init__(self, sample_count: int, seed: int) -> None:
        super().__init__()
        self._sample_count, self._seed, self._sampled_asset_count = sample_count, seed, 0
        block_count = math.ceil(sample_count / _BLOCK_SIZE)
        self.variates = np.zeros((block_count, 0, _BLOCK_SIZE), np.float32)
        is_sample = np.arange(block_count * _BLOCK_SIZE) < sample_count
        self.wealth = is_sample.reshape(block_count, -1) * 1.0
        self.inverse_sums, self.weights = np.zeros_like(self.wealth), np.zeros(0)
        self.total_wealth, self.buffer = np.zeros(1), np.zeros(_BLOCK_SIZE)

    def reindex(self, order: Array) -> None:
        if len(order) * self._sample_count > MAX_CELLS:
            raise InputError(
                f"--method universal takes at most {MAX_CELLS:,} samples times assets. "
                f"For {len(order):,} assets, use --samples {MAX_CELLS // len(order)} or fewer."
            )
        super().reindex(order)
        variates = np.empty((len(self.variates), len(order), _BLOCK_SIZE), np.float32)
        for index, old_index in enumerate(order):
            is_new = old_index < 0
            variates[:, index] = self._sample_asset() if is_new else self.variates[:, old_index]
        self.variates, self.inverse_sums = variates, 1 / variates.sum(axis=1, dtype=float)
        weights = np.einsum("bas,bs->a", variates, self.wealth * self.inverse_sums)
        self.weights, self.total_wealth = weights / weights.sum(), np.array([self.wealth.sum()])

    def _sample_asset(self) -> Array:
        self._sampled_asset_count += 1
        rng = np.random.default_rng([self._seed, self._sampled_asset_count])
        return rng.standard_exponential(self.wealth.shape) + 1e-30

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        copy(self.weights, weights)

    def update(self, relatives: Array, loss: Loss, rules: TradingRules) -> None:
        buffer, normaliser = self.buffer, 1.0 / self.total_wealth[0]
        fill(self.weights, 0.0)
        for block in range(len(self.variates)):
            variates, wealth = self.variates[block], self.wealth[block]
            inverse_sums = self.inverse_sums[block]
            fill(buffer, 0.0)
            for i in range(len(relatives)):
                add(buffer, relatives[i], variates[i])
            for sample in range(len(buffer)):
                new_wealth = wealth[sample] * buffer[sample] * inverse_sums[sample] * normaliser
                # The lower bound prevents underflow to zero and slow subnormal arithmetic.
                wealth[sample] = max(new_wealth, 1e-250) if wealth[sample] > 0.0 else 0.0
                buffer[sample] = wealth[sample] * inverse_sums[sample]
            for i in range(len(relatives)):
                self.weights[i] += dot(buffer, variates[i])
        self.total_wealth[0] = sum_entries(self.weights)
        scale(self.weights, 1.0 / self.total_wealth[0])
