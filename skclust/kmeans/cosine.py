"""Spherical k-means as Euclidean k-means on unit vectors, where ``|x - c|^2 = 2 (1 - cos)``."""

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust._core.distances import squared_distances
from skclust._core.units import unit_rows
from skclust._core.validation import Points


class Sphere:
    """The data on the unit sphere."""

    def __init__(self, blocks: Blocks) -> None:
        self.blocks = blocks.converted(_on_sphere)
        self._unit_weight = self.blocks.total_weight()
        self._zero_weight = max(0.0, blocks.total_weight() - self._unit_weight)

    def blocks_to_fit(self) -> Blocks:
        """Return the blocks, if any row has a direction."""
        if self._unit_weight == 0:
            raise ValueError("metric='cosine' needs a row that is not all zero and has weight.")
        return self.blocks

    def cosine_inertia(self, euclidean_inertia: float) -> float:
        """Convert the blocks' inertia, and add a distance of 1 for each all-zero row."""
        return euclidean_inertia / 2 + self._zero_weight


def cosine_distances(X: Points, centers: np.ndarray) -> np.ndarray:
    """Return ``1 - cos`` between rows and centres."""
    units, is_zero = unit_rows(X)
    distances = squared_distances(units, unit_rows(centers)[0])
    distances /= 2
    distances[is_zero] = 1
    return distances


def _on_sphere(block: Block) -> Block:
    """Scale the rows to unit length. All-zero rows lose their weight, so they move no centre."""
    X, is_zero = unit_rows(block.X)
    if not is_zero.any():
        return block._replace(X=X)
    return block._replace(X=X, weights=~is_zero * (1.0 if block.weights is None else block.weights))


def unit_centers(centers: np.ndarray, fallback: np.ndarray | None = None) -> np.ndarray:
    """Return float64 unit vectors. One with no direction takes its fallback, or the first axis."""
    units, is_zero = unit_rows(centers.astype(np.float64, copy=False))
    if is_zero.any():
        units[is_zero] = np.eye(1, centers.shape[1]) if fallback is None else fallback[is_zero]
    return units
