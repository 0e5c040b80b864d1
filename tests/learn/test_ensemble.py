"""The non-linear members, and the regret bound of their mixture."""

import numpy as np
import pandas as pd
import pytest

import regretless as rg
from regretless.models.learn.window import WINDOW_SIZE


def make_xor(row_count):
    x = np.random.default_rng(0).normal(size=(row_count, 5))
    return x, x[:, 0] * x[:, 1] > 0


def test_interaction_is_learned_and_reported():
    x, y = make_xor(2000)
    result = rg.learn(x, y)
    assert rg.learn(x, y, method="linear").accuracy < 0.6 < 0.88 < result.accuracy
    assert set(list(result.important_features)[:2]) == {"column1", "column2"}
    assert rg.learn(x, x[:, 0] * x[:, 1]).rmse < 0.6


def test_abrupt_drift_is_followed():
    x, y = make_xor(4000)
    y[3000:] = ~y[3000:]
    assert np.mean((rg.learn(x, y).columns["prediction"] > 0.5)[3500:] == y[3500:]) > 0.85


def test_state_size_is_bounded(tmp_path):
    x, y = make_xor(2 * WINDOW_SIZE + 1000)
    job = rg.Learn()
    job.run(x[:WINDOW_SIZE], y[:WINDOW_SIZE])
    nonlinear = job.state.model.learner.nonlinear
    shapes = nonlinear.forest.nodes.shape, nonlinear.window.features.shape
    assert job.run(x, y).accuracy > 0.94
    assert (nonlinear.forest.nodes.shape, nonlinear.window.features.shape) == shapes


@pytest.mark.parametrize("seed", range(4))
def test_regret_is_within_its_bound(seed):
    random = np.random.default_rng(seed)
    x = random.standard_t(2, size=(300, 3))
    y = np.sin(3 * x[:, 0]) + x[:, 1] * seed + random.standard_t(2, size=300)
    for target in (y, y > 0, np.array(["a", "b", "c"])[np.digitize(y, [-1, 1])]):
        result = rg.learn(x, target)
        assert result.regret <= result.regret_bound
    # The mixture's own total is the job's.
    result = rg.learn(x, y)
    loss_sums = result.job.state.model.learner.mixture.loss_sums
    assert loss_sums[-1] == pytest.approx(299 * result.rmse**2)


def test_free_text_selects_the_linear_method():
    frame = pd.DataFrame(
        {"text": [f"call {i} for your prize" for i in range(30)], "y": [0, 1] * 15}
    )
    assert rg.learn(frame).method == "linear"
    assert rg.learn(frame.assign(text=["New York", "Oslo"] * 15)).method == "ensemble"


@pytest.mark.slow
def test_accuracy_against_the_best_peer_on_tabular_streams(data):
    ratios = []
    for name, peers in pd.read_csv(data / "tabular/peers.csv").groupby("dataset"):
        task = peers["task"].iloc[0]
        is_regression = task == "regression"
        path = data / f"tabular/{task}_{name}.csv.gz"
        result = rg.learn(path, "y", task="regression" if is_regression else "classification")
        figure = "rmse" if is_regression else "log_loss"
        ratios.append(result[figure] / peers[figure].min())
    assert max(ratios) <= 1
    assert np.exp(np.log(ratios).mean()) <= 0.75


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "released_log_loss"),
    [
        ("phishing.csv", 0.2253),
        ("spambase_shuffled.csv", 0.2076),
        ("elec2.csv.gz", 0.2140),
        ("sms_spam.csv", 0.0646),
        ("a9a.libsvm.gz", 0.3320),
    ],
)
def test_default_is_no_worse_than_the_released_linear_model(data, name, released_log_loss):
    assert rg.learn(data / "streams" / name).log_loss < released_log_loss + 5e-5


@pytest.mark.slow
def test_bike_rentals_beat_the_last_value(data):
    result = rg.learn(data / "streams/bike_hour.csv.gz", "cnt", drop=["casual", "registered"])
    assert result.baselines["last value"]["rmse"] == pytest.approx(101.38, abs=0.01)
    assert result.rmse < 0.6 * 101.38
