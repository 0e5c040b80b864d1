"""Every learner through both interfaces, and the time to read a row from memory."""

import numpy as np

import regretless as rg
from benchmarks.timing import (
    format_duration,
    generate_matrix,
    measure_bandwidth,
    measure_time,
    print_header,
    print_row,
)

DIMS = 2, 10, 1000, 100_000
BALL_LEARNERS = "OGD OptMD OptDMD OptDMDMod FTRL OptimisticFTRL OptimisticFTL CoinBetting DoG"
SIMPLEX_LEARNERS = (
    "ExponentiatedGradient Hedge AdaHedge FixedShare MLPoly BOA SoftBayes Squint FTPL"
)


def create_factories(domain, names):
    return {name: lambda d, name=name: getattr(rg, name)(domain(d)) for name in names.split()}


LEARNERS = {
    **create_factories(rg.Ball, BALL_LEARNERS),
    **create_factories(rg.Simplex, SIMPLEX_LEARNERS),
    "AdaGrad": lambda d: rg.AdaGrad(rg.Box(-np.ones(d), 1)),
    "Ader": lambda d: rg.Ader(rg.Ball(d), 10_000, 2.0),
    "SwordPP": lambda d: rg.SwordPP(rg.Ball(d), 10_000, 2.0),
    "StronglyAdaptive": lambda d: rg.StronglyAdaptive(rg.Ball(d)),
    "Auto": lambda d: rg.Auto(rg.Ball(d)),
    "OnlineFrankWolfe": lambda d: rg.OnlineFrankWolfe(rg.Simplex(d), 10_000, 2.0),
    "MetaGrad": lambda d: rg.MetaGrad(rg.Ball(d), 10_000, 2.0) if d <= 10 else None,
    "Router": lambda d: rg.Router([(i // 2, i // 2 + 1) for i in range(d)]),
    "Bandit": lambda d: rg.Bandit(rg.OGD(rg.Ball(d)), points=2),
    "ONS": lambda d: rg.ONS(rg.Reals(d)) if d <= 1000 else None,
    "DiscountedRidge": lambda d: rg.DiscountedRidge(rg.Reals(d)) if d <= 10 else None,
}


def measure_round_times(learner, gradients):
    if learner is None:
        return ""
    is_expensive = isinstance(learner, rg.ONS) and learner.dim > 100
    gradients = gradients[:50] if is_expensive else gradients
    batch = measure_time(lambda: rg.run(learner, gradients, keep_actions=False), 0.1)
    rows = list(gradients[:500])
    single = measure_time(lambda: [(learner.predict(), learner.update(row)) for row in rows], 0.1)
    return f"{format_duration(batch / len(gradients))} / {format_duration(single / len(rows))}"


def main():
    tables = [generate_matrix(4_000_000 // max(dim, 40), dim) for dim in DIMS]
    title = "Every learner on linear losses, time per round: batch / single rounds"
    print_header(title, "learner", *(f"d={dim:,}" for dim in DIMS))
    print_row(
        f"reading a row, at {measure_bandwidth() / 1e9:.0f} GB/s",
        *(format_duration(8 * d / measure_bandwidth()) for d in DIMS),
    )
    for name, create_learner in LEARNERS.items():
        print_row(
            name,
            *(measure_round_times(create_learner(dim), rows) for dim, rows in zip(DIMS, tables)),
        )
