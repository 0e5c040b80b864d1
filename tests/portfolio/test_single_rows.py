"""`Portfolio.predict` and `Portfolio.update` give the results of a table, on either path."""

from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from markets import generate_prices

import regretless as rg
from regretless.jobs.portfolio import api, row_session
from regretless.jobs.portfolio.config import METHODS
from regretless.jobs.row_times import read_naive_time
from regretless.tables import open_table


@pytest.fixture
def slow_path_rows(monkeypatch):
    """The rows that `update` has passed to the slow path."""
    rows, update_prices = [], api.update_prices
    monkeypatch.setattr(
        api, "update_prices", lambda context, row: rows.append(row) or update_prices(context, row)
    )
    return rows


def assert_rows_equal_table(table, **options):
    expected, job = rg.portfolio(table, **options), rg.Portfolio(**options)
    expected_weights = expected.table
    for index, (time, row) in enumerate(table.iterrows()):
        for name, weight in job.predict().items():
            assert weight == expected_weights.loc[time, name]
        job.update({"date": time, **row})
        if index == 10:
            assert job.results().rounds >= 10
    figures, expected_figures = job.results().to_dict(), expected.to_dict()
    for name in ("wealth", "rounds", "annual_return", "turnover", "next", "baselines"):
        assert figures[name] == expected_figures[name]
    assert list(figures["largest_moves"].values()) == list(expected.largest_moves.values())


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("method", METHODS)
def test_each_method_equals_its_table(method, slow_path_rows):
    options = {"samples": 100} if method == "universal" else {}
    options |= {"window": 4} if method.startswith("anticor") else {}
    assert_rows_equal_table(generate_prices(16), method=method, fee=0.001, **options)
    assert len(slow_path_rows) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"cash": True},
        {"cash": True, "risk_free": 0.05},
        {"benchmark": "b"},
        {"drop": "c"},
        {"method": ["auto", "eg"]},
        {"rebalance": 3},
        {"input": "percent"},
    ],
    ids=str,
)
def test_options_gaps_and_large_moves_equal_a_table(options, monkeypatch, slow_path_rows):
    monkeypatch.setattr(row_session, "_MAX_ROWS", 7)
    table = generate_prices(40, "abcd")
    table.iloc[25:, 0] *= 2.3
    if "input" in options:
        table = 100 * table.pct_change()[1:]
    table.iloc[15:17, 3] = np.nan
    assert_rows_equal_table(table, accept_moves=True, **options)
    assert (len(slow_path_rows) < 12) != bool(options.keys() & {"risk_free", "rebalance"})


@pytest.mark.parametrize(
    ("units", "options"),
    [
        ("input", {}),
        ("scores", {"fee": 0.001}),
        ("input", {"cash": True, "benchmark": "b"}),
        ("scores", {"cash": True}),
        ("input", {"method": "hold"}),
    ],
    ids=str,
)
def test_hinted_rows_equal_a_table(units, options, monkeypatch, slow_path_rows):
    monkeypatch.setattr(row_session, "_MAX_ROWS", 25)
    table = generate_prices(70, "abcd")
    noise = np.random.default_rng(0).normal(0, 0.003, table.shape)
    hints = table * (1 + noise) if units == "input" else table.pct_change() + noise
    hints.iloc[[0, 30, 31]], hints.iloc[40, 2] = np.nan, np.nan
    expected = rg.portfolio(table, hint=hints, hint_units=units, **options)
    job = rg.Portfolio(hint_units=units, **options)
    for index, (time, row) in enumerate(table.iterrows()):
        convert_hint = (lambda row: dict(row.dropna()), np.array, list, pd.Series)[index % 4]
        if index not in (0, 30):
            job.predict(hint=convert_hint(hints.iloc[index - 1]))  # The next call replaces it.
            weights = job.predict(hint=None if index == 31 else convert_hint(hints.loc[time]))
            assert weights == dict(expected.table.loc[time, list(weights)])
        if index == 50:
            job.flush_rows()
        job.update({"date": time, **row})
    result = job.results()
    assert (result.wealth, result.next) == (expected.wealth, expected.next)
    assert result.information_coefficients == expected.information_coefficients
    assert len(slow_path_rows) <= 4


@pytest.mark.parametrize("hint", ["previous", "moving-average", "mean-reversion"])
def test_built_in_hints_equal_a_table(hint, slow_path_rows):
    assert_rows_equal_table(generate_prices(60), hint=hint)
    assert len(slow_path_rows) == 2


def test_a_rejected_hint_keeps_the_previous_one():
    table, jobs = generate_prices(40), [rg.Portfolio(), rg.Portfolio()]
    for job in jobs:
        for _, row in table.iterrows():
            job.predict(hint=row)
            if job is jobs[1] and job.state.row_count:
                with pytest.raises(rg.InputError, match="must be a number"):
                    job.predict(hint=[1.0, "high", 2.0])
            job.update(row)
    assert jobs[0].results().wealth == jobs[1].results().wealth


@pytest.mark.parametrize("convert_row", [np.array, list, tuple, pd.Series])
def test_saving_keeps_the_logged_rows(convert_row, tmp_path):
    table, job = generate_prices(20), rg.Portfolio()
    job.update(dict(table.iloc[0]))
    for _, row in table[1:].iterrows():
        job.update(convert_row(row))
    job.save(tmp_path / "state")
    expected = rg.portfolio(table)
    assert rg.load(tmp_path / "state").results().wealth == expected.wealth
    assert job.predict() == expected.next


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"a": -1}, "row 21, column 'a' is -1"),
        ({"a": 1e4}, "looks like a split"),
        ({"a": np.inf}, "is infinite"),
        ({"a": "high"}, "must be a number"),
        ({"date": "2020-01-01"}, "earlier than the last row's"),
    ],
)
def test_a_rejected_row_changes_nothing(cells, message):
    table, job = generate_prices(20), rg.Portfolio()
    for time, row in table.iterrows():
        job.update({"date": time, **row})
    with pytest.raises(rg.InputError, match=message):
        job.update({"date": time, **row} | cells)
    assert job.results().wealth == rg.portfolio(table).wealth


def test_naive_times_equal_those_of_a_table():
    texts = "2024-02-29", "1969-12-31 23:59", "2024-03-01T01:02:03.25"
    for cell in (*texts, date(2024, 3, 1), datetime(2024, 3, 1, 5), pd.Timestamp("2024-03-01")):
        expected = open_table({"date": [cell]}).read().dates("date").astype(np.int64)[0]
        assert read_naive_time(cell) == expected
    for cell in ("2023-02-29", "20240301", "2024-03-01T01:02Z", pd.NaT, datetime.now(UTC), 5):
        assert read_naive_time(cell) is None
