"""The saved state of `track`, and the rounds that it plays."""

from dataclasses import dataclass, field

import numpy as np

from regretless.arrays import Array
from regretless.hints.base import Given, Hints, Span, Streamed
from regretless.jobs.missing_values import fill_forward
from regretless.jobs.track.clock import Clock
from regretless.jobs.track.config import TrackConfig
from regretless.jobs.track.frames import create_frame
from regretless.losses import Sightings
from regretless.models.track.measurements import Measurements, MeasurementTracker
from regretless.pipeline import Rounds, TaskContext
from regretless.pipeline.statistics import History
from regretless.state import Stateful, register
from regretless.state.fields import Boolean, Derived, Instance, Integer, ListOf, Nullable, Real


@register(
    "track.series",
    tracker=Instance(MeasurementTracker),
    last_time=Real(),
    excluded_count=Integer(),
)
class TrackSeries(Stateful):
    """One moving object.

    Attributes:
        last_time: The time of its last row, with or without a point; -inf before the first.
        excluded_count: How many of its points and hints were outliers.
    """

    def __init__(self, config: TrackConfig, dim: int) -> None:
        self.tracker = MeasurementTracker(
            dim, str(config.model), config.damping, config.dynamics, config.horizon_length
        )
        self.last_time, self.excluded_count = -np.inf, 0


@register(
    "track.model",
    series=ListOf(Instance(TrackSeries)),
    clock=Nullable(Instance(Clock)),
    path=Instance(History),
    has_hints=Boolean(),
    smoothing_rows=Derived("[]"),
)
class TrackModel(Stateful):
    """A tracker for each series.

    Attributes:
        clock: None until the columns have been resolved.
        path: The first series' points and forecasts, sampled for the chart.
        smoothing_rows: The rows of the current call, if it smooths.
    """

    def __init__(self) -> None:
        self.series: list[TrackSeries] = []
        self.clock: Clock | None = None
        self.path, self.has_hints = History(), False
        self.smoothing_rows: list[tuple[TrackRounds, Array]] = []

    def has_dim(self, config: TrackConfig) -> bool:
        """Return whether every tracker has the dimension of the config's coordinates."""
        return all(series.tracker.dim == create_frame(config).dim for series in self.series)

    def get_series(self, config: TrackConfig, index: int) -> TrackSeries:
        """Return a series, creating it if it is new."""
        while len(self.series) <= index:
            self.series.append(TrackSeries(config, create_frame(config).dim))
        return self.series[index]


type TrackContext = TaskContext[TrackConfig, TrackModel]


@register("track.position_hints")
class PositionHints(Given):
    """Has one compiled type even in a call that decides no round, which saves a compilation."""

    def attach(self, span: Span) -> Hints:
        return super().attach(span) if span.count else Streamed(Sightings(np.zeros(span.dim)))


@dataclass
class TrackRounds(Rounds):
    """Rounds of one series.

    Attributes:
        is_rejected: The points that were excluded before tracking. They are NaN in `losses`.
        row_numbers: The rows' numbers in the job, if they are new rows of a table.
    """

    learner: MeasurementTracker
    losses: Measurements
    series_index: int = 0
    is_rejected: Array = field(default_factory=lambda: np.zeros(1, bool))
    row_numbers: Array | None = None

    @property
    def times(self) -> Array:
        assert self.contexts is not None
        return self.contexts.columns()["values"][:, 0]


def create_hints(points: Array) -> PositionHints:
    """Return the predictor for hinted points, with NaN for no hint."""
    return PositionHints(Sightings(points))


def find_previous_points(tracker: MeasurementTracker, points: Array) -> Array:
    """Return each coordinate's last value before each row of `points`, and after them all."""
    values = np.vstack([np.where(tracker.motion.is_started, tracker.last_point, np.nan), points])
    return fill_forward(values)
