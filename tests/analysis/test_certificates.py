"""Certificates match hand calculations, and the known counterexamples are declined."""

import numpy as np
import pytest

import regretless as rg
from regretless import hints, losses

pytestmark = pytest.mark.usefixtures("interpreted")

LINE = rg.Box(-1, 1)
ALTERNATING_SIGNS = (-1.0) ** np.arange(1, 1001)[:, None]


def assert_valid(certificate):
    assert certificate.applies == np.isfinite(certificate.bound)
    for name, bound in certificate.forms.items():
        assert certificate.regret <= bound, name


def test_expansive_dynamics_are_declined():
    learner = rg.OptDMD(LINE, 1.0, lambda x: np.clip(3 * x, -1, 1), start=[1])
    certificate = rg.run(
        learner, losses.Quadratic(0 * ALTERNATING_SIGNS), hints.Perfect()
    ).certificate([0])
    assert certificate.regret == pytest.approx(125)
    assert not certificate.applies and "expansive" in certificate.reason
    assert certificate.forms["On this run"] >= 125


def test_entropy_needs_stabilisation():
    reversal = np.repeat([[0, 1], [1, 0]], [1000, 2000], axis=0)
    plain = rg.run(rg.OptMD(rg.Simplex(2), geometry=rg.Entropy(False)), reversal).certificate()
    assert plain.regret == pytest.approx(1001.97, abs=0.005)
    assert not plain.applies and "stabilisation" in plain.reason
    assert_valid(plain)
    stable = rg.run(rg.OptMD(rg.Simplex(2)), reversal).certificate()
    assert (round(stable.regret, 2), round(stable.bound, 1)) == (4.89, 143.8)
    learner = rg.OptMD(rg.Simplex(2), geometry=rg.Entropy(share=1 / 3000))
    moving = rg.run(learner, reversal).certificate("minimisers")
    assert moving.applies and moving.regret <= moving.bound


def test_an_understated_sigma_is_declined():
    stationary = losses.Quadratic(0 * ALTERNATING_SIGNS)
    certificate = rg.run(
        rg.OptMD(LINE, convexity=1, sigma=0.01, start=[1]), stationary
    ).certificate([0])
    assert certificate.regret == pytest.approx(124.4, abs=0.05)
    assert not certificate.applies and "sigma=0.01" in certificate.reason
    for sigma in (1.0, None):
        certificate = rg.run(
            rg.OptMD(LINE, convexity=1, sigma=sigma, start=[1]), stationary
        ).certificate([0])
        assert certificate.applies and certificate.regret <= certificate.bound < 8


def test_theorem_5_is_tight():
    learner = rg.OptDMDMod(LINE, omega=1, start=[1])
    certificate = rg.run(learner, losses.Quadratic(ALTERNATING_SIGNS)).certificate(
        ALTERNATING_SIGNS
    )
    assert certificate.regret == pytest.approx(2000)
    assert certificate.forms["Theorem 5 as printed"] == pytest.approx(2004.26, abs=0.005)
    assert_valid(certificate)


@pytest.mark.parametrize("omega", [1, 2])
def test_a_gradient_that_does_not_vanish_is_declined(omega):
    result = rg.run(rg.OptDMDMod(LINE, omega=omega), losses.Quadratic(100 * ALTERNATING_SIGNS))
    certificate = result.certificate("minimisers")
    assert certificate.regret == pytest.approx(199899.5)
    assert not certificate.applies and "vanish" in certificate.reason


def test_the_weight_of_the_errors_is_kept():
    stationary = rg.environments.Tracking(rounds=1000, intensity=0).draw()
    learner = rg.OptDMDMod(stationary.domain, 1.0, stationary.dynamics, omega=1, c=0.01)
    certificate = rg.run(learner, stationary.losses, hints.Noisy()).certificate(
        stationary.comparator
    )
    assert certificate.regret == pytest.approx(24.8, rel=0.15)
    assert certificate.bound == pytest.approx(104, rel=0.05)
    assert "expansive" in certificate.declined["Theorem 5 as printed"]


def test_the_printed_theorems_by_hand():
    # Without hints, each of four unit gradients is an error of 1. D = 2 and the path has length 2.
    path = np.array([[1.0], [1.0], [-1.0], [-1.0]])
    result = rg.run(rg.OptMD(LINE, 0.5), -path)
    assert result.certificate([1]).forms["Theorem 1 as printed"] == pytest.approx(2 + 8 * 5**0.5)
    assert result.certificate(path).forms["Theorem 3 as printed"] == pytest.approx(2 + 12 * 5**0.5)
    exact = rg.run(rg.OptDMDMod(LINE), losses.Quadratic(path), hints.Perfect())
    assert exact.certificate(path).forms["Theorem 4 as printed"] == pytest.approx(8 + 8)
    learner = rg.OptMD(LINE, convexity=1, sigma=2)
    exact = rg.run(learner, losses.Quadratic(path), hints.Perfect())
    assert exact.certificate().forms["Theorem 2 as printed"] == pytest.approx(4 + 4)


GRADIENTS = np.random.default_rng(0).normal(size=(30, 2))
QUADRATICS = losses.Quadratic(GRADIENTS)
BALL = rg.Ball(2)


class CustomOGD(rg.OGD):
    def decide(self, context, hint, ticket):
        ticket[:2] = 0.0


@pytest.mark.parametrize(
    ("learner", "stream", "options", "comparator", "reason"),
    [
        (rg.OptMD(BALL, 0.1), QUADRATICS, {}, None, "smoothness=0.1"),
        (rg.OptMD(BALL), losses.Absolute(GRADIENTS, np.ones(30)), {}, None, "not smooth"),
        (rg.OptMD(rg.Reals(2)), QUADRATICS, {}, None, "unbounded"),
        (rg.OptMD(BALL), -1 * QUADRATICS, {}, [0.5, 0], "not convex"),
        (rg.OptMD(BALL), QUADRATICS, {}, [2, 0], "outside the domain"),
        (rg.ONS(BALL), QUADRATICS, {"delay": 1}, None, "at once"),
        (rg.ONS(BALL), GRADIENTS, {}, None, "exp-concave"),
        (rg.AdaGrad(rg.Reals(2)), QUADRATICS, {}, None, "unbounded"),
        (rg.OGD(rg.Reals(2), 2.5), QUADRATICS, {}, None, "diverged"),
        (rg.FTRL(rg.Reals(2), 2.5), QUADRATICS, {}, None, "diverged"),
        (rg.MLPoly(rg.Simplex(2)), GRADIENTS, {"contexts": [[1, 0]] * 30}, None, "slept"),
        (rg.SoftBayes(rg.Simplex(2)), 9 * GRADIENTS, {}, None, "more than 1"),
        (rg.Bandit(rg.Auto(BALL)), QUADRATICS, {}, None, "one gradient a round"),
        (rg.OGD(rg.Reals(2)), GRADIENTS, {}, None, "without limit"),
        (rg.OptDMD(BALL, 1, "fit"), QUADRATICS, {}, None, "learned"),
        (rg.OptimisticFTRL(BALL), QUADRATICS, {}, "minimisers", "fixed comparator"),
        (rg.OptimisticFTL(BALL), GRADIENTS, {}, None, "strongly convex"),
        (rg.Ader(BALL, 29, 10), GRADIENTS, {}, None, "horizon"),
        (rg.Ader(BALL, 30, 0.1), GRADIENTS, {}, None, "lipschitz=0.1"),
        (CustomOGD(BALL), GRADIENTS, {}, None, "no bound is known here for CustomOGD"),
    ],
)
def test_a_failed_assumption_is_named(learner, stream, options, comparator, reason):
    certificate = rg.run(learner, stream, **options).certificate(comparator)
    assert not certificate.applies and certificate.bound == np.inf
    assert reason in certificate.reason and reason in repr(certificate)


def test_a_loss_subclass_does_not_inherit_its_constants():
    class Steeper(losses.Quadratic):
        def evaluate(self, t, x, gradient):
            gradient[:] = 9 * (x - self.centers[t])
            return gradient @ gradient / 18

    assert "smoothness=1" in rg.run(rg.OptMD(BALL), Steeper(GRADIENTS)).certificate().reason


def test_a_run_continued_from_a_file_is_bounded_from_the_saved_point(tmp_path):
    rg.run(learner := rg.OGD(LINE, 0.25), [[1.0]] * 3)
    learner.save(tmp_path / "state")
    certificate = rg.run(rg.load(tmp_path / "state"), [[-1.0]] * 4).certificate([1])
    assert certificate.bound == pytest.approx(1.75**2 / (2 * 0.25) + 4 * 0.25 / 2)


def test_the_delayed_bound_by_hand():
    # Each action is at most min(t, 2) steps of 0.25 behind the point that receives its gradient.
    certificate = rg.run(rg.OGD(LINE, 0.25), [[1.0]] * 4, delay=2).certificate()
    assert certificate.bound == pytest.approx(2**2 / (2 * 0.25) + 4 * 0.25 / 2 + 5 * 0.25)


def test_a_continuation_without_a_theorem_is_declined():
    rg.run(learner := rg.MetaGrad(BALL, 60, 9), GRADIENTS)
    assert "30 rounds before" in rg.run(learner, GRADIENTS).certificate().reason
    rg.run(learner := rg.OGD(BALL), GRADIENTS, delay=2)
    assert "2 earlier rounds were waiting" in rg.run(learner, GRADIENTS).certificate().reason


@pytest.mark.parametrize("cls", [rg.Auto, rg.OGD, rg.CoinBetting, rg.StronglyAdaptive])
def test_a_function_that_is_non_convex_away_from_the_actions_is_declined(cls):
    def evaluate_capped_quadratic(t, x):
        center = 0.1 * (-1) ** t
        return ((x[0] - center) ** 2 / 2, x - center) if abs(x[0]) < 0.9 else (0.5, [0.0])

    result = rg.run(cls(rg.Ball(1)), losses.Functions(evaluate_capped_quadratic, 1, 40))
    assert "not convex" in result.certificate([0]).reason


def test_bounds_on_exponentially_growing_iterates_are_declined():
    gradients = np.append(np.ones(100), -2.0)[:, None]
    for cls in (rg.Auto, rg.CoinBetting):
        certificate = rg.run(cls(rg.Reals(1)), gradients).certificate([0])
        assert not certificate.applies and "diverged" in certificate.reason


def test_what_cannot_be_checked_is_named():
    assert rg.run(rg.OptMD(BALL), QUADRATICS).certificate().trusted == ()
    functions = [loss.__call__ for loss in QUADRATICS]
    certificate = rg.run(rg.OptDMD(BALL, 1.0, lambda x: x / 2), functions).certificate()
    assert certificate.applies
    assert all(
        word in " ".join(certificate.trusted) for word in ("convex", "smoothness", "dynamics")
    )


def test_a_proximal_term_keeps_the_smooth_theorem():
    stream = QUADRATICS + losses.L1(0.3)
    exact, unhinted = (
        rg.run(rg.OptMD(BALL), stream, h).certificate([0.6, 0.8]) for h in (stream, None)
    )
    assert exact.applies and unhinted.applies and "composite" in exact.reason
    assert exact.bound == pytest.approx(1)  # B(u, 0) / eta, with no error of either kind.
    assert unhinted.regret <= unhinted.bound
