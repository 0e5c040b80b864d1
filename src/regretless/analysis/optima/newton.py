"""Newton's method, whose subproblems keep the constraints and the non-smooth terms exact."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from regretless.analysis.optima.search import SUFFICIENT_GAP, TARGET_GAP, Search
from regretless.analysis.optima.sets import compute_row_norms
from regretless.arrays import Array
from regretless.domains import Reals

if TYPE_CHECKING:
    from regretless.analysis.optima.conic import ConicProgram, CuttingPlane
    from regretless.analysis.optima.terms import PiecewiseLinearTerm


def minimise(search: Search, budget: float | None = None) -> None:
    """Minimise over points, or over the paths no longer than `budget`."""
    terms, huber_damping, ridge, stalled_count = search.terms, 1.0, 0.0, 0
    cutting_planes: list[CuttingPlane] = []
    if terms.is_black_box:
        ridge = np.abs(search.gradient).max() / search.units.min()
    for _ in range(60):
        x, value, gap = search.points, search.value, search.gap
        gradient = terms.compute_smooth_gradient(x)
        hessians = terms.compute_hessians(x, huber_damping) + ridge * np.eye(x.shape[1])
        target: Array | None
        if type(search.domain) is Reals and not terms.piecewise_terms and budget is None:
            search.update_lower_bound(x, value, gradient)
            target = x + _solve_unconstrained_step(hessians[0], gradient[0])
        elif (
            target := _solve_constrained_step(search, gradient, hessians, cutting_planes, budget)
        ) is None:
            return
        if search.has_gap_below(SUFFICIENT_GAP / 10):
            return
        step_fraction = 1.0
        while (
            search.evaluate_candidate(x + step_fraction * (target - x))[0]
            > value + TARGET_GAP * search.scale
        ):
            if (step_fraction := step_fraction / 4) < 1e-9:
                return
        huber_damping = (
            max(huber_damping / 10, 1e-9) if step_fraction == 1 else min(huber_damping * 10, 1.0)
        )
        if terms.is_black_box and (move := search.points - x).any():
            secant_curvature = np.vdot(search.gradient - gradient, move) / np.vdot(move, move)
            ridge = max(float(secant_curvature), ridge / 10)
        stalled_count += search.value > value - TARGET_GAP * search.scale and search.gap >= gap / 2
        if stalled_count == 3 or search.has_gap_below(SUFFICIENT_GAP / 10):
            return


def _solve_unconstrained_step(hessian: Array, gradient: Array) -> Array:
    """Solve H step = -gradient, with the columns rescaled so that their units do not matter."""
    units = np.sqrt(np.diag(hessian))
    units[units == 0] = 1.0
    hessian, gradient = hessian / np.outer(units, units), gradient / units
    with suppress(np.linalg.LinAlgError):
        # Only a matrix that is nearly singular needs the much slower SVD.
        if np.linalg.cholesky(hessian).diagonal().min() > 1e-3:
            return -np.linalg.solve(hessian, gradient) / units
    return -np.linalg.lstsq(hessian, gradient, None)[0] / units


def _solve_constrained_step(
    search: Search,
    gradient: Array,
    hessians: Array,
    cutting_planes: list[CuttingPlane],
    budget: float | None,
) -> Array | None:
    """Solve the constrained model. Its multipliers give an affine minorant of the true loss."""
    from regretless.analysis.optima.conic import ConicProgram

    x = search.points
    program = ConicProgram(search, gradient, hessians, cutting_planes)
    piecewise_terms = [] if search.terms.is_black_box else search.terms.piecewise_terms
    epigraphs = [_Epigraph(term, x) for term in piecewise_terms]
    row_slices = [epigraph.add_to_program(program) for epigraph in epigraphs]
    budget_rows = None if budget is None else _add_length_constraint(program, budget)
    if (solution := program.solve()) is None:
        return None
    target, multipliers = solution
    if budget is not None and (length := compute_row_norms(np.diff(target, axis=0)).sum()) > budget:
        target += (1 - budget / length) * (target.mean(axis=0) - target)

    value = search.terms.evaluate(target)[0]
    if value == np.inf:
        return target
    slope = search.terms.compute_smooth_gradient(target).copy()
    for epigraph, row_slice in zip(epigraphs, row_slices):
        offset, subgradient = epigraph.compute_minorant(multipliers[row_slice], target - x)
        value, slope = value - offset, slope + subgradient
    if budget is not None:
        duals = -multipliers[budget_rows].reshape(len(x) - 1, -1)[:, 1:]
        value += np.vdot(duals, np.diff(target, axis=0)) - budget * compute_row_norms(duals).max()
        slope[1:] += duals
        slope[:-1] -= duals
    search.evaluate_candidate(target)
    search.update_lower_bound(target, value, slope)
    return target


class _Epigraph:
    """A term as low r + (high - low) max(r, 0), where r is a sparse linear function of the move."""

    def __init__(self, term: PiecewiseLinearTerm, points: Array) -> None:
        from scipy import sparse

        from regretless.analysis.optima.conic import create_block_diagonal

        residuals = term.compute_residuals(points)
        low, high = (np.broadcast_to(side, residuals.shape) for side in (term.low, term.high))
        if term.rows is not None:
            is_fixed_point = len(points) == 1
            self.matrix = (
                sparse.csr_array(term.rows)
                if is_fixed_point
                else create_block_diagonal(term.rows[:, None])
            )
        else:
            if len(points) == 1 and (residuals == residuals[0]).all():  # One penalty, repeated.
                residuals, low, high = residuals[0], low.sum(axis=0), high.sum(axis=0)
            copies = np.ones((residuals.size // points.size, 1))
            self.matrix = sparse.kron(copies, sparse.eye_array(points.size), format="csr")
        self.residuals, self.low, self.high = residuals.ravel(), low.ravel(), high.ravel()

    def add_to_program(self, program: ConicProgram) -> slice:
        from scipy import sparse

        size = self.matrix.shape[1]
        program.cost = program.cost.copy()
        program.cost[:size] += self.matrix.T @ self.low
        units = abs(self.matrix) @ program.units[:size] + np.abs(self.residuals)
        first = program.add_variables(self.high - self.low, np.where(units > 0, units, 1.0))
        excess = -sparse.eye_array(len(units))
        program.add_constraints({first: excess}, np.zeros(len(units)))
        return program.add_constraints({0: self.matrix, first: excess}, -self.residuals)

    def compute_minorant(self, multipliers: Array, move: Array) -> tuple[float, Array]:
        """Return the term's value minus the multipliers' minorant after `move`, and its slope."""
        slopes = np.clip(self.low + multipliers, self.low, self.high)
        residuals = self.residuals + self.matrix @ move.ravel()
        offset = np.maximum((self.low - slopes) * residuals, (self.high - slopes) * residuals).sum()
        return float(offset), (self.matrix.T @ slopes).reshape(move.shape)


def _add_length_constraint(program: ConicProgram, budget: float) -> slice:
    """Bound the path's length: a variable bounds each move, and their sum is at most `budget`."""
    from scipy import sparse

    from regretless.analysis.optima.conic import SECOND_ORDER

    count, dim = program.origin.shape
    move_count = count - 1
    first = program.add_variables(np.zeros(move_count), program.search.units.max())
    program.add_constraints({first: np.ones((1, move_count))}, np.array([budget]))
    differences = sparse.eye_array(move_count, count) - sparse.eye_array(move_count, count, k=1)
    blocks = {
        0: sparse.kron(differences, sparse.eye_array(dim + 1, dim, k=-1)),
        first: -sparse.kron(sparse.eye_array(move_count), sparse.eye_array(dim + 1, 1)),
    }
    bounds = np.column_stack([np.zeros(move_count), np.diff(program.origin, axis=0)])
    return program.add_constraints(blocks, bounds.ravel(), [(SECOND_ORDER, dim + 1)] * move_count)
