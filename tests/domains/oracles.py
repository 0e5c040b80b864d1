"""Each domain beside its definition in CVXPY."""

import cvxpy as cp
import numpy as np

import regretless as rg

DIM = 6
_rng = np.random.default_rng(0)
_ROWS, _EQUATIONS = _rng.normal(size=(14, DIM)), _rng.normal(size=(2, DIM))
_GROUPS = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 1, 1, 0, 0], [0, 0, 0, 0, -1, -1.0]])
_LIMITS = np.array([0.4, 0.3, -0.35])
_CAPS = np.array([0.1, 0.5, 0.2, 0.0, 0.3, 0.4])
_LOWER, _UPPER = np.array([-1, 0, 0.5, -2, 1, -3]), np.array([1, 2, 0.7, -1, 1, 3])

SETS = {
    "reals": (lambda: rg.Reals(DIM), lambda x: []),
    "ball": (lambda: rg.Ball(DIM, 1.5), lambda x: [cp.norm(x) <= 1.5]),
    "box": (lambda: rg.Box(_LOWER, _UPPER), lambda x: [x >= _LOWER, x <= _UPPER]),
    "simplex": (lambda: rg.Simplex(DIM), lambda x: [x >= 0, cp.sum(x) == 1]),
    "l1": (lambda: rg.L1Ball(DIM, 1.5), lambda x: [cp.norm1(x) <= 1.5]),
    "capped": (lambda: rg.CappedSimplex(DIM, 0.3), lambda x: [x >= 0, x <= 0.3, cp.sum(x) == 1]),
    "caps": (lambda: rg.CappedSimplex(DIM, _CAPS), lambda x: [x >= 0, x <= _CAPS, cp.sum(x) == 1]),
    "affine": (
        lambda: rg.Affine([*_EQUATIONS, _EQUATIONS.sum(axis=0)], [1, 2, 3]),
        lambda x: [_EQUATIONS @ x == [1, 2]],
    ),
    "product": (
        lambda: rg.Product(rg.L1Ball(2), rg.Simplex(2), rg.L1Ball(2, 0.5)),
        lambda x: [cp.norm1(x[:2]) <= 1, x[2:4] >= 0, cp.sum(x[2:4]) == 1, cp.norm1(x[4:]) <= 0.5],
    ),
    "groups": (
        lambda: rg.Polytope(_GROUPS, _LIMITS, equal=(np.ones(DIM), [1]), lower=0, upper=0.35),
        lambda x: [_GROUPS @ x <= _LIMITS, cp.sum(x) == 1, x >= 0, x <= 0.35],
    ),
    "polytope": (
        lambda: rg.Polytope([*_ROWS, *-_ROWS], np.ones(28)),
        lambda x: [_ROWS @ x <= 1, _ROWS @ x >= -1],
    ),
    "cone": (lambda: rg.Polytope(_ROWS[:4], np.zeros(4)), lambda x: [_ROWS[:4] @ x <= 0]),
}


def solve_with_cvxpy(objective, constraints, dim=DIM):
    """Return the minimiser and the minimum, as accurately as a solver can."""
    x = cp.Variable(dim)
    problem = cp.Problem(cp.Minimize(objective(x)), constraints(x))
    if problem.is_qp():  # Polishing solves for the active constraints, so it is exact.
        problem.solve(cp.OSQP, eps_abs=1e-10, eps_rel=1e-10, max_iter=50_000, polishing=True)
    else:
        problem.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    return x.value, problem.value
