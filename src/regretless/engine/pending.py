"""Rounds that have been decided but not learned from."""

from typing import Self

import numpy as np

from regretless.arrays import Array
from regretless.losses import Stream
from regretless.losses.rows import Rows, RowSelector
from regretless.state import register
from regretless.state.fields import Floats, Instance, Integers, Nullable, Scratch


@register("engine.no_contexts", empty_row=Scratch(0))
class NoContexts(Rows):
    """The contexts of a learner that takes none: an empty vector for any number of rounds."""

    shared_fields = ("empty_row",)

    def __init__(self) -> None:
        self.empty_row = np.zeros(0)

    def get_row(self, t: int) -> Array:
        return self.empty_row

    def __getitem__(self, rounds: RowSelector) -> Self:
        return self


@register(
    "engine.pending_rounds",
    numbers=Integers(None, minimum=0),
    tickets=Floats("len(numbers)", None),
    contexts=Instance(Rows),
    losses=Nullable(Instance(Stream)),
    due_times=Nullable(Floats("len(numbers)")).optional(),
    invariants=("has_row_count(len(numbers))",),
)
class PendingRounds(Rows):
    """The number, ticket and context of each pending round, and its loss if that is known.

    Rounds under a `TimedSchedule` also have `due_times`.
    """

    due_times: Array | None = None

    def __init__(
        self,
        numbers: Array,
        tickets: Array,
        contexts: Rows,
        losses: Stream | None = None,
        due_times: Array | None = None,
    ) -> None:
        self.numbers, self.tickets, self.contexts, self.losses = numbers, tickets, contexts, losses
        self.due_times = due_times

    def append_to(self, earlier: PendingRounds | None) -> PendingRounds:
        """Return the rounds of `earlier` followed by these."""
        if not earlier:
            return self
        width = max(self.tickets.shape[1], earlier.tickets.shape[1])
        first, second = (
            rounds.with_columns({"tickets": rounds.resize_tickets(width)})
            for rounds in (earlier, self)
        )
        return first.join(second)

    def resize_tickets(self, width: int) -> Array:
        """Return the tickets, truncated or zero-padded to `width`. Hint records vary in size."""
        tickets = np.zeros((len(self.tickets), width))
        tickets[:, : self.tickets.shape[1]] = self.tickets[:, :width]
        return tickets
