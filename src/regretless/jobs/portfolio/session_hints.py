"""The hints of a `PriceSession`, computed on copies of the job's calibrator and window."""

import numpy as np

from regretless.arrays import Array
from regretless.jit import bind
from regretless.jobs.portfolio.hints import WINDOW_HINTS, write_window_hint
from regretless.jobs.portfolio.model import PortfolioContext
from regretless.jobs.portfolio.rounds import add_cash_signals
from regretless.models.portfolio.signals import FORECAST_HEADER_SIZE, SignalCalibrator
from regretless.models.portfolio.window import RelativeWindow
from regretless.state import clone


def can_copy_hints(context: PortfolioContext) -> bool:
    """Return whether the next hints depend only on the next rows, and on the caller's hints."""
    hints = context.model.hints
    return not hints.names or (
        hints.calibrator is not None
        and context.config.hint in (None, *WINDOW_HINTS)
        and hints.units[0] is not None
        and not len(hints.queue)
    )


class SessionHints:
    """Converts one row's hint to the inputs of the learner.

    Args:
        context: That of a job that has had a hint.
        asset_columns: The price columns that are assets.
        relatives: The buffer from which `observe_row` reads the assets' relatives.

    Attributes:
        context_row, hinted_relatives: What `calibrate` writes: the learner's context and hint.
        calibrate: Computes them from the latest `load_values`, or from the built-in hint.
        observe_row: Learns from `relatives`, after `calibrate`.
    """

    def __init__(
        self, context: PortfolioContext, asset_columns: slice | Array, relatives: Array
    ) -> None:
        self.model, self.asset_columns = context.model, asset_columns
        hints, name = self.model.hints, context.config.hint
        calibrator, window = clone(hints.calibrator), clone(hints.window)
        self.is_score = hints.get_score_flags()
        self.signals = np.full((len(hints.names), len(relatives)), np.nan)
        self.first_signal = self.signals[0]
        self.context_row = np.ones(1 + FORECAST_HEADER_SIZE + len(relatives))
        self.hinted_relatives = np.zeros(len(relatives))
        kind = WINDOW_HINTS.index(name) if name else -1
        inputs = calibrator, window, kind, self.signals, self.is_score
        self.calibrate = bind(_calibrate, *inputs, self.context_row[1:], self.hinted_relatives)
        self.observe_row = bind(_observe_row, calibrator, window, relatives)

    def load_values(self, values: Array, last_prices: Array) -> None:
        """Set the first source's hint, which has a value or NaN for each price column."""
        if not self.is_score[0]:
            values = self.model.quotes.convert_to_relatives(values, last_prices)
        if not self.model.adds_cash:
            self.first_signal[:] = values[self.asset_columns]
            return
        values = add_cash_signals(
            self.model, np.tile(values, (1, len(self.signals), 1)), np.ones(1)
        )[0, 0]
        self.first_signal[:-1], self.first_signal[-1] = values[:-1][self.asset_columns], values[-1]


def _calibrate(
    calibrator: SignalCalibrator,
    window: RelativeWindow,
    kind: int,
    signals: Array,
    is_score: Array,
    forecast: Array,
    hinted_relatives: Array,
) -> None:
    if kind >= 0:
        write_window_hint(window, kind, signals[0])
    calibrator.write_hints(signals, is_score, forecast, hinted_relatives)


def _observe_row(calibrator: SignalCalibrator, window: RelativeWindow, relatives: Array) -> None:
    calibrator.observe_row(relatives, True)
    window.append(relatives)
