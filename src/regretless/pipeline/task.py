"""The interface that a job implements. A task is stateless: all state is in its model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError, StateError
from regretless.pipeline.batches import (
    BatchOutput,
    ColumnRoles,
    Columns,
    InputChunk,
    InputTable,
    KeyedTargets,
    PointOutput,
    Rounds,
    RowBatch,
    RowKeys,
    Summary,
)
from regretless.pipeline.config import Config
from regretless.pipeline.hint_table import HintSource, HintTable
from regretless.pipeline.job_state import JobState
from regretless.pipeline.row_buffer import RowBuffer
from regretless.pipeline.row_keys import infer_row_keys
from regretless.pipeline.timing import Timing
from regretless.state import Stateful
from regretless.tables import Chunk, SparseChunk, Table, open_table

#: The subclass of `RowBuffer` that a job's own `load_row` returns.
type JobBuffer = Any
#: The kind of `InputTable` that a job's own `open_table` returns.
type JobTable = Any


@dataclass
class TaskContext[C: Config, M: Stateful]:
    """What a task's methods work on during one call.

    Attributes:
        state: The job's state. A task reads it, and changes only `model` and the config.
        model: `state.model`, or the copy that runs without hints.
        roles: The columns of the current table, once `resolve_columns` has returned.
        notes: Sentences for the user on what this call skipped or assumed.
        is_predict_only: Whether the call works on a copy, and its table may lack the targets.
        source_details: Whatever `open_table` must tell the other methods during this call.
        is_unhinted: Whether `model` is the copy that runs without hints.
        flush_rows: Scores and learns any buffered single rows. `load_row` must call it before it
            changes the shape of the model, and must then create a new buffer.
    """

    state: JobState[C, M]
    model: M
    roles: ColumnRoles = field(default_factory=lambda: ColumnRoles([]))
    notes: list[str] = field(default_factory=list)
    is_predict_only: bool = False
    source_details: Any = None
    is_unhinted: bool = False
    flush_rows: Callable[[], None] = lambda: None

    @property
    def config(self) -> C:
        return self.state.config

    @property
    def hint_name(self) -> str | None:
        """The built-in hint that this model gets. Read this, and not `config.hint`."""
        return None if self.is_unhinted else self.config.hint

    def update_config(self, **values: object) -> None:
        """Fix options that the data have settled, such as the exact name of the target."""
        if any(value is not getattr(self.config, name) for name, value in values.items()):
            self.state.config = replace(self.config, **values)  # type: ignore[arg-type]


class Task[C: Config, M: Stateful]:
    """How a job turns rows into rounds, and tickets into outputs and scores.

    For each table the pipeline calls `open_table`, `find_row_keys` and `resolve_columns`. For each
    batch of late targets it calls `encode_targets` and `score_rows`; for each batch of new rows,
    `encode_rows`, `decode_outputs` and `score_rows`; and last `build_summary`. After an error it
    restores the state, so a method may change the model before it fails.
    """

    name: ClassVar[str]
    #: The command's help text. Its first line is the summary.
    description: ClassVar[str]
    config_class: type[C]
    model_class: type[M]
    #: The names of the built-in hints.
    hint_names: ClassVar[tuple[str, ...]] = ()
    #: Whether a row with an empty target is decided now, and learned when its target arrives.
    has_late_targets: ClassVar[bool] = False
    #: Whether the pipeline runs a copy of the model without hints, to measure their effect.
    measures_hints: ClassVar[bool] = True
    #: Whether `BatchOutput.weights` are written to the output.
    writes_weights: ClassVar[bool] = True
    #: Whether one learner serves all series. Rows are then processed in order of origin, and
    #: targets are delivered by time. Otherwise they are processed series by series.
    pools_series: ClassVar[bool] = False
    #: The options that name key columns, for the error about duplicate keys.
    key_options: ClassVar[str] = "--id"
    #: Whether id columns are inferred when times repeat.
    infers_ids: ClassVar[bool] = False
    #: Whether `--hint` may be repeated. `open_hints` then gets a list.
    takes_several_hints: ClassVar[bool] = False
    #: Whether a predict-only run decides every row. Otherwise it skips previously seen rows.
    predicts_seen_rows: ClassVar[bool] = False

    def create_model(self, config: C) -> M:
        """Return a model that has seen no table."""
        raise NotImplementedError

    def get_timing(self, config: C) -> Timing:
        """Return when targets arrive. By default, before the next row is decided."""
        return Timing()

    def parse_command_line(self, files: list[str], arguments: dict[str, Any]) -> list[str]:
        """Return the input files among the positional arguments. It may edit `arguments`."""
        return files

    def update_option(self, context: TaskContext[C, M], name: str, value: object) -> None:
        """Handle an option that differs from the state's. Override this to let more change."""
        current, flag = getattr(context.config, name), context.config.get_flag(name)
        description = context.config.get_options().get(name)
        if (description and description.is_per_call) or (name == "target" and current is None):
            context.update_config(**{name: value})
        elif description and description.accumulates and isinstance(value, tuple):
            context.update_config(**{name: current + value})
        elif _normalise_option(current) != _normalise_option(value):
            is_unset = current is None or current is False or current == ()
            created = f"without {flag}" if is_unset else f"with {flag} {_format_option(current)}"
            raise StateError(
                f"{flag} {_format_option(value)} conflicts with the state, which was created "
                f"{created}. Leave the option out, or start a new state."
            )

    def open_table(self, context: TaskContext[C, M], source: object, **reading: str) -> InputTable:
        """Open the input. `reading` holds arguments that must be passed to `tables.open_table`."""
        return open_table(source, **reading)

    def find_row_keys(self, context: TaskContext[C, M], table: Table) -> RowKeys:
        """Return the id, time and origin columns. The job's first table fixes them."""
        return infer_row_keys(table, context.config.get_ids(), infers_ids=self.infers_ids)

    def resolve_columns(self, context: TaskContext[C, M], table: JobTable) -> ColumnRoles:
        """Match the columns of the table that `open_table` returned to the model's."""
        raise NotImplementedError

    def get_row_order(
        self, context: TaskContext[C, M], table: JobTable, rows: Array
    ) -> Array | None:
        """Return a permutation of `range(len(rows))` in which to process a table's new `rows`.

        It is not asked of a table with id or origin columns. The output keeps the input order.
        """
        return None

    def find_rows_with_targets(self, context: TaskContext[C, M], chunk: InputChunk) -> Array:
        """Return which rows have a target: by default, those with any target cell filled."""
        if isinstance(chunk, SparseChunk):
            return ~np.isnan(chunk.labels)
        return chunk.has_values(context.roles.targets)

    def verify_seen_rows(self, context: TaskContext[C, M], batch: RowBatch) -> None:
        """Check previously seen rows, before any new row, if `verifies_cells` is False."""

    def find_late_targets(self, context: TaskContext[C, M]) -> RowBatch | None:
        """Return pending rows whose targets the call supplies outside its table."""
        return None

    def find_keyed_targets(self, context: TaskContext[C, M]) -> KeyedTargets | None:
        """Return all targets that the call supplies outside its table, to detect revisions."""
        return None

    def open_hints(
        self, context: TaskContext[C, M], source: object, align: Callable[[object], HintTable]
    ) -> HintSource | None:
        """Return the hints for the table's rows. `align` opens and aligns one table of hints."""
        return align(source)

    def read_hints(self, context: TaskContext[C, M], chunk: Chunk, names: list[str]) -> Array:
        """Return these columns of a chunk of the hint file as numbers."""
        return chunk.numbers(names)

    def encode_rows(self, context: TaskContext[C, M], batch: RowBatch) -> Iterable[Rounds]:
        """Yield the rounds for new rows. Each is played, decoded and scored before the next."""
        raise NotImplementedError

    def encode_targets(self, context: TaskContext[C, M], batch: RowBatch) -> Iterable[Rounds]:
        """Yield the losses of earlier rows whose targets have arrived, without contexts."""
        raise NotImplementedError

    def validate_inputs(self, context: TaskContext[C, M], rounds: Rounds) -> None:
        """Raise a `RoundError` for an unusable input, after a refused round or a NaN action."""

    def decode_outputs(
        self, context: TaskContext[C, M], rounds: Rounds, tickets: Array
    ) -> BatchOutput:
        """Return the output columns for the rounds' tickets."""
        raise NotImplementedError

    def get_point_output(
        self, context: TaskContext[C, M], rounds: Rounds, tickets: Array
    ) -> PointOutput | None:
        """Return the point forecasts to calibrate, if the config has interval levels.

        It is called for new rows and for late targets. None adds no intervals.
        """
        return None

    def count_exclusions(self, context: TaskContext[C, M], tickets: Array) -> Array | None:
        """Return how many values of each new round were excluded as outliers, if any can be.

        They are counted in the summary, and marked in the output's `excluded` column.
        """
        return None

    def score_rows(self, context: TaskContext[C, M], rounds: Rounds, tickets: Array) -> Columns:
        """Update the model's metrics, and return each round's loss and its baselines' losses.

        The job's own loss comes first. A row without a target has NaN. The pipeline sums the
        losses, in all and by series and horizon, and charts them.
        """
        raise NotImplementedError

    def needs_whole_output(self, config: C) -> bool:
        """Return whether `format_output` must get all of a call's rows at once."""
        return False

    def format_output(self, context: TaskContext[C, M], columns: Columns) -> Columns:
        """Convert some rows of the output to the layout in which they are written."""
        return columns

    def build_summary(self, context: TaskContext[C, M]) -> Summary:
        """Return the figures for all rows so far."""
        raise NotImplementedError

    def load_row(
        self, context: TaskContext[C, M], buffer: JobBuffer | None, row: object, hint: object
    ) -> RowBuffer:
        """Write one row and its hint into `buffer`, or into a new one, and return that buffer.

        `buffer` is what this method returned last, or None if that is no longer valid.
        """
        raise InputError(f"The {self.name} job takes tables only. Use run(data).")


def _normalise_option(value: object) -> object:
    """Return a form in which column names compare equal in any letter case and order."""
    if isinstance(value, tuple) and all(isinstance(item, str) for item in value):
        return sorted(item.strip().casefold() for item in value)
    return value.strip().casefold() if isinstance(value, str) else value


def _format_option(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
