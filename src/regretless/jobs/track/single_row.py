"""The buffer of `Track.predict` and `Track.update`."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.track.clock import Clock, get_time_kind
from regretless.jobs.track.frames import create_frame
from regretless.jobs.track.model import (
    TrackContext,
    TrackRounds,
    create_hints,
    find_previous_points,
)
from regretless.losses.rows import Contexts
from regretless.models.track.measurements import Measurements
from regretless.pipeline import RowBuffer
from regretless.pipeline.row_buffer import get_named_cells, to_number
from regretless.tables import open_table


class PointBuffer(RowBuffer):
    """One row. The input is its time; the targets are its point, accuracy and rejection flag."""

    def __init__(self, context: TrackContext) -> None:
        self.config, self.model = context.config, context.model
        self.frame, self.series = create_frame(self.config), self.model.get_series(self.config, 0)
        tracker = self.series.tracker
        super().__init__(tracker, 1, tracker.dim + 2, tracker.ticket_size)
        self.hints = np.full((1, tracker.dim), np.nan)
        self.clock, self.stamps = Clock("number"), np.zeros(1)
        self.forecast, self.start_flags = tracker.get_forecast_columns(self.ticket)
        self.holds_hint = False
        self.pack_targets = struct.Struct(f"{len(self.targets)}d").pack_into
        self.point_format = struct.Struct(f"{len(self.frame.names)}d")
        self.set_keys(self.frame.names)
        self.bind_learner()

    def create_rounds(self, inputs: Array, targets: Array) -> TrackRounds:
        # The bound rounds must share memory with `targets`, of which they have one row.
        losses = Measurements(targets[:, :-2], targets[:, -2])
        rounds = TrackRounds(
            self.series.tracker, losses, Contexts(inputs), create_hints(self.hints)
        )
        rounds.is_rejected = targets[:, -1]
        return rounds

    def load_inputs(self, row: object, hint: object) -> None:
        """Write the time in `row`, and the hinted point."""
        self.input_view[0] = time = self._read_time(row)
        if time < self.series.last_time:
            raise InputError("The row's time is earlier than the last row's.")
        if self.config.hint:
            self.hints[:] = find_previous_points(self.series.tracker, self.hints[:0])
        elif hint is not None:
            self.hints[:] = self.frame.encode(self._read_values(hint, "hint"))
        elif self.holds_hint:
            self.hints[:] = np.nan
        else:
            return
        self.holds_hint = not np.isnan(self.hints).all()
        self.model.has_hints |= self.holds_hint

    def _read_time(self, row: object) -> float:
        cells, column = get_named_cells(row), self.config.time
        value = row if cells is None else cells.get(column)
        if value is None and column:
            raise InputError(f"predict(row) needs the time {column!r}, alone or in a dict.")
        if value is None:
            return max(self.series.last_time + 1.0, 0.0)
        if not column:
            raise InputError("This job has no time column, so predict() takes no time. Set time=.")
        assert self.model.clock
        self.clock = self.model.clock
        if (stamp := self.clock.read_plain_stamp(value)) is not None:
            if self.clock.origin is not None:
                return (stamp - self.clock.origin) / self.clock.stamps_per_unit
            self.stamps = np.array([stamp])
        else:
            table = open_table({column: [value]})
            if self.clock.origin is None:
                self.clock.kind = get_time_kind(table, column)
            self.stamps = self.clock.read_stamps(table.read(), column)
        return float(self.clock.convert_stamps(self.stamps, self.series.last_time)[0])

    def _read_values(self, point: object, role: str) -> Array:
        names, cells = self.frame.names, get_named_cells(point)
        entries: Sequence[object] | Array
        if cells is None:
            entries = [None] * len(names) if point is None else np.ravel(np.array(point, object))
        else:
            entries = [cells[name] for name in names if name in cells]
        if len(entries) != len(names):
            raise InputError(f"The {role} must have the coordinates {', '.join(names)}.")
        values = np.array([[to_number(entry, f"The {role}") for entry in entries]])
        if invalid := self.frame.find_invalid_cell(values):
            raise InputError(f"The {role}, column {invalid[1]!r}: {invalid[2]}.")
        return values

    def load_target(self, target: object) -> bool:
        has_point = self._try_load_plain_point(target) or self._load_point(target)
        self.series.last_time = float(self.input_view[0])
        if self.clock.origin is None:
            self.clock.origin = self.stamps[0].item()
        return has_point

    def _try_load_plain_point(self, point: object) -> bool:
        """Load a point whose cells are all valid numbers. Return whether it was one."""
        values: Any = point.tolist() if type(point) is np.ndarray else point
        accuracy = np.nan
        try:
            if type(values) is dict:
                values, accuracy = self.get_values(values), values.get(self.config.accuracy, np.nan)
            elif type(values) not in (list, tuple):
                return False
            # Packing checks the number of cells, and converts each to a float.
            numbers = self.point_format.unpack(self.point_format.pack(*values))
            if (encoded := self.frame.try_encode_point(numbers)) is None:
                return False
            self.pack_targets(self.target_view, 0, *encoded, accuracy, False)
        except KeyError, struct.error, OverflowError:
            return False
        return True

    def _load_point(self, target: object) -> bool:
        values, cells = self._read_values(target, "point"), get_named_cells(target) or {}
        accuracy = to_number(cells.get(self.config.accuracy), "The accuracy")
        is_rejected = self.frame.find_placeholders(values)[0]
        self.targets[:-2] = np.nan if is_rejected else self.frame.encode(values)[0]
        self.targets[-2:] = accuracy, is_rejected
        return not np.isnan(values).all()

    def decode_prediction(self) -> dict[str, float]:
        point = self.forecast
        if not all(self.start_flags.tolist()):
            point = self.series.tracker.extract_forecasts(self.ticket)
        return dict(zip(self.frame.names, self.frame.decode_point(point.tolist())))
