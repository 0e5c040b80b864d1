"""Wealth, risk and turnover, and the best constant rebalanced portfolio in hindsight."""

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property

import numpy as np

from regretless.arrays import Array
from regretless.domains import Domain
from regretless.jobs.portfolio.archive import RelativeArchive
from regretless.losses import LogWealth
from regretless.pipeline.statistics import Totals
from regretless.state import Stateful, register
from regretless.state.fields import Instance, Real


def compute_wealth[T: (float, Array)](log_wealth: T) -> T:
    """Return wealth, which perfect hints can make infinite."""
    with np.errstate(over="ignore"):
        return np.exp(log_wealth)


def _compute_volatility(totals: Totals, name: str, rows_per_year: float) -> float:
    """Return the annualised standard deviation of `name`, whose squares are under `square`."""
    count, mean_square = totals.count(name), totals.mean("square")
    if count < 2:
        return math.nan
    variance = (mean_square - totals.mean(name) ** 2) * count / (count - 1)
    # The variance of a constant is not exactly zero after rounding.
    return 0.0 if variance < 1e-14 * mean_square + 1e-30 else math.sqrt(variance * rows_per_year)


@register("portfolio.performance", totals=Instance(Totals), log_peak=Real(), log_drawdown=Real())
class Performance(Stateful):
    """The running figures of one portfolio."""

    def __init__(self) -> None:
        self.totals, self.log_peak, self.log_drawdown = Totals(), 0.0, 0.0

    @property
    def log_wealth(self) -> float:
        return self.totals["log"]

    def add(self, growths: Array, turnovers: Array) -> Array:
        """Record more rounds, and return the log-wealth after each."""
        returns = growths - 1
        columns = {"log": np.log(growths), "return": returns, "square": returns**2}
        path = self.totals.add(columns | {"turnover": turnovers})["log"]
        peaks = np.maximum(np.maximum.accumulate(path), self.log_peak)
        self.log_peak = float(peaks[-1])
        self.log_drawdown = max(self.log_drawdown, float((peaks - path).max()))
        return path

    def compute_figures(self, rows_per_year: float, risk_free: float) -> dict[str, object]:
        """Return the figures. `risk_free` is an annual rate."""
        totals = self.totals
        volatility = _compute_volatility(totals, "return", rows_per_year)
        excess = totals.mean("return") - math.expm1(math.log1p(risk_free) / rows_per_year)
        return {
            "wealth": compute_wealth(self.log_wealth),
            "annual_return": compute_wealth(totals.mean("log") * rows_per_year) - 1,
            "volatility": volatility,
            "sharpe": excess * rows_per_year / volatility if volatility else math.nan,
            "drawdown": 0.0 - math.expm1(-self.log_drawdown),
            "turnover": totals.mean("turnover"),
        }


@register("portfolio.benchmark", performance=Instance(Performance), totals=Instance(Totals))
class Benchmark(Stateful):
    """The running figures of a benchmark, and of a portfolio's returns in excess of it."""

    def __init__(self) -> None:
        self.performance, self.totals = Performance(), Totals()

    def add(self, relatives: Array, portfolio_growths: Array) -> None:
        self.performance.add(relatives, np.zeros(len(relatives)))
        active = portfolio_growths - relatives
        self.totals.add(
            {"active": active, "square": active**2, "product": active * (relatives - 1)}
        )

    def compute_figures(self, rows_per_year: float) -> dict[str, object]:
        own, active_mean = self.performance.totals, self.totals.mean("active")
        tracking_error = _compute_volatility(self.totals, "active", rows_per_year)
        covariance = self.totals.mean("product") - active_mean * own.mean("return")
        variance = own.mean("square") - own.mean("return") ** 2
        return {
            "benchmark_wealth": compute_wealth(self.performance.log_wealth),
            "beta": 1 + covariance / variance if variance > 1e-30 else None,
            "tracking_error": tracking_error,
            "information_ratio": active_mean * rows_per_year / tracking_error
            if tracking_error
            else None,
        }


class BestRebalanced:
    """The best constant rebalanced portfolio, before fees. It is computed on first use.

    An asset's price counts as constant while it is not listed.
    """

    def __init__(
        self, archive: RelativeArchive, assets: list[str], create_domain: Callable[[], Domain]
    ) -> None:
        self.archive, self.assets, self.create_domain = copy(archive), assets, create_domain
        self.is_available = bool(archive.blocks)

    @cached_property
    def solution(self) -> tuple[dict[str, float], Array, Performance]:
        """Its weights, its log-wealth after each round, and its running figures."""
        from regretless.analysis import best_point

        relatives = self.archive.get_relatives(self.assets)
        relatives[np.isnan(relatives)] = 1.0
        weights = best_point(LogWealth(relatives), self.create_domain()).point
        # Unlike BLAS, einsum rounds in the same way at any memory alignment.
        growths = np.einsum("ta,a->t", relatives, weights)
        relatives /= growths[:, None]
        relatives -= 1
        drifts = np.einsum("ta,a->t", np.abs(relatives, out=relatives), weights)
        performance = Performance()
        path = performance.add(growths, np.append(1.0, drifts[:-1]))
        return {a: w for a, w in zip(self.assets, weights) if w > 1e-9}, path, performance

    @property
    def log_wealth(self) -> float:
        if not self.archive.round_count:
            return 0.0
        return self.solution[2].log_wealth if self.is_available else math.nan
