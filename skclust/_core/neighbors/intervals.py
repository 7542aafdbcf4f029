"""Rule most points out by float32 products, and measure the rest exactly.

``|x|^2 - 2 x.y + |y|^2`` with a bound on its rounding error gives an interval around each cost.
A NaN norm gives no interval, so that row is always measured.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skclust._core.compilation import kernel, subkernel
from skclust._core.neighbors.costs import (
    Found,
    insert_point,
    pair_cost,
)
from skclust._core.quantized import frame_of, unit_scale
from skclust._core.rows import (
    Rows,
    kernel_rows,
)
from skclust._core.validation import Points
from skclust._core.vectors import (
    LANES,
    load,
    load_first,
    lowest_bit,
    mask_bits,
    minimum,
    multiply_add,
    select,
    splat,
    store,
)

_LARGEST_NORM = 1e36  # Sums of a few of these stay finite in float32.
_UNDERFLOW = 1e-30  # Covers all that float32 can lose near zero.


class Estimates(NamedTuple):
    """What gives the intervals between a tile of queries and a tile of points."""

    products: np.ndarray
    query_norms: np.ndarray
    norms: np.ndarray
    error: float  # Half an interval's width, as a share of the two norms.
    squared_scale: float  # Takes exact costs to the units of the estimates.


class Rounding:
    """Takes rows near the origin, to unit scale and to float32, and multiplies them."""

    def __init__(self, X: Points, tile_points: int) -> None:
        self._is_dense = isinstance(X, np.ndarray)
        if self._is_dense:
            self._origin, self.scale = frame_of(X, X)
            n_terms = X.shape[1]
        else:
            self.scale = unit_scale(np.abs(X.data).max(initial=0), X.dtype)
            n_terms = int(np.diff(X.indptr).max())
        self.error = (n_terms + 16) * float(np.finfo(np.float32).eps)
        rounded, self.norms = self.round(X)
        tiles = [rounded[at : at + tile_points].T for at in range(0, X.shape[0], tile_points)]
        self._tiles = tiles if self._is_dense else [kernel_rows(tile.tocsr()) for tile in tiles]

    def round(self, X: Points) -> tuple[Points, np.ndarray]:
        """Return the rounded rows and their squared norms."""
        with np.errstate(over="ignore"):
            if self._is_dense:
                rounded = np.empty(X.shape, np.float32)
                _shift_and_scale(X, self._origin.astype(np.float64), self.scale, rounded)
                norms = np.einsum("ij,ij->i", rounded, rounded)
            else:
                values = (X.data.astype(np.float64) * self.scale).astype(np.float32)
                rounded = sparse.csr_array((values, X.indices, X.indptr), X.shape)
                norms = sparse.csr_array((values**2, X.indices, X.indptr), X.shape).sum(axis=1)
        return rounded, np.where(norms < _LARGEST_NORM, norms, np.float32(np.nan))

    def multiply(self, rounded: Points, tile: int, out: np.ndarray) -> None:
        """Write the products of some rounded rows with a tile of the points."""
        if self._is_dense:
            with np.errstate(all="ignore"):  # Rows that overflow have NaN norms.
                np.matmul(rounded, self._tiles[tile], out=out)
        else:
            _sparse_products(kernel_rows(rounded), self._tiles[tile], out)


@kernel
def _shift_and_scale(X: np.ndarray, origin: np.ndarray, scale: float, out: np.ndarray) -> None:
    for row in range(len(X)):
        for feature in range(len(origin)):
            out[row, feature] = (X[row, feature] - origin[feature]) * scale


@kernel
def _sparse_products(queries: Rows, columns: Rows, out: np.ndarray) -> None:
    for query in range(len(out)):
        for point in range(out.shape[1]):
            out[query, point] = 0
        for entry in range(queries.indptr[query], queries.indptr[query + 1]):
            feature, value = queries.indices[entry], queries.data[entry]
            for at in range(
                np.uint64(columns.indptr[feature]), np.uint64(columns.indptr[feature + 1])
            ):
                out[query, np.uint32(columns.indices[at])] += value * columns.data[at]


@kernel
def measure_candidates(
    estimates: Estimates,
    kind: int,
    queries: Rows,
    query_groups: np.ndarray,
    points: Rows,
    start: int,
    groups: np.ndarray,
    minima: np.ndarray,
    found: Found,
) -> None:
    """Measure each point of the tile whose interval reaches a query's list, and insert it."""
    n_queries, k = found.costs.shape
    for query in range(n_queries):
        own = query_groups[query]
        bound = found.costs[query, k - 1] * estimates.squared_scale
        if bound == np.inf:
            bound = _first_bound(estimates, query, own, groups, k, minima)
        for at in range(0, len(groups), LANES):
            left = len(groups) - at
            too_far = mask_bits(
                _estimate(estimates, query, at, -estimates.error) > bound + _UNDERFLOW
            )
            candidates = mask_bits(load_first(groups, at, LANES, left) != own) & ~too_far
            while candidates and lowest_bit(candidates) < left:
                point = start + at + lowest_bit(candidates)
                candidates &= candidates - 1
                cost = pair_cost(queries, query, points, point, kind)
                insert_point(found, query, cost, point)
                bound = min(bound, found.costs[query, k - 1] * estimates.squared_scale)


@subkernel
def _estimate(estimates: Estimates, query: int, at: int, error: float) -> Any:
    """Return the lower ends of some intervals if ``error`` is negative, or else the upper ends."""
    left = len(estimates.norms) - at
    norms = load_first(estimates.norms, at, LANES, left) + estimates.query_norms[query]
    products = load_first(estimates.products, (query, at), LANES, left)
    return multiply_add(products, -2, norms * (1 + error))


@subkernel
def _first_bound(
    estimates: Estimates, query: int, own: int, groups: np.ndarray, k: int, minima: np.ndarray
) -> float:
    """Return a cost that ``k`` points are within: the k-th least of some interleaved minima."""
    for slot in range(0, len(minima), LANES):
        least = splat(np.float32(np.inf), LANES)
        for at in range(slot, len(groups) - LANES + 1, len(minima)):
            uppers = _estimate(estimates, query, at, estimates.error)
            least = minimum(select(load(groups, at, LANES) != own, uppers, np.inf), least)
        store(minima, slot, least)
    bound = np.inf
    for candidate in minima:
        within = 0
        for other in range(len(minima)):
            within += minima[other] <= candidate
        bound = min(bound, candidate if within >= k else np.inf)
    return bound
