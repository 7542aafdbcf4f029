"""Exact nearest neighbours, by the method that suits the rows."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skclust._core import tuning
from skclust._core.compilation import kernel
from skclust._core.memory import check_memory
from skclust._core.metric import COSTS, DIRECTIONS, LARGEST, directions, to_distances
from skclust._core.neighbors.costs import NO_GROUP, NO_LIMITS, ROW_SHIFT, Found, blank_lists
from skclust._core.neighbors.inverted import InvertedSearch
from skclust._core.neighbors.scan import ScanSearch
from skclust._core.neighbors.screen import ScreenedSearch
from skclust._core.neighbors.tree_search import TreeSearch
from skclust._core.tables import dense_rows, spread_sample
from skclust._core.threads import map_chunks
from skclust._core.validation import Points, as_points

Search = TreeSearch | ScanSearch

_MAX_DENSE_GROWTH = 64  # Sparse rows are never made dense at more values than this for each entry.
_NANOSECONDS_PER_NEIGHBOR = 40  # To keep a list in order.


class Neighbors(NamedTuple):
    """Each query's neighbours, nearest first."""

    distances: np.ndarray  # float64, (n_queries, n_neighbors)
    indices: np.ndarray  # intp, (n_queries, n_neighbors)


def nearest_neighbors(
    X: Points, n_neighbors: int, queries: Points | None = None, metric: str = "euclidean"
) -> Neighbors:
    """Search the rows of ``X`` once, as ``NeighborIndex.query`` does."""
    return NeighborIndex(X, metric).query(n_neighbors, queries)


class NeighborIndex:
    """Rows to search under one of the metrics in ``COSTS``, and what is built to search them.

    The index takes over ``X``, which must not change afterwards. It builds nothing until it is
    used, and keeps what it builds. Pickle the rows, never the index.
    """

    def __init__(self, X: Points, metric: str = "euclidean") -> None:
        self.metric, self._kind = metric, COSTS[metric]
        self.rows = self._mapped(X)
        self._search: Search | None = None

    def query(self, n_neighbors: int, queries: Points | None = None) -> Neighbors:
        """Find each query's nearest rows, exactly; ties go to the lowest index.

        Without queries, each row is a query and is not its own neighbour. A query's result does
        not depend on the other queries.
        """
        n_rows, n_features = self.rows.shape
        n_queries = n_rows if queries is None else queries.shape[0]
        if not 0 < n_neighbors <= (available := n_rows - (queries is None)):
            raise ValueError(f"n_neighbors must be from 1 to {available}, got {n_neighbors}.")
        purpose = f"Finding {n_neighbors:,} neighbours for each of {n_queries:,} rows"
        check_memory(16 * n_queries * n_neighbors, purpose, "Ask for fewer neighbours.")
        shape = n_queries, n_neighbors
        result = Neighbors(np.empty(shape), np.empty(shape, np.intp))
        convert = partial(to_distances, metric=self.metric, n_features=n_features)
        if queries is None:
            _search_all(self.search(n_neighbors, n_queries), None, convert, result)
        elif n_queries:
            queries = self._mapped(queries)
            if queries.shape[1] != n_features:
                raise ValueError(f"The queries have {queries.shape[1]} features, not {n_features}.")
            _search_all(self.search(0, n_queries), queries, convert, result)
        return result

    def search(self, n_own_neighbors: int, n_queries: int | None = None) -> Search:
        """Return the search, given how many neighbours the rows will seek among themselves."""
        X = self.rows
        is_narrow = isinstance(X, np.ndarray) and X.shape[1] <= tuning.MAX_TREE_FEATURES
        may_scan = is_narrow and not self._search
        if may_scan and n_queries and not tuning.tree_building(len(X), n_queries):
            return TreeSearch(X, self._kind, has_tree=False)  # With the same bits as a tree.
        self._search = self._search or self._build(n_own_neighbors)
        return self._search

    def _mapped(self, X: Points) -> Points:
        X = as_points(X)
        return directions(X.astype(np.float64, copy=False)) if self.metric == "cosine" else X

    def _build(self, n_own_neighbors: int) -> Search:
        X, kind = _in_best_layout(self.rows, self._kind), self._kind
        if sparse.issparse(X):
            return (ScanSearch if kind == LARGEST else InvertedSearch)(X, kind)
        if kind > DIRECTIONS:
            return TreeSearch(X, kind)
        tree = TreeSearch(X, kind) if n_own_neighbors and tuning.tree_trial(*X.shape) else None
        scanned = tree.scanned_fraction(n_own_neighbors) if tree else None
        if tuning.euclidean_search(X.shape[1], scanned) == "screen":
            return ScreenedSearch(X, kind)
        return tree or TreeSearch(X, kind)


def _in_best_layout(X: Points, kind: int) -> Points:
    n_rows, n_features = X.shape
    if is_sparse := sparse.issparse(X):
        if n_rows * n_features > _MAX_DENSE_GROWTH * (X.nnz + n_rows):
            return X
        density = X.nnz / (n_rows * n_features)
    elif kind == LARGEST:  # No index serves a maximum, and dense rows scan faster.
        return X
    else:
        sample = spread_sample(X)
        density = np.count_nonzero(sample) / sample.size
    if tuning.neighbor_layout(is_sparse, n_features, density) == "sparse":
        return sparse.csr_array(X)
    return dense_rows(X, slice(None))


def _search_all(
    search: Search, queries: Points | None, convert: Callable[[np.ndarray], None], result: Neighbors
) -> None:
    n_queries, k = result.indices.shape
    if queries is None:
        list_neighbors, order = search.own_lists(k), search.keys >> ROW_SHIFT
    else:
        order = search.arrange(queries).astype(np.intp, copy=False)

    def search_chunk(start: int, stop: int) -> None:
        found, rows = blank_lists(stop - start, k), order[start:stop]
        if queries is None:
            list_neighbors(start, stop, found)
        else:
            search.search(queries, rows, np.full(len(rows), NO_GROUP), NO_LIMITS, found)
        convert(found.costs)
        _scatter(found, rows, result)

    cost = search.nanoseconds_per_query + _NANOSECONDS_PER_NEIGHBOR * k
    least = search.least_queries * search.nanoseconds_per_query / cost  # For chunks as long.
    map_chunks(search_chunk, n_queries, cost, math.ceil(least))


@kernel
def _scatter(found: Found, targets: np.ndarray, result: Neighbors) -> None:
    for query, target in enumerate(targets):
        for rank in range(found.keys.shape[1]):
            result.distances[target, rank] = found.costs[query, rank]
            result.indices[target, rank] = found.keys[query, rank] >> ROW_SHIFT
