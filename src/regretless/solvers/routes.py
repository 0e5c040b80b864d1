"""Learn a route through a graph from a table of its edges' costs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from regretless.api.result import Result
from regretless.api.running import run
from regretless.arrays import to_float_array
from regretless.domains.graphs import GraphLike, Node
from regretless.domains.paths import Paths
from regretless.engine import Learner
from regretless.errors import InputError
from regretless.hints import Predictor
from regretless.hints.predictors import Noisy, Perfect
from regretless.learners.routing import Router
from regretless.losses import Linear
from regretless.losses.rows import check_matrix


@dataclass
class Routing:
    """The result of `route`. Paths are lists of nodes.

    Attributes:
        cost: The expected total cost of the routes played.
        best_cost: The total cost of `best_path`, the best fixed path in hindsight.
        next_path: The likeliest path for the next round.
        learner: Save it, or pass it to `route` to continue.
        result: The run, whose actions are each edge's probability.
    """

    cost: float
    best_cost: float
    best_path: list[Node]
    next_path: list[Node]
    learner: Learner
    result: Result

    @property
    def regret(self) -> float:
        return self.cost - self.best_cost

    def __repr__(self) -> str:
        return (
            f"Routing(cost={self.cost:.6g}, regret={self.regret:.6g}, next_path={self.next_path})"
        )


def _is_cost_row(hint: object) -> bool:
    """Return whether `hint` is one round's forecasts, as opposed to a source of hints."""
    return np.isscalar(hint[0]) if isinstance(hint, list | tuple | np.ndarray) else False


def route(
    graph: GraphLike | Learner,
    costs: ArrayLike | Linear,
    hints: object = None,
    *,
    source: Node = None,
    target: Node = None,
    delay: int = 0,
) -> Routing:
    """Choose a route before each row of `costs` is seen, and compare with the best fixed path.

    Args:
        graph: Pairs (from, to), a NetworkX graph, or a learner on `Paths`, which is advanced.
        costs: A row for each round and a column for each edge, in the order of the edges.
        hints: Forecasts of the costs, or a predictor. An extra last row is for the next round.
        source: By default the only node without innext_hint edges.
        target: By default the only node without outgoing edges.
        delay: Costs become known this many rounds late.

    >>> route([("a", "b"), ("b", "c"), ("a", "c")], [[1, 1, 5], [1, 2, 4]])
    Routing(cost=6.7, regret=1.7, next_path=['a', 'b', 'c'])
    """
    learner = graph if isinstance(graph, Learner) else Router(graph, source, target)
    if not isinstance(paths := learner.domain, Paths):
        raise InputError(f"route needs a learner on rg.Paths(edges), not on {paths!r}.")
    rows = check_matrix(costs.slopes if isinstance(costs, Linear) else costs, "The costs")
    if rows.shape[1] != paths.dim:
        raise InputError(
            f"The costs have {rows.shape[1]} columns, but there are {paths.dim} edges."
        )
    next_hint: object = None
    if isinstance(hints, Predictor):
        # Perfect and noisy hints would need the next round's costs.
        next_hint = None if isinstance(hints, Perfect | Noisy) else hints
    elif hasattr(hints, "shape") or (isinstance(hints, list) and hints and _is_cost_row(hints[0])):
        hints = to_float_array(hints, "The hints", 2)
        if len(hints) == len(rows) + 1:
            hints, next_hint = hints[:-1], hints[-1]
    with learner.transaction():
        result = run(learner, rows, hints, delay=delay)
        next_path = paths.nodes(paths.find_likeliest_path(learner.predict(next_hint)))
    best_path = paths.cheapest(totals := rows.sum(axis=0))
    cost, best_cost = float(result.losses.sum()), float(totals[best_path].sum())
    return Routing(cost, best_cost, paths.nodes(best_path), next_path, learner, result)
