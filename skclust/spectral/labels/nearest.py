"""The nearest of some nodes, in space or along a network."""

import numpy as np

from skclust._core.neighbors import nearest_neighbors
from skclust._graph.adjacency import nearest_sources
from skclust.spectral.graphs.node_graph import NodeGraph


def nearest_members(graph: NodeGraph, is_member: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's distance to the nearest member, and that member: -1 without a path."""
    if graph.points is None:
        return nearest_sources(graph.adjacency, is_member)
    members, others = np.flatnonzero(is_member), np.flatnonzero(~is_member)
    distances, hosts = np.zeros(len(is_member)), np.arange(len(is_member))
    found = nearest_neighbors(graph.points[members], 1, graph.points[others])
    distances[others], hosts[others] = found.distances[:, 0], members[found.indices[:, 0]]
    return distances, hosts
