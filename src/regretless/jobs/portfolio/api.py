"""The Python interface of `portfolio`."""

from collections.abc import Sequence

from regretless.jobs.portfolio.config import PortfolioConfig
from regretless.jobs.portfolio.model import PortfolioModel
from regretless.jobs.portfolio.row_session import PriceSession, can_open_session
from regretless.jobs.portfolio.single_row import predict_weights, trade_logged_rows, update_prices
from regretless.jobs.portfolio.task import PortfolioTask
from regretless.pipeline import Job, JobResult, derive_signature, run_job
from regretless.state import register


class PortfolioResult(JobResult["Portfolio"]):
    """The result of `portfolio`, for its first method. A figure that does not apply is absent."""

    method: str
    wealth: float
    log_wealth: float
    annual_return: float
    volatility: float
    sharpe: float | None
    drawdown: float
    turnover: float
    best_wealth: float | None
    best_weights: dict[str, float]
    regret: float | None
    regret_bound: float
    floor: float
    next: dict[str, float]
    trades: dict[str, dict[str, float | str]]
    largest_moves: dict[str, float]
    information_coefficients: dict[str, float]
    wealth_without_hints: float
    benchmark_wealth: float
    beta: float
    tracking_error: float
    information_ratio: float


@register("portfolio.job", invariants=("len(state.model.backtests) == len(config.methods)",))
class Portfolio(Job[PortfolioConfig, PortfolioModel, PortfolioResult]):
    """Chooses weights for the next row of prices.

    The arguments are the options of `regretless portfolio`, and the name of a built-in `hint`.

    >>> job = Portfolio("hold")
    >>> job.update({"a": 100, "b": 50})
    >>> job.predict()
    {'a': 0.5, 'b': 0.5}
    >>> job.update({"a": 110, "b": 50})
    >>> round(job.results().wealth, 6)
    1.05
    """

    task, result_class = PortfolioTask(), PortfolioResult
    _session: PriceSession | None = None  # type: ignore[assignment]

    def predict(self, row: object = None, hint: object = None) -> dict[str, float]:
        """Return the weights to hold during the next row. It learns nothing.

        Args:
            row: Not used: the weights never depend on the next prices.
            hint: A forecast or a score for each asset, as a dict or a sequence.
        """
        if (session := self._session or self._open_session()) and session.try_predict(hint):
            self.state.model.row_hint = hint
            return session.decode_prediction()
        self.flush_rows()
        return predict_weights(self.create_context(), hint)

    def update(self, outcome: object) -> None:
        """Trade one row of prices, given as a dict or a sequence. A dict may hold its `date`."""
        if session := self._session or self._open_session():
            try:
                if session.try_update(outcome, self.state.model.row_hint):
                    self.state.model.row_hint = None
                    self.state.row_count += 1
                    return
            except BaseException:
                self.flush_rows()  # After Ctrl-C, the session's learner may lag behind its log.
                raise
            self.flush_rows()
        scores = update_prices(self.create_context(), outcome)
        self.state.row_count += 1
        self._record_scores(scores)

    def score_logged_rows(self) -> None:
        """Let the job's model trade the rows that the session has logged."""
        if (session := self._session) and session.log:
            first_row, rows = session.first_row, session.drain_rows()
            self.state.row_count = session.first_row
            self._record_scores(trade_logged_rows(self.create_context(), *rows, first_row))

    def _open_session(self) -> PriceSession | None:
        if can_open_session(context := self.create_context()):
            self._session = PriceSession(context)
        return self._session


@derive_signature(Portfolio)
def portfolio(
    data: object, method: str | Sequence[str] | None = None, **arguments: object
) -> PortfolioResult:
    """Trade a table of prices row by row, and return the results and the next weights.

    Args:
        data: A path, a directory, a list of paths, a dataframe, a dict of columns or an array.
        method: By default `auto`. Several are compared in `baselines`.
        **arguments: The options of `Portfolio`, the arguments of `Portfolio.run`, and `state`.
            `hint` is a table, a list of tables, or the name of a built-in hint.

    >>> result = portfolio({"a": [100, 110, 99], "b": [50, 50, 50]}, "hold")
    >>> result.rounds, round(result.wealth, 6)
    (2, 0.995)
    """
    return run_job(Portfolio, data, arguments | {"method": method})
