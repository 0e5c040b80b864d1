"""A job's report: one HTML file that loads nothing else and runs no script."""

from base64 import b64encode
from os import PathLike
from pathlib import Path

from regretless.errors import InputError
from regretless.files import write_atomically
from regretless.reports.charts import Chart
from regretless.reports.formatting import Section

_DATA_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".gz", ".state", ".npz")


def check_report_path(path: str | PathLike[str]) -> None:
    """Raise `InputError` if a report at `path` would replace a file that is not an HTML page."""
    file = Path(path)
    is_valid = file.suffix.lower() not in _DATA_SUFFIXES
    if is_valid and file.is_file():
        with file.open("rb") as stream:
            start = stream.read(1024).lstrip()
        is_valid = not start or (start.startswith(b"<") and b"html" in start.lower())
    if not is_valid:
        raise InputError(
            f"--report writes an HTML page, and {file} names a data or state file. "
            "Choose a name that ends in .html."
        )


def write_page(
    path: str | PathLike[str],
    title: str,
    sections: list[Section],
    charts: list[Chart],
    hints: str,
    notes: list[str],
) -> None:
    """Write the page atomically. Results and baselines come before the charts, the rest after."""
    from regretless.reports.drawing import render_svg

    images = [
        (chart, *(b64encode(render_svg(chart, is_narrow)).decode() for is_narrow in (False, True)))
        for chart in charts
        if chart.series and len(chart.x)
    ]
    values = {"sections": sections, "images": images, "hints": hints, "notes": notes}
    write_template(path, Path(__file__).with_name("job.html"), title=title, **values)


def write_template(path: str | PathLike[str], template: Path, **values: object) -> None:
    """Render a template that extends `base.html`, with all values escaped, and write it."""
    from jinja2 import Environment, FileSystemLoader

    loader = FileSystemLoader([template.parent, Path(__file__).parent])
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True)
    page = environment.get_template(template.name).render(values)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, "utf-8", "replace")
