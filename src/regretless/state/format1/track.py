"""Format 1 migrations of the `track` job and its models."""

import numpy as np

from regretless.state.format1.migration import ClassMigration
from regretless.state.format1.pipeline import (
    convert_job,
    create_config,
    create_history,
    create_outlier_rule,
)
from regretless.state.records import Record

_RESIDUAL_FEATURE_COUNT = 4
_NO_OUTLIER_DISTANCE = 1e300


def _convert_tracker(record: Record) -> None:
    """Group the attributes into parts, add the new parts, and add two ticket columns."""
    old, dim = record.fields, record.fields["dim"]
    count = _RESIDUAL_FEATURE_COUNT
    residuals: dict[str, object] = {
        "innovations": np.zeros((2, dim)),
        "gram": np.zeros((count, count)),
    }
    residuals |= {"moments": np.zeros(count), "coefficients": np.zeros(count)}
    keys = {"filters": "filters", "extrapolation_limits": "horizons", "filter_mixer": "motion"}
    keys |= {"extrapolation_mixer": "reach", "time": "time", "observed_duration": "watched"}
    keys |= {"anchor": "anchor", "is_started": "started", "filter_error_sums": "totals"}
    motion = {new: old.pop(name) for new, name in keys.items()}
    motion["is_adaptive"] = len(motion["extrapolation_limits"]) > 1
    motion["residuals"] = Record(
        "track.residual_regression", residuals | {"error_statistics": np.zeros(2)}
    )
    hint_mixer = {"last_error": old.pop("bias"), "mixer": old.pop("advice")}
    horizon = {"horizon": 0.0, "times": np.zeros(1), "gains": np.zeros(1)}
    horizon |= {"snapshots": np.zeros((1, 4, dim)), "snapshot_count": np.zeros(1, np.int64)}
    old["motion"] = Record("track.motion_model", motion)
    old["hint_mixer"] = Record("track.hint_mixer", hint_mixer)
    old["horizon"] = Record("track.horizon_forecaster", horizon | {"regression_sums": np.zeros(2)})
    old["outlier_rule"] = create_outlier_rule(old.pop("hint_reach"), 2)
    old["outlier_offset"], old["outlier_run_lengths"] = np.zeros(dim), np.zeros(2)
    positions, values = [old["ticket_size"]] * 2, [_NO_OUTLIER_DISTANCE, 0.0]
    old["ticket_size"] += 2
    round_state = old["_round_state"].fields if old.get("_round_state") else {}
    for queue in filter(None, map(round_state.get, ("scheduled_rounds", "deferred_rounds"))):
        queue.fields["tickets"] = np.insert(queue.fields["tickets"], positions, values, axis=1)


def _convert_job(job: Record) -> None:
    old, tracker, clock = job.fields, job.fields["tracker"], job.fields["clock"]
    tracker.type_id = "track.measurement_tracker"
    tracker.fields |= {"log_accuracy": np.zeros(1), "accuracy_count": np.zeros(1)}
    series = []
    if old["rows"]:
        fields = {"tracker": tracker, "last_time": clock.fields["latest"], "excluded_count": 0}
        series = [Record("track.series", fields)]
        clock.fields = {name: clock.fields[name] for name in ("kind", "origin")}
    path = create_history(old["paths"])
    path.fields["names"] = list(map(str, range(len(path.fields["names"]))))
    model = {"series": series, "clock": clock if series else None, "path": path}
    config = create_config("track.config", old["options"])
    convert_job(job, config, Record("track.model", model | {"has_hints": old["hinted"]}))


MIGRATIONS = {
    "learners.filters.Filters": ClassMigration(
        "track.kalman_bank",
        renames={
            "dampings": "damping_times",
            "noises": "process_noises",
            "relative": "is_damping_relative",
            "usual_spreads": "typical_variances",
            "steps": "step_count",
            "matrix": "dynamics",
        }
        | dict.fromkeys(["moves", "spreads", "powers"]),
    ),
    "learners.tracker.Panel": ClassMigration(
        "track.candidate_mixer",
        renames={
            "latest": "expected_losses",
            "scale": "mean_squared_error",
            "recent": "recent_squared_error",
            "rounds": "round_count",
            "errors": None,
        },
    ),
    "learners.tracker.Tracker": ClassMigration(
        "track.tracker",
        "game.learner.Learner",
        {"last": "last_point", "pace": "last_velocity"}
        | dict.fromkeys(["trusts", "filtered", "own", "probe", "scored", "seen", "foreseen"]),
        _convert_tracker,
    ),
    "tasks.tracking.job.Track": ClassMigration("track.job", convert=_convert_job),
    "tasks.tracking.job._Expected": ClassMigration("track.position_hints", "hints.base.Given"),
    "tasks.tracking.timing.Clock": ClassMigration("track.clock"),
}
