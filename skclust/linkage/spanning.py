"""The minimum spanning tree of some rows, by the method that suits the data and the metric."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.utils import Bunch

from skclust._core.distinct import distinct_rows
from skclust._core.neighbors.costs import MISMATCHES, RELATIVE, SQUARES
from skclust._core.neighbors.metrics import compiled_metric, to_distances
from skclust._core.neighbors.ratios import ratio_formula
from skclust._core.neighbors.tables import TABLE_VALUES, cost_table, is_tiny, refuse_undefined
from skclust._core.progress import Tick
from skclust._core.rows import dense_rows
from skclust._core.validation import Points
from skclust.linkage.boruvka import boruvka_tree
from skclust.linkage.edges import Edges, join_edges, make_edges, rows_of
from skclust.linkage.precomputed import precomputed_tree
from skclust.linkage.prim import prim_on_ratios, prim_on_table, prim_through_scipy


def spanning_tree(X: Points, space: Bunch, tick: Tick) -> Edges:
    """Return the tree of embedded rows, with its edges in no particular order."""
    if space.metric == "precomputed":
        return precomputed_tree(X, tick)
    compiled = compiled_metric(space.metric, X.shape[1])
    if compiled is None:
        tree = _tree_of_all_pairs(X, space.metric, tick)
        if tree.lengths.min(initial=0) < 0:
            raise ValueError(f"metric={space.metric!r} gives negative distances for rows of X.")
        return tree
    if is_tiny(X):
        tree = prim_on_table(cost_table(X, X, compiled.kind), tick)
    else:
        tree = _tree_with_copies(X, compiled.kind, tick)
    to_distances(tree.lengths, compiled._replace(factor=compiled.factor * space.factor))
    return tree


def _tree_of_all_pairs(X: Points, metric: Any, tick: Tick) -> Edges:
    if sparse.issparse(X) and X.shape[0] * X.shape[1] <= TABLE_VALUES:
        X = X.toarray()
    if (formula := ratio_formula(metric, X)) is not None:
        return prim_on_ratios(X, metric, formula, tick)
    if sparse.issparse(X) or X.shape[0] ** 2 > TABLE_VALUES:
        return prim_through_scipy(X, metric, tick)
    distances = pdist(X.astype(np.float64), metric)
    refuse_undefined(distances.sum(), metric)
    return prim_on_table(squareform(distances), tick)


def _tree_with_copies(X: Points, kind: int, tick: Tick) -> Edges:
    """Span the distinct rows, and tie each copy to its first occurrence."""
    first, inverse, _ = distinct_rows(X)
    if len(first) == X.shape[0]:
        return _tree_of_distinct(X, kind, tick)
    tree = _tree_of_distinct(X[first], kind, tick)
    originals = first[inverse]
    copies = np.flatnonzero(originals != np.arange(len(originals)))
    return join_edges(
        [
            make_edges(np.zeros(len(copies)), originals[copies], copies),
            make_edges(tree.lengths, *(first[rows] for rows in rows_of(tree.pairs))),
        ]
    )


def _tree_of_distinct(X: Points, kind: int, tick: Tick) -> Edges:
    if is_tiny(X):
        return prim_on_table(cost_table(X, X, kind), tick)
    if X.shape[1] > 1 or kind in (MISMATCHES, RELATIVE):
        return boruvka_tree(X, kind, tick)
    values = dense_rows(X, slice(None)).ravel()
    order = np.argsort(values)
    gaps = np.diff(values[order].astype(np.float64))
    return make_edges(gaps**2 if kind == SQUARES else gaps, order[:-1], order[1:])
