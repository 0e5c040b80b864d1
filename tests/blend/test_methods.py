"""Every method under every loss, on a few rows each, as plain Python."""

import numpy as np
import pytest

import regretless as rg
from regretless.jobs.blend.config import LOSSES, METHODS

pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.mark.parametrize("method", METHODS)
def test_one_expert_or_two_equal_ones_get_all_the_weight(method):
    column = [3.0, 0.0, 5.0, 5.0]
    one = rg.blend({"a": column}, column, method=method)
    assert (one.weights, one.rmse) == ({"a": pytest.approx(1)}, pytest.approx(0, abs=1e-12))
    two = rg.blend({"a": column, "b": column}, [1, 2, 3, 4], method=method)
    assert two.weights == pytest.approx({"a": 0.5, "b": 0.5})


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"uniform"}))
def test_one_extreme_target_does_not_fix_the_weights(method):
    for first in (200, 0):
        result = rg.blend([[100, 110]] * 1001, [first] + [110] * 1000, method=method)
        assert result.columns["prediction"][0] == pytest.approx(105)
        assert result.columns["prediction"][-1] == pytest.approx(110, abs=1)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("method", METHODS)
def test_a_sleeping_expert_has_no_weight_and_the_better_expert_gains(method, loss):
    y = 50 + np.random.default_rng(0).normal(size=30)
    table = {"good": y + 0.1, "bad": y + 5, "sparse": np.where(np.arange(30) % 2, y + 9, np.nan)}
    result = rg.blend(table, y, method=method, loss=loss)
    assert not result.columns["sparse"][::2].any()
    np.testing.assert_allclose(sum(result.columns[name] for name in table), 1)
    assert result.weights["good"] > (0.33 if method == "uniform" else 0.6)


def test_percentage_loss_is_a_share_of_the_outcome_and_refuses_zero():
    assert rg.blend({"a": [50]}, [100], loss="percentage").mape == 0.5
    with pytest.raises(rg.InputError, match=r"row 2.*outcome is 0"):
        rg.blend({"a": [50, 50]}, [100, 0], loss="percentage")


def test_a_late_zero_is_refused_though_it_is_not_yet_due():
    model = rg.Blend("y", loss="percentage", delay=5)
    model.run({"a": [50], "y": [None]})
    with pytest.raises(rg.InputError, match="outcome is 0"):
        model.run({"a": [50], "y": [0]})
    assert model.run({"a": [50], "y": [100]}).mape == 0.5


def test_pinball_loss_finds_the_quantile():
    y = 100 + np.random.default_rng(0).normal(size=1000)
    result = rg.blend(np.full((1000, 1), 100.0), y, quantile=0.9)
    errors = y - result.columns["prediction"]
    assert np.mean(errors[200:] < 0) == pytest.approx(0.9, abs=0.04)
    assert result.pinball == pytest.approx(np.maximum(0.9 * errors, -0.1 * errors).mean())


def generate_noisy_experts(row_count, seed=0):
    rng = np.random.default_rng(seed)
    level = 100 + rng.normal(size=row_count).cumsum()
    return level[:, None] + rng.normal(size=(row_count, 3)), level + rng.normal(size=row_count)


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9, 0.99])
def test_a_quantile_covers_its_share_of_the_targets(quantile):
    forecasts, targets = generate_noisy_experts(1000)
    result = rg.blend(forecasts, targets, quantile=quantile)
    assert result.coverage == np.mean(targets <= result.columns["prediction"])
    assert abs(result.coverage - quantile) < 3 * np.sqrt(quantile * (1 - quantile) / 1000)


def test_an_outlier_or_a_new_expert_in_the_wrong_units_does_no_harm():
    forecasts, targets = generate_noisy_experts(300)
    new_expert = np.where(np.arange(300) > 100, 1000 * targets, np.nan)
    corrupted = np.column_stack([forecasts, new_expert])
    corrupted[50, 0] = 99999
    result = rg.blend(corrupted, targets)
    assert result.rmse < 1.02 * rg.blend(forecasts, targets).rmse
    assert result.weights["column4"] == 0


def test_an_expert_that_foresees_spikes_is_followed_once_it_has_the_best_record():
    forecasts, targets = generate_noisy_experts(300)
    targets[50::50] += 1000
    forecasts[50::50, 0] += 1000
    predictions = rg.blend(forecasts, targets).columns["prediction"]
    assert predictions[250] > 800


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_regret_does_not_depend_on_the_level(loss):
    forecasts, targets = generate_noisy_experts(100)
    low, high = (rg.blend(forecasts + c, targets + c, loss=loss).regret for c in (0, 1e9))
    assert high == pytest.approx(low, abs=1e-3)


def test_a_block_blend_removes_a_bias_that_depends_on_the_position_in_the_block():
    rng = np.random.default_rng(0)
    y = 50 + rng.normal(0, 5, 1200)
    shared_error = np.tile([3.0, -3.0, 1.0, -1.0], 300) + rng.normal(size=1200)
    forecasts = (y + shared_error)[:, None] + rng.normal(0, 0.1, (1200, 3))
    errors = rg.blend(forecasts, y, block=4).columns["prediction"] - y
    # The noise alone has an RMSE of 1, and with the bias sqrt(6).
    assert np.sqrt(np.mean(errors[400:] ** 2)) < 1.15
