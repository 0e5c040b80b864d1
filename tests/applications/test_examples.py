"""Run each script in examples/, and check its results."""

import runpy
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import regretless as rg
from regretless.jit import entry

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"


def run_script(name):
    return runpy.run_path(str(EXAMPLES_DIRECTORY / f"{name}.py"))


@pytest.fixture(params=["interpreted", pytest.param("compiled", marks=pytest.mark.slow)])
def run_example(request, monkeypatch):
    """For the scripts that take less time to interpret than to compile."""
    monkeypatch.setattr(entry, "INTERPRETED", request.param == "interpreted")
    return run_script


def test_bandit(run_example):
    still, many, two, one = run_example("bandit")["regrets"].values()
    assert max(many, two) < one < still / 2


def test_constraints():
    variables = run_script("constraints")
    actions = variables["result"].actions
    assert actions.max() <= 0.25 + 1e-12
    assert max(actions @ variables["sector"]) <= 0.4 + 1e-12
    assert variables["result"].certificate().applies


def test_games(run_example):
    variables, x = run_example("games"), cp.Variable(3, nonneg=True)
    assert_allclose(variables["game"].x, [0.25, 0.5, 0.25], atol=1e-3)
    worst = cp.max(cp.hstack([cp.sum_squares(x - row) for row in variables["scenarios"]]))
    value = cp.Problem(cp.Minimize(worst), [x <= 0.5, cp.sum(x) == 1]).solve()
    assert variables["robust"].lower <= value <= variables["robust"].upper <= value + 1e-3


def test_jax_loss(run_example):
    pytest.importorskip("jax")
    variables = run_example("jax_loss")
    rows, counts = variables["features"], variables["counts"]

    def compute_poisson_loss(t, x):
        rate = rows[t] @ x
        return np.exp(rate) - counts[t] * rate, (np.exp(rate) - counts[t]) * rows[t]

    expected = rg.run(rg.OGD(rg.Ball(3)), rg.losses.Functions(compute_poisson_loss, 3, len(rows)))
    assert_allclose(variables["result"].actions, expected.actions, atol=1e-5)
    assert_allclose(expected.actions[-1000:].mean(axis=0), [0.5, -0.3, 0.1], atol=0.1)


def test_routing(run_example):
    variables = run_example("routing")
    plain, informed = variables["plain"], variables["informed"]
    assert plain.best_path == ["home", "ring", "centre", "office"]
    assert informed.cost < plain.cost < 1.05 * plain.best_cost


def test_sparse_signal():
    result = run_script("sparse_signal")["result"]
    assert_allclose(result.actions[-1000:].mean(axis=0), [2.7, -1.7, 0.7] + [0] * 17, atol=0.02)
    assert np.mean(result.actions[:, 3:] == 0) > 0.99
    assert result.certificate().applies


def test_tracking():
    result = run_script("tracking")["result"]
    assert result.rmse < 0.5 * result.baselines["last position"]["rmse"]
