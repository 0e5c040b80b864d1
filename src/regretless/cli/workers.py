"""The options of the commands that run many tasks in parallel or on a cluster."""

from typing import Any

from regretless.cli.parser import CommandParser


def parse_with_worker_options(parser: CommandParser) -> dict[str, Any]:
    """Declare `--workers` and `--scheduler`, and return the arguments, which include both."""
    parser.add_option("--workers", "N", "The number of workers; by default one per core.", int)
    parser.add_option("--scheduler", "ADDRESS", "Run on this Dask scheduler instead.")
    arguments = {"workers": None, "scheduler": None} | parser.parse_arguments()
    if arguments["workers"] is not None and arguments["workers"] < 1:
        parser.error(f"--workers must be at least 1, not {arguments['workers']}")
    return arguments
