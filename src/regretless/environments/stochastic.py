"""Environments that randomise a given stream, by gradient noise or by shuffling."""

import numpy as np
from numpy.typing import ArrayLike

from regretless.analysis.optima.sets import compute_row_norms
from regretless.analysis.optima.terms import LossTerms
from regretless.arrays import Array, check_integer, to_float_array
from regretless.domains import Ball, Box, Domain
from regretless.domains.base import check_domain
from regretless.environments.base import (
    Draw,
    Environment,
    compute_squared_changes,
    draw_unit_vectors,
)
from regretless.errors import InputError
from regretless.losses import Linear, Quadratic, Stream, as_stream
from regretless.losses.rows import Rows


class _StreamEnvironment(Environment):
    """An environment made from a stream, whose constants are bounded from the domain's centre.

    The bounds are exact for linear and `Quadratic` losses on a ball. They are infinite for a loss
    whose smoothness is unknown.
    """

    def __init__(self, domain: Domain, losses: object) -> None:
        self.domain = check_domain(domain)
        self.stream = as_stream(losses, domain.dim)
        check_integer(len(self.stream), "The number of losses")
        smoothness = self.stream.smoothness(domain)
        self.smoothness = np.inf if smoothness is None else smoothness
        self.center_gradients = self.stream.gradients(domain.center)
        radius = domain.diameter / (2 if isinstance(domain, Ball | Box) else 1)
        # Bounds on how far a gradient, and a difference of two, is from its value at the centre.
        self.gradient_spread = self.smoothness and radius and self.smoothness * radius
        self.difference_spread = (
            0.0 if LossTerms(self.stream).is_isotropic else self.gradient_spread
        )


class Stochastic(_StreamEnvironment):
    """The stochastically extended adversary with given means: f_t(x) = F_t(x) + <noise_t, x>.

    Args:
        domain: The feasible set.
        means: The stream of mean losses F_t.
        noise: The norm of the noise, whose direction is uniform; a number, or one for each
            round. With none, this is the fully adversarial case of a fixed sequence.
    """

    def __init__(self, domain: Domain, means: object, noise: ArrayLike = 0.0) -> None:
        super().__init__(domain, means)
        self.rounds, noise = len(self.stream), to_float_array(noise, "noise", 1)
        if len(noise) not in (1, self.rounds) or not (np.isfinite(noise) & (noise >= 0)).all():
            raise InputError("noise must be a number of at least 0, or one for each round.")
        self.noise = np.broadcast_to(noise, self.rounds)
        self.variances = self.noise**2
        spreads = np.where(_find_changed_rows(self.stream), self.difference_spread, 0.0)
        self.drifts = (np.sqrt(compute_squared_changes(self.center_gradients)) + spreads) ** 2
        self.lipschitz = float(
            (compute_row_norms(self.center_gradients) + self.noise).max() + self.gradient_spread
        )

    def sample(self, rng: np.random.Generator) -> Draw:
        noise = self.noise[:, None] * draw_unit_vectors(rng, self.rounds, self.domain.dim)
        return Draw(self.domain, add_linear_term(self.stream, noise), truth=self.stream)


class Shuffled(_StreamEnvironment):
    """Given losses in random order, reshuffled for each of `passes`.

    With `replace`, each round draws from all of them, which is the i.i.d. case.
    """

    def __init__(
        self, domain: Domain, losses: object, passes: int = 1, replace: bool = False
    ) -> None:
        super().__init__(domain, losses)
        self.passes, self.replace = check_integer(passes, "passes"), replace
        count = len(self.stream)
        self.rounds = count * passes
        self.lipschitz = float(
            compute_row_norms(self.center_gradients).max() + self.gradient_spread
        )
        deviation = np.sqrt(self.center_gradients.var(axis=0).sum()) + self.difference_spread
        variance = min(deviation, self.lipschitz) ** 2
        remaining = (
            np.full(self.rounds, count) if replace else np.tile(np.arange(count, 0, -1), passes)
        )
        self.variances = np.minimum(count * variance / remaining, self.lipschitz**2)
        # Removing one of j losses moves their mean gradient by at most 2 G / j.
        shifts = np.zeros(self.rounds - 1) if replace else 2 * self.lipschitz / remaining[:-1]
        self.drifts = np.append(0.0, shifts**2)

    def sample(self, rng: np.random.Generator) -> Draw:
        count = len(self.stream)
        if self.replace:
            order = rng.integers(count, size=self.rounds)
        else:
            order = rng.permuted(np.tile(np.arange(count), (self.passes, 1)), axis=1).ravel()
        return Draw(self.domain, self.stream[order])


def add_linear_term(stream: Stream, gradients: Array) -> Stream:
    """Return the losses plus <gradient, x>, up to a constant, with the same class if possible."""
    if type(stream) is Linear:
        return Linear(stream.slopes + gradients)
    if type(stream) is Quadratic:
        return Quadratic(stream.centers - gradients)
    return stream + Linear(gradients) if gradients.any() else stream


def _find_changed_rows(stream: Rows | Array) -> Array:
    """Return whether each round's data differs from the previous round's."""
    if isinstance(stream, np.ndarray):
        rows = stream.reshape(len(stream), -1)
        return np.append(False, (rows[1:] != rows[:-1]).any(axis=1))
    return np.any([_find_changed_rows(column) for column in stream.columns().values()], axis=0)
