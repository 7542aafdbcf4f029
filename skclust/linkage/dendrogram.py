"""From a minimum spanning tree to the merges of single linkage (Gower and Ross, 1969)."""

from typing import NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.threads import map_chunks
from skclust._core.union_find import find_root
from skclust.linkage.edges import Edges, sorting_order, unpack

# The columns of two tables. Each keeps a row's fields on one cache line.
_DEGREE, _EDGES, _NEIGHBORS = range(3)
_PARENT, _SIZE, _NODE = range(3)
_AHEAD = 12  # Rows are loaded this many steps before their use.
_MEDIAN_TO_DECILE = 1.6  # In standard deviations, for the logarithms of random gaps.
_LEAST_SPREAD = 0.01  # On a grid, all heights are equal.


class Dendrogram(NamedTuple):
    """Merge ``i`` makes node ``n_rows + i``. Nodes below ``n_rows`` are rows."""

    heights: np.ndarray
    children: np.ndarray
    sizes: np.ndarray
    links: np.ndarray  # Each merge's edge: the row towards row 0, and the row away from it.
    outwards: np.ndarray  # The merges, with each edge after all those between it and row 0.


def build_dendrogram(tree: Edges, lower_child_first: bool) -> Dendrogram:
    """Merge along the edges, least first. The first child is the lower, or that towards row 0."""
    order, n_merges = sorting_order(tree), len(tree.pairs)
    heights, pairs = np.empty(n_merges), np.empty(n_merges, np.int64)
    links, children = np.empty((n_merges, 2), np.int32), np.empty((n_merges, 2), np.intp)
    outwards, sizes = np.empty(n_merges, np.int32), np.empty(n_merges, np.int32)

    def sort_chunk(start: int, stop: int) -> None:
        for values, out in zip(tree, (heights, pairs)):
            values.take(order[start:stop], out=out[start:stop], mode="clip")

    def swap_chunk(start: int, stop: int) -> None:
        a, b = children[start:stop].T  # The side of the edge's lower row, and the other.
        swaps = a > b if lower_child_first else links[start:stop, 0] > links[start:stop, 1]
        a[:], b[:] = np.where(swaps, b, a), np.where(swaps, a, b)

    jobs = [
        lambda: _orient(pairs, np.zeros((n_merges + 1, 3), np.int32), links, outwards),
        lambda: _merge_in_order(pairs, np.empty((n_merges + 1, 3), np.int32), children, sizes),
    ]
    map_chunks(sort_chunk, n_merges, 4, calls_blas=False)
    map_chunks(lambda a, b: [job() for job in jobs[a:b]], 2, 10 * n_merges, calls_blas=False)
    map_chunks(swap_chunk, n_merges, 4, calls_blas=False)
    return Dendrogram(heights, children, sizes, links, outwards)


def linkage_matrix(dendrogram: Dendrogram) -> np.ndarray:
    """Return the merges in SciPy's format."""
    a, b = dendrogram.children.T
    return np.c_[np.minimum(a, b), np.maximum(a, b), dendrogram.heights, dendrogram.sizes]


def node_sizes(dendrogram: Dendrogram) -> np.ndarray:
    """Return the rows under each node."""
    return np.append(np.ones(len(dendrogram.sizes) + 1, np.int32), dendrogram.sizes)


def smaller_sides(dendrogram: Dendrogram) -> np.ndarray:
    """Return the rows on the smaller side of each merge."""
    return np.minimum(*node_sizes(dendrogram)[dendrogram.children].T)


def proper_heights(heights: np.ndarray) -> np.ndarray:
    """Return those of some ascending heights that have a finite logarithm, or else 1."""
    proper = heights[heights.searchsorted(0, "right") : heights.searchsorted(np.inf)]
    return proper if len(proper) else np.ones(1)


def log_spread(heights: np.ndarray) -> float:
    """Estimate the standard deviation of the log heights, which falls with the data's dimension.

    It takes the lower quantiles, which the gaps between clusters do not inflate.
    """
    proper = proper_heights(heights)
    low, median = np.log(proper[[len(proper) // 10, len(proper) // 2]])
    return max((median - low) / _MEDIAN_TO_DECILE, _LEAST_SPREAD)


@kernel
def _orient(pairs: np.ndarray, ends: np.ndarray, links: np.ndarray, outwards: np.ndarray) -> None:
    """Point the edges away from row 0, by removing leaves until only that row is left.

    ``ends`` holds each row's degree and the XORs of its edges and of its neighbours, which for a
    leaf are its one edge and its one neighbour.
    """
    ends[0, _DEGREE] = 1  # So that it never looks like a leaf.
    for edge in range(len(pairs)):
        for ahead in unpack(pairs[min(edge + 2 * _AHEAD, len(pairs) - 1)]):
            simd.prefetch(ends, (ahead, 0))
        row, other = unpack(pairs[edge])
        _toggle(ends, row, 1, edge, other)
        _toggle(ends, other, 1, edge, row)
    # The leaves are queued in ``outwards``, from its end. Each is then replaced by its edge.
    front = back = len(pairs)
    for row in range(len(pairs), 0, -1):
        outwards[back - 1] = row
        back -= ends[row, _DEGREE] == 1
    while front:
        front -= 1
        leaf = outwards[front]
        simd.prefetch(ends, (outwards[max(front - 2 * _AHEAD, back)], 0))
        upcoming = outwards[max(front - _AHEAD, back)]
        simd.prefetch(ends, (ends[upcoming, _NEIGHBORS], 0))
        simd.prefetch(links, (ends[upcoming, _EDGES], 0))
        edge, stem = ends[leaf, _EDGES], ends[leaf, _NEIGHBORS]
        outwards[front], links[edge, 0], links[edge, 1] = edge, stem, leaf
        _toggle(ends, stem, -1, edge, leaf)
        if back:
            outwards[back - 1] = stem
            back -= ends[stem, _DEGREE] == 1


@subkernel
def _toggle(ends: np.ndarray, row: int, change: int, edge: int, other: int) -> None:
    ends[row, _DEGREE] += change
    ends[row, _EDGES] ^= edge
    ends[row, _NEIGHBORS] ^= other


@kernel
def _merge_in_order(
    pairs: np.ndarray, sets: np.ndarray, children: np.ndarray, sizes: np.ndarray
) -> None:
    """Run union-find, by size. ``sets`` has a row for each row of the data."""
    for row in range(len(sets)):
        sets[row, _PARENT], sets[row, _SIZE], sets[row, _NODE] = row, 1, row
    parents = sets[:, _PARENT]
    for merge in range(len(pairs)):
        for upcoming in unpack(pairs[min(merge + _AHEAD, len(pairs) - 1)]):
            simd.prefetch(sets, (upcoming, 0))
        lower, higher = unpack(pairs[merge])
        a, b = find_root(parents, lower), find_root(parents, higher)
        children[merge, 0], children[merge, 1] = sets[a, _NODE], sets[b, _NODE]
        sizes[merge] = sets[a, _SIZE] + sets[b, _SIZE]
        larger, smaller = (a, b) if sets[a, _SIZE] > sets[b, _SIZE] else (b, a)
        sets[larger, _SIZE], sets[larger, _NODE] = sizes[merge], len(sets) + merge
        parents[smaller] = larger
