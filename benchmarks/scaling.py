"""How time scales with ten times the input, and with a second core."""

from functools import partial

import regretless as rg
from benchmarks.inputs import create_job_run, generate_job_inputs
from benchmarks.learners import LEARNERS
from benchmarks.timing import (
    format_duration,
    format_target,
    generate_matrix,
    measure_times,
    print_header,
    print_row,
)

MAX_TENFOLD_RATIO, MIN_TWO_THREAD_RATIO = 12, 1.7
# The number of rounds for each learner, chosen so that its longest run takes a few seconds.
ROUND_COUNTS = {"OGD": 10**7, "OptimisticFTRL": 10**7, "MLPoly": 10**7, "Auto": 500_000}


def print_scaling(workload, create_run, size):
    """`create_run(size)` prepares an input of that size, and returns the function to time."""
    small_time, large_time = measure_times(create_run(size // 10), create_run(size))
    ratio = large_time / small_time
    target = format_target(f"{MAX_TENFOLD_RATIO}x", ratio <= MAX_TENFOLD_RATIO)
    times = map(format_duration, (small_time, large_time))
    print_row(workload.format(f"{size:,}"), *times, f"{ratio:.1f}x", target)


def create_batch_run(name, round_count, dim):
    gradients = generate_matrix(round_count, dim)
    return partial(rg.run, LEARNERS[name](dim), gradients, keep_actions=False)


def create_sized_job_run(name, row_count):
    return create_job_run(name, generate_job_inputs(row_count, 2 if name == "track" else 10)[name])


def measure_thread_scaling(round_count):
    print_header("A sweep of 160 runs", "one thread", "two threads", "speed-up", "target")
    learners = {"Auto": {}, "OGD": {"step": [0.01, 0.1, 1.0]}}
    environments = {"drifting-regression": {"rounds": round_count}}
    sweeps = (partial(rg.compare, learners, environments, 40, workers=count) for count in (1, 2))
    times = measure_times(*sweeps, total_seconds=6)
    ratio = times[0] / times[1]
    target = format_target(f"{MIN_TWO_THREAD_RATIO}x", ratio >= MIN_TWO_THREAD_RATIO)
    print_row(*map(format_duration, times), f"{ratio:.2f}x", target)


def main(scale=1.0):
    print_header("Tenfold input", "workload", "tenth of the size", "full size", "ratio", "target")
    for name, round_count in ROUND_COUNTS.items():
        create_run = partial(create_batch_run, name)
        print_scaling(
            f"{name}, d=10, T={{}}", partial(create_run, dim=10), int(round_count * scale)
        )
        print_scaling(f"{name}, T=200, d={{}}", partial(create_run, 200), int(100_000 * scale))
    for name in ("portfolio", "blend", "learn", "track"):
        create_run = partial(create_sized_job_run, name)
        print_scaling(f"`{name}`, {{}} rows", create_run, int(500_000 * scale))
    measure_thread_scaling(int(10_000 * scale))
