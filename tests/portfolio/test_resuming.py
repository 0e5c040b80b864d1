import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from markets import generate_prices

import regretless as rg
from regretless.jobs.portfolio.config import METHODS


def generate_prices_with_gaps(rows=30):
    table = generate_prices(rows, "abcd")
    table.iloc[:9, 1] = table.iloc[12:15, 0] = table.iloc[20:, 3] = np.nan
    return table


@pytest.mark.parametrize("method", METHODS)
def test_resuming_at_every_row_is_bit_identical(tmp_path, method):
    table, state = generate_prices_with_gaps(), tmp_path / "state"
    options = {"fee": 0.001, "cash": True, "delist_after": 4, "hint": "mean-reversion"}
    options |= {"samples": 300} if method == "universal" else {}
    whole = rg.portfolio(table, method, **options)
    steps = [rg.portfolio(table[:1], method, state=state, **options)]
    for end in range(2, len(table) + 1):
        rows = table[:end] if end % 2 else table[end - 1 : end][["d", "b", "a", "c"]]
        steps.append(rg.portfolio(rows, state=state))
        assert steps[-1].table.iloc[0].drop("wealth")[list(steps[-2].next)].to_dict() == (
            steps[-2].next
        )
    assert (steps[-1].figures, steps[-1].baselines) == (whole.figures, whole.baselines)
    joined = pd.concat([step.table for step in steps[1:]]).fillna(0.0)
    assert joined[list(whole.table)].equals(whole.table)


@pytest.mark.parametrize("hint", ["random", "previous", "perfect"])
def test_relatives_with_gaps_resume_too(hint):
    table = generate_prices_with_gaps().pct_change(fill_method=None)
    whole = rg.portfolio(table, input="returns", hint=hint)
    job = rg.Portfolio(input="returns", hint=hint)
    for end in range(2, len(table) + 1):
        job = pickle.loads(pickle.dumps(copy.deepcopy(job)))
        result = job.run(table[:end])
    assert result.figures == whole.figures and whole.rounds == 29


@pytest.mark.parametrize("method", METHODS)
def test_assets_may_be_added_and_removed(method):
    table, job = generate_prices(40, "abcd"), rg.Portfolio(method)
    first = job.run(table[:20][["a", "b", "c"]])
    later = job.run(table[["d", "c", "a"]])
    assert later.rounds == 39 and list(later.next) == ["a", "c", "d"]
    assert sum(later.next.values()) == pytest.approx(1)
    row = later.table.iloc[0]
    growth = (row[["a", "c"]] * (table.iloc[20] / table.iloc[19])[["a", "c"]]).sum()
    assert row["wealth"] == pytest.approx(first.wealth * growth)
    assert first.figures == rg.portfolio(table[:20][["a", "b", "c"]], method).figures


def test_empty_last_row_is_left_for_a_later_call():
    table, job = generate_prices(10), rg.Portfolio()
    early = table.copy()
    early.iloc[-1] = np.nan
    assert job.run(early).rounds == job.run(early[-2:]).rounds == 8
    assert job.run(table).figures == rg.portfolio(table).figures


def test_run_takes_one_row_as_a_dict():
    table, job = generate_prices(10), rg.Portfolio()
    for date, row in table.iterrows():
        result = job.run({"date": date, **row})
    assert result.figures == rg.portfolio(table).figures


def test_options_come_from_the_state_and_may_not_conflict(tmp_path):
    table, state = generate_prices(), tmp_path / "state"
    rg.portfolio(table[:9], "eg", fee=0.001, state=state)
    saved = state.read_bytes()
    conflicts = [{"method": "ons"}, {"fee": 0}, {"input": "returns"}, {"step": 1}, {"cash": True}]
    for options in [*conflicts, {"hint": "previous"}, {"key": "a"}]:
        with pytest.raises(rg.StateError, match=f"--{next(iter(options))} .*conflicts"):
            rg.portfolio(table, state=state, **options)
    assert state.read_bytes() == saved
    result = rg.portfolio(table, "EG", step=0.05, input="prices", state=state)
    assert result.wealth == rg.portfolio(table, "eg", fee=0.001).wealth
    assert rg.load(state).run(table).new_rows == 0


def test_pickled_result_keeps_its_figures_and_its_job():
    result = pickle.loads(pickle.dumps(rg.portfolio(generate_prices()[:20])))
    assert result.figures == rg.portfolio(generate_prices()[:20]).figures
    assert result.job.run(generate_prices()).new_rows == 40
    with pytest.raises(rg.StateError, match="append"):
        rg.portfolio(generate_prices().to_numpy()).job.run(generate_prices().to_numpy())


def to_long_table(table):
    return table.melt(ignore_index=False, var_name="ticker", value_name="close").dropna()


def write_asset_files(directory, table, rows=slice(None)):
    for name, close in table.items():
        close.dropna()[rows].to_frame("Close").to_csv(directory / f"{name}.csv")
    return [directory / f"{name}.csv" for name in table]


@pytest.mark.parametrize("form", ["long", "header-only files", "fewer files"])
def test_an_asset_without_a_row_today_keeps_its_last_price(form, tmp_path):
    table, job = generate_prices_with_gaps(), rg.Portfolio("uniform", fee=0.001)
    job.run(to_long_table(table[:3]))
    for end in range(4, len(table) + 1):
        day = table[end - 1 : end].rename(columns=str.upper if end == 25 else str)
        day = day.dropna(axis=1) if form == "fewer files" else day
        result = job.run(to_long_table(day) if form == "long" else write_asset_files(tmp_path, day))
    whole = rg.portfolio(to_long_table(table), "uniform", fee=0.001)
    assert result.wealth == pytest.approx(whole.wealth, rel=1e-12)
    assert job.run(to_long_table(table)).new_rows == 0


def test_a_long_table_may_have_a_day_without_prices():
    job = rg.Portfolio()
    job.run(to_long_table(generate_prices(3)))
    assert job.run({"date": "2024-01-04", "ticker": "a", "close": None}).rounds == 3


def test_a_state_sells_an_asset_that_is_dropped(tmp_path):
    table, state = generate_prices(20), tmp_path / "state"
    rg.portfolio(to_long_table(table[:9]), state=state)
    for rows in (table[5:12][["z", "m"]], table[7:15], table[["z", "m"]]):
        assert set(rg.portfolio(to_long_table(rows), state=state, drop="A").next) == {"z", "m"}


def test_overlapping_files_with_different_holidays_are_accepted(tmp_path):
    table, job = generate_prices_with_gaps(), rg.Portfolio()
    job.run(write_asset_files(tmp_path, table[:10]))
    for end in range(11, len(table) + 1):
        result = job.run(write_asset_files(tmp_path, table[:end], slice(-4, None)))
    assert result.wealth == pytest.approx(rg.portfolio(table).wealth, rel=1e-12)
    with pytest.raises(rg.StateError, match="2024-02-09"):
        job.run({"date": "2024-02-09", "ticker": "d", "close": 100})
    table.iloc[2, 0] += 1  # In this row, b is not listed yet.
    with pytest.raises(rg.StateError, match="2024-01-03"):
        job.run(write_asset_files(tmp_path, table))
    with pytest.raises(rg.StateError, match="column 'a'"):
        job.run(to_long_table(table.drop(columns="c")))


def test_split_in_new_rows_is_rejected_and_an_adjusted_history_is_accepted(tmp_path):
    table, state = generate_prices(30).round(2), tmp_path / "state"
    rg.portfolio(to_long_table(table[:25]), "uniform", state=state)
    adjusted = table.assign(a=(table.a / 7).round(2), z=(table.z * 0.993).round(2))
    with pytest.raises(rg.InputError, match=r"2024-02-05.*'a'.*split"):
        rg.portfolio(to_long_table(adjusted[25:]), state=state)
    result = rg.portfolio(to_long_table(adjusted), state=state)
    assert result.wealth == pytest.approx(rg.portfolio(table, "uniform").wealth, rel=1e-3)
    assert "'a', 'z' were rescaled" in " ".join(result.notes)


def test_rescaling_needs_two_earlier_prices_with_unchanged_returns():
    table = generate_prices(30)
    job = rg.portfolio(table[:25]).job
    for rows in (table[24:] / 2, table / np.where(np.arange(30) < 20, 2, 1)[:, None]):
        with pytest.raises(rg.StateError, match="history has changed"):
            job.run(rows)
    assert job.run(table[23:] / 2).wealth == pytest.approx(rg.portfolio(table).wealth)


@pytest.mark.parametrize("rebalance", [1, "1w"])
def test_single_rows_equal_a_table(rebalance, tmp_path):
    table, hints = generate_prices_with_gaps(), generate_prices(30, "abcd", seed=1)
    options = {"method": "eg", "step": 5, "fee": 0.001, "rebalance": rebalance}
    expected, job = rg.portfolio(table, hint=hints, **options), rg.Portfolio(**options)
    for date, row in table.iterrows():
        job.predict(hint=[1e9, 1, 1, 1] if job.predict() else None)
        for name, weight in job.predict(hint=hints.loc[date]).items():
            assert weight == pytest.approx(expected.table.loc[date, name])
        job.update({"date": date, **row})
        job.save(tmp_path / "state")
        job = rg.load(tmp_path / "state")
    assert job.results().wealth == pytest.approx(expected.wealth, rel=1e-12)
    with pytest.raises(rg.InputError, match="'a' is -1"):
        job.update({"a": -1, "e": 5})
    assert "e" not in job.predict()
    assert job.results().rounds == 29


def test_predict_table_returns_weights_without_prices():
    result = rg.portfolio(generate_prices(20), "olmar")
    columns = result.job.predict_table({"date": ["2024-01-29"]}).columns
    assert {name: columns[name][0] for name in result.next} == result.next
    assert result.job.results().rounds == 19
