"""Online-to-batch conversion."""

import numpy as np
import pytest

import regretless as rg
from regretless.solvers import batch

pytestmark = pytest.mark.usefixtures("interpreted")

CURVATURES, BEST, BALL = np.array([1.0, 0.1, 0.001]), np.array([0.3, -0.5, 0.6]), rg.Ball(3)


def compute_gradient(x):
    return CURVATURES * (x - BEST)


def compute_suboptimality(x):
    return (x - BEST) ** 2 @ CURVATURES / 2


def test_accelerated_method_matches_the_published_update(monkeypatch):
    y, action_sum, errors, means = np.zeros(3), np.zeros(3), 0.0, []
    for t in range(1, 31):
        step, total = 2 / np.sqrt(8**2 + errors), t * (t + 1) / 2
        hint = compute_gradient((action_sum + t * y) / total)
        action_sum += t * BALL.project(y - step * t * hint)
        means.append(action_sum / total)
        gradient = compute_gradient(means[-1])
        y, errors = (
            BALL.project(y - step * t * gradient),
            errors + t**2 * np.sum((gradient - hint) ** 2),
        )
    for size in (batch.BATCH_SIZE, 21):
        monkeypatch.setattr(batch, "BATCH_SIZE", size)
        result = rg.minimize(compute_gradient, BALL, 30, smoothness=1, keep_path=True)
        assert result.path == pytest.approx(np.array(means), abs=1e-12) and result.gradients == 60


@pytest.mark.parametrize("noise", [0.0, 0.3])
def test_accelerated_error_is_within_the_bound(noise):
    def oracle(x, rng):
        return compute_gradient(x) + rng.normal(0, noise / 3**0.5, 3)

    runs = [rg.minimize(oracle, BALL, 200, smoothness=1, seed=seed) for seed in range(8)]
    mean = rg.analysis.estimate([compute_suboptimality(run.point) for run in runs])
    assert mean.mean + 3 * mean.error <= 32 / (200 * 201) + 3.27 * 2 * noise / 200**0.5


def test_averaging_returns_the_mean_action():
    learner = rg.OGD(BALL, 0.5)
    result = rg.minimize(
        lambda x: (compute_suboptimality(x), compute_gradient(x)), BALL, 20, learner=learner
    )
    assert learner.rounds == 0
    actions = rg.run(
        learner, [lambda x: (compute_suboptimality(x), compute_gradient(x))] * 20
    ).actions
    assert result.point == pytest.approx(actions.mean(axis=0))


@pytest.mark.parametrize("method", batch.METHODS)
def test_defaults_are_scale_invariant(method):
    plain, scaled = (
        rg.minimize(lambda x, k=k: k * compute_gradient(x), BALL, 50, method=method)
        for k in (1, 1e-9)
    )
    assert scaled.point == pytest.approx(plain.point) and compute_suboptimality(plain.point) < 2e-3


@pytest.mark.parametrize("method", batch.METHODS)
def test_stream_is_minimised_by_sampling(method):
    rows = np.random.default_rng(0).normal(size=(50, 3))
    result = rg.minimize(rg.losses.Squared(rows, rows @ BEST), rg.Reals(3), 1500, method=method)
    assert result.point == pytest.approx(BEST, abs=0.03)


def test_invalid_input_is_rejected():
    with pytest.raises(rg.InputError, match="accelerated"):
        rg.minimize(compute_gradient, BALL, method="acelerated")
    with pytest.raises(rg.InputError, match="must be finite"):
        rg.minimize(lambda x: x * np.nan, BALL)
    with pytest.raises(rg.InputError, match="3 dimensions"):
        rg.minimize(lambda x: [1.0], BALL)
