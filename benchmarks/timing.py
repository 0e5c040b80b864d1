"""Measure times, and print them as Markdown tables."""

import time
from functools import cache

import numpy as np

UNITS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}


def time_one_call(function):
    """Return the result of `function()`, and its duration in seconds."""
    start_time = time.perf_counter()
    return function(), time.perf_counter() - start_time


def measure_times(*functions, total_seconds=1.0):
    """Return each function's minimum time. Calls are interleaved, so noise affects all equally."""
    min_times = [time_one_call(function)[1] for function in functions]
    # A first call may have compiled, so each function runs at least once more.
    remaining_times = [total_seconds / len(functions)] * len(functions)
    while max(remaining_times) > 0:
        for index, function in enumerate(functions):
            if remaining_times[index] > 0:
                elapsed = time_one_call(function)[1]
                min_times[index] = min(min_times[index], elapsed)
                remaining_times[index] -= elapsed
    return min_times


def measure_time(function, total_seconds=0.2):
    return measure_times(function, total_seconds=total_seconds)[0]


@cache
def measure_bandwidth():
    """Return one core's memory read bandwidth, in bytes per second."""
    block = np.ones(1 << 25)
    return block.nbytes / measure_time(block.max, 0.5)


def format_duration(duration):
    unit = next((unit for unit, size in UNITS.items() if duration < 1000 * size), "s")
    value = duration / UNITS[unit]
    return f"{value:.3g} {unit}" if value < 999.5 else f"{value:.0f} {unit}"


def format_target(target_text, is_met):
    return target_text if is_met else f"{target_text}, missed"


def print_header(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_duration(workload, duration, max_duration):
    """Print a row of three cells: the workload, its time, and the target for that time."""
    target = format_target(format_duration(max_duration), duration <= max_duration)
    print_row(workload, format_duration(duration), target)


def print_comparison_header(title):
    print_header(title, "workload", "regretless", "peer", "peer's time", "speed-up", "target")


def print_comparison(workload, own_time, peer, peer_time, target_ratio=2):
    ratio = peer_time / own_time
    print_row(
        workload,
        format_duration(own_time),
        peer,
        format_duration(peer_time),
        f"{ratio:,.{(ratio < 100) + (ratio < 3)}f}x",
        format_target(f"{target_ratio:g}x", ratio >= target_ratio),
    )


def generate_matrix(row_count, dim, seed=0):
    """Return Gaussian rows whose expected squared norm is 1."""
    return np.random.default_rng(seed).normal(size=(row_count, dim)) / dim**0.5
