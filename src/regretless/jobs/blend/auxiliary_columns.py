"""Find the numeric columns of a wide table that are not forecasts."""

import re

import numpy as np

from regretless.jobs.blend.config import HORIZON_NAMES
from regretless.jobs.blend.forecast_tasks import SelectedRows, find_integer_columns, is_function_of
from regretless.pipeline import RowKeys
from regretless.pipeline.row_keys import combine_codes, read_times
from regretless.tables import Table

_INDEX_NAMES = (*HORIZON_NAMES, "step", "fold", "window", "split")
_BOUND_NAME = re.compile(r"(.+)[-_. ](?:(lower|lo)|upper|hi)", re.IGNORECASE)
# Over fewer origins, a naive forecast may be constant within each series.
_MIN_ORIGIN_COUNT = 4


def find_auxiliary_columns(table: Table, keys: RowKeys, columns: list[str]) -> list[str]:
    """Return those of `columns` that are bounds of another one, or that number the keys."""
    bounds = [name for name in columns if _is_bound(table, name, columns)]
    integers = find_integer_columns(table, columns)
    if not (integers and keys.time and keys.origin in table.columns):
        return bounds + [name for name in integers if name.casefold() in HORIZON_NAMES]
    times, origins = read_times(table, keys.time), read_times(table, str(keys.origin))
    horizon_ranks, origin_ranks = (
        np.unique(values, return_inverse=True)[1] for values in (times - origins, origins)
    )
    rows = SelectedRows(table, np.ones(len(table), bool))
    series = rows.group_by(keys.ids)

    def is_index(name: str) -> bool:
        values = rows.cells.numbers([name])[:, 0]
        if name.casefold() in _INDEX_NAMES:
            return is_function_of(values, combine_codes(horizon_ranks, origin_ranks))
        if not values.min() < values.max():
            return False
        if origin_ranks.max() + 1 >= _MIN_ORIGIN_COUNT and is_function_of(values, series):
            return True
        rank_arrays = horizon_ranks, origin_ranks
        return any((values == ranks + first).all() for ranks in rank_arrays for first in (0, 1))

    return bounds + list(filter(is_index, integers))


def _is_bound(table: Table, name: str, columns: list[str]) -> bool:
    """Return whether a column such as `yhat_lower` is on its side of `yhat` in every row."""
    if not (match := _BOUND_NAME.fullmatch(name)) or match[1] not in columns:
        return False
    bounds, centres = table.read().numbers([name, match[1]]).T
    return not (bounds > centres if match[2] else bounds < centres).any()
