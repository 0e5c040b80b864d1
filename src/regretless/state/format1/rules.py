"""Format 1 migrations of expert rules, step rules and geometries.

Format 1 lacks the statistics from which most rules compute their regret bounds. Those rules
continue unchanged, and report no bound.
"""

import numpy as np

from regretless.state.format1.migration import ClassMigration
from regretless.state.records import Record

_GEOMETRY, _RULE, _STEP = "domains.geometries.Geometry", "rules.base.Rule", "steps.rules.Step"
_SECOND_ORDER_RENAMES: dict[str, str | None] = {
    "squares": "squared_errors",
    "widest": "max_squared_error",
}


def _convert_hedge(record: Record) -> None:
    fields, total = record.fields, record.fields.pop("spent")
    is_ada_hedge = record.type_id == "rules.ada_hedge"
    fields["gap_sum"] = total if is_ada_hedge else np.zeros(1)
    fields["squared_range_sum"] = np.zeros(1) if is_ada_hedge else total
    fields["has_bound"] = is_ada_hedge


def _convert_fixed_share(record: Record) -> None:
    record.fields |= {"regrets": np.zeros_like(record.fields["prior"]), "has_bound": False}


def _convert_ml_poly(record: Record) -> None:
    record.fields |= {"potential_offset": np.zeros(1), "has_bound": False}


def _convert_boa(record: Record) -> None:
    record.fields |= {
        "corrections": np.zeros_like(record.fields["prior"]),
        "first_squared_error": np.zeros(1),
        "jump_count": np.zeros(1),
        "has_bound": False,
    }


def _convert_soft_bayes(record: Record) -> None:
    record.fields["has_bound"] = False


MIGRATIONS = {
    _GEOMETRY: ClassMigration("geometries.geometry"),
    "domains.geometries.Euclidean": ClassMigration("geometries.euclidean", _GEOMETRY),
    "domains.geometries.Entropy": ClassMigration(
        "geometries.entropy", _GEOMETRY, {"origin": "log_prior"}
    ),
    _RULE: ClassMigration("rules.rule", renames={"regret": None, "lean": None}),
    "rules.exponential.Hedge": ClassMigration(
        "rules.hedge", _RULE, {"tuned": "is_adaptive", "coldest": "min_temperature"}, _convert_hedge
    ),
    "rules.exponential.AdaHedge": ClassMigration("rules.ada_hedge", "rules.exponential.Hedge"),
    "rules.exponential.FixedShare": ClassMigration(
        "rules.fixed_share",
        _RULE,
        {
            "logs": "log_ratios",
            "tuned": "is_adaptive",
            "shrinking": "has_decaying_share",
            "spent": "gap_sum",
        },
        _convert_fixed_share,
    ),
    "rules.forgetful.Forgetful": ClassMigration(
        "rules.forgetful",
        _RULE,
        {
            "gains": "relative_changes",
            "streaks": "recent_regrets",
            "noise": "recent_squared_regrets",
            "caution": "gap_multiplier",
            "widest": "peak_range",
            "scale": "loss_scale",
        },
    ),
    "rules.second_order.MLPoly": ClassMigration(
        "rules.ml_poly", _RULE, _SECOND_ORDER_RENAMES, _convert_ml_poly
    ),
    "rules.second_order.BOA": ClassMigration(
        "rules.boa", _RULE, _SECOND_ORDER_RENAMES, _convert_boa
    ),
    "rules.second_order.SoftBayes": ClassMigration(
        "rules.soft_bayes", _RULE, {"gains": "relative_changes"}, _convert_soft_bayes
    ),
    _STEP: ClassMigration("steps.step"),
    "steps.rules.Adaptive": ClassMigration("steps.adaptive", _STEP),
    "steps.rules.Constant": ClassMigration("steps.constant", _STEP),
    "steps.rules.InverseSqrt": ClassMigration("steps.inverse_sqrt", _STEP),
    "steps.rules.InverseTime": ClassMigration("steps.inverse_time", _STEP),
    "steps.rules.Modified": ClassMigration("steps.modified", _STEP),
    "steps.rules.RakhlinSridharan": ClassMigration(
        "steps.rakhlin_sridharan", _STEP, {"earlier": "previous_errors"}
    ),
    "steps.rules.SelfTuned": ClassMigration(
        "steps.self_tuned", _STEP, {"reach": "max_divergence", "knows_nu": "has_fixed_nu"}
    ),
    "steps.rules.Smooth": ClassMigration("steps.smooth", _STEP),
    "steps.rules.StronglyConvex": ClassMigration(
        "steps.strongly_convex", _STEP, {"knows_sigma": "has_fixed_sigma", "worst": "squared_sigma"}
    ),
}
