"""Online classification and regression on a table."""

from regretless.jobs.learn.api import Learn, LearnResult, learn

__all__ = ["Learn", "LearnResult", "learn"]
