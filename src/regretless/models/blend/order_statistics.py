"""Order statistics of one round's forecasts, without allocation."""

import math

from regretless.arrays import Array
from regretless.jit import elementwise, inline
from regretless.vectors import (
    clip,
    count_below_as_float,
    divide_or_zero,
    find_max,
    find_min,
    select_below,
)


def compute_median(values: Array) -> float:
    """Return the median of the values that are not NaN, by an interpolation search."""
    low, high, count = _find_range(values)
    lower_rank, upper_rank = (int(count) - 1) // 2, int(count) // 2
    # Both middle values are in [low, high], which holds the ranks from `start` to before `stop`.
    start, stop = 0.0, count
    while low < high:
        pivot = low + (high - low) * ((0.5 * count - start) / (stop - start))
        below_count, below, above = _split_values(values, pivot if low < pivot <= high else high)
        if below_count == upper_rank:
            return 0.5 * (below + above) if lower_rank < upper_rank else above
        if below_count == lower_rank + 1:
            return below
        is_too_low = below_count <= lower_rank
        low, start = (above, below_count) if is_too_low else (low, start)
        high, stop = (high, stop) if is_too_low else (below, below_count)
    return low if count else math.nan


@elementwise
def _find_range(values: Array) -> tuple[float, float, float]:
    """Return the minimum, the maximum and the count of the values that are not NaN."""
    count = 0.0
    for i in range(len(values)):
        count += _count_unless_nan(values[i])
    return find_min(values), find_max(values), count


@inline
def _count_unless_nan(value: float) -> float:
    return 1.0 if value >= -math.inf else 0.0


@elementwise
def _split_values(values: Array, pivot: float) -> tuple[float, float, float]:
    """Return the count and the maximum of the values below `pivot`, and the others' minimum."""
    below, above = -math.inf, math.inf
    for i in range(len(values)):
        below = max(below, select_below(values[i], pivot, values[i], -math.inf))
        above = min(above, select_below(values[i], pivot, math.inf, values[i]))
    return count_below_as_float(values, pivot), below, above


def sort_indices(values: Array, indices: Array) -> None:
    """Sort `indices` by their values (Shell sort)."""
    gap = 1
    while 9 * gap < len(indices):
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, len(indices)):
            index, j = indices[i], i
            while j >= gap and values[indices[j - gap]] > values[index]:
                indices[j] = indices[j - gap]
                j -= gap
            indices[j] = index
        gap //= 3


def compute_trimmed_mean(
    values: Array, order: Array, weights: Array, half_width: float, shares: Array
) -> float:
    """Return the mean of the values that lie within `half_width` of the weighted median.

    Args:
        values: A forecast for each expert.
        order: The awake experts, sorted by value.
        weights: Their weights, which sum to one.
        half_width: 0.25 keeps the middle half of the weight, and 0.5 all of it.
        shares: Takes each awake expert's share of the result. Equal values share by weight.
    """
    low, high = 0.5 - half_width, 0.5 + half_width
    start, cumulative, offset = 0, 0.0, 0.0
    reference = values[order[len(order) // 2]]
    while start < len(order):
        value, stop, weight = values[order[start]], start + 1, weights[order[start]]
        while stop < len(order) and values[order[stop]] == value:
            weight += weights[order[stop]]
            stop += 1
        share = (clip(cumulative + weight, low, high) - clip(cumulative, low, high)) / (high - low)
        for i in range(start, stop):
            shares[order[i]] = share * divide_or_zero(weights[order[i]], weight)
        offset += share * (value - reference)
        start, cumulative = stop, cumulative + weight
    return reference + offset
