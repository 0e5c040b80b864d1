import numpy as np
import pandas as pd
import polars as pl
import pytest
from markets import generate_prices, get_weights

import regretless as rg
from regretless.jobs.portfolio import archive
from regretless.jobs.portfolio.config import METHODS


@pytest.mark.parametrize(
    ("kind", "values"),
    [("prices", [100, 110, 99]), ("relatives", [1.1, 0.9]), ("returns", ["10%", "-10%"])],
)
def test_each_kind_of_input_gives_the_same_wealth(kind, values):
    result = rg.portfolio({"a": values}, input=kind)
    assert (result.rounds, result.wealth) == (2, pytest.approx(0.99))
    if kind != "prices":
        with pytest.raises(rg.InputError, match="--input"):
            rg.portfolio({"a": values})


def test_prices_near_one_are_not_taken_for_relatives():
    assert rg.portfolio(generate_prices() / 100).wealth == pytest.approx(
        rg.portfolio(generate_prices()).wealth
    )
    with pytest.raises(rg.InputError, match="--input relatives"):
        rg.portfolio(rg.samples.nyse())


@pytest.mark.parametrize("factor", [1e9, 1e-9])
def test_weights_are_invariant_to_price_units(factor):
    assert get_weights(rg.portfolio(generate_prices() * factor)) == pytest.approx(
        get_weights(rg.portfolio(generate_prices()))
    )


@pytest.mark.parametrize("price", [0, -3, np.inf, 1e200])
def test_invalid_price_is_named_and_leaves_the_job_unchanged(price):
    table, job = generate_prices(), rg.Portfolio()
    job.run(table[:5])
    table.loc["2024-01-15", "a"] = price
    with pytest.raises(rg.InputError, match=r"row 11 \(2024-01-15\), column 'a'"):
        job.run(table)
    assert job.run(generate_prices()).figures == rg.portfolio(generate_prices()).figures


def test_fees_are_paid_on_entry_and_on_both_sides():
    flat = {"a": [1.0, 1.0], "b": [1.0, 1.0]}
    hints = {"a": [2, 1e-9], "b": [1e-9, 2]}
    result = rg.portfolio(flat, "eg", step=1e3, input="relatives", hint=hints, fee=0.01)
    assert get_weights(result) == pytest.approx(np.eye(2))
    assert result.wealth == pytest.approx(0.99 * 0.98)


def test_holding_pays_nothing_after_entry():
    table = generate_prices()
    wealth = rg.portfolio(table, "hold", fee=0.01).wealth
    assert wealth == pytest.approx(0.99 * (table.iloc[-1] / table.iloc[0]).mean())


def test_figures_agree_with_a_calculation_from_the_weights():
    table = generate_prices()
    result = rg.portfolio(table, fee=0.002, cash=True, periods=252, hint="moving-average")
    weights, relatives = (
        get_weights(result),
        (table / table.shift()).assign(cash=1.0).to_numpy()[1:],
    )
    gross = (weights * relatives).sum(axis=1)
    drifted = np.vstack([np.zeros(4), (weights * relatives / gross[:, None])[:-1]])
    turnover = np.abs(weights - drifted)[:, :3].sum(axis=1)
    returns = gross * (1 - 0.002 * turnover) - 1
    wealth = np.cumprod(np.append(1, 1 + returns))
    assert result.table["wealth"].to_numpy() == pytest.approx(wealth[1:])
    expected = {
        "annual_return": wealth[-1] ** (252 / 59) - 1,
        "volatility": returns.std(ddof=1) * 252**0.5,
        "sharpe": returns.mean() / returns.std(ddof=1) * 252**0.5,
        "drawdown": (1 - wealth / np.maximum.accumulate(wealth)).max(),
        "turnover": turnover.mean(),
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    for method in ("uniform", "hold"):
        expected_wealth = rg.portfolio(table, method, fee=0.002, cash=True).wealth
        assert result.baselines[method]["wealth"] == expected_wealth


def test_dates_set_the_length_of_a_year():
    table = pd.DataFrame({"a": 100 * 1.1 ** (np.arange(49) / 12)})
    table.index = pd.date_range("2020-01-01", periods=49, freq="MS")
    assert rg.portfolio(table).annual_return == pytest.approx(0.1)


@pytest.mark.parametrize("method", METHODS)
def test_a_late_listing_is_absent_until_it_has_a_price(method):
    table = generate_prices(names="abc").assign(never=np.nan)
    table.iloc[:20, 1] = np.nan
    result = rg.portfolio(table, method, fee=0.001)
    without = get_weights(rg.portfolio(table[["a", "c"]], method, fee=0.001))
    weights = get_weights(result)
    assert (weights[:20, 1] == 0).all() and (weights[:20, [0, 2]] == without[:20]).all()
    assert (weights[20, 1] > 0) == (method != "hold")
    assert result.roles["unused"] == ["never"] and "never" not in result.next


def test_a_missing_price_is_carried_forward():
    table = generate_prices()
    table.iloc[10:14, 0] = table.iloc[40:, 1] = np.nan
    result = rg.portfolio(table, fee=0.001)
    assert result.table.equals(rg.portfolio(table.ffill(), fee=0.001).table)
    assert "carried forward: 'a'." in result.notes[0]


def test_a_delisted_asset_is_sold_for_a_fee_and_may_return():
    table = {"a": [10.0] * 7, "b": [10, 10, None, None, None, 30, 30]}
    result = rg.portfolio(table, "uniform", delist_after=2, fee=0.01)
    assert result.table["b"].tolist() == [0.5, 0.5, 0.5, 0, 0, 0.5]
    assert result.wealth == pytest.approx(0.99**3)


def test_row_order_total_rows_and_frame_library_do_not_affect_results(tmp_path):
    table, path = generate_prices(), tmp_path / "prices.csv"
    expected = rg.portfolio(table)
    path.write_text(table[::-1].to_csv() + "Total,1,2,3\n")
    frame = pl.DataFrame(
        {"date": table.index.to_numpy(), **{n: table[n].to_numpy() for n in "zam"}}
    )
    for source in (path, table.sample(frac=1, random_state=0), frame):
        assert rg.portfolio(source).figures == expected.figures
    assert rg.portfolio(frame).table.columns == ["date", "wealth", "z", "a", "m"]
    assert (expected.table.index == table.index[1:]).all()
    assert rg.portfolio(table[["a", "m", "z"]]).next == pytest.approx(expected.next)


def test_files_of_one_asset_are_joined_on_their_dates(tmp_path):
    table = generate_prices()
    table.iloc[:7, 2] = table.iloc[20, 0] = np.nan
    paths = [tmp_path / f"{name}.csv" for name in table]
    for path, (_, close) in zip(paths, table.items()):
        columns = {"Open": 1, "High": 2, "Close": 3 * close + 1, "Adj Close": close, "Volume": 9}
        pd.DataFrame(columns).dropna().to_csv(path)
    expected = rg.portfolio(table)
    assert rg.portfolio(paths).figures == expected.figures
    assert list(rg.portfolio(paths[0]).next) == ["z"]
    assert rg.portfolio(paths, price="open").wealth == pytest.approx(1)
    long = table.melt(ignore_index=False, var_name="Ticker", value_name="Close").dropna()
    long.iloc[3, 0] = "Z."
    assert rg.portfolio(long).next == pytest.approx(expected.next)
    with pytest.raises(rg.InputError, match="two different values for 2024-01-01"):
        rg.portfolio(pd.concat([long, long[:1].assign(Close=5.0)]))


def test_multi_level_columns_give_the_adjusted_closes(tmp_path):
    table, path = generate_prices(), tmp_path / "download.csv"
    fields = {"Adj Close": table, "Close": table + 1, "Volume": table * 0}
    download = pd.concat(fields, axis=1, names=["Price", "Ticker"])
    download.to_csv(path)
    for source in (path, download, download.swaplevel(axis=1)):
        assert rg.portfolio(source).figures == rg.portfolio(table).figures
    assert rg.portfolio(path, price="Close").wealth == rg.portfolio(table + 1).wealth


def test_a_column_of_cash_is_traded_for_free():
    table = generate_prices().assign(Cash=1.0)
    named, added = (
        rg.portfolio(t, "olmar", cash=True, fee=0.01, groups="cash>=0.5")
        for t in (table, generate_prices())
    )
    assert named.wealth == added.wealth and named.next["Cash"] > 0.5 - 1e-12


def test_tickers_may_be_named_like_fields_or_outputs():
    table = generate_prices(names=["LOW", "T", "PRICE", "wealth"])
    result = rg.portfolio(table)
    assert list(result.next) == list(table)
    assert list(result.table) == ["wealth", "LOW", "T", "PRICE", "wealth weight"]


@pytest.mark.parametrize(
    ("name", "forecast"),
    [
        ("previous", lambda p: p.shift() * (p.shift() / p.shift(2))),
        ("moving-average", lambda p: p.shift() * (p / p.shift()).rolling(5, 1).mean().shift()),
        ("mean-reversion", lambda p: p.shift().rolling(5).mean()),
    ],
)
def test_built_in_hints_equal_the_same_forecasts_in_a_file(name, forecast):
    table = generate_prices()
    table.iloc[:8] = 100.0
    hints = forecast(table).fillna(100.0)
    built_in, given = (rg.portfolio(table, "eg", step=9, hint=hint) for hint in (name, hints))
    assert get_weights(built_in) == pytest.approx(get_weights(given))
    assert np.ptp(get_weights(given)) > 0.05


def test_extra_hint_row_applies_to_the_next_weights():
    table, hints = generate_prices(), generate_prices(seed=3)
    whole = rg.portfolio(table, "eg", step=9, hint=hints)
    before = rg.portfolio(table[:-1], "eg", step=9, hint=hints)
    assert list(before.next.values()) == get_weights(whole)[-1].tolist()
    assert before.job.run(table[-1:], append=True).wealth == whole.wealth


def test_best_rebalanced_portfolio_is_omitted_past_the_cell_limit(monkeypatch):
    monkeypatch.setattr(archive, "MAX_CELLS", 100)
    result = rg.portfolio(generate_prices())
    assert result.best_wealth is result.regret is None and "too large" in result.notes[0]
    assert list(result.baselines) == ["auto", "uniform", "hold"] and len(result.get_charts()) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "olmr"}, "Did you mean 'olmar'"),
        ({"hint": "previus"}, "Did you mean 'previous'"),
        ({"fees": 0.1}, "Did you mean 'fee'"),
        ({"fee": 1}, "0.1% is 0.001"),
        ({"fee": float("nan")}, "finite"),
        ({"method": "eg", "smoothness": 3}, "--method optmd"),
        ({"groups": ["a,zz=0.5"]}, "Did you mean 'z'"),
        ({"groups": ["a,z"]}, "Cannot read the group"),
        ({"drop": ["z", "a", "m"]}, "no column of prices"),
        ({"method": "universal", "samples": 10**9}, "at most"),
    ],
)
def test_invalid_option_error_names_the_cause(options, message):
    with pytest.raises(rg.InputError, match=message):
        rg.portfolio(generate_prices(), **options)
