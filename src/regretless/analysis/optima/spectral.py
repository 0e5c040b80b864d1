"""Spectral projected gradient (Birgin, Martinez and Raydan, 2000), which needs only projections."""

from collections import deque
from collections.abc import Callable

import numpy as np

from regretless.analysis.optima.search import TARGET_GAP, Search
from regretless.arrays import Array

type Oracle = Callable[[Array], tuple[float, Array]]


def minimise(search: Search, iterations: int) -> None:
    """Minimise a smooth total. A quadratic one is first reduced to its Gram matrix."""
    origin, origin_value, slope = search.points, search.value, search.gradient
    if search.terms.is_quadratic and origin.shape[1] <= min(len(search.terms.stream), 500):
        hessian = search.terms.compute_hessians(origin)[0]

        def evaluate_model(x: Array) -> tuple[float, Array]:
            curvature = (x - origin) @ hessian
            return origin_value + float(
                np.vdot(slope + 0.5 * curvature, x - origin)
            ), slope + curvature

        _iterate(search, evaluate_model, 5 * iterations)
    else:
        _iterate(search, search.evaluate_candidate, iterations)


def _iterate(search: Search, oracle: Oracle, iterations: int) -> None:
    x, value, gradient = search.points, search.value, search.gradient
    search.update_lower_bound(x, value, gradient)
    step = search.units.min() / (np.abs(gradient).max() or 1.0)
    recent = deque([value], maxlen=10)
    for count in range(1, iterations + 1):
        if search.has_gap_below(TARGET_GAP):
            return
        move = search.project(x - step * gradient) - x
        slope, tolerance = np.vdot(gradient, move), 1e-14 * search.scale
        for _ in range(30):
            value, new_gradient = oracle(x + move)
            if value <= max(recent) + 1e-4 * slope + tolerance:
                break
            move, slope = move / 4, slope / 4
        else:
            break
        if not move.any():
            break
        change, x, gradient = new_gradient - gradient, x + move, new_gradient
        recent.append(value)
        curvature = np.vdot(move, change)
        step = np.vdot(move, move) / curvature if curvature > 0 else 10 * step
        step = min(step, 1e8 * search.domain.diameter / (np.abs(gradient).max() or 1.0))
        if oracle == search.evaluate_candidate:
            search.update_lower_bound(x, value, gradient)
        elif count % 20 == 0:
            search.update_lower_bound(x, *search.evaluate_candidate(x))
    search.update_lower_bound(x, *search.evaluate_candidate(x))
