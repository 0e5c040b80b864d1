"""When each round's loss arrives, expressed as events for the driver."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from regretless.arrays import Array, check_integer
from regretless.engine.driver import DECIDE, DEFER, LEARN, RELEASE, SCORE
from regretless.engine.pending import PendingRounds
from regretless.errors import StateError

_NEVER = 1 << 62


class Schedule:
    """Assigns to each round the later round after whose decision its loss arrives."""

    #: Each new round's due time, if the schedule uses times.
    due_times: Array | None = None

    @property
    def is_immediate(self) -> bool:
        """Whether each loss arrives before the next decision."""
        return False

    @property
    def max_pending_count(self) -> int:
        """An upper bound on the number of new rounds that await known losses at one time."""
        raise NotImplementedError

    def select(self, rows: slice) -> Self:
        """Return the schedule for some of the new rounds."""
        return self

    def find_due_rounds(
        self, first_round: int, count: int, scheduled: PendingRounds | None
    ) -> Array:
        """Return the due round of each of `count` new rounds, and then of each scheduled one."""
        raise NotImplementedError

    def build_events(
        self, first_round: int, known: Array, due_rounds: Array, numbers: Array, defer_unknown: bool
    ) -> tuple[Array, Array]:
        """Return the events for `len(known)` new rounds, and the ticket slot of every row.

        The rows, to which `due_rounds` and `numbers` refer, are the new rounds followed by the
        scheduled ones. New rounds share a ring of slots. One whose loss is unknown gets its own
        slot if `defer_unknown`, and is otherwise decided and discarded.
        """
        count, all_scheduled = len(known), np.ones(len(numbers) - len(known), bool)
        rows = np.arange(len(numbers))
        ring_size = min(count, self.max_pending_count)
        is_deferred = ~known & defer_unknown
        has_own_slot = np.concatenate([is_deferred, all_scheduled])
        own_slots = ring_size + np.cumsum(has_own_slot) - 1
        slots = np.where(has_own_slot, own_slots, rows % max(ring_size, 1))
        known_flags = SCORE | (LEARN if self.is_immediate else DEFER)
        flags = DECIDE | np.where(known, known_flags, is_deferred * DEFER)
        decisions = np.column_stack([rows[:count], rows[:count] + 1, slots[:count], flags])

        is_delayed = np.concatenate([known & (not self.is_immediate), all_scheduled])
        arriving = np.flatnonzero(is_delayed & (due_rounds < first_round + count))
        if not len(arriving):
            return decisions, slots
        arriving = arriving[np.argsort(numbers[arriving], kind="stable")]
        flags = np.full(len(arriving), SCORE | RELEASE | LEARN)
        arrivals = np.column_stack([arriving, arriving + 1, slots[arriving], flags])
        positions = np.maximum(due_rounds[arriving] - first_round + 1, 0)
        return np.insert(decisions, positions, arrivals, axis=0), slots


@dataclass
class FeedbackSchedule(Schedule):
    """Rounds are decided `block` at a time; their losses arrive `delay` rounds after the last.

    A loss that arrives in the middle of a block is delivered after that block.
    """

    delay: int = 0
    block: int = 1

    def __post_init__(self) -> None:
        check_integer(self.delay, "delay", 0)
        check_integer(self.block, "block")

    @property
    def is_immediate(self) -> bool:
        return self.delay == 0 and self.block == 1

    @property
    def rounded_delay(self) -> int:
        """The delay, rounded up to a multiple of `block`."""
        return -(-self.delay // self.block) * self.block

    @property
    def max_pending_count(self) -> int:
        return self.rounded_delay + self.block

    def compute_due_rounds(self, round_numbers: Array) -> Array:
        """Return, for each round, the round after whose decision its loss arrives."""
        return (round_numbers // self.block + 1) * self.block - 1 + self.rounded_delay

    def find_due_rounds(
        self, first_round: int, count: int, scheduled: PendingRounds | None
    ) -> Array:
        numbers = first_round + np.arange(count)
        return self.compute_due_rounds(
            np.append(numbers, scheduled.numbers) if scheduled else numbers
        )


@dataclass
class TimedSchedule(Schedule):
    """A loss arrives just before the first round whose origin is at or after its due time.

    Attributes:
        origins: The time at which each new round is decided, in non-decreasing order.
        due_times: The time at which each new round's loss is known, which is after its origin.
        now: A scheduled loss that is due by this time arrives at once, even without a new round.
    """

    origins: Array
    due_times: Array = field()
    now: float = -np.inf

    @property
    def max_pending_count(self) -> int:
        return len(self.origins)

    def select(self, rows: slice) -> Self:
        return type(self)(self.origins[rows], self.due_times[rows], self.now)

    def find_due_rounds(
        self, first_round: int, count: int, scheduled: PendingRounds | None
    ) -> Array:
        due_times = self.due_times
        if scheduled:
            if scheduled.due_times is None:
                raise StateError("The state's pending rounds have no due times.")
            due_times = np.append(due_times, scheduled.due_times)
        rows = np.searchsorted(self.origins, due_times)
        return np.where((rows < count) | (due_times <= self.now), first_round + rows - 1, _NEVER)
