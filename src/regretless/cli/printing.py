"""Results go to standard output; progress, status messages and errors go to standard error."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from regretless.reports.formatting import Section, create_sections, tabulate_columns

if TYPE_CHECKING:
    from rich.progress import Progress

    from regretless.pipeline import JobResult

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MAX_INDENTED_SERIES, _MAX_PRINTED_ROWS = 1000, 24
# Progress appears after this many seconds. A log that is not a terminal gets it at this interval.
_PROGRESS_DELAY, _LOG_INTERVAL = 2.0, 10.0


def strip_control_characters(text: str) -> str:
    """Replace the characters by which a file's text could control the terminal."""
    return _CONTROL_CHARACTERS.sub("?", text)


def print_status(message: str) -> None:
    print(strip_control_characters(message), file=sys.stderr, flush=True)


@cache
def announce_compiling() -> None:
    """Print one status message if this process has to compile."""
    from regretless.jit import add_compile_listener

    message = "Compiling for this machine. Later runs skip this step."
    add_compile_listener(cache(lambda: print_status(message)))


@contextmanager
def progress_bar(unit: str = "rows") -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total). It shows nothing unless the work takes some seconds."""
    next_time = time.monotonic() + _PROGRESS_DELAY
    bar: Progress | None = None

    def report_progress(done: int, total: int) -> None:
        nonlocal next_time, bar
        if bar is None and (done == total or time.monotonic() < next_time):
            return
        if not sys.stderr.isatty():
            print_status(f"{done:,} of {total:,} {unit}")
            next_time = time.monotonic() + _LOG_INTERVAL
            return
        if bar is None:
            from rich import console, progress

            bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            stack.enter_context(bar).add_task(unit, total=total)
        bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield report_progress


def print_json(document: Mapping[str, Any]) -> None:
    # Only compact output uses the fast encoder, which matters with many series.
    indent = None if len(document.get("series") or ()) > _MAX_INDENTED_SERIES else 2
    print(json.dumps(document, indent=indent, allow_nan=False))


def print_summary(result: JobResult[object]) -> None:
    """Print a job's result in about one screen."""
    counts = f"{result.new_rows:,} new row{'s' * (result.new_rows != 1)}"
    counts += f", {result.late_rows:,} with late outcomes" * bool(result.late_rows)
    title = f"{result.title} ({counts})"
    print_sections(title, result.get_sections(8), [result.hints, *result.notes])


def print_predictions(result: JobResult[object], prints_json: bool, out: str | None) -> None:
    """Print the result of `regretless predict`: its rows, and the job's next decision."""
    from regretless.pipeline.result import to_json_value

    figures = {name: result[name] for name in ("forecasts", "next") if hasattr(result, name)}
    if prints_json:
        document = {"rows": result.new_rows, "predictions": to_json_value(result.columns)}
        print_json(document | figures | {"notes": result.notes})
        return
    sections = create_sections({"next": figures.get("next", {})}, {}, {}, _MAX_PRINTED_ROWS)
    remarks = [f"The predictions are in {out}."] if out else []
    if not out and result.new_rows:
        sections.insert(0, tabulate_columns("Predictions", result.columns, _MAX_PRINTED_ROWS))
        remarks += ["--out writes all rows."] * (result.new_rows > _MAX_PRINTED_ROWS)
    print_sections(f"{result.title} ({result.new_rows:,} predicted)", sections, remarks)


def print_description(path: str, description: Mapping[str, Any]) -> None:
    """Print what `pipeline.inspection.describe_job` returned."""
    figures = {name: value for name, value in description.items() if name not in ("series", "key")}
    roles = {"key": description["key"], "series": list(description.get("series") or ())}
    sections = create_sections(figures, {}, {k: v for k, v in roles.items() if v}, 12)
    print_sections(path, sections, [])


def print_sections(title: str, sections: list[Section], remarks: list[str]) -> None:
    """Print sections between a title and some sentences. All text is literal."""

    def emphasise(text: str) -> str:
        text = strip_control_characters(text)
        return f"\x1b[1m{text}\x1b[0m" if sys.stdout.isatty() else text

    blocks = [emphasise(title)]
    for section in sections:
        lines = strip_control_characters("\n".join(section.format_lines()))
        blocks.append(f"{emphasise(section.title)}\n{lines}")
    blocks.append(strip_control_characters("\n".join(filter(None, remarks))))
    print("\n\n".join(filter(None, blocks)))
