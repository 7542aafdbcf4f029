"""The neighbour graph of distinct rows, whatever their scale and density.

The local scale is from Zelnik-Manor and Perona (2004), "Self-tuning spectral clustering", and the
shared neighbours from Jarvis and Patrick (1973). The other factors are our own.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.neighbors import Neighbors, nearest_neighbors
from skclust._core.tables import by_runs
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust._graph.directions import undirected_graph
from skclust._graph.gaps import parts_between_gaps

# Finds a number of neighbours for each row among the others, and so sets the metric.
Search = Callable[[Points, int], Neighbors]
# Returns the factors of the weights in a run of the lists.
Factors = Callable[[slice], list[np.ndarray]]

DEFAULT_NEIGHBORS = 20  # Fewer make the density estimate noisy; more bridge thin gaps.
# No factor falls below this, so the weights never split what the neighbour lists join.
LEAST_FACTOR = 1e-6

# Measured on labelled sets. A half more or less of any one changes little.
OVERLAP_POWER = 4
VALLEY_POWER = 6
PEAK_HOPS = 5
FEW_CLUSTERS = 3
ORDINARY_EXPONENT = 2.0  # An edge this long, in squared local scales, is no sign of an outlier.
_PREFETCHED_RANKS = 32
_RANKS_PER_LINE = 8  # Of the processor's cache.


def default_neighbor_count(n_rows: int, n_clusters: int = 2) -> int:
    """Return a neighbour count that is small beside an average cluster."""
    return min(DEFAULT_NEIGHBORS, max(2, n_rows // (2 * n_clusters)), n_rows - 1)


def neighbor_lists(rows: Points, n_neighbors: int, search: Search = nearest_neighbors) -> Neighbors:
    """Return each row's nearest other rows, or all of them where there are fewer."""
    if rows.shape[0] == 1:
        return Neighbors(np.empty((1, 0)), np.empty((1, 0), np.intp))
    return search(rows, min(n_neighbors, rows.shape[0] - 1))


def first_neighbors(neighbors: Neighbors, count: int) -> Neighbors:
    """Return shorter lists."""
    return Neighbors(*(np.ascontiguousarray(field[:, :count]) for field in neighbors))


def stand_ins(indices: np.ndarray, masses: np.ndarray | None) -> np.ndarray | slice:
    """Return each node, or for a pile whose copies would fill its list, its last neighbour.

    A remote pile's list shows only how remote it is, so it is judged by the rows outside it.
    """
    if masses is None or not indices.size or (masses == 1).all():
        return slice(None)
    is_pile = masses >= DEFAULT_NEIGHBORS * np.median(masses)
    return np.where(is_pile, indices[:, -1], np.arange(len(masses)))


def neighbor_graph(
    lists: Neighbors,
    is_low_dimensional: bool = True,
    n_clusters: int = 2,
    masses: np.ndarray | None = None,
) -> sparse.csr_array:
    """Weigh each row's edges to its neighbours, and average the two directions."""
    n_rows, n_neighbors = lists.indices.shape
    if n_neighbors == 0:
        return sparse.csr_array((n_rows, n_rows))
    scales, radii = _scales_and_radii(lists)
    scales = np.minimum(scales, scales[stand_ins(lists.indices, masses)])
    if is_low_dimensional:
        factors = _density_factors(lists, scales, radii)
    else:
        factors = _rank_factors(lists, scales, radii, n_clusters)
    parts, weights = parts_between_gaps(lists, DEFAULT_NEIGHBORS), np.empty(lists.indices.shape)

    def weigh(start: int, stop: int) -> None:
        rows = slice(start, stop)
        weights[rows] = 1
        for factor in [*factors(rows), parts[rows, None] == parts[lists.indices[rows]]]:
            weights[rows] *= np.maximum(factor, LEAST_FACTOR)

    map_chunks(weigh, n_rows, n_neighbors * (n_neighbors + DEFAULT_NEIGHBORS))
    return symmetric_graph(weights, lists.indices, masses)


def _density_factors(lists: Neighbors, scales: np.ndarray, radii: np.ndarray) -> Factors:
    """In few dimensions, edges are weak where they are long, or cross a valley of the density."""
    valleys = _relative_density(radii, lists.indices) ** VALLEY_POWER
    n_listed = lists.indices.shape[1] + 1
    overlaps = (np.arange(n_listed + 1) / n_listed) ** OVERLAP_POWER

    def factors(rows: slice) -> list[np.ndarray]:
        others = lists.indices[rows]
        return [
            np.exp(-_exponents(lists, scales, rows)),
            overlaps[_compare_lists(lists.indices, rows)[0]],
            np.minimum(valleys[rows, None], valleys[others]),
        ]

    return factors


def _rank_factors(
    lists: Neighbors, scales: np.ndarray, radii: np.ndarray, n_clusters: int
) -> Factors:
    """In many dimensions those signs are mostly noise, and an edge goes by its rank."""
    one_way = one_way_factor(n_clusters)

    def factors(rows: slice) -> list[np.ndarray]:
        # A hub is near to many rows, so it must be nearer still to rank first.
        lengths = lists.distances[rows] / np.sqrt(radii[lists.indices[rows]])
        ranks = np.argsort(np.argsort(lengths, kind="stable"))
        n_shared, is_mutual = _compare_lists(lists.indices, rows)
        return [
            np.sqrt(n_shared / (lists.indices.shape[1] + 1)),
            np.exp(np.minimum(ORDINARY_EXPONENT - _exponents(lists, scales, rows), 0)),
            np.where(is_mutual, 1, one_way) / (ranks + 2),
        ]

    return factors


def one_way_factor(n_clusters: int) -> float:
    """Return the weight of an edge that only one end lists.

    Many clusters need sharp borders. With few, those would mostly part chance groups.
    """
    return float(np.clip(FEW_CLUSTERS / n_clusters, 1 / FEW_CLUSTERS, 1))


def symmetric_graph(
    weights: np.ndarray, indices: np.ndarray, masses: np.ndarray | None = None
) -> sparse.csr_array:
    """Average the two directions of the lists' edges, between nodes that stand for several rows.

    Each row shares its node's total weight among the rows of the listed nodes, and its own copies.
    So a node's degree grows with its mass, and only the masses' ratios change a cut.
    """
    if masses is None or (masses == 1).all():
        return undirected_graph(weights, indices)
    totals = weights.sum(axis=1)
    totals = np.maximum(totals, totals[stand_ins(indices, masses)])
    to_others, to_copies = weights * masses[indices], totals * (masses - masses.min())
    scales = masses * (totals / (to_others.sum(axis=1) + to_copies))
    between_nodes = undirected_graph(to_others * scales[:, None], indices)
    return between_nodes + sparse.diags_array(to_copies * scales, format="csr")


def spread_over_copies(W: sparse.csr_array, inverse: np.ndarray) -> sparse.csr_array:
    """Spread a graph of distinct rows over all rows, with the same cuts and eigenvectors.

    Each copy takes an equal part of its row's edges, and ties them to first copies only, so the
    graph stays sparse however many copies there are.
    """
    if np.array_equal(inverse, np.arange(W.shape[0])):
        return W
    _, first, counts = np.unique(inverse, return_index=True, return_counts=True)
    parts = (sparse.diags_array(1 / (2 * counts)) @ W).tocsr()[inverse]
    shape = (len(inverse), len(inverse))
    directed = sparse.csr_array((parts.data, first[parts.indices], parts.indptr), shape)
    return directed + directed.T


def _scales_and_radii(lists: Neighbors) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's distance to its middle neighbour, and its mean distance to all."""
    tiny = np.sqrt(np.finfo(np.float64).tiny)  # Distinct rows can be at distance 0 by underflow.
    middles = lists.distances[:, (lists.distances.shape[1] - 1) // 2]
    radii = by_runs(lambda rows: lists.distances[rows].mean(axis=1), *lists.distances.shape)
    return np.maximum(middles, tiny), np.maximum(radii, tiny)


def _exponents(lists: Neighbors, scales: np.ndarray, rows: slice) -> np.ndarray:
    """Return the squared lengths of some rows' edges, in the scales of both ends."""
    lengths = lists.distances[rows]
    return (lengths / scales[rows, None]) * (lengths / scales[lists.indices[rows]])


def _compare_lists(indices: np.ndarray, rows: slice) -> tuple[np.ndarray, np.ndarray]:
    """For some rows' edges, return how many rows both ends list, and if they list each other."""
    n_shared, is_mutual = np.empty_like(indices[rows]), np.empty(indices[rows].shape, bool)
    _count_shared(indices, rows.start, np.zeros(len(indices), np.uint8), n_shared, is_mutual)
    return n_shared, is_mutual


def _relative_density(radii: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the radius at the densest row within a few hops, over each row's own radius."""
    smoothed = (radii + by_runs(lambda rows: radii[indices[rows]].mean(axis=1), *indices.shape)) / 2
    least = smoothed
    for _ in range(PEAK_HOPS):
        previous, least = least, np.empty_like(least)
        hop = partial(_least_among_neighbors, previous, indices, least)
        map_chunks(hop, len(least), indices.shape[1], calls_blas=False)
    return least / smoothed


@kernel
def _least_among_neighbors(
    values: np.ndarray, indices: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    for row in range(start, stop):
        least = values[row]
        for rank in range(indices.shape[1]):
            least = min(least, values[indices[row, rank]])
        out[row] = least


@subkernel
def _prefetch_list(indices: np.ndarray, row: int) -> None:
    """Start loading the head of a list. Those of a row's neighbours lie all over memory."""
    length = min(indices.shape[1], _PREFETCHED_RANKS)
    for rank in range(0, length + _RANKS_PER_LINE - 1, _RANKS_PER_LINE):
        simd.prefetch(indices, (row, rank))


@kernel
def _count_shared(
    indices: np.ndarray, start: int, marks: np.ndarray, n_shared: np.ndarray, is_mutual: np.ndarray
) -> None:
    """Count the rows that both ends of each edge list, themselves included."""
    n_neighbors = indices.shape[1]
    for at in range(len(n_shared)):
        row = start + at
        for rank in range(n_neighbors):
            marks[indices[row, rank]] = 1
            _prefetch_list(indices, indices[min(row + 1, len(indices) - 1), rank])
        for rank in range(n_neighbors):
            other, count, lists_row = indices[row, rank], 1, False
            for position in range(n_neighbors):
                count += marks[np.uint64(indices[other, position])]
                lists_row |= indices[other, position] == row
            n_shared[at, rank], is_mutual[at, rank] = count + lists_row, lists_row
        for rank in range(n_neighbors):
            marks[indices[row, rank]] = 0
