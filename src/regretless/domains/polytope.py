"""Sets given by linear inequalities and equations, such as weights with group limits."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, to_float_array
from regretless.domains.active_set import ActiveSet
from regretless.domains.base import Domain
from regretless.domains.conic import ConicForm, create_bound_blocks, stack_constraints
from regretless.domains.constrained import normalise_constraints
from regretless.domains.sets import Box
from regretless.errors import InputError
from regretless.jit import call, noinline
from regretless.state import register
from regretless.state.fields import Boolean, Floats, Instance, Real, TupleOf
from regretless.vectors import find_max_abs, squared_distance

_EMPTY_MESSAGE = "The polytope is empty: no point satisfies all of its constraints."
# Above this dimension, finite bounds are not tightened, since each takes a linear program.
MAX_TIGHTENED_DIM = 50

type Constraints = tuple[Array, Array]


@register(
    "domains.polytope",
    inequalities=TupleOf(Floats(None, "dim"), Floats(None)).stored_in("_inequalities"),
    equations=TupleOf(Floats(None, "dim"), Floats(None)).stored_in("_equations"),
    bounds=Floats("dim", 2).stored_in("_bounds"),
    length_scale=Real().stored_in("_length_scale"),
    solver=Instance(ActiveSet, dim="dim"),
    has_l1_prox=Boolean(),
)
class Polytope(Domain):
    """The points with `matrix @ x <= limits`, `A @ x = b` and `lower <= x <= upper`.

    It may be unbounded. Its centre is the projection of the centre of its bounding box, and its
    `diameter` is an upper bound. Projection is exact, and fastest with few rows.

    Args:
        matrix: A row for each inequality, or None.
        limits: The right-hand side of each inequality.
        equal: The pair (A, b).
        lower: A lower bound for all coordinates, or one for each.
        upper: An upper bound for all coordinates, or one for each.

    >>> limited = Polytope([[1, 1, 0]], [0.5], equal=([[1, 1, 1]], [1]), lower=0)
    >>> limited.project([1.0, 0.0, 0.0]).round(12)
    array([0.5, 0. , 0.5])
    """

    def __init__(
        self,
        matrix: ArrayLike | None = None,
        limits: ArrayLike | None = None,
        *,
        equal: tuple[ArrayLike, ArrayLike] | None = None,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
    ) -> None:
        self._inequalities, self._equations = _parse_constraints(matrix, limits, equal)
        dim = self._inequalities[0].shape[1]
        if np.size(lower) not in (1, dim):
            raise InputError(f"lower has length {np.size(lower)}, but there are {dim} columns.")
        box = Box(np.broadcast_to(to_float_array(lower, "lower", 1), dim), upper)
        if box.dim != dim:
            raise InputError(f"upper has length {box.dim}, but there are {dim} columns.")
        self._bounds = np.column_stack([box.lower, box.upper])
        rows = np.vstack([self._inequalities[0], self._equations[0], -self._equations[0]])
        limits = np.concatenate([self._inequalities[1], self._equations[1], -self._equations[1]])
        self.solver = ActiveSet(rows, limits, box.lower, box.upper)
        # The LP solver's tolerances are absolute, so it works in units of the set's own size.
        sizes = np.abs(limits if limits.any() else self._bounds)
        self._length_scale = float(np.median(sizes[(sizes > 0) & (sizes < np.inf)].tolist() or [1]))
        bounding_box = self._find_bounding_box()
        super().__init__(bounding_box.center, self._bound_diameter(bounding_box))
        self.has_l1_prox = bool(bounding_box.lower.min() >= 0)
        call(_project_center, self)
        tolerance = 1e-11 * (self._length_scale + find_max_abs(self.center))
        if (rows @ self.center - limits).max(initial=0) > tolerance:
            raise InputError(_EMPTY_MESSAGE)

    @noinline
    def project_into(self, x: Array) -> None:
        # Beyond this distance, rounding changes the result more than rescaling x does.
        max_distance, distance = 1e9 * self.diameter, math.sqrt(squared_distance(x, self.center))
        if distance > max_distance:
            factor = max_distance / (distance if distance < math.inf else find_max_abs(x))
            for i in range(len(x)):
                x[i] = self.center[i] + factor * (x[i] - self.center[i])
        # A distant point's projection inherits its rounding error, which another pass removes.
        for _ in range(3):
            magnitude = find_max_abs(x)
            self.solver.project_into(x)
            if magnitude <= 100.0 * find_max_abs(x):
                break

    def soft_threshold(self, x: Array, threshold: float) -> None:
        for i in range(len(x)):
            x[i] -= threshold  # Used only if no coordinate can be negative, so |x|_1 is linear.

    def extreme(self, direction: Array) -> Array:
        if (point := self._solve_linear_program(direction)) is None:
            raise InputError(f"{self!r} is unbounded in the direction {direction}.")
        return point

    def conic(self) -> ConicForm:
        blocks = ("zero", *self._equations), ("nonnegative", *self._inequalities)
        return stack_constraints(self.dim, *blocks, *create_bound_blocks(*self._bounds.T))

    def _find_bounding_box(self) -> Box:
        bounds, dim = self._bounds.copy(), len(self._bounds)
        self._solve_linear_program(np.zeros(dim))  # Raises if the set is empty.
        for i, side in np.argwhere(np.isinf(bounds) | (dim <= MAX_TIGHTENED_DIM)):
            sign = 2 * side - 1
            point = self._solve_linear_program(sign * (np.arange(dim) == i))
            bounds[i, side] = sign * np.inf if point is None else point[i]
        return Box(bounds.min(axis=1), bounds.max(axis=1))

    def _bound_diameter(self, box: Box) -> float:
        point = self._solve_linear_program(np.ones(box.dim)) if box.bounded else None
        if point is None:
            return np.inf
        # Measured from the box's lower corner, two points make an angle of at most 90 degrees.
        max_l1_norm = max(float(np.sum(point - box.lower)), 0.0)
        return min(box.diameter, math.sqrt(2 * max_l1_norm * np.max(box.upper - box.lower)))

    def _solve_linear_program(self, direction: Array) -> Array | None:
        """Return a point that maximises <direction, x>, or None if that is unbounded."""
        from scipy.optimize import linprog

        unit = self._length_scale
        cost = -1.0 * direction / (np.abs(direction).max() or 1.0)
        result = linprog(
            cost,
            A_ub=self._inequalities[0],
            b_ub=self._inequalities[1] / unit,
            A_eq=self._equations[0],
            b_eq=self._equations[1] / unit,
            bounds=self._bounds / unit,
            options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
        )
        if result.status and not cost.any():
            raise InputError(_EMPTY_MESSAGE)
        return None if result.status else result.x * unit

    def __repr__(self) -> str:
        counts = f"inequalities={len(self._inequalities[1])}, equations={len(self._equations[1])}"
        return f"Polytope({self.dim}, {counts})"


def _parse_constraints(
    matrix: ArrayLike | None, limits: ArrayLike | None, equal: tuple[ArrayLike, ArrayLike] | None
) -> tuple[Constraints, Constraints]:
    """Return the normalised inequalities and equations. Either may have no rows."""
    if equal is not None and (not isinstance(equal, tuple | list) or len(equal) != 2):
        raise InputError("equal must be the pair (A, b) of the equations A @ x = b.")
    if (matrix is None) != (limits is None) or (matrix is None and equal is None):
        raise InputError("A polytope needs a matrix with its limits, or equal=(A, b), or both.")
    inequalities = equations = None
    if matrix is not None and limits is not None:
        inequalities = normalise_constraints(matrix, limits, "matrix", "limits")
    if equal is not None:
        equations = normalise_constraints(equal[0], equal[1], "equal's A", "its b")
    widths = [pair[0].shape[1] for pair in (inequalities, equations) if pair]
    if widths[0] != widths[-1]:
        raise InputError(f"matrix has {widths[0]} columns, but equal's A has {widths[1]}.")
    no_rows = np.zeros((0, widths[0])), np.zeros(0)
    (rows, limits), equations = inequalities or no_rows, equations or no_rows
    if np.isneginf(limits).any() or np.isinf(equations[1]).any():
        raise InputError(_EMPTY_MESSAGE)
    return (rows[limits < np.inf], limits[limits < np.inf]), equations


def _project_center(polytope: Polytope) -> None:
    polytope.solver.project_into(polytope.center)
