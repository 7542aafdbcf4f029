"""The soft step on dense rows of many features: two matrix products, in the rows' own precision.

The first expands the costs as ``|x|^2 - 2 x.c + |c|^2``, and those whose rounding could matter are
measured again. The second sums a tile of rows, with each cluster's masses scaled to a peak of 1.
Totals are in float64, so a small cluster loses nothing beside a large one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from skclust._core import tuning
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
_LISTED_COST = 2  # Adding one row to one cluster costs this many pairs of a product.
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
    most_listed = height * side // _LISTED_COST if tuning.list_responsibilities() else -1
    arguments = kernel_weights(block), zeros, centers, terms, norms, limits, *axes, logs_only

    def chunk_sums(start: int, stop: int) -> np.ndarray:
        sums = aligned_zeros((height + 1, width + LANES), float)
        rows = scratch("offsets", (width * side,), X.dtype)
        lines = aligned_empty((height, side), X.dtype)
        buffer = aligned_zeros((2, n_clusters, side), float)
        lists = np.empty((n_clusters, side + LANES), np.int32)
        work = rows, lines, buffer, np.zeros(height), lists
        _add_rows(X, start, stop, *arguments, most_listed, *work, sums)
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
    most_listed: int,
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
        if logs_only:
            continue
        if _scale_masses(factors, simd.load(scales, 0, side), lines, peaks, sums) <= most_listed:
            _add_listed(rows, lines, peaks, lists, sums)
        else:
            _add_all(rows, lines, peaks, sums)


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
            a, b, c = _product(terms, line, feature, columns, depth, (X, first + side, ahead, pace))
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
def _product(
    left: np.ndarray, line: int, first: int, square: np.ndarray, depth: int, wanted: Any
) -> Any:
    """Return the three lines of ``left[line:line + 3, first:first + depth] @ square``.

    ``wanted`` is None, or the array, row, column and stride of values to prefetch meanwhile.
    """
    side = _side_of(square)
    a = b = c = simd.splat(square.dtype.type(0), side)
    for step in range(depth):
        if wanted is not None:
            X, row, column, stride = wanted
            simd.prefetch(X, (row, column + step * stride))
        values = simd.load(square, step * side, side)
        a = simd.multiply_add(values, simd.element(left, (line, first + step)), a)
        b = simd.multiply_add(values, simd.element(left, (line + 1, first + step)), b)
        c = simd.multiply_add(values, simd.element(left, (line + 2, first + step)), c)
    return a, b, c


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
def _scale_masses(
    factors: np.ndarray, scales: Any, lines: np.ndarray, peaks: np.ndarray, sums: np.ndarray
) -> int:
    """Write each cluster's masses over its peak so far, and add its weight.

    Masses that would round away beside the peak become zero. Return the number of the others.
    """
    side, n_pairs = _side_of(lines), 0
    for cluster in range(len(factors)):
        line, peak = simd.load(factors, (cluster, 0), side) * scales, peaks[cluster]
        if simd.count_true(line > peak):
            peak = peaks[cluster] = simd.max_lanes(line)
        counts = line > peak * np.finfo(lines.dtype).eps
        if not simd.count_true(counts):
            simd.store(lines, (cluster, 0), simd.splat(lines.dtype.type(0), side))
            continue
        scaled = simd.convert(simd.select(counts, line / peak, 0), lines.dtype)
        simd.store(lines, (cluster, 0), scaled)
        sums[cluster, -1] += peak * simd.sum_lanes(simd.convert(scaled, np.float64))
        n_pairs += simd.count_true(counts)
    return n_pairs


@subkernel
def _add_listed(
    rows: np.ndarray, lines: np.ndarray, peaks: np.ndarray, lists: np.ndarray, sums: np.ndarray
) -> None:
    """Add to each cluster only the rows that have mass in it."""
    side = _side_of(rows)
    for cluster in range(len(lists)):
        count = 0
        for at in range(0, side, LANES):
            has_mass = simd.load(lines, (cluster, at), LANES) > 0
            simd.store(lists, (cluster, count), simd.true_lanes(has_mass) + at)
            count += simd.count_true(has_mass)
        lists[cluster, -1] = count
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
            _add_to_sums(even + odd, peaks[cluster], sums, (cluster, feature), rows)


@subkernel
def _add_lane(square: np.ndarray, masses: np.ndarray, lane: int, total: Any) -> Any:
    side = _side_of(square)
    return simd.multiply_add(
        simd.load(square, lane * side, side), simd.element(masses, lane), total
    )


@subkernel
def _add_all(rows: np.ndarray, lines: np.ndarray, peaks: np.ndarray, sums: np.ndarray) -> None:
    side = _side_of(rows)
    for feature in range(0, len(rows) // side, side):
        for line in range(0, len(lines), _LINES):
            a, b, c = _product(lines, line, 0, rows[feature * side :], side, None)
            _add_to_sums(a, peaks[line], sums, (line, feature), rows)
            _add_to_sums(b, peaks[line + 1], sums, (line + 1, feature), rows)
            _add_to_sums(c, peaks[line + 2], sums, (line + 2, feature), rows)


@subkernel
def _add_to_sums(
    part: Any, peak: float, sums: np.ndarray, place: tuple[int, int], rows: np.ndarray
) -> None:
    total = simd.load(sums, place, _side_of(rows))
    simd.store(sums, place, simd.multiply_add(simd.convert(part, np.float64), peak, total))
