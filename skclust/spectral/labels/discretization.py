"""From eigenvectors to labels: k-means, pivoted QR and the threshold sweep.

The QR is from Damle, Minden and Ying (2019), "Simple, direct and efficient multi-way spectral
clustering", and the sweep from Shi and Malik (2000).
"""

import numpy as np
from scipy import constants, linalg

from skclust._core.blocks import Block, Blocks
from skclust._core.compilation import kernel
from skclust._core.tables import by_runs
from skclust._core.threads import map_chunks
from skclust._graph import approximation
from skclust._graph.adjacency import Graph
from skclust.kmeans.assign import nearest_centers
from skclust.kmeans.restarts import best_of


def kmeans_labels(
    rows: np.ndarray,
    weights: np.ndarray,
    n_clusters: int,
    n_init: int,
    rng: np.random.Generator,
    refine: bool = False,
) -> np.ndarray:
    """Return the labels of weighted k-means, with no cluster empty if there are enough rows."""
    rows = _within_one(rows)
    chosen, chosen_weights = _sample(rows, weights / weights.max(), n_clusters)
    sample = Blocks(Block(rows[chosen], chosen_weights))
    result = best_of(sample, n_clusters, n_init=n_init, rng=rng, refine=refine)
    return fill_empty(nearest_centers(rows, result.centers), n_clusters)


def pivoted_labels(vectors: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Return one cluster for each eigenvector, by QR with column pivoting.

    The pivots are nodes in nearly orthogonal directions, and each node joins the closest.
    """
    n_clusters = vectors.shape[1]
    chosen, _ = _sample(_within_one(vectors), masses / masses.max(), n_clusters)
    rows = vectors[chosen] * np.sqrt(masses[chosen])[:, None]
    pivots = linalg.qr(rows.T, mode="r", pivoting=True, check_finite=False)[1][:n_clusters]
    left, _, right = np.linalg.svd(rows[pivots].T)
    axes, cost = left @ right, 5 + n_clusters * (1 + n_clusters / 30)
    labels = by_runs(lambda run: np.argmax(vectors[run] @ axes, axis=1), len(vectors), cost)
    return fill_empty(labels, n_clusters)


def sweep_labels(graph: Graph, vector: np.ndarray) -> np.ndarray:
    """Return the two sides of the threshold on `vector` that has the least normalized cut."""
    order = np.argsort(vector)
    ranks, changes = np.empty_like(order), np.empty(len(order))
    ranks[order] = np.arange(len(order))
    _cut_changes(graph, ranks, changes)
    masses = graph.masses[order]
    below, above = np.cumsum(masses)[:-1], np.cumsum(masses[::-1])[-2::-1]
    # Summing from the lighter end keeps the rounding error small beside that side's volume.
    cuts = np.where(below < above, np.cumsum(changes)[:-1], -np.cumsum(changes[::-1])[-2::-1])
    return (ranks > np.argmin(cuts / below + cuts / above)).astype(np.intp)


def fill_empty(labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Move one node of the largest cluster to each empty one, while there are nodes to spare."""
    sizes = np.bincount(labels, minlength=n_clusters)
    for empty in np.flatnonzero(sizes == 0):
        if sizes[largest := sizes.argmax()] > 1:
            labels[np.argmax(labels == largest)] = empty
            sizes[largest] -= 1
    return labels.astype(np.intp, copy=False)


def _within_one(rows: np.ndarray) -> np.ndarray:
    """Return a copy whose largest magnitude is 1, so that no square overflows or vanishes."""
    n_rows, cost = len(rows), 5 + rows.shape[1]
    largest = max(map_chunks(lambda start, stop: np.abs(rows[start:stop]).max(), n_rows, cost))
    return by_runs(lambda run: np.divide(rows[run], largest or 1, order="C"), n_rows, cost)


def _sample(
    rows: np.ndarray, weights: np.ndarray, n_clusters: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return some rows, and weights with which they stand for all.

    Half the draws follow the squared length, since a small cluster's rows are long.
    """
    size = approximation.SAMPLE_ROWS + approximation.SAMPLE_ROWS_PER_CLUSTER * n_clusters
    if len(rows) <= 2 * size:
        return np.arange(len(rows)), weights
    squares = by_runs(lambda run: np.einsum("ij,ij->i", rows[run], rows[run]), *rows.shape)
    energies = weights * squares
    chances = (weights / weights.sum() + energies / (energies.sum() or 1)) / 2
    # One draw in each stratum, at golden-ratio offsets that no period in the rows can match.
    marks = (np.arange(size) + np.arange(1, size + 1) * constants.golden % 1) / size
    ends = np.cumsum(chances)
    chosen, draws = np.unique(np.searchsorted(ends, marks * ends[-1]), return_counts=True)
    if len(chosen) < 2 * n_clusters:  # A few rows hold nearly all the weight.
        return np.arange(len(rows)), weights
    return chosen, weights[chosen] * draws / chances[chosen]


@kernel
def _cut_changes(graph: Graph, ranks: np.ndarray, changes: np.ndarray) -> None:
    """Write how the cut changes as each node, in the order of the ranks, crosses it."""
    starts, neighbors, weights, _, _ = graph
    for node in range(len(ranks)):
        change = 0.0
        for edge in range(starts[node], starts[node + 1]):
            change += weights[edge] if ranks[neighbors[edge]] > ranks[node] else -weights[edge]
        changes[ranks[node]] = change
