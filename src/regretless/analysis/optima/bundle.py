"""A proximal bundle method (Kiwiel, 1990), for losses known only by values and subgradients."""

import numpy as np

from regretless.analysis.optima.conic import ConicProgram, CuttingPlane
from regretless.analysis.optima.search import SUFFICIENT_GAP, Search


def minimise(search: Search, iterations: int) -> None:
    """Minimise the upper envelope of tangent planes, near the best point, and add a plane there."""
    dim = search.points.shape[1]
    cut_points, cut_gradients, values = search.points, search.gradient, np.array([search.value])
    step = search.units.min() / (np.abs(cut_gradients).max() or 1.0)
    cutting_planes: list[CuttingPlane] = []
    for _ in range(iterations):
        x, value = search.points, search.value
        # How far below the best value each plane passes at the best point.
        errors = np.maximum(value - values - ((x - cut_points) * cut_gradients).sum(axis=1), 0.0)
        program = ConicProgram(search, np.zeros((1, dim)), np.eye(dim)[None] / step, cutting_planes)
        epigraph_scale = np.abs(cut_gradients @ np.diag(search.units)).max() or 1.0
        epigraph_index = program.add_variables(np.ones(1), epigraph_scale)
        rows = program.add_constraints(
            {0: cut_gradients, epigraph_index: -np.ones((len(errors), 1))}, errors
        )
        if (solution := program.solve()) is None:
            return
        target, weights = solution[0], np.maximum(solution[1][rows], 1e-300)
        weights /= weights.sum()
        search.update_lower_bound(
            x, value - weights @ errors, (weights @ cut_gradients)[None], uses_curvature=False
        )
        if search.has_gap_below(SUFFICIENT_GAP / 10):
            return
        predicted_decrease = np.min(errors - cut_gradients @ (target - x)[0])
        new_value, gradient = search.evaluate_candidate(target)
        if new_value == np.inf:
            step /= 10
            continue
        if value - new_value > predicted_decrease / 2 or predicted_decrease < search.gap / 100:
            step *= 3
        elif new_value > value + 3 * predicted_decrease:
            step /= 1.5
        kept_indices = np.sort(np.argsort(-weights)[: 4 * dim + 20])
        cut_points, cut_gradients = (
            np.vstack([cut_points[kept_indices], target]),
            np.vstack([cut_gradients[kept_indices], gradient]),
        )
        values = np.append(values[kept_indices], new_value)
