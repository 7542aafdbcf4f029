"""The soft step on dense rows of many features, in the rows' own precision.

A matrix product expands the costs as ``|x|^2 - 2 x.c + |c|^2``, and those whose rounding could
matter are measured again. Three clusters at a time then sum the rows of a tile that have mass in
them, with each one's masses scaled to a peak of 1. Totals are in float64, so a small cluster loses
nothing beside a large one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from skclust._core import vectors as simd
from skclust._core.blocks import Block
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import aligned_empty, aligned_zeros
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
_LINES = 3  # Clusters that share each load of a square, in both steps.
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
        lines = aligned_empty((height, side), X.dtype)
        buffer = aligned_zeros((2, n_clusters, side), float)
        lists = np.empty((height // _LINES, side + LANES), np.int32)
        work = lines, buffer, *np.zeros((2, height)), lists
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
    lines: np.ndarray,
    buffer: np.ndarray,
    peaks: np.ndarray,
    units: np.ndarray,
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
        _multiply_rows(X, first, stop, zeros[0], terms, row_norms, lines)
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
            _scale_masses(factors, simd.load(scales, 0, side), peaks, lines, units, sums)
            _list_lanes(lines, lists)
            _add_listed(X, first, stop, zeros[1], lines, units, lists, sums)


@subkernel
def _multiply_rows(
    X: np.ndarray,
    first: int,
    stop: int,
    middle: np.ndarray,
    terms: np.ndarray,
    row_norms: np.ndarray,
    products: np.ndarray,
) -> None:
    """Write some rows' norms and products with ``terms``, about the middle."""
    side, columns = _side_of(X), simd.local_array(_SQUARE_VALUES, X.dtype)
    # Memory is slow, so the next rows are fetched at an even pace while these are multiplied.
    pace = -(-side * _LINES // len(products))
    products.fill(0)
    row_norms.fill(0)
    for feature in range(0, X.shape[1], side):
        _read_columns(X, first, stop, feature, middle, columns)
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
def _read_columns(
    X: np.ndarray, first: int, stop: int, feature: int, zero: np.ndarray, columns: np.ndarray
) -> None:
    """Write a square of ``X - zero``, column after column."""
    side, block = _side_of(X), simd.local_array(_BLOCK_VALUES, X.dtype)
    for top in range(0, side, LANES):
        for edge in range(0, side, LANES):
            at, left = feature + edge, X.shape[1] - feature - edge
            offset = simd.load_first(zero, at, LANES, left)
            for line in range(LANES):
                values = simd.load_first(X, (min(first + top + line, stop - 1), at), LANES, left)
                simd.store(block, line * LANES, values - offset)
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
def _scale_masses(
    factors: np.ndarray,
    scales: Any,
    peaks: np.ndarray,
    masses: np.ndarray,
    units: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Write each cluster's masses in units of its peak so far, and add its weight.

    Masses that would round away beside the peak become zero, and so does the unit if all do.
    """
    side = _side_of(masses)
    for cluster in range(len(factors)):
        line, peak = simd.load(factors, (cluster, 0), side) * scales, peaks[cluster]
        if simd.count_true(line > peak):
            peak = peaks[cluster] = simd.max_lanes(line)
        matters = line > peak * np.finfo(masses.dtype).eps
        scaled, units[cluster] = simd.splat(masses.dtype.type(0), side), 0
        if simd.count_true(matters):
            scaled = simd.convert(simd.select(matters, line / peak, 0), masses.dtype)
            sums[cluster, -1] += peak * simd.sum_lanes(simd.convert(scaled, np.float64))
            units[cluster] = peak
        simd.store(masses, (cluster, 0), scaled)


@subkernel
def _list_lanes(masses: np.ndarray, lists: np.ndarray) -> None:
    """List for each ``_LINES`` clusters the lanes in which any has mass, and last their number.

    Lines past the last cluster hold zeros, as their terms do.
    """
    for group in range(len(lists)):
        count = 0
        for at in range(0, _side_of(masses), LANES):
            total = simd.splat(masses.dtype.type(0), LANES)
            for line in range(group * _LINES, (group + 1) * _LINES):
                total += simd.load(masses, (line, at), LANES)
            simd.store(lists, (group, count), simd.true_lanes(total > 0) + at)
            count += simd.count_true(total > 0)
        lists[group, -1] = count


@subkernel
def _add_listed(
    X: np.ndarray,
    first: int,
    stop: int,
    origin: np.ndarray,
    masses: np.ndarray,
    units: np.ndarray,
    lists: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to each cluster the rows on its list, less the origin, by their masses."""
    side, square = _side_of(X), simd.local_array(_SQUARE_VALUES, X.dtype)
    for feature in range(0, X.shape[1], side):
        left = X.shape[1] - feature
        offset = simd.load_first(origin, feature, side, left)
        for lane in range(side):
            values = simd.load_first(X, (min(first + lane, stop - 1), feature), side, left)
            simd.store(square, lane * side, values - offset)
        for group in range(len(lists)):
            line = group * _LINES
            a = b = c = simd.splat(X.dtype.type(0), side)
            for at in range(lists[group, -1]):
                lane = simd.element(lists, (group, at))
                values = simd.load(square, lane * side, side)
                a = simd.multiply_add(values, simd.element(masses, (line, lane)), a)
                b = simd.multiply_add(values, simd.element(masses, (line + 1, lane)), b)
                c = simd.multiply_add(values, simd.element(masses, (line + 2, lane)), c)
            _add_part(a, units, line, feature, X, sums)
            _add_part(b, units, line + 1, feature, X, sums)
            _add_part(c, units, line + 2, feature, X, sums)


@subkernel
def _add_part(
    part: Any, units: np.ndarray, cluster: int, feature: int, X: np.ndarray, sums: np.ndarray
) -> None:
    unit, place = simd.element(units, cluster), (cluster, feature)
    if unit:
        total = simd.load(sums, place, _side_of(X))
        simd.store(sums, place, simd.multiply_add(simd.convert(part, np.float64), unit, total))
