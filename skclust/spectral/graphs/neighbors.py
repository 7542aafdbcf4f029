"""The neighbour graphs of some nodes."""

import math
from functools import partial
from typing import Any

import numpy as np

from skclust._core.memory import RequestTooLargeError, check_memory
from skclust._core.neighbors import Neighbors, approximate_neighbors, nearest_neighbors
from skclust._core.progress import Tick
from skclust._core.validation import Points
from skclust._graph import approximation
from skclust._graph.knn_graph import first_neighbors, neighbor_graph
from skclust._graph.neighborhoods import Neighborhoods, find_neighborhoods
from skclust.spectral.graphs.node_graph import NodeGraph, node_graph
from skclust.spectral.nodes import Nodes

_BYTES_PER_EDGE = 100  # At the peak, with the eigensolver's copies.
_MAX_COMPARISONS = 1e11  # Of the lists at the two ends of every edge: about a minute's work.


def is_large_and_wide(X: Points) -> bool:
    """Say whether rows get approximate neighbours, since exact ones would take quadratic time."""
    return (
        isinstance(X, np.ndarray)
        and X.shape[0] >= approximation.APPROXIMATE_ROWS
        and X.shape[1] >= approximation.APPROXIMATE_FEATURES
    )


def search_neighborhoods(
    nodes: Nodes, n_neighbors: int, n_clusters: int, tick: Tick
) -> Neighborhoods:
    """Find lists for a graph of `n_neighbors`, or refuse one that is too large."""
    n_nodes = len(nodes.masses)
    check_memory(
        n_nodes * n_neighbors * _BYTES_PER_EDGE,
        f"A graph of {n_nodes:,} rows with {n_neighbors:,} neighbours each",
        "Lower n_neighbors.",
    )
    if n_nodes * n_neighbors**2 > _MAX_COMPARISONS:
        most = math.isqrt(int(_MAX_COMPARISONS / n_nodes))
        raise RequestTooLargeError(
            f"A graph of {n_nodes:,} rows takes too long with n_neighbors above {most:,}, got "
            f"{n_neighbors:,}. To join all pairs, pass affinity='rbf'."
        )
    search = partial(_search, tick)
    return find_neighborhoods(nodes.points, nodes.masses, n_clusters, search, n_neighbors)


def local_scale_graph(
    near: Neighborhoods, n_neighbors: int, is_low_dimensional: bool, n_clusters: int
) -> NodeGraph:
    """Return the graph whose weights follow each node's own spacing."""
    W = neighbor_graph(
        first_neighbors(near.lists, n_neighbors), is_low_dimensional, n_clusters, near.masses
    )
    return listed_graph(near, W)


def listed_graph(near: Neighborhoods, W: Any) -> NodeGraph:
    """Return the graph of some weights on the lists' edges."""
    return node_graph(W, near.masses, points=near.points, pieces=near.pieces, owners=near.owners)


def _search(tick: Tick, points: Points, count: int) -> Neighbors:
    if is_large_and_wide(points):
        return approximate_neighbors(points, count, tick)
    return nearest_neighbors(points, count)
