"""The package's one exact neighbour search."""

from skclust._core.neighbors.search import Neighbors, nearest_neighbors

__all__ = ["Neighbors", "nearest_neighbors"]
