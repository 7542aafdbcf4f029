"""Holding every cluster to a least mass."""

import numpy as np

from skclust._graph.separation import REST, separate_groups
from skclust.spectral.graphs.node_graph import NodeGraph
from skclust.spectral.labels.nearest import nearest_members


def meets_limit(labels: np.ndarray, masses: np.ndarray, limit: float) -> bool:
    """Say whether every cluster that has a node has this mass."""
    sizes = np.bincount(labels, masses)
    return bool(sizes[sizes > 0].min() >= limit)


def enforce_limit(graph: NodeGraph, labels: np.ndarray, limit: float) -> np.ndarray:
    """Grow each light cluster by its nearest nodes, lightest first, or else dissolve it."""
    masses, is_settled = graph.masses, np.zeros(labels.max() + 1, bool)
    while True:
        sizes = np.bincount(labels, masses, len(is_settled))
        waiting = np.flatnonzero((sizes > 0) & (sizes < limit) & ~is_settled)
        if not len(waiting) or np.count_nonzero(sizes) == 1:
            return labels
        cluster = waiting[sizes[waiting].argmin()]
        is_member, is_settled[cluster] = labels == cluster, True
        # A cluster that has not had its turn may run short, since it can still grow elsewhere.
        spare = sizes - np.where(is_settled, limit, limit / 2)
        taken = _take(_reachable(graph, is_member), labels, masses, spare, limit - sizes[cluster])
        if taken:
            labels = labels.copy()
            labels[taken] = cluster
        else:
            hosts = nearest_members(graph, ~is_member)[1]
            sizes[cluster] = 0
            labels = np.where(hosts < 0, sizes.argmax(), labels[hosts])


def _reachable(graph: NodeGraph, is_member: np.ndarray) -> np.ndarray:
    """Return the nodes that a cluster may take, nearest first. One that is separate takes none."""
    if graph.points is not None and len(
        separate_groups(graph.points, np.where(is_member, 0, REST))
    ):
        return np.empty(0, np.intp)
    distances = nearest_members(graph, is_member)[0]
    others = np.flatnonzero(~is_member & (distances < np.inf))
    return others[np.argsort(distances[others], kind="stable")]


def _take(
    order: np.ndarray, labels: np.ndarray, masses: np.ndarray, spare: np.ndarray, needed: float
) -> list[int]:
    """Return the first nodes that their clusters can spare, or none if those are too light."""
    taken = []
    for node in order[masses[order] <= spare[labels[order]]]:
        if masses[node] <= spare[labels[node]]:
            taken.append(node)
            spare[labels[node]] -= masses[node]
            if (needed := needed - masses[node]) <= 0:
                return taken
    return []
