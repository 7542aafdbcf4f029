"""Soft k-means (Rose, Gurewitz and Fox, "Statistical mechanics and phase transitions in
clustering", Physical Review Letters, 1990), at one temperature T.

It is EM for a mixture of equal Gaussians of variance T / 2. The choice of T is our own.
"""

import math
from operator import add

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust._core.distances import check_table_memory, squared_distances
from skclust._core.threads import map_chunks, reduce_chunks
from skclust._core.validation import Points
from skclust.kmeans.assign import nearest_centers
from skclust.kmeans.lloyd import Clustering, Settings, conclude, descend, relocate_empty
from skclust.kmeans.soft.softmax import Responsibilities
from skclust.kmeans.soft.statistics import soft_statistics
from skclust.kmeans.statistics import Statistics, origin_of

_GAP_OVER_TEMPERATURE = 6  # The closest centres then stay apart, with a soft border between them.
_MAX_APPROACH = 3 / 4
_MAX_HALVINGS = 12
_MERGED_GAP = 0.05  # In units of T. Centres this close have nearly equal responsibilities.


class SoftStep:
    """Each row belongs to every centre in part."""

    def __init__(self, blocks: Blocks, temperature: float) -> None:
        self._blocks, self._temperature, self._is_first = blocks, temperature, True
        self._origin = origin_of(blocks)

    def assign(self, centers: np.ndarray) -> Statistics:
        """E step: ``r_pk = softmax_k(-|x_p - mu_k|^2 / T)``, summed as the M step needs."""
        # Only the first iteration needs the squares, for the tolerance.
        arguments = centers, self._origin, self._temperature, self._is_first
        self._is_first = False
        return self._blocks.summarise(
            lambda block: soft_statistics(block, *arguments), Statistics.merge
        )

    def update(self, centers: np.ndarray, statistics: Statistics) -> np.ndarray:
        """M step: ``mu_k = sum_p w_p r_pk x_p / sum_p w_p r_pk``."""
        if statistics.weights.all():
            return statistics.means(centers)
        return relocate_empty(self._blocks, centers, statistics)  # Responsibilities underflowed.


def soft_kmeans(
    blocks: Blocks, start: np.ndarray, temperature: float, settings: Settings
) -> Clustering:
    """Lower the free energy from float64 centres, at a temperature above zero."""
    result = conclude(blocks, descend(SoftStep(blocks, temperature), start, settings))
    return result._replace(objective=free_energy(blocks, result.centers, temperature))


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


def soften_lloyd(
    blocks: Blocks, n_features: int, hard: Clustering, settings: Settings
) -> tuple[float, Clustering]:
    """Find a temperature that keeps Lloyd's centres apart, and the soft clustering there."""
    start = hard.centers.astype(np.float64)
    gaps = squared_distances(start, start)
    if gaps.any():
        temperature = float(gaps[gaps > 0].min()) / _GAP_OVER_TEMPERATURE
    else:  # One centre: the temperature of the Gaussian that fits best.
        temperature = 2 * hard.inertia / blocks.total_weight() / n_features or 1.0
    for halvings in range(_MAX_HALVINGS + 1):
        soft = soft_kmeans(blocks, start, temperature / 2**halvings, settings)
        if (squared_distances(soft.centers, soft.centers) >= _MAX_APPROACH**2 * gaps).all():
            break
    return temperature / 2**halvings, soft


def count_merged(centers: np.ndarray, temperature: float) -> int:
    """Count the centres that have run into an earlier one."""
    is_close = squared_distances(centers, centers) < np.float64(_MERGED_GAP * temperature)
    return int(np.tril(is_close, -1).any(axis=1).sum())


def free_energy(blocks: Blocks, centers: np.ndarray, temperature: float) -> float:
    """Return the least free energy for these centres, ``-T sum w log sum exp(-d^2 / T)``."""
    inertia, log_sums = _energy_terms(blocks, centers, temperature)
    return inertia - temperature * log_sums


def mean_log_likelihood(blocks: Blocks, centers: np.ndarray, temperature: float) -> float:
    """Score the rows under the equal-weight Gaussian mixture of variance ``T / 2``."""
    if temperature == 0:
        return -math.inf
    total_weight = blocks.total_weight()
    inertia, log_sums = _energy_terms(blocks, centers, temperature, total_weight)
    log_volume = blocks.n_features / 2 * (math.log(math.pi) + math.log(temperature))
    return log_sums - inertia / temperature - log_volume - math.log(len(centers))


def _energy_terms(
    blocks: Blocks, centers: np.ndarray, temperature: float, unit: float = 1.0
) -> list[float]:
    """Return the weighted sums of each row's least cost and of ``log sum exp(-excess / T)``.

    Weights are divided by ``unit`` first, so that a mean cannot overflow on the way.
    """

    def block_terms(block: Block) -> np.ndarray:
        source = Responsibilities(block.X, centers, temperature)

        def chunk_terms(start: int, stop: int) -> np.ndarray:
            total = np.zeros(2)
            for rows, _, terms in source.tiles(start, stop):
                np.log(terms[1], out=terms[1])
                if block.weights is None:
                    total += terms.sum(axis=1) / unit
                else:
                    total += terms @ (block.weights[rows] / unit)
            return total

        return reduce_chunks(chunk_terms, add, block.X.shape[0], source.nanoseconds_per_row)

    return blocks.summarise(block_terms, add).tolist()
