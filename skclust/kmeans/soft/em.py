"""Soft k-means (Rose, Gurewitz and Fox, "Statistical mechanics and phase transitions in
clustering", Physical Review Letters, 1990), at one temperature T, in squared distance.

It is EM for a mixture of equal Gaussians of variance T / 2. With centres of unit length, they are
von Mises-Fisher distributions of concentration 2 / T (Banerjee et al., JMLR, 2005).
"""

import math
from functools import partial
from operator import add

import numpy as np
from scipy.special import ive

from skclust._core.blocks import Block, Blocks
from skclust._core.distances import check_table_memory, squared_distances
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust.kmeans.assign import nearest_centers
from skclust.kmeans.lloyd import (
    Clustering,
    Descent,
    Settings,
    conclude,
    descend,
    relocate_empty,
    unit_centers,
)
from skclust.kmeans.partition import error_at
from skclust.kmeans.soft.softmax import Responsibilities
from skclust.kmeans.soft.statistics import SoftStatistics, log_partition, soft_statistics
from skclust.kmeans.soft.tiles import NO_AXES, Axes, Query
from skclust.kmeans.statistics import Statistics, origin_of

_MERGED_GAP = 0.05  # In units of T. Centres this close have nearly equal responsibilities.


class SoftStep:
    """Each row belongs to every centre in part."""

    def __init__(self, blocks: Blocks, temperature: float, settings: Settings) -> None:
        self.temperature, self._blocks, self.origin = temperature, blocks, origin_of(blocks)
        self._spherical = settings.spherical
        self._needs_squares = bool(settings.tol or settings.least_gain)

    def assign(self, centers: np.ndarray) -> Statistics:
        """E step: ``r_pk = softmax_k(-|x_p - mu_k|^2 / T)``, summed as the M step needs."""
        if not self._needs_squares:
            return self.measure(centers, NO_AXES).clusters
        self._needs_squares = False  # Only the first iteration sets the tolerance.
        origin, sum_block = self.origin, self._summer(centers, NO_AXES)

        def with_squares(block: Block) -> Statistics:
            labels = np.zeros(block.X.shape[0], np.int32)
            squares = error_at(Blocks(block), origin[None], labels).inertia
            return sum_block(block).clusters._replace(squares=squares)

        return self._blocks.summarise(with_squares, Statistics.merge)

    def measure(self, centers: np.ndarray, axes: Axes) -> SoftStatistics:
        """Take the E step, and measure the rows along some axes too."""
        return self._blocks.summarise(self._summer(centers, axes), SoftStatistics.merge)

    def update(self, centers: np.ndarray, statistics: Statistics) -> np.ndarray:
        """M step: ``mu_k = sum_p w_p r_pk x_p / sum_p w_p r_pk``."""
        if np.count_nonzero(statistics.weights) == len(centers):
            means = statistics.means(centers)
        else:  # Responsibilities underflowed.
            means = relocate_empty(self._blocks, centers, statistics)
        return unit_centers(means, centers) if self._spherical else means

    def _summer(self, centers: np.ndarray, axes: Axes) -> partial[SoftStatistics]:
        return partial(soft_statistics, Query(centers, self.origin, self.temperature, axes))


def soft_descent(
    blocks: Blocks, start: np.ndarray, temperature: float, settings: Settings
) -> Descent:
    """Lower the free energy from float64 centres, at a temperature above zero."""
    return descend(SoftStep(blocks, temperature, settings), start, settings)


def soft_kmeans(
    blocks: Blocks, temperature: float, settings: Settings, start: np.ndarray
) -> Clustering:
    """Run soft k-means from float64 centres, and label the rows."""
    descent = soft_descent(blocks, start, temperature, settings)
    return conclude_softly(blocks, descent, temperature, settings.spherical)


def conclude_softly(
    blocks: Blocks, descent: Descent, temperature: float, spherical: bool
) -> Clustering:
    """Label the rows, with the free energy as the objective."""
    result = conclude(blocks, descent, spherical=spherical)
    return result._replace(
        objective=result.inertia - softening(blocks, result.centers, temperature)
    )


def responsibilities(X: Points, centers: np.ndarray, temperature: float) -> np.ndarray:
    """Return the whole table of responsibilities."""
    check_table_memory(X.shape[0], len(centers), X.dtype)
    if temperature == 0:  # Lloyd's algorithm gives a tie to the lowest index.
        return np.equal.outer(nearest_centers(X, centers), np.arange(len(centers)))
    source = Responsibilities(X, centers, temperature)
    out = np.empty((X.shape[0], len(centers)), X.dtype)

    def fill(start: int, stop: int) -> None:
        for rows, tile, _ in source.tiles(start, stop):
            out[rows] = tile

    map_chunks(fill, len(out), source.nanoseconds_per_row)
    return out


def count_merged(centers: np.ndarray, temperature: float) -> int:
    """Count the centres that have run into an earlier one."""
    is_close = squared_distances(centers, centers) < np.float64(_MERGED_GAP * temperature)
    # Each centre is close to itself, unless the threshold underflows.
    first_close = is_close.argmax(axis=1)
    return int(np.count_nonzero(is_close.diagonal() & (first_close < np.arange(len(centers)))))


def softening(blocks: Blocks, centers: np.ndarray, temperature: float) -> float:
    """Return how far the free energy, ``-T sum w log sum exp(-d^2 / T)``, is below the inertia."""
    sum_block = partial(log_partition, centers.astype(np.float64), temperature)
    return temperature and temperature * blocks.summarise(sum_block, add)


def log_mean_factors(X: Points, centers: np.ndarray, temperature: float) -> np.ndarray:
    """Return each row's ``log mean_k exp(-d_k^2 / T)``, at a temperature above zero."""
    source, out = Responsibilities(X, centers, temperature), np.empty(X.shape[0])

    def fill(start: int, stop: int) -> None:
        for rows, _, (least, sums) in source.tiles(start, stop):
            with np.errstate(over="ignore"):
                out[rows] = np.log(sums / len(centers)) - least / temperature

    map_chunks(fill, len(out), source.nanoseconds_per_row)
    return out


def log_volume(n_features: int, temperature: float, spherical: bool) -> float:
    """Return the log of the integral of ``exp(-d^2 / T)``, over all space or the unit sphere."""
    flat = (math.log(math.pi) + math.log(temperature)) / 2  # For each dimension.
    if not spherical:
        return n_features * flat
    order, concentration = n_features / 2 - 1, 2 / temperature
    if concentration == math.inf:
        return (n_features - 1) * flat
    if (bessel := ive(order, concentration)) > 0:
        log_bessel = math.log(bessel)
    else:  # Out of SciPy's range, where Debye's expansion is good (DLMF 10.41.3).
        radius = math.hypot(order, concentration)
        log_bessel = order**2 / (radius + concentration) - math.log(2 * math.pi * radius) / 2
        log_bessel += order * (math.log(concentration) - math.log(order + radius))
    return log_bessel + 2 * order * flat + math.log(2 * math.pi)
