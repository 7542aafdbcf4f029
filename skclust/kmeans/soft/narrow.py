"""The soft step on dense rows of few features: direct differences, in float64."""

from collections.abc import Callable

import numpy as np

from skclust._core import vectors as simd
from skclust._core.blocks import Block
from skclust._core.compilation import kernel
from skclust._core.memory import scratch
from skclust._core.vectors import DOUBLE_LANES
from skclust.kmeans.soft.softmax import sharpness_at
from skclust.kmeans.soft.tiles import TILE, Query, soften_tile, sum_logs, tile_spread, tile_weights
from skclust.kmeans.statistics import kernel_weights

MAX_FEATURES = 24
_TERM_VALUES = TILE * (MAX_FEATURES + 1)


def method(block: Block, query: Query) -> Callable[[int, int], np.ndarray]:
    """Return the function that sums a chunk of rows."""
    centers, origin, temperature, axes, logs_only = query
    n_clusters, n_terms = len(centers), len(origin) + 1
    sharpness = sharpness_at(temperature)
    arguments = kernel_weights(block), origin, centers - origin, sharpness, *axes, logs_only

    def chunk_sums(start: int, stop: int) -> np.ndarray:
        lines = scratch("lines", (2, n_clusters, TILE + n_terms * DOUBLE_LANES), float)
        sums = np.zeros((n_clusters + 1, n_terms))
        _add_rows(block.X, start, stop, *arguments, lines, sums)
        return sums

    return chunk_sums


@kernel
def _add_rows(
    X: np.ndarray,
    start: int,
    stop: int,
    weights: np.ndarray,
    origin: np.ndarray,
    centers: np.ndarray,
    sharpness: float,
    partners: np.ndarray,
    squared_gaps: np.ndarray,
    logs_only: bool,
    buffer: np.ndarray,
    sums: np.ndarray,
) -> None:
    n_features, terms = len(origin), simd.local_array(_TERM_VALUES, np.float64)
    # Each cluster's line has a tile of Gibbs factors, then a vector of partial sums for each term.
    costs, lines, spread = buffer[0], buffer[1], simd.splat(0.0, TILE)
    lines.fill(0)
    for first in range(start, stop, TILE):
        for feature in range(n_features):
            for lane in range(TILE):
                value = simd.element(X, (min(first + lane, stop - 1), feature))
                terms[feature * TILE + lane] = value - origin[feature]
        least = simd.splat(np.inf, TILE)
        for cluster in range(len(centers)):
            cost = simd.splat(0.0, TILE)
            for feature in range(n_features):
                values = simd.load(terms, feature * TILE, TILE)
                cost = simd.add_square(values - simd.element(centers, (cluster, feature)), cost)
            simd.store(costs, (cluster, 0), cost)
            least = simd.minimum(least, cost)
        partition = soften_tile(costs, least, sharpness, lines)
        if logs_only:
            sums[-1, -1] += sum_logs(partition, tile_weights(weights, first, stop))
            continue
        # Scaling the terms instead of the factors turns those into responsibilities.
        scale = tile_weights(weights, first, stop) / partition
        spread += tile_spread(costs, lines, partners, squared_gaps) * scale
        for feature in range(n_features):
            simd.store(terms, feature * TILE, simd.load(terms, feature * TILE, TILE) * scale)
        simd.store(terms, n_features * TILE, scale)
        for cluster in range(len(lines)):
            factors = simd.load(lines, (cluster, 0), TILE)
            for term in range(n_features + 1):
                place = cluster, TILE + term * DOUBLE_LANES
                values = simd.load(terms, term * TILE, TILE)
                total = simd.add_products(factors, values, simd.load(lines, place, DOUBLE_LANES))
                simd.store(lines, place, total)
    for cluster in range(len(lines)):
        for term in range(n_features + 1):
            place = cluster, TILE + term * DOUBLE_LANES
            sums[cluster, term] = simd.sum_lanes(simd.load(lines, place, DOUBLE_LANES))
    sums[-1, -1] += simd.sum_lanes(spread)
