"""The commands of the table jobs, generated from their configs."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from regretless.cli import printing
from regretless.cli.parser import CommandParser
from regretless.jobs import import_job
from regretless.pipeline import Job, run_job
from regretless.pipeline.config import Option

# Progress is reported only once a file has been read, so a file above this size is announced.
_LARGE_FILE_BYTES = 50_000_000
_FILES_HELP = "CSV, TSV, Parquet or xlsx files, or a directory; - for standard input."
_HINT_HELP = "A table whose row t forecasts row t, or a built-in hint"
SHARED_OPTIONS = {
    "state": Option("FILE", "Create or continue this state. Options left out come from it."),
    "key": Option(
        "COLUMN", "What identifies a row, if not its label. May be repeated.", is_repeatable=True
    ),
    "append": Option(
        "", "With --state: all rows are new, though they have no keys.", cli_type=bool
    ),
    "out": Option("FILE", "Write the new rows' decisions: .csv, .tsv or .parquet."),
    "report": Option("FILE.html", "Write a self-contained report."),
    "json": Option("", "Print the figures as JSON.", cli_type=bool),
    "decimal": Option(".|,", "The decimal mark, where a file leaves it open."),
    "date_order": Option("ORDER", "dmy, mdy or ymd, for dates such as 01/02/24."),
    "sheet": Option("NAME", "The sheet to read, in a workbook that has several."),
}

type AnyJob = Job[Any, Any, Any]


def run_job_command(parser: CommandParser, job_name: str) -> None:
    """Run the job `job_name` on the files and options of the command line."""
    job_class = import_job(job_name)
    task = job_class.task
    parser.description = task.description
    hint_help = f"{_HINT_HELP}: {', '.join(task.hint_names)}."
    hint = Option("FILE|NAME", hint_help, is_repeatable=task.takes_several_hints)
    options = task.config_class.get_options() | {"hint": hint} | SHARED_OPTIONS
    files, arguments = parse_table_arguments(parser, options)
    files = task.parse_command_line(files, arguments)
    prints_json, state = arguments.pop("json", False), arguments.get("state")
    if task.takes_several_hints and len(arguments.get("hint", ())) == 1:
        arguments["hint"] = arguments["hint"][0]

    def announce_wait() -> None:
        printing.print_status(f"Waiting for another job that is using {state}.")

    with show_progress(files) as progress:
        arguments |= {"keep": False, "remember": state is not None, "progress": progress}
        result = run_job(job_class, get_source(files), arguments, announce_wait)
    if prints_json:
        printing.print_json(result.to_dict())
    else:
        printing.print_summary(result)


def parse_table_arguments(
    parser: CommandParser, options: Mapping[str, Option]
) -> tuple[list[str], dict[str, Any]]:
    """Declare the input files and `options`. Return the files, and the options that were given."""
    parser.add_positional("files", "FILE", _FILES_HELP, "+")
    for name, item in options.items():
        flag = item.flag or "--" + name.replace("_", "-")
        parser.add_option(flag, item.metavar, item.help, item.cli_type, name, item.is_repeatable)
    arguments = parser.parse_arguments()
    return arguments.pop("files"), arguments


def get_source(files: list[str]) -> str | list[str]:
    return files[0] if len(files) == 1 else files


@contextmanager
def show_progress(files: list[str]) -> Iterator[Callable[[int, int], None]]:
    printing.announce_compiling()
    for path in files:
        if os.path.isfile(path) and (size := os.path.getsize(path)) > _LARGE_FILE_BYTES:
            printing.print_status(f"Reading {path} ({size / 1e6:,.0f} MB).")
    with printing.progress_bar() as progress:
        yield progress
