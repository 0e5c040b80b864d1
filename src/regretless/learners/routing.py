"""Hedge over all paths of a graph, in time linear in the number of edges."""

from collections.abc import Hashable

import numpy as np

from regretless.arrays import Array, check_positive
from regretless.domains.paths import Paths
from regretless.engine import Hint, Learner, Loss
from regretless.state import register
from regretless.state.fields import Boolean, Derived, Floats, Instance, Scratch
from regretless.vectors import add, add_scaled_into, copy, divide_or_zero, dot, fill


@register(
    "learners.router",
    domain=Instance(Paths, dim="dim"),
    is_adaptive=Boolean(),
    temperature=Floats(1),
    costs=Floats("dim"),
    predicted_costs=Scratch("dim"),
    gap_sum=Floats(1),
    last_action=Floats("dim"),
    is_traced=Derived("False"),
    invariants=("ticket_size == 2 * dim",),
)
class Router(Learner):
    """Weight every path by exp(-rate * its cumulative cost), and play each edge's total weight.

    The weights factorise over edges, so two passes over the graph compute them (Takimoto and
    Warmuth, 2003). A loss holds the edge costs, and a hint their forecast. Without a `rate` this
    is AdaHedge: it is scale-free, and regret against the best of N paths is at most twice the sum
    of the mixability gaps, O(sqrt(T log N)) times the largest error in a path's forecast cost.

    Args:
        edges: Pairs (from, to), a NetworkX graph, or a `Paths` domain.
        source: By default the only node without incoming edges.
        target: By default the only node without outgoing edges.
        rate: A fixed learning rate.

    >>> router = Router([("a", "b"), ("b", "c"), ("a", "c")])
    >>> router.update([1.0, 1.0, 5.0])
    >>> router.path()
    ['a', 'b', 'c']
    """

    domain: Paths

    def __init__(
        self,
        edges: object,
        source: Hashable = None,
        target: Hashable = None,
        *,
        rate: float | None = None,
    ) -> None:
        paths = edges if isinstance(edges, Paths) else Paths(edges, source, target)
        super().__init__(paths, 2 * paths.dim)
        self.is_adaptive = rate is None
        self.temperature = np.array([0.0 if rate is None else 1 / check_positive(rate, "rate")])
        self.costs, self.predicted_costs = np.zeros(self.dim), np.zeros(self.dim)
        self.gap_sum, self.last_action = np.zeros(1), paths.center.copy()
        self.is_traced = False

    def enable_tracing(self) -> None:
        """Sum the mixability gaps at a fixed rate too, for a certificate."""
        self.is_traced = True

    def decide(self, context: object, hint: Hint, ticket: Array) -> None:
        hint_costs = ticket[self.dim :]
        if hint.given:
            hint.evaluate(self.last_action, hint_costs)
        else:
            fill(hint_costs, 0.0)
        add_scaled_into(self.costs, 1.0, hint_costs, self.predicted_costs)
        if len(hint.pending_hints):
            add(self.predicted_costs, 1.0, hint.pending_hints)
        self.domain.soft_minimum(self.predicted_costs, self.temperature[0])
        self.domain.propagate_flow(ticket[: self.dim])

    def learn(self, context: object, ticket: Array, loss: Loss) -> None:
        flow, hint_costs = ticket[: self.dim], ticket[self.dim :]
        add_scaled_into(self.costs, 1.0, hint_costs, self.predicted_costs)
        add(self.costs, 1.0, loss.gradient)
        copy(flow, self.last_action)
        if self.is_adaptive or self.is_traced:
            gap = dot(flow, loss.gradient) - dot(flow, hint_costs)
            gap += self.domain.soft_minimum(self.predicted_costs, self.temperature[0])
            gap -= self.domain.soft_minimum(self.costs, self.temperature[0])
            self.gap_sum[0] += max(gap, 0.0)
        if self.is_adaptive:
            self.temperature[0] = divide_or_zero(self.gap_sum[0], self.domain.log_count)

    def path(
        self, hint: object = None, seed: int | np.random.Generator | None = None
    ) -> list[Hashable]:
        """Return the nodes of this round's most likely path or, given `seed`, of a sampled one.

        The guarantee is for sampled paths. Pass the same generator as `seed` in every round.
        """
        paths, flow = self.domain, self.predict(hint)
        return paths.nodes(
            paths.find_likeliest_path(flow) if seed is None else paths.sample(flow, seed)
        )
