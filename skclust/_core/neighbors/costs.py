"""The distances that are compiled: those that add up, or take the largest of, one term a feature.

Searches compare costs, which are these totals: the Euclidean cost is the squared distance.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skclust._core.compilation import subkernel
from skclust._core.rows import Rows, by_layout
from skclust._core.vectors import (
    LANES,
    absolute,
    convert,
    load_first,
    max_lanes,
    maximum,
    multiply_add,
    select,
    splat,
    sum_lanes,
)

# The kinds of cost: squared Euclidean, Manhattan, Chebyshev, Hamming (as a count) and Canberra.
SQUARES, MAGNITUDES, LARGEST, MISMATCHES, RELATIVE = range(5)

# A key holds a point's row in its high bits and its position in the search's own order in the low
# bits. Comparing keys then gives ties to the lowest row, and either number is read with no look-up.
ROW_SHIFT = 32
POSITION_MASK = (1 << ROW_SHIFT) - 1
NOT_FOUND = np.iinfo(np.int64).max
NO_GROUP = -1
NO_LIMITS = np.empty(0)


class Found(NamedTuple):
    """Each query's best points, in order of cost and then key."""

    costs: np.ndarray
    keys: np.ndarray


# Writes the neighbours, among the other points, of the positions from a start to a stop.
OwnSearch = Callable[[int, int, Found], None]


def blank_lists(n_queries: int, n_neighbors: int) -> Found:
    """Return room for a search's results."""
    return Found(np.empty((n_queries, n_neighbors)), np.empty((n_queries, n_neighbors), np.int64))


def make_keys(rows: np.ndarray) -> np.ndarray:
    """Return the keys of the rows at positions 0, 1, 2, ..."""
    keys = np.left_shift(rows, ROW_SHIFT, dtype=np.int64)
    keys += np.arange(len(rows), dtype=np.int32)
    return keys


@subkernel
def add_term(kind: int, total: Any, a: Any, b: Any) -> Any:
    """Add one feature's term to a vector of costs. No term falls as ``b`` moves away from ``a``."""
    gap = a - b
    if kind == SQUARES:
        return multiply_add(gap, gap, total)
    if kind == MAGNITUDES:
        return total + absolute(gap)
    if kind == LARGEST:
        return maximum(total, absolute(gap))
    if kind == MISMATCHES:
        return select(gap != 0, total + 1, total)
    return select(gap != 0, total + absolute(gap) / (absolute(a) + absolute(b)), total)


@subkernel
def precedes(cost: Any, key: Any, other_cost: Any, other_key: Any) -> Any:
    """Compare by cost and then by key, for scalars or vectors."""
    return (cost < other_cost) | ((cost == other_cost) & (key < other_key))


@subkernel
def insert_point(found: Found, query: int, cost: float, row: int) -> None:
    """Offer a row to one list, in a search whose positions are the rows."""
    costs, keys = found.costs, found.keys
    rank, key = costs.shape[1] - 1, (np.int64(row) << ROW_SHIFT) + row
    if precedes(cost, key, costs[query, rank], keys[query, rank]):
        while rank and precedes(cost, key, costs[query, rank - 1], keys[query, rank - 1]):
            costs[query, rank], keys[query, rank] = costs[query, rank - 1], keys[query, rank - 1]
            rank -= 1
        costs[query, rank], keys[query, rank] = cost, key


def _dense_pair_cost(X: Rows, row: int, Y: Rows, other: int, kind: int) -> float:
    totals = splat(0.0, LANES)
    for at in range(0, X.shape[1], LANES):
        a = convert(load_first(X, (row, at), LANES, X.shape[1] - at), np.float64)
        b = convert(load_first(Y, (other, at), LANES, X.shape[1] - at), np.float64)
        totals = add_term(kind, totals, a, b)
    return max_lanes(totals) if kind == LARGEST else sum_lanes(totals)


@by_layout(_dense_pair_cost)
def pair_cost(X: Rows, row: int, Y: Rows, other: int, kind: int) -> float:
    """Return the cost between two dense rows or two sparse rows, in float64."""
    at, stop = np.int64(X.indptr[row]), X.indptr[row + 1]
    other_at, other_stop = np.int64(Y.indptr[other]), Y.indptr[other + 1]
    total = splat(0.0, 1)
    while at < stop and other_at < other_stop:
        gap = X.indices[at] - Y.indices[other_at]
        a, b = np.float64(X.data[at]) * (gap <= 0), np.float64(Y.data[other_at]) * (gap >= 0)
        total = add_term(kind, total, splat(a, 1), splat(b, 1))
        at, other_at = at + (gap <= 0), other_at + (gap >= 0)
    while at < stop or other_at < other_stop:
        value = np.float64(X.data[at]) if at < stop else np.float64(Y.data[other_at])
        total = add_term(kind, total, splat(value, 1), splat(0.0, 1))
        at, other_at = at + 1, other_at + 1
    return sum_lanes(total)
