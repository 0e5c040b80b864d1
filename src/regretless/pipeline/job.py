"""The public face of a task: a job object with `run`, `predict`, `update` and `save`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

from regretless import state as state_files
from regretless.errors import InputError, StateError, make_unknown_name_error
from regretless.pipeline.batches import Columns, Summary
from regretless.pipeline.config import Config
from regretless.pipeline.job_state import JobState
from regretless.pipeline.result import (
    CallDetails,
    JobResult,
    create_regret_charts,
    create_weight_charts,
)
from regretless.pipeline.runner import Pipeline, RunOptions
from regretless.pipeline.single_rows import SingleRowJob
from regretless.pipeline.state_file import (
    FilePath,
    add_save_token,
    check_not_advanced,
    lock_state_file,
)
from regretless.pipeline.table_call import TableCall
from regretless.pipeline.table_input import open_input
from regretless.pipeline.task import TaskContext
from regretless.reports.page import check_report_path
from regretless.state import Stateful, clone, register
from regretless.state.fields import Instance
from regretless.tables import TableWriter, check_outputs


@register(
    "pipeline.job",
    state=Instance(JobState),
    invariants=(
        "type(state.config) is task.config_class",
        "isinstance(state.model, task.model_class)",
    ),
)
class Job[C: Config, M: Stateful, R: JobResult[Any]](SingleRowJob[C, M]):
    """Learns from tables row by row, and remembers which rows it has seen.

    A subclass sets `task` and `result_class`. Its constructor takes the config's fields.
    """

    result_class: ClassVar[type[Any]] = JobResult

    def __init__(self, *args: object, **options: object) -> None:
        config = self.task.config_class.from_arguments(self.bind_options(args, options))
        if config.hint is not None:
            if not isinstance(config.hint, str):
                raise InputError("Give a table of hints to run(data, hint=...), beside its rows.")
            if config.hint not in self.task.hint_names:
                raise make_unknown_name_error("built-in hint", config.hint, self.task.hint_names)
        self.state = JobState(config, self.task.create_model(config))

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "task"):
            cls.__signature__ = cls.task.config_class.get_signature()  # type: ignore[attr-defined]

    @classmethod
    def bind_options(
        cls, args: Sequence[object], options: Mapping[str, object]
    ) -> dict[str, object]:
        """Return the options by name, with positional arguments in the config's order."""
        names = [item.name for item in fields(cls.task.config_class) if not item.kw_only]
        if len(args) > len(names) or options.keys() & names[: len(args)]:
            raise TypeError(f"{cls.__name__} takes only {', '.join(names)} by position, once.")
        return dict(zip(names, args)) | dict(options)

    @classmethod
    def get_hint_name(cls, hint: object) -> str | None:
        """Return the name of the built-in hint that `hint` stands for, if any."""
        name = hint.replace("_", "-") if isinstance(hint, str) else None
        return name if name in cls.task.hint_names else None

    @property
    def config(self) -> C:
        """The job's options."""
        return self.state.config

    def run(
        self,
        data: object,
        *,
        hint: object = None,
        key: str | Sequence[str] | None = None,
        append: bool = False,
        out: FilePath | None = None,
        report: FilePath | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        sheet: str | None = None,
        keep: bool = True,
        remember: bool | None = True,
        progress: Callable[[int, int], None] | None = None,
        **options: object,
    ) -> R:
        """Learn the rows that are new, and the targets that have arrived since the last call.

        After an error the job is unchanged.

        Args:
            data: A path, a directory, a list of paths, a dataframe, a dict of columns or an array.
            hint: A table of forecasts of those rows, in any of the same forms.
            key: The columns that identify a row; by default its label, id and origin.
            append: All rows are new. Needed only where keys repeat or are absent.
            out: A CSV, TSV or Parquet file for the new rows' decisions. A job that continues
                adds them to an existing file; its first call replaces the file.
            report: Write an HTML page here.
            decimal: "." or ",", for files whose numbers could be read both ways.
            date_order: "dmy", "mdy" or "ymd", for files whose dates could be read two ways.
            sheet: The sheet to read, in a workbook that has several.
            keep: Whether the result keeps the new rows' decisions in memory.
            remember: Whether to record the rows, so that a later call recognises them. None
                records them only if they have keys.
            progress: Called with the number of rows done and the number in all.
            **options: Options of the job that apply to this call only, such as `revisions`.
        """
        reading = {"decimal": decimal, "date_order": date_order, "sheet": sheet}
        call = TableCall(data, hint, key, append, out, report, reading, keep, remember, progress)
        return self.execute(replace(call, appends_output=self.state.row_count > 0), options)

    def predict_table(self, data: object, **arguments: object) -> R:
        """Decide a table's rows without learning from them. The job is unchanged.

        The table needs no target column. `arguments` are those of `run`.
        """
        call, options = TableCall.from_arguments(data, arguments)
        job = clone(self, {id(self.state.row_index): self.state.row_index})
        job.state.pending.forecasts = {}
        result = job.execute(replace(call, is_predict_only=True), options)
        result.job = self
        return result

    def results(self) -> R:
        """Return the figures and baselines of all rows so far."""
        self.score_logged_rows()
        if not self.state.row_count:
            raise InputError("There are no results before the first row.")
        context = self.create_context()
        return self._create_result(context, CallDetails("all rows so far", context.notes))

    def save(self, path: FilePath) -> None:
        """Write the job to one file, atomically and under its lock. `rg.load` reads it back.

        Raises:
            StateError: If another run has saved a later version of this job to `path`.
        """
        with lock_state_file(path):
            if isinstance(saved := _load_if_possible(path), Job):
                check_not_advanced(self.state, saved.state, path)
            add_save_token(self.state)
            state_files.save(self, path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a state file that must hold a job of this class."""
        job = state_files.load(path)
        if not isinstance(job, cls):
            content = f"a {job.task.name} job" if isinstance(job, Job) else "a learner"
            expected = f"a {cls.task.name} job" if hasattr(cls, "task") else "a job"
            raise StateError(f"{os.fspath(path)} holds {content}, not {expected}.")
        return job

    def execute(
        self,
        call: TableCall,
        options: Mapping[str, object],
        before_commit: Callable[[], None] | None = None,
    ) -> R:
        """Run one call. `before_commit` runs last, but before the output file is replaced."""
        check_outputs([call.out, call.report], [call.data, call.hint, *options.values()])
        if call.report is not None:
            check_report_path(call.report)
        self.flush_rows()
        with self._transaction(), ExitStack() as stack:
            context = replace(self.create_context(), is_predict_only=call.is_predict_only)
            self._apply_options(context, options)
            hint = self._apply_hint(context, call.hint)
            schema = self.state.schema
            schema.reading_options |= {k: value for k, value in call.reading.items() if value}
            key = [call.key] if isinstance(call.key, str) else list(call.key or ())
            table = open_input(self.task, context, call.data, key)
            records_rows = bool(schema.key) if call.remember is None else call.remember
            run_options = RunOptions(hint, call.append, records_rows, call.progress)
            pipeline = Pipeline(self.task, context, table, run_options)
            details = CallDetails(table.name, context.notes, source=call.data)
            details.zones = getattr(table, "zones", {})
            sinks: list[Callable[[Columns], None]] = [details.output_parts.append] * call.keep
            if call.out is not None and not pipeline.new_count and os.path.exists(call.out):
                context.notes.append(f"There were no new rows, so {call.out} is unchanged.")
            elif call.out is not None:
                writer = TableWriter(call.out, append=call.appends_output, zones=details.zones)
                sinks.append(stack.enter_context(writer).write)
            pipeline.run(sinks)
            details.roles = pipeline.get_displayed_roles()
            details.new_rows, details.late_rows = pipeline.new_count, pipeline.late_count
            details.revised_rows = pipeline.revised_count
            context.notes[:0] = table.notes
            result = self._create_result(context, details)
            if call.report is not None:
                result.report(call.report)
            self.state.config = self.config.reset_per_call_options()
            if before_commit:
                before_commit()
        return result

    def _create_result(self, context: TaskContext[C, M], details: CallDetails) -> R:
        state = self.state
        summary: Summary = self.task.build_summary(context)
        if state.excluded_count is not None:
            summary.figures.setdefault("excluded", state.excluded_count)
        if state.excluded_count:
            context.notes.append(
                f"{state.excluded_count:,} value(s) were excluded as outliers. The column "
                "'excluded' of --out marks their rows."
            )
        if forecasts := state.pending.get_forecasts():
            summary.figures.setdefault("forecasts", forecasts)
        if summary.charts is None:
            charts = create_regret_charts(state.score_history)
            summary.charts = charts + create_weight_charts(state.weight_history)
        if state.intervals:
            summary.figures |= state.intervals.get_figures(state.series)
            summary.extra_charts = state.intervals.create_charts(state.series)
        context.notes[:] = dict.fromkeys(context.notes)
        return self.result_class(self, self.task.name, summary, details)

    def _apply_options(self, context: TaskContext[C, M], options: Mapping[str, object]) -> None:
        """Pass the options that differ from the state's to the task."""
        given = {name: value for name, value in options.items() if value is not None}
        if not given:
            return
        create_config = self.task.config_class.from_arguments
        # A changed option may be invalid beside the state's others. It is then parsed alone.
        try:
            requested = create_config(self.config.to_dict() | given)
        except InputError:
            requested = create_config(given)
        for name in given:
            value, description = getattr(requested, name), self.config.get_options().get(name)
            if (description and description.is_per_call) or value != getattr(self.config, name):
                self.task.update_option(context, name, value)

    def _apply_hint(self, context: TaskContext[C, M], hint: object) -> object:
        """Set a built-in hint in the config. Return a hint that is a table."""
        if name := self.get_hint_name(hint):
            if name != self.config.hint and self.state.row_count:
                self.task.update_option(context, "hint", name)
            elif name != self.config.hint:
                context.update_config(hint=name)
                context.model = self.state.model = self.task.create_model(self.config)
            return None
        is_word = isinstance(hint, str) and hint.replace("-", "").replace("_", "").isalpha()
        if is_word and not os.path.exists(str(hint)):
            raise make_unknown_name_error("file or built-in hint", str(hint), self.task.hint_names)
        if hint is not None and self.config.hint:
            description = hint if isinstance(hint, str | os.PathLike) else "with a table"
            self.task.update_option(context, "hint", description)
        return hint

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """Restore the state if the block raises. The row index is never written to."""
        snapshot = clone(self.state, {id(self.state.row_index): self.state.row_index})
        try:
            yield
        except BaseException:
            self.state = snapshot
            raise

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in self.config.to_dict().items())
        return f"{type(self).__name__}({', '.join(options)}) after {self.state.row_count:,} rows"


def _load_if_possible(path: FilePath) -> object:
    try:
        return state_files.load(path) if os.path.exists(path) else None
    except StateError:
        return None
