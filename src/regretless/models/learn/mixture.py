"""The last stage of an ensemble, which gives it a regret bound against each member."""

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, noinline
from regretless.rules import AdaHedge
from regretless.state import register
from regretless.state.fields import Floats, Instance, Scratch

MEMBER_NAMES = ("stack", "linear", "forest", "neighbors")
MEMBER_COUNT = len(MEMBER_NAMES)
STACK_MEMBER, LINEAR_MEMBER, FOREST_MEMBER, NEIGHBORS_MEMBER = range(MEMBER_COUNT)
_PRIOR = (0.85, 0.13, 0.01, 0.01)


@register(
    "learn.member_mixture",
    rule=Instance(AdaHedge),
    loss_sums=Floats("MEMBER_COUNT + 1"),
    weight_sum=Floats(1),
    losses=Scratch("MEMBER_COUNT"),
    invariants=("len(rule.prior) == MEMBER_COUNT",),
)
class MemberMixture(Part):
    """AdaHedge over the stack and its members.

    The stack's weights are unconstrained, so it has no guarantee of its own. The loss is convex, so
    the mixture's loss is at most the weighted mean of the members', to which AdaHedge's bound
    applies.

    Attributes:
        loss_sums: The total loss of each member, and last that of the mixture.
        losses: The argument of `update`: each member's loss in one round.
    """

    def __init__(self) -> None:
        self.rule = AdaHedge(_PRIOR)
        self.loss_sums, self.weight_sum = np.zeros(MEMBER_COUNT + 1), np.zeros(1)
        self.losses = np.zeros(MEMBER_COUNT)

    @noinline
    def write_weights(self, weights: Array) -> None:
        self.rule.write_weights(self.losses[:0], self.losses[:0], weights)

    @noinline
    def update(self, weights: Array, mixture_loss: float, sample_weight: float) -> None:
        """Learn from `losses`, in a round that was predicted with `weights`."""
        for i in range(MEMBER_COUNT):
            self.losses[i] *= sample_weight
            self.loss_sums[i] += self.losses[i]
            for j in range(i):
                # AdaHedge starts by following the leader, which rounding must not choose.
                if abs(self.losses[i] - self.losses[j]) < 1e-12 * self.losses[j]:
                    self.losses[i] = self.losses[j]
        self.loss_sums[MEMBER_COUNT] += sample_weight * mixture_loss
        self.weight_sum[0] += sample_weight
        self.rule.update(self.losses[:0], self.losses[:0], weights, self.losses)

    def compute_regret(self) -> tuple[str, float, float | None]:
        """Return the best member, the regret to it, and the bound, or None if it does not apply."""
        best = int(self.loss_sums[:MEMBER_COUNT].argmin())
        regret = float(self.loss_sums[MEMBER_COUNT] - self.loss_sums[best])
        bounds = self.rule.compute_regret_bounds()
        return MEMBER_NAMES[best], regret, None if bounds is None else float(bounds[best])
