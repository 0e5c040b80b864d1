"""Smooth a whole track, using later points as well as earlier ones."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import call
from regretless.models.track.filters import (
    INITIAL_VELOCITY_VARIANCE,
    VELOCITY_DECAY,
    VELOCITY_GAIN,
    KalmanBank,
    update_covariance,
)

# What the forward pass stores for each row.
_POSITION, _POSITION_VARIANCE, _COVARIANCE, _INNOVATION = range(4)
_POSITION_GAIN, _VELOCITY_GAIN, _TRANSITION_GAIN, _TRANSITION_DECAY, _COLUMN_COUNT = range(4, 9)


def smooth_track(
    bank: KalmanBank, times: Array, points: Array, variances: Array, restarts: Array
) -> Array:
    """Return the smoothed positions under the filter of `bank` with the highest likelihood.

    Args:
        bank: The candidate filters. Its state is not used.
        times: Non-decreasing times.
        points: One row for each time, with NaN for a missing coordinate.
        variances: Each point's measurement variance, relative to the typical one.
        restarts: Whether each point follows a jump, and so is independent of the earlier ones.
    """
    steps = np.diff(times)
    unit = float(np.exp(np.log(steps[steps > 0]).mean())) if (steps > 0).any() else 1.0
    columns = np.ascontiguousarray(points.T)
    history, buffer = np.zeros((len(times), _COLUMN_COUNT)), np.zeros(9)

    def run_filter(index: int, column: Array) -> Array:
        sums = np.zeros(3)
        inputs = np.column_stack([times / unit, column, variances, restarts])
        call(_filter_column, bank, index, unit, inputs, history, buffer, sums)
        return sums

    def compute_deviance(index: int) -> float:
        count, squares, log_variances = np.sum([run_filter(index, c) for c in columns], axis=0)
        return float(count * math.log(squares + 1e-300) + log_variances)

    best = min(range(len(bank.models)), key=compute_deviance)
    smoothed = np.empty_like(columns)
    for column, result in zip(columns, smoothed):
        run_filter(best, column)
        call(_smooth_column, history, result)
    return smoothed.T


def _filter_column(
    bank: KalmanBank,
    index: int,
    unit: float,
    inputs: Array,
    history: Array,
    buffer: Array,
    sums: Array,
) -> None:
    """Fill `history`, and sum the count, normalised squares and log variances of innovations."""
    covariance, transition = buffer[:3], buffer[3:]
    position, velocity = math.nan, 0.0
    for row in range(len(inputs)):
        time, value, variance, restarts = inputs[row]
        steps = min(time - inputs[max(row - 1, 0), 0], 1e6)
        bank.write_transition(index, steps, unit, transition)
        record, is_observed = history[row], not math.isnan(value)
        for column in range(_COLUMN_COUNT):
            record[column] = 0.0
        if is_observed and (restarts or math.isnan(position)):
            position, velocity = value, 0.0
            covariance[0], covariance[1] = variance, 0.0
            covariance[2] = transition[INITIAL_VELOCITY_VARIANCE]
            record[_POSITION_GAIN] = 1.0  # With a zero transition, this ends the backward pass.
        elif not math.isnan(position):
            position += transition[VELOCITY_GAIN] * velocity
            innovation = value - position if is_observed else 0.0
            gains = update_covariance(covariance, transition, is_observed / variance)
            position += gains[0] * innovation
            velocity = transition[VELOCITY_DECAY] * velocity + gains[1] * innovation
            precision = max(1.0 - gains[0], 1e-16) / variance
            record[_INNOVATION] = precision * innovation
            record[_POSITION_GAIN], record[_VELOCITY_GAIN] = gains
            record[_TRANSITION_GAIN] = transition[VELOCITY_GAIN]
            record[_TRANSITION_DECAY] = transition[VELOCITY_DECAY]
            if is_observed:
                sums[0] += 1.0
                sums[1] += precision * innovation * innovation
                sums[2] -= math.log(precision)
        record[_POSITION] = position
        record[_POSITION_VARIANCE], record[_COVARIANCE] = covariance[0], covariance[1]


def _smooth_column(history: Array, out: Array) -> None:
    """The backward pass of the Bryson-Frazier smoother, which inverts no covariance."""
    position_adjoint = velocity_adjoint = 0.0
    for row in range(len(history) - 1, -1, -1):
        record = history[row]
        out[row] = record[_POSITION] + record[_POSITION_VARIANCE] * position_adjoint
        out[row] += record[_COVARIANCE] * velocity_adjoint
        position_adjoint *= 1.0 - record[_POSITION_GAIN]
        position_adjoint += record[_INNOVATION] - record[_VELOCITY_GAIN] * velocity_adjoint
        velocity_adjoint *= record[_TRANSITION_DECAY]
        velocity_adjoint += record[_TRANSITION_GAIN] * position_adjoint
