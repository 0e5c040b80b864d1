"""Predictors that use past losses, synthetic predictors for experiments, and Python functions."""

from functools import partial
from typing import cast

import numpy as np

from regretless.arrays import Array, allocate_zeros, check_integer, check_number, to_float_array
from regretless.errors import InputError
from regretless.hints.base import Hints, Predictor, Span, Streamed
from regretless.jit import Callback
from regretless.losses import Linear, Stream
from regretless.losses.functions import (
    RoundFunction,
    UserFunction,
    add_round_argument,
    check_loss_result,
    is_value_and_gradient,
)
from regretless.state import register
from regretless.state.fields import Floats, Instance, Integer, Nullable, Real
from regretless.vectors import copy, dot, interpolate_entries

# Noise is drawn in blocks of about this many numbers, each from its own generator.
NOISE_BLOCK_SIZE = 2048


@register(
    "hints.previous",
    latest=Nullable(Instance(Stream)),
    invariants=("latest is None or latest.has_row_count(1)",),
)
class Previous(Predictor):
    """Expect the latest loss that has arrived to repeat. The first round has no hint."""

    learned_fields = ("latest",)

    def __init__(self) -> None:
        self.latest: Stream | None = None

    def attach(self, span: Span) -> Hints:
        initial = self.latest or Linear(np.zeros(span.dim))
        return _LatestLossHints(span.losses or initial, initial)

    def detach(self, hints: Hints, span: Span) -> None:
        hints = cast("_LatestLossHints", hints)
        if hints.latest_row[0] >= 0:
            self.latest = hints.losses[hints.latest_row]

    def supports_dim(self, dim: int) -> bool:
        return self.latest is None or self.latest.dim == dim


class _LatestLossHints(Hints):
    """The latest row of `losses` that has arrived, or `initial` until one has."""

    given = repeats_past = True

    def __init__(self, losses: Stream, initial: Stream) -> None:
        self.losses, self.initial = losses, initial
        self.latest_row = np.array([-1])

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        if self.latest_row[0] < 0:
            return self.initial.evaluate(0, x, gradient)
        return self.losses.evaluate(self.latest_row[0], x, gradient)

    def observe(self, t: int, record: Array, gradient: Array) -> None:
        self.latest_row[0] = t


@register("hints.mean_gradient", rate=Real(), mean=Floats(None), count=Floats(1))
class _MeanGradientHints(Hints):
    """A running mean in which each new gradient has a weight of at least `rate`."""

    given = is_validated = repeats_past = True

    def __init__(self, dim: int, rate: float) -> None:
        self.rate, self.mean, self.count = rate, allocate_zeros(dim), np.zeros(1)

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        copy(self.mean, gradient)
        return dot(self.mean, x)

    def observe(self, t: int, record: Array, gradient: Array) -> None:
        self.count[0] += 1.0
        mean = self.mean[: len(gradient)]  # A bandit learner receives an empty gradient.
        if self.rate == 1.0:
            copy(gradient, mean)
        else:
            interpolate_entries(mean, max(self.rate, 1.0 / self.count[0]), gradient)


@register("hints.running_mean", rate=Real(), hints=Nullable(Instance(_MeanGradientHints)))
class RunningMean(Predictor):
    """Expect the mean of the past gradients, over about `memory` rounds if that is given."""

    learned_fields = ("hints",)

    def __init__(self, memory: int | None = None) -> None:
        self.rate = 0.0 if memory is None else 1 / check_integer(memory, "memory")
        self.hints: _MeanGradientHints | None = None

    def attach(self, span: Span) -> Hints:
        self.hints = self.hints or _MeanGradientHints(span.dim, self.rate)
        return self.hints

    def supports_dim(self, dim: int) -> bool:
        return self.hints is None or len(self.hints.mean) == dim


@register("hints.previous_gradient")
class PreviousGradient(RunningMean):
    """Expect the latest gradient, taken at that round's action, to repeat."""

    def __init__(self) -> None:
        super().__init__(memory=1)


@register("hints.perfect")
class Perfect(Predictor):
    """The round's true loss. It looks ahead, so it is for experiments, and only for `rg.run`."""

    def attach(self, span: Span) -> Hints:
        return Streamed(_get_true_losses(self, span)) if span.count else Hints()


@register("hints.random", scale=Real(), seed=Integer(below=2**128))
class Random(Predictor):
    """A gradient of independent Gaussian noise, with standard deviation `scale`.

    The noise depends only on the seed and the round's number, so resuming does not change it.
    """

    def __init__(self, scale: float = 1.0, seed: int = 0) -> None:
        self.scale, self.seed = check_number(scale, "scale", low=0), check_integer(seed, "seed", 0)

    def draw_noise(self, span: Span) -> Array:
        """Return a row of noise for each round of `span`."""
        block_rows = max(1, NOISE_BLOCK_SIZE // span.dim)
        last_round = span.first_round + span.count - 1
        blocks = range(span.first_round // block_rows, last_round // block_rows + 1)
        generators = (np.random.default_rng([self.seed, block, 1]) for block in blocks)
        noise = [rng.normal(0, self.scale, (block_rows, span.dim)) for rng in generators]
        return np.concatenate(noise)[span.first_round % block_rows :][: span.count]

    def attach(self, span: Span) -> Hints:
        return Streamed(Linear(self.draw_noise(span))) if span.count else Hints()


@register("hints.noisy", bias=Real())
class Noisy(Random):
    """The true loss, with Gaussian noise and `bias` added to each coordinate of its gradient."""

    def __init__(self, scale: float = 1.0, seed: int = 0, bias: float = 0.0) -> None:
        super().__init__(scale, seed)
        self.bias = check_number(bias, "bias")

    def attach(self, span: Span) -> Hints:
        if not span.count:
            return Hints()
        return Streamed(_get_true_losses(self, span) + Linear(self.draw_noise(span) + self.bias))


@register("hints.biased")
class Biased(Noisy):
    """`Noisy`, with `bias` as the first argument."""

    def __init__(self, bias: float, scale: float = 1.0, seed: int = 0) -> None:
        super().__init__(scale, seed, bias)


def _get_true_losses(predictor: Predictor, span: Span) -> Stream:
    if span.losses is None:
        raise InputError(
            f"{predictor!r} hints read the round's loss, which predict does not have. "
            "Use them with rg.run, or pass the loss itself as the hint."
        )
    return span.losses[: span.count]


@register("hints.function")
class FunctionPredictor(Predictor):
    """A function of x or (t, x) that returns a gradient, or (value, gradient). It is not saved."""

    def __init__(self, function: UserFunction) -> None:
        self._function = add_round_argument(function)

    def attach(self, span: Span) -> Hints:
        if not span.count:
            return Hints()
        function = partial(_call_hint_function, self._function, span.first_round)
        return _CallbackHints(Callback(function, span.dim))


class _CallbackHints(Hints):
    given = True

    def __init__(self, callback: Callback) -> None:
        self.callback = callback

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        return self.callback.evaluate(t, x, gradient)


def _call_hint_function(
    function: RoundFunction, first_round: int, t: int, x: Array
) -> tuple[float, Array]:
    result = function(first_round + t, x.copy())
    if is_value_and_gradient(result, len(x)):
        return check_loss_result(result)
    gradient = to_float_array(result, "The hint")
    return (float(gradient @ x) if gradient.shape == x.shape else 0.0), gradient
