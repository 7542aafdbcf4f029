"""k-means with limits on the clusters' sizes (Bradley, Bennett and Demiriz, 2000).

It is Lloyd's algorithm, with the assignment that costs least within the limits.
"""

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust.kmeans.balanced.prices import THINNING, PricedAssignment
from skclust.kmeans.lloyd import Clustering, HardStep, Settings, conclude, descend
from skclust.kmeans.partition import Partition
from skclust.kmeans.statistics import RunningStatistics, Statistics, origin_of

_LEAST_SAMPLE = 256  # Rows for each cluster.


def balanced_kmeans(
    assignment: PricedAssignment, start: np.ndarray, settings: Settings, warm_up: bool
) -> Clustering:
    """Run from float64 centres. With ``warm_up``, first converge on samples of many rows."""
    if warm_up and len(assignment.labels) >= THINNING * _LEAST_SAMPLE * len(start):
        sample = assignment.thinned()
        start = balanced_kmeans(sample, start, settings, warm_up).centers.astype(np.float64)
    partition = _LimitedPartition(assignment)
    descent = descend(HardStep(partition), start, settings)
    return conclude(partition.blocks, descent, assignment.update)


class _LimitedPartition(Partition):
    def __init__(self, assignment: PricedAssignment) -> None:
        whole = Block(assignment.X)
        self.blocks, self._update = Blocks(whole), assignment.update
        self._sums = RunningStatistics(whole, origin_of(self.blocks), len(assignment.prices))

    def labels(self, centers: np.ndarray) -> np.ndarray:
        return self._update(centers)

    def statistics(self, centers: np.ndarray) -> Statistics:
        return self._sums.update(self._update(centers))
