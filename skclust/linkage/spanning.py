"""The minimum spanning tree of some rows, by the method that suits the data and the metric."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from skclust._core.distinct import distinct_rows
from skclust._core.neighbors.costs import MISMATCHES, RELATIVE, SQUARES
from skclust._core.neighbors.metrics import compiled_metric, to_distances
from skclust._core.neighbors.ratios import STEP, ratio_formula
from skclust._core.neighbors.search import make_own_search
from skclust._core.neighbors.tables import TABLE_VALUES
from skclust._core.neighbors.tree_search import TreeSearch
from skclust._core.progress import Tick
from skclust._core.tables import dense_rows
from skclust._core.validation import Points
from skclust.linkage.boruvka import LIST_LENGTH, boruvka_tree
from skclust.linkage.edges import Edges, join_edges, make_edges, rows_of
from skclust.linkage.precomputed import precomputed_tree
from skclust.linkage.prim import prim_on_costs, prim_on_ratios, prim_through_scipy

# Up to this many rows, and terms in all pairs, Prim ends before a search has paid for its set-up.
_PRIM_ROWS, _PRIM_TERMS = 1000, 25_000_000


class Spanned(NamedTuple):
    """A tree's edges, in no particular order, and the k-d tree that found them if one did."""

    edges: Edges
    lookup: Bunch | None = None  # Its ``rows`` are those that the ``tree`` holds, if not all.


def spanning_tree(X: Points, space: Bunch, tick: Tick) -> Spanned:
    """Span rows that are embedded in the space."""
    if space.metric == "precomputed":
        return Spanned(precomputed_tree(X, tick))
    compiled = compiled_metric(space.metric, X.shape[1])
    if compiled is None:
        edges = _tree_of_all_pairs(X, space.metric, tick)
        if edges.lengths.min(initial=0) < 0:
            raise ValueError(f"metric={space.metric!r} gives negative distances for rows of X.")
        return Spanned(edges)
    span = _span_rows if _suits_prim(X) else _span_with_copies  # Copies slow only a search down.
    spanned = span(X, compiled.kind, tick)
    to_distances(spanned.edges.lengths, compiled._replace(factor=compiled.factor * space.factor))
    return spanned


def _suits_prim(X: Points) -> bool:
    n_rows, n_features = X.shape
    n_padded = n_rows + 2 * STEP
    return n_rows <= _PRIM_ROWS and n_padded**2 * n_features <= _PRIM_TERMS


def _tree_of_all_pairs(X: Points, metric: Any, tick: Tick) -> Edges:
    if sparse.issparse(X) and X.shape[0] * X.shape[1] <= TABLE_VALUES:
        X = X.toarray()
    if (formula := ratio_formula(metric, X)) is not None:
        return prim_on_ratios(X, metric, formula, tick)
    return prim_through_scipy(X, metric, tick)


def _span_with_copies(X: Points, kind: int, tick: Tick) -> Spanned:
    """Span the distinct rows, and tie each copy to its first occurrence."""
    first, inverse, _ = distinct_rows(X)
    if len(first) == X.shape[0]:
        return _span_rows(X, kind, tick)
    distinct = X.take(first, axis=0) if isinstance(X, np.ndarray) else X[first]
    edges, lookup = _span_rows(distinct, kind, tick)
    originals = first[inverse]
    copies = np.flatnonzero(originals != np.arange(len(originals)))
    parts = [
        make_edges(np.zeros(len(copies)), originals[copies], copies),
        make_edges(edges.lengths, *(first[rows] for rows in rows_of(edges.pairs))),
    ]
    return Spanned(join_edges(parts), lookup and Bunch(tree=lookup.tree, rows=first))


def _span_rows(X: Points, kind: int, tick: Tick) -> Spanned:
    if X.shape[0] == 1:
        return Spanned(Edges(np.empty(0), np.empty(0, np.int64)))
    if _suits_prim(X):
        return Spanned(prim_on_costs(dense_rows(X, slice(None)), kind))
    if X.shape[1] == 1 and kind not in (MISMATCHES, RELATIVE):
        return Spanned(_chain(dense_rows(X, slice(None)).ravel(), kind))
    search = make_own_search(X, kind, LIST_LENGTH)
    lookup = Bunch(tree=tuple(search.tree), rows=None) if isinstance(search, TreeSearch) else None
    return Spanned(boruvka_tree(search, tick), lookup)


def _chain(values: np.ndarray, kind: int) -> Edges:
    """Join each of some distinct numbers to the next."""
    order = np.argsort(values)
    gaps = np.diff(values[order].astype(np.float64))
    return make_edges(gaps**2 if kind == SQUARES else gaps, order[:-1], order[1:])
