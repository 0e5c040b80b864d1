"""`Auto`'s certificate shrinks with the hint errors, and its fallback limits its heuristics."""

import numpy as np
import pytest

import regretless as rg
from regretless.analysis.tracing import trace_run
from regretless.learners.auto.learner import FALLBACK
from regretless.losses import Linear, Quadratic

BALL = rg.Ball(5)


def generate_gradients(rounds, seed=0):
    return np.random.default_rng(seed).normal(size=(rounds, 5))


def compute_bound(gradients, hints=None, comparator=None):
    certificate = rg.run(rg.Auto(BALL), gradients, hints).certificate(comparator)
    assert certificate.applies and certificate.regret <= certificate.bound
    return certificate.bound


@pytest.mark.slow
def test_exact_hints_divide_the_bound_by_ten():
    gradients = generate_gradients(20_000)
    assert compute_bound(gradients, gradients) < compute_bound(gradients, 0 * gradients) / 10


@pytest.mark.usefixtures("interpreted")
class TestShortRuns:
    def test_the_bound_follows_the_hint_error(self):
        gradients, noise = generate_gradients(300), generate_gradients(300, seed=1)
        exact, noisy, useless = (
            compute_bound(gradients, gradients + k * noise) for k in (0, 0.3, 1e6)
        )
        assert 1.5 * exact < noisy < 0.6 * useless
        assert useless < 1.1 * compute_bound(gradients)

    def test_the_bound_stops_growing_when_the_gradients_stop_varying(self):
        gradients = np.tile([1.0, 2.0, 0.0, 0.0, -1.0], (400, 1))
        assert compute_bound(gradients) < 1.05 * compute_bound(gradients[:40])

    def test_the_bound_is_of_the_stated_order_on_a_moving_comparator(self):
        gradients, rounds = generate_gradients(200), np.arange(200)
        for period in (200, 20, 1):
            path = -gradients[rounds // period * period]
            path /= np.linalg.norm(path, axis=1, keepdims=True)
            length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
            rate = np.sqrt((gradients**2).sum() * 2 * (2 + length))
            assert compute_bound(gradients, comparator=path) < 5 * rate

    def test_the_path_length_is_net_of_the_dynamics(self):
        rotation, angles = np.array([[0, -1], [1, 0]]), np.pi / 2 * np.arange(200)
        path = np.column_stack([np.cos(angles), np.sin(angles)])
        noise = np.random.default_rng(0).normal(size=path.shape)
        result = rg.run(rg.Auto(rg.Ball(2), rotation), Quadratic(path + noise))
        forms = result.certificate(path).forms
        assert result.regret(path) < forms["Auto's bound with the dynamics"]
        assert forms["Auto's bound with the dynamics"] < forms["Auto's bound"] / 3

    def test_expansive_dynamics_leave_the_bound_without_them(self):
        result = rg.run(rg.Auto(rg.Ball(1), [[2.0]]), Quadratic(np.linspace(0, 1, 9)[:, None]))
        certificate = result.certificate()
        assert "expansive" in certificate.declined["Auto's bound with the dynamics"]
        assert certificate.applies and certificate.regret <= certificate.bound

    def test_the_fallback_takes_over_from_a_broken_heuristic(self, monkeypatch):
        def write_worst_point(self, pool_point, ticket):
            ticket[:] = 1.0

        monkeypatch.setattr(type(rg.Auto(BALL).base_point), "decide", write_worst_point)
        result = rg.run(rg.Auto(rg.Ball(1)), Linear(np.ones((300, 1))))
        status = trace_run(result.replay, result.losses)[0]["status"]
        assert (status == FALLBACK).mean() > 0.9
        assert result.regret() <= result.certificate().bound < 30
