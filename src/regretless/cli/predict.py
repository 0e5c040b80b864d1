"""`regretless predict`"""

from regretless.cli import jobs, printing
from regretless.cli.parser import CommandParser
from regretless.errors import InputError
from regretless.pipeline import Job
from regretless.pipeline.config import Option

_OPTIONS = {
    "state": Option("FILE", "The state of any job. It is not changed."),
    "hint": Option("FILE", "A table whose row t forecasts row t."),
} | {name: jobs.SHARED_OPTIONS[name] for name in ("out", "json", "decimal", "date_order", "sheet")}


def run_command(parser: CommandParser) -> None:
    files, arguments = jobs.parse_table_arguments(parser, _OPTIONS)
    if "state" not in arguments:
        raise InputError("Name the state to predict with: --state FILE.")
    prints_json = arguments.pop("json", False)
    job: jobs.AnyJob = Job.load(arguments.pop("state"))
    with jobs.show_progress(files) as progress:
        keep = "out" not in arguments or prints_json
        source = jobs.get_source(files)
        result = job.predict_table(source, keep=keep, progress=progress, **arguments)
    printing.print_predictions(result, prints_json, arguments.get("out"))
