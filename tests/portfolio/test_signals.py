import numpy as np
import pandas as pd
import pytest
from markets import generate_prices, get_weights

import regretless as rg

NAMES = [f"s{index}" for index in range(20)]
PRICES = generate_prices(400, NAMES)
RELATIVES = (PRICES / PRICES.shift())[1:]
OPTIONS = {"fee": 0.0005, "max_weight": 0.2}


def generate_signal(relatives, correlation, seed):
    excess = relatives.sub(relatives.mean(axis=1), axis=0)
    noise = np.random.default_rng(seed).normal(0, excess.to_numpy().std(), excess.shape)
    return correlation * excess + np.sqrt(1 - correlation**2) * noise


def compute_top_five_log_wealth(relatives, signal):
    weights = 0.2 * (signal.rank(axis=1, ascending=False) <= 5)
    growths = (weights * relatives).sum(axis=1)
    drifted = (weights * relatives).div(growths, axis=0).shift(fill_value=0)
    return np.log(growths * (1 - OPTIONS["fee"] * (weights - drifted).abs().sum(axis=1))).sum()


def check_signal_targets(relatives):
    unhinted = rg.portfolio(relatives, input="relatives", **OPTIONS)
    uniform = np.log(unhinted.baselines["uniform"]["wealth"])
    for correlation in (0, 0.1, 0.2):
        signals = [generate_signal(relatives, correlation, seed) for seed in range(1, 6)]
        results = [rg.portfolio(relatives, input="relatives", hint=s, **OPTIONS) for s in signals]
        own = np.mean([result.log_wealth for result in results])
        top_five = np.mean([compute_top_five_log_wealth(relatives, s) for s in signals])
        if correlation:
            assert own - uniform >= 0.8 * (top_five - uniform) > 0
        else:
            assert min(result.log_wealth for result in results) >= unhinted.log_wealth - 0.05


def test_auto_earns_most_of_the_top_five_rule_and_ignores_noise():
    check_signal_targets(RELATIVES)


@pytest.mark.parametrize("name", ["djia", "sp500"])
def test_signal_targets_on_real_markets(data, name):
    check_signal_targets(pd.read_csv(data / f"portfolio/{name}_relatives.csv"))


SIGNAL = generate_signal(RELATIVES, 0.2, 1)


def test_scores_at_any_scale_and_price_forecasts_give_the_same_result():
    expected = rg.portfolio(PRICES, hint=SIGNAL, **OPTIONS)
    ic = SIGNAL.corrwith(RELATIVES, axis=1).mean()
    assert expected.information_coefficients == {"hint": pytest.approx(ic)}
    for hint in (1e-9 * SIGNAL, 1e6 * SIGNAL + 7, SIGNAL.melt(ignore_index=False)):
        result = rg.portfolio(PRICES, hint=hint, **OPTIONS)
        assert result.log_wealth == pytest.approx(expected.log_wealth)
    for hint in (PRICES.shift() * (1 + SIGNAL), SIGNAL.rank(axis=1)):
        result = rg.portfolio(PRICES, hint=hint, **OPTIONS)
        assert result.log_wealth == pytest.approx(expected.log_wealth, rel=0.1)


def test_ambiguous_hint_units_need_the_option():
    with pytest.raises(rg.InputError, match="--hint-units"):
        rg.portfolio(PRICES, hint=70 + SIGNAL)
    result = rg.portfolio(PRICES, hint=70 + SIGNAL, hint_units="scores")
    assert result.log_wealth == pytest.approx(rg.portfolio(PRICES, hint=SIGNAL).log_wealth)


def test_skilled_hint_wins_among_several():
    hints = [generate_signal(RELATIVES, 0, 2), SIGNAL, generate_signal(RELATIVES, 0, 3)]
    result = rg.portfolio(PRICES, hint=hints, **OPTIONS)
    assert list(result.information_coefficients.values()) == pytest.approx([0, 0.2, 0], abs=0.03)
    assert result.log_wealth > 0.9 * rg.portfolio(PRICES, hint=SIGNAL, **OPTIONS).log_wealth


@pytest.mark.parametrize("lag", [1, 3])
def test_hint_lag_equals_shifted_hints_also_day_by_day(lag, tmp_path):
    prices, state = PRICES[:30], tmp_path / "state"
    dated_when_made = SIGNAL.reindex(PRICES.index).shift(-lag)[:30]
    expected = rg.portfolio(prices, "eg", step=9, hint=dated_when_made.shift(lag))
    whole = rg.portfolio(prices, "eg", step=9, hint=dated_when_made, hint_lag=lag)
    assert (get_weights(whole) == get_weights(expected)).all()
    for row in range(30):
        rows, hint = prices[row : row + 1], dated_when_made[row : row + 1]
        result = rg.portfolio(rows, "eg", step=9, hint=hint, hint_lag=lag, state=state)
    assert (result.wealth, result.next) == (whole.wealth, whole.next)


def test_look_ahead_is_reported():
    assert "look-ahead" in " ".join(rg.portfolio(PRICES, hint=PRICES / PRICES.shift(5)).notes)
    assert "look-ahead" not in " ".join(rg.portfolio(PRICES, hint=SIGNAL).notes)
