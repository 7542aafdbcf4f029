"""Distances for all pairs, under the metrics for which no search can rule pairs out."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from skclust._core.distinct import distinct_rows
from skclust._core.neighbors import Neighbors
from skclust._core.tables import dense_rows, stack_rows, values_per_row
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust.linkage.ratios import ratio_formula, ratio_table

_TABLE_VALUES = 1 << 20  # The most that is held at once of a table, or of sparse rows made dense.
_TABLE_TERMS = 1 << 27  # A table reads about this many values at most, which keeps Ctrl-C prompt.


def table_neighbors(X: Points, k: int, queries: Points | None = None, *, metric: Any) -> Neighbors:
    """Return what ``nearest_neighbors`` would, by sorting a few rows of the table at a time."""
    asked = X if queries is None else queries
    n_queries, n_terms = asked.shape[0], X.shape[0] * (values_per_row(X) + 5)
    result = Neighbors(np.empty((n_queries, k)), np.empty((n_queries, k), np.intp))
    step = 1 + int(min(_TABLE_VALUES / X.shape[0], _TABLE_TERMS / n_terms))

    def sort_chunk(start: int, stop: int) -> None:
        for at in range(start, stop, step):
            rows = slice(at, min(at + step, stop))
            table = distance_table(asked[rows], X, metric)
            if queries is None:
                np.fill_diagonal(table[:, at:], np.inf)
            best = table.argmin(axis=1)[:, None] if k == 1 else _least_columns(table, k)
            result.indices[rows] = best
            result.distances[rows] = np.take_along_axis(table, best, axis=1)

    if callable(metric):  # It holds the GIL, and Ctrl-C can stop it only on the calling thread.
        sort_chunk(0, n_queries)
    else:
        map_chunks(sort_chunk, n_queries, n_terms)
    return result


def equal_rows(X: Points, queries: Points) -> np.ndarray:
    """Return the first row that equals each query, or -1."""
    first, inverse, _ = distinct_rows(stack_rows([X, queries]))
    rows = first[inverse[X.shape[0] :]]
    return np.where(rows < X.shape[0], rows, -1)


def equal_or_nearest_rows(X: Points, queries: Points, metric: Any) -> np.ndarray:
    """Return the first row that equals each query, or else the first that is nearest.

    Under some metrics, such as "yule", a different row can be as near as an equal one.
    """
    rows = equal_rows(X, queries)
    if len(new := np.flatnonzero(rows < 0)):
        rows[new] = table_neighbors(X, 1, queries[new], metric=metric).indices[:, 0]
    return rows


def self_distances(X: Points, metric: Any) -> np.ndarray:
    """Return each row's distance to a copy of itself, which is not 0 under "russellrao"."""
    blocks = (X[at : at + 32] for at in range(0, X.shape[0], 32))
    return np.concatenate([distance_table(rows, rows, metric).diagonal() for rows in blocks])


def distance_table(A: Points, B: Points, metric: Any) -> np.ndarray:
    """Return ``cdist(A, B)`` for dense or sparse rows, and refuse undefined distances."""
    if (formula := ratio_formula(metric, A, B)) is not None:
        table = ratio_table(A, B, formula)
    elif not (sparse.issparse(A) or sparse.issparse(B)):
        table = cdist(A, B, metric)
    else:
        table = np.empty((A.shape[0], B.shape[0]))
        for rows, a in _dense_tiles(A):
            for columns, b in _dense_tiles(B):
                table[rows, columns] = cdist(a, b, metric)
    refuse_undefined(table.max(), metric)
    return table


def refuse_undefined(summary: float, metric: Any) -> None:
    """Raise unless the sum or the maximum of some distances is finite."""
    if not math.isfinite(summary):
        raise ValueError(
            f"metric={metric!r} gives NaN or infinity for some rows of X. Look for rows that are "
            "all zero or constant, and for values that the metric does not allow."
        )


def _dense_tiles(X: Points) -> Iterator[tuple[slice, np.ndarray]]:
    step = max(1, _TABLE_VALUES // X.shape[1])
    for at in range(0, X.shape[0], step):
        rows = slice(at, at + step)
        yield rows, dense_rows(X, rows)


def _least_columns(table: np.ndarray, k: int) -> np.ndarray:
    """Return the first ``k`` columns of a stable sort of each row, without sorting it all."""
    kth = np.partition(table, k - 1, axis=1)[:, k - 1, None]
    rows, columns = np.nonzero(table <= kth)
    columns = columns[np.lexsort((table[rows, columns], rows))]
    return columns[np.searchsorted(rows, np.arange(len(table)))[:, None] + np.arange(k)]
