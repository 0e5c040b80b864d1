"""Distributions over the paths of a directed acyclic graph, as unit flows on its edges."""

import math
from collections.abc import Callable
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from regretless.arrays import Array, check_vector
from regretless.domains.base import Domain
from regretless.domains.conic import (
    ConicForm,
    create_bound_blocks,
    create_identity,
    stack_constraints,
)
from regretless.domains.flows import Network
from regretless.domains.graphs import GraphLike, Node, find_path_nodes, read_edges
from regretless.errors import InputError
from regretless.jit import call
from regretless.state import clone, register
from regretless.state.fields import Data, Derived, Instance, Integers, ListOf, Real, Scratch
from regretless.vectors import exp_nonpositive, fill


@register(
    "domains.paths",
    edges=ListOf(Data(), "dim"),
    network=Instance(Network),
    edge_indices=Integers("len(network.tails)", minimum=0, below="dim"),
    log_count=Real(),
    edge_offsets=Derived("_compute_edge_offsets(network)"),
    transitions=Scratch("len(edge_indices)"),
    min_costs=Scratch("network.node_count"),
    log_partitions=Scratch("network.node_count"),
    node_flows=Scratch("network.node_count"),
    invariants=("(np.diff(network.tails) >= 0).all()",),
)
class Paths(Domain):
    """The unit flows from `source` to `target`: coordinate e is the probability of using edge e.

    A linear loss gives the edges' costs, and a flow's loss is then the expected cost of a path.

    Args:
        edges: Pairs (from, to) of node names, or a NetworkX graph. Edges may be parallel.
        source: By default, the only node without incoming edges.
        target: By default, the only node without outgoing edges.

    >>> Paths([("a", "b"), ("b", "c"), ("a", "c")]).center
    array([0.5, 0.5, 0.5])
    """

    def __init__(self, edges: GraphLike, source: Node = None, target: Node = None) -> None:
        self.edges = read_edges(edges)
        nodes = find_path_nodes(self.edges, source, target)
        node_indices = {node: i for i, node in enumerate(nodes)}
        endpoints = np.array([[node_indices.get(node, -1) for node in edge] for edge in self.edges])
        # The network has the edges that lie on some path, sorted by tail. Node 0 is the source.
        on_path = np.flatnonzero(endpoints.min(axis=1) >= 0)
        self.edge_indices = on_path[np.argsort(endpoints[on_path, 0], kind="stable")]
        tails, heads = (endpoints[self.edge_indices, side] for side in (0, 1))
        self.network = Network(tails, heads, len(nodes))
        self.edge_offsets = _compute_edge_offsets(self.network)
        self.min_costs, self.log_partitions, self.node_flows = np.zeros((3, len(nodes)))
        self.transitions = np.zeros(len(self.edge_indices))
        super().__init__(np.zeros(len(self.edges)))
        call(_write_cheapest_flow, self, np.zeros(self.dim), self.center)
        #: The logarithm of the number of paths.
        self.log_count = float(self.log_partitions[0])
        max_length = self.extreme(np.ones(self.dim)).sum()
        self.diameter = math.sqrt(2 * max_length * (self.log_count > 0))

    def soft_minimum(self, costs: Array, temperature: float) -> float:
        """Return -temperature * log(sum over paths of exp(-cost / temperature)). Runs compiled.

        It writes into `transitions` each edge's probability given its tail, under those weights.
        Minimum costs are stored separately from the logarithms, so that a temperature of zero
        gives the uniform distribution over the cheapest paths.
        """
        heads, values = self.network.heads, self.transitions
        for node in range(self.network.node_count - 2, -1, -1):
            start, stop = self.edge_offsets[node], self.edge_offsets[node + 1]
            min_cost, max_log, total = math.inf, -math.inf, 0.0
            for k in range(start, stop):
                values[k] = costs[self.edge_indices[k]] + self.min_costs[heads[k]]
                min_cost = min(min_cost, values[k])
            for k in range(start, stop):
                excess = values[k] - min_cost
                if excess > 0.0:
                    excess = excess / temperature if temperature > 0.0 else math.inf
                values[k] = self.log_partitions[heads[k]] - excess
                max_log = max(max_log, values[k])
            for k in range(start, stop):
                values[k] = exp_nonpositive(values[k] - max_log)
                total += values[k]
            for k in range(start, stop):
                values[k] /= total
            self.min_costs[node], self.log_partitions[node] = min_cost, max_log + math.log(total)
        return self.min_costs[0] - temperature * self.log_partitions[0]

    def propagate_flow(self, flow: Array) -> None:
        """Write the unit flow that follows `transitions` into `flow`. Runs compiled."""
        fill(flow, 0.0)
        fill(self.node_flows, 0.0)
        self.node_flows[0] = 1.0
        for k in range(len(self.edge_indices)):
            edge_flow = self.node_flows[self.network.tails[k]] * self.transitions[k]
            flow[self.edge_indices[k]] = edge_flow
            self.node_flows[self.network.heads[k]] += edge_flow

    def project_into(self, x: Array) -> None:
        flows = self.transitions
        for k in range(len(flows)):
            flows[k] = x[self.edge_indices[k]]
        self.network.project_into(flows)
        fill(x, 0.0)
        for k in range(len(flows)):
            x[self.edge_indices[k]] = flows[k]

    def extreme(self, direction: Array) -> Array:
        flow = np.zeros(self.dim)
        flow[self.cheapest(-direction)] = 1.0
        return flow

    def cheapest(self, costs: ArrayLike) -> list[int]:
        """Return the indices in `edges` of a cheapest path, from the source to the target."""
        flow = np.zeros(self.dim)
        call(_write_cheapest_flow, clone(self), check_vector(costs, "costs", self.dim), flow)
        return self._trace_path(flow, np.argmax)

    def find_likeliest_path(self, flow: ArrayLike) -> list[int]:
        """Return the edge indices of the path that `sample` draws most often."""
        flows = np.maximum(self._check_flow(flow)[self.edge_indices], 1e-300)
        costs, tails = np.zeros(self.dim), self.network.tails
        costs[self.edge_indices] = np.log(np.bincount(tails, flows)[tails] / flows)
        return self.cheapest(costs)

    def sample(self, flow: ArrayLike, seed: int | np.random.Generator | None = None) -> list[int]:
        """Draw a path that uses each edge with the probability that `flow` gives it."""
        rng = np.random.default_rng(seed)
        return self._trace_path(
            self._check_flow(flow), lambda flows: rng.choice(len(flows), p=flows / flows.sum())
        )

    def nodes(self, path: list[int]) -> list[Node]:
        """Return the names of the nodes on a path of edge indices."""
        return [self.edges[path[0]][0], *(self.edges[edge][1] for edge in path)]

    def conic(self) -> ConicForm:
        network, nodes = self.network, create_identity(self.network.node_count)
        selection = create_identity(self.dim)[self.edge_indices]
        net_outflow = (nodes[network.tails] - nodes[network.heads]).T @ selection
        conservation = "zero", net_outflow.tocsr()[:-1], np.eye(1, network.node_count - 1)[0]
        caps = np.where(np.isin(np.arange(self.dim), self.edge_indices), np.inf, 0.0)
        bounds = create_bound_blocks(np.zeros(self.dim), caps)
        return stack_constraints(self.dim, conservation, *bounds)

    def _check_flow(self, flow: ArrayLike) -> Array:
        if not self.contains(flow):
            raise InputError("flow is not a unit flow. Pass a learner's action, or a projection.")
        return np.maximum(flow, 0.0)

    def _trace_path(self, flow: Array, select_edge: Callable[[Array], SupportsIndex]) -> list[int]:
        node, path = 0, []
        while node < self.network.node_count - 1:
            start, stop = self.edge_offsets[node : node + 2]
            k = start + select_edge(flow[self.edge_indices[start:stop]])
            path.append(int(self.edge_indices[k]))
            node = self.network.heads[k]
        return path

    def __repr__(self) -> str:
        return f"Paths(edges={self.dim}, nodes={self.network.node_count})"


def _compute_edge_offsets(network: Network) -> Array:
    """Return the index of each node's first outgoing edge."""
    return np.searchsorted(network.tails, np.arange(network.node_count))


def _write_cheapest_flow(paths: Paths, costs: Array, flow: Array) -> None:
    paths.soft_minimum(costs, 0.0)
    paths.propagate_flow(flow)
