"""The normalized cut of a labelled graph."""

from typing import Any

import numpy as np

from skclust._core.compilation import kernel
from skclust._graph.adjacency import LEAST_WEIGHT, Graph, stored_entries


def ncut_value(W: Any, labels: np.ndarray, n_clusters: int | None = None) -> float:
    """Return ``sum_c cut(c, rest) / vol(c)`` for labels numbered from 0.

    W is dense or sparse. Self-loops count in the volume. A cluster of isolated nodes cuts nothing
    and adds 0. Where `n_clusters` is given, each of those clusters that is empty adds 1.
    """
    sizes = np.bincount(labels, minlength=n_clusters or 0)
    cuts, volumes = np.zeros((2, len(sizes)))
    _sum_cuts(*stored_entries(W), np.array(labels, np.uint32), cuts, volumes)
    n_empty = 0 if n_clusters is None else np.count_nonzero(sizes == 0)
    return sum_of_ratios(cuts, volumes) + int(n_empty)


def cuts_and_volumes(graph: Graph, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the weight that leaves each cluster, and its mass, as two rows."""
    totals = np.zeros((2, n_clusters))
    labels = labels.astype(np.uint32, copy=False)
    _sum_cuts(graph.starts, graph.neighbors, graph.weights, labels, totals[0], totals[1])
    totals[1] = np.bincount(labels, graph.masses, n_clusters)  # A graph lists no self-loops.
    return totals


def sum_of_ratios(cuts: np.ndarray, volumes: np.ndarray) -> float:
    """Return the normalized cut from its parts."""
    return float(np.sum(cuts / np.where(volumes > 0, volumes, 1)))


@kernel
def _sum_cuts(
    offsets: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    labels: np.ndarray,
    cuts: np.ndarray,
    volumes: np.ndarray,
) -> None:
    for node in range(len(labels)):
        # The cut is summed directly: volume less inner weight would lose a faint one to rounding.
        cut = degree = 0.0
        for entry in range(offsets[node], offsets[node + 1]):
            neighbor = columns[entry] if len(columns) else entry - offsets[node]
            weight = entries[entry] if entries[entry] >= LEAST_WEIGHT else 0.0
            cut += weight * (labels[neighbor] != labels[node])
            degree += weight
        cuts[labels[node]] += cut
        volumes[labels[node]] += degree
