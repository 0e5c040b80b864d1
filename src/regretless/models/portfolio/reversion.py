"""Mean-reversion strategies with passive-aggressive updates. None has a regret bound."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.domains.sets import project_on_simplex
from regretless.engine import Loss
from regretless.models.portfolio.accounts import TradingRules
from regretless.models.portfolio.assets import reindex_assets, reindex_weights, subtract_mean
from regretless.models.portfolio.strategy import RoundInputs, Strategy
from regretless.models.portfolio.window import RelativeWindow
from regretless.state import register
from regretless.state.fields import Floats, Instance, Integer, Real, Scratch
from regretless.vectors import (
    add,
    clip,
    copy,
    dot,
    fill,
    find_max,
    scale,
    squared_distance,
    sum_entries,
)


@register(
    "portfolio.passive_aggressive",
    threshold=Real(),
    window_length=Integer(),
    window=Instance(RelativeWindow, asset_count="asset_count"),
    weights=Floats("asset_count"),
    signal=Scratch("asset_count"),
)
class PassiveAggressive(Strategy):
    """Makes the smallest change of weights that brings <weights, signal> to `threshold`.

    With `window_length` > 0 this is OLMAR (Li and Hoi, 2012): the signal is each price's moving
    average over its last value, and the product must be at least `threshold`. With 0 it is PAMR
    (Li, Zhao, Hoi and Gopalkrishnan, 2012): the signal is the last relatives, and the product
    must be at most `threshold`. Until the window is full, the signal is the last relatives.
    """

    def __init__(self, threshold: float, window_length: int = 0) -> None:
        super().__init__()
        self.threshold, self.window_length = threshold, window_length
        self.window = RelativeWindow(max(window_length, 1))
        self.weights, self.signal = np.zeros(0), np.zeros(0)

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        self.window.reindex(order)
        self.weights, self.signal = reindex_weights(self.weights, order), np.zeros(len(order))

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        copy(self.weights, weights)

    def write_price_forecast(self, out: Array) -> None:
        """Write the forecast of the next relatives, once the window is full."""
        self.window.write_mean_price_ratio(out)

    def record_relatives(self, relatives: Array) -> bool:
        """Store the relatives, and return whether to update the weights."""
        self.window.append(relatives)
        # In its authors' implementation, OLMAR skips the first update.
        return bool(self.window_length == 0 or self.window.round_count[0] > 1)

    def update(self, relatives: Array, loss: Loss, rules: TradingRules) -> None:
        if not self.record_relatives(relatives):
            return
        if 0 < self.window_length < self.window.round_count[0]:
            self.write_price_forecast(self.signal)
        else:
            copy(relatives, self.signal)
        margin = self.threshold - dot(self.weights, self.signal)
        squared_norm = subtract_mean(self.signal)
        if squared_norm > 0.0 and (margin > 0.0) == (self.window_length > 0):
            add(self.weights, margin / squared_norm, self.signal)
            project_on_simplex(self.weights, 1.0, self.signal)


@register(
    "portfolio.median_reversion",
    last_prices=Floats("asset_count"),
    prices=Scratch("window_length", "asset_count"),
    buffer=Scratch("asset_count"),
    invariants=("window_length == len(window.rows)",),
)
class MedianReversion(PassiveAggressive):
    """RMR (Huang, Zhou, Li, Hoi and Zhou, 2013): OLMAR with the L1 median in place of the mean.

    The median depends on the prices' relative levels. All are equal after the first round.
    """

    def __init__(self, threshold: float, window_length: int) -> None:
        super().__init__(threshold, window_length)
        self.last_prices = np.zeros(0)
        self.prices, self.buffer = np.zeros((window_length, 0)), np.zeros(0)

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        new_price = float(np.median(self.last_prices)) if len(self.last_prices) else 1.0
        self.last_prices = reindex_assets(self.last_prices, order, new_price)
        self.prices, self.buffer = np.zeros((self.window_length, len(order))), np.zeros(len(order))

    def record_relatives(self, relatives: Array) -> bool:
        self.window.append(relatives)
        if self.window.round_count[0] > 1:
            # A common factor does not affect the forecast, so the prices are kept in range.
            normaliser = 1.0 / find_max(self.last_prices)
            for i in range(len(relatives)):
                self.last_prices[i] = max(self.last_prices[i] * normaliser * relatives[i], 1e-100)
        return True

    def write_price_forecast(self, out: Array) -> None:
        copy(self.last_prices, self.prices[0])
        for lag in range(1, len(self.prices)):
            relatives = self.window.get_row(lag - 1)
            for i in range(len(out)):
                self.prices[lag, i] = min(self.prices[lag - 1, i] / relatives[i], 1e100)
        write_l1_median(self.prices, out, self.buffer)
        for i in range(len(out)):
            out[i] = min(out[i] / self.last_prices[i], 1e30)


def write_l1_median(points: Array, median: Array, direction: Array) -> None:
    """Minimise the sum of distances to the rows of `points` (Vardi and Zhang, 2000)."""
    fill(median, 0.0)
    for row in range(len(points)):
        add(median, 1.0 / len(points), points[row])
    for _ in range(200):
        fill(direction, 0.0)
        weight_sum = coincident_count = 0.0
        for row in range(len(points)):
            distance = math.sqrt(squared_distance(points[row], median))
            if distance == 0.0:
                coincident_count += 1.0
                continue
            weight = 1.0 / distance
            weight_sum += weight
            for i in range(len(median)):
                direction[i] += weight * (points[row, i] - median[i])
        norm = math.sqrt(dot(direction, direction))
        if norm <= coincident_count:
            return
        add(median, (1.0 - coincident_count / norm) / weight_sum, direction)
        if norm / weight_sum <= 1e-9 * math.sqrt(dot(median, median)):
            return


@register(
    "portfolio.confidence_weighted",
    threshold=Real(),
    confidence=Real(),
    weights=Floats("asset_count"),
    variances=Floats("asset_count"),
    buffer=Scratch("asset_count"),
)
class ConfidenceWeighted(Strategy):
    """CWMR (Li, Hoi, Zhao and Gopalkrishnan, 2013), in its standard-deviation form.

    The weights are the mean of a Gaussian with diagonal covariance. An update is the smallest, in
    KL divergence, after which the last round's return would be at most `threshold` by a margin of
    `confidence` standard deviations.
    """

    def __init__(self, threshold: float, confidence: float = 2.0) -> None:
        super().__init__()
        self.threshold, self.confidence = threshold, confidence
        self.weights, self.variances, self.buffer = np.zeros(0), np.zeros(0), np.zeros(0)

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        self.weights, self.buffer = reindex_weights(self.weights, order), np.zeros(len(order))
        self.variances = reindex_weights(self.variances * len(self.variances), order) / len(order)

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        copy(self.weights, weights)

    def update(self, relatives: Array, loss: Loss, rules: TradingRules) -> None:
        variances, phi = self.variances, self.confidence
        copy(relatives, self.buffer)
        if subtract_mean(self.buffer) == 0.0:
            return  # All portfolios have the same return, so the constraint is uninformative.
        mean_relative = dot(variances, relatives) / sum_entries(variances)
        variance = centred_variance = 0.0
        for i in range(len(relatives)):
            variance += variances[i] * relatives[i] ** 2
            centred_variance += variances[i] * (relatives[i] - mean_relative) ** 2
        margin = self.threshold - dot(self.weights, relatives)
        if margin >= phi * math.sqrt(variance):
            return
        # The Lagrange multiplier is the larger root of a m^2 + 2 half_b m + c.
        a = centred_variance * (centred_variance + phi**2 * variance)
        half_b = margin * (centred_variance + 0.5 * phi**2 * variance)
        c = margin**2 - phi**2 * variance
        root = math.sqrt(max(half_b**2 - a * c, 0.0))
        multiplier = clip((root - half_b) / max(a, 1e-200), 0.0, 1e100)
        product = multiplier * phi * variance
        new_deviation = 2.0 * variance / (product + math.hypot(product, 2.0 * math.sqrt(variance)))
        for i in range(len(relatives)):
            self.weights[i] -= multiplier * variances[i] * (relatives[i] - mean_relative)
            precision = 1.0 / variances[i] + multiplier * phi / new_deviation * relatives[i] ** 2
            variances[i] = 1.0 / precision
        project_on_simplex(self.weights, 1.0, self.buffer)
        scale(variances, 1.0 / (len(variances) * sum_entries(variances)))
        for i in range(len(variances)):
            variances[i] = max(variances[i], 1e-30)
