"""Ensembles of quantile forecasts."""

import numpy as np
import pandas as pd
import pytest
from forecast_tables import LEVELS, generate_hub, generate_panel
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import regretless as rg

HUB, TRUTH = generate_hub()
TASK = ["reference_date", "horizon", "location"]


def blend_hub(forecasts=HUB, truth=TRUTH, **options):
    return rg.blend(forecasts, "observation", truth=truth, **options)


def get_quantiles(table):
    return table.pivot_table("value", TASK, "output_type_id")


def get_targets(quantiles):
    keys = quantiles.index.to_frame(index=False)
    keys["date"] = keys.reference_date + pd.to_timedelta(7 * keys.horizon, "D")
    return keys.merge(TRUTH).observation.to_numpy()


def test_scores_match_the_interval_form_of_the_weighted_interval_score():
    result = blend_hub()
    quantiles = get_quantiles(result.table)
    y, q = get_targets(quantiles), quantiles.to_numpy()
    parts = {"dispersion": 0, "overprediction": np.maximum(q[:, 2] - y, 0) / 2}
    parts["underprediction"] = np.maximum(y - q[:, 2], 0) / 2
    for name, alpha, lower, upper in [
        ("95", 0.05, q[:, 0], q[:, 4]),
        ("50", 0.5, q[:, 1], q[:, 3]),
    ]:
        above, below = np.maximum(lower - y, 0), np.maximum(y - upper, 0)
        parts["dispersion"] += alpha / 2 * (upper - lower)
        parts["overprediction"] += above
        parts["underprediction"] += below
        winkler = upper - lower + 2 / alpha * (above + below)
        assert result.intervals[name]["winkler"] == pytest.approx(winkler.mean())
        assert result.intervals[name]["coverage"] == np.mean(above + below == 0)
    for name, part in parts.items():
        assert result[name] == pytest.approx(part.mean() / 2.5)
    assert result.wis == pytest.approx(sum(parts.values()).mean() / 2.5)
    for name in ("mean", "median"):
        errors = y[:, None] - HUB.pivot_table("value", TASK, "output_type_id", name).to_numpy()
        expected = 2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()
        assert result.baselines[name]["wis"] == pytest.approx(expected)


def test_the_linear_pool_matches_a_mixture_of_normals():
    means, deviations = np.array([100, 106, 120]), np.array([4, 10, 6])
    table = {"y": [105.0]}
    for index, (mean, deviation) in enumerate(zip(means, deviations)):
        table |= {f"m{index}-q{q}": [stats.norm.ppf(q, mean, deviation)] for q in LEVELS}
    pool = [
        optimize.brentq(lambda x, q=q: stats.norm.cdf(x, means, deviations).mean() - q, 0, 200)
        for q in LEVELS
    ]
    errors = 105 - np.array(pool)
    expected = 2 * np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()
    assert rg.blend(table, "y").baselines["linear pool"]["wis"] == pytest.approx(expected, rel=0.03)


def test_a_hub_directory_equals_one_table_and_the_output_is_a_submission(tmp_path):
    other_rows = HUB[:1].assign(output_type="pmf", output_type_id="increase", value=0.5)
    for (model, date), rows in pd.concat([HUB, other_rows]).groupby(["model_id", "reference_date"]):
        (directory := tmp_path / "model-output" / model).mkdir(parents=True, exist_ok=True)
        rows.drop(columns="model_id").to_csv(directory / f"{date:%F}-{model}.csv", index=False)
    TRUTH.to_csv(tmp_path / "truth.csv", index=False)
    result = blend_hub(tmp_path / "model-output", tmp_path / "truth.csv", out=tmp_path / "out.csv")
    assert result.roles["experts"] == ["team-a", "team-b", "team-c"]
    written = pd.read_csv(tmp_path / "out.csv", dtype={"location": str}, parse_dates=[0, 4])
    assert list(written.columns) == list(HUB.columns[1:])
    assert set(written.location) == {"06", "US"}
    np.testing.assert_allclose(get_quantiles(written), get_quantiles(blend_hub().table))


def test_a_target_is_unknown_on_its_own_reference_date():
    date = TRUTH.date.unique()[3]
    changed = TRUTH.assign(observation=TRUTH.observation + 50 * (TRUTH.date == date))
    before, after = (blend_hub(truth=truth).table for truth in (TRUTH, changed))
    assert ((before.value != after.value) == (before.reference_date > date)).mean() == 1


def test_weekly_calls_equal_one_run(tmp_path):
    weeks = [
        blend_hub(
            rows,
            TRUTH[TRUTH.date < date] if index else TRUTH.assign(observation=np.nan),
            state=tmp_path / "s",
        ).table
        for index, (date, rows) in enumerate(HUB.groupby("reference_date"))
    ]
    np.testing.assert_array_equal(get_quantiles(pd.concat(weeks)), get_quantiles(blend_hub().table))


@given(st.integers(0, 1000), st.floats(0, 0.5))
@settings(max_examples=15)
def test_quantiles_never_cross_or_turn_negative_when_models_skip_rows(seed, skip_rate):
    rng = np.random.default_rng(seed)
    noisy = HUB.assign(value=np.maximum(HUB.value - 100 + 10 * rng.normal(size=len(HUB)), 0))
    truth = TRUTH.assign(observation=np.maximum(TRUTH.observation - 100, 0))
    quantiles = get_quantiles(blend_hub(noisy[rng.random(len(HUB)) >= skip_rate], truth).table)
    assert quantiles.min().min() >= 0
    assert np.diff(quantiles).min() >= 0


def test_a_skipped_level_is_interpolated_in_normal_scores():
    is_skipped = (HUB.model_id == "team-a") & HUB.output_type_id.isin([0.025, 0.75])
    np.testing.assert_allclose(blend_hub(HUB[~is_skipped]).table.value, blend_hub().table.value)


def test_the_ensemble_learns_the_best_model_and_scales_with_the_data():
    forecasts, truth = generate_hub(week_count=15, locations=tuple("abcdef"))
    result = blend_hub(forecasts, truth)
    assert result.weights["team-a"] > 0.8
    assert result.wis < 0.6 * min(result.baselines[n]["wis"] for n in ("median", "linear pool"))
    scaled = blend_hub(
        forecasts.eval("value = value * 1e9"), truth.eval("observation = observation * 1e9")
    )
    np.testing.assert_allclose(scaled.table.value / 1e9, result.table.value, rtol=1e-9)


def test_wide_interval_columns_are_quantiles_and_not_experts():
    panel = generate_panel()
    for name in ("good", "fair"):
        panel[f"{name}-lo-90"], panel[f"{name}-hi-90"] = panel[name] * 0.9, panel[name] * 1.1
    result = rg.blend(panel, "y", level=50)
    assert result.roles["experts"] == ["good", "fair", "poor"]
    bounds = result.table[["lo-90", "lo-50", "prediction", "hi-50", "hi-90"]]
    assert np.diff(bounds).min() > 0
    assert result.rmse == pytest.approx(((result.table.prediction - panel.y) ** 2).mean() ** 0.5)


@pytest.mark.parametrize(
    ("forecasts", "message"),
    [
        (
            pd.concat([HUB, HUB[1:2]], ignore_index=True),
            r"row 2 .*row 361 .*quantile 0.25 .*'team-a'",
        ),
        (HUB.replace({"output_type_id": {0.975: 97.5}}), "level '97.5' must lie strictly between"),
        (HUB.assign(output_type="sample"), "output types 'sample'"),
        (pd.concat([HUB, HUB.assign(target="deaths")], ignore_index=True), "--filter target=VALUE"),
    ],
)
def test_invalid_hubs_are_named(forecasts, message):
    with pytest.raises(rg.InputError, match=message):
        blend_hub(forecasts)


def test_dropping_a_model_equals_removing_its_rows():
    expected = blend_hub(HUB[HUB.model_id != "team-a"]).table
    pd.testing.assert_frame_equal(blend_hub(drop="Team-A").table, expected)


def test_a_filter_chooses_one_of_several_targets():
    both = pd.concat([HUB, HUB.assign(target="deaths", value=1.0)], ignore_index=True)
    assert blend_hub(both, filter="target=admissions").wis == blend_hub().wis


@pytest.mark.slow
@pytest.mark.parametrize(("year", "target"), [(2023, 0.92), (2024, 0.88)])
def test_public_hubs_beat_their_own_ensembles(data, year, target):
    prefix = f"{data}/panels/quantiles_flu_{year}"
    result = blend_hub(f"{prefix}.csv.gz", f"{prefix}_truth.csv.gz")
    official = pd.read_csv(f"{prefix}_official.csv.gz", dtype={"location": str})
    official = official[official.model_id == "FluSight-ensemble"]
    end_dates = pd.to_datetime(official.reference_date) + pd.to_timedelta(7 * official.horizon, "D")
    truth = pd.read_csv(f"{prefix}_truth.csv.gz", dtype={"location": str}, parse_dates=[0])
    scored = official.assign(target_end_date=end_dates).merge(truth)
    errors, levels = scored.observation - scored.value, scored.output_type_id
    assert result.wis <= target * 2 * np.maximum(levels * errors, (levels - 1) * errors).mean()
    assert result.intervals["95"]["coverage"] >= 0.9


def test_one_model_in_the_wrong_unit_does_not_dominate_a_hub_or_a_panel():
    factors = np.where(HUB.model_id == "team-c", 100, 1)
    hub = blend_hub(HUB.assign(value=HUB.value * factors))
    assert hub.wis < 2 * hub.baselines["median"]["wis"] < hub.baselines["mean"]["wis"] / 20
    panel = generate_panel()
    assert rg.blend(panel.assign(poor=100 * panel.poor), "y").ratio_to_median < 1.1
