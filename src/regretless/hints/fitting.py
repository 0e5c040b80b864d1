"""Dynamics that are learned from the learner's successive estimates of the optimum."""

from collections.abc import Sequence

import numpy as np

from regretless.arrays import Array, allocate_zeros, check_integer, check_positive
from regretless.errors import InputError
from regretless.hints.dynamics import Dynamics
from regretless.jit import Part
from regretless.matrices import add_outer, factorise_cholesky, multiply_vector, solve_cholesky
from regretless.rules.forgetful import Forgetful
from regretless.state import register
from regretless.state.fields import (
    Derived,
    Floats,
    Instance,
    Integer,
    Integers,
    ListOf,
    Real,
    Scratch,
)
from regretless.vectors import (
    add,
    add_scaled_into,
    combine_rows,
    copy,
    dot,
    get_row,
    scale,
    sum_entries,
)

MAX_FITTED_DIM = 500
MAX_CANDIDATES = 16


@register(
    "hints.fitted",
    dim=Integer(1),
    forgetting=Real(),
    coefficients=Floats("dim", "dim"),
    gram=Floats("dim", "dim"),
    cross_moments=Floats("dim", "dim"),
    previous_point=Floats("dim"),
    squared_steps=Floats("dim"),
    count=Floats(1),
    cholesky=Scratch("dim", "dim"),
    scratch=Scratch("dim"),
)
class Fitted(Dynamics):
    """x -> A x, where A is the ridge regression of each of the learner's points on the last.

    A starts as the identity. A round takes O(dim^3) operations.

    Args:
        dim: The domain's dimension, at most 500.
        forgetting: The factor by which the weight of an observation decays each round.
    """

    learns = True

    def __init__(self, dim: int, forgetting: float = 0.999) -> None:
        self.dim = check_integer(dim, "dim")
        self.forgetting = check_positive(forgetting, "forgetting", high=1)
        if dim > MAX_FITTED_DIM:
            raise InputError(
                f"Dynamics can be fitted in at most {MAX_FITTED_DIM} dimensions, not {dim}."
            )
        # `coefficients` is A minus the identity.
        self.coefficients, self.gram, self.cross_moments, self.cholesky = np.zeros((4, dim, dim))
        self.previous_point, self.scratch = allocate_zeros(dim), allocate_zeros(dim)
        self.squared_steps, self.count = np.zeros(dim), np.zeros(1)

    @property
    def matrix(self) -> Array:
        """The current A."""
        return self.coefficients + np.eye(self.dim)

    def move(self, t: int, x: Array) -> None:
        multiply_vector(self.coefficients, x, self.scratch)
        add(x, 1.0, self.scratch)

    def observe(self, x: Array) -> None:
        if self.count[0] > 0.0:
            for i in range(self.dim):
                scale(self.gram[i], self.forgetting)
                scale(self.cross_moments[i], self.forgetting)
                step = x[i] - self.previous_point[i]
                add(self.cross_moments[i], step, self.previous_point)
                self.squared_steps[i] = self.forgetting * self.squared_steps[i] + step * step
            add_outer(self.gram, 1.0, self.previous_point)
            # The ridge penalty is four mean squared steps, so the fit is scale invariant.
            ridge = 4.0 * sum_entries(self.squared_steps) / self.count[0]
            factorise_cholesky(self.gram, ridge, self.cholesky)
            for i in range(self.dim):
                copy(self.cross_moments[i], self.coefficients[i])
                solve_cholesky(self.cholesky, self.coefficients[i])
        self.count[0] = self.forgetting * self.count[0] + 1.0
        copy(x, self.previous_point)


@register(
    "hints.candidates",
    dim=Integer(1),
    candidates=ListOf(Instance(Dynamics)).stored_in("_candidates"),
    rule=Instance(Forgetful),
    weights=Floats("len(_candidates)"),
    predictions=Floats("len(weights) * dim"),
    round_count=Integers(1, minimum=0),
    candidate_list=Derived("_link_candidates(_candidates)"),
    proposals=Scratch("len(predictions)"),
    losses=Scratch("len(weights)"),
    mean=Scratch("dim"),
    residual=Scratch("dim"),
    invariants=(
        "len(rule.prior) == len(weights)",
        "all(candidate.supports_dim(dim) for candidate in _candidates)",
    ),
)
class Candidates(Dynamics):
    """A weighted mean of several dynamics, which favours those that recently predicted best.

    A candidate's loss is the linearised squared error of the mean prediction against the
    learner's next point. `weights` holds the current weight of each candidate.
    """

    learns = True

    def __init__(self, candidates: Sequence[Dynamics], dim: int) -> None:
        if not 0 < (count := len(candidates)) <= MAX_CANDIDATES:
            raise InputError(
                f"A list of dynamics holds 1 to {MAX_CANDIDATES} candidates, not {count}. "
                "Give matrices that apply in turn as one array, with np.stack."
            )
        self._candidates, self.candidate_list = list(candidates), _link_candidates(candidates)
        self.dim, self.rule = dim, Forgetful(count, memory=1000.0)
        self.weights, self.losses = self.rule.prior.copy(), np.zeros(count)
        self.predictions, self.proposals = allocate_zeros(count * dim), allocate_zeros(count * dim)
        self.mean, self.residual = allocate_zeros(dim), allocate_zeros(dim)
        self.round_count = np.zeros(1, np.int64)

    def move(self, t: int, x: Array) -> None:
        self.candidate_list.write_predictions(t, x, self.proposals)
        combine_rows(self.weights, self.proposals, x)

    def observe(self, x: Array) -> None:
        if self.round_count[0] > 0:
            combine_rows(self.weights, self.predictions, self.mean)
            add_scaled_into(self.mean, -1.0, x, self.residual)
            for i in range(len(self.weights)):
                deviation = get_row(self.predictions, i, self.dim)
                add(deviation, -1.0, self.mean)
                self.losses[i] = dot(self.residual, deviation)
            self.rule.loss_scale[0] = dot(self.residual, self.residual)
            self.rule.update(x[:0], x[:0], self.weights, self.losses)
            self.rule.write_weights(x[:0], x[:0], self.weights)
        self.candidate_list.observe(x)
        self.candidate_list.write_predictions(self.round_count[0], x, self.predictions)
        self.round_count[0] += 1


class _EmptyCandidateList(Part):
    """The end of a linked list of dynamics. A compiled list cannot hold different classes."""

    def write_predictions(self, t: int, x: Array, out: Array) -> None:
        pass

    def observe(self, x: Array) -> None:
        pass


class _CandidateList(_EmptyCandidateList):
    def __init__(self, head: Dynamics, tail: _EmptyCandidateList) -> None:
        self.head, self.tail = head, tail

    def write_predictions(self, t: int, x: Array, out: Array) -> None:
        copy(x, out[: len(x)])
        self.head.move(t, out[: len(x)])
        self.tail.write_predictions(t, x, out[len(x) :])

    def observe(self, x: Array) -> None:
        self.head.observe(x)
        self.tail.observe(x)


def _link_candidates(candidates: Sequence[Dynamics]) -> _EmptyCandidateList:
    node = _EmptyCandidateList()
    for candidate in reversed(candidates):
        node = _CandidateList(candidate, node)
    return node
