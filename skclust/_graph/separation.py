"""The one rule for what is separate: a group far from the rest, by the spacing of the rest.

The group's own spacing plays no part. So a remote pile of copies is separate, like a remote cloud,
and a clump of near-copies inside a cloud is not.
"""

import numpy as np

from skclust._core.neighbors import NeighborIndex, Neighbors
from skclust._core.validation import Points
from skclust._graph.joining import parts_within
from skclust._graph.knn_graph import stand_ins

SPACING_RANK = 5  # A row's spacing is its distance to this neighbour. Fewer rows have none.
SEPARATION = 3  # In spacings. The tails of a cloud seldom leave such a gap.
CLUSTER_MASS = 20  # A separate group with this many rows is a cluster. Lighter ones are strays.
SMALL = 0.1  # A group with less than this share of the mean cluster's mass is small.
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
        # A pile or an outlier has no spacing of its own, so its last neighbour's counts too.
        own = index.query(SPACING_RANK + 1, index.rows[hosts])
        further = index.query(SPACING_RANK + 1, index.rows[own.indices[:, -1]])
        spacings = np.minimum(own.distances[:, -1], further.distances[:, -1])[host_of]
        return np.setdiff1d(groups[members], groups[members[~is_separate(gaps[:, 0], spacings)]])
    return np.unique(groups[members])


def spacings(lists: Neighbors) -> np.ndarray:
    """Return each row's spacing."""
    return lists.distances[:, :SPACING_RANK][:, -1] if lists.distances.size else np.zeros(1)


def find_pieces(lists: Neighbors, masses: np.ndarray) -> np.ndarray:
    """Number the groups that may be separate, or be clumps.

    They are the components of the lists, without the edges that either end finds too long.
    """
    limits = SEPARATION * spacings(lists)
    parts = parts_within(lists, np.minimum(limits, limits[stand_ins(lists.indices, masses)]))
    return (np.cumsum(parts == np.arange(len(parts))) - 1)[parts]
