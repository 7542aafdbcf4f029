"""The minimum spanning tree of some rows, by the method that suits the data and the metric."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skclust._core import tuning
from skclust._core.compilation import kernel
from skclust._core.distinct import distinct_rows
from skclust._core.metric import COSTS, MAGNITUDES, MISMATCHES, RELATIVE, SQUARES, to_distances
from skclust._core.neighbors import NeighborIndex
from skclust._core.neighbors.costs import pair_cost
from skclust._core.progress import Tick
from skclust._core.rows import Rows, kernel_rows
from skclust._core.tables import dense_rows
from skclust._core.validation import Points
from skclust.linkage.boruvka import LIST_LENGTH, boruvka_tree
from skclust.linkage.edges import Edges, join_edges, make_edges, rows_of
from skclust.linkage.grid import Parts, join_adjacent_cells
from skclust.linkage.metrics import has_cost
from skclust.linkage.pairwise import self_distances
from skclust.linkage.prim import prim_on_costs, prim_on_metric

_MAX_DENSE_VALUES = 1 << 22  # Larger sparse input is never made dense here.


class Spanned(NamedTuple):
    """A tree's edges, in no particular order, and what was learnt on the way to them."""

    edges: Edges
    neighbors: NeighborIndex | None  # If the metric has a cost.
    distinct: np.ndarray | None = None  # The rows that were spanned, if copies were left out.
    copies: np.ndarray | None = None  # How often each of those occurs.


def spanning_tree(X: Points, metric: Any, tick: Tick) -> Spanned:
    """Span the distinct rows, and join each copy to its first occurrence. The index keeps ``X``."""
    if has_cost(metric) and _suits_prim(X):  # Copies slow down only the other methods.
        return _span(X, metric, tick)
    first, inverse, counts = distinct_rows(X)
    if len(first) == X.shape[0]:
        return _span(X, metric, tick)
    edges, index, *_ = _span(X[first], metric, tick)
    lengths = np.zeros(len(first))
    if not has_cost(metric):
        lengths[counts > 1] = self_distances(X[first[counts > 1]], metric)
    copies = np.flatnonzero(first[inverse] != np.arange(len(inverse)))
    parts = [
        make_edges(lengths[inverse[copies]], first[inverse[copies]], copies),
        make_edges(edges.lengths, *(first[rows] for rows in rows_of(edges.pairs))),
    ]
    return Spanned(join_edges(parts), index, first, counts)


def _suits_prim(X: Points) -> bool:
    return X.shape[0] == 1 or (_may_be_dense(X) and tuning.spanning_method(*X.shape) == "prim")


def _may_be_dense(X: Points) -> bool:
    return not sparse.issparse(X) or X.shape[0] * X.shape[1] <= _MAX_DENSE_VALUES


def _span(X: Points, metric: Any, tick: Tick) -> Spanned:
    n_rows, n_features = X.shape
    if not has_cost(metric):
        is_optional = sparse.issparse(X) and _may_be_dense(X)
        if is_optional and tuning.pairwise_layout(n_rows * n_features) == "dense":
            X = X.toarray()
        return Spanned(prim_on_metric(X, metric, tick), None)
    index, kind = NeighborIndex(X, metric), COSTS[metric]
    if n_rows == 1:
        edges = Edges(np.empty(0), np.empty(0, np.int64))
    elif _suits_prim(X):
        edges = prim_on_costs(dense_rows(X, slice(None)), kind)
    elif n_features == 1 and kind not in (MISMATCHES, RELATIVE) and tuning.spanning_by_sort():
        edges = _chain(dense_rows(X, slice(None)).ravel(), kind)
    elif (parts := _grid_parts(X, kind)) and not parts.labels.any():
        edges = parts.edges
    else:
        edges = boruvka_tree(search := index.search(LIST_LENGTH), tick, parts)
        if sparse.issparse(search.points):  # An inverted index rounds unlike the metric's formula.
            _measure(kernel_rows(search.points), *rows_of(edges.pairs), kind, edges.lengths)
    to_distances(edges.lengths, metric, n_features)
    return Spanned(edges, index)


def _grid_parts(X: Points, kind: int) -> Parts | None:
    is_narrow = isinstance(X, np.ndarray) and X.shape[1] <= tuning.MAX_TREE_FEATURES
    if is_narrow and kind in (SQUARES, MAGNITUDES) and tuning.spanning_by_grid():
        return join_adjacent_cells(X.astype(np.float64, copy=False), kind)
    return None


@np.errstate(under="ignore")
def _chain(values: np.ndarray, kind: int) -> Edges:
    """Join each of some distinct numbers to the next."""
    order = np.argsort(values)
    gaps = np.diff(values[order].astype(np.float64))
    return make_edges(gaps**2 if kind == SQUARES else gaps, order[:-1], order[1:])


@kernel
def _measure(X: Rows, rows: np.ndarray, others: np.ndarray, kind: int, costs: np.ndarray) -> None:
    for edge in range(len(costs)):
        costs[edge] = pair_cost(X, rows[edge], X, others[edge], kind)
