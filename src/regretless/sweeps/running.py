"""Run every learner in every environment, for every seed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import batched
from os import PathLike

import numpy as np

from regretless.analysis import best_point
from regretless.api.running import run
from regretless.arrays import check_integer
from regretless.engine.rounds import RoundError
from regretless.errors import InputError
from regretless.jit.parts import is_library_code
from regretless.sweeps.comparison import Comparison, RunResult, compute_checkpoints
from regretless.sweeps.digests import compute_digest
from regretless.sweeps.grids import (
    EnvironmentSpec,
    LearnerSpec,
    expand_environments,
    expand_learners,
)
from regretless.sweeps.journal import open_journal
from regretless.sweeps.parallel import map_parallel

MAX_RUNS = 10_000_000
# A task draws its losses once for this many learners. An interruption loses the unfinished tasks.
RUNS_PER_TASK = 16


@dataclass(frozen=True)
class _Task:
    """The runs of several learners on one draw. `learners` is keyed by the run's journal key."""

    environment: EnvironmentSpec
    seed: int
    learners: dict[str, LearnerSpec]


def compare(
    learners: object,
    environments: object,
    seeds: int | Iterable[int] = 20,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: str | PathLike[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Compare learners on the same random streams. The number of workers changes no result.

    Args:
        learners: A list, or a dictionary by name. Each is a name such as `"OGD"`, a class, a
            function of the domain, or a dictionary of its settings, in which `learner` is one of
            those (by default the name), `hints` is a predictor or its name, and a list is a grid.
            A horizon, gradient bound, smoothness and dynamics come from the environment.
        environments: The same, of `rg.environments` or their names, with the key `environment`.
            A `Draw` is one fixed stream.
        seeds: The number of seeds, or the seeds themselves.
        workers: The number of threads; by default one for each core.
        scheduler: The address of a Dask scheduler to use instead.
        resume: The path of a journal of finished runs, which are not repeated.
        progress: Called with the number of finished runs and the total.

    >>> sweep = compare({"OGD": {"step": [0.01, 0.1]}}, {"iid": {"rounds": 100}}, seeds=3)
    >>> sweep.summary["learner"], len(sweep.table["regret"])
    (['OGD step=0.01', 'OGD step=0.1'], 6)
    """
    learner_specs, environment_specs = expand_learners(learners), expand_environments(environments)
    seeds = _check_seeds(seeds, len(learner_specs) * len(environment_specs))
    prefixes = _validate_specs(learner_specs, environment_specs, seeds[0], resume is not None)
    keys, tasks = list[str](), list[_Task]()
    with open_journal(resume) as journal:
        for environment, pair_prefixes in zip(environment_specs, prefixes):
            for seed in seeds:
                runs = [(f"{key} {seed}", spec) for key, spec in zip(pair_prefixes, learner_specs)]
                keys += (key for key, _ in runs)
                missing = (item for item in runs if item[0] not in journal)
                batches = batched(missing, RUNS_PER_TASK, strict=False)
                tasks += (_Task(environment, seed, dict(batch)) for batch in batches)
        total = len(set(keys))
        finished = reused = total - len({key for task in tasks for key in task.learners})
        for results in map_parallel(_run_task, tasks, workers, scheduler, ordered=False):
            journal.write_results(results)
            finished += len(results)
            if progress:
                progress(min(finished, total), total)
        all_results = list(map(journal.read_result, keys))
    return Comparison(learner_specs, environment_specs, seeds, all_results, reused)


def _check_seeds(seeds: int | Iterable[int], pair_count: int) -> list[int]:
    seeds = seeds if isinstance(seeds, Iterable) else range(check_integer(seeds, "seeds"))
    seeds = seeds if isinstance(seeds, range) else list(seeds)
    if not 0 < (run_count := pair_count * len(seeds)) <= MAX_RUNS:
        raise InputError(f"The sweep has {run_count:,} runs, but must have 1 to {MAX_RUNS:,}.")
    seeds = [check_integer(seed, "A seed", 0) for seed in seeds]
    if len(set(seeds)) < len(seeds):
        raise InputError("A seed is given twice, which would narrow the confidence intervals.")
    return seeds


def _validate_specs(
    learners: list[LearnerSpec], environments: list[EnvironmentSpec], seed: int, is_persistent: bool
) -> list[list[str]]:
    """Create every learner once, so that an invalid setting raises before any run starts.

    Return the prefix of the journal keys for each environment and learner. If `is_persistent`, it
    is a digest. That covers the learner that a user's factory returns, since the factory's code
    does not show what it reads from a file or an environment variable.
    """
    learner_keys = [
        compute_digest([spec.factory, spec.settings]) if is_persistent else str(i)
        for i, spec in enumerate(learners)
    ]
    prefixes: list[list[str]] = []
    for i, environment in enumerate(environments):
        environment_key = compute_digest(environment.environment) if is_persistent else str(i)
        draw = environment.draw(seed)
        prefixes.append([])
        for spec, learner_key in zip(learners, learner_keys):
            try:
                learner = spec.create_learner(environment.environment, draw)
                spec.create_hints(seed)
            except InputError as error:
                raise InputError(f"{spec.label} on {environment.label}: {error}") from None
            is_builtin = isinstance(spec.factory, type) and is_library_code(spec.factory)
            instance_key = compute_digest(learner) if is_persistent and not is_builtin else ""
            prefixes[-1].append(f"{environment_key} {learner_key}{instance_key}")
    return prefixes


def _run_task(task: _Task) -> dict[str, RunResult]:
    draw, results = task.environment.draw(task.seed), dict[str, RunResult]()
    comparator = draw.comparator
    if comparator is None:
        comparator = best_point(draw.losses, draw.domain).point
    comparator_losses, round_count = draw.losses.values(comparator), len(draw.losses)
    for key, spec in task.learners.items():
        learner = spec.create_learner(task.environment.environment, draw)
        hints = spec.create_hints(task.seed)
        try:
            losses = run(learner, draw.losses, hints, keep_actions=False).losses
        except RoundError as error:  # Divergence is a result, and does not stop the sweep.
            results[key] = {"rounds": round_count, "failure": str(error)}
        else:
            curve = np.cumsum(losses - comparator_losses)[compute_checkpoints(round_count) - 1]
            results[key] = {"rounds": round_count, "loss": losses.sum(), "curve": curve.tolist()}
    return results
