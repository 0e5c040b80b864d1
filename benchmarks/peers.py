"""The core's learners beside optax, river and poold, and beside published times."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import poold
from river import linear_model

import regretless as rg
from benchmarks.timing import (
    generate_matrix,
    measure_time,
    measure_times,
    print_comparison,
    print_comparison_header,
)

jax.config.update("jax_enable_x64", True)


def create_optax_run(optimiser, project, dim):
    """Return optax's whole run under `lax.scan`: one gradient per round, recording losses only."""

    def run_rounds(carry, gradient):
        x, state = carry
        update, state = optimiser.update(gradient, state, x)
        return (project(optax.apply_updates(x, update)), state), gradient @ x

    start = jnp.zeros(dim)
    return jax.jit(lambda rows: jax.lax.scan(run_rounds, (start, optimiser.init(start)), rows)[1])


def benchmark_batches(dim, round_count):
    gradients, ball = generate_matrix(round_count, dim), optax.projections.projection_l2_ball
    jax_gradients, predictor = jnp.asarray(gradients), rg.hints.PreviousGradient()
    box = rg.Box(-np.ones(dim), 1)
    cases = {
        "OGD": (rg.OGD(rg.Ball(dim), 0.01), None, optax.sgd(0.01), ball),
        "optimistic descent": (
            rg.OGD(rg.Ball(dim), 0.01),
            predictor,
            optax.optimistic_gradient_descent(0.01),
            ball,
        ),
        "AdaGrad": (rg.AdaGrad(box, 0.1), None, optax.adagrad(0.1), lambda x: x.clip(-1, 1)),
    }
    for name, (learner, hints, optimiser, project) in cases.items():
        scan = create_optax_run(optimiser, project, dim)
        own_time, peer_time = measure_times(
            lambda: rg.run(learner, gradients, hints, keep_actions=False),  # noqa: B023
            lambda: scan(jax_gradients).block_until_ready(),  # noqa: B023
            total_seconds=3,
        )
        print_comparison(
            f"{name}, batch, d={dim:,}", own_time / round_count, "optax", peer_time / round_count
        )


def create_single_round_run(learner, gradients):
    def run_rounds():
        for gradient in gradients:
            learner.predict()
            learner.update(gradient)

    return run_rounds


def benchmark_river(dim, round_count):
    gradients, model = list(generate_matrix(round_count, dim)), linear_model.LinearRegression()
    rows = [dict(enumerate(row.tolist())) for row in gradients]

    def run_river():
        for row in rows:
            model.predict_one(row)
            model.learn_one(row, 1.0)

    own_time, peer_time = measure_times(
        create_single_round_run(rg.OGD(rg.Ball(dim), 0.01), gradients), run_river
    )
    print_comparison(
        f"OGD, single rounds, d={dim:,}", own_time / round_count, "river", peer_time / round_count
    )


def benchmark_poold(name, learner_class, expert_count=65, round_count=500):
    losses = list(generate_matrix(round_count, expert_count))

    def run_peer():
        learner = poold.create(name, list(map(str, range(expert_count))), T=round_count + 1)
        learner.update_and_play([], None)
        for t, loss in enumerate(losses):
            feedback = {"fun": lambda w, loss=loss: loss @ w, "grad": lambda w, loss=loss: loss}
            learner.update_and_play([(t, feedback)], None)

    own_time, peer_time = measure_times(
        create_single_round_run(learner_class(rg.Simplex(expert_count)), losses), run_peer
    )
    workload = f"{learner_class.__name__}, single rounds, {expert_count} experts"
    print_comparison(workload, own_time / round_count, f"poold {name}", peer_time / round_count)


def benchmark_recorded_peers():
    draw = rg.environments.DriftingRegression(rounds=5000).draw(0)
    for name, learner, peer, peer_time in (
        ("Ader", rg.Ader(draw.domain, 5000, 2.0), "PyNOL Ader", 126e-6),
        ("Sword++", rg.SwordPP(draw.domain, 5000, 2.0), "PyNOL Sword++", 179e-6),
        ("Auto", rg.Auto(draw.domain), "PyNOL Sword++", 179e-6),
    ):
        own_time = measure_time(lambda learner=learner: rg.run(learner, draw.losses)) / 5000
        print_comparison(f"{name}, batch, d=10", own_time, peer, peer_time, 50)
    for expert_count, peer_time in ((10, 0.77e-6), (65, 4.6e-6), (1000, 119e-6)):
        round_count = 2_000_000 // expert_count
        forecasts, targets = (
            generate_matrix(round_count, expert_count),
            generate_matrix(round_count, 1, seed=1)[:, 0],
        )
        own_time = measure_time(
            lambda x=forecasts, y=targets: rg.blend(x, y, method="mlpol").rmse, 3
        )
        print_comparison(
            f"`blend` by ML-Poly, {expert_count:,} experts",
            own_time / round_count,
            "opera",
            peer_time,
            5,
        )


def main(scale=1.0):
    print_comparison_header("Learners, time per round")
    for dim, round_count in (
        (2, 200_000),
        (10, 200_000),
        (100, 50_000),
        (1000, 5000),
        (10_000, 500),
        (100_000, 200),
    ):
        benchmark_batches(dim, int(round_count * scale))
    for dim, round_count in ((10, 20_000), (1000, 300)):
        benchmark_river(dim, int(round_count * scale))
    benchmark_poold("adahedged", rg.AdaHedge)
    benchmark_poold("dormplus", rg.MLPoly)
    print_comparison_header(
        "Beside times taken earlier on another machine, since these peers are not on PyPI"
    )
    benchmark_recorded_peers()
