"""Output as a dataframe."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regretless.errors import InputError
from regretless.tables.readers.memory import TableWithTarget
from regretless.tables.zones import TimeZone

#: A frame of pandas, Polars or Arrow, of which the first two are not dependencies.
type NativeFrame = Any


def to_frame(
    columns: Mapping[str, ArrayLike],
    like: object = None,
    label: str | None = None,
    zones: Mapping[str, TimeZone] | None = None,
) -> NativeFrame:
    """Build a dataframe of the same library as `like`, or else of pandas or Polars.

    Args:
        columns: An array for each column name. Dates are in UTC.
        like: The data that the columns were computed from.
        label: The column that becomes the index of a pandas frame.
        zones: The time zone of each date column that has one, as in `Table.zones`.
    """
    import narwhals as nw

    like = like.data if isinstance(like, TableWithTarget) else like
    backend: Any = type(like).__module__.partition(".")[0]
    if backend not in ("pandas", "polars", "pyarrow"):
        backend = next(filter(find_spec, ("pandas", "polars")), "")
    if not backend:
        raise InputError("A dataframe needs pandas or Polars. Install one: pip install pandas")
    arrays = {name: np.asarray(column) for name, column in columns.items()}
    zone_names = {}
    for name, zone in (zones or {}).items():
        if name in arrays and arrays[name].dtype.kind == "M":
            if zone.name:
                zone_names[name] = zone.name
            else:
                arrays[name] = zone.to_local(arrays[name])
    frame = nw.from_dict(
        {name: a.tolist() if a.dtype == object else a for name, a in arrays.items()},
        backend=backend,
    )
    for name, zone_name in zone_names.items():
        dates = frame[name].dt.replace_time_zone("UTC").dt.convert_time_zone(zone_name)
        frame = frame.with_columns(dates)
    return (frame if label is None else nw.maybe_set_index(frame, label)).to_native()
