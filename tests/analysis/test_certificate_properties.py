"""No stated bound is violated, on random or adversarial runs of any learner."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regretless as rg
from regretless import hints, losses, steps

pytestmark = pytest.mark.usefixtures("interpreted")


def choose(rng, *options):
    return options[rng.integers(len(options))]


def generate_losses(rng, rounds, dim):
    scale, times = 10 ** rng.uniform(-1.5, 1), np.arange(rounds)[:, None]
    rows = choose(
        rng,
        rng.normal(size=(rounds, dim)),
        rng.normal(size=dim) + rng.normal(0, 0.1, (rounds, dim)).cumsum(axis=0),
        rng.normal(size=dim) * (-1.0) ** times,
        rng.normal(size=dim) * np.sign(times - rounds / 3),
        rng.normal(size=(rounds, dim)) * rng.lognormal(-2, 2, (rounds, 1)) * (times > 0),
    )
    targets, quadratic = rng.normal(size=rounds), losses.Quadratic(scale * rows)
    return choose(
        rng,
        losses.Linear(scale * rows),
        quadratic,
        quadratic,
        scale * quadratic,
        losses.Squared(rows, targets),
        scale * losses.Huber(rows, targets, 0.5),
        losses.Logistic(scale * rows, targets > 0),
        losses.Absolute(rows, targets),
        losses.LogWealth(np.exp(np.clip(rows, -9, 9))),
        quadratic + losses.ElasticNet(scale, choose(rng, 0, 0.5)),
        losses.Linear(rows) + losses.Turnover(scale, np.abs(rows) / dim),
        losses.Functions(
            lambda t, x: (np.cosh(x - rows[t]).sum(), np.sinh(x - rows[t])), dim, rounds
        ),
        losses.Functions(lambda t, x: (np.sin(3 * x).sum(), 3 * np.cos(3 * x)), dim, rounds),
    )


def generate_adversarial_losses(rng, learner, rounds, comparator):
    """Return linear losses that each maximise a copy of the learner's regret to `comparator`."""
    learner, growth, gradients = copy.deepcopy(learner), choose(rng, 1, 1, 1.04, 1.5), []
    for t in range(rounds):
        direction = learner.predict() - comparator + 1e-3 * rng.normal(size=learner.dim)
        direction = choose(rng, direction, direction, direction == direction.max())
        gradients.append(growth**t * direction / np.linalg.norm(direction))
        learner.update(gradients[-1])
    return losses.Linear(gradients)


def generate_learner(rng, domain, rounds, stream):
    dim, smoothness = domain.dim, stream.smoothness(domain)
    beta = (smoothness if smoothness and smoothness < np.inf else 1.0) * choose(rng, 1, 1, 3, 0.2)
    alpha = (stream.convexity() or 0.3) * choose(rng, 1, 1, 0.5, 3)
    matrix = np.linalg.qr(rng.normal(size=(dim, dim)))[0] * choose(rng, 1, 0.7, 1.2)
    dynamics = choose(rng, None, None, np.array([matrix, -matrix.T]), lambda x: matrix @ x)
    scale, horizon = 10 ** rng.uniform(-2, 1), rounds + choose(rng, 0, 900, -1)
    step = choose(
        rng,
        scale,
        steps.InverseSqrt(scale),
        steps.InverseTime(alpha),
        steps.Adaptive(scale, choose(rng, 0, 1)),
        steps.RakhlinSridharan(scale),
        steps.SelfTuned(scale, 2.0),
        steps.Smooth(beta),
    )
    geometry, rate = "euclidean", choose(rng, None, 10 * scale)
    if type(domain) is rg.Simplex:
        geometry = choose(rng, geometry, "entropy", rg.Entropy(False), rg.Entropy(share=0.05))
    start = domain.project(rng.normal(size=dim)) * 0.9 + domain.center * 0.1
    options = {"geometry": geometry, "start": start}
    variant = {"variant": "basic", "dynamics": dynamics} if rng.random() < 0.6 else {}
    row = rng.normal(size=(2, dim))
    factories = [
        lambda: rg.OGD(domain, start=start),
        lambda: rg.MirrorDescent(domain, step, **options),
        lambda: rg.MirrorDescent(domain, step, dynamics=dynamics, **options),
        lambda: rg.OptDMD(domain, beta, dynamics, **options),
        lambda: rg.OptMD(domain, beta, convexity=alpha, sigma=choose(rng, None, scale, 30)),
        lambda: rg.OptDMDMod(domain, beta, dynamics, omega=beta * choose(rng, 1, 2, 0.5), c=scale),
        lambda: rg.FTRL(domain, step, **options),
        lambda: rg.OptimisticFTRL(domain, rate, **options),
        lambda: rg.OptimisticFTL(domain, alpha, start=start),
        lambda: rg.Ader(domain, horizon, 10 * scale, start=start, **variant),
        lambda: rg.SwordPP(domain, horizon, 10 * scale, beta, start=start),
        lambda: rg.AdaGrad(domain, rate, start=start),
        lambda: rg.ONS(domain, scale / 10, alpha, start=start),
        lambda: rg.CoinBetting(domain, scale, start=start),
        lambda: rg.StronglyAdaptive(domain, start=start),
        lambda: rg.Auto(domain, dynamics, start=start),
        lambda: rg.Bandit(rg.OGD(domain, step, start=start)),
        lambda: rg.MetaGrad(domain, horizon, choose(rng, 1, 10 * scale), start=start),
        lambda: rg.OnlineFrankWolfe(domain, horizon, choose(rng, 1, 10 * scale), start=start),
        lambda: rg.DoG(domain, rate, start=start),
        lambda: rg.PrimalDual(domain, row, row @ domain.center + scale, start=start),
    ]
    if type(domain) is rg.Simplex:
        factories += 3 * [
            lambda: rg.OptMD(domain, beta, start=start),
            lambda: rg.Hedge(domain, rate, start=start),
            lambda: rg.AdaHedge(domain, start=start),
            lambda: rg.FixedShare(domain, rate, choose(rng, None, 0, 0.05), start=start),
            lambda: rg.MLPoly(domain, start=start),
            lambda: rg.BOA(domain),
            lambda: rg.SoftBayes(domain, start=start),
            lambda: rg.Squint(domain, choose(rng, 2, 10 * scale), start=start),
        ]
    return choose(rng, *factories)()


@np.errstate(over="ignore", invalid="ignore")
def generate_certificates(seed):
    rng = np.random.default_rng(seed)
    rounds, dim = choose(rng, 2, 3, 12, 40), choose(rng, 1, 2, 3)
    domain = choose(
        rng,
        rg.Ball(dim, choose(rng, 0.3, 1, 30)),
        rg.Box(np.full(dim, -0.5), 2),
        rg.Simplex(dim),
        rg.Simplex(dim + 1),
        rg.L1Ball(dim),
        rg.Reals(dim),
    )
    stream, unrelated = (generate_losses(rng, rounds, domain.dim) for _ in range(2))
    points = np.array([domain.project(row) for row in rng.normal(0, 2, (2, domain.dim))])
    schedule = choose(rng, {}, {}, {}, {"delay": choose(rng, 1, 5), "block": choose(rng, 1, 3)})
    try:
        learner = generate_learner(rng, domain, rounds, stream)
        if rng.random() < 0.3:
            rg.run(learner, choose(rng, stream, unrelated), delay=choose(rng, 0, 0, 2))
            learner.flush()
        if rng.random() < 0.3:
            stream = generate_adversarial_losses(rng, learner, rounds, points[0])
        sources = None, None, stream, hints.Previous(), hints.Noisy(0.3), -1 * stream, unrelated
        result = rg.run(learner, stream, choose(rng, None, choose(rng, *sources)), **schedule)
    except rg.InputError:  # For example an unbounded domain for Ader, or a step that diverges.
        return []
    comparators = [points[0], points[np.arange(rounds) * 2 // rounds]]
    if isinstance(stream, losses.Linear | losses.Quadratic) and not isinstance(
        learner, rg.PrimalDual
    ):
        comparators += [None] + ["minimisers"] * domain.bounded
    return [result.certificate(comparator) for comparator in comparators]


def assert_valid(certificate):
    assert certificate.applies == np.isfinite(certificate.bound)
    for name, bound in certificate.forms.items():
        assert certificate.regret <= bound, name


def test_seeded_runs_reach_every_theorem_and_violate_none():
    certificates = [c for seed in range(700) for c in generate_certificates(seed)]
    for certificate in certificates:
        assert_valid(certificate)
    names = " ".join(name for certificate in certificates for name in certificate.forms)
    expected_names = (
        "Theorem 1, Theorem 2, Theorem 3, entropy, composite, AdaFTRL, convex FTL, Ader, Sword, "
        "AdaGrad, Newton, coin-betting, strongly adaptive, Auto's bound, through coin betting, "
        "Auto's delayed, delayed mirror, delayed FTRL, Hedge's delayed, AdaHedge's bound, MLPoly, "
        "FixedShare, BOA, SoftBayes, Squint, bandit, MetaGrad, Frank-Wolfe, DoG, primal-dual"
    )
    assert [name for name in expected_names.split(", ") if name not in names] == []


@pytest.mark.slow
@settings(max_examples=1500)
@given(st.integers(0, 2**32))
def test_a_long_search_finds_no_counterexample(seed):
    for certificate in generate_certificates(seed):
        assert_valid(certificate)


@settings(max_examples=150)
@given(st.integers(0, 2**32))
def test_theorems_4_and_5_hold_where_the_gradient_vanishes(seed):
    rng = np.random.default_rng(seed)
    beta, angles = 10 ** rng.uniform(-1, 1), choose(rng, np.pi, 0.1, 2.0) * np.arange(30)
    path = np.column_stack([np.cos(angles), np.sin(angles)]) * choose(rng, 1, rng.random((30, 1)))
    stream = beta * choose(rng, losses.Quadratic(path), losses.Huber(path, (path**2).sum(axis=1)))
    matrix = np.linalg.qr(rng.normal(size=(2, 2)))[0] * choose(rng, 1, 0.5, 1.3)
    domain, dynamics = choose(rng, rg.Ball(2), rg.Reals(2)), choose(rng, None, matrix)
    omega, c = beta * choose(rng, 1, 1, 2), choose(rng, 0.01, 1, 100)
    learner = rg.OptDMDMod(domain, beta, dynamics, omega=omega, c=c, start=[-1, 0])
    rg.run(learner, stream[: choose(rng, 0, 0, 7)])
    source = choose(rng, None, stream, -1 * stream, hints.Noisy(beta))
    certificate = rg.run(learner, stream, source).certificate(path)
    assert "On this run" in certificate.forms
    assert_valid(certificate)


@given(st.integers(0, 2**32), st.sampled_from([None, 0.3]))
def test_the_router_is_certified_from_any_state(seed, rate):
    costs = np.random.default_rng(seed).exponential(size=(2, 20, 5))
    router = rg.Router([(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)], rate=rate)
    for stream in costs:
        certificate = rg.run(router, stream).certificate()
        assert certificate.applies and certificate.regret <= certificate.bound


@pytest.mark.parametrize(
    "create_learner",
    [
        lambda seed: rg.Bandit(rg.OGD(rg.Ball(2)), 1, seed=seed),
        lambda seed: rg.Bandit(rg.OGD(rg.Ball(2)), 2, seed=seed),
        lambda seed: rg.Bandit(rg.FTRL(rg.Simplex(2)), 2, radius=0.1, seed=seed),
        lambda seed: rg.FTPL(rg.Simplex(2), seed=seed),
    ],
    ids=["one-point", "two-point", "two-point-simplex", "perturbed-leader"],
)
@pytest.mark.parametrize("pattern", [[[1, 0], [0, 1]], [[1, 0], [1, -1]]], ids=["cycle", "bias"])
def test_bounds_in_expectation_hold_on_average(create_learner, pattern):
    stream = np.tile(pattern, (25, 1))
    certificates = [rg.run(create_learner(seed), stream).certificate() for seed in range(10)]
    assert all(c.applies and c.in_expectation for c in certificates)
    assert np.mean([c.regret for c in certificates]) <= np.mean([c.bound for c in certificates])
