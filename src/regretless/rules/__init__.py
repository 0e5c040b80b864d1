"""Expert rules: algorithms that weight a set of experts by their past losses.

A rule combines the members of an `Ensemble`, or acts on a simplex through `Experts`. Each takes an
expert count or prior weights, and supports sleeping experts.
"""

from regretless.rules.base import Rule
from regretless.rules.exponential import AdaHedge, FixedShare, Hedge
from regretless.rules.forgetful import Forgetful
from regretless.rules.second_order import BOA, MLPoly
from regretless.rules.soft_bayes import SoftBayes
from regretless.rules.squint import Squint

__all__ = [
    "BOA",
    "AdaHedge",
    "FixedShare",
    "Forgetful",
    "Hedge",
    "MLPoly",
    "Rule",
    "SoftBayes",
    "Squint",
]
