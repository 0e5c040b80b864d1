"""The solvers behind regret, in units of one pass over the same losses."""

import numpy as np

import regretless as rg
from benchmarks.timing import (
    format_duration,
    generate_matrix,
    measure_time,
    print_header,
    print_row,
)
from regretless import losses
from regretless.analysis import best_path, best_point, minimisers

SIZES = (1000, 2), (100_000, 10), (2000, 200)


def create_cases(rounds, dim):
    rows, ball = generate_matrix(rounds, dim), rg.Ball(dim)
    targets = rows.sum(axis=1) / dim**0.5 + generate_matrix(rounds, 1, seed=1)[:, 0]
    market, centers = losses.LogWealth(np.exp(0.02 * dim**0.5 * rows)), losses.Quadratic(rows)
    return {
        "best point, linear": (best_point, losses.Linear(rows), ball, {}),
        "best point, quadratic": (best_point, centers, ball, {}),
        "best point, squared": (best_point, losses.Squared(rows, targets), ball, {}),
        "best point, logistic": (best_point, losses.Logistic(rows, targets > 0), ball, {}),
        "best point, absolute": (best_point, losses.Absolute(rows, targets), ball, {}),
        "best point, log-wealth": (best_point, market, rg.Simplex(dim), {}),
        "each round's minimiser": (minimisers, centers, ball, {}),
        "best path, 5 switches": (best_path, losses.Linear(rows), rg.Simplex(dim), {"switches": 5}),
    }


def measure_solver(solver, stream, domain, options):
    duration = measure_time(lambda: solver(stream, domain, **options))
    pass_time = measure_time(lambda: stream.total(domain.center), 0.05)
    return f"{format_duration(duration)} ({duration / pass_time:,.0f})"


def main():
    columns = [create_cases(*size) for size in SIZES]
    title = "Hindsight solvers: time, and as passes over the losses"
    print_header(title, "solver", *(f"T={rounds:,}, d={dim}" for rounds, dim in SIZES))
    for name in columns[0]:
        print_row(name, *(measure_solver(*column[name]) for column in columns))
