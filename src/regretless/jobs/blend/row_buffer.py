"""Single rows of `blend`, and the validation of targets."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.engine.rounds import RoundError
from regretless.jobs.blend.config import BlendConfig
from regretless.jobs.blend.metrics import create_losses
from regretless.jobs.blend.model import (
    BlendContext,
    get_learner,
)
from regretless.models.blend.blenders import MEAN, PREDICTION, Forecasts
from regretless.models.kalman import MAX_MAGNITUDE
from regretless.pipeline import (
    Rounds,
    RowBuffer,
)
from regretless.pipeline.input_columns import validate_magnitudes
from regretless.pipeline.row_buffer import to_number

# Under the percentage loss, a target must be at least this large.
_MIN_PERCENTAGE_TARGET = 1e-60


class ForecastBuffer(RowBuffer):
    """One row of forecasts."""

    def __init__(self, context: BlendContext) -> None:
        self.learner, self.config = get_learner(context), context.config
        super().__init__(self.learner, self.learner.expert_count, 1, self.learner.weight_offset)
        self.hints = np.full(1, np.nan)
        self.min_target = _MIN_PERCENTAGE_TARGET * (self.config.loss == "percentage")
        self.bind_learner()

    def create_rounds(self, inputs: Array, targets: Array) -> Rounds:
        contexts = Forecasts(inputs, self.hints, self.row_numbers)
        return Rounds(self.learner, create_losses(self.config, targets[:, 0]), contexts)

    def load_target(self, target: object) -> bool:
        try:
            self.target_view[0] = target
            if self.min_target <= abs(self.target_view[0]) <= MAX_MAGNITUDE:
                return True
        except TypeError, ValueError:
            pass
        self.targets[0] = to_number(target, "The outcome")
        validate_targets(self.config, self.targets, int(self.row_numbers[0]))
        return not math.isnan(self.targets[0])

    def decode_prediction(self) -> float:
        ticket = self.ticket_view
        return ticket[PREDICTION] if ticket[MEAN] == ticket[MEAN] else math.nan


def validate_targets(config: BlendConfig, targets: Array, first_round: int) -> None:
    """Reject a target that cannot be learned from, before it is scheduled."""
    validate_magnitudes(targets[:, None], ["its outcome"], first_round)
    if config.loss == "percentage" and (is_zero := abs(targets) < _MIN_PERCENTAGE_TARGET).any():
        row, cause = int(is_zero.argmax()), "its outcome is 0, so a percentage error is undefined"
        raise RoundError(first_round + row, row, cause)
