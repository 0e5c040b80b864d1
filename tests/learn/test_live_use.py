"""A reported score must be what live use gets: sorted rows, forecasts further ahead, replays."""

import numpy as np
import pandas as pd
import pytest

import regretless as rg

METHODS = ["linear", "ensemble"]


def make_autoregression(row_count, coefficient, seed=0):
    values = np.random.default_rng(seed).normal(size=row_count)
    for t in range(1, row_count):
        values[t] += coefficient * values[t - 1]
    return values


def test_table_sorted_by_label_is_shuffled():
    random = np.random.default_rng(0)
    x = random.normal(size=(2500, 2))
    y = (x[:, 0] + 0.5 * random.normal(size=2500) > 0).astype(float)
    order = np.append(np.argsort(y[:2000], kind="stable"), np.arange(2000, 2500))
    x, y = x[order], y[order]
    result = rg.learn(x, np.where(np.arange(2500) < 2000, y, np.nan))
    correct = (result.columns["prediction"] > 0.5) == y
    assert result.accuracy == correct[:2000].mean() == pytest.approx(0.85, abs=0.03)
    assert correct[2000:].mean() == pytest.approx(0.85, abs=0.04)
    assert result.columns["row"].tolist() == list(range(1, 2501))
    assert any("sorted by its target" in note for note in result.notes)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("thresholds", [[0.0], [-1.5, 1.5]])
def test_last_label_is_not_trusted_far_ahead(method, thresholds):
    y = np.digitize(make_autoregression(2000, 0.95), thresholds).astype(float)
    x = y + 0.6 * np.random.default_rng(1).normal(size=2000)
    labels = np.where(np.arange(2000) < 1500, y, np.nan)
    result = rg.learn(x, labels, method=method, task="classification")
    predictions = np.rint(result.columns["prediction"].astype(float))
    # The nearest class mean uses no label of the test rows.
    static_accuracy = np.mean(np.clip(np.rint(x), 0, len(thresholds))[1500:] == y[1500:])
    assert result.accuracy > static_accuracy + 0.05
    assert np.mean(predictions[1500:] == y[1500:]) > static_accuracy - 0.03


@pytest.mark.parametrize("method", METHODS)
def test_last_value_is_not_trusted_far_ahead(method):
    x, noise = np.random.default_rng(1).normal(size=2000), make_autoregression(2000, 0.9)
    end = 1400 + int(noise[1400:1500].argmax()) + 1  # The last known target is far from the mean.
    y = 100 + x + noise
    result = rg.learn(x, np.where(np.arange(2000) < end, y, np.nan), method=method)
    errors = (result.columns["prediction"] - 100 - x)[end:]
    assert errors[0] > 0.5 * noise[end - 1]
    assert np.sqrt(np.mean(errors[50:] ** 2)) < 0.3 * noise[end - 1]


def test_first_row_of_a_regression_is_not_scored():
    y = 1500 + make_autoregression(40, 0.9)
    result = rg.learn({"load": y}, "load")
    errors = (result.columns["prediction"] - y)[1:]
    assert (result.rounds, result.rmse) == (40, pytest.approx(np.sqrt(np.mean(errors**2))))
    assert result.baselines["last value"]["mae"] == pytest.approx(np.abs(np.diff(y)).mean())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("noise_rows", [1, 300])
def test_rounding_noise_does_not_fix_a_feature_scale(method, noise_rows):
    y = (np.random.default_rng(0).random(noise_rows + 60) < 0.2).astype(float)
    y[: noise_rows + 3] = 0
    x = y.copy()
    x[:noise_rows:2] = 5.5e-17
    predictions = rg.learn(x, y, method=method).columns["prediction"]
    assert np.mean((predictions > 0.5)[-30:] == y[-30:]) == 1


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_replay_with_withheld_targets_equals_the_backtest(tmp_path, task):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=40)})
    frame["x"], frame["city"] = random.normal(size=40), random.choice(["Oslo", "Lima"], 40)
    y = frame["x"] + make_autoregression(40, 0.8)
    classes = {"binary": [0, 1], "multiclass": [0, 1, 2]}.get(task)
    frame["y"] = np.digitize(y, [0, 1][: len(classes) - 1]) * 1.0 if classes else y
    options = {"classes": classes, "task": None if classes else task}
    backtest = rg.learn(frame, "y", **options)
    for end in range(1, 41):
        known = frame[:end].assign(y=frame["y"][: end - 1])
        result = rg.learn(known, "y", state=tmp_path / "state", **options)
        assert result.columns["prediction"][0] == backtest.columns["prediction"][end - 1]
    assert rg.learn(frame, state=tmp_path / "state").baselines == backtest.baselines


def test_each_series_has_its_own_last_value():
    walks = {
        name: level + make_autoregression(200, 1.0, level) for name, level in (("a", 0), ("b", 90))
    }
    frame = pd.DataFrame(walks).rename_axis("t").melt(var_name="shop", ignore_index=False)
    result = rg.learn(frame.reset_index(), "value", id="shop")
    errors = (result.columns["prediction"] - frame["value"].to_numpy()).reshape(2, 200)
    assert np.sqrt(np.mean(errors[:, 100:] ** 2)) < 1.2
    assert result.series["b"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors[1, 1:] ** 2)))


def test_outlier_hint_is_excluded_only_if_hints_are_not_the_best_source():
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 300))
    for hint_noise, is_excluded in ((3.0, True), (0.01, False)):
        hints = x + noise + hint_noise * random.normal(size=300)
        hints[250] = 9999
        result = rg.learn(x, x + noise, hint=hints)
        assert result.columns["excluded"][250] == is_excluded
        assert (result.columns["prediction"][250] < 10) == is_excluded
