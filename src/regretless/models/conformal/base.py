"""What all calibrators share: their contexts, nested bounds, and the count of misses."""

import math
from collections.abc import Iterable

import numpy as np

from regretless.arrays import Array, check_number
from regretless.domains import Reals
from regretless.engine import Hint, Learner, Loss
from regretless.errors import InputError
from regretless.losses import Stream
from regretless.losses.rows import Rows
from regretless.state import register
from regretless.state.fields import Floats, Integer, Integers
from regretless.vectors import fill

#: A round's point forecast, its hinted error size, its series, its cell and its group.
type PointRow = tuple[float, float, int, int, int]
# The counters of a group: its targets, and their mean, largest mean and largest delay.
TARGET_COUNT, MEAN_DELAY, MAX_MEAN_DELAY, MAX_DELAY = range(4)


def parse_levels(levels: object, option_name: str, limit: float = 100) -> tuple[float, ...]:
    """Return one level or several, in increasing order. Each must lie between 0 and `limit`."""
    given = levels if isinstance(levels, Iterable) and not isinstance(levels, str) else [levels]
    values = sorted(check_number(level, option_name) for level in given)
    for index, value in enumerate(values):
        if not 1e-8 * limit < value < (1 - 1e-8) * limit:
            raise InputError(
                f"{option_name} must lie strictly between 0 and {limit}, not {value:g}."
            )
        if limit == 100 and value < 1:
            raise InputError(
                f"{option_name} is a percentage, and {value:g} is below 1. Did you mean "
                f"{100 * value:g}?"
            )
        if index and value - values[index - 1] < 1e-8 * limit:
            raise InputError(f"{option_name} {value:g} was given twice.")
    return tuple(values)


@register(
    "conformal.point_forecasts",
    centres=Floats(None),
    spreads=Floats("len(centres)"),
    indices=Integers("len(centres)", 3, minimum=0),
)
class PointForecasts(Rows):
    """The contexts of a calibrator.

    Args:
        centres: The point forecasts. NaN gets no interval, and is not learned from.
        spreads: Anything that grows with the expected size of the error, or NaN.
        indices: Each round's series, its cell (a horizon or a position in a block), and its
            group. Each group has its own coverage guarantee.
    """

    def __init__(self, centres: Array, spreads: Array, indices: Array) -> None:
        self.centres, self.spreads, self.indices = centres, spreads, indices

    def get_row(self, t: int) -> PointRow:
        indices = self.indices[t]
        return self.centres[t], self.spreads[t], indices[0], indices[1], indices[2]


@register("conformal.targets", targets=Floats(None), dim=Integer())
class Targets(Stream):
    """The targets of a calibrator. Its bounds may be infinite, so the loss is taken as zero."""

    def __init__(self, targets: Array, dim: int) -> None:
        self.targets, self.dim = targets, dim

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        fill(gradient, 0.0)
        return 0.0


@register(
    "conformal.calibrator",
    levels=Floats("dim", minimum=5e-324, below=1),
    counters=Floats(None, 4),
    miss_counts=Floats("dim"),
    invariants=("ticket_size == dim + 1 + get_record_size()", "has_valid_contexts()"),
)
class Calibrator(Learner):
    """Its action is a quantile for each of `levels`, in increasing order.

    A ticket holds the quantiles, the group's target count at the decision, and a record for the
    subclass. The delay of a round is the number of its group's targets that were learned between
    its decision and its own target, that one included.
    """

    def __init__(self, levels: Array) -> None:
        self.levels, self.counters = levels, np.zeros((1, 4))
        self.miss_counts = np.zeros(len(levels))
        super().__init__(Reals(len(levels)), len(levels) + 1 + self.get_record_size())

    def get_record_size(self) -> int:
        return 0

    def get_index_limits(self) -> tuple[float, float, float]:
        """Return the bounds on a context's series, cell and group."""
        return math.inf, math.inf, 1

    def has_valid_contexts(self) -> bool:
        """Return whether the pending rounds of a loaded state fit this learner."""
        return len(self.counters) == self.get_index_limits()[2] and all(
            isinstance(queue.contexts, PointForecasts)
            and (queue.contexts.indices < self.get_index_limits()).all()
            and queue.tickets.shape[1] >= self.ticket_size
            for queue in self.round_state.queues
        )

    def decide(self, context: PointRow, hint: Hint, ticket: Array) -> None:
        quantiles, centre = ticket[: self.dim], context[0]
        ticket[self.dim] = self.counters[context[4], TARGET_COUNT]
        if math.isnan(centre):
            fill(quantiles, math.nan)
            return
        self.write_offsets(context, quantiles, ticket[self.dim + 1 :])
        # Bounds only move outwards to avoid crossing, which cannot add a miss.
        for q in range(1, self.dim):
            if self.is_upper(q):
                quantiles[q] = max(quantiles[q], quantiles[q - 1])
        for q in range(self.dim - 2, -1, -1):
            if not self.is_upper(q):
                quantiles[q] = min(quantiles[q], quantiles[q + 1])
        for q in range(self.dim):
            quantiles[q] += centre

    def learn(self, context: PointRow, ticket: Array, loss: Loss) -> None:
        target, counters = loss.stream.targets[loss.t], self.counters[context[4]]
        if math.isnan(context[0] + target):
            return
        counters[TARGET_COUNT] += 1.0
        delay = counters[TARGET_COUNT] - ticket[self.dim]
        counters[MEAN_DELAY] += (delay - counters[MEAN_DELAY]) / counters[TARGET_COUNT]
        counters[MAX_MEAN_DELAY] = max(counters[MAX_MEAN_DELAY], counters[MEAN_DELAY])
        counters[MAX_DELAY] = max(counters[MAX_DELAY], delay)
        for q in range(self.dim):
            self.miss_counts[q] += self.is_miss(q, ticket[q], target)
        self.learn_target(context, ticket[: self.dim], ticket[self.dim + 1 :], target)

    def is_upper(self, q: int) -> bool:
        """Return whether quantile q is an upper bound."""
        return self.levels[q] >= 0.5

    def is_miss(self, q: int, quantile: float, target: float) -> bool:
        """Return whether the target lies beyond the quantile, on the side away from the median."""
        return target > quantile if self.is_upper(q) else target < quantile

    def write_offsets(self, context: PointRow, offsets: Array, record: Array) -> None:
        """Write each quantile minus the point forecast, and what `learn_target` will need."""
        raise NotImplementedError

    def learn_target(
        self, context: PointRow, quantiles: Array, record: Array, target: float
    ) -> None:
        raise NotImplementedError

    def get_excess_limit(self, miss_rate: float, tail_count: int) -> float:
        """Return a proved limit on an interval's misses beyond `miss_rate` times the targets.

        It holds for every sequence of targets, and is infinite for a method without a theorem.
        """
        return math.inf

    def get_coverage_bound(self, level: float, tail_count: int = 2) -> float | None:
        """Return the least possible coverage at `level`, over the targets learned."""
        target_count = self.counters[:, TARGET_COUNT].sum()
        excess = self.get_excess_limit(1 - level, tail_count) if target_count else math.inf
        return float(max(level - excess / target_count, 0.0)) if excess < math.inf else None
