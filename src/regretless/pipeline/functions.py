"""The one-call form of a job, such as `rg.blend(data, ...)`, which the command line uses too."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import fields, replace
from inspect import Parameter, signature
from typing import Any

from regretless.errors import make_unknown_name_error
from regretless.files import write_atomically
from regretless.pipeline.config import Config
from regretless.pipeline.job import Job
from regretless.pipeline.result import JobResult
from regretless.pipeline.state_file import FilePath, add_save_token, lock_state_file
from regretless.pipeline.table_call import CALL_ARGUMENTS, TableCall
from regretless.state import Stateful, save
from regretless.tables import check_outputs


def run_job[C: Config, M: Stateful, R: JobResult[Any]](
    job_class: type[Job[C, M, R]],
    data: object,
    arguments: Mapping[str, Any],
    on_wait: Callable[[], None] | None = None,
) -> R:
    """Create or continue a job, and run it on `data`.

    Args:
        job_class: The job to run.
        data: Its input.
        arguments: Its options, where None takes the state's value or the default; the arguments
            of `Job.run`; and `state`, a file to create or continue under its lock.
        on_wait: Called if another process holds the lock.
    """
    option_names = [item.name for item in fields(job_class.task.config_class)]
    valid_names = [*option_names, "state", *CALL_ARGUMENTS]
    for name in arguments.keys() - valid_names:
        raise make_unknown_name_error("option", name, valid_names)
    call, options = TableCall.from_arguments(data, arguments)
    state_path: FilePath | None = options.pop("state", None)  # type: ignore[assignment]
    if state_path is None:
        call = replace(call, remember=arguments.get("remember"))
        return _create_job(job_class, call, options).execute(call, options)
    check_outputs([state_path, call.out, call.report], [data, call.hint, *options.values()])
    with lock_state_file(state_path, on_wait), ExitStack() as stack:
        exists = os.path.exists(state_path)
        job = job_class.load(state_path) if exists else _create_job(job_class, call, options)
        version = job.state.row_count, dict(job.state.scores.counts)

        def write_state() -> None:
            # The state is written before the output is replaced, and replaced after it. So a full
            # disk changes neither, and rows whose output failed are still new to the next call.
            if version != (job.state.row_count, job.state.scores.counts):
                add_save_token(job.state)
            save(job, stack.enter_context(write_atomically(state_path)))

        return job.execute(replace(call, appends_output=True), options, write_state)


def _create_job[J: Job[Any, Any, Any]](
    job_class: type[J], call: TableCall, options: Mapping[str, object]
) -> J:
    return job_class(**options, hint=job_class.get_hint_name(call.hint))


def derive_signature[F: Callable[..., object]](
    job_class: type[Job[Any, Any, Any]],
) -> Callable[[F], F]:
    """Give a job's function a keyword parameter for each option and each argument of `run`."""

    def set_signature(function: F) -> F:
        own = signature(function)
        parameters = {n: p for n, p in own.parameters.items() if p.kind != Parameter.VAR_KEYWORD}
        names = [*job_class.task.config_class.get_signature().parameters, "state"]
        for name in names:
            parameters.setdefault(name, Parameter(name, Parameter.KEYWORD_ONLY, default=None))
        shared = signature(Job.run).parameters
        for name in CALL_ARGUMENTS:
            parameters.setdefault(name, shared[name])
        function.__signature__ = own.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
        return function

    return set_signature
