"""The Python interface of `track`."""

from collections.abc import Sequence
from typing import Any

from regretless.jobs.track.config import TrackConfig
from regretless.jobs.track.model import TrackModel
from regretless.jobs.track.task import TrackTask
from regretless.pipeline import Job, JobResult, derive_signature, run_job
from regretless.state import register


class TrackResult(JobResult["Track"]):
    """The result of `track`. A figure that does not apply to the table is absent."""

    scored: int
    rmse: float
    unit: str
    excluded: int
    horizon: float
    typical_step: float
    forecast: dict[str, float]
    models: dict[str, float]
    distance: float
    mean_speed: float
    series: dict[str, dict[str, Any]]


@register("track.job", invariants=("state.model.has_dim(config)",))
class Track(Job[TrackConfig, TrackModel, TrackResult]):
    """Forecast each row's coordinates from the rows before it.

    The arguments are the options of `regretless track`, and `hint="previous"`. `predict` takes the
    row's time, or a dict that holds it. `update` takes the point, as a dict or a sequence.

    >>> job = Track(["x"], "t", model="constant")
    >>> for time in range(8):
    ...     forecast = job.predict(time)
    ...     job.update({"x": 2.0 * time})
    >>> round(job.predict(10)["x"])
    20
    """

    task, result_class = TrackTask(), TrackResult


@derive_signature(Track)
def track(
    data: object,
    columns: str | Sequence[str] | None = None,
    time: str | None = None,
    **arguments: object,
) -> TrackResult:
    """Forecast each row's coordinates from the rows before it.

    Args:
        data: The path of a table or a GPX file, a dataframe, a dict of columns or an array.
        columns: The coordinates. By default latitude and longitude, or else all numeric columns.
        time: A column of numbers, dates or times of day.
        **arguments: The other options of `Track`, the arguments of `Track.run`, and `state`.

    >>> walk = {"t": [0, 1, 2, 4, 5, 6, 8, 9], "x": [0, 2, 4, 8, 10, 12, 16, 18]}
    >>> round(track(walk, "x", time="t").forecast["x"])
    20
    """
    return run_job(Track, data, arguments | {"columns": columns, "time": time})
