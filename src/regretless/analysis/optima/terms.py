"""The decomposition of a stream into the types of term that the solvers can exploit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from regretless import losses
from regretless.analysis.optima.sets import dot_rows
from regretless.arrays import Array
from regretless.errors import InputError
from regretless.losses import Stream
from regretless.losses.composite import Regulariser

#: A stream whose attributes are read only after a test of its exact class.
type Term = Any

# A Hessian is summed over this many rounds at a time, which keeps the copies small.
BATCH_SIZE = 2048


@dataclass
class PiecewiseLinearTerm:
    """max(low r, high r) for each residual r = <row, x> - offset.

    Without `rows`, each coordinate of x has its own residual, and `offsets` is (rounds, dim).
    """

    rows: Array | None
    offsets: Array
    low: Array | float
    high: Array | float

    def compute_residuals(self, points: Array) -> Array:
        return (points if self.rows is None else dot_rows(self.rows, points)) - self.offsets


class LossTerms:
    """The summands of a stream. Points are rows: one for all rounds, or one for each.

    Attributes:
        curvature: With `slopes`, the part of each loss that is curvature |x|^2 / 2 + <slope, x>.
        margin_terms: Smooth losses of one margin a round, each with its factor and its rows.
        piecewise_terms: Piecewise linear terms.
        is_black_box: Whether any term is known only by its values and gradients.
    """

    def __init__(self, stream: Stream) -> None:
        self.stream, self.curvature, self.is_black_box = stream, 0.0, False
        self.linear_terms: list[tuple[float, Array]] = []
        self.margin_terms: list[tuple[float, Term, Array]] = []
        self.piecewise_terms: list[PiecewiseLinearTerm] = []
        self.is_concave = False
        self._add(stream, 1.0)

    def _add(self, term: Term, factor: float) -> None:
        cls = type(term)  # A subclass may have changed the loss, so it is a black box.
        if cls is losses.Sum:
            self._add(term.first, factor)
            self._add(term.second, factor)
        elif cls is losses.Scaled:
            self._add(term.stream, factor * term.factor)
        elif cls is losses.Linear:
            self.linear_terms.append((factor, term.slopes))
        elif factor < 0:
            self.is_concave = self.is_black_box = True
        elif cls is losses.Quadratic:
            self.curvature += factor
            self.linear_terms.append((-factor, term.centers))
        elif cls is losses.LogWealth:
            self.margin_terms.append((factor, term, term.relatives))
        elif cls in (losses.Squared, losses.Huber, losses.Logistic):
            self.margin_terms.append((factor, term, term.features))
        elif cls in (losses.Absolute, losses.Percentage):
            size = factor / np.abs(term.targets) if cls is losses.Percentage else factor
            self.piecewise_terms.append(
                PiecewiseLinearTerm(term.features, term.targets, -size, size)
            )
        elif cls is losses.Pinball:
            low = -factor * term.quantile
            self.piecewise_terms.append(
                PiecewiseLinearTerm(term.features, term.targets, low, low + factor)
            )
        elif cls is losses.Hinge:
            signs = np.where(term.targets > 0, 1.0, -1.0)
            low = -factor * (signs > 0)
            self.piecewise_terms.append(
                PiecewiseLinearTerm(term.features, signs, low, low + factor)
            )
        elif cls is losses.Turnover:
            size = factor * term.costs[:, None]
            self.piecewise_terms.append(PiecewiseLinearTerm(None, term.holdings, -size, size))
        elif cls is Regulariser and len(set(term.weights[:, 1])) == 1:
            self.curvature += factor * term.weights[0, 1]
            if (size := factor * term.weights[:, :1]).any():
                self.piecewise_terms.append(PiecewiseLinearTerm(None, self._zeros, -size, size))
        else:
            self.is_black_box = True

    @property
    def _zeros(self) -> Array:
        return np.broadcast_to(0.0, (len(self.stream), self.stream.dim))

    @cached_property
    def slopes(self) -> Array:
        return sum((factor * rows for factor, rows in self.linear_terms), self._zeros)

    @cached_property
    def slope(self) -> Array:
        """The mean of `slopes`, found without building them."""
        return sum(
            (factor * rows.mean(axis=0) for factor, rows in self.linear_terms), self._zeros[0]
        )

    @property
    def is_isotropic(self) -> bool:
        """Whether `curvature` and `slopes` describe the whole loss."""
        return not (self.margin_terms or self.piecewise_terms or self.is_black_box)

    @property
    def is_quadratic(self) -> bool:
        is_squared = all(type(term) is losses.Squared for _, term, _ in self.margin_terms)
        return is_squared and not (self.piecewise_terms or self.is_black_box)

    def require_convex(self) -> None:
        if self.is_concave:
            raise InputError("A loss with a negative factor is not convex: it has no best point.")

    def is_defined(self, points: Array) -> bool:
        """Return whether the wealth in every log-wealth term is positive."""
        wealths = (rows for _, term, rows in self.margin_terms if type(term) is losses.LogWealth)
        return all(_compute_margins(rows, points).min(initial=1.0) > 0 for rows in wealths)

    def evaluate(self, points: Array) -> tuple[float, Array]:
        """Return the total loss, which is infinite where it is undefined, and a subgradient."""
        with np.errstate(all="ignore"):
            if len(points) == 1:
                value, gradient = self.stream.total(points[0])
            else:
                value, gradient = self.stream.total(points)[0], self.stream.gradients(points)
            is_valid = np.isfinite(value + gradient.sum()) and self.is_defined(points)
        return value if is_valid else np.inf, gradient.reshape(points.shape)

    def compute_smooth_gradient(self, points: Array) -> Array:
        """Return the gradient of all but the piecewise linear terms."""
        if self.is_black_box or not self.piecewise_terms:
            return self.evaluate(points)[1]
        if len(points) > 1:
            margin_terms = sum(
                factor * term.gradients(points) for factor, term, _ in self.margin_terms
            )
            return self.curvature * points + self.slopes + margin_terms
        margin_terms = sum(
            factor * term.total(points[0])[1] for factor, term, _ in self.margin_terms
        )
        return len(self.stream) * (self.curvature * points + self.slope) + margin_terms

    def compute_hessians(self, points: Array, huber_damping: float = 0.0) -> Array:
        """Return the smooth part's Hessians. `huber_damping` curves Huber's linear segments."""
        count, dim = points.shape
        blocks = np.tile(self.curvature * len(self.stream) / count * np.eye(dim), (count, 1, 1))
        for factor, term, rows in self.margin_terms:
            second_derivatives = factor * _compute_second_derivatives(
                term, _compute_margins(rows, points), huber_damping
            )
            if count > 1:
                blocks += np.einsum("t,ti,tj->tij", second_derivatives, rows, rows)
                continue
            for first in range(0, len(rows), BATCH_SIZE):
                batch = rows[first : first + BATCH_SIZE]
                blocks += (batch.T * second_derivatives[first : first + BATCH_SIZE]) @ batch
        return blocks

    def compute_units(self, center: Array) -> Array:
        """Return each coordinate's characteristic length, or infinity if no term defines one."""
        scales: list[tuple[Array | None, float]] = [
            (rows, _compute_margin_scale(term, rows @ center))
            for _, term, rows in self.margin_terms
        ]
        scales += [
            (term.rows, _compute_mean_abs(term.compute_residuals(center)))
            for term in self.piecewise_terms
        ]
        units = np.full(len(center), np.inf)
        with np.errstate(all="ignore"):
            if self.curvature:
                scales.append((None, _compute_mean_abs(self.slope / self.curvature + center)))
            for rows, scale in scales:
                if scale > 0 and rows is not None:
                    units = np.minimum(units, scale / np.sqrt(dot_rows(rows.T, rows.T) / len(rows)))
        max_scale = max((scale for rows, scale in scales if rows is None), default=0.0)
        return np.where(np.isinf(units), max_scale or np.inf, units)


def _compute_margins(rows: Array, points: Array) -> Array:
    return rows @ points[0] if len(points) == 1 else dot_rows(rows, points)


def _compute_mean_abs(values: Array) -> float:
    return float(np.abs(values).mean())


def _compute_margin_scale(term: Term, margins: Array) -> float:
    if type(term) is losses.Logistic:
        return 1.0
    return _compute_mean_abs(margins if type(term) is losses.LogWealth else margins - term.targets)


def _compute_second_derivatives(term: Term, margins: Array, huber_damping: float) -> Array:
    """Return the second derivative of each round's loss in its margin."""
    if type(term) is losses.LogWealth:
        return margins**-2.0
    if type(term) is losses.Logistic:
        odds = np.exp(-np.minimum(np.abs(margins), 60))
        return odds / (1 + odds) ** 2
    if type(term) is losses.Huber:
        excess = np.maximum(np.abs(margins - term.targets) / term.delta, 1.0)
        return np.where(excess > 1, huber_damping / excess, 1.0)
    return np.ones(len(margins))
