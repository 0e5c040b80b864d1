"""The model of `blend`: its expert columns, its learner and its error totals."""

from collections.abc import Callable, Iterable

import numpy as np

from regretless import rules
from regretless.arrays import Array
from regretless.jobs.blend.config import BlendConfig
from regretless.jobs.blend.metrics import ErrorTotals, create_losses
from regretless.losses import Margin
from regretless.models.blend.auto import AutoBlender
from regretless.models.blend.blenders import Blender, ForecastCombiner, MeanBlender, RuleBlender
from regretless.models.blend.block import BlockBlender
from regretless.models.blend.per_series import PerSeriesBlender
from regretless.models.blend.pooled import PooledBlender
from regretless.models.blend.quantiles import QuantileBlender, QuantileLosses
from regretless.pipeline import TaskContext
from regretless.pipeline.input_columns import InputColumns
from regretless.pipeline.quantile_totals import QuantileTotals
from regretless.pipeline.statistics import GroupTotals, Totals
from regretless.pipeline.timing import count_steps
from regretless.state import Stateful, register
from regretless.state.fields import Boolean, Instance, ListOf, Nullable, Text

RULES: dict[str, Callable[[int], rules.Rule]] = {
    "hedge": rules.Hedge,
    "adahedge": rules.AdaHedge,
    "fixed-share": rules.FixedShare,
    "mlpol": rules.MLPoly,
    "boa": rules.BOA,
}
# Added to time steps, times the block length, so that those before 1970 are positive too.
_STEP_OFFSET = 1 << 32
_TIME_OFFSET = 1 << 52  # The same for microseconds.

type BlendContext = TaskContext[BlendConfig, BlendModel]


@register(
    "blend.quantile_metrics",
    totals=Instance(QuantileTotals),
    point_errors=Instance(GroupTotals),
    expert_scores=Instance(Totals),
    paired_scores=Instance(Totals),
)
class QuantileMetrics(Stateful):
    """The metrics of a blend of quantile forecasts.

    Attributes:
        point_errors: The squared and absolute errors of its median, by series.
        expert_scores, paired_scores: Each expert's weighted interval score, and the blend's on the
            same rows.
    """

    def __init__(self, levels: Array) -> None:
        self.totals, self.point_errors = QuantileTotals(levels), GroupTotals()
        self.expert_scores, self.paired_scores = Totals(), Totals()


@register(
    "blend.model",
    columns=Instance(InputColumns),
    present=ListOf(Text()),
    learner=Nullable(Instance(ForecastCombiner, expert_count="len(columns.names)")),
    errors=Instance(ErrorTotals, expert_count="len(columns.names)"),
    quantile_metrics=Nullable(Instance(QuantileMetrics)),
    keeps_file_order=Boolean(),
    invariants=("learner is None or learner.dim == len(levels)",),
)
class BlendModel(Stateful):
    """What `blend` has learned.

    Attributes:
        columns: The experts.
        present: The experts of the latest table.
        learner: None until the first row is decided.
        keeps_file_order: Whether unsorted rows stay in file order, as in a format 1 state.
    """

    def __init__(self) -> None:
        self.columns, self.errors = InputColumns(), ErrorTotals()
        self.present: list[str] = []
        self.learner: ForecastCombiner | None = None
        self.quantile_metrics: QuantileMetrics | None = None
        self.keeps_file_order = False

    @property
    def levels(self) -> Array:
        """The quantile levels that the experts give; one half for point forecasts."""
        return self.quantile_metrics.totals.levels if self.quantile_metrics else np.full(1, 0.5)


def register_experts(context: BlendContext, names: list[str], observed: Iterable[str]) -> None:
    """Add the new ones of these experts, as if they had been asleep so far."""
    model = context.model
    if not set(names) <= set(model.columns.names):
        context.flush_rows()
    if (order := model.columns.register_columns(names, observed)) is not None:
        model.errors.reindex(order)
        if model.learner:
            model.learner.reindex(order)


def get_learner(context: BlendContext) -> ForecastCombiner:
    """Return the learner, created if need be, and ready for the job's series and horizons."""
    model, series = context.model, context.state.series
    learner = model.learner = model.learner or _create_learner(context)
    if learner.uses_previous_hint != bool(context.hint_name):
        learner.uses_previous_hint = bool(context.hint_name)
    learner.resize_groups(max(len(series.ids), 1), max(len(series.horizons), 1))
    return learner


def create_stream(context: BlendContext, targets: Array) -> Margin | QuantileLosses:
    """Return the learner's loss for each target."""
    if context.model.quantile_metrics:
        return QuantileLosses(targets, context.model.levels)
    return create_losses(context.config, targets)


def convert_to_steps(context: BlendContext, times: Array) -> Array:
    """Return `Forecasts.steps` for the times of a batch."""
    if times.dtype.kind == "i":
        return times
    if context.state.schema.is_panel:  # Only the order of the times matters.
        return times.astype(np.int64) + _TIME_OFFSET
    offset = _STEP_OFFSET * count_steps(context.config.block, context.state.series.step)
    return np.rint(times / (context.state.series.step or 1.0)).astype(np.int64) + offset


def _create_learner(context: BlendContext) -> ForecastCombiner:
    config, expert_count = context.config, len(context.model.columns.names)
    if context.model.quantile_metrics:
        return QuantileBlender(expert_count, context.model.levels, config.convex)
    loss = create_losses(config, np.zeros(0))
    blender: Blender
    is_panel = context.state.schema.is_panel
    is_central = config.loss != "pinball" or config.quantile == 0.5
    if config.method == "auto" and is_panel and is_central:
        return PooledBlender(expert_count, loss, config.convex)
    if config.method == "auto":
        block, delay = (
            count_steps(n, context.state.series.step) for n in (config.block, config.delay)
        )
        max_age = (block + -(-delay // block) * block) * (1 + config.timing.is_calendar) - 1
        max_age = 1 << 62 if is_panel else max_age
        blender = AutoBlender(expert_count, loss, block, max_age, config.convex)
        if block > 1 and config.loss == "squared" and not (config.convex or is_panel):
            return BlockBlender(blender, block)
    elif config.method == "uniform":
        blender = MeanBlender(expert_count, loss)
    else:
        blender = RuleBlender(RULES[config.method](expert_count), loss)
    return PerSeriesBlender(blender) if is_panel else blender
