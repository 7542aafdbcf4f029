"""Joining a graph's components by where they lie, when there are more than clusters."""

import numpy as np

from skclust._core.neighbors import nearest_neighbors
from skclust._core.validation import Points

_FEW_GROUPS = 12  # Up to this many, the gap between every pair is measured.


def join_components(
    points: Points, masses: np.ndarray, components: np.ndarray, n_clusters: int
) -> np.ndarray:
    """Return labels that split no component. The cut cannot choose among these: all cut nothing."""
    groups, most = components, max(n_clusters, _FEW_GROUPS)
    while (count := groups.max() + 1) > most:
        groups = _absorb_lightest(points, masses, groups, (count - most + 1) // 2)
    if count > n_clusters:
        groups = _join_closest(_gaps(points, groups), np.bincount(groups, masses), n_clusters)[
            groups
        ]
    return groups


def _absorb_lightest(
    points: Points, masses: np.ndarray, groups: np.ndarray, n_moved: int
) -> np.ndarray:
    """Move each of the lightest groups into the nearest of the others."""
    weights = np.bincount(groups, masses)
    moves = np.zeros(len(weights), bool)
    moves[np.argsort(weights, kind="stable")[:n_moved]] = True
    movers, stayers = np.flatnonzero(moves[groups]), np.flatnonzero(~moves[groups])
    distances, indices = nearest_neighbors(points[stayers], 1, points[movers])
    by_distance = np.argsort(distances[:, 0], kind="stable")
    moved, closest = np.unique(groups[movers[by_distance]], return_index=True)
    renamed = np.cumsum(~moves) - 1
    renamed[moved] = renamed[groups[stayers[indices[by_distance[closest], 0]]]]
    return renamed[groups]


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
