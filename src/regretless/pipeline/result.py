"""What one call of a job returns."""

import math
import os
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from regretless.errors import InputError
from regretless.pipeline.batches import Columns, Summary
from regretless.pipeline.statistics import History
from regretless.reports.charts import Chart
from regretless.reports.formatting import Section, create_sections
from regretless.tables import to_frame

# Figures with an entry for every series, which the text and the report leave out.
_JSON_ONLY_FIGURES = ("series",)
_MAX_REGRET_CURVES = 8

#: A JSON value whose type depends on the name. Subclasses declare the types of their figures.
type Figure = Any


@dataclass
class CallDetails:
    """What one call read and wrote. The attributes of `JobResult` describe most of these."""

    source_name: str
    notes: list[str]
    roles: dict[str, list[str]] = field(default_factory=dict)
    new_rows: int = 0
    late_rows: int = 0
    revised_rows: int = 0
    source: object = None
    output_parts: list[Columns] = field(default_factory=list)
    zones: dict[str, Any] = field(default_factory=dict)


class JobResult[J]:
    """Figures for all rows so far, and the decisions for the rows that were new in this call.

    Each figure is an attribute and an item: `result.rounds`, `result["rounds"]`. Costly ones are
    computed on first use.

    Attributes:
        job: The job, ready for more rows.
        new_rows: How many rows were new.
        late_rows: How many earlier rows had their targets arrive.
        revised_rows: How many targets differed from those learned earlier.
        roles: Which columns were used as what.
        notes: What was skipped or assumed.
    """

    rounds: int

    def __init__(self, job: J, job_name: str, summary: Summary, details: CallDetails) -> None:
        self.job, self.roles, self.notes = job, details.roles, details.notes
        self.new_rows, self.late_rows = details.new_rows, details.late_rows
        self.revised_rows = details.revised_rows
        self.title = f"{job_name}: {os.path.basename(details.source_name.rstrip('/'))}"
        self._summary, self._details, self._figures = summary, details, dict(summary.figures)

    def __getitem__(self, name: str) -> Figure:
        self._figures[name] = to_json_value(self._figures[name])
        return self._figures[name]

    def __getattr__(self, name: str) -> Figure:
        if name not in vars(self).get("_figures", ()):
            raise AttributeError(f"This result has no figure {name!r}.")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._figures]

    @property
    def figures(self) -> dict[str, Any]:
        """Every figure, in JSON's types. One that is not defined is None."""
        return {name: self[name] for name in self._figures}

    @cached_property
    def baselines(self) -> dict[str, dict[str, Any]]:
        """The figures of the job and of each baseline, over the same rows."""
        return cast("dict[str, dict[str, Any]]", to_json_value(self._summary.baselines))

    @cached_property
    def hints(self) -> str:
        """The effect of the hints, in a sentence."""
        return str(to_json_value(self._summary.hints))

    @cached_property
    def columns(self) -> Columns:
        """The new rows' keys and decisions as arrays, as in the output file."""
        if not (parts := self._details.output_parts):
            raise InputError("The output rows were not kept. Run with keep=True.")
        if len(parts) == 1:
            return parts[0]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    @cached_property
    def table(self) -> Any:  # noqa: ANN401 (pandas, Polars or Arrow)
        """`columns` as a dataframe, of the input's library if the input was one."""
        keys = [self.roles.get(role) for role in ("id", "origin")]
        label = None if any(keys) else next(iter(self.columns))
        return to_frame(self.columns, self._details.source, label, zones=self._details.zones)

    def to_dict(self) -> dict[str, Any]:
        """Return all that `--json` prints."""
        extras: dict[str, object] = {"baselines": self.baselines}
        extras |= {"hints": self.hints} if self.hints else {}
        extras |= {"new_rows": self.new_rows, "late_rows": self.late_rows}
        extras |= {"revised_rows": self.revised_rows, "columns": self.roles, "notes": self.notes}
        return self.figures | {k: value for k, value in extras.items() if k not in self._figures}

    def get_sections(self, max_entries: int) -> list[Section]:
        """Return the figures as tables of text, with lists cut to `max_entries`."""
        figures = {name: self[name] for name in self._figures if name not in _JSON_ONLY_FIGURES}
        formats = self._summary.formats
        return create_sections(figures, self.baselines, self.roles, max_entries, formats)

    def get_charts(self) -> list[Chart]:
        """Return the report's charts."""
        charts = self._summary.charts or []
        return [*self._summary.extra_charts, *(charts() if callable(charts) else charts)]

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from regretless.reports.page import write_page

        sections = self.get_sections(1000)
        write_page(path, self.title, sections, self.get_charts(), self.hints, self.notes)

    def __getstate__(self) -> dict[str, object]:
        # Lazy values are closures, which cannot be pickled, so they are computed now.
        values = {"figures": self.figures, "baselines": self.baselines, "hints": self.hints}
        summary = replace(self._summary, charts=self.get_charts(), extra_charts=[], **values)  # type: ignore[arg-type]
        return vars(self) | {"_summary": summary}

    def __repr__(self) -> str:
        parts = [self.title, *map(str, self.get_sections(8)), self.hints, *self.notes]
        return "\n\n".join(filter(None, parts))


def create_regret_charts(score_history: History) -> list[Chart]:
    """Chart the job's cumulative loss minus that of each of the best baselines."""
    if len(score_history.names) < 2:
        return []
    (_, own), *baselines = score_history.get_series().items()
    best = sorted(baselines, key=lambda pair: pair[1][-1])[:_MAX_REGRET_CURVES]
    regrets = {name: own - losses for name, losses in best}
    caption = "Cumulative loss minus each baseline's. Below zero is better than the baseline."
    return [Chart("Regret", score_history.axis, regrets, "regret", caption)]


def create_weight_charts(weight_history: History) -> list[Chart]:
    """Chart the weights over time."""
    if not (series := copy(weight_history).get_series()):
        return []
    return [Chart("Weights over time", weight_history.axis, series, "weight", kind="shares")]


def to_json_value(value: object) -> object:
    """Compute lazy values and convert to JSON's types. NaN and infinities become None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if callable(value):
        return to_json_value(value())
    if isinstance(value, np.ndarray | np.generic):
        return to_json_value((value.astype(str) if value.dtype.kind == "M" else value).tolist())
    if isinstance(value, Mapping):
        return {str(name): to_json_value(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    return value
