"""Escape from a local minimum: merge clusters that are cheap to lose, and split the worst.

As in Fränti's random swap (Journal of Big Data, 2018) and Fritzke's breathing k-means (2020),
centres are moved and Lloyd's algorithm judges the result. Our own part is the choice of moves, by
Ward's cost of a merge against 2-means' gain from a split.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust.kmeans.assign import assigned_distances, nearest_centers
from skclust.kmeans.lloyd import Clustering, Settings, lloyd, unit_centers
from skclust.kmeans.statistics import Statistics, origin_of, sum_clusters
from skclust.kmeans.ward import Merge, cheapest_merges, merge_cheapest, ward_cost

_SPLIT_STEPS = 3
# A trial is a swap whose split gains less than its merge costs. It may still pay once the
# neighbouring centres have adjusted.
_MAX_TRIALS = 3
_LEAST_PROMISE = 0.4  # A trial's gain over its cost.
_LEAST_GAIN = 1e-4  # A swap must save this fraction of the inertia, or it may be mere convergence.


class Splits(NamedTuple):
    """Each cluster cut in two, and the inertia that this saves."""

    halves: np.ndarray  # (cluster, side, feature)
    gains: np.ndarray
    weights: np.ndarray  # (cluster, side)


class _Swap(NamedTuple):
    split: int
    merge: Merge
    is_sure: bool  # The split gains more than the merge costs.


def refine(
    blocks: Blocks, best: Clustering, settings: Settings, rng: np.random.Generator
) -> Clustering:
    """Move centres for as long as that lowers the inertia."""
    while len(best.centers) > 1 and best.inertia > 0:
        for start in _proposals(blocks, best, rng):
            trial = lloyd(blocks, unit_centers(start) if settings.spherical else start, settings)
            if trial.inertia < best.inertia * (1 - _LEAST_GAIN):
                best = _continued(best, trial)
                break
        else:
            break
    return best


def _proposals(blocks: Blocks, best: Clustering, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield starts: all the swaps that are sure to pay, single trials, and last a regrouping."""
    centers = best.centers.astype(np.float64)
    splits = split_clusters(blocks, centers, best.labels, rng)
    swaps = _disjoint_swaps(centers, splits)
    if sure := [swap for swap in swaps if swap.is_sure]:
        yield _swapped(centers, splits, sure)
    for swap in islice((swap for swap in swaps if not swap.is_sure), _MAX_TRIALS):
        yield _swapped(centers, splits, [swap])
    # A swap needs three clusters. Merging all the halves afresh can also redraw one pair's border.
    halves = splits.halves.reshape(-1, centers.shape[1])
    yield merge_cheapest(halves, splits.weights.ravel(), len(centers))[1]


def split_clusters(
    blocks: Blocks, centers: np.ndarray, labels: np.ndarray | None, rng: np.random.Generator
) -> Splits:
    """Run a few steps of 2-means inside every cluster at once, from a random cut."""
    n_clusters, n_features = centers.shape
    origin = origin_of(blocks)
    spread = np.median(np.abs(centers - centers.mean(axis=0)).max(axis=1))
    nudge = 1e-3 * spread * rng.normal(size=centers.shape)
    halves = np.stack([centers - nudge, centers + nudge], axis=1).reshape(-1, n_features)

    def halve(block: Block) -> Statistics:
        first = 2 * (nearest_centers(block.X, centers) if labels is None else labels)
        to_first, to_second = (assigned_distances(block.X, halves, first + side) for side in (0, 1))
        return sum_clusters(block, first + (to_second < to_first), origin, len(halves))

    for _ in range(_SPLIT_STEPS):
        statistics = blocks.summarise(halve, Statistics.merge)
        halves = statistics.means(halves)
    left, right = statistics.weights[::2], statistics.weights[1::2]
    gains = ward_cost(left, right, ((halves[::2] - halves[1::2]) ** 2).sum(axis=1))
    return Splits(
        halves.reshape(n_clusters, 2, n_features), gains, statistics.weights.reshape(-1, 2)
    )


def _disjoint_swaps(centers: np.ndarray, splits: Splits) -> list[_Swap]:
    """Pair the best splits with the cheapest merges, using no cluster twice."""
    used: set[int] = set()
    merges = cheapest_merges(centers, splits.weights.sum(axis=1), used)
    swaps = []
    for split in (-splits.gains).argsort(kind="stable").tolist():
        if split in used:
            continue
        used.add(split)
        merge, gain = next(merges, None), splits.gains[split]
        if merge is None or gain <= _LEAST_PROMISE * merge.cost:
            break
        swaps.append(_Swap(split, merge, is_sure=gain > merge.cost))
    return swaps


def _swapped(centers: np.ndarray, splits: Splits, swaps: list[_Swap]) -> np.ndarray:
    moved, weights = centers.copy(), splits.weights.sum(axis=1)
    for split, merge, _ in swaps:
        merge.apply(moved, weights)
        moved[[split, merge.lighter]] = splits.halves[split]
    return moved


def _continued(earlier: Clustering, later: Clustering) -> Clustering:
    n_iter = earlier.descent.n_iter + later.descent.n_iter
    path = earlier.descent.path + later.descent.path[1:]
    return later._replace(descent=later.descent._replace(n_iter=n_iter, path=path))
