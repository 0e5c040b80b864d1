"""The results of a sweep: a row for each run, means with confidence intervals, and a plot."""

import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.reports.curves import create_axes, draw_series, escape_mathtext
from regretless.sweeps.grids import EnvironmentSpec, LearnerSpec, format_setting

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from narwhals.typing import IntoDataFrame

CHECKPOINT_COUNT = 100
MAX_PANELS, MAX_CURVES = 24, 16

type Columns = dict[str, list[Any]]


class RunResult(TypedDict):
    """One run: its total loss and its regret at the checkpoints, or the error that ended it."""

    rounds: int
    loss: NotRequired[float]
    curve: NotRequired[list[float]]
    failure: NotRequired[str]


def compute_checkpoints(round_count: int) -> Array:
    """Return the round counts at which a run's regret is recorded."""
    return np.linspace(1, round_count, min(round_count, CHECKPOINT_COUNT)).round().astype(int)


class Comparison:
    """The result of `rg.compare`. Regret is against each environment's own comparator.

    Args:
        results: One for each environment, seed and learner, with the learner varying fastest.

    Attributes:
        reused: The number of runs that were read from the journal rather than run.
    """

    def __init__(
        self,
        learners: list[LearnerSpec],
        environments: list[EnvironmentSpec],
        seeds: list[int],
        results: list[RunResult],
        reused: int,
    ) -> None:
        self.learners, self.environments = learners, environments
        self.seeds, self.reused = seeds, reused
        shape = len(environments), len(seeds), len(learners)
        self._results = np.array(results).reshape(shape).transpose(0, 2, 1)

    @cached_property
    def table(self) -> Columns:
        """Columns with a row for each run. A run that diverged has a `failure` and NaN metrics."""
        cases = itertools.product(self.environments, self.learners, self.seeds)
        rows = [
            _describe_pair(environment, learner)
            | {"seed": seed, "rounds": result["rounds"], "loss": result.get("loss", np.nan)}
            | {"regret": _get_final_regret(result), "failure": result.get("failure", "")}
            for (environment, learner, seed), result in zip(cases, self._results.ravel())
        ]
        return _convert_to_columns(rows)

    @cached_property
    def summary(self) -> Columns:
        """Columns with each pair's mean regret, and its 95% interval by Student's t."""
        from scipy.special import stdtrit

        rows, count = [], len(self.seeds)
        pairs = itertools.product(self.environments, self.learners)
        for (environment, learner), results in zip(pairs, self._results.reshape(-1, count)):
            regrets = np.array([_get_final_regret(result) for result in results])
            mean, margin = float(regrets.mean()), np.nan
            if count > 1:
                margin = float(stdtrit(count - 1, 0.975) * regrets.std(ddof=1) / np.sqrt(count))
            counts = {"runs": count, "failed": int(np.isnan(regrets).sum())}
            estimate = {"regret": mean, "low": mean - margin, "high": mean + margin}
            rows.append(_describe_pair(environment, learner) | counts | estimate)
        return _convert_to_columns(rows)

    def to_frame(self, summary: bool = False, *, like: object = None) -> IntoDataFrame:
        """Return `table`, or `summary`, as a pandas or Polars dataframe."""
        from regretless.tables import to_frame

        return to_frame(self.summary if summary else self.table, like=like)

    def plot(self, figure: Figure | None = None) -> list[Axes]:
        """Plot mean regret within one standard deviation. Return a list of each environment's axes.

        A panel shows the 16 learners with the lowest regret.
        """
        if (count := len(self.environments)) > MAX_PANELS:
            raise InputError(f"A plot shows at most {MAX_PANELS} environments, not {count}.")
        if figure is None:
            from matplotlib import pyplot

            figure = pyplot.figure()
        column_count = min(count, 2 if count < 5 else 3)
        row_count = -(-count // column_count)
        figure.set(size_inches=(6.4 * column_count, 4.2 * row_count), layout_engine="constrained")
        labels = [learner.label for learner in self.learners]
        panels: list[Axes] = []
        for environment, results in zip(self.environments, self._results):
            curves = {
                label: np.array([run["curve"] for run in runs])
                for label, runs in zip(labels, results)
                if all("curve" in run for run in runs)
            }
            best = sorted(curves, key=lambda label: curves[label][:, -1].mean())[:MAX_CURVES]
            axes = create_axes(figure.add_subplot(row_count, column_count, len(panels) + 1))
            checkpoints = compute_checkpoints(results[0, 0]["rounds"])
            draw_series(axes, checkpoints, {label: curves[label] for label in best}, labels)
            axes.set(title=escape_mathtext(environment.label), xlabel="round", ylabel="regret")
            panels.append(axes)
        return panels

    def format_rankings(self) -> dict[str, list[list[str]]]:
        """Return, for each environment, rows of (learner, mean regret, interval), best first."""
        summary = self.summary
        rankings: dict[str, list[list[str]]] = {item.label: [] for item in self.environments}
        for i in np.argsort(summary["regret"], kind="stable"):
            row = {name: column[i] for name, column in summary.items()}
            interval = "" if np.isnan(row["low"]) else f"{row['low']:.4g} to {row['high']:.4g}"
            regret = f"{row['failed']} diverged" if row["failed"] else f"{row['regret']:.4g}"
            rankings[row["environment"]].append([row["learner"], regret, interval])
        return rankings

    def __repr__(self) -> str:
        width, lines = max(len(learner.label) for learner in self.learners), []
        for label, rows in self.format_rankings().items():
            lines.append(f"{label}: mean regret over {len(self.seeds)} seeds, and its 95% interval")
            for name, mean, interval in rows:
                lines.append(f"  {name:{width}}  {mean:>10}  {interval}".rstrip())
        return "\n".join(lines)


def _get_final_regret(result: RunResult) -> float:
    return result.get("curve", [np.nan])[-1]


def _describe_pair(environment: EnvironmentSpec, learner: LearnerSpec) -> dict[str, object]:
    cells: dict[str, object] = {"environment": environment.label, "learner": learner.label}
    for prefix, grid in (("environment", environment.grid), ("learner", learner.grid)):
        cells |= {f"{prefix}_{key}": value for key, value in grid.items()}
    return cells


def _convert_to_columns(rows: Sequence[Mapping[str, object]]) -> Columns:
    """Transpose rows. A missing cell is NaN in a numeric column, and otherwise empty."""
    names = dict.fromkeys(name for row in rows for name in row)
    columns: Columns = {}
    for name in sorted(names, key=lambda name: not name.startswith(("environment", "learner"))):
        if all(isinstance(row.get(name, 0), int | float | np.number) for row in rows):
            columns[name] = [row.get(name, np.nan) for row in rows]
        else:
            columns[name] = [format_setting(row.get(name, "")) for row in rows]
    return columns
