"""Run the experiments, and write a figure and a table for each, and one page for all."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path

import joblib
import numpy as np

from regretless.arrays import check_integer
from regretless.errors import make_unknown_name_error
from regretless.experiments.findings import EXPERIMENTS, Experiment, Findings, Panel
from regretless.files import translate_write_errors, write_atomically
from regretless.reports.curves import create_axes
from regretless.reports.page import write_template
from regretless.sweeps.parallel import map_parallel
from regretless.tables import TableWriter

_PACKAGE_DIRECTORY = Path(__file__).parent
_MODULE_NAMES = "thesis", "talk", "open_questions", "applications", "bandit"


def load_experiments() -> dict[str, Experiment]:
    """Return every experiment by name, in the order of the page."""
    modules = [import_module(f"{__package__}.{name}").__name__ for name in _MODULE_NAMES]
    indices = {module: index for index, module in enumerate(modules)}
    ordered = sorted(
        EXPERIMENTS.values(), key=lambda e: indices.get(e.function.__module__, len(indices))
    )
    return {entry.name: entry for entry in ordered}


def reproduce(
    output_directory: str | PathLike[str],
    names: Iterable[str] = (),
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[Experiment, Findings], None] | None = None,
) -> dict[str, Findings]:
    """Write NAME.png and NAME.csv for each experiment, and index.html for them together.

    Args:
        output_directory: It is created if it does not exist.
        names: Which experiments to run; by default all.
        workers: The number of processes, or of threads for a single experiment. By default, one
            for each core.
        scheduler: The address of a Dask scheduler to use instead.
        progress: Called after each experiment.
    """
    experiments, output_directory = load_experiments(), Path(output_directory)
    selected = dict.fromkeys([names] if isinstance(names, str) else names) or experiments
    for name in set(selected) - experiments.keys():
        raise make_unknown_name_error("experiment", name, experiments)
    with translate_write_errors(output_directory):
        output_directory.mkdir(parents=True, exist_ok=True)

    # Runs are short, so threads contend for the interpreter lock: prefer a process per experiment.
    process_count = 1 if scheduler else min(_count_workers(workers), len(selected))
    run_experiment = partial(
        _run_experiment,
        output_directory=output_directory.absolute(),
        workers=workers if process_count == 1 else 1,
        scheduler=scheduler,
    )
    start_order = sorted(selected, key=lambda name: not experiments[name].is_slow)
    outputs = joblib.Parallel(
        process_count, backend="loky", return_as="generator_unordered", batch_size=1
    )(joblib.delayed(run_experiment)(experiments[name]) for name in start_order)
    finished: dict[str, tuple[Findings, bytes]] = {}
    results, sections = {}, []
    for name in selected:
        while name not in finished:
            finished |= next(outputs)
        findings, image = finished[name]
        results[name] = findings
        sections.append((experiments[name], findings, b64encode(image).decode()))
        if progress:
            progress(experiments[name], findings)
    next(outputs, None)  # An unfinished generator would make joblib abort its workers.
    write_template(
        output_directory / "index.html",
        _PACKAGE_DIRECTORY / "page.html",
        title="Claims and measurements",
        sections=sections,
        claims=[claim for findings in results.values() for claim in findings.claims],
    )
    return results


def _count_workers(workers: int | None) -> int:
    return joblib.cpu_count() if workers is None else check_integer(workers, "workers")


def _run_experiment(
    experiment: Experiment, output_directory: Path, workers: int | None, scheduler: str | None
) -> dict[str, tuple[Findings, bytes]]:
    """Run an experiment and write its table and figure. Return its findings and figure by name."""

    def map_cases[T, R](function: Callable[[T], R], cases: Iterable[T]) -> list[R]:
        return list(map_parallel(function, cases, workers, scheduler))

    findings = experiment.function(map_cases)
    _write_table(findings.panels, output_directory / f"{experiment.name}.csv")
    image = _write_figure(findings.panels, output_directory / f"{experiment.name}.png")
    return {experiment.name: (findings, image)}


def _write_table(panels: list[Panel], path: Path) -> None:
    with TableWriter(path) as writer:
        for panel in panels:
            for label, values in panel.series.items():
                runs, count = np.atleast_2d(values).astype(float), len(panel.x)
                deviation = runs.std(axis=0, ddof=1) if len(runs) > 1 else np.full(count, np.nan)
                texts = {"panel": panel.title, "series": label}
                columns = {name: np.full(count, text, object) for name, text in texts.items()}
                columns |= {"x": np.asarray(panel.x, float), "mean": runs.mean(axis=0)}
                writer.write(columns | {"sd": deviation, "runs": np.full(count, len(runs))})


def _write_figure(panels: list[Panel], path: Path) -> bytes:
    from matplotlib.figure import Figure

    from regretless.reports.drawing import draw_chart

    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = -(-len(panels) // columns)
    figure = Figure((7 if columns == 1 else 11, 3.9 * rows), layout="constrained")
    for index, panel in enumerate(panels, 1):
        axes = create_axes(figure.add_subplot(rows, columns, index))
        draw_chart(axes, panel.to_chart())
        axes.set_title(panel.title)
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, format="png", dpi=120)
        return temporary_path.read_bytes()
