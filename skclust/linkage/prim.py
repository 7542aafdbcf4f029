"""Prim's minimum spanning tree, for distances that come a row at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skclust._core.compilation import kernel
from skclust._core.progress import Tick
from skclust._core.validation import Points
from skclust.linkage.edges import Edges, pack

_PAIRS_PER_CALL = 1 << 24


class _Frontier(NamedTuple):
    """Each outside row's least edge to the tree. Rows that join the tree swap to the end."""

    rows: np.ndarray
    lengths: np.ndarray
    pairs: np.ndarray


def prim_on_table(table: np.ndarray, tick: Tick) -> Edges:
    """Return the tree of a symmetric table of distances."""
    frontier = _start(len(table))
    step = max(1, _PAIRS_PER_CALL // len(table))
    for n_outside in range(len(table) - 1, 0, -step):
        _grow(frontier, table, n_outside, max(n_outside - step, 0))
        tick()
    return Edges(frontier.lengths[:-1], frontier.pairs[:-1])


def prim_on_rows(X: Points, measure: Callable[[Points, Points], np.ndarray], tick: Tick) -> Edges:
    """Return the tree of rows whose distances ``measure`` gives, measuring each pair once."""
    frontier = _start(X.shape[0])
    is_dense = isinstance(X, np.ndarray)
    X = X.astype(np.float64) if is_dense else X  # Dense rows are kept in the frontier's order.
    for n_outside in range(X.shape[0] - 1, 0, -1):
        rows = X if is_dense else X[frontier.rows[: n_outside + 1]]
        table = measure(rows[n_outside : n_outside + 1], rows[:n_outside])
        joined = _grow(frontier, table, n_outside, n_outside - 1)
        if is_dense:
            X[joined], X[n_outside - 1] = X[n_outside - 1], X[joined].copy()
        tick()
    return Edges(frontier.lengths[:-1], frontier.pairs[:-1])


def _start(n_rows: int) -> _Frontier:
    return _Frontier(np.arange(n_rows), np.full(n_rows, np.inf), np.zeros(n_rows, np.int64))


@kernel
def _grow(frontier: _Frontier, table: np.ndarray, n_outside: int, n_left: int) -> int:
    """Add rows to the tree until ``n_left`` are outside, and return where the last one was.

    ``table`` has all distances, or is one row: from the newest row to the frontier, in its order.
    """
    rows, lengths, pairs = frontier
    best = 0
    for newest in range(n_outside, n_left, -1):
        source, best, least = rows[newest], 0, np.inf
        for at in range(newest):
            length = table[0, at] if len(table) == 1 else table[source, np.uint64(rows[at])]
            if length <= lengths[at]:
                pair = pack(source, rows[at])
                if length < lengths[at] or pair < pairs[at]:
                    lengths[at], pairs[at] = length, pair
            if lengths[at] <= least and (lengths[at] < least or pairs[at] < pairs[best]):
                best, least = at, lengths[at]
        end = newest - 1
        rows[best], rows[end] = rows[end], rows[best]
        lengths[best], lengths[end] = lengths[end], lengths[best]
        pairs[best], pairs[end] = pairs[end], pairs[best]
    return best
