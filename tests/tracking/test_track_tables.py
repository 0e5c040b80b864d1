import numpy as np
import pandas as pd
import polars as pl
import pytest
from markets import run_cli
from numpy.testing import assert_array_equal
from tracking.synthetic_tracks import simulate_track

import regretless as rg

_times, _points = simulate_track("damped", 30, 0)
FRAME = pd.DataFrame({"secs": _times, "x": _points[:, 0], "y": _points[:, 1]}).round(3)
OPTIONS = {"columns": ["x", "y"], "time": "secs"}


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Run `regretless track` on a frame or some text, and return its JSON or its error message."""
    monkeypatch.chdir(tmp_path)

    def run(table, *arguments):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "in.csv").write_text(text)
        status, output = run_cli(capsys, "track", "in.csv", "--json", *arguments)
        assert status in (0, 2)
        return " ".join(output.split()) if status else output

    return run


def select_figures(output):
    return {name: output[name] for name in ("rounds", "rmse", "forecast", "baselines")}


def test_the_output_holds_the_forecasts_that_were_scored(run_command):
    output = run_command(
        FRAME, "--column", "y", "--column", "x", "--time", "secs", "--out", "out.csv"
    )
    out = pd.read_csv("out.csv")
    assert list(out) == ["secs", "y", "x", "excluded"]
    assert out.iloc[0, 1:3].isna().all()
    assert output["rounds"] == 30
    assert output["rmse"] == pytest.approx(((out - FRAME)[1:] ** 2).sum(axis=1).mean() ** 0.5)


def test_column_option_takes_several_names(run_command):
    once = run_command(FRAME, "--column", "x", "y", "--time", "secs")
    assert select_figures(once) == select_figures(
        run_command(FRAME, "--column", "x", "--column", "y", "--time", "secs")
    )


@pytest.mark.parametrize("start", ["2024-01-01 10:00", "2024-01-01 23:59:45"])
def test_times_of_day_count_as_seconds_even_past_midnight(run_command, start):
    seconds = FRAME.assign(secs=np.cumsum(np.arange(30) % 4))
    stamps = pd.Timestamp(start) + pd.to_timedelta(seconds.secs, unit="s")
    clock = seconds.assign(secs=stamps.dt.strftime("%H:%M:%S")).rename(columns={"secs": "time"})
    expected = select_figures(run_command(seconds, "--time", "secs"))
    assert (
        select_figures(run_command(clock, "--time", "time"))
        == select_figures(run_command(clock))
        == expected
    )
    assert select_figures(run_command(clock[::-1])) == expected
    assert select_figures(run_command(clock.assign(date=stamps.dt.date))) == expected
    run_command(clock[:20], "--state", "state")
    assert select_figures(run_command(clock, "--state", "state")) == expected
    clock.loc[7, "time"] = "10:61:00"
    assert "line 9, column 'time': the time is not valid" in run_command(clock)


@pytest.mark.parametrize("delivery", ["grown", "new rows", "twice", "placeholder", "swapped"])
def test_resuming_at_every_row_equals_one_run(delivery, tmp_path):
    state, rows = tmp_path / "state", FRAME[:12]
    for t in range(1, 13):
        with_placeholder = FRAME[: t + (t < 12)].copy()
        with_placeholder.loc[t:, ["x", "y"]] = np.nan
        tables = {
            "grown": [rows[:t]],
            "new rows": [rows[t - 1 : t]],
            "twice": [rows[t - 1 : t]] * 2,
            "placeholder": [with_placeholder],
            "swapped": [rows[:t].iloc[:, :: (-1) ** t]],
        }
        for table in tables[delivery]:
            result = rg.track(table, state=state, **OPTIONS if t == 1 else {})
    assert select_figures(result.to_dict()) == select_figures(rg.track(rows, **OPTIONS).to_dict())


def test_a_late_point_is_scored_against_the_forecast_made_then():
    job, incomplete = rg.Track(**OPTIONS), FRAME.copy()
    incomplete.loc[10, ["x", "y"]] = np.nan
    before = job.run(incomplete)
    squared_error = (
        (before.table.loc[[before.table.index[10]], ["x", "y"]].values - _points[10]) ** 2
    ).sum()
    after = job.run(FRAME)
    assert (after.late_rows, after.scored, after.forecast) == (1, 29, before.forecast)
    assert 29 * after.rmse**2 == pytest.approx(28 * before.rmse**2 + squared_error, rel=1e-3)
    assert "not learned" in " ".join(after.notes)


def test_the_extra_hint_row_is_for_the_next_forecast():
    hints = {"y": [*FRAME.y, FRAME.y.iloc[-1] + 3], "x": [*FRAME.x, FRAME.x.iloc[-1] - 3]}
    hinted, unhinted = (rg.track(FRAME, hint=hint, **OPTIONS).forecast for hint in (hints, None))
    for name in "xy":
        assert 0.95 < (hinted[name] - unhinted[name]) / (hints[name][-1] - unhinted[name]) <= 1


@pytest.mark.parametrize("dated", [False, True])
def test_descending_order_and_polars_give_the_same_rmse(dated):
    stamps = pd.Timestamp("2024-03-01") + pd.to_timedelta(FRAME.secs, "s")
    frame = FRAME.assign(secs=stamps) if dated else FRAME
    expected = rg.track(FRAME, **OPTIONS).rmse
    for table in (frame[::-1], pl.DataFrame({name: frame[name].values for name in frame})):
        assert rg.track(table, **OPTIONS).rmse == pytest.approx(expected, rel=1e-5)


def test_the_previous_hint_is_the_table_shifted_by_a_row():
    named = rg.track(FRAME, hint="previous", **OPTIONS)
    shifted = rg.track(FRAME, hint={name: [np.nan, *FRAME[name]] for name in "xy"}, **OPTIONS)
    assert (named.rmse, named.forecast) == (shifted.rmse, shifted.forecast)


def test_an_array_has_one_step_a_row():
    timed = rg.track({"t": 5.0 * np.arange(30), "x": _points[:, 0], "y": _points[:, 1]}, time="t")
    assert rg.track(_points).rmse == pytest.approx(timed.rmse)


def test_empty_coordinate_is_reported():
    result = rg.track(FRAME.assign(y=np.nan), **OPTIONS)
    assert result.forecast["y"] is None
    assert "'y'" in result.notes[0]


def test_a_total_row_is_not_a_point(run_command):
    text = "date,x\n2024-01-01,1\n2024-01-02,2\n2024-01-04,4\n"
    assert select_figures(run_command(text + "Total,7\n")) == select_figures(run_command(text))


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("s,x\n1,1\n3,2\n2,3\n", "--time s", "line 4, column 's': the time is earlier"),
        ("s,x\n1,1\n,2\n3,3\n", "--time s", "line 3, column 's': the time is empty"),
        ("x,y\n1,1\n2,1e200\n", "", "line 3, column 'y': 1e+200 is too large"),
        ("x,y\n1,1\n2,inf\n", "", "line 3, column 'y'"),
        ("east,y\n1,1\n", "--column eats", "Did you mean 'east'"),
        ("x\n1\n", "--model constnt", "Did you mean 'constant'"),
        ("x\n1\n", "--model still --damping 3", "damped model"),
        ("x\n1\n", "--dynamics 1,0;0,1", "1 by 1 matrix"),
        ("x\n1\n", "--dynamics a", "--dynamics"),
        ("s,x\n1,1\n", "--time s --column s", "is the time"),
        ("name\na\nb\n", "", "no numeric column"),
    ],
)
def test_invalid_input_error_names_the_cause(run_command, text, arguments, cause):
    assert cause in run_command(text, *arguments.split())


def test_failed_call_leaves_the_state_unchanged(run_command, tmp_path):
    run_command(FRAME[:20], "--time", "secs", "--state", "state")
    saved, edited = (tmp_path / "state").read_bytes(), FRAME.copy()
    edited.loc[3, "x"] += 1
    assert "conflicts" in run_command(FRAME, "--state", "state", "--model", "still")
    assert "conflicts" in run_command(FRAME, "--state", "state", "--column", "x")
    assert "line 5" in run_command(edited, "--state", "state", "--revisions", "error")
    assert "'y'" in run_command(FRAME[["secs", "x"]], "--state", "state")
    assert "'secs'" in run_command(FRAME[["x", "y"]], "--state", "state")
    assert (tmp_path / "state").read_bytes() == saved
    assert (
        run_command(FRAME, "--state", "state", "--column", "y", "--column", "x")["new_rows"] == 10
    )


@pytest.mark.parametrize("names", [["<script>"], ["$a_$", "<script>", "=1+1"]])
def test_report_escapes_column_names(names, tmp_path):
    result = rg.track({name: _points[:, 0] + i for i, name in enumerate(names)})
    result.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert_array_equal(list(result.forecast), names)


@pytest.mark.parametrize("name", ["seconds", "elapsed_ms", "Time (s)"])
def test_time_column_is_inferred_from_its_name_and_order(name):
    result = rg.track(FRAME.rename(columns={"secs": name}))
    assert result.roles["coordinates"] == ["x", "y"]
    assert result.rmse == rg.track(FRAME, **OPTIONS).rmse


def test_increasing_first_column_of_unknown_name_needs_the_time_option():
    with pytest.raises(rg.InputError, match=r"'tiempo' may be the time.*--time"):
        rg.track(FRAME.rename(columns={"secs": "tiempo"}))


def test_summary_has_enough_digits_to_resolve_the_rmse():
    result = rg.track(FRAME.assign(y=FRAME.y + 5_234_567), **OPTIONS)
    assert f"{result.forecast['y']:.2f}" in str(result)


def create_fleet():
    frames = {"van": FRAME, "bus": FRAME.assign(x=500 - 2 * FRAME.x)}
    fleet = pd.concat([frame.assign(vehicle=name) for name, frame in frames.items()])
    return frames, fleet.sort_values("secs", kind="stable").reset_index(drop=True)


@pytest.mark.parametrize("options", [{"id": "vehicle"}, {}])
def test_each_series_is_tracked_as_if_alone(options):
    frames, fleet = create_fleet()
    fleet = fleet.sample(frac=1, random_state=0).reset_index(drop=True)
    result = rg.track(fleet, **OPTIONS, **options)
    assert_array_equal(result.columns["vehicle"], fleet.vehicle)
    for name, frame in frames.items():
        expected = rg.track(frame, **OPTIONS)
        assert result.series[name]["rmse"] == pytest.approx(expected.rmse)
        assert result.series[name]["forecast"] == pytest.approx(expected.forecast)


def test_series_resume_with_late_points(tmp_path):
    _, fleet = create_fleet()
    state, incomplete = tmp_path / "state", fleet[:22].copy()
    incomplete.loc[20:, ["x", "y"]] = np.nan
    rg.track(incomplete, id="vehicle", state=state, **OPTIONS)
    assert rg.track(fleet, state=state).series == rg.track(fleet, id="vehicle", **OPTIONS).series


def test_single_rows_equal_a_table(tmp_path):
    job, expected, forecasts = rg.Track(**OPTIONS), rg.track(FRAME, **OPTIONS), []
    for index, row in FRAME.iterrows():
        forecasts.append(job.predict(row.secs)["x"])
        job.update(row)
        if index == 10:
            job.save(tmp_path / "state")
            job = rg.load(tmp_path / "state")
    assert_array_equal(forecasts, expected.columns["x"])
    assert job.results().figures == expected.figures
    with pytest.raises(rg.InputError, match="earlier"):
        job.predict(0.0)


@pytest.mark.parametrize("convert_point", [list, np.array, lambda point: dict(zip("xy", point))])
def test_plain_points_with_dates_gaps_and_hints_equal_a_table(convert_point):
    times = pd.date_range("2024-01-01", periods=20, freq="7s")
    points = np.random.default_rng(0).normal(size=(20, 2)).cumsum(axis=0)
    points[8, 0] = points[12] = np.nan
    hints = np.where(np.arange(20)[:, None] % 5 == 4, points + 0.1, np.nan)
    table = pd.DataFrame(points, columns=["x", "y"]).assign(time=times)
    expected = rg.track(table, ["x", "y"], "time", hint=hints)
    job, forecasts = rg.Track(["x", "y"], "time"), []
    for time, point, hint in zip(times.to_pydatetime(), points.tolist(), hints):
        forecasts.append(job.predict(time, None if np.isnan(hint).all() else hint)["x"])
        with pytest.raises(rg.InputError, match="too large"):
            job.update(convert_point([1e60, 0.0]))
        job.update(convert_point(point))
    assert_array_equal(forecasts, expected.columns["x"])
    assert job.results().rmse == expected.rmse


def test_predict_table_needs_only_times():
    job = rg.track(FRAME[:20], **OPTIONS).job
    forecast = job.predict_table(FRAME[["secs"]][20:]).columns["x"][0]
    assert forecast == job.run(FRAME).columns["x"][0]


def test_telemetry_beside_axes_is_not_a_coordinate():
    assert rg.track(FRAME.assign(battery=80, speed=2.5)).roles["coordinates"] == ["x", "y"]
