"""Streams of convex losses. The first axis is the round, and `stream[t]` is that round's loss."""

from regretless.losses.base import Scaled, Stream, Sum
from regretless.losses.basic import Linear, LogWealth, Quadratic, Sightings
from regretless.losses.composite import L1, ElasticNet, Turnover
from regretless.losses.functions import Functions, as_stream
from regretless.losses.margins import (
    Absolute,
    Hinge,
    Huber,
    Logistic,
    Margin,
    Percentage,
    Pinball,
    Squared,
)

__all__ = [
    "L1",
    "Absolute",
    "ElasticNet",
    "Functions",
    "Hinge",
    "Huber",
    "Linear",
    "LogWealth",
    "Logistic",
    "Margin",
    "Percentage",
    "Pinball",
    "Quadratic",
    "Scaled",
    "Sightings",
    "Squared",
    "Stream",
    "Sum",
    "Turnover",
    "as_stream",
]
