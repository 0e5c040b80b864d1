"""Saved state, late targets, changing columns and single rows, for blend and learn alike."""

import copy
import json
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

import regretless as rg
from regretless.cli import main

JOBS = {
    "auto": (rg.Blend, {}),
    "blocks": (rg.Blend, {"block": 4, "delay": 1}),
    "mlpol": (rg.Blend, {"method": "mlpol", "hint": "previous"}),
    "classes": (rg.Learn, {"classes": ["no", "yes"], "method": "linear"}),
    "numbers": (rg.Learn, {"task": "regression", "method": "linear"}),
    "delayed": (rg.Learn, {"classes": ["no", "yes"], "delay": 2, "method": "linear"}),
}


class Case:
    def __init__(self, name, rows=40):
        self.job_class, self.options = JOBS[name]
        self.function = rg.blend if self.job_class is rg.Blend else rg.learn
        rng = np.random.default_rng(0)
        y = 10 + rng.normal(size=rows).cumsum()
        frame = pd.DataFrame(y[:, None] + rng.normal(size=(rows, 3)), columns=list("zam"))
        frame.loc[5::6, "a"] = np.nan
        if self.job_class is rg.Learn:
            frame["note"] = [f"word{rng.integers(9)} and word{t}" for t in range(rows)]
        frame["y"] = np.where(frame.z > frame.m, "yes", "no") if "classes" in self.options else y
        self.frame = frame.set_index(pd.date_range("2024-01-01", periods=rows, name="date"))

    def create_job(self):
        return self.job_class("y", **self.options)


@pytest.fixture(params=JOBS)
def case(request):
    return Case(request.param)


def summarise_result(result):
    figures = {name: value for name, value in result.figures.items() if name != "forecasts"}
    figures.setdefault("excluded", 0)
    return figures, result.baselines, result.hints


def test_resuming_at_every_row_is_bit_identical(case, tmp_path):
    expected, predictions = case.create_job().run(case.frame), []
    case.create_job().save(tmp_path / "state")
    for t in range(len(case.frame)):
        rows = case.frame[t * (t % 2) : t + 1]  # The whole grown table, or only the new row.
        result = case.function(rows, state=tmp_path / "state")
        predictions += list(result.columns["prediction"])
    assert predictions == list(expected.columns["prediction"])
    assert summarise_result(result) == summarise_result(expected)


@pytest.mark.parametrize("has_text", [True, False])
def test_single_rows_match_the_batch_and_predicting_learns_nothing(case, has_text):
    frame = case.frame if has_text else case.frame.drop(columns="note", errors="ignore")
    expected, model, predictions = case.create_job().run(frame), case.create_job(), []
    for t, row in enumerate(frame.to_dict("records")):
        target = row.pop("y")
        model.predict(
            row | {"z": 1e30}, hint=1 if t % 3 and "classes" not in case.options else None
        )
        predictions.append(model.predict(row))
        model.update(target)
        if t % 9 == 8:
            model = pickle.loads(pickle.dumps(model)) if t % 2 else copy.deepcopy(model)
    np.testing.assert_allclose(predictions, expected.columns["prediction"], rtol=1e-15)
    assert summarise_result(model.results()) == summarise_result(expected)


def test_many_array_rows_match_the_batch():
    x = np.random.default_rng(0).normal(size=(5000, 3))
    model = rg.Learn(task="classification", method="linear")
    for row in x:
        model.predict(row)
        model.update(row[0] > 0)
    assert summarise_result(model.results()) == summarise_result(
        rg.learn(x, x[:, 0] > 0, method="linear")
    )
    with pytest.raises(rg.InputError, match="without a preceding predict"):
        model.update(1)
    with pytest.raises(rg.InputError, match="2 values, not 3"):
        model.predict([1, 2])


def test_a_target_that_comes_a_day_late_is_learned_once(case):
    expected, model, predictions = case.create_job().run(case.frame), case.create_job(), []
    for t in range(len(case.frame)):
        today = case.frame[: t + 1].copy()
        today.loc[today.index[-1], "y"] = None
        result = model.run(today)
        predictions += list(result.columns["prediction"])
        assert list(result.forecasts.values()) == predictions[-1:]
    assert predictions == list(expected.columns["prediction"])
    assert (
        summarise_result(model.run(case.frame))
        == summarise_result(model.run(case.frame))
        == summarise_result(expected)
    )


def test_columns_are_matched_by_name_as_they_move_come_and_go(case):
    first, second = case.frame[:20].copy(), case.frame[20:]
    first.loc[first.index[-1], "y"] = None
    model = case.create_job()
    model.run(first)
    swapped = copy.deepcopy(model).run(second[second.columns[::-1]])
    assert summarise_result(swapped) == summarise_result(copy.deepcopy(model).run(second))

    emptied = copy.deepcopy(model).run(second.assign(m=np.nan))
    gone = copy.deepcopy(model).run(second.drop(columns="m"))
    assert list(gone.columns["prediction"]) == list(emptied.columns["prediction"])

    grown = model.run(case.frame.assign(new=case.frame.z * 1.01))
    assert (grown.rounds, grown.late_rows) == (40, 1)
    assert (model.weights if case.job_class is rg.Blend else model.strongest(99))["new"] != 0


@pytest.mark.parametrize("value", [1e200, np.inf])
def test_an_invalid_value_is_refused_by_row_and_column_and_changes_nothing(case, value):
    model, invalid = case.create_job(), case.frame.copy()
    model.run(case.frame[:10])
    invalid.loc["2024-01-21", "m"] = value
    with pytest.raises(rg.InputError, match=r"2024-01-21.*column 'm'"):
        model.run(invalid)
    with pytest.raises(rg.InputError, match="column 'm'"):
        model.predict({"m": value})
    invalid.loc["2024-01-21", "y"] = None
    with pytest.raises(rg.InputError, match=r"2024-01-21.*column 'm'"):
        model.run(invalid)
    assert summarise_result(model.run(case.frame)) == summarise_result(
        case.create_job().run(case.frame)
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [("blocks", "--block 4 --delay 1"), ("classes", "--classes no,yes --method linear")],
)
def test_the_command_resumes_in_a_new_process_and_skips_a_total(name, options, tmp_path, capsys):
    case, file, state = Case(name), tmp_path / "in.csv", str(tmp_path / "state")
    case.frame = case.frame.rename(columns={"z": "<script>", "a": "=1+1", "m": "$a_$"})
    command = [case.function.__name__, str(file), "--state", state]
    case.frame[:18].to_csv(file)
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--target", "y", *options.split(), "--report", str(tmp_path / "r.html")])
    assert "<script>" in capsys.readouterr().out
    assert "&lt;script&gt;" in (tmp_path / "r.html").read_text()

    file.write_text(case.frame.to_csv() + "Total,1,2,3" + "," * (case.frame.shape[1] - 3))
    program = [sys.executable, "-c", "from regretless.cli import main; main()"]
    extra = ["--json", "--out", str(tmp_path / "out.csv")]
    printed = json.loads(subprocess.check_output([*program, *command, *extra]))
    expected = case.create_job().run(case.frame)
    assert {name: printed[name] for name in expected.figures} == expected.figures
    out = pd.read_csv(tmp_path / "out.csv", converters={"prediction": float})
    assert list(out.prediction) == list(expected.columns["prediction"][18:])
    assert "=1+1" not in out.columns


@pytest.mark.parametrize("extra_columns", [{}, {"note": None}, {"month": 1}])
def test_empty_last_rows_are_forecast_where_there_are_no_features(extra_columns):
    frame = Case("numbers", 9).frame[["y"]].assign(**extra_columns)
    frame.iloc[7:, 0] = np.nan
    assert list(rg.learn(frame, "y", method="linear").forecasts) == ["2024-01-08", "2024-01-09"]


def test_hints_by_position_may_cover_empty_last_rows():
    frame = Case("auto", 9).frame
    hints = frame.y.to_numpy().copy()
    frame.iloc[6:] = np.nan
    result = rg.blend(frame, "y", hint=hints)
    assert (result.new_rows, result.job.state.next_hint) == (6, {"y": hints[6]})


@pytest.mark.parametrize("job", [rg.blend, partial(rg.learn, method="linear")])
def test_a_pandas_target_is_paired_by_its_index(job):
    frame = Case("auto").frame
    x, y, unlabelled = frame.drop(columns="y"), frame.y, frame.reset_index(drop=True)
    pairs = [
        (x, y[::-1]),
        (x, unlabelled.y),
        (unlabelled[list(x)], y),
        (unlabelled[list(x)], unlabelled.y[::-1]),
    ]
    pairs += [(x.reset_index(), y[::-1]), (x.reset_index(names="day"), y[::-1])]
    pairs += [(x.reset_index().astype({"date": str}), y[::-1]), (x.reset_index(), unlabelled.y)]
    assert {job(*pair).rmse for pair in pairs} == {job(frame, "y").rmse}
    with pytest.raises(rg.InputError, match="the target lacks 2024-02-09"):
        job(x[1:], y[:-1])
    with pytest.raises(rg.InputError, match="the table lacks 2024-01-01"):
        job(x[1:], y)
    with pytest.raises(rg.InputError, match="labels repeat"):
        job(x[:3], y.iloc[[0, 0, 1]])
