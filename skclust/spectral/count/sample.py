"""The points on which clusters are counted: a bounded sample, in its separate groups."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from skclust._core.neighbors import Neighbors, nearest_neighbors
from skclust._core.observations import LEAST_ROWS, Observations
from skclust._core.tables import largest_first
from skclust._core.validation import Points
from skclust._graph import approximation
from skclust._graph.dimension import is_low_dimensional
from skclust._graph.directions import directed_graph
from skclust._graph.knn_graph import DEFAULT_NEIGHBORS, neighbor_lists
from skclust._graph.separation import CLUSTER_MASS, SMALL
from skclust.spectral.count.tree import LEAST_NODES

# In d dimensions, chance makes a step in a neighbour list this wide once in exp(6 d). So in many
# dimensions half of it is enough.
WIDE_STEP = 6


class GroupedPoints(NamedTuple):
    """Points of the groups that are large enough to search for clusters inside them."""

    points: Points
    rows: np.ndarray  # the row that each comes from
    lists: Neighbors
    groups: np.ndarray
    weights: np.ndarray  # of one row at each point
    masses: np.ndarray  # of all the rows that each stands for
    copies: np.ndarray  # how often each would come up in a sample of the rows
    is_low_dimensional: bool
    n_groups: int
    n_other_groups: int  # Piles, and groups that the sample all but misses. Each is one cluster.


def are_clusters(sizes: np.ndarray, min_size: float) -> np.ndarray:
    """Say which separate groups count. A few rows are outliers beside a far larger group."""
    return (sizes > 0) & (sizes >= max(min(CLUSTER_MASS, SMALL * sizes.max()), min_size))


def draw_sample(seen: Observations, min_size: float, rng: np.random.Generator) -> GroupedPoints:
    """Sample the points, and find the separate groups, even those that the sample misses."""
    n_points, most = len(seen.masses), approximation.MAX_SMALL_NODES
    drawn = searched = owners = np.arange(n_points)
    if n_points > most:
        # A pile is as likely to be drawn as one of its rows.
        drawn = np.sort(np.argpartition(rng.exponential(size=n_points) / seen.counts, most)[:most])
        reach, nearest = nearest_neighbors(seen.points[drawn], LEAST_ROWS, seen.points)
        # A far group with too few points in the sample has all its points among the remote.
        searched = np.union1d(drawn, largest_first(reach[:, -1], most // LEAST_ROWS))
        owners = searched.searchsorted(drawn[nearest[:, 0]])
        owners[searched] = np.arange(len(searched))
    lists = neighbor_lists(seen.points[searched], DEFAULT_NEIGHBORS)
    is_low = is_low_dimensional(seen.points[searched], lists)
    step = WIDE_STEP if is_low else WIDE_STEP / 2
    groups = _separate_groups(lists, seen.counts[searched], step)[owners]
    is_cluster = are_clusters(np.bincount(groups, seen.masses), min_size)
    is_large = is_cluster & (np.bincount(groups[drawn], None, len(is_cluster)) >= LEAST_NODES)
    kept = drawn[is_large[groups[drawn]]]
    points, counts = seen.points[kept], seen.counts[kept]
    if 0 < len(kept) < len(searched):
        lists = neighbor_lists(points, DEFAULT_NEIGHBORS)
    weights, rate = seen.masses[kept] / counts, len(drawn) / n_points
    masses, copies = weights * np.maximum(counts, 1 / rate), np.ceil(counts * rate).astype(np.intp)
    n_other = np.sum(is_cluster & ~is_large)
    return GroupedPoints(
        points,
        seen.rows[kept],
        lists,
        groups[kept],
        weights,
        masses,
        copies,
        is_low,
        int(is_large.sum()),
        int(n_other),
    )


def _separate_groups(lists: Neighbors, counts: np.ndarray, step: float) -> np.ndarray:
    """Return the components of the neighbour lists, each cut short at its first wide gap.

    A clump inside a cloud stays joined to it, by the lists of the rows around it.
    """
    # From the j-th neighbour to the next, j times the log of the distances' ratio is exponential.
    ranks = np.arange(lists.indices.shape[1])
    logs = np.log(np.maximum(lists.distances, np.finfo(float).tiny))
    is_gap = (ranks * np.diff(logs, prepend=0) > step) & (ranks >= LEAST_NODES - 1)
    is_pile = counts > 1
    is_gap[is_pile] = True  # Its nearest neighbours are its own copies.
    is_edge = ~np.logical_or.accumulate(is_gap, axis=1)
    if np.sum(~is_pile) < SMALL * counts.sum():  # A few loose rows are no cloud that joins piles.
        is_edge &= ~is_pile[lists.indices]
    edges = directed_graph(is_edge, lists.indices)
    edges.eliminate_zeros()
    return connected_components(edges, directed=False)[1]
