import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tracking.synthetic_tracks import compute_rmse, get_positions, run_track

import regretless as rg

TIMES = np.arange(80.0)
PATH = np.outer(TIMES, [5, 2])
POINTS = PATH + np.random.default_rng(0).normal(0, 1, PATH.shape)


def replace_rows(points, rows, values):
    result = points.copy()
    result[rows] = values
    return result


@pytest.mark.parametrize("rows", [[0], [1], [2], [5], [40], [40, 41], [30, 50]])
def test_outliers_are_marked_and_equal_empty_rows(rows):
    result = run_track(TIMES, replace_rows(POINTS, rows, [3000, -900]))
    expected = run_track(TIMES, replace_rows(POINTS, rows, np.nan))
    assert_array_equal(get_positions(result), get_positions(expected))
    assert (result.rmse, result.excluded) == (expected.rmse, len(rows))
    assert_array_equal(np.flatnonzero(result.columns["excluded"]), rows)


def test_jump_is_followed_after_three_rows():
    points = POINTS + 2000 * (TIMES >= 40)[:, None]
    assert compute_rmse((get_positions(run_track(TIMES, points)) - points)[43:]) < 2.5


def test_jump_that_the_hint_foresaw_is_not_an_outlier():
    points = POINTS + 2000 * (TIMES >= 40)[:, None]
    result = run_track(TIMES, points, hints=points + 0.01)
    assert result.excluded == 0
    assert_allclose(get_positions(result)[40], points[40], rtol=0.05)


def test_outlying_hint_is_excluded_if_the_model_has_the_better_record():
    hints = PATH + np.random.default_rng(1).normal(0, 3, PATH.shape)
    result = run_track(TIMES, POINTS, replace_rows(hints, 60, 1e5))
    assert_array_equal(np.flatnonzero(result.columns["excluded"]), [60])
    assert result.rmse < 1.05 * run_track(TIMES, POINTS, hints).rmse


def test_inaccurate_points_have_little_weight():
    accuracy = np.where(TIMES % 5 == 4, 10.0, 1.0)
    points = PATH + (POINTS - PATH) * accuracy[:, None]
    table = {"t": TIMES, "x": points[:, 0], "y": points[:, 1]}
    errors = [
        compute_rmse((get_positions(rg.track(data)) - PATH)[10:])
        for data in (table | {"accuracy": accuracy}, table)
    ]
    assert errors[0] < 0.6 * errors[1]


def test_horizon_forecast_uses_only_points_that_are_old_enough():
    result = run_track(TIMES, POINTS, horizon=10)
    changed = run_track(TIMES, replace_rows(POINTS, slice(50, None), POINTS[50:] + 3), horizon=10)
    forecasts = get_positions(result)
    assert_array_equal(get_positions(changed)[:60], forecasts[:60])
    assert np.isnan(forecasts[:10]).all()
    assert compute_rmse((forecasts - PATH)[30:]) < 4
    assert result.rmse == pytest.approx(compute_rmse((forecasts - POINTS)[10:]))
    assert result.forecast == pytest.approx({"x": 5 * 89, "y": 2 * 89}, abs=4)
    assert result.baselines["last position"]["rmse"] == pytest.approx(10 * 29**0.5, rel=0.02)


def test_smoothing_removes_noise_and_outliers_but_keeps_a_jump():
    jump = 2000 * (TIMES >= 60)[:, None]
    result = run_track(TIMES, replace_rows(POINTS + jump, 20, 9000), smooth=True)
    assert compute_rmse(get_positions(result) - PATH - jump) < 0.6
    assert_array_equal(np.flatnonzero(result.columns["excluded"]), [20])
    assert_allclose(result.columns["speed"][:59], 29**0.5, rtol=0.03)
    assert result.columns["distance"][59] == pytest.approx(59 * 29**0.5, rel=0.01)
    assert "later points" in " ".join(result.notes)
