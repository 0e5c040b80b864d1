import cvxpy as cp
import numpy as np
import pytest
from domains.oracles import solve_with_cvxpy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.special import softmax

import regretless as rg

# Two parallel edges, a dead end, and an edge from a node that the source does not reach.
EDGES = [tuple(edge) for edge in ["ct", "sa", "sb", "ab", "ab", "ac", "bc", "bt", "st", "ax", "yb"]]
COSTS = np.random.default_rng(0).uniform(size=(60, len(EDGES))) + np.linspace(0, 1, len(EDGES))


def enumerate_paths(node="s"):
    if node == "t":
        return [np.zeros(len(EDGES))]
    leaving = [(i, head) for i, (tail, head) in enumerate(EDGES) if tail == node]
    return [np.eye(len(EDGES))[i] + rest for i, head in leaving for rest in enumerate_paths(head)]


PATHS = np.array(enumerate_paths())


def create_grid_edges(n):
    cells = np.arange(n * n).reshape(n, n)
    pairs = (cells[:, :-1], cells[:, 1:]), (cells[:-1], cells[1:])
    return np.vstack([np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs])


@pytest.mark.parametrize("rate", [0.7, 1e4])
def test_router_equals_hedge_over_all_paths(rate):
    hints = COSTS + np.random.default_rng(1).normal(0, 0.3, COSTS.shape)
    actions = rg.run(rg.Router(EDGES, "s", "t", rate=rate), COSTS, hints).actions
    expected = softmax(-rate * (COSTS.cumsum(axis=0) - COSTS + hints) @ PATHS.T, axis=1) @ PATHS
    assert_allclose(actions, expected, atol=1e-9)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_default_router_equals_adahedge_at_any_scale(unit):
    totals, gaps, expected = np.zeros(len(PATHS)), 0.0, []
    for costs in COSTS @ PATHS.T:
        rate = np.log(len(PATHS)) / gaps if gaps else 1e12
        expected.append(weights := softmax(-rate * totals))
        min_cost = costs.min()
        gaps += (
            weights @ costs - min_cost + np.log(weights @ np.exp(rate * (min_cost - costs))) / rate
        )
        totals += costs
    routing = rg.route(EDGES, unit * COSTS, source="s", target="t")
    assert_allclose(routing.result.actions, expected @ PATHS, atol=1e-9)
    assert routing.best_cost == pytest.approx(unit * totals.min())
    assert routing.regret == pytest.approx(routing.result.regret())
    assert routing.regret <= routing.result.certificate().bound == pytest.approx(2 * unit * gaps)


@pytest.mark.parametrize("rate", [None, 0.01, 1.0, 100.0])
@given(seed=st.integers(0, 10**6))
def test_certificate_bounds_the_regret(rate, seed):
    rng = np.random.default_rng(seed)
    costs, hints = rng.standard_t(2, (2, rng.integers(1, 30), len(EDGES)))
    result = rg.run(rg.Router(EDGES, "s", "t", rate=rate), costs, costs * (seed % 2) + hints / 10)
    certificate = result.certificate(PATHS[np.argmin(PATHS @ costs.sum(axis=0))])
    assert certificate.applies
    assert certificate.regret <= certificate.bound


def test_hints_reduce_regret_and_select_the_next_path():
    next_costs = np.array([edge not in [("s", "b"), ("b", "t")] for edge in EDGES]) * 1e3
    plain, hinted = (
        rg.route(EDGES, COSTS, hints, source="s", target="t")
        for hints in (None, np.vstack([COSTS, next_costs]))
    )
    assert hinted.regret <= 1e-9 < plain.regret
    assert hinted.next_path == ["s", "b", "t"]


def test_ten_thousand_edges():
    edges, rng = create_grid_edges(72), np.random.default_rng(2)
    costs = rng.uniform(size=len(edges)) + rng.uniform(size=(100, len(edges)))
    routing = rg.route(edges, costs)
    graph = csr_array((costs.sum(axis=0), edges.T.astype(np.int32)), shape=(72**2, 72**2))
    assert len(edges) > 10_000
    assert routing.best_cost == pytest.approx(dijkstra(graph, indices=0)[-1])
    assert routing.learner.domain.contains(routing.result.actions[-1])
    assert routing.result.losses[-10:].mean() < 1.1 * routing.best_cost / 100


def test_sampled_edge_frequencies_match_the_flow():
    paths, rng = rg.Paths(EDGES, "s", "t"), np.random.default_rng(3)
    flow = rng.dirichlet(np.ones(len(PATHS))) @ PATHS
    sampled_edges = np.concatenate([paths.sample(flow, rng) for _ in range(1500)])
    assert_allclose(np.bincount(sampled_edges, minlength=len(EDGES)) / 1500, flow, atol=0.04)
    assert paths.find_likeliest_path(0.9 * PATHS[-1] + 0.1 * flow) == [EDGES.index(("s", "t"))]


@pytest.mark.parametrize("size", [0.1, 1, 30])
@pytest.mark.parametrize(
    "graph", [(EDGES, "s", "t"), (create_grid_edges(6),)], ids=["small", "grid"]
)
def test_projection_on_paths_agrees_with_cvxpy(graph, size):
    paths = rg.Paths(*graph)
    matrix, bound, cones = paths.conic()
    point, equal = size * np.random.default_rng(4).normal(size=paths.dim), cones[0][1]
    expected, _ = solve_with_cvxpy(
        lambda x: cp.sum_squares(x - point),
        lambda x: [matrix[:equal] @ x == bound[:equal], matrix[equal:] @ x <= bound[equal:]],
        paths.dim,
    )
    assert_allclose(paths.project(point), expected, 0, 1e-8)


def test_paths_are_the_vertices():
    paths, point = rg.Paths(EDGES, "s", "t"), np.linspace(-1, 1, len(EDGES))
    assert_allclose(paths.center, PATHS.mean(axis=0))
    assert ((PATHS - paths.project(point)) @ (point - paths.project(point))).max() < 1e-12
    assert_allclose(paths.project(1e30 * point) @ point, (PATHS @ point).max(), atol=1e-6)
    assert np.linalg.norm(PATHS[:, None] - PATHS, axis=2).max() <= paths.diameter


def test_saved_router_resumes(tmp_path):
    uninterrupted = rg.route(EDGES, COSTS, source="s", target="t")
    rg.route(EDGES, COSTS[:25], source="s", target="t").learner.save(tmp_path / "state")
    rest = rg.route(rg.load(tmp_path / "state"), COSTS[25:])
    assert_array_equal(rest.result.actions, uninterrupted.result.actions[25:])
    assert rest.next_path == uninterrupted.next_path == rest.learner.path()


def test_other_learners_can_route(interpreted):
    routing = rg.route(rg.OGD(rg.Paths(EDGES, "s", "t")), COSTS)
    assert routing.regret < 0.2 * (COSTS.sum(axis=0) @ PATHS.mean(axis=0) - routing.best_cost)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([(0, 1), (1, 2), (2, 1)],), "cycle 1 -> 2 -> 1"),
        ((EDGES,), "Give source="),
        ((EDGES, "s", "T"), "Did you mean 't'"),
        ((EDGES, "t", "s"), "No path"),
        (([(0, 1, 2.5)],), "pairs"),
        (([],), "no edges"),
    ],
)
def test_invalid_graphs_are_rejected(arguments, cause):
    with pytest.raises(rg.InputError, match=cause):
        rg.Router(*arguments)


def test_invalid_costs_are_rejected():
    with pytest.raises(rg.InputError, match="3 columns, but there are 1 edges"):
        rg.route([(0, 1)], np.ones((2, 3)))
    with pytest.raises(rg.InputError, match=r"Round 1 .* NaN"):
        rg.route([(0, 1)], [[1.0], [np.nan]])
