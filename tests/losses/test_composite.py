import cvxpy as cp
import numpy as np
import pytest
from domains.oracles import DIM, SETS, solve_with_cvxpy
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import regretless as rg
from regretless.losses import L1, ElasticNet, Linear, LogWealth, Quadratic, Squared, Turnover
from regretless.state import clone

pytestmark = pytest.mark.usefixtures("interpreted")


def create_sparse_regression(rounds):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(rounds, DIM))
    return Squared(features, features @ [1, -1, 0, 0, 0, 0] + 0.01 * rng.normal(size=rounds))


def trace_run(learner, losses, hints=None):
    replay = rg.run(learner, losses, hints).replay
    replica = clone(replay.start)
    replica.enable_tracing()
    return replica.trace(replay.play(replica, column_count=replica.ticket_size).ticket_columns)


@pytest.mark.parametrize("kind", ["elastic", "turnover"])
@pytest.mark.parametrize("name", SETS)
def test_step_is_proximal_or_subgradient(name, kind):
    rng, domain = np.random.default_rng(1), SETS[name][0]()
    start, holdings = (domain.project(rng.normal(size=DIM) / 3) for _ in range(2))
    gradient = rng.normal(size=DIM)
    loss = Linear(gradient) + (
        ElasticNet(0.6, 0.8) if kind == "elastic" else Turnover(0.6, holdings)
    )
    trace = trace_run(rg.OGD(domain, 0.5, start=start), loss, loss)

    def objective(x):
        term = 0.6 * cp.norm1(x - holdings * (kind == "turnover"))
        ridge = 0.4 * cp.sum_squares(x) * (kind == "elastic")
        return gradient @ x + term + ridge + cp.sum_squares(x - start)

    inexact = {"affine", "polytope", "cone"}
    inexact |= {"ball", "l1", "product", "groups"} if kind == "turnover" else set()
    assert trace["proximal"][0] == (name not in inexact)
    if name in inexact:
        expected = domain.project(start - 0.5 * loss(start)[1])
    else:
        expected = solve_with_cvxpy(objective, SETS[name][1])[0]
        assert_allclose(trace["after"][0], expected, 0, 1e-5 if name == "ball" else 1e-8)
    assert_allclose(trace["actions"][0], expected, 0, 1e-5 if name == "ball" else 1e-8)


@pytest.mark.parametrize("cost", [0.01, 0.3, 1.0, 500.0])
def test_entropic_turnover_step_is_exact(cost):
    rng = np.random.default_rng(2)
    start, holdings, gradient = *rng.dirichlet(np.ones(DIM), 2), rng.normal(size=DIM)
    holdings = rg.Simplex(DIM).project(2 * holdings)
    loss = Linear(gradient) + Turnover(cost, holdings)
    learner = rg.ExponentiatedGradient(rg.Simplex(DIM), 1.0, start=start)
    action = rg.run(learner, loss, loss).actions[0]
    expected, _ = solve_with_cvxpy(
        lambda x: gradient @ x + cost * cp.norm1(x - holdings) + cp.sum(cp.rel_entr(x, start)),
        SETS["simplex"][1],
    )
    assert_allclose(action, expected, 0, 1e-5)
    assert_allclose(learner.predict(), action, 0, 1e-14)


@pytest.mark.parametrize(
    "hints", [None, rg.hints.Perfect(), rg.hints.Previous(), rg.hints.RunningMean(), "smooth"]
)
def test_l1_gives_exact_zeros_with_any_hint(hints):
    smooth = create_sparse_regression(1200)
    learner = rg.OGD(rg.Reals(DIM), 0.01)
    late_actions = rg.run(
        learner, smooth + L1(0.2), smooth if hints == "smooth" else hints
    ).actions[600:]
    assert np.mean(late_actions[:, 2:] == 0) > 0.4
    assert_allclose(
        late_actions.mean(axis=0), [0.8, -0.8, 0, 0, 0, 0], atol=0.05
    )  # The lasso's answer.


def test_perfect_hint_has_zero_error():
    smooth = create_sparse_regression(20)
    for hints in (smooth, smooth + L1(0.2)):
        trace = trace_run(rg.OptMD(rg.Ball(DIM), 20), smooth + L1(0.2), hints)
        assert_allclose(trace["errors"], 0, atol=1e-25)
        assert_allclose(trace["mispredicted"][1:], 0, atol=1e-15)


@pytest.mark.parametrize("seed", range(24))
def test_composite_bound_holds_in_every_round(seed):
    rng, entropic = np.random.default_rng(seed), seed % 3 == 0
    domain = rg.Simplex(DIM) if entropic else SETS[["box", "capped"][seed % 3 - 1]][0]()
    points = np.array([domain.project(v) for v in rng.normal(size=(25, DIM))])
    smooth = Quadratic(rng.normal(size=(25, DIM)))
    terms = L1(0.7), Turnover(0.5, points), Turnover(2.0, points[::-1]), ElasticNet(0.2, 0.0)
    losses = smooth + terms[seed % 2]
    hints = (None, smooth, rg.hints.Previous(), smooth + terms[rng.integers(4)])[seed // 6]
    trace = trace_run(rg.OptMD(domain, 1.0), losses, hints)

    def divergence(u, ys):
        if entropic:
            return np.sum(u * np.log(u / softmax(ys, axis=1)), axis=1)
        return 0.5 * np.sum((u - ys) ** 2, axis=1)

    u = (points[0] + domain.center) / 2
    progress = (divergence(u, trace["before"]) - divergence(u, trace["after"])) / trace["steps"]
    bound = progress + trace["steps"] * trace["errors"] + trace["mispredicted"]
    assert trace["proximal"].all()
    assert (losses.values(trace["actions"]) - losses.values(u) <= bound + 1e-12).all()


def test_single_rounds_and_resuming_match_a_batch(tmp_path):
    losses = create_sparse_regression(10) + ElasticNet(0.3, 0.1)
    hints = np.random.default_rng(3).normal(size=(10, DIM))
    expected = rg.run(rg.OptMD(rg.Ball(DIM), 5), losses, hints).actions
    learner = rg.OptMD(rg.Ball(DIM), 5)
    for loss, hint, action in zip(losses, hints, expected):
        assert_array_equal(learner.predict(hint), action)
        learner.update(loss)
        learner.save(tmp_path / "state")
        learner = rg.load(tmp_path / "state")


@pytest.mark.parametrize("domain", [rg.Ball(2), rg.Ball(2, 1000), rg.Reals(2)], ids=repr)
def test_auto_converges_on_a_non_smooth_loss(domain):
    losses = Quadratic(np.tile([0.8, 0.1], (150, 1))) + L1(0.3)
    assert_allclose(rg.run(rg.Auto(domain), losses).actions[-1], [0.5, 0], atol=0.005)


@pytest.mark.parametrize(("name", "options"), [("OptimisticFTRL", ()), ("Ader", (100, 5))])
def test_other_learners_reach_the_minimiser_by_subgradients(name, options):
    losses = Quadratic(np.tile([0.8, 0.1], (150, 1))) + L1(0.3)
    actions = rg.run(getattr(rg, name)(rg.Ball(2), *options), losses).actions
    assert_allclose(actions[-50:].mean(axis=0), [0.5, 0], atol=0.06)


@pytest.mark.parametrize("geometry", ["entropy", "euclidean"])
def test_turnover_penalty_reduces_turnover_and_fees(geometry):
    relatives, fee = np.exp(np.random.default_rng(4).normal(0, 0.01, (250, 4))), 0.01

    def simulate_trading(cost):
        learner = rg.OMD(rg.Simplex(4), 0.5, geometry=geometry)
        holdings, wealth, turnover = np.full(4, 0.25), 1.0, 0.0
        for r in relatives:
            term = Turnover(cost, holdings)
            x = learner.predict(term)
            learner.update(LogWealth(r) + term)
            turnover += np.abs(x - holdings).sum()
            wealth *= (1 - fee * np.abs(x - holdings).sum()) * (r @ x)
            holdings = r * x / (r @ x)
        return turnover, wealth

    (plain_turnover, plain_wealth), (penalised_turnover, penalised_wealth) = (
        simulate_trading(0.0),
        simulate_trading(fee),
    )
    assert penalised_turnover < 0.7 * plain_turnover
    assert penalised_wealth > plain_wealth


def test_split_separates_the_term_from_the_rest():
    smooth, x = create_sparse_regression(5), np.linspace(-1, 1, DIM)
    rest, term = (2 * (L1(0.5) + smooth) + smooth).split()
    assert_allclose(rest.values(x), 3 * smooth.values(x))
    assert_allclose(term.values(x), np.abs(x).sum())
    assert smooth.split() == (smooth, None)


@pytest.mark.parametrize(
    ("create", "cause"),
    [
        (lambda: L1(-1), "at least 0"),
        (lambda: ElasticNet(1, np.nan), "finite"),
        (lambda: np.ones((3, 2)) + L1(1), "added to a stream"),
        (lambda: rg.run(rg.OGD(rg.Ball(2)), L1(1)), "added to a stream"),
        (lambda: Turnover(-0.1, [1, 0]), "at least 0"),
        (lambda: Turnover([0.1, 0.1], np.ones((3, 2))), "2 costs for 3 rounds"),
        (lambda: rg.run(rg.OGD(rg.Ball(2)), Turnover(0.1, [0, np.nan])), "column 1 of holdings"),
    ],
)
def test_invalid_terms_are_rejected(create, cause):
    with pytest.raises(rg.InputError, match=cause):
        create()
