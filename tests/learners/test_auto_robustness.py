"""`Auto` under rescaling, atypical rows, bare gradients and very long runs."""

import numpy as np
import pytest
from scipy.special import expit

import regretless as rg
from regretless.losses import Absolute, Hinge, Linear, Logistic, Quadratic, Squared


def generate_regression(seed, rounds, dim=5, noise=0.5):
    rng = np.random.default_rng(seed)
    features, weights = rng.normal(size=(rounds, dim)), rng.normal(size=dim)
    return features, features @ weights + noise * rng.normal(size=rounds), weights


@pytest.mark.usefixtures("interpreted")
class TestShortRuns:
    @pytest.mark.parametrize("factor", [1e-9, 1e9])
    @pytest.mark.parametrize("cls", [rg.Auto, rg.OptimisticFTRL])
    def test_the_scale_of_the_losses_changes_no_action(self, cls, factor):
        features, targets, _ = generate_regression(0, 60)

        def compute_actions(k):
            stream, hints = (
                Squared(k * features, k * targets),
                Squared(k * features, k * 0.9 * targets),
            )
            runs = (stream, None), (stream, hints), (k * features, None)
            return np.array([rg.run(cls(rg.Ball(5)), *run).actions for run in runs])

        assert compute_actions(factor) == pytest.approx(compute_actions(1), abs=1e-7)

    @pytest.mark.parametrize("factor", [1e-9, 1e9])
    def test_forecasts_scale_with_the_data(self, factor):
        centers = 5 + np.random.default_rng(0).normal(size=(100, 2)).cumsum(axis=0)
        expected, scaled = (
            rg.run(rg.Auto(rg.Reals(2)), Quadratic(k * centers)) for k in (1, factor)
        )
        assert scaled.actions / factor == pytest.approx(expected.actions, rel=1e-4, abs=1e-4)

    @pytest.mark.parametrize("cls", [rg.Auto, rg.OptMD])
    def test_recovers_from_a_late_reversal(self, cls):
        losses = np.repeat([[0, 1], [1, 0]], [1000, 2000], axis=0)
        assert rg.run(cls(rg.Simplex(2)), losses).losses.sum() - 1000 < 144

    def test_stays_finite_when_the_losses_have_no_minimum(self):
        assert np.isfinite(rg.run(rg.Auto(rg.Reals(1)), np.ones((1500, 1))).losses).all()

    @pytest.mark.parametrize("domain", [rg.Reals(3), rg.Ball(3, 1000)], ids=["reals", "wide"])
    @pytest.mark.parametrize("cls", [Logistic, Hinge, Absolute])
    def test_does_not_overshoot_where_a_loss_is_flat_or_has_a_kink(self, cls, domain):
        totals = np.zeros(2)
        for seed in range(3):
            rng = np.random.default_rng(seed)
            features = rng.normal(size=(300, 3))
            targets = features @ [0.5, -0.2, 0.1] + rng.normal(0, 0.1, 300)
            losses = cls(features, targets if cls is Absolute else targets > 0)
            learners = rg.Auto(domain), rg.OGD(rg.Reals(3))
            totals += [rg.run(learner, losses).losses.sum() for learner in learners]
        assert totals[0] < 1.5 * totals[1]

    @pytest.mark.parametrize("row_count", [1, 2])
    @pytest.mark.parametrize("factor", [1e-2, 1e-6])
    def test_tiny_first_features_cost_little(self, factor, row_count):
        regrets = []
        for seed in range(5):
            features, targets, weights = generate_regression(seed, 100)
            features[:row_count] *= factor
            learners = rg.Auto(rg.Reals(5)), rg.OGD(rg.Reals(5))
            regrets.append(
                [rg.run(x, Squared(features, targets)).regret(weights) for x in learners]
            )
        auto_regret, ogd_regret = np.median(regrets, axis=0)
        assert auto_regret < 1.5 * ogd_regret

    @pytest.mark.parametrize(("level", "first_round"), [(1e3, 30), (1e9, 70)])
    def test_converges_quickly_from_a_distant_start(self, level, first_round):
        centers = level + np.random.default_rng(0).normal(size=(150, 2))
        errors = rg.run(rg.Auto(rg.Reals(2)), Quadratic(centers)).actions[first_round:] - level
        assert np.mean(errors**2) < 1

    @pytest.mark.parametrize("cls", [Squared, Absolute, Logistic])
    def test_bare_gradients_on_an_unbounded_domain_do_not_diverge(self, cls):
        features, targets, weights = generate_regression(1, 600)
        if cls is Logistic:
            targets = np.random.default_rng(0).random(600) < expit(features @ weights)
        stream, regrets = cls(features, targets), []
        for learner in (rg.Auto(rg.Reals(5)), rg.OGD(rg.Reals(5))):
            regrets.append(-stream.values(weights).sum())
            for loss in stream:
                value, gradient = loss(learner.predict())
                learner.update(gradient)
                regrets[-1] += value
        assert regrets[0] < 2 * regrets[1]

    def test_random_signs_on_an_unbounded_domain_do_not_diverge(self):
        for signs in np.random.default_rng(0).choice([-1.0, 1.0], (5, 100, 1)):
            assert rg.run(rg.Auto(rg.Reals(1)), signs).regret([0]) < 3 * np.sqrt(100)

    def test_bare_gradients_reach_a_distant_minimum_and_can_follow_whole_losses(self):
        learner = rg.Auto(rg.Reals(1))
        rg.run(learner, Quadratic(np.full((20, 1), 5.0)))
        for _ in range(600):
            learner.update(learner.predict() - 700)
        assert learner.predict() == pytest.approx([700], rel=0.01)


def generate_regime_centers(rng, rounds):
    """Return centres that jump between regimes, with constant segments and outliers."""
    levels = rng.uniform(-0.5, 0.5, (20, 2)).repeat(rounds // 20, axis=0)
    deviations = rng.choice([0, 1e-3, 0.1, 10], (20, 1)).repeat(rounds // 20, axis=0)
    centers = levels + deviations * rng.normal(size=(rounds, 2))
    centers[rng.integers(rounds, size=3)] *= 1e6
    return centers


@pytest.mark.slow
def test_still_adapts_after_five_million_rounds():
    rng, learner = np.random.default_rng(0), rg.Auto(rg.Ball(2))
    for _ in range(5):
        result = rg.run(learner, Quadratic(generate_regime_centers(rng, 10**6)))
        assert np.isfinite(result.losses).all()
        assert np.linalg.norm(result.actions, axis=1).max() <= 1 + 1e-12
    for target in ([0.9, 0], [-0.6, 0.6]):
        actions = rg.run(learner, Quadratic(rng.normal(target, 0.05, (2000, 2)))).actions
        # Consecutive outliers resemble a change, so single actions can be as noisy as the data.
        assert np.sqrt(np.mean((actions[-500:] - target) ** 2)) < 0.05 / 4


@pytest.mark.slow
def test_still_adapts_after_a_long_run_of_gradients_with_outliers():
    rng, learner = np.random.default_rng(0), rg.Auto(rg.Ball(2))
    rg.run(learner, Linear(generate_regime_centers(rng, 10**6)), keep_actions=False)
    for mean in ([1, 0], [-0.6, 0.8]):
        actions = rg.run(learner, Linear(rng.normal(mean, 0.3, (3000, 2)))).actions
        assert (actions[-500:] @ mean).mean() < -0.9
