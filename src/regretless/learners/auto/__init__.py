"""The default learner, and its three layers: a pool, a lean along the hint, and a guard."""

from regretless.learners.auto.learner import Auto

__all__ = ["Auto"]
