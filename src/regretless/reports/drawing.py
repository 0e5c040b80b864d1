"""Draw charts with Matplotlib."""

import io
import re
import warnings

import numpy as np
from matplotlib import dates, rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from regretless.arrays import Array
from regretless.reports.charts import Chart
from regretless.reports.curves import (
    PALETTE,
    create_axes,
    draw_series,
    escape_label,
    escape_mathtext,
)

_STACK_COLOURS = (*PALETTE[:6], "#f0e442", "#332288", "#882255", "#44aa99", "#999933")
_REMAINDER_COLOUR = "#d9d9d9"
_MAX_LABEL_LENGTH = 32


def render_svg(chart: Chart, is_narrow: bool) -> bytes:
    """Return a chart as an SVG image, laid out for a phone if `is_narrow`."""
    # Text stays text, so that the browser finds a font for any script. The salt fixes the ids.
    style = rc_context({"svg.fonttype": "none", "svg.hashsalt": "regretless", "text.usetex": False})
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        height = 5.5 if chart.kind == "path" else 3.7
        figure = Figure((4.6 if is_narrow else 9, height), layout="constrained")
        draw_chart(axes := create_axes(figure.subplots()), chart)
        if legend := axes.get_legend():
            legend.remove()
        if axes.get_legend_handles_labels()[0]:
            column_count = 2 if is_narrow else 4
            figure.legend(loc="outside upper left", ncols=column_count, frameon=False, fontsize=8)
        image = io.BytesIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    # XML does not allow control characters, and a column's name may hold some.
    return re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]", b"?", image.getvalue())


def draw_chart(axes: Axes, chart: Chart) -> None:
    """Draw a chart's series and axis labels."""
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if name in chart.log_axes:
            axes.set(**{f"{name}scale": "log"})
            _use_plain_labels(axis)
    {"shares": _draw_shares, "path": _draw_paths}.get(chart.kind, _draw_lines)(axes, chart)
    has_dates = chart.kind != "path" and np.asarray(chart.x).dtype.kind == "M"
    if has_dates:
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))
    x_label = chart.x_unit or "row" * (not has_dates)
    axes.set(xlabel=escape_mathtext(x_label), ylabel=escape_mathtext(chart.unit))


def _use_plain_labels(axis: Axis) -> None:
    """Label a logarithmic axis with 0.1 and 200, and not with powers of ten."""
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(ticker.LogFormatter(minor_thresholds=(1, 0.4)))


def _shorten_names(series: dict[str, Array]) -> dict[str, Array]:
    """Shorten long names, unless that makes two equal."""
    shortened = {
        name if len(name) <= _MAX_LABEL_LENGTH else f"{name[:18]}…{name[-13:]}": values
        for name, values in series.items()
    }
    return shortened if len(shortened) == len(series) else series


def _draw_lines(axes: Axes, chart: Chart) -> None:
    for index, (name, (lower, upper)) in enumerate(chart.bands.items()):
        label, alpha = escape_label(name), 0.15 + 0.1 * index
        axes.fill_between(chart.x, lower, upper, label=label, color=PALETTE[1], alpha=alpha, lw=0)
    draw_series(axes, chart.x, _shorten_names(chart.series))
    if chart.kind == "log":
        values = np.concatenate(list(chart.series.values()))
        # Over a narrow range a logarithmic axis looks linear, but has worse labels.
        if len(values := values[values > 0]) and values.max() / 8 > values.min():
            axes.set_yscale("log")


def _draw_shares(axes: Axes, chart: Chart) -> None:
    names, weights = list(chart.series), np.nan_to_num(list(chart.series.values()))
    # The latest weights matter most to a reader, so they count for half of all the earlier ones.
    importance = np.abs(weights).mean(axis=1) + 0.5 * np.abs(weights[:, -1])
    order = np.argsort(-importance, kind="stable")
    is_partition = weights.min() > -1e-9 and np.allclose(weights.sum(axis=0), 1)
    if not is_partition or weights.shape[1] < 2:
        largest = {names[i]: weights[i] for i in order[: len(PALETTE)]}
        draw_series(axes, chart.x, _shorten_names(largest))
        return
    shown, hidden = order[: len(_STACK_COLOURS)], order[len(_STACK_COLOURS) :]
    layers = _shorten_names({names[i]: weights[i] for i in shown})
    axes.stackplot(
        chart.x,
        *layers.values(),
        *[weights[hidden].sum(axis=0)] * bool(len(hidden)),
        labels=[*map(escape_label, layers), f"{len(hidden):,} more"],
        colors=[*_STACK_COLOURS[: len(shown)], _REMAINDER_COLOUR],
        linewidth=0,
    )
    axes.set_ylim(0, 1)
    axes.margins(x=0)


def _draw_paths(axes: Axes, chart: Chart) -> None:
    for index, (name, points) in enumerate(_shorten_names(chart.series).items()):
        colour, width = PALETTE[index % len(PALETTE)], 1.0 if index else 1.8
        axes.plot(*points.T, label=escape_label(name), color=colour, linewidth=width)
    axes.set_aspect("equal", adjustable="datalim")
