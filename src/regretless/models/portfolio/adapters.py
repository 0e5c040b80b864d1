"""Strategies that wrap the library's general learners."""

import numpy as np

from regretless.arrays import Array
from regretless.domains import Entropy, Simplex
from regretless.engine import Hint, Loss
from regretless.hints import Hints
from regretless.learners.mirror import MirrorDescent
from regretless.models.portfolio.accounts import TradingRules
from regretless.models.portfolio.assets import reindex_assets
from regretless.models.portfolio.strategy import RoundInputs, Strategy
from regretless.rules import SoftBayes
from regretless.state import register
from regretless.state.fields import Derived, Floats, Instance, Scratch
from regretless.steps import Step
from regretless.vectors import copy, dot


@register(
    "portfolio.entropic_descent",
    learner=Instance(MirrorDescent, dim="max(asset_count, 1)"),
    ticket=Floats("learner.ticket_size if asset_count else 0"),
    gradient=Scratch("asset_count"),
    no_hints=Derived("Hints()"),
)
class EntropicDescent(Strategy):
    """Entropic mirror descent: exponentiated gradient with a constant `step`, or else OptMD."""

    uses_hints = True

    def __init__(self, step: float | Step, stabilised: bool = True) -> None:
        super().__init__()
        self.learner = MirrorDescent(Simplex(1), step, geometry=Entropy(stabilised))
        self.ticket, self.gradient, self.no_hints = np.zeros(0), np.zeros(0), Hints()

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        entropy = self.learner.geometry
        assert isinstance(entropy, Entropy)
        log_mean_weight = np.log(np.exp(entropy.coordinates).mean())
        log_weights = reindex_assets(entropy.coordinates, order, log_mean_weight)
        log_weights -= log_weights.max()
        self.learner = MirrorDescent(
            Simplex(len(order)), self.learner.step, geometry=Entropy(entropy.stabilised)
        )
        self.learner.geometry.coordinates[:] = log_weights
        self.learner.geometry.point[:] = np.exp(log_weights) / np.exp(log_weights).sum()
        self.ticket, self.gradient = np.zeros(self.learner.ticket_size), np.zeros(len(order))

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        hint = inputs.hint
        hint.evaluate(self.learner.geometry.point, weights)
        if dot(weights, weights) > 0.0:
            self.learner.decide(weights[:0], hint, self.ticket)
        else:  # A zero hint does not change the action, so its softmax is skipped.
            no_hint = Hint(self.no_hints, hint.t, hint.pending_hints, hint.error_flag)
            self.learner.decide(weights[:0], no_hint, self.ticket)
        copy(self.ticket, weights)

    def update(self, relatives: Array, loss: Loss, rules: TradingRules) -> None:
        loss_at_target = loss.at(self.ticket[: len(relatives)], self.gradient)
        self.learner.learn(relatives[:0], self.ticket, loss_at_target)


@register(
    "portfolio.soft_bayes",
    rule=Instance(SoftBayes),
    weights=Floats("asset_count"),
    gradient=Scratch("asset_count"),
    invariants=("len(rule.prior) == max(asset_count, 1)",),
)
class SoftBayesStrategy(Strategy):
    """Soft-Bayes, whose regret bound needs no lower bound on the price relatives."""

    def __init__(self) -> None:
        super().__init__()
        self.rule, self.weights, self.gradient = SoftBayes(1), np.zeros(0), np.zeros(0)

    def reindex(self, order: Array) -> None:
        super().reindex(order)
        self.rule.reindex(order)
        self.weights, self.gradient = np.zeros(len(order)), np.zeros(len(order))

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        self.rule.write_weights(weights[:0], weights[:0], self.weights)
        copy(self.weights, weights)

    def update(self, relatives: Array, loss: Loss, rules: TradingRules) -> None:
        empty = self.weights[:0]
        loss.evaluate(self.weights, self.gradient)
        self.rule.update(empty, empty, self.weights, self.gradient)
