"""The experiments of chapter 4 of Zattoni Scroccaro's thesis (TU Delft, 2020)."""

from functools import cache, partial

import numpy as np

import regretless as rg
from regretless.arrays import Array
from regretless.experiments.findings import (
    Claim,
    Findings,
    Panel,
    ParallelMap,
    experiment,
    format_means,
    stack_by_label,
)
from regretless.experiments.trials import claim_certificate

INFORMED = "perfect", "noisy", "noisy + bias"


def create_predictors(noise: float, bias: float, seed: int) -> dict[str, rg.hints.Predictor]:
    """Return the thesis's five ways to predict a gradient."""
    return {
        "perfect": rg.hints.Perfect(),
        "noisy": rg.hints.Noisy(noise, seed),
        "noisy + bias": rg.hints.Biased(bias, noise, seed),
        "previous": rg.hints.Previous(),
        "random": rg.hints.Random(noise, seed),
    }


def get_final_means(curves: dict[str, Array], rounds: int = 0) -> dict[str, float]:
    """Return each label's mean over runs, after `rounds` rounds or else at the end."""
    return {label: float(np.mean(curve[..., rounds - 1])) for label, curve in curves.items()}


@cache
def _load_nyse() -> Array:
    return rg.samples.nyse_relatives()


def create_forecasts(seed: int) -> dict[str, Array]:
    """Return four forecasts of each day's price relatives."""
    relatives, rng = _load_nyse(), np.random.default_rng(seed)
    return {
        "perfect": relatives,
        "noisy": np.maximum(relatives + rng.normal(size=relatives.shape), 0),
        "previous": np.vstack([np.ones(36), relatives[:-1]]),
        "random": rng.uniform(0, 2, relatives.shape),
    }


def run_portfolios(seed: int) -> dict[str, Array]:
    """Return OptMD's regret against the uniform portfolio, with each forecast."""
    market, simplex = rg.losses.LogWealth(_load_nyse()), rg.Simplex(36)
    curves = {}
    for label, forecast in create_forecasts(seed).items():
        learner = rg.OptMD(simplex, smoothness=16, geometry=rg.Entropy(stabilised=False))
        result = rg.run(learner, market, rg.losses.LogWealth(forecast))
        curves[label] = result.regret_curve(simplex.center)
    return curves


@experiment("portfolio", "Thesis figure 4-1: portfolios with forecasts")
def run_portfolio_experiment(map_cases: ParallelMap) -> Findings:
    """Entropic OptMD with smoothness 16 trades the 36 stocks of NYSE(O) for 5,651 days, given four
    forecasts of the day's returns. Its regret is compared with the uniform portfolio's. 20 runs.
    """
    curves = stack_by_label(map_cases(run_portfolios, range(20)))
    final_regrets = get_final_means(curves)
    market, simplex = rg.losses.LogWealth(_load_nyse()), rg.Simplex(36)
    uniform = np.exp(-market.values(simplex.center).sum())
    wealths = {
        step: np.exp(-rg.run(rg.OMD(simplex, step), market).losses.sum())
        for step in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
    }
    step = max(wealths, key=wealths.__getitem__)
    informed_regrets = {label: final_regrets[label] for label in INFORMED[:2]}
    learner = rg.OptMD(simplex, smoothness=16)
    claims = [
        claim_certificate("Stabilised OptMD's regret", rg.run(learner, market, market)),
        Claim(
            "Perfect and noisy forecasts beat the uniform portfolio.",
            f"Regret minus uniform's: {format_means(informed_regrets, '+.4f')}. "
            f"Perfect foresight lifts wealth only from {uniform:.2f} to "
            f"{uniform * np.exp(-final_regrets['perfect']):.2f}.",
            final_regrets["perfect"] < final_regrets["noisy"] < 0,
        ),
        Claim(
            "Useless forecasts do almost as well as the uniform portfolio.",
            format_means({label: final_regrets[label] for label in ("previous", "random")}, "+.4f"),
            max(final_regrets["previous"], final_regrets["random"]) < 0.01,
        ),
        Claim(
            "The uniform portfolio beats mirror descent at every step size.",
            f"Step {step} earns {wealths[step]:.3f}, and the uniform portfolio {uniform:.3f}.",
            wealths[step] < uniform,
        ),
    ]
    days = np.arange(1, len(market) + 1)
    return Findings([Panel("NYSE(O)", days, curves, "day", "regret minus uniform's")], claims)


def run_tracking(seed: int, rounds: int = 500, c: float = 0.01) -> dict[str, Array]:
    """Return OptDMD-mod's regret minus DMD's on one trajectory, with each predictor."""
    draw = rg.environments.Tracking(rounds=rounds).draw(seed)
    benchmark = rg.run(rg.DMD(draw.domain, 1.0, draw.dynamics), draw.losses).losses
    curves = {}
    for label, hints in create_predictors(1.0, 3.0, seed).items():
        learner = rg.OptDMDMod(draw.domain, 1.0, draw.dynamics, omega=1.0, c=c)
        curves[label] = np.cumsum(rg.run(learner, draw.losses, hints).losses - benchmark)
    return curves


@experiment("tracking", "Thesis figure 4-2: tracking a moving state")
def run_tracking_experiment(map_cases: ParallelMap) -> Findings:
    """A position and a velocity follow known linear dynamics, with noise. OptDMD-mod (omega = 1,
    c = 0.01) is compared with dynamic mirror descent with step 1. Predictions have unit noise and
    bias 3. 100 trajectories of 500 rounds.
    """
    curves = stack_by_label(map_cases(run_tracking, range(100)))
    late, early = get_final_means(curves), get_final_means(curves, 100)
    baseline_regrets = get_final_means(
        stack_by_label(map_cases(partial(run_tracking, c=1.0), range(100)))
    )
    environment = rg.environments.Tracking()
    draw = environment.draw(0)
    benchmark_regret = environment.variance / 2  # DMD loses half of each squared disturbance.
    learner = rg.OptDMDMod(draw.domain, 1.0, draw.dynamics, omega=1.0, c=0.01)
    certificate = rg.run(learner, draw.losses, rg.hints.Noisy()).certificate(draw.comparator)
    printed = certificate.declined.get("Theorem 5 as printed")

    def claim_informed_win(when: str, figures: dict[str, float]) -> Claim:
        shown = {label: figures[label] for label in INFORMED}
        text = f"Informed predictions beat the benchmark {when}."
        return Claim(text, format_means(shown, "+.1f"), max(shown.values()) < 0)

    claims = [
        claim_informed_win("after 500 rounds", late),
        claim_informed_win("after 100 rounds", early),
        claim_informed_win("with the theorem's own c = 1", baseline_regrets),
        Claim(
            "Previous and random predictions lose to the benchmark by a small share of its regret.",
            f"previous {late['previous']:+.2f}, random {late['random']:+.1f}, "
            f"on {benchmark_regret:.0f}",
            0 <= late["previous"] < late["random"] < benchmark_regret / 4,
        ),
        Claim("The set-up meets the assumptions of Theorem 5.", f"No: {printed}.", not printed),
        Claim(
            "Theorem 5's form for unbounded domains and mildly expansive dynamics holds.",
            f"One noisy run: regret {certificate.regret:.1f}, bound {certificate.bound:.1f}",
            certificate.applies and certificate.regret <= certificate.bound,
            "proved",
        ),
    ]
    panel = Panel("Tracking", np.arange(1, 501), curves, ylabel="regret minus DMD's")
    return Findings([panel], claims)


def run_alternating(
    map_cases: ParallelMap, cls: type[rg.OptDMD | rg.OptDMDMod], rounds: int, kappa: float = 1.0
) -> dict[str, Array]:
    """Return the learner's dynamic regret with each predictor, with a row for each of 100 seeds."""
    draw = rg.environments.Alternating(rounds=rounds, kappa=kappa).draw()
    run_predictor, curves = partial(_run_predictor, cls, draw), {}
    for label in create_predictors(0.5, 0.5, 0):
        # The losses are deterministic, so only the random predictors depend on the seed.
        seeds = range(1 if label in ("perfect", "previous") else 100)
        rows = map_cases(run_predictor, [create_predictors(0.5, 0.5, s)[label] for s in seeds])
        curves[label] = np.broadcast_to(rows, (100, rounds))
    return curves


def _run_predictor(
    cls: type[rg.OptDMD | rg.OptDMDMod], draw: rg.environments.Draw, hints: rg.hints.Predictor
) -> Array:
    return rg.run(cls(draw.domain, 2), draw.losses, hints).regret_curve(draw.comparator)


def compare_with_ader(map_cases: ParallelMap, rounds: int, kappa: float) -> dict[str, Array]:
    """Return the regret of OptDMD with each predictor, of both Aders and of OGD."""
    draw = rg.environments.Alternating(rounds=rounds, kappa=kappa).draw()
    baselines = {
        "Ader": rg.Ader(draw.domain, rounds, 4, variant="basic", width=8),
        "improved Ader": rg.Ader(draw.domain, rounds, 4),
        "OGD": rg.OGD(draw.domain, rg.steps.InverseTime()),
    }
    baseline_curves = {
        k: rg.run(v, draw.losses).regret_curve(draw.comparator) for k, v in baselines.items()
    }
    return run_alternating(map_cases, rg.OptDMD, rounds, kappa) | baseline_curves


def claim_theorem(cls: type[rg.OptDMD | rg.OptDMDMod], rounds: int, kappa: float = 1.0) -> Claim:
    """Test the learner's theorem on one run with noisy predictions."""
    draw = rg.environments.Alternating(rounds=rounds, kappa=kappa).draw()
    result = rg.run(cls(draw.domain, 2), draw.losses, rg.hints.Noisy(0.5))
    return claim_certificate(f"{cls.__name__}'s dynamic regret", result, draw.comparator)


def find_crossing_round(curves: dict[str, Array], baseline: str, label: str) -> int:
    """Return the round from which the baseline's regret stays below a predictor's mean."""
    return int(np.flatnonzero(curves[baseline] >= curves[label].mean(axis=0))[-1]) + 2


@experiment("ader", "Thesis figure 4-3: OptDMD against Ader")
def run_ader_experiment(map_cases: ParallelMap) -> Findings:
    """The minimiser of a Huber loss on [-2, 2] flips between 1 and -1 every five rounds. OptDMD
    has smoothness 2, and predictions with noise 0.5 and bias 0.5. Ader is tuned to each horizon,
    and OGD has step 1/t. 100 runs.
    """
    short, long = (compare_with_ader(map_cases, rounds, 1.0) for rounds in (100, 2500))
    early, late = get_final_means(short), get_final_means(long)
    rounds = {
        baseline: [
            find_crossing_round(long, baseline, label) for label in ("noisy + bias", "noisy")
        ]
        for baseline in ("Ader", "improved Ader")
    }
    claims = [
        claim_theorem(rg.OptDMD, 2500),
        Claim(
            "Over 100 rounds, informed predictions beat Ader and OGD.",
            format_means(early, ".2f"),
            max(early[k] for k in INFORMED) < min(early[k] for k in (*rounds, "OGD")),
        ),
        Claim(
            "Over 2,500 rounds, Ader overtakes the biased and the noisy predictions.",
            f"Final regret: {format_means({k: late[k] for k in (*INFORMED[1:], *rounds)}, '.0f')}",
            max(rounds["Ader"]) <= 2500,
        ),
        Claim(
            "It does so near rounds 1,250 and 2,500 (taken as within 10%).",
            "; ".join(f"{k} in rounds {a} and {b}" for k, (a, b) in rounds.items())
            + ". These depend on the domain, which the thesis does not state.",
            any(np.allclose(crossings, [1250, 2500], rtol=0.1) for crossings in rounds.values()),
        ),
        Claim(
            "Perfect predictions stay far ahead of Ader, and useless ones do about as well as OGD.",
            format_means(late, ".1f"),
            2 * late["perfect"] < late["Ader"] and late["random"] < 1.05 * late["OGD"],
        ),
    ]
    panels = [
        Panel(f"{count:,} rounds", np.arange(1, count + 1), curves, ylabel="dynamic regret")
        for count, curves in ((100, short), (2500, long))
    ]
    return Findings(panels, claims)


@experiment("settling", "Thesis figure 4-4: a minimiser that settles")
def run_settling_experiment(map_cases: ParallelMap) -> Findings:
    """As in figure 4-3, but each flip also divides the minimiser by 1.1. 100 runs of 100 rounds."""
    curves = compare_with_ader(map_cases, 100, 1.1)
    final_regrets = get_final_means(curves)
    claims = [
        claim_theorem(rg.OptDMD, 100, 1.1),
        Claim(
            "Informed predictions beat Ader.",
            format_means(
                {label: final_regrets[label] for label in (*INFORMED, "Ader", "improved Ader")},
                ".2f",
            ),
            max(final_regrets[label] for label in INFORMED) < final_regrets["Ader"],
        ),
        Claim(
            "The previous loss as prediction also beats Ader clearly (taken as by 5%).",
            format_means(
                {label: final_regrets[label] for label in ("previous", "Ader", "improved Ader")},
                ".2f",
            ),
            final_regrets["previous"] < 0.95 * final_regrets["Ader"],
        ),
    ]
    return Findings(
        [Panel("100 rounds", np.arange(1, 101), curves, ylabel="dynamic regret")], claims
    )


def compare_with_constant_step(map_cases: ParallelMap, rounds: int) -> dict[str, Array]:
    """Return the regret of OptDMD-mod with each predictor, and of OGD with step 0.25."""
    draw = rg.environments.Alternating(rounds=rounds).draw()
    baseline_regrets = rg.run(rg.OGD(draw.domain, 0.25), draw.losses).regret_curve(draw.comparator)
    return run_alternating(map_cases, rg.OptDMDMod, rounds) | {"OGD": baseline_regrets}


@experiment("constant-step", "Thesis figure 4-5: OptDMD-mod against a constant step")
def run_constant_step_experiment(map_cases: ParallelMap) -> Findings:
    """The losses of figure 4-3, for OptDMD-mod (omega = 4, c = 1) and OGD with step 0.25.
    100 runs.
    """
    curves = compare_with_constant_step(map_cases, 2500)
    early = get_final_means(curves, 100)
    gaps = {label: curve - curves["OGD"] for label, curve in curves.items() if label != "OGD"}
    gains = {label: np.mean(gap[:, 1249] - gap[:, -1]) / 1250 for label, gap in gaps.items()}
    claims = [
        claim_theorem(rg.OptDMDMod, 2500),
        Claim(
            "All predictions but the random ones beat OGD, and those match it.",
            f"After 100 rounds: {format_means(early, '.2f')}",
            max(early[k] for k in (*INFORMED, "previous")) < early["OGD"]
            and abs(early["random"] / early["OGD"] - 1) < 0.01,
        ),
        Claim(
            "Only perfect predictions give a lasting gain, since errors shrink the step like 1/t.",
            f"Gain per round over rounds 1,251 to 2,500: {format_means(gains, '.3f')}",
            20 * max(gain for label, gain in gains.items() if label != "perfect")
            < gains["perfect"],
        ),
    ]
    start = {label: curve[..., :100] for label, curve in curves.items()}
    imperfect = {label: gap for label, gap in gaps.items() if label != "perfect"}
    panels = [
        Panel("100 rounds", np.arange(1, 101), start, ylabel="dynamic regret"),
        Panel("Imperfect predictions", np.arange(1, 2501), imperfect, ylabel="regret minus OGD's"),
    ]
    return Findings(panels, claims)
