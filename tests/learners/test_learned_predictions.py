"""Learning which hints and dynamics to trust."""

import numpy as np
import pytest

import regretless as rg
from regretless.losses import Quadratic

pytestmark = pytest.mark.usefixtures("interpreted")

RNG = np.random.default_rng(0)
ROTATION = np.array([[np.cos(0.5), -np.sin(0.5)], [np.sin(0.5), np.cos(0.5)]])
ANGLES = 0.5 * np.arange(400)
CIRCULAR_LOSSES = Quadratic(np.c_[np.cos(ANGLES), np.sin(ANGLES)] + RNG.normal(0, 0.05, (400, 2)))
# These are drawn here so that they do not depend on the order of the tests.
LONG_STREAMS, SHORT_STREAMS = RNG.normal(size=(2, 400, 3)), RNG.normal(size=(2, 300, 3))


def test_trust_moves_to_the_accurate_source():
    gradients, noise = LONG_STREAMS
    early = np.arange(400)[:, None] < 200
    sources = {
        "early": np.where(early, gradients, noise),
        "late": np.where(early, noise, gradients),
    }
    sources["oversized"] = 1e6 * noise
    result = rg.run(rg.OGD(rg.Ball(3)), gradients, sources)
    hint_value = result.hint_value()
    assert (
        hint_value.trust["early"][20:200].min() > 0.8 and hint_value.trust["late"][240:].min() > 0.8
    )
    assert hint_value.trust["oversized"][5:].max() < 0.05
    assert hint_value.saved > 100


def test_useless_sources_are_ignored():
    gradients, noise = SHORT_STREAMS
    trust = rg.run(rg.OGD(rg.Ball(3)), gradients, [noise, -gradients]).hint_value().trust
    assert len(trust) == 2 and sum(trust.values())[50:].max() < 0.05


def test_running_mean_and_previous_loss_by_hand():
    gradients = np.array([[1.0], [3.0], [8.0]])
    for predictor, expected_hints in (
        (rg.hints.RunningMean(), [0, 1, 2]),
        (rg.hints.Previous(), [0, 1, 3]),
    ):
        actions = rg.run(rg.OGD(rg.Reals(1), 1.0), gradients, predictor).actions
        assert list(-actions[:, 0]) == list(np.add([0, 1, 4], expected_hints))


def compute_late_loss(learner):
    return rg.run(learner, CIRCULAR_LOSSES).losses[200:].mean()


@pytest.mark.parametrize(
    "dynamics", ["fit", [None, ROTATION.T, ROTATION]], ids=["fit", "candidates"]
)
@pytest.mark.parametrize("cls", [rg.Auto, lambda d, dynamics: rg.DMD(d, 0.3, dynamics)])
def test_learned_dynamics_do_nearly_as_well_as_the_true_ones(cls, dynamics):
    reference_loss = compute_late_loss(cls(rg.Reals(2), ROTATION))
    assert compute_late_loss(cls(rg.Reals(2), dynamics)) < 2 * reference_loss
    assert compute_late_loss(cls(rg.Reals(2), None)) > 10 * reference_loss


def test_the_fitted_matrix_is_the_true_one():
    rg.run(learner := rg.DMD(rg.Reals(2), 0.5, "fit"), CIRCULAR_LOSSES)
    assert learner.dynamics.matrix == pytest.approx(ROTATION, abs=0.02)


def test_auto_ignores_wrong_dynamics():
    assert compute_late_loss(rg.Auto(rg.Reals(2), -3 * ROTATION)) < 1.05 * compute_late_loss(
        rg.Auto(rg.Reals(2))
    )
