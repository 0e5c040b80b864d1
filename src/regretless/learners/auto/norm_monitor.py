"""Detect outliers and sudden decreases in the sequence of gradient norms."""

import numpy as np

from regretless.jit import Part, noinline
from regretless.state import register
from regretless.state.fields import Floats
from regretless.vectors import update_peak

MEAN_ROUNDS = 20.0
# Multiples of the mean norm: a spike, the aftermath of a change, and the clipping threshold.
SPIKE_RATIO, CHANGE_RATIO, CLIP_RATIO = 5.0, 3.0, 2.0
# A fall of the norms to 1 / DROP_RATIO of their mean starts a transient. During a transient the
# peak is at most TRANSIENT_RATIO times the recent norms.
DROP_RATIO, TRANSIENT_RATIO, TRANSIENT_ROUNDS = 30.0, 10.0, 10.0
# Spikes are clipped above the second fraction. The first decays below it in about 130 rounds.
INITIAL_OUTLIER_FRACTION, MIN_OUTLIER_FRACTION = 0.4, 0.35


@register(
    "learners.norm_monitor",
    count=Floats(1),
    peak=Floats(1),
    mean=Floats(1),
    recent=Floats(1),
    outlier_fraction=Floats(1),
    mean_before_spike=Floats(1),
    spike_rounds_left=Floats(1),
    transient_rounds_left=Floats(1),
    round_weight=Floats(1),
    shrink_factor=Floats(1),
)
class NormMonitor(Part):
    """Running statistics of the gradient norms.

    A spike in the norm is either an outlier, which should be clipped, or a change, which should be
    followed. Only the next rounds tell which: after an outlier the norms are ordinary again. So
    spikes are clipped while many of the recent ones were outliers.

    Attributes:
        peak: The maximum over about 100 rounds.
        mean: The mean over about `MEAN_ROUNDS` rounds. No round is clipped before that many.
        recent: The maximum over about 3 rounds.
        outlier_fraction: The discounted fraction of the spikes that were outliers.
        round_weight: The Huber weight of the latest round, in (0, 1].
        shrink_factor: The factor by which the latest round reduced `peak` during a transient.
    """

    def __init__(self) -> None:
        self.peak, self.mean, self.recent, self.mean_before_spike = np.zeros((4, 1))
        self.spike_rounds_left, self.transient_rounds_left = np.zeros((2, 1))
        self.count = np.zeros(1)
        self.round_weight, self.shrink_factor = np.ones((2, 1))
        self.outlier_fraction = np.full(1, INITIAL_OUTLIER_FRACTION)

    def reset(self) -> None:
        """Return to the initial state."""
        self.count[0] = self.peak[0] = self.mean[0] = self.recent[0] = 0.0
        self.spike_rounds_left[0] = self.transient_rounds_left[0] = 0.0
        self.outlier_fraction[0] = INITIAL_OUTLIER_FRACTION

    @noinline
    def observe(self, norm: float) -> None:
        self.round_weight[0] = self.shrink_factor[0] = 1.0
        if norm == 0.0:
            return
        mean, clipped_norm = self.mean[0], norm
        self.count[0] = min(self.count[0] + 1.0, MEAN_ROUNDS)
        if self.count[0] == MEAN_ROUNDS:
            self.classify_spike(norm, mean)
            clipped_norm = min(norm, CHANGE_RATIO * mean)
            if self.outlier_fraction[0] > MIN_OUTLIER_FRACTION:
                self.round_weight[0] = min(1.0, CLIP_RATIO * mean / norm)
        self.mean[0] += (clipped_norm - mean) / self.count[0]
        self.recent[0] = max(norm, 0.7 * self.recent[0])
        self.peak[0] = update_peak(self.peak[0], norm)
        self.shrink_peak()

    def classify_spike(self, norm: float, mean: float) -> None:
        fraction = 0.999 * self.outlier_fraction[0]
        if self.spike_rounds_left[0] > 0.0:
            self.spike_rounds_left[0] -= 1.0
            if norm > CHANGE_RATIO * self.mean_before_spike[0]:
                fraction, self.spike_rounds_left[0] = 0.9 * fraction, 0.0
            elif self.spike_rounds_left[0] == 0.0:
                fraction = 0.9 * fraction + 0.1
        if self.spike_rounds_left[0] == 0.0 and norm > SPIKE_RATIO * mean:
            self.spike_rounds_left[0], self.mean_before_spike[0] = 2.0, mean
        self.outlier_fraction[0] = fraction

    def shrink_peak(self) -> None:
        """Forget the large norms of a distant start as quickly as the norms decrease."""
        ratio = self.peak[0] / self.recent[0]
        self.transient_rounds_left[0] = max(self.transient_rounds_left[0] - 1.0, 0.0)
        is_transient = self.transient_rounds_left[0] or self.mean[0] > DROP_RATIO * self.recent[0]
        if is_transient and ratio > TRANSIENT_RATIO:
            self.transient_rounds_left[0] = TRANSIENT_ROUNDS
            self.shrink_factor[0] = TRANSIENT_RATIO / ratio
            self.peak[0] *= self.shrink_factor[0]
            self.mean[0] = min(self.mean[0], self.recent[0])
