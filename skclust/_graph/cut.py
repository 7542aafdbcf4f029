"""The normalized cut and the modularity of a labelled graph."""

from operator import iadd
from typing import Any

import numpy as np

from skclust._core import tuning
from skclust._core.compilation import kernel
from skclust._core.threads import reduce_chunks
from skclust._graph.adjacency import LEAST_WEIGHT, Graph, stored_entries


def ncut_value(W: Any, labels: np.ndarray) -> float:
    """Return ``sum_c cut(c, rest) / vol(c)`` for labels numbered from 0.

    W is dense or sparse. Self-loops count in the volume. A cluster of isolated nodes cuts nothing
    and adds 0.
    """
    return sum_of_ratios(*_totals(stored_entries(W), labels, labels.max() + 1))


def cuts_and_volumes(graph: Graph, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the weight that leaves each cluster, and its mass, as two rows."""
    totals = _totals((graph.starts, graph.neighbors, graph.weights), labels, n_clusters)
    totals[1] = np.bincount(labels, graph.masses, n_clusters)  # A graph lists no self-loops.
    return totals


def sum_of_ratios(cuts: np.ndarray, volumes: np.ndarray) -> float:
    """Return the normalized cut from its parts."""
    return float(np.sum(cut_ratios(cuts, volumes)))


def modularity(cuts: np.ndarray, volumes: np.ndarray, resolution: float) -> float:
    """Return the fraction of the weight inside clusters, less `resolution` times chance's."""
    total = volumes.sum() or 1.0
    return float(1 - cuts.sum() / total - resolution * np.sum((volumes / total) ** 2))


def cut_ratios(cuts: np.ndarray, volumes: np.ndarray) -> np.ndarray:
    """Return each cluster's cut over its volume. One of isolated nodes has neither, and gets 0."""
    return cuts / np.where(volumes > 0, volumes, 1)


def _totals(stored: tuple[np.ndarray, ...], labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the clusters' cuts and volumes, from a matrix's `stored_entries`."""
    labels = labels.astype(np.uint32)

    def sum_nodes(start: int, stop: int) -> np.ndarray:
        totals = np.zeros((2, n_clusters))
        _sum_cuts(*stored, labels, start, stop, totals[0], totals[1])
        return totals

    cost = tuning.node_nanoseconds(len(labels), len(stored[-1]))
    return reduce_chunks(sum_nodes, iadd, len(labels), cost, n_clusters, calls_blas=False)


@kernel
def _sum_cuts(
    offsets: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    labels: np.ndarray,
    start: int,
    stop: int,
    cuts: np.ndarray,
    volumes: np.ndarray,
) -> None:
    for node in range(start, stop):
        # The cut is summed directly: volume less inner weight would lose a faint one to rounding.
        cut = degree = 0.0
        for entry in range(offsets[node], offsets[node + 1]):
            neighbor = columns[entry] if len(columns) else entry - offsets[node]
            weight = entries[entry] if entries[entry] >= LEAST_WEIGHT else 0.0
            cut += weight * (labels[neighbor] != labels[node])
            degree += weight
        cuts[labels[node]] += cut
        volumes[labels[node]] += degree
