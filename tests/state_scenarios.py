"""Saved-state scenarios: how each object is created, and how it continues after loading.

Only the documented API is used, so that every release can run this file.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import regretless as rg
from regretless import hints, losses, rules, steps

SAVED_ROUNDS, TOTAL_ROUNDS = 8, 12
SAVED_ROWS, TOTAL_ROWS = 30, 38


@dataclass(frozen=True)
class Scenario:
    """`create(dim)` returns an object to save; `resume(object)` returns its next results."""

    create: Callable
    resume: Callable


class Orthant(rg.Domain):
    def __init__(self, dim):
        super().__init__(np.ones(dim))

    def project_into(self, x):
        for i in range(len(x)):
            x[i] = max(x[i], 0.0)


class HalvingStep(rg.steps.Step):
    def size(self):
        return 0.5 ** self.rounds[0]


class SignDescent(rg.Learner):
    def __init__(self, domain, rate):
        super().__init__(domain)
        self.rate, self.point = rate, domain.center.copy()

    def decide(self, context, hint, ticket):
        ticket[:] = self.point

    def learn(self, context, ticket, loss):
        self.point[:] -= self.rate * np.sign(loss.gradient)
        self.domain.project_into(self.point)


USER_PARTS = [Orthant, HalvingStep, SignDescent]


def generate_points(dim):
    """Return one point per round. A formula, unlike a random generator, is fixed forever."""
    t, i = np.ogrid[:TOTAL_ROUNDS, :dim]
    return 0.3 + 0.6 * np.sin(0.7 * t * (i + 1) + i)


def create_quadratic(points):
    return losses.Quadratic(points)


def define_run(create_learner, create_losses=create_quadratic, hint=None, **options):
    """Return the scenario of a learner that is saved between two calls of `rg.run`."""

    def run_rounds(learner, rounds):
        points = generate_points(learner.dim)
        source = points[::-1][rounds] / 4 if isinstance(hint, str) else hint
        return rg.run(learner, create_losses(points[rounds]), source, **options)

    def create(dim):
        run_rounds(learner := create_learner(dim), slice(SAVED_ROUNDS))
        return learner

    def resume(learner):
        result = run_rounds(learner, slice(SAVED_ROUNDS, None))
        return {"actions": result.actions, "rounds": learner.rounds, "pending": learner.pending}

    return Scenario(create, resume)


def define_open_round(create_learner, hint):
    """Return the scenario of a learner saved after `predict`, with two committed rounds."""

    def create(dim):
        learner, points = create_learner(dim), generate_points(dim)
        for t in range(5):
            learner.predict(points[t] / 4 if hint is None else hint)
            learner.commit() if t in (1, 3) else learner.update(losses.Quadratic(points[t]))
        learner.predict(points[5] / 4 if hint is None else hint)
        return learner

    def resume(learner):
        stream = losses.Quadratic(generate_points(learner.dim))
        learner.update(stream[5])
        for number in learner.pending:
            learner.update(stream[number], round=number)
        return {"action": learner.predict(hint), "rounds": learner.rounds}

    return Scenario(create, resume)


def list_edges(dim):
    return [(0, 2), (0, 1), (1, 2)] if dim == 3 else [(0, 1), (1, 2)]


def get_rotation(dim):
    return 0.9 * np.roll(np.eye(dim), 1, axis=0)


def on_ball(cls, *arguments, **options):
    return lambda dim: cls(rg.Ball(dim), *arguments, **options)


def on_simplex(cls, *arguments, **options):
    return lambda dim: cls(rg.Simplex(dim), *arguments, **options)


def define_margin(cls, **options):
    return lambda points: cls(points, np.where(points[:, 0] > 0.3, 1.0, -1.0), **options)


LEARNERS = {
    "AdaGrad": on_ball(rg.AdaGrad),
    "AdaHedge": on_simplex(rg.AdaHedge),
    "Ader": on_ball(rg.Ader, 20, 5.0),
    "Auto": on_ball(rg.Auto),
    "Auto-simplex": on_simplex(rg.Auto),
    "Auto-reals": lambda dim: rg.Auto(rg.Reals(dim)),
    "Auto-dynamics": lambda dim: rg.Auto(rg.Ball(dim), [None, get_rotation(dim), "fit"]),
    "BOA": on_simplex(rg.BOA),
    "Bandit": lambda dim: rg.Bandit(rg.OGD(rg.Ball(dim))),
    "Bandit-two-point": lambda dim: rg.Bandit(rg.OGD(rg.Ball(dim)), 2),
    "CoinBetting": on_ball(rg.CoinBetting),
    "DMD": lambda dim: rg.DMD(rg.Ball(dim), 0.1, get_rotation(dim)),
    "DiscountedRidge": on_ball(rg.DiscountedRidge),
    "Ensemble": lambda dim: rg.Ensemble([rg.OGD(rg.Ball(dim), step) for step in (0.1, 1.0)]),
    "Experts": lambda dim: rg.Experts(rules.Forgetful(dim)),
    "ExponentiatedGradient": on_simplex(rg.ExponentiatedGradient),
    "FTRL": on_ball(rg.FTRL),
    "FixedShare": on_simplex(rg.FixedShare),
    "Hedge": on_simplex(rg.Hedge),
    "MLPoly": on_simplex(rg.MLPoly),
    "MirrorDescent": on_ball(rg.MirrorDescent, 0.1),
    "OGD": on_ball(rg.OGD),
    "OMD": on_simplex(rg.OMD),
    "ONS": on_simplex(rg.ONS),
    "OptDMD": on_ball(rg.OptDMD, dynamics="fit"),
    "OptDMDMod": on_ball(rg.OptDMDMod),
    "OptMD": on_simplex(rg.OptMD),
    "OptMD-strongly-convex": on_ball(rg.OptMD, convexity=1.0),
    "OptimisticFTL": on_ball(rg.OptimisticFTL),
    "OptimisticFTRL": on_simplex(rg.OptimisticFTRL),
    "Router": lambda dim: rg.Router(list_edges(dim)),
    "SoftBayes": on_simplex(rg.SoftBayes),
    "StronglyAdaptive": on_ball(rg.StronglyAdaptive),
    "SwordPP": on_ball(rg.SwordPP, 20, 5.0),
}
STEP_RULES = {
    "Adaptive": steps.Adaptive,
    "InverseSqrt": steps.InverseSqrt,
    "InverseTime": steps.InverseTime,
    "RakhlinSridharan": steps.RakhlinSridharan,
}
DOMAINS = {
    "Affine": lambda dim: rg.Affine(np.ones((1, dim)), [1.0]),
    "Box": lambda dim: rg.Box(np.zeros(dim), np.full(dim, 0.4)),
    "CappedSimplex": lambda dim: rg.CappedSimplex(dim, 0.6),
    "L1Ball": lambda dim: rg.L1Ball(dim, 0.5),
    "Paths": lambda dim: rg.Paths(list_edges(dim)),
    "Polytope": lambda dim: rg.Polytope(np.ones((1, dim)), [0.5], lower=0.0),
    "Product": lambda dim: rg.Product(rg.Ball(1, 0.2), rg.Simplex(dim - 1)),
}
PREDICTORS = {
    "Biased": hints.Biased(0.1),
    "Noisy": hints.Noisy(0.5, seed=3),
    "Perfect": hints.Perfect(),
    "Previous": hints.Previous(),
    "PreviousGradient": hints.PreviousGradient(),
    "Random": hints.Random(seed=1),
    "RunningMean": hints.RunningMean(4),
    "Trusted": {"last": hints.Previous(), "noisy": hints.Noisy(), "mean": hints.RunningMean()},
    "function": lambda t, x: x / 2,
}
LOSSES = {
    "Linear": losses.Linear,
    "LogWealth": lambda points: losses.LogWealth(1 + points / 4),
    "Sightings": losses.Sightings,
    "Scaled": lambda points: 2.0 * losses.Quadratic(points),
    "ElasticNet": lambda points: losses.Quadratic(points) + losses.ElasticNet(0.1, 0.1),
    "Turnover": lambda points: losses.Linear(points) + losses.Turnover(0.1, abs(points)),
    **{
        name: define_margin(getattr(losses, name))
        for name in ("Absolute", "Hinge", "Huber", "Logistic", "Percentage", "Pinball", "Squared")
    },
}


def generate_table(row_count, dim=3, missing_rows=()):
    """Return dated columns: `a`, which is missing in `missing_rows`, and `dim` others."""
    t = np.arange(row_count)
    names = "abcd"[: dim + 1]
    columns = {name: np.round(50 + 5 * np.sin(t / k + k), 2) for k, name in enumerate(names, 2)}
    columns["a"][list(missing_rows)] = np.nan
    return {"date": np.datetime64("2024-01-01") + t} | columns


def generate_messages(row_count, dim=3, missing_rows=()):
    table = generate_table(row_count, dim)
    is_spam = np.sin(1.7 * np.arange(row_count)) > 0
    texts = [f"{'win a prize' if y else 'lunch at noon'} w{t % 5}" for t, y in enumerate(is_spam)]
    labels = [None if t in missing_rows else "spam" if y else "ham" for t, y in enumerate(is_spam)]
    colours = [("red", "green", "blue")[t % 3] for t in range(row_count)]
    return table | {"message": texts, "colour": colours, "label": labels}


def generate_positions(row_count, dim=3, missing_rows=()):
    table = generate_table(row_count, dim - 1, missing_rows)
    t = np.arange(row_count)
    return {"seconds": t + 0.25 * (t % 3)} | {name: table[name] for name in "abc"[:dim]}


def generate_hints(table):
    return {name: values if name == "date" else values + 0.5 for name, values in table.items()}


def summarise_result(result):
    """Return a job's scalar figures and the numeric columns of its new rows."""
    figures = {key: v for key, v in result.figures.items() if isinstance(v, int | float)}
    columns = {key: np.asarray(values) for key, values in result.columns.items()}
    numeric = {f"column {key}": v for key, v in columns.items() if v.dtype.kind == "f"}
    return figures | numeric | {"new_rows": result.new_rows, "late_rows": result.late_rows}


def define_job(name, generate=generate_table, missing_rows=(), has_hints=False, **options):
    """Return the scenario of a job that is saved, and then given its table with more rows."""

    def run_table(job, table):
        if not has_hints:
            return job.run(table)
        hint = generate_hints(table)
        return job.run(table, hint=hint if name == "Portfolio" else {"a": hint["a"]})

    def create(dim):
        settings = options | ({"columns": list("abc"[:dim])} if name == "Track" else {})
        job = getattr(rg, name)(**settings)
        run_table(job, generate(SAVED_ROWS, dim, missing_rows))
        return job

    return Scenario(create, lambda job: summarise_result(run_table(job, generate(TOTAL_ROWS))))


def run_libsvm(job, row_count, dim=3):
    lines = (
        f"{1 if np.sin(t) > 0 else -1} {1 + t % dim}:{np.sin(t):.3f} {7 + t % 4}:1\n"
        for t in range(row_count)
    )
    with TemporaryDirectory() as directory:
        path = Path(directory, "rows.libsvm")
        path.write_text("".join(lines))
        return job.run(path)


def run_single_rows(job, rows, dim=3):
    table, predictions = generate_table(TOTAL_ROWS, dim), []
    for t in rows:
        predictions.append(job.predict({name: table[name][t] for name in "bcd"[:dim]}))
        job.update(table["a"][t])
    return {"predictions": predictions, "rmse": job.results().rmse}


def define_single_rows(create_job):
    def create(dim):
        run_single_rows(job := create_job(), range(SAVED_ROWS), dim)
        return job

    return Scenario(create, partial(run_single_rows, rows=range(SAVED_ROWS, TOTAL_ROWS)))


def build_scenarios():
    """Return the scenarios by id. An id starts with the area that the scenario covers."""
    scenarios = {f"learner-{name}": define_run(create) for name, create in LEARNERS.items()}
    for name in ("Auto", "OptMD", "OptimisticFTRL", "SwordPP"):
        scenarios[f"learner-{name}-delayed"] = define_run(LEARNERS[name], hint="array", delay=2)
    for name, create_step in STEP_RULES.items():
        scenarios[f"learner-step-{name}"] = define_run(on_ball(rg.OGD, create_step()))
    scenarios["learner-Auto-open-round"] = define_open_round(LEARNERS["Auto"], None)

    optimistic = on_ball(rg.OptMD)
    for name, create in DOMAINS.items():
        scenarios[f"core-domain-{name}"] = define_run(lambda dim, f=create: rg.OGD(f(dim), 0.5))
    for name, hint in PREDICTORS.items():
        scenarios[f"core-hint-{name}"] = define_run(optimistic, hint=hint, delay=1)
    for name, create in LOSSES.items():
        scenarios[f"core-loss-{name}"] = define_run(on_simplex(rg.OGD, 0.1), create, delay=2)
    scenarios["core-block"] = define_run(optimistic, hint="array", delay=1, block=3)
    scenarios["core-open-round"] = define_open_round(optimistic, None)
    scenarios["core-open-round-predictor"] = define_open_round(optimistic, hints.Previous())
    scenarios["core-user-parts"] = define_run(lambda dim: rg.OGD(Orthant(dim), HalvingStep()))
    scenarios["core-user-learner"] = define_run(on_ball(SignDescent, 0.1), delay=1)

    portfolio = partial(define_job, "Portfolio")
    for method in ("auto", "optmd", "uniform", "hold", "eg", "ons", "soft-bayes", "olmar", "pamr"):
        scenarios[f"portfolio-{method}"] = portfolio(method=method)
    scenarios["portfolio-universal"] = portfolio(method="universal", samples=20)
    scenarios["portfolio-fee"] = portfolio(fee=0.001, cash=True, hint="previous")
    scenarios["portfolio-limits"] = portfolio(max_weight=0.5, turnover_penalty=0.01)
    scenarios["portfolio-hint-table"] = portfolio(method="optmd", has_hints=True)

    blend = partial(define_job, "Blend", target="a")
    for method in ("auto", "uniform", "hedge", "adahedge", "fixed-share", "mlpol", "boa"):
        scenarios[f"blend-{method}"] = blend(method=method)
    scenarios["blend-delay"] = blend(delay=2)
    scenarios["blend-block"] = blend(block=4, convex=True)
    scenarios["blend-quantile"] = blend(quantile=0.9)
    scenarios["blend-late-targets"] = blend(missing_rows=(28, 29))
    scenarios["blend-hint-table"] = blend(has_hints=True)
    scenarios["blend-single-rows"] = define_single_rows(lambda: rg.Blend())

    learn = partial(define_job, "Learn")
    scenarios["supervised-regression"] = learn(target="a")
    scenarios["supervised-delay"] = learn(target="a", delay=2)
    scenarios["supervised-late-targets"] = learn(target="a", missing_rows=(28, 29))
    scenarios["supervised-hint-table"] = learn(target="a", has_hints=True)
    scenarios["supervised-text"] = learn(generate_messages, (29,), target="label", text=["message"])
    scenarios["supervised-libsvm"] = Scenario(
        lambda dim: run_libsvm(rg.Learn(), SAVED_ROWS, dim).job,
        lambda job: summarise_result(run_libsvm(job, TOTAL_ROWS)),
    )
    scenarios["supervised-single-rows"] = define_single_rows(lambda: rg.Learn(task="regression"))

    track = partial(define_job, "Track")
    scenarios["track-auto"] = track()
    scenarios["track-time"] = track(generate_positions, time="seconds")
    for model in ("still", "constant", "damped"):
        scenarios[f"track-{model}"] = track(model=model)
    scenarios["track-dynamics"] = Scenario(
        lambda dim: track(dynamics=np.eye(dim)).create(dim), track().resume
    )
    scenarios["track-Tracker"] = define_run(lambda dim: rg.Tracker(dim))
    return scenarios


SCENARIOS = build_scenarios()
