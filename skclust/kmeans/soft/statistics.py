"""The sufficient statistics of a soft step, with never more than a tile of responsibilities.

Each layout has a method that takes the E and M steps together on a chunk of rows. It returns a
line for each cluster: the rows' weighted offsets from the origin, any padding, and their weight.
The last cell of a further line holds the spread, or with ``logs_only`` the sum of the logs.
"""

from collections.abc import Callable
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from skclust._core import tuning
from skclust._core import vectors as simd
from skclust._core.blocks import Block
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import aligned_zeros
from skclust._core.rows import Rows, kernel_rows
from skclust._core.tables import values_per_row
from skclust._core.threads import reduce_chunks
from skclust._core.vectors import DOUBLE_LANES, round_up
from skclust.kmeans.soft import narrow, wide
from skclust.kmeans.soft.softmax import Responsibilities
from skclust.kmeans.soft.tiles import TILE, Query, position
from skclust.kmeans.statistics import Statistics, kernel_weights, weight_of


class SoftStatistics(NamedTuple):
    """Sums over the rows and clusters, weighted by responsibility."""

    clusters: Statistics  # Without its squares.
    spread: float  # Of the squared positions on the clusters' axes.

    def merge(self, other: "SoftStatistics") -> "SoftStatistics":
        return SoftStatistics(self.clusters.merge(other.clusters), self.spread + other.spread)


def soft_statistics(query: Query, block: Block) -> SoftStatistics:
    """Sum the rows into every cluster, by their responsibilities."""
    sums, (n_clusters, n_features) = _sum_rows(query, block), query.centers.shape
    offsets, weights = sums[:n_clusters, :n_features].copy(), sums[:n_clusters, -1].copy()
    return SoftStatistics(Statistics(query.origin, offsets, weights, 0.0), sums[-1, -1])


def log_partition(centers: np.ndarray, temperature: float, block: Block) -> float:
    """Return the weighted sum over the rows of ``log sum_k exp((least cost - cost_k) / T)``."""
    query = Query(centers, np.zeros(centers.shape[1]), temperature, logs_only=True)
    return float(_sum_rows(query, block)[-1, -1])


def _sum_rows(query: Query, block: Block) -> np.ndarray:
    X, is_dense = block.X, isinstance(block.X, np.ndarray)
    if is_dense and X.shape[1] <= narrow.MAX_FEATURES and tuning.narrow_soft_step():
        chunk_sums = narrow.method(block, query)
    else:
        chunk_sums = wide.method(block, query) if is_dense else _sparse_method(block, query)
    cost = len(query.centers) * (
        0.7 + values_per_row(X) * X.dtype.itemsize / (200 if is_dense else 16)
    )
    min_rows = tuning.rows_per_chunk(query.centers.size, cost)
    return reduce_chunks(chunk_sums, iadd, X.shape[0], cost, min_rows, calls_blas=False)


def _sparse_method(block: Block, query: Query) -> Callable[[int, int], np.ndarray]:
    X, weights, axes = kernel_rows(block.X), kernel_weights(block), query.axes
    source = Responsibilities(block.X, query.centers, query.temperature)
    n_clusters, n_features = query.centers.shape

    def chunk_logs(start: int, stop: int) -> np.ndarray:
        total = np.zeros((1, 1))
        for rows, _, (_, partitions) in source.tiles(start, stop):
            logs = np.log(partitions)
            total += (logs * weights[rows] if len(weights) else logs).sum()
        return total

    def chunk_sums(start: int, stop: int) -> np.ndarray:
        sums = aligned_zeros((n_features + 1, round_up(n_clusters + 1, DOUBLE_LANES)), float)
        for rows, costs in source.targets.tiles(block.X, start, stop):
            tile = costs.copy() if len(axes.partners) else costs
            source.soften(rows, tile)
            sums[-1, -1] += _add_sparse_rows(X, weights, rows.start, costs, tile, *axes, sums)
        return sums.T

    return chunk_logs if query.logs_only else chunk_sums


@kernel
def _add_sparse_rows(
    X: Rows,
    weights: np.ndarray,
    first: int,
    costs: np.ndarray,
    tile: np.ndarray,
    partners: np.ndarray,
    squared_gaps: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Add rows to ``sums``, as (feature, cluster), by a tile of responsibilities."""
    (n_rows, n_clusters), spread = tile.shape, 0.0
    for row in range(n_rows):
        entries = range(X.indptr[first + row], X.indptr[first + row + 1])
        weight = weight_of(weights, first + row)
        for entry in entries:
            for at in range(0, min(n_clusters, TILE), DOUBLE_LANES):
                simd.prefetch(sums, (simd.element(X.indices, entry), at))
        for cluster, partner in enumerate(partners):
            along = position(costs[row, cluster], costs[row, partner], squared_gaps[cluster])
            spread += weight * tile[row, cluster] * along * along
        for at in range(0, n_clusters, DOUBLE_LANES):
            responsibility = simd.load_first(tile, (row, at), DOUBLE_LANES, n_clusters - at)
            weighted = simd.convert(responsibility, np.float64) * weight
            for entry in entries:
                place = simd.element(X.indices, entry), at
                _add_multiple(sums, place, weighted, simd.element(X.data, entry))
            _add_multiple(sums, (len(sums) - 1, at), weighted, 1.0)
    return spread


@subkernel
def _add_multiple(sums: np.ndarray, place: tuple[int, int], vector: Any, factor: float) -> None:
    simd.store(sums, place, simd.multiply_add(vector, factor, simd.load(sums, place, DOUBLE_LANES)))
