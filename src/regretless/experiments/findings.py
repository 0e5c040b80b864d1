"""How an experiment is declared, and what it returns."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array
from regretless.reports.charts import Chart

#: A function that returns `function(case)` for every case, computed in parallel. To run
#: on a cluster, the function and the cases must be picklable.
type ParallelMap = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]


@dataclass
class Panel:
    """One plot.

    Attributes:
        series: For each label, a value for each `x`, or a row of them for each run.
        log: Which axes are logarithmic: "", "x", "y" or "xy".
    """

    title: str
    x: Any
    series: dict[str, Any]
    xlabel: str = "round"
    ylabel: str = "regret"
    log: str = ""

    def to_chart(self) -> Chart:
        series = {label: np.asarray(values, float) for label, values in self.series.items()}
        x = np.asarray(self.x, float)
        return Chart(self.title, x, series, self.ylabel, x_unit=self.xlabel, log_axes=self.log)


@dataclass
class Claim:
    """A statement, and the measurement that tests it.

    Attributes:
        basis: `"proved"` if a theorem implies it, and otherwise `"measured"`.
    """

    text: str
    measured: str
    holds: bool | np.bool_
    basis: str = "measured"


@dataclass
class Findings:
    """An experiment's plots and claims. Its figure, table and part of the page come from these."""

    panels: list[Panel]
    claims: list[Claim]


type ExperimentFunction = Callable[[ParallelMap], Findings]


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    setup: str
    function: ExperimentFunction
    is_slow: bool = False


#: Every experiment whose module has been imported, by name.
EXPERIMENTS: dict[str, Experiment] = {}


def experiment(
    name: str, title: str, is_slow: bool = False
) -> Callable[[ExperimentFunction], ExperimentFunction]:
    """Register a function from `map_cases` to `Findings`. Its docstring describes the set-up.

    One that `is_slow` starts first, so that other workers do not wait for it at the end.
    """

    def register(function: ExperimentFunction) -> ExperimentFunction:
        setup = inspect.getdoc(function) or ""
        EXPERIMENTS[name] = Experiment(name, title, setup, function, is_slow)
        return function

    return register


def stack_by_label(runs: list[dict[str, Array]]) -> dict[str, Array]:
    """Return, for each label, an array with a row for each run."""
    return {label: np.array([run[label] for run in runs]) for label in runs[0]}


def format_means(figures: Mapping[str, ArrayLike], style: str = ".4g") -> str:
    """Format values, or their means over runs, as "a 1.5, b 2"."""
    return ", ".join(
        f"{label} {np.mean(np.asarray(value)):{style}}" for label, value in figures.items()
    )
