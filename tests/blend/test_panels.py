"""Many series, origins and horizons."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from forecast_tables import generate_panel, withhold_targets
from hypothesis import given, settings
from hypothesis import strategies as st
from markets import run_cli

import regretless as rg

PANEL = generate_panel()
KEYS, EXPERTS = ["unique_id", "ds", "cutoff"], ["good", "fair", "poor"]
METHODS = ("auto", "mlpol")


def get_predictions(table, **options):
    return rg.blend(table, "y", **options).columns["prediction"]


def test_cross_validation_output_needs_no_options():
    result = rg.blend(PANEL, "y")
    assert [result.roles[role] for role in ("id", "time", "origin")] == [[key] for key in KEYS]
    assert result.table[KEYS].astype(str).equals(PANEL[KEYS].astype(str))
    squared = (result.table.prediction - PANEL.y) ** 2
    rmse = squared.groupby(PANEL.unique_id).mean() ** 0.5
    assert {name: row["rmse"] for name, row in result.series.items()} == pytest.approx(dict(rmse))
    by_horizon = squared.groupby(PANEL.ds - PANEL.cutoff).mean() ** 0.5
    assert [result.horizons[h]["rmse"] for h in ("1d", "2d")] == pytest.approx(list(by_horizon))
    median_rmse = ((PANEL[EXPERTS].median(axis=1) - PANEL.y) ** 2).mean() ** 0.5
    assert result.baselines["median"]["rmse"] == pytest.approx(median_rmse)
    assert sum(result.series["s1"]["weights"].values()) == pytest.approx(1)
    total = (result.table[EXPERTS] * PANEL[EXPERTS]).sum(axis=1) + result.table.correction
    np.testing.assert_allclose(total, result.table.prediction)


@pytest.mark.parametrize("method", METHODS)
@given(seed=st.integers(0, 1000))
@settings(max_examples=10)
def test_row_order_changes_nothing_and_is_kept_in_the_output(method, seed):
    order = np.random.default_rng(seed).permutation(len(PANEL))
    shuffled = get_predictions(PANEL.iloc[order].reset_index(drop=True), method=method)
    np.testing.assert_array_equal(shuffled, get_predictions(PANEL, method=method)[order])


@pytest.mark.parametrize("method", METHODS)
@given(row=st.integers(0, len(PANEL) - 1))
@settings(max_examples=15)
def test_a_target_changes_no_forecast_before_it_is_due(method, row):
    changed = PANEL.copy()
    changed.loc[row, "y"] *= 1.5
    before, after = (get_predictions(table, method=method) for table in (PANEL, changed))
    is_early = PANEL.cutoff < PANEL.ds[row]
    np.testing.assert_array_equal(after[is_early], before[is_early])
    assert method != "auto" or is_early.all() or (after != before).any()


@pytest.mark.parametrize("options", [{"method": "auto", "level": 50}, {"method": "mlpol"}])
def test_daily_calls_equal_one_run(options, tmp_path):
    panel = PANEL[(PANEL.unique_id != "s0") | (PANEL.cutoff > "2024-03-03")]
    panel = panel[(panel.unique_id != "s2") | (panel.cutoff < "2024-03-06")].reset_index(drop=True)
    state, out = tmp_path / "state", tmp_path / "out.csv"
    for origin in sorted(set(panel.cutoff)):
        rg.blend(withhold_targets(panel, origin), "y", state=state, out=out, **options)
    daily, whole = rg.blend(panel, state=state), rg.blend(panel, "y", **options)
    written = pd.read_csv(out).sort_values(["unique_id", "cutoff", "ds"])
    for name in {"prediction", "lo-50"} & set(whole.columns):
        np.testing.assert_allclose(written[name], whole.columns[name], rtol=1e-14)
    assert (daily.rounds, daily.rmse) == (whole.rounds, pytest.approx(whole.rmse))
    assert daily.weights == pytest.approx(whole.weights)


def test_a_rule_for_each_series_equals_separate_runs():
    panel = generate_panel(horizon_count=1).drop(columns="cutoff")
    result = rg.blend(panel, "y", method="mlpol", delay=1)
    assert result.roles["id"] == ["unique_id"]
    for name, rows in panel.groupby("unique_id"):
        alone = rg.blend(rows.drop(columns="unique_id"), "y", method="mlpol", delay=1)
        np.testing.assert_array_equal(
            result.columns["prediction"][rows.index], alone.columns["prediction"]
        )
        assert result.series[name]["rmse"] == pytest.approx(alone.rmse)


@pytest.mark.parametrize("method", METHODS)
def test_a_new_expert_is_treated_as_asleep_until_then(method):
    is_late = PANEL.cutoff > "2024-03-04"
    job = rg.Blend("y", method=method)
    job.run(withhold_targets(PANEL.drop(columns="poor"), "2024-03-04"))
    job.run(PANEL[~is_late].drop(columns="poor"))
    expected = get_predictions(PANEL.assign(poor=PANEL.poor.where(is_late)), method=method)
    np.testing.assert_allclose(job.run(PANEL[is_late]).columns["prediction"], expected[is_late])


def test_a_new_series_starts_from_the_pooled_weights():
    panel = generate_panel(series_count=12)
    panel = panel[(panel.unique_id != "s0") | (panel.cutoff == panel.cutoff.max())]
    first_rows = rg.blend(panel, "y").table[:2]
    assert set(first_rows.unique_id) == {"s0"}
    assert first_rows.good.min() > 0.7


def test_one_bad_model_does_little_harm():
    panel = generate_panel(series_count=12, origin_count=12)
    glitches = np.where(np.random.default_rng(0).random(len(panel)) < 0.1, 1000, 1)
    result = rg.blend(panel.assign(bad=panel.fair * glitches), "y")
    assert result.ratio_to_median < 0.7
    assert result.rmse < 1.5 * rg.blend(panel, "y").rmse


def test_each_series_may_have_its_own_units():
    factors = PANEL.unique_id.map({"s0": 2.0**-30, "s1": 1.0, "s2": 2.0**30})
    scaled = PANEL.assign(**{name: PANEL[name] * factors for name in ["y", *EXPERTS]})
    np.testing.assert_allclose(get_predictions(scaled) / factors, get_predictions(PANEL), rtol=1e-9)


def test_numeric_times_and_zero_padded_ids_are_kept(tmp_path):
    panel = PANEL.assign(ds=PANEL.ds.dt.day, cutoff=PANEL.cutoff.dt.day)
    panel = panel.rename(columns={"unique_id": "store"}).replace(
        {"s0": "01", "s1": "06", "s2": "12"}
    )
    panel.to_csv(path := tmp_path / "in.csv", index=False)
    result = rg.blend(path, "y", out=tmp_path / "out.csv")
    assert list(result.series) == ["01", "06", "12"]
    written = pd.read_csv(tmp_path / "out.csv", dtype={"store": str})
    assert list(written.store) == list(panel.store)
    np.testing.assert_allclose(written.prediction, get_predictions(PANEL))


def test_ambiguous_ids_are_named_and_several_id_columns_combine():
    panel = generate_panel(series_count=4)
    index = panel.pop("unique_id").str[1].astype(int)
    panel = panel.assign(
        shop=index.map(dict(enumerate("aabb"))), item=index.map(dict(enumerate("xyxy")))
    )
    with pytest.raises(rg.InputError, match=r"row 1.*row 17.*'shop', 'item'.*--id"):
        rg.blend(panel, "y")
    assert list(rg.blend(panel, "y", id=["shop", "item"]).series) == ["a/x", "a/y", "b/x", "b/y"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.concat([PANEL, PANEL[40:41]], ignore_index=True), r"row 41 .* and .*row 49 .*same key"),
        (PANEL.assign(cutoff=PANEL.cutoff + pd.Timedelta("5D")), "before its origin"),
        (PANEL.assign(unique_id=PANEL.unique_id.mask(PANEL.index == 7)), r"row 8.*is empty"),
        (PANEL.assign(cutoff=PANEL.cutoff - pd.Timedelta("9D")), "older than the last row"),
    ],
)
def test_invalid_keys_name_their_rows_and_leave_the_state(table, message, tmp_path):
    rg.blend(withhold_targets(PANEL, "2024-03-03"), "y", state=(state := tmp_path / "state"))
    saved = state.read_bytes()
    with pytest.raises(rg.InputError, match=message):
        rg.blend(table, state=state)
    assert state.read_bytes() == saved


def test_revised_targets_are_kept_refitted_or_refused():
    early, revised = PANEL[PANEL.cutoff < "2024-03-06"], PANEL.copy()
    revised.loc[[0, 1], "y"] += 3

    def continue_job(table, **options):
        return rg.blend(early, "y").job.run(table, **options)

    kept, refitted = continue_job(revised), continue_job(revised, revisions="refit")
    assert (kept.revised_rows, kept.rmse) == (2, pytest.approx(rg.blend(PANEL, "y").rmse))
    assert refitted.rmse == rg.blend(revised, "y").rmse
    is_new = PANEL.cutoff >= "2024-03-06"
    np.testing.assert_array_equal(refitted.columns["prediction"], get_predictions(revised)[is_new])
    assert refitted.job.run(revised).revised_rows == 0
    with pytest.raises(rg.StateError, match="differs from the one learned"):
        continue_job(revised, revisions="error")
    with pytest.raises(rg.StateError, match="needs all 30 earlier rows"):
        continue_job(revised[:5], revisions="refit")


def test_long_tables_and_separate_truth_equal_the_wide_table(tmp_path):
    expected = get_predictions(PANEL)
    long = PANEL.melt([*KEYS, "y"], var_name="source", value_name="estimate")
    truth = PANEL[["unique_id", "ds", "y"]].drop_duplicates()
    for name, rows in long.drop(columns="y").groupby("source"):
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    for table, options in [
        (long, {}),
        (long, {"model_column": "source"}),
        (tmp_path, {"truth": truth}),
        (PANEL.drop(columns="y"), {"truth": truth.rename(columns={"ds": "date"})}),
    ]:
        np.testing.assert_allclose(get_predictions(table, **options), expected, rtol=1e-12)


def test_one_model_for_many_series_is_not_taken_for_a_long_table():
    result = rg.blend(PANEL[[*KEYS, "y", "good"]], "y")
    assert (result.roles["experts"], len(result.series)) == (["good"], 3)


def test_truth_supplies_the_targets_of_rows_from_earlier_calls():
    truth, job, predictions = PANEL[["unique_id", "ds", "y"]].drop_duplicates(), rg.Blend("y"), []
    for origin, rows in PANEL.drop(columns="y").groupby("cutoff"):
        known = truth.assign(y=truth.y.where(truth.ds <= origin))
        predictions.append(pd.Series(job.run(rows, truth=known).columns["prediction"], rows.index))
    np.testing.assert_array_equal(pd.concat(predictions).sort_index(), get_predictions(PANEL))
    assert job.run(PANEL).revised_rows == 0


def test_predict_and_inspect_change_nothing(capsys, tmp_path):
    state, path, last = tmp_path / "state", tmp_path / "new.csv", PANEL.cutoff.max()
    history = withhold_targets(PANEL, last)
    rg.blend(history[history.cutoff < last], "y", state=state)
    saved = state.read_bytes()
    PANEL[PANEL.cutoff == last].drop(columns="y").to_csv(path, index=False)
    printed = run_cli(capsys, "predict", path, "--state", state, "--json")[1]
    expected = get_predictions(PANEL)[PANEL.cutoff == last]
    np.testing.assert_allclose(printed["predictions"]["prediction"], expected)
    assert "Predictions" in run_cli(capsys, "predict", path, "--state", state)[1]
    description = run_cli(capsys, "inspect", state, "--json")[1]
    assert (description["rows"], description["pending_rows"]) == (42, 3)
    assert (description["settings"]["origin"], list(description["series"])) == (
        "cutoff",
        ["s0", "s1", "s2"],
    )
    assert "s0, s1, s2" in run_cli(capsys, "inspect", state)[1]
    assert state.read_bytes() == saved


def test_the_summary_stays_short_with_many_series():
    few, many = (repr(rg.blend(generate_panel(count, 3), "y")) for count in (10, 500))
    assert many.count("\n") <= few.count("\n") + 2


@pytest.mark.parametrize(("name", "target"), [("m4_hourly", 0.68), ("flu_2023", 1.0)])
def test_public_panels_beat_the_median(data, name, target):
    assert rg.blend(data / f"panels/panel_{name}.csv.gz", "y").ratio_to_median <= target


CLUSTER_SCRIPT = """
import sys
from distributed import LocalCluster
if __name__ == "__main__":
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        print(cluster.scheduler_address, flush=True)
        sys.stdin.read()
"""


@pytest.mark.slow
def test_a_cluster_gives_the_results_of_one_machine(tmp_path):
    (script := tmp_path / "cluster.py").write_text(CLUSTER_SCRIPT)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    panel = generate_panel(series_count=7)
    tables = withhold_targets(panel, "2024-03-04"), withhold_targets(panel, "2024-03-06"), panel
    with subprocess.Popen([sys.executable, script], **pipes) as cluster:
        address = cluster.stdout.readline().strip()
        for method in METHODS:
            local, remote = rg.Blend("y", method=method), rg.Blend("y", method=method)
            for table, scheduler in zip(tables, (address, address, None)):
                expected, result = local.run(table), remote.run(table, scheduler=scheduler)
                np.testing.assert_allclose(
                    result.columns["prediction"], expected.columns["prediction"], rtol=1e-10
                )
                assert result.weights == pytest.approx(expected.weights)
