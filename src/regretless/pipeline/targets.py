"""A target given as values beside an in-memory table. A pandas Series is paired by label."""

import sys
from collections.abc import Mapping
from os import PathLike
from types import ModuleType
from typing import Any

import numpy as np

from regretless.errors import InputError
from regretless.tables import TableWithTarget, join_series_dict

type PandasIndex = Any  # pandas is not a dependency.


def attach_target(
    data: object, target: object, name: str | None = None
) -> tuple[object, str | None]:
    """Return the input with its target column, and that column's name.

    Args:
        data: The input.
        target: A column's name, the column's values, or None.
        name: The name for values; by default their own, or `target`.
    """
    if target is None or isinstance(target, str):
        return data, target
    if isinstance(target, int | np.integer):
        raise InputError(f"The target must be a column's name or its values, not {target}.")
    if isinstance(data, str | PathLike):
        raise InputError("For a file, give the name of the target column, not its values.")
    own_name = getattr(target, "name", None)
    name = name or (own_name if isinstance(own_name, str) and own_name else "target")
    return TableWithTarget(data, name, _align_target(target, data)), name


def _align_target(target: object, data: object) -> object:
    """Put a target in the order of the table's rows, if both have labels."""
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(target, pandas.Series)):
        return target
    index, labels = target.index, _get_row_labels(join_series_dict(data), target.index, pandas)
    if labels is None or index.equals(labels):
        return target
    # pandas numbers rows without labels from 0.
    is_default = any(item.equals(pandas.RangeIndex(len(item))) for item in (index, labels))
    if is_default and not all(item.dtype.kind in "iuf" for item in (index, labels)):
        return target
    if not (index.is_unique and labels.is_unique):
        cause = "some labels repeat"
    elif (rows := index.get_indexer(labels)).min(initial=0) < 0:
        cause = f"the target lacks {labels[rows.argmin()]}"
    elif len(index) > len(labels):
        cause = f"the table lacks {index.delete(rows)[0]}"
    else:
        return target.iloc[rows]
    raise InputError(
        f"The target's index differs from the table's row labels, and {cause}. Give both the "
        "same labels, or pass target.to_numpy() to pair the rows by position."
    )


def _get_row_labels(data: object, index: PandasIndex, pandas: ModuleType) -> PandasIndex | None:
    """Return the table's counterpart of the target's index, which may be one of its columns."""
    columns = data if isinstance(data, Mapping) else getattr(data, "columns", ())
    if index.name is not None and index.name in columns:
        return pandas.Index(pandas.Series(data[index.name]))  # type: ignore[index]
    if not isinstance(data, pandas.DataFrame | pandas.Series):
        return None
    if index.dtype.kind == "M" and data.index.dtype.kind in "iu" and data.ndim == 2:
        dates = (pandas.Index(column) for _, column in data.items() if column.dtype.kind == "M")
        return next(dates, data.index)
    return data.index
