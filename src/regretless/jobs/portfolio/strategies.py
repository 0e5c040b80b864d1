"""Create the strategy and the trading rules that a config describes."""

from functools import partial

import numpy as np

from regretless import steps
from regretless.arrays import Array
from regretless.domains import CappedSimplex, Domain, Polytope
from regretless.errors import InputError
from regretless.jobs.portfolio.config import PortfolioConfig
from regretless.jobs.portfolio.groups import split_group
from regretless.models.portfolio.accounts import ConstrainedRules, TradingRules
from regretless.models.portfolio.adapters import EntropicDescent, SoftBayesStrategy
from regretless.models.portfolio.anticor import Anticor
from regretless.models.portfolio.corn import Corn
from regretless.models.portfolio.mixture import MIXTURE_FLOOR, Mixture
from regretless.models.portfolio.newton import OnlineNewton
from regretless.models.portfolio.reversion import (
    ConfidenceWeighted,
    MedianReversion,
    PassiveAggressive,
)
from regretless.models.portfolio.strategy import BuyAndHold, Strategy
from regretless.models.portfolio.tilt import SignalTilt
from regretless.models.portfolio.universal import UniversalPortfolio


def create_strategy(config: PortfolioConfig, method: str) -> Strategy:
    """Return a strategy that has no assets yet."""
    get_setting = partial(config.get_setting, method)
    window = int(get_setting("window"))
    match method:
        case "auto":
            return SignalTilt() if get_setting("floor") < MIXTURE_FLOOR else Mixture()
        case "optmd":
            return EntropicDescent(steps.Smooth(get_setting("smoothness")), not config.plain)
        case "eg":
            return EntropicDescent(get_setting("step"))
        case "hold":
            return BuyAndHold()
        case "ons":
            return OnlineNewton()
        case "universal":
            return UniversalPortfolio(int(get_setting("samples")), config.seed)
        case "soft-bayes":
            return SoftBayesStrategy()
        case "olmar":
            return PassiveAggressive(get_setting("threshold"), window)
        case "pamr":
            return PassiveAggressive(get_setting("threshold"))
        case "cwmr":
            return ConfidenceWeighted(get_setting("threshold"))
        case "rmr":
            return MedianReversion(get_setting("threshold"), window)
        case "anticor" | "anticor-1":
            return Anticor(window, is_compounded=method == "anticor")
        case "corn":
            return Corn(get_setting("threshold"), window)
    return Strategy()


def create_rules(config: PortfolioConfig, assets: list[str], cash: str | None) -> TradingRules:
    """Return the fee and the constraints for these assets, of which `cash` may be one."""
    cash_index = assets.index(cash) if cash in assets else -1
    if not (config.max_weight or config.groups or config.turnover_penalty):
        return TradingRules(len(assets), config.fee, cash_index)
    domain, caps = create_domain(config, assets, cash), _get_caps(config, assets, cash)
    return ConstrainedRules(config.fee, cash_index, domain, caps, config.turnover_penalty)


def create_domain(config: PortfolioConfig, assets: list[str], cash: str | None) -> Domain:
    """Return the set of feasible weights."""
    caps, rows, limits = _get_caps(config, assets, cash), [], []
    for members, sign, limit in map(split_group, config.groups):
        folded = {member.casefold() for member in members}
        rows.append([sign * (name.casefold() in folded) for name in assets])
        limits.append(sign * limit)
    try:
        if not rows:
            return CappedSimplex(len(assets), caps)
        return Polytope(rows, limits, equal=([np.ones(len(assets))], [1]), lower=0, upper=caps)
    except InputError:
        raise InputError(
            f"No weights on the {len(assets)} listed assets satisfy the limits. "
            "Loosen --max-weight or --group" + ("." if cash else ", or add --cash.")
        ) from None


def _get_caps(config: PortfolioConfig, assets: list[str], cash: str | None) -> Array:
    return np.array([1.0 if name == cash else config.max_weight or 1.0 for name in assets])
