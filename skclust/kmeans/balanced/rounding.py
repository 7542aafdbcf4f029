"""One label for each row, from a division that splits some.

The rounding is that of Shmoys and Tardos ("An approximation algorithm for the generalized
assignment problem", Math. Programming 62, 1993). It changes no cluster's weight by more than the
heaviest row that the cluster has a share of.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from skclust.kmeans.balanced.loads import Merged, Shares


def member_labels(merged: Merged, labels: np.ndarray, shares: Shares) -> np.ndarray:
    """Return a label for each member, from the division of the distinct rows."""
    result = labels[merged.inverse]
    if not len(shares.rows):
        return result
    members = np.flatnonzero(np.isin(merged.inverse, shares.rows))
    members = members[merged.inverse[members].argsort(kind="stable")]
    units = merged.member_units
    weights = np.ones(len(members), np.int64) if units is None else units[members]
    # Copies fill their shares in turn, so only a copy at the end of a share is still split.
    copies, parts, amounts = _overlaps(weights.cumsum(), shares.weights.cumsum())
    result[members[copies]] = clusters = shares.clusters[parts]
    if (is_split := amounts < weights[copies]).any():
        split, rows = np.unique(copies[is_split], return_inverse=True)
        remaining = Shares(rows, clusters[is_split], amounts[is_split])
        result[members[split]] = _round(remaining, weights[split])
    return result


def _round(shares: Shares, weights: np.ndarray) -> np.ndarray:
    """Give each split row to one of its clusters.

    A cluster pours its fractions of rows, heaviest row first, into slots that hold one row each.
    A matching then gives every row a slot that it touched, and leaves no full slot empty.
    """
    order = np.lexsort((-weights[shares.rows], shares.clusters))
    rows, clusters, amounts = (values[order] for values in shares)
    fractions = amounts / weights[rows]
    totals = np.bincount(clusters, fractions)
    n_slots = np.floor(totals).astype(np.intp) + 1  # The last one is not full.
    ends = fractions.cumsum() + ((n_slots - totals).cumsum() - (n_slots - totals))[clusters]
    last = (n_slots.cumsum() - 1)[clusters]
    first = last - n_slots[clusters] + 1
    slots = np.clip(np.floor([ends - fractions, ends]), first, last).astype(np.intp)
    # Among the matchings that fill the full slots, prefer the one that moves least weight.
    costs = 1 + (1 - fractions) * weights[rows] / weights.sum() + 2 * (slots == last)
    is_edge = np.array([np.ones(len(rows), bool), slots[1] > slots[0]])
    edges = np.array([rows, rows])[is_edge], slots[is_edge]
    graph = sparse.csr_array((costs[is_edge], np.array(edges, np.int32)))
    return np.arange(len(totals)).repeat(n_slots)[min_weight_full_bipartite_matching(graph)[1]]


def _overlaps(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut a line at two sets of ends. Return each piece's interval in both, and its length."""
    ends = np.union1d(a, b)
    return a.searchsorted(ends), b.searchsorted(ends), np.diff(ends, prepend=0)
