"""Rule most points out by an interval around each cost, and measure the rest exactly.

A NaN norm gives no interval, so that row is always measured.
"""

from typing import Any, NamedTuple

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.neighbors.costs import Found, insert_point, pair_cost
from skclust._core.rows import Rows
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

_UNDERFLOW = 1e-30  # Covers all that float32 can lose near zero.


class Estimates(NamedTuple):
    """What gives the intervals between a tile of queries and a tile of points."""

    products: np.ndarray
    query_norms: np.ndarray
    norms: np.ndarray
    error: float  # Half an interval's width, as a share of the two norms.
    cost_scale: float  # Takes exact costs to the units of the estimates.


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
        bound = found.costs[query, k - 1] * estimates.cost_scale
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
                bound = min(bound, found.costs[query, k - 1] * estimates.cost_scale)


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
