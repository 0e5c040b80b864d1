"""The classifier for two classes."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.models.kalman import Kalman
from regretless.models.learn.additive import (
    LINEAR_MODEL,
    MODEL_COUNT,
    SPLINE_MODEL,
    AdditiveModels,
)
from regretless.models.learn.base import (
    HEADER_SIZE,
    LAST,
    SERIAL_WEIGHT,
    SupervisedLearner,
    exceeds_error_rate,
)
from regretless.models.learn.class_stack import (
    PROBABILITIES,
    STATIC,
    ClassStack,
    get_ticket_size,
)
from regretless.models.learn.examples import Example, ModelShape
from regretless.models.learn.standardizer import SAMPLING_INTERVAL
from regretless.models.learn.target_history import LAST_ERROR, LAST_TARGET
from regretless.state import register
from regretless.state.fields import Floats, Instance, Integer
from regretless.vectors import clip, exp_nonpositive, fill

# After the header, a ticket has the inputs of the serial combiner: each model's log-odds, the last
# label, the last error and the hint. Those of the static combiner and its output follow.
LAST_LABEL_INPUT, LAST_ERROR_INPUT, HINT_INPUT = range(MODEL_COUNT, MODEL_COUNT + 3)
SERIAL_INPUT_COUNT, STATIC_INPUT_COUNT = MODEL_COUNT + 3, 3
STATIC_INPUTS = HEADER_SIZE + SERIAL_INPUT_COUNT
STATIC_MARGIN = STATIC_INPUTS + STATIC_INPUT_COUNT
MAX_MARGIN = 20.0
#: The models are reset when the spline model is confidently wrong more often than this.
MAX_ERROR_RATE = 0.15
# After this many rows, the static combiner and the autocorrelation need only a sample of them.
_UNSAMPLED_ROWS = 5000


@register("learn.serial_combiner", invariants=("len(prior) == SERIAL_INPUT_COUNT",))
class SerialCombiner(Kalman):
    """A filter whose size is a compile-time constant, so that its loops are unrolled."""

    size = SERIAL_INPUT_COUNT


@register("learn.static_combiner", invariants=("len(prior) == STATIC_INPUT_COUNT",))
class StaticCombiner(Kalman):
    """See `SerialCombiner`."""

    size = STATIC_INPUT_COUNT


@register(
    "learn.binary_classifier",
    ticket_size=Integer(equals="get_ticket_size(2)"),
    models=Instance(AdditiveModels),
    joint_model=Instance(Kalman, size=0),
    serial_combiner=Instance(SerialCombiner),
    static_combiner=Instance(StaticCombiner).optional(),
    stack=Instance(ClassStack, class_count=2).optional(),
    large_error_rate=Floats(1),
)
class BinaryClassifier(SupervisedLearner):
    """Predicts the log-odds of the labels -1 and 1, under `Logistic` losses.

    Each additive model is updated by assumed-density filtering, and its log-odds are shrunk where
    its variance is high. Online Newton steps combine them with the last label, the last error and
    the hint, which is the expected label from -1 to 1. An ensemble then stacks the result with the
    non-linear models.
    """

    def __init__(self, is_serial: bool = True, is_ensemble: bool = False) -> None:
        super().__init__(get_ticket_size(2), is_serial, is_ensemble)
        self.models, self.joint_model = AdditiveModels(6.0), Kalman([], 0.0)
        self.serial_combiner = SerialCombiner([0.2] * MODEL_COUNT + [0.05, 0.05, 0.3], 1e-6)
        self.serial_combiner.weights[:MODEL_COUNT] = 1 / MODEL_COUNT
        self.static_combiner = StaticCombiner([0.2, 0.2, 0.3], 1e-6)
        self.static_combiner.weights[:2] = 0.5
        self.stack = ClassStack(is_ensemble)
        self.stack.resize(2)
        self.stack.is_active[:] = True
        self.large_error_rate = np.zeros(1)

    @property
    def shape(self) -> ModelShape:
        models, series_count = self.models, len(self.history.series)
        slot_count = len(models.sparse_features)
        return ModelShape(models.column_count, self.category_count, slot_count, series_count, 2)

    def resize_models(self, shape: ModelShape) -> None:
        self.models.resize(shape.column_count, shape.slot_count)

    def get_coefficients(self) -> tuple[Array, Array]:
        return self.models.get_coefficients()

    def get_damping(self, k: int) -> float:
        """Return the factor by which averaging over model k's Gaussian margin shrinks it."""
        return 1.0 / math.sqrt(1.0 + math.pi / 8 * self.models.margin_variances[k])

    def load_row(self, example: Example, ticket: Array) -> bool:
        self.nonlinear.predict(example, 0.5 * (ticket[LAST] + 1.0))
        return self.models.load_row(example, ticket[:0])

    def predict_row(self, hint: float, latest: Array, ticket: Array) -> float:
        inputs, static_inputs = ticket[HEADER_SIZE:], ticket[STATIC_INPUTS:]
        for k in range(MODEL_COUNT):
            inputs[k] = clip(self.models.margins[k] * self.get_damping(k), -12.0, 12.0)
        inputs[LAST_LABEL_INPUT] = 0.0 if math.isnan(ticket[LAST]) else ticket[LAST]
        inputs[LAST_ERROR_INPUT] = 2.0 * latest[LAST_ERROR]
        hint_margin = 0.0 if math.isnan(hint) else 2.0 * math.atanh(clip(hint, -0.96, 0.96))
        inputs[HINT_INPUT] = hint_margin
        static_inputs[0], static_inputs[1] = inputs[SPLINE_MODEL], inputs[LINEAR_MODEL]
        static_inputs[2] = 0.0 if self.hints_last_target else hint_margin
        serial = clip(self.serial_combiner.forecast(inputs), -MAX_MARGIN, MAX_MARGIN)
        static = clip(self.static_combiner.forecast(static_inputs), -MAX_MARGIN, MAX_MARGIN)
        ticket[STATIC_MARGIN] = static
        if not self.is_ensemble and ticket[SERIAL_WEIGHT] == 1.0:
            return serial
        linear = self.stack.linear_probabilities
        linear[0, 0], linear[0, 1] = compute_sigmoid(-static), compute_sigmoid(static)
        linear[1, 0], linear[1, 1] = compute_sigmoid(-serial), compute_sigmoid(serial)
        probabilities = self.stack.get_vector(ticket, PROBABILITIES)
        if self.is_ensemble:
            last_class = -1 if math.isnan(ticket[LAST]) else int(ticket[LAST] > 0.0)
            strength = abs(static_inputs[2])
            self.stack.write_linear_inputs(ticket, last_class, int(hint_margin > 0.0), strength)
            self.stack.write_nonlinear_inputs(ticket, self.nonlinear)
            self.stack.predict(ticket, True)
        else:
            for k in range(2):
                change = linear[1, k] - linear[0, k]
                probabilities[k] = linear[0, k] + ticket[SERIAL_WEIGHT] * change
        margin = math.log(max(probabilities[1], 1e-300)) - math.log(max(probabilities[0], 1e-300))
        return clip(margin, -MAX_MARGIN, MAX_MARGIN)

    def update_models(
        self, example: Example, ticket: Array, target: float, weight: float, previous: Array
    ) -> tuple[float, float]:
        label = int(target > 0.0)
        count = self.models.round_count[0]
        is_sampled = count < _UNSAMPLED_ROWS or count % SAMPLING_INTERVAL == 0
        if is_sampled and len(previous):
            probability = compute_sigmoid(previous[LAST_TARGET] * ticket[STATIC_MARGIN])
            if self.is_ensemble:
                probability = self.stack.get_vector(ticket, STATIC)[
                    int(previous[LAST_TARGET] > 0.0)
                ]
            is_repeated = previous[LAST_TARGET] == target
            self.history.observe_pair(is_repeated - probability, 1.0 - probability)
        if self.is_ensemble:
            last_class = -1 if math.isnan(ticket[LAST]) else int(ticket[LAST] > 0.0)
            self.stack.update_mixture(self.mixture, ticket, label, weight)
            self.stack.update(ticket, label, weight, last_class)
            self.nonlinear.update(label, 1.0, 1.0, weight)
        margin = target * self.models.margins[SPLINE_MODEL] * self.get_damping(SPLINE_MODEL)
        # After an abrupt change, starting again is much quicker than unlearning.
        if exceeds_error_rate(self.large_error_rate, margin < -3.0, MAX_ERROR_RATE):
            self.models.reset(self.joint_model)
            for k in range(SERIAL_INPUT_COUNT):
                self.serial_combiner.reset_weight(k)
            fill(self.serial_combiner.weights[:MODEL_COUNT], 1 / MODEL_COUNT)
        error = self.update_additive_models(example, label, weight)
        _update_combiner(self.serial_combiner, ticket[HEADER_SIZE:], label, weight)
        if is_sampled:
            _update_combiner(self.static_combiner, ticket[STATIC_INPUTS:], label, weight)
        return error, 0.0

    def update_additive_models(self, example: Example, label: int, weight: float) -> float:
        """Update the three models, and return their mean error in probability."""
        models, mean_error = self.models, 0.0
        for k in range(MODEL_COUNT):
            damping = self.get_damping(k)
            probability = compute_sigmoid(models.margins[k] * damping)
            curvature = damping * damping * probability * (1.0 - probability)
            # The denominator keeps the variances positive for any weight.
            factor = 1.0
            if weight != 1.0:
                factor = weight / (1.0 + (weight - 1.0) * curvature * models.margin_variances[k])
            models.step_sizes[k] = factor * damping * (label - probability)
            models.variance_reductions[k] = factor * curvature
            mean_error += (label - probability) / MODEL_COUNT
        models.update(example, self.joint_model)
        return mean_error


def compute_sigmoid(margin: float) -> float:
    odds = exp_nonpositive(-abs(margin))
    return (1.0 if margin > 0.0 else odds) / (1.0 + odds)


def _update_combiner(combiner: Kalman, inputs: Array, label: int, weight: float) -> None:
    slope = compute_sigmoid(clip(combiner.forecast(inputs), -MAX_MARGIN, MAX_MARGIN)) - label
    # The floor limits the step after a confident mistake.
    curvature = abs(slope) * max(1.0 - abs(slope), 0.1)
    combiner.observe(inputs, weight * slope, weight * curvature)
