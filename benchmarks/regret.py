"""`Auto`'s regret against other learners'. These figures do not depend on the machine."""

import numpy as np

import regretless as rg
from benchmarks.timing import print_header, print_row

SEEDS = 20
PEER = {"learner": "OGD", "step": {"name": "adaptive", "scale": 1, "offset": 1}}


def compute_mean_regrets(learners, environments):
    """Return mean regrets, with a row for each environment."""
    regrets = rg.compare(learners, environments, SEEDS).summary["regret"]
    return np.reshape(regrets, (-1, len(learners)))


def define_drift(**settings):
    return {"environment": "drifting-regression", "rounds": 5000} | settings


def print_hinted_regrets():
    draws = [rg.environments.DriftingRegression(rounds=5000).draw(seed) for seed in range(SEEDS)]
    for name, hints in {
        "perfect": lambda draw, seed: draw.losses,
        "random": lambda draw, seed: rg.hints.Random(seed=seed),
        "sign-flipped": lambda draw, seed: -1 * draw.losses,
        "a million times too large": lambda draw, seed: 1e6 * draw.losses,
    }.items():
        runs = [rg.run(rg.Auto(d.domain), d.losses, hints(d, seed)) for seed, d in enumerate(draws)]
        regret = np.mean([run.regret(draw.comparator) for run, draw in zip(runs, draws)])
        print_row(f"`Auto`, hints {name}", f"{regret:.2f}")


def main():
    print_header("Drifting regression", "learner", "mean regret")
    learners = {
        "OGD, step 1/sqrt(T)": {"learner": "OGD", "step": 5000**-0.5},
        "Ader": {"lipschitz": 2.0},
        "SwordPP": {"lipschitz": 2.0},
        "StronglyAdaptive": {},
        "scale-free OGD": PEER,
        "Auto": {},
    }
    for name, regret in zip(learners, compute_mean_regrets(learners, {"drift": define_drift()})[0]):
        print_row(name, f"{regret:.2f}")
    print_hinted_regrets()

    print_header("Auto over its baselines", "streams", "baseline", "geometric mean", "worst")
    grid = define_drift(dim=[2, 10, 50], noise=[0.0, 0.05, 0.3], stages=[1, 3, 10, 50])
    regrets = compute_mean_regrets({"Auto": {}, "OGD": PEER}, {"": grid})
    print_ratios("36 drifting regressions", "scale-free OGD", regrets)
    grid = {
        "rounds": [300, 5000],
        "dim": [1, 10],
        "noise": [0.1, 1.0],
        "loss": ["linear", "quadratic"],
    }
    regrets = compute_mean_regrets(["Auto", "OptimisticFTRL", "OGD"], {"iid": grid})
    print_ratios("16 i.i.d. streams", "the better of `OptimisticFTRL` and `OGD`", regrets)
    print_specialist_ratios()
    print_certified_bounds()


def print_ratios(streams, baseline, regrets):
    ratios = regrets[:, 0] / regrets[:, 1:].min(axis=1)
    print_row(streams, baseline, f"{np.exp(np.log(ratios).mean()):.2f}", f"{ratios.max():.2f}")


def generate_regression(rng, rounds, dim, first_row_scale=1.0, degrees_of_freedom=1e9):
    features, weights = rng.normal(size=(rounds, dim)), rng.normal(size=dim)
    targets = features @ weights + rng.standard_t(degrees_of_freedom, rounds)
    features[0] *= first_row_scale
    return rg.Reals(dim), rg.losses.Squared(features, targets), weights


def generate_experts(rng, rounds, count, period=None):
    period = period or rounds
    path = np.eye(count)[rng.integers(count, size=rounds // period).repeat(period)]
    return rg.Simplex(count), rg.losses.Linear(rng.random(path.shape) < 0.5 - 0.12 * path), path


def print_specialist_ratios():
    print_header(
        "Auto's median regret over a specialist's", "streams", "specialist", "best", "worst"
    )
    regression_sizes = (500, 2), (2000, 5), (10_000, 5), (2000, 20)
    expert_sizes = (2000, 100), (2000, 400), (5000, 200)
    for name, cls, generate, sizes, options in (
        (
            "tiny first row",
            rg.OGD,
            generate_regression,
            regression_sizes,
            {"first_row_scale": 1e-3},
        ),
        (
            "Student-t noise",
            rg.OGD,
            generate_regression,
            regression_sizes,
            {"degrees_of_freedom": 2.2},
        ),
        ("one best expert", rg.AdaHedge, generate_experts, expert_sizes, {}),
        ("changing best expert", rg.FixedShare, generate_experts, expert_sizes, {"period": 500}),
    ):
        ratios = []
        for size in sizes:
            cases = (generate(np.random.default_rng(s), *size, **options) for s in range(SEEDS))
            regrets = [
                [rg.run(k(domain), losses).regret(comparator) for k in (rg.Auto, cls)]
                for domain, losses, comparator in cases
            ]
            ratios.append(np.divide(*np.median(regrets, axis=0)))
        print_row(name, cls.__name__, f"{min(ratios):.2f}", f"{max(ratios):.2f}")


def print_certified_bounds():
    print_header("Auto's certificate on 20,000 random linear losses", "hints", "bound")
    gradients, noise = np.random.default_rng(0).normal(size=(2, 20_000, 5))
    for name, hints in {
        "none": None,
        "noise 0.1": gradients + noise / 10,
        "exact": gradients,
    }.items():
        print_row(name, f"{rg.run(rg.Auto(rg.Ball(5)), gradients, hints).certificate().bound:.0f}")
