"""Run a panel on a Dask cluster: series are partitioned, and pooled sums merged at each origin."""

from itertools import pairwise

import numpy as np

from regretless.arrays import Array
from regretless.cluster import connect_to_scheduler
from regretless.engine.pending import PendingRounds
from regretless.engine.schedule import Schedule, TimedSchedule
from regretless.hints import Predictor
from regretless.losses import Stream
from regretless.models.blend.blenders import ForecastCombiner, Forecasts
from regretless.models.blend.skill import INCREMENT
from regretless.pipeline import Rounds
from regretless.state import clone


def play_partitioned(address: str, rounds: Rounds, has_target: Array, schedule: Schedule) -> Array:
    """Play a batch with one partition for each worker, and return its tickets.

    Partition p of n holds the series p, p + n, and so on. Its steps are pure functions, so Dask
    can repeat those of a lost worker. Afterwards the learner is as if it had played every round.
    """
    learner, contexts = rounds.learner, rounds.contexts
    assert isinstance(learner, ForecastCombiner) and isinstance(contexts, Forecasts)
    assert isinstance(schedule, TimedSchedule)
    tickets, origins = np.empty((len(has_target), learner.ticket_size)), schedule.origins
    with connect_to_scheduler(address) as client:
        count = max(len(client.nthreads()), 1)
        partitions = [
            client.submit(clone, _split_learner(learner, p, count), pure=False)
            for p in range(count)
        ]
        boundaries = [0, *(np.flatnonzero(np.diff(origins)) + 1).tolist(), len(origins)]
        for start, stop in pairwise(boundaries):
            partitions = client.map(_learn_due_targets, partitions, origin=origins[start])
            increments = client.gather(client.map(_get_increments, partitions))
            merged = [sum(arrays) for arrays in zip(*increments)]
            owners, steps = contexts.series[start:stop] % count, []
            selections = [start + np.flatnonzero(owners == p) for p in range(count)]
            for partition, rows in zip(partitions, selections):
                inputs = rounds.losses[rows], _renumber_series(contexts[rows], count)
                timing = TimedSchedule(origins[rows], schedule.due_times[rows]), has_target[rows]
                first_round = learner.rounds + start
                arguments = partition, merged, first_round, *inputs, *timing
                steps.append(client.submit(_decide_rows, *arguments, pure=False))
            partitions = client.map(_get_item, steps, index=0)
            for rows, decided in zip(
                selections, client.gather(client.map(_get_item, steps, index=1))
            ):
                tickets[rows] = decided
        _merge_learners(learner, client.gather(partitions))
    _defer_rounds(learner, contexts, tickets, ~has_target, schedule.due_times)
    return tickets


def _split_learner(learner: ForecastCombiner, index: int, count: int) -> ForecastCombiner:
    """Return a learner for one partition's series, with their scheduled rounds."""
    arrays = [getattr(owner, name) for owner, name in learner.get_series_arrays()]
    copies: dict[int, object] = {id(values): values[index::count].copy() for values in arrays}
    partition = clone(learner, copies | {id(learner.round_state): None})
    for values in partition.get_pooled_arrays() if index else ():
        values[INCREMENT] = 0.0
    if scheduled := learner.round_state.scheduled_rounds:
        assert isinstance(scheduled.contexts, Forecasts)
        own = scheduled[np.flatnonzero(scheduled.contexts.series % count == index)]
        own.contexts = _renumber_series(own.contexts, count)  # type: ignore[arg-type]
        partition.round_state.scheduled_rounds = own or None
    return partition


def _renumber_series(contexts: Forecasts, count: int) -> Forecasts:
    return contexts.with_columns({"series": contexts.series // count})


def _copy_partition(partition: ForecastCombiner) -> ForecastCombiner:
    partition = clone(partition)
    partition.resize_groups(0, 0)
    return partition


def _learn_due_targets(partition: ForecastCombiner, origin: float) -> ForecastCombiner:
    partition = _copy_partition(partition)
    partition.round_state.apply_due_losses(
        partition, TimedSchedule(np.zeros(0), np.zeros(0), origin)
    )
    return partition


def _get_increments(partition: ForecastCombiner) -> list[Array]:
    return [values[INCREMENT] for values in partition.get_pooled_arrays()]


def _decide_rows(
    partition: ForecastCombiner,
    increments: list[Array],
    first_round: int,
    losses: Stream,
    contexts: Forecasts,
    schedule: TimedSchedule,
    has_target: Array,
) -> tuple[ForecastCombiner, Array]:
    partition = _copy_partition(partition)
    for values, merged in zip(partition.get_pooled_arrays(), increments):
        values[INCREMENT] = merged
    partition.apply_increments()
    round_state = partition.round_state
    round_state.rounds = first_round  # It keeps the order of the partition's scheduled rounds.
    inputs = losses, Predictor(), contexts, schedule, has_target
    record = round_state.play(
        partition, *inputs, defer_unknown=False, column_count=partition.ticket_size
    )
    return partition, record.ticket_columns


def _get_item(values: tuple[object, ...], index: int) -> object:
    return values[index]


def _merge_learners(learner: ForecastCombiner, partitions: list[ForecastCombiner]) -> None:
    """Give `learner` the partitions' series and scheduled rounds, and their common pooled state."""
    arrays = [getattr(owner, name) for owner, name in learner.get_series_arrays()]
    round_state, count = learner.round_state, len(partitions)
    round_state.scheduled_rounds = None
    for index, partition in enumerate(partitions):
        for values, (owner, name) in zip(arrays, partition.get_series_arrays()):
            values[index::count] = getattr(owner, name)
        if scheduled := partition.round_state.scheduled_rounds:
            contexts = scheduled.contexts
            assert isinstance(contexts, Forecasts)
            scheduled.contexts = contexts.with_columns({"series": contexts.series * count + index})
            round_state.scheduled_rounds = scheduled.append_to(round_state.scheduled_rounds)
    first = partitions[0]
    copies: dict[int, object] = {
        id(getattr(owner, name)): values
        for values, (owner, name) in zip(arrays, first.get_series_arrays())
    }
    vars(learner).update(vars(clone(first, copies | {id(first.round_state): round_state})))
    learner.resize_groups(0, 0)


def _defer_rounds(
    learner: ForecastCombiner,
    contexts: Forecasts,
    tickets: Array,
    is_waiting: Array,
    due_times: Array,
) -> None:
    """Count the batch's rounds, and keep those that await their targets."""
    round_state = learner.round_state
    if len(rows := np.flatnonzero(is_waiting)):
        padded = np.pad(tickets[rows], ((0, 0), (0, learner.dim)))
        deferred = PendingRounds(
            learner.rounds + rows, padded, contexts[rows], None, due_times[rows]
        )
        round_state.deferred_rounds = deferred.append_to(round_state.deferred_rounds)
    round_state.rounds += len(tickets)
    round_state.pending_hints.count[0] = sum(map(len, round_state.queues))
