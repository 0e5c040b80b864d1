"""The learner that forecasts a moving point."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_number, to_float_array
from regretless.domains import Reals
from regretless.engine import Hint, Learner, Loss
from regretless.engine.learner import check_dense_contexts
from regretless.errors import InputError
from regretless.jit import large_model, noinline
from regretless.losses.rows import Rows
from regretless.models.outliers import OutlierRule
from regretless.models.track.hints import HintMixer
from regretless.models.track.horizon import (
    DISPLACEMENT,
    LAST_POINT,
    LAST_VELOCITY,
    POSITION,
    HorizonForecaster,
)
from regretless.models.track.mixer import compute_squared_error
from regretless.models.track.motion import MotionModel
from regretless.state import register
from regretless.state.fields import Floats, Instance, Scratch
from regretless.vectors import add, add_scaled_into, copy, divide_or_zero, dot, fill, sum_entries

# A ticket has seven vectors, then five scalars. `TicketColumns` describes them.
_ACTION, _UNHINTED, _IS_STARTED, _LAST, _LINEAR, _HINT, _CORRECTED_HINT, _VECTOR_COUNT = range(8)
_OUTLIER_DISTANCE, _IS_HINT_EXCLUDED, _SCALAR_COUNT = 3, 4, 5
# The sources of the outlier rule.
_MODEL_SOURCE, _HINT_SOURCE = range(2)
#: This many consecutive outliers that agree with each other are a real jump.
JUMP_CONFIRMATIONS = 3
# This many consecutive outliers are a change of scale, even if they disagree.
_MAX_OUTLIER_RUN = 6


@dataclass
class TicketColumns:
    """The tickets of a `Tracker`, with one row for each round.

    Attributes:
        forecasts: The actions.
        unhinted: The forecasts from all earlier points, without the hint.
        is_started: Whether each coordinate has a forecast.
        last_points, linear_forecasts: The baselines: the last point, and the line through the
            last two.
        hint_offsets: The hint minus `unhinted`, or 0 without a hint.
        model_weights: The weights of the still, constant and damped models.
        outlier_distances: A point is an outlier if it is farther than this from `unhinted` and
            from the hint.
        is_hint_excluded: Whether the hint was an outlier.
    """

    forecasts: Array
    unhinted: Array
    is_started: Array
    last_points: Array
    linear_forecasts: Array
    hint_offsets: Array
    model_weights: Array
    outlier_distances: Array
    is_hint_excluded: Array


@register(
    "track.tracker",
    motion=Instance(MotionModel),
    hint_mixer=Instance(HintMixer, dim="dim"),
    horizon=Instance(HorizonForecaster, dim="dim"),
    outlier_rule=Instance(OutlierRule),
    last_point=Floats("dim"),
    last_times=Floats("dim"),
    last_velocity=Floats("dim"),
    outlier_offset=Floats("dim"),
    outlier_run_lengths=Floats(2),
    point=Scratch("dim"),
    is_observed=Scratch("dim"),
    is_scored=Scratch("dim"),
    buffer=Scratch("dim"),
    invariants=(
        "ticket_size == _VECTOR_COUNT * dim + _SCALAR_COUNT",
        "motion.filters.dim == dim",
        "len(outlier_rule.mean_errors) == 2",
        "all(rows.values.shape[1] == 1 for rows in pending_contexts)",
    ),
)
class Tracker(Learner):
    """Forecasts where a point will be at a given time, from where it has been observed.

    It mixes Kalman filters for still, constant and damped velocity, learns how far to extrapolate
    over a long step, and learns how far to move towards a hint. It ignores an outlier, unless the
    next two points confirm it. Its accuracy is measured, not proved.

    The context is the round's time, by default its number. A loss or hint stands for the point
    x - gradient, which for `Quadratic` is its centre. `Sightings` allows missing coordinates.

    Args:
        dim: The number of coordinates.
        model: `"auto"`, or only `"still"`, `"constant"` or `"damped"` velocity.
        damping: For `"damped"`, the time in which velocity falls by a factor e. By default learned.
        dynamics: In place of a model, a matrix that advances the point by one unit of time.
        horizon: If positive, a forecast uses only points that are at least this much older, and
            ignores hints.

    >>> from regretless import losses, run
    >>> times = [0, 1, 2, 4, 5, 6, 8, 9]
    >>> points = losses.Quadratic([[2 * t] for t in times])
    >>> run(Tracker(1, "constant"), points, contexts=times).actions[-1].round(1)
    array([18.])
    """

    def __init__(
        self,
        dim: int,
        model: str = "auto",
        *,
        damping: float | None = None,
        dynamics: ArrayLike | None = None,
        horizon: float = 0.0,
    ) -> None:
        super().__init__(Reals(dim), _VECTOR_COUNT * dim + _SCALAR_COUNT)
        self.motion, self.hint_mixer = MotionModel(dim, model, damping, dynamics), HintMixer(dim)
        self.horizon = HorizonForecaster(dim, check_number(horizon, "horizon", 0))
        self.outlier_rule = OutlierRule(2)
        self.last_point, self.last_times, self.last_velocity = np.zeros((3, dim))
        self.outlier_offset, self.outlier_run_lengths = np.zeros(dim), np.zeros(2)
        self.point, self.is_observed, self.is_scored, self.buffer = np.zeros((4, dim))

    def check_contexts(self, contexts: object, rounds: int) -> Rows:
        numbers = self.rounds + np.arange(rounds)
        times = to_float_array(numbers if contexts is None else contexts, "The times")
        times = times[:, None] if times.ndim == 1 else times
        rows = check_dense_contexts(times, rounds, 1, "The times")
        if len(invalid := np.flatnonzero(~(np.abs(times) < 1e100))):
            raise InputError(f"Round {numbers[invalid[0]]} has the time {times[invalid[0], 0]}.")
        if len(invalid := np.flatnonzero(np.diff(times[:, 0], prepend=self.motion.time) < 0)):
            raise InputError(f"Round {numbers[invalid[0]]} has an earlier time than the last.")
        return rows

    def split_tickets(self, tickets: Array) -> TicketColumns:
        """Return the named columns of a matrix of tickets."""
        *vectors, scalars = np.split(tickets, self.dim * np.arange(1, _VECTOR_COUNT + 1), axis=1)
        return TicketColumns(
            vectors[_ACTION],
            vectors[_UNHINTED],
            vectors[_IS_STARTED] > 0,
            vectors[_LAST],
            vectors[_LINEAR],
            vectors[_HINT],
            scalars[:, :_OUTLIER_DISTANCE],
            scalars[:, _OUTLIER_DISTANCE],
            scalars[:, _IS_HINT_EXCLUDED] > 0,
        )

    def extract_forecasts(self, tickets: Array) -> Array:
        """Return the tickets' forecasts, with NaN for a coordinate that has none."""
        forecasts, start_flags = self.get_forecast_columns(tickets)
        return np.where(start_flags > 0, forecasts, np.nan)

    def get_forecast_columns(self, tickets: Array) -> tuple[Array, Array]:
        """Return views of the tickets' forecasts, and of flags that are 0 where there is none."""
        return tickets[..., : self.dim], tickets[..., _IS_STARTED * self.dim :][..., : self.dim]

    def get_vector(self, ticket: Array, index: int) -> Array:
        return ticket[index * self.dim : (index + 1) * self.dim]

    def update_variance(self, loss: Loss) -> float:
        """Record the measurement variance of a point, and return it relative to the typical one."""
        return 1.0

    @large_model
    def decide(self, context: Array, hint: Hint, ticket: Array) -> None:
        time, motion, scalars = context[0], self.motion, ticket[_VECTOR_COUNT * self.dim :]
        motion.predict(time)
        offset, corrected = self.get_vector(ticket, _HINT), self.get_vector(ticket, _CORRECTED_HINT)
        hint.evaluate(motion.forecast, offset)
        for i in range(self.dim):
            ticket[i] = self.get_vector(ticket, _UNHINTED)[i] = motion.forecast[i]
            self.get_vector(ticket, _IS_STARTED)[i] = motion.is_started[i]
            self.get_vector(ticket, _LAST)[i] = self.last_point[i]
            displacement = (time - self.last_times[i]) * self.last_velocity[i]
            self.get_vector(ticket, _LINEAR)[i] = self.last_point[i] + displacement
            offset[i] *= -motion.is_started[i]
            corrected[i] = offset[i] + self.hint_mixer.last_error[i] if offset[i] else 0.0
        motion.filters.write_model_weights(motion.filter_mixer.weights, scalars[:_OUTLIER_DISTANCE])
        tolerance = self.get_outlier_tolerance(time)
        scalars[_OUTLIER_DISTANCE] = min(self.outlier_rule.limit * tolerance, 1e300)
        scalars[_IS_HINT_EXCLUDED] = 0.0
        if self.horizon.horizon > 0.0:
            fill(offset, 0.0)
            self.write_horizon_forecast(time, ticket)
        elif dot(offset, offset) > 0.0:
            scalars[_IS_HINT_EXCLUDED] = self.mix_hint(time, ticket, ticket[: self.dim])

    def get_outlier_tolerance(self, time: float) -> float:
        """Return the factor by which a long step, or a short history, widens the outlier limit."""
        history_factor = 1.0 + 100.0 / max(self.motion.filters.step_count[0], 1.0) ** 3
        return max(self.motion.count_steps(time), 1.0) * history_factor

    @noinline
    def mix_hint(self, time: float, ticket: Array, out: Array) -> bool:
        """Write the forecast with the ticket's hint. Return whether the hint was excluded."""
        offset, corrected = self.get_vector(ticket, _HINT), self.get_vector(ticket, _CORRECTED_HINT)
        rule, tolerance = self.outlier_rule, self.get_outlier_tolerance(time)
        excludes_raw = rule.is_outlier(_HINT_SOURCE, math.sqrt(dot(offset, offset)) / tolerance)
        deviation = math.sqrt(dot(corrected, corrected)) / tolerance
        last_error = self.hint_mixer.last_error
        # The hint's record does not excuse a correction by an error that was itself an outlier.
        is_suspect = excludes_raw or math.sqrt(dot(last_error, last_error)) > rule.limit
        excludes_corrected = is_suspect and deviation > rule.limit
        self.hint_mixer.write_forecast(
            self.get_vector(ticket, _UNHINTED),
            offset,
            not excludes_raw,
            corrected,
            not excludes_corrected,
            out,
        )
        return excludes_raw and excludes_corrected

    def write_horizon_forecast(self, time: float, ticket: Array) -> None:
        if self.motion.get_elapsed(time) >= 2.0 * self.horizon.horizon:
            return  # The last point is old enough, and the motion model handles long steps.
        index = self.horizon.find_snapshot(time)
        if index < 0:
            fill(self.get_vector(ticket, _IS_STARTED), 0.0)
            return
        self.horizon.write_forecast(index, time, ticket[: self.dim])
        snapshot, elapsed = self.horizon.snapshots[index], time - self.horizon.times[index]
        last_point, velocity = snapshot[LAST_POINT], snapshot[LAST_VELOCITY]
        copy(last_point, self.get_vector(ticket, _LAST))
        add_scaled_into(last_point, elapsed, velocity, self.get_vector(ticket, _LINEAR))
        for i in range(self.dim):
            self.get_vector(ticket, _IS_STARTED)[i] = not math.isnan(last_point[i])

    def learn(self, context: Array, ticket: Array, loss: Loss) -> None:
        time = context[0]
        self.read_point(ticket[: self.dim], loss)
        if not sum_entries(self.is_observed):
            return
        # The filters cannot go back in time, so only the hint learns from an overtaken point.
        is_latest = time >= self.motion.time[0]
        if self.is_outlier(ticket):
            if not (is_latest and self.confirm_jump(time)):
                return
        else:
            self.update_hint(time, ticket)
        if is_latest:
            self.update_motion(time, self.update_variance(loss))

    def read_point(self, action: Array, loss: Loss) -> None:
        """Recover the point from the loss. A coordinate is missing if the loss ignores it."""
        add_scaled_into(action, -1.0, loss.gradient, self.point)
        for i in range(self.dim):
            self.buffer[i] = action[i] + 1.0 + 1e-6 * abs(action[i])
        loss.evaluate(self.buffer, self.is_observed)
        for i in range(self.dim):
            self.is_observed[i] = self.is_observed[i] != 0.0 or loss.gradient[i] != 0.0

    def is_outlier(self, ticket: Array) -> bool:
        """Return whether the point is far from both the ticket's forecast and its hint."""
        forecast, is_started = (
            self.get_vector(ticket, _UNHINTED),
            self.get_vector(ticket, _IS_STARTED),
        )
        for i in range(self.dim):
            self.is_scored[i] = self.is_observed[i] * is_started[i]
        add_scaled_into(forecast, 1.0, self.get_vector(ticket, _HINT), self.buffer)
        squared_distance = min(
            compute_squared_error(forecast, self.point, self.is_scored),
            compute_squared_error(self.buffer, self.point, self.is_scored),
        )
        limit = ticket[_VECTOR_COUNT * self.dim + _OUTLIER_DISTANCE]
        return bool(math.sqrt(squared_distance) > limit)

    @noinline
    def confirm_jump(self, time: float) -> bool:
        """Record an outlier. If it agrees with the last one, move the history there."""
        motion, offset = self.motion, self.outlier_offset
        motion.predict(time)
        add_scaled_into(motion.forecast, 1.0, offset, self.buffer)
        old_error = compute_squared_error(motion.forecast, self.point, self.is_scored)
        new_error = compute_squared_error(self.buffer, self.point, self.is_scored)
        lengths = self.outlier_run_lengths  # Of all outliers, and of those that agree.
        lengths[0] += 1.0
        lengths[1] = lengths[1] + 1.0 if new_error < 0.5 * old_error else 1.0
        if lengths[0] >= _MAX_OUTLIER_RUN or lengths[1] >= JUMP_CONFIRMATIONS:
            motion.translate(offset)
            add(self.last_point, 1.0, offset)
            return True
        for i in range(self.dim):
            offset[i] = self.point[i] - motion.forecast[i] if self.is_scored[i] else 0.0
        return False

    def update_hint(self, time: float, ticket: Array) -> None:
        forecast, offset = self.get_vector(ticket, _UNHINTED), self.get_vector(ticket, _HINT)
        squared_error = 0.0
        for i in range(self.dim):
            self.is_scored[i] = self.is_observed[i] if offset[i] else 0.0
            if self.is_scored[i]:
                self.hint_mixer.last_error[i] = self.point[i] - forecast[i] - offset[i]
                squared_error += self.hint_mixer.last_error[i] ** 2
        if sum_entries(self.is_scored):
            self.mix_hint(time, ticket, self.buffer)
            self.hint_mixer.mixer.update(self.buffer, self.point, self.is_scored, 1.0)
            model_error = math.sqrt(compute_squared_error(forecast, self.point, self.is_scored))
            self.outlier_rule.observe_error(_MODEL_SOURCE, model_error)
            self.outlier_rule.observe_error(_HINT_SOURCE, math.sqrt(squared_error))

    @noinline
    def update_motion(self, time: float, variance: float) -> None:
        motion, point, is_scored = self.motion, self.point, self.is_scored
        motion.predict(time)
        for i in range(self.dim):
            is_scored[i] = self.is_observed[i] * motion.is_started[i]
        # Counting part of the displacement keeps a sharp turn of a smooth track within the limit.
        squared_move = max(
            compute_squared_error(motion.forecast, point, is_scored),
            compute_squared_error(self.last_point, point, is_scored) / 16.0,
        )
        steps = max(motion.count_steps(time), 1.0)
        self.outlier_rule.observe_move(math.sqrt(squared_move / max(variance, 1.0)) / steps)
        fill(self.outlier_run_lengths, 0.0)
        motion.update(time, point, variance, self.is_observed, is_scored)
        for i in range(self.dim):
            if self.is_observed[i]:
                displacement = is_scored[i] * (point[i] - self.last_point[i])
                self.last_velocity[i] = divide_or_zero(displacement, time - self.last_times[i])
                self.last_point[i], self.last_times[i] = point[i], time
        if self.horizon.horizon > 0.0:
            self.horizon.update_gain(time, point, is_scored)
            if self.horizon.is_snapshot_due(time):
                self.write_snapshot(self.horizon.add_snapshot(time))

    def write_snapshot(self, snapshot: Array) -> None:
        motion, unit = self.motion, self.motion.filters.get_typical_step(0.0)
        position, displacement = snapshot[POSITION], snapshot[DISPLACEMENT]
        motion.mix_filters(0.0, unit, position)
        motion.mix_filters(self.horizon.horizon, unit, displacement)
        add(displacement, -1.0, position)
        copy(self.last_velocity, snapshot[LAST_VELOCITY])
        for i in range(self.dim):
            last_point = self.last_point[i] if motion.is_started[i] else math.nan
            snapshot[LAST_POINT, i] = last_point
