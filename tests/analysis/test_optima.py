"""Optima in hindsight, against CVXPY and against enumeration."""

import subprocess
import sys
from itertools import combinations, pairwise

import cvxpy as cp
import numpy as np
import pytest

import regretless as rg
from regretless import losses
from regretless.analysis import best_path, best_point, minimisers

pytestmark = pytest.mark.usefixtures("interpreted")

ROUNDS, DIM = 14, 3
rng = np.random.default_rng(0)
A, Y = rng.normal(size=(ROUNDS, DIM)), rng.normal(size=ROUNDS) + 1
SIGNS, R = np.sign(rng.normal(size=ROUNDS)), rng.uniform(0.6, 1.6, (ROUNDS, DIM))


def express_margins(rows, path):
    return cp.sum(cp.multiply(rows, path), axis=1)


def express_squares(path):
    return cp.sum_squares(express_margins(A, path) - Y) / 2


def express_pinball(error):
    return cp.sum(cp.maximum(0.2 * error, -0.8 * error))


LOSSES = {
    "linear": (losses.Linear(A), lambda u: cp.sum(express_margins(A, u))),
    "quadratic": (losses.Quadratic(A + 1), lambda u: cp.sum_squares(u - A - 1) / 2),
    "squared": (losses.Squared(A, Y), express_squares),
    "huber": (
        losses.Huber(A, Y, 0.3),
        lambda u: cp.sum(cp.huber(express_margins(A, u) - Y, 0.3)) / 2,
    ),
    "absolute": (losses.Absolute(A, Y), lambda u: cp.norm1(express_margins(A, u) - Y)),
    "percentage": (losses.Percentage(A, Y), lambda u: cp.norm1((express_margins(A, u) - Y) / Y)),
    "pinball": (losses.Pinball(A, Y, 0.8), lambda u: express_pinball(express_margins(A, u) - Y)),
    "logistic": (
        losses.Logistic(A, SIGNS),
        lambda u: cp.sum(cp.logistic(-express_margins(A * SIGNS[:, None], u))),
    ),
    "hinge": (
        losses.Hinge(A, SIGNS > 0),
        lambda u: cp.sum(cp.pos(1 - express_margins(A * SIGNS[:, None], u))),
    ),
    "wealth": (losses.LogWealth(R), lambda u: -cp.sum(cp.log(express_margins(R, u)))),
    "elastic": (
        2 * losses.Squared(A, Y) + losses.ElasticNet(0.3, 0.1),
        lambda u: 2 * express_squares(u) + 0.3 * cp.sum(cp.abs(u)) + 0.05 * cp.sum_squares(u),
    ),
    "turnover": (
        losses.Linear(A) + losses.Turnover(2.0, R / 3),
        lambda u: cp.sum(express_margins(A, u)) + 2 * cp.sum(cp.abs(u - R / 3)),
    ),
}


class Disc(rg.Domain):
    """A user's set, known only by its projection."""

    def __init__(self):
        super().__init__(np.full(DIM, 0.5), 0.6)

    def project_into(self, x):
        x[:] = 0.5 + (x - 0.5) * (0.3 / max(0.3, np.sqrt(np.sum((x - 0.5) ** 2))))


DOMAINS = {
    "ball": (rg.Ball(DIM, 0.5), lambda x: [cp.norm(x) <= 0.5]),
    "box": (rg.Box([0.1, 0, 0], [1, 0.2, 3]), lambda x: [x >= [0.1, 0, 0], x <= [1, 0.2, 3]]),
    "simplex": (rg.Simplex(DIM), lambda x: [x >= 0, cp.sum(x) == 1]),
    "capped": (rg.CappedSimplex(DIM, 0.5), lambda x: [x >= 0, x <= 0.5, cp.sum(x) == 1]),
    "l1": (rg.L1Ball(DIM, 0.5), lambda x: [cp.norm1(x) <= 0.5]),
    "polytope": (
        rg.Polytope([[1, 2, 1]], [1.5], lower=0.1),
        lambda x: [x @ [1, 2, 1] <= 1.5, x >= 0.1],
    ),
    "product": (
        rg.Product(rg.Simplex(2), rg.L1Ball(1, 0.2)),
        lambda x: [x[:2] >= 0, cp.sum(x[:2]) == 1, cp.abs(x[2]) <= 0.2],
    ),
    "own": (Disc(), lambda x: [cp.norm(x - 0.5) <= 0.3]),
    "reals": (rg.Reals(DIM), lambda x: []),
    "affine": (rg.Affine([[1, 1, 1]], [1]), lambda x: [cp.sum(x) == 1]),
    "orthant": (rg.Box(np.zeros(DIM), np.inf), lambda x: [x >= 0]),
}


def solve_problem(objective, constraints):
    return cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)


def assert_matches(optimum, expected, stream, domain, gap=1e-6):
    assert optimum.loss == pytest.approx(expected, abs=2e-6)
    assert optimum.loss == pytest.approx(stream.values(optimum.point).sum(), abs=1e-10)
    assert optimum.loss - optimum.gap <= expected + 1e-6
    assert optimum.gap < gap
    assert all(domain.contains(x) for x in np.atleast_2d(optimum.point))


@pytest.mark.parametrize("domain_name", DOMAINS)
@pytest.mark.parametrize("loss", LOSSES)
def test_best_point_agrees_with_cvxpy(loss, domain_name):
    (stream, total), (domain, limits) = LOSSES[loss], DOMAINS[domain_name]
    if loss == "wealth" and not domain.bounded:
        if domain_name != "affine":
            with pytest.raises(rg.InputError, match="without limit"):
                best_point(stream, domain)
        return
    x = cp.Variable(DIM)
    expected = solve_problem(total(cp.vstack([x] * ROUNDS)), limits(x))
    if expected == -np.inf:
        with pytest.raises(rg.InputError, match="without limit"):
            best_point(stream, domain)
    else:
        assert_matches(best_point(stream, domain), expected, stream, domain)


@pytest.mark.parametrize("domain_name", ["ball", "simplex", "own", "reals"])
@pytest.mark.parametrize("loss", ["squared", "logistic", "absolute", "elastic"])
def test_functions_find_what_their_streams_do(loss, domain_name):
    stream, domain = LOSSES[loss][0], DOMAINS[domain_name][0]
    functions = losses.Functions([loss.__call__ for loss in stream], DIM)
    assert_matches(best_point(functions, domain), best_point(stream, domain).loss, stream, domain)


@pytest.mark.parametrize("cls", [losses.Squared, losses.Absolute, losses.Huber, losses.Logistic])
def test_the_units_of_a_feature_do_not_matter(cls):
    targets, units = SIGNS if cls is losses.Logistic else Y, np.array([1e9, 1.0, 1e-9])
    plain, scaled = (best_point(cls(rows, targets), rg.Reals(DIM)) for rows in (A, A * units))
    assert scaled.loss == pytest.approx(plain.loss, rel=1e-8)
    assert scaled.point * units == pytest.approx(plain.point, abs=1e-5)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
@pytest.mark.parametrize("loss", ["squared", "pinball", "wealth", "turnover"])
def test_the_units_of_the_loss_do_not_matter(loss, factor):
    stream, domain = LOSSES[loss][0], rg.Simplex(DIM)
    optimum = best_point(factor * stream, domain)
    assert optimum.loss / factor == pytest.approx(best_point(stream, domain).loss, rel=1e-8)
    assert optimum.gap / factor < 1e-6


def test_an_infimum_that_is_not_attained_is_approached():
    optimum = best_point(losses.Logistic(A, np.sign(A[:, 0])), rg.Reals(DIM))
    assert 0 < optimum.loss < 1e-7


def test_bad_losses_are_rejected_with_the_cause():
    with pytest.raises(rg.InputError, match=r"round 1.*column 0.*NaN"):
        best_point(losses.Quadratic([[0.0], [np.nan]]), rg.Ball(1))
    with pytest.raises(rg.InputError, match="not convex"):
        best_point(-1 * losses.Quadratic(A), rg.Ball(DIM))
    with pytest.raises(rg.InputError, match="without limit"):
        best_point([lambda x: (x[0], [1.0])], rg.Reals(1))


@pytest.mark.parametrize("domain_name", ["ball", "simplex"])
@pytest.mark.parametrize("loss", LOSSES)
def test_paths_agree_with_cvxpy(loss, domain_name):
    (stream, total), (domain, limits) = LOSSES[loss], DOMAINS[domain_name]
    u = cp.Variable((ROUNDS, DIM))
    inside = [limit for t in range(ROUNDS) for limit in limits(u[t])]
    assert_matches(minimisers(stream, domain), solve_problem(total(u), inside), stream, domain)
    short = cp.sum(cp.norm(u[1:] - u[:-1], axis=1)) <= 1.5
    optimum = best_path(stream, domain, length=1.5)
    assert_matches(optimum, solve_problem(total(u), [*inside, short]), stream, domain, gap=1e-4)
    assert np.linalg.norm(np.diff(optimum.point, axis=0), axis=1).sum() <= 1.5 + 1e-9


@pytest.mark.parametrize(
    ("loss", "domain_name"),
    [("linear", "simplex"), ("linear", "box"), ("quadratic", "ball"), ("squared", "ball")],
)
def test_switches_and_intervals_agree_with_enumeration(loss, domain_name):
    stream, domain = LOSSES[loss][0][:8], DOMAINS[domain_name][0]
    least = {(a, b): best_point(stream[a:b], domain).loss for a, b in combinations(range(9), 2)}
    cuts = combinations(range(1, 8), 2)
    expected = min(sum(least[stretch] for stretch in pairwise((0, *cut, 8))) for cut in cuts)
    optimum = best_path(stream, domain, switches=2)
    assert_matches(optimum, expected, stream, domain)
    assert np.diff(optimum.point, axis=0).any(axis=1).sum() <= 2

    result = rg.run(rg.OGD(domain, 0.3), stream)
    regrets = {(a, b): result.losses[a:b].sum() - loss for (a, b), loss in least.items()}
    for longest in (None, 2, 3):
        allowed = {(a, b): r for (a, b), r in regrets.items() if b - a <= (longest or 8)}
        worst = result.worst_interval(longest)
        assert (worst.start, worst.stop) == max(allowed, key=allowed.get)
        assert worst.exact and worst.regret == pytest.approx(max(allowed.values()))


def test_the_worst_interval_on_a_line():
    slopes = np.random.default_rng(1).normal(size=300)
    result = rg.run(rg.OGD(rg.Box(-1, 2)), slopes)
    paid, sums = (np.append(0, values.cumsum()) for values in (result.losses, slopes))
    between = sums - sums[:, None]
    regrets = np.triu(paid - paid[:, None] - np.minimum(-between, 2 * between))
    assert result.worst_interval().regret == pytest.approx(regrets.max())


def test_a_wide_market_is_solved_from_gradients_alone():
    relatives = np.exp(np.random.default_rng(0).normal(0, 0.01, (20, 2500)))
    optimum = best_point(losses.LogWealth(relatives), rg.Simplex(2500))
    # At the optimum, no asset grows faster than the portfolio on average.
    assert (
        relatives.T @ (1 / (relatives @ optimum.point))
    ).max() < 20 + 1e-8 and optimum.gap < 1e-8


def test_a_budget_is_required():
    with pytest.raises(rg.InputError, match="one budget"):
        best_path(losses.Linear(A), rg.Ball(DIM))


def test_the_best_portfolio_on_nyse_needs_no_conic_solver():
    code = (
        "import math, sys, regretless as rg\n"
        "best = rg.analysis.best_point(rg.losses.LogWealth(rg.samples.nyse_relatives()), "
        "rg.Simplex(36))\n"
        "print(round(math.exp(-best.loss), 3), best.gap < 1e-7, 'clarabel' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert printed.stdout.split() == ["250.597", "True", "False"], printed.stderr
