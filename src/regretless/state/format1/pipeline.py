"""Format 1 migrations of the classes that the jobs share."""

import copy
from collections.abc import Mapping

import numpy as np

from regretless.state.format1.migration import ClassMigration
from regretless.state.records import Record

MIGRATIONS = {
    "learners.kalman.Kalman": ClassMigration("models.kalman"),
    "learners.kalman.Trust": ClassMigration(
        "models.exponential_weights", renames={"keep": "decay", "typical": "loss_scale"}
    ),
    "learners.kalman.Typical": ClassMigration("models.robust_scale"),
    # `convert_job` and the models' converters replace the records of these classes.
    "learners.kalman.Reach": ClassMigration("legacy.reach"),
    "tasks.jobs.ledger.Era": ClassMigration("legacy.era"),
    "tasks.jobs.ledger.Ledger": ClassMigration("legacy.ledger"),
    "tasks.jobs.running.History": ClassMigration("legacy.history"),
    "tasks.jobs.running.Totals": ClassMigration("pipeline.totals"),
}


def create_outlier_rule(bound: Record, source_count: int) -> Record:
    """Return an outlier rule with the largest move of a format 1 `Reach`, and no error history."""
    errors = {name: np.zeros(source_count) for name in ("mean_errors", "error_counts")}
    return Record("models.outlier_rule", {"largest_move": bound.fields["record"]} | errors)


def create_config(type_id: str, options: Mapping[str, object]) -> Record:
    """Return a config record for a job's `options`. Lists become tuples."""
    return Record(type_id, {name: _to_tuples(value) for name, value in options.items()})


def create_input_columns(job: Record) -> Record:
    """Return the input columns of a format 1 `blend` or `learn` job."""
    keys = {"names": "names", "observed": "heard", "excluded": "passed_over"}
    keys["resolved_options"] = "found"
    return Record("pipeline.input_columns", {new: job.fields[old] for new, old in keys.items()})


def copy_with_fields(model: Record, **fields: object) -> Record:
    """Return a deep copy of a model in which some fields are replaced, as for its unhinted copy."""
    return Record(model.type_id, copy.deepcopy(model.fields | dict.fromkeys(fields)) | fields)


def convert_job(
    job: Record, config: Record, model: Record, unhinted_model: Record | None = None
) -> None:
    """Replace the fields of a format 1 job by a job state with one series and one horizon."""
    old = job.fields
    schema = {"label": old["label"], "key": old["key"], "ids": [], "time": None, "origin": None}
    schema |= {"output_columns": old["header"], "canonical_names": old["spelt"]}
    schema |= {"reading_options": old["reading"], "conventions": old["conventions"]}
    series = {"ids": [], "last_origins": np.zeros(0), "horizons": np.zeros(0), "has_dates": False}
    series |= {"step": 0.0, "time_count": 0, "last_time": -np.inf}
    pending = {name: np.zeros(0, np.int64) for name in ("row_numbers", "round_numbers")}
    state = {
        "config": config,
        "model": model,
        "unhinted_model": unhinted_model,
        "schema": Record("pipeline.table_schema", schema),
        "row_count": old["rows"],
        "row_index": _create_row_index(old["ledger"]),
        "series": Record("pipeline.series_index", series),
        "pending": Record(
            "pipeline.pending_rows", pending | {"forecasts": old.get("unanswered", {})}
        ),
        "scores": old["scores"],
        "series_scores": Record("pipeline.group_totals", {"size": 0, "totals": {}}),
        "horizon_scores": Record("pipeline.group_totals", {"size": 0, "totals": {}}),
        "score_history": create_history(old["curves"]),
        "weight_history": create_history(old["weights_history"]),
        "excluded_count": None,
        "next_hint": old["next_hint"],
        "lineage": "format 1",
        "save_tokens": np.zeros(0, np.int64),
        "save_count": 0,
    }
    job.fields = {"state": Record("pipeline.job_state", state)}


def create_history(history: Record) -> Record:
    """Return a history record for one of format 1."""
    fields = dict(history.fields)
    return Record("pipeline.history", {"row_numbers": fields.pop("numbers")} | fields)


def _create_row_index(old_index: Record) -> Record:
    keys = {
        "first_row": "first",
        "inputs": "inputs",
        "targets": "outcomes",
        "column_digests": "sums",
    }
    segments = [
        Record("pipeline.schema_segment", {new: segment.fields[old] for new, old in keys.items()})
        for segment in old_index.fields["eras"]
    ]
    keys = {"keys": "keys", "inputs": "inputs", "targets": "outcomes", "last_time": "latest"}
    keys |= {"has_distinct_keys": "distinct", "is_complete": "complete"}
    fields = {new: old_index.fields[old] for new, old in keys.items()}
    return Record("pipeline.row_index", fields | {"segments": segments})


def _to_tuples(value: object) -> object:
    return tuple(map(_to_tuples, value)) if isinstance(value, list | tuple) else value
