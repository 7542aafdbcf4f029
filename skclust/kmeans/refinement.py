"""Escape from a local minimum: merge clusters that are cheap to lose, and split the worst.

Like Fritzke's breathing k-means and Franti's random swap, it moves centres and lets Lloyd's
algorithm judge. The moves come from exact costs: Ward's for a merge, and 2-means' for a split.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block, Blocks
from skclust.kmeans.cosine import unit_centers
from skclust.kmeans.lloyd import Clustering, Settings, lloyd
from skclust.kmeans.merging import Merge, cheapest_merges, ward_cost
from skclust.kmeans.nearest import assigned_distances, nearest_centers
from skclust.kmeans.origin import origin_of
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
    merge: Merge
    is_sure: bool  # The split gains more than the merge costs.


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
    if sure := [swap for swap in swaps if swap.is_sure]:
        yield _swapped(centers, splits, sure)
    for swap in islice((swap for swap in swaps if not swap.is_sure), _GAMBLES):
        yield _swapped(centers, splits, [swap])


def _split_clusters(
    blocks: Blocks, centers: np.ndarray, labels: np.ndarray | None, rng: np.random.Generator
) -> _Splits:
    """Run a few steps of 2-means inside every cluster at once, from a random cut."""
    n_clusters, n_features = centers.shape
    origin = origin_of(blocks)
    nudge = (
        1e-3
        * np.median(np.abs(centers - centers.mean(axis=0)).max(axis=1))
        * rng.normal(size=centers.shape)
    )
    halves = np.stack([centers - nudge, centers + nudge], axis=1).reshape(-1, n_features)

    def halve(block: Block) -> Totals:
        first = 2 * (nearest_centers(block.X, centers) if labels is None else labels)
        to_first, to_second = (assigned_distances(block.X, halves, first + side) for side in (0, 1))
        return Tally(block, origin, len(halves)).update(first + (to_second < to_first))

    for _ in range(_SPLIT_STEPS):
        totals = blocks.summarise(halve, Totals.merge)
        halves = totals.means(origin, halves)
    left, right = totals.weights[::2], totals.weights[1::2]
    gains = ward_cost(left, right, ((halves[::2] - halves[1::2]) ** 2).sum(axis=1))
    return _Splits(halves.reshape(n_clusters, 2, n_features), gains, left + right)


def _disjoint_swaps(centers: np.ndarray, splits: _Splits) -> list[_Swap]:
    """Pair the best splits with the cheapest merges, using no cluster twice."""
    used: set[int] = set()
    merges = cheapest_merges(centers, splits.weights, used)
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


def _swapped(centers: np.ndarray, splits: _Splits, swaps: list[_Swap]) -> np.ndarray:
    moved, weights = centers.copy(), splits.weights.copy()
    for split, merge, _ in swaps:
        merge.apply(moved, weights)
        moved[[split, merge.lighter]] = splits.halves[split]
    return moved


def _continued(earlier: Clustering, later: Clustering) -> Clustering:
    n_iter = earlier.descent.n_iter + later.descent.n_iter
    path = earlier.descent.path + later.descent.path[1:]
    return later._replace(descent=later.descent._replace(n_iter=n_iter, path=path))
