from datetime import datetime, timedelta

import numpy as np
import pytest
from river import checks, datasets, evaluate, feature_extraction, linear_model, metrics
from scipy import sparse
from sklearn.datasets import load_diabetes, load_iris
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import regretless as rg
from regretless.integrations import river
from regretless.integrations.sklearn import ConformalRegressor, OnlineClassifier, OnlineRegressor


@pytest.mark.parametrize("estimator", [OnlineClassifier, OnlineRegressor])
def test_sklearn_estimator_checks(estimator):
    results = check_estimator(estimator(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("adapter", [river.Classifier, river.Regressor])
def test_river_estimator_checks(adapter):
    assert list(checks.yield_checks(adapter()))
    checks.check_estimator(adapter())


def test_fit_generalises_from_rows_sorted_by_class():
    assert cross_val_score(OnlineClassifier(), *load_iris(return_X_y=True)).mean() > 0.92
    x, y = load_diabetes(return_X_y=True)
    scores = [cross_val_score(m, x, y).mean() for m in (OnlineRegressor(), LinearRegression())]
    assert scores[0] > scores[1] - 0.03


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_partial_fit_is_independent_of_batching(form):
    x, y = load_iris(return_X_y=True)
    unbatched, batched = OnlineClassifier().partial_fit(form(x), y), OnlineClassifier()
    for rows in np.array_split(np.arange(150), 7):
        batched.partial_fit(form(x[rows]), y[rows], classes=[0, 1, 2])
        with pytest.raises(ValueError, match="too large"):
            batched.partial_fit(form(x[rows] * 1e200), y[rows])
    np.testing.assert_array_equal(batched.predict_proba(x), unbatched.predict_proba(x))


def test_river_classifier_matches_the_job():
    score = evaluate.progressive_val_score(
        datasets.Phishing(), river.Classifier(method="linear"), metrics.LogLoss()
    )
    assert score.get() == pytest.approx(rg.learn(rg.samples.phishing(), method="linear").log_loss)


def test_bag_of_words_stays_sparse():
    classifier = river.Classifier(sparse=True)
    model = feature_extraction.BagOfWords() | classifier
    for t in range(200):
        model.learn_one(f"note{t} about {'prize' if t % 3 else 'lunch'}", bool(t % 3))
    assert model.predict_proba_one("a prize")[True] > model.predict_proba_one("a lunch")[True] + 0.3
    assert not classifier._job.state.model.columns.names


def test_partial_fit_accepts_new_classes_unless_they_are_fixed():
    x, y = load_iris(return_X_y=True)
    labels, order = np.array(["z", "m", "a"])[y], np.random.default_rng(0).permutation(150)
    first = order[y[order] < 2]
    model = OnlineClassifier().partial_fit(x[first], labels[first])
    model.partial_fit(x[order], labels[order])
    assert model.classes_.tolist() == ["a", "m", "z"]
    assert model.score(x, labels) > 0.93
    fixed = OnlineClassifier().partial_fit(x[first], labels[first], classes=["m", "z"])
    with pytest.raises(ValueError, match="not among the classes"):
        fixed.partial_fit(x, labels)


def test_sample_weights_shift_the_probabilities():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(1500, 2)), random.integers(2, size=1500)
    model = OnlineClassifier().fit(x, y, sample_weight=np.where(y, 3.0, 1.0))
    assert model.predict_proba(random.normal(size=(200, 2)))[:, 1].mean() == pytest.approx(
        0.75, 0.07
    )


def test_river_classifier_learns_string_labels_from_a_datetime():
    model, start = river.Classifier(), datetime(2024, 1, 1)
    for hours in np.random.default_rng(0).integers(2000, size=300).tolist():
        time = start + timedelta(hours=hours)
        model.learn_one({"time": time}, ["night", "NA", "evening"][time.hour // 8])
    predictions = [model.predict_one({"time": start.replace(hour=hour)}) for hour in (3, 12, 20)]
    assert predictions == ["night", "NA", "evening"]


def make_linear_data(row_count):
    random = np.random.default_rng(0)
    x = random.normal(size=(row_count, 2))
    return x, x @ [2, -1] + random.normal(size=row_count)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_sklearn_intervals_have_the_gaussian_width(is_frozen):
    x, y = make_linear_data(4000)
    regressor = LinearRegression()
    regressor = FrozenEstimator(regressor.fit(x[:500], y[:500])) if is_frozen else regressor
    model = ConformalRegressor(regressor, level=(50, 90)).fit(x[500:2000], y[500:2000])
    lower, upper = model.partial_fit(x[2000:3000], y[2000:3000]).predict_interval(x[3000:])
    assert (upper - lower).mean(axis=0) == pytest.approx([1.35, 3.29], rel=0.2)
    is_covered = (lower[:, 1] <= y[3000:]) & (y[3000:] <= upper[:, 1])
    assert is_covered.mean() == pytest.approx(0.9, abs=0.06)


def test_river_intervals_reach_their_level():
    model, covered = river.ConformalRegressor(linear_model.LinearRegression(), level=80), []
    for row, target in zip(*make_linear_data(1500)):
        features = dict(enumerate(row))
        interval = model.predict_one(features, with_interval=True)
        covered.append(interval.lower <= target <= interval.upper)
        model.learn_one(features, target)
    assert np.mean(covered) == pytest.approx(model.coverage) == pytest.approx(0.8, abs=0.03)


def test_conformal_wrappers_pass_the_estimator_checks():
    results = check_estimator(ConformalRegressor(LinearRegression()), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30
    checks.check_estimator(river.ConformalRegressor(river.Regressor(method="linear")))
