"""The neighbour lists of some nodes, with each clump of near-copies as one node.

A clump would fill its own lists, and those of the rows round it, and so tear the graph.
"""

from typing import NamedTuple

import numpy as np

from skclust._core.distances import squared_distances
from skclust._core.neighbors import Neighbors, nearest_neighbors
from skclust._core.validation import Points
from skclust._graph.dimension import is_low_dimensional
from skclust._graph.knn_graph import (
    DEFAULT_NEIGHBORS,
    Search,
    default_neighbor_count,
    neighbor_lists,
)
from skclust._graph.separation import SEPARATION, SPACING_RANK, find_pieces, spacings


class Neighborhoods(NamedTuple):
    """Nodes with their lists, and what the lists show."""

    points: Points
    masses: np.ndarray
    lists: Neighbors
    pieces: np.ndarray
    is_low_dimensional: bool
    owners: np.ndarray  # For each given point, the node that stands for it.
    leaders: np.ndarray  # For each node, the given point that it lies on.

    def usual_count(self, n_clusters: int = 2) -> int:
        """Return how many neighbours a graph takes: few beside the rows of an average cluster."""
        n_rows = int(self.masses.sum() / np.median(self.masses))
        return min(default_neighbor_count(n_rows, n_clusters), len(self.masses) - 1)


def find_neighborhoods(
    points: Points,
    masses: np.ndarray,
    n_clusters: int,
    search: Search = nearest_neighbors,
    n_neighbors: int = DEFAULT_NEIGHBORS,
) -> Neighborhoods:
    """List at least `n_neighbors` for each of some distinct points, or all the others."""
    count = max(n_neighbors, DEFAULT_NEIGHBORS)
    lists = neighbor_lists(points, count, search)
    pieces, owners = find_pieces(lists, masses), np.arange(len(masses))
    leaders = owners
    if (is_clump := _clumps(points, lists, pieces, n_clusters)).any():
        firsts = np.unique(pieces, return_index=True)[1]
        heads = np.where(is_clump[pieces], firsts[pieces], owners)
        leaders, owners = np.unique(heads, return_inverse=True)
        points, masses = points[leaders], np.bincount(owners, masses)
        lists = neighbor_lists(points, count, search)
        pieces = find_pieces(lists, masses)
    is_low = is_low_dimensional(points, lists)
    return Neighborhoods(points, masses, lists, pieces, is_low, owners, leaders)


def _clumps(points: Points, lists: Neighbors, pieces: np.ndarray, n_clusters: int) -> np.ndarray:
    """Mark the pieces that are far narrower than the typical spacing.

    Where most rows lie in small pieces, and those are far more than the clusters, the typical
    spacing is that inside a clump, and every small piece is one.
    """
    sizes, spacing = np.bincount(pieces), spacings(lists)
    is_group = sizes > SPACING_RANK
    is_clump = is_group & (sizes * max(2 * n_clusters, DEFAULT_NEIGHBORS) < len(pieces))
    if 2 * sizes[is_clump].sum() > len(pieces) and is_clump.sum() > 2 * n_clusters:
        return is_clump
    widest = np.median(spacing) / SEPARATION
    is_clump = (2 * sizes > DEFAULT_NEIGHBORS) & (np.bincount(pieces, spacing) < sizes * widest)
    for piece in np.flatnonzero(is_clump):
        members = points[np.flatnonzero(pieces == piece)]
        is_clump[piece] = squared_distances(members, members[:1], root=True).max() < widest
    return is_clump & (len(pieces) - sizes[is_clump].sum() >= n_clusters)
