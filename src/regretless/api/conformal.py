"""Prediction intervals around the point forecasts of any model."""

import math
from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regretless import state
from regretless.arrays import Array, check_integer, check_positive, to_float_array
from regretless.engine.driver import DECIDE, LEARN, SCORE
from regretless.engine.executor import NO_HINTS, RoundExecutor
from regretless.engine.schedule import FeedbackSchedule
from regretless.errors import InputError, make_unknown_name_error
from regretless.hints import Predictor
from regretless.jit import Packed
from regretless.models.conformal.base import (
    TARGET_COUNT,
    Calibrator,
    PointForecasts,
    Targets,
    parse_levels,
)
from regretless.models.conformal.scaled import ScaledCalibrator
from regretless.models.conformal.windowed import (
    ACICalibrator,
    DtACICalibrator,
    PIDCalibrator,
    SplitCalibrator,
)
from regretless.models.kalman import MAX_MAGNITUDE
from regretless.state import Stateful, register
from regretless.state.fields import Boolean, Floats, Instance, ListOf, Real

METHODS = ("auto", "split", "aci", "dtaci", "pid")

type Bound = float | Array


@register(
    "conformal.conformal",
    percents=ListOf(Real()),
    has_several_levels=Boolean(),
    calibrator=Instance(Calibrator, dim="2 * len(percents)"),
    open_row=Floats(2),
)
class Conformal(Stateful):
    """Calibrates prediction intervals online, for any sequence of targets.

    An interval is infinite until enough errors have been seen for its level.

    Args:
        level: The coverage in percent, or several, whose intervals are then nested.
        method: auto, split, aci, dtaci or pid.
        window: For the methods other than auto, how many recent errors they keep.
        step: The step size of aci (0.005) or pid (0.1).

    >>> intervals = Conformal(level=50, method="split")
    >>> for forecast, outcome in [(10, 11), (10, 7), (10, 12)]:
    ...     _ = intervals.predict(forecast)
    ...     intervals.update(outcome)
    >>> intervals.predict(20)
    (18.0, 22.0)
    """

    _buffer: _RowBuffer | None = None

    def __init__(
        self,
        level: float | Iterable[float] = 90,
        method: str = "auto",
        *,
        window: int = 500,
        step: float | None = None,
    ) -> None:
        self.percents = parse_levels(level, "level")
        self.has_several_levels = isinstance(level, Iterable)
        if not self.percents:
            raise InputError("level must hold at least one percentage.")
        tails = (100 - np.array(self.percents)) / 200
        levels, window = np.sort([*tails, *(1 - tails)]), check_integer(window, "window")
        step = None if step is None else check_positive(step, "step")
        self.calibrator: Calibrator
        match name := str(method).casefold():
            case "auto":
                self.calibrator = ScaledCalibrator(levels, np.ones(len(levels)))
            case "split":
                self.calibrator = SplitCalibrator(levels, window)
            case "aci":
                self.calibrator = ACICalibrator(levels, window, step or 0.005)
            case "dtaci":
                self.calibrator = DtACICalibrator(levels, window)
            case "pid":
                self.calibrator = PIDCalibrator(levels, window, step or 0.1)
            case _:
                raise make_unknown_name_error("method", name, METHODS)
        #: The forecast and the scale of the last `predict`; NaN once it has been updated.
        self.open_row = np.full(2, np.nan)

    def predict(self, forecast: float, scale: float | None = None) -> tuple[Bound, Bound]:
        """Return the lower and upper bound around a point forecast. It learns nothing.

        With several levels, each bound is an array with an entry for each, in increasing order.

        Args:
            forecast: The model's point forecast.
            scale: A hint of the error's size in any unit, such as an ensemble's spread.
        """
        buffer = self._buffer or self._create_buffer()
        forecast = _check_value(forecast, "forecast")
        buffer.row[1] = math.nan if scale is None else abs(_check_value(scale, "scale"))
        buffer.row[0] = forecast
        buffer.decide()
        if self.has_several_levels:
            return self._split_bounds(buffer.bounds.copy())
        return buffer.bounds.item(0), buffer.bounds.item(1)

    def update(self, outcome: float, round: int | None = None) -> None:
        """Learn the outcome of the last `predict`, or of a `round` that `commit` returned."""
        outcome, calibrator = _check_value(outcome, "outcome"), self.calibrator
        if round is not None:
            targets = Targets(np.array([outcome]), calibrator.dim)
            number = check_integer(round, "round", 0)
            calibrator.round_state.learn_deferred_round(calibrator, number, targets)
            return
        buffer = self._get_open_buffer("update")
        buffer.targets[0] = outcome
        buffer.learn()
        buffer.row[0] = math.nan
        calibrator.round_state.rounds += 1

    def commit(self) -> int:
        """Move on without the last forecast's outcome. Return its number, for `update`."""
        buffer, number = self._get_open_buffer("commit"), self.calibrator.rounds
        self._play(buffer.contexts[np.zeros(1, np.int64)], np.full(1, np.nan), FeedbackSchedule())
        buffer.row[0] = math.nan
        return number

    def run(
        self,
        forecasts: ArrayLike,
        outcomes: ArrayLike | None = None,
        *,
        scales: ArrayLike | None = None,
        delay: int = 0,
        block: int = 1,
    ) -> tuple[Array, Array]:
        """Return the bounds for many rows, each before its outcome is learned.

        Args:
            forecasts, scales: As for `predict`, with an entry for each row.
            outcomes: NaN is an outcome that is not known. Without any, nothing is learned.
            delay, block: When outcomes arrive, as for `rg.run`.
        """
        _check_same_order(forecasts, outcomes=outcomes, scales=scales)
        centres = to_float_array(forecasts, "forecasts", 1)
        unknown = np.full(len(centres), np.nan)
        targets = unknown if outcomes is None else to_float_array(outcomes, "outcomes", 1)
        spreads = unknown if scales is None else np.abs(to_float_array(scales, "scales", 1))
        for name, values in {"forecasts": centres, "outcomes": targets, "scales": spreads}.items():
            if len(values) != len(centres):
                raise InputError(f"{name} has length {len(values)}, expected {len(centres)}.")
            for value in values[np.abs(values) > MAX_MAGNITUDE][:1]:
                _check_value(value, f"{name}[{int((values == value).argmax())}]")
        schedule, calibrator = FeedbackSchedule(delay, block), self.calibrator
        indices = np.zeros((len(centres), 3), np.int64)
        if isinstance(calibrator, ScaledCalibrator) and outcomes is not None:
            calibrator.period = calibrator.period if calibrator.rounds else min(block, 400)
            calibrator.resize(1, calibrator.period, 1)
            indices[:, 1] = (calibrator.rounds + np.arange(len(centres))) % calibrator.period
        self._buffer, self.open_row[0] = None, np.nan
        contexts, rounds = PointForecasts(centres, spreads, indices), calibrator.rounds
        bounds = self._play(contexts, targets, schedule, defers=False)
        calibrator.round_state.rounds = rounds if outcomes is None else calibrator.rounds
        lower, upper = self._split_bounds(bounds)
        return (lower, upper) if self.has_several_levels else (lower[:, 0], upper[:, 0])

    @property
    def coverage(self) -> Bound | None:
        """The share of the outcomes learned so far that were within their intervals."""
        count, misses = self.calibrator.counters[0, TARGET_COUNT], self.calibrator.miss_counts
        half = len(self.percents)
        return self._select(1 - (misses[:half][::-1] + misses[half:]) / count) if count else None

    @property
    def coverage_bound(self) -> Bound | None:
        """The least that `coverage` can be on any sequence, or None without such a theorem."""
        bounds = [self.calibrator.get_coverage_bound(percent / 100) for percent in self.percents]
        return None if None in bounds else self._select(np.array(bounds))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state to one file, atomically. `rg.load` reads it back."""
        state.save(self, path)

    def _play(
        self,
        contexts: PointForecasts,
        targets: Array,
        schedule: FeedbackSchedule,
        defers: bool = True,
    ) -> Array:
        calibrator, known = self.calibrator, ~np.isnan(targets)
        inputs = Targets(targets, calibrator.dim), Predictor(), contexts, schedule
        return calibrator.round_state.play(
            calibrator, *inputs, known, defers, calibrator.dim
        ).ticket_columns

    def _split_bounds(self, bounds: Array) -> tuple[Array, Array]:
        half = len(self.percents)
        return bounds[..., :half][..., ::-1], bounds[..., half:]

    def _select(self, values: Array) -> Bound:
        return values if self.has_several_levels else float(values[0])

    def _create_buffer(self) -> _RowBuffer:
        self._buffer = _RowBuffer(self.calibrator, self.open_row)
        self._buffer.decide()  # A loaded state may have a forecast that awaits its outcome.
        return self._buffer

    def _get_open_buffer(self, method_name: str) -> _RowBuffer:
        buffer = self._buffer or self._create_buffer()
        if math.isnan(buffer.row[0]):
            raise InputError(f"{method_name}() was called without a preceding predict(forecast).")
        return buffer

    def __repr__(self) -> str:
        level = list(self.percents) if self.has_several_levels else self.percents[0]
        return f"Conformal(level={level}) after {self.calibrator.rounds:,} rows"

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_buffer"}


class _RowBuffer:
    """One row's inputs and bounds, bound to the driver once."""

    def __init__(self, calibrator: Calibrator, row: Array) -> None:
        self.row, self.targets = row, np.zeros(1)
        self.contexts = PointForecasts(row[:1], row[1:], np.zeros((1, 3), np.int64))
        executor = RoundExecutor(calibrator)
        inputs = Packed(self.contexts), NO_HINTS, Packed(Targets(self.targets, calibrator.dim))
        self.decide = executor.bind_steps((DECIDE,), *inputs)
        self.learn = executor.bind_steps((SCORE | LEARN,), *inputs)
        self.bounds = executor.action


def _check_same_order(forecasts: object, **others: object) -> None:
    """Reject pandas Series that have the labels of `forecasts` in another order."""
    index: Any = getattr(forecasts, "index", None)
    for name, values in others.items():
        other = getattr(values, "index", None)
        if not (hasattr(index, "equals") and hasattr(other, "equals")) or index.equals(other):
            continue
        if index.symmetric_difference(other).empty:
            raise InputError(
                f"{name} has the index of forecasts in another order, and rows are paired by "
                f"position. Pass {name}.loc[forecasts.index]."
            )


def _check_value(value: float, name: str) -> float:
    try:
        number = float(value)
    except TypeError, ValueError:
        number = math.nan
    if not abs(number) <= MAX_MAGNITUDE:
        raise InputError(f"{name} must be a finite number below {MAX_MAGNITUDE:g}, not {value!r}.")
    return number
