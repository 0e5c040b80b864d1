"""Forecast a point from its own history."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jit import Part, noinline
from regretless.models.track.filters import KalmanBank
from regretless.models.track.mixer import CandidateMixer, compute_t_loss
from regretless.models.track.residuals import ResidualRegression
from regretless.state import register
from regretless.state.fields import Boolean, Derived, Floats, Instance, Scratch
from regretless.vectors import add, copy, divide_or_zero, squared_distance, sum_entries

# Each candidate extrapolates the motion for at most this many typical steps. The second limit of
# 16 is relaxed in proportion to the filters' certainty. The unlimited candidate has a tiny prior.
_EXTRAPOLATION_LIMITS = (1.0, 2.0, 4.0, 8.0, 16.0, 16.0, math.inf)
_EXTRAPOLATION_PRIOR = (1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1e-9)
_ADAPTIVE_LIMIT = 5
_MAX_DURATION_RATIO = 3.0


@register(
    "track.motion_model",
    filters=Instance(KalmanBank),
    is_adaptive=Boolean(),
    extrapolation_limits=Floats(None),
    filter_mixer=Instance(CandidateMixer, shape="filters.positions.shape"),
    extrapolation_mixer=Instance(CandidateMixer, shape="(len(extrapolation_limits), filters.dim)"),
    residuals=Instance(ResidualRegression, dim="filters.dim"),
    time=Floats(1),
    observed_duration=Floats(1),
    anchor=Floats("filters.dim"),
    is_started=Floats("filters.dim"),
    filter_error_sums=Floats("len(filters.models)"),
    forecast_time=Derived("np.array([-np.inf])"),
    forecast=Scratch("filters.dim"),
    buffers=Scratch(3, "filters.dim"),
)
class MotionModel(Part):
    """Mixes Kalman filters, limits their extrapolation over long steps, and corrects the result.

    Attributes:
        is_adaptive: Whether the last two stages apply. They do unless the user chose a model.
        time, anchor: The time and position of the last point.
        is_started: 1 for each coordinate that has been observed, otherwise 0.
        filter_error_sums: The sum of each filter's squared errors.
        forecast_time, forecast: The cached result of `predict`.
        buffers: The forecasts of the first two stages, and a work array.
    """

    def __init__(
        self, dim: int, model: str, damping: float | None, dynamics: ArrayLike | None
    ) -> None:
        if dynamics is not None and model not in ("auto", "still"):
            raise InputError(f"Give either dynamics or the model {model!r}, not both.")
        model = model if dynamics is None else "still"
        self.filters, self.is_adaptive = KalmanBank(dim, model, damping, dynamics), model == "auto"
        limits = _EXTRAPOLATION_LIMITS if self.is_adaptive else (math.inf,)
        self.extrapolation_limits = np.array(limits)
        self.filter_mixer = CandidateMixer(len(self.filters.models), dim, 3e-4)
        # Long steps are rare, so this mixer must not forget between them.
        self.extrapolation_mixer = CandidateMixer(_EXTRAPOLATION_PRIOR[: len(limits)], dim, 1e-30)
        self.residuals = ResidualRegression(dim)
        self.time, self.observed_duration = np.array([-np.inf]), np.zeros(1)
        self.anchor, self.is_started = np.zeros(dim), np.zeros(dim)
        self.filter_error_sums = np.zeros(len(self.filters.models))
        self.forecast_time, self.forecast = np.array([-np.inf]), np.zeros(dim)
        self.buffers = np.zeros((3, dim))

    def get_elapsed(self, time: float) -> float:
        """Return the time since the last point, or 0 before the first."""
        return time - self.time[0] if self.time[0] > -math.inf else 0.0

    def count_steps(self, time: float) -> float:
        """Return the time since the last point, in typical steps."""
        elapsed = self.get_elapsed(time)
        return elapsed / self.filters.get_typical_step(elapsed)

    @noinline
    def mix_filters(self, elapsed: float, unit: float, out: Array) -> None:
        """Write the filters' mixed forecast for `elapsed` after the last point."""
        self.forecast_time[0] = -math.inf
        self.filters.predict(elapsed, unit)
        for index in range(len(self.filters.models)):
            copy(self.filters.forecasts[index], self.filter_mixer.candidates[index])
        self.filter_mixer.write_mixture(out)

    @noinline
    def predict(self, time: float) -> None:
        """Compute `forecast` for `time`, unless it is cached."""
        if self.forecast_time[0] == time:
            return
        elapsed, steps = self.get_elapsed(time), self.count_steps(time)
        filtered, mixer = self.buffers[0], self.extrapolation_mixer
        self.mix_filters(elapsed, self.filters.get_typical_step(elapsed), filtered)
        variance = self.filters.compute_variance_ratio(self.filter_mixer.weights)
        variance *= self.filter_mixer.recent_squared_error[0]
        squared_displacement = squared_distance(filtered, self.anchor)
        # A velocity is not extrapolated for much longer than it has been observed.
        max_duration = _MAX_DURATION_RATIO * self.observed_duration[0]
        least_shrinkage = 1.0 - max_duration / elapsed if steps else 0.0
        for k in range(len(self.extrapolation_limits)):
            shrinkage = max(1.0 - self.extrapolation_limits[k] / steps, 0.0) if steps else 0.0
            if k == _ADAPTIVE_LIMIT:
                shrinkage *= divide_or_zero(variance, variance + 4.0 * squared_displacement)
            if k < len(self.extrapolation_limits) - 1:
                shrinkage = max(shrinkage, least_shrinkage)
            # The guess assumes that the filters are right, so steady motion crosses a first gap.
            squared_error = shrinkage * shrinkage * squared_displacement
            mixer.expected_losses[k] = compute_t_loss(squared_error, variance, len(filtered))
            for i in range(len(filtered)):
                mixer.candidates[k, i] = filtered[i] + shrinkage * (self.anchor[i] - filtered[i])
        mixer.write_mixture(self.buffers[1])
        copy(self.buffers[1], self.forecast)
        if self.is_adaptive:
            self.residuals.correct(self.forecast, self.anchor, elapsed, steps)
        self.forecast_time[0] = time

    @noinline
    def update(
        self, time: float, point: Array, variance: float, is_observed: Array, is_scored: Array
    ) -> None:
        """Learn a point whose measurement variance is `variance` times the typical one."""
        self.predict(time)
        elapsed, steps, weight = (
            self.get_elapsed(time),
            self.count_steps(time),
            1.0 / max(variance, 1.0),
        )
        if sum_entries(is_scored):
            filtered, limited, error = self.buffers[0], self.buffers[1], self.buffers[2]
            self.extrapolation_mixer.update(limited, point, is_scored, weight)
            for i in range(len(point)):
                error[i] = point[i] - limited[i] if is_scored[i] else 0.0
            self.residuals.update(error, elapsed, steps, weight)
            self.filter_mixer.update(filtered, point, is_scored, weight)
            add(self.filter_error_sums, 1.0, self.filter_mixer.squared_errors)
        self.filters.correct(elapsed, point, variance, is_observed, self.is_started)
        for i in range(len(point)):
            anchor = point[i] if is_observed[i] else self.forecast[i]
            if is_scored[i] and weight < 1.0:
                anchor = self.forecast[i] + weight * (point[i] - self.forecast[i])
            self.anchor[i], self.is_started[i] = anchor, max(self.is_started[i], is_observed[i])
        self.observed_duration[0] += elapsed
        self.time[0], self.forecast_time[0] = time, -math.inf

    def translate(self, offset: Array) -> None:
        """Move the whole history by `offset`, after a jump."""
        for index in range(len(self.filters.models)):
            add(self.filters.positions[index], 1.0, offset)
        add(self.anchor, 1.0, offset)
        self.forecast_time[0] = -math.inf
