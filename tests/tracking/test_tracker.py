import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.linalg import expm
from tracking.synthetic_tracks import simulate_track

import regretless as rg
from regretless.models.track.filters import KalmanBank
from regretless.models.track.smoother import smooth_track

pytestmark = pytest.mark.usefixtures("interpreted")
TIMES, POINTS = simulate_track("damped", 12, 0)


def test_each_filter_is_the_textbook_kalman_filter():
    tracker = rg.Tracker(1, "damped", damping=3.0)
    rg.run(tracker, rg.losses.Quadratic(POINTS[:12, :1]), contexts=2.0 * np.arange(12))
    filters = tracker.motion.filters
    drift = np.array([[0, 1], [0, -1 / 3]])
    for q, position in zip(filters.process_noises / 2**3, filters.positions[:, 0]):
        # Van Loan's method gives the discrete model.
        block = expm(2 * np.block([[-drift, np.diag([0, q])], [0 * drift, drift.T]]))
        transition, noise = block[2:, 2:].T, block[2:, 2:].T @ block[:2, 2:]
        state, covariance = np.array([POINTS[0, 0], 0]), np.diag([1, q * 3 / 2])
        for value in POINTS[1:12, 0]:
            state, covariance = transition @ state, transition @ covariance @ transition.T + noise
            gain = covariance[:, 0] / (covariance[0, 0] + 1)
            state, covariance = (
                state + gain * (value - state[0]),
                covariance - np.outer(gain, covariance[0]),
            )
        assert position == pytest.approx(state[0])


def test_invalid_times_are_rejected():
    tracker = rg.Tracker(2)
    rg.run(tracker, rg.losses.Quadratic(POINTS[:3]), contexts=[1, 2, 3])
    for time, cause in ((2.5, "earlier time"), (np.nan, "time nan")):
        with pytest.raises(rg.InputError, match=f"Round 3 .*{cause}"):
            tracker.predict(context=time)


def test_single_rounds_with_extra_predictions_match_a_batch():
    losses, hints = rg.losses.Sightings(POINTS), rg.losses.Quadratic(POINTS + 0.3)
    expected, tracker = rg.run(rg.Tracker(2), losses, hints, contexts=TIMES).actions, rg.Tracker(2)
    for time, loss, hint, action in zip(TIMES, losses, hints, expected):
        tracker.predict([1e9, -1e9], time + 1e6)
        assert_array_equal(tracker.predict(hint, time), action)
        tracker.update(loss)


def test_smoother_equals_gaussian_process_regression():
    bank = KalmanBank(1, "still", None, None)
    times, variances = np.arange(12.0), np.tile([1.0, 4.0], 6)
    values = POINTS[:, 0].copy()
    values[5] = np.nan
    smoothed = smooth_track(bank, times, values[:, None], variances, np.zeros(12, bool))[:, 0]
    # The posterior mean of a random walk minimises a weighted sum of squares.
    precisions, differences = np.isfinite(values) / variances, np.diff(np.eye(12), axis=0)
    solutions = [
        np.linalg.solve(
            np.diag(precisions) + differences.T @ differences / noise,
            precisions * np.nan_to_num(values),
        )
        for noise in bank.process_noises
    ]
    assert min(np.abs(smoothed - solution).max() for solution in solutions) < 1e-9
