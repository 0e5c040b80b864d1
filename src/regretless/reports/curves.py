"""Curves over rounds, with bands across runs, in the style that all plots share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from regretless.arrays import Array, to_float_array
from regretless.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c8c8c"
_LINE_STYLES = "-", "--", "-.", ":"
# A longer curve is subsampled to about this many points.
_MAX_POINT_COUNT = 4000


def escape_mathtext(text: object) -> str:
    """Return text that Matplotlib shows literally, and not as mathematics."""
    return str(text).replace("$", r"\$")


def escape_label(name: object) -> str:
    """Return a literal legend label. Matplotlib omits one that starts with an underscore."""
    return "\u200b" * str(name).startswith("_") + escape_mathtext(name)


def create_axes(ax: Axes | None = None) -> Axes:
    """Return `ax` in the shared style, or the axes of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7, 4.2), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e4e4e4", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def draw_series(
    ax: Axes, x: Array | None, series: Mapping[str, Array], order: Sequence[str] = ()
) -> None:
    """Draw each series. One with a row for each run is its mean, within one standard deviation.

    Without `x`, a series is drawn against the rounds 1, 2, ... Give several plots one `order` of
    all their names, and each name keeps its colour.
    """
    for name, values in series.items():
        index = order.index(name) if name in order else len(ax.lines)
        runs = np.atleast_2d(values)
        count, colour = runs.shape[1], PALETTE[index % len(PALETTE)]
        points = _subsample_indices(count, ax.get_xscale() == "log")
        positions = points + 1 if x is None else np.asarray(x)[points]
        mean = runs[:, points].mean(axis=0)
        ax.plot(
            positions,
            mean,
            label=escape_label(name),
            color=colour,
            linestyle=_LINE_STYLES[index // len(PALETTE) % len(_LINE_STYLES)],
            linewidth=1.5,
            marker="o" if count < 16 else "",
            markersize=3.5,
        )
        if len(runs) > 1:
            deviation = runs[:, points].std(axis=0, ddof=1)
            lower, upper = mean - deviation, mean + deviation
            ax.fill_between(positions, lower, upper, color=colour, alpha=0.16, lw=0)
    if series:
        ax.legend(frameon=False, fontsize="small")


def _subsample_indices(count: int, is_logarithmic: bool) -> Array:
    if count <= _MAX_POINT_COUNT:
        return np.arange(count)
    positions = (np.geomspace if is_logarithmic else np.linspace)(1, count, _MAX_POINT_COUNT)
    return np.unique(positions.round().astype(int)) - 1


def plot_comparison(
    runs: Mapping[Any, object], comparator: object = None, *, ax: Axes | None = None
) -> Axes:
    """Plot several learners' regret, with a band of one standard deviation across seeds.

    Args:
        runs: For each name, a result or a list of results. A curve may replace a result.
        comparator: What each result's regret is against; by default its own best fixed point.
        ax: Matplotlib axes to draw on. They, or new ones, are returned.
    """
    if not isinstance(runs, Mapping) or not runs:
        raise InputError('Expected results by name, such as {"OGD": result} or {"OGD": results}.')
    series = {name: _stack_curves(name, results, comparator) for name, results in runs.items()}
    ax = create_axes(ax)
    draw_series(ax, None, series)
    ax.set(xlabel="round", ylabel="regret")
    return ax


def _stack_curves(name: object, results: object, comparator: object) -> Array:
    """Return a regret curve for each run."""
    curves: list[Any] = [
        result.regret_curve(comparator) if hasattr(result, "regret_curve") else result
        for result in (results if isinstance(results, list | tuple) else [results])
    ]
    if len({np.shape(curve) for curve in curves}) != 1:
        raise InputError(f"{name!r} needs one or more runs, all with the same number of rounds.")
    stacked = to_float_array(curves, f"The curves of {name!r}")
    return np.atleast_2d(stacked[0] if stacked.ndim > 2 else stacked)
