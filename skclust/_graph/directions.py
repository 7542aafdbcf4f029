"""Neighbour lists as sparse matrices: their edges in one direction, or in both."""

import numpy as np
from scipy import sparse

from skclust._core import vectors as simd
from skclust._core.compilation import kernel
from skclust._core.tables import concatenate
from skclust._core.threads import map_chunks
from skclust._core.vectors import LANES

_MAX_CHUNKS = 16  # Each reads all the lists.
_EDGES_AHEAD = 32  # Weights are loaded this many steps before their use.


def directed_graph(weights: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
    """Return the graph with an edge to each row from each of its listed neighbours."""
    n_rows, n_neighbors = indices.shape
    index_type = sparse.get_index_dtype(maxval=2 * indices.size)
    starts = np.arange(n_rows + 1, dtype=index_type) * n_neighbors
    # Through the transpose, which orders every row's columns in linear time.
    columns = (weights.ravel(), indices.astype(index_type).ravel(), starts)
    return sparse.csc_array(columns, (n_rows, n_rows)).tocsr()


def undirected_graph(weights: np.ndarray, indices: np.ndarray) -> sparse.csr_array:
    """Return the mean of `directed_graph` and its transpose, built in the pool."""
    (n_rows, n_neighbors), weights = indices.shape, np.ascontiguousarray(weights, np.float64)
    targets = indices.astype(np.int32, order="C").ravel()

    def build_rows(start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        edges, rows = _arrivals(targets, start, stop, 2 * (stop - start) * n_neighbors)
        ends = np.zeros(stop - start + 1, np.int64)
        arrivals = np.zeros(len(edges) + 1, np.int32), np.zeros(len(edges) + 1)
        _sort_arrivals(edges, rows, weights.ravel(), n_neighbors, ends, *arrivals)
        ranks = np.ascontiguousarray(indices[start:stop].argsort(axis=1))
        own = targets.reshape(indices.shape)[start:stop], weights[start:stop], ranks
        room = len(edges) + ranks.size
        sizes, columns, entries = np.empty_like(ends[1:]), np.empty(room, np.int32), np.empty(room)
        count = _merge(*own, ends, *arrivals, sizes, columns, entries)
        return sizes, columns[:count], entries[:count]

    parts = map_chunks(
        build_rows, n_rows, 10 * n_neighbors, n_rows // _MAX_CHUNKS or 1, calls_blas=False
    )
    sizes, columns, entries = map(concatenate, zip(*parts))
    starts = np.zeros(n_rows + 1, sparse.get_index_dtype(maxval=len(columns)))
    np.cumsum(sizes, out=starts[1:])
    return sparse.csr_array((entries, columns, starts), (n_rows, n_rows))


def _arrivals(
    targets: np.ndarray, start: int, stop: int, room: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges that end in a run of rows, and those rows, counted from `start`."""
    edges, rows = np.empty(room + LANES, np.int64), np.empty(room + LANES, np.int32)
    count = _find_arrivals(targets, start, stop, edges, rows)
    return (
        (edges[:count], rows[:count]) if count <= room else _arrivals(targets, start, stop, count)
    )


@kernel
def _find_arrivals(
    targets: np.ndarray, start: int, stop: int, edges: np.ndarray, rows: np.ndarray
) -> int:
    """Count the arriving edges, and list them if there is room."""
    count = 0
    for at in range(0, len(targets), LANES):
        ends = simd.load_first(targets, at, LANES, len(targets) - at)
        arrives = (ends >= start) & (ends < stop)
        arrives &= simd.lane_numbers(LANES) < min(len(targets) - at, LANES)
        picks, place = simd.true_lanes(arrives), min(count, len(edges) - LANES)
        simd.store(edges, place, simd.convert(picks, np.int64) + at)
        simd.store(rows, place, simd.permute(ends, picks) - start)
        count += simd.count_true(arrives)
    return count


@kernel
def _sort_arrivals(
    edges: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    n_neighbors: int,
    ends: np.ndarray,
    sources: np.ndarray,
    arriving_weights: np.ndarray,
) -> None:
    """Sort edges by their targets, by counting. Each row's sources stay in ascending order."""
    for at in range(len(edges)):
        ends[np.uint32(rows[at] + 1)] += 1
    for at in range(1, len(ends)):
        ends[at] += ends[at - 1]
    for at, edge in enumerate(edges):
        simd.prefetch(weights, simd.element(edges, min(at + _EDGES_AHEAD, len(edges) - 1)))
        row = np.uint32(rows[at])
        place = np.uint64(ends[row])
        sources[place] = np.uint64(edge) // np.uint64(n_neighbors)
        arriving_weights[place] = simd.element(weights, edge)
        ends[row] += 1


@kernel
def _merge(
    targets: np.ndarray,
    weights: np.ndarray,
    ranks: np.ndarray,
    ends: np.ndarray,
    sources: np.ndarray,
    arriving_weights: np.ndarray,
    sizes: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
) -> int:
    """Merge each row's own edges, in the order of `ranks`, with those that arrive at it.

    Return how many entries are written. A weight of zero leaves none.
    """
    n_neighbors, past_all = targets.shape[1], np.iinfo(np.int32).max
    count = arrival = 0
    for row in range(len(sizes)):
        at, count_before = 0, count
        while (at < n_neighbors) | (arrival < ends[row]):
            # Which list goes next is unpredictable, so both are read, and nothing branches.
            place = row, simd.element(ranks, (row, min(at, n_neighbors - 1)))
            target = max(simd.element(targets, place), past_all * (at == n_neighbors))
            source = max(simd.element(sources, arrival), past_all * (arrival == ends[row]))
            leaves, arrives = target <= source, source <= target
            own, other = simd.element(weights, place), simd.element(arriving_weights, arrival)
            entry = own * (0.5 * leaves) + other * (0.5 * arrives)
            columns[np.uint64(count)], entries[np.uint64(count)] = min(target, source), entry
            at, arrival, count = at + leaves, arrival + arrives, count + (entry != 0)
        sizes[row] = count - count_before
    return count
