"""The regressor."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, noinline
from regretless.models.kalman import Kalman, RobustScale, get_rounding_floor
from regretless.models.learn.additive import LINEAR_MODEL, SPLINE_MODEL
from regretless.models.learn.base import (
    ACTION,
    HEADER_SIZE,
    IS_HINT_EXCLUDED,
    LAST,
    MEMBER_WEIGHTS,
    SERIAL_WEIGHT,
    TARGET_COUNT,
    SupervisedLearner,
)
from regretless.models.learn.examples import Example, ModelShape
from regretless.models.learn.forest import RECENT_GROUP, SERIAL_GROUP, STATIC_GROUP
from regretless.models.learn.log_regression import LogRegression
from regretless.models.learn.mixture import (
    FOREST_MEMBER,
    LINEAR_MEMBER,
    MEMBER_COUNT,
    NEIGHBORS_MEMBER,
    STACK_MEMBER,
)
from regretless.models.learn.serial_regression import (
    INPUT_SIZE,
    JOINT_EXPERT,
    AdditiveRegression,
    SerialRegression,
)
from regretless.models.learn.target_history import LAST_ERROR, LAST_RESIDUAL
from regretless.models.outliers import OutlierRule
from regretless.state import register
from regretless.state.fields import Floats, Instance, Integer, Scratch
from regretless.vectors import dot

# The static stack corrects the static spline model from the linear and joint models and the hint,
# and in an ensemble from six non-linear predictions and two of the logarithmic model.
LINEAR_INPUT_COUNT, STATIC_INPUT_COUNT, SERIAL_INPUT_COUNT = 3, 11, 7
# After the header and the inputs of `SerialRegression`, a ticket has the hint, the static
# prediction, the members' predictions, and each stack's base prediction and inputs.
HINT = HEADER_SIZE + INPUT_SIZE
STATIC_PREDICTION, MEMBERS = HINT + 1, HINT + 2
STATIC_STACK = MEMBERS + MEMBER_COUNT
SERIAL_STACK = STATIC_STACK + 1 + STATIC_INPUT_COUNT
TICKET_SIZE = SERIAL_STACK + 1 + SERIAL_INPUT_COUNT
#: Until this many targets are known, every member of an ensemble gives the linear prediction.
WARM_UP_ROWS = 50
# The sources of the outlier rule.
MODEL_SOURCE, HINT_SOURCE = range(2)


@register(
    "learn.residual_stack",
    model=Instance(Kalman),
    errors=Instance(RobustScale),
    features=Scratch("model.size"),
)
class ResidualStack(Part):
    """Adds a learned linear combination of some differences to a base prediction.

    Its methods take `inputs`: the base prediction, and then the differences.
    """

    def __init__(self, input_count: int) -> None:
        self.model, self.errors = Kalman([0.1] * input_count, 1e-5), RobustScale(100)
        self.features = np.zeros(input_count)

    @noinline
    def predict(self, inputs: Array) -> float:
        for j in range(len(self.features)):
            self.features[j] = self.errors.normalise(inputs[1 + j], 100.0)
        return inputs[0] + self.errors.size * self.model.forecast(self.features)

    @noinline
    def update(self, inputs: Array, target: float, weight: float) -> None:
        error = self.predict(inputs) - target
        slope = self.errors.normalise(error, 1e6)
        # A large error is given a large noise variance, as under a heavy-tailed distribution.
        precision = weight / max(2.0, 0.1 * slope * slope)
        self.model.observe(self.features, precision * slope, precision)
        self.errors.observe(error, get_rounding_floor(target))


@register(
    "learn.regressor",
    ticket_size=Integer(equals="TICKET_SIZE"),
    serial=Instance(SerialRegression),
    static=Instance(AdditiveRegression).optional(),
    logarithmic=Instance(LogRegression).optional(),
    static_stack=Instance(ResidualStack).optional(),
    serial_stack=Instance(ResidualStack).optional(),
    outlier_rule=Instance(OutlierRule),
    lower_bound=Floats(1),
    invariants=(
        "static.models.input_shape == serial.additive.models.input_shape",
        "not is_ensemble or logarithmic.additive.models.input_shape == static.models.input_shape",
        "static_stack.model.size <= STATIC_INPUT_COUNT",
        "serial_stack.model.size == SERIAL_INPUT_COUNT",
        "len(outlier_rule.mean_errors) == 2",
    ),
)
class Regressor(SupervisedLearner):
    """Predicts a number, under `Squared` losses.

    The linear prediction comes from `serial`, which uses the latest targets. `static` does not,
    and `static_stack` combines it with the non-linear models. In an ensemble, `serial_stack`
    corrects that from the linear prediction, the last residual, and the non-linear predictions of
    the linear model's residual.

    Attributes:
        lower_bound: 0 until a negative target has been seen.
    """

    def __init__(self, is_serial: bool = True, is_ensemble: bool = False) -> None:
        super().__init__(TICKET_SIZE, is_serial, is_ensemble)
        self.serial, self.static = SerialRegression(), AdditiveRegression()
        self.logarithmic = LogRegression()
        self.static_stack = ResidualStack(STATIC_INPUT_COUNT if is_ensemble else LINEAR_INPUT_COUNT)
        self.serial_stack = ResidualStack(SERIAL_INPUT_COUNT)
        self.serial_stack.model.weights[0] = 0.5
        self.outlier_rule, self.lower_bound = OutlierRule(2), np.zeros(1)

    @property
    def shape(self) -> ModelShape:
        models, series_count = self.serial.additive.models, len(self.history.series)
        slot_count = len(models.sparse_features)
        return ModelShape(models.column_count, self.category_count, slot_count, series_count)

    @property
    def uses_logarithm(self) -> bool:
        return self.is_ensemble and self.lower_bound[0] == 0.0

    def resize_models(self, shape: ModelShape) -> None:
        self.serial.additive.resize(shape)
        self.static.resize(shape)
        if self.is_ensemble:
            self.logarithmic.additive.resize(shape)

    def get_coefficients(self) -> tuple[Array, Array]:
        return self.serial.additive.models.get_coefficients()

    def load_row(self, example: Example, ticket: Array) -> bool:
        self.static.models.load_row(example, ticket[:0])
        self.nonlinear.predict(example, ticket[LAST])
        if self.uses_logarithm:
            self.logarithmic.additive.models.load_row(example, ticket[:0])
        return self.serial.additive.models.load_row(example, ticket[LAST : LAST + 2])

    def predict_row(self, hint: float, latest: Array, ticket: Array) -> float:
        ticket[HINT] = hint
        deviation = hint - self.serial.additive.get_prediction(SPLINE_MODEL)
        if ticket[TARGET_COUNT] and self.outlier_rule.is_outlier(HINT_SOURCE, deviation):
            hint, ticket[IS_HINT_EXCLUDED] = math.nan, 1.0
        linear = self.serial.predict(hint, ticket[LAST], latest[LAST_ERROR], ticket[HEADER_SIZE:])
        members, serial_weight = ticket[MEMBERS:STATIC_STACK], ticket[SERIAL_WEIGHT]
        self.write_static_inputs(math.nan if self.hints_last_target else hint, ticket)
        static = ticket[STATIC_PREDICTION] = self.static_stack.predict(ticket[STATIC_STACK:])
        prediction = linear if serial_weight == 1.0 else static + serial_weight * (linear - static)
        if not (self.is_ensemble and ticket[TARGET_COUNT]):
            return max(prediction, self.lower_bound[0])
        inputs = ticket[SERIAL_STACK:]
        inputs[0], inputs[1], inputs[2] = static, linear - static, latest[LAST_RESIDUAL]
        inputs[3] = linear - ticket[STATIC_STACK]
        correction = self.serial_stack.predict(inputs) - static
        members[STACK_MEMBER] = static + serial_weight * correction
        members[LINEAR_MEMBER] = prediction
        is_warming_up = ticket[TARGET_COUNT] < WARM_UP_ROWS
        for member in range(MEMBER_COUNT):
            value = prediction if is_warming_up else members[member]
            members[member] = max(value, self.lower_bound[0])
        return dot(members, ticket[MEMBER_WEIGHTS:HEADER_SIZE])

    @noinline
    def write_static_inputs(self, hint: float, ticket: Array) -> None:
        """Write the static stack's inputs, and all predictions of the non-linear models."""
        base, inputs = self.static.get_prediction(SPLINE_MODEL), ticket[STATIC_STACK:]
        inputs[0], inputs[1] = base, self.static.get_prediction(LINEAR_MODEL) - base
        inputs[2] = self.static.get_prediction(JOINT_EXPERT) - base
        inputs[3] = 0.0 if math.isnan(hint) else hint - base
        if not self.is_ensemble:
            return
        trees, neighbors = self.nonlinear.tree_predictions, self.nonlinear.neighbor_predictions
        for i in range(2):
            inputs[4 + i] = trees[STATIC_GROUP, i, 0] - base
            inputs[6 + i] = neighbors[0, i, 0] - base
            # These predict the residual of the linear model.
            ticket[SERIAL_STACK + 4 + i] = trees[SERIAL_GROUP, i, 0]
            ticket[SERIAL_STACK + 6 + i] = neighbors[1, i, 0]
        inputs[8] = trees[RECENT_GROUP, 1, 0] - base
        inputs[9] = self.nonlinear.network_predictions[0] - base
        inputs[10] = inputs[11] = 0.0
        if self.uses_logarithm:
            inputs[10] = self.logarithmic.get_prediction(SPLINE_MODEL) - base
            inputs[11] = self.logarithmic.get_prediction(JOINT_EXPERT) - base
        ticket[MEMBERS + FOREST_MEMBER] = trees[STATIC_GROUP, 0, 0]
        ticket[MEMBERS + NEIGHBORS_MEMBER] = neighbors[0, 1, 0]

    def update_models(
        self, example: Example, ticket: Array, target: float, weight: float, previous: Array
    ) -> tuple[float, float]:
        if target < 0.0:
            self.lower_bound[0] = -math.inf
        was_trained, residual = ticket[TARGET_COUNT] > 0.0, 0.0
        if was_trained:
            model_error = target - ticket[HEADER_SIZE + SPLINE_MODEL]
            self.outlier_rule.observe_move(model_error)
            self.outlier_rule.observe_error(MODEL_SOURCE, model_error)
            self.outlier_rule.observe_error(HINT_SOURCE, target - ticket[HINT])
        is_static_trained = self.static.models.round_count[0] > 0
        if was_trained and is_static_trained:
            residual = self.update_stacks(ticket, target, weight, previous)
        if self.is_ensemble:
            linear_residual = target - ticket[SERIAL_STACK] - ticket[SERIAL_STACK + 1]
            self.nonlinear.update(0, target, linear_residual if was_trained else 0.0, weight)
        if self.uses_logarithm:
            self.logarithmic.update(example, target, weight)
        self.static.update(example, target, weight, self.static_stack.errors)
        error = self.serial.update(example, ticket[HEADER_SIZE:], target, weight, was_trained)
        return error, residual

    def update_stacks(self, ticket: Array, target: float, weight: float, previous: Array) -> float:
        """Update the stacks and the mixture, and return the static prediction's residual."""
        residual, errors = target - ticket[STATIC_PREDICTION], self.static_stack.errors
        if len(previous):
            current = errors.normalise(residual, 4.0)
            last = errors.normalise(previous[LAST_RESIDUAL], 4.0)
            self.history.observe_pair(current * last, 0.5 * (current * current + last * last))
        self.static_stack.update(ticket[STATIC_STACK:], target, weight)
        if self.is_ensemble:
            self.serial_stack.update(ticket[SERIAL_STACK:], target, weight)
            for member in range(MEMBER_COUNT):
                self.mixture.losses[member] = (ticket[MEMBERS + member] - target) ** 2
            loss = (ticket[ACTION] - target) ** 2
            self.mixture.update(ticket[MEMBER_WEIGHTS:HEADER_SIZE], loss, weight)
        return residual
