"""The search for sparse rows. Distances between such rows differ too little for bounds to help."""

from typing import Any

import numpy as np

from skclust._core.compilation import kernel
from skclust._core.distances import Targets
from skclust._core.rows import values_per_row
from skclust._core.validation import Points
from skclust.kmeans.nearest.direct import TIE, ChunkSearch


class SparseSearch:
    """Takes all distances from the distance engine, a tile at a time."""

    def __init__(self, X: Points, centers: np.ndarray) -> None:
        self.X = X
        self.nanoseconds_per_row = (len(centers) + 16) * (1 + values_per_row(X) / 8)

    def aim(self, centers: np.ndarray, drifts: np.ndarray) -> ChunkSearch | None:
        targets = Targets(centers, self.X)

        def search(start: int, labels: np.ndarray, _: Any) -> None:
            for first, distances in targets.tiles(self.X, start, start + len(labels)):
                _first_minima(distances, labels[first - start :])

        return search


@kernel
def _first_minima(distances: np.ndarray, labels: np.ndarray) -> None:
    for row in range(len(distances)):
        nearest, least = 0, np.inf
        for center in range(distances.shape[1]):
            if distances[row, center] < least:
                nearest, least = center, distances[row, center] * (1 - TIE)
        labels[row] = nearest
