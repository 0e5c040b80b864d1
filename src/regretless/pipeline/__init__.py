"""What the table jobs share: configs, row matching, series, timing, outputs and saved state.

A job supplies a `Config`, a stateless `Task` and a model. `runner.Pipeline` takes a table through
them, and `single_rows.SingleRowJob` one row at a time.
"""

from regretless.pipeline.batches import (
    BatchOutput,
    ColumnRoles,
    Columns,
    PointOutput,
    Rounds,
    RowBatch,
    RowKeys,
    Summary,
)
from regretless.pipeline.config import Config, IntervalConfig, SeriesConfig, option, register_config
from regretless.pipeline.functions import derive_signature, run_job
from regretless.pipeline.job import Job
from regretless.pipeline.result import JobResult
from regretless.pipeline.row_buffer import RowBuffer
from regretless.pipeline.task import Task, TaskContext
from regretless.pipeline.timing import Timing

__all__ = [
    "BatchOutput",
    "ColumnRoles",
    "Columns",
    "Config",
    "IntervalConfig",
    "Job",
    "JobResult",
    "PointOutput",
    "Rounds",
    "RowBatch",
    "RowBuffer",
    "RowKeys",
    "SeriesConfig",
    "Summary",
    "Task",
    "TaskContext",
    "Timing",
    "derive_signature",
    "option",
    "register_config",
    "run_job",
]
