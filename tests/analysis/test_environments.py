"""Environments report their variance and drift, and the bounds in expectation hold on them."""

import pickle

import numpy as np
import pytest

import regretless as rg
from regretless import environments as environments
from regretless import losses
from regretless.analysis import adaftrl_bound, estimate, leader_bound


@pytest.mark.parametrize("name", environments.NAMED)
def test_a_seed_fixes_the_losses_and_the_constants_cover_them(name, interpreted):
    environment = environments.make(name, rounds=20)
    draw, twin = environment.draw(3), pickle.loads(pickle.dumps(environment)).draw(3)
    x = draw.domain.project(np.ones(draw.domain.dim))
    gradients = draw.losses.gradients(x)
    assert np.array_equal(gradients, twin.losses.gradients(x)) and len(gradients) == 20
    assert np.array_equal(gradients, environment.draw(4).losses.gradients(x)) == (
        environment.variance == 0
    )
    assert np.linalg.norm(gradients, axis=1).max() <= environment.lipschitz + 1e-12
    assert draw.losses.smoothness(draw.domain) <= environment.smoothness + 1e-12
    assert environment.variances.shape == environment.drifts.shape == (20,)


@pytest.mark.parametrize("name", ["iid", "drifting", "switching", "adversarial", "coin-flips"])
def test_variance_and_drift_are_exact(name):
    environment = environments.make(name, rounds=50)
    draw, x = environment.draw(), environment.domain.center
    means = draw.truth.gradients(x)
    assert ((draw.losses.gradients(x) - means) ** 2).sum() == pytest.approx(environment.variance)
    assert (np.diff(means, axis=0) ** 2).sum() == pytest.approx(environment.drift)


def test_tracking_has_the_stated_noise_and_drift():
    environment = environments.Tracking(rounds=200)
    paths = np.array([environment.draw(seed).comparator for seed in range(300)])
    means = paths[:, :-1] @ environment.dynamics.T
    jolts = (paths[:, 1:] - means).reshape(-1, 2)
    assert np.cov(jolts.T) == pytest.approx(5 * np.array([[0.001 / 3, 0.005], [0.005, 0.1]]), 0.03)
    assert (jolts**2).sum() / 300 == pytest.approx(environment.variance, rel=0.02)
    assert (np.diff(means, axis=1) ** 2).sum() / 300 == pytest.approx(environment.drift, rel=0.1)


def test_the_drift_of_curved_losses_is_bounded_everywhere():
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(size=(4, 3)), 2, axis=0)
    means = losses.Squared(rows, rows[:, 0])
    environment = environments.Stochastic(rg.Ball(3), means, noise=0.1)
    assert not environment.drifts[1::2].any()
    for x in rng.normal(size=(20, 3)):
        changes = np.diff(means.gradients(environment.domain.project(x)), axis=0)
        assert ((changes**2).sum(axis=1) <= environment.drifts[1:]).all()


def test_each_pass_of_a_random_order_holds_every_loss():
    environment = environments.Shuffled(rg.Ball(1), np.arange(8.0), passes=3)
    passes = environment.draw().losses.slopes.reshape(3, 8)
    assert (np.sort(passes) == np.arange(8)).all() and (passes[0] != passes[1]).any()
    assert environment.variance <= 24 * 5.25 * (1 + np.log(8))
    assert environment.drift <= 49 * (2.58 * 3 + 4 * 2)


def test_bad_settings_are_named():
    for name, settings, cause in [
        ("idd", {}, "Did you mean 'iid'"),
        ("iid", {"nois": 1}, "Did you mean 'noise'"),
        ("iid", {"noise": -1}, "noise must be at least 0"),
        ("tracking", {"rounds": 2.5}, "whole number"),
        ("random-order", {"rounds": 10, "passes": 3}, "equal passes"),
    ]:
        with pytest.raises(rg.InputError, match=cause):
            environments.make(name, **settings)


def test_drifting_regression_matches_the_peers():
    draw = environments.DriftingRegression().draw(0)
    result = rg.run(rg.OGD(draw.domain, 5000**-0.5), draw.losses)
    assert round(result.regret(draw.comparator), 2) == 175.63

    estimate_result = result.best_path(switches=9)
    switches = np.flatnonzero(np.diff(estimate_result.point, axis=0).any(axis=1)) + 1
    assert np.abs(switches - 500 * np.arange(1, 10)).max() <= 3
    assert estimate_result.loss <= draw.losses.values(draw.comparator).sum()
    stages = [slice(t, t + 500) for t in range(0, 5000, 500)]
    worst = max(
        np.sum(result.losses[s] - draw.losses[s].values(draw.comparator[s])) for s in stages
    )
    assert result.worst_interval().regret >= worst


def estimate_regret(make, environment, seeds=60):
    draws = map(environment.draw, range(seeds))
    return estimate([rg.run(make(), d.losses).regret(d.comparator) for d in draws])


@pytest.mark.parametrize("name", ["iid", "switching", "adversarial", "random-order", "perturbed"])
@pytest.mark.parametrize("nu", [0.5, 8.0])
def test_the_expected_bound_of_adaftrl(name, nu):
    environment = environments.make(name, rounds=2000, loss="quadratic")
    estimate_result = estimate_regret(
        lambda: rg.OptimisticFTRL(environment.domain, nu), environment, 20
    )
    assert estimate_result.mean + 3 * estimate_result.error <= adaftrl_bound(environment, nu)


def test_the_expected_bounds_by_hand():
    environment = environments.IID(
        rounds=4, noise=0.5
    )  # D = 2, G = 2, L = 1, and the variance is 1.
    assert adaftrl_bound(environment, 4) == pytest.approx(3 * 2**0.5 * 4 + 4 + 1.5 * 8 + 9)
    assert leader_bound(environment, 1) == pytest.approx(
        4 + 2 * (1 / 2 + 1 / 3 + 1 / 4) + 16 * np.log(5)
    )


@pytest.mark.parametrize(("rounds", "noisy"), [(100, 3.0), (1000, 8.8), (10_000, 26)])
def test_adaftrl_regret_grows_only_with_noise(rounds, noisy):
    def regret(noise, seed):
        draw = environments.IID(rounds=rounds, dim=1, noise=noise).draw(seed)
        learner = rg.OptimisticFTRL(draw.domain, nu=4 + 2 * (1.5 + noise))
        return rg.run(learner, draw.losses).regret([0.5])

    assert round(regret(0, 0), 3) == 0.218
    estimate_result = estimate([regret(1, seed) for seed in range(200)])
    assert abs(estimate_result.mean - noisy) < 3 * estimate_result.error + 0.02 * noisy


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_adaftrl_ignores_the_units_of_the_losses(factor):
    slopes = np.random.default_rng(0).normal(0.2, 1, (200, 3))
    for domain in (rg.Ball(3), rg.Simplex(3)):
        plain, scaled = (rg.run(rg.OptimisticFTRL(domain), k * slopes) for k in (1, factor))
        assert scaled.actions == pytest.approx(plain.actions, abs=1e-9)


def test_the_leader_lies_between_its_bounds():
    environment = environments.HiddenMean(rounds=2000)
    estimate_result = estimate_regret(
        lambda: rg.OptimisticFTL(environment.domain), environment, 300
    )
    assert (
        estimate_result.at_least(environment.lower_bound)
        and estimate_result.mean < 2 * environment.lower_bound
    )
    assert estimate_result.at_most(leader_bound(environment, 1))


@pytest.mark.parametrize("cls", [environments.CoinFlips, environments.BiasedCoin])
def test_the_lower_bound_holds_for_each_learner(cls):
    environment = cls(rounds=400)
    for make in (rg.OGD, rg.OptimisticFTRL):
        estimate_result = estimate_regret(
            lambda make=make: make(environment.domain), environment, 300
        )
        assert (
            estimate_result.at_least(environment.lower_bound)
            and estimate_result.mean < 4 * environment.lower_bound
        )


def test_an_adversary_sees_only_permitted_actions(interpreted):
    for sees_current in (False, True):
        seen = []

        def strategy(t, actions, rng, seen=seen):
            seen.append(actions.copy())
            return [1.0]

        duel = environments.Adversary(rg.Ball(1), 3, strategy, sees_current).play(
            rg.OGD(rg.Ball(1), 0.25)
        )
        assert [len(rows) for rows in seen] == [t + sees_current for t in range(3)]
        assert seen[-1].ravel().tolist() == [0, -0.25, -0.5][: 2 + sees_current]
        assert duel.regret() == duel.policy_regret() == 2.25


def test_policy_regret_includes_the_effect_of_past_actions(interpreted):
    # Each loss is |x - previous action|^2 / 2, so any constant player would lose nothing.
    def strategy(t, actions, rng):
        return losses.Quadratic(actions[-2:][0])

    game = environments.Adversary(rg.Ball(1), 20, strategy, sees_current=True)
    duel = game.play(rg.OGD(rg.Ball(1), 1.0), rg.hints.Random())
    assert duel.policy_regret([0.3]) == pytest.approx(duel.losses.sum())
    assert duel.regret() < duel.policy_regret() - 1


def test_a_duel_has_a_certificate_a_variance_and_a_drift(interpreted):
    def strategy(t, actions, rng):
        return environments.Distribution(environments.contrarian(t, actions, rng), noise=0.5)

    duel = environments.Adversary(rg.Ball(2), 40, strategy, True).play(
        rg.OptimisticFTRL(rg.Ball(2))
    )
    estimate_result = duel.certificate()
    assert estimate_result.applies and 0 < estimate_result.regret <= estimate_result.bound
    assert duel.variance == 10 and 0 < duel.drift <= 4 * 39


def test_a_strategy_with_state_has_no_policy_regret(interpreted):
    own = np.random.default_rng(0)
    duel = environments.Adversary(rg.Ball(1), 5, lambda *_: own.normal(size=1)).play(
        rg.OGD(rg.Ball(1))
    )
    with pytest.raises(rg.InputError, match="cannot be replayed"):
        duel.policy_regret()


def test_a_failed_game_leaves_the_learner_as_it_was(interpreted):
    learner = rg.OGD(rg.Ball(1))
    with pytest.raises(rg.InputError, match="Round 2"):
        environments.Adversary(rg.Ball(1), 5, lambda t, *_: [1 if t < 2 else np.nan]).play(learner)
    assert learner.rounds == 0 and learner.predict() == 0
