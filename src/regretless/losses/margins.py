"""Losses of a linear model: a convex function of the margin <a, x> and a target y."""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import MAGNITUDE_LIMIT, Array, check_number, check_positive, to_float_array
from regretless.domains import Domain
from regretless.errors import InputError
from regretless.losses.base import Stream
from regretless.losses.rows import check_matrix
from regretless.state import register
from regretless.state.fields import Floats, Real
from regretless.vectors import clip, dot, dot_and_square, scale_into


@register("losses.margin", features=Floats(None, "dim"), targets=Floats("len(features)"))
class Margin(Stream):
    """A loss of the margin <a, x>. A subclass implements `link` and sets `curvature`.

    Args:
        features: Shape (rounds, dim). None makes the action itself the margin, in one dimension.
        targets: Shape (rounds,).
    """

    #: An upper bound on the second derivative of `link`.
    curvature = math.inf
    #: The target quantile, or 0 if there is none.
    quantile = 0.0

    def __init__(self, features: ArrayLike | None, targets: ArrayLike) -> None:
        self.targets = to_float_array(targets, "The targets")
        if self.targets.shape[1:] == (1,):
            self.targets = self.targets[:, 0]
        features = np.ones((len(self.targets), 1)) if features is None else features
        self.features = check_matrix(features, "features")
        self.dim = self.features.shape[1]
        if self.targets.shape != self.features.shape[:1]:
            raise InputError(
                f"features has shape {self.features.shape}, so targets must have shape "
                f"({len(self.features)},), not {self.targets.shape}."
            )

    def link(self, margin: float, target: float) -> tuple[float, float]:
        """Return the loss and its derivative in the margin. NaN must give a NaN loss."""
        raise NotImplementedError

    def evaluate(self, t: int, x: Array, gradient: Array) -> float:
        value, slope = self.link(dot(x, self.features[t]), self.targets[t])
        scale_into(self.features[t], slope, gradient)
        return value

    def evaluate_with_norm(self, t: int, x: Array, buffer: Array) -> tuple[float, Array, float]:
        margin, squared_norm = dot_and_square(x, self.features[t])
        value, slope = self.link(margin, self.targets[t])
        scale_into(self.features[t], slope, buffer)
        return value, buffer, slope * squared_norm * slope

    def is_valid_round(self, t: int, x: Array) -> bool:
        # With a zero weight or a zero derivative, the loss alone would not reveal a huge feature.
        squared_norm = dot(self.features[t], self.features[t])
        return squared_norm < MAGNITUDE_LIMIT and self.is_valid_target(self.targets[t])

    def is_valid_target(self, target: float) -> bool:
        return True

    def smoothness(self, domain: Domain, entropic: bool = False) -> float:
        norms = np.linalg.norm(self.features, np.inf if entropic else 2, axis=1)
        return self.curvature * max_norm**2 if (max_norm := float(norms.max(initial=0))) else 0.0

    def convexity(self) -> float:
        return 0.0


@register("losses.squared")
class Squared(Margin):
    """0.5 (<a, x> - y)^2."""

    curvature = 1.0

    def link(self, margin: float, target: float) -> tuple[float, float]:
        error = margin - target
        return 0.5 * error * error, error

    def convexity(self) -> float:
        return float(np.min(self.features**2, initial=np.inf)) if self.dim == 1 else 0.0


@register("losses.huber", delta=Real())
class Huber(Margin):
    """0.5 e^2 where the error e = <a, x> - y is within `delta`, and linear beyond."""

    curvature = 1.0

    def __init__(self, features: ArrayLike | None, targets: ArrayLike, delta: float = 1.0) -> None:
        super().__init__(features, targets)
        self.delta = check_positive(delta, "delta")

    def link(self, margin: float, target: float) -> tuple[float, float]:
        error = margin - target
        slope = clip(error, -self.delta, self.delta)
        return slope * (error - 0.5 * slope), slope


@register("losses.absolute")
class Absolute(Margin):
    """|<a, x> - y|."""

    def link(self, margin: float, target: float) -> tuple[float, float]:
        return abs(margin - target), np.sign(margin - target)


@register("losses.percentage")
class Percentage(Margin):
    """|<a, x> - y| / |y|. A target of zero is invalid."""

    def link(self, margin: float, target: float) -> tuple[float, float]:
        return np.abs(margin - target) / np.abs(target), np.sign(margin - target) / np.abs(target)

    def describe_error(self, t: int) -> str:
        if self.targets[t] == 0:
            return "the target is 0, for which a percentage error is undefined"
        return super().describe_error(t)


@register("losses.pinball", quantile=Real())
class Pinball(Margin):
    """The loss whose minimiser is the given quantile of the target."""

    def __init__(
        self, features: ArrayLike | None, targets: ArrayLike, quantile: float = 0.5
    ) -> None:
        super().__init__(features, targets)
        self.quantile = check_number(quantile, "quantile", 0, 1)

    def link(self, margin: float, target: float) -> tuple[float, float]:
        error = margin - target
        slope = 1.0 - self.quantile if error > 0.0 else -self.quantile if error < 0.0 else 0.0
        return slope * error, slope


@register("losses.binary_margin")
class _BinaryMargin(Margin):
    def is_valid_target(self, target: float) -> bool:
        return abs(target) == 1.0 or target == 0.0

    def describe_error(self, t: int) -> str:
        reason, label = super().describe_error(t), self.targets[t]
        if reason or self.is_valid_target(label):
            return reason
        return f"the label is {label:g}, but labels must be -1 and 1, or 0 and 1"


@register("losses.logistic")
class Logistic(_BinaryMargin):
    """log(1 + exp(-y <a, x>)). Labels are -1 and 1, or 0 and 1."""

    curvature = 0.25

    def link(self, margin: float, target: float) -> tuple[float, float]:
        sign = 1.0 if target > 0.0 else -1.0
        signed_margin = sign * margin
        odds = math.exp(-abs(signed_margin))
        value = math.log1p(odds) + 0.5 * (abs(signed_margin) - signed_margin)
        return value, -sign * (odds if signed_margin > 0.0 else 1.0) / (1.0 + odds)


@register("losses.hinge")
class Hinge(_BinaryMargin):
    """max(0, 1 - y <a, x>). Labels are -1 and 1, or 0 and 1."""

    def link(self, margin: float, target: float) -> tuple[float, float]:
        sign = 1.0 if target > 0.0 else -1.0
        violation = 1.0 - sign * margin
        return (0.0, 0.0) if violation <= 0.0 else (violation, -sign)
