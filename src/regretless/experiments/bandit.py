"""The thesis's experiments again, with function values in place of gradients."""

from collections.abc import Iterator, Mapping

import numpy as np

import regretless as rg
from regretless.arrays import Array
from regretless.experiments.findings import (
    Claim,
    Findings,
    Panel,
    ParallelMap,
    experiment,
    format_means,
    stack_by_label,
)
from regretless.experiments.thesis import create_forecasts
from regretless.experiments.trials import claim_certificate
from regretless.state import clone


def create_predictors(noise: float, bias: float, seed: int) -> dict[str, rg.hints.Predictor]:
    """Return the thesis's hints that depend on the losses. Three share their compiled code."""
    settings = {"perfect": (0.0, 0.0), "noisy": (noise, 0.0), "noisy + bias": (noise, bias)}
    informed = {
        label: rg.hints.Noisy(size, seed, shift) for label, (size, shift) in settings.items()
    }
    return informed | {"previous": rg.hints.Previous()}


def generate_thesis_runs(
    seed: int,
) -> Iterator[tuple[str, rg.Learner, rg.losses.Stream, Array | None, Mapping[str, object]]]:
    """Yield each experiment's name, learner, losses, comparator and hints."""
    market, simplex = rg.losses.LogWealth(rg.samples.nyse_relatives()), rg.Simplex(36)
    hints = {label: rg.losses.LogWealth(rows) for label, rows in create_forecasts(seed).items()}
    best = rg.analysis.best_point(market, simplex).point
    yield "4-1", rg.OptMD(simplex, 16, geometry=rg.Entropy(stabilised=False)), market, best, hints
    draw = rg.environments.Tracking(rounds=500).draw(seed)
    learner = rg.OptDMDMod(draw.domain, 1.0, draw.dynamics, omega=1.0, c=0.01)
    yield "4-2", learner, draw.losses, draw.comparator, create_predictors(1.0, 3.0, seed)
    for name, cls, kappa in (
        ("4-3", rg.OptDMD, 1.0),
        ("4-4", rg.OptDMD, 1.1),
        ("4-5", rg.OptDMDMod, 1.0),
    ):
        draw = rg.environments.Alternating(rounds=100, kappa=kappa).draw()
        yield (
            name,
            cls(draw.domain, 2),
            draw.losses,
            draw.comparator,
            create_predictors(0.5, 0.5, seed),
        )


def compute_regret_differences(seed: int) -> dict[str, float]:
    """Return the relative change in regret under n+1 values, for each experiment and hint."""
    ratios = {}
    for name, learner, losses, comparator, hints in generate_thesis_runs(seed):
        for label, hint in hints.items():
            bandit_regret = rg.run(rg.Bandit(learner), losses, hint).regret(comparator)
            gradient_regret = rg.run(clone(learner), losses, hint).regret(comparator)
            ratios[f"{name}, {label}"] = abs(bandit_regret / gradient_regret - 1)
    return ratios


def run_feedback_types(seed: int) -> dict[str, Array]:
    """Return OGD's regret on noisy quadratics, with each kind of feedback."""
    ball, rng = rg.Ball(5), np.random.default_rng(seed)
    losses = rg.losses.Quadratic(0.3 + 0.2 * rng.normal(size=(20_000, 5)))
    learners = {
        "gradients": rg.OGD(ball),
        "n+1 values": rg.Bandit(rg.OGD(ball)),
        "two values": rg.Bandit(rg.OGD(ball), 2, seed=seed),
        "one value": rg.Bandit(rg.OGD(ball), 1, seed=seed),
    }
    best = losses.centers.mean(axis=0)
    return {k: rg.run(v, losses).regret_curve(best)[99::100] for k, v in learners.items()}


@experiment("bandit", "Bandit feedback")
def run_bandit_experiment(map_cases: ParallelMap) -> Findings:
    """OGD runs on noisy quadratics in five dimensions, with gradients or only values. 5 runs. The
    thesis's learners also replay its five experiments with n+1 values for each gradient.
    """
    curves, changes = (
        stack_by_label(map_cases(run_feedback_types, range(5))),
        compute_regret_differences(0),
    )
    rounds, worst = 100 * np.arange(1, 201), max(changes, key=changes.__getitem__)
    slopes = {
        label: np.polyfit(np.log(rounds[19:]), np.log(curve.mean(axis=0)[19:]), 1)[0]
        for label, curve in curves.items()
    }
    losses = rg.losses.Quadratic(np.random.default_rng(0).normal(0.3, 0.2, (2000, 5)))
    claims = [
        claim_certificate("With n+1 values, regret", rg.run(rg.Bandit(rg.OGD(rg.Ball(5))), losses)),
        Claim(
            "With n+1 values, the thesis's experiments have their full-gradient regret to 5%.",
            f"The largest difference in {len(changes)} runs is {changes[worst]:.2%} ({worst}).",
            changes[worst] <= 0.05,
        ),
        Claim(
            "Regret grows about as sqrt(T) with two values, and no faster than T^(3/4) with one.",
            f"Exponents: {format_means(slopes, '.2f')}",
            slopes["two values"] < 0.6 and slopes["one value"] < 0.8,
        ),
    ]
    return Findings([Panel("Noisy quadratics", rounds, curves, log="xy")], claims)
