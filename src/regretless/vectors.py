"""Vector arithmetic for compiled code. Nothing here allocates."""

import math

import numpy as np

from regretless.arrays import MAGNITUDE_LIMIT, Array
from regretless.jit import elementwise, inline


@elementwise
def dot(a: Array, b: Array) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@elementwise
def dot_and_square(a: Array, b: Array) -> tuple[float, float]:
    """Return <a, b> and <b, b> in one pass."""
    return dot(a, b), dot(b, b)


@elementwise
def sum_entries(a: Array) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i]
    return result


@elementwise
def squared_distance(a: Array, b: Array) -> float:
    result = 0.0
    for i in range(len(a)):
        result += (a[i] - b[i]) * (a[i] - b[i])
    return result


@inline
def count_below(a: Array, threshold: float) -> int:
    return int(count_below_as_float(a, threshold))


@elementwise
def count_below_as_float(a: Array, threshold: float) -> float:
    count = 0.0
    for i in range(len(a)):
        count += select_below(a[i], threshold, 1.0, 0.0)
    return count


@elementwise
def find_max(a: Array) -> float:
    """Return the largest entry that is not NaN, or -inf if there is none."""
    result = -math.inf
    for i in range(len(a)):
        result = max(result, a[i])
    return result


@elementwise
def find_min(a: Array) -> float:
    """Return the smallest entry that is not NaN, or inf if there is none."""
    result = math.inf
    for i in range(len(a)):
        result = min(result, a[i])
    return result


def find_max_abs(a: Array) -> float:
    """Return the largest absolute entry."""
    result = 0.0
    for i in range(len(a)):
        result = max(result, abs(a[i]))
    return result


@inline
def clip(value: float, low: float, high: float) -> float:
    """Clip to [low, high]; NaN stays NaN."""
    return low if value < low else high if value > high else value


@inline
def select_below(value: float, threshold: float, if_below: float, otherwise: float) -> float:
    """Select by `value < threshold`. An `elementwise` loop can branch only in such a helper."""
    return if_below if value < threshold else otherwise


@inline
def divide_or_zero(numerator: float, denominator: float) -> float:
    """Divide, with zero for a denominator that is not positive."""
    return numerator / denominator if denominator > 0.0 else 0.0


@elementwise
def fill(out: Array, value: float) -> None:
    for i in range(len(out)):
        out[i] = value


@elementwise
def copy(source: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = source[i]


@elementwise
def scale(x: Array, factor: float) -> None:
    for i in range(len(x)):
        x[i] *= factor


@elementwise
def scale_into(source: Array, factor: float, out: Array) -> None:
    """out = factor * source"""
    for i in range(len(out)):
        out[i] = factor * source[i]


@elementwise
def add(x: Array, factor: float, direction: Array) -> None:
    """x += factor * direction"""
    for i in range(len(x)):
        x[i] += factor * direction[i]


@elementwise
def add_scaled_into(origin: Array, factor: float, direction: Array, out: Array) -> None:
    """out = origin + factor * direction"""
    for i in range(len(out)):
        out[i] = origin[i] + factor * direction[i]


@elementwise
def multiply_entries(x: Array, factors: Array) -> None:
    """x *= factors. Empty `factors` change nothing."""
    for i in range(len(factors)):
        x[i] *= factors[i]


@elementwise
def shift_and_scale_into(source: Array, offset: float, factor: float, out: Array) -> None:
    """out = factor * (source - offset)"""
    for i in range(len(out)):
        out[i] = factor * (source[i] - offset)


@elementwise
def clip_entries(x: Array, lower: Array, upper: Array) -> None:
    for i in range(len(x)):
        x[i] = clip(x[i], lower[i], upper[i])


@elementwise
def interpolate_entries(x: Array, weight: float, target: Array) -> None:
    """x = (1 - weight) * x + weight * target"""
    for i in range(len(x)):
        x[i] = (1.0 - weight) * x[i] + weight * target[i]


@inline
def get_row(rows: Array, i: int, size: int) -> Array:
    """Return one of the vectors that are concatenated in `rows`."""
    return rows[i * size : (i + 1) * size]


def combine_rows(weights: Array, rows: Array, out: Array) -> None:
    """Write the weighted sum of the vectors that are concatenated in `rows`."""
    fill(out, 0.0)
    for i in range(len(weights)):
        add(out, weights[i], get_row(rows, i, len(out)))


@inline
def update_peak(peak: float, value: float) -> float:
    """Update a running peak that decays slowly, ignores zeros, and at most quadruples."""
    if peak == 0.0 or value == 0.0:
        return peak + value
    return max(0.99 * peak, min(value, 4.0 * peak))


@inline
def is_within_limit(value: float, gradient: Array) -> bool:
    """Return whether a loss's value and gradient are finite and below `MAGNITUDE_LIMIT`."""
    return abs(value) + dot(gradient, gradient) < MAGNITUDE_LIMIT


@inline
def exp_nonpositive(x: float) -> float:
    """Return exp(x) for x <= 0 to two units in the last place, in a form that vectorises.

    Below exp(-700) it returns zero, which keeps slow subnormal numbers out of later arithmetic.
    """
    clamped = x if x > -700.0 else -700.0
    # Adding 1.5 * 2^52 rounds to an integer and stores it in the low bits.
    shifted = clamped * 1.4426950408889634 + 6755399441055744.0
    k = shifted - 6755399441055744.0
    r = (clamped - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    r2 = r * r
    r4 = r2 * r2
    low = (1 / 2 + r * (1 / 6)) + r2 * (1 / 24 + r * (1 / 120))
    middle = (1 / 720 + r * (1 / 5040)) + r2 * (1 / 40320 + r * (1 / 362880))
    high = (1 / 3628800 + r * (1 / 39916800)) + r2 * (1 / 479001600 + r * (1 / 6227020800))
    series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))
    power = np.int64(((np.float64(shifted).view(np.int64) & 4095) + 1023 & 2047) << 52)
    return series * power.view(np.float64) if x > -700.0 else 0.0


def softmax(logs: Array, weights: Array) -> float:
    """Write the weights proportional to exp(logs), and return the largest of the logs."""
    max_log = find_max(logs)  # The largest weight becomes 1, so the sum cannot underflow.
    for i in range(len(weights)):
        weights[i] = exp_nonpositive(logs[i] - max_log)
    scale(weights, 1.0 / sum_entries(weights))
    return max_log
