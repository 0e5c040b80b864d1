"""Everything that a job saves."""

import secrets

import numpy as np

from regretless.pipeline.batches import RowKeys
from regretless.pipeline.config import Config
from regretless.pipeline.intervals import IntervalState
from regretless.pipeline.pending import PendingRows
from regretless.pipeline.row_index import RowIndex
from regretless.pipeline.series import SeriesIndex
from regretless.pipeline.statistics import GroupTotals, History, Totals
from regretless.state import Stateful, register
from regretless.state.fields import (
    DictOf,
    Instance,
    Integer,
    Integers,
    ListOf,
    Nullable,
    Real,
    Text,
)

#: The name of the score of the model's copy that runs without hints.
UNHINTED_SCORE = "without hints"


@register(
    "pipeline.table_schema",
    label=Nullable(Text()),
    key=ListOf(Text()),
    ids=ListOf(Text()),
    time=Nullable(Text()),
    origin=Nullable(Text()),
    output_columns=ListOf(Text()),
    canonical_names=ListOf(Text()),
    reading_options=DictOf(Text()),
    conventions=DictOf(Text()),
)
class TableSchema(Stateful):
    """What earlier tables have established about later ones.

    Attributes:
        label: The column that names the rows in outputs and messages.
        key: The columns that identify a row.
        ids, time, origin: See `RowKeys`.
        output_columns: The columns of the latest output. It is empty until a row is processed.
        canonical_names: Every column name, as it was first spelled.
        reading_options: The `decimal`, `date_order` and `sheet` that the user gave.
        conventions: The decimal mark and date order that earlier tables showed.
    """

    def __init__(self) -> None:
        self.label: str | None = None
        self.key: list[str] = []
        self.ids: list[str] = []
        self.time: str | None = None
        self.origin: str | None = None
        self.output_columns: list[str] = []
        self.canonical_names: list[str] = []
        self.reading_options: dict[str, str] = {}
        self.conventions: dict[str, str] = {}

    @property
    def row_keys(self) -> RowKeys:
        return RowKeys(self.ids, self.time, self.origin)

    @property
    def is_panel(self) -> bool:
        """Whether rows have id or origin columns."""
        return bool(self.ids or self.origin)


@register(
    "pipeline.job_state",
    config=Instance(Config),
    model=Instance(Stateful),
    unhinted_model=Nullable(Instance("type(model)")),
    schema=Instance(TableSchema),
    row_count=Integer(),
    row_index=Instance(RowIndex),
    series=Instance(SeriesIndex),
    pending=Instance(PendingRows),
    intervals=Nullable(Instance(IntervalState)).optional(),
    scores=Instance(Totals),
    series_scores=Instance(GroupTotals),
    horizon_scores=Instance(GroupTotals),
    score_history=Instance(History),
    weight_history=Instance(History),
    excluded_count=Nullable(Integer()),
    next_hint=DictOf(Real()),
    lineage=Text(),
    save_tokens=Integers(None),
    save_count=Integer(),
)
class JobState[C: Config, M: Stateful](Stateful):
    """A job's config, model, row index and running statistics.

    Attributes:
        unhinted_model: A copy of the model that gets no hints, from the first hint on.
        row_count: How many rows have been processed, single rows included.
        intervals: The calibrator, once a job with interval levels has processed a row.
        scores, series_scores, horizon_scores: The sums of what `Task.score_rows` returned.
        score_history, weight_history: Sampled cumulative scores and weights, for charts.
        excluded_count: How many values were excluded as outliers, if the task excludes any.
        next_hint: The hint file's forecast of the row after the last, by column.
        lineage, save_tokens, save_count: Identify the job and its latest saved versions, so that
            a stale object cannot overwrite a file that has advanced.
    """

    intervals: IntervalState | None = None

    def __init__(self, config: C, model: M) -> None:
        self.config, self.schema = config, TableSchema()
        self.lineage = secrets.token_hex(8)
        self.save_tokens, self.save_count = np.zeros(0, np.int64), 0
        self.reset(model)

    def reset(self, model: M) -> None:
        """Forget all rows, and continue with a new model."""
        self.model = model
        self.unhinted_model: M | None = None
        self.row_count, self.row_index = 0, RowIndex()
        self.series, self.pending = SeriesIndex(), PendingRows()
        self.scores, self.intervals = Totals(), None
        self.series_scores, self.horizon_scores = GroupTotals(), GroupTotals()
        self.score_history, self.weight_history = History(), History()
        self.excluded_count: int | None = None
        self.next_hint: dict[str, float] = {}

    def set_unhinted_model(self, model: M) -> None:
        """Start measuring the effect of hints. Until now both models had the same scores."""
        self.unhinted_model = model
        if own := next(iter(self.scores), ""):
            self.scores.sums[UNHINTED_SCORE] = self.scores[own]
            self.scores.counts[UNHINTED_SCORE] = self.scores.count(own)

    def describe_hint_effect(self, loss_name: str) -> str:
        """Return a sentence that compares the mean loss with and without hints."""
        if not self.scores.count(UNHINTED_SCORE):
            return ""
        hinted = self.scores.mean(next(iter(self.scores)))
        unhinted = self.scores.mean(UNHINTED_SCORE)
        change = abs(hinted / unhinted - 1) if unhinted else np.inf
        effect = f"{'cut' if hinted < unhinted else 'raised'} it by {change:.1%}"
        return (
            f"The mean {loss_name} was {hinted:.6g} with hints and {unhinted:.6g} without: "
            f"they {effect if hinted != unhinted else 'made no difference'}."
        )
