"""The time of `regretless reproduce`, with a warm cache."""

import tempfile
from contextlib import chdir

from benchmarks.commands import create_cli_command
from benchmarks.timing import measure_time, print_duration, print_header


def main():
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        print_header("All experiments, with a warm cache", "command", "time", "target")
        print_duration("`reproduce`", measure_time(create_cli_command("reproduce")), 20)
