import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tracking.synthetic_tracks import (
    KINDS,
    compute_rmse,
    compute_rmse_ratio,
    compute_tuned_rmse,
    get_positions,
    run_track,
    simulate_track,
)

import regretless as rg

TIMES, POINTS = simulate_track("damped", 200, 0)


@pytest.mark.parametrize(("name", "kalman", "last"), [("hike", 8.69, 14.83), ("car", 13.95, 55.65)])
def test_gps_rmse_is_at_most_the_tuned_kalman_filters(data, name, kalman, last):
    path, columns = data / "tracks" / f"gps_{name}.csv", ["east_m", "north_m"]
    result = rg.track(path, columns, "t_s")
    assert result.rmse <= kalman
    assert result.baselines["last position"]["rmse"] == pytest.approx(last, abs=0.005)
    assert rg.track(path).rmse <= kalman  # From latitude and longitude.
    assert result.excluded == 0
    assert rg.track(path, columns).rmse == result.rmse  # The dates give the same times.


@pytest.mark.parametrize("kind", KINDS)
def test_synthetic_tracks_are_near_a_tuned_kalman_filter(kind):
    tracks = [simulate_track(kind, 500, seed) for seed in (10, 11)]
    ratio = np.mean([compute_rmse_ratio(*track) for track in tracks])
    # A few long gaps dominate these kinds' errors, and the filter is tuned on those gaps.
    assert ratio <= (1.35 if kind in ("dropping-out", "tunnelling") else 1.1)


@pytest.mark.parametrize(("space", "time"), [(1e9, 1), (1e-9, 1), (1, 1e9), (1e3, 1e-9)])
def test_forecasts_are_equivariant_to_units(space, time):
    scaled = get_positions(run_track(time * TIMES, space * POINTS)) / space
    assert_allclose(scaled, get_positions(run_track(TIMES, POINTS)), atol=1e-8)


def test_forecasts_are_equivariant_to_translation():
    shifted = get_positions(run_track(TIMES + 1e6, POINTS + 5e6)) - 5e6
    assert_allclose(shifted, get_positions(run_track(TIMES, POINTS)), atol=1e-6)


def test_forecasts_do_not_depend_on_later_rows():
    changed, hints = POINTS.copy(), POINTS + 1
    expected = get_positions(run_track(TIMES, POINTS, hints))
    changed[100:], hints[101:] = 0, 7
    assert_array_equal(get_positions(run_track(TIMES, changed, hints))[:101], expected[:101])


@pytest.mark.parametrize(("kind", "model"), [("parked", "still"), ("smooth", "constant")])
def test_motion_model_is_learned_or_given(kind, model):
    track = simulate_track(kind, 600, 1)
    given, learned = run_track(*track, model=model), run_track(*track)
    assert given.models[model] == pytest.approx(1)
    assert learned.models[model] > 0.5
    assert given.rmse == pytest.approx(learned.rmse, rel=0.05)


def test_dynamics_are_applied_across_missing_rows():
    angle = 0.9 * np.arange(40)
    table = {"x": np.cos(angle), "y": np.sin(angle)}
    rotation = [[np.cos(0.9), -np.sin(0.9)], [np.sin(0.9), np.cos(0.9)]]
    table["x"][10:17] = table["y"][10:17] = np.nan
    result = rg.track(table, dynamics=rotation)
    assert_allclose(result.columns["x"][1:], np.cos(angle[1:]), atol=1e-12)


def test_accurate_hints_reduce_rmse_and_random_hints_do_not_raise_it():
    unhinted, noise = (
        run_track(TIMES, POINTS).rmse,
        np.random.default_rng(1).normal(size=POINTS.shape),
    )
    for hints, max_ratio in ((POINTS, 0.15), (POINTS + 500, 0.4), (POINTS + 1.5 * noise, 0.75)):
        result = run_track(TIMES, POINTS, hints)
        assert result.rmse < max_ratio * unhinted
        assert result.baselines["without hints"]["rmse"] == pytest.approx(unhinted, rel=1e-12)
    for scale in (30, 1e9):
        assert run_track(TIMES, POINTS, scale * noise).rmse < 1.03 * unhinted


def test_empty_row_equals_a_longer_step():
    is_present = np.random.default_rng(2).random(200) > 0.2
    incomplete = run_track(TIMES, np.where(is_present[:, None], POINTS, np.nan))
    assert_allclose(
        get_positions(incomplete)[is_present],
        get_positions(run_track(TIMES[is_present], POINTS[is_present])),
        atol=1e-9,
    )
    assert incomplete.scored == is_present.sum() - 1


def test_steady_motion_is_extrapolated_across_the_first_gap():
    times = np.r_[:60.0, 100:110]
    points = np.outer(times, [3, -1]) + np.random.default_rng(3).normal(0, 0.5, (70, 2))
    assert_allclose(get_positions(run_track(times, points))[60], [300, -100], atol=5)


def test_a_coordinate_may_be_missing_or_start_late():
    incomplete = POINTS.copy()
    incomplete[:20, 1] = incomplete[25::4, 0] = np.nan
    forecasts = get_positions(run_track(TIMES, incomplete))
    assert np.isnan(forecasts[:21, 1]).all()
    assert compute_rmse((forecasts - POINTS)[21:]) < 1.3 * run_track(TIMES, POINTS).rmse


def test_a_flat_track_with_repeated_times_is_forecast_exactly():
    result = run_track(np.repeat(np.arange(10.0), 3), np.full((30, 2), 0.1))
    assert (result.rmse, result.forecast) == (0, {"x": 0.1, "y": 0.1})


def test_tracker_recovers_from_constant_rows_spikes_and_scale_changes():
    parts = [
        simulate_track(kind, 5000, 3)[1] for kind in ("smooth", "wandering", "circling", "damped")
    ]
    parts[0][1000], parts[1][:3000], parts[2][4000] = 1e40, 5.0, -1e9
    points = np.vstack([1e6 * parts[0], 1e-6 * parts[1], *parts[2:]])
    times = np.arange(20_000.0)
    errors = (get_positions(run_track(times, points)) - points)[1:]
    assert np.isfinite(errors).all()
    assert compute_rmse(errors[-500:]) < 1.1 * compute_tuned_rmse(times[-500:], points[-500:])


def test_motion_is_not_extrapolated_across_a_very_long_gap():
    times = TIMES + 40_000 * np.diff(TIMES).mean() * (np.arange(len(TIMES)) >= 150)
    result = run_track(times, POINTS)
    assert result.rmse < 2 * result.baselines["last position"]["rmse"]


def test_radius_covers_its_level():
    times, points = simulate_track("damped", 2000, 4)
    result = run_track(times, points, level=90)
    errors = np.linalg.norm(get_positions(result) - points, axis=1)
    assert np.mean(errors[100:] <= result.columns["radius-90"][100:]) == pytest.approx(
        0.9, abs=0.02
    )
