"""CORN-U: correlation-driven nonparametric learning (Li, Hoi and Gopalkrishnan, 2011)."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.engine import Loss
from regretless.jit import Part, noinline
from regretless.matrices import add_outer
from regretless.models.portfolio.accounts import TradingRules
from regretless.models.portfolio.assets import reindex_weights, subtract_mean
from regretless.models.portfolio.quadratic import SimplexQuadraticSolver
from regretless.models.portfolio.strategy import RoundInputs, Strategy
from regretless.models.portfolio.window import RelativeWindow
from regretless.state import register
from regretless.state.fields import Derived, Floats, Instance, Real, Scratch
from regretless.vectors import add, combine_rows, dot, fill, scale, sum_entries

#: Similar windows are searched for among this many of the latest rounds.
MAX_HISTORY = 10_000
_MAX_SUPPORT = 64


class LogOptimalSolver(Part):
    """Finds the best constant rebalanced portfolio, by Newton steps on a growing set of assets.

    The optimum usually holds few assets, so a step costs about one pass over the rows. It holds
    at most `_MAX_SUPPORT` assets.
    """

    def __init__(self, asset_count: int) -> None:
        size = min(asset_count, _MAX_SUPPORT)
        self.gradient, self.support = np.zeros(asset_count), np.zeros(size, np.int64)
        self.vectors, self.hessian = np.zeros((3, size)), np.zeros(size * size)
        self.quadratic = SimplexQuadraticSolver(size)

    @noinline
    def maximise(self, relatives: Array, rows: Array, weights: Array) -> None:
        """Write the weights that maximise the sum of log <weights, relatives[row]> over `rows`."""
        gradient = self.gradient
        fill(weights, 1.0 / len(weights))
        fill(gradient, 0.0)
        for row in rows:
            add(gradient, 1.0 / sum_entries(relatives[row]), relatives[row])
        if subtract_mean(gradient) == 0.0:
            return
        fill(weights, 0.0)
        weights[np.argmax(gradient)] = 1.0
        for _ in range(200):
            fill(gradient, 0.0)
            for row in rows:
                add(gradient, 1.0 / dot(weights, relatives[row]), relatives[row])
            entering = np.argmax(gradient)
            # This difference bounds the suboptimality, because <gradient, weights> = len(rows).
            if gradient[entering] - len(rows) <= 1e-11 * len(rows):
                return
            size = 0
            for i in range(len(weights)):
                if weights[i] > 0.0 or i == entering:
                    if size == len(self.support):
                        return
                    self.support[size] = i
                    size += 1
            self.take_newton_step(relatives, rows, self.support[:size], weights)

    def take_newton_step(
        self, relatives: Array, rows: Array, support: Array, weights: Array
    ) -> None:
        size = len(support)
        excess, linear = self.vectors[0, :size], self.vectors[1, :size]
        target, hessian = self.vectors[2, :size], self.hessian[: size * size].reshape(size, size)
        fill(self.hessian[: size * size], 0.0)
        for row in rows:
            growth = 0.0
            for j in range(size):
                growth += weights[support[j]] * relatives[row, support[j]]
            for j in range(size):
                excess[j] = relatives[row, support[j]] / growth - 1.0
            add_outer(hessian, 1.0, excess)
        ridge = 1e-300
        for j in range(size):
            ridge += 1e-10 * hessian[j, j]
        for j in range(size):
            target[j] = weights[support[j]]
            linear[j] = len(rows) - self.gradient[support[j]] - ridge * target[j]
        self.quadratic.minimise(hessian, ridge, linear, target)
        squared_decrement = 0.0
        for j in range(size):
            squared_decrement += target[j] * dot(target, hessian[j])
        # The objective is self-concordant, so the damped step always improves it.
        step = 1.0 if squared_decrement < 0.1 else 1.0 / (1.0 + math.sqrt(squared_decrement))
        for j in range(size):
            weights[support[j]] = (1.0 - step) * weights[support[j]] + step * target[j]


@register(
    "portfolio.corn",
    threshold=Real(),
    history=Instance(RelativeWindow, asset_count="asset_count"),
    expert_weights=Floats(None, "asset_count"),
    wealth_shares=Floats("len(expert_weights)"),
    window_sums=Scratch(3, "len(history.rows)"),
    similar_rows=Scratch("len(history.rows)", dtype=np.int64),
    solver=Derived("LogOptimalSolver(asset_count)"),
)
class Corn(Strategy):
    """Buy-and-hold over one expert for each window length from 1 to `max_length`.

    An expert finds the past windows whose relatives have a correlation of at least `threshold`
    with the latest window's. It holds the log-optimal portfolio for the rounds that followed them.

    Attributes:
        window_sums: For the window that ends at each lag: the sum of its relatives, the sum of
            their squares, and their product with the latest window.
    """

    def __init__(self, threshold: float, max_length: int) -> None:
        super().__init__()
        self.threshold, self.history = threshold, RelativeWindow(1)
        self.expert_weights = np.zeros((max_length, 0))
        self.wealth_shares = np.full(max_length, 1 / max_length)
        self.reserve(0)
        self.solver = LogOptimalSolver(0)

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        self.history.reindex(order)
        self.expert_weights = np.array([reindex_weights(row, order) for row in self.expert_weights])
        self.solver = LogOptimalSolver(len(order))

    def reserve(self, round_count: int) -> None:
        self.history.grow(min(self.history.round_count[0] + round_count, MAX_HISTORY))
        self.window_sums = np.zeros((3, len(self.history.rows)))
        self.similar_rows = np.zeros(len(self.history.rows), np.int64)

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        combine_rows(self.wealth_shares, self.expert_weights.reshape(-1), weights)

    def update(self, relatives: Array, loss: Loss, rules: TradingRules) -> None:
        self.history.append(relatives)
        fill(self.window_sums.reshape(-1), 0.0)
        for expert in range(len(self.wealth_shares)):
            weights = self.expert_weights[expert]
            self.wealth_shares[expert] *= dot(weights, relatives)
            rows = self.find_similar_rows(expert + 1)
            self.solver.maximise(self.history.rows, rows, weights)
        scale(self.wealth_shares, 1.0 / sum_entries(self.wealth_shares))

    def find_similar_rows(self, length: int) -> Array:
        """Extend `window_sums` to `length` rounds. Return the rows that follow similar windows."""
        history, value_count = self.history, length * self.asset_count
        sums, squares, products = self.window_sums[0], self.window_sums[1], self.window_sums[2]
        latest, row_count, latest_variance = history.get_row(length - 1), 0, 0.0
        for lag in range(min(history.round_count[0], len(history.rows)) - length + 1):
            row = history.get_row(lag + length - 1)
            sums[lag] += sum_entries(row)
            squares[lag] += dot(row, row)
            products[lag] += dot(row, latest)
            variance = squares[lag] - sums[lag] ** 2 / value_count
            variance = variance if variance > 1e-13 * squares[lag] else 0.0
            if lag == 0:
                latest_variance = variance
            elif variance * latest_variance > 0.0:
                covariance = products[lag] - sums[lag] * sums[0] / value_count
                if covariance >= self.threshold * math.sqrt(variance * latest_variance):
                    self.similar_rows[row_count] = (history.round_count[0] - lag) % len(sums)
                    row_count += 1
        return self.similar_rows[:row_count]
