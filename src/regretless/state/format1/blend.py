"""Format 1 migrations of the `blend` job and its models."""

import math

import numpy as np

from regretless.state.format1.migration import ClassMigration
from regretless.state.format1.pipeline import (
    convert_job,
    copy_with_fields,
    create_config,
    create_input_columns,
    create_outlier_rule,
)
from regretless.state.records import Record

# In the ticket of the default blender: the column of the convex blend, and of the first weight.
_CONVEX_COLUMN, _WEIGHT_OFFSET = 23, 33


def _convert_forecasts(record: Record) -> None:
    count = len(record.fields["values"])
    record.fields |= {name: np.zeros(count, np.int64) for name in ("series", "horizons")}
    record.fields["times"] = np.full(count, np.nan)


def _convert_blender(record: Record) -> None:
    fields = record.fields
    fields["expert_count"] = fields["ticket_size"] - fields["weight_offset"]
    if "outlier_rule" in fields:
        fields["was_excluded"] = fields["mask"].fields["benched"]
    fields["mask"].fields = {"expert_count": fields["expert_count"]}


def _convert_auto_blender(record: Record) -> None:
    """Add the outlier rule's error history, the long-range mixture, and five ticket columns."""
    fields = record.fields
    fields["outlier_rule"] = create_outlier_rule(fields["outlier_rule"], fields["expert_count"])
    block = 24 / fields["evidence"] ** 2
    mixture: dict[str, object] = {"log_prior": np.log([1, 1, 0.2]), "scores": np.zeros(3)}
    mixture |= {"rate": 0.15 / math.sqrt(block), "decay": 0.995 ** (1 / block)}
    mixture["loss_scale"] = Record("models.robust_scale", {"memory": 50.0, "state": np.zeros(2)})
    fields["long_range_mixture"] = Record("models.exponential_weights", mixture)
    fields["weight_offset"] += 5
    fields["ticket_size"] += 5
    round_state = fields["_round_state"].fields if fields.get("_round_state") else {}
    for queue in filter(None, map(round_state.get, ("scheduled_rounds", "deferred_rounds"))):
        tickets = queue.fields["tickets"]
        added = np.zeros((len(tickets), 5))
        added[:, 0], added[:, 2], added[:, 3] = -1.0, tickets[:, _CONVEX_COLUMN], tickets[:, 0]
        queue.fields["tickets"] = np.insert(tickets, [_WEIGHT_OFFSET] * 5, added, axis=1)


def _convert_error_totals(record: Record) -> None:
    record.fields["own"] = np.pad(record.fields["own"], ((0, 0), (0, 1)))
    record.fields |= {name: np.zeros((0, 5, 2)) for name in ("by_series", "by_horizon")}


def _convert_job(job: Record) -> None:
    old, options = job.fields, job.fields["options"]
    _, absolute_errors, _, _, awake_counts = old["board"].fields["experts"]
    for learner in filter(None, (old["learner"], old["unhinted"])):
        if learner.type_id == "blend.auto_blender":
            block, delay = options["block"], options["delay"]
            learner.fields["max_age"] = block + -(-delay // block) * block - 1
            rule = learner.fields["outlier_rule"].fields
            rule["mean_errors"] = absolute_errors / max(awake_counts.max(), 1.0)
            rule["error_counts"] = np.minimum(awake_counts, 100.0)
    fields = {"columns": create_input_columns(job), "present": old["present"]}
    fields |= {"learner": old["learner"], "errors": old["board"], "quantile_metrics": None}
    fields["keeps_file_order"] = old["ledger"].fields["latest"] is None
    model = Record("blend.model", fields)
    unhinted = old["unhinted"] and copy_with_fields(model, learner=old["unhinted"])
    convert_job(job, create_config("blend.config", options), model, unhinted)


_BLENDER = "learners.blending.Blender"
MIGRATIONS = {
    "learners.blending.Forecasts": ClassMigration(
        "blend.forecasts", "losses.rows.Rows", {"numbers": "steps"}, _convert_forecasts
    ),
    "learners.blending.Panel": ClassMigration("blend.expert_mask"),
    _BLENDER: ClassMigration(
        "blend.blender",
        "game.learner.Learner",
        {"head": "weight_offset", "panel": "mask", "echo": "uses_previous_hint"},
        _convert_blender,
    ),
    "learners.blending.MeanBlender": ClassMigration("blend.mean_blender", _BLENDER),
    "learners.blending.RuleBlender": ClassMigration(
        "blend.rule_blender", _BLENDER, {"guess": None}
    ),
    "learners.correcting.AutoBlender": ClassMigration(
        "blend.auto_blender",
        _BLENDER,
        {
            "convex": "is_convex",
            "kinked": "has_kink",
            "keep": "rule_decay",
            "pull": "quantile_gain",
            "curvature": "quantile_curvature",
            "trust": "mixture",
            "floor": "lower_bound",
            "reach": "outlier_rule",
            "shares": None,
            "proposals": None,
        },
        _convert_auto_blender,
    ),
    "learners.correcting.Errors": ClassMigration(
        "blend.recent_errors", "learners.kalman.Typical", {"span": "window"}
    ),
    "tasks.blending.baselines.Scoreboard": ClassMigration(
        "blend.error_totals", convert=_convert_error_totals
    ),
    "tasks.blending.job.Blend": ClassMigration("blend.job", convert=_convert_job),
}
