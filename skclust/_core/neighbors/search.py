"""Exact nearest neighbours, by the method that suits the data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skclust._core.compilation import kernel
from skclust._core.memory import check_memory
from skclust._core.neighbors.costs import (
    NO_GROUP,
    NO_LIMITS,
    ROW_SHIFT,
    SQUARES,
    Found,
    blank_lists,
)
from skclust._core.neighbors.metrics import compiled_metric, directions, to_distances
from skclust._core.neighbors.screen import ScreenedSearch
from skclust._core.neighbors.tables import TABLE_VALUES, cost_table, distance_table, is_tiny
from skclust._core.neighbors.tree import Tree, build_tree, single_leaf
from skclust._core.neighbors.tree_search import TreeSearch
from skclust._core.threads import map_chunks
from skclust._core.validation import Points, as_points

Search = TreeSearch | ScreenedSearch

_MAX_TREE_FEATURES = 48  # Above this, products beat what a tree can prune.
_PRODUCT_COST = 9  # A pair's int16 product takes as long as a scan of this many of its features.
_QUERIES_WORTH_A_TREE = 200  # Fewer scan all the rows sooner than a tree is built.
# From these sizes, a tree that is built only to be tried is a small part of the time.
_ROWS_WORTH_A_PROBE = 2000
_WIDE_ROWS_WORTH_A_PROBE = 30_000
_DENSE_ENOUGH = 4  # Sparse rows that store one value in this many are hardly smaller than dense.
_NARROW = 16  # Nor are rows of this many features larger than their lists of neighbours.


class Neighbors(NamedTuple):
    """Each query's neighbours, nearest first."""

    distances: np.ndarray  # float64, (n_queries, n_neighbors)
    indices: np.ndarray  # intp, (n_queries, n_neighbors)


def nearest_neighbors(
    X: Points, n_neighbors: int, queries: Points | None = None, metric: Any = "euclidean"
) -> Neighbors:
    """Find each query's nearest rows of ``X``, exactly; ties go to the lowest index.

    Without queries, each row of ``X`` is a query and is not its own neighbour. A query's result
    does not depend on the other queries. ``metric`` is any that ``cdist`` takes, or "manhattan".
    """
    X = as_points(X)
    n_queries = X.shape[0] if queries is None else queries.shape[0]
    if not 0 < n_neighbors <= (available := X.shape[0] - (queries is None)):
        raise ValueError(f"n_neighbors must be from 1 to {available}, got {n_neighbors}.")
    purpose = f"Finding {n_neighbors:,} neighbours for each of {n_queries:,} rows"
    check_memory(16 * n_queries * n_neighbors, purpose, "Ask for fewer neighbours.")
    result = _blank_neighbors(n_queries, n_neighbors)
    if n_queries == 0:
        return result
    if queries is not None:
        queries = as_points(queries)
        if queries.shape[1] != X.shape[1]:
            raise ValueError(f"The queries have {queries.shape[1]} features, not {X.shape[1]}.")
    compiled = compiled_metric(metric, X.shape[1])
    if compiled is None:
        _sort_tables(X, queries, lambda A, B: distance_table(A, B, metric), result)
        return result
    if metric == "cosine":
        X, queries = directions(X), None if queries is None else directions(queries)
    if queries is not None:
        _search_all(make_search(X, compiled.kind, n_queries), queries, result)
    elif is_tiny(X):
        _sort_tables(X, None, lambda A, B: cost_table(A, B, compiled.kind), result)
    else:
        _search_all(make_own_search(X, compiled.kind, n_neighbors), None, result)
    to_distances(result.distances, compiled)
    return result


def make_search(X: Points, kind: int, n_queries: int) -> Search:
    """Prepare for this many queries. Their count changes the set-up, and never a result's bits."""
    n_rows, n_features = X.shape
    if sparse.issparse(X):
        if n_features > _NARROW and n_rows * n_features > _DENSE_ENOUGH * X.nnz:
            return ScreenedSearch(X, kind, n_queries)
        X = X.toarray()
    if kind == SQUARES and n_features > _MAX_TREE_FEATURES:
        return ScreenedSearch(X, kind, n_queries)
    grow = build_tree if n_queries >= _QUERIES_WORTH_A_TREE else single_leaf
    return TreeSearch(grow(X.astype(np.float64, copy=False)), kind)


def make_own_search(X: Points, kind: int, k: int) -> Search:
    """Prepare for the rows' own neighbours. Where either method may win, try the tree on a few."""
    n_rows, n_features = X.shape
    is_wide = n_features > _MAX_TREE_FEATURES
    is_worth_a_probe = n_rows >= (_WIDE_ROWS_WORTH_A_PROBE if is_wide else _ROWS_WORTH_A_PROBE)
    if sparse.issparse(X) or kind != SQUARES or n_features <= _PRODUCT_COST or not is_worth_a_probe:
        return make_search(X, kind, n_rows)
    search = TreeSearch(build_tree(X.astype(np.float64, copy=False)), kind)
    # A wide tree must win by far, since it prunes much less in a search between distant groups.
    if search.scanned_share(k) * n_features < (1 if is_wide else _PRODUCT_COST):
        return search
    return ScreenedSearch(X, kind, n_rows)


def nearest_in_tree(tree: Tree, kind: int, queries: Points) -> np.ndarray:
    """Return each query's nearest row in a tree that was kept from an earlier search."""
    result = _blank_neighbors(queries.shape[0], 1)
    _search_all(TreeSearch(tree, kind), queries, result)
    return result.indices[:, 0]


def _blank_neighbors(*shape: int) -> Neighbors:
    return Neighbors(np.empty(shape), np.empty(shape, np.intp))


def _search_all(search: Search, queries: Points | None, result: Neighbors) -> None:
    n_queries, k = result.indices.shape
    if queries is None:
        own_search, order = search.own_search(k), search.keys >> ROW_SHIFT
    else:
        order = search.arrange(queries).astype(np.intp, copy=False)

    def search_chunk(start: int, stop: int) -> None:
        found, rows = blank_lists(stop - start, k), order[start:stop]
        if queries is None:
            own_search(start, stop, found)
        else:
            search.search(queries, rows, np.full(len(rows), NO_GROUP), NO_LIMITS, found)
        _scatter(found, rows, result)

    cost = search.nanoseconds_per_query + 10 * k
    map_chunks(search_chunk, n_queries, cost, search.least_queries)


@kernel
def _scatter(found: Found, targets: np.ndarray, result: Neighbors) -> None:
    for query, target in enumerate(targets):
        for rank in range(found.keys.shape[1]):
            result.distances[target, rank] = found.costs[query, rank]
            result.indices[target, rank] = found.keys[query, rank] >> ROW_SHIFT


def _sort_tables(
    X: Points, queries: Points | None, measure: Callable[..., np.ndarray], result: Neighbors
) -> None:
    """Measure a few queries against all rows at a time, and sort."""
    n_queries, k = result.indices.shape
    step = max(1, TABLE_VALUES // X.shape[0])

    def sort_chunk(start: int, stop: int) -> None:
        for at in range(start, stop, step):
            rows = slice(at, min(at + step, stop))
            table = measure((X if queries is None else queries)[rows], X)
            if queries is None:
                np.fill_diagonal(table[:, at:], np.inf)
            best = table.argmin(axis=1)[:, None] if k == 1 else _least_columns(table, k)
            result.indices[rows] = best
            result.distances[rows] = np.take_along_axis(table, best, axis=1)

    map_chunks(sort_chunk, n_queries, X.shape[0] * (X.shape[1] + 5))


def _least_columns(table: np.ndarray, k: int) -> np.ndarray:
    """Return the first ``k`` columns of a stable sort of each row, without sorting it all."""
    kth = np.partition(table, k - 1, axis=1)[:, k - 1, None]
    rows, columns = np.nonzero(table <= kth)
    columns = columns[np.lexsort((table[rows, columns], rows))]
    return columns[np.searchsorted(rows, np.arange(len(table)))[:, None] + np.arange(k)]
