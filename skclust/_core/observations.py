"""What the rows of a table say about its number of clusters, once repeats are accounted for.

A table in which every row was entered ten times holds no more evidence than the table itself, and
its copies are not clusters. One row that occurs 300 times in a table of single rows is evidence.
And among a few ratings, copies arise by chance, and each is an observation of its own.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skclust._core.distinct import distinct_rows
from skclust._core.lattice import Column, has_runs, lattice_columns, spread
from skclust._core.neighbors import NeighborIndex
from skclust._core.tables import drop_unused_columns
from skclust._core.validation import Points

LEAST_ROWS = 5  # Fewer rows than this are outliers, and no cluster.
# Near-copies are this many times nearer to each other than to any other row. Where they are enough
# to be a small cluster, the square of this is needed.
NEAR_COPY_GAP = 10
_PROBES, _MOST_NEAR_COPIES = 16, 32


class Observations(NamedTuple):
    """The points on which to count clusters, in place of the rows."""

    points: Points  # distinct, and spread over their intervals in lattice columns
    masses: np.ndarray  # the weight of the rows that each point stands for
    counts: np.ndarray  # the independent observations among those rows: 1, except in a pile
    rows: np.ndarray  # the row that each point comes from
    are_clusters: bool  # The points are a few piles of equal rows, and each is a cluster.

    def take(self, kept: np.ndarray) -> "Observations":
        """Return some of the points."""
        parts = self.points[kept], self.masses[kept], self.counts[kept], self.rows[kept]
        return Observations(*parts, self.are_clusters)


def observe(
    X: Points,
    weights: np.ndarray | None = None,
    copies: np.ndarray | None = None,
    *,
    least_cluster: int = LEAST_ROWS,
) -> Observations:
    """Join copies and near-copies, and spread lattice columns. The rows' order does not matter.

    A row may stand for several ``copies``, whose total weight it then has. Weights are positive.
    ``least_cluster`` is the fewest distinct rows that the caller can take for a cluster.
    """
    rows, groups = _group_near_copies(X, least_cluster)
    copies = np.ones(X.shape[0]) if copies is None else copies
    masses = np.bincount(groups, copies if weights is None else weights)
    copies = np.bincount(groups, copies).astype(np.intp)
    points = X if len(rows) == X.shape[0] else X[rows]
    columns = lattice_columns(points)
    if are_few_piles(copies) and not has_runs(points, columns, copies):
        piles = np.flatnonzero(copies >= LEAST_ROWS)
        return Observations(points, masses, copies, rows, True).take(piles)
    counts = _independent_counts(points, columns, copies)
    if not columns:
        return Observations(points, masses, counts, rows, False)
    points, ones = spread(points, columns, counts), np.ones(counts.sum(), np.intp)
    return Observations(points, (masses / counts).repeat(counts), ones, rows.repeat(counts), False)


def are_few_piles(copies: np.ndarray) -> bool:
    """Say whether distinct rows with these copies are each a cluster, a few outliers aside."""
    return _are_heavy(copies) and bool(copies[copies < LEAST_ROWS].sum() < LEAST_ROWS)


def pile_counts(copies: np.ndarray) -> np.ndarray:
    """Return the observations in each distinct row, where rows are never equal by chance."""
    counts = copies if _are_heavy(copies) else copies // int(np.median(copies))
    return np.where(counts >= LEAST_ROWS, counts, 1)


def _are_heavy(copies: np.ndarray) -> bool:
    """Tell piles from a table that was entered often: more piles need more rows each."""
    piles = copies[copies >= LEAST_ROWS]
    return bool(len(piles) and LEAST_ROWS * np.median(piles) >= len(piles))


def _independent_counts(points: Points, columns: list[Column], copies: np.ndarray) -> np.ndarray:
    """Divide each row's copies by the number of times that the whole table was entered."""
    if copies.max() == 1:
        return copies
    if sparse.issparse(points):
        points = drop_unused_columns(points)[0]
    if len(columns) == (points.min(axis=0) != points.max(axis=0)).sum():
        is_sparse_lattice = LEAST_ROWS * copies.min() < len(copies)
        return copies // copies.min() if is_sparse_lattice else copies
    return pile_counts(copies)


def _group_near_copies(X: Points, least_cluster: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first row of each group of copies and near-copies, and each row's group."""
    first, groups, _ = distinct_rows(X)
    if len(first) < 3:
        return first, groups
    index = NeighborIndex(X if len(first) == X.shape[0] else X[first])
    n_neighbors = min(_MOST_NEAR_COPIES, len(first) - 1)
    probes = index.rows[np.random.default_rng(0).integers(len(first), size=_PROBES)]
    nearest = index.query(n_neighbors + 1, probes).distances[:, 1:]
    if not (radius := _near_copy_radius(nearest, least_cluster)):
        return first, groups
    distances, indices = index.query(n_neighbors)
    sources, ranks = np.nonzero(distances <= radius)
    edges = np.ones(len(sources)), (sources, indices[sources, ranks])
    parts = connected_components(sparse.csr_array(edges, (len(first),) * 2), directed=False)[1]
    return first[np.unique(parts, return_index=True)[1]], parts[groups]


def _near_copy_radius(nearest: np.ndarray, least_cluster: int) -> float:
    """Return a distance inside the wide gap that most of some neighbour lists have, or 0."""
    powers = np.where(2 + np.arange(nearest.shape[1] - 1) < least_cluster, 1, 2)
    is_gap = nearest[:, 1:] > NEAR_COPY_GAP**powers * nearest[:, :-1]
    has_gap = is_gap.any(axis=1)
    if 2 * has_gap.sum() < _PROBES:
        return 0.0
    before = is_gap.shape[1] - 1 - is_gap[has_gap, ::-1].argmax(axis=1)
    return float(np.median(np.sqrt(nearest[has_gap, before] * nearest[has_gap, before + 1])))
