"""Group the rows of a long table into forecast tasks, each with one row per model and level."""

from collections.abc import Collection, Iterable
from itertools import compress, islice

import numpy as np

from regretless.arrays import Array
from regretless.jobs.blend.config import HORIZON_NAMES, ORIGIN_NAMES, BlendConfig
from regretless.pipeline.row_keys import TIME_NAMES, combine_codes, count_distinct
from regretless.tables import Table

#: Columns with these names identify a series even if they have one value.
ID_NAMES = ("location", "unique_id")
#: Columns with these names locate a forecast in time.
TIMING_NAMES = (*TIME_NAMES, *ORIGIN_NAMES, *HORIZON_NAMES)
HUB_TARGET = "target"


class SelectedRows:
    """Some rows of a table, held in memory, with the codes of each column computed once."""

    def __init__(self, table: Table, is_selected: Array) -> None:
        self.table, self.indices, self.cells = table, np.flatnonzero(is_selected), table.read()
        self._codes: dict[str, tuple[Array, Array]] = {}
        if len(self.indices) < len(table):
            self.cells = self.cells.take(self.indices)

    def get_codes(self, name: str) -> tuple[Array, Array]:
        """Return a code for each row, and the distinct texts."""
        if name not in self._codes:
            self._codes[name] = self.cells.factorize(name)
        return self._codes[name]

    def group_by(self, columns: list[str]) -> Array:
        """Return a dense code for each distinct combination of these columns."""
        groups = np.zeros(len(self.indices), np.int64)
        for name in columns:
            groups = combine_codes(groups, self.get_codes(name)[0])
        return groups

    def describe_rows(self, rows: tuple[int, int]) -> str:
        return " and ".join(self.cells.describe_row(row) for row in rows)


def is_function_of(codes: Array, groups: Array) -> bool:
    """Return whether the rows of each group have one code."""
    last_codes = np.zeros(groups.max(initial=0) + 1, codes.dtype)
    last_codes[groups] = codes
    return bool((last_codes[groups] == codes).all())


def find_integer_columns(table: Table, names: Iterable[str]) -> list[str]:
    """Return the numeric columns among `names` that have no fraction in the first rows."""
    numeric = [name for name in names if table.kinds[name] == "number"]
    for chunk in islice(table.chunks(1000), bool(numeric)):
        for rows in (chunk[:2], chunk):  # Two rows eliminate most columns cheaply.
            numeric = list(compress(numeric, ~rows.has_fractions(numeric)))
    return numeric


def is_named_key(name: str, config: BlendConfig) -> bool:
    """Return whether an option or a conventional name makes a column part of the task."""
    options = (*config.id, config.time or "", config.origin or "")
    return name.casefold() in (*map(str.casefold, options), *ID_NAMES, *TIMING_NAMES, HUB_TARGET)


def find_key_candidates(
    table: Table, config: BlendConfig, excluded: Collection[str | None]
) -> list[str]:
    """Return the columns that can describe a task: text, dates, integers and named keys."""
    dropped = {name.casefold() for name in (*config.drop, "row")}
    usable = [n for n in table.columns if n not in excluded and n.casefold() not in dropped]
    integers = set(find_integer_columns(table, usable))
    return [
        name
        for name in usable
        if table.kinds[name] != "empty"
        and (table.kinds[name] != "number" or name in integers or is_named_key(name, config))
    ]


def group_tasks(
    rows: SelectedRows, candidates: list[str], required: list[str], models: Array, levels: Array
) -> tuple[Array, list[str]]:
    """Return each row's task, and the candidates that are constant within each task.

    Tasks are defined by the `required` columns, and by the other candidates that are needed to
    make (task, model, level) unique. A run id or a comment therefore does not split a task.
    """
    optional = [name for name in candidates if name not in required]
    if models.any():
        optional = [n for n in optional if not is_function_of(models, rows.get_codes(n)[0])]
    tasks = rows.group_by(required)
    if optional:
        cells = combine_codes(combine_codes(tasks, models), levels)
        cell_count = count_distinct(combine_codes(cells, rows.group_by(optional)))
        for name in sorted(optional, key=lambda name: -len(rows.get_codes(name)[1])):
            others = [other for other in optional if other != name]
            if count_distinct(combine_codes(cells, rows.group_by(others))) == cell_count:
                optional = others
        tasks = combine_codes(tasks, rows.group_by(optional))
    return tasks, [
        name
        for name in candidates
        if name in required or is_function_of(rows.get_codes(name)[0], tasks)
    ]


def find_series_columns(table: Table, columns: list[str], config: BlendConfig) -> list[str]:
    """Return the task columns of a pivoted table that tell tasks of equal times apart."""
    timing_names = (*TIMING_NAMES, (config.time or "").casefold(), (config.origin or "").casefold())
    times = [n for n in columns if table.kinds[n] == "date" or n.casefold() in timing_names]
    rows = SelectedRows(table, np.ones(len(table), bool))
    ids: list[str] = []
    groups = rows.group_by(times)
    for name in sorted(columns, key=lambda n: (n not in ID_NAMES, -len(rows.get_codes(n)[1]))):
        refined = combine_codes(groups, rows.get_codes(name)[0])
        if refined.max() > groups.max() or (name in ID_NAMES and not ids):
            ids.append(name)
            groups = refined
    return sorted(ids, key=lambda name: (name not in ID_NAMES, columns.index(name)))
