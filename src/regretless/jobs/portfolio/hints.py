"""Return forecasts: the built-in ones, and tables of forecasts, scores or ranks."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError, StateError
from regretless.jit import call
from regretless.jobs.portfolio.config import HINT_UNITS, PortfolioConfig
from regretless.jobs.portfolio.quotes import MarketRows, Quotes
from regretless.models.portfolio.assets import reindex_assets
from regretless.models.portfolio.signals import SignalCalibrator
from regretless.models.portfolio.window import RelativeWindow
from regretless.models.resizing import extend_axis
from regretless.state import Stateful, register
from regretless.state.fields import Floats, Instance, ListOf, Nullable, Text
from regretless.vectors import copy

WINDOW_HINTS = ("previous", "moving-average", "mean-reversion")
BUILT_IN_HINTS = (*WINDOW_HINTS, "perfect", "random")
_UNIT_INFERENCE_ROWS = 5


@dataclass
class RoundHints:
    """The hints of consecutive rounds on the same assets.

    Attributes:
        relatives: The forecast relatives of the best source. A row of zeros is no hint.
        forecasts: The rows of `SignalCalibrator` output.
    """

    relatives: Array
    forecasts: Array


@register(
    "portfolio.hint_sources",
    names=ListOf(Text()),
    units=ListOf(Nullable(Text(HINT_UNITS)), "len(names)"),
    queue=Floats(None, "len(names)", None),
    calibrator=Nullable(Instance(SignalCalibrator)),
    window=Instance(RelativeWindow),
    invariants=("calibrator is None or len(calibrator.posteriors) == len(names)",),
)
class HintSources(Stateful):
    """The hint tables of a job, or its built-in hint.

    Attributes:
        units: Each table's entry of `HINT_UNITS`, or None until it has been inferred.
        queue: The tables' values for the rows to come, by row, source and price column.
        calibrator: None until the first round with a hint.
        window: The recent relatives, for the built-in hints.
    """

    def __init__(self, config: PortfolioConfig) -> None:
        self.names: list[str] = [config.hint] if config.hint else []
        self.units: list[str | None] = ["input"] * len(self.names)
        self.queue = np.zeros((0, len(self.names), 0))
        self.calibrator: SignalCalibrator | None = None
        self.window = RelativeWindow(int(config.get_setting("auto", "window")))

    def reindex_columns(self, order: Array) -> None:
        self.queue = reindex_assets(self.queue, order, np.nan)

    def reindex_assets(self, order: Array) -> None:
        self.window.reindex(order)
        if self.calibrator:
            self.calibrator.reindex(order)

    def register_sources(self, names: list[str]) -> list[int]:
        """Return each source's index: by name if all are known, and otherwise by position."""
        if not self.names:
            self.units = [None] * len(names)
            self.queue = np.zeros((0, len(names), self.queue.shape[2]))
        elif set(names) <= set(self.names):
            return [self.names.index(name) for name in names]
        elif len(names) != len(self.names):
            raise StateError(
                f"The state has the {len(self.names)} hint(s) {', '.join(self.names)}, and "
                f"{len(names)} were given. Give as many, in the same order."
            )
        self.names = names
        return list(range(len(names)))

    def enqueue(self, source: int, offsets: Array, values: Array) -> None:
        """Store `values` for the rows at `offsets` from the next one. An empty row is skipped."""
        is_stored = (offsets >= 0) & ~np.isnan(values).all(axis=1)
        self.queue = extend_axis(self.queue, 0, int(offsets[is_stored].max(initial=-1)) + 1, np.nan)
        self.queue[offsets[is_stored], source] = values[is_stored]

    def dequeue(self, config: PortfolioConfig, quotes: Quotes, market: MarketRows) -> Array | None:
        """Return the hints for `market`'s rows as relatives or scores, or None without a table."""
        if config.hint or not self.names:
            return None
        row_count = len(market.relatives)
        hints, self.queue = np.split(extend_axis(self.queue, 0, row_count, np.nan), [row_count])
        for source in range(len(self.names)):
            relatives = quotes.convert_to_relatives(hints[:, source], market.previous_prices)
            self.units[source] = self.units[source] or config.hint_units
            if self.units[source] is None:
                self.units[source] = _infer_units(
                    quotes.kind, hints[:, source], relatives, self.names[source]
                )
            if self.units[source] != "scores":
                hints[:, source] = relatives
        return hints

    def create_round_hints(
        self,
        config: PortfolioConfig,
        signals: Array | None,
        relatives: Array,
        period_ends: Array,
        first_round: int,
    ) -> RoundHints | None:
        """Calibrate the signals for the listed assets, or those of the built-in hint."""
        if config.hint:
            signals = self._compute_built_in(config, relatives, first_round)[:, None]
        if signals is None:
            return None
        if self.calibrator is None:
            self.calibrator = SignalCalibrator(len(self.names))
            self.calibrator.reindex(np.full(relatives.shape[1], -1))
        is_score = self.get_score_flags()
        return RoundHints(*self.calibrator.compute_hints(signals, is_score, relatives, period_ends))

    def get_score_flags(self) -> Array:
        """Return for each source whether it holds scores."""
        return np.array([units == "scores" for units in self.units])

    def _compute_built_in(
        self, config: PortfolioConfig, relatives: Array, first_round: int
    ) -> Array:
        if config.hint == "perfect":
            return relatives
        if config.hint == "random":
            # Uniform on [0, 2] as in the thesis, and a function of the round number only.
            bits = np.random.PCG64(config.seed).advance(first_round * relatives.shape[1])
            return 2 * np.random.Generator(bits).random(relatives.shape)
        forecasts = np.empty_like(relatives)
        call(
            _write_window_hints,
            self.window,
            WINDOW_HINTS.index(str(config.hint)),
            relatives,
            forecasts,
        )
        return forecasts


def write_window_hint(window: RelativeWindow, kind: int, out: Array) -> None:
    """Write the next row's hint. `kind` is its index in `WINDOW_HINTS`."""
    if kind == 0:
        copy(window.get_row(0), out)
    elif kind == 1:
        window.write_mean_relatives(out)
    else:
        window.write_mean_price_ratio(out)


def _write_window_hints(window: RelativeWindow, kind: int, relatives: Array, out: Array) -> None:
    for row in range(len(relatives)):
        write_window_hint(window, kind, out[row])
        window.append(relatives[row])


def _infer_units(kind: str, values: Array, relatives: Array, name: str) -> str | None:
    """Return "input" if the first hints imply plausible returns, and otherwise "scores"."""
    rows = np.flatnonzero(~np.isnan(relatives).all(axis=1))[:_UNIT_INFERENCE_ROWS]
    if not len(rows):
        return None
    is_present = ~np.isnan(relatives[rows])
    first_values, first_relatives = values[rows][is_present], relatives[rows][is_present]
    if kind == "relatives":
        return "input" if 0.5 < np.median(first_relatives) < 1.5 else "scores"
    move = np.median(np.abs(np.log(np.maximum(first_relatives, 1e-300))))
    if move < 0.25:
        return "input"
    are_ranks = (first_values % 1 == 0).all() and first_values.max() <= values.shape[1]
    if kind == "prices" and move < 0.6 and not are_ranks:
        raise InputError(
            f"{name} could hold price forecasts or scores. Say which with --hint-units input or "
            "--hint-units scores (hint_units=)."
        )
    return "scores"


def list_hint_tables(source: object) -> dict[str, object]:
    """Return each table of a `hint` argument, which is one table or a list of them, by name."""
    is_list = isinstance(source, list | tuple) and source and all(map(_is_table, source))
    tables = list(source) if is_list and isinstance(source, Iterable) else [source]
    paths = [os.fspath(item) if isinstance(item, str | os.PathLike) else "" for item in tables]
    for path in set(paths).intersection(BUILT_IN_HINTS):
        raise InputError(f"The built-in hint {path!r} cannot be combined with other hints.")
    names = [os.path.basename(path) for path in paths]
    if "" in names or len(set(names)) < len(names):
        names = [f"hint {index + 1}" for index in range(len(tables))] if is_list else ["hint"]
    return dict(zip(names, tables))


def _is_table(item: object) -> bool:
    if isinstance(item, Mapping):
        return all(np.ndim(column) == 1 for column in item.values())
    return isinstance(item, str | os.PathLike) or len(getattr(item, "shape", ())) == 2
