import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import huber

import regretless as rg
from regretless import losses

pytestmark = pytest.mark.usefixtures("interpreted")

_rng = np.random.default_rng(0)
A, Y = _rng.normal(size=(5, 3)), _rng.normal(size=5)
SIGNS, R = np.sign(Y), np.exp(A / 4)

# Each stream beside its formula.
STREAMS = {
    "linear": (losses.Linear(A), lambda x: A @ x),
    "quadratic": (losses.Quadratic(A), lambda x: 0.5 * ((x - A) ** 2).sum(axis=1)),
    "sightings": (
        losses.Sightings(np.where(A > 0, A, np.nan)),
        lambda x: 0.5 * ((A > 0) * (x - A) ** 2).sum(axis=1),
    ),
    "log-wealth": (losses.LogWealth(R), lambda x: -np.log(R @ x)),
    "squared": (losses.Squared(A, Y), lambda x: 0.5 * (A @ x - Y) ** 2),
    "huber": (losses.Huber(A, Y, 0.5), lambda x: huber(0.5, A @ x - Y)),
    "absolute": (losses.Absolute(A, Y), lambda x: np.abs(A @ x - Y)),
    "percentage": (losses.Percentage(A, Y), lambda x: np.abs(A @ x / Y - 1)),
    "pinball": (
        losses.Pinball(A, Y, 0.9),
        lambda x: np.maximum(0.9 * (Y - A @ x), 0.1 * (A @ x - Y)),
    ),
    "logistic": (losses.Logistic(A, Y > 0), lambda x: np.logaddexp(0, -SIGNS * (A @ x))),
    "hinge": (losses.Hinge(A, SIGNS), lambda x: np.maximum(0, 1 - SIGNS * (A @ x))),
    "turnover": (losses.Turnover(0.2, R / 3), lambda x: 0.2 * np.abs(x - R / 3).sum(axis=1)),
    "sum": (
        np.float64(2) * losses.Linear(A) + losses.ElasticNet(0.3, 0.4),
        lambda x: 2 * A @ x + 0.3 * np.abs(x).sum() + 0.2 * x @ x,
    ),
    "functions": (
        losses.Functions(lambda t, x: (t * x @ x, 2 * t * x), 3, 5),
        lambda x: np.arange(5) * (x @ x),
    ),
}


@pytest.mark.parametrize("name", STREAMS)
@given(seed=st.integers(0, 10**6))
def test_stream_matches_its_formula(name, seed):
    (stream, formula), (x, z) = STREAMS[name], np.random.default_rng(seed).dirichlet(np.ones(3), 2)
    gradients = stream.gradients(x)
    assert_allclose(stream.values(x), formula(x), atol=1e-12)
    assert_allclose(gradients, approx_fprime(x, formula), rtol=1e-5, atol=1e-5)

    divergence, squared = formula(z) - formula(x) - gradients @ (z - x), (z - x) @ (z - x)
    assert (divergence >= 0.5 * (stream.convexity() or 0) * squared - 1e-12).all()
    for entropic, size in ((False, squared), (True, np.abs(z - x).sum() ** 2)):
        if (smoothness := stream.smoothness(rg.Simplex(3), entropic)) is not None:
            assert (divergence <= 0.5 * smoothness * size + 1e-12).all()


@pytest.mark.parametrize("name", sorted(set(STREAMS) - {"functions"}))
def test_joined_slices_equal_the_stream(name):
    stream, x = STREAMS[name][0], np.full(3, 1 / 3)
    assert_array_equal(stream[:2].join(stream[2], stream[3:]).values(x), stream.values(x))
    assert_array_equal(stream[::-2].values(x), stream.values(x)[::-2])
    assert stream[-1](x)[0] == stream.values(x)[-1]


def test_percentage_error_is_relative_to_the_target():
    assert losses.Percentage(None, [100]).values([50]) == 0.5


def test_logistic_loss_does_not_overflow():
    assert_allclose(losses.Logistic(None, [1, -1]).values([1e6]), [0, 1e6])


def test_read_only_strided_integer_array_is_accepted():
    given = np.arange(12, dtype=np.int32).reshape(2, 6)[:, ::2]
    given.flags.writeable = False
    assert_allclose(losses.Linear(given).values(np.ones(3, np.float32)), [6, 24])


@pytest.mark.parametrize(
    ("stream", "cause"),
    [
        (losses.Linear([[0, 0], [0, np.nan]]), "Round 1 .* column 1 of the gradient is NaN"),
        (losses.Quadratic([[np.inf, 0]]), "column 0 of centers is infinite"),
        (losses.Squared([[0, 1e200]], [0]), "too large"),
        (losses.LogWealth([[1, 0]]), "must be positive"),
        (losses.Percentage([[1, 1]], [0]), "target is 0"),
        (losses.Logistic([[1, 1]], [2]), "labels must be"),
        (losses.Linear([1, 2, 3]), "3 dimensions"),
        ([lambda x: 1.0], "no gradient.*Bandit"),
        ([lambda x: None], "must return"),
        ([lambda x: (1.0, [1, 2, 3])], "shape"),
    ],
)
def test_invalid_round_leaves_the_state_unchanged(stream, cause):
    learner = rg.OGD(rg.Simplex(2), 0.1)
    with pytest.raises(rg.InputError, match=cause):
        rg.run(learner, stream)
    assert learner.rounds == 0
    assert_array_equal(learner.predict(), [0.5, 0.5])


@pytest.mark.parametrize(
    ("create", "cause"),
    [
        (lambda: losses.Squared(A, Y[:4]), "targets must have shape"),
        (lambda: losses.Linear(np.zeros((2, 2, 2))), "rounds, dim"),
        (lambda: losses.Linear([["a"]]), "real numbers"),
        (lambda: losses.Linear([1j]), "real numbers"),
        (lambda: losses.Pinball(A, Y, 1.5), "quantile"),
        (lambda: losses.Linear(A) + losses.Linear(A[:2]), "shapes differ"),
        (lambda: losses.Linear(A).values([1, 2]), "Expected a point"),
    ],
)
def test_invalid_data_is_rejected(create, cause):
    with pytest.raises(rg.InputError, match=cause):
        create()
