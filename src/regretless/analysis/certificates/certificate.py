"""The certificate of a run, and the function that creates it."""

from dataclasses import dataclass, field

import numpy as np

from regretless.analysis.certificates.audit import AssumptionError, Audit, prove, require
from regretless.arrays import Array
from regretless.engine.replay import Replay
from regretless.errors import InputError


@dataclass(frozen=True, repr=False)
class Certificate:
    """Whether a theorem covers a run, and the bound that it gives.

    Attributes:
        applies: Whether a theorem's assumptions held on this run.
        reason: The theorem that applies, or the assumption that failed.
        bound: The smallest bound of the theorems that apply; infinite if none does.
        regret: The run's regret against the comparator.
        forms: Every valid bound by name. Those named "on this run" are computed from the
            learner's own iterates. They assume less, but are not a priori, so never set `bound`.
        declined: The reason for each form that does not apply.
        trusted: The assumptions that could not be checked.
        constants: The quantities from which the bounds were computed.
        in_expectation: Whether the theorem compares only the means of `regret` and `bound` over
            the learner's random seed. A single run's regret can then exceed `bound`.
    """

    applies: bool
    reason: str
    bound: float
    regret: float
    forms: dict[str, float] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    trusted: tuple[str, ...] = ()
    constants: dict[str, float] = field(default_factory=dict)
    in_expectation: bool = False

    def __repr__(self) -> str:
        verdict = f"<= {self.bound:.6g}" if self.applies else "has no guarantee"
        if self.applies and self.in_expectation:
            verdict = f"on this seed; in expectation {verdict}"
        lines = [f"Regret {self.regret:.6g} {verdict}. {self.reason}"]
        smallest = sorted(self.forms, key=self.forms.__getitem__)[:4]
        width = max(map(len, smallest), default=0)
        lines += [f"  {name:{width}}  {self.forms[name]:.6g}" for name in smallest]
        declined = (item for item in self.declined.items() if item[1] not in self.reason)
        lines += [f"  {name} does not apply: {reason}." for name, reason in declined]
        if self.constants:
            lines.append("  With " + ", ".join(f"{k} = {v:.4g}" for k, v in self.constants.items()))
        if self.trusted:
            lines.append(f"  Assumed without a check: {'; '.join(self.trusted)}.")
        return "\n".join(lines)


def certify(replay: Replay, losses: Array, path: Array, regret: float) -> Certificate:
    """Replay a run, check the assumptions of its learner's theorems, and collect the bounds."""
    try:
        _require_theorem(replay)
        with np.errstate(all="ignore"):  # A constant that overflows declines its form.
            audit = Audit(replay, losses, path)
            audit.require_convex_problem()
            prove(replay.start, audit)
        require(audit.forms or audit.declined, "no bound is known here for these settings")
    except AssumptionError as error:
        return Certificate(False, f"No theorem applies: {error}.", np.inf, regret)
    except InputError as error:
        return Certificate(False, str(error), np.inf, np.nan)  # The regret is unreliable too.
    if audit.forms:
        reason = f"{min(audit.forms, key=audit.forms.__getitem__)} applies: its assumptions held."
    else:
        name, cause = next(iter(audit.declined.items()))
        reason = f"{name} does not apply: {cause}."
    return Certificate(
        applies=bool(audit.forms),
        reason=reason,
        bound=min(audit.forms.values(), default=np.inf),
        regret=regret,
        forms=audit.forms | audit.observed_forms,
        declined=audit.declined,
        trusted=tuple(audit.trusted),
        constants={name: float(value) for name, value in audit.constants.items()},
        in_expectation=audit.in_expectation,
    )


def _require_theorem(replay: Replay) -> None:
    learner = replay.start
    cls, name = type(learner), type(learner).__name__
    base = next(base for base in cls.__mro__ if base in prove.registry)
    is_unchanged = all(getattr(base, key, None) is getattr(cls, key) for key in ("decide", "learn"))
    require(is_unchanged, f"no bound is known here for {name}")
    require(len(replay.losses), "the run has no rounds")
    require(
        replay.schedule.is_immediate or getattr(prove.registry[base], "covers_delayed", False),
        f"the bound of {name} assumes that each loss arrives at once",
    )
    require(
        not learner.rounds or getattr(prove.registry[base], "covers_continued", False),
        f"the learner had played {learner.rounds} rounds before this run, and the bound of {name} "
        "counts from its first. Play all the rounds in one run",
    )
    require(
        not learner.pending,
        f"{len(learner.pending)} earlier rounds were waiting for their losses when the run "
        "started. Call learner.flush() first, or play all the rounds in one run",
    )
