"""Which clusters are cheapest to merge, by the cost of Ward (JASA, 1963)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.distances import squared_distances
from skclust._core.rows import squared_distance

_COSTS_AT_ONCE = 1 << 20
_LAST = np.finfo(float).max  # The cost of a cluster with no later one to merge with.
_TIE = 1e-9  # Position breaks ties, so that the data's units do not decide them by rounding.


class Merge(NamedTuple):
    """Two clusters, and the inertia that joining them adds."""

    lighter: int
    heavier: int
    cost: float

    def apply(self, means: np.ndarray, weights: np.ndarray) -> None:
        """Move the lighter cluster's rows into the heavier, in place."""
        weights[self.heavier] += weights[self.lighter]
        fraction = weights[self.lighter] / (weights[self.heavier] or 1)
        means[self.heavier] += fraction * (means[self.lighter] - means[self.heavier])


def ward_cost(a: np.ndarray, b: np.ndarray, squared_gaps: np.ndarray) -> np.ndarray:
    """Return the inertia added by joining clusters of weights ``a`` and ``b``."""
    return a / (a + b + 1e-300) * b * squared_gaps


inlined_ward_cost = subkernel(ward_cost)  # The same, for one pair in a kernel.


@subkernel
def move_toward(means: np.ndarray, at: int, others: np.ndarray, other: int, share: float) -> None:
    """Move ``means[at]`` a share of the way to ``others[other]``."""
    own, target = means[at], others[other]
    for feature in range(len(own)):
        own[feature] += share * (target[feature] - own[feature])


def cheapest_merges(means: np.ndarray, weights: np.ndarray, used: set[int]) -> Iterator[Merge]:
    """Yield merges from the cheapest on, adding their clusters to ``used`` and skipping those."""
    best: list[tuple[float, int, int]] = []
    step = 1 + _COSTS_AT_ONCE // len(means)
    for at in range(0, len(means), step):
        gaps = squared_distances(means[at : at + step], means)
        costs = ward_cost(weights[at : at + step, None], weights, gaps)
        np.fill_diagonal(costs[:, at:], np.inf)
        partners = (costs <= costs.min(axis=1, keepdims=True) * (1 + _TIE)).argmax(axis=1).tolist()
        best += [(float(costs[row, b]), at + row, b) for row, b in enumerate(partners)]
    unit = max(best)[0] or 1
    for cost, a, b in sorted(best, key=lambda merge: np.float32(merge[0] / unit)):
        if a not in used and b not in used:
            used.update((a, b))
            yield Merge(a, b, cost) if weights[a] < weights[b] * (1 - _TIE) else Merge(b, a, cost)


def merge_cheapest(
    means: np.ndarray, weights: np.ndarray, n_clusters: int
) -> tuple[np.ndarray, np.ndarray]:
    """Merge down to ``n_clusters``, the cheapest pair first, and spoil the arguments.

    Return the clusters that stay, which of each pair is the heavier, and their means.
    """
    costs, names = np.zeros(len(weights)), np.arange(len(weights))
    _merge(means, weights, len(weights) - n_clusters, costs, np.full(len(weights), -1), names)
    return names[costs < np.inf], means[costs < np.inf]


@kernel
def _merge(
    means: np.ndarray,
    weights: np.ndarray,
    count: int,
    costs: np.ndarray,
    partners: np.ndarray,
    names: np.ndarray,
) -> None:
    """Each cluster notes its cheapest later partner, and a merge takes the earlier place.

    No merge then lowers a cost, so an outdated one is renewed only when it is the least.
    """
    while count > 0:
        a = 0
        for other in range(len(costs)):
            a = other if costs[other] < costs[a] * (1 - _TIE) else a
        b = partners[a]
        if b < 0:
            costs[a] = _LAST
            for other in range(a + 1, len(costs)):
                if costs[other] < np.inf:
                    gap = squared_distance(means, a, means, other)
                    cost = inlined_ward_cost(weights[a], weights[other], gap)
                    if cost < costs[a] * (1 - _TIE):
                        costs[a], partners[a] = cost, other
            continue
        if weights[a] < weights[b] * (1 - _TIE):
            names[a] = names[b]
        weights[a] += weights[b]
        move_toward(means, a, means, b, weights[b] / (weights[a] + 1e-300))
        count, costs[b] = count - 1, np.inf
        for other in range(b):
            if partners[other] == a or partners[other] == b:
                partners[other] = -1
