"""Run the sweep that a TOML file describes, and write its results to a directory."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from regretless.errors import InputError, make_unknown_name_error
from regretless.files import translate_write_errors, write_atomically
from regretless.sweeps.comparison import MAX_PANELS, Comparison
from regretless.sweeps.running import compare
from regretless.tables import TableWriter, check_outputs

KEYS = "learners", "environments", "seeds"
OUTPUT_NAMES = "runs.csv", "summary.csv", "regret.png", "journal.sqlite"


def run_spec_file(
    spec_path: Path,
    output_directory: Path,
    workers: int | None,
    scheduler: str | None,
    progress: Callable[[int, int], None],
) -> Comparison:
    """Run or resume a sweep, and write its tables and plot."""
    settings = _read_spec(spec_path)
    with translate_write_errors(output_directory):
        output_directory.mkdir(parents=True, exist_ok=True)
    runs, summary, plot, journal = paths = [output_directory / name for name in OUTPUT_NAMES]
    check_outputs(paths, inputs=[spec_path])
    comparison = compare(
        **settings, resume=journal, workers=workers, scheduler=scheduler, progress=progress
    )
    for path, columns in ((runs, comparison.table), (summary, comparison.summary)):
        with TableWriter(path) as writer:
            writer.write(columns)
    if len(comparison.environments) <= MAX_PANELS:
        from matplotlib.figure import Figure

        comparison.plot(figure := Figure())
        with write_atomically(plot) as temporary_path:
            figure.savefig(temporary_path, format="png", dpi=110)
    return comparison


def _read_spec(spec_path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(spec_path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {spec_path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{spec_path} is not valid TOML in UTF-8: {error}.") from None
    for key in settings.keys() - KEYS:
        raise make_unknown_name_error(f"key in {spec_path} called", key, KEYS)
    for key, example in (("learners", "OGD"), ("environments", "iid")):
        if key not in settings:
            raise InputError(f"{spec_path} names no {key}. Add a table such as [{key}.{example}].")
    return settings
