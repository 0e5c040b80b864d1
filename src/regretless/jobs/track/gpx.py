"""Read GPX files as a table."""

import os
from collections.abc import Sequence
from pathlib import Path

from regretless.errors import InputError
from regretless.tables import Table, expand_paths, open_table


def find_gpx_paths(source: object) -> list[str]:
    """Return the paths in `source` if all of them are GPX files, and otherwise none."""
    paths = expand_paths(source)
    return paths if all(Path(path).suffix.casefold() == ".gpx" for path in paths) else []


def read_gpx(paths: list[str]) -> Table:
    """Return the track points of the files, or their route points if they have no track."""
    import gpxpy

    rows: list[dict[str, object]] = []
    for path in paths:
        try:
            document = gpxpy.parse(Path(path).read_bytes())
        except (OSError, ValueError, gpxpy.gpx.GPXException) as error:
            raise InputError(f"{path} cannot be read as GPX: {error}") from None
        items: Sequence[gpxpy.gpx.GPXTrack | gpxpy.gpx.GPXRoute] = document.tracks
        for number, item in enumerate(items or document.routes, 1):
            rows += [
                {
                    "time": point.time and point.time.isoformat(),
                    "lat": point.latitude,
                    "lon": point.longitude,
                    "elevation": point.elevation,
                    "hdop": point.horizontal_dilution,
                    "track": item.name or f"{Path(path).stem} {number}",
                }
                for point in item.walk(only_points=True)
            ]
    if not rows:
        raise InputError(f"{paths[0]} has no track points or route points.")
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    table = open_table(
        {name: cells for name, cells in columns.items() if any(c is not None for c in cells)}
    )
    table.rename(os.fspath(paths[0]) + f" and {len(paths) - 1} more" * (len(paths) > 1))
    return table
