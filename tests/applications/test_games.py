import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

import regretless as rg

PAYOFFS = np.random.default_rng(0).uniform(-1, 1, (12, 9))


def solve_game_lp(payoffs):
    m, n = payoffs.shape
    below, ones = np.column_stack([-payoffs.T, np.ones(n)]), [[1] * m + [0]]
    bounds = [(0, None)] * m + [(None, None)]
    return -linprog(-np.eye(m + 1)[m], below, np.zeros(n), ones, [1], bounds).fun


def fit_log_slope(result):
    late = result.rounds >= 1000
    return np.polyfit(np.log(result.rounds[late]), np.log(result.gaps[late]), 1)[0]


@pytest.mark.parametrize("seed", range(8))
def test_value_matches_linear_programming(seed):
    rng = np.random.default_rng(seed)
    payoffs = (rng.normal(size=rng.integers(1, 30, 2)) + 5) * 10.0 ** rng.integers(-3, 6)
    result, tolerance = rg.solve_game(payoffs), 1e-10 * np.abs(payoffs).max()
    assert result.lower - tolerance <= solve_game_lp(payoffs) <= result.upper + tolerance
    assert result.lower - tolerance <= result.value <= result.upper + tolerance
    assert result.gap == pytest.approx(
        max(payoffs @ result.y) - min(result.x @ payoffs), abs=tolerance
    )
    bound = np.ptp(payoffs) / 2 * (1.5 * np.log(payoffs.size) + 1) / result.rounds
    assert (result.gaps <= bound + tolerance).all()


def test_optimism_improves_the_convergence_rate():
    fast, slow = (rg.solve_game(PAYOFFS, rounds=100_000, optimistic=o) for o in (True, False))
    assert fit_log_slope(fast) == pytest.approx(-1, abs=0.15)
    assert fit_log_slope(slow) == pytest.approx(-0.5, abs=0.15)


@pytest.mark.parametrize(
    ("payoffs", "x", "value"),
    [
        ([[0, -1, 1], [1, 0, -1], [-1, 1, 0]], [1 / 3] * 3, 0),
        ([[3, -1], [-2, 1]], [3 / 7, 4 / 7], 1 / 7),
        ([[2, 3], [0, 1]], [1, 0], 2),
        ([[4, 4]], [1], 4),
    ],
)
def test_known_equilibria(payoffs, x, value):
    result = rg.solve_game(payoffs)
    assert_allclose([*result.x, result.value], [*x, value], atol=1e-3)


def test_solver_stops_at_tolerance_and_resumes(tmp_path):
    partial_result = rg.solve_game(PAYOFFS, tolerance=0.01)
    assert partial_result.gap <= 0.01 < partial_result.gaps[-2]
    partial_result.players.save(tmp_path / "state")
    rest = rg.solve_game(
        PAYOFFS, rounds=2000 - partial_result.rounds[-1], players=rg.load(tmp_path / "state")
    )
    assert_array_equal(rest.x, rg.solve_game(PAYOFFS, rounds=2000).x)


def test_any_two_learners_can_play(interpreted):
    players = rg.OptimisticFTRL(rg.Simplex(12)), rg.AdaHedge(rg.Simplex(9))
    result = rg.solve_game(PAYOFFS, rounds=300, players=players)
    assert result.lower <= solve_game_lp(PAYOFFS) <= result.upper < result.lower + 0.1


def test_saddle_point_matches_optimality_conditions(interpreted):
    a, b = PAYOFFS[:3, :2], np.array([0.3, -0.2, 0.1])

    def function(x, y):
        return x @ x / 2 + x @ a @ y - b @ x - y @ y / 2, x + a @ y - b, a.T @ x - y

    x = np.linalg.solve(np.eye(3) + a @ a.T, b)
    result = rg.solve_saddle(function, rg.Ball(3), rg.Box([-1, -1], 1), rounds=1000)
    assert_allclose([*result.x, *result.y], [*x, *(a.T @ x)], atol=0.01)
    assert result.lower <= function(x, a.T @ x)[0] <= result.upper < result.lower + 0.02


@pytest.mark.parametrize(
    ("solve", "cause"),
    [
        (lambda: rg.solve_game([[1, np.nan]]), "finite"),
        (lambda: rg.solve_game([1, 2]), "2 axes"),
        (lambda: rg.solve_game([[1]], rounds=0), "rounds"),
        (lambda: rg.solve_game(PAYOFFS, players=[rg.OGD(rg.Simplex(9))] * 2), "dimensions"),
        (lambda: rg.solve_game(PAYOFFS, players=[1, 2]), "two learners"),
        (lambda: rg.solve_saddle(np.dot, rg.Reals(1), rg.Ball(1)), "bounded"),
        (lambda: rg.solve_saddle(np.dot, rg.Ball(1), rg.Ball(1)), "its gradients"),
    ],
)
def test_invalid_games_are_rejected(solve, cause, interpreted):
    with pytest.raises(rg.InputError, match=cause):
        solve()
