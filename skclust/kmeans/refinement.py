"""Escape from a local minimum: merge clusters that are cheap to lose, and split the worst.

Like Fritzke's breathing k-means and Franti's random swap, it moves centres and lets Lloyd's
algorithm judge. The moves come from exact costs: Ward's for a merge, and 2-means' for a split.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust._core.distances import squared_distances
from skclust.kmeans.cosine import unit_centers
from skclust.kmeans.lloyd import Clustering, Settings, lloyd
from skclust.kmeans.nearest import assigned_distances, nearest_centers
from skclust.kmeans.partition import origin_of
from skclust.kmeans.totals import Tally, Totals

_SPLIT_STEPS = 3
_GAMBLES = 3  # Moves to try that pay only if the neighbours then shift to suit.
_LEAST_PROMISE = 0.4  # A gamble's split must gain this share of what its merge costs.
_LEAST_GAIN = 1e-4  # Of the inertia. Less is only Lloyd's algorithm running on.


class _Splits(NamedTuple):
    halves: np.ndarray  # (cluster, side, feature)
    gains: np.ndarray
    weights: np.ndarray


class _Swap(NamedTuple):
    split: int
    freed: int
    absorber: int
    promise: float  # The split's gain over the merge's cost.


def refine(
    blocks: Blocks, best: Clustering, settings: Settings, rng: np.random.Generator
) -> Clustering:
    """Move centres for as long as that lowers the inertia."""
    while len(best.centers) > 2 and best.inertia > 0:
        for start in _proposals(blocks, best, rng):
            trial = lloyd(blocks, unit_centers(start) if settings.spherical else start, settings)
            if trial.inertia < best.inertia * (1 - _LEAST_GAIN):
                best = _continued(best, trial)
                break
        else:
            break
    return best


def _proposals(blocks: Blocks, best: Clustering, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield starts: all the swaps that are sure to pay, then single gambles."""
    centers = best.centers.astype(np.float64)
    splits = _split_clusters(blocks, centers, best.labels, rng)
    swaps = _disjoint_swaps(centers, splits)
    if sure := [swap for swap in swaps if swap.promise > 1]:
        yield _swapped(centers, splits, sure)
    for swap in islice((swap for swap in swaps if _LEAST_PROMISE < swap.promise <= 1), _GAMBLES):
        yield _swapped(centers, splits, [swap])


def _split_clusters(
    blocks: Blocks, centers: np.ndarray, labels: np.ndarray | None, rng: np.random.Generator
) -> _Splits:
    """Run a few steps of 2-means inside every cluster at once, from a random cut."""
    n_clusters, n_features = centers.shape
    origin = origin_of(blocks)
    nudge = 1e-3 * np.abs(centers - origin).mean() * rng.normal(size=centers.shape)
    halves = np.stack([centers - nudge, centers + nudge], axis=1).reshape(-1, n_features)

    def halve(block: Block) -> Totals:
        first = 2 * (nearest_centers(block.X, centers) if labels is None else labels)
        to_first, to_second = (assigned_distances(block.X, halves, first + side) for side in (0, 1))
        return Tally(block, origin, len(halves)).update(first + (to_second < to_first))

    for _ in range(_SPLIT_STEPS):
        totals = blocks.summarise(halve, Totals.merge)
        halves = totals.means(origin, halves)
    left, right = totals.weights[::2], totals.weights[1::2]
    gains = _ward_cost(left, right, ((halves[::2] - halves[1::2]) ** 2).sum(axis=1))
    return _Splits(halves.reshape(n_clusters, 2, n_features), gains, left + right)


def _disjoint_swaps(centers: np.ndarray, splits: _Splits) -> list[_Swap]:
    """Pair the best splits with the cheapest merges, using no cluster twice."""
    weights = splits.weights
    costs = _ward_cost(weights[:, None], weights, squared_distances(centers, centers))
    np.fill_diagonal(costs, np.inf)
    absorbers, merge_costs = costs.argmin(axis=1).tolist(), costs.min(axis=1)
    merges = [(freed, absorbers[freed]) for freed in merge_costs.argsort(kind="stable").tolist()]
    swaps: list[_Swap] = []
    used: set[int] = set()
    for split in (-splits.gains).argsort(kind="stable").tolist():
        merge = next((pair for pair in merges if split not in pair and used.isdisjoint(pair)), None)
        if split in used or merge is None:
            continue
        gain, cost = float(splits.gains[split]), float(merge_costs[merge[0]])
        if gain <= _LEAST_PROMISE * cost:
            break
        swaps.append(_Swap(split, *merge, gain / cost if cost else np.inf))
        used.update((split, *merge))
    return swaps


def _ward_cost(a: np.ndarray, b: np.ndarray, squared_gaps: np.ndarray) -> np.ndarray:
    """Return the inertia added by joining clusters of weights ``a`` and ``b``."""
    return a / np.maximum(a + b, np.finfo(float).tiny) * b * squared_gaps


def _swapped(centers: np.ndarray, splits: _Splits, swaps: list[_Swap]) -> np.ndarray:
    moved = centers.copy()
    for split, freed, absorber, _ in swaps:
        share = splits.weights[freed] / (splits.weights[[freed, absorber]].sum() or 1)
        moved[absorber] += share * (centers[freed] - centers[absorber])
        moved[[split, freed]] = splits.halves[split]
    return moved


def _continued(earlier: Clustering, later: Clustering) -> Clustering:
    n_iter = earlier.descent.n_iter + later.descent.n_iter
    path = earlier.descent.path + later.descent.path[1:]
    return later._replace(descent=later.descent._replace(n_iter=n_iter, path=path))
