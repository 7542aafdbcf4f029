"""Exact Euclidean nearest neighbours."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


class Neighbors(NamedTuple):
    """Each query's neighbours, nearest first."""

    distances: np.ndarray  # float64, (n_queries, n_neighbors)
    indices: np.ndarray  # intp, (n_queries, n_neighbors)


def nearest_neighbors(X: Any, n_neighbors: int, queries: Any = None) -> Neighbors:
    """Find each query's nearest rows of X; ties go to the lowest index.

    Without queries, each row of X is a query and is not its own neighbour.
    """
    Q = X if queries is None else queries
    distances = np.empty((Q.shape[0], n_neighbors))
    indices = np.empty((Q.shape[0], n_neighbors), dtype=np.intp)
    for start in range(0, Q.shape[0], 256):
        rows = slice(start, start + 256)
        block = cdist(*(A.toarray() if sparse.issparse(A) else A for A in (Q[rows], X)))
        if queries is None:
            np.fill_diagonal(block[:, start:], np.inf)
        indices[rows] = np.argsort(block, axis=1, kind="stable")[:, :n_neighbors]
        distances[rows] = np.take_along_axis(block, indices[rows], axis=1)
    return Neighbors(distances, indices)
