"""The data that the pipeline and a task exchange."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from regretless.arrays import Array
from regretless.engine import Learner
from regretless.engine.schedule import Schedule
from regretless.hints import Predictor
from regretless.losses import Stream
from regretless.losses.rows import Rows
from regretless.reports.charts import Chart
from regretless.tables import Chunk, SparseChunk, SparseTable, Table

type InputTable = Table | SparseTable
type InputChunk = Chunk | SparseChunk
#: Named arrays with one entry for each row.
type Columns = dict[str, Array]
#: A value, or a function that computes it on first use. The job may have advanced by then, so the
#: function must hold copies of what it needs.
type Lazy[T] = T | Callable[[], T]


@dataclass
class RowKeys:
    """The columns that place a row: its series, its target time and its forecast origin."""

    ids: list[str] = field(default_factory=list)
    time: str | None = None
    origin: str | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.ids, *filter(None, [self.time, self.origin])]


@dataclass
class ColumnRoles:
    """The columns of one table that a task uses. All of them must be in that table.

    Attributes:
        targets: What is revealed after the decision. A LIBSVM file names none.
        inputs: What is known before it.
        hinted: The columns that a hint file forecasts, in the order of `RowBatch.hints`.
        displayed: The columns by role, for the summary. Key and unused columns are added.
        required: The last rows of the table are left for a later call while all of these columns
            are empty in them.
        passthrough: Columns that are copied to the output, among its key columns.
        verifies_cells: Whether the cells of previously seen rows are compared with their digests.
            If not, `Task.verify_seen_rows` must verify them.
    """

    targets: list[str]
    inputs: list[str] = field(default_factory=list)
    hinted: list[str] = field(default_factory=list)
    displayed: dict[str, list[str]] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    passthrough: list[str] = field(default_factory=list)
    verifies_cells: bool = True


@dataclass
class RowBatch:
    """Rows of the input in processing order. Every array has one entry for each row.

    Attributes:
        chunk: The cells.
        row_numbers: Each row's index among all rows that the job has seen.
        has_target: Whether the row's target may be scored and learned. If not, the task must
            ignore its target cells: a predict-only run hides them, and may lack the columns.
        series: Each row's index in `SeriesIndex.ids`; 0 without id columns.
        horizons: Each row's index in `SeriesIndex.horizons`; 0 without an origin column.
        times: Each row's target time: microseconds for dates. Without id or origin columns or
            calendar timing, its row number.
        hints: A column for each of `ColumnRoles.hinted`, with NaN for no hint; or None.
        origins, due_times: When each row is decided, and the earliest origin that may use its
            target. None if the schedule counts rows.
    """

    chunk: InputChunk
    row_numbers: Array
    has_target: Array
    series: Array
    horizons: Array
    times: Array
    hints: Array | None = None
    origins: Array | None = None
    due_times: Array | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def iter_series(self) -> list[tuple[int, Array]]:
        """Return each series in the batch with the indices of its rows, in order."""
        order = np.argsort(self.series, kind="stable")
        series, starts = np.unique(self.series[order], return_index=True)
        return list(zip(series.tolist(), np.split(order, starts[1:])))


@dataclass
class Rounds:
    """Rounds for one learner, in the engine's terms.

    Attributes:
        learner: The learner to advance.
        losses: A loss for each round. That of a row without a target is not evaluated.
        contexts: A context for each round, if the learner takes any. For late targets the
            pipeline fills in the contexts of the original decisions.
        predictor: The source of hints, for a learner that takes them through the engine.
        rows: The rows of the batch that the rounds stand for. A row that no `Rounds` covers is
            left out of the output. Several may cover a row, with different column names.
        play: Replaces the engine's call, as on a cluster. It returns the tickets, given these
            rounds, the mask of those with targets, and the schedule.
        ticket_columns: How many leading numbers of each ticket the task reads; by default all.
    """

    learner: Learner
    losses: Stream
    contexts: Rows | None = None
    predictor: Predictor = field(default_factory=Predictor)
    rows: slice | Array = field(default_factory=lambda: slice(None))
    ticket_columns: int | None = None
    play: Callable[[Rounds, Array, Schedule], Array] | None = None


@dataclass
class BatchOutput:
    """The decisions of some rounds. Column names must not change during a call.

    Attributes:
        columns: The output columns that follow the key columns.
        weights: A column for each of `weight_names`. They are charted, and written to the output
            if `Task.writes_weights`.
        trailing_columns: Output columns that follow the weights.
        target: The name and values of a target column to write after those.
        forecasts: What the summary lists for a row without a target, if anything.
        excluded: The result of `Task.count_exclusions`, which the pipeline fills in.
    """

    columns: Columns
    weight_names: Sequence[str] = ()
    weights: Array | None = None
    trailing_columns: Columns = field(default_factory=dict)
    target: tuple[str, Array] | None = None
    forecasts: Array | None = None
    excluded: Array | None = None


@dataclass
class PointOutput:
    """What the calibrator needs of some rounds, with NaN where a value is missing.

    Attributes:
        centres, targets: The point forecasts and their targets. For a radius, zeros and distances.
        spreads: Anything known at the decision that grows with the error's size, if there is any.
        is_distance: Whether the output is a radius, and not a lower and an upper bound.
    """

    centres: Array
    targets: Array
    spreads: Array | None = None
    is_distance: bool = False


@dataclass
class Summary:
    """A task's account of all rows so far.

    Attributes:
        figures: The keys of `--json`. Any value may be lazy. Numbers and text are displayed as a
            list, and a dict as a table. `series` appears only in JSON.
        baselines: A row of figures for each name, with the job's own first.
        hints: A sentence on the effect of the hints.
        charts: The report's charts. By default, regret against each baseline, and the weights.
        extra_charts: Charts that come before those, which the pipeline adds.
        formats: A format specification for the display of some figures, such as `".2%"`.
    """

    figures: dict[str, object]
    baselines: Lazy[dict[str, dict[str, object]]] = field(default_factory=dict)
    hints: Lazy[str] = ""
    charts: Lazy[list[Chart]] | None = None
    formats: dict[str, str] = field(default_factory=dict)
    extra_charts: list[Chart] = field(default_factory=list)


@dataclass
class KeyedTargets:
    """Targets from another table: for each digest in `keys`, the row of `chunk` at `rows`."""

    keys: Array
    chunk: Chunk
    rows: Array
