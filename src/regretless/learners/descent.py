"""The named variants of mirror descent. Each takes hints, and `start=` for its first point."""

from numpy.typing import ArrayLike

from regretless import steps
from regretless.arrays import check_positive
from regretless.domains import Domain, Geometry, Simplex
from regretless.domains.base import check_domain
from regretless.learners.mirror import MirrorDescent
from regretless.state import register


@register("learners.ogd")
class OGD(MirrorDescent):
    """Online gradient descent: step against the gradient and project (Zinkevich, 2003).

    With hints it is optimistic gradient descent. The default step, D / sqrt(2 sum |g_t|^2), needs
    no constants and has regret at most D sqrt(2 sum |g_t|^2). On an unbounded domain it takes
    the diameter D to be 2.

    >>> from regretless import Ball
    >>> learner = OGD(Ball(2), step=0.5)
    >>> learner.update([1.0, 0.0])
    >>> learner.predict()
    array([-0.5,  0. ])
    """

    def __init__(
        self,
        domain: Domain,
        step: steps.Step | float | None = None,
        *,
        start: ArrayLike | None = None,
    ) -> None:
        if step is None:
            step = steps.Adaptive((domain.diameter if check_domain(domain).bounded else 2) / 2**0.5)
        super().__init__(domain, step, geometry="euclidean", start=start)


@register("learners.exponentiated_gradient")
class ExponentiatedGradient(MirrorDescent):
    """Multiply each weight by exp(-step * gradient) and normalise (Kivinen and Warmuth, 1997)."""

    def __init__(
        self, domain: Simplex, step: steps.Step | float = 0.05, *, start: ArrayLike | None = None
    ) -> None:
        super().__init__(domain, step, geometry="entropy", start=start)


@register("learners.dmd")
class DMD(MirrorDescent):
    """Dynamic mirror descent: a mirror step, then the dynamics (Hall and Willett, 2013).

    The default step is 1 / sqrt(t).
    """

    def __init__(
        self,
        domain: Domain,
        step: steps.Step | float | None = None,
        dynamics: object = None,
        *,
        geometry: Geometry | str | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        step = steps.InverseSqrt() if step is None else step
        super().__init__(domain, step, geometry=geometry, dynamics=dynamics, start=start)


@register("learners.omd")
class OMD(DMD):
    """Online mirror descent. The default step is 1 / sqrt(t)."""

    def __init__(
        self,
        domain: Domain,
        step: steps.Step | float | None = None,
        *,
        geometry: Geometry | str | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        super().__init__(domain, step, geometry=geometry, start=start)


@register("learners.opt_dmd")
class OptDMD(MirrorDescent):
    """Optimistic dynamic mirror descent (Zattoni Scroccaro, 2020, Theorem 3).

    Regret against a path is O((1 + C') sqrt(1 + D')), where D' sums the hints' squared errors and
    C' sums the path's deviations from the dynamics, which must be non-expansive.

    Args:
        domain: The feasible set.
        smoothness: A Lipschitz constant of the losses' gradients. Linear losses allow any value.
        dynamics: A matrix, a stack of matrices, a function of x or (t, x), or a part.
        step: A step rule that replaces the theorem's.
        geometry: `"euclidean"`, `"entropy"` or a part. The default is entropy on a simplex.
        start: The first point; by default the domain's centre.
    """

    def __init__(
        self,
        domain: Domain,
        smoothness: float = 1.0,
        dynamics: object = None,
        *,
        step: steps.Step | float | None = None,
        geometry: Geometry | str | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        step = steps.Smooth(smoothness) if step is None else step
        super().__init__(domain, step, geometry=geometry, dynamics=dynamics, start=start)


@register("learners.opt_md")
class OptMD(OptDMD):
    """Optimistic mirror descent (Zattoni Scroccaro, 2020, Theorems 1 and 2).

    Regret is O(sqrt(1 + D')), where D' sums the hints' squared errors. Given the losses' modulus
    of strong `convexity` it is O(log(1 + D')); `sigma` then optionally bounds each hint's error.
    The other arguments are those of `OptDMD`.
    """

    def __init__(
        self,
        domain: Domain,
        smoothness: float = 1.0,
        *,
        convexity: float | None = None,
        sigma: float | None = None,
        step: steps.Step | float | None = None,
        geometry: Geometry | str | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        if convexity is not None or sigma is not None:
            step = steps.StronglyConvex(smoothness, check_positive(convexity, "convexity"), sigma)
            geometry = geometry or "euclidean"
        super().__init__(domain, smoothness, step=step, geometry=geometry, start=start)


@register("learners.opt_dmd_mod")
class OptDMDMod(MirrorDescent):
    """OptDMD whose anchor moves by the constant step 1 / omega (Theorems 4 and 5).

    It tracks each round's minimiser with regret O(1 + C' + log(1 + D')), provided that the
    gradient vanishes there. `omega` is twice the smoothness by default, as in Theorem 4; Theorem 5
    sets it to the smoothness, for `Quadratic` losses. `c` weights the errors in the step rule.
    """

    def __init__(
        self,
        domain: Domain,
        smoothness: float = 1.0,
        dynamics: object = None,
        *,
        omega: float | None = None,
        c: float = 1.0,
        start: ArrayLike | None = None,
    ) -> None:
        step = steps.Modified(smoothness, c)
        omega = 2 * smoothness if omega is None else omega
        super().__init__(
            domain, step, geometry="euclidean", dynamics=dynamics, omega=omega, start=start
        )
