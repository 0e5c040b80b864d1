"""Conic programs over a domain, scaled and solved by Clarabel."""

import clarabel
import numpy as np
from scipy import sparse

from regretless.analysis.optima.search import Search, make_unbounded_error
from regretless.arrays import Array

#: A half-space that contains the domain: the row it applies to, its normal, and a boundary point.
type CuttingPlane = tuple[int, Array, Array]

ZERO, NONNEGATIVE, SECOND_ORDER = "zero", "nonnegative", "second-order"
_CONES = {
    ZERO: clarabel.ZeroConeT,
    NONNEGATIVE: clarabel.NonnegativeConeT,
    SECOND_ORDER: clarabel.SecondOrderConeT,
}


def create_block_diagonal(blocks: Array) -> sparse.csr_array:
    """Return a sparse matrix with a stack of equally shaped blocks down its diagonal."""
    count, height, width = blocks.shape
    block_indices = np.arange(count), np.arange(count + 1)
    return sparse.bsr_array((blocks, *block_indices), shape=(count * height, count * width)).tocsr()


class ConicProgram:
    """Minimise <cost, v> + v' H v / 2. The first variables are the move from the search's points.

    Args:
        search: Gives the domain, the points to move from, and the units of each coordinate.
        cost: Of the move, in the points' shape.
        hessians: One block for each point.
        cutting_planes: They approximate a domain without a conic form. `solve` adds to them.
    """

    def __init__(
        self, search: Search, cost: Array, hessians: Array, cutting_planes: list[CuttingPlane]
    ) -> None:
        self.search, self.origin, self.cutting_planes = search, search.points, cutting_planes
        self.hessian = create_block_diagonal(hessians)
        units = (
            np.tile(search.units, len(cost)) if search.domain.bounded else search.search_radii / 10
        )
        self.cost, self.units = cost.ravel(), units.ravel()
        self.entries: list[tuple[Array, Array, Array]] = []
        self.bounds = np.zeros(0)
        self.cones: list[tuple[str, int]] = []
        self.conic_form = search.domain.conic()
        if self.conic_form is not None:
            self._add_domain_constraints(*self.conic_form)
        elif search.domain.bounded:
            identity = sparse.eye_array(cost.size)
            width = np.full(2 * cost.size, search.domain.diameter)
            self.add_constraints({0: sparse.vstack([identity, -identity])}, width)
        self._add_cutting_planes(cutting_planes)

    def add_variables(self, cost: Array, units: Array | float) -> int:
        """Add variables of about the size `units`, and return the index of the first."""
        first = len(self.cost)
        self.cost = np.concatenate([self.cost, cost])
        self.units = np.concatenate([self.units, np.broadcast_to(units, len(cost))])
        return first

    def add_constraints(
        self,
        blocks: dict[int, Array | sparse.sparray],
        bounds: Array,
        cones: list[tuple[str, int]] | None = None,
    ) -> slice:
        """Keep bounds - A v in the cones, or non-negative. `blocks` holds A by first column.

        Return the slice of the multipliers that belongs to these rows.
        """
        first = len(self.bounds)
        for column, block in blocks.items():
            block = sparse.coo_array(block)
            block.eliminate_zeros()
            self.entries.append((block.data, block.row + first, block.col + column))
        self.bounds = np.concatenate([self.bounds, bounds])
        self.cones += [(NONNEGATIVE, len(bounds))] if cones is None else cones
        return slice(first, len(self.bounds))

    def _add_domain_constraints(
        self, matrix: Array | sparse.sparray, bounds: Array, cones: list[tuple[str, int]]
    ) -> None:
        count, dim = self.origin.shape
        matrix, identity = sparse.csc_array(matrix), sparse.eye_array(count)
        point_columns, auxiliary_columns = matrix[:, :dim], matrix[:, dim:]
        first = self.add_variables(
            np.zeros(count * auxiliary_columns.shape[1]), self.search.units.max()
        )
        blocks = {
            first: sparse.kron(identity, auxiliary_columns),
            0: sparse.kron(identity, point_columns),
        }
        self.add_constraints(
            blocks, (bounds - (point_columns @ self.origin.T).T).ravel(), list(cones) * count
        )

    def _add_cutting_planes(self, cutting_planes: list[CuttingPlane]) -> None:
        for t, normal, boundary_point in cutting_planes:
            slack = np.array([normal @ (boundary_point - self.origin[t])])
            self.add_constraints({t * len(normal): normal[None]}, slack)

    def solve(self) -> tuple[Array, Array] | None:
        """Return feasible points and the constraints' multipliers, or None if Clarabel fails."""
        for _ in range(200 if len(self.origin) == 1 else 10):
            status, move, multipliers = self._solve()
            points = self.origin + move[: self.origin.size].reshape(self.origin.shape)
            if "DualInfeasible" in status and self.conic_form is not None:
                if not (self.search.terms.margin_terms or self.search.terms.is_black_box):
                    raise make_unbounded_error()
                return None
            if not np.isfinite(points.sum() + multipliers.sum()):
                return None
            nearest = self.search.project(points)
            is_infeasible = np.abs((points - nearest) / self.search.units).max(axis=1) > 1e-9
            if self.conic_form is not None or not is_infeasible.any():
                break
            cutting_planes = [
                (int(t), points[t] - nearest[t], nearest[t]) for t in np.flatnonzero(is_infeasible)
            ]
            self.cutting_planes += cutting_planes
            self._add_cutting_planes(cutting_planes)
        return nearest, multipliers

    def _solve(self) -> tuple[str, Array, Array]:
        size = len(self.cost)
        empty = np.zeros(0), np.zeros(0, int), np.zeros(0, int)
        values, rows, columns = map(np.concatenate, zip(empty, *self.entries))
        values = values * self.units[columns]
        row_scales = self._compute_row_scales(values, rows)
        matrix = sparse.csc_array(
            (values / row_scales[rows], (rows, columns)), (len(row_scales), size)
        )
        upper = sparse.triu(self.hessian, format="coo")
        hessian_values = upper.data * self.units[upper.row] * self.units[upper.col]
        cost = self.cost * self.units
        objective_scale = (
            max(np.abs(cost).max(), np.abs(hessian_values).max(initial=0.0)) / 100 or 1.0
        )
        hessian = sparse.csc_array(
            (hessian_values / objective_scale, (upper.row, upper.col)), (size, size)
        )

        settings = clarabel.DefaultSettings()
        settings.verbose = False
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-12
        cones = [_CONES[cone_type](count) for cone_type, count in self.cones if count]
        problem = hessian, cost / objective_scale, matrix, self.bounds / row_scales, cones
        solution = clarabel.DefaultSolver(*problem, settings).solve()
        move, multipliers = np.array(solution.x) * self.units, np.array(solution.z)
        return str(solution.status), move, multipliers * objective_scale / row_scales

    def _compute_row_scales(self, values: Array, rows: Array) -> Array:
        """Return each row's divisor. The rows of a second-order cone share one number."""
        counts = np.array([count for _, count in self.cones], int)
        is_second_order = np.repeat(
            np.array([cone_type == SECOND_ORDER for cone_type, _ in self.cones], bool), counts
        )
        groups = np.where(
            is_second_order,
            np.repeat(counts.cumsum() - counts, counts),
            np.arange(len(is_second_order)),
        )
        row_scales = np.zeros(len(is_second_order))
        np.maximum.at(row_scales, groups[rows], np.abs(values))
        np.maximum.at(row_scales, groups, 1e-3 * np.abs(self.bounds))  # Distant limits.
        return np.where(row_scales[groups] > 0, row_scales[groups], 1.0)
