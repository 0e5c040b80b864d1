"""Sweeps: run every learner, at every point of its grid, in every environment, for every seed."""

from regretless.sweeps.comparison import Comparison
from regretless.sweeps.running import compare

__all__ = ["Comparison", "compare"]
