"""Joining a graph's components by where they lie, when there are more than clusters."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skclust._core.neighbors import Neighbors, nearest_neighbors
from skclust._core.validation import Points
from skclust._graph.knn_graph import DEFAULT_NEIGHBORS, neighbor_lists
from skclust._graph.separation import SPACING_RANK


def join_components(
    points: Points, masses: np.ndarray, components: np.ndarray, n_clusters: int
) -> np.ndarray:
    """Return labels that split no component. The cut cannot choose among these: all cut nothing."""
    # Among a few groups, the gap between every pair is measured.
    groups, most = components, max(n_clusters, DEFAULT_NEIGHBORS)
    if groups.max() >= most:
        neighbors = neighbor_lists(points, SPACING_RANK)
        while (surplus := groups.max() + 1 - most) > 0:
            lightest = np.argsort(np.bincount(groups, masses), kind="stable")[: -(-surplus // 2)]
            groups = _join_to_nearest(points, neighbors, groups, np.isin(groups, lightest))
    if groups.max() >= n_clusters:
        weights = np.bincount(groups, masses)
        groups = _join_closest(_gaps(points, groups), weights, n_clusters)[groups]
    return groups


def _join_to_nearest(
    points: Points, neighbors: Neighbors, groups: np.ndarray, moves: np.ndarray
) -> np.ndarray:
    """Join each moving group to the nearest that is in its neighbour lists or does not move."""
    movers, stayers = np.flatnonzero(moves), np.flatnonzero(~moves)
    fixed = nearest_neighbors(points[stayers], 1, points[movers])
    targets = groups[np.hstack([neighbors.indices[movers], stayers[fixed.indices]])]
    distances = np.hstack([neighbors.distances[movers], fixed.distances])
    distances[targets == groups[movers, None]] = np.inf
    by_gap = np.argsort(distances.min(axis=1), kind="stable")
    moved, closest = np.unique(groups[movers[by_gap]], return_index=True)
    rows = by_gap[closest]
    joins = (moved, targets[rows, distances[rows].argmin(axis=1)])
    links = sparse.csr_array((np.ones(len(moved)), joins), (groups.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][groups]


def _gaps(points: Points, groups: np.ndarray) -> np.ndarray:
    """Return the least distance between each pair of groups; infinity on the diagonal."""
    count = groups.max() + 1
    gaps = np.full((count, count), np.inf)
    for group in range(count - 1):
        later = np.flatnonzero(groups > group)
        found = nearest_neighbors(points[np.flatnonzero(groups == group)], 1, points[later])
        np.minimum.at(gaps[group], groups[later], found.distances[:, 0])
    return np.minimum(gaps, gaps.T)


def _join_closest(gaps: np.ndarray, weights: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return each group's cluster. A join costs the gap times the lighter group's weight."""
    clusters = np.arange(len(weights))
    for _ in range(len(weights) - n_clusters):
        totals = np.bincount(clusters, weights)[clusters]
        costs = np.where(clusters[:, None] == clusters, np.inf, gaps * totals[:, None])
        light, heavy = np.unravel_index(costs.argmin(), costs.shape)
        clusters[clusters == clusters[light]] = clusters[heavy]
    return np.unique(clusters, return_inverse=True)[1]
