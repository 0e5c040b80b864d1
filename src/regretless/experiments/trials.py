"""Learners tuned to an environment, and their regret over many seeds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

import regretless as rg
from regretless.analysis.runs import Comparator
from regretless.arrays import Array
from regretless.environments import Environment
from regretless.experiments.findings import Claim, ParallelMap

type LearnerFactory = Callable[[Environment], rg.Learner]

SEEDS = 40


def compute_smooth_nu(environment: Environment) -> float:
    """Return L D^2 + D G, the `nu` that suits smooth losses."""
    return environment.domain.diameter * (
        environment.smoothness * environment.domain.diameter + environment.lipschitz
    )


def create_adaftrl(environment: Environment) -> rg.Learner:
    return rg.OptimisticFTRL(environment.domain, compute_smooth_nu(environment))


def compute_adaftrl_bound(environment: Environment) -> float:
    return rg.analysis.adaftrl_bound(environment, compute_smooth_nu(environment))


def create_sgd(environment: Environment) -> rg.Learner:
    """Return gradient descent with the worst-case step D / (G sqrt(t))."""
    return rg.OGD(
        environment.domain,
        rg.steps.InverseSqrt(environment.domain.diameter / environment.lipschitz),
    )


def create_ftl(environment: Environment) -> rg.Learner:
    return rg.OptimisticFTL(environment.domain, convexity=1.0)


def compute_regrets(
    map_cases: ParallelMap,
    create_learner: LearnerFactory,
    cases: Sequence[Environment],
    uses_mean_losses: bool = False,
    seeds: int = SEEDS,
) -> Array:
    """Return the regret of a learner, with a row for each seed and a column for each case.

    With `uses_mean_losses`, it is measured on the losses without their noise and perturbations.
    """
    return compare_regrets(map_cases, {"": create_learner}, cases, uses_mean_losses, seeds)[""]


def compare_regrets(
    map_cases: ParallelMap,
    factories: Mapping[str, LearnerFactory],
    cases: Sequence[Environment],
    uses_mean_losses: bool = False,
    seeds: int = SEEDS,
) -> dict[str, Array]:
    """Return `compute_regrets` for each label. The learners share each draw and its comparator."""
    run_seed = partial(_compute_seed_regrets, list(factories.values()), cases, uses_mean_losses)
    return dict(zip(factories, np.array(map_cases(run_seed, range(seeds))).transpose(2, 0, 1)))


def _compute_seed_regrets(
    factories: list[LearnerFactory], cases: Sequence[Environment], uses_mean_losses: bool, seed: int
) -> list[list[float]]:
    regrets = []
    for environment in cases:
        draw = environment.draw(seed)
        results = [rg.run(create_learner(environment), draw.losses) for create_learner in factories]
        if uses_mean_losses:
            regrets.append([draw.true_regret(result) for result in results])
        else:
            comparator = results[0].best if draw.comparator is None else draw.comparator
            regrets.append([result.regret(comparator) for result in results])
    return regrets


def fit_exponent(x: ArrayLike, values: Array) -> float:
    """Return the power of x by which the mean of the values grows."""
    return float(np.polyfit(np.log(x), np.log(np.atleast_2d(values).mean(axis=0)), 1)[0])


def claim_expected_bound(
    text: str, runs: Array, bounds: Iterable[float], lower: bool = False
) -> Claim:
    """Test a bound on each column's expectation, and report the column that comes closest."""
    pairs = [(rg.analysis.estimate(column), bound) for column, bound in zip(runs.T, bounds)]
    holds = all(mean.at_least(bound) if lower else mean.at_most(bound) for mean, bound in pairs)
    mean, bound = (min if lower else max)(pairs, key=lambda pair: pair[0].mean / pair[1])
    measured = f"Closest case: mean regret {mean} (standard error), bound {bound:.4g}"
    return Claim(text, measured, holds, "proved")


def claim_certificate(subject: str, result: rg.Result, comparator: Comparator = None) -> Claim:
    """Test that a run's certificate applies, and that its regret is within the bound."""
    certificate = result.certificate(comparator)
    measured = f"Regret {certificate.regret:.4g}, bound {certificate.bound:.4g}"
    holds = certificate.applies and certificate.regret <= certificate.bound
    return Claim(f"{subject} stays within its bound.", measured, holds, "proved")


def claim_growth_rate(text: str, x: ArrayLike, values: Array, power: float) -> Claim:
    """Test that the mean of the values grows as a power of x, to within 0.15 in the exponent."""
    exponent = fit_exponent(x, values)
    return Claim(
        text, f"Fitted exponent {exponent:.2f}, against {power:g}", abs(exponent - power) < 0.15
    )
