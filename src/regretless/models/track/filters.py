"""A bank of Kalman filters for a moving point."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_positive, to_float_array
from regretless.errors import InputError, make_unknown_name_error
from regretless.jit import Part, noinline
from regretless.matrices import multiply_vector
from regretless.state import register
from regretless.state.fields import Boolean, Floats, Integers, Scratch
from regretless.vectors import copy, fill

MOTION_MODELS = ("still", "constant", "damped")
_STILL, _CONSTANT, _DAMPED = range(3)
# Damping times are in typical steps. Process noises are variances per typical step, in units of
# the measurement variance.
_DAMPING_TIMES = (0.5, 1.5, 4.0, 12.0, 40.0)
_POSITION_NOISES = (1e-4, 1e-2, 0.1, 1.0, 1e3)
_VELOCITY_NOISES = (1e-8, 1e-6, 1e-4, 3e-3, 0.1, 1.0, 10.0, 1e3)
#: The columns of `KalmanBank.transitions`. The first two form the transition matrix
#: [[1, VELOCITY_GAIN], [0, VELOCITY_DECAY]], and the next three the process noise covariance.
VELOCITY_GAIN, VELOCITY_DECAY, POSITION_NOISE, CROSS_NOISE, VELOCITY_NOISE = range(5)
INITIAL_VELOCITY_VARIANCE = 5


@register(
    "track.kalman_bank",
    models=Integers(None, minimum=0, below=len(MOTION_MODELS)),
    damping_times=Floats("len(models)"),
    process_noises=Floats("len(models)"),
    is_damping_relative=Boolean(),
    positions=Floats("len(models)", None),
    velocities=Floats("len(models)", "dim"),
    covariances=Floats("len(models)", "dim", 3),
    typical_variances=Floats("len(models)"),
    log_step=Floats(1),
    step_count=Floats(1),
    dynamics=Floats(None, "len(dynamics)"),
    forecasts=Scratch("len(models)", "dim"),
    forecast_variances=Scratch("len(models)"),
    transitions=Scratch("len(models)", 6),
    matrix_buffers=Scratch(3, "len(dynamics)", "len(dynamics)"),
    invariants=("len(dynamics) in (0, dim)",),
)
class KalmanBank(Part):
    """One filter for each motion model, damping time and process noise, run on each coordinate.

    In the still model the position is a random walk. In the others the velocity is, and it decays
    in the damped model. Variances are in units of the measurement variance, and times in units of
    the typical step, a running geometric mean. No unit of space or time is assumed.

    Attributes:
        models: Each filter's index in `MOTION_MODELS`.
        covariances: The position variance, the cross term and the velocity variance. The last is
            negative until the first time step.
        forecasts, forecast_variances, transitions: The results of `predict`.
        typical_variances: A running geometric mean of `forecast_variances`.
    """

    def __init__(
        self, dim: int, model: str, damping: float | None, dynamics: ArrayLike | None
    ) -> None:
        settings = _list_filter_settings(model, damping)
        count = len(settings)
        self.models = np.array([setting[0] for setting in settings])
        self.damping_times, self.process_noises = np.array(settings)[:, 1:].T.copy()
        self.is_damping_relative = damping is None
        self.positions, self.velocities = np.zeros((count, dim)), np.zeros((count, dim))
        self.covariances, self.typical_variances = np.zeros((count, dim, 3)), np.ones(count)
        self.log_step, self.step_count = np.zeros(1), np.zeros(1)
        self.dynamics = np.zeros((0, 0)) if dynamics is None else _check_dynamics(dynamics, dim)
        self.forecasts, self.forecast_variances = np.zeros((count, dim)), np.zeros(count)
        self.transitions = np.zeros((count, 6))
        self.matrix_buffers = np.zeros((3, *self.dynamics.shape))

    @property
    def dim(self) -> int:
        return self.positions.shape[1]

    def get_typical_step(self, elapsed: float) -> float:
        """Return the typical step, including one more of length `elapsed` if that is positive."""
        if not elapsed > 0.0:
            return math.exp(self.log_step[0])
        rate = max(1.0 / (self.step_count[0] + 1.0), 1e-3)
        return math.exp(self.log_step[0] + rate * (math.log(elapsed) - self.log_step[0]))

    @noinline
    def predict(self, elapsed: float, unit: float) -> None:
        """Forecast `elapsed` after the last correction, with `unit` as the typical step."""
        steps = min(elapsed / unit, 1e6)
        for index in range(len(self.models)):
            transition = self.transitions[index]
            self.write_transition(index, steps, unit, transition)
            gain, total_variance = transition[VELOCITY_GAIN], 0.0
            for i in range(self.dim):
                position_variance, covariance, velocity_variance = self.covariances[index, i]
                if velocity_variance < 0.0:
                    velocity_variance = transition[INITIAL_VELOCITY_VARIANCE]
                total_variance += position_variance
                total_variance += gain * (2.0 * covariance + gain * velocity_variance)
                displacement = gain * self.velocities[index, i]
                self.forecasts[index, i] = self.positions[index, i] + displacement
            state_variance = max(total_variance, 0.0) / self.dim
            self.forecast_variances[index] = 1.0 + transition[POSITION_NOISE] + state_variance
        if len(self.dynamics):
            power = _compute_matrix_power(self.dynamics, round(elapsed), self.matrix_buffers)
            for index in range(len(self.models)):
                multiply_vector(power, self.positions[index], self.forecasts[index])

    def write_transition(self, index: int, steps: float, unit: float, transition: Array) -> None:
        """Discretise a filter's motion model exactly, over `steps` typical steps."""
        noise, damping = self.process_noises[index], self.damping_times[index]
        damping = damping if self.is_damping_relative else damping / unit
        if self.models[index] == _STILL:
            gain, decay, position_noise, cross_noise, velocity_noise = 0.0, 0.0, steps, 0.0, 0.0
        elif steps < 1e-4 * damping:
            gain, decay, velocity_noise = steps, 1.0, steps
            position_noise, cross_noise = steps**3 / 3.0, steps**2 / 2.0
        else:
            decayed = -math.expm1(-steps / damping)
            gain, decay = damping * decayed, 1.0 - decayed
            cross_noise, velocity_noise = gain * gain / 2.0, gain * (1.0 + decay) / 2.0
            position_noise = damping * (damping * (steps - gain) - cross_noise)
        transition[VELOCITY_GAIN], transition[VELOCITY_DECAY] = gain * unit, decay
        transition[POSITION_NOISE] = noise * position_noise
        transition[CROSS_NOISE] = noise * cross_noise / unit
        transition[VELOCITY_NOISE] = noise * velocity_noise / unit / unit
        initial_variance = min(noise * damping / 2.0, 100.0 + noise)
        transition[INITIAL_VELOCITY_VARIANCE] = initial_variance / unit / unit

    @noinline
    def correct(
        self, elapsed: float, point: Array, variance: float, is_observed: Array, is_started: Array
    ) -> None:
        """Update the last `predict` with the observed coordinates of a point of this `variance`."""
        for index in range(len(self.models)):
            transition = self.transitions[index]
            for i in range(len(point)):
                covariance = self.covariances[index, i]
                if not is_started[i]:
                    self.positions[index, i] = point[i] if is_observed[i] else 0.0
                    covariance[0], covariance[2] = variance, -1.0
                    continue
                if covariance[2] < 0.0 and elapsed > 0.0:
                    covariance[2] = transition[INITIAL_VELOCITY_VARIANCE]
                position_gain, velocity_gain = update_covariance(
                    covariance, transition, is_observed[i] / variance
                )
                innovation = point[i] - self.forecasts[index, i] if is_observed[i] else 0.0
                self.positions[index, i] = self.forecasts[index, i] + position_gain * innovation
                self.velocities[index, i] *= transition[VELOCITY_DECAY]
                self.velocities[index, i] += velocity_gain * innovation
        if elapsed > 0.0:
            self.log_step[0] = math.log(self.get_typical_step(elapsed))
            self.step_count[0] += 1.0
            rate = max(1.0 / self.step_count[0], 0.05)
            for index in range(len(self.models)):
                ratio = self.forecast_variances[index] / self.typical_variances[index]
                self.typical_variances[index] *= ratio**rate

    def compute_variance_ratio(self, weights: Array) -> float:
        """Return the weighted mean of each forecast's variance over its typical variance."""
        result = 0.0
        for index in range(len(weights)):
            ratio = self.forecast_variances[index] / self.typical_variances[index]
            result += weights[index] * ratio
        return result

    def write_model_weights(self, weights: Array, out: Array) -> None:
        """Write the sum of the filters' `weights` for each motion model."""
        fill(out, 0.0)
        for index in range(len(weights)):
            out[self.models[index]] += weights[index]


def update_covariance(
    covariance: Array, transition: Array, precision: float
) -> tuple[float, float]:
    """Apply a transition and a measurement of this `precision`. Return the two Kalman gains."""
    position, cross, velocity = covariance[0], covariance[1], covariance[2]
    gain, decay = transition[VELOCITY_GAIN], transition[VELOCITY_DECAY]
    position += gain * (2.0 * cross + gain * velocity) + transition[POSITION_NOISE]
    position = max(position, 0.0)
    cross = decay * (cross + gain * velocity) + transition[CROSS_NOISE]
    shrinkage = 1.0 / (1.0 + precision * position)
    covariance[0], covariance[1] = position * shrinkage, cross * shrinkage
    if velocity >= 0.0:
        velocity = decay * decay * velocity + transition[VELOCITY_NOISE]
        covariance[2] = max(velocity - cross * cross * precision * shrinkage, 0.0)
    return covariance[0] * precision, covariance[1] * precision


def _compute_matrix_power(matrix: Array, exponent: int, buffers: Array) -> Array:
    result, square, product = buffers[0], buffers[1], buffers[2]
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            result[i, j], square[i, j] = i == j, matrix[i, j]
    while exponent > 0:
        if exponent % 2:
            _multiply_in_place(result, square, product)
        exponent //= 2
        if exponent:
            _multiply_in_place(square, square, product)
    return result


def _multiply_in_place(left: Array, right: Array, product: Array) -> None:
    """left = left @ right"""
    for i in range(len(left)):
        multiply_vector(right.T, left[i], product[i])
    for i in range(len(left)):
        copy(product[i], left[i])


def _list_filter_settings(model: str, damping: float | None) -> list[tuple[int, float, float]]:
    """Return the motion model, damping time and process noise of each filter."""
    if model not in ("auto", *MOTION_MODELS):
        raise make_unknown_name_error("motion model", str(model), ("auto", *MOTION_MODELS))
    if damping is not None and model != "damped":
        raise InputError(f"damping applies to the damped model only, not to {model!r}.")
    settings = [(_STILL, 0.0, noise) for noise in _POSITION_NOISES]
    settings += [(_CONSTANT, math.inf, noise) for noise in _VELOCITY_NOISES]
    times = _DAMPING_TIMES if damping is None else [check_positive(damping, "damping")]
    # With little noise and a short damping time, a filter would duplicate the still model.
    settings += [
        (_DAMPED, time, noise)
        for time in times
        for noise in _VELOCITY_NOISES
        if damping is not None or noise * time**3 >= 0.01
    ]
    return [setting for setting in settings if model in ("auto", MOTION_MODELS[setting[0]])]


def _check_dynamics(dynamics: ArrayLike, dim: int) -> Array:
    matrix = to_float_array(dynamics, "The dynamics").copy()
    if matrix.shape != (dim, dim) or not np.isfinite(matrix).all():
        raise InputError(
            f"The dynamics must be a {dim} by {dim} matrix of finite numbers, with a row and a "
            f"column for each coordinate, but have shape {matrix.shape}."
        )
    return matrix
