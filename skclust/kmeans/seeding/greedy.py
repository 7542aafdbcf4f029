"""Greedy k-means++ (Arthur and Vassilvitskii, SODA 2007) on a weighted sample.

Of several candidates, drawn by squared distance, it takes the one that lowers the inertia most.
Our own parts are that one matrix product serves several seeds, and that spare seeds are drawn and
merged away.
"""

from itertools import islice

import numpy as np

from skclust._core import vectors as simd
from skclust._core.blocks import Block
from skclust._core.compilation import kernel, subkernel
from skclust._core.distances import squared_distances
from skclust._core.tables import dense_rows, drop_unused_columns, typical_row
from skclust._core.validation import Points
from skclust._core.vectors import DOUBLE_LANES, round_up
from skclust.kmeans.partition import sum_nearest
from skclust.kmeans.seeding.coreset import Sample
from skclust.kmeans.statistics import origin_of
from skclust.kmeans.ward import cheapest_merges

_TRIALS = 8
_SPARE_SEEDS = 1 / 8
_MAX_CANDIDATES = 128
_TIED_GAIN = 1e-9  # Two isolated candidates near each other gain the same, up to rounding.
_NARROW_FEATURES = 24  # Up to here, distances need no matrix product.
_FLOAT32_WORK = 1e8  # Multiply-adds, from which halving their cost is worth a conversion.


def careful_seeds(sample: Sample, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Draw spare seeds, and drop those cheapest to merge: early ones may now be redundant."""
    seeds = greedy_seeds(sample, n_clusters + 1 + int(_SPARE_SEEDS * n_clusters), rng, _TRIALS)
    statistics = sum_nearest(origin_of(sample.blocks), seeds, Block(sample.X, sample.weights))
    kept = np.flatnonzero(statistics.weights)
    means, weights = statistics.means(seeds)[kept], statistics.weights[kept]
    while (n_spare := len(kept) - n_clusters) > 0:
        is_kept = np.ones(len(kept), bool)
        for merge in list(islice(cheapest_merges(means, weights, set()), (n_spare + 1) // 2)):
            merge.apply(means, weights)
            is_kept[merge.lighter] = False
        kept, means, weights = kept[is_kept], means[is_kept], weights[is_kept]
    return seeds[np.resize(kept, n_clusters)]  # Too few distinct rows are repeated.


def greedy_seeds(
    sample: Sample, n_seeds: int, rng: np.random.Generator, trials: int = 2
) -> np.ndarray:
    """Return up to ``n_seeds`` distinct rows, having drawn ``trials`` candidates for each."""
    unit = sample.weights.max()
    weights, borrowed = sample.weights / unit, (sample.weights - sample.own_weights) / unit
    X = _working_copy(sample.X, n_seeds * trials)
    most_wanted = (_MAX_CANDIDATES if X.dtype == np.float32 else _MAX_CANDIDATES // 2) // trials
    seeds = _draw(weights, 1, rng).tolist()
    closest = squared_distances(X, dense_rows(X, seeds))[:, 0].astype(np.float64)
    while len(seeds) < n_seeds and (potentials := weights * closest).any():
        # Early seeds change the distances most, so early rounds are short.
        picks = np.empty(min(n_seeds - len(seeds), len(seeds) + 2, most_wanted), np.intp)
        candidates = _draw(potentials, max(len(picks), 2) * trials, rng)
        # A sampled row also carries the weight of rows left out. Covering that is no real gain.
        gains = np.zeros(round_up(len(candidates), DOUBLE_LANES))
        gains[: len(candidates)] = -borrowed[candidates] * closest[candidates]
        distances = squared_distances(X, dense_rows(X, candidates))
        n_picked = _pick(distances, weights, candidates, closest, gains, picks)
        seeds += picks[:n_picked].tolist()
    return dense_rows(sample.X, seeds).astype(np.float64)


def _draw(masses: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    cumulative = masses.cumsum()
    return cumulative.searchsorted((1 - rng.random(count)) * cumulative[-1])


def _working_copy(X: Points, n_candidates: int) -> Points:
    """Return the rows in float64, or for a large matrix product in float32 and free of units."""
    if not isinstance(X, np.ndarray):  # Candidates are made dense, so drop the unused columns.
        return drop_unused_columns(X)[0].astype(np.float64, copy=False)
    if X.shape[1] <= _NARROW_FEATURES or X.size * n_candidates < _FLOAT32_WORK:
        return X.astype(np.float64, copy=False)
    centered = X - typical_row(X)
    extent = max(centered.max(), -centered.min()) or 1
    out = centered if centered.dtype == np.float32 else np.empty(X.shape, np.float32)
    return np.multiply(centered, 1e12 / np.float64(extent), out=out, casting="same_kind")


@kernel
def _pick(
    distances: np.ndarray,
    weights: np.ndarray,
    candidates: np.ndarray,
    closest: np.ndarray,
    gains: np.ndarray,
    picks: np.ndarray,
) -> int:
    """Fill ``picks`` with the best candidates in turn, and return how many were any use."""
    for row in range(len(distances)):
        _add_gains(distances, row, weights[row], closest[row], 0.0, gains)
    for n_picked in range(len(picks)):
        best, most = -1, -np.inf
        for candidate in range(len(candidates)):
            if closest[candidates[candidate]] > 0 and gains[candidate] > most:
                best, most = candidate, gains[candidate] + _TIED_GAIN * abs(gains[candidate])
        if best < 0:
            return n_picked
        picks[n_picked] = candidates[best]
        for row in range(len(distances)):
            distance = np.float64(distances[row, best])
            if distance < closest[row]:
                _add_gains(distances, row, weights[row], distance, closest[row], gains)
                closest[row] = distance
    return len(picks)


@subkernel
def _add_gains(
    distances: np.ndarray, row: int, weight: float, now: float, before: float, gains: np.ndarray
) -> None:
    """Update what each candidate would save on a row whose closest distance has changed."""
    n_candidates = distances.shape[1]
    for at in range(0, n_candidates, DOUBLE_LANES):
        some = simd.load_first(distances, (row, at), DOUBLE_LANES, n_candidates - at)
        offer = simd.convert(some, np.float64)
        change = (now - simd.minimum(offer, now)) - (before - simd.minimum(offer, before))
        simd.store(gains, at, simd.multiply_add(change, weight, simd.load(gains, at, DOUBLE_LANES)))
