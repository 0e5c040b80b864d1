"""The linear regression that uses the latest targets."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, noinline
from regretless.models.kalman import ExponentialWeights, Kalman, RobustScale, get_rounding_floor
from regretless.models.learn.additive import FIRST_COLUMN, MODEL_COUNT, SPLINE_MODEL, AdditiveModels
from regretless.models.learn.base import exceeds_error_rate
from regretless.models.learn.examples import Example, ModelShape
from regretless.state import register
from regretless.state.fields import Floats, Instance, Scratch
from regretless.vectors import clip, dot

# The inputs that a ticket stores: the experts' predictions, their mixture, its typical error, and
# the corrector's features. The experts are the additive models and then these three.
JOINT_EXPERT, LAST_TARGET_EXPERT, HINT_EXPERT = range(MODEL_COUNT, MODEL_COUNT + 3)
EXPERT_COUNT = MODEL_COUNT + 3
MIXTURE, ERROR_SCALE, FEATURES = range(EXPERT_COUNT, EXPERT_COUNT + 3)
INPUT_SIZE = FEATURES + EXPERT_COUNT + 1
#: The joint model covers at most this many features.
MAX_JOINT_SIZE = 32 + FIRST_COLUMN
#: The models are reset when the spline model's error is large more often than this.
MAX_ERROR_RATE = 0.75


@register(
    "learn.additive_regression",
    models=Instance(AdditiveModels),
    joint_model=Instance(Kalman),
    offset=Floats(1),
    moving_average=Floats(1),
    large_error_rate=Floats(1),
    invariants=("joint_model.size <= FIRST_COLUMN + models.column_count",),
)
class AdditiveRegression(Part):
    """Additive models of a number, with variances relative to the noise so that units cancel.

    Attributes:
        joint_model: Recursive least squares on the first features.
        offset: The first target. The models predict the difference from it.
        moving_average: That of the targets. An error is large if it is twice this baseline's.
    """

    def __init__(self) -> None:
        self.models, self.joint_model = AdditiveModels(20.0), Kalman([10.0] * FIRST_COLUMN, 1e-7)
        self.offset, self.moving_average, self.large_error_rate = (np.zeros(1) for _ in range(3))

    def resize(self, shape: ModelShape) -> None:
        self.models.resize(shape.column_count, shape.slot_count)
        size = min(FIRST_COLUMN + shape.column_count, MAX_JOINT_SIZE)
        self.joint_model.extend(np.full(size - self.joint_model.size, 3.0))

    def get_prediction(self, k: int) -> float:
        """Return the prediction of additive model k, or of the joint model for `JOINT_EXPERT`."""
        if k == JOINT_EXPERT:
            return self.offset[0] + self.joint_model.forecast(self.models.scores)
        return self.offset[0] + self.models.margins[k]

    @noinline
    def update(self, example: Example, target: float, weight: float, errors: RobustScale) -> None:
        """Learn the loaded row's target. Errors are clipped to 20 times the scale `errors`."""
        models, count = self.models, self.models.round_count[0]
        if not count:
            self.offset[0] = target
        self.moving_average[0] += (target - self.moving_average[0]) / min(count + 1.0, 50.0)
        limit = 2.0 * abs(self.moving_average[0] - target) + 1e-6 * abs(target - self.offset[0])
        is_large = abs(self.get_prediction(SPLINE_MODEL) - target) > limit
        # After an abrupt change, starting again is much quicker than unlearning.
        if exceeds_error_rate(self.large_error_rate, is_large, MAX_ERROR_RATE):
            models.reset(self.joint_model)
            self.offset[0] = target
        centered = target - self.offset[0]
        for k in range(MODEL_COUNT):
            precision = weight / (1.0 + weight * models.margin_variances[k])
            models.variance_reductions[k] = precision
            models.step_sizes[k] = precision * errors.clip_value(centered - models.margins[k], 20.0)
        slope = errors.clip_value(self.joint_model.forecast(models.scores) - centered, 20.0)
        self.joint_model.observe(models.scores, weight * slope, weight)
        models.update(example, self.joint_model)


@register(
    "learn.serial_regression",
    additive=Instance(AdditiveRegression),
    expert_weights=Instance(ExponentialWeights),
    corrector=Instance(Kalman, size="EXPERT_COUNT + 1"),
    errors=Instance(RobustScale),
    buffer=Scratch("EXPERT_COUNT"),
    invariants=("len(expert_weights.log_prior) == EXPERT_COUNT",),
)
class SerialRegression(Part):
    """Mixes additive models, the last target and the hint by their recent losses.

    The additive and joint models have the two latest targets as features. A Kalman filter corrects
    the mixture from its differences to the experts, and from its last error.
    """

    def __init__(self) -> None:
        self.additive = AdditiveRegression()
        self.expert_weights = ExponentialWeights([1.0] * (MODEL_COUNT + 1) + [0.1, 0.1])
        self.corrector, self.errors = Kalman([0.05] * (EXPERT_COUNT + 1), 1e-4), RobustScale(100)
        self.buffer = np.zeros(EXPERT_COUNT)

    @noinline
    def predict(self, hint: float, last_target: float, last_error: float, inputs: Array) -> float:
        """Return the prediction for the loaded row, and store what it was made of in `inputs`."""
        for k in range(JOINT_EXPERT + 1):
            inputs[k] = self.additive.get_prediction(k)
        default, errors = inputs[SPLINE_MODEL], self.errors
        inputs[LAST_TARGET_EXPERT] = default if math.isnan(last_target) else last_target
        inputs[HINT_EXPERT] = default if math.isnan(hint) else hint
        self.expert_weights.write_weights(self.buffer)
        is_trained = self.additive.models.round_count[0] > 0
        mixture = dot(self.buffer, inputs) if is_trained else inputs[HINT_EXPERT]
        inputs[MIXTURE], inputs[ERROR_SCALE] = mixture, errors.size
        for k in range(EXPERT_COUNT):
            inputs[FEATURES + k] = errors.normalise(inputs[k] - mixture, 8.0)
        inputs[FEATURES + HINT_EXPERT] *= not math.isnan(hint)
        inputs[FEATURES + EXPERT_COUNT] = errors.normalise(last_error, 8.0)
        return mixture + errors.size * self.corrector.forecast(inputs[FEATURES:])

    @noinline
    def update(
        self, example: Example, inputs: Array, target: float, weight: float, was_trained: bool
    ) -> float:
        """Learn a target, and return the mixture's error; 0 if it was made before any target."""
        error, floor = 0.0, get_rounding_floor(target)
        if was_trained:
            error = target - inputs[MIXTURE]
            for k in range(EXPERT_COUNT):
                self.buffer[k] = weight * (inputs[k] - target) ** 2
            self.expert_weights.update(weight * error * error, self.buffer, floor**2)
            self.errors.observe(error, floor)
        if inputs[ERROR_SCALE]:
            slope = self.corrector.forecast(inputs[FEATURES:]) - error / inputs[ERROR_SCALE]
            self.corrector.observe(inputs[FEATURES:], weight * clip(slope, -5.0, 5.0), weight)
        self.additive.update(example, target, weight, self.errors)
        return error
