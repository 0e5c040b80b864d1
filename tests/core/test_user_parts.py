"""Users' parts run compiled like the built-in ones, and plain functions work beside them."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from state_scenarios import HalvingStep, Orthant

import regretless as rg
from regretless.jit import call, entry
from regretless.vectors import exp_nonpositive

CENTERS = np.random.default_rng(0).normal(size=(30, 2))


class Distance(rg.losses.Stream):
    def __init__(self, centers):
        self.centers, self.dim = centers, centers.shape[1]

    def evaluate(self, t, x, gradient):
        gradient[:] = x - self.centers[t]
        return 0.5 * np.sum(gradient**2)


class AssignsAttribute(rg.Learner):
    def decide(self, context, hint, ticket):
        self.count = 1

    def learn(self, context, ticket, loss):
        pass


def test_user_domain_step_rule_and_loss(tmp_path):
    x, expected = np.ones(2), []
    for t, center in enumerate(CENTERS):
        expected.append(x)
        x = np.maximum(x - 0.5**t * (x - center), 0)
    learner = rg.OGD(Orthant(2), HalvingStep())
    assert rg.run(learner, Distance(CENTERS)).actions == pytest.approx(np.array(expected))

    learner.save(path := tmp_path / "state")
    with pytest.raises(rg.StateError, match=r"parts=\[Orthant\]"):
        rg.load(path)
    assert rg.load(path, parts=[Orthant, HalvingStep]).geometry.point == pytest.approx(x)


def test_compile_error_names_the_part():
    with pytest.raises(rg.InputError, match="AssignsAttribute could not be compiled"):
        AssignsAttribute(rg.Ball(1)).predict()


def test_common_errors_in_parts_are_explained():
    class AddsInPlace(Orthant):
        def project_into(self, x):
            self.center += x

    class SkipsInit(HalvingStep):
        def __init__(self):
            pass

    for learner, advice in [
        (rg.OGD(AddsInPlace(2), 0.1), r"self\.x\[:\] \+= v"),
        (rg.OGD(Orthant(2), SkipsInit()), r"call super\(\)\.__init__"),
    ]:
        with pytest.raises(rg.InputError, match=advice):
            rg.run(learner, Distance(CENTERS))
    with pytest.raises(rg.InputError, match=r"Previous\(\.\.\.\), not as the class"):
        rg.run(rg.OptMD(Orthant(2)), Distance(CENTERS), hints=rg.hints.Previous)


def test_functions_serve_as_loss_hint_and_dynamics(tmp_path):
    rotation = np.array([[0.0, -1.0], [1.0, 0.0]])
    functions = [lambda x, c=c: (0.5 * (x - c) @ (x - c), x - c) for c in CENTERS]
    y, errors, expected = np.zeros(2), 0.0, []
    for t, center in enumerate(CENTERS):
        step, hint_gradient = (errors + 4) ** -0.5, y - CENTERS[t - 1]
        expected.append(x := y - step * hint_gradient)
        errors += np.sum((y - center - hint_gradient) ** 2)
        y = rotation @ (y - step * (x - center))

    learner = rg.OptDMD(rg.Reals(2), dynamics=lambda x: rotation @ x)
    result = rg.run(learner, functions, lambda t, x: x - CENTERS[t - 1])
    assert result.actions == pytest.approx(np.array(expected))

    with pytest.raises(ZeroDivisionError):
        rg.run(learner, [*functions[:5], lambda x: 1 / 0], lambda t, x: x)
    assert learner.rounds == 30 and learner.geometry.point == pytest.approx(y)
    with pytest.raises(rg.StateError, match="and no code"):
        learner.save(tmp_path / "state")


@given(st.floats(-699, 0))
def test_exp_nonpositive_is_accurate(x):
    assert call(exp_nonpositive, x) == pytest.approx(math.exp(x), rel=5e-16, abs=0)


class ReturnsAction(rg.Learner):
    def decide(self, context, hint, ticket):
        return self.domain.center

    def learn(self, context, ticket, loss):
        pass


class ReturnsProjection(Orthant):
    def project_into(self, x):
        return np.maximum(x, 0.0)


class ReturnsArgument(Orthant):
    def project_into(self, x):
        x[:] = np.maximum(x, 0.0)
        return x


@pytest.mark.parametrize("is_interpreted", [True, False])
def test_returned_result_is_an_error(is_interpreted, monkeypatch):
    monkeypatch.setattr(entry, "INTERPRETED", is_interpreted)
    with pytest.raises(rg.InputError, match=r"ReturnsAction.decide returned .* `ticket`"):
        rg.run(ReturnsAction(rg.Simplex(2)), CENTERS)
    with pytest.raises(rg.InputError, match=r"project_into returned .* `x`"):
        ReturnsProjection(2).project([-1.0, 2.0])
    assert ReturnsArgument(2).project([-1.0, 2.0]).tolist() == [0.0, 2.0]


def test_assigned_attribute_applies_to_the_next_round():
    learner = rg.OGD(rg.Ball(3), 0.5)
    gradient = np.array([-1.0, 0.0, 0.0])
    learner.update(gradient)
    assert learner.predict()[0] == 0.5
    learner.step = rg.steps.Constant(10.0)
    learner.update(gradient)
    assert learner.predict()[0] == 1.0
    learner.domain.radius = 3.0
    learner.update(gradient)
    assert learner.predict()[0] == 3.0 and learner.rounds == 3
