"""Read a list of edges as a directed acyclic graph with a source and a target."""

from collections import defaultdict
from collections.abc import Hashable
from graphlib import CycleError, TopologicalSorter
from typing import Any

from regretless.errors import InputError, make_unknown_name_error

type Node = Hashable
type Edges = list[tuple[Node, Node]]
# Pairs of nodes, an array of them, or a NetworkX graph.
type GraphLike = Any


def read_edges(graph: GraphLike) -> Edges:
    """Return (tail, head) pairs from a sequence, an array or a NetworkX graph."""
    pairs = graph.edges if hasattr(graph, "edges") else graph
    pairs = pairs() if callable(pairs) else pairs
    pairs = pairs.tolist() if hasattr(pairs, "tolist") else pairs
    try:
        edges = [(tail, head) for tail, head in pairs]
        set(edges)  # Node names must be hashable.
    except TypeError, ValueError:
        raise InputError("The edges must be pairs (from, to) of node names or numbers.") from None
    if not edges:
        raise InputError("The graph has no edges.")
    return edges


def find_path_nodes(edges: Edges, source: Node, target: Node) -> list[Node]:
    """Return the nodes on any path from `source` to `target`, in topological order."""
    predecessors, successors = defaultdict(list), defaultdict(list)
    for tail, head in edges:
        predecessors[head].append(tail)
        successors[tail].append(head)
    try:
        order = list(TopologicalSorter(predecessors).static_order())
    except CycleError as error:
        cycle = " -> ".join(map(repr, error.args[1][:12]))
        raise InputError(f"The graph must be acyclic, but has the cycle {cycle}.") from None
    source = _resolve_endpoint("source", source, order, predecessors)
    target = _resolve_endpoint("target", target, order, successors)
    descendants, ancestors = {source}, {target}
    for forward, backward in zip(order, reversed(order)):
        descendants.update(successors[forward] if forward in descendants else ())
        ancestors.update(predecessors[backward] if backward in ancestors else ())
    if source == target or target not in descendants:
        raise InputError(f"No path leads from {source!r} to {target!r}.")
    return [node for node in order if node in descendants and node in ancestors]


def _resolve_endpoint(
    parameter: str, node: Node, nodes: list[Node], neighbours: dict[Node, list[Node]]
) -> Node:
    """Validate `node`, or if it is None, return the only node without `neighbours`."""
    if node is None:
        candidates = [candidate for candidate in nodes if not neighbours[candidate]]
        if len(candidates) > 1:
            first, second = candidates[:2]
            raise InputError(f"Give {parameter}=: it could be {first!r} or {second!r}.")
        return candidates[0]
    if node not in nodes:
        raise make_unknown_name_error("node", str(node), map(str, nodes))
    return node
