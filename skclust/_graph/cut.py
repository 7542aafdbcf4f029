"""The normalized cut of a labelled graph."""

from typing import Any

import numpy as np
from scipy import sparse


def ncut_value(W: Any, labels: np.ndarray, n_clusters: int | None = None) -> float:
    """Return ``sum_c cut(c, rest) / vol(c)`` for labels numbered from 0.

    W is dense or sparse. Self-loops count in the volume. A cluster of isolated nodes cuts nothing
    and adds 0. Where `n_clusters` is given, each of those clusters that is empty adds 1.
    """
    sizes = np.bincount(labels, minlength=n_clusters or 0)
    cuts, volumes = cuts_and_volumes(W, labels, len(sizes))
    n_empty = 0 if n_clusters is None else np.count_nonzero(sizes == 0)
    return float(np.sum(cuts[volumes > 0] / volumes[volumes > 0]) + n_empty)


def cuts_and_volumes(W: Any, labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight that leaves each cluster, and the sum of its degrees."""
    edges = sparse.coo_array(W)
    sources = labels[edges.row]
    # Summed directly: volume minus inner weight would lose a faint cut to rounding.
    leaving = sources != labels[edges.col]
    cuts = np.bincount(sources[leaving], edges.data[leaving], n_clusters)
    return cuts, np.bincount(sources, edges.data, n_clusters)
