"""The sufficient statistics of a soft step, with never more than a tile of responsibilities.

Dense rows take the E and M steps in one float64 kernel, with a row in each vector lane. Each
method returns the rows' weighted offsets from the origin as (cluster, feature), then the weights.
"""

from collections.abc import Callable
from operator import iadd
from typing import Any

import numpy as np

from skclust._core import tuning
from skclust._core import vectors as simd
from skclust._core.blocks import Block, Blocks
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import aligned_zeros, scratch
from skclust._core.rows import Rows, kernel_rows, squared_distance
from skclust._core.tables import values_per_row
from skclust._core.threads import reduce_chunks
from skclust._core.vectors import DOUBLE_LANES, LANES, round_up
from skclust.kmeans.partition import error_at
from skclust.kmeans.soft.softmax import Responsibilities, gibbs_factor, sharpness_at
from skclust.kmeans.statistics import Statistics, kernel_weights, weight_of

ChunkSums = Callable[[int, int], np.ndarray]

_TILE = 4 * DOUBLE_LANES
_TILE_VALUES, _QUARTER_VALUES = _TILE * _TILE, LANES * LANES
_NARROW_VALUES = _TILE * (tuning.MAX_NARROW_SOFT_FEATURES + 1)
_TRUSTED_FRACTION = 1e-5  # Of the norms. Down to this, the expansion of a cost keeps ten digits.
_NEGLIGIBLE = 2.0**-60  # Of a cluster's weight so far.


def soft_statistics(
    block: Block, centers: np.ndarray, origin: np.ndarray, temperature: float, with_squares: bool
) -> Statistics:
    """Sum the rows into every cluster, by their responsibilities."""
    X, (n_clusters, n_features) = block.X, centers.shape
    sharpness = sharpness_at(temperature, float)
    if not isinstance(X, np.ndarray):
        chunk_sums = _sparse_sums(block, Responsibilities(X, centers, temperature))
    elif n_features <= tuning.MAX_NARROW_SOFT_FEATURES and tuning.narrow_soft_step():
        chunk_sums = _narrow_sums(block, centers, origin, sharpness)
    else:
        chunk_sums = _wide_sums(block, centers, origin, sharpness)
    n_rows, n_values = X.shape[0], values_per_row(X)
    cost = n_clusters * (0.7 + n_values / (25 if isinstance(X, np.ndarray) else 2))
    sums = reduce_chunks(
        chunk_sums, iadd, n_rows, cost, tuning.rows_per_chunk(centers.size, cost), calls_blas=False
    )
    squares = 0.0
    if with_squares:
        squares = error_at(Blocks(block), origin[None], np.zeros(n_rows, np.int32)).inertia
    offsets = np.ascontiguousarray(sums[:n_clusters, :n_features])
    return Statistics(origin, offsets, sums[:n_clusters, -1].copy(), squares)


def _narrow_sums(
    block: Block, centers: np.ndarray, origin: np.ndarray, sharpness: float
) -> ChunkSums:
    arguments = kernel_weights(block), origin, centers - origin, sharpness

    def chunk_sums(start: int, stop: int) -> np.ndarray:
        # Each cluster's line has a tile of costs, then a vector of partial sums for each term.
        lines = aligned_zeros((len(centers), _TILE + (len(origin) + 1) * DOUBLE_LANES), float)
        _add_narrow_rows(block.X, start, stop, *arguments, lines)
        return lines[:, _TILE:].reshape(len(lines), -1, DOUBLE_LANES).sum(axis=2)

    return chunk_sums


def _wide_sums(
    block: Block, centers: np.ndarray, origin: np.ndarray, sharpness: float
) -> ChunkSums:
    height, width = round_up(len(centers), 3), round_up(len(origin), _TILE)
    offsets, terms = centers - origin, np.zeros((height, width + DOUBLE_LANES))
    terms[: len(centers), : len(origin)] = -2 * offsets
    terms[: len(centers), -1] = np.einsum("ij,ij->i", offsets, offsets)
    arguments = kernel_weights(block), origin, centers, terms, sharpness
    most_listed = height * _TILE // 6 if tuning.list_responsibilities() else -1

    def chunk_sums(start: int, stop: int) -> np.ndarray:
        lines, sums = aligned_zeros((height, _TILE), float), aligned_zeros(terms.shape, float)
        tile = scratch("offsets", (width * _TILE,), float)
        _add_wide_rows(block.X, start, stop, *arguments, most_listed, tile, lines, sums)
        return sums

    return chunk_sums


def _sparse_sums(block: Block, source: Responsibilities) -> ChunkSums:
    X, weights = kernel_rows(block.X), kernel_weights(block)
    n_clusters, n_features = source.targets.points.shape

    def chunk_sums(start: int, stop: int) -> np.ndarray:
        sums = aligned_zeros((n_features + 1, round_up(n_clusters, DOUBLE_LANES)), float)
        for rows, tile, _ in source.tiles(start, stop):
            _add_sparse_rows(X, weights, rows.start, tile, sums)
        return sums.T

    return chunk_sums


@kernel
def _add_narrow_rows(
    X: np.ndarray,
    start: int,
    stop: int,
    weights: np.ndarray,
    origin: np.ndarray,
    centers: np.ndarray,
    sharpness: float,
    lines: np.ndarray,
) -> None:
    n_features, terms = len(origin), simd.local_array(_NARROW_VALUES, np.float64)
    for first in range(start, stop, _TILE):
        for feature in range(n_features):
            for lane in range(_TILE):
                value = simd.element(X, (min(first + lane, stop - 1), feature))
                terms[feature * _TILE + lane] = value - origin[feature]
        least = simd.splat(np.inf, _TILE)
        for cluster in range(len(centers)):
            cost = simd.splat(0.0, _TILE)
            for feature in range(n_features):
                values = simd.load(terms, feature * _TILE, _TILE)
                cost = simd.add_square(values - simd.element(centers, (cluster, feature)), cost)
            simd.store(lines, (cluster, 0), cost)
            least = simd.minimum(least, cost)
        # Scaling the terms instead of the factors turns those into responsibilities.
        scale = _exponentiate(lines, least, sharpness, weights, first, stop)
        for feature in range(n_features):
            simd.store(terms, feature * _TILE, simd.load(terms, feature * _TILE, _TILE) * scale)
        simd.store(terms, n_features * _TILE, scale)
        for cluster in range(len(lines)):
            factors = simd.load(lines, (cluster, 0), _TILE)
            for term in range(n_features + 1):
                place = cluster, _TILE + term * DOUBLE_LANES
                values = simd.load(terms, term * _TILE, _TILE)
                total = simd.add_products(factors, values, simd.load(lines, place, DOUBLE_LANES))
                simd.store(lines, place, total)


@subkernel
def _exponentiate(
    lines: np.ndarray, least: Any, sharpness: float, weights: np.ndarray, first: int, stop: int
) -> Any:
    """Turn a tile's costs into Gibbs factors; return each row's weight over its factors' sum."""
    total = simd.splat(0.0, _TILE)
    for cluster in range(len(lines)):
        factor = gibbs_factor(simd.load(lines, (cluster, 0), _TILE), least, sharpness)
        simd.store(lines, (cluster, 0), factor)
        total += factor
    if len(weights):
        return simd.load_first(weights, first, _TILE, stop - first) / total
    return simd.select(simd.lane_numbers(_TILE) < stop - first, 1 / total, 0)


@kernel
def _add_wide_rows(
    X: np.ndarray,
    start: int,
    stop: int,
    weights: np.ndarray,
    origin: np.ndarray,
    centers: np.ndarray,
    terms: np.ndarray,
    sharpness: float,
    most_listed: int,
    tile: np.ndarray,
    lines: np.ndarray,
    sums: np.ndarray,
) -> None:
    """``terms`` has ``-2 c`` and ``|c|^2``. ``tile`` gets the rows, a square of features a time."""
    columns, last = simd.local_array(_TILE_VALUES, np.float64), sums.shape[1] - 1
    for first in range(start, stop, _TILE):
        lines.fill(0)
        norms, least = simd.splat(0.0, _TILE), simd.splat(np.inf, _TILE)
        for feature in range(0, len(origin), _TILE):
            _read_square(X, first, stop, feature, origin, tile[feature * _TILE :], columns)
            depth = min(_TILE, len(origin) - feature)
            for at in range(depth):
                norms = simd.add_square(simd.load(columns, at * _TILE, _TILE), norms)
            _add_product(terms, feature, columns, depth, lines, 0)
        for cluster in range(len(centers)):
            both = norms + terms[cluster, last]
            cost = simd.load(lines, (cluster, 0), _TILE) + both
            simd.store(lines, (cluster, 0), cost)
            doubtful = simd.mask_bits(cost < both * _TRUSTED_FRACTION)
            while doubtful:
                lane = simd.lowest_bit(doubtful)
                row = min(first + lane, stop - 1)
                lines[cluster, lane] = squared_distance(X, row, centers, cluster)
                doubtful &= doubtful - 1
            least = simd.minimum(least, simd.load(lines, (cluster, 0), _TILE))
        scale = _exponentiate(lines[: len(centers)], least, sharpness, weights, first, stop)
        n_pairs = 0
        for cluster in range(len(centers)):
            masses = simd.load(lines, (cluster, 0), _TILE) * scale
            sums[cluster, last] += simd.sum_lanes(masses)
            counts = masses > sums[cluster, last] * _NEGLIGIBLE
            simd.store(lines, (cluster, 0), simd.select(counts, masses, 0))
            n_pairs += simd.count_true(counts)
        if n_pairs <= most_listed:
            _add_listed(lines, tile, sums)
            continue
        for feature in range(0, len(origin), _TILE):
            _add_product(lines, 0, tile[feature * _TILE :], _TILE, sums, feature)


@subkernel
def _read_square(
    X: np.ndarray,
    first: int,
    stop: int,
    feature: int,
    origin: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Write a square of a tile's offsets from the origin, by rows and by columns."""
    quarter = simd.local_array(_QUARTER_VALUES, np.float64)
    for top in (0, LANES):
        for side in (0, LANES):
            at, left = feature + side, len(origin) - feature - side
            zero = simd.load_first(origin, at, LANES, left)
            for line in range(LANES):
                row = min(first + top + line, stop - 1)
                values = simd.convert(simd.load_first(X, (row, at), LANES, left), np.float64) - zero
                simd.store(rows, (top + line) * _TILE + side, values)
                simd.store(quarter, line * LANES, values)
                for ahead in range(0, LANES, simd.lanes_of(X)):  # The next tile, in order.
                    simd.prefetch(X, (first + _TILE, (feature + top + line) * _TILE + side + ahead))
            simd.transpose_square(quarter, columns, side * _TILE + top, _TILE)


@subkernel
def _add_product(
    left: np.ndarray, first: int, square: np.ndarray, depth: int, out: np.ndarray, at: int
) -> None:
    """Add ``left[:, first:first + depth] @ square`` to ``out[:, at:]``, three lines at once."""
    for a in range(0, len(out), 3):
        b, c = a + 1, a + 2
        sum_a, sum_b = simd.load(out, (a, at), _TILE), simd.load(out, (b, at), _TILE)
        sum_c = simd.load(out, (c, at), _TILE)
        for step in range(depth):
            values = simd.load(square, step * _TILE, _TILE)
            sum_a = simd.multiply_add(values, simd.element(left, (a, first + step)), sum_a)
            sum_b = simd.multiply_add(values, simd.element(left, (b, first + step)), sum_b)
            sum_c = simd.multiply_add(values, simd.element(left, (c, first + step)), sum_c)
        simd.store(out, (a, at), sum_a)
        simd.store(out, (b, at), sum_b)
        simd.store(out, (c, at), sum_c)


@subkernel
def _add_listed(masses: np.ndarray, tile: np.ndarray, sums: np.ndarray) -> None:
    for cluster in range(len(sums)):
        lanes = simd.mask_bits(simd.load(masses, (cluster, 0), _TILE) > 0)
        while lanes:
            lane = simd.lowest_bit(lanes)
            for feature in range(0, len(tile) // _TILE, _TILE):
                values = simd.load(tile, (feature + lane) * _TILE, _TILE)
                total = simd.load(sums, (cluster, feature), _TILE)
                total = simd.multiply_add(values, masses[cluster, lane], total)
                simd.store(sums, (cluster, feature), total)
            lanes &= lanes - 1


@kernel
def _add_sparse_rows(
    X: Rows, weights: np.ndarray, first: int, tile: np.ndarray, sums: np.ndarray
) -> None:
    n_rows, n_clusters = tile.shape
    for row in range(n_rows):
        entries = range(X.indptr[first + row], X.indptr[first + row + 1])
        for entry in entries:
            for at in range(0, min(n_clusters, _TILE), DOUBLE_LANES):
                simd.prefetch(sums, (simd.element(X.indices, entry), at))
        for at in range(0, n_clusters, DOUBLE_LANES):
            responsibility = simd.load_first(tile, (row, at), DOUBLE_LANES, n_clusters - at)
            weighted = simd.convert(responsibility, np.float64) * weight_of(weights, first + row)
            for entry in entries:
                place = simd.element(X.indices, entry), at
                _add_multiple(sums, place, weighted, simd.element(X.data, entry))
            _add_multiple(sums, (len(sums) - 1, at), weighted, 1.0)


@subkernel
def _add_multiple(sums: np.ndarray, place: tuple[int, int], vector: Any, factor: float) -> None:
    simd.store(sums, place, simd.multiply_add(vector, factor, simd.load(sums, place, DOUBLE_LANES)))
