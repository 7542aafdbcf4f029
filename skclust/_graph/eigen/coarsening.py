"""Aggregation: ever smaller graphs that keep the weak links of a large one.

Aggregates grow round seed nodes as in Vanek, Mandel and Brezina (1996), "Algebraic multigrid by
smoothed aggregation for second and fourth order elliptic problems". The anchors are our own.
"""

from typing import NamedTuple

import numpy as np

from skclust._core.compilation import kernel
from skclust._graph.adjacency import Graph, contract

# A node joins along an edge of at least this fraction of its heaviest, and so across no weak link.
STRONG_EDGE = 0.15
GROUP_SIZE = 12  # Larger groups make cheaper levels, which the fine one resembles less.


class Hierarchy(NamedTuple):
    """Graphs from fine to coarse. ``groups[i]`` maps the nodes of graph i to those of the next."""

    graphs: list[Graph]
    groups: list[np.ndarray]


def coarsen(graph: Graph, n_nodes: int, n_anchors: int) -> Hierarchy:
    """Contract a connected graph again and again, until at most `n_nodes` are left.

    At each level the `n_anchors` nodes with the least link for their mass follow no other. Each is
    nearly a component, so merging it away would remove a small eigenvalue. Every other node finds
    a partner, so with `n_nodes` well above `n_anchors` each level is much smaller than the last.
    """
    hierarchy = Hierarchy([graph], [])
    while graph.n_nodes > n_nodes:
        anchors = np.argpartition(graph.links / graph.masses, n_anchors)[:n_anchors]
        groups, n_groups = aggregate_nodes(graph, GROUP_SIZE, anchors=anchors)
        graph = contract(graph, groups, n_groups)
        hierarchy.graphs.append(graph)
        hierarchy.groups.append(groups)
    return hierarchy


def aggregate_nodes(
    graph: Graph, size: int, *, sides: np.ndarray | None = None, anchors: np.ndarray | None = None
) -> tuple[np.ndarray, int]:
    """Return groups of up to about `size` tightly linked nodes, and their count.

    No group spans two `sides`, or holds two `anchors`.
    """
    sides = np.zeros(graph.n_nodes, np.uint32) if sides is None else sides.astype(np.uint32)
    groups = np.full(graph.n_nodes, -1, np.int32)
    closest, heaviest = np.empty_like(groups), np.empty(graph.n_nodes)
    graph.map_nodes(_heaviest_edges, sides, closest, heaviest)
    if anchors is not None:
        closest[anchors], heaviest[anchors] = anchors, np.inf
    n_groups = _grow_aggregates(graph, sides, size, closest, STRONG_EDGE * heaviest, groups)
    return groups.view(np.uint32), n_groups


@kernel
def _heaviest_edges(
    graph: Graph,
    sides: np.ndarray,
    closest: np.ndarray,
    heaviest: np.ndarray,
    start: int,
    stop: int,
) -> None:
    starts, neighbors, weights, _, _ = graph
    for node in range(start, stop):
        best, most = node, 0.0
        for edge in range(starts[node], starts[node + 1]):
            weight = weights[edge] * (sides[neighbors[edge]] == sides[node])
            best = neighbors[edge] if weight > most else best
            most = max(most, weight)
        closest[node], heaviest[node] = best, most


@kernel
def _grow_aggregates(
    graph: Graph,
    sides: np.ndarray,
    size: int,
    closest: np.ndarray,
    thresholds: np.ndarray,
    groups: np.ndarray,
) -> int:
    """Let each free node gather the free neighbours with strong edges to it, or else join one."""
    starts, neighbors, weights, _, _ = graph
    n_groups = 0
    for node in range(len(groups)):
        if groups[node] >= 0:
            continue
        count = 1
        for edge in range(starts[node], starts[node + 1]):
            if count == size:
                break
            other = neighbors[edge]
            is_free = (groups[other] < 0) & (sides[other] == sides[node])
            follows = is_free & (weights[edge] >= thresholds[other])
            groups[other] = n_groups if follows else groups[other]
            count += follows
        leader = node if count > 1 else closest[node]
        if groups[leader] < 0:
            groups[leader] = n_groups
            n_groups += 1
        groups[node] = groups[leader]
    return n_groups
