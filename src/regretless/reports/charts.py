"""The description of a chart, which `drawing` renders."""

from dataclasses import dataclass, field
from typing import Literal

from regretless.arrays import Array


@dataclass
class Chart:
    """Named series over a common axis. Titles and names are drawn as plain text.

    Attributes:
        x: Dates or numbers.
        unit: The label of the vertical axis.
        kind: `lines`; `log` for lines on a logarithmic axis; `shares` for weights, of which the
            largest are stacked (or drawn as lines, unless they are shares of a whole); `path` for
            series of shape (points, 2), drawn to scale in the plane.
        x_unit: The label of the horizontal axis, if that is not rows or dates.
        log_axes: The axes that are always logarithmic: "", "x", "y" or "xy".
        bands: Shaded ranges behind the lines, each of shape (2, points), the widest first.
    """

    title: str
    x: Array
    series: dict[str, Array]
    unit: str = ""
    caption: str = ""
    kind: Literal["lines", "log", "shares", "path"] = "lines"
    x_unit: str = ""
    log_axes: str = ""
    bands: dict[str, Array] = field(default_factory=dict)
