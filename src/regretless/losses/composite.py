"""Non-smooth terms to add to a stream, which mirror descent handles by proximal steps."""

import math
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_number, to_float_array
from regretless.domains import Domain
from regretless.errors import InputError
from regretless.losses.base import Stream
from regretless.losses.penalties import ElasticNetPenalty, ProximalTerm, TurnoverPenalty
from regretless.losses.rows import check_matrix
from regretless.state import register
from regretless.state.fields import Floats
from regretless.vectors import fill


@register("losses.penalty")
class PenaltyStream(Stream):
    """A stream that consists only of its non-smooth term."""

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        term = self.penalty(t)
        fill(gradient, 0.0)
        term.add_subgradient(x, 1.0, gradient)
        return term.evaluate(x)

    def split(self) -> tuple[None, Stream]:
        return None, self

    def smoothness(self, domain: Domain, entropic: bool = False) -> float:
        return math.inf


@register("losses.regulariser", weights=Floats(None, 2))
class Regulariser(PenaltyStream):
    """l1 |x|_1 + (l2 / 2) |x|^2, for each row (l1, l2) of `weights`."""

    def __init__(self, weights: Array, dim: int) -> None:
        self.weights, self.dim = weights, dim

    def penalty(self, t: int) -> ProximalTerm:
        return ElasticNetPenalty(self.weights[t, 0], self.weights[t, 1])

    def smoothness(self, domain: Domain, entropic: bool = False) -> float:
        l1, l2 = self.weights.max(axis=0, initial=0)
        return math.inf if l1 else float(l2)

    def convexity(self) -> float:
        return float(self.weights[:, 1].min(initial=np.inf))


class ElasticNet:
    """l1 |x|_1 + (l2 / 2) |x|^2 in every round of the stream that it is added to.

    >>> from regretless.losses import Linear
    >>> (Linear([[1, 0]]) + ElasticNet(0.5, 1.0)).values([2.0, -2.0])
    array([8.])
    """

    __array_ufunc__ = None

    def __init__(self, l1: float, l2: float) -> None:
        self.l1 = check_number(l1, "The l1 weight", low=0)
        self.l2 = check_number(l2, "The l2 weight", low=0)

    def __add__(self, other: Stream | ElasticNet) -> Stream | ElasticNet:
        if isinstance(other, ElasticNet):
            return ElasticNet(self.l1 + other.l1, self.l2 + other.l2)
        if not isinstance(other, Stream):
            self._raise_missing_stream()
        return other + Regulariser(np.tile([self.l1, self.l2], (len(other), 1)), other.dim)

    def __mul__(self, factor: float) -> ElasticNet:
        return ElasticNet(factor * self.l1, factor * self.l2)

    def _raise_missing_stream(self, *_: object, **__: object) -> NoReturn:
        raise InputError(
            f"{self!r} must be added to a stream, such as rg.losses.Linear(gradients)."
        )

    __radd__, __rmul__ = __add__, __mul__
    __iter__ = __array__ = _raise_missing_stream

    def __repr__(self) -> str:
        return f"ElasticNet({self.l1:g}, {self.l2:g})" if self.l2 else f"L1({self.l1:g})"


class L1(ElasticNet):
    """weight |x|_1 in every round of the stream that it is added to."""

    def __init__(self, weight: float) -> None:
        super().__init__(weight, 0.0)


@register("losses.turnover", holdings=Floats(None, "dim"), costs=Floats("len(holdings)"))
class Turnover(PenaltyStream):
    """cost |x - h|_1, for each row h of `holdings`: the position before that round's trade.

    `cost` is a number, or one for each round. The term is known before the decision, so give it
    as the hint too.

    >>> Turnover(0.01, [0.5, 0.5]).values([1.0, 0.0])
    array([0.01])
    """

    def __init__(self, cost: ArrayLike, holdings: ArrayLike) -> None:
        self.holdings = check_matrix(holdings, "The holdings")
        round_count, self.dim = self.holdings.shape
        costs = to_float_array(cost, "cost", 1)
        if len(costs) not in (1, round_count):
            raise InputError(f"There are {len(costs)} costs for {round_count} rounds of holdings.")
        for extreme in (costs.min(initial=0), costs.max(initial=0)):
            check_number(extreme, "cost", low=0)
        self.costs = np.broadcast_to(costs, round_count).copy()

    def penalty(self, t: int) -> ProximalTerm:
        return TurnoverPenalty(self.costs[t], self.holdings[t])

    def convexity(self) -> float:
        return 0.0
