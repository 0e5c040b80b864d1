"""The expert rules, against their definitions, a peer and their bounds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import regretless as rg

pytestmark = pytest.mark.usefixtures("interpreted")

CLASSES = rg.Hedge, rg.AdaHedge, rg.FixedShare, rg.MLPoly, rg.BOA, rg.SoftBayes
RULE_CLASSES = [getattr(rg.rules, cls.__name__) for cls in CLASSES[:-1]]
SEEDS = st.integers(0, 10**6)


@pytest.mark.parametrize(
    ("name", "rmse"), [("opera_weekly_load", 1457.48), ("opera_daily_load_65_experts", 1056.95)]
)
def test_ml_poly_matches_opera(data, name, rmse):
    table = pd.read_csv(next(data.glob(f"forecasts/{name}.*"))).select_dtypes("number")
    load = table.pop("load")
    result = rg.run(rg.MLPoly(rg.Simplex(table.shape[1])), rg.losses.Squared(table, load))
    assert np.sqrt(2 * result.losses.mean()) == pytest.approx(rmse, abs=0.005)


def test_fixed_share_by_hand():
    rg.run(learner := rg.FixedShare(rg.Simplex(2), np.log(3), 0.5), [[0, 1], [1, 0]])
    assert learner.predict() == pytest.approx([3 / 7, 4 / 7])


@given(SEEDS)
def test_optimistic_hedge_is_a_softmax_of_the_losses_and_the_hint(seed):
    losses, hints = np.random.default_rng(seed).normal(size=(2, 9, 3))
    prior = np.array([0.2, 0.3, 0.5])
    actions = rg.run(rg.Hedge(rg.Simplex(3), 0.7, start=prior), losses, hints).actions
    expected = softmax(np.log(prior) - 0.7 * (losses.cumsum(axis=0) - losses + hints), axis=1)
    assert actions == pytest.approx(expected)


def test_adahedge_follows_its_definition():
    losses, gaps = np.random.default_rng(0).normal(size=(30, 4)), 0.0
    for t, action in enumerate(rg.run(rg.AdaHedge(rg.Simplex(4)), losses).actions):
        if t == 0:
            gaps = losses[0].mean() - losses[0].min()
            continue
        rate = np.log(4) / gaps
        weights = softmax(-rate * losses[:t].sum(axis=0))
        assert action == pytest.approx(weights)
        gaps += weights @ losses[t] + np.log(weights @ np.exp(-rate * losses[t])) / rate


@pytest.mark.parametrize("cls", CLASSES)
class TestEveryRule:
    def test_one_expert_or_identical_experts_get_uniform_weights(self, cls):
        column = np.arange(5.0)[:, None]
        assert (rg.run(cls(rg.Simplex(1)), column).actions == 1).all()
        assert (rg.run(cls(rg.Simplex(2)), column.repeat(2, 1)).actions == 0.5).all()

    def test_a_sleeping_expert_has_no_weight_and_its_loss_does_not_count(self, cls):
        rng = np.random.default_rng(0)
        losses, awake = rng.uniform(size=(30, 3)), rng.uniform(size=(30, 3)) < [2, 0.5, 0.5]
        actions = rg.run(cls(rg.Simplex(3)), losses, contexts=awake).actions
        other = rg.run(cls(rg.Simplex(3)), np.where(awake, losses, 99), contexts=awake).actions
        assert (actions[~awake] == 0).all() and actions == pytest.approx(other)

    def test_regret_is_small_after_a_late_reversal(self, cls):
        losses = np.repeat([[0, 1], [1, 0]], [1000, 2000], axis=0)
        assert rg.run(cls(rg.Simplex(2)), losses).losses.sum() - 1000 < 144


@pytest.mark.parametrize("cls", CLASSES[:-1])
def test_rules_need_no_scale_and_gain_from_true_hints(cls):
    losses = np.random.default_rng(0).uniform(size=(60, 3))
    unhinted = rg.run(cls(rg.Simplex(3)), losses)
    for factor in (1e-9, 1e9):
        assert rg.run(cls(rg.Simplex(3)), factor * losses).actions == pytest.approx(
            unhinted.actions
        )
    assert rg.run(cls(rg.Simplex(3)), losses, losses).losses.sum() < unhinted.losses.sum() - 1


def test_soft_bayes_keeps_its_bound_when_assets_crash():
    relatives = np.where(np.random.default_rng(0).uniform(size=(400, 3)) < 0.3, 1e-12, 1.0)
    result = rg.run(rg.SoftBayes(rg.Simplex(3)), rg.losses.LogWealth(relatives))
    assert result.regret(np.full(3, 1 / 3)) <= 2 * np.sqrt(2 * 3 * 400 * np.log(3))
    assert result.regret() <= result.certificate().bound < 3 * np.sqrt(2 * 3 * 400 * np.log(3))


@given(SEEDS, st.sampled_from([None, 0.1, 5.0]), st.booleans())
def test_the_certificates_hold(seed, rate, hinted):
    rng = np.random.default_rng(seed)
    losses = rng.standard_cauchy((25, 3)) + rng.normal(size=3)
    settings = {"domain": rg.Simplex(3), "start": rng.dirichlet(np.ones(3))}
    learner = rg.Hedge(rate=rate, **settings) if rate else rg.AdaHedge(**settings)
    hints = losses + rng.normal(size=(25, 3)) if hinted else None
    certificate = rg.run(learner, losses, hints).certificate()
    assert certificate.applies and certificate.regret <= certificate.bound


@given(SEEDS, st.sampled_from([*RULE_CLASSES, lambda n: rg.rules.Squint(n, 50.0)]), st.booleans())
def test_saved_statistics_bound_the_regret_to_sleeping_experts(seed, cls, has_hints):
    rng = np.random.default_rng(seed)
    losses = rng.normal(rng.normal(size=4), size=(40, 4))
    awake = rng.uniform(size=(40, 4)) < [2, 0.5, 0.5, 0.9]
    hints = losses + rng.normal(size=(40, 4)) if has_hints else None
    result = rg.run(learner := rg.Experts(cls(4)), losses, hints, contexts=awake)
    regrets = (awake * (result.losses[:, None] - losses)).sum(axis=0)
    assert (regrets <= learner.rule.compute_regret_bounds() + 1e-9).all()


@pytest.mark.parametrize("cls", RULE_CLASSES)
def test_a_rule_reports_no_bound_after_gaining_an_expert(cls):
    rg.run(learner := rg.Experts(cls(2)), [[0, 1], [1, 0.5]])
    learner.rule.reindex([1, 0])
    assert len(learner.rule.compute_regret_bounds()) == 2
    learner.rule.reindex([0, 1, -1])
    assert learner.rule.compute_regret_bounds() is None


def test_ml_poly_follows_an_exact_hint_in_its_first_round():
    for hint in np.random.default_rng(0).normal(size=(20, 3)):
        assert rg.MLPoly(rg.Simplex(3)).predict(hint)[hint.argmin()] == pytest.approx(1)
