"""Whole commands, from the start of the process to its exit."""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from benchmarks.inputs import (
    VOWPAL_WABBIT_OPTIONS,
    format_vowpal_wabbit_lines,
    generate_job_inputs,
    generate_labelled_rows,
)
from benchmarks.timing import (
    format_duration,
    format_target,
    measure_times,
    print_comparison,
    print_comparison_header,
    print_duration,
    print_header,
    print_row,
    time_one_call,
)

JOB_OPTIONS = {"portfolio": "", "blend": "--target y", "learn": "--target y", "track": ""}
SMALL_ROW_COUNT, COLUMN_COUNT = 300, 10
MAX_START_UP_RATIO, MAX_FIRST_RUN_SECONDS = 4, 5
# Runs a command and prints its peak memory. A child of this process would inherit this one's peak.
PEAK_MEMORY_SCRIPT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True, "
    "check=True); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def create_python_command(*arguments, **variables):
    command, environment = [sys.executable, *arguments], os.environ | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    return lambda: subprocess.run(command, env=environment, check=True, capture_output=True).stdout


def create_cli_command(command_line, **variables):
    return create_python_command("-m", "regretless", *command_line.split(), **variables)


def measure_command(command_line, **variables):
    """Run a command once, and return its time and its peak memory as text."""
    arguments = sys.executable, "-m", "regretless", *command_line.split()
    command = create_python_command("-c", PEAK_MEMORY_SCRIPT, *arguments, **variables)
    peak_memory, duration = time_one_call(command)
    megabytes = int(peak_memory) / (1e6 if sys.platform == "darwin" else 1e3)
    return format_duration(duration), f"{megabytes:,.0f} MB"


def write_csv(path, values, targets=None):
    columns = {f"x{index}": column.round(5) for index, column in enumerate(values.T)}
    if targets is not None:
        columns["y"] = targets.round(5)
    csv.write_csv(pa.table(columns), path)


def write_job_inputs(row_count):
    """Write a CSV file for each job, and return each job's command line."""
    inputs = generate_job_inputs(row_count, COLUMN_COUNT)
    inputs["learn"] = generate_labelled_rows(row_count, COLUMN_COUNT)
    inputs["track"] = (inputs["track"][0][:, :2],)
    for name, arrays in inputs.items():
        write_csv(f"{name}-{row_count}.csv", *arrays)
    return {name: f"{name} {name}-{row_count}.csv {JOB_OPTIONS[name]}" for name in inputs}


def measure_first_runs(command_lines):
    print_header("The first run, with an empty cache", "command", "time", "target")
    for name, command_line in command_lines.items():
        caches = f"cache-{name}", f"second-cache-{name}"
        commands = [create_cli_command(command_line, NUMBA_CACHE_DIR=cache) for cache in caches]
        duration = min(time_one_call(command)[1] for command in commands)
        print_duration(f"`{name}`", duration, MAX_FIRST_RUN_SECONDS)
    demo = create_cli_command("demo", NUMBA_CACHE_DIR="cache-demo", MPLCONFIGDIR="fonts")
    print_duration("`demo`", time_one_call(demo)[1], 15)


def measure_start_up(command_lines):
    """Time the commands with the caches that `measure_first_runs` filled."""
    commands = {"--help": create_cli_command("--help")} | {
        name: create_cli_command(command_line, NUMBA_CACHE_DIR=f"cache-{name}")
        for name, command_line in command_lines.items()
    }
    numpy_time, *times = measure_times(
        create_python_command("-c", "import numpy"), *commands.values(), total_seconds=12
    )
    title = f"Later runs on {SMALL_ROW_COUNT} rows; `import numpy` takes "
    print_header(title + format_duration(numpy_time), "command", "time", "ratio", "target")
    for name, duration in zip(commands, times):
        ratio = duration / numpy_time
        target = format_target(f"{MAX_START_UP_RATIO}x", ratio <= MAX_START_UP_RATIO)
        print_row(f"`{name}`", format_duration(duration), f"{ratio:.1f}x", target)


def compare_with_vowpal_wabbit(row_count):
    features, labels = generate_labelled_rows(row_count, COLUMN_COUNT)
    write_csv("labelled.csv", features, labels)
    Path("labelled.vw").write_text("\n".join(format_vowpal_wabbit_lines(features, labels)))
    workspace = f"Workspace('{VOWPAL_WABBIT_OPTIONS} -d labelled.vw')"
    own_time, peer_time = measure_times(
        create_cli_command("learn labelled.csv --target y --method linear"),
        create_python_command("-c", f"from vowpalwabbit import Workspace; {workspace}.finish()"),
        total_seconds=30,
    )
    print_comparison_header(f"A file of {row_count:,} rows")
    print_comparison("`learn --method linear`", own_time, "Vowpal Wabbit", peer_time)


def measure_large_files(row_count):
    print_header(f"Files of {row_count:,} rows, with --out", "command", "time", "peak memory")
    for name, command_line in write_job_inputs(row_count).items():
        command_line += f" --out {name}-out.csv"
        print_row(f"`{name}`", *measure_command(command_line, NUMBA_CACHE_DIR=f"cache-{name}"))


def main(scale=1.0):
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        command_lines = write_job_inputs(SMALL_ROW_COUNT)
        measure_first_runs(command_lines)
        measure_start_up(command_lines)
        compare_with_vowpal_wabbit(int(1_500_000 * scale))
        measure_large_files(int(1_000_000 * scale))
