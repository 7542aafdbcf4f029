"""Search by measuring every pair. The searches that estimate every pair build on this one."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skclust._core import tuning
from skclust._core.compilation import kernel
from skclust._core.neighbors.costs import (
    NOT_FOUND,
    Found,
    OwnLists,
    insert_point,
    make_keys,
    pair_cost,
)
from skclust._core.progress import Tick, no_tick
from skclust._core.rows import Rows, kernel_rows
from skclust._core.tables import dense_rows, values_per_row
from skclust._core.threads import map_chunks
from skclust._core.validation import Points

_BATCH = 512  # Queries that stay in the cache while the points pass.
_MAX_CHUNK_NANOSECONDS = 250e6  # Ctrl-C waits for each thread's chunk.


class Queries(NamedTuple):
    """A batch of queries as kernels take it."""

    rows: Rows
    groups: np.ndarray
    norms: np.ndarray  # Each one's cost to the origin.


class ScanSearch:
    """A search of dense or sparse points, with the methods of ``TreeSearch``."""

    _is_estimated = False

    def __init__(self, X: Points, kind: int) -> None:
        n_rows = X.shape[0]
        self.points, self.keys, self._kind = X, make_keys(np.arange(n_rows)), kind
        self._groups = np.arange(n_rows, dtype=np.int32)
        cost = tuning.scan_query_nanoseconds(n_rows, values_per_row(X), self._is_estimated)
        self.nanoseconds_per_query = cost
        self.least_queries = min(_BATCH // 4, 1 + int(_MAX_CHUNK_NANOSECONDS / cost))

    def set_groups(self, groups: np.ndarray) -> None:
        """Give each position a group. Queries find no point of their own group."""
        self._groups = groups.astype(np.int32)

    def arrange(self, queries: Points) -> np.ndarray:
        """Return the order in which these queries are searched fastest."""
        return np.arange(queries.shape[0])

    def own_lists(self, k: int, tick: Tick = no_tick) -> OwnLists:
        """Find each point's neighbours among the others, and return a function to read them."""
        shape = len(self.keys), k
        lists = Found(np.full(shape, np.inf), np.full(shape, NOT_FOUND))
        self._fill_own_lists(lists, tick)

        def copy_out(start: int, stop: int, found: Found) -> None:
            found.costs[:], found.keys[:] = lists.costs[start:stop], lists.keys[start:stop]

        return copy_out

    def search(
        self, source: Points, rows: np.ndarray, groups: np.ndarray, limits: np.ndarray, found: Found
    ) -> None:
        """Search for ``source[rows]`` on this thread. Limits would save little here."""
        found.costs[:], found.keys[:] = np.inf, NOT_FOUND
        self._improve(source, rows, groups, found)

    def _fill_own_lists(self, lists: Found, tick: Tick) -> None:
        positions = np.arange(len(self.keys))
        self._improve_own_lists(lists, positions, positions, tick)

    def _improve_own_lists(
        self, lists: Found, positions: np.ndarray, groups: np.ndarray, tick: Tick
    ) -> None:
        """Offer some points' lists all the points outside their groups."""

        def improve_chunk(start: int, stop: int) -> None:
            some = positions[start:stop]
            found = Found(lists.costs[some], lists.keys[some])
            self._improve(self.points, some, groups[some], found)
            lists.costs[some], lists.keys[some] = found
            tick()

        if len(positions):
            self.set_groups(groups)
            cost = self.nanoseconds_per_query
            map_chunks(improve_chunk, len(positions), cost, self.least_queries)

    def _improve(self, source: Points, rows: np.ndarray, groups: np.ndarray, found: Found) -> None:
        for at in range(0, len(rows), _BATCH):
            batch = slice(at, at + _BATCH)
            if sparse.issparse(self.points):
                queries = sparse.csr_array(source[rows[batch]])
            else:
                queries = dense_rows(source, rows[batch])
            lists = Found(found.costs[batch], found.keys[batch])
            self._offer_points(queries.astype(np.float64, copy=False), groups[batch], lists)

    def _offer_points(self, queries: Points, groups: np.ndarray, found: Found) -> None:
        points = kernel_rows(self.points), self.keys, self._groups
        _measure_all(self._kind, kernel_rows(queries), groups, *points, found)


@kernel
def _measure_all(
    kind: int, queries: Rows, owns: Any, points: Rows, keys: Any, groups: Any, found: Found
) -> None:
    for query, own in enumerate(owns):
        for point, key in enumerate(keys):
            if groups[point] != own:
                insert_point(found, query, pair_cost(queries, query, points, point, kind), key)
