"""Format 1 migrations of the `learn` job and its models. A migrated job is linear."""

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

# Ticket sizes and columns in format 2. Eight header columns are inserted after the first six.
_BINARY_TICKET_SIZE, _REGRESSION_TICKET_SIZE = 68, 55
_OLD_HEADER_SIZE, _HEADER_SIZE = 6, 14
_CALL_NUMBER, _POSITION, _GAP, _SERIAL_WEIGHT = 5, 6, 7, 8
_HINT, _STATIC_PREDICTION, _STATIC_BASE = 29, 30, 35


def _convert_examples(record: Record) -> None:
    count = len(record.fields["dense"])
    record.fields |= {
        name: np.zeros(count, np.int64) for name in ("series", "positions", "row_numbers")
    }
    record.fields |= {"categories": np.zeros((count, 0)), "weights": np.ones(count)}


def _convert_learner(record: Record, ticket_size: int) -> list[np.ndarray]:
    """Convert the fields that both learners have, and return the pending rounds' new tickets."""
    fields = record.fields
    round_state = fields["_round_state"].fields if fields.get("_round_state") else {}
    queues = [round_state.get(name) for name in ("scheduled_rounds", "deferred_rounds")]
    all_tickets, pending = [], set()
    for queue in filter(None, queues):
        old, old_size = queue.fields["tickets"], fields["ticket_size"]
        tickets = queue.fields["tickets"] = np.zeros((len(old), ticket_size + 1))
        tickets[:, :_CALL_NUMBER] = old[:, :_CALL_NUMBER]
        inputs = old[:, _OLD_HEADER_SIZE:old_size]
        tickets[:, _HEADER_SIZE : _HEADER_SIZE + inputs.shape[1]] = inputs
        tickets[:, [_CALL_NUMBER, _GAP, _SERIAL_WEIGHT]] = -1.0, np.inf, 1.0
        tickets[:, _POSITION] = queue.fields["numbers"]
        pending.update(queue.fields["numbers"].tolist())
        all_tickets.append(tickets)
    rounds = reversed(range(round_state.get("rounds", 0)))
    last_learned = next((number for number in rounds if number not in pending), -np.inf)
    _, count, total, last, second_last = fields.pop("running")
    series = np.array([[last, second_last, fields.pop("error")[0], 0.0, last_learned]])
    history = {"series": series, "min_gap": np.full(1, np.inf), "moments": np.zeros(3)}
    fields |= {"history": Record("learn.target_history", history), "ticket_size": ticket_size}
    fields |= {"target_totals": np.array([count, total]), "mean_weight": np.array([count, 1.0])}
    fields |= {"is_ensemble": False, "category_count": 0}
    return all_tickets


def _convert_classifier(record: Record) -> None:
    _convert_learner(record, _BINARY_TICKET_SIZE)


def _convert_regressor(record: Record) -> None:
    for tickets in _convert_learner(record, _REGRESSION_TICKET_SIZE):
        tickets[:, _HINT] = np.nan
        tickets[:, _STATIC_PREDICTION] = tickets[:, _STATIC_BASE] = tickets[:, 0]
    fields = record.fields
    names = "models", "joint_model", "offset", "moving_average", "large_error_rate"
    additive = Record("learn.additive_regression", {name: fields.pop(name) for name in names})
    serial = {name: fields.pop(name) for name in ("expert_weights", "corrector", "errors")}
    fields["serial"] = Record("learn.serial_regression", serial | {"additive": additive})
    fields["outlier_rule"] = create_outlier_rule(fields["outlier_rule"], 2)


def _convert_classes(record: Record) -> None:
    record.fields |= {"is_binary": True, "is_one_vs_rest": False}


def _create_metrics(job: Record) -> Record:
    board, count = job.fields["board"].fields, job.fields["scores"].fields["counts"].get("learn", 0)
    sums = board["misses"].fields["sums"] if "misses" in board else board["hits"]
    sums = {name: float(value) for name, value in sums.items()} | {"weight": float(count)}
    totals = Record("pipeline.totals", {"sums": sums, "counts": dict.fromkeys(sums, count)})
    series_totals = Record("pipeline.group_totals", {"size": 0, "totals": {}})
    fields = {"row_count": count, "totals": totals, "series_totals": series_totals}
    return Record(
        "learn.metrics", fields | {"confusion": np.zeros((0, 0)), "histogram": np.zeros((2, 0))}
    )


def _convert_job(job: Record) -> None:
    old, options = job.fields, job.fields["options"]
    labels = old["classes"].fields["labels"] if old["classes"] else ()
    is_open = options["loss"] == "logistic" and not options["classes"]
    fields = {
        "columns": create_input_columns(job),
        "text_columns": old["texts"],
        "vocabulary": old["vocabulary"],
        "is_libsvm": old["libsvm"],
        "classes": old["classes"],
        "accepts_new_classes": is_open and any(isinstance(label, str) for label in labels),
        "has_hints": False,
        "learner": old["learner"],
        "series_row_counts": np.zeros(0, np.int64),
        "metrics": _create_metrics(job),
    }
    model = Record("learn.model", fields)
    unhinted = old["unhinted"] and copy_with_fields(model, learner=old["unhinted"])
    convert_job(job, create_config("learn.config", options), model, unhinted)


_SUPERVISED = "learners.supervised.Supervised"
MIGRATIONS = {
    "learners.additive.Additive": ClassMigration(
        "learn.additive_models",
        renames={
            "most": "score_limit",
            "columns": "column_count",
            "bent": "spline_count",
            "rounds": "round_count",
            "records": "sparse_features",
            "scales": "standardizer",
            "dense_album": "dense_history",
            "sparse_album": "sparse_history",
            **dict.fromkeys(("doubts", "shares", "places")),
        },
    ),
    "learners.features.Album": ClassMigration(
        "learn.weight_history", renames={"most": "max_width", "pages": "snapshots"}
    ),
    "learners.features.Examples": ClassMigration(
        "learn.examples", "losses.rows.Rows", convert=_convert_examples
    ),
    "learners.features.Scales": ClassMigration(
        "learn.standardizer",
        renames={
            "centre": "centers",
            "gain": "inverse_scales",
            "reach": "clip_limits",
            "mean": "means",
            "variance": "variances",
            "count": "counts",
            "age": "ages",
            "previous": "last_values",
            "repeats": "repeat_counts",
            "anchor": "anchors",
            "close": "near_anchor_counts",
        },
    ),
    _SUPERVISED: ClassMigration(
        "learn.supervised_learner",
        "game.learner.Learner",
        {
            "echo": "hints_last_target",
            "serial": "is_serial",
            "joint": "joint_model",
            "blunders": "large_error_rate",
            "turn": "call_count",
            **dict.fromkeys(("pulls", "shrinks")),
        },
    ),
    "learners.supervised.Classifier": ClassMigration(
        "learn.binary_classifier", _SUPERVISED, {"stack": "serial_combiner"}, _convert_classifier
    ),
    "learners.supervised.Regressor": ClassMigration(
        "learn.regressor",
        _SUPERVISED,
        {
            "trust": "expert_weights",
            "shares": None,
            "reach": "outlier_rule",
            "origin": "offset",
            "average": "moving_average",
            "floor": "lower_bound",
        },
        _convert_regressor,
    ),
    "learners.supervised.Stack": ClassMigration("learn.serial_combiner", "learners.kalman.Kalman"),
    "tasks.learning.job.Learn": ClassMigration("learn.job", convert=_convert_job),
    "tasks.learning.labels.Classes": ClassMigration(
        "learn.class_labels", renames={"signs": None}, convert=_convert_classes
    ),
    "tasks.learning.scoring.ClassScores": ClassMigration("legacy.class_scores"),
    "tasks.learning.scoring.RegressionScores": ClassMigration("legacy.regression_scores"),
    "tasks.learning.vocabulary.Vocabulary": ClassMigration(
        "learn.vocabulary", renames={"_keys": "hashes", "_names": "encoded_names"}
    ),
}
