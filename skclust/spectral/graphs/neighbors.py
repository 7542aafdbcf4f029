"""The neighbour lists of the nodes."""

import numpy as np

from skclust._core.memory import check_memory
from skclust._core.neighbors import Neighbors, approximate_neighbors
from skclust._core.progress import Tick
from skclust._core.validation import Points
from skclust._graph import approximation
from skclust._graph.knn_graph import (
    default_neighbor_count,
    neighbor_lists,
)
from skclust.spectral.nodes import Nodes

_BYTES_PER_EDGE = 100  # At the peak, with the eigensolver's copies.


def is_large_and_wide(X: Points) -> bool:
    """Say whether rows get approximate neighbours, since exact ones would take quadratic time."""
    return (
        isinstance(X, np.ndarray)
        and X.shape[0] >= approximation.APPROXIMATE_ROWS
        and X.shape[1] >= approximation.APPROXIMATE_FEATURES
    )


def search_neighbors(nodes: Nodes, count: int, tick: Tick) -> Neighbors:
    """Return lists for a graph of `count` neighbours, and long enough to show the dimension."""
    n_rows = len(nodes.masses)
    check_memory(
        n_rows * count * _BYTES_PER_EDGE,
        f"A graph of {n_rows:,} rows with {count:,} neighbours each",
        "Lower n_neighbors.",
    )
    listed = max(count, default_neighbor_count(n_rows))
    if is_large_and_wide(nodes.points):
        return approximate_neighbors(nodes.points, listed, tick)
    return neighbor_lists(nodes.points, listed)
