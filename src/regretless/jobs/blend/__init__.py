"""Blend several forecasts of one quantity."""

from regretless.jobs.blend.api import Blend, BlendResult, blend
from regretless.jobs.blend.config import BlendConfig

__all__ = ["Blend", "BlendConfig", "BlendResult", "blend"]
