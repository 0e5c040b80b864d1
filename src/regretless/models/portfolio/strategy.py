"""The strategy interface, and the two baselines: equal weight and buy-and-hold."""

from dataclasses import dataclass

from regretless.arrays import Array
from regretless.engine import Hint, Loss
from regretless.jit import Part, View
from regretless.models.portfolio.accounts import Accounts, TradingRules
from regretless.state import register
from regretless.state.fields import Integer
from regretless.vectors import fill


@dataclass
class RoundInputs(View):
    """What a strategy may use to choose a round's weights.

    Attributes:
        hint: The expected loss.
        forecast: A row of `SignalCalibrator` output, or an empty array.
        accounts: Account 0 holds the traded portfolio.
    """

    hint: Hint
    forecast: Array
    rules: TradingRules
    accounts: Accounts


@register("portfolio.strategy", asset_count=Integer())
class Strategy(Part):
    """Chooses portfolio weights. This base class holds equal weights.

    `write_weights` and `update` are compiled, and are called alternately.
    """

    uses_hints = False

    def __init__(self) -> None:
        self.asset_count = 0

    def reindex(self, order: Array) -> None:
        """Reindex per-asset state. `order[i]` is the old index, or -1 for a new asset.

        It is called before the first round, and whenever the set of assets changes.
        """
        self.asset_count = len(order)

    def reserve(self, round_count: int) -> None:
        """Allocate the memory for `round_count` more rounds."""

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        """Write the target weights."""
        fill(weights, 1.0 / len(weights))

    def update(self, relatives: Array, loss: Loss, rules: TradingRules) -> None:
        """Learn from the price relatives since `write_weights`."""


@register("portfolio.buy_and_hold")
class BuyAndHold(Strategy):
    """Buys equal amounts once, and never rebalances."""

    def write_weights(self, inputs: RoundInputs, weights: Array) -> None:
        inputs.accounts.write_drifted_weights(0, weights)
