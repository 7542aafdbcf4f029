"""Assignment for sparse rows: Hamerly's bounds, with a centre in each float32 vector lane."""

import math
from typing import Any, NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import Allocator
from skclust._core.quantized import EPSILON, UNDERFLOW, unit_scale
from skclust._core.rows import Rows, kernel_rows, norms_for
from skclust._core.validation import Points
from skclust._core.vectors import LANES, round_up
from skclust.kmeans.assign.exact import Prepare, Search, distance_buffer, nearest_exactly
from skclust.kmeans.assign.hamerly import fill_narrowings, initial_gaps, look_up, update_bounds

_WIDTH = 2 * LANES  # Centres measured in one pass over a row.
_SQUARE_VALUES = LANES * LANES
_PASS_VALUES = LANES * _WIDTH


class _Centers(NamedTuple):
    exact: np.ndarray
    exact_norms: np.ndarray
    columns: np.ndarray  # Scaled, flat, as (feature, centre).
    norms: np.ndarray  # Scaled and squared; infinite for padding.
    narrowings: np.ndarray


def method(X: Points, first_centers: np.ndarray, allocate: Allocator) -> Prepare:
    """Keep for each chunk the gap between each row's bounds."""
    (n_centers, n_features), rows = first_centers.shape, kernel_rows(X)
    scale = unit_scale(np.abs(X.data[:: 1 + X.nnz // 64]).max(initial=0), X.dtype)
    width = round_up(n_centers, LANES)
    columns = allocate("columns", (round_up(n_features, LANES) * width,), np.float32)
    norms, narrowings = np.full(width, np.inf, np.float32), np.zeros(width, np.float32)

    def prepare(centers: np.ndarray, drifts: np.ndarray) -> Search | None:
        packed = _Centers(centers, norms_for(X, centers), columns, norms, narrowings)

        def search(start: int, labels: np.ndarray, gaps: np.ndarray | None) -> np.ndarray:
            gaps = initial_gaps(len(labels)) if gaps is None else gaps
            _search(rows, start, scale, packed, gaps, distance_buffer(n_centers), labels)
            return gaps

        return search if _pack(packed, drifts, scale) else None

    return prepare


@kernel
def _pack(centers: _Centers, drifts: np.ndarray, scale: float) -> bool:
    """Fill in ``centers``, and say if float32 can hold them."""
    fill_narrowings(drifts, scale, centers.narrowings)
    for center, norm in enumerate(centers.exact_norms):
        if not math.sqrt(norm) * scale < 1 / UNDERFLOW:
            return False
        centers.norms[center] = norm * scale * scale
    (n_centers, n_features), width = centers.exact.shape, len(centers.norms)
    square = simd.local_array(_SQUARE_VALUES, np.float32)
    for feature in range(0, n_features, LANES):
        for first in range(0, width, LANES):
            for line in range(LANES):
                place = min(first + line, n_centers - 1), feature
                values = simd.load_first(centers.exact, place, LANES, n_features - feature)
                simd.store(square, line * LANES, simd.convert(values * scale, np.float32))
            simd.transpose_square(square, centers.columns, feature * width + first, width)
    return True


@kernel
def _search(
    X: Rows,
    start: int,
    scale: float,
    centers: _Centers,
    gaps: np.ndarray,
    distances: np.ndarray,
    labels: np.ndarray,
) -> None:
    for at in range(0, len(labels), LANES):
        is_stale = update_bounds(gaps, labels, centers.narrowings, at)
        if not simd.mask_bits(is_stale):
            continue
        nearest, gap = _measure_rows(X, start + at, simd.mask_bits(is_stale), scale, centers)
        left = len(labels) - at
        old = simd.load_first(labels, at, LANES, left)
        simd.store_first(labels, at, simd.select(is_stale, nearest, old), left)
        simd.store(gaps, at, simd.select(is_stale, gap, simd.load(gaps, at, LANES)))
        near_ties = simd.mask_bits(is_stale & (gap <= 0))
        while near_ties:
            row = at + simd.lowest_bit(near_ties)
            labels[row] = nearest_exactly(
                X, start + row, centers.exact, centers.exact_norms, distances
            )
            near_ties &= near_ties - 1


@subkernel
def _measure_rows(X: Rows, first: int, chosen: int, scale: float, centers: _Centers) -> Any:
    """Return the chosen rows' nearest centres and gaps, which are zero for near ties."""
    products = simd.local_array(_PASS_VALUES, np.float32)
    by_center = simd.local_array(_PASS_VALUES, np.float32)
    norms, counts = simd.local_array(LANES, np.float32), simd.local_array(LANES, np.float32)
    least = second = simd.splat(np.float32(UNDERFLOW**-2), LANES)
    nearest = simd.splat(np.int32(0), LANES)
    for start in range(0, len(centers.exact), _WIDTH):
        rows = chosen
        while rows:
            lane = simd.lowest_bit(rows)
            norms[lane], counts[lane] = _multiply_row(
                X, first + lane, scale, centers, start, products[lane * LANES :]
            )
            rows &= rows - 1
        rounding = (simd.load(counts, 0, LANES) + 16) * (2 * EPSILON)  # Relative to |x|^2 + |c|^2.
        for center in range(start, min(start + _WIDTH, len(centers.exact))):
            at = (center - start) * LANES
            if center % LANES == 0:
                simd.transpose_square(products[at:], by_center, at, LANES)
            lowest_norm = (1 - rounding) * centers.norms[center]
            estimate = simd.multiply_add(simd.load(by_center, at, LANES), -2, lowest_norm)
            nearest = simd.select(estimate < least, center, nearest)
            second = simd.minimum(simd.maximum(least, estimate), second)
            least = simd.minimum(estimate, least)
    norm = simd.load(norms, 0, LANES)
    upper = least + norm + rounding * (norm + 2 * look_up(centers.norms, nearest))
    lower = simd.maximum(second + norm * (1 - rounding), 0)
    gap = simd.square_root(lower) - simd.square_root(upper)
    return nearest, simd.select(norm < UNDERFLOW**-2, simd.maximum(gap - UNDERFLOW, 0), 0)


@subkernel
def _multiply_row(
    X: Rows, row: int, scale: float, centers: _Centers, start: int, out: np.ndarray
) -> tuple[Any, int]:
    """Write a row's products with two vectors of centres; return its norm and its entry count."""
    width, first, stop = len(centers.norms), X.indptr[row], X.indptr[row + 1]
    later, factor = start + LANES, X.data.dtype.type(scale)
    # Two entries at a time, each with its own sums, hide the latency of a multiply-add.
    even = odd = more_even = more_odd = simd.splat(np.float32(0), LANES)
    even_norm = odd_norm = np.float32(0)
    for entry in range(first, stop, 2):
        a, at_a = _entry(X, entry, factor, width)
        b, at_b = _entry(X, min(entry + 1, stop - 1), factor, width)
        b = b if entry + 1 < stop else np.float32(0)
        even = simd.multiply_add(simd.load(centers.columns, at_a + start, LANES), a, even)
        odd = simd.multiply_add(simd.load(centers.columns, at_b + start, LANES), b, odd)
        if later < width:
            more_even = simd.multiply_add(
                simd.load(centers.columns, at_a + later, LANES), a, more_even
            )
            more_odd = simd.multiply_add(
                simd.load(centers.columns, at_b + later, LANES), b, more_odd
            )
        even_norm, odd_norm = even_norm + a * a, odd_norm + b * b
    simd.store(out, 0, even + odd)
    simd.store(out, _SQUARE_VALUES, more_even + more_odd)
    return even_norm + odd_norm, stop - first


@subkernel
def _entry(X: Rows, entry: int, scale: float, width: int) -> tuple[Any, Any]:
    """Return an entry's scaled value, and where the centres' values for its feature start."""
    value = np.float32(simd.element(X.data, entry) * scale)
    return value, np.intp(simd.element(X.indices, entry)) * width
