"""Convert between a table's coordinates and the Cartesian coordinates that are tracked."""

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from regretless.arrays import Array
from regretless.jobs.track.config import TrackConfig

if TYPE_CHECKING:
    from pyproj import Geod, Transformer

_MAX_MAGNITUDE = 1e50
_MAX_LATITUDE, _MAX_LONGITUDE = 90, 360


class CartesianFrame:
    """Tracks the columns as they are. Each method takes and returns one point per row."""

    unit: str | None = None

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names, self.dim = names, len(names)

    def find_invalid_cell(self, values: Array) -> tuple[int, str, str] | None:
        """Return the row, the column and the cause of the first unusable value, if any."""
        for row, column in np.argwhere(np.abs(values) > _MAX_MAGNITUDE)[:1]:
            return row, self.names[column], f"{values[row, column]:g} is too large to learn from"
        return None

    def find_placeholders(self, values: Array) -> Array:
        """Return which rows hold a receiver's placeholder for a missing position."""
        return np.zeros(len(values), bool)

    def encode(self, values: Array) -> Array:
        return values

    def decode(self, points: Array) -> Array:
        return points

    def try_encode_point(self, values: Sequence[float]) -> Sequence[float] | None:
        """As `encode`, for one point. Return None if it is invalid, incomplete or a placeholder."""
        return values if sum(map(abs, values)) <= _MAX_MAGNITUDE else None

    def decode_point(self, point: list[float]) -> list[float]:
        """As `decode`, for one point."""
        return point

    def compute_squared_distances(self, first: Array, second: Array) -> Array:
        """Return the squared distances of encoded points, over the coordinates that both have."""
        return np.nansum((first - second) ** 2, axis=1)

    def project(self, values: Array, centre: Array) -> Array:
        """Return at most two coordinates to draw, given a point near them."""
        return values[:, :2]

    def get_axis_names(self) -> tuple[str, ...]:
        return self.names[:2]


class GeographicFrame(CartesianFrame):
    """Tracks latitude and longitude as earth-centred coordinates on the WGS 84 ellipsoid.

    These are in metres, and are smooth at the date line and the poles. Any other columns follow
    them unchanged.
    """

    unit = "m"

    def __init__(self, names: tuple[str, ...], latitude: str, longitude: str) -> None:
        super().__init__(names)
        self.dim += 1
        self.latitude, self.longitude = names.index(latitude), names.index(longitude)
        self.others = [i for i, name in enumerate(names) if name not in (latitude, longitude)]

    def find_invalid_cell(self, values: Array) -> tuple[int, str, str] | None:
        limits = (
            (self.latitude, "latitude", _MAX_LATITUDE),
            (self.longitude, "longitude", _MAX_LONGITUDE),
        )
        for column, role, limit in limits:
            for row in np.flatnonzero(np.abs(values[:, column]) > limit)[:1]:
                cause = (
                    f"the {role} {values[row, column]:g} is outside -{limit} to {limit} degrees "
                    "(--planar takes other units)"
                )
                return row, self.names[column], cause
        return super().find_invalid_cell(values)

    def find_placeholders(self, values: Array) -> Array:
        """Return the rows at exactly (0, 0)."""
        return (values[:, self.latitude] == 0) & (values[:, self.longitude] == 0)

    def encode(self, values: Array) -> Array:
        degrees = values[:, [self.longitude, self.latitude]]
        points = _transform(np.column_stack([degrees, np.zeros(len(values))]), "FORWARD")
        return np.hstack([points, values[:, self.others]])

    def decode(self, points: Array) -> Array:
        values = np.empty((len(points), len(self.names)))
        values[:, [self.longitude, self.latitude]] = _transform(points[:, :3], "INVERSE")[:, :2]
        values[:, self.others] = points[:, 3:]
        return values

    def try_encode_point(self, values: Sequence[float]) -> Sequence[float] | None:
        latitude, longitude = values[self.latitude], values[self.longitude]
        is_in_range = abs(latitude) <= _MAX_LATITUDE and abs(longitude) <= _MAX_LONGITUDE
        if not (is_in_range and (latitude or longitude) and super().try_encode_point(values)):
            return None
        position = _get_transformer().transform(longitude, latitude, 0.0)
        return (*position, *(values[index] for index in self.others))

    def decode_point(self, point: list[float]) -> list[float]:
        if math.isnan(sum(point[:3])):
            return self.decode(np.array([point]))[0].tolist()
        x, y, z, *values = point
        degrees = _get_transformer().transform(x, y, z, direction="INVERSE")
        for index, value in sorted(zip((self.longitude, self.latitude), degrees)):
            values.insert(index, value)
        return values

    def compute_squared_distances(self, first: Array, second: Array) -> Array:
        start, end = (_transform(points[:, :3], "INVERSE") for points in (first, second))
        geodesics = _get_ellipsoid().inv(start[:, 0], start[:, 1], end[:, 0], end[:, 1])[2]
        others = super().compute_squared_distances(first[:, 3:], second[:, 3:])
        return np.nan_to_num(geodesics) ** 2 + others

    def project(self, values: Array, centre: Array) -> Array:
        """Return metres east and north, in the azimuthal equidistant projection."""
        columns, centres = [self.longitude, self.latitude], np.tile(centre, (len(values), 1))
        azimuths, _, distances = _get_ellipsoid().inv(*centres.T[columns], *values.T[columns])
        angles = np.radians(azimuths)
        return np.column_stack([distances * np.sin(angles), distances * np.cos(angles)])

    def get_axis_names(self) -> tuple[str, ...]:
        return "east (m)", "north (m)"


def create_frame(config: TrackConfig) -> CartesianFrame:
    """Return the frame for a config whose columns have been resolved."""
    if config.latitude and config.longitude:
        return GeographicFrame(config.columns, config.latitude, config.longitude)
    return CartesianFrame(config.columns)


def _transform(points: Array, direction: str) -> Array:
    """Convert longitude, latitude and height to earth-centred coordinates, or back."""
    x, y, z = points.T
    result = np.column_stack(_get_transformer().transform(x, y, z, direction=direction))
    result[np.isnan(points).any(axis=1)] = np.nan
    return result


@cache
def _get_transformer() -> Transformer:
    from pyproj import Transformer

    return Transformer.from_pipeline(
        "+proj=pipeline +step +proj=unitconvert +xy_in=deg +xy_out=rad "
        "+step +proj=cart +ellps=WGS84"
    )


@cache
def _get_ellipsoid() -> Geod:
    from pyproj import Geod

    return Geod(ellps="WGS84")
