"""Rule most points out by float32 products, and measure the rest exactly.

``|x|^2 - 2 x.y + |y|^2`` with a bound on its rounding error gives an interval around each cost.
A NaN norm gives no interval, so that row is always measured.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skclust._core.compilation import kernel, subkernel
from skclust._core.neighbors.costs import Found, insert_point, pair_cost
from skclust._core.quantized import frame_of, unit_scale
from skclust._core.rows import Rows, kernel_rows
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

_COMMON = 1 / 8  # A feature that more than this share of sparse rows have is quicker dense.
_LARGEST_NORM = 1e36  # Sums of a few of these stay finite in float32.
_UNDERFLOW = 1e-30  # Covers all that float32 can lose near zero.


class Estimates(NamedTuple):
    """What gives the intervals between a tile of queries and a tile of points."""

    products: np.ndarray
    query_norms: np.ndarray
    norms: np.ndarray
    error: float  # Half an interval's width, as a share of the two norms.
    squared_scale: float  # Takes exact costs to the units of the estimates.


class DenseRounding:
    """Takes rows near the origin, to unit scale and to float32, and multiplies them."""

    def __init__(self, X: np.ndarray, tile_points: int) -> None:
        origin, self.scale = frame_of(X, X)
        self._origin, self.error = origin.astype(np.float64), _error_of_sum(X.shape[1])
        rounded, self.norms = self.round(X)
        self._tiles = [rounded[at : at + tile_points].T for at in range(0, len(X), tile_points)]

    def round(self, X: np.ndarray) -> tuple[Any, np.ndarray]:
        """Return the rounded rows and their squared norms."""
        rounded = np.empty(X.shape, np.float32)
        _shift_and_scale(X, self._origin, self.scale, rounded)
        return rounded, _trusted(np.einsum("ij,ij->i", rounded, rounded))

    @np.errstate(all="ignore")  # Rows that overflow have NaN norms.
    def multiply(self, rounded: Any, tile: int, out: np.ndarray) -> None:
        """Write the products of some rounded rows with a tile of the points."""
        np.matmul(rounded, self._tiles[tile], out=out)


class SparseRounding:
    """The same for sparse rows: common features go through BLAS, and the rest through an index."""

    def __init__(self, X: Points, tile_points: int) -> None:
        self.scale = unit_scale(np.abs(X.data).max(initial=0), X.dtype)
        self.error = _error_of_sum(int(np.diff(X.indptr).max()))
        self._is_common = np.bincount(X.indices, minlength=X.shape[1]) > _COMMON * X.shape[0]
        (common, rare), self.norms = self.round(X)
        spans = [slice(at, at + tile_points) for at in range(0, X.shape[0], tile_points)]
        self._tiles = [(common[span].T, kernel_rows(rare[span].T.tocsr())) for span in spans]

    @np.errstate(over="ignore")
    def round(self, X: Points) -> tuple[Any, np.ndarray]:
        """Return the rounded rows, as their common and rare features, and their squared norms."""
        values = X.data.astype(np.float64) * self.scale
        rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
        norms = np.bincount(rows, values**2, X.shape[0]).astype(np.float32)
        rare = sparse.csr_array((values, X.indices, X.indptr), X.shape, np.float32, copy=True)
        common = rare[:, self._is_common].toarray()
        rare.data[self._is_common[X.indices]] = 0
        rare.eliminate_zeros()
        return (common, rare), _trusted(norms)

    @np.errstate(all="ignore")
    def multiply(self, rounded: Any, tile: int, out: np.ndarray) -> None:
        """Write the products of some rounded rows with a tile of the points."""
        (common, rare), (common_columns, rare_columns) = rounded, self._tiles[tile]
        np.matmul(common, common_columns, out=out)
        _add_sparse_products(kernel_rows(rare), rare_columns, out)


def _error_of_sum(n_terms: int) -> float:
    """Bound the rounding of the rows, their norms and a product of this many terms."""
    return (n_terms + 16) * float(np.finfo(np.float32).eps)


def _trusted(norms: np.ndarray) -> np.ndarray:
    return np.where(norms < _LARGEST_NORM, norms, np.float32(np.nan))


@kernel
def _shift_and_scale(X: np.ndarray, origin: np.ndarray, scale: float, out: np.ndarray) -> None:
    for row in range(len(X)):
        for feature in range(len(origin)):
            out[row, feature] = (X[row, feature] - origin[feature]) * scale


@kernel
def _add_sparse_products(queries: Rows, columns: Rows, out: np.ndarray) -> None:
    for query in range(len(out)):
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
