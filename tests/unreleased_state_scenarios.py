"""Saved-state scenarios for features that no recorded release has.

Move them to `state_scenarios.py` when the next release's states are recorded.
"""

from functools import partial

import numpy as np
import state_scenarios
from state_scenarios import (
    SAVED_ROWS,
    TOTAL_ROWS,
    Scenario,
    define_job,
    define_run,
    generate_points,
    generate_positions,
    generate_table,
    on_ball,
    on_simplex,
)

import regretless as rg


def generate_panel(row_count, dim=3, missing_rows=()):
    """Return two series that share their dates."""
    table = generate_table(row_count, dim, missing_rows)
    t = np.arange(row_count)
    return table | {"date": table["date"][t // 2], "store": np.where(t % 2, "north", "south")}


def generate_classes(row_count, dim=3, missing_rows=()):
    labels = [None if t in missing_rows else "xyz"[t * 5 % 7 % 3] for t in range(row_count)]
    return generate_table(row_count, dim) | {"label": labels}


def generate_quantile_forecasts(row_count, dim=3, missing_rows=()):
    """Return a long table of each model's quantiles, one week ahead."""
    table, rows, week = generate_table(row_count, dim), [], np.timedelta64(7, "D")
    for t in range(row_count - SAVED_ROWS + 4):
        origin = np.datetime64("2024-01-06") + week * t
        for model in "bcd"[:dim]:
            for level in (0.25, 0.5, 0.75):
                value = table[model][t] + 4 * (level - 0.5)
                rows.append((str(origin), str(origin + week), model, level, value, table["a"][t]))
    names = "forecast_date", "target_end_date", "model", "quantile_level", "predicted", "observed"
    return dict(zip(names, map(list, zip(*rows))))


def generate_fixes(row_count, dim=3, missing_rows=()):
    return generate_positions(row_count, dim) | {"error": 1.0 + np.arange(row_count) % 4}


def define_conformal(method):
    def calibrate_rows(conformal, rows):
        table, intervals = generate_table(TOTAL_ROWS), []
        for t in rows:
            intervals.append(conformal.predict(table["b"][t]))
            conformal.commit() if t == 5 else conformal.update(table["a"][t])
        return {"intervals": intervals}

    def create(dim):
        calibrate_rows(conformal := rg.Conformal([50, 60][: dim - 1], method), range(SAVED_ROWS))
        return conformal

    return Scenario(create, partial(calibrate_rows, rows=range(SAVED_ROWS, TOTAL_ROWS)))


def define_game():
    def solve_game(dim, players=None):
        payoffs = generate_points(dim)[:dim]
        return rg.solve_game(payoffs, rounds=6, optimistic=rg.hints.Previous(), players=players)

    return Scenario(
        lambda dim: solve_game(dim).players, lambda players: {"x": solve_game(3, players).x}
    )


def define_sleeping_experts():
    def run_rounds(learner):
        points = generate_points(learner.dim)
        return rg.run(learner, points, contexts=points > points.min(axis=1)[:, None], delay=2)

    def create(dim):
        run_rounds(learner := rg.Hedge(rg.Simplex(dim)))
        return learner

    return Scenario(create, lambda learner: {"actions": run_rounds(learner).actions})


def build_scenarios():
    learners = {
        "DoG": on_ball(rg.DoG),
        "FTPL": on_simplex(rg.FTPL),
        "FTPL-box": lambda dim: rg.FTPL(rg.Box(np.zeros(dim), 1)),
        "MetaGrad": on_ball(rg.MetaGrad, 20, 5.0),
        "OnlineFrankWolfe": lambda dim: rg.OnlineFrankWolfe(rg.L1Ball(dim), 20, 5.0),
        "PrimalDual": lambda dim: rg.PrimalDual(rg.Ball(dim), np.ones((1, dim)), [0.1]),
        "Squint": on_simplex(rg.Squint, 5.0),
    }
    scenarios = {f"learner-{name}": define_run(create) for name, create in learners.items()}
    scenarios["learner-sleeping-experts"] = define_sleeping_experts()
    scenarios["core-game"] = define_game()
    for method in ("auto", "split", "aci", "dtaci", "pid"):
        scenarios[f"conformal-{method}"] = define_conformal(method)

    for method in ("cwmr", "rmr", "anticor", "anticor-1", "corn"):
        scenarios[f"portfolio-{method}"] = define_job("Portfolio", method=method, window=3)
    scenarios["portfolio-benchmark"] = define_job("Portfolio", benchmark="a")

    blend = partial(define_job, "Blend", target="a")
    scenarios["blend-intervals"] = blend(level=[80], missing_rows=(29,))
    scenarios["blend-panel"] = blend(generate_panel, id=["store"])
    scenarios["blend-panel-hedge"] = blend(generate_panel, id=["store"], method="hedge")
    scenarios["blend-quantile-table"] = blend(generate_quantile_forecasts, target="observed")

    learn = partial(define_job, "Learn")
    scenarios["supervised-multiclass"] = learn(generate_classes, (29,), target="label")
    scenarios["supervised-softmax"] = learn(generate_classes, target="label", method="linear")
    scenarios["supervised-panel"] = learn(generate_panel, target="a", id=["store"])
    for method in ("linear", "ensemble"):
        scenarios[f"supervised-{method}"] = learn(target="a", method=method)

    track = partial(define_job, "Track", time="seconds")
    scenarios["track-accuracy"] = track(generate_fixes, (29,), accuracy="error", horizon=2.0)
    return scenarios


ALL_SCENARIOS = state_scenarios.SCENARIOS | build_scenarios()
