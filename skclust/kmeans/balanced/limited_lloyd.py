"""k-means with limits on the clusters' sizes (Bradley, Bennett and Demiriz, 2000).

It is Lloyd's algorithm, with the assignment that costs least within the limits.
"""

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust._core.tables import dense_rows, take_rows
from skclust.kmeans.assign import assigned_distances
from skclust.kmeans.balanced.assignment import THINNING, PricedAssignment
from skclust.kmeans.lloyd import Clustering, Descent, HardStep, Settings, conclude, descend
from skclust.kmeans.partition import Partition
from skclust.kmeans.statistics import RunningStatistics, Statistics, origin_of

_LEAST_SAMPLE = 256  # Rows for each cluster.
_WIDEST_SPREAD = 100  # A total variance above so many usual squared distances is due to far rows.


def balanced_kmeans(
    block: Block, assignment: PricedAssignment, start: np.ndarray, settings: Settings, warm_up: bool
) -> Clustering:
    """Run from float64 centres. With ``warm_up``, first converge on samples of many rows."""
    descent = _descend(block, assignment, start, settings, warm_up)
    result = conclude(Blocks(block), descent, assignment.update, settings.spherical)
    inertia = result.inertia + cost_of_splitting(block, assignment)
    return result._replace(inertia=inertia, objective=inertia)


def cost_of_splitting(block: Block, assignment: PricedAssignment) -> float:
    """Return the inertia of the last division, less that of its labels."""
    if not len(assignment.shares.rows):
        return 0.0
    rows, sources, targets, weights = _transfers(block, assignment)
    X, centers = take_rows(block.X, rows), assignment.centers
    return weights @ (
        assigned_distances(X, centers, targets) - assigned_distances(X, centers, sources)
    )


def _descend(
    block: Block, assignment: PricedAssignment, start: np.ndarray, settings: Settings, warm_up: bool
) -> Descent:
    if warm_up and len(assignment.labels) >= THINNING * _LEAST_SAMPLE * len(start):
        sample = assignment.thinned()
        counts = sample.load.weights
        drawn = Block(sample.load.X, None if counts is None else counts.astype(np.float64))
        start = _descend(drawn, sample, start, settings, warm_up).centers
    step = HardStep(_LimitedPartition(block, assignment), settings.spherical)
    # The tolerance is relative to the variance, so one far row would stop the run at once.
    spread = step.assign(start).variance() * block.X.shape[1]
    if spread > _WIDEST_SPREAD * (usual := assignment.load.usual_distance):
        settings = settings._replace(tol=settings.tol * (usual / spread))
    return descend(step, start, settings)


def _transfers(block: Block, assignment: PricedAssignment) -> tuple[np.ndarray, ...]:
    """Return each share's row, that row's label, and the share's cluster and weight."""
    (rows, clusters, units), weights = assignment.shares, block.weights
    fractions = units / assignment.load.weights_of(rows)
    weights = fractions if weights is None else fractions * weights[rows]
    return rows, assignment.labels[rows], clusters, weights


class _LimitedPartition(Partition):
    def __init__(self, block: Block, assignment: PricedAssignment) -> None:
        self.blocks, self._block, self._priced = Blocks(block), block, assignment
        self._sums = RunningStatistics(block, origin_of(self.blocks), len(assignment.prices.fine))

    def labels(self, centers: np.ndarray) -> np.ndarray:
        return self._priced.update(centers)

    def statistics(self, centers: np.ndarray) -> Statistics:
        whole = self._sums.update(self._priced.update(centers))
        if not len(self._priced.shares.rows):
            return whole
        rows, sources, targets, moved = _transfers(self._block, self._priced)
        offsets = (dense_rows(self._block.X, rows) - whole.origin) * moved[:, None]
        sums, weights = whole.sums.copy(), whole.weights.copy()
        for totals, parts in (sums, offsets), (weights, moved):
            np.subtract.at(totals, sources, parts)
            np.add.at(totals, targets, parts)
        return whole._replace(sums=sums, weights=weights)
