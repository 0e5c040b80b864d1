"""What the classifiers and the regressor share: the ticket header and the steps of a round."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.domains import Reals
from regretless.engine import Hint, Learner, Loss
from regretless.models.kalman import MAX_MAGNITUDE
from regretless.models.learn.examples import Example, Examples, ModelShape, pad_array
from regretless.models.learn.mixture import MEMBER_COUNT, MemberMixture
from regretless.models.learn.nonlinear import NonlinearInterface, NonlinearModels
from regretless.models.learn.target_history import (
    LAST_POSITION,
    LAST_TARGET,
    SECOND_LAST_TARGET,
    TargetHistory,
)
from regretless.state import register
from regretless.state.fields import Boolean, Floats, Instance, Integer, Scratch

# The header of a ticket. It holds the action; the number and the sum of the targets learned before
# it; the series' two latest targets; the value of `call_count`; the row's position in its series
# and its distance from the last known target; the weight of the serial prediction; whether the
# hint was excluded as an outlier; and the members' weights.
ACTION, TARGET_COUNT, TARGET_SUM, LAST, SECOND_LAST, CALL_NUMBER = range(6)
POSITION, GAP, SERIAL_WEIGHT, IS_HINT_EXCLUDED, MEMBER_WEIGHTS = range(6, 11)
HEADER_SIZE = MEMBER_WEIGHTS + MEMBER_COUNT
#: A sample weight counts for at most this multiple of the mean weight.
MAX_RELATIVE_WEIGHT = 50.0


@register(
    "learn.supervised_learner",
    dim=Integer(equals=1),
    is_serial=Boolean(),
    is_ensemble=Boolean(),
    hints_last_target=Boolean(),
    category_count=Integer(),
    history=Instance(TargetHistory),
    nonlinear=Instance(NonlinearInterface).optional(),
    mixture=Instance(MemberMixture).optional(),
    target_totals=Floats(2),
    mean_weight=Floats(2),
    call_count=Floats(1, minimum=0),
    loaded_call=Scratch(1),
    invariants=(
        "create_missing_parts()",
        "is_ensemble == isinstance(nonlinear, NonlinearModels)",
        "can_read_pending_rounds()",
    ),
)
class SupervisedLearner(Learner):
    """A learner whose contexts are `Examples`, and whose action is one number.

    A row with a value above `MAX_MAGNITUDE` gets the action NaN, so that its round is rejected.

    Args:
        ticket_size: The header and the subclass's own values.
        is_serial: Whether the latest targets and errors are used as features.
        is_ensemble: Whether the non-linear models are used.

    Attributes:
        hints_last_target: Whether the hint is the latest target instead of the context's hint.
        target_totals: The number and the sum of the targets that have been learned.
        mean_weight: The number and the mean of their positive sample weights.
        call_count: The number of calls of `decide` and `learn`.
        loaded_call: The call whose row the models still hold, so that `learn` need not reload it.
    """

    def __init__(self, ticket_size: int, is_serial: bool, is_ensemble: bool) -> None:
        super().__init__(Reals(1), ticket_size)
        self.is_serial, self.is_ensemble = is_serial, is_ensemble
        self.hints_last_target, self.category_count = False, 0
        self.history = TargetHistory()
        self.nonlinear = NonlinearModels() if is_ensemble else NonlinearInterface()
        self.mixture = MemberMixture()
        self.target_totals, self.mean_weight = np.zeros(2), np.zeros(2)
        self.call_count, self.loaded_call = np.zeros(1), np.zeros(1)

    @property
    def shape(self) -> ModelShape:
        raise NotImplementedError

    @property
    def output_size(self) -> int:
        """The number of leading ticket columns that describe the prediction."""
        return IS_HINT_EXCLUDED + 1

    def resize_models(self, shape: ModelShape) -> None:
        """Grow the subclass's own models to `shape`."""
        raise NotImplementedError

    def get_coefficients(self) -> tuple[Array, Array]:
        """Return the linear weights of the dense columns and of the sparse features.

        With several classes, each has a column for each class.
        """
        raise NotImplementedError

    def is_sufficient(self, shape: ModelShape, row_count: int) -> bool:
        """Return whether `resize` would change nothing."""
        has_capacity = self.nonlinear.has_capacity(row_count)
        return has_capacity and all(a <= b for a, b in zip(shape, self.shape))

    def resize(self, shape: ModelShape, row_count: int) -> None:
        """Grow to at least `shape`, with space to learn `row_count` rows in all.

        New columns count as missing in all earlier rows.
        """
        if self.is_sufficient(shape, row_count):
            return
        self.discard_open_round()
        if shape.slot_count > (slot_count := self.shape.slot_count) > 0:
            # Growing by a constant factor keeps the total cost linear.
            shape = shape._replace(slot_count=max(shape.slot_count, slot_count * 3 // 2))
        shape = ModelShape(*map(max, shape, self.shape))
        self.resize_models(shape)
        self.category_count = shape.category_count
        self.history.resize(shape.series_count)
        self.nonlinear.resize(shape, row_count)
        for rows in self.pending_contexts:
            assert isinstance(rows, Examples)
            rows.dense = pad_array(rows.dense, (len(rows.hints), shape.column_count), np.nan)
            category_shape = len(rows.hints), shape.category_count
            rows.categories = pad_array(rows.categories, category_shape, np.nan)
        self.loaded_call[0] = 0.0

    def create_missing_parts(self) -> bool:
        """Add, untrained, the optional parts that a loaded state lacks, as one of format 1 does."""
        untrained = type(self)(self.is_serial, self.is_ensemble)  # type: ignore[call-arg]
        if vars(untrained).keys() - vars(self).keys():
            untrained.resize(self.shape, 0)
            vars(self).update(vars(untrained) | vars(self))
        return True

    def can_read_pending_rounds(self) -> bool:
        return all(
            isinstance(rows, Examples) and rows.fits_shape(self.shape)
            for rows in self.pending_contexts
        )

    def decide(self, context: Example, hint: Hint, ticket: Array) -> None:
        self.call_count[0] += 1.0
        ticket[CALL_NUMBER] = self.loaded_call[0] = self.call_count[0]
        ticket[TARGET_COUNT], ticket[TARGET_SUM] = self.target_totals[0], self.target_totals[1]
        latest = self.history.series[context.series]
        ticket[LAST], ticket[SECOND_LAST] = latest[LAST_TARGET], latest[SECOND_LAST_TARGET]
        ticket[POSITION], ticket[GAP] = context.position, context.position - latest[LAST_POSITION]
        ticket[SERIAL_WEIGHT] = self.history.get_serial_weight(ticket[GAP])
        ticket[IS_HINT_EXCLUDED] = 0.0
        if self.is_ensemble:
            self.mixture.write_weights(ticket[MEMBER_WEIGHTS:HEADER_SIZE])
        is_valid = self.load_row(context, ticket) and not abs(context.hint) > MAX_MAGNITUDE
        expected = ticket[LAST] if self.hints_last_target else context.hint
        action = self.predict_row(expected, latest, ticket)
        ticket[ACTION] = action if is_valid else math.nan

    def learn(self, context: Example, ticket: Array, loss: Loss) -> None:
        if not context.weight > 0.0:
            return
        if ticket[CALL_NUMBER] != self.loaded_call[0]:
            self.load_row(context, ticket)
        self.loaded_call[0] = 0.0
        self.mean_weight[0] += 1.0
        self.mean_weight[1] += (context.weight - self.mean_weight[1]) / self.mean_weight[0]
        weight = min(context.weight / self.mean_weight[1], MAX_RELATIVE_WEIGHT)
        target, latest = loss.stream.targets[loss.t], self.history.series[context.series]
        is_consecutive = ticket[POSITION] == latest[LAST_POSITION] + 1.0
        error, residual = self.update_models(
            context, ticket, target, max(weight, 1e-9), latest if is_consecutive else latest[:0]
        )
        if self.is_serial:
            self.history.min_gap[0] = min(self.history.min_gap[0], max(ticket[GAP], 1.0))
            self.history.record_target(context.series, ticket[POSITION], target, error, residual)
        self.target_totals[0] += 1.0
        self.target_totals[1] += target

    def load_row(self, example: Example, ticket: Array) -> bool:
        """Evaluate every model on a row. Return False if one of its values is too large."""
        raise NotImplementedError

    def predict_row(self, hint: float, latest: Array, ticket: Array) -> float:
        """Combine the models' predictions into the action, and store the inputs in `ticket`.

        `latest` is the series' row of `TargetHistory.series`.
        """
        raise NotImplementedError

    def update_models(
        self, example: Example, ticket: Array, target: float, weight: float, previous: Array
    ) -> tuple[float, float]:
        """Learn a target. Return the linear model's error and the static prediction's residual.

        `previous` is the series' row of `TargetHistory.series` if that describes the row just
        before this one, and is empty otherwise.
        """
        raise NotImplementedError


def exceeds_error_rate(rate: Array, is_large_error: bool, limit: float) -> bool:
    """Update `rate[0]`, the rate of large errors over about 300 rows. Reset it above `limit`."""
    rate[0] += (is_large_error - rate[0]) / 300.0
    if rate[0] <= limit:
        return False
    rate[0] = 0.0
    return True
