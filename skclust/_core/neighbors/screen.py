"""Search wide or sparse rows, by measuring those that a cheaper estimate cannot rule out."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from skclust._core.neighbors.costs import (
    LARGEST,
    NO_LIMITS,
    NOT_FOUND,
    Found,
    OwnSearch,
    blank_lists,
    make_keys,
)
from skclust._core.neighbors.intervals import Estimates, measure_candidates
from skclust._core.neighbors.products import Products, make_products
from skclust._core.neighbors.shortlists import search_shortlists
from skclust._core.progress import Tick, no_tick
from skclust._core.rows import kernel_rows
from skclust._core.tables import dense_rows, values_per_row
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust._core.vectors import LANES, round_up

_TILE_QUERIES = 512  # GEMM packs the points anew for each tile, so a tile must not be short.
_TILE_POINTS = 4096
_SPARSE_STRETCH = 3  # Each tile adds measurements, which are slow for sparse rows.
_QUERIES_WORTH_PRODUCTS = 5  # Fewer measure every point sooner than the points are rounded.


class ScreenedSearch:
    """The search for wide dense rows and for sparse rows. Its positions are the rows."""

    def __init__(self, X: Points, kind: int, n_queries: int) -> None:
        n_rows = X.shape[0]
        self.points, self.keys = X, make_keys(np.arange(n_rows))
        self._kind, self._is_dense = kind, isinstance(X, np.ndarray)
        self._groups = np.arange(n_rows, dtype=np.int32)
        self._is_screened = kind != LARGEST and n_queries >= _QUERIES_WORTH_PRODUCTS
        stretch = 1 if self._is_dense else _SPARSE_STRETCH
        n_tiles = -(-n_rows // (_TILE_POINTS * stretch))
        self._tile_points = round_up(-(-n_rows // n_tiles), LANES)
        values_per_nanosecond = (50 if self._is_dense else 20) if self._is_screened else 1
        self.nanoseconds_per_query = n_rows * (10 + values_per_row(X)) / values_per_nanosecond
        self.least_queries = _TILE_QUERIES // 2 if self._is_screened else 1
        self._products: Products | None = None

    def _prepare_products(self) -> None:
        """Round the points, once a search needs that, and before the threads start."""
        if self._is_screened and self._products is None:
            self._products = make_products(self.points, self._tile_points, self._kind)

    def set_groups(self, groups: np.ndarray) -> None:
        """Give each position a group. Queries find no point of their own group."""
        self._groups = groups.astype(np.int32)
        self._prepare_products()

    def arrange(self, queries: Points) -> np.ndarray:
        """Prepare for these queries, and return the order in which to search them."""
        self._prepare_products()
        return np.arange(queries.shape[0])

    def own_search(self, k: int, tick: Tick = no_tick) -> OwnSearch:
        """Prepare to list each point's neighbours among the others. Here that is all the work."""
        rows = np.arange(len(self.keys))
        lists = Found(np.full((len(rows), k), np.inf), np.full((len(rows), k), NOT_FOUND))
        if self._is_dense and self._is_screened:
            rows = search_shortlists(self.points, lists, tick)
        if len(rows):
            self._prepare_products()

        def search_chunk(start: int, stop: int) -> None:
            some, found = rows[start:stop], blank_lists(stop - start, k)
            self.search(self.points, some, some, NO_LIMITS, found)
            lists.costs[some], lists.keys[some] = found
            tick()

        def copy_out(start: int, stop: int, found: Found) -> None:
            found.costs[:], found.keys[:] = lists.costs[start:stop], lists.keys[start:stop]

        map_chunks(search_chunk, len(rows), self.nanoseconds_per_query, self.least_queries)
        return copy_out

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
            queries = queries.astype(np.float64, copy=False)
            lists = Found(found.costs[tile], found.keys[tile])
            minima = np.empty(round_up(2 * lists.keys.shape[1], LANES), np.float32)
            asked = kernel_rows(queries), groups[tile]
            for span, estimates in self._estimates(queries):
                searched = kernel_rows(self.points), span.start, self._groups[span]
                measure_candidates(estimates, self._kind, *asked, *searched, minima, lists)

    def _estimates(self, queries: Points) -> Iterator[tuple[slice, Estimates]]:
        """Yield each tile of points with its intervals, which the next tile overwrites."""
        n_queries, n_rows, products = queries.shape[0], len(self.keys), self._products
        if products is None:  # NaN norms give no intervals, so every point is measured.
            norms = point_norms = np.full(max(n_queries, n_rows), np.nan, np.float32)
            error, scale = 0.0, 1.0
        else:
            rounded, norms = products.round(queries)
            point_norms, error, scale = products.norms, products.error, products.cost_scale
        buffer = np.empty(n_queries * self._tile_points, np.float32)
        for tile, start in enumerate(range(0, n_rows, self._tile_points)):
            span = slice(start, min(start + self._tile_points, n_rows))
            table = buffer[: n_queries * (span.stop - start)].reshape(n_queries, -1)
            if products is not None:
                products.multiply(rounded, tile, table)
            yield span, Estimates(table, norms, point_norms[span], error, scale)
