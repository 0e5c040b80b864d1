"""The round protocol: the learner base class, the compiled driver and delayed feedback."""

from regretless.engine.learner import Learner
from regretless.engine.views import Hint, LinearSource, Loss

__all__ = ["Hint", "Learner", "LinearSource", "Loss"]
