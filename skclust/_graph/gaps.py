"""Narrow but unbroken gaps between curves, as single linkage finds them."""

from operator import iadd

import numpy as np

from skclust._core.neighbors import Neighbors
from skclust._core.threads import reduce_chunks
from skclust._graph.joining import join_rows, parts_within, shortest_exits

_CLEAR_GAP = 1.4  # Chance seldom leaves such a step among a spanning tree's longest edges.
_STRIDE = 1.05  # Lengths this close are joined in one round, which keeps the rounds few.


def parts_between_gaps(lists: Neighbors, min_rows: int) -> np.ndarray:
    """Name the parts that clear gaps divide the neighbour lists into, as single linkage would.

    Rows are joined by ever longer edges, until the next is clearly longer and every part has
    ``min_rows``. If that never happens, no edge runs between the parts that are returned.
    """
    distances, indices = lists
    # A row that hardly any other lists is a stray, and must not hide a gap.
    is_stray = _times_listed(indices) <= min(2, (indices.shape[1] - 1) // 2)
    rows = np.flatnonzero(~is_stray)
    reach = distances[rows, 0].max()  # Any less leaves a row alone.
    limits = np.where(is_stray, -1, reach)
    parts = parts_within(lists, limits)
    while True:
        exits = shortest_exits(lists, limits, rows, parts)
        gap, rows = exits.min(), rows[exits < np.inf]
        if gap == np.inf or (gap > _CLEAR_GAP * reach and _fewest(parts[~is_stray]) >= min_rows):
            nearest = indices[is_stray, is_stray[indices[is_stray]].argmin(axis=1)]
            parts[is_stray] = parts[nearest]
            return parts
        limits = np.where(is_stray, -1, _STRIDE * gap)
        reach = max(reach, join_rows(lists, limits, rows, parts))


def _times_listed(indices: np.ndarray) -> np.ndarray:
    n_rows, n_neighbors = indices.shape

    def count(start: int, stop: int) -> np.ndarray:
        return np.bincount(indices[start:stop].ravel(), minlength=n_rows)

    # A chunk should have more edges than it has counts to hand back.
    return reduce_chunks(count, iadd, n_rows, n_neighbors, 1 + 2 * n_rows // n_neighbors)


def _fewest(parts: np.ndarray) -> int:
    """Return the rows of the smallest part."""
    sizes = np.bincount(parts)
    return sizes[sizes > 0].min()
