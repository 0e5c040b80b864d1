"""The layouts in which users export panels, outcomes and hubs."""

import numpy as np
import pandas as pd
import pytest
from forecast_tables import generate_hub, generate_panel, withhold_targets

import regretless as rg

PANEL = generate_panel()
KEYS = ["unique_id", "ds", "cutoff"]
LONG = PANEL.melt([*KEYS, "y"], var_name="model", value_name="forecast")
OUTCOMES = PANEL[["unique_id", "ds", "y"]].drop_duplicates()
HUB, HUB_TRUTH = generate_hub()


def get_predictions(table, target="y", **options):
    return rg.blend(table, target, **options).columns["prediction"]


def get_hub_values(forecasts=HUB, truth=HUB_TRUTH, **options):
    return rg.blend(forecasts, "observation", truth=truth, **options).columns["value"]


def add_zone(table):
    names = table.columns.intersection(["ds", "cutoff"])
    return table.assign(**{name: table[name].dt.tz_localize("Europe/Paris") for name in names})


EQUIVALENT_TABLES = {
    "origin named by a word": PANEL.rename(columns={"cutoff": "issued", "unique_id": "sku"}),
    "origin confirmed by its values": PANEL.rename(columns={"cutoff": "made"}),
    "forecast_date as the target": PANEL.rename(
        columns={"cutoff": "run_date", "ds": "forecast_date"}
    ),
    "horizon number": PANEL.assign(ahead=(PANEL.ds - PANEL.cutoff).dt.days),
    "fold number": PANEL.assign(fold=PANEL.cutoff.dt.day * 2),
    "series attribute": PANEL.assign(floor_area=PANEL.unique_id.str[1].astype(int) * 7),
    "bounds": PANEL.assign(good_lower=PANEL.good - 9, good_upper=PANEL.good + 5),
    "numeric series": LONG.assign(store=LONG.unique_id.str[1].astype(int)).drop(columns=KEYS[0]),
    "numeric models": LONG.assign(model=LONG.model.factorize()[0]),
    "run id": LONG.assign(run=LONG.model + LONG.cutoff.astype(str)),
    "weekday": LONG.assign(weekday=LONG.ds.dt.day_name()),
    "comment": LONG.assign(comment=np.where(LONG.index % 50, "", "check")),
    "outcome as a model": PANEL.melt(KEYS),
}


@pytest.mark.parametrize("name", EQUIVALENT_TABLES)
def test_equivalent_layouts_give_the_same_predictions(name):
    np.testing.assert_allclose(get_predictions(EQUIVALENT_TABLES[name]), get_predictions(PANEL))


def test_other_date_columns_are_not_origins():
    table = generate_panel(origin_count=30, horizon_count=1).drop(columns="cutoff")
    table["week_start"] = table.ds - pd.to_timedelta(table.ds.dt.day_of_week, "D")
    table["opened"] = pd.to_datetime("201" + table.unique_id.str[1] + "-01-01")
    table["loaded"] = table.ds + pd.to_timedelta(table.index + 1, "min")
    assert "origin" not in rg.blend(table, "y").roles


def test_forecasts_of_one_outcome_need_origins():
    table = PANEL[PANEL.unique_id == "s0"]
    table = table.assign(horizon=(table.ds - table.cutoff).dt.days)
    with pytest.raises(rg.InputError, match=r"forecast the same outcome.*--origin"):
        rg.blend(table.drop(columns=["unique_id", "cutoff"]), "y")


def test_timing_columns_that_cannot_be_used_are_errors():
    table = PANEL[PANEL.cutoff.dt.day % 2 == 1]
    with pytest.raises(rg.InputError, match="both be dates, or both numbers"):
        rg.blend(table.assign(cutoff=table.cutoff.dt.day), "y")
    table = table.assign(horizon=(table.ds - table.cutoff).dt.days).drop(columns="cutoff")
    with pytest.raises(rg.InputError, match="several steps ahead"):
        rg.blend(table, "y")
    assert list(rg.blend(table, "y", block=2).weights) == ["good", "fair", "poor"]


def test_a_forecast_at_horizon_zero_does_not_use_its_outcome():
    table = PANEL.assign(cutoff=PANEL.cutoff + pd.Timedelta(days=1))
    changed = table.assign(y=table.y.mask(table.ds == "2024-03-06", 1e4))
    is_early = table.cutoff <= "2024-03-06"
    np.testing.assert_array_equal(*(get_predictions(t)[is_early] for t in (table, changed)))


def test_a_long_table_keeps_its_time_zone():
    result = rg.blend(add_zone(LONG).drop(columns="y"), "y", truth=add_zone(OUTCOMES))
    assert result.rounds == len(PANEL)
    assert list(result.table.ds) == list(add_zone(PANEL).ds)


def test_a_truth_table_may_name_its_columns_differently():
    truth = OUTCOMES.set_axis(["store", "date", "forecast"], axis=1)
    predictions = get_predictions(LONG.drop(columns="y"), "forecast", truth=truth)
    np.testing.assert_allclose(predictions, get_predictions(PANEL))


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (add_zone(OUTCOMES), "both have a time zone"),
        (OUTCOMES.assign(ds=OUTCOMES.ds + pd.Timedelta(hours=12)), "same weekday and time of day"),
    ],
)
def test_outcomes_at_other_times_are_an_error(truth, message):
    with pytest.raises(rg.InputError, match=message):
        rg.blend(PANEL.drop(columns="y"), "y", truth=truth)


def test_a_revision_in_the_truth_table_is_found_without_the_earlier_forecasts():
    forecasts, is_old = PANEL.drop(columns="y"), PANEL.cutoff < "2024-03-06"
    job = rg.blend(forecasts[is_old], "y", truth=OUTCOMES).job
    revised = OUTCOMES.assign(y=OUTCOMES.y + (OUTCOMES.ds == "2024-03-04"))
    with pytest.raises(rg.StateError, match="differs from the one learned"):
        job.run(forecasts[~is_old], truth=revised, revisions="error")
    result = job.run(forecasts[~is_old], truth=revised)
    assert result.revised_rows == (PANEL.ds == "2024-03-04").sum()


@pytest.mark.parametrize(("frequency", "horizon_count"), [("MS", 1), ("B", 2)])
def test_daily_calls_equal_one_run_on_uneven_calendars(frequency, horizon_count):
    table = generate_panel(origin_count=12, horizon_count=horizon_count)
    dates = pd.date_range("2023-02-01", periods=20, freq=frequency)
    table = table.assign(**{name: dates[table[name].dt.day - 1] for name in ("ds", "cutoff")})
    expected, job = rg.blend(table, "y", level=50).table, rg.Blend("y", level=50)
    for origin in table.cutoff.unique():
        result = job.run(withhold_targets(table, origin))
    for name in ("prediction", "hi-50"):
        np.testing.assert_array_equal(result.columns[name], expected[name][table.cutoff == origin])


def test_new_forecasts_need_no_target_column_and_predictions_no_origin():
    is_last = PANEL.cutoff == PANEL.cutoff.max()
    job, expected = rg.blend(PANEL[~is_last], "y").job, get_predictions(PANEL)[is_last]
    future = PANEL[is_last].drop(columns=["y", "cutoff"])
    np.testing.assert_array_equal(job.predict_table(future).columns["prediction"], expected)
    with pytest.raises(rg.StateError, match="lacks the column 'cutoff'"):
        job.predict_table(future.assign(ds=future.ds + pd.Timedelta(days=9)))
    with pytest.raises(rg.InputError, match="no column 'y'"):
        job.run(PANEL[is_last].rename(columns={"y": "actual"}))
    np.testing.assert_array_equal(
        job.run(PANEL[is_last].drop(columns="y")).table.prediction, expected
    )


def test_hub_outcomes_are_those_of_the_forecast_target_and_the_latest_release():
    current = HUB_TRUTH.assign(target="admissions", as_of=pd.Timestamp("2025-02-01"))
    earlier = current.assign(observation=0.0, as_of=pd.Timestamp("2025-01-01"))
    other = current.assign(observation=1.0, target="visits")
    truth = pd.concat([other, current, earlier], ignore_index=True)
    np.testing.assert_array_equal(get_hub_values(truth=truth), get_hub_values())
    with pytest.raises(rg.InputError, match="has only 'visits'"):
        get_hub_values(truth=other)


def test_the_first_round_of_a_hub_may_have_an_empty_truth_table():
    is_first = HUB.reference_date == HUB.reference_date.min()
    job = rg.blend(HUB[is_first], "observation", truth=HUB_TRUTH[:0]).job
    values = job.run(HUB, truth=HUB_TRUTH).columns["value"]
    np.testing.assert_array_equal(values, get_hub_values()[-len(values) :])


def test_quantile_levels_may_have_decimal_commas(tmp_path):
    HUB.to_csv(tmp_path / "hub.csv", sep=";", decimal=",", index=False)
    np.testing.assert_allclose(get_hub_values(tmp_path / "hub.csv"), get_hub_values())


def test_a_team_that_forecasts_another_target_is_not_blended_in():
    with pytest.raises(rg.InputError, match="several values of 'target'"):
        get_hub_values(HUB.assign(target=HUB.target.mask(HUB.model_id == "team-c", "visits")))


def test_hub_target_dates_follow_from_horizons():
    forecasts = HUB.drop(columns="target_end_date")
    result = rg.blend(forecasts, "observation", truth=HUB_TRUTH)
    assert list(result.columns) == list(forecasts.columns[1:])
    np.testing.assert_array_equal(result.columns["value"], get_hub_values())


def test_file_names_tell_apart_the_models_of_one_directory(tmp_path):
    for model, rows in HUB.groupby("model_id"):
        rows.drop(columns="model_id").to_csv(tmp_path / f"2024-11-02-{model}.csv", index=False)
    np.testing.assert_allclose(get_hub_values(tmp_path), get_hub_values())


def test_a_hub_of_medians_gives_a_submission():
    medians = HUB[HUB.output_type_id == 0.5].assign(output_type="median", output_type_id=np.nan)
    table = rg.blend(medians, "observation", truth=HUB_TRUTH).table
    assert list(table) == list(HUB.columns[1:]) and set(table.output_type) == {"median"}


def test_a_long_table_may_start_with_one_model():
    is_old = LONG.cutoff < "2024-03-04"
    job = rg.blend(LONG[is_old & (LONG.model == "good")], "y").job
    assert set(job.run(LONG[~is_old]).weights) == {"good", "fair", "poor"}


def test_filters_on_one_column_select_each_value():
    expected = get_predictions(LONG[LONG.unique_id != "s1"])
    predictions = get_predictions(LONG, filter=["unique_id=s0", "unique_id=s2"])
    np.testing.assert_array_equal(predictions, expected)


@pytest.mark.parametrize("suffixes", [("_lo_80", "_hi_80"), ("-q-10", "-q-90")])
def test_interval_columns_of_other_exports_are_not_experts(suffixes):
    bounds = {f"good{suffix}": PANEL.good + offset for suffix, offset in zip(suffixes, (-1, 1))}
    result = rg.blend(PANEL.assign(**bounds), "y")
    assert list(result.weights) == ["good", "fair", "poor"] and list(result.intervals) == ["80"]
