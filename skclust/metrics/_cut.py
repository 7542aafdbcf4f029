"""The normalized cut of given labels (Shi and Malik, 2000)."""

from typing import Any

from skclust._core.labels import encode_labels
from skclust._core.public import public
from skclust._graph.cut import ncut_value
from skclust._graph.precomputed import check_graph


@public
def normalized_cut(W: Any, labels: Any) -> float:
    """Return ``sum_c cut(c, rest) / vol(c)``, the objective of `NormalizedCut`.

    ``cut`` is the weight of the edges that leave a cluster, and ``vol`` that of all its edges.

    Parameters
    ----------
    W : array-like or sparse matrix of shape (n_nodes, n_nodes)
        Symmetric, non-negative weights. Self-loops count in ``vol``.
    labels : array-like of shape (n_nodes,)
        Each node's cluster. A cluster of isolated nodes adds 0.

    Returns
    -------
    float
        Between 0 and the number of clusters. Lower is better.

    Examples
    --------
    >>> path = [[0, 2, 0, 0], [2, 0, 1, 0], [0, 1, 0, 2], [0, 0, 2, 0]]
    >>> normalized_cut(path, [0, 0, 1, 1])
    0.4
    """
    W = check_graph(W)
    _, codes = encode_labels(labels, "labels")
    if len(codes) != W.shape[0]:
        raise ValueError(f"W has {W.shape[0]} nodes, but labels has {len(codes)} entries.")
    return ncut_value(W, codes)
