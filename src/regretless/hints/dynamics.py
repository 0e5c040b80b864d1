"""Dynamics: a model Phi of how the optimum moves from one round to the next."""

from functools import partial

import numpy as np

from regretless.arrays import Array, to_float_array
from regretless.errors import InputError
from regretless.jit import Callback, Part, writes_into
from regretless.losses.functions import RoundFunction, UserFunction, add_round_argument
from regretless.state import register
from regretless.state.fields import Floats, Integer, Scratch
from regretless.vectors import copy, dot


@register("hints.dynamics")
class Dynamics(Part):
    """A map Phi_t. A subclass implements `move`. The learner projects the result."""

    #: The dimension of the points. A map that works in any dimension does not set it.
    dim: int
    #: False only for the identity map.
    moves = True
    #: Whether `observe` changes the map.
    learns = False

    @writes_into("x")
    def move(self, t: int, x: Array) -> None:
        """Replace `x`, a point for round t, by its prediction for round t + 1. Runs compiled."""
        raise NotImplementedError

    def observe(self, x: Array) -> None:
        """Update the map with the learner's estimate of this round's optimum. Runs compiled."""

    def lipschitz(self) -> float | None:
        """Return a Euclidean Lipschitz constant of every Phi_t, or None if it is unknown."""
        return None

    def supports_dim(self, dim: int) -> bool:
        """Return whether the map applies to points with `dim` coordinates."""
        return getattr(self, "dim", dim) == dim


@register("hints.identity")
class Identity(Dynamics):
    """The optimum is expected not to move."""

    moves = False

    def move(self, t: int, x: Array) -> None:
        pass

    def lipschitz(self) -> float:
        return 1.0


@register(
    "hints.linear_map",
    dim=Integer(1),
    matrices=Floats(None, "dim", "dim"),
    scratch=Scratch("dim"),
    invariants=("len(matrices) > 0",),
)
class LinearMap(Dynamics):
    """x -> A x. A stack of matrices, of shape (n, dim, dim), applies cyclically."""

    def __init__(self, matrix: object) -> None:
        stack = to_float_array(matrix, "The dynamics")
        if stack.ndim not in (2, 3) or stack.shape[-1] != stack.shape[-2] or not stack.size:
            raise InputError(f"The dynamics must be a square matrix, not of shape {stack.shape}.")
        if not np.isfinite(stack).all():
            raise InputError("The dynamics' matrix contains NaN or an infinity.")
        self.dim = stack.shape[-1]
        self.matrices = stack.reshape(-1, self.dim, self.dim).copy()
        self.scratch = np.zeros(self.dim)

    def move(self, t: int, x: Array) -> None:
        copy(x, self.scratch)
        matrix = self.matrices[t % len(self.matrices)]
        for i in range(len(x)):
            x[i] = dot(self.scratch, matrix[i])

    def lipschitz(self) -> float:
        return float(np.linalg.norm(self.matrices, 2, axis=(1, 2)).max())


class FunctionDynamics(Dynamics):
    """A Python function of x or of (t, x) that returns the next point."""

    def __init__(self, function: UserFunction, dim: int) -> None:
        self.callback = Callback(partial(_call_dynamics, add_round_argument(function)), dim)

    def move(self, t: int, x: Array) -> None:
        self.callback.evaluate(t, x, x)


def _call_dynamics(function: RoundFunction, t: int, x: Array) -> tuple[float, Array]:
    point = to_float_array(function(t, x), "The dynamics' result")
    if not np.isfinite(point).all():
        raise InputError(f"Round {t}: the dynamics returned NaN or an infinity.")
    return 0.0, point
