"""Whether rows lie on curves, sheets or solids, where their density can be measured.

Only distances and angles are read, so a constant column or a rotation changes nothing.
"""

import numpy as np

from skclust._core.neighbors import Neighbors
from skclust._core.tables import dense_rows
from skclust._core.units import unit_rows
from skclust._core.validation import Points
from skclust._graph.knn_graph import DEFAULT_NEIGHBORS, neighbor_lists
from skclust._graph.samples import probes

MAX_FLAT_AXES = 3  # Rows that fill no more axes than this are low-dimensional,
MAX_CURVED_DIMENSION = 2.4  # and so are curves and sheets that wind through any number.
THIN_DIMENSION = 1.9  # Far enough under 2 that the noisy estimate on a sheet seldom is.
_FAINT_VARIANCE = 0.01
_COARSE_ROWS = 500  # Between so few rows, faint noise across a curve no longer shows.


def is_low_dimensional(points: Points, lists: Neighbors) -> bool:
    """Say whether distinct points with these neighbour lists are low-dimensional."""
    n_points, n_features = points.shape
    if min(n_features, lists.indices.shape[1]) <= MAX_FLAT_AXES or _is_flat(points, lists):
        return True
    sample = probes(n_points, _COARSE_ROWS)
    dimension = intrinsic_dimension(lists.distances[sample])
    # Noise that hides a curve or a sheet adds a few dimensions, and not many.
    if len(sample) < n_points and dimension >= MAX_CURVED_DIMENSION:
        dimension = intrinsic_dimension(neighbor_lists(points[sample], DEFAULT_NEIGHBORS).distances)
    return dimension < MAX_CURVED_DIMENSION


def has_thin_cluster(lists: Neighbors, labels: np.ndarray) -> bool:
    """Say whether some cluster is narrower than its lists reach, so that they fill no sheet."""
    clusters = (lists.distances[labels == label] for label in np.unique(labels))
    return any(intrinsic_dimension(distances) < THIN_DIMENSION for distances in clusters)


def intrinsic_dimension(distances: np.ndarray) -> float:
    """Return the median estimate of Levina and Bickel (2004), without each list's widest step.

    In d dimensions, each ``j log(r_{j+1} / r_j)`` is exponential with mean 1 / d. A list that
    leaves a tiny cluster has one far larger term, which says nothing of the dimension.
    """
    logs = np.log(np.maximum(distances[:, :DEFAULT_NEIGHBORS], np.finfo(float).tiny))
    ranks = np.arange(1, logs.shape[1])
    steps = ranks * np.diff(logs)
    expected = len(ranks) - np.sum(1 / ranks)  # The largest of m such terms has mean H_m / d.
    typical = np.median(steps.sum(axis=1) - steps.max(axis=1))
    return float(expected / max(typical, np.finfo(float).eps))


def _is_flat(points: Points, lists: Neighbors) -> bool:
    """Say whether the directions from rows to their neighbours fill only a few axes.

    Unlike the rows' own variance, directions are not swayed by an outlier or a far cluster.
    """
    rows = probes(points.shape[0])
    others = lists.indices[rows, :DEFAULT_NEIGHBORS][:, -1]
    directions, _ = unit_rows(points[others] - points[rows])
    variances = np.linalg.eigvalsh(dense_rows(directions @ directions.T, slice(None)))
    return bool(variances[:-MAX_FLAT_AXES].sum() <= _FAINT_VARIANCE * variances.sum())
