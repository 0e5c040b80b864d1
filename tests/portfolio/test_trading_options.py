import numpy as np
import pandas as pd
import pytest
from markets import generate_prices, get_weights

import regretless as rg

PRICES = generate_prices(130)


@pytest.mark.parametrize("method", ["auto", "uniform", "olmar", "eg"])
@pytest.mark.parametrize(("rebalance", "rule"), [(5, None), ("1w", "W"), ("1mo", "ME")])
def test_rebalancing_equals_trading_the_resampled_prices(method, rebalance, rule):
    sampled = pd.concat([PRICES[:1], PRICES.resample(rule).last()]) if rule else PRICES[::5]
    table = PRICES if rule else PRICES[:126]
    result = rg.portfolio(table, method, rebalance=rebalance, fee=0.01)
    expected = rg.portfolio(sampled, method, fee=0.01)
    assert result.rounds == len(table) - 1
    assert result.wealth == pytest.approx(expected.wealth)
    assert result.next == pytest.approx(expected.next)


def test_holiday_at_month_end_moves_the_trade_to_the_next_row():
    result = rg.portfolio(PRICES.drop(pd.Timestamp("2024-03-29")), "uniform", rebalance="1mo")
    is_rebalanced = (get_weights(result) == 1 / 3).all(axis=1)
    days = result.table.index[is_rebalanced].strftime("%m-%d")
    assert list(days) == ["01-02", "02-01", "03-01", "04-02", "05-01", "06-03"]
    with pytest.raises(rg.InputError, match="needs a date"):
        rg.portfolio(PRICES.to_numpy(), rebalance="1w")


def test_cash_earns_the_risk_free_rate_and_sharpe_subtracts_it():
    flat = pd.DataFrame({"a": 5.0}, pd.to_datetime(["2020-01-01", "2024-01-01"]))
    assert rg.portfolio(flat, "hold", cash=True, risk_free=0.1).wealth == pytest.approx(
        (1 + 1.1**4) / 2
    )
    returns = PRICES.pct_change()[1:].mean(axis=1) - (1.05 ** (1 / 252) - 1)
    result = rg.portfolio(PRICES, "uniform", risk_free=0.05, periods=252)
    assert result.sharpe == pytest.approx(returns.mean() / returns.std() * 252**0.5)


def test_benchmark_is_compared_and_not_traded():
    table = PRICES.assign(SPY=PRICES.z * 0.5 + PRICES.a * 0.2)
    result = rg.portfolio(table, "uniform", benchmark="spy", periods=252)
    expected = rg.portfolio(PRICES, "uniform")
    assert (result.wealth, result.next) == (expected.wealth, expected.next)
    assert result.best_wealth == pytest.approx(expected.best_wealth)
    own, index = PRICES.pct_change()[1:].mean(axis=1), table.SPY.pct_change()[1:]
    assert result.baselines["SPY (benchmark)"]["wealth"] == pytest.approx((1 + index).prod())
    assert result.beta == pytest.approx(own.cov(index) / index.var())
    assert result.tracking_error == pytest.approx((own - index).std() * 252**0.5)


def test_holdings_become_trades_that_cover_their_fees():
    table = {"a": [10, 10], "b": [20, 20]}
    holdings = {"asset": ["A", "cash"], "shares": [30, 100]}
    trades = rg.portfolio(table, "uniform", holdings=holdings).trades
    assert [(t["action"], t["shares"], t["value"]) for t in trades.values()] == [
        ("sell", -10, -100),
        ("buy", 10, 200),
    ]
    holdings = {"asset": ["a", "other"], "value": [100, 300]}
    trades = rg.portfolio(table, "uniform", holdings=holdings, fee=0.01).trades
    values = np.array([trade["value"] for trade in trades.values()])
    assert trades["other"]["to"] == 0 and trades["a"]["to"] == trades["b"]["to"]
    assert values.sum() + 0.01 * np.abs(values).sum() == pytest.approx(0, abs=1e-9)
    with pytest.raises(rg.InputError, match="shares or value"):
        rg.portfolio(table, holdings={"asset": ["a"], "amount": [3]})


def test_several_methods_equal_separate_runs():
    methods = ["olmar", "pamr", "auto"]
    result = rg.portfolio(PRICES, methods, fee=0.001)
    for method in methods:
        assert result.baselines[method]["wealth"] == rg.portfolio(PRICES, method, fee=0.001).wealth
    assert set(methods) < set(result.get_charts()[0].series)
    assert result.columns["wealth of pamr"][-1] == result.baselines["pamr"]["wealth"]
