"""The search for sparse rows: centres in float32 vector lanes, and a margin for each row."""

import math
from typing import NamedTuple

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import aligned_empty
from skclust._core.quantized import EPSILON, UNDERFLOW, unit_scale
from skclust._core.rows import Rows, kernel_rows, norms_for
from skclust._core.tables import values_per_row
from skclust._core.validation import Points
from skclust._core.vectors import (
    LANES,
    convert,
    element,
    lane_numbers,
    load,
    load_first,
    local_array,
    lowest_bit,
    mask_bits,
    maximum,
    min_lanes,
    minimum,
    multiply_add,
    round_up,
    select,
    splat,
    store,
    transpose_square,
)
from skclust.kmeans.nearest.bounds import fill_losses, no_margins, spend_margins
from skclust.kmeans.nearest.direct import ChunkSearch, nearest_directly

_WIDTH = 2 * LANES  # Centres met in one pass over a row.
_SQUARE_VALUES = LANES * LANES


class _Centers(NamedTuple):
    exact: np.ndarray
    exact_norms: np.ndarray
    columns: np.ndarray  # Scaled, flat, as (feature, centre).
    norms: np.ndarray  # Scaled and squared; infinite for padding.
    losses: np.ndarray


class SparseSearch:
    """Remembers a margin for each row."""

    def __init__(self, X: Points, centers: np.ndarray, reused: bool) -> None:
        n_centers, n_features = centers.shape
        self.X = X
        self.nanoseconds_per_row = (n_centers + 16) * (1 + values_per_row(X) / 20)
        self._scale = unit_scale(np.abs(X.data[:: 1 + X.nnz // 64]).max(initial=0), X.dtype)
        self._width = round_up(n_centers, LANES)
        self._columns = aligned_empty((round_up(n_features, LANES) * self._width,), np.float32)

    def aim(self, centers: np.ndarray, drifts: np.ndarray) -> ChunkSearch | None:
        rows, scale, exact_norms = kernel_rows(self.X), self._scale, norms_for(self.X, centers)
        if not math.sqrt(exact_norms.max()) * scale < 1 / UNDERFLOW:
            return None
        norms = np.full(self._width, np.inf, np.float32)
        norms[: len(centers)] = exact_norms * scale * scale
        packed = _Centers(centers, exact_norms, self._columns, norms, np.zeros_like(norms))
        _pack(packed, drifts, scale)

        def search(start: int, labels: np.ndarray, margins: np.ndarray | None) -> np.ndarray:
            margins = no_margins(len(labels)) if margins is None else margins
            _search(rows, start, scale, packed, margins, labels)
            return margins

        return search


@kernel
def _pack(centers: _Centers, drifts: np.ndarray, scale: float) -> None:
    fill_losses(drifts, scale, centers.losses)
    (n_centers, n_features), width = centers.exact.shape, len(centers.norms)
    square = local_array(_SQUARE_VALUES, np.float32)
    for feature in range(0, n_features, LANES):
        for first in range(0, width, LANES):
            for line in range(LANES):
                place = min(first + line, n_centers - 1), feature
                values = load_first(centers.exact, place, LANES, n_features - feature)
                store(square, line * LANES, convert(values * scale, np.float32))
            transpose_square(square, centers.columns, feature * width + first, width)


@kernel
def _search(
    X: Rows, start: int, scale: float, centers: _Centers, margins: np.ndarray, labels: np.ndarray
) -> None:
    for at in range(0, len(labels), LANES):
        stale = mask_bits(spend_margins(margins, labels, centers.losses, at))
        while stale:
            row = at + lowest_bit(stale)
            labels[row], margins[row] = _measure_row(X, start + row, scale, centers)
            if margins[row] == 0:
                labels[row] = nearest_directly(X, start + row, centers.exact, centers.exact_norms)
            stale &= stale - 1


@subkernel
def _measure_row(X: Rows, row: int, scale: float, centers: _Centers) -> tuple[int, float]:
    """Return the nearest centre and the margin, which is zero for a close call."""
    entries, width = range(X.indptr[row], X.indptr[row + 1]), len(centers.norms)
    rounding = (len(entries) + 16) * 2 * EPSILON  # As a share of |x|^2 + |c|^2.
    least = second = splat(np.float32(UNDERFLOW**-2), LANES)
    nearest, norm = splat(np.int32(0), LANES), 0.0
    for first in range(0, width, _WIDTH):
        other = min(first + LANES, width - LANES)
        products = more_products = splat(np.float32(0), LANES)
        norm = 0.0
        for entry in entries:
            value = element(X.data, entry) * X.data.dtype.type(scale)
            column = np.intp(element(X.indices, entry)) * width
            products = multiply_add(load(centers.columns, column + first, LANES), value, products)
            more_products = multiply_add(
                load(centers.columns, column + other, LANES), value, more_products
            )
            norm += np.float64(value) * value
        for at, product in ((first, products), (other, more_products)):
            estimate = multiply_add(product, -2, load(centers.norms, at, LANES) * (1 - rounding))
            nearest = select(estimate < least, lane_numbers(LANES) + at, nearest)
            second, least = minimum(maximum(least, estimate), second), minimum(estimate, least)
            if other == first:
                break
    best = min_lanes(least)
    label = min_lanes(select(least == best, nearest, width - 1))
    runner_up = min_lanes(select(nearest == label, second, least))
    upper = best + norm + rounding * (norm + 2 * centers.norms[label])
    margin = math.sqrt(max(runner_up + norm * (1 - rounding), 0)) - math.sqrt(upper) - UNDERFLOW
    return label, margin if margin > 0 and norm < UNDERFLOW**-2 else 0.0
