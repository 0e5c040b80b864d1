"""The rows between two rebalancing trades."""

import numpy as np

from regretless.arrays import Array
from regretless.losses import LogWealth
from regretless.state import register
from regretless.state.fields import Derived, Floats, Integers
from regretless.vectors import clip

#: The largest factor by which a price may move in a row. Compounded moves are clipped to it.
MAX_MOVE = 1e12


@register(
    "portfolio.holding_period",
    relatives=Floats(1, None),
    row_count=Integers(1),
    dim=Derived("relatives.shape[1]"),
)
class HoldingPeriod(LogWealth):
    """The price relatives compounded since the last trade, as a stream of one loss.

    Attributes:
        row_count: The number of rows since the last trade, or 0 if a trade is due.
    """

    def __init__(self, asset_count: int) -> None:
        super().__init__(np.ones((1, asset_count)))
        self.row_count = np.zeros(1, np.int64)

    @property
    def is_trade_due(self) -> bool:
        return bool(self.row_count[0] == 0)

    def compound(self, relatives: Array, is_last_row: bool) -> None:
        """Add a row of relatives. After the period's last row, a trade is due."""
        product, is_first_row = self.relatives[0], self.is_trade_due
        for i in range(len(product)):
            previous = 1.0 if is_first_row else product[i]
            product[i] = clip(previous * relatives[i], 1.0 / MAX_MOVE, MAX_MOVE)
        self.row_count[0] = 0 if is_last_row else self.row_count[0] + 1
