"""Parts that hold one row of data for each round."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from regretless.arrays import Array, to_float_array
from regretless.errors import InputError
from regretless.jit import Part
from regretless.state import register
from regretless.state.fields import Floats

type RowSelector = int | np.integer | slice | Array
# Attributes by name: arrays, or nested `Rows`.
type Columns = dict[str, Any]


@register("losses.rows")
class Rows(Part):
    """A part whose array attributes have the round as their first axis.

    List any others in `shared_fields`. Indexing and joining then work for every subclass.
    """

    shared_fields: tuple[str, ...] = ()

    def get_row(self, t: int) -> object:
        """Return the context of round t, if these rows are contexts. Runs compiled."""
        raise NotImplementedError

    def columns(self) -> Columns:
        """Return the attributes that have a row for each round."""
        return {
            name: value
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray | Rows) and name not in self.shared_fields
        }

    def has_row_count(self, count: int) -> bool:
        """Return whether every column, including those of nested parts, has `count` rows."""
        return all(
            column.has_row_count(count) if isinstance(column, Rows) else len(column) == count
            for column in self.columns().values()
        )

    def with_columns(self, columns: Columns) -> Self:
        """Return a shallow copy in which `columns` replace the attributes of those names."""
        result = object.__new__(type(self))
        vars(result).update(vars(self), **columns)
        return result

    def join(self, *others: Self) -> Self:
        """Return these rounds followed by those of `others`, which may differ only in data."""
        settings = {name: x for name, x in vars(self).items() if isinstance(x, int | float)}
        for other in others:
            if type(other) is not type(self) or any(
                vars(other)[name] != value for name, value in settings.items()
            ):
                raise InputError(f"{self!r} and {other!r} differ in type or in their settings.")
        columns = self.columns()
        for name, first in columns.items():
            rest = [getattr(other, name) for other in others]
            is_nested = isinstance(first, Rows)
            columns[name] = first.join(*rest) if is_nested else np.concatenate([first, *rest])
        return self.with_columns(columns)

    def __len__(self) -> int:
        return len(next(iter(self.columns().values())))

    def __iter__(self) -> Iterator[Self]:
        return (self[t] for t in range(len(self)))

    def __getitem__(self, rounds: RowSelector) -> Self:
        """Return a view of one round or a slice, or a copy of the rounds in an index array."""
        columns = self.columns()
        if isinstance(rounds, int | np.integer):
            t = range(len(next(iter(columns.values()))))[rounds]
            rounds = slice(t, t + 1)
        elif isinstance(rounds, slice) and rounds.step not in (None, 1):
            rounds = np.arange(len(self))[rounds]
        return self.with_columns({name: column[rounds] for name, column in columns.items()})


@register("losses.contexts", values=Floats(None, None))
class Contexts(Rows):
    """The side information for each decision, as one vector per round."""

    def __init__(self, values: object) -> None:
        self.values = check_matrix(values, "The contexts")

    def get_row(self, t: int) -> Array:
        return self.values[t]


def check_matrix(values: object, name: str) -> Array:
    """Return `values` as an array of shape (rounds, dim). A vector is one round."""
    array = to_float_array(values, name)
    if array.ndim > 2:
        raise InputError(f"{name} must have shape (rounds, dim), not {array.shape}.")
    return array if array.ndim == 2 else array[None]
