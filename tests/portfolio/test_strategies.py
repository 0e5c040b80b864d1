import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markets import generate_prices, get_weights

import regretless as rg
from regretless.jobs.portfolio.config import METHODS
from regretless.models.portfolio.reversion import write_l1_median

NYSE = rg.samples.nyse_relatives()
FILES = {"nyse_o": "nyse_o_relatives.csv.gz", "sp500": "sp500_relatives.csv"}
FILES["djia"] = "djia_relatives.csv"
REFERENCES = {"hold": "Market", "uniform": "UCRP", "eg": "EG", "ons": "ONS", "pamr": "PAMR"}
REFERENCES |= {"olmar": "OLMAR", "universal": "UP", "cwmr": "CWMR", "rmr": "RMR", "corn": "CORN"}
REFERENCES |= {"anticor": "Anticor", "anticor-1": "Anticor-1"}
# Anticor and CORN break ties, which NYSE(O)'s rounded prices make frequent.
TOLERANCES = {"universal": 0.03, "anticor": 0.02, "anticor-1": 1e-3, "corn": 2e-3}
TOLERANCES |= {"cwmr": 2e-6, "rmr": 2e-6}


def run_portfolio(relatives, method="auto", **options):
    return rg.portfolio(relatives, method, input="relatives", **options)


@pytest.mark.slow
@pytest.mark.parametrize("method", REFERENCES)
def test_wealth_matches_the_published_toolbox(data, method):
    table = pd.read_csv(data / "portfolio/reference_wealth.csv")
    rows = table[table.strategy == REFERENCES[method]]
    assert len(rows) >= 2
    for row in rows.itertuples():
        wealth = run_portfolio(data / "portfolio" / FILES[row.dataset], method).wealth
        assert wealth == pytest.approx(row.wealth, rel=TOLERANCES.get(method, 1e-7))


@pytest.mark.parametrize(
    ("options", "wealth"),
    [
        ({"hint": "perfect"}, 28.731),
        ({"hint": "previous"}, 27.013),
        ({"hint": "previous", "plain": True}, 27.016),
        ({"hint": NYSE, "smoothness": 3}, 38.185),
    ],
)
def test_optmd_gives_the_figures_of_the_thesis(options, wealth):
    assert run_portfolio(NYSE, "optmd", **options).wealth == pytest.approx(wealth, abs=5e-4)


def test_regret_is_against_the_best_rebalanced_portfolio():
    result = run_portfolio(rg.samples.nyse(), "uniform")
    assert result.wealth == pytest.approx(27.075, abs=5e-4)
    assert result.best_wealth == pytest.approx(250.597, abs=5e-4)
    assert result.regret == pytest.approx(2.2252, abs=5e-5)
    assert set(result.best_weights) == {"comme", "espey", "iroqu", "kinar", "meico"}


@pytest.mark.parametrize(("rounds", "n"), [(40, 6), (2, 150)])
def test_ons_solves_the_papers_projection(rounds, n):
    relatives = np.exp(np.random.default_rng(1).normal(0, 0.4, (rounds, n)))
    result = run_portfolio(relatives, "ons")
    gradients = relatives / (get_weights(result) * relatives).sum(axis=1, keepdims=True)
    matrix, x = np.eye(n) + gradients.T @ gradients, cp.Variable(n, nonneg=True)
    free = np.linalg.solve(matrix, 2 * gradients.sum(axis=0)) / 8
    cp.Problem(cp.Minimize(cp.quad_form(x - free, matrix)), [cp.sum(x) == 1]).solve("CLARABEL")
    assert list(result.next.values()) == pytest.approx(x.value, abs=1e-5)
    assert min(result.next.values()) == 0


def test_universal_approaches_covers_integral():
    relatives = np.tile([[1, 2], [1, 0.5]], (10, 1))
    shares = (np.arange(10_000) + 0.5) / 10_000
    integral = np.prod(1 + np.outer(relatives[:, 1] - 1, shares), axis=0).mean()
    assert run_portfolio(relatives, "universal").wealth == pytest.approx(integral, rel=0.01)


def test_soft_bayes_is_the_librarys_learner():
    result = rg.run(rg.SoftBayes(rg.Simplex(36)), rg.losses.LogWealth(NYSE[:200]))
    assert get_weights(run_portfolio(NYSE[:200], "soft-bayes")) == pytest.approx(
        result.actions, abs=1e-14
    )


@pytest.mark.parametrize("method", METHODS)
def test_flat_identical_and_single_assets_keep_equal_weights(method):
    flat = rg.portfolio({"a": [5] * 9, "b": [7] * 9, "c": [3] * 9}, method)
    identical = rg.portfolio(generate_prices(names="a").assign(b=lambda frame: frame.a), method)
    tolerance = 0.01 if method == "universal" else 1e-12
    assert flat.wealth == pytest.approx(1) and flat.sharpe is None
    assert get_weights(flat) == pytest.approx(1 / 3, abs=tolerance)
    assert get_weights(identical) == pytest.approx(0.5, abs=tolerance)
    assert get_weights(rg.portfolio(generate_prices(names="a"), method)) == pytest.approx(1)


@pytest.mark.parametrize("method", METHODS)
def test_decisions_depend_on_earlier_rows_and_hints_only(method):
    table, hints = generate_prices(), generate_prices(seed=1)
    before = get_weights(rg.portfolio(table, method, hint=hints, fee=0.001))
    table.iloc[30:] *= [2, 0.5, np.nan]
    hints.iloc[31:] *= [0.5, 2, 1]
    after = get_weights(rg.portfolio(table, method, hint=hints, fee=0.001, accept_moves=True))
    assert (before[:30] == after[:30]).all()


@pytest.mark.parametrize("method", METHODS)
def test_spikes_leave_the_weights_feasible(method):
    relatives = NYSE[:300, :5].copy()
    relatives[[50, 51, 120], [0, 0, 3]] = 1e11, 1e-11, 1e-9
    weights = get_weights(run_portfolio(relatives, method, fee=0.002))
    assert weights.min() >= 0 and weights.sum(axis=1) == pytest.approx(1)


def test_auto_uses_good_hints_and_ignores_bad_ones():
    best_each_day, unhinted = np.log(NYSE.max(axis=1)).sum(), run_portfolio(NYSE).wealth
    assert run_portfolio(NYSE, hint="perfect").log_wealth > 0.95 * best_each_day
    assert run_portfolio(NYSE, hint=1 / NYSE).log_wealth > 0.9 * best_each_day
    random = run_portfolio(NYSE, hint="random")
    assert random.wealth > 0.98 * unhinted
    assert random.wealth_without_hints == unhinted


@pytest.mark.parametrize("fee", [0, 0.001])
def test_auto_keeps_95_percent_of_equal_weight_on_real_markets(data, fee):
    directory = data / "portfolio"
    results = [run_portfolio(directory / name, fee=fee) for name in FILES.values()]
    for source in (directory / "pypfopt_prices_late_listing.csv.gz", [*directory.glob("yahoo*/*")]):
        results.append(rg.portfolio(source, fee=fee))
    assert all(o.wealth >= 0.95 * o.baselines["uniform"]["wealth"] for o in results)


@given(st.integers(0, 999), st.integers(2, 8), st.floats(0.01, 0.5), st.sampled_from([0, 0.001]))
def test_mixture_keeps_its_bounds_on_any_market(seed, assets, volatility, fee):
    rng = np.random.default_rng(seed)
    noise, trends = rng.normal(0, volatility, (301, assets)), rng.normal(0, volatility / 5, assets)
    relatives = np.exp(noise[1:] + rng.uniform(-0.3, 0.3) * noise[:-1] + trends)
    result = run_portfolio(relatives, fee=fee, hint="random", floor=0.955)
    assert result.wealth >= 0.955 * result.baselines["uniform"]["wealth"]
    assert result.wealth >= 0.005 * result.baselines["hold"]["wealth"]
    assert result.wealth >= 0.95 * result.wealth_without_hints


def test_auto_follows_hints_that_become_accurate_late():
    rng = np.random.default_rng(0)
    relatives = np.exp(rng.normal(0, 0.02, (200_000, 4)))
    relatives[50_000:60_000] = 1
    hints = np.exp(rng.normal(0, 0.02, relatives.shape))
    hints[-5000:] = relatives[-5000:]
    weights = get_weights(run_portfolio(relatives, hint=hints, fee=0.001))[-1000:]
    assert (weights.argmax(axis=1) == relatives[-1000:].argmax(axis=1)).mean() > 0.9


@pytest.mark.parametrize("method", ["olmar", "ons", "eg"])
def test_turnover_penalty_reduces_turnover_and_fees(method):
    free, penalised = (
        run_portfolio(NYSE, method, fee=0.005, turnover_penalty=p) for p in (0, 0.02)
    )
    assert penalised.turnover < free.turnover and penalised.wealth > free.wealth


def test_limits_constrain_the_method_and_the_best_rebalanced_portfolio():
    table = generate_prices(80, "abcde")
    groups = ["a,b=0.3", "E>=0.25"]
    result = rg.portfolio(table, "olmar", max_weight=0.4, groups=groups)
    weights = np.vstack([get_weights(result), list(result.next.values())])
    assert weights.min() >= 0 and weights.sum(axis=1) == pytest.approx(1)
    assert (weights.max(), weights[:, :2].sum(axis=1).max(), weights[:, 4].min()) == pytest.approx(
        (0.4, 0.3, 0.25)
    )
    x, relatives = cp.Variable(5, nonneg=True), (table / table.shift()).to_numpy()[1:]
    limits = [cp.sum(x) == 1, x <= 0.4, x[0] + x[1] <= 0.3, x[4] >= 0.25]
    best = cp.Problem(cp.Maximize(cp.sum(cp.log(relatives @ x))), limits).solve("CLARABEL")
    assert np.log(result.best_wealth) == pytest.approx(best, abs=1e-5)


def test_cash_makes_tight_limits_feasible():
    with pytest.raises(rg.InputError, match="--cash"):
        rg.portfolio(generate_prices(), "olmar", max_weight=0.2)
    result = rg.portfolio(generate_prices(), "olmar", max_weight=0.2, cash=True)
    assert get_weights(result)[:, :3].max() == pytest.approx(0.2)
    assert result.table["cash"].min() > 0.4 - 1e-12


def test_corn_holds_the_log_optimal_portfolio_of_the_similar_rows():
    relatives = np.exp(np.random.default_rng(2).normal(0, 0.5, (60, 5)))
    is_similar = np.corrcoef(relatives)[-1, :-1] >= 0.1
    x = cp.Variable(5, nonneg=True)
    growth = cp.sum(cp.log(relatives[1:][is_similar] @ x))
    cp.Problem(cp.Maximize(growth), [cp.sum(x) == 1]).solve("CLARABEL")
    weights = list(run_portfolio(relatives, "corn", window=1).next.values())
    assert weights == pytest.approx(x.value, abs=1e-4)
    assert np.count_nonzero(weights) > 1


def test_anticor_moves_weight_from_the_winner_to_its_lagged_correlate():
    # In windows of two rows, a rises then falls before b does, and a has grown more since.
    table = {"a": [1.1, 0.9, 1.1, 1.2], "b": [1.1, 0.9, 1.0, 0.9]}
    # The claims of a are 1 + 1 on b, which includes the bonus for a's autocorrelation of -1.
    assert run_portfolio(table, "anticor-1", window=2).next == pytest.approx({"a": 0, "b": 1})


def test_l1_median_minimises_the_sum_of_distances():
    points, median, x = NYSE[:5], np.zeros(36), cp.Variable(36)
    write_l1_median(points, median, np.zeros(36))
    cp.Problem(cp.Minimize(sum(cp.norm(x - point) for point in points))).solve("CLARABEL")
    assert median == pytest.approx(x.value, abs=1e-5)


@given(
    st.integers(0, 999),
    st.sampled_from([0.3, 0.9, 1.0]),
    st.sampled_from([0, 0.001, 0.2]),
    st.sampled_from([1, 3]),
    st.booleans(),
)
def test_floor_holds_after_every_row_net_of_fees(seed, floor, fee, rebalance, cash):
    rng = np.random.default_rng(seed)
    # PAMR buys the last loser, and here the same asset keeps falling.
    relatives = np.exp(rng.normal(0, 0.3, (40, 3)) - [3 * rng.random(), 0, 0])
    relatives[:10, 2] = np.nan
    options = {"floor": floor, "fee": fee, "rebalance": rebalance, "cash": cash}
    columns = run_portfolio(relatives, ["pamr", "uniform"], **options).columns
    assert (columns["wealth"] >= floor * (1 - 1e-12) * columns["wealth of uniform"]).all()


def test_default_floor_holds_when_a_trusted_hint_turns_adversarial():
    relatives = np.exp(np.random.default_rng(0).normal(0, 0.02, (60, 4)))
    hints = relatives.copy()
    relatives[50:], hints[50:] = [1e-6, 1, 1, 1], [1.05, 1, 1, 1]
    result = run_portfolio(relatives, ["auto", "uniform"], hint=hints, fee=0.001)
    ratios = result.columns["wealth"] / result.columns["wealth of uniform"]
    assert 0.05 * (1 - 1e-12) <= ratios.min() < 0.06
