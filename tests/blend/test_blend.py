"""Blending one series, compiled, against formulas and a solver."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from forecast_tables import generate_forecasts
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import regretless as rg
from regretless.jit import call
from regretless.models.blend.order_statistics import compute_median

COMPILED_METHODS = ("auto", "mlpol")
EXPERTS = ["column1", "column2", "column3"]


def get_predictions(*data, **options):
    return rg.blend(*data, **options).columns["prediction"]


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [("opera_weekly_load", "load", 1457.48), ("opera_daily_load_65_experts", "load", 1056.95)],
)
def test_ml_poly_matches_opera(data, name, target, expected):
    result = rg.blend(data / f"forecasts/{name}.csv", target, method="mlpol")
    assert result.rmse == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("block", "delay"), [(1, 0), (4, 0), (1, 3), (5, 2)])
def test_ml_poly_and_the_baselines_match_their_formulas(block, delay):
    x, y = generate_forecasts(80)
    x[::3, 1] = np.nan
    regrets, squares, max_square, learned_count = np.zeros(3), np.zeros(3), 0, 0
    blends, last_targets = [], []
    for t in range(len(y)):
        due_count = max((t // block * block - delay) // block * block, 0)
        for s in range(learned_count, learned_count := due_count):
            r = np.nan_to_num(2 * (blends[s] - y[s]) * (blends[s] - x[s]))
            regrets, squares, max_square = regrets + r, squares + r**2, max(max_square, *r**2)
        awake = ~np.isnan(x[t])
        weights = (np.maximum(regrets, 0) / (max_square + squares + 1e-300))[awake]
        blends.append(np.average(x[t, awake], weights=weights if weights.any() else None))
        last_targets.append(y[learned_count - 1] if learned_count else np.nanmean(x[t]))
    result = rg.blend(x, y, method="mlpol", block=block, delay=delay)
    np.testing.assert_allclose(result.columns["prediction"], blends, rtol=1e-10)
    expected = {
        "last outcome": last_targets,
        "mean": np.nanmean(x, axis=1),
        "median": np.nanmedian(x, axis=1),
        "column2": np.where(np.isnan(x[:, 1]), blends, x[:, 1]),
    }
    for name, forecasts in expected.items():
        assert result.baselines[name]["mae"] == pytest.approx(np.abs(forecasts - y).mean())


@given(st.lists(st.sampled_from([np.nan, -1.0, 0.0, 2.5, 7.0]), max_size=40), st.integers(1, 60))
def test_median_matches_numpy(tied_values, distinct_count):
    values = np.append(
        tied_values, np.random.default_rng(distinct_count).normal(size=distinct_count)
    )
    assert call(compute_median, values) == np.nanmedian(values)


@given(st.lists(st.sampled_from([-np.inf, 0.1, 0.1 + 2e-17, 0.3, 1e300]), min_size=1, max_size=60))
def test_median_of_tied_and_extreme_values_matches_numpy(values):
    assert call(compute_median, np.array(values)) == np.median(values)


def test_blends_in_hindsight_match_a_solver():
    x, y = generate_forecasts(40)

    def minimise_loss(rows):
        errors, total = x[rows] - y[rows, None], {"type": "eq", "fun": lambda w: sum(w) - 1}
        options = {"bounds": [(0, 1)] * 3, "constraints": total, "tol": 1e-10}
        return minimize(lambda w: np.sum((errors @ w) ** 2), np.ones(3) / 3, **options).fun

    result, fixed = rg.blend(x, y), minimise_loss(slice(40))
    switching = minimise_loss(slice(20)) + minimise_loss(slice(20, 40))
    assert 40 * result.baselines["best fixed blend"]["rmse"] ** 2 == pytest.approx(fixed)
    assert 40 * result.baselines["best switching blend"]["rmse"] ** 2 == pytest.approx(switching)
    assert result.regret == pytest.approx(40 * result.rmse**2 - fixed, rel=1e-5)


@given(st.integers(0, 1000))
def test_regret_is_within_the_reported_bound(seed):
    result = rg.blend(*generate_forecasts(60, seed), method="mlpol")
    assert result.regret <= result.regret_bound


def test_long_tables_say_that_hindsight_was_left_out():
    result = rg.blend(*generate_forecasts(200_000), method="mlpol")
    assert result.regret is None
    assert "best fixed blend" not in result.baselines
    assert "left out" in result.notes[0]


@given(st.integers(0, 59), st.integers(1, 6), st.integers(0, 4))
def test_a_target_changes_nothing_before_it_is_due(row, block, delay):
    x, y = generate_forecasts(60)
    before = get_predictions(x, y, block=block, delay=delay)
    due_row = (row // block + 1 + math.ceil(delay / block)) * block
    y[row] += 50
    x[due_row + 1 :] += 9
    after = get_predictions(x, y, block=block, delay=delay)
    np.testing.assert_array_equal(after[:due_row], before[:due_row])
    assert due_row >= 60 or after[due_row] != before[due_row]


@given(st.integers(1, 6), st.integers(0, 4))
def test_live_use_reproduces_the_backtest(block, delay):
    x, y = generate_forecasts(30)
    job, predictions = rg.Blend(block=block, delay=delay), []
    for start in range(0, 30, block):
        known_count = max((start - delay) // block * block, 0)
        targets = np.where(np.arange(30) < known_count, y, np.nan)
        predictions += list(
            job.run(x[: start + block], targets[: start + block]).columns["prediction"]
        )
    assert predictions == list(get_predictions(x, y, block=block, delay=delay))


def test_rows_far_ahead_do_not_get_the_one_step_correction():
    """Errors persist within a day and not across days, so only a one-step backtest gains."""
    rng = np.random.default_rng(0)
    day_count, history_count = 160, 100 * 24
    errors = 3 * rng.normal(size=day_count).repeat(24) + 0.3 * rng.normal(size=24 * day_count)
    level = 50 + 10 * np.sin(np.arange(24 * day_count) * np.pi / 12)
    x, y = level[:, None] + rng.normal(size=(len(level), 4)), level + errors
    job, predictions = rg.Blend(), []
    assert job.run(x[:history_count], y[:history_count]).rmse < 0.5 * errors.std()
    for stop in range(history_count + 24, len(y) + 1, 24):
        result = job.run(x[:stop], np.where(np.arange(stop) < stop - 24, y[:stop], np.nan))
        predictions += list(result.columns["prediction"])
    mean_errors = (x.mean(axis=1) - y)[history_count:]
    assert np.linalg.norm(predictions - y[history_count:]) < 1.03 * np.linalg.norm(mean_errors)


def test_the_best_expert_is_not_excluded_when_it_foresees_a_jump():
    rng = np.random.default_rng(0)
    y = 1000 + 10 * rng.normal(size=100)
    x = np.column_stack([y + rng.normal(size=100), y + 15 * rng.normal(size=100)])
    x[-1], y[-1] = [200, 990], np.nan
    result = rg.blend(x, y)
    assert result.columns["prediction"][-1] == pytest.approx(200, abs=5)
    assert result.excluded == 0


def test_an_outlier_is_counted_and_marked():
    x, y = generate_forecasts()
    expected_rmse = rg.blend(x, y).rmse
    x[50, 2] = 99999
    result = rg.blend(x, y)
    assert result.rmse < 1.01 * expected_rmse
    assert (result.excluded, np.flatnonzero(result.columns["excluded"]).tolist()) == (1, [50])
    assert "1 value(s) were excluded" in " ".join(result.notes)


@pytest.mark.parametrize("factor", [1e9, 1e-9])
@pytest.mark.parametrize("method", COMPILED_METHODS)
def test_forecasts_scale_with_the_data(method, factor):
    x, y = generate_forecasts()
    scaled = get_predictions(x * factor, y * factor, method=method)
    np.testing.assert_allclose(scaled / factor, get_predictions(x, y, method=method), rtol=1e-9)


@given(st.integers(0, 1000), st.floats(0, 0.7), st.booleans())
def test_weights_and_correction_sum_to_the_prediction(seed, sleep_rate, is_convex):
    x, y = generate_forecasts(60, seed)
    x[np.random.default_rng(seed).random(x.shape) < sleep_rate] = np.nan
    x[:, 0], y[-9:] = np.where(np.isnan(x).all(axis=1), 90, x[:, 0]), np.nan
    columns = rg.blend(x, y + 30, convex=is_convex).columns
    weights = np.column_stack([columns[name] for name in EXPERTS])
    assert weights.min() >= 0
    assert not weights[np.isnan(x)].any()
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    total = np.nansum(weights * x, axis=1) + columns["correction"]
    np.testing.assert_allclose(total, columns["prediction"])
    np.testing.assert_array_equal(columns["target"], y + 30)
    assert not is_convex or np.abs(columns["correction"]).max() < 1e-9


def test_auto_removes_a_bias_that_all_experts_share():
    x, y = generate_forecasts(500)
    assert rg.blend(x + 10, y).rmse < 0.25 * rg.blend(x + 10, y, convex=True).rmse


def test_a_row_in_which_all_experts_sleep_is_not_forecast_or_scored():
    result = rg.blend({"a": [1, None, 3], "b": [3, None, 5]}, [2, 9, 4], method="mlpol")
    assert np.isnan(result.columns["prediction"][1])
    assert (result.rounds, result.rmse) == (2, 0)
    assert result.baselines["last outcome"]["mae"] == 2.5


def test_all_rows_that_await_targets_are_kept():
    x, y = generate_forecasts(150_000)
    job = rg.Blend(method="mlpol")
    job.run(x, np.full(len(y), np.nan))
    result = job.run(x, y)
    assert result.late_rows == result.rounds == 150_000


def test_too_many_pending_rows_are_refused_before_any_is_dropped(monkeypatch):
    monkeypatch.setattr("regretless.pipeline.rounds.MAX_PENDING_BYTES", 2000)
    x, y = generate_forecasts(30)
    job = rg.Blend(method="mlpol")
    job.run(x[:10], np.full(10, np.nan))
    with pytest.raises(rg.InputError, match="30 rows would await their targets"):
        job.run(x, np.full(30, np.nan))
    assert job.run(x, y).rounds == 30


def test_forecasts_are_listed_in_order_of_time():
    result = rg.blend({"a": [1, 5, 9, 2, 7] * 4}, [1] + [None] * 19, method="mlpol")
    section = next(s for s in result.get_sections(8) if s.title == "Forecasts")
    assert [row[0] for row in section.rows[:4]] == ["2", "3", "4", "5"]


@pytest.mark.parametrize("method", COMPILED_METHODS)
def test_good_hints_help_and_their_effect_is_measured(method):
    x, y = generate_forecasts(400)
    unhinted, hinted = (rg.blend(x, y, method=method, hint=hint) for hint in (None, y))
    assert hinted.rmse < 0.9 * unhinted.rmse
    assert f"{unhinted.rmse**2:.6g} without" in hinted.hints
    noise = np.random.default_rng(1).permutation(y)
    assert rg.blend(x, y, hint=noise).rmse < 1.3 * rg.blend(x, y).rmse


def test_the_previous_hint_is_the_last_target_delivered():
    x, y = generate_forecasts(50)
    hints = np.append(np.nanmean(x[:3], axis=1), y[:-3])
    built_in = get_predictions(x, y, method="mlpol", delay=2, hint="previous")
    np.testing.assert_allclose(built_in, get_predictions(x, y, method="mlpol", delay=2, hint=hints))


def test_frames_keep_names_and_dates_and_rows_are_learned_in_order_of_time():
    x, y = generate_forecasts(30)
    frame = pd.DataFrame(x, pd.date_range("2024-01-01", periods=30, name="day"), list("zam"))
    frame["load"] = y
    result = rg.blend(frame, "load")
    assert list(result.table.index) == list(frame.index)
    assert list(result.weights) == list("zam")
    for name in "zam":
        assert result.baselines[name]["mae"] == pytest.approx((frame[name] - y).abs().mean())
    assert rg.blend(frame[::-1], "load").rmse == result.rmse
    assert rg.blend(frame.sample(frac=1, random_state=0), "load").rmse == result.rmse
    from_polars = rg.blend(pl.DataFrame(frame.to_dict("list")), "load")
    assert isinstance(from_polars.table, pl.DataFrame)
    assert from_polars.rmse == result.rmse


def generate_hourly_frame(start, zone=None):
    x, y = generate_forecasts(24 * 6)
    index = pd.date_range(start, periods=len(y), freq="h", tz=zone, name="time")
    return pd.DataFrame(x, index, EXPERTS).assign(y=y)


@pytest.mark.parametrize(
    ("durations", "counts"),
    [({"block": "1d"}, {"block": 24}), ({"delay": "2h"}, {"delay": 2})],
)
@pytest.mark.parametrize("method", COMPILED_METHODS)
def test_durations_equal_row_counts_on_a_regular_table(method, durations, counts):
    frame = generate_hourly_frame("2024-01-01")
    expected = get_predictions(frame, "y", method=method, **counts)
    np.testing.assert_array_equal(get_predictions(frame, "y", method=method, **durations), expected)


def test_missing_hours_and_daylight_saving_do_not_shift_calendar_blocks():
    frame = generate_hourly_frame("2024-03-29", "Europe/Berlin")
    frame = frame.drop(frame.index[[5, 30, 31]])
    weights = rg.blend(frame, "y", method="mlpol", block="1d").columns["column1"]
    changes = np.flatnonzero(np.diff(weights)) + 1
    assert len(changes) >= 4
    assert set(frame.index[changes].hour) == {0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mlpoly"}, "Did you mean 'mlpol'"),
        ({"metod": "boa"}, "Did you mean 'method'"),
        ({"drop": "colum1"}, "Did you mean 'column1'"),
        ({"quantile": 1}, "strictly between"),
        ({"quantile": [0.1, 0.9, 0.1]}, "quantile 0.1 was given twice"),
        ({"quantile": 0.2, "loss": "absolute"}, "pinball"),
        ({"level": 100}, "level must lie strictly between 0 and 100, not 100"),
        ({"block": 0}, "block"),
        ({"block": "1m"}, "duration such as 2h"),
        ({"block": "1d"}, "needs a date column"),
        ({"delay": 10**9}, "at most"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(rg.InputError, match=message):
        rg.blend(*generate_forecasts(5), **options)


def test_a_column_index_is_not_a_target():
    with pytest.raises(rg.InputError, match="name or its values, not 0"):
        rg.blend(generate_forecasts(5)[0], target=0)
