"""Points with a reported accuracy, and the tracker that uses it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.engine import Loss
from regretless.losses import Sightings
from regretless.models.track.tracker import Tracker
from regretless.state import register
from regretless.state.fields import Floats
from regretless.vectors import clip


@register("track.measurements", accuracies=Floats("len(centers)"))
class Measurements(Sightings):
    """`Sightings` with each point's accuracy, which is proportional to its standard deviation."""

    def __init__(self, centers: ArrayLike, accuracies: ArrayLike) -> None:
        super().__init__(centers)
        self.accuracies = np.ascontiguousarray(accuracies, float)


@register("track.measurement_tracker", log_accuracy=Floats(1), accuracy_count=Floats(1))
class MeasurementTracker(Tracker):
    """A `Tracker` of `Measurements`. An accuracy that is NaN or not positive counts as typical.

    Attributes:
        log_accuracy: The running mean of the logarithms of the accuracies.
    """

    def __init__(
        self,
        dim: int,
        model: str,
        damping: float | None,
        dynamics: ArrayLike | None,
        horizon: float,
    ) -> None:
        super().__init__(dim, model, damping=damping, dynamics=dynamics, horizon=horizon)
        self.log_accuracy, self.accuracy_count = np.zeros(1), np.zeros(1)

    def update_variance(self, loss: Loss) -> float:
        accuracy = loss.stream.accuracies[loss.t]
        if not accuracy > 0.0:
            return 1.0
        self.accuracy_count[0] = min(self.accuracy_count[0] + 1.0, 200.0)
        self.log_accuracy[0] += (math.log(accuracy) - self.log_accuracy[0]) / self.accuracy_count[0]
        return math.exp(2.0 * clip(math.log(accuracy) - self.log_accuracy[0], -5.0, 15.0))
