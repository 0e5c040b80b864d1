"""Infer which columns hold the time, the coordinates and the accuracy."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from regretless.errors import InputError
from regretless.jobs.track.config import TrackConfig
from regretless.reports.formatting import format_names
from regretless.tables import Table

MAX_COORDINATES = 1000
_HEAD_ROWS = 1000
# Each pattern matches the lower-case words of a name.
_LATITUDE = re.compile(r"\b(lat|latitud\w*|breite|breitengrad|широта|纬度|緯度|위도)\b")
_LONGITUDE = re.compile(r"\b(lon|lng|long|longitud\w*|länge|längengrad|долгота|经度|経度|경도)\b")
_ERROR = re.compile(r"\b(accuracy|h ?acc|hdop|eph|err|error|std|sd|sigma)\b")
_ACCURACY = re.compile(
    r"(?!.*\b(vert\w*|v|alt\w*|speed|bearing|course|heading)\b)"
    r".*\b(accuracy|h ?acc|hdop|eph)\b"
)
_TELEMETRY = re.compile(r"\b(speed|bearing|heading|course|battery|satellites|accuracy|[hvp]dop)\b")
_TIME = re.compile(r"\b(t|time|timestamp|elapsed|frame|\w*seconds?|secs?|minutes?|hours?)\b|^m?s$")
_AXIS = re.compile(r"\b([xyz]\d*|east\w*|north\w*|pos|position|column\d+)\b")


def _get_words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def find_time_column(table: Table, config: TrackConfig) -> str | None:
    """Return the time column, or None if rows are one step apart."""
    if config.time or config.dynamics:
        return config.time and table.find(config.time)
    if table.order:
        return table.label
    if parse_times_of_day := [name for name in table.calendar if table.kinds[name] == "text"]:
        return parse_times_of_day[0]
    coordinates = [table.find(name) for name in config.columns]
    numeric = [n for n in table.columns if table.kinds[n] == "number" and n not in coordinates]
    named = [name for name in numeric if _TIME.search(_get_words(name))]
    head = next(table.chunks(_HEAD_ROWS))
    for name in named:
        steps = np.diff(head.numbers([name])[:, 0])
        # Several series may follow each other, so a few steps may go back.
        if max(np.sum(steps >= 0), np.sum(steps <= 0)) >= 0.9 * len(steps) and steps.any():
            return name
    data_columns = table.data_columns("number")
    if not coordinates and len(data_columns) > 1 and not find_geographic_pair(data_columns):
        first, steps = data_columns[0], np.diff(head.numbers(data_columns), axis=0)
        is_increasing = len(steps) >= 9 and (steps[:, 0] > 0).all()
        if named or (is_increasing and not _AXIS.search(_get_words(first))):
            name = (named or [first])[0]
            raise InputError(
                f"{table.name}: {name!r} may be the time and not a coordinate. Name it with "
                "--time (time=), or name the coordinates with --column (columns=)."
            )
    return None


def find_geographic_pair(names: Collection[str]) -> tuple[str, str] | None:
    """Return the columns named like latitude and longitude, if there is one of each."""
    words = {name: _get_words(name) for name in names}
    latitudes, longitudes = (
        [name for name in names if pattern.search(words[name]) and not _ERROR.search(words[name])]
        for pattern in (_LATITUDE, _LONGITUDE)
    )
    if not (latitudes and longitudes):
        return None
    if len(latitudes) + len(longitudes) > 2:
        raise InputError(
            f"The columns {format_names(latitudes + longitudes)} hold several positions. Choose "
            "one with --latitude and --longitude."
        )
    return latitudes[0], longitudes[0]


def resolve_coordinates(config: TrackConfig, available: Sequence[str]) -> dict[str, object]:
    """Return the options that name the coordinates and the accuracy.

    Args:
        config: The options given, with exact column names.
        available: The numeric columns that are not keys.
    """
    names = list(config.columns)
    pair = (config.latitude, config.longitude) if config.latitude and config.longitude else None
    if not (pair or config.planar or config.dynamics):
        pair = find_geographic_pair(names or available)
    unused = [name for name in available if name not in names]
    candidates = [name for name in unused if _ACCURACY.match(_get_words(name))]
    # An accuracy in metres is preferred to a dilution of precision.
    accuracy = config.accuracy or min(candidates, key=lambda n: "dop" in n.casefold(), default=None)
    if pair:
        names = list(dict.fromkeys([*names, *pair]))
    if sum(bool(_AXIS.search(_get_words(name))) for name in available) > 1 and not config.dynamics:
        available = [name for name in available if not _TELEMETRY.search(_get_words(name))]
    names = names or [name for name in available if name != accuracy]
    if config.time in names:
        raise InputError(f"{config.time!r} is the time, so it cannot be a coordinate too.")
    if len(names) > MAX_COORDINATES:
        raise InputError(f"At most {MAX_COORDINATES:,} columns can be tracked, not {len(names):,}.")
    latitude, longitude = pair or (None, None)
    return {"columns": names, "latitude": latitude, "longitude": longitude, "accuracy": accuracy}
