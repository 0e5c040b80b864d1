"""The published baselines and the primal-dual learner, against their definitions and a solver."""

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import softmax

import regretless as rg
from regretless.losses import Quadratic

pytestmark = pytest.mark.usefixtures("interpreted")

GRADIENTS = np.random.default_rng(0).uniform(-0.5, 0.5, (30, 3))


def test_squint_follows_its_definition():
    rates, regrets, variances = 0.5 ** np.arange(1, 17)[:, None], np.zeros(3), np.zeros(3)
    for action, loss in zip(rg.run(rg.Squint(rg.Simplex(3)), GRADIENTS).actions, GRADIENTS):
        weights = (rates * np.exp(rates * regrets - rates**2 * variances)).sum(axis=0)
        assert action == pytest.approx(weights / weights.sum())
        regrets += action @ loss - loss
        variances += (action @ loss - loss) ** 2


def test_metagrad_follows_its_definition():
    # The steps stay inside the ball, so no projection is needed.
    gradients, diameter, indices = GRADIENTS[:4], 2.0, np.arange(3)
    actions = rg.run(rg.MetaGrad(rg.Ball(3), 16, 1.0), gradients).actions
    rates, points = 0.5**indices / (5 * diameter), np.zeros((3, 3))
    log_weights = -np.log((indices + 1) * (indices + 2))
    for t, gradient in enumerate(gradients):
        action = softmax(log_weights + np.log(rates)) @ points
        assert actions[t] == pytest.approx(action)
        regrets = (action - points) @ gradient
        log_weights += rates * regrets - (rates * regrets) ** 2
        gram = gradients[: t + 1].T @ gradients[: t + 1]
        for i, rate in enumerate(rates):
            surrogate_gradient = (rate - 2 * rate**2 * regrets[i]) * gradient
            precision = np.eye(3) / diameter**2 + 2 * rate**2 * gram
            points[i] -= np.linalg.solve(precision, surrogate_gradient)


def test_dog_by_hand():
    actions = rg.run(rg.DoG(rg.Reals(1), 0.5), [[3.0], [4.0], [12.0], [0.0]]).actions
    assert -actions.ravel() == pytest.approx([0, 0.5, 0.9, 0.9 + 0.9 * 12 / 13])


@pytest.mark.parametrize(
    "domain",
    [
        rg.Ball(3),
        rg.Box([-1, 0, 2], [1, 1, 5]),
        rg.Simplex(3),
        rg.L1Ball(3),
        rg.CappedSimplex(3, 0.6),
    ],
    ids=repr,
)
def test_frank_wolfe_follows_its_definition(domain):
    actions = rg.run(rg.OnlineFrankWolfe(domain, 81, 1.0), GRADIENTS).actions
    rate, point = domain.diameter / (2 * 27), domain.center
    for t, total in enumerate(GRADIENTS.cumsum(axis=0)):
        assert actions[t] == pytest.approx(point, abs=1e-6)
        vertex = domain.extreme(-rate * total - 2 * (point - domain.center))
        point = point + min(1, 2 / np.sqrt(t + 1)) * (vertex - point)


def test_the_perturbed_leader_switches_with_the_exact_probability():
    # The difference of two uniform perturbations of width 2 exceeds 1 with probability 1 / 8.
    losses = [[0, 1], [0, 0], [0, 0], [0, 0]]
    actions = [rg.run(rg.FTPL(rg.Simplex(2), seed=seed), losses).actions[3] for seed in range(600)]
    assert np.isin(actions, (0, 1)).all()
    assert np.mean(actions, axis=0)[1] == pytest.approx(1 / 8, abs=0.04)


class TestPrimalDual:
    DOMAIN, MATRIX, LIMITS = rg.Box([0, 0, 0], [1, 1, 1]), [[1, 1, 1], [100, 0, 0]], [1.5, 80]

    def create_learner(self):
        return rg.PrimalDual(self.DOMAIN, self.MATRIX, self.LIMITS)

    def generate_costs(self, rounds):
        return np.random.default_rng(0).normal([-1, -0.6, -0.2], 0.5, (rounds, 3))

    def test_regret_is_against_the_best_feasible_point_and_the_violation_is_sublinear(self):
        costs = self.generate_costs(1600)
        result = rg.run(self.create_learner(), costs)
        solution = linprog(costs.sum(axis=0), self.MATRIX, self.LIMITS, bounds=(0, 1))
        assert result.best.loss == pytest.approx(solution.fun)
        assert result.regret() <= result.certificate().bound < 5 * np.sqrt(1600)
        curve = np.cumsum(result.actions @ np.transpose(self.MATRIX) - self.LIMITS, axis=0)
        assert result.violation_curve() == pytest.approx(curve)
        assert result.violation() == pytest.approx(max(curve[-1].max(), 0))
        assert (curve[-1] / self.LIMITS < 0.5 * np.sqrt(1600)).all()

    def test_exact_hints_make_the_bound_constant(self):
        costs = self.generate_costs(400)
        short, long = (rg.run(self.create_learner(), c, c) for c in (costs[:40], costs))
        assert long.certificate().bound == pytest.approx(short.certificate().bound)
        assert long.violation_curve()[-1, 0] < 0.02 * 400 * 1.5

    def test_each_round_can_have_its_own_limits(self):
        learner, limits = rg.PrimalDual(rg.Box(0, 1), [[1]], [1]), np.tile([[0.1], [0.5]], (200, 1))
        result = rg.run(learner, Quadratic(np.ones((400, 1))), contexts=limits, keep_actions=False)
        assert result.best.point == pytest.approx([0.1])
        assert result.violation() < 0.05 * limits.sum()

    def test_invalid_uses_name_the_cause(self):
        with pytest.raises(rg.InputError, match=r"shape \(1, 3\)"):
            rg.PrimalDual(self.DOMAIN, self.MATRIX, [1])
        with pytest.raises(rg.InputError, match="non-zero"):
            rg.PrimalDual(self.DOMAIN, [[0, 0, 0]], [1])
        with pytest.raises(rg.InputError, match="Give a comparator"):
            rg.run(rg.PrimalDual(rg.Ball(3), self.MATRIX, self.LIMITS), GRADIENTS).regret()
        with pytest.raises(rg.InputError, match="no long-term constraints"):
            rg.run(rg.OGD(self.DOMAIN), GRADIENTS).violation()
        result = rg.run(self.create_learner(), GRADIENTS)
        assert "violates a constraint" in result.certificate([1, 1, 1]).reason
