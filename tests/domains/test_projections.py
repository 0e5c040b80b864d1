import itertools

import cvxpy as cp
import numpy as np
import pytest
from domains.oracles import DIM, SETS, solve_with_cvxpy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

import regretless as rg
from regretless.domains.base import _project
from regretless.jit import call

DOMAINS = {name: create() for name, (create, _) in SETS.items()}
BOUNDED = [name for name, domain in DOMAINS.items() if domain.bounded]


def project_with_cvxpy(point, constraints):
    return solve_with_cvxpy(lambda x: cp.sum_squares(x - point), constraints, len(point))[0]


@pytest.mark.parametrize("name", sorted(set(SETS) - {"ball"}))
def test_projection_agrees_with_cvxpy(name):
    rng = np.random.default_rng(1)
    for size in (0.1, 0.5, 1, 1, 3, 30):
        point = size * rng.normal(size=DIM)
        assert_allclose(
            DOMAINS[name].project(point), project_with_cvxpy(point, SETS[name][1]), 0, 1e-8
        )


@pytest.mark.parametrize(
    ("domain", "point", "expected"),
    [
        (rg.Simplex(3), [0, 0.5, 1], [0, 0.25, 0.75]),
        (rg.Simplex(4), [0.4, 0.3, -0.4, 0.5], [1 / 3, 7 / 30, 0, 13 / 30]),
        (rg.Simplex(1), [-7], [1]),
        (rg.Ball(2, 5), [6, 8], [3, 4]),
        (rg.Ball(2), [3e200, 4e200], [0.6, 0.8]),
        (rg.L1Ball(2), [-1e200, 3], [-1, 0]),
        (rg.CappedSimplex(3, 0.5), [1e20, 0.1, 0], [0.5, 0.3, 0.2]),
        (rg.CappedSimplex(3, 0.4), [-1e60, -1e60, 0], [0.3, 0.3, 0.4]),
        (rg.CappedSimplex(10, 0.1), np.arange(10), np.full(10, 0.1)),
    ],
)
def test_known_projections(domain, point, expected):
    assert_allclose(domain.project(point), expected, atol=1e-14)


@pytest.mark.parametrize("name", SETS)
@given(
    points=arrays(float, (2, DIM), elements=st.floats(-4, 4) | st.sampled_from([0.0, 0.3, 1.0])),
    power=st.sampled_from([-9, 0, 0, 3, 12, 70]),
)
def test_projection_satisfies_the_variational_inequality(name, points, power):
    domain, point = DOMAINS[name], points[0] * 10.0**power
    feasible, other = domain.project(point), domain.project(points[1])
    assert domain.contains(feasible)
    size = max(np.abs(point).max(), 1) * max(np.abs(feasible).max(), 1)
    assert (point - feasible) @ (other - feasible) <= 1e-7 * size


@pytest.mark.parametrize("seed", range(12))
def test_degenerate_polytopes_agree_with_cvxpy(seed):
    # Small integers make repeated rows, and vertices where too many constraints meet.
    rng = np.random.default_rng(seed)
    dim = rng.integers(2, 12)
    rows, feasible = rng.integers(-1, 2, (3 * dim, dim)), rng.integers(0, 2, dim)
    limits, equations = rows @ feasible + rng.integers(0, 2, 3 * dim), rows[: seed % 3]
    domain = rg.Polytope(rows, limits, equal=(equations, equations @ feasible), lower=-1, upper=1)

    def constraints(x):
        return [
            rows @ x <= limits,
            cp.abs(x) <= 1,
            *(row @ x == row @ feasible for row in equations),
        ]

    for point in (3 * rng.normal(size=dim), rng.integers(-3, 4, dim)):
        assert_allclose(domain.project(point), project_with_cvxpy(point, constraints), 0, 1e-8)


@pytest.mark.parametrize("name", ["l1", "caps", "product", "groups", "polytope"])
def test_projection_keeps_no_state(name):
    domain, points = SETS[name][0](), np.random.default_rng(2).normal(size=(20, DIM))
    expected = [domain.project(point) for point in points]
    for point in points:
        call(_project, domain, point)
    assert_array_equal(points, expected)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_polytope_is_scale_invariant(unit):
    rows, point = np.array([[1, 1], [-1, 0], [0, -1]]), np.array([2.0, 0.5])
    domain = rg.Polytope(rows, [unit, 0, 0])
    assert_allclose(domain.project(unit * point) / unit, [1, 0], atol=1e-12)
    assert domain.diameter == pytest.approx(unit * 2**0.5)
    with pytest.raises(rg.InputError, match="empty"):
        rg.Polytope(rows, [-unit, 0, 0])


@pytest.mark.parametrize("name", BOUNDED)
def test_extreme_points_and_diameter(name):
    domain, directions = DOMAINS[name], np.random.default_rng(3).normal(size=(4, DIM))
    assert domain.contains(domain.center)
    for direction in directions:
        point = domain.extreme(direction)
        best = -solve_with_cvxpy(lambda x, d=direction: -d @ x, SETS[name][1])[1]
        assert domain.contains(point)
        assert direction @ point == pytest.approx(best, abs=1e-7)
        assert np.linalg.norm(point - domain.extreme(-direction)) <= domain.diameter + 1e-12


@pytest.mark.parametrize(("dim", "cap"), [(5, 0.3), (4, 0.3), (4, 0.25), (3, 0.7), (3, 2), (1, 1)])
def test_diameter_under_equal_caps_is_attained(dim, cap):
    domain = rg.CappedSimplex(dim, cap)
    vertices = np.array([domain.extreme(np.array(p)) for p in itertools.permutations(range(dim))])
    assert domain.diameter == pytest.approx(np.linalg.norm(vertices - vertices[0], axis=1).max())


def test_capped_simplex_centre_is_most_uniform():
    assert_allclose(rg.CappedSimplex(3, [0.1, 1, 0.5]).center, [0.1, 0.45, 0.45])
    assert_allclose(DOMAINS["caps"].center, DOMAINS["caps"].project(np.zeros(DIM)))


@pytest.mark.parametrize("name", SETS)
def test_conic_form_describes_the_same_set(name):
    matrix, bound, cones = DOMAINS[name].conic()

    def constraints(x):
        extra = matrix.shape[1] - DIM
        slack = (
            bound - matrix @ (cp.hstack([x, cp.Variable(extra)]) if extra else x) if cones else 0
        )
        ends = np.cumsum([size for _, size in cones])
        for (cone, size), end in zip(cones, ends):
            s = slack[end - size : end]
            if cone == "second-order":
                yield cp.SOC(s[0], s[1:])
            else:
                yield s == 0 if cone == "zero" else s >= 0

    point = 2 * np.random.default_rng(4).normal(size=DIM)
    assert_allclose(
        project_with_cvxpy(point, lambda x: [*constraints(x)]),
        DOMAINS[name].project(point),
        0,
        1e-5,
    )


@pytest.mark.parametrize("name", ["l1", "caps", "affine", "product", "groups"])
def test_learner_stays_feasible_and_resumes(name, tmp_path, interpreted):
    losses = rg.losses.Quadratic(np.random.default_rng(5).normal(size=(8, DIM)))
    uninterrupted, resumed = (rg.OGD(DOMAINS[name], step=0.5) for _ in range(2))
    actions = rg.run(uninterrupted, losses).actions
    rg.run(resumed, losses[:4])
    resumed.save(tmp_path / "state")
    assert_array_equal(rg.run(rg.load(tmp_path / "state"), losses[4:]).actions, actions[4:])
    assert all(map(DOMAINS[name].contains, actions))


@pytest.mark.parametrize(
    ("create", "cause"),
    [
        (lambda: rg.Ball(0), "dim"),
        (lambda: rg.L1Ball(2, -1), "radius"),
        (lambda: rg.Box([0, 2], [1, 1]), "empty: column 1"),
        (lambda: rg.Box([0, np.nan], 1), "column 1"),
        (lambda: rg.CappedSimplex(4, 0.2), "empty.*0.8"),
        (lambda: rg.CappedSimplex(2, [2, -1]), "at least 0"),
        (lambda: rg.CappedSimplex(3, [1, 1]), "length 2"),
        (lambda: rg.Affine([[1, 1], [2, 2]], [1, 3]), "empty"),
        (lambda: rg.Affine([[0, 0]], [1]), "empty"),
        (lambda: rg.Affine([[1, 1]], [1, 3]), "a row for each"),
        (lambda: rg.Polytope([[1], [-1]], [0, -1e-6]), "empty"),
        (lambda: rg.Polytope([[1, 1]], [0.9], equal=([[1, 1]], [1])), "empty"),
        (lambda: rg.Polytope([[1, np.nan]], [1]), "finite"),
        (lambda: rg.Polytope([[1, 1]], [1], lower=[0, 0, 0]), "lower has length 3"),
        (lambda: rg.Polytope([[1, 1]], [1], equal=([[1]], [1])), "columns"),
        (lambda: rg.Polytope([[1, 1]]), "limits"),
        (lambda: rg.Product(), "at least one"),
        (lambda: rg.Product(rg.Ball(2), 3), "Expected a domain"),
        (lambda: rg.Ball(2).project([1, np.inf]), "column 1"),
        (lambda: rg.Ball(2).project([1, 2, 3]), "length 3"),
        (lambda: rg.OGD(rg.L1Ball(2), start=[1, 1]), "outside L1Ball"),
        (lambda: rg.OptMD(rg.CappedSimplex(3, 0.5), geometry="entropy"), "needs a Simplex"),
    ],
)
def test_invalid_input_names_its_cause(create, cause):
    with pytest.raises(rg.InputError, match=cause):
        create()
