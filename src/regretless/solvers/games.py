"""Solve zero-sum games and saddle-point problems by self-play of two optimistic learners."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from regretless import steps
from regretless.api.running import run
from regretless.arrays import Array, check_integer, check_number, to_float_array
from regretless.domains import Domain, Simplex
from regretless.engine import Learner
from regretless.errors import InputError
from regretless.hints import Predictor, PreviousGradient
from regretless.learners.descent import OGD, ExponentiatedGradient
from regretless.losses import Functions, Stream
from regretless.solvers.saddle_point import SaddlePointLearner
from regretless.state import register
from regretless.state.fields import Floats
from regretless.vectors import add, dot, fill

MAX_BATCH_ROUNDS = 1 << 20

type Players = SaddlePointLearner | Sequence[Learner] | None


@dataclass
class Equilibrium:
    """The players' mean actions, and their distance from an equilibrium.

    Attributes:
        x: The mean action of the row player, or of the minimiser.
        y: The mean action of the other player.
        value: The payoff at (x, y). It and the game's true value lie in [`lower`, `upper`].
        rounds: The round counts at which the gap was measured.
        gaps: The gap at each of those counts.
        players: Both learners. Save them, or pass them as `players` to continue.
    """

    x: Array
    y: Array
    value: float
    lower: float
    upper: float
    rounds: Array
    gaps: Array
    players: SaddlePointLearner

    @property
    def gap(self) -> float:
        """The duality gap: neither player can gain more than this by deviating."""
        return float(self.gaps[-1])

    def __repr__(self) -> str:
        return f"Equilibrium(value={self.value:.6g}, gap={self.gap:.3g}, rounds={self.rounds[-1]})"


def solve_game(
    payoffs: ArrayLike,
    *,
    rounds: int = 10_000,
    tolerance: float = 0.0,
    optimistic: bool | Predictor = True,
    players: Players = None,
) -> Equilibrium:
    """Find mixed strategies of the game in which the column player pays the row player.

    Both play optimistic exponentiated gradient. For m by n payoffs with a range of 2 L, the gap
    after T rounds is at most L (1.5 log(m n) + 1) / T (after Rakhlin and Sridharan, 2013).

    Args:
        payoffs: A matrix. The row player maximises.
        rounds: The maximum number of rounds.
        tolerance: Stop once the gap is at most this.
        optimistic: True uses the last gradient as the hint, and False no hint; or a predictor.
        players: A learner for each player, or the `players` of an earlier result.

    >>> solve_game([[3, -1], [-2, 1]]).x.round(2)
    array([0.43, 0.57])
    """
    matrix = to_float_array(payoffs, "The payoffs", 2)
    if not matrix.size or not np.abs(matrix).max() < 1e70:
        raise InputError("The payoffs must be one or more finite numbers, each under 1e70 in size.")
    half_range = np.ptp(matrix) / 2 or 1.0

    def create_player(action_count: int) -> Learner:
        decaying_step = steps.InverseSqrt(math.sqrt(math.log(action_count + 1)) / half_range)
        step = 0.7 / half_range if optimistic else decaying_step
        return ExponentiatedGradient(Simplex(action_count), step)

    players = list(map(create_player, matrix.shape)) if players is None else players
    learner = _check_players(players, matrix.shape)
    result = _run_self_play(
        learner, partial(_BilinearPayoff, matrix), rounds, tolerance, optimistic
    )
    # The row player minimised the negated payoff.
    value = float(result.x @ matrix @ result.y)
    return replace(result, value=value, lower=-result.upper, upper=-result.lower)


def solve_saddle(
    function: Callable[[Array, Array], tuple[float, ArrayLike, ArrayLike]],
    x_domain: Domain,
    y_domain: Domain,
    *,
    rounds: int = 10_000,
    tolerance: float = 0.0,
    optimistic: bool | Predictor = True,
    players: Players = None,
) -> Equilibrium:
    """Find min over x of max over y of a function that is convex in x and concave in y.

    Both play optimistic gradient descent with adaptive steps, which needs no constants. The gap
    is an upper bound, from the players' regrets. The other arguments are those of `solve_game`.

    Args:
        function: `(x, y) -> (value, gradient in x, gradient in y)`.
        x_domain: The bounded domain of x.
        y_domain: The bounded domain of y.
    """
    default_players = OGD(x_domain), OGD(y_domain)
    dims = x_domain.dim, y_domain.dim
    learner = _check_players(default_players if players is None else players, dims)

    def evaluate_operator(point: Array) -> tuple[float, Array]:
        output = function(point[: x_domain.dim], point[x_domain.dim :])
        if not isinstance(output, tuple | list) or [*map(np.size, output)] != [1, *dims]:
            raise InputError(
                f"The function must return its value and its gradients in x and in y, of lengths "
                f"{x_domain.dim} and {y_domain.dim}, not {output!r}."
            )
        return output[0], np.append(output[1], np.negative(output[2]))

    def create_stream(round_count: int) -> Stream:
        return Functions([evaluate_operator] * round_count, learner.dim)

    result = _run_self_play(learner, create_stream, rounds, tolerance, optimistic)
    value, _ = evaluate_operator(np.append(result.x, result.y))
    return replace(result, value=to_float_array(value, "The value").item())


def _check_players(players: Players, dims: tuple[int, ...]) -> SaddlePointLearner:
    match players:
        case SaddlePointLearner():
            learner = players
        case [Learner() as first, Learner() as second]:
            learner = SaddlePointLearner(first, second)
        case _:
            raise InputError("players must be two learners, or the players of an earlier result.")
    if (player_dims := (learner.first.dim, learner.second.dim)) != dims:
        raise InputError(f"The players have {player_dims} dimensions, but the game has {dims}.")
    return learner


def _run_self_play(
    learner: SaddlePointLearner,
    create_stream: Callable[[int], Stream],
    rounds: int,
    tolerance: float,
    optimistic: bool | Predictor,
) -> Equilibrium:
    """Play geometrically growing batches until the gap is small. The result's value is NaN."""
    hints = (
        PreviousGradient() if optimistic is True else None if optimistic is False else optimistic
    )
    final_round = learner.rounds + check_integer(rounds, "rounds")
    tolerance = check_number(tolerance, "tolerance", 0)
    round_counts, gaps = [], []
    with learner.transaction():
        while learner.rounds < final_round:
            count = min(learner.rounds // 4 + 1, final_round - learner.rounds, MAX_BATCH_ROUNDS)
            run(learner, create_stream(count), hints, keep_actions=False)
            lower, upper = learner.compute_value_bounds()
            round_counts.append(learner.rounds)
            gaps.append(max(upper - lower, 0.0))
            if gaps[-1] <= tolerance:
                break
    x, y = learner.compute_mean_actions()
    return Equilibrium(
        x, y, math.nan, lower, upper, np.array(round_counts), np.array(gaps), learner
    )


@register(
    "solvers.bilinear_payoff",
    matrix=Floats(None, "dim - len(matrix)"),
    rows=Floats(None, 0),
)
class _BilinearPayoff(Stream):
    """f(x, y) = -x' A y in every round, with the gradient that `SaddlePointLearner` expects."""

    shared_fields = ("matrix",)

    def __init__(self, matrix: Array, round_count: int) -> None:
        self.matrix, self.dim = matrix, sum(matrix.shape)
        self.rows = np.zeros((round_count, 0))  # Gives the stream its length.

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        row_count = len(self.matrix)
        fill(gradient, 0.0)
        for i in range(row_count):
            gradient[i] = -dot(self.matrix[i], x[row_count:])
            add(gradient[row_count:], x[i], self.matrix[i])
        return dot(x[:row_count], gradient)
