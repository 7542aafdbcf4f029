"""Narrow but unbroken gaps between curves, as single linkage finds them."""

import numpy as np

from skclust._core.compilation import kernel
from skclust._core.neighbors import Neighbors
from skclust._core.union_find import find_root

_CLEAR_GAP = 1.4  # Chance seldom leaves such a step among a spanning tree's longest edges.
_STRIDE = 1.05  # Lengths this close are joined in one round, which keeps the rounds few.


def parts_between_gaps(lists: Neighbors, min_rows: int) -> np.ndarray:
    """Name the parts that clear gaps divide the neighbour lists into, as single linkage would.

    Rows are joined by ever longer edges, until the next is clearly longer and every part has
    ``min_rows``. If that never happens, no edge runs between the parts that are returned.
    """
    distances, indices = lists
    n_rows, n_neighbors = indices.shape
    # A row that hardly any other lists is a stray, and must not hide a gap.
    is_stray = np.bincount(indices.ravel(), minlength=n_rows) <= min(2, (n_neighbors - 1) // 2)
    parts, gaps = np.arange(n_rows), np.zeros(n_rows)
    reach = limit = distances[~is_stray, 0].max()  # Any less leaves a row alone.
    while True:
        reach = max(reach, _join_up_to(distances, indices, is_stray, limit, parts, gaps))
        gap, sizes = gaps.min(), np.bincount(parts[~is_stray])
        if gap == np.inf or (gap > _CLEAR_GAP * reach and sizes[sizes > 0].min() >= min_rows):
            nearest = indices[is_stray, is_stray[indices[is_stray]].argmin(axis=1)]
            parts[is_stray] = parts[nearest]
            return parts
        limit = _STRIDE * gap


@kernel
def _join_up_to(
    distances: np.ndarray,
    indices: np.ndarray,
    is_stray: np.ndarray,
    limit: float,
    parts: np.ndarray,
    gaps: np.ndarray,
) -> float:
    """Join rows by the edges up to a length, and return the longest that joined two parts.

    `gaps` holds each row's shortest edge to another part, and `parts` ends as each row's root.
    """
    longest = 0.0
    for row in range(len(parts)):
        if gaps[row] == np.inf:
            continue
        root = find_root(parts, row)
        for rank in range(indices.shape[1]):
            other = indices[row, rank]
            if distances[row, rank] > limit or is_stray[row]:
                break
            if parts[other] != root and not is_stray[other]:
                other_root = find_root(parts, other)
                longest = max(longest, distances[row, rank] * (other_root != root))
                parts[max(root, other_root)] = root = min(root, other_root)
    for row in range(len(parts)):
        parts[row] = parts[parts[row]]  # A parent comes before its child.
    for row in range(len(parts)):
        is_open, gaps[row] = gaps[row] < np.inf and not is_stray[row], np.inf
        for rank in range(indices.shape[1] * is_open):
            if parts[indices[row, rank]] != parts[row] and not is_stray[indices[row, rank]]:
                gaps[row] = distances[row, rank]
                break
    return longest
