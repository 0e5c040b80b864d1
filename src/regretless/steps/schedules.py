"""Step rules: each computes a step size from the round count or the hint errors so far."""

import math

import numpy as np

from regretless.arrays import Array, check_number, check_positive
from regretless.jit import Part
from regretless.state import clone, register
from regretless.state.fields import Boolean, Floats, Real
from regretless.vectors import divide_or_zero

# The values of `Step.error_point`.
NO_ERROR, AT_ACTION, AT_ANCHOR = range(3)


@register("steps.step", rounds=Floats(1), errors=Floats(1))
class Step(Part):
    """A step rule. Subclasses implement `size`, from `self.rounds[0]` and `self.errors[0]`.

    A round's error is the squared dual norm of its gradient minus its hint. `error_point` selects
    where that gradient is evaluated: nowhere, at the action x_t, or at the anchor y_{t-1}, which
    costs a second gradient in each round.
    """

    error_point = NO_ERROR
    #: Whether the anchor's step size includes the error of the current round.
    uses_current_error = False

    def __init__(self) -> None:
        self.rounds = np.zeros(1)
        self.errors = np.zeros(1)

    def size(self) -> float:
        """Return the next round's step size. Runs compiled."""
        raise NotImplementedError

    def observe(self, error: float) -> None:
        """Record a completed round and its error. Runs compiled."""
        self.rounds[0] += 1.0
        self.errors[0] += error


@register("steps.constant", step=Real())
class Constant(Step):
    """The same step size in every round."""

    def __init__(self, step: float) -> None:
        super().__init__()
        self.step = check_positive(step, "step")

    def size(self) -> float:
        return self.step


@register("steps.inverse_sqrt", scale=Real())
class InverseSqrt(Step):
    """scale / sqrt(t). The scale D / G gives regret 1.5 D G sqrt(T) (Zinkevich, 2003)."""

    def __init__(self, scale: float = 1.0) -> None:
        super().__init__()
        self.scale = check_positive(scale, "scale")

    def size(self) -> float:
        return self.scale / math.sqrt(self.rounds[0] + 1.0)


@register("steps.inverse_time", convexity=Real())
class InverseTime(Step):
    """1 / (convexity t), for regret of order log T on strongly convex losses."""

    def __init__(self, convexity: float = 1.0) -> None:
        super().__init__()
        self.convexity = check_positive(convexity, "convexity")

    def size(self) -> float:
        return 1.0 / (self.convexity * (self.rounds[0] + 1.0))


@register("steps.adaptive", scale=Real(), offset=Real())
class Adaptive(Step):
    """scale / sqrt(offset + the sum of the errors, including the current round's).

    Without hints the errors are squared gradient norms. With `offset=0` the rule is invariant to
    the scale of the losses, and `scale` D / sqrt(2) gives regret D sqrt(2 sum |g_t|^2).
    """

    error_point = AT_ACTION
    uses_current_error = True

    def __init__(self, scale: float = 1.0, offset: float = 0.0) -> None:
        super().__init__()
        self.scale = check_number(scale, "scale", low=0)
        self.offset = check_number(offset, "offset", low=0)

    def size(self) -> float:
        return divide_or_zero(self.scale, math.sqrt(self.offset + self.errors[0]))


@register("steps.rakhlin_sridharan", radius=Real(), previous_errors=Floats(1))
class RakhlinSridharan(Step):
    """radius * min(1, 1 / (sqrt(D_{t-1}) + sqrt(D_{t-2}))); D_t sums the errors at the actions.

    `radius` squared bounds the Bregman divergence on the domain (Rakhlin and Sridharan, 2013).
    """

    error_point = AT_ACTION

    def __init__(self, radius: float = 1.0) -> None:
        super().__init__()
        self.radius = check_positive(radius, "radius")
        self.previous_errors = np.zeros(1)

    def size(self) -> float:
        denominator = math.sqrt(self.errors[0]) + math.sqrt(self.previous_errors[0])
        return self.radius / max(1.0, denominator)

    def observe(self, error: float) -> None:
        self.previous_errors[0] = self.errors[0]
        self.errors[0] += error


@register("steps.smooth", smoothness=Real())
class Smooth(Step):
    """1 / sqrt(D' + 4 smoothness^2); D' sums the errors at the anchors. Theorems 1 and 3."""

    error_point = AT_ANCHOR

    def __init__(self, smoothness: float) -> None:
        super().__init__()
        self.smoothness = check_positive(smoothness, "smoothness")

    def size(self) -> float:
        return 1.0 / math.sqrt(self.errors[0] + 4.0 * self.smoothness * self.smoothness)


@register(
    "steps.strongly_convex",
    smoothness=Real(),
    convexity=Real(),
    has_fixed_sigma=Boolean(),
    squared_sigma=Floats(1),
)
class StronglyConvex(Step):
    """1 / (2 smoothness + convexity D' / (2 sigma^2)). Theorem 2.

    `sigma` must bound the norm of every hint error. By default each error is divided by the
    running maximum instead, which keeps the guarantee.
    """

    error_point = AT_ANCHOR

    def __init__(self, smoothness: float, convexity: float, sigma: float | None = None) -> None:
        super().__init__()
        self.smoothness = check_positive(smoothness, "smoothness")
        self.convexity = check_positive(convexity, "convexity")
        self.has_fixed_sigma = sigma is not None
        sigma = 0.0 if sigma is None else check_number(sigma, "sigma", low=0)
        self.squared_sigma = np.array([sigma**2])

    def size(self) -> float:
        return 1.0 / (2.0 * self.smoothness + 0.5 * self.convexity * self.errors[0])

    def observe(self, error: float) -> None:
        if not self.has_fixed_sigma:
            self.squared_sigma[0] = max(self.squared_sigma[0], error)
        self.errors[0] += divide_or_zero(error, self.squared_sigma[0])


@register("steps.modified", smoothness=Real(), c=Real())
class Modified(Step):
    """1 / (c D' + 3 smoothness), for `OptDMDMod`. Theorems 4 and 5.

    `c` has units of 1 / loss: if the losses are multiplied by k, divide `c` by k.
    """

    error_point = AT_ANCHOR

    def __init__(self, smoothness: float, c: float = 1.0) -> None:
        super().__init__()
        self.smoothness, self.c = check_positive(smoothness, "smoothness"), check_positive(c, "c")

    def size(self) -> float:
        return 1.0 / (self.c * self.errors[0] + 3.0 * self.smoothness)


@register(
    "steps.self_tuned",
    max_divergence=Real(),
    diameter=Real(),
    has_fixed_nu=Boolean(),
    nu=Floats(1),
)
class SelfTuned(Step):
    """AdaFTRL's step reach / (nu + Z), where each round adds 2 * step * error to Z.

    Args:
        reach: A bound on the Bregman divergence from the start; D^2 / 2 in Euclidean geometry.
        diameter: The domain's diameter D, in the geometry's norm.
        nu: By default 2 D sqrt(largest error so far). A round then adds at most 2 D sqrt(error)
            to Z, and the rule is invariant to the scale of the losses.
    """

    error_point = AT_ACTION

    def __init__(self, reach: float, diameter: float, nu: float | None = None) -> None:
        super().__init__()
        self.max_divergence = check_number(reach, "reach", 0)
        self.diameter = check_number(diameter, "diameter", 0)
        self.has_fixed_nu = nu is not None
        self.nu = np.array([0.0 if nu is None else check_positive(nu, "nu")])

    def size(self) -> float:
        return divide_or_zero(self.max_divergence, self.nu[0] + self.errors[0])

    def observe(self, error: float) -> None:
        increment = 2.0 * self.size() * error
        if not self.has_fixed_nu:
            max_increment = 2.0 * self.diameter * math.sqrt(error)
            increment = min(increment, max_increment) if self.nu[0] > 0.0 else max_increment
            self.nu[0] = max(self.nu[0], max_increment)
        self.errors[0] += increment

    def compute_regret_bound(self, errors: Array) -> float:
        """Return FTRL's regret bound under the default `nu`, given each round's error."""
        nu = 2 * self.diameter * math.sqrt(errors.max())
        return nu + 3 * math.sqrt((self.diameter**2 + self.max_divergence) * errors.sum())


def as_step(step: Step | float) -> Step:
    """Return a copy of a step rule, or a `Constant` rule for a number."""
    return clone(step) if isinstance(step, Step) else Constant(step)
