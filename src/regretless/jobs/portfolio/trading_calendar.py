"""The dates of the rows: rebalancing periods, interest, and the number of rows in a year."""

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.portfolio.config import PortfolioConfig
from regretless.pipeline.timing import DAY, UNIT_LENGTHS, Duration
from regretless.state import Stateful, register
from regretless.state.fields import Boolean, Real

DEFAULT_ROWS_PER_YEAR = 252.0


@register(
    "portfolio.calendar",
    first_time=Real(),
    last_time=Real(),
    shortest_step=Real(),
    has_weekends=Boolean(),
)
class TradingCalendar(Stateful):
    """Times are local, in microseconds since 1970, and NaN for a row without a date."""

    def __init__(self) -> None:
        self.first_time = self.last_time = np.nan
        self.shortest_step, self.has_weekends = np.inf, False

    @property
    def years(self) -> float:
        return (self.last_time - self.first_time) / UNIT_LENGTHS["y"]

    def advance(
        self, config: PortfolioConfig, times: Array, round_numbers: Array
    ) -> tuple[Array, Array]:
        """Record new rows. Return whether each ends a holding period, and its cash relative."""
        all_times = np.append(self.last_time, times)
        steps = np.diff(all_times)
        if isinstance(config.rebalance, str):
            period_ends = self._find_period_ends(Duration.parse(config.rebalance), all_times)
        else:
            period_ends = (round_numbers + 1) % config.rebalance == 0
        years = np.nan_to_num(steps / UNIT_LENGTHS["y"], nan=1 / DEFAULT_ROWS_PER_YEAR)
        if config.periods:
            years[:] = 1 / config.periods
        if len(dated := times[~np.isnan(times)]):
            self.first_time = float(np.fmin(self.first_time, dated[0]))
            self.last_time = float(dated[-1])
        return period_ends, (1 + config.risk_free) ** years

    def _find_period_ends(self, period: Duration, times: Array) -> Array:
        """Flag the rows after `times[0]` whose expected successor is in another period.

        The expected successor is one shortest step later, skipping weekends unless the data have
        them. If a holiday ends a period early, the next row is flagged, so no later date is used.
        """
        if np.isnan(times[1:]).any():
            raise InputError(
                f"--rebalance {period} needs a date in every row. Give a number of rows."
            )
        times = np.where(np.isnan(times), times[1], times)
        steps = np.diff(times)
        shortest = np.minimum.accumulate([self.shortest_step, *np.where(steps > 0, steps, np.inf)])
        has_weekends = self.has_weekends | np.logical_or.accumulate(_get_weekdays(times) >= 5)
        self.shortest_step, self.has_weekends = float(shortest[-1]), bool(has_weekends[-1])
        successors = times + np.where(np.isfinite(shortest), shortest, 0.0)
        weekdays = _get_weekdays(successors)
        successors += np.where((weekdays >= 5) & ~has_weekends, 7 - weekdays, 0) * DAY
        starts = period.floor(times)
        is_last = period.floor(successors) != starts
        return is_last[1:] | ((np.diff(starts) != 0) & ~is_last[:-1])


def _get_weekdays(times: Array) -> Array:
    """Return 0 for Monday to 6 for Sunday."""
    return (times // DAY + 3) % 7
