"""The soft step on dense rows of many features, in the rows' own precision.

A matrix product expands the costs as ``|x|^2 - 2 x.c + |c|^2``, and those whose rounding could
matter are measured again. Each cluster then sums the few rows of a tile that have mass in it, with
the masses scaled to a peak of 1. Totals are in float64, so a small cluster loses nothing beside a
large one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from skclust._core import vectors as simd
from skclust._core.blocks import Block
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import aligned_empty, aligned_zeros, scratch
from skclust._core.rows import squared_distance
from skclust._core.tables import typical_row
from skclust._core.vectors import LANES, VECTOR_BYTES, round_up
from skclust._core.vectors.vector import primitive
from skclust.kmeans.soft.softmax import sharpness_at
from skclust.kmeans.soft.tiles import TILE, Query, soften_tile, sum_logs, tile_spread, tile_weights
from skclust.kmeans.statistics import kernel_weights

_SIDE_BYTES = 4 * VECTOR_BYTES  # Rows are read in squares, four vectors to a side.
_MAX_SIDE = _SIDE_BYTES // 4
_SQUARE_VALUES, _BLOCK_VALUES = _MAX_SIDE * _MAX_SIDE, LANES * LANES
_LINES = 3  # Clusters that share each load of a square.
# Down to this fraction of the norms, an expanded cost keeps four digits in float32, ten in float64.
_TRUSTED_FRACTION = {4: 1e-3, 8: 1e-5}
_MAX_ROUNDING = 2.0**-11  # In units of T. It changes a responsibility by about this fraction.
_CONTENDING = 40  # In units of T. A cost that exceeds the least by more has no say.


def method(block: Block, query: Query) -> Callable[[int, int], np.ndarray]:
    """Return the function that sums a chunk of rows."""
    centers, origin, temperature, axes, logs_only = query
    X, (n_clusters, n_features) = block.X, centers.shape
    side = _SIDE_BYTES // X.itemsize
    height, width = round_up(n_clusters, _LINES), round_up(n_features, side)
    # Costs are expanded about the middle of the centres, and sums are taken about the origin.
    zeros = np.array([typical_row(centers), origin], X.dtype)
    terms = np.zeros((height, width + LANES), X.dtype)
    terms[:n_clusters, :n_features] = -2 * (centers - zeros[0])
    norms = np.einsum("ij,ij->i", terms, terms, dtype=float) / 4
    limits = temperature, sharpness_at(temperature), _TRUSTED_FRACTION[X.itemsize]
    arguments = kernel_weights(block), zeros, centers, terms, norms, limits, *axes, logs_only

    def chunk_sums(start: int, stop: int) -> np.ndarray:
        sums = aligned_zeros((n_clusters + 1, width + LANES), float)
        rows = scratch("offsets", (width * side,), X.dtype)
        lines = aligned_empty((height, side), X.dtype)
        buffer = aligned_zeros((2, n_clusters, side), float)
        lists = np.empty((n_clusters, side + LANES), np.int32)
        work = rows, lines, buffer, np.zeros(n_clusters), lists
        _add_rows(X, start, stop, *arguments, *work, sums)
        return sums

    return chunk_sums


@primitive
def _side_of(_: Any, array: Any) -> Any:
    """Return the side of a square of the array's elements, as a constant."""
    side = _SIDE_BYTES * 8 // array.dtype.bitwidth
    return types.literal(side)(array), lambda context, *_: context.get_constant(types.intp, side)


@kernel
def _add_rows(
    X: np.ndarray,
    start: int,
    stop: int,
    weights: np.ndarray,
    zeros: np.ndarray,
    centers: np.ndarray,
    terms: np.ndarray,
    norms: np.ndarray,
    limits: tuple[float, float, float],
    partners: np.ndarray,
    squared_gaps: np.ndarray,
    logs_only: bool,
    rows: np.ndarray,
    lines: np.ndarray,
    buffer: np.ndarray,
    peaks: np.ndarray,
    lists: np.ndarray,
    sums: np.ndarray,
) -> None:
    side, (temperature, sharpness, trusted) = _side_of(X), limits
    costs, factors = buffer[0], buffer[1]
    row_norms, scales = (
        simd.local_array(_MAX_SIDE, np.float64),
        simd.local_array(_MAX_SIDE, np.float64),
    )
    for first in range(start, stop, side):
        _multiply_rows(X, first, stop, zeros, terms, rows, row_norms, lines)
        for at in range(0, side, TILE):
            tile = X, first + at, stop, simd.load(row_norms, at, TILE), lines[:, at:]
            least = _expand(*tile, centers, norms, temperature, trusted, costs)
            partition = soften_tile(costs, least, sharpness, factors[:, at:])
            row_weights = tile_weights(weights, first + at, stop)
            if logs_only:
                sums[-1, -1] += sum_logs(partition, row_weights)
                continue
            simd.store(scales, at, row_weights / partition)
            spread = tile_spread(costs, factors[:, at:], partners, squared_gaps)
            sums[-1, -1] += simd.sum_lanes(spread * simd.load(scales, at, TILE))
        if not logs_only:
            _list_masses(factors, simd.load(scales, 0, side), lines, peaks, lists, sums)
            _add_listed(rows, lines, peaks, lists, sums)


@subkernel
def _multiply_rows(
    X: np.ndarray,
    first: int,
    stop: int,
    zeros: np.ndarray,
    terms: np.ndarray,
    rows: np.ndarray,
    row_norms: np.ndarray,
    products: np.ndarray,
) -> None:
    """Write some rows' norms and products with ``terms``, and keep the rows for the sums."""
    side, columns = _side_of(X), simd.local_array(_SQUARE_VALUES, X.dtype)
    # Memory is slow, so the next rows are fetched at an even pace while these are multiplied.
    pace = -(-side * _LINES // len(products))
    products.fill(0)
    row_norms.fill(0)
    for feature in range(0, X.shape[1], side):
        _read_square(X, first, stop, feature, zeros, rows[feature * side :], columns)
        depth, squares = min(side, X.shape[1] - feature), simd.splat(X.dtype.type(0), side)
        for at in range(depth):
            squares = simd.add_square(simd.load(columns, at * side, side), squares)
        simd.store(row_norms, 0, simd.load(row_norms, 0, side) + simd.convert(squares, np.float64))
        for line in range(0, len(products), _LINES):
            ahead = (feature + line // _LINES * pace) * side
            a = b = c = simd.splat(X.dtype.type(0), side)
            for step in range(depth):
                simd.prefetch(X, (first + side, ahead + step * pace))
                values, at = simd.load(columns, step * side, side), feature + step
                a = simd.multiply_add(values, simd.element(terms, (line, at)), a)
                b = simd.multiply_add(values, simd.element(terms, (line + 1, at)), b)
                c = simd.multiply_add(values, simd.element(terms, (line + 2, at)), c)
            simd.store(products, (line, 0), simd.load(products, (line, 0), side) + a)
            simd.store(products, (line + 1, 0), simd.load(products, (line + 1, 0), side) + b)
            simd.store(products, (line + 2, 0), simd.load(products, (line + 2, 0), side) + c)


@subkernel
def _read_square(
    X: np.ndarray,
    first: int,
    stop: int,
    feature: int,
    zeros: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Write a square of ``X``: by columns less the first zero, and by rows less the second."""
    side, block = _side_of(X), simd.local_array(_BLOCK_VALUES, X.dtype)
    for top in range(0, side, LANES):
        for edge in range(0, side, LANES):
            at, left = feature + edge, X.shape[1] - feature - edge
            middle = simd.load_first(zeros, (0, at), LANES, left)
            origin = simd.load_first(zeros, (1, at), LANES, left)
            for line in range(LANES):
                values = simd.load_first(X, (min(first + top + line, stop - 1), at), LANES, left)
                simd.store(rows, (top + line) * side + edge, values - origin)
                simd.store(block, line * LANES, values - middle)
            simd.transpose_square(block, columns, edge * side + top, side)


@subkernel
def _expand(
    X: np.ndarray,
    first: int,
    stop: int,
    row_norms: Any,
    products: np.ndarray,
    centers: np.ndarray,
    norms: np.ndarray,
    temperature: float,
    trusted: float,
    costs: np.ndarray,
) -> Any:
    """Write a tile's costs, and return each row's least."""
    precision, largest = np.finfo(X.dtype), 0.0
    smallest = precision.tiny / precision.eps  # Smaller costs are lost to underflow.
    least, lowest = simd.splat(np.inf, TILE), simd.splat(np.inf, TILE)
    for cluster in range(len(centers)):
        both, largest = row_norms + norms[cluster], max(largest, norms[cluster])
        cost = simd.convert(simd.load(products, (cluster, 0), TILE), np.float64) + both
        simd.store(costs, (cluster, 0), cost)
        least = simd.minimum(least, cost)
        lowest = simd.minimum(lowest, simd.multiply_add(both, -trusted, cost))
    rough = _MAX_ROUNDING * temperature / precision.eps  # Larger norms round by too much.
    if not simd.count_true((lowest < smallest) | (row_norms + largest > rough)):
        return least
    ceiling, least = least + _CONTENDING * temperature, simd.splat(np.inf, TILE)
    for cluster in range(len(centers)):
        both = row_norms + norms[cluster]
        floor = simd.multiply_add(both, -trusted, simd.load(costs, (cluster, 0), TILE))
        doubtful = simd.mask_bits((floor < smallest) | ((both > rough) & (floor < ceiling)))
        while doubtful:
            lane = simd.lowest_bit(doubtful)
            costs[cluster, lane] = squared_distance(
                X, min(first + lane, stop - 1), centers, cluster
            )
            doubtful &= doubtful - 1
        least = simd.minimum(least, simd.load(costs, (cluster, 0), TILE))
    return least


@subkernel
def _list_masses(
    factors: np.ndarray,
    scales: Any,
    masses: np.ndarray,
    peaks: np.ndarray,
    lists: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Write each cluster's masses over its peak so far, and add its weight.

    Its list gets the lanes whose mass would not round away beside the peak, and last their number.
    """
    side = _side_of(masses)
    for cluster in range(len(factors)):
        line, peak = simd.load(factors, (cluster, 0), side) * scales, peaks[cluster]
        if simd.count_true(line > peak):
            peak = peaks[cluster] = simd.max_lanes(line)
        matters, count = line > peak * np.finfo(masses.dtype).eps, 0
        if simd.count_true(matters):
            scaled = simd.convert(simd.select(matters, line / peak, 0), masses.dtype)
            simd.store(masses, (cluster, 0), scaled)
            sums[cluster, -1] += peak * simd.sum_lanes(simd.convert(scaled, np.float64))
            for at in range(0, side, LANES):
                has_mass = simd.load(masses, (cluster, at), LANES) > 0
                simd.store(lists, (cluster, count), simd.true_lanes(has_mass) + at)
                count += simd.count_true(has_mass)
        lists[cluster, -1] = count


@subkernel
def _add_listed(
    rows: np.ndarray, lines: np.ndarray, peaks: np.ndarray, lists: np.ndarray, sums: np.ndarray
) -> None:
    """Add to each cluster the rows on its list, by the masses in its line."""
    side = _side_of(rows)
    for feature in range(0, len(rows) // side, side):
        square = rows[feature * side :]
        for cluster in range(len(lists)):
            count, listed, masses = lists[cluster, -1], lists[cluster], lines[cluster]
            if count == 0:
                continue
            # Two running sums keep twice as much arithmetic in flight.
            even = odd = simd.splat(rows.dtype.type(0), side)
            for at in range(1, count, 2):
                even = _add_lane(square, masses, simd.element(listed, at - 1), even)
                odd = _add_lane(square, masses, simd.element(listed, at), odd)
            if count % 2:
                even = _add_lane(square, masses, simd.element(listed, count - 1), even)
            part = simd.convert(even + odd, np.float64)
            total = simd.load(sums, (cluster, feature), side)
            simd.store(sums, (cluster, feature), simd.multiply_add(part, peaks[cluster], total))


@subkernel
def _add_lane(square: np.ndarray, masses: np.ndarray, lane: int, total: Any) -> Any:
    side = _side_of(square)
    return simd.multiply_add(
        simd.load(square, lane * side, side), simd.element(masses, lane), total
    )
