"""The one rule for what is separate: a group far from the rest, by the spacing of the rest.

The group's own spacing plays no part. So a remote pile of copies is separate, like a remote cloud,
and a clump of near-copies inside a cloud is not.
"""

import numpy as np

from skclust._core.compilation import kernel
from skclust._core.neighbors import NeighborIndex, Neighbors
from skclust._core.union_find import find_root
from skclust._core.validation import Points

SPACING_RANK = 5  # A row's spacing is its distance to this neighbour. Fewer rows have none.
SEPARATION = 3  # In spacings. The tails of a cloud seldom leave such a gap.
CLUSTER_MASS = 20  # A separate group with this many rows is a cluster. Lighter ones are strays.
REST = -1  # The group of the rows that are in none.


def is_separate(gaps: np.ndarray, spacings: np.ndarray) -> np.ndarray:
    """Apply the rule to distances from a group to the rest, and the spacing where each ends."""
    return gaps > SEPARATION * spacings


def separate_groups(points: Points, groups: np.ndarray) -> np.ndarray:
    """Return those of the groups, numbered from 0, that are separate from the rest."""
    members, rest = np.flatnonzero(groups != REST), np.flatnonzero(groups == REST)
    if len(members) and len(rest) > SPACING_RANK:
        index = NeighborIndex(points[rest])
        gaps, nearest = index.query(1, points[members])
        hosts, host_of = np.unique(nearest[:, 0], return_inverse=True)
        spacings = index.query(SPACING_RANK + 1, index.rows[hosts]).distances[host_of, -1]
        return np.setdiff1d(groups[members], groups[members[~is_separate(gaps[:, 0], spacings)]])
    return np.unique(groups[members])


def spacings(lists: Neighbors) -> np.ndarray:
    """Return each row's spacing."""
    return lists.distances[:, :SPACING_RANK].max(axis=1, initial=0)


def find_pieces(lists: Neighbors) -> np.ndarray:
    """Number the groups that may be separate, or be clumps.

    They are the components of the lists, without the edges that either end finds too long.
    """
    roots = np.arange(len(lists.indices))
    _join_short_edges(*lists, SEPARATION * spacings(lists), roots)
    return (np.cumsum(roots == np.arange(len(roots))) - 1)[roots]


@kernel
def _join_short_edges(
    distances: np.ndarray, indices: np.ndarray, limits: np.ndarray, roots: np.ndarray
) -> None:
    """Join the rows whose distance is within both their limits, and write each one's root."""
    for row in range(len(roots)):
        root = find_root(roots, row)
        for rank in range(indices.shape[1]):
            other, distance = indices[row, rank], distances[row, rank]
            if distance > limits[row]:
                break
            if roots[other] != root and distance <= limits[other]:
                other_root = find_root(roots, other)
                roots[max(root, other_root)] = root = min(root, other_root)
    for row in range(len(roots)):
        roots[row] = roots[roots[row]]  # A parent comes before its child.
