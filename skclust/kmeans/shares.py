"""Rows' shares among the centres, a tile at a time."""

from collections.abc import Iterator

import numpy as np

from skclust._core.distances import Targets, Tile, check_table_memory, squared_distances
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust.kmeans.nearest import nearest_centers
from skclust.kmeans.softmax import soften

# In units of T. float32 rounds a greater squared distance by enough to change the shares.
_MAX_FLOAT32_COST = 200


class Shares:
    """The soft-max of some rows' squared distances to the centres."""

    def __init__(self, X: Points, centers: np.ndarray, temperature: float) -> None:
        self._X, self._centers, self._temperature = X, centers, temperature
        self.targets = Targets(centers, X)
        self.nanoseconds_per_row = 3 * self.targets.nanoseconds_per_row

    def tiles(self, start: int, stop: int) -> Iterator[tuple[Tile, np.ndarray]]:
        """Yield tiles whose distances have become shares, with what ``soften`` returned."""
        for tile in self.targets.tiles(self._X, start, stop):
            summaries = soften(tile.distances, self._temperature)
            if tile.distances.dtype == np.float32:
                far = np.flatnonzero(summaries[0] > _MAX_FLOAT32_COST * self._temperature)
                if len(far):
                    exact = squared_distances(
                        self._X[tile.first + far], self._centers.astype(float)
                    )
                    summaries[:, far] = soften(exact, self._temperature)
                    tile.distances[far] = exact
            yield tile, summaries


def memberships(X: Points, centers: np.ndarray, temperature: float) -> np.ndarray:
    """Return each row's shares among the centres."""
    check_table_memory(X.shape[0], len(centers), X.dtype)
    if temperature == 0:  # Lloyd's algorithm gives a tie to the lowest index.
        return np.equal.outer(nearest_centers(X, centers), np.arange(len(centers)))
    shares, out = Shares(X, centers, temperature), np.empty((X.shape[0], len(centers)), X.dtype)

    def fill(start: int, stop: int) -> None:
        for tile, _ in shares.tiles(start, stop):
            out[tile.first : tile.first + len(tile.distances)] = tile.distances

    map_chunks(fill, len(out), shares.nanoseconds_per_row)
    return out
