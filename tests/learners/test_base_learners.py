"""Each learner against its definition, a solver or its theorem."""

import cvxpy as cp
import numpy as np
import pytest

import regretless as rg
from regretless.jit import entry
from regretless.losses import Quadratic, Squared

pytestmark = pytest.mark.usefixtures("interpreted")


def test_the_first_newton_step_by_hand():
    (learner := rg.ONS(rg.Reals(1), regulariser=0.01)).update([1.0])
    assert learner.predict() == pytest.approx([-1 / 1.01])


@pytest.mark.parametrize("diagonal", [False, True])
def test_newton_and_adagrad_project_in_their_own_norms(diagonal):
    gradients, hints = np.random.default_rng(0).normal(size=(2, 6, 3)) * [1, 5, 0.2]
    learner = rg.AdaGrad(rg.Simplex(3), 1.0) if diagonal else rg.ONS(rg.Simplex(3))
    actions = rg.run(learner, gradients, hints).actions
    anchor, x = np.full(3, 1 / 3), cp.Variable(3, nonneg=True)

    def solve_step(direction, norm):
        cost = direction @ x + cp.quad_form(x - anchor, norm) / 2
        cp.Problem(cp.Minimize(cost), [cp.sum(x) == 1]).solve(cp.CLARABEL)
        return x.value

    errors = np.vstack([gradients[:1], (gradients - hints)[1:]]) if diagonal else gradients
    for t in range(1, 6):
        gram = errors[:t].T @ errors[:t]
        norm = np.diag(np.sqrt(np.diag(gram))) if diagonal else gram + np.eye(3)
        anchor = solve_step(gradients[t - 1], norm)
        assert actions[t] == pytest.approx(solve_step(hints[t], norm), abs=1e-5)


def test_discounted_ridge_is_the_weighted_fit():
    features, targets = np.hsplit(np.random.default_rng(0).normal(size=(50, 4)), [3])
    rg.run(learner := rg.DiscountedRidge(rg.Reals(3), 0.9, 2.0), Squared(features, targets))
    weighted = features.T * 0.9 ** np.arange(49, -1, -1)
    expected = np.linalg.solve(weighted @ features + 2 * np.eye(3), weighted @ targets[:, 0])
    assert learner.predict() == pytest.approx(expected)


@pytest.mark.parametrize("distance", [1e-2, 1, 1e6])
def test_coin_betting_finds_a_point_at_any_distance(distance):
    stream = rg.losses.Absolute(None, np.full(2000, distance))
    assert rg.run(rg.CoinBetting(rg.Reals(1)), stream).losses[1000:].mean() < 0.1 * distance


def test_the_strongly_adaptive_learner_has_small_regret_on_every_interval():
    gradients = np.repeat([[1.0], [-1.0]], [280, 20], axis=0)
    ftrl, adaptive = (rg.run(cls(rg.Ball(1)), gradients) for cls in (rg.FTRL, rg.StronglyAdaptive))
    assert ftrl.worst_interval().regret == pytest.approx(40)
    assert adaptive.worst_interval().regret < 2 * np.sqrt(20 * np.log(300))


def test_the_regret_of_sword_stops_growing_when_the_gradients_stop_varying():
    stream = Quadratic(np.tile([0.5, 0.1], (1000, 1)))
    curve = rg.run(rg.SwordPP(rg.Ball(2), 1000, 2.0), stream).regret_curve([0.5, 0.1])
    assert curve[-1] - curve[500] < 1e-3 and curve[-1] < 2


def test_an_ensemble_of_ensembles_ends_with_its_best_member():
    def create_pair(*steps):
        return rg.Ensemble([rg.OGD(rg.Reals(1), step) for step in steps])

    centers = np.random.default_rng(0).normal(size=(300, 1)).cumsum(axis=0)
    nested = rg.run(
        rg.Ensemble([create_pair(0.001, 0.01), create_pair(0.1, 1.0)]), Quadratic(centers)
    )
    assert nested.actions[-1] == pytest.approx(centers[-2], abs=0.01)


@pytest.mark.slow
def test_sword_matches_pynol_given_its_step_grid(monkeypatch):
    monkeypatch.setattr(entry, "INTERPRETED", False)
    draw = rg.environments.DriftingRegression(rounds=5000).draw(0)
    learner = rg.SwordPP(draw.domain, 5000, 2 / 8**0.5)
    for i, member in enumerate(learner.members):
        member.step.step = 2**i / 5000**0.5
    assert rg.run(learner, draw.losses).regret(draw.comparator) == pytest.approx(48.92, abs=0.005)


def test_the_saved_statistics_of_optmd_bound_its_certificate():
    market = rg.losses.LogWealth(np.random.default_rng(0).uniform(0.8, 1.25, (60, 4)))
    result = rg.run(learner := rg.OptMD(rg.Simplex(4), 3.0), market, rg.hints.Previous())
    assert result.regret() <= result.certificate().bound <= learner.compute_regret_bound()
    assert rg.OGD(rg.Simplex(4)).compute_regret_bound() is None
