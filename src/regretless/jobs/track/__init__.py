"""Forecast moving coordinates from a table or a GPS log."""

from regretless.jobs.track.api import Track, TrackResult, track
from regretless.jobs.track.config import TrackConfig

__all__ = ["Track", "TrackConfig", "TrackResult", "track"]
