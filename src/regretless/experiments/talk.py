"""The results of "Between Stochastic and Adversarial Online Convex Optimization" (Sachs et al.)."""

from functools import partial
from typing import Any

import numpy as np

import regretless as rg
from regretless import environments
from regretless.arrays import Array
from regretless.experiments.findings import (
    Claim,
    Findings,
    Panel,
    ParallelMap,
    experiment,
    format_means,
)
from regretless.experiments.trials import (
    SEEDS,
    claim_expected_bound,
    claim_growth_rate,
    compare_regrets,
    compute_adaftrl_bound,
    compute_regrets,
    create_adaftrl,
    create_ftl,
)

HORIZONS = [100, 200, 400, 800, 1600, 3200, 6400]
EXPECTED = "Expected regret stays within the bound of order D (sqrt(variance) + sqrt(drift))."


@experiment("noise", "Regret against the noise")
def run_noise_experiment(map_cases: ParallelMap) -> Findings:
    """Optimistic AdaFTRL runs on i.i.d. quadratic losses on the unit ball in five dimensions, whose
    gradients have standard deviation sigma. 40 runs, of 4,000 rounds on the left.
    """
    sigmas = 2.0 ** np.arange(-3, 3)
    cases = [environments.IID(rounds=4000, noise=sigma) for sigma in sigmas]
    runs, bounds = (
        compute_regrets(map_cases, create_adaftrl, cases),
        [compute_adaftrl_bound(environment) for environment in cases],
    )
    curves = {
        f"sigma = {sigma:g}": compute_regrets(
            map_cases,
            create_adaftrl,
            [environments.IID(rounds=rounds, noise=sigma) for rounds in HORIZONS],
        )
        for sigma in (0.0, 0.25, 1.0)
    }
    claims = [
        claim_expected_bound(EXPECTED, runs, bounds),
        claim_growth_rate("Regret grows in proportion to sigma.", sigmas, runs, 1),
        claim_growth_rate("With noise, it grows as sqrt(T).", HORIZONS, curves["sigma = 1"], 0.5),
        claim_growth_rate("Without noise, it stops growing.", HORIZONS, curves["sigma = 0"], 0),
    ]
    panels = [
        Panel("By noise", sigmas, {"AdaFTRL": runs, "bound": bounds}, "sigma", log="xy"),
        Panel("By horizon", HORIZONS, curves, "rounds", log="xy"),
    ]
    return Findings(panels, claims)


@experiment("drift", "Regret against the drift")
def run_drift_experiment(map_cases: ParallelMap) -> Findings:
    """The mean of a quadratic loss flips every round, by a growing amount, with sigma = 0.01.
    Optimistic AdaFTRL plays 4,000 rounds on the unit ball. 40 runs.
    """
    cases = [
        environments.Adversarial(rounds=4000, signal=size, noise=0.01, loss="quadratic")
        for size in 2.0 ** np.arange(-4, 2)
    ]
    roots = np.sqrt([environment.drift for environment in cases])
    runs, bounds = (
        compute_regrets(map_cases, create_adaftrl, cases),
        [compute_adaftrl_bound(environment) for environment in cases],
    )
    claims = [
        claim_expected_bound(EXPECTED, runs, bounds),
        claim_growth_rate("Regret grows as the root of the drift.", roots, runs, 1),
    ]
    series = {"AdaFTRL": runs, "bound": bounds}
    return Findings([Panel("By drift", roots, series, "sqrt(drift)", log="xy")], claims)


@experiment("random-order", "Random order against i.i.d.")
def run_random_order_experiment(map_cases: ParallelMap) -> Findings:
    """Optimistic AdaFTRL runs on a fixed set of quadratic losses: shuffled once, shuffled for each
    of ten passes over a set a tenth the size, or drawn with replacement. 40 runs.
    """
    orders: dict[str, dict[str, Any]] = {
        "i.i.d.": {"replace": True},
        "one pass": {},
        "ten passes": {"passes": 10},
    }
    cases = {
        label: [environments.RandomOrder(rounds=rounds, **order) for rounds in HORIZONS]
        for label, order in orders.items()
    }
    runs = {
        label: compute_regrets(map_cases, create_adaftrl, order_cases)
        for label, order_cases in cases.items()
    }
    final_regrets = {label: regrets[:, -1].mean() for label, regrets in runs.items()}
    claims = [
        claim_expected_bound(
            f"The bound for random order holds over {label}.",
            runs[label],
            map(compute_adaftrl_bound, cases[label]),
        )
        for label in ("one pass", "ten passes")
    ]
    text = "Random order costs about as much as i.i.d. (taken as at most 1.5 times)."
    claims.append(
        Claim(
            text,
            f"After 6,400 rounds: {format_means(final_regrets)}",
            max(final_regrets.values()) < 1.5 * final_regrets["i.i.d."],
        )
    )
    return Findings([Panel("By horizon", HORIZONS, runs, "rounds", log="xy")], claims)


@experiment("perturbations", "Adversarially perturbed losses")
def run_perturbations_experiment(map_cases: ParallelMap) -> Findings:
    """I.i.d. quadratic losses with sigma = 0.1 get a slope of a given size added in every other
    round. Optimistic AdaFTRL is scored on the observed losses, and on the true loss. 40 runs of
    4,000 rounds.
    """
    sizes = 2.0 ** np.arange(-6, 1)
    cases = [environments.Perturbed(rounds=4000, noise=0.1, size=size) for size in sizes]
    observed_regrets, mean_regrets = (
        compute_regrets(map_cases, create_adaftrl, cases, uses_means)
        for uses_means in (False, True)
    )
    bounds = np.array([compute_adaftrl_bound(environment) for environment in cases])
    mean_loss_bounds = bounds + [
        environment.domain.diameter * environment.corruption for environment in cases
    ]
    claims = [
        claim_expected_bound(
            "Regret on the perturbed losses grows as the root of the summed squared sizes.",
            observed_regrets,
            bounds,
        ),
        claim_expected_bound(
            "Regret on the true loss is larger by at most D times the summed sizes.",
            mean_regrets,
            mean_loss_bounds,
        ),
    ]
    panels = [
        Panel(title, sizes, {"AdaFTRL": runs, "bound": bound}, "size of a perturbation", log="xy")
        for title, runs, bound in (
            ("On the observed losses", observed_regrets, bounds),
            ("On the true loss", mean_regrets, mean_loss_bounds),
        )
    ]
    return Findings(panels, claims)


@experiment("strong-convexity", "The log T rate for strongly convex means")
def run_strong_convexity_experiment(map_cases: ParallelMap) -> Findings:
    """Optimistic follow-the-leader and optimistic AdaFTRL run on i.i.d. quadratic losses with
    sigma = 0.5. Regret is on the mean loss, against its minimiser. 40 runs.
    """
    cases = [environments.IID(rounds=rounds) for rounds in HORIZONS]
    factories = {"FTL": create_ftl, "AdaFTRL": create_adaftrl}
    runs, adaftrl_runs = compare_regrets(map_cases, factories, cases, True).values()
    bounds = [rg.analysis.leader_bound(environment, 1.0) for environment in cases]
    added = np.diff(runs.mean(axis=0))
    claims = [
        claim_expected_bound(
            "The leader's expected regret stays within the bound of order log T.", runs, bounds
        ),
        Claim(
            "Each doubling of T adds the same regret (taken as within a factor of 1.5).",
            "Added by each doubling: " + ", ".join(f"{step:.3f}" for step in added),
            added.max() < 1.5 * added.min(),
        ),
        claim_growth_rate(
            "AdaFTRL, which ignores the curvature, stays at sqrt(T).", HORIZONS, adaftrl_runs, 0.5
        ),
    ]
    both = {"optimistic FTL": runs, "AdaFTRL": adaftrl_runs, "FTL's bound": bounds}
    panels = [
        Panel("A straight line in log T", HORIZONS, {"optimistic FTL": runs}, "rounds", log="x"),
        Panel("Against AdaFTRL", HORIZONS, both, "rounds", log="xy"),
    ]
    return Findings(panels, claims)


@experiment("lower-bounds", "The lower bounds")
def run_lower_bounds_experiment(map_cases: ParallelMap) -> Findings:
    """Three environments in which no learner can do well, each with the learner whose upper
    bound matches it. Regret is on the mean loss for the biased coin. 200 runs.
    """
    settings = [
        ("Fair signs", environments.CoinFlips, create_adaftrl, "sigma D sqrt(T / 8)"),
        ("A small bias", environments.BiasedCoin, create_adaftrl, "sigma D sqrt(T) / 10"),
        ("A hidden mean", environments.HiddenMean, create_ftl, "the Bayes risk, of order log T"),
    ]
    horizons, panels, claims = HORIZONS[::2], [], []
    for title, cls, create_learner, formula in settings:
        cases = [cls(rounds=rounds) for rounds in horizons]
        runs = compute_regrets(
            map_cases,
            create_learner,
            cases,
            uses_mean_losses=cls is environments.BiasedCoin,
            seeds=200,
        )
        bounds = [environment.lower_bound for environment in cases]
        claims.append(
            claim_expected_bound(
                f"{title}: expected regret is at least {formula}.", runs, bounds, lower=True
            )
        )
        series = {
            "AdaFTRL" if create_learner is create_adaftrl else "optimistic FTL": runs,
            "lower bound": bounds,
        }
        panels.append(Panel(title, horizons, series, "rounds", log="x"))
    return Findings(panels, claims)


def compute_batch_errors(seed: int, method: str, noise: float, iterations: Array) -> Array:
    """Return the error of `rg.minimize` on a quadratic with curvatures from 1e-8 to 1."""
    curvatures = np.geomspace(1e-8, 1, 40)
    best = np.full(40, 0.9 / np.sqrt(40))

    def gradient(x: Array, rng: np.random.Generator) -> Array:
        return curvatures * (x - best) + rng.normal(0, noise / np.sqrt(40), 40)

    options: dict[str, Any] = {"method": method, "smoothness": 1, "seed": seed, "keep_path": True}
    path: Any = rg.minimize(gradient, rg.Ball(40), iterations[-1], **options).path
    return (path[iterations - 1] - best) ** 2 @ curvatures / 2


@experiment("acceleration", "Online-to-batch conversion, plain and accelerated")
def run_acceleration_experiment(map_cases: ParallelMap) -> Findings:
    """A badly conditioned quadratic in 40 dimensions, with L = 1, is minimised over the unit ball,
    from exact gradients and from ones with sigma = 0.01 (10 runs). The plain method averages
    gradient descent's actions.
    """
    steps, panels = 2 ** np.arange(4, 13), []
    for noise, seeds in ((0.0, 1), (0.01, SEEDS // 4)):
        series = {
            method: np.array(
                map_cases(
                    partial(compute_batch_errors, method=method, noise=noise, iterations=steps),
                    range(seeds),
                )
            )
            for method in ("accelerated", "average")
        }
        series["accelerated bound"] = 32 / (steps * (steps + 1)) + 3.27 * 2 * noise / np.sqrt(steps)
        panels.append(Panel(f"sigma = {noise:g}", steps, series, "iterations", "error", log="xy"))
    exact, noisy = (panel.series for panel in panels)
    ratios = [
        (entry["accelerated"].mean(axis=0) / entry["accelerated bound"]).max()
        for entry in (exact, noisy)
    ]
    claims = [
        Claim(
            "The accelerated error is at most 8 L D^2 / T^2 + 3.27 D sigma / sqrt(T).",
            f"It reaches {max(ratios):.2%} of that",
            max(ratios) <= 1,
            "proved",
        ),
        claim_growth_rate(
            "Without noise, the accelerated error falls as 1 / T^2.",
            steps,
            exact["accelerated"],
            -2,
        ),
        claim_growth_rate("Plain averaging falls only as 1 / T.", steps, exact["average"], -1),
    ]
    return Findings(panels, claims)
