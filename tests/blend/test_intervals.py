"""Prediction intervals: `rg.Conformal`, and `--level` on `blend`."""

import copy

import numpy as np
import pandas as pd
import pytest
from forecast_tables import generate_forecasts, generate_panel
from hypothesis import given, settings
from hypothesis import strategies as st

import regretless as rg

METHODS = ("auto", "split", "aci", "dtaci", "pid")
NOISE = np.random.default_rng(0).normal(size=3000)
ZEROS = np.zeros(len(NOISE))


def compute_winkler_score(lower, upper, targets, miss_rate=0.1):
    distance = np.maximum(lower - targets, 0) + np.maximum(targets - upper, 0)
    return np.mean(upper - lower + 2 / miss_rate * distance)


def test_split_conformal_matches_its_order_statistic():
    upper = rg.Conformal(80, "split", window=30).run(ZEROS[:100], NOISE[:100])[1]
    for t, bound in enumerate(upper):
        scores = np.append(np.sort(np.abs(NOISE[max(t - 30, 0) : t])), np.inf)
        assert bound == scores[-(-8 * len(scores) // 10) - 1]


def test_aci_matches_its_recursion():
    upper, miss_rate = rg.Conformal(80, "aci", step=0.05).run(ZEROS[:200], NOISE[:200])[1], 0.2
    for t, bound in enumerate(upper):
        scores = np.append(np.sort(np.abs(NOISE[:t])), np.inf)
        rank = int(np.clip(np.ceil((1 - miss_rate) * len(scores) - 1e-9), 1, len(scores)))
        assert bound == (scores[rank - 1] if t >= 4 else np.inf)
        miss_rate += 0.05 * (0.2 - (abs(NOISE[t]) > bound))


@pytest.mark.parametrize("method", METHODS)
def test_independent_errors_get_nearly_the_true_quantiles(method):
    intervals = rg.Conformal([50, 90], method)
    lower, upper = intervals.run(ZEROS, NOISE)
    np.testing.assert_allclose(intervals.coverage, [0.5, 0.9], atol=0.015)
    assert intervals.coverage[1] == np.mean((lower[:, 1] <= NOISE) & (upper[:, 1] >= NOISE))
    assert compute_winkler_score(lower[100:, 1], upper[100:, 1], NOISE[100:]) < 1.05 * 4.125
    assert (lower[:, 1] <= lower[:, 0]).all() and (upper[:, 0] <= upper[:, 1]).all()
    assert np.isinf(upper[:9, 1]).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("factor", [2.0**40, 2.0**-40])
def test_intervals_scale_with_the_data(method, factor):
    expected = rg.Conformal(90, method).run(ZEROS[:300] + 5, NOISE[:300])
    scaled = rg.Conformal(90, method).run(factor * (ZEROS[:300] + 5), factor * NOISE[:300])
    np.testing.assert_allclose(np.divide(scaled, factor), expected, rtol=1e-12)


@pytest.mark.parametrize("method", ["auto", "aci", "pid"])
@pytest.mark.parametrize("delay", [0, 7])
def test_the_coverage_bound_holds_against_an_adversary(method, delay):
    """Each target lies just outside its interval whenever that is finite."""
    intervals, pending, covered = rg.Conformal(90, method), [], []
    for t in range(1500):
        lower, upper = intervals.predict(0.0)
        target = min(upper, 1e50) * (1 + 1e-6) + 1e-9 if upper < np.inf else NOISE[t]
        covered.append(lower <= target <= upper)
        if not delay:
            intervals.update(target)
            continue
        pending.append((target, intervals.commit()))
        if len(pending) > delay:
            intervals.update(*pending.pop(0))
    coverage = np.mean(covered[: len(covered) - delay])
    assert intervals.coverage == pytest.approx(coverage)
    assert 0.5 < intervals.coverage_bound <= coverage < 0.9


def test_a_hint_of_the_error_size_shortens_intervals():
    sizes = np.exp(np.random.default_rng(1).normal(size=len(NOISE)))
    targets = sizes * NOISE

    def score(method, scales):
        lower, upper = rg.Conformal(90, method).run(ZEROS, targets, scales=scales)
        return compute_winkler_score(lower[200:], upper[200:], targets[200:])

    assert score("auto", 1000 * sizes) < 0.7 * score("split", None)


def test_exact_forecasts_get_intervals_of_zero_width():
    lower, upper = rg.Conformal().run(NOISE[:100], NOISE[:100])
    assert lower[-1] == upper[-1] == NOISE[99]


@pytest.mark.parametrize("method", METHODS)
def test_single_rows_equal_the_batch_across_saves(method, tmp_path):
    intervals, bounds = rg.Conformal(80, method), []
    for t, target in enumerate(NOISE[:60]):
        intervals.predict(1e9)
        bounds.append(intervals.predict(0.0))
        if t % 20 == 19:
            intervals.save(tmp_path / "state")
            intervals = copy.deepcopy(rg.load(tmp_path / "state"))
        intervals.update(target)
    np.testing.assert_array_equal(
        np.transpose(bounds), rg.Conformal(80, method).run(ZEROS[:60], NOISE[:60])
    )


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: rg.Conformal(0), "between 0 and 100, not 0"),
        (lambda: rg.Conformal([90, 90]), "level 90 was given twice"),
        (lambda: rg.Conformal(method="acl"), "Did you mean 'aci'"),
        (lambda: rg.Conformal().update(1), "without a preceding predict"),
        (lambda: rg.Conformal().predict(np.nan), "forecast must be a finite number"),
        (lambda: rg.Conformal().run([1, 2], [1]), "outcomes has length 1, expected 2"),
    ],
)
def test_invalid_arguments_are_named(action, message):
    with pytest.raises(rg.InputError, match=message):
        action()


def test_blend_reports_the_scores_of_its_interval_columns(tmp_path):
    x, y = generate_forecasts(1000)
    result = rg.blend(x, y, method="mlpol", level=[90, 50], report=tmp_path / "report.html")
    bounds = result.table[["lo-90", "lo-50", "prediction", "hi-50", "hi-90"]].to_numpy()
    assert (bounds[:, 1:] >= bounds[:, :-1]).all()
    figures, is_bounded = result.intervals["90"], np.isfinite(bounds[:, 0])
    assert figures["coverage"] == np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 4]))
    assert figures["coverage_bound"] < figures["coverage"] == pytest.approx(0.9, abs=0.02)
    expected = compute_winkler_score(bounds[is_bounded, 0], bounds[is_bounded, 4], y[is_bounded])
    assert figures["winkler"] == pytest.approx(expected)
    titles = [chart.title for chart in result.get_charts()]
    assert titles[:3] == ["Prediction intervals", "Calibration", "Rolling coverage"]


@given(st.integers(30, 79), st.integers(1, 5), st.integers(0, 3))
@settings(max_examples=15)
def test_intervals_use_no_target_before_it_is_due(row, block, delay):
    x, y = generate_forecasts(80)
    options = {"method": "mlpol", "level": 80, "block": block, "delay": delay}
    before = rg.blend(x, y, **options).columns["hi-80"]
    y[row] += 50
    due_row = (row // block + 1 - (-delay // block)) * block
    np.testing.assert_array_equal(
        rg.blend(x, y, **options).columns["hi-80"][:due_row], before[:due_row]
    )


def test_intervals_continue_after_single_rows_and_a_save(tmp_path):
    x, y = generate_forecasts(80)
    job = rg.Blend(method="mlpol", level=80)
    for row, target in zip(x[:50], y):
        job.predict(row)
        job.update(target)
    job.save(tmp_path / "state")
    result = rg.load(tmp_path / "state").run(x[50:], y[50:], append=True)
    expected = rg.blend(x, y, method="mlpol", level=80)
    np.testing.assert_array_equal(result.columns["lo-80"], expected.columns["lo-80"][50:])
    assert result.intervals["80"] == pytest.approx(expected.intervals["80"])


def test_each_series_and_horizon_is_covered_at_its_own_scale():
    panel = generate_panel(series_count=6, origin_count=200, horizon_count=3)
    horizons = (panel.ds - panel.cutoff).dt.days
    for name in ("good", "fair", "poor"):
        panel[name] = panel.y + (panel[name] - panel.y) * horizons**2
    result = rg.blend(panel, "y", method="mlpol", level=80)
    is_covered = panel.y.between(result.table["lo-80"], result.table["hi-80"])
    for groups in (panel.unique_id, horizons):
        np.testing.assert_allclose(is_covered.groupby(groups).mean(), 0.8, atol=0.05)
    assert result.coverage_by_horizon["2d"]["80"] == is_covered[horizons == 2].mean()


def test_repeated_quantiles_are_all_forecast_and_never_cross():
    x, y = generate_forecasts(2000)
    quantiles = rg.blend(x, y, method="mlpol", quantile=[0.9, 0.1, 0.5]).table[
        ["q0.1", "q0.5", "q0.9"]
    ]
    assert (quantiles.to_numpy()[:, 1:] >= quantiles.to_numpy()[:, :-1]).all()
    np.testing.assert_allclose(quantiles.ge(y, axis=0).mean(), [0.1, 0.5, 0.9], atol=0.02)


def test_likely_mistakes_in_the_arguments_of_conformal_are_errors():
    with pytest.raises(rg.InputError, match="Did you mean 90"):
        rg.Conformal(level=0.9)
    with pytest.raises(rg.InputError, match="step"):
        rg.Conformal(method="aci", step=0)
    forecasts = pd.Series([1.0, 2.0, 3.0])
    with pytest.raises(rg.InputError, match="in another order"):
        rg.Conformal().run(forecasts, forecasts[::-1])
