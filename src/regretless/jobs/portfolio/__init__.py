"""Choose portfolio weights from a table of prices."""

from regretless.jobs.portfolio.api import Portfolio, PortfolioResult, portfolio
from regretless.jobs.portfolio.config import PortfolioConfig

__all__ = ["Portfolio", "PortfolioConfig", "PortfolioResult", "portfolio"]
