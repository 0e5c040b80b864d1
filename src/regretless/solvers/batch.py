"""Minimise a convex function from stochastic gradients, by playing an online learner."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from regretless import steps
from regretless.api.running import run
from regretless.arrays import Array, check_integer, check_positive, check_vector, to_float_array
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.engine import Learner
from regretless.errors import InputError, make_unknown_name_error
from regretless.learners.descent import OGD
from regretless.losses import Functions, Stream, as_stream
from regretless.losses.functions import UserFunction, add_round_argument, is_value_and_gradient
from regretless.state import clone
from regretless.vectors import add, add_scaled_into, dot, scale

METHODS = "accelerated", "average"
# The approximate `rounds * dim` of one batch.
BATCH_SIZE = 1 << 18

# Draws a stream with the given number of independent losses.
type Sampler = Callable[[int], Stream]


@dataclass(frozen=True)
class Solution:
    """The result of `minimize`.

    Attributes:
        point: The approximate minimiser.
        gradients: The number of gradient evaluations.
        path: The estimate after each iteration, if `keep_path` was set.
    """

    point: Array
    gradients: int
    path: Array | None = None


def minimize(
    oracle: UserFunction | Stream,
    domain: Domain,
    iterations: int = 1000,
    *,
    method: str | None = None,
    learner: Learner | None = None,
    smoothness: float | None = None,
    diameter: float | None = None,
    start: ArrayLike | None = None,
    seed: int = 0,
    keep_path: bool = False,
) -> Solution:
    """Minimise a convex function F, given unbiased estimates of its gradient.

    `"average"` returns the mean of a learner's actions, whose expected error is at most its regret
    over T. `"accelerated"` weights round t by t and takes two gradients per round, at running means
    (Kavis, Levy, Bach and Cevher, 2019). Given the smoothness L, its expected error is at most
    8 L D^2 / T^2 + 3.27 D s / sqrt(T), where s^2 bounds the gradients' variance.

    Args:
        oracle: A function of `x` or `(x, rng)` that returns a gradient or `(value, gradient)`; or
            a stream of losses, whose mean is minimised by drawing one at a time.
        domain: The feasible set.
        iterations: The number of rounds, T.
        method: `"accelerated"`, the default unless a learner is given, or `"average"`.
        learner: The learner to average; by default `rg.OGD(domain)`. It is not modified.
        smoothness: L. Without it the first gradient sets the scale, and the rates stay the same.
        diameter: D. On an unbounded domain give the expected distance; the default there is 2.
        start: The first point; by default the domain's centre.
        seed: The seed of the random draws.
        keep_path: Whether to keep the estimate after every iteration.

    >>> import regretless as rg
    >>> minimize(lambda x: x - [3, 0], rg.Ball(2), 200).point.round(3)
    array([1., 0.])
    """
    domain, iterations = check_domain(domain), check_integer(iterations, "iterations")
    method = method or METHODS[learner is not None]
    if method not in METHODS:
        raise make_unknown_name_error("method", method, METHODS)
    rng = np.random.default_rng(check_integer(seed, "seed", 0))
    draw_losses = _create_sampler(oracle, domain.dim, rng)
    if diameter is None:
        diameter = domain.diameter if domain.bounded else 2.0
    else:
        diameter = check_positive(diameter, "diameter")
    is_accelerated = method == "accelerated"
    gradient_count = iterations * (1 + is_accelerated)
    if learner is None:
        step = steps.Adaptive(diameter / 2**0.5)
        if is_accelerated and smoothness is None:
            _, gradient = draw_losses(1).total(domain.start(start))
            gradient_count += 1
            step = _LazyAdaptive(diameter, np.nan_to_num(gradient @ gradient))
        elif is_accelerated:
            offset = (4 * check_positive(smoothness, "smoothness") * diameter) ** 2
            step = _LazyAdaptive(diameter, offset)
        learner = OGD(domain, step, start=start)
    elif is_accelerated or start is not None or getattr(learner, "dim", None) != domain.dim:
        raise InputError(
            'learner must be on this domain, and needs method="average" and start=None.'
        )

    batches = []
    for means in _generate_means(clone(learner), draw_losses, iterations, is_accelerated):
        batches += [means] * keep_path
    path = np.concatenate(batches) if keep_path else None
    return Solution(means[-1].copy(), gradient_count, path)


def _generate_means(
    learner: Learner, draw_losses: Sampler, iterations: int, is_accelerated: bool
) -> Iterator[Array]:
    """Play in batches, and yield the weighted mean of the actions up to each round."""
    action_sum, batch_rounds = np.zeros(learner.dim), max(BATCH_SIZE // learner.dim, 1)
    for start in range(1, iterations + 1, batch_rounds):
        times = np.arange(start, min(start + batch_rounds, iterations + 1), dtype=float)
        weights, weight_sums = np.ones(1), times
        losses, hints = draw_losses(len(times)), None
        if is_accelerated:
            weights, weight_sums = times, times * (times + 1) / 2
            shared_sum = action_sum.copy()
            losses = _GradientAtMean(losses, times, shared_sum)
            hints = _GradientAtMean(draw_losses(len(times)), times, shared_sum)
        actions = np.asarray(run(learner, losses, hints).actions)
        action_sums = action_sum + (weights[:, None] * actions).cumsum(axis=0)
        action_sum = action_sums[-1]
        yield action_sums / weight_sums[:, None]


class _LazyAdaptive(steps.Adaptive):
    """`Adaptive`, except that both steps of a round use only the errors of earlier rounds."""

    uses_current_error = False


class _GradientAtMean(Stream):
    """Round t's gradient at x is t times the oracle's, at the weighted mean that includes x.

    `action_sum` is the weighted sum of the earlier actions. The losses and the hints share it.
    """

    shared_fields = ("action_sum", "mean")

    def __init__(self, oracle: Stream, times: Array, action_sum: Array) -> None:
        self.oracle, self.times, self.dim = oracle, times, oracle.dim
        self.action_sum, self.mean = action_sum, np.zeros(self.dim)

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        weight = self.times[t]
        add_scaled_into(self.action_sum, weight, x, self.mean)
        scale(self.mean, 2.0 / (weight * (weight + 1.0)))
        value = self.oracle.evaluate(t, self.mean, gradient)
        scale(gradient, weight)
        return value

    def evaluate_with_norm(self, t: int, x: Array, buffer: Array) -> tuple[float, Array, float]:
        # The driver calls this once per round, at the action.
        value = self.evaluate(t, x, buffer)
        add(self.action_sum, self.times[t], x)
        return value, buffer, dot(buffer, buffer)

    def is_valid_round(self, t: int, x: Array) -> bool:
        return self.oracle.is_valid_round(t, self.mean)


def _create_sampler(oracle: UserFunction | Stream, dim: int, rng: np.random.Generator) -> Sampler:
    if isinstance(oracle, Stream) or not callable(oracle):
        stream = as_stream(oracle, dim)
        count = check_integer(len(stream), "The number of losses")
        return lambda round_count: stream[rng.integers(count, size=round_count)]
    takes_generator = add_round_argument(oracle) is oracle

    def call_oracle(x: Array) -> tuple[float, Array]:
        result = oracle(x, rng) if takes_generator else oracle(x)
        gradient = result[1] if is_value_and_gradient(result, dim) else result
        name = "The oracle's gradient"
        return 0.0, check_vector(to_float_array(gradient, name).ravel(), name, dim)

    return lambda round_count: Functions([call_oracle] * round_count, dim)
