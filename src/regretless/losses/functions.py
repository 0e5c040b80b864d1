"""Python functions as losses, and the conversion of users' inputs to streams."""

import inspect
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import partial
from typing import TypeGuard

import numpy as np

from regretless.arrays import Array, check_integer, to_float_array
from regretless.errors import InputError
from regretless.jit import Callback
from regretless.losses.base import Stream
from regretless.losses.basic import Linear
from regretless.losses.rows import Columns

# A user's function of x or of (t, x).
type UserFunction = Callable[..., object]
type RoundFunction = Callable[[int, Array], object]


class Functions(Stream):
    """Losses computed in Python, while the learner's own arithmetic stays compiled.

    Args:
        functions: One function `x -> (value, gradient)` for each round, or a single function
            `(t, x) -> (value, gradient)` with `rounds`. For `rg.Bandit` the value is enough.
        dim: The length of x.
        rounds: The number of rounds, if `functions` is a single function.

    >>> Functions(lambda t, x: (t * x[0], [t]), dim=1, rounds=3).values([2.0])
    array([0., 2., 4.])
    """

    def __init__(
        self, functions: UserFunction | Iterable[UserFunction], dim: int, rounds: int | None = None
    ) -> None:
        if callable(functions):
            function = add_round_argument(functions)
            functions = [partial(function, t) for t in range(check_integer(rounds, "rounds", 0))]
        self.dim = check_integer(dim, "dim")
        self.functions = np.fromiter(functions, object)
        self.callback = Callback(partial(_call_loss_function, self.functions), self.dim)

    def with_columns(self, columns: Columns) -> Functions:
        return Functions(columns["functions"], self.dim)

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        return self.callback.evaluate(t, x, gradient)

    def describe_error(self, t: int) -> str:
        if np.isfinite(self.callback.value[0]) and np.isnan(self.callback.vector).all():
            return (
                "the function returned no gradient. A loss function must return "
                "(value, gradient); rg.Bandit(learner) learns from values alone"
            )
        return "the function returned a value or gradient that is missing, not finite or too large"


def add_round_argument(function: UserFunction) -> RoundFunction:
    """Return a function of (t, x), given one that takes either (t, x) or x."""
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return function
    except ValueError:  # Some built-in functions have no signature.
        pass
    return partial(_call_without_round, function)


def is_value_and_gradient(result: object, dim: int) -> TypeGuard[tuple[float, Array]]:
    """Return whether a function returned (value, gradient), as opposed to a gradient alone."""
    return isinstance(result, tuple) and len(result) == 2 and (np.ndim(result[1]) > 0 or dim == 1)


def check_loss_result(result: object) -> tuple[float, Array]:
    """Validate the return value of a loss function, and return its value and gradient."""
    if not isinstance(result, tuple | list) or len(result) != 2 or np.size(result[0]) != 1:
        raise InputError(f"A loss function must return (value, gradient), not {result!r}.")
    value = to_float_array(result[0], "The loss's value").item()
    return value, to_float_array(result[1], "The gradient")


def as_stream(losses: object, dim: int, name: str = "losses") -> Stream:
    """Return a stream from a stream, gradient rows, or a sequence of losses or functions."""
    if not isinstance(losses, Stream):
        if callable(losses):
            raise InputError(
                f"A single function has no length. Pass a list with one for each round, or "
                f"rg.losses.Functions(function, dim={dim}, rounds=...)."
            )
        if isinstance(losses, Iterable) and not isinstance(losses, Sized):
            losses = list(losses)
        losses = _create_stream(losses, dim, name)
    if losses.dim != dim:
        raise InputError(f"The {name} have {losses.dim} dimensions, but the domain has {dim}.")
    return losses


def _create_stream(losses: object, dim: int, name: str) -> Stream:
    if not (isinstance(losses, Sequence) and losses and all(map(callable, losses))):
        gradients = to_float_array(losses, f"The {name}")
        return Linear(gradients[:, None] if gradients.ndim == 1 and dim == 1 else gradients)
    if all(isinstance(loss, Stream) for loss in losses):
        try:
            return losses[0].join(*losses[1:])
        except InputError:  # Streams of different types are called from Python, one at a time.
            pass
    return Functions(losses, dim)


def _call_without_round(function: UserFunction, t: int, x: Array) -> object:
    return function(x)


def _call_loss_function(functions: Array, t: int, x: Array) -> tuple[float, Array]:
    result = functions[t](x)
    if not isinstance(result, tuple | list) and result is not None and np.size(result) == 1:
        result = result, np.full(len(x), np.nan)  # Every learner that reads gradients rejects this.
    return check_loss_result(result)
