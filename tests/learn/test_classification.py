"""Several classes, sample weights, the positive label, and the figures for them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import regretless as rg
from regretless.jit import get_compilation_count


def make_clusters(row_count=400, labels=("b", "c", "a"), seed=0):
    random = np.random.default_rng(seed)
    classes = random.integers(len(labels), size=row_count)
    x = 2 * random.normal(size=(len(labels), 3))[classes] + random.normal(size=(row_count, 3))
    return pd.DataFrame(x).add_prefix("x").assign(y=np.array(labels)[classes])


@pytest.mark.parametrize("method", ["linear", "ensemble"])
def test_multiclass_figures_match_the_output(method):
    frame = make_clusters()
    result = rg.learn(frame, method=method, classes="a,b,c")
    table, y = result.table, frame["y"]
    assert list(table) == ["prediction", "p_a", "p_b", "p_c"]
    assert result.log_loss == pytest.approx(metrics.log_loss(y, table.iloc[:, 1:]))
    assert result.accuracy == metrics.accuracy_score(y, table["prediction"]) > 0.8
    assert result.macro_f1 == pytest.approx(
        metrics.f1_score(y, table["prediction"], average="macro")
    )
    confusion = [list(row.values()) for row in result.confusion_matrix.values()]
    assert confusion == metrics.confusion_matrix(y, table["prediction"]).tolist()


def test_late_class_changes_no_earlier_prediction_and_compiles_nothing(tmp_path):
    frame = pd.concat([make_clusters(100), make_clusters(200, ("b", "c", "a", "d", "e"))])
    whole = rg.learn(frame)
    compilation_count = get_compilation_count()
    first = rg.learn(frame[:100], state=tmp_path / "state")
    second = rg.learn(frame, state=tmp_path / "state")
    assert get_compilation_count() == compilation_count
    np.testing.assert_allclose(first.columns["p_a"][1:], whole.columns["p_a"][1:100], atol=1e-12)
    np.testing.assert_allclose(second.columns["p_e"], whole.columns["p_e"][100:], atol=1e-9)
    assert second.log_loss == pytest.approx(whole.log_loss)


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize("method", ["linear", "ensemble"])
def test_third_class_continues_a_binary_state(tmp_path, method, delay):
    frame = make_clusters(600).rename_axis("id").reset_index()
    frame = frame[(frame["id"] >= 300) | (frame["y"] != "a")]
    first = frame[frame["id"] < 300].copy()
    first.loc[first.index[-2:], "y"] = None
    options = {"state": tmp_path / "state", "method": method, "delay": delay}
    assert rg.learn(first, **options).probability_of == "c"
    result = rg.learn(frame, **options)
    assert (result.late_rows, result.rounds, result.class_count) == (2, len(frame), 3)
    assert np.mean(result.columns["prediction"] == frame["y"][len(first) :]) > 0.8


def test_single_rows_equal_the_table():
    frame = make_clusters(60, ("x", "y", "z", "w"))
    job, probabilities = rg.Learn(task="classification"), []
    for row in frame.to_dict("records"):
        label = row.pop("y")
        probabilities.append(job.predict_proba(row).get("w", 0.0))
        job.update(label)
    assert probabilities[1:] == pytest.approx(rg.learn(frame).columns["p_w"][1:].tolist())
    last = job.predict_proba(row)
    assert job.predict(row) == max(last, key=last.get)


def test_integer_labels_need_the_task_option():
    frame = make_clusters(100, (10, 20, 30))
    assert "--task classification" in rg.learn(frame).notes[-1]
    assert list(rg.learn(frame, task="classification").table)[1:] == ["p_10", "p_20", "p_30"]


def test_more_classes_than_forest_outputs():
    random = np.random.default_rng(0)
    y = random.integers(100, size=1500)
    result = rg.learn({"code": [f"c{label}" for label in y]}, y, task="classification")
    assert np.mean(result.columns["prediction"][1000:].astype(int) == y[1000:]) > 0.95


def test_too_many_labels_are_rejected():
    with pytest.raises(rg.InputError, match=r"over 1,000 distinct labels.*--task regression"):
        rg.learn(np.zeros(1001), [f"id{i}" for i in range(1001)])


@pytest.mark.parametrize("labels", [("b", "a"), ("b", "c", "a")])
def test_positive_label_and_weighted_figures(labels):
    frame = make_clusters(500, labels).assign(w=np.random.default_rng(1).exponential(size=500))
    result = rg.learn(frame.drop(columns="x0"), positive="a", weight="w")
    arguments = {"sample_weight": frame["w"]}
    y, probabilities = frame["y"] == "a", result.columns["prediction"]
    assert (result.probability_of, result.roles["numeric"]) == ("a", ["x1", "x2"])
    assert result.log_loss == pytest.approx(metrics.log_loss(y, probabilities, **arguments))
    expected = metrics.roc_auc_score(y, probabilities, **arguments)
    assert result.roc_auc == pytest.approx(expected, abs=1e-3)
    expected = metrics.average_precision_score(y, probabilities, **arguments)
    assert result.average_precision == pytest.approx(expected, abs=2e-3)


def test_rows_of_zero_weight_are_not_learned():
    frame = make_clusters(200).assign(w=np.arange(200) % 2 * 5.0)
    corrupted = frame.assign(y=frame["y"].where(frame["w"] > 0, "a"))
    results = [rg.learn(data, "y", weight="w", classes="a,b,c") for data in (frame, corrupted)]
    np.testing.assert_array_equal(*(result.columns["p_a"] for result in results))
    with pytest.raises(rg.InputError, match="row 2, column 'w': a weight must be"):
        rg.learn(frame.assign(w=-frame["w"]), "y", weight="w")


def test_state_accepts_a_longer_list_of_classes(tmp_path):
    frame, state = make_clusters(100, ("a", "b")), tmp_path / "state"
    rg.learn(frame, classes="a,b", state=state)
    frame = pd.concat([frame, make_clusters(100)])
    with pytest.raises(rg.InputError, match="the label 'c' is not one of the classes"):
        rg.learn(frame, state=state)
    assert rg.learn(frame, classes="a,b,c", state=state).class_count == 3


def test_weight_can_arrive_with_a_late_target(tmp_path):
    frame = make_clusters(60).assign(id=range(60), w=np.linspace(1, 9, 60))
    first = frame.copy()
    first.loc[50:, ["y", "w"]] = None
    options = {"weight": "w", "classes": "a,b,c", "method": "linear", "state": tmp_path / "state"}
    probabilities = rg.learn(first, "y", **options).table.iloc[:, 1:]
    expected = metrics.log_loss(frame["y"], probabilities, sample_weight=frame["w"])
    assert rg.learn(frame, "y", **options).log_loss == pytest.approx(expected)
