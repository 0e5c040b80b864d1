"""`Auto`'s regret with its one default, against tuned algorithms and specialists."""

import numpy as np
import pytest

import regretless as rg
from regretless.losses import Linear, Quadratic, Squared

SEEDS = range(20)
slow = pytest.mark.slow


def draw_drift(seed, **settings):
    return rg.environments.DriftingRegression(**{"rounds": 5000} | settings).draw(seed)


def compute_regret(learner, draw, hints=None):
    return rg.run(learner, draw.losses, hints, keep_actions=False).regret(draw.comparator)


def compute_auto_regret(draw, hints=None):
    return compute_regret(rg.Auto(draw.domain, draw.dynamics), draw, hints)


def compute_median_ratio(peer_class, domain, cases):
    """Return `Auto`'s median regret over the peer's, on pairs of losses and comparator."""
    regrets = [
        [rg.run(cls(domain), losses).regret(comparator) for cls in (rg.Auto, peer_class)]
        for losses, comparator in cases
    ]
    return np.divide(*np.median(regrets, axis=0))


def test_regret_on_the_drift_stream_is_at_most_eight():
    assert np.mean([compute_auto_regret(draw_drift(seed)) for seed in SEEDS]) <= 8.0


def test_has_about_half_the_regret_of_scale_free_descent_on_other_drift_streams():
    ratios, step = [], rg.steps.Adaptive(1, offset=1)
    variations = {"dim": (2, 30, 100), "noise": (0, 0.2, 1), "stages": (1, 3, 30, 100)}
    for name, values in variations.items():
        for value in values:
            draws = [draw_drift(seed, **{name: value}) for seed in range(5)]
            peer_regret = sum(compute_regret(rg.OGD(d.domain, step), d) for d in draws)
            ratios.append(sum(map(compute_auto_regret, draws)) / peer_regret)
    assert max(ratios) <= 1
    assert np.exp(np.log(ratios).mean()) <= 0.55


@pytest.mark.parametrize(("factor", "max_ratio"), [(1, 0.1), (-1, 1.02), (1e6, 1), (-1e6, 1.02)])
def test_exact_hints_remove_the_regret_and_distorted_ones_add_little(factor, max_ratio):
    draws = [draw_drift(seed) for seed in SEEDS]
    hinted_regret = sum(compute_auto_regret(draw, factor * draw.losses) for draw in draws)
    assert hinted_regret <= max_ratio * sum(map(compute_auto_regret, draws))


def test_exact_curved_hints_shrink_the_certified_bound():
    draw = draw_drift(0)
    results = (rg.run(rg.Auto(draw.domain), draw.losses, h) for h in (1 * draw.losses, None))
    hinted, unhinted = (result.certificate(draw.comparator).bound for result in results)
    assert hinted < unhinted / 2


@slow
@pytest.mark.parametrize("scale", [0.05, 1, 1e6])
def test_random_hints_add_at_most_two_percent(scale):
    draws = [draw_drift(seed) for seed in SEEDS]
    hinted = [compute_auto_regret(d, rg.hints.Random(scale, seed)) for seed, d in enumerate(draws)]
    assert sum(hinted) <= 1.02 * sum(map(compute_auto_regret, draws))


def test_trust_falls_and_recovers_with_the_accuracy_of_the_hints():
    draw = draw_drift(0, rounds=6000)
    features, targets = draw.losses.features, draw.losses.targets.copy()
    targets[2000:4000] = np.random.default_rng(0).normal(size=2000)
    hinted = rg.run(rg.Auto(draw.domain), draw.losses, 1.0 * Squared(features, targets))
    unhinted = rg.run(rg.Auto(draw.domain), draw.losses)
    ratios = hinted.losses.reshape(3, -1).sum(axis=1) / unhinted.losses.reshape(3, -1).sum(axis=1)
    assert (ratios < [0.1, 1.2, 0.2]).all()
    trust = hinted.hint_value().trust["hint"]
    assert trust[100:2000].min() > 0.99 and trust[2200:4000].max() < 0.1 and trust[-1] > 0.99


@slow
@pytest.mark.parametrize(
    ("rounds", "dim", "noise"), [(2000, 5, 1), (2000, 5, 0.3), (10_000, 5, 1), (2000, 20, 1)]
)
def test_heavy_tailed_noise_costs_no_more_than_for_gradient_descent(rounds, dim, noise):
    def generate_case(rng):
        features, weights = rng.normal(size=(rounds, dim)), rng.normal(size=dim)
        return Squared(features, features @ weights + noise * rng.standard_t(2.2, rounds)), weights

    cases = (generate_case(np.random.default_rng(seed)) for seed in SEEDS)
    assert compute_median_ratio(rg.OGD, rg.Reals(dim), cases) <= 1.5


@slow
@pytest.mark.parametrize("count", [100, 400])
@pytest.mark.parametrize(("period", "peer_class"), [(2000, rg.AdaHedge), (500, rg.FixedShare)])
def test_many_experts_cost_no_more_than_for_an_expert_rule(count, period, peer_class):
    def generate_case(rng):
        path = np.eye(count)[rng.integers(count, size=2000 // period).repeat(period)]
        return Linear(rng.random(path.shape) < 0.5 - 0.12 * path), path

    cases = (generate_case(np.random.default_rng(seed)) for seed in range(9))
    assert compute_median_ratio(peer_class, rg.Simplex(count), cases) <= 1.5


def generate_vectors(rng, dim, mean):
    return rng.normal(size=(2000, dim)) / dim**0.5 + mean * np.eye(dim)[0]


@slow
@pytest.mark.parametrize(
    "generate_losses",
    [
        lambda rng: Linear(generate_vectors(rng, 1, 0.1)),
        lambda rng: Linear(generate_vectors(rng, 10, 0)),
        lambda rng: Linear(generate_vectors(rng, 10, 1)),
        lambda rng: Quadratic(generate_vectors(rng, 1, 0.5)),
        lambda rng: Quadratic(generate_vectors(rng, 10, 2)),
        lambda rng: Squared(a := generate_vectors(rng, 10, 0), a[:, 0] / 2 + rng.normal(size=2000)),
    ],
)
def test_is_near_the_better_specialist_on_iid_streams(generate_losses):
    totals, classes = np.zeros(3), (rg.Auto, rg.OptimisticFTRL, rg.OGD)
    for seed in SEEDS:
        losses = generate_losses(np.random.default_rng(seed))
        totals += [rg.run(cls(rg.Ball(losses.dim)), losses).regret() for cls in classes]
    assert totals[0] <= 1.5 * totals[1:].min()


@slow
@pytest.mark.parametrize("name", ["coin-flips", "biased-coin"])
def test_regret_grows_as_the_root_of_time_on_the_lower_bounds(name):
    environments = [rg.environments.make(name, rounds=rounds) for rounds in (100, 10_000)]
    short, long = (
        np.mean([compute_auto_regret(environment.draw(seed)) for seed in range(100)])
        for environment in environments
    )
    assert 0.35 < np.log(long / short) / np.log(100) < 0.6


@slow
@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    ("name", "settings", "noise", "bias", "tuned_regrets"),
    [
        ("tracking", {}, 1, 3, [12.5, 25.6, 24.4, 24.82, 36.9]),
        ("alternating", {}, 0.5, 0.5, [28.03, 43.8, 51.6, 91.64, 100.3]),
        ("alternating", {"kappa": 1.1}, 0.5, 0.5, [7.57, 10.8, 12.2, 23.07, 30.2]),
    ],
)
def test_is_near_the_tuned_algorithms_of_the_thesis(name, settings, noise, bias, tuned_regrets):
    environment, hints, regrets = rg.environments.make(name, rounds=100, **settings), rg.hints, []
    for seed in SEEDS:
        noisy = [hints.Noisy(noise, seed), hints.Biased(bias, noise, seed)]
        predictors = [hints.Perfect(), *noisy, hints.Previous(), hints.Random(noise, seed)]
        regrets.append([compute_auto_regret(environment.draw(seed), p) for p in predictors])
    assert (np.mean(regrets, axis=0) <= 1.1 * np.array(tuned_regrets)).all()
