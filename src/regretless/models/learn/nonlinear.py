"""The non-linear members of an ensemble, and the detection of drift that resets them."""

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part, noinline
from regretless.models.kalman import RobustScale
from regretless.models.learn.examples import Example, ModelShape
from regretless.models.learn.forest import (
    RECENT_GROUP,
    RECENT_WINDOW_SIZE,
    STATIC_GROUP,
    TREE_COUNT,
    Forest,
)
from regretless.models.learn.neighbors import SEARCH_SIZE, Neighbors
from regretless.models.learn.network import Network
from regretless.models.learn.window import WINDOW_SIZE, RowWindow
from regretless.state import register
from regretless.state.fields import Floats, Instance, Scratch
from regretless.vectors import scale

#: Classes from this index on share one output, which bounds the size of a tree's node.
MAX_OUTPUTS = 64
# The CUSUM statistic at which the old rows are discarded, in units of the typical loss.
_DRIFT_THRESHOLD = 30.0
# The recent trees must lead by this much per row, since they have some lead on any time series.
_DRIFT_MARGIN = 0.2


@register("learn.nonlinear_interface", placeholder=Scratch(1, 1, 1))
class NonlinearInterface(Part):
    """What a learner calls on its non-linear models.

    A linear learner has this base class, which does nothing, so that it compiles none of them.
    """

    def __init__(self) -> None:
        self.placeholder = np.zeros((1, 1, 1))

    @property
    def tree_predictions(self) -> Array:
        """See `Forest.predictions`."""
        return self.placeholder

    @property
    def neighbor_predictions(self) -> Array:
        """See `Neighbors.predictions`."""
        return self.placeholder

    @property
    def network_predictions(self) -> Array:
        """See `Network.predictions`."""
        return self.placeholder[0, 0]

    def resize(self, shape: ModelShape, row_count: int) -> None:
        """Grow to `shape`, with space for `row_count` rows in all."""

    def has_capacity(self, row_count: int) -> bool:
        return True

    def predict(self, example: Example, last_target: float) -> None:
        """Compute the predictions for a row."""

    def update(self, label: int, value: float, residual: float, weight: float) -> None:
        """Learn the row that was predicted last. See `RowWindow` for the arguments."""


@register(
    "learn.nonlinear_models",
    window=Instance(RowWindow),
    forest=Instance(Forest, node_capacity="window.capacity"),
    neighbors=Instance(Neighbors, output_count="window.output_count"),
    network=Instance(Network),
    refit_row=Floats(1),
    typical_loss=Instance(RobustScale),
    drift_statistic=Floats(1),
    invariants=(
        "forest.splitter.output_count == window.output_count",
        "len(forest.splitter.importances) == len(window.features)",
        "len(network.is_seen) == window.output_count",
        "neighbors.features.max() < len(window.features)",
    ),
)
class NonlinearModels(NonlinearInterface):
    """A forest, nearest neighbours and a small neural network over one window of rows.

    When the trees over the latest rows persistently beat those over the whole window, the older
    rows are discarded.

    Attributes:
        refit_row: The row count at which the scales and the neighbours' metric are fitted next.
    """

    def __init__(self) -> None:
        super().__init__()
        self.window, self.forest, self.neighbors = RowWindow(), Forest(), Neighbors()
        self.network, self.refit_row = Network(), np.full(1, 4.0)
        self.typical_loss, self.drift_statistic = RobustScale(500), np.zeros(1)

    @property
    def tree_predictions(self) -> Array:
        return self.forest.predictions

    @property
    def neighbor_predictions(self) -> Array:
        return self.neighbors.predictions

    @property
    def network_predictions(self) -> Array:
        return self.network.predictions

    def resize(self, shape: ModelShape, row_count: int) -> None:
        self.window.output_count = min(max(shape.class_count, 1), MAX_OUTPUTS)
        self.window.resize(shape.column_count, shape.category_count, row_count)
        self.forest.resize(self.window)
        self.neighbors.resize(self.window)
        self.network.resize(self.window.output_count)

    def has_capacity(self, row_count: int) -> bool:
        return self.window.capacity > min(row_count, WINDOW_SIZE - 1)

    def predict(self, example: Example, last_target: float) -> None:
        self.window.load_row(example, last_target)
        self.forest.predict(self.window)
        self.neighbors.predict(self.window)
        self.network.predict(self.window)

    @noinline
    def update(self, label: int, value: float, residual: float, weight: float) -> None:
        label = min(label, self.window.output_count - 1)
        self.detect_drift(label, value)
        self.window.append_row(label, value, residual, weight)
        self.forest.update(self.window)
        self.network.update(self.window)
        row_count = self.window.row_count[0]
        first_changed_row = row_count - 1
        if row_count >= self.refit_row[0]:
            first_changed_row = self.window.get_oldest_row(SEARCH_SIZE)
            self.refit_row[0] = row_count + 0.5 * (row_count - first_changed_row)
            self.window.fit_scales(first_changed_row)
            self.neighbors.select_features(self.forest.splitter.importances)
            scale(self.forest.splitter.importances, 0.8)  # Old splits fade, to follow drift.
        self.neighbors.update(self.window, first_changed_row)

    def detect_drift(self, label: int, value: float) -> None:
        predictions, whole_loss, recent_loss = self.forest.predictions, 0.0, 0.0
        for k in range(self.window.output_count):
            target = value if k == label else 0.0
            whole_loss += (predictions[STATIC_GROUP, 1, k] - target) ** 2
            recent_loss += (predictions[RECENT_GROUP, 1, k] - target) ** 2
        self.typical_loss.observe(0.5 * (whole_loss + recent_loss), 0.0)
        evidence = self.typical_loss.normalise(whole_loss - recent_loss, 2.0)
        self.drift_statistic[0] = max(self.drift_statistic[0] + evidence - _DRIFT_MARGIN, 0.0)
        if self.drift_statistic[0] > _DRIFT_THRESHOLD:
            self.drift_statistic[0] = 0.0
            self.window.first_row[0] = self.window.get_oldest_row(RECENT_WINDOW_SIZE)
            self.refit_row[0] = 0.0
            for tree in range(TREE_COUNT):
                self.forest.rebuild_rows[tree] = self.window.row_count[0] + 8.0 * tree
