"""Questions that the talk leaves open. The answers are measured, not proved."""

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
    stack_by_label,
)
from regretless.experiments.trials import (
    claim_certificate,
    compare_regrets,
    create_adaftrl,
    create_sgd,
    fit_exponent,
)


def create_adaptive_sgd(environment: environments.Environment) -> rg.Learner:
    return rg.OGD(environment.domain)


def create_ader(environment: environments.Environment) -> rg.Learner:
    return rg.Ader(environment.domain, environment.rounds, environment.lipschitz)


def create_auto(environment: environments.Environment) -> rg.Learner:
    return rg.Auto(environment.domain)


EXPERT_MEANS = np.array([0.4, *[0.6] * 7])
STATIC = {"AdaFTRL": create_adaftrl, "SGD": create_sgd, "adaptive SGD": create_adaptive_sgd}


@experiment("sgd", "Plain SGD against the optimistic learner")
def run_plain_sgd_experiment(map_cases: ParallelMap) -> Findings:
    """Gradient descent with the worst-case step D / (G sqrt(t)), and with a step that adapts to the
    gradients' norms, against optimistic AdaFTRL. The quadratic losses have their minimiser inside
    the unit ball or outside it, where the gradient does not vanish. 40 runs of 4,000 rounds.
    """
    sigmas = 2.0 ** np.arange(-5, 2)
    panels = []
    for title, signal in (("Minimiser inside", 0.5), ("Minimiser outside", 2.0)):
        cases = [environments.IID(rounds=4000, signal=signal, noise=sigma) for sigma in sigmas]
        series = compare_regrets(map_cases, STATIC, cases)
        panels.append(Panel(title, sigmas, series, "sigma", log="xy"))
    low_noise_regrets = {label: runs[:, 0] for label, runs in panels[1].series.items()}
    result = rg.run(create_sgd(cases[0]), cases[0].draw(0).losses)
    claims = [
        claim_certificate("On one run, SGD's regret", result),
        Claim(
            "SGD's regret depends on the noise, although its bound depends on the gradients' size.",
            f"Minimiser outside, sigma = 1/32: {format_means(low_noise_regrets, '.3g')}; "
            f"SGD's bound is {1.5 * 2 * 3 * 4000**0.5:.0f}",
            low_noise_regrets["SGD"].mean() < 3 * low_noise_regrets["AdaFTRL"].mean(),
        ),
    ]
    return Findings(panels, claims)


def generate_expert_losses(seed: int, corrupted: int) -> Array:
    """Return Bernoulli losses, of which the first `corrupted` rounds penalise the best expert."""
    losses = (np.random.default_rng(seed).random((8000, 8)) < EXPERT_MEANS).astype(float)
    losses[:corrupted] = np.eye(8)[0]
    return losses


def run_corrupted_experts(seed: int, corrupted: int) -> dict[str, Array]:
    """Return the regret on the true means, when the first rounds are adversarial."""
    losses, simplex = generate_expert_losses(seed, corrupted), rg.Simplex(8)
    learners = {
        "AdaHedge": rg.AdaHedge(simplex),
        "entropic AdaFTRL": rg.OptimisticFTRL(simplex),
        "Hedge at rate 1 / sqrt(t)": rg.OMD(simplex),
    }
    actions: dict[str, Any] = {k: rg.run(v, losses).actions for k, v in learners.items()}
    return {
        label: np.cumsum(weights @ EXPERT_MEANS - EXPERT_MEANS[0])
        for label, weights in actions.items()
    }


@experiment("experts", "Stochastic experts with perturbations")
def run_experts_experiment(map_cases: ParallelMap) -> Findings:
    """One of eight experts errs with probability 0.4, and the others with 0.6. In the first C
    rounds an adversary makes it the only one to err. Regret is on the true means. 40 runs of 8,000
    rounds.
    """
    budgets = [0, 50, 100, 200, 400]
    curves = {
        c: stack_by_label(map_cases(partial(run_corrupted_experts, corrupted=c), range(40)))
        for c in budgets
    }
    final_regrets = {k: np.column_stack([curves[c][k][:, -1] for c in budgets]) for k in curves[0]}
    late = {label: (runs[:, -1] - runs[:, 3999]).mean() for label, runs in curves[100].items()}
    powers = {
        label: fit_exponent(budgets[1:], runs[:, 1:]) for label, runs in final_regrets.items()
    }
    result = rg.run(rg.AdaHedge(rg.Simplex(8)), generate_expert_losses(0, 100))
    claims = [
        claim_certificate("On one run with C = 100, AdaHedge's regret", result),
        Claim(
            "AdaHedge's regret stops growing after the perturbations (taken as adding under 0.5).",
            f"Added in the second half, with C = 100: {format_means(late, '.2g')}",
            late["AdaHedge"] < 0.5,
        ),
        Claim(
            "Each learner's regret grows no faster than in proportion to C.",
            f"Fitted exponents: {format_means(powers, '.2f')}",
            max(powers.values()) < 1.05,
        ),
    ]
    panels = [
        Panel("C = 100", np.arange(1, 8001), curves[100], log="x"),
        Panel("By perturbation", budgets, final_regrets, "perturbed rounds C"),
    ]
    return Findings(panels, claims)


@experiment("dynamic", "Dynamic regret under the stochastically extended adversary", is_slow=True)
def run_dynamic_experiment(map_cases: ParallelMap) -> Findings:
    """The mean of a quadratic loss circles the origin, and regret is against its moving minimiser.
    On the left sigma = 0.25; on the right the speed is 0.004 radians a round. 40 runs of 4,000
    rounds.
    """
    factories = STATIC | {"Ader": create_ader, "Auto": create_auto}
    speeds, sigmas = 0.001 * 2.0 ** np.arange(7), 2.0 ** np.arange(-5, 1)
    circling = partial(environments.Drifting, rounds=4000, dynamic=True)
    sweeps = (
        ("By speed", speeds, "radians a round", [circling(speed=v, noise=0.25) for v in speeds]),
        ("By noise", sigmas, "sigma", [circling(speed=0.004, noise=sigma) for sigma in sigmas]),
    )
    panels = []
    for title, x, xlabel, cases in sweeps:
        series = compare_regrets(map_cases, factories, cases, uses_mean_losses=True)
        panels.append(Panel(title, x, series, xlabel, "dynamic regret", log="xy"))
    fast_regrets = {label: runs[:, -1].mean() for label, runs in panels[0].series.items()}
    low_noise_regrets = {label: runs[:, 0].mean() for label, runs in panels[1].series.items()}
    means = np.hstack([[runs.mean(axis=0) for runs in p.series.values()] for p in panels])
    worst = (means[-1] / means[:-1].min(axis=0)).max()
    draw = cases[0].draw(0)
    result = rg.run(create_auto(cases[0]), draw.losses)
    claims = [
        claim_certificate("On one run, Auto's dynamic regret", result, draw.comparator),
        Claim(
            "Auto, given no constants, is near the best of the others (taken as within 2 times).",
            f"Its regret over the best other's, at worst: {worst:.2f}",
            worst < 2,
        ),
        Claim(
            "Against a fast comparator, Ader beats the learners that are built for a fixed one.",
            f"At the highest speed: {format_means(fast_regrets)}",
            fast_regrets["Ader"] < min(fast_regrets[label] for label in STATIC),
        ),
        Claim(
            "With little noise, steps that adapt to the gradients beat Ader's worst-case ones.",
            f"At the lowest noise: {format_means(low_noise_regrets)}",
            max(low_noise_regrets["AdaFTRL"], low_noise_regrets["adaptive SGD"])
            < low_noise_regrets["Ader"],
        ),
    ]
    return Findings(panels, claims)
