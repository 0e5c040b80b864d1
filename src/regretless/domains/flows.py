"""Euclidean projection onto the unit flows of a network."""

import math

import numpy as np

from regretless.arrays import Array
from regretless.jit import Part
from regretless.state import register
from regretless.state.fields import Integer, Integers, Scratch
from regretless.vectors import add, add_scaled_into, copy, dot, fill, find_max_abs, scale


@register(
    "domains.network",
    tails=Integers(None),
    node_count=Integer(2, below="len(tails) + 2"),
    heads=Integers("len(tails)", below="node_count"),
    edge_differences=Scratch("len(tails)"),
    node_buffers=Scratch(4, "node_count"),
    invariants=("tails.min() >= 0", "(tails < heads).all()"),
)
class Network(Part):
    """Edges between nodes in topological order, with a unit flow from the first node to the last.

    The projection of v is max(v + the potential difference along each edge, 0), for the node
    potentials that conserve flow. Damped Newton steps find them. Each is solved by conjugate
    gradients on the edges with positive flow, so memory is linear in the number of edges.
    """

    def __init__(self, tails: Array, heads: Array, node_count: int) -> None:
        self.tails, self.heads, self.node_count = tails, heads, node_count
        self.edge_differences = np.zeros(len(tails))
        self.node_buffers = np.zeros((4, node_count))

    def project_into(self, x: Array) -> None:
        residual, update, sink = self.node_buffers[0], self.node_buffers[1], self.node_count - 1
        # Beyond this magnitude, rounding changes the result more than rescaling x does.
        scale(x, 1e9 / max(find_max_abs(x), 1e9))
        magnitude = 1.0 + find_max_abs(x)
        for _ in range(200 + 4 * self.node_count):
            fill(residual, 0.0)
            residual[0], residual[sink] = 1.0, -1.0
            self.add_net_outflow(x, x, -1.0, residual)
            max_residual = find_max_abs(residual)
            if not max_residual > 1e-13:
                break
            self.solve_newton_system(x, 0.1 * min(max(max_residual, 1e-6), 1.0) / magnitude)
            self.write_edge_differences(update)
            add(x, self.search_step_size(x, update[0] - update[sink]), self.edge_differences)
        for k in range(len(x)):
            x[k] = max(x[k], 0.0)

    def write_edge_differences(self, potentials: Array) -> None:
        for k in range(len(self.edge_differences)):
            self.edge_differences[k] = potentials[self.tails[k]] - potentials[self.heads[k]]

    def add_net_outflow(self, x: Array, flows: Array, factor: float, outflow: Array) -> None:
        """Add `factor` times each node's net outflow, over the edges with x > 0, to `outflow`."""
        for k in range(len(x)):
            flow = factor * flows[k] if x[k] > 0.0 else 0.0
            outflow[self.tails[k]] += flow
            outflow[self.heads[k]] -= flow

    def solve_newton_system(self, x: Array, damping: float) -> None:
        """Approximately solve (Laplacian of the edges with x > 0, + damping) update = residual."""
        residual, update = self.node_buffers[0], self.node_buffers[1]
        direction, product = self.node_buffers[2], self.node_buffers[3]
        fill(update, 0.0)
        copy(residual, direction)
        squared_norm = initial_norm = dot(residual, residual)
        for _ in range(2 * len(residual)):
            self.write_edge_differences(direction)
            fill(product, 0.0)
            add(product, damping, direction)
            self.add_net_outflow(x, self.edge_differences, 1.0, product)
            step = squared_norm / dot(direction, product)
            add(update, step, direction)
            add(residual, -step, product)
            previous_norm, squared_norm = squared_norm, dot(residual, residual)
            if squared_norm <= 1e-4 * initial_norm:
                break
            add_scaled_into(residual, squared_norm / previous_norm, direction, direction)

    def search_step_size(self, x: Array, linear_term: float) -> float:
        """Return the step along `edge_differences` that maximises the dual, or a smaller one."""
        step, low, high = 1.0, 0.0, math.inf
        for _ in range(60):
            slope, curvature, magnitude = linear_term, 0.0, abs(linear_term)
            for k in range(len(x)):
                difference = self.edge_differences[k]
                flow = x[k] + step * difference
                if flow > 0.0:
                    slope -= flow * difference
                    curvature += difference * difference
                    magnitude += abs(flow * difference)
            if abs(slope) <= 1e-13 * magnitude + 1e-3 * step * curvature:
                return step
            low, high = (step, high) if slope > 0.0 else (low, step)
            step = step + slope / curvature if curvature > 0.0 else math.inf
            if not low < step < high:
                step = 0.5 * (low + high) if high < math.inf else 4.0 * low
        return low
