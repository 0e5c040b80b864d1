"""Cartesian products of domains."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array
from regretless.domains.base import Domain, check_domain
from regretless.domains.conic import ConicForm
from regretless.errors import InputError
from regretless.jit import Packed, Part
from regretless.state import register
from regretless.state.fields import Derived, Instance, ListOf


@register(
    "domains.product",
    factors=ListOf(Instance(Domain)).stored_in("_factors"),
    has_l1_prox=Derived("all(factor.has_l1_prox for factor in _factors)"),
    has_turnover_prox=Derived("all(factor.has_turnover_prox for factor in _factors)"),
    groups=Derived("_group_factors(_factors)"),
    invariants=("dim == _compute_offsets(_factors)[-1]",),
)
class Product(Domain):
    """The Cartesian product of domains: a point is the concatenation of a point of each.

    >>> from regretless import L1Ball
    >>> Product(L1Ball(1, 9), L1Ball(2)).project([5.0, 3.0, 0.0])
    array([5., 1., 0.])
    """

    def __init__(self, *factors: Domain) -> None:
        if not factors:
            raise InputError("A product needs at least one domain.")
        self._factors = [check_domain(factor) for factor in factors]
        diameter = math.hypot(*(factor.diameter for factor in factors))
        super().__init__(np.concatenate([factor.center for factor in factors]), diameter)
        self.has_l1_prox = all(factor.has_l1_prox for factor in factors)
        self.has_turnover_prox = all(factor.has_turnover_prox for factor in factors)
        self.groups = _group_factors(self._factors)

    def project_into(self, x: Array) -> None:
        self.groups.project_into(x)

    def soft_threshold(self, x: Array, threshold: float) -> None:
        self.groups.soft_threshold(x, threshold)

    def prox_turnover_into(self, x: Array, threshold: float, holdings: Array) -> None:
        self.groups.prox_turnover_into(x, threshold, holdings)

    def split(self, point: ArrayLike) -> list[Array]:
        """Return each factor's coordinates of a point, or of a path."""
        return np.split(np.asarray(point), _compute_offsets(self._factors)[1:-1], axis=-1)

    def extreme(self, direction: Array) -> Array:
        pairs = zip(self._factors, self.split(direction))
        return np.concatenate([factor.extreme(component) for factor, component in pairs])

    def conic(self) -> ConicForm | None:
        from scipy import sparse

        forms = [form for factor in self._factors if (form := factor.conic())]
        if len(forms) < len(self._factors):
            return None
        matrix = sparse.block_diag([form.matrix for form in forms], format="csc")
        pairs = zip(forms, self._factors)
        is_auxiliary = [np.arange(form.matrix.shape[1]) >= factor.dim for form, factor in pairs]
        return ConicForm(
            matrix[:, np.argsort(np.concatenate(is_auxiliary), kind="stable")],
            np.concatenate([form.bound for form in forms]),
            [cone for form in forms for cone in form.cones],
        )

    def __repr__(self) -> str:
        return f"Product({', '.join(map(repr, self._factors))})"


class _EmptyGroup(Part):
    """The end of a linked list of factor groups."""

    def project_into(self, x: Array) -> None:
        pass

    def soft_threshold(self, x: Array, threshold: float) -> None:
        pass

    def prox_turnover_into(self, x: Array, threshold: float, holdings: Array) -> None:
        pass


class _FactorGroup(_EmptyGroup):
    """The factors of one layout, and the next group. A compiled list holds only one layout."""

    def __init__(self, factors: list[Domain], offsets: Array, next_group: _EmptyGroup) -> None:
        self.factors, self.offsets, self.next_group = factors, offsets, next_group

    def get_slice(self, x: Array, i: int) -> Array:
        return x[self.offsets[i] : self.offsets[i] + self.factors[i].dim]

    def project_into(self, x: Array) -> None:
        for i in range(len(self.factors)):
            self.factors[i].project_into(self.get_slice(x, i))
        self.next_group.project_into(x)

    def soft_threshold(self, x: Array, threshold: float) -> None:
        for i in range(len(self.factors)):
            self.factors[i].soft_threshold(self.get_slice(x, i), threshold)
        self.next_group.soft_threshold(x, threshold)

    def prox_turnover_into(self, x: Array, threshold: float, holdings: Array) -> None:
        for i in range(len(self.factors)):
            factor_holdings = self.get_slice(holdings, i)
            self.factors[i].prox_turnover_into(self.get_slice(x, i), threshold, factor_holdings)
        self.next_group.prox_turnover_into(x, threshold, holdings)


def _compute_offsets(factors: list[Domain]) -> Array:
    return np.cumsum([0, *(factor.dim for factor in factors)])


def _group_factors(factors: list[Domain]) -> _EmptyGroup:
    indices_by_layout: dict[object, list[int]] = {}
    for i, factor in enumerate(factors):
        indices_by_layout.setdefault(Packed(factor).layout, []).append(i)
    offsets, group = _compute_offsets(factors), _EmptyGroup()
    for indices in indices_by_layout.values():
        group = _FactorGroup([factors[i] for i in indices], offsets[indices], group)
    return group
