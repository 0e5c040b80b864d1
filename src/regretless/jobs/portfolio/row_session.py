"""The fast path of `Portfolio.predict` and `Portfolio.update`, for complete rows of prices.

A copy of the first method's learner trades each row at once, to supply the next weights. The rows
are logged, and the job's own model trades them later as one batch, through the table's code.
"""

import struct
from typing import Any, TypeGuard

import numpy as np

from regretless.arrays import Array
from regretless.hints.base import Given
from regretless.jobs.portfolio.model import PortfolioContext
from regretless.jobs.portfolio.moves import MAX_UNCHECKED_MOVE
from regretless.jobs.portfolio.session_hints import SessionHints, can_copy_hints
from regretless.jobs.portfolio.single_row import find_date_key, read_time
from regretless.losses import LogWealth
from regretless.losses.rows import Contexts
from regretless.pipeline import Rounds, RowBuffer
from regretless.pipeline.row_buffer import get_named_cells
from regretless.state import clone

# A session logs at most this many rows, and about this many numbers.
_MAX_ROWS, _MAX_CELLS = 2048, 1 << 18


def can_open_session(context: PortfolioContext) -> bool:
    """Return whether the next weights depend only on the next rows' relatives and hints."""
    config, model = context.config, context.model
    assets = [name for name in model.column_names if name != config.benchmark]
    return (
        can_copy_hints(context)
        and config.rebalance == 1
        and not (model.adds_cash and config.risk_free)
        and model.archive.round_count > 0
        and model.listed_assets == model.output_assets == assets
        and not model.quotes.rows_since_last.any()
        and find_date_key(model.quotes.names, context.state.schema.label) is None
    )


class PriceSession(RowBuffer):
    """Its inputs are a row's values, its time and any hint. Its targets are the assets' relatives.

    Attributes:
        first_row: The number of the job's rows before the logged ones.
        is_decided: Whether `weights` are those for the hint in `hint_values`.
    """

    def __init__(self, context: PortfolioContext) -> None:
        config, model = context.config, context.model
        learner = clone(model.backtests[0].learner)
        assert learner
        self.learner = learner
        self.names, self.assets = model.quotes.names, model.listed_assets
        self.time_index, self.takes_hints = (
            len(self.names),
            bool(model.hints.names) and not config.hint,
        )
        super().__init__(learner, self.time_index * (1 + self.takes_hints) + 1, learner.dim, 0)
        self.remaining_rows = max(min(_MAX_ROWS, _MAX_CELLS // self.input_count), 1)
        learner.strategy.reserve(self.remaining_rows)
        self.first_row, self.last_time = context.state.row_count, model.calendar.last_time
        self.values, _, self.hint_values = np.split(
            self.inputs, [self.time_index, self.time_index + 1]
        )
        self.last_prices = model.quotes.last_prices.copy()
        self.pack_row = struct.Struct(f"{self.time_index + 1}d").pack_into
        self.pack_hint = struct.Struct(f"{self.time_index}d").pack_into
        self.convert_to_relatives = model.quotes.convert_to_relatives
        is_asset = np.array([name != config.benchmark for name in self.names])
        self.asset_columns = slice(None) if is_asset.all() else is_asset
        # Any added cash follows the quoted assets, and keeps the relative 1.
        self.targets[:] = 1.0
        self.quoted_relatives = self.targets[: is_asset.sum()]
        self.weights = self.ticket[: learner.dim]
        self.label, self.dropped = context.state.schema.label, set(map(str.casefold, config.drop))
        self.row_keys: set[Any] = set(self.names)
        self.date_key: str | None = None
        self.set_keys(self.names)
        self.hints = None
        if model.hints.names:
            self.hints = SessionHints(context, self.asset_columns, self.targets)
        self.bind_learner()
        self.is_decided = False

    def create_rounds(self, inputs: Array, targets: Array) -> Rounds:
        context_row, hinted = np.ones(1), np.zeros(targets.shape[1])
        if self.hints and self.learner.strategy.uses_hints:
            context_row, hinted = self.hints.context_row, self.hints.hinted_relatives
        return Rounds(
            self.learner, LogWealth(targets), Contexts(context_row), Given(LogWealth(hinted))
        )

    def try_predict(self, hint: object) -> bool:
        """Decide the next row, if `hint` is None or holds plain numbers. Return whether it did."""
        if self.takes_hints:
            self.is_decided = False
            if not self._try_load_hint(hint):
                return False
            assert self.hints
            self.hints.load_values(self.hint_values, self.last_prices)
        elif hint is not None:
            return False
        if not self.is_decided:
            if self.hints:
                self.hints.calibrate()
            self.decide()
            self.is_decided = True
        return True

    def decode_prediction(self) -> dict[str, float]:
        return dict(zip(self.assets, self.weights.tolist()))

    def try_update(self, row: object, hint: object) -> bool:
        """Trade and log `row`, if it has every price and no large move. Return whether it did.

        `hint` is that of the last `predict`, which may have been made before this session.
        """
        if not (self.is_decided or self.try_predict(hint)):
            return False
        if not self.remaining_rows or not self._try_load_row(row):
            return False
        relatives = self.convert_to_relatives(self.values, self.last_prices)
        # The comparisons are false for NaN, which is a missing value.
        if not relatives[relatives.argmin()] > 1 / MAX_UNCHECKED_MOVE:
            return False
        time = self.input_view[self.time_index]
        if relatives[relatives.argmax()] >= MAX_UNCHECKED_MOVE or time < self.last_time:
            return False
        self.quoted_relatives[:] = relatives[self.asset_columns]
        self.log += self.input_view
        self.last_prices[:] = self.values
        self.last_time = time if time == time else self.last_time
        self.remaining_rows -= 1
        if self.hints:
            self.learn()
            self.hints.observe_row()
            self.is_decided = False
        else:
            self.learn_and_decide()
        return True

    def drain_rows(self) -> tuple[Array, Array, Array]:
        """Empty the log, and return its rows' values, times and hints, which may have no column."""
        rows, self.log = np.frombuffer(self.log).reshape(-1, self.input_count), bytearray()
        self.first_row += len(rows)
        values, times, hints = np.hsplit(rows, [self.time_index, self.time_index + 1])
        return values.copy(), times[:, 0].copy(), hints

    def _try_load_hint(self, hint: object) -> bool:
        """Write `hint` into `hint_values`, if it is None or holds plain numbers."""
        if hint is None or self._is_plain_array(hint):
            self.hint_values[:] = np.nan if hint is None else hint
            return True
        try:
            values: Any = hint
            if type(hint) not in (list, tuple):
                cells: Any = hint if type(hint) is dict else get_named_cells(hint)
                if len(cells) < len(self.names) and set(map(type, cells)) <= {str}:
                    cells = dict.fromkeys(self.names, np.nan) | cells
                values = self.get_values(cells)
            self.pack_hint(self.input_view, 8 * (self.time_index + 1), *values)
        except KeyError, TypeError, struct.error, OverflowError:
            return False
        return True

    def _is_plain_array(self, row: object) -> TypeGuard[Array]:
        return (
            type(row) is np.ndarray and row.shape == self.values.shape and row.dtype.kind in "fiu"
        )

    def _try_load_row(self, row: object) -> bool:
        """Write `row` into `inputs`, if it holds one number for each of `names`."""
        if self._is_plain_array(row):
            self.values[:], self.input_view[self.time_index] = row, np.nan
            return True
        values: Any = row
        time = np.nan
        if type(row) not in (list, tuple):
            cells: Any = row if type(row) is dict else get_named_cells(row)
            if cells is None or not (cells.keys() == self.row_keys or self._try_set_keys(cells)):
                return False
            values = self.get_values(cells)
            if self.date_key:
                time = read_time(cells[self.date_key])
        try:
            self.pack_row(self.input_view, 0, *values, time)
        except struct.error, OverflowError:
            return False
        return True

    def _try_set_keys(self, cells: dict[Any, object]) -> bool:
        """Accept the keys of `cells`, if they are `names`, a date and dropped columns."""
        if not all(type(key) is str for key in cells):
            return False
        date_key = find_date_key(cells, self.label)
        kept_keys = {key for key in cells if key != date_key and key.casefold() not in self.dropped}
        if kept_keys != set(self.names):
            return False
        self.row_keys, self.date_key = set(cells), date_key
        return True
