"""Adaptive adversaries, and policy regret (Arora, Dekel and Tewari, 2012)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regretless.analysis.optima.sets import maximise_linear_rows
from regretless.analysis.runs import Comparator, Run
from regretless.analysis.tracing import check_same_losses
from regretless.arrays import Array, check_integer, check_number
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.engine import Learner
from regretless.engine.replay import Replay
from regretless.engine.schedule import FeedbackSchedule
from regretless.environments.base import draw_unit_vectors
from regretless.environments.stochastic import Stochastic, add_linear_term
from regretless.errors import InputError
from regretless.hints import Predictor, as_predictor
from regretless.losses import Stream, as_stream
from regretless.state import clone

type Strategy = Callable[[int, Array, np.random.Generator], object]


@dataclass(frozen=True)
class Distribution:
    """A strategy's random loss: `mean`, plus a random linear term of norm `noise`."""

    mean: object
    noise: float = 0.0


def contrarian(t: int, actions: Array, rng: np.random.Generator) -> Array:
    """A strategy: the unit gradient that maximises the latest action's loss, or a random one."""
    norm = np.linalg.norm(actions[-1:])
    return actions[-1] / norm if norm else draw_unit_vectors(rng, 1, actions.shape[1])[0]


class Adversary:
    """An adaptive adversary, which chooses each loss from the actions so far.

    Args:
        domain: The feasible set.
        rounds: The number of rounds in a game.
        strategy: `(t, actions, rng) -> loss`, where the loss is anything that `update` takes, or a
            `Distribution`. For policy regret it must depend on nothing but its arguments.
        sees_current: Whether `actions` ends with round t's own action.
    """

    def __init__(
        self,
        domain: Domain,
        rounds: int,
        strategy: Strategy = contrarian,
        sees_current: bool = False,
    ) -> None:
        if not callable(strategy):
            raise InputError(
                f"The strategy must be a function (t, actions, rng), not {strategy!r}."
            )
        self.domain, self.rounds = check_domain(domain), check_integer(rounds, "rounds")
        self.strategy, self.sees_current = strategy, bool(sees_current)

    def play(self, learner: Learner, hints: Predictor | None = None, *, seed: int = 0) -> Duel:
        """Play a game, and advance the learner. After an error it is unchanged."""
        if not isinstance(learner, Learner) or learner.dim != self.domain.dim:
            raise InputError(f"Expected a learner on {self.domain!r}, not {learner!r}.")
        if not isinstance(hints, Predictor | None):
            raise InputError("The losses are not yet chosen, so hints must come from rg.hints.")
        start, actions, draws = clone(learner), np.zeros((self.rounds, learner.dim)), []
        with learner.transaction(start):
            for t in range(self.rounds):
                actions[t] = learner.predict(hints)
                draws.append(self._draw_loss(t, actions, seed))
                learner.update(draws[-1][0])
        losses, means, noise = zip(*draws)
        stream = as_stream(losses, learner.dim)
        replay = Replay(start, stream, as_predictor(hints, learner.dim), None, FeedbackSchedule())
        distributions = Stochastic(self.domain, as_stream(means, learner.dim), noise)
        return Duel(replay, actions, self, seed, distributions)

    def against(self, actions: Array, seed: int = 0) -> Stream:
        """Return the losses that a sequence of actions would incur."""
        losses = [self._draw_loss(t, actions, seed)[0] for t in range(self.rounds)]
        return as_stream(losses, self.domain.dim)

    def _draw_loss(self, t: int, actions: Array, seed: int) -> tuple[Stream, Stream, float]:
        """Return round t's loss, its mean, and the norm of its noise."""
        # A generator for each round gives the same random numbers for any actions.
        rng, dim = np.random.default_rng([check_integer(seed, "seed", 0), t, 2]), self.domain.dim
        history = actions[: t + self.sees_current]
        history.flags.writeable = False
        result = self.strategy(t, history, rng)
        distribution = result if isinstance(result, Distribution) else Distribution(result)
        mean = clone(as_stream([distribution.mean], dim))
        if len(mean) != 1:
            raise InputError(f"Round {t}: the strategy returned {len(mean)} losses, not one.")
        noise = check_number(distribution.noise, "noise", low=0)
        return (
            add_linear_term(mean, noise * draw_unit_vectors(rng, 1, dim)) if noise else mean,
            mean,
            noise,
        )


class Duel(Run):
    """The result of a game against an adaptive adversary.

    Its `regret` holds the losses fixed, although other actions would have caused other losses.

    Attributes:
        variance, drift: Those of the distributions that the adversary chose in this game. A loss
            given without a `Distribution` is deterministic.
    """

    def __init__(
        self,
        replay: Replay,
        actions: Array,
        adversary: Adversary,
        seed: int,
        distributions: Stochastic,
    ) -> None:
        super().__init__(replay, replay.losses.values(actions), actions)
        self.adversary, self.seed = adversary, seed
        self.variance, self.drift = distributions.variance, distributions.drift

    def policy_regret(self, comparator: Comparator = None) -> float:
        """Return the total loss minus what the comparator would have lost, had it been played.

        That loss need not be convex in the comparator. So the default is the best of a few fixed
        points: the best in hindsight, the centre, the mean action, and the extremes of each axis.
        """
        actions = np.array(self.actions)
        check_same_losses(
            self.adversary.against(actions, self.seed).values(actions),
            self.losses,
            "The strategy returned different losses for the same actions, so it cannot "
            "be replayed. It must keep no state, and draw only from the rng it is given.",
        )
        candidates = [comparator]
        if comparator is None:
            candidates = [self.domain.center, actions.mean(axis=0)]
            if self.domain.bounded:
                axes = np.eye(self.domain.dim)
                candidates += [
                    self.best,
                    *maximise_linear_rows(self.domain, np.vstack([axes, -axes])),
                ]
        totals = (
            self.adversary.against(u, self.seed).total(u)[0]
            for u in map(self._get_path, candidates)
        )
        return float(self.losses.sum() - min(totals))

    def __repr__(self) -> str:
        name = type(self.replay.start).__name__
        return f"Duel({name}, {self.rounds} rounds, loss={self.losses.sum():.6g})"
