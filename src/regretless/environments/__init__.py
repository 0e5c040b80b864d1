"""Seeded sources of losses, from i.i.d. to adversarial, with known variance and drift.

>>> import regretless as rg
>>> draw = make("iid", rounds=100, noise=0.5).draw(seed=1)
>>> rg.run(rg.OptimisticFTRL(draw.domain), draw.losses).certificate(draw.comparator).applies
True
"""

from dataclasses import fields
from typing import Any

from regretless.environments.adaptive import Adversary, Distribution, Duel, contrarian
from regretless.environments.base import Draw, Environment
from regretless.environments.families import (
    IID,
    Adversarial,
    Drifting,
    Perturbed,
    RandomOrder,
    Switching,
)
from regretless.environments.lower_bounds import BiasedCoin, CoinFlips, HiddenMean
from regretless.environments.moving import Alternating, DriftingRegression, Tracking
from regretless.environments.stochastic import Shuffled, Stochastic
from regretless.errors import make_unknown_name_error

__all__ = [
    "IID",
    "NAMED",
    "Adversarial",
    "Adversary",
    "Alternating",
    "BiasedCoin",
    "CoinFlips",
    "Distribution",
    "Draw",
    "Drifting",
    "DriftingRegression",
    "Duel",
    "Environment",
    "HiddenMean",
    "Perturbed",
    "RandomOrder",
    "Shuffled",
    "Stochastic",
    "Switching",
    "Tracking",
    "contrarian",
    "make",
]

#: The environments whose settings are numbers and strings, by name.
NAMED: dict[str, Any] = {
    "iid": IID,
    "drifting": Drifting,
    "switching": Switching,
    "adversarial": Adversarial,
    "random-order": RandomOrder,
    "perturbed": Perturbed,
    "coin-flips": CoinFlips,
    "biased-coin": BiasedCoin,
    "hidden-mean": HiddenMean,
    "drifting-regression": DriftingRegression,
    "tracking": Tracking,
    "alternating": Alternating,
}


def make(name: str, /, **settings: object) -> Environment:
    """Create an environment from its name in `NAMED` and its settings."""
    if name not in NAMED:
        raise make_unknown_name_error("environment", str(name), NAMED)
    setting_names = [field.name for field in fields(NAMED[name])]
    for setting in settings.keys() - setting_names:
        raise make_unknown_name_error(f"{name} setting", setting, setting_names)
    return NAMED[name](**settings)
