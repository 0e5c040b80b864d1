"""How `track` turns rows into rounds, and tickets into outputs."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError, StateError
from regretless.jobs.track import columns as inference
from regretless.jobs.track import gpx
from regretless.jobs.track.clock import Clock, get_time_kind
from regretless.jobs.track.config import TrackConfig
from regretless.jobs.track.frames import CartesianFrame, create_frame
from regretless.jobs.track.metrics import (
    OWN_SCORE,
    compute_scores,
    find_initial_outliers,
    find_outliers,
)
from regretless.jobs.track.model import (
    TrackContext,
    TrackModel,
    TrackRounds,
    TrackSeries,
    create_hints,
    find_previous_points,
)
from regretless.jobs.track.single_row import PointBuffer
from regretless.jobs.track.smoothing import smooth_series
from regretless.jobs.track.summary import build_summary
from regretless.models.track.measurements import Measurements
from regretless.pipeline import (
    BatchOutput,
    ColumnRoles,
    Columns,
    PointOutput,
    Rounds,
    RowBatch,
    RowKeys,
    Summary,
    Task,
)
from regretless.pipeline.row_keys import infer_row_keys
from regretless.tables import Chunk, Table, open_table

_MODEL_LABELS = ("still", "constant velocity", "damped velocity")
# With --smooth, this output column carries the row numbers to `format_output`.
_ROW_NUMBER = "\0row number"


class TrackTask(Task[TrackConfig, TrackModel]):
    """Each series has its own tracker. A row without coordinates waits for them."""

    name = "track"
    description = "Forecast the next position of a moving object, from a table or a GPX file."
    config_class, model_class = TrackConfig, TrackModel
    hint_names = ("previous",)
    has_late_targets = True
    measures_hints = writes_weights = False

    def create_model(self, config: TrackConfig) -> TrackModel:
        TrackSeries(config, len(config.dynamics or [0]))  # This validates the motion options.
        return TrackModel()

    def parse_command_line(self, files: list[str], arguments: dict[str, Any]) -> list[str]:
        """Accept several names after one `--column`."""
        if len(files) == 1 or "columns" not in arguments:
            return files
        paths = [path for path in files if path == "-" or os.path.exists(path)] or files[:1]
        arguments["columns"] = [*arguments["columns"], *(n for n in files if n not in paths)]
        return paths

    def open_table(self, context: TrackContext, source: object, **reading: str) -> Table:
        paths = gpx.find_gpx_paths(source)
        table = gpx.read_gpx(paths) if paths else open_table(source, **reading)
        if context.model.clock is None:
            context.update_config(time=inference.find_time_column(table, context.config))
        time = context.config.time
        if time and time.casefold() not in map(str.casefold, table.columns):
            raise StateError(f"{table.name} lacks the state's time column, {time!r}.")
        return table

    def find_row_keys(self, context: TrackContext, table: Table) -> RowKeys:
        config = context.config
        time = config.time if config.time and table.kinds[config.time] != "text" else None
        coordinates = [table.find(name) for name in config.columns]
        keys = infer_row_keys(table, config.id, time, infers_ids=True, excluded=coordinates)
        if config.time:
            table.set_key_columns(table.label or config.time, [config.time])
        return keys if keys.ids else RowKeys()

    def resolve_columns(self, context: TrackContext, table: Table) -> ColumnRoles:
        if context.model.clock is None:
            _resolve_options(context, table)
        config = context.config
        time = [table.find(config.time)] if config.time else []
        if isinstance(config.horizon, str) and not time:
            raise InputError(
                f"--horizon {config.horizon} needs a time column. Name it with --time."
            )
        if time and not context.state.schema.is_panel:
            _order_by_time(context, table, time[0])
        context.model.smoothing_rows = []
        names = list(config.columns)
        present = [n for n in names if n in table.columns or not context.is_predict_only]
        displayed = {"time": time, "coordinates": names}
        displayed["accuracy"] = [name for name in table.columns if name == config.accuracy]
        return ColumnRoles([table.find(name) for name in present], time, names, displayed)

    def encode_rows(self, context: TrackContext, batch: RowBatch) -> Iterator[TrackRounds]:
        model, config, frame = context.model, context.config, create_frame(context.config)
        assert model.clock and isinstance(batch.chunk, Chunk)
        if batch.hints is not None and config.horizon:
            raise InputError("--horizon cannot be combined with --hint.")
        if batch.hints is not None and (invalid := frame.find_invalid_cell(batch.hints)):
            raise InputError(
                f"The hint for {batch.chunk.describe_row(*invalid[:2])}: {invalid[2]}."
            )
        model.has_hints |= batch.hints is not None or bool(context.hint_name)
        stamps = model.clock.read_stamps(batch.chunk, config.time) if config.time else None
        for rounds in _iter_series_rounds(context, batch, frame):
            series, rows = model.series[rounds.series_index], rounds.rows
            points = rounds.losses.centers
            if stamps is None:
                times = max(series.last_time + 1.0, 0.0) + np.arange(len(points))
            else:
                times = _convert_times(context, series, batch.chunk, stamps, np.asarray(rows))
            if series.last_time == -np.inf:
                rounds.is_rejected |= find_initial_outliers(times, points)
                points[rounds.is_rejected] = np.nan
            series.last_time = float(times[-1])
            if context.hint_name:
                hints = find_previous_points(series.tracker, points)[:-1]
            elif batch.hints is None:
                hints = np.full_like(points, np.nan)
            else:
                hints = frame.encode(batch.hints[rows])
            rounds.contexts = series.tracker.check_contexts(times, len(times))
            rounds.predictor, rounds.row_numbers = create_hints(hints), batch.row_numbers[rows]
            yield rounds

    def encode_targets(self, context: TrackContext, batch: RowBatch) -> Iterator[TrackRounds]:
        for rounds in _iter_series_rounds(context, batch, create_frame(context.config)):
            last_time = rounds.learner.motion.time[0]
            yield rounds
            if (rounds.times < last_time).any():
                context.notes.append(
                    "Some points arrived after later ones. They were scored, but not learned."
                )

    def decode_outputs(self, context: TrackContext, rounds: Rounds, tickets: Array) -> BatchOutput:
        assert isinstance(rounds, TrackRounds) and rounds.row_numbers is not None
        frame, tracker, points = create_frame(context.config), rounds.learner, rounds.losses.centers
        ticket_columns = tracker.split_tickets(tickets)
        forecasts = frame.decode(tracker.extract_forecasts(tickets))
        is_outlier = find_outliers(ticket_columns, points) | rounds.is_rejected
        if rounds.series_index == 0:
            drawn_count = len(frame.names) if frame.unit else 2
            observed = np.where(is_outlier[:, None], np.nan, frame.decode(points))
            values = np.hstack([observed[:, :drawn_count], forecasts[:, :drawn_count]])
            names = list(map(str, range(values.shape[1])))
            context.model.path.add(tracker.rounds - len(values), rounds.row_numbers, names, values)
        trailing: Columns = {
            "excluded": is_outlier.astype(np.int64) + ticket_columns.is_hint_excluded
        }
        if context.config.smooth:
            context.model.smoothing_rows.append((rounds, is_outlier))
            placeholders = {name: np.zeros(len(points)) for name in ("distance", "speed")}
            trailing = placeholders | trailing | {_ROW_NUMBER: rounds.row_numbers}
        names = _name_coordinates(context.config)
        weights = None if context.state.schema.ids else ticket_columns.model_weights
        return BatchOutput(dict(zip(names, forecasts.T)), _MODEL_LABELS, weights, trailing)

    def score_rows(self, context: TrackContext, rounds: Rounds, tickets: Array) -> Columns:
        assert isinstance(rounds, TrackRounds)
        ticket_columns, points = rounds.learner.split_tickets(tickets), rounds.losses.centers
        is_outlier = find_outliers(ticket_columns, points)
        counts = is_outlier.sum() + rounds.is_rejected.sum() + ticket_columns.is_hint_excluded.sum()
        context.model.series[rounds.series_index].excluded_count += int(counts)
        points = np.where(is_outlier[:, None], np.nan, points)
        has_hints = context.model.has_hints
        return compute_scores(create_frame(context.config), ticket_columns, points, has_hints)

    def get_point_output(
        self, context: TrackContext, rounds: Rounds, tickets: Array
    ) -> PointOutput:
        assert isinstance(rounds, TrackRounds)
        columns = rounds.learner.split_tickets(tickets)
        scores = compute_scores(create_frame(context.config), columns, rounds.losses.centers, False)
        centres = np.where(columns.is_started.any(axis=1), 0.0, np.nan)
        # The outlier limit grows with the step's length and with the recent errors.
        spreads = np.where(columns.outlier_distances < 1e299, columns.outlier_distances, 0.0)
        return PointOutput(centres, np.sqrt(scores[OWN_SCORE]), spreads, is_distance=True)

    def needs_whole_output(self, config: TrackConfig) -> bool:
        return config.smooth

    def format_output(self, context: TrackContext, columns: Columns) -> Columns:
        """With `--smooth`, replace the forecasts by the cleaned track."""
        if not context.config.smooth:
            return columns
        row_numbers = columns.pop(_ROW_NUMBER)
        order = np.argsort(row_numbers)
        for track in smooth_series(context).values():
            rows = order[np.searchsorted(row_numbers, track.row_numbers, sorter=order)]
            values = dict(zip(_name_coordinates(context.config), track.values.T))
            values |= {"distance": track.distances, "speed": track.speeds}
            for name, column in (values | {"excluded": track.is_excluded}).items():
                columns[name][rows] = column
        return columns

    def build_summary(self, context: TrackContext) -> Summary:
        return build_summary(context)

    def load_row(
        self, context: TrackContext, buffer: PointBuffer | None, row: object, hint: object
    ) -> PointBuffer:
        if context.model.clock is None:
            if not (context.config.columns or context.config.latitude):
                raise InputError("predict(row) needs the coordinates' names: Track(columns=...).")
            context.update_config(**inference.resolve_coordinates(context.config, ()))
            context.model.clock = Clock("number")
        buffer = buffer or PointBuffer(context)
        buffer.load_inputs(row, hint)
        return buffer


def _resolve_options(context: TrackContext, table: Table) -> None:
    """Fix the coordinates and the kind of time, from the job's first table."""
    config = context.config
    options = {name: getattr(config, name) for name in ("latitude", "longitude", "accuracy")}
    exact: dict[str, Any] = {name: value and table.find(value) for name, value in options.items()}
    config = replace(config, columns=tuple(map(table.find, config.columns)), **exact)
    context.update_config(**inference.resolve_coordinates(config, table.data_columns("number")))
    if not context.config.columns:
        raise InputError(f"{table.name} has no numeric column to track.")
    context.model.clock = Clock(get_time_kind(table, config.time))
    context.model.get_series(context.config, 0)


def _order_by_time(context: TrackContext, table: Table, time: str) -> None:
    """Sort a dated table, and reverse an undated one whose times mostly fall."""
    clock = context.model.clock
    assert clock
    if time == table.label:
        table.sort_by_label()
    signs = (np.sign(np.diff(clock.read_stamps(chunk, time))).sum() for chunk in table.chunks())
    if table.order is None and sum(signs) < 0:
        table.order = "descending"
        context.notes.append(f"{table.name} has its newest row first, so it was read backwards.")


def _iter_series_rounds(
    context: TrackContext, batch: RowBatch, frame: CartesianFrame
) -> Iterator[TrackRounds]:
    """Yield each series' points, without times or hints."""
    chunk, accuracy = batch.chunk, context.roles.displayed["accuracy"]
    assert isinstance(chunk, Chunk)
    values = np.full((len(batch), len(frame.names)), np.nan)
    if not context.is_predict_only:
        values = chunk.numbers(context.roles.targets)
    if invalid := frame.find_invalid_cell(values):
        location = chunk.describe_row(*invalid[:2])
        raise InputError(f"{location}: {invalid[2]}. Correct or empty the cell.")
    is_placeholder = frame.find_placeholders(values)
    points = frame.encode(np.where(is_placeholder[:, None], np.nan, values))
    accuracies = chunk.numbers(accuracy)[:, 0] if accuracy else np.full(len(batch), np.nan)
    for index, rows in batch.iter_series():
        yield TrackRounds(
            context.model.get_series(context.config, index).tracker,
            Measurements(points[rows], accuracies[rows]),
            rows=rows,
            series_index=index,
            is_rejected=is_placeholder[rows],
        )


def _convert_times(
    context: TrackContext, series: TrackSeries, chunk: Chunk, stamps: Array, rows: Array
) -> Array:
    clock = context.model.clock
    assert clock
    clock.origin = stamps[rows[0]].item() if clock.origin is None else clock.origin
    times = clock.convert_stamps(stamps[rows], series.last_time)
    for row in rows[np.diff(times, prepend=series.last_time) < 0][:1]:
        raise InputError(
            f"{chunk.describe_row(row, context.config.time)}: the time is earlier than the row "
            "before. Sort the rows by time, or name the column that identifies each object with "
            "--id. A state's last row counts too, even if it had no point."
        )
    return times


def _name_coordinates(config: TrackConfig) -> list[str]:
    """Return the coordinates' output names, which must differ from the job's own columns."""
    reserved = ("excluded", "distance", "speed") if config.smooth else ("excluded",)
    return [f"{name} coordinate" if name in reserved else name for name in config.columns]
