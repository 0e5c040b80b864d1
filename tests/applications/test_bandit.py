import numpy as np
import pytest
from domains.oracles import DIM, SETS
from numpy.testing import assert_allclose, assert_array_equal

import regretless as rg
from regretless.losses import Functions, Linear, Quadratic

pytestmark = pytest.mark.usefixtures("interpreted")
POINTS = ["n+1", 2, 1]


def record_queries(stream, queries):
    """Return a stream's values alone, as functions that append each query to `queries`."""

    def value(t, x):
        queries.append(x)
        return stream[t](x)[0]

    return Functions(value, stream.dim, len(stream))


@pytest.mark.parametrize("name", SETS)
def test_n_plus_one_values_match_full_gradients(name):
    domain, losses = SETS[name][0](), Quadratic(np.random.default_rng(0).normal(size=(6, DIM)))
    full = rg.run(rg.OGD(domain, 0.3), losses).actions
    estimated = rg.run(rg.Bandit(rg.OGD(domain, 0.3)), record_queries(losses, [])).actions
    assert_allclose(estimated, full, atol=1e-4)


@pytest.mark.parametrize(
    "hints", [rg.hints.Perfect(), rg.hints.Biased(0.5), rg.hints.Previous(), rg.hints.Random()]
)
@pytest.mark.parametrize("name", ["tracking", "alternating"])
@pytest.mark.parametrize("learner_class", [rg.OptDMD, rg.OptDMDMod])
def test_n_plus_one_values_match_full_gradient_regret(learner_class, name, hints):
    draw = rg.environments.make(name, rounds=60).draw(0)
    learner = learner_class(draw.domain, 2.0, draw.dynamics)
    estimated, full = (
        rg.run(candidate, draw.losses, hints) for candidate in (rg.Bandit(learner), learner)
    )
    assert estimated.regret(draw.comparator) == pytest.approx(
        full.regret(draw.comparator), rel=1e-3
    )


@pytest.mark.parametrize("points", POINTS)
@pytest.mark.parametrize("name", ["ball", "box", "simplex", "l1", "caps", "affine", "groups"])
def test_every_query_is_feasible(name, points):
    domain, queries = SETS[name][0](), []
    losses = Linear(10 * np.random.default_rng(1).normal(size=(5, DIM)))  # Pushes into corners.
    rg.run(rg.Bandit(rg.OptMD(domain), points, radius=1.0), record_queries(losses, queries))
    assert all(map(domain.contains, queries))


@pytest.mark.parametrize(("points", "values"), [("n+1", 4), (2, 2), (1, 1)])
@pytest.mark.parametrize(("learner", "gradients"), [(rg.OGD, 1), (rg.OptMD, 2)])
def test_query_count_per_gradient(points, values, learner, gradients):
    queries = []
    losses = record_queries(Quadratic(np.ones((7, 3))), queries)
    rg.run(rg.Bandit(learner(rg.Ball(3)), points), losses, rg.hints.RunningMean())
    assert len(queries) == 7 * values * gradients


@pytest.mark.parametrize("points", [2, 1])
def test_random_estimates_are_unbiased(points):
    gradient, rounds = np.array([1.0, -2.0, 0.5]), 2500
    bandit = rg.Bandit(rg.OGD(rg.Box([-1, -2, -3], [3, 2, 1]), 1e-9), points)
    rg.run(bandit, Linear(np.tile(gradient, (rounds, 1))))
    mean = (bandit.domain.center - bandit.learner.predict()) / (1e-9 * rounds)
    assert_allclose(mean, gradient, atol=0.2)


@pytest.mark.parametrize("points", [2, 1])
def test_perfect_hint_removes_estimation_noise(points):
    losses = Linear(np.random.default_rng(2).normal(size=(10, 4)))
    full, bandit = rg.OGD(rg.Ball(4), 0.1), rg.Bandit(rg.OGD(rg.Ball(4), 0.1), points)
    for learner in (full, bandit):
        rg.run(learner, losses, losses)
    assert_allclose(bandit.learner.predict(), full.predict(), atol=1e-8)


@pytest.mark.parametrize("points", POINTS)
@pytest.mark.parametrize("hints", [rg.hints.Previous(), rg.hints.PreviousGradient()])
def test_predictors_do_not_leak_true_gradients(hints, points):
    losses = Quadratic(np.random.default_rng(3).normal(size=(8, 3)))
    runs = (
        rg.run(rg.Bandit(rg.OptMD(rg.Ball(3)), points), stream, hints).actions
        for stream in (losses, record_queries(losses, []))
    )
    assert_array_equal(*runs)


@pytest.mark.parametrize("points", POINTS)
def test_single_rounds_resume_with_their_random_state(points, tmp_path):
    losses = Quadratic(np.random.default_rng(4).normal(size=(6, 3)))
    learner, replica, other = (rg.Bandit(rg.OGD(rg.Simplex(3)), points, seed=s) for s in (7, 7, 8))
    expected = rg.run(replica, losses).actions
    for loss, action in zip(losses, expected):
        assert_array_equal(learner.predict(), action)
        learner.save(tmp_path / "state")
        learner = rg.load(tmp_path / "state")
        learner.update(loss(action)[0] if points == 1 else loss)
    assert np.array_equal(rg.run(other, losses).actions, expected) == (points == "n+1")


def test_single_value_is_rejected_when_two_are_needed():
    learner = rg.Bandit(rg.OGD(rg.Ball(2), 0.1), 2)
    before = learner.predict()
    with pytest.raises(rg.InputError, match="more than the action's value"):
        learner.update(1.0)
    with pytest.raises(rg.InputError, match="not finite"):
        learner.update(lambda x: np.nan)
    assert_array_equal(learner.predict(), before)
    assert learner.rounds == 0


@pytest.mark.parametrize("options", [{"points": 3}, {"radius": 2}, {"radius": 0}, {"seed": -1}])
def test_invalid_options_are_named(options):
    with pytest.raises(rg.InputError, match=next(iter(options))):
        rg.Bandit(rg.OGD(rg.Ball(2)), **options)
