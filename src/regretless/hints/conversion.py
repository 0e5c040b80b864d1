"""Convert the `hints` and `dynamics` arguments to predictors and parts."""

from collections.abc import Mapping

import numpy as np

from regretless.errors import InputError, make_unknown_name_error
from regretless.hints.base import Given, Predictor
from regretless.hints.dynamics import Dynamics, FunctionDynamics, Identity, LinearMap
from regretless.hints.fitting import Candidates, Fitted
from regretless.hints.predictors import FunctionPredictor
from regretless.hints.trusted import Trusted
from regretless.losses import Stream, as_stream
from regretless.state import clone


def as_predictor(hints: object, dim: int) -> Predictor:
    """Return a new predictor from None, a predictor, a stream, gradient rows or a function.

    A dictionary of these gives a predictor that learns their weights. So does a list, unless its
    items are the rounds of one source.
    """
    if hints is None:
        return Predictor()
    if isinstance(hints, type):
        raise InputError(f"Give the hints as {hints.__name__}(...), not as the class itself.")
    if isinstance(hints, Predictor):
        return hints.copy_for_run()
    if isinstance(hints, list | tuple) and any(map(_is_hint_source, hints)):
        hints = {f"{i}: {type(source).__name__}": source for i, source in enumerate(hints)}
    if isinstance(hints, Mapping):
        return Trusted({name: as_predictor(source, dim) for name, source in hints.items()})
    if callable(hints) and not isinstance(hints, Stream):
        return FunctionPredictor(hints)
    return Given(as_stream(hints, dim, "hints"))


def as_dynamics(dynamics: object, dim: int) -> Dynamics:
    """Return new dynamics from None, a part, a matrix, a stack of matrices, a function or "fit".

    A list of these gives `Candidates`. Matrices that apply in turn must be one array.
    """
    if dynamics is None:
        return Identity()
    if isinstance(dynamics, str):
        if dynamics != "fit":
            raise make_unknown_name_error("dynamics", dynamics, ["fit"])
        return Fitted(dim)
    if callable(dynamics):
        return FunctionDynamics(dynamics, dim)
    if isinstance(dynamics, list | tuple) and not all(
        isinstance(item, int | float) or np.ndim(item) == 1 for item in dynamics
    ):
        return Candidates([as_dynamics(candidate, dim) for candidate in dynamics], dim)
    part = clone(dynamics) if isinstance(dynamics, Dynamics) else LinearMap(dynamics)
    if not part.supports_dim(dim):
        raise InputError(f"The dynamics have {part.dim} dimensions, but the domain has {dim}.")
    return part


def _is_hint_source(item: object) -> bool:
    """Return whether `item` covers many rounds, as opposed to being one round's hint."""
    if isinstance(item, Stream):
        return len(item) > 1
    shape: tuple[int, ...] = getattr(item, "shape", ())
    return isinstance(item, Predictor) or (len(shape) == 2 and shape[0] > 1)
