"""Describe a saved job."""

from typing import Any

import numpy as np

from regretless.pipeline.job import Job
from regretless.pipeline.result import to_json_value


def describe_job(job: Job[Any, Any, Any]) -> dict[str, Any]:
    """Return a job's settings, key columns, row counts and figures, in JSON's types."""
    state = job.state
    pending_count = 0
    if job.task.has_late_targets:
        pending_count = int(np.count_nonzero(state.row_index.targets == 0))
    description: dict[str, Any] = {
        "job": job.task.name,
        "rows": state.row_count,
        "pending_rows": pending_count,
        "series_count": len(state.series.ids) or 1,
        "settings": to_json_value(job.config.to_dict()),
        "key": state.schema.key,
    }
    return description | (job.results().figures if state.row_count else {})
