"""The options of `track`."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from regretless.arrays import check_positive, to_float_array
from regretless.errors import InputError
from regretless.models.track.filters import MOTION_MODELS
from regretless.pipeline import IntervalConfig, option, register_config
from regretless.pipeline.config import create_choice_parser, parse_column, parse_names
from regretless.pipeline.timing import Duration


def _parse_matrix(value: ArrayLike, option_name: str) -> tuple[tuple[float, ...], ...]:
    if isinstance(value, str):
        try:
            value = [[float(entry) for entry in row.split(",")] for row in value.split(";")]
        except ValueError:
            message = f"--{option_name} must be a matrix such as '1,0.1;0,1', not {value!r}."
            raise InputError(message) from None
    return tuple(map(tuple, to_float_array(value, "The dynamics", 2).tolist()))


def _parse_horizon(value: object, option_name: str) -> float | str:
    """Return a positive number, or the canonical text of a duration."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            duration = Duration.parse(str(value), option_name)
            check_positive(duration.count, option_name)
            return str(duration)
    return check_positive(value, option_name)


@register_config("track.config")
@dataclass(frozen=True)
class TrackConfig(IntervalConfig):
    """The options of `Track` and `track`. `regretless track --help` describes each."""

    columns: tuple[str, ...] = option(
        (),
        "COLUMN",
        "The coordinates. By default latitude and longitude, or else all numeric columns.",
        parse=parse_names,
        flag="--column",
    )
    time: str | None = option(
        None,
        "COLUMN",
        "Numbers, dates or times of day. By default the table's own, or one step per row.",
        parse=parse_column,
    )
    _: KW_ONLY
    latitude: str | None = option(
        None, "COLUMN", "Degrees north, if the name is not recognised.", parse=parse_column
    )
    longitude: str | None = option(
        None, "COLUMN", "Degrees east, if the name is not recognised.", parse=parse_column
    )
    planar: bool = option(False, "", "Treat columns named like latitude as plain coordinates.")
    accuracy: str | None = option(
        None,
        "COLUMN",
        "Each point's measurement error. By default a column such as accuracy or hdop.",
        parse=parse_column,
    )
    horizon: float | str | None = option(
        None,
        "TIME",
        "Forecast this far ahead: a duration such as 30s, or a number in the time's unit.",
        parse=_parse_horizon,
    )
    smooth: bool = option(
        False,
        "",
        "Output the cleaned track, with distance and speed. It uses later points.",
        is_per_call=True,
    )
    model: str | None = option(
        None,
        "NAME",
        "auto (default) learns the motion model; still, constant or damped fixes it.",
        parse=create_choice_parser(("auto", *MOTION_MODELS)),
    )
    damping: float | None = option(
        None,
        "T",
        "The time in which a damped velocity falls by a factor e; seconds, for dates.",
        parse=check_positive,
        cli_type=float,
    )
    dynamics: tuple[tuple[float, ...], ...] | None = option(
        None,
        "MATRIX",
        "A matrix from one row's coordinates to the next row's, such as '1,0.1;0,1'.",
        parse=_parse_matrix,
    )

    def validate(self) -> None:
        self.set_values(model=self.model or ("auto" if self.damping is None else "damped"))
        if (self.latitude is None) != (self.longitude is None):
            raise InputError("--latitude and --longitude must be given together.")
        conflicts = [("dynamics", name) for name in ("time", "latitude", "smooth", "horizon")]
        conflicts += [("horizon", "hint"), ("horizon", "level"), ("smooth", "level")]
        for first, second in [*conflicts, ("planar", "latitude")]:
            if getattr(self, first) and getattr(self, second):
                raise InputError(f"--{first} cannot be combined with --{second}.")

    @property
    def horizon_length(self) -> float:
        """The horizon in the unit of time, which is seconds for a duration; 0 without one."""
        if isinstance(self.horizon, str):
            return Duration.parse(self.horizon).length / 1e6
        return self.horizon or 0.0
