"""Search wide or sparse rows: rule most out by float32 products, and measure the rest exactly.

``|x|^2 - 2 x.y + |y|^2`` with a bound on its rounding error gives an interval around each cost.
A NaN norm gives no interval, so that row is always measured.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skclust._core.compilation import kernel, subkernel
from skclust._core.neighbors.costs import NOT_FOUND, ROW_SHIFT, SQUARES, Found, make_keys, pair_cost
from skclust._core.rows import (
    Rows,
    dense_rows,
    kernel_rows,
    spread_sample,
    typical_row,
    values_per_row,
)
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust._core.vectors import (
    LANES,
    aligned_zeros,
    load,
    load_first,
    lowest_bit,
    mask_bits,
    minimum,
    multiply_add,
    round_up,
    select,
    splat,
    store,
)

_TILE_QUERIES = 512  # GEMM packs the points anew for each tile, so a tile must not be short.
_TILE_POINTS = 4096
_QUERIES_WORTH_PRODUCTS = 5
_LARGEST_NORM = 1e36  # Sums of a few of these stay finite in float32.
_UNDERFLOW = 1e-30  # Covers all that float32 can lose near zero.


class _Estimates(NamedTuple):
    """What gives the intervals between a tile of queries and a tile of points."""

    products: np.ndarray
    query_norms: np.ndarray
    norms: np.ndarray
    error: float  # Half an interval's width, as a share of the two norms.
    squared_scale: float  # Takes exact costs to the units of the estimates.


class ScreenedSearch:
    """The search for wide dense rows and for sparse rows."""

    def __init__(self, X: Points, kind: int, n_queries: int) -> None:
        n_rows = X.shape[0]
        self.points, self.keys = X, make_keys(np.arange(n_rows))
        self._kind, self._is_dense = kind, isinstance(X, np.ndarray)
        self._groups = np.arange(n_rows, dtype=np.int32)
        self._is_screened = kind == SQUARES and n_queries >= _QUERIES_WORTH_PRODUCTS
        self._scale, self._error = 1.0, 0.0
        self._norms = np.full(n_rows, np.nan, np.float32)
        speed = 60 if self._is_screened and self._is_dense else 2
        self.nanoseconds_per_query = n_rows * (10 + values_per_row(X)) / speed
        self.least_queries = _TILE_QUERIES // 2 if speed > 2 else 1
        self._tile_points = round_up(-(-n_rows // -(-n_rows // _TILE_POINTS)), LANES)
        if self._is_screened:
            self._prepare_products(X)

    def _prepare_products(self, X: Points) -> None:
        if self._is_dense:
            self._origin, n_terms = typical_row(X).astype(np.float64), X.shape[1]
            size = np.abs(spread_sample(X) - self._origin).max()
        else:
            size, n_terms = np.abs(X.data).max(initial=0), np.diff(X.indptr).max()
        self._scale = 2.0 ** -max(math.frexp(size)[1], -400)
        self._error = (int(n_terms) + 16) * float(np.finfo(np.float32).eps)
        rounded, self._norms = self._round(X)
        self._rounded = rounded
        if not self._is_dense:
            step = self._tile_points
            starts = range(0, X.shape[0], step)
            self._rounded = [kernel_rows(rounded[at : at + step].T.tocsr()) for at in starts]

    def _round(self, X: Points) -> tuple[Points, np.ndarray]:
        """Return the rows near the origin, at unit scale, in float32, and their squared norms."""
        rounded = np.empty(X.shape, np.float32) if self._is_dense else X.astype(np.float64)
        with np.errstate(over="ignore"):
            if self._is_dense:
                map_chunks(
                    lambda a, b: _shift_and_scale(X[a:b], self._origin, self._scale, rounded[a:b]),
                    len(X),
                    X.shape[1] / 2,
                )
                norms = np.vecdot(rounded, rounded)
            else:
                rounded.data *= self._scale
                norms = rounded.power(2).sum(axis=1).astype(np.float32)
                rounded = rounded.astype(np.float32)
        return rounded, np.where(norms < _LARGEST_NORM, norms, np.float32(np.nan))

    def set_groups(self, groups: np.ndarray) -> None:
        """Give each position a group. Queries find no point of their own group."""
        self._groups = groups.astype(np.int32)

    def arrange(self, queries: Points) -> np.ndarray:
        """Return the order in which these queries are searched fastest."""
        return np.arange(queries.shape[0])

    def search(
        self, source: Points, rows: np.ndarray, groups: np.ndarray, limits: np.ndarray, found: Found
    ) -> None:
        """Search for ``source[rows]`` on this thread. Limits would save no products here."""
        found.costs[:], found.keys[:] = np.inf, NOT_FOUND
        for at in range(0, len(rows), _TILE_QUERIES):
            tile = slice(at, at + _TILE_QUERIES)
            if self._is_dense:
                queries = dense_rows(source, rows[tile])
            else:
                queries = sparse.csr_array(source[rows[tile]])
            lists = Found(found.costs[tile], found.keys[tile])
            self._search_tile(queries.astype(np.float64, copy=False), groups[tile], lists)

    def _search_tile(self, queries: Points, groups: np.ndarray, found: Found) -> None:
        n_queries, k = found.costs.shape
        norms = np.full(n_queries, np.nan, np.float32)
        if self._is_screened:
            rounded, norms = self._round(queries)
        buffer = aligned_zeros((n_queries * self._tile_points,), np.float32)
        minima = np.empty(round_up(2 * k, LANES), np.float32)
        for tile, start in enumerate(range(0, len(self.keys), self._tile_points)):
            span = slice(start, start + self._tile_points)
            products = buffer[: n_queries * len(self.keys[span])].reshape(n_queries, -1)
            if self._is_screened and self._is_dense:
                with np.errstate(all="ignore"):  # Rows that overflow have NaN norms.
                    np.matmul(rounded, self._rounded[span].T, out=products)
            elif self._is_screened:
                _sparse_products(kernel_rows(rounded), self._rounded[tile], products)
            estimates = _Estimates(products, norms, self._norms[span], self._error, self._scale**2)
            _measure_candidates(
                estimates,
                self._kind,
                kernel_rows(queries),
                groups,
                kernel_rows(self.points),
                start,
                self._groups[span],
                minima,
                found,
            )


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
def _measure_candidates(
    estimates: _Estimates,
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
                _insert(found, query, cost, (point << ROW_SHIFT) + point)
                bound = min(bound, found.costs[query, k - 1] * estimates.squared_scale)


@subkernel
def _estimate(estimates: _Estimates, query: int, at: int, error: float) -> Any:
    """Return the lower ends of some intervals if ``error`` is negative, or else the upper ends."""
    left = len(estimates.norms) - at
    norms = load_first(estimates.norms, at, LANES, left) + estimates.query_norms[query]
    products = load_first(estimates.products, (query, at), LANES, left)
    return multiply_add(products, -2, norms * (1 + error))


@subkernel
def _first_bound(
    estimates: _Estimates, query: int, own: int, groups: np.ndarray, k: int, minima: np.ndarray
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


@subkernel
def _insert(found: Found, query: int, cost: float, key: int) -> None:
    costs, keys = found.costs, found.keys
    rank = costs.shape[1] - 1
    if cost >= costs[query, rank]:  # Points come in order, so an equal one is never better.
        return
    while rank and cost < costs[query, rank - 1]:
        costs[query, rank], keys[query, rank] = costs[query, rank - 1], keys[query, rank - 1]
        rank -= 1
    costs[query, rank], keys[query, rank] = cost, key
