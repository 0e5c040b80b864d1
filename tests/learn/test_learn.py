import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_breast_cancer, load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss

import regretless as rg
from regretless.jobs.learn.vocabulary import Vocabulary
from regretless.models.kalman import Kalman


def make_examples(rows=400, seed=0, classes=True):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 4))
    x[:, 3] = random.integers(3, size=rows)
    y = x @ [2, -1, 0, 0.5] + 0.3 * random.normal(size=rows)
    return x, (y > 0).astype(float) if classes else y


def predict_rows(*data, **options):
    return rg.learn(*data, **options).columns["prediction"]


def test_one_pass_is_close_to_a_batch_fit():
    x, y = load_diabetes(return_X_y=True)
    errors = (predict_rows(x, y) - y)[100:], (LinearRegression().fit(x, y).predict(x) - y)[100:]
    assert np.linalg.norm(errors[0]) < 1.1 * np.linalg.norm(errors[1])
    assert rg.learn(*load_breast_cancer(return_X_y=True)).accuracy > 0.94


def test_kalman_filter_without_drift_equals_ridge_regression():
    x, y = make_examples(30, classes=False)
    model = Kalman([2.0] * 4, 0.0)
    for row, target in zip(x, y):
        model.observe(row, model.forecast(row) - target, 1.0)
    np.testing.assert_allclose(model.weights, np.linalg.solve(x.T @ x + np.eye(4) / 2, x.T @ y))


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_figures_match_the_predictions(loss):
    x, y = make_examples()
    result = rg.learn(x, np.where(y, "spam", "ham"), loss=loss)
    probabilities = result.columns["prediction"]
    assert result.probability_of == "spam"
    assert result.log_loss == pytest.approx(log_loss(y, probabilities))
    assert result.accuracy == np.mean((probabilities > 0.5) == y) > 0.85
    frequencies = (np.cumsum(y) - y + 0.5) / np.arange(1, len(y) + 1)
    assert result.baselines["majority"]["log_loss"] == pytest.approx(log_loss(y, frequencies))
    assert list(result.strongest_features)[:2] == ["column1", "column2"]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 3), st.sampled_from([1e-9, 0.3, 1e9]), st.floats(-1e4, 1e4), st.booleans())
def test_predictions_are_invariant_to_feature_scale_and_offset(column, factor, offset, classes):
    x, y = make_examples(classes=classes)
    before = predict_rows(x, y)
    x[:, column] = (x[:, column] + offset) * factor
    np.testing.assert_allclose(predict_rows(x, y), before, atol=1e-5)


@pytest.mark.parametrize("factor", [1e9, 1e-9])
def test_forecasts_scale_with_the_target(factor):
    x, y = make_examples(classes=False)
    np.testing.assert_allclose(predict_rows(x, y * factor) / factor, predict_rows(x, y), atol=1e-5)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(3, 98), st.integers(0, 3), st.booleans())
def test_later_rows_do_not_change_earlier_predictions(row, delay, classes):
    x, y = make_examples(100, classes=classes)
    before = predict_rows(x, y, delay=delay)
    y[row] = 1 - y[row]
    x[row + delay + 1 :] *= 100
    np.testing.assert_array_equal(
        *(p[: row + delay + 1] for p in (before, predict_rows(x, y, delay=delay)))
    )


def test_first_change_of_a_constant_feature_is_harmless():
    random = np.random.default_rng(0)
    x = np.column_stack([np.arange(700) >= 545, random.normal(size=700)])
    assert np.abs(predict_rows(x, 10 + 0.1 * random.normal(size=700))[1:] - 10).max() < 0.5


def test_missing_features_and_labels():
    x, y = make_examples(1000)
    x[::7, 1], y[::10] = np.nan, np.nan
    result = rg.learn(x, np.where(y == 1, "yes", np.where(y == 0, "no", "NA")))
    assert (result.rounds, len(result.forecasts)) == (900, 100)
    assert result.accuracy > 0.88
    assert result.forecasts["11"] == result.columns["prediction"][10]


def test_categories_ignore_case_spacing_and_width():
    clean = {"city": ["New York", "Oslo"] * 4, "y": [1, 0] * 4}
    variants = clean | {"city": [*clean["city"][:5], "OSLO.", "new  york", "\uff2fslo"]}
    assert predict_rows(variants, "y").tolist() == predict_rows(clean, "y").tolist()
    assert set(rg.learn(variants, "y").strongest_features) >= {"city = New York", "city = Oslo"}


def test_categories_and_words_are_learned_by_name_and_ids_are_not():
    random = np.random.default_rng(0)
    city, prize = random.choice(["Oslo", "New York", "Lima"], 600), random.random(600) < 0.3
    text = np.where(prize, "Call for your PRIZE, today", "call for your lunch today")
    frame = pd.DataFrame({"id": range(600), "city": city, "note": text})
    result = rg.learn(frame, prize | (city == "Oslo"))
    assert result.accuracy > 0.97
    assert result.roles["label"] == ["id"]
    effects = result.strongest_features
    assert min(effects["note: prize"], effects["city = Oslo"]) > 1


def test_feature_hashes_are_stable():
    vocabulary = Vocabulary()
    assert vocabulary.encode_cell("note", "Win, win... WIN £100 now") == [0, 1, 2]
    assert next(iter(vocabulary.slots)) == zlib.crc32(b"note: win") % 2**20


def test_libsvm_features_are_sparse_and_scale_invariant(tmp_path):
    def run(factor):
        lines = [f"+1 7:{2 * factor} 2000000000:1", f"-1 9:{factor} 2000000000:1"] * 100
        (tmp_path / "a.svm").write_text("\n".join([*lines, f"7:{2 * factor}"]))
        return rg.learn(tmp_path / "a.svm")

    result = run(1)
    shape = result.job.state.model.learner.shape
    assert (shape.slot_count + shape.column_count, result.method) == (3, "linear")
    assert result.strongest_features["7"] > 0 > result.strongest_features["9"]
    assert result.forecasts["201"] == pytest.approx(run(1e9).forecasts["201"])


def test_dense_libsvm_file_equals_the_table(tmp_path):
    x, y = make_examples()
    dump_svmlight_file(x + 100, y, str(tmp_path / "a.svm"), zero_based=False)
    np.testing.assert_allclose(
        predict_rows(tmp_path / "a.svm"), predict_rows(x, y, method="linear"), atol=1e-8
    )


def test_correct_label_hints_help_and_random_ones_are_harmless():
    x, y = make_examples(600)
    x, labels = x[:, 1:], np.where(y, "spam", "ham")
    unhinted = rg.learn(x, labels).log_loss
    assert rg.learn(x, labels, hint={"target": labels}).log_loss < 0.2 * unhinted
    assert rg.learn(x, labels, hint=0.1 + 0.8 * y).log_loss < 0.2 * unhinted
    random = rg.learn(x, labels, hint={"target": np.random.default_rng(1).permutation(labels)})
    assert random.log_loss < 1.03 * unhinted
    assert f"{unhinted:.6g} without" in random.hints


def test_forecast_hints_help_a_regression():
    x, y = make_examples(600, classes=False)
    assert rg.learn(x[:, 1:], y, hint=y + 0.1).rmse < 0.3 * rg.learn(x[:, 1:], y).rmse


@pytest.mark.parametrize(
    ("targets", "task"),
    [
        ([1, 1], "classification"),
        ([True, False], "classification"),
        ([2, 4] * 10, "classification"),
        ([16, 40], "regression"),
        ([0, 0.5], "regression"),
        ([-1, 0, 1], "regression"),
    ],
)
def test_task_inference(targets, task):
    assert rg.learn(np.zeros(len(targets)), targets).task == task


@pytest.mark.parametrize(
    ("targets", "options", "message"),
    [
        (["a", "b", "c"], {"loss": "squared"}, "needs two classes"),
        (["a", "b", "c"], {"positive": "d"}, "no label 'd'"),
        (["a", "a", "a"], {}, "--classes"),
        (["a", "b", "c"], {"classes": "a,b"}, "row 3: the label 'c'"),
        ([None] * 3, {}, "name the task"),
        ([1, 2, 3], {"task": "regression", "loss": "logistic"}, "no classes"),
        (["a", "b", "a"], {"task": "regression"}, "not numbers"),
    ],
)
def test_invalid_target_errors(targets, options, message):
    with pytest.raises(rg.InputError, match=message):
        rg.learn(np.zeros(3), targets, **options)


def test_weight_chart_shows_past_coefficients():
    x, y = make_examples(200)
    chart = rg.learn(x, y).get_charts()[-1]
    assert (chart.x[1], chart.x[-1]) == (16, 200)
    for index in (1, 12, -1):
        expected = rg.learn(x[: chart.x[index]], y[: chart.x[index]]).strongest_features
        assert {name: path[index] for name, path in chart.series.items()} == expected


def test_wide_single_rows_are_matched_by_name_in_any_order():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(20, 150))).add_prefix("x")
    labels, job, predictions = rng.integers(2, size=20), rg.Learn(classes=[0, 1]), []
    for t, row in enumerate(frame.to_dict("records")):
        predictions.append(job.predict(dict(reversed(row.items())) if t % 3 == 2 else row))
        job.update(labels[t])
    assert predictions == pytest.approx(list(rg.learn(frame, labels).table["prediction"]))


def test_libsvm_feature_with_an_offset_is_centred(tmp_path):
    pressures = np.random.default_rng(0).normal(1013, 8, 400)
    lines = (f"{int(p > 1013)} 1:{p:.1f} {20 - t % 9}:1\n" for t, p in enumerate(pressures))
    (path := tmp_path / "weather.libsvm").write_text("".join(lines))
    assert rg.learn(path).accuracy > 0.9


def test_intervals_are_for_regression_only():
    x, y = make_examples(1000, classes=False)
    columns = rg.learn(x, y, level=80).columns
    assert np.mean((columns["lo-80"] <= y) & (y <= columns["hi-80"])) == pytest.approx(
        0.8, abs=0.04
    )
    with pytest.raises(rg.InputError, match="--level gives intervals for a regression"):
        rg.learn(x, y > 0, level=80)
