"""Ader: gradient descent at many step sizes, combined by Hedge."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless import rules
from regretless.arrays import check_integer, check_positive
from regretless.domains import Domain
from regretless.domains.base import check_domain
from regretless.errors import InputError, make_unknown_name_error
from regretless.learners.ensemble import Ensemble
from regretless.learners.mirror import MirrorDescent
from regretless.state import register
from regretless.state.fields import Integer, Real, Text


@register(
    "learners.ader",
    horizon=Integer(1),
    lipschitz=Real(),
    variant=Text(("basic", "improved", "dynamics")),
    width=Real(),
)
class Ader(Ensemble):
    """Regret O(sqrt(T (1 + P))) against any path of length P (Zhang, Lu and Zhou, 2018).

    It can run past `horizon`, but the paper's bound then does not apply.

    Args:
        domain: A bounded set, of diameter D.
        horizon: The number of rounds T that it is tuned for.
        lipschitz: A bound G on the gradient norms.
        variant: `"improved"` shares one gradient per round; `"basic"` evaluates one per member.
            The default is `"improved"`, unless there are dynamics.
        dynamics: A non-expansive map that each member applies after its step.
        width: A bound on the range of the members' losses in a round. By default G D, or 2 G D
            for the improved variant.
        start: The first point; by default the domain's centre.
    """

    members: list[MirrorDescent]  # type: ignore[assignment]

    def __init__(
        self,
        domain: Domain,
        horizon: int,
        lipschitz: float,
        *,
        variant: str | None = None,
        dynamics: object = None,
        width: float | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        diameter = check_domain(domain, "Ader").diameter or 1.0
        self.horizon = check_integer(horizon, "horizon")
        self.lipschitz = check_positive(lipschitz, "lipschitz")
        variant = variant or ("improved" if dynamics is None else "basic")
        if variant not in ("basic", "improved"):
            raise make_unknown_name_error("variant", variant, ("basic", "improved"))
        if dynamics is not None and variant == "improved":
            raise InputError("Ader takes dynamics only with variant='basic'.")
        self.variant = variant if dynamics is None else "dynamics"
        default_width = lipschitz * diameter * (2 if variant == "improved" else 1)
        self.width = check_positive(default_width if width is None else width, "width")

        # The constants of the paper's step grids, without and with dynamics.
        numerator, max_path_ratio = (
            (3.5, 4 * horizon / 7) if dynamics is None else (1.0, 2 * horizon)
        )
        ranks = np.arange(1, math.ceil(math.log2(1 + max_path_ratio) / 2) + 2)
        step_sizes = 2.0 ** (ranks - 1) * diameter / lipschitz * math.sqrt(numerator / horizon)
        members = [
            MirrorDescent(domain, step_size, geometry="euclidean", dynamics=dynamics, start=start)
            for step_size in step_sizes
        ]
        hedge = rules.Hedge(1 / (ranks * (ranks + 1)), math.sqrt(8 / horizon) / self.width)
        super().__init__(members, hedge, shared_gradient=variant == "improved")
