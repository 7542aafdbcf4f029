"""Join many small clusters, two at a time, and score each number of clusters on the way.

Merges go by Ward's cost, except that pairs with a valley between them wait until the end. A cluster
scores by the weakest valley towards its nearest neighbours, and a count scores the sum, less a
small price. Distances to a merged centre follow from those to its parts (Lance and Williams, 1967).
"""

from typing import NamedTuple

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.distances import squared_distances
from skclust._core.observations import LEAST_ROWS, Observations
from skclust._core.vectors import round_up
from skclust.kmeans.count.valley import (
    BINS,
    BLOCK,
    RowDistances,
    Rules,
    cluster_score,
    deepest_valley,
    project,
)
from skclust.kmeans.ward import inlined_ward_cost

N_BORDERS = 3  # With fewer, the halves of one cloud pass for clusters where a flag parts them too.


class Merges(NamedTuple):
    """The merges from all the pieces down to one cluster."""

    pieces: np.ndarray  # each point's
    pairs: np.ndarray  # The second cluster of each pair joins the first.
    scores: np.ndarray  # of 1, 2, 3, ... clusters

    @property
    def best(self) -> int:
        """The first count with the best score."""
        return 1 + int(self.scores.argmax())

    def labels(self, n_clusters: int) -> np.ndarray:
        """Return each point's cluster, numbered from 0, where this many are left."""
        owners = np.arange(len(self.pairs) + 1)
        for kept, joined in self.pairs[: len(owners) - n_clusters][::-1].tolist():
            owners[joined] = owners[kept]
        return np.unique(owners, return_inverse=True)[1].astype(np.int32)[self.pieces]


class _Clusters(NamedTuple):
    sizes: np.ndarray  # the mass of each, which is 0 once it has joined another
    counts: np.ndarray  # of observations
    inertias: np.ndarray
    gaps: np.ndarray  # the squared distances between centres
    neighbors: np.ndarray  # the nearest few to each, then -1
    valleys: np.ndarray  # in standard errors, for the pairs that were tested; NaN for the others


def merge_pieces(
    seen: Observations, centers: np.ndarray, labels: np.ndarray, rules: Rules
) -> Merges:
    """Merge the pieces that have these centres and rows. None of them may be empty."""
    n_pieces, gaps = len(centers), squared_distances(centers, centers).astype(np.float64)
    unit = gaps.max() or 1.0
    rows = _arrange(seen, centers, labels, unit)
    clusters = _Clusters(
        np.bincount(labels, seen.masses),
        np.bincount(labels, seen.counts),
        np.bincount(rows.labels, rows.masses * rows.own),
        gaps / unit,
        np.empty((n_pieces, N_BORDERS), np.intp),
        np.full((n_pieces, n_pieces), np.nan, np.float32),
    )
    pairs, scores = np.empty((n_pieces - 1, 2), np.intp), np.full(n_pieces, rules.one_cluster)
    _merge_all(rows, clusters, rules, np.empty((2, BINS + 1)), pairs, scores)
    return Merges(labels, pairs, scores - rules.price * np.log(1 + np.arange(n_pieces)))


def _arrange(
    seen: Observations, centers: np.ndarray, labels: np.ndarray, unit: float
) -> RowDistances:
    """Put each piece's rows together, and fill the last block with rows that have no mass."""
    order = np.resize(np.argsort(labels, kind="stable"), round_up(len(labels), BLOCK))
    points, masses = seen.points[order], seen.masses[order]
    masses[len(labels) :] = 0
    if isinstance(points, np.ndarray):
        table = squared_distances(centers, points)
    else:
        table = squared_distances(points, centers).T
    distances = np.empty(table.shape, np.float32)
    np.multiply(table, 1 / unit, out=distances, casting="same_kind")
    labels = labels[order].astype(np.intp)
    own = distances[labels, np.arange(len(order))]
    return RowDistances(distances, own, labels, masses, masses / seen.counts[order])


@kernel
def _merge_all(
    rows: RowDistances,
    clusters: _Clusters,
    rules: Rules,
    profile: np.ndarray,
    pairs: np.ndarray,
    scores: np.ndarray,
) -> None:
    sizes, valleys = clusters.sizes, clusters.valleys
    for cluster in range(len(sizes)):
        _list_neighbors(clusters, cluster)
    for step in range(len(pairs)):
        score, pair, best = 0.0, (0, 0), (True, np.inf)
        for a in range(len(sizes)):
            if sizes[a] == 0:
                continue
            weakest = np.inf
            for rank, b in enumerate(clusters.neighbors[a]):
                if b < 0:
                    break
                # Tests are costly. One weak border settles a score, and only one pair is merged.
                is_border = rank == 0 or clusters.counts[b] >= LEAST_ROWS
                is_border &= weakest >= rules.doubtful
                cost = _ward_cost(clusters, a, b)
                if not (is_border or (False, cost) < best):
                    continue
                if np.isnan(valleys[a, b]):
                    valleys[a, b] = valleys[b, a] = _test(rows, clusters, a, b, rules, profile)
                # A far smaller neighbour has too few rows to show a plain valley.
                is_excused = sizes[b] < rules.minor * sizes[a] and valleys[a, b] >= rules.parted
                if is_border and not is_excused:
                    weakest = min(weakest, valleys[a, b])
                is_parted = valleys[a, b] >= rules.parted
                if (is_parted, cost) < best:
                    pair, best = (a, b), (is_parted, cost)
            score += cluster_score(weakest, rules)
        pairs[step, 0], pairs[step, 1], scores[len(pairs) - step] = pair[0], pair[1], score
        _join(rows, clusters, pair[0], pair[1])


@subkernel
def _test(
    rows: RowDistances, clusters: _Clusters, a: int, b: int, rules: Rules, profile: np.ndarray
) -> float:
    gap, sizes, inertias = clusters.gaps[a, b], clusters.sizes, clusters.inertias
    if min(clusters.counts[a], clusters.counts[b]) < LEAST_ROWS or gap <= 0:
        return 0.0
    tube = max(inertias[a] / sizes[a], inertias[b] / sizes[b]) + rules.tube * gap
    project(rows, a, b, gap, tube, rules.reach, sizes, profile)
    return deepest_valley(profile, rules)


@subkernel
def _ward_cost(clusters: _Clusters, a: int, b: int) -> float:
    return inlined_ward_cost(clusters.sizes[a], clusters.sizes[b], clusters.gaps[a, b])


@subkernel
def _join(rows: RowDistances, clusters: _Clusters, a: int, b: int) -> None:
    """Move cluster ``b`` into ``a``."""
    sizes, gaps = clusters.sizes, clusters.gaps
    share = sizes[b] / (sizes[a] + sizes[b])
    saving = share * (1 - share) * gaps[a, b]
    from_a, from_b = rows.distances[a], rows.distances[b]
    for row in range(len(from_a)):
        from_a[row] = (1 - share) * from_a[row] + share * from_b[row] - saving
    for row in range(len(from_a)):
        is_joined = (rows.labels[row] == a) | (rows.labels[row] == b)
        rows.labels[row] = a if is_joined else rows.labels[row]
        rows.own[row] = from_a[row] if is_joined else rows.own[row]
    clusters.inertias[a] += clusters.inertias[b] + _ward_cost(clusters, a, b)
    clusters.counts[a] += clusters.counts[b]
    sizes[a], sizes[b] = sizes[a] + sizes[b], 0
    for other in range(len(sizes)):
        gap = (1 - share) * gaps[a, other] + share * gaps[b, other] - saving
        gaps[a, other] = gaps[other, a] = gap
        clusters.valleys[a, other] = clusters.valleys[other, a] = np.nan
    for other in range(len(sizes)):
        listed = clusters.neighbors[other]
        is_stale = other == a or listed[-1] < 0 or gaps[other, a] < gaps[other, listed[-1]]
        for neighbor in listed:
            is_stale |= (neighbor == a) | (neighbor == b)
        if is_stale and sizes[other] > 0:
            _list_neighbors(clusters, other)


@subkernel
def _list_neighbors(clusters: _Clusters, cluster: int) -> None:
    listed, gaps = clusters.neighbors[cluster], clusters.gaps[cluster]
    listed[:] = -1
    for other in range(len(gaps)):
        if other == cluster or clusters.sizes[other] == 0:
            continue
        at = len(listed)
        while at and (listed[at - 1] < 0 or gaps[other] < gaps[listed[at - 1]]):
            at -= 1
            if at + 1 < len(listed):
                listed[at + 1] = listed[at]
        if at < len(listed):
            listed[at] = other
