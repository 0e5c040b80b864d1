"""Format 1 migrations of `Auto`, and of the learners whose tickets can contain its ticket.

A migrated `Auto` keeps what its pool and hint step have learned. Its fallback, and its expert rules
on a simplex, start from its current mean. Its ticket has more columns, which are zero in the rounds
that were already decided.
"""

import math
from weakref import WeakKeyDictionary

import numpy as np

from regretless.arrays import Array
from regretless.state.format1.migration import ClassMigration
from regretless.state.records import Record

# The sizes that these parts had when format 2 was introduced.
_FALLBACK_STEP_COUNT = 8
_STATIC_DYNAMICS = ("hints.identity", "hints.fitted", "hints.candidates")
# For each migrated learner, the offsets in its old ticket at which columns were inserted.
_added_columns: WeakKeyDictionary[Record, list[int]] = WeakKeyDictionary()


def _create_scalars(value: float, *names: str) -> dict[str, Array]:
    return {name: np.full(1, value) for name in names}


def _convert_scales(record: Record) -> None:
    peak = record.fields.pop("slope")
    norms = {"peak": peak, "mean": peak.copy(), "recent": peak.copy()}
    norms |= _create_scalars(0.0, "count", "outlier_fraction", "mean_before_spike")
    norms |= _create_scalars(0.0, "spike_rounds_left", "transient_rounds_left")
    norms |= _create_scalars(1.0, "round_weight", "shrink_factor")
    record.fields |= {"norms": Record("learners.norm_monitor", norms), "flat_count": np.zeros(1)}


def _convert_pool(record: Record) -> None:
    learner = record.fields["static_learner"]
    if learner.type_id == "learners.coin_betting":
        learner.fields["descent_scale"] = math.sqrt(2)


def _create_ada_hedge(prior: Array) -> Record:
    fields = {"prior": prior, "regrets": np.zeros_like(prior), "is_adaptive": True}
    fields |= _create_scalars(0.0, "temperature", "squared_range_sum", "gap_sum")
    return Record("rules.ada_hedge", fields | {"min_temperature": 0.0})


def _create_expert_mixture(scales: Record, mean: Array) -> Record:
    prior = np.maximum(mean, 1e-3 / len(mean))
    prior /= prior.sum()
    fixed_share = {"prior": prior.copy(), "is_adaptive": True, "has_decaying_share": True}
    fixed_share |= {name: np.zeros_like(prior) for name in ("log_ratios", "regrets")}
    fixed_share |= _create_scalars(0.0, "rate", "rounds", "gap_sum") | {"share": 0.0}
    fields = {
        "scales": scales,
        "ada_hedge": _create_ada_hedge(prior),
        "fixed_share": Record("rules.fixed_share", fixed_share),
        # The pool gets nearly all the prior, since only it has seen the earlier rounds.
        "rule": _create_ada_hedge(np.array([0.98, 0.01, 0.01])),
    }
    return Record("learners.expert_mixture", fields)


def _convert_auto(record: Record) -> None:
    fields, dim = record.fields, record.fields["dim"]
    scales, pool = fields["scales"], fields["pool"].fields
    domain = scales.fields["domain"]
    mean = scales.fields["last_point" if pool["update_count"][0] else "origin"]
    fallback = {"domain": domain}
    fallback |= _create_scalars(0.0, "excess_loss", "squared_error_sum", "max_norm")
    base_point, added_count = Record("learners.base_point", {"scales": scales}), 1 + 2 * dim
    if domain.type_id == "domains.simplex":
        base_point = _create_expert_mixture(scales, mean)
        added_count = 4 + 5 * dim
    if math.isinf(domain.fields["diameter"]):
        fields["fallback"] = Record("learners.fallback", fallback)
    else:
        count = _FALLBACK_STEP_COUNT * (1 + (pool["dynamics"].type_id not in _STATIC_DYNAMICS))
        fallback |= {
            "dynamics": pool["dynamics"],
            "rule": _create_ada_hedge(np.full(count, 1 / count)),
            "anchors": np.tile(mean, count),
            "last_gradient": np.zeros(dim),
            "source_errors": np.zeros(3),
            "dynamics_round": pool["update_count"].copy(),
        }
        fields["fallback"] = Record("learners.optimistic_ensemble", fallback)
        added_count += 2 * dim + 2 + count * (2 + dim)
    fields["base_point"] = base_point
    _insert_columns(record, [fields["ticket_size"]] * added_count)


def _insert_columns(record: Record, offsets: list[int]) -> None:
    """Insert a zero column before each of `offsets` in the tickets of a learner's open rounds."""
    if not offsets:
        return
    fields = record.fields
    fields["ticket_size"] += len(offsets)
    _added_columns[record] = offsets
    if open_round := fields.get("_open_round"):
        open_round["ticket"] = np.insert(open_round["ticket"], offsets, 0.0)
    if round_state := fields.get("_round_state"):
        for name in ("scheduled_rounds", "deferred_rounds"):
            if queue := round_state.fields[name]:
                queue.fields["tickets"] = np.insert(queue.fields["tickets"], offsets, 0.0, axis=1)


def _resize_owner(record: Record, members: list[Record]) -> None:
    """Add the members' new columns to a ticket that ends with the members' tickets."""
    offsets: list[int] = []
    stop = record.fields["ticket_size"]
    for member in reversed(members):
        added = _added_columns.get(member, [])
        stop -= member.fields["ticket_size"] - len(added)
        offsets += [stop + offset for offset in added]
    _insert_columns(record, offsets)


def resize_ensemble(record: Record) -> None:
    members = record.fields["members"]
    record.fields["member_ticket_size"] = max(member.fields["ticket_size"] for member in members)
    _resize_owner(record, members)


def resize_bandit(record: Record) -> None:
    _resize_owner(record, [record.fields["learner"]])


def resize_saddle_point(record: Record) -> None:
    _resize_owner(record, [record.fields["first"], record.fields["second"]])


MIGRATIONS = {
    "learners.auto.gauge.Gauge": ClassMigration(
        "learners.scale_estimator",
        renames={
            "bounded": None,
            "size": "last_norm",
            "bend": "last_curvature",
            "curvature": "mean_curvature",
            "count": "curvature_count",
            "unit": "unit_distance",
            "reach": "max_distance",
            "place": "last_point",
            "stride": "last_step_length",
            "change": None,
        },
        convert=_convert_scales,
    ),
    "learners.auto.followers.Followers": ClassMigration(
        "learners.descent_bank", renames={"gauge": "scales", "moving": None, "scores": None}
    ),
    "learners.auto.lean.Lean": ClassMigration(
        "learners.hint_step",
        renames={"gauge": "scales", "leans": None, "sums": "moments", "scores": None},
    ),
    "learners.auto.pool.Pool": ClassMigration(
        "learners.pool",
        renames={
            "gauge": "scales",
            "followers": "bank",
            "leader": "static_learner",
            "squares": "squared_norm_sums",
            "slope": "mean_gradient",
            "clock": "update_count",
            **dict.fromkeys(("rungs", "size", "leader_at", "followers_at", "scores", "nothing")),
        },
        convert=_convert_pool,
    ),
    "rules.forgetful.Guard": ClassMigration("rules.regret_guard"),  # Dropped by its owner.
    "learners.auto.learner.Auto": ClassMigration(
        "learners.auto",
        "game.learner.Learner",
        {"gauge": "scales", "lean": "hint_step", "guard": None, "flattened": None, "weights": None},
        _convert_auto,
    ),
}
