import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markets import generate_prices

import regretless as rg

PRICES = generate_prices(40).round(2)
VOLUMES = np.random.default_rng(0).integers(10**5, 10**6, 120)
WEALTH = (PRICES / PRICES.shift())[1:].mean(axis=1).prod()
ONE_ASSET_WEALTH = PRICES.z.iloc[-1] / PRICES.z.iloc[0]


def compute_wealth(data, **options):
    return rg.portfolio(data, "uniform", **options).wealth


def create_bars(names):
    close, opening = PRICES.z, PRICES.z.shift(fill_value=100)
    high, low = np.maximum(close, opening) + 0.3, np.minimum(close, opening) - 0.3
    return pd.DataFrame(dict(zip(names, [opening, high, low, close, VOLUMES[:40]])))


@pytest.mark.parametrize("tickers", [["x", "y", "w"], [7203, 6758, 9984]])
@pytest.mark.parametrize("by_date", [True, False])
def test_repeated_dates_mean_a_long_table(tickers, by_date):
    table = PRICES.set_axis(tickers, axis=1).melt(
        ignore_index=False, var_name="fonds", value_name="kurs"
    )
    table = table.sort_index(kind="stable") if by_date else table
    assert compute_wealth(table) == pytest.approx(WEALTH)
    with pytest.raises(rg.InputError, match="--price"):
        compute_wealth(table.assign(umsatz=VOLUMES))
    assert compute_wealth(table.assign(umsatz=VOLUMES), price="kurs") == pytest.approx(WEALTH)
    job = rg.Portfolio("uniform")
    for _, rows in table.groupby(level=0):
        result = (
            job.run(rows) if job.state.row_count else job.run(table[table.index <= "2024-01-04"])
        )
    assert result.wealth == pytest.approx(WEALTH)


def test_interleaved_assets_without_a_ticker_are_rejected():
    table = (PRICES * [1, 2, 4]).stack().droplevel(1).to_frame("value")
    table.insert(0, "ticker", np.nan)
    with pytest.raises(rg.InputError, match="--ticker"):
        compute_wealth(table)


@pytest.mark.parametrize(("kind", "factor"), [("returns", 1), ("percent", 100)])
def test_long_table_of_returns(kind, factor):
    table = (factor * PRICES.pct_change()[1:]).melt(ignore_index=False, var_name="ticker")
    assert compute_wealth(table, input=kind) == pytest.approx(WEALTH)


def test_percent_is_not_read_as_returns_and_has_missing_value_codes():
    with pytest.raises(rg.InputError, match="--input percent"):
        compute_wealth({"a": [0.9, 1.2, 2.5, 0.7, -0.2]}, input="returns")
    assert compute_wealth({"a": [10, -99.99, 10]}, input="percent") == pytest.approx(1.21)


@pytest.mark.parametrize(
    "names",
    [
        ["1. open", "2. high", "3. low", "4. close", "5. volume"],
        ["X.Open", "X.High", "X.Low", "X.Adjusted", "X.Volume"],
        ["o", "h", "l", "Price", "v"],
    ],
)
def test_bars_with_a_named_price_are_one_asset(names):
    assert compute_wealth(create_bars(names)) == pytest.approx(ONE_ASSET_WEALTH)


@pytest.mark.parametrize("columns", [slice(None), slice(4), slice(1, 4), slice(3, 5)])
def test_bars_in_another_language_need_the_price_option(columns):
    table = create_bars(["始値", "高値", "安値", "終値", "出来高"]).iloc[:, columns]
    with pytest.raises(rg.InputError, match="--price"):
        compute_wealth(table)
    assert compute_wealth(table, price="終値") == pytest.approx(ONE_ASSET_WEALTH)
    assert list(rg.portfolio(table, "uniform", wide=True).next) == list(table)


@given(st.integers(0, 9999), st.integers(3, 60), st.integers(2, 12))
def test_random_walks_are_taken_as_assets(seed, row_count, asset_count):
    table = generate_prices(row_count, "abcdefghijkl"[:asset_count], seed).round(2)
    assert list(rg.portfolio(table, "uniform").next) == list(table)


def test_adjusted_price_is_preferred_and_fields_may_be_dropped():
    table = pd.DataFrame({"X.Close": PRICES.a, "X.Volume": VOLUMES[:40], "X.Adjusted": PRICES.z})
    assert compute_wealth(table) == pytest.approx(ONE_ASSET_WEALTH)
    bars = create_bars(["Open", "High", "Low", "Close", "Volume"])
    assert compute_wealth(bars, drop="Volume") == pytest.approx(ONE_ASSET_WEALTH)


@pytest.mark.parametrize("hour", [0, 16])
def test_daily_bars_join_on_the_local_date(hour, tmp_path):
    for name, zone in zip(PRICES, ["America/New_York", "Europe/Berlin", "Asia/Tokyo"]):
        index = (PRICES.index + pd.Timedelta(hours=hour)).tz_localize(zone)
        PRICES[name].set_axis(index).to_frame("Kurs").to_csv(tmp_path / f"{name}.csv")
    result = rg.portfolio(tmp_path, "uniform")
    assert result.wealth == pytest.approx(WEALTH)
    assert (result.table.index == PRICES.index[1:]).all()


def test_files_for_consecutive_periods_are_not_taken_for_assets(tmp_path):
    for name, rows in (("january", PRICES.z[:20]), ("february", PRICES.z[20:])):
        rows.to_frame("Close").to_csv(tmp_path / f"{name}.csv")
    with pytest.raises(rg.InputError, match="--wide"):
        compute_wealth(tmp_path)
    assert compute_wealth(tmp_path, wide=True) == pytest.approx(ONE_ASSET_WEALTH)


@pytest.mark.parametrize(
    ("rows", "factor"), [(slice(20, 21), 100), (slice(20, None), 0.1), (slice(20, None), 0.5)]
)
def test_split_or_unit_error_is_rejected_unless_accepted(rows, factor):
    table = 10 * PRICES**0.5
    table.iloc[rows, 1] *= factor
    with pytest.raises(rg.InputError, match=r"2024-01-29.*column 'a'.*--accept-moves"):
        compute_wealth(table)
    result = rg.portfolio(table, "uniform", accept_moves=True)
    assert result.largest_moves["a, 2024-01-29"] == pytest.approx(factor - 1, rel=0.05)


def test_no_real_market_is_rejected(data):
    for name in ("djia_relatives.csv", "sp500_relatives.csv", "nyse_o_relatives.csv.gz"):
        relatives = pd.read_csv(data / "portfolio" / name)
        assert rg.portfolio(50 * relatives.cumprod(), "uniform").rounds == len(relatives) - 1
    moves = rg.portfolio(data / "portfolio/yahoo_exports", "uniform").largest_moves
    assert list(moves.values()) == pytest.approx([-0.6, 1.348, 1.039], abs=1e-3)


def test_undated_long_table_is_joined_on_its_period_or_needs_the_ticker_option():
    table = PRICES.set_axis(pd.RangeIndex(1980, 2020, name="jahr"))
    table = table.melt(ignore_index=False, var_name="fonds").reset_index()
    assert compute_wealth(table) == pytest.approx(WEALTH)
    with pytest.raises(rg.InputError, match="--ticker"):
        compute_wealth(table.drop(columns="jahr"))
    assert compute_wealth(table.drop(columns="jahr"), ticker="fonds") == pytest.approx(WEALTH)
