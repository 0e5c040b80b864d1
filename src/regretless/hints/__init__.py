"""Predictions of the next loss, and models of how the best point moves.

A hint is a loss that you expect. Give `rg.run` a stream of them, a predictor from here, a function,
or a dictionary of any of these, among which it learns whom to trust.
"""

from regretless.hints.base import Hints, Predictor
from regretless.hints.conversion import as_dynamics, as_predictor
from regretless.hints.dynamics import Dynamics, Identity, LinearMap
from regretless.hints.fitting import Candidates, Fitted
from regretless.hints.predictors import (
    Biased,
    Noisy,
    Perfect,
    Previous,
    PreviousGradient,
    Random,
    RunningMean,
)
from regretless.hints.trusted import Trusted

__all__ = [
    "Biased",
    "Candidates",
    "Dynamics",
    "Fitted",
    "Hints",
    "Identity",
    "LinearMap",
    "Noisy",
    "Perfect",
    "Predictor",
    "Previous",
    "PreviousGradient",
    "Random",
    "RunningMean",
    "Trusted",
    "as_dynamics",
    "as_predictor",
]
