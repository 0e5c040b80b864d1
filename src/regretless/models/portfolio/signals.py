"""Measure the skill of return signals, and convert them to expected returns."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, call
from regretless.matrices import factorise_cholesky, solve_cholesky
from regretless.models.portfolio.assets import subtract_mean
from regretless.models.portfolio.period import MAX_MOVE, HoldingPeriod
from regretless.state import register
from regretless.state.fields import Derived, Floats, Instance, Scratch
from regretless.vectors import (
    add,
    clip,
    copy,
    count_below,
    divide_or_zero,
    dot,
    fill,
    scale,
    sum_entries,
)

#: The columns of a forecast row. The Kelly tilt of each asset follows them.
CONFIDENCE, FEE_MULTIPLIER, BEST_SIGNAL, FORECAST_HEADER_SIZE = range(4)

# The hypotheses for a signal's information coefficient (IC). The first is "no skill".
_POSITIVE_ICS = 0.02 * 2.0 ** np.arange(6)
_HYPOTHESES = np.concatenate([[0.0], _POSITIVE_ICS, -_POSITIVE_ICS])
_PRIOR = np.array([0.0, 0.02, 0.04, 0.17, 0.17, 0.03, 0.02, *[0.002] * len(_POSITIVE_ICS)])
_SWITCH_RATE = 1e-4  # The probability, per round, that a signal's IC is drawn anew.
_MIN_PROBABILITY, _FULL_PROBABILITY = 0.6, 0.95  # Confidence rises from 0 to 1 between these.
_DISCOUNT = 0.99  # For the variance of returns and the correlations of signals, per round.
# The methods that take a hint literally read one standard deviation of scores as this return.
_RETURN_PER_DEVIATION = 0.01
_MAX_SIGNAL = 1e150


@register(
    "portfolio.signal_calibrator",
    posteriors=Floats(None, len(_HYPOTHESES)),
    ic_sums=Floats("len(posteriors)", 3),
    signal_products=Floats("len(posteriors)", "len(posteriors)"),
    persistence_sums=Floats("len(posteriors)", 2),
    variance_sums=Floats(2),
    period=Instance(HoldingPeriod),
    scores=Floats("len(posteriors)", "period.dim"),
    previous_scores=Floats("len(posteriors)", "period.dim"),
    hypotheses=Derived("_HYPOTHESES.copy()"),
    prior=Derived("_create_prior(len(posteriors))"),
    coefficients=Scratch("len(posteriors)"),
    matrices=Scratch(2, "len(posteriors)", "len(posteriors)"),
    excess_returns=Scratch("period.dim"),
)
class SignalCalibrator(Part):
    """Keeps a posterior over each signal's IC: its cross-sectional correlation with returns.

    A signal is standardised across assets in every round, so its offset and scale do not matter.
    A forecast row holds:

    - `CONFIDENCE`: from 0 to 1, rising with the probability that any signal has skill;
    - `FEE_MULTIPLIER`: the L1 turnover penalty for a fee of 1, in the units of the tilt;
    - `BEST_SIGNAL`: the index of the present signal with the largest expected absolute IC;
    - the Kelly tilt: each asset's expected excess return over the variance of excess returns.

    Attributes:
        ic_sums: For each signal, the count, sum and sum of squares of its per-round ICs.
        signal_products: The discounted sums of the correlations between signals.
        persistence_sums: For each signal, the discounted sum and count of its autocorrelations.
        variance_sums: The discounted sum and count of the variances of excess returns.
        scores: The signals of the open holding period, centred and of norm 1, or zero if absent.
    """

    def __init__(self, signal_count: int) -> None:
        self.hypotheses, self.prior = _HYPOTHESES.copy(), _create_prior(signal_count)
        self.posteriors = np.tile(self.prior, (signal_count, 1))
        self.ic_sums, self.variance_sums = np.zeros((signal_count, 3)), np.zeros(2)
        self.signal_products = np.zeros((signal_count, signal_count))
        self.persistence_sums = np.zeros((signal_count, 2))
        self.coefficients = np.zeros(signal_count)
        self.matrices = np.zeros((2, signal_count, signal_count))
        self.reindex(np.full(1, -1))

    def reindex(self, order: Array) -> None:
        """Start a holding period on a new set of assets. The signals' skill is kept."""
        self.period, self.excess_returns = HoldingPeriod(len(order)), np.zeros(len(order))
        self.scores = np.zeros((len(self.posteriors), len(order)))
        self.previous_scores = np.zeros_like(self.scores)

    def compute_hints(
        self, signals: Array, is_score: Array, relatives: Array, period_ends: Array
    ) -> tuple[Array, Array]:
        """Return each row's hinted relatives and forecast, made before its `relatives` are learned.

        Args:
            signals: An array of shape (rows, signals, assets), with NaN for a missing value.
            is_score: For each signal, whether it holds scores and not relatives.
            relatives: The price relatives of the same rows.
            period_ends: Whether the portfolio is rebalanced after each row.
        """
        forecasts = np.empty((len(relatives), FORECAST_HEADER_SIZE + relatives.shape[1]))
        inputs = np.array(signals, order="C"), is_score, relatives, period_ends
        call(_process_rows, self, *inputs, forecasts, hinted := np.empty(relatives.shape))
        return hinted, forecasts

    def get_information_coefficients(self) -> tuple[Array, Array, Array]:
        """Return each signal's number of scored rounds, mean IC, and its standard error."""
        counts, sums, squares = self.ic_sums.T
        with np.errstate(invalid="ignore", divide="ignore"):
            means = sums / counts
            return counts, means, np.sqrt(np.abs(squares / counts - means**2) / (counts - 1))

    def write_hints(self, signals: Array, is_score: Array, forecast: Array, hinted: Array) -> None:
        """Write a row's forecast, and the relatives that its best signal implies.

        `signals` is clipped in place. A repeated call for the same row replaces the earlier one.
        """
        fill(forecast, 0.0)
        for k in range(len(signals)):
            for i in range(len(hinted)):
                signals[k, i] = clip(signals[k, i], -_MAX_SIGNAL, _MAX_SIGNAL)
            if self.period.is_trade_due:
                write_unit_scores(signals[k], self.scores[k])
        if self.period.is_trade_due:
            self.write_forecast(forecast)
        best = int(forecast[BEST_SIGNAL])
        _write_hinted_relatives(signals[best], is_score[best], hinted)

    def observe_row(self, relatives: Array, is_period_end: bool) -> None:
        """Learn from a row for which `write_hints` has been called."""
        self.period.compound(relatives, is_period_end)
        if self.period.is_trade_due:
            self.update(self.period.relatives[0])

    def write_forecast(self, forecast: Array) -> None:
        coefficients, correlations = self.coefficients, self.matrices[0]
        best_skill, persistence = -1.0, 0.0
        for k in range(len(coefficients)):
            posterior, is_present = self.posteriors[k], dot(self.scores[k], self.scores[k]) > 0.0
            excess_probability = 1.0 - posterior[0] - _MIN_PROBABILITY
            confidence = clip(excess_probability / (_FULL_PROBABILITY - _MIN_PROBABILITY), 0.0, 1.0)
            forecast[CONFIDENCE] = max(forecast[CONFIDENCE], confidence * is_present)
            skill = dot(posterior, self.hypotheses)
            coefficients[k] = skill if is_present and confidence > 0.0 else 0.0
            if is_present and abs(skill) > best_skill:
                best_skill, forecast[BEST_SIGNAL] = abs(skill), k
                sums = self.persistence_sums[k]
                persistence = clip(divide_or_zero(sums[0], sums[1]), 0.0, 0.95)
        # Regress on the signals in use, so that correlated signals are not counted twice.
        products = self.signal_products
        for k in range(len(coefficients)):
            for j in range(k):
                norm = math.sqrt(products[k, k] * products[j, j])
                is_used = coefficients[k] != 0.0 and coefficients[j] != 0.0
                correlations[k, j] = 0.9 * divide_or_zero(products[k, j], norm) * is_used
        factorise_cholesky(correlations, 1.0, self.matrices[1])
        solve_cholesky(self.matrices[1], coefficients)
        variance = max(divide_or_zero(self.variance_sums[0], self.variance_sums[1]), 1e-12)
        tilt = forecast[FORECAST_HEADER_SIZE:]
        for k in range(len(coefficients)):
            add(tilt, coefficients[k] * math.sqrt(len(tilt) / variance), self.scores[k])
        # A position in a persistent signal earns for about 1 / (1 - persistence) rounds.
        forecast[FEE_MULTIPLIER] = (1.0 - persistence) / variance

    def update(self, relatives: Array) -> None:
        excess = self.excess_returns
        copy(relatives, excess)
        scale(excess, len(excess) / sum_entries(excess))
        squared_norm = subtract_mean(excess)
        if squared_norm == 0.0:
            return
        _add_discounted(self.variance_sums, squared_norm / (len(excess) - 1.0))
        # A round with widely dispersed returns is more informative, and matters more to wealth.
        mean_squared_norm = (len(excess) - 1.0) * self.variance_sums[0] / self.variance_sums[1]
        dispersion = min(math.sqrt(squared_norm / mean_squared_norm), 2.0)
        scale(self.signal_products.reshape(-1), _DISCOUNT)
        for k in range(len(self.scores)):
            scores, previous = self.scores[k], self.previous_scores[k]
            if dot(scores, scores) == 0.0:
                continue
            self.update_posterior(k, dot(scores, excess) / math.sqrt(squared_norm), dispersion)
            _add_discounted(self.persistence_sums[k], dot(scores, previous))
            copy(scores, previous)
            for j in range(k + 1):
                self.signal_products[k, j] += dot(scores, self.scores[j])

    def update_posterior(self, signal: int, ic: float, dispersion: float) -> None:
        sums, posterior = self.ic_sums[signal], self.posteriors[signal]
        sums[0], sums[1], sums[2] = sums[0] + 1.0, sums[1] + ic, sums[2] + ic * ic
        # An independent signal's IC has variance 1 / (assets - 1). One that loads on a common
        # factor has more, so the sample variance, shrunk towards 0.02, applies if it is larger.
        sample_variance = (0.1 + sums[2] - sums[1] ** 2 / sums[0]) / (4.0 + sums[0])
        variance = max(sample_variance, 1.0 / (self.period.dim - 1.0))
        for index in range(len(posterior)):
            hypothesis = dispersion * self.hypotheses[index]
            log_likelihood = hypothesis * (ic - 0.5 * hypothesis) / variance
            posterior[index] *= math.exp(clip(log_likelihood, -50.0, 50.0))
        scale(posterior, (1.0 - _SWITCH_RATE) / sum_entries(posterior))
        add(posterior, _SWITCH_RATE, self.prior)


def _create_prior(signal_count: int) -> Array:
    """Divide the probability of skill among the signals, which limits false discoveries."""
    prior = _PRIOR / signal_count
    prior[0] = 1.0 - prior[1:].sum()
    return prior


def _add_discounted(sums: Array, value: float) -> None:
    sums[0], sums[1] = _DISCOUNT * sums[0] + value, _DISCOUNT * sums[1] + 1.0


def write_unit_scores(signal: Array, scores: Array) -> None:
    """Write `signal` centred and scaled to norm 1. A missing value gets the mean score, 0."""
    total = count = magnitude = 0.0
    for i in range(len(signal)):
        if not math.isnan(signal[i]):
            magnitude = max(magnitude, abs(signal[i]))
    for i in range(len(signal)):
        scores[i] = divide_or_zero(signal[i], magnitude)
        if not math.isnan(signal[i]):
            total, count = total + scores[i], count + 1.0
    for i in range(len(signal)):
        if math.isnan(signal[i]):
            scores[i] = divide_or_zero(total, count)
    scale(scores, divide_or_zero(1.0, math.sqrt(subtract_mean(scores))))


def _write_hinted_relatives(signal: Array, is_score: bool, out: Array) -> None:
    """Write 1 for a missing value, or zeros, which are no hint, if all are missing."""
    count = count_below(signal, math.inf)
    if is_score:
        write_unit_scores(signal, out)
    for i in range(len(out)):
        value = 1.0 + _RETURN_PER_DEVIATION * math.sqrt(count) * out[i] if is_score else signal[i]
        out[i] = (count > 0.0) * (1.0 if math.isnan(signal[i]) else clip(value, 0.0, MAX_MOVE))


def _process_rows(
    calibrator: SignalCalibrator,
    signals: Array,
    is_score: Array,
    relatives: Array,
    period_ends: Array,
    forecasts: Array,
    hinted: Array,
) -> None:
    for row in range(len(relatives)):
        calibrator.write_hints(signals[row], is_score, forecasts[row], hinted[row])
        calibrator.observe_row(relatives[row], period_ends[row])
