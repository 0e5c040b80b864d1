"""The price relatives of all rounds, for the hindsight portfolio and for verifying resent rows."""

import numpy as np

from regretless.arrays import Array
from regretless.state import Stateful, register
from regretless.state.fields import DictOf, Floats, Integer, Integers, ListOf

#: Past this many cells, the relatives are discarded.
MAX_CELLS = 12_000_000
_MAX_MERGED_CELLS = 1 << 16


@register(
    "portfolio.archive",
    indices=DictOf(Integer(below="len(indices)")),
    block_columns=ListOf(Integers(None, minimum=0, below="len(indices)")),
    blocks=ListOf(Floats(None, None), "len(block_columns)"),
    round_count=Integer(),
    invariants=("all(len(c) == b.shape[1] for c, b in zip(block_columns, blocks))",),
)
class RelativeArchive(Stateful):
    """Blocks of consecutive rounds with the same assets. A shallow copy is a snapshot.

    Attributes:
        indices: An index for each asset that has been listed.
        block_columns: The indices of each block's assets.
    """

    def __init__(self) -> None:
        self.indices: dict[str, int] = {}
        self.block_columns: list[Array] = []
        self.blocks: list[Array] = []
        self.round_count = 0

    @property
    def is_complete(self) -> bool:
        return self.round_count * len(self.indices) <= MAX_CELLS

    def append(self, names: list[str], relatives: Array) -> None:
        self.indices = indices = dict(self.indices)
        columns = np.array([indices.setdefault(name, len(indices)) for name in names], np.int64)
        self.round_count += len(relatives)
        kept_count = len(self.blocks)
        is_small = kept_count and self.blocks[-1].size < _MAX_MERGED_CELLS
        if is_small and np.array_equal(self.block_columns[-1], columns):
            relatives, kept_count = np.vstack([self.blocks[-1], relatives]), kept_count - 1
        self.blocks = [*self.blocks[:kept_count], relatives] * self.is_complete
        self.block_columns = [*self.block_columns[:kept_count], columns] * self.is_complete

    def get_relatives(self, names: list[str], first_round: int = 0) -> Array:
        """Return the rounds from `first_round` on, with NaN where an asset was not recorded."""
        result = np.full((self.round_count - first_round, len(names)), np.nan)
        positions = np.full(len(self.indices) + 1, -1)
        positions[[self.indices.get(name, -1) for name in names]] = np.arange(len(names))
        end = len(result)
        for columns, block in zip(reversed(self.block_columns), reversed(self.blocks)):
            if end == 0:
                break
            rows, is_requested = block[-end:], positions[columns] >= 0
            result[end - len(rows) : end, positions[columns][is_requested]] = rows[:, is_requested]
            end -= len(rows)
        return result
