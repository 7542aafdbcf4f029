"""Search dense rows through a k-d tree."""

from functools import partial
from typing import Any

import numpy as np

from skclust._core import tuning
from skclust._core.compilation import kernel
from skclust._core.memory import aligned_empty
from skclust._core.neighbors.costs import (
    MIXED_GROUPS,
    NO_LIMITS,
    Found,
    OwnLists,
    blank_lists,
    make_keys,
)
from skclust._core.neighbors.packets import PACKET, Scan, search_packets
from skclust._core.neighbors.tree import LEAF_SIZE, RIGHT, START, STOP, build_tree, sort_into_leaves
from skclust._core.progress import Tick, no_tick
from skclust._core.tables import dense_rows
from skclust._core.threads import map_chunks
from skclust._core.validation import Points

_LEAST_NANOSECONDS = 600_000  # Shorter chunks spend much of their time in Python.
_TRIAL_PACKETS = 8  # Packets that try a tree out.


class TreeSearch:
    """The search for dense rows with few features, or under a cost other than squares.

    ``points`` holds the rows in the search's own order, and ``keys`` names the row of each.
    """

    def __init__(self, X: np.ndarray, kind: int, *, has_tree: bool = True) -> None:
        X, self._kind = X.astype(np.float64, copy=False), kind
        self.tree = build_tree(X) if has_tree else None
        self.points, self.keys = self.tree[:2] if self.tree else (X, make_keys(np.arange(len(X))))
        self._groups = self.keys  # At first, each point is a group.
        self._node_groups = np.full(len(self.tree.nodes) if self.tree else 0, MIXED_GROUPS)
        self.nanoseconds_per_query = tuning.tree_query_nanoseconds(*X.shape)
        self.least_queries = max(PACKET, int(_LEAST_NANOSECONDS / self.nanoseconds_per_query))

    def set_groups(self, groups: np.ndarray) -> None:
        """Give each position a group. Queries find no point of their own group."""
        self._groups = groups
        if self.tree:
            of_leaves = partial(_find_leaf_groups, self.tree.nodes, groups, self._node_groups)
            map_chunks(of_leaves, len(self._node_groups), LEAF_SIZE / 3, calls_blas=False)
            _find_parent_groups(self.tree.nodes, self._node_groups)

    def arrange(self, queries: Points) -> np.ndarray:
        """Return the order in which these queries are searched fastest."""
        if self.tree and isinstance(queries, np.ndarray) and tuning.query_sorting(len(queries)):
            return sort_into_leaves(queries.astype(np.float64, copy=False))[0]
        return np.arange(queries.shape[0])

    def own_lists(self, k: int, tick: Tick = no_tick) -> OwnLists:
        """Return a function that lists some points' neighbours among the others."""
        self._groups, self._node_groups[:] = self.keys, MIXED_GROUPS

        def search_run(start: int, stop: int, found: Found) -> None:
            self._search(self.points[start:stop], self.keys[start:stop], NO_LIMITS, found)
            tick()

        return search_run

    def scanned_fraction(self, k: int) -> float:
        """Return the fraction of the points that a typical point's search scans."""
        n_packets = len(self.keys) // PACKET
        firsts = (2 * np.arange(_TRIAL_PACKETS) + 1) * n_packets // (2 * _TRIAL_PACKETS) * PACKET
        rows = (firsts[:, None] + np.arange(PACKET)).ravel() % len(self.keys)
        found = blank_lists(len(rows), k)
        n_scanned = self._search(self.points[rows], self.keys[rows], NO_LIMITS, found)
        return n_scanned / (_TRIAL_PACKETS * len(self.keys))

    def search(
        self, source: Points, rows: np.ndarray, groups: np.ndarray, limits: np.ndarray, found: Found
    ) -> None:
        """Search for ``source[rows]`` on this thread, each within its group's limit if any."""
        is_dense = isinstance(source, np.ndarray)
        queries = source.take(rows, axis=0) if is_dense else dense_rows(source, rows)
        self._search(queries.astype(np.float64, copy=False), groups, limits, found)

    def _search(self, queries: np.ndarray, groups: Any, limits: Any, found: Found) -> int:
        n_features, k = queries.shape[1], found.keys.shape[1]
        scratch = aligned_empty((n_features + 2 * k, PACKET), np.float64)
        work = scratch[:n_features], Found(scratch[n_features:-k], scratch[-k:].view(np.int64))
        # Boxes prune less with more features, so larger nodes are quicker to scan than to enter.
        leaf_size = max(LEAF_SIZE * min(max(n_features // 2, 1), 4), 2 * k)
        scan = Scan(self.points, self.keys, self._groups, (0,) * self._kind)
        walk = self.tree and (self.tree, leaf_size, self._node_groups)
        return search_packets(scan, walk, queries, groups, limits, work, found)


@kernel
def _find_leaf_groups(
    nodes: np.ndarray, groups: np.ndarray, node_groups: np.ndarray, start: int, stop: int
) -> None:
    for node in range(start, stop):
        if nodes[node, RIGHT]:
            continue
        group, differs = groups[nodes[node, START]], 0
        for at in range(np.uint64(nodes[node, START]), np.uint64(nodes[node, STOP])):
            differs |= group ^ groups[at]
        node_groups[node] = MIXED_GROUPS if differs else group


@kernel
def _find_parent_groups(nodes: np.ndarray, node_groups: np.ndarray) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        right = nodes[node, RIGHT]
        if right:
            group = node_groups[node + 1]
            node_groups[node] = group if group == node_groups[right] else MIXED_GROUPS
