"""Numeric input columns that appear and disappear between tables, and a numeric target."""

import math
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from regretless.arrays import Array, to_float_array
from regretless.engine.rounds import RoundError
from regretless.errors import InputError
from regretless.models.kalman import MAX_MAGNITUDE
from regretless.pipeline.row_buffer import get_named_cells
from regretless.state import Stateful, register
from regretless.state.fields import ListOf, Text
from regretless.tables import Chunk, Table, find_column, make_column_name


@register(
    "pipeline.input_columns",
    names=ListOf(Text()),
    observed=ListOf(Text()),
    excluded=ListOf(Text()),
    resolved_options=ListOf(Text()),
)
class InputColumns(Stateful):
    """The numeric columns that a model reads.

    Attributes:
        names: The columns in the model's order. One that disappears stays, with empty cells.
        observed: Those that have had a value.
        excluded: Columns that were once dates, ids or keys, and so are never inputs.
        resolved_options: The names given in options that some table has had.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.observed: list[str] = []
        self.excluded: list[str] = []
        self.resolved_options: list[str] = []

    def find_named(self, table: Table, names: Iterable[str]) -> list[str]:
        """Return the columns that an option names. One that was found before may be absent."""
        columns = []
        for name in names:
            try:
                columns.append(table.columns[find_column(name, table.columns)])
            except InputError:
                if name not in self.resolved_options:
                    raise
            self.resolved_options += [name] * (name not in self.resolved_options)
        return columns

    def find_candidates(self, table: Table, unusable: Collection[str]) -> list[str]:
        """Return the table's columns that are not keys, ids or in `unusable`."""
        known = set(self.names)
        ids = [name for name in table.ids if name not in known]
        self.excluded = list(dict.fromkeys([*self.excluded, *ids]))
        barred = {*unusable, *self.excluded}
        return [name for name in table.columns if name not in barred]

    def register_columns(self, names: Iterable[str], observed: Iterable[str]) -> Array | None:
        """Add the new ones of `names`. If there are any, return the order for `reindex`."""
        self.observed = list(dict.fromkeys([*self.observed, *observed]))
        old_count, self.names = len(self.names), list(dict.fromkeys([*self.names, *names]))
        if len(self.names) == old_count:
            return None
        return np.append(np.arange(old_count), np.full(len(self.names) - old_count, -1))

    def get_required_columns(self, table: Table, target: list[str], inputs: list[str]) -> list[str]:
        """Return `ColumnRoles.required`. Without features, an empty row asks for a forecast."""
        inputs = [name for name in inputs if name not in table.calendar]
        features = {*self.observed, *set(inputs).difference(self.names)}
        return [*target, *inputs] if features.difference(table.calendar) else []

    def read_matrix(self, chunk: Chunk, present: list[str]) -> Array:
        """Read the `present` columns in the model's order, with NaN for the others."""
        if len(present) == len(self.names):
            return chunk.numbers(self.names, finite=False)
        indices = {name: index for index, name in enumerate(self.names)}
        matrix = np.full((len(chunk), len(self.names)), np.nan)
        matrix[:, [indices[name] for name in present]] = chunk.numbers(present)
        return matrix

    def name_cells(
        self, row: object, unusable: Collection[str | None]
    ) -> tuple[dict[str, object], dict[str, object]]:
        """Return a single row's usable cells by name, and the row's own key for each name."""
        cells: Mapping[object, object] | None = get_named_cells(row)
        if cells is None:
            values = to_float_array(row, "A row without names", 1)
            if self.names and len(values) != len(self.names):
                raise InputError(f"The row has {len(values)} values, not {len(self.names)}.")
            cells = dict(zip(self.names or map(make_column_name, range(len(values))), values))
        barred, keys = {*unusable, *self.excluded}, {str(key): key for key in cells}
        return {name: cells[key] for name, key in keys.items() if name not in barred}, keys

    def validate_matrix(self, matrix: Array, first_round: int) -> None:
        """Raise a `RoundError` for the first input that is too large."""
        validate_magnitudes(matrix, [f"column {name!r}" for name in self.names], first_round)


def validate_magnitudes(matrix: Array, descriptions: list[str], first_round: int) -> None:
    """Raise a `RoundError` for the first entry of `matrix` that is too large to learn from."""
    if (is_large := (matrix > MAX_MAGNITUDE) | (matrix < -MAX_MAGNITUDE)).any():
        row, column = map(int, np.argwhere(is_large)[0])
        cause = describe_large_value(descriptions[column], matrix[row, column])
        raise RoundError(first_round + row, row, cause)


def describe_large_value(description: str, value: float) -> str:
    """Return why a value was refused."""
    if math.isinf(value):
        return f"{description} is infinite"
    return f"{description} is {value:g}, too large to learn from (the limit is {MAX_MAGNITUDE:g})"
