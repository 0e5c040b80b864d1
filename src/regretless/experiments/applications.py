"""Constraints, composite losses, games and routing: the sources' remaining applications."""

import numpy as np

import regretless as rg
from regretless.arrays import Array
from regretless.experiments.findings import (
    Claim,
    Findings,
    Panel,
    ParallelMap,
    experiment,
    format_means,
    stack_by_label,
)
from regretless.experiments.trials import claim_certificate


@experiment("constraints", "Portfolios under caps and group limits")
def run_constraints_experiment(map_cases: ParallelMap) -> Findings:
    """OGD with step 0.5 trades the first 12 stocks of NYSE(O) for 2,000 days: with at most
    15% in each, and then also with at most 30% in the first six together. Regret is against the
    best constant weights within the same limits.
    """
    market, sector = rg.losses.LogWealth(rg.samples.nyse_relatives()[:2000, :12]), np.arange(12) < 6
    domains = {
        "caps": rg.CappedSimplex(12, 0.15),
        "caps and group": rg.Polytope(
            [sector], [0.3], equal=(np.ones(12), [1]), lower=0, upper=0.15
        ),
    }
    results = {label: rg.run(rg.OGD(domain, 0.5), market) for label, domain in domains.items()}
    weights = {label: np.asarray(result.actions) for label, result in results.items()}
    holdings = {label: rows @ sector for label, rows in weights.items()}
    excess = max(
        holdings["caps and group"].max() - 0.3, *(rows.max() - 0.15 for rows in weights.values())
    )
    days, curves = np.arange(1, 2001), {label: r.regret_curve() for label, r in results.items()}
    claims = [
        Claim(
            "No limit is ever exceeded.",
            f"The largest excess is {excess:.1e}.",
            excess < 1e-12,
            "proved",
        ),
        *(claim_certificate(f"Under {label}, regret", result) for label, result in results.items()),
    ]
    weight_panel = Panel("The first six stocks", days, holdings, "day", "weight")
    return Findings([Panel("Regret", days, curves, "day"), weight_panel], claims)


def run_with_turnover_cost(cost: float, fee: float = 0.005) -> tuple[Array, Array]:
    """Return the turnover and the wealth, net of fees, of a learner with this turnover term."""
    learner, holdings = rg.OGD(rg.Simplex(12), 0.5), np.full(12, 1 / 12)
    traded, growth = [], []
    for relatives in rg.samples.nyse_relatives()[:2000, :12]:
        term = rg.losses.Turnover(cost, holdings)
        weights = learner.predict(term)
        learner.update(rg.losses.LogWealth(relatives) + term)
        traded.append(np.abs(weights - holdings).sum())
        growth.append((1 - fee * traded[-1]) * (relatives @ weights))
        holdings = relatives * weights / (relatives @ weights)
    return np.cumsum(traded), np.cumprod(growth)


@experiment("composite", "Composite losses: L1 and turnover")
def run_composite_experiment(map_cases: ParallelMap) -> Findings:
    """Left: 3 of 20 noisy channels carry a signal, and an L1 term takes proximal steps (OptMD)
    or subgradients (optimistic FTRL). Right: OGD with step 0.5 trades 12 stocks of
    NYSE(O) at a fee of 0.5%, with and without a turnover term of that size.
    """
    rng, ball = np.random.default_rng(0), rg.Ball(20, 5.0)
    observations = np.array([3, -2, 1] + [0] * 17) + rng.normal(0, 0.1, (5000, 20))
    losses = rg.losses.Quadratic(observations) + rg.losses.L1(0.3)
    learners = {"proximal steps": rg.OptMD(ball), "subgradients": rg.OptimisticFTRL(ball)}
    results = {label: rg.run(learner, losses) for label, learner in learners.items()}
    zeros = {
        k: (np.asarray(r.actions) == 0).reshape(50, -1).mean(axis=1) * 20
        for k, r in results.items()
    }
    final_zeros = {label: counts[-1] for label, counts in zeros.items()}
    trades = dict(zip(("without the term", "with it"), map(run_with_turnover_cost, (0.0, 0.005))))
    traded, wealth = ({label: pair[i] for label, pair in trades.items()} for i in (0, 1))
    claims = [
        Claim(
            "Proximal steps give exact zeros, and subgradients none.",
            f"Zeros in the last 100 rounds: {format_means(final_zeros, '.1f')}",
            zeros["proximal steps"][-1] > 16 > zeros["subgradients"][-1] == 0,
        ),
        claim_certificate("With the L1 term, OptMD's regret", results["proximal steps"]),
        Claim(
            "A turnover term trades less and keeps more wealth.",
            f"Turnover: {format_means({k: v[-1] for k, v in traded.items()})}. "
            f"Wealth: {format_means({k: v[-1] for k, v in wealth.items()})}",
            traded["with it"][-1] < traded["without the term"][-1]
            and wealth["with it"][-1] > wealth["without the term"][-1],
        ),
    ]
    days = np.arange(1, 2001)
    panels = [
        Panel("L1", 100 * np.arange(1, 51), zeros, ylabel="exact zeros of 20"),
        Panel("Turnover", days, traded, "day", "traded so far"),
        Panel("Wealth after fees", days, wealth, "day", "wealth"),
    ]
    return Findings(panels, claims)


def solve_random_game(seed: int) -> dict[str, Array]:
    """Return the duality gaps on one random game, the proved bound, and the value's error."""
    from scipy.optimize import linprog

    payoffs = np.random.default_rng(seed).uniform(-1, 1, (20, 20))
    optimistic, standard = (
        rg.solve_game(payoffs, rounds=50_000, optimistic=on) for on in (True, False)
    )
    # With positive payoffs, the value is one over the least sum of x with payoffs' x >= 1.
    value = 1 / linprog(np.ones(20), -(payoffs.T + 2), -np.ones(20)).fun - 2
    bound = (1.5 * np.log(400) + 1) / optimistic.rounds
    gaps = {"optimistic": optimistic.gaps, "plain": standard.gaps, "bound for optimistic": bound}
    return gaps | {"rounds": optimistic.rounds, "error": np.abs(optimistic.value - value)}


@experiment("games", "Zero-sum games")
def run_games_experiment(map_cases: ParallelMap) -> Findings:
    """Two exponentiated-gradient learners play a 20 by 20 game with uniform payoffs in [-1, 1],
    with and without the last gradient as a hint. 10 games of 50,000 rounds.
    """
    gaps = stack_by_label(map_cases(solve_random_game, range(10)))
    rounds, errors = gaps.pop("rounds")[0], gaps.pop("error")
    late = rounds >= 1000
    slopes = {
        label: np.polyfit(np.log(rounds[late]), np.log(gaps[label].mean(axis=0)[late]), 1)[0]
        for label in ("optimistic", "plain")
    }
    ratio = np.max(gaps["optimistic"] / gaps["bound for optimistic"])
    claims = [
        Claim(
            "With optimism the gap is at most (1.5 log(m n) + 1) / T.",
            f"It reaches {ratio:.2f} of that.",
            ratio <= 1,
            "proved",
        ),
        Claim(
            "The gap falls as 1/T with optimism, and as 1/sqrt(T) without.",
            f"Slopes from round 1,000 on: {format_means(slopes, '.2f')}",
            np.allclose(list(slopes.values()), [-1, -0.5], atol=0.1),
        ),
        Claim(
            "The value agrees with SciPy's linear programming to within the gap.",
            f"The largest error is {errors.max():.1e}.",
            (errors <= gaps["optimistic"][:, -1]).all(),
            "proved",
        ),
    ]
    return Findings([Panel("Duality gap", rounds, gaps, ylabel="gap", log="xy")], claims)


@experiment("routing", "Routing through 10,224 edges")
def run_routing_experiment(map_cases: ParallelMap) -> Findings:
    """A router crosses a 72 by 72 grid, which has about 10^41 paths, for 300 rounds. Each edge's
    cost is its own mean plus a daily part, both uniform on [0, 1]. Forecasts are the true costs
    plus Gaussian noise. Regret is against the best fixed path.
    """
    cells, rng = np.arange(72 * 72).reshape(72, 72), np.random.default_rng(0)
    paths = rg.Paths(
        [*zip(cells[:, :-1].flat, cells[:, 1:].flat), *zip(cells[:-1].flat, cells[1:].flat)]
    )
    costs = rng.uniform(size=paths.dim) + rng.uniform(size=(300, paths.dim))
    noise, best = rng.normal(size=costs.shape), paths.extreme(-costs.sum(axis=0))
    forecasts = {
        "no forecast": None,
        "noise 0.5": costs + 0.5 * noise,
        "noise 0.1": costs + 0.1 * noise,
    }
    results = {
        label: rg.run(rg.Router(paths), costs, hints, keep_actions=False)
        for label, hints in forecasts.items()
    }
    curves = {label: result.regret_curve(best) for label, result in results.items()}
    final_regrets = {label: curve[-1] for label, curve in curves.items()}
    claims = [
        claim_certificate("Without forecasts, regret", results["no forecast"], best),
        Claim(
            "Accurate forecasts lower the regret.",
            format_means(final_regrets),
            final_regrets["noise 0.1"] < final_regrets["no forecast"],
        ),
    ]
    return Findings([Panel("Routing", np.arange(1, 301), curves)], claims)
