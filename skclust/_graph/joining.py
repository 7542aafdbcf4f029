"""Parts of the neighbour lists: rows joined by the edges that are short enough for both ends.

Each row has a limit, and one with a negative limit joins nothing. A part is named by its first row.
"""

import numpy as np

from skclust._core.compilation import kernel
from skclust._core.neighbors import Neighbors
from skclust._core.threads import map_chunks
from skclust._core.union_find import find_root

_FIRST_RANKS = 5  # The edges to this many neighbours join nearly all that will be joined.


def parts_within(lists: Neighbors, limits: np.ndarray) -> np.ndarray:
    """Return each row's part.

    Threads join the nearest neighbours with no locks, and so may undo each other's links. The
    edges that still run between parts are then joined in turn, which gives one result in any case.
    """
    rows, parts = np.arange(len(limits)), np.arange(len(limits))

    def join_nearest(start: int, stop: int) -> None:
        _join(*lists, limits, rows[start:stop], _FIRST_RANKS, parts)

    map_chunks(join_nearest, len(rows), 40, calls_blas=False)
    _point_to_roots(parts)
    join_rows(lists, limits, rows[shortest_exits(lists, limits, rows, parts) <= limits], parts)
    return parts


def join_rows(lists: Neighbors, limits: np.ndarray, rows: np.ndarray, parts: np.ndarray) -> float:
    """Merge parts along some rows' edges, and return the longest edge that joined two."""
    longest = _join(*lists, limits, rows, lists.indices.shape[1], parts)
    _point_to_roots(parts)
    return longest


def shortest_exits(
    lists: Neighbors, limits: np.ndarray, rows: np.ndarray, parts: np.ndarray
) -> np.ndarray:
    """Return some rows' shortest edges to other parts that can be joined, or infinity."""
    exits = np.empty(len(rows))

    def find(start: int, stop: int) -> None:
        _find_exits(*lists, limits, rows[start:stop], parts, exits[start:stop])

    map_chunks(find, len(rows), lists.indices.shape[1], calls_blas=False)
    return exits


@kernel
def _join(
    distances: np.ndarray,
    indices: np.ndarray,
    limits: np.ndarray,
    rows: np.ndarray,
    n_ranks: int,
    parents: np.ndarray,
) -> float:
    longest = 0.0
    for row in rows:
        root = find_root(parents, row)
        for rank in range(min(n_ranks, indices.shape[1])):
            other, distance = indices[row, rank], distances[row, rank]
            if distance > limits[row]:
                break
            if parents[other] != root and distance <= limits[other]:
                other_root = find_root(parents, other)
                longest = max(longest, distance * (other_root != root))
                parents[max(root, other_root)] = root = min(root, other_root)
    return longest


@kernel
def _point_to_roots(parents: np.ndarray) -> None:
    for row in range(len(parents)):
        parents[row] = parents[parents[row]]  # A parent comes before its child.


@kernel
def _find_exits(
    distances: np.ndarray,
    indices: np.ndarray,
    limits: np.ndarray,
    rows: np.ndarray,
    parts: np.ndarray,
    exits: np.ndarray,
) -> None:
    for at, row in enumerate(rows):
        exits[at] = np.inf
        for rank in range(indices.shape[1]):
            other = np.uint64(indices[row, rank])
            if parts[other] != parts[row] and limits[other] >= 0:
                exits[at] = distances[row, rank]
                break
