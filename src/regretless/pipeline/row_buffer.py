"""The buffer through which single rows from Python reach a learner."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from struct import Struct
from typing import Any

import numpy as np

from regretless.arrays import Array
from regretless.engine import Learner
from regretless.engine.driver import DECIDE, LEARN, SCORE
from regretless.engine.executor import NO_CONTEXTS, RoundExecutor
from regretless.errors import InputError
from regretless.hints.base import Span
from regretless.jit import Packed
from regretless.pipeline.batches import Rounds
from regretless.tables import format_cell

# Above this many columns, comparing a dict's key order is faster than looking up its keys.
_WIDE_ROW = 100


class RowBuffer:
    """One row's inputs, targets and ticket, bound to the driver once. A task subclasses it.

    The three lie side by side, so that one copy adds them to a log, which is scored in batches.
    Recreate the buffer after any array of its learner has been replaced.

    Args:
        learner: The learner that decides the row.
        input_count, target_count: How many numbers a row has before and after the decision.
        scored_columns: How many leading numbers of the ticket `Task.score_rows` reads.
        logs_inputs: Whether learning and scoring read the inputs. If not, an update may wait for
            the next decision, which saves a call of the driver.

    Attributes:
        inputs, targets, ticket: The row's vectors.
        row_numbers: An array of length one that holds the row's number.
        accepts_raw_rows: Set by the task when the next row may be copied straight into `inputs`:
            the buffer holds no hint or sparse cell, and that row needs no other preparation.
    """

    def __init__(
        self,
        learner: Learner,
        input_count: int,
        target_count: int,
        scored_columns: int,
        logs_inputs: bool = True,
    ) -> None:
        ticket_start = input_count + target_count
        values = np.zeros(ticket_start + learner.ticket_size + learner.dim)
        self.inputs, self.targets, self.ticket = np.split(values, [input_count, ticket_start])
        self.row_numbers = np.zeros(1, np.int64)
        self.input_count, self.input_shape = input_count, (input_count,)
        self.scored_columns, self.logs_inputs = scored_columns, logs_inputs
        # Memory views are several times faster than arrays for single numbers.
        self.target_view: Any = self.targets.data
        self.ticket_view: Any = self.ticket.data
        self.row_number_view: Any = self.row_numbers.data
        self.input_view: Any = self.inputs.data
        self.pack_inputs = Struct(f"{input_count}d").pack_into
        first_logged = 0 if logs_inputs else input_count
        self.log_entry = values[first_logged : ticket_start + scored_columns].data
        self.log = bytearray()
        self.accepts_raw_rows = False
        self.get_values: Callable[[dict[Any, Any]], Iterable[object]] = dict.values

    def create_rounds(self, inputs: Array, targets: Array) -> Rounds:
        """Return the rounds for matrices of inputs and targets, as views of them.

        It is called once with the buffer's own row, and then with logged rows, to score them.
        """
        raise NotImplementedError

    def load_target(self, target: object) -> bool:
        """Validate a target, write it into `targets`, and return whether it is present."""
        raise NotImplementedError

    def decode_prediction(self) -> object:
        """Return what `predict` returns for `ticket`."""
        raise NotImplementedError

    def bind_learner(self) -> None:
        """Create `rounds` and bind the driver. A subclass's constructor calls this last."""
        self.rounds = rounds = self.create_rounds(self.inputs[None], self.targets[None])
        executor = RoundExecutor(rounds.learner, self.ticket)
        hints = rounds.predictor.attach(Span(rounds.learner.dim, 0, 0, 1, rounds.losses))
        contexts = NO_CONTEXTS if rounds.contexts is None else Packed(rounds.contexts)
        inputs = contexts, Packed(hints), Packed(rounds.losses)
        self.decide, self.learn, self.learn_and_decide = (
            executor.bind_steps(steps, *inputs)
            for steps in ((DECIDE,), (SCORE | LEARN,), (SCORE | LEARN, DECIDE))
        )

    def set_keys(self, keys: Sequence[object]) -> None:
        """Set the keys under which a dict holds the inputs. They need not be text."""
        keys = list(keys)
        get_values: Any = itemgetter(*keys) if len(keys) > 1 else lambda r: [r[k] for k in keys]
        self.get_values = get_values
        if len(keys) > _WIDE_ROW:
            self.get_values = lambda row: row.values() if list(row) == keys else get_values(row)

    def drain_log(self) -> tuple[Rounds, Array]:
        """Empty the log, and return its rounds and their tickets."""
        rows = np.frombuffer(self.log).reshape(-1, len(self.log_entry))
        self.log, ticket_start = bytearray(), rows.shape[1] - self.scored_columns
        inputs, targets, tickets = (
            part.copy()
            for part in np.hsplit(rows, [ticket_start - len(self.targets), ticket_start])
        )
        return self.create_rounds(inputs, targets), tickets


def get_named_cells(row: object) -> Mapping[Any, object] | None:
    """Return a dict or a pandas row as a mapping, and None for a row without names."""
    return row if isinstance(row, Mapping) else dict(row.items()) if hasattr(row, "items") else None


def to_number(value: object, description: str) -> float:
    """Return a cell as a number, or NaN if it is empty."""
    try:
        return float(value)  # type: ignore[arg-type]
    except TypeError, ValueError, OverflowError:
        if not format_cell(value):
            return math.nan
        raise InputError(f"{description} must be a number, not {value!r:.40}.") from None
