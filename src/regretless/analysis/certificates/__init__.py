"""Regret with its proved bound. Each module here registers the theorems of some learners."""

from regretless.analysis.certificates import (  # noqa: F401
    auto,
    bandit,
    baselines,
    coin_betting,
    ensembles,
    experts,
    leaders,
    mirror,
    preconditioned,
    strongly_adaptive,
)
from regretless.analysis.certificates.audit import Audit, covers, prove, require
from regretless.analysis.certificates.certificate import Certificate, certify

__all__ = ["Audit", "Certificate", "certify", "covers", "prove", "require"]
