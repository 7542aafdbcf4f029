"""Greedy k-means++ (Arthur and Vassilvitskii, SODA 2007) on a weighted sample.

Of several candidates, drawn by squared distance, it takes the one that lowers the inertia most.
Our own parts are that the farthest row is always a candidate, so that no remote group depends on
luck, and that spare seeds are drawn and merged away.
"""

from typing import NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.rows import Rows, add_row, kernel_rows
from skclust._core.tables import values_per_row
from skclust._core.threads import stop_if_cancelled
from skclust._core.vectors import DOUBLE_LANES, round_up
from skclust.kmeans.seeding.candidates import TRIALS, candidate_table, measure_candidates
from skclust.kmeans.seeding.coreset import Sample
from skclust.kmeans.ward import merge_cheapest

# benchmarks/seeding.py shows what these two are worth.
_SPARE_SEEDS = 1 / 2  # For each cluster.
_SCOUTS = 4  # The last spare seeds, which look for small groups. See ``_gain``.
_BLOCK = 4 * DOUBLE_LANES  # Rows whose chances are added up together.
_TIE = 1e-6  # Position breaks ties, so that float32's rounding does not decide them.
_VALUES_PER_CALL = 1 << 27  # Ctrl-C is heard between calls of the kernel.


class Seeds(NamedTuple):
    """Distinct rows of a sample, and how they divide it."""

    rows: np.ndarray  # Their numbers in the sample's source.
    labels: np.ndarray  # Each sampled row's nearest seed.
    inertia: float


def careful_seeds(sample: Sample, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Return the rows of ``n_clusters`` seeds. Too few distinct rows are repeated.

    Spare seeds are drawn, and those cheapest to merge dropped: early ones may now be redundant.
    """
    n_spare = 1 + int(_SPARE_SEEDS * n_clusters)
    rows, labels, _ = greedy_seeds(sample, n_clusters + n_spare, rng, min(n_spare, _SCOUTS))
    if len(rows) <= n_clusters:
        return np.resize(rows, n_clusters)
    X, weights = sample.source, sample.weights / sample.weights.max()
    origin = X[rows[0]].astype(np.float64) if isinstance(X, np.ndarray) else np.zeros(X.shape[1])
    means, sizes = np.zeros((len(rows), len(origin))), np.bincount(labels, weights)
    _add_means(kernel_rows(X), sample.rows, weights, labels, sizes, origin, means)
    return rows[merge_cheapest(means, sizes, n_clusters)[0]]


def greedy_seeds(
    sample: Sample, n_seeds: int, rng: np.random.Generator, n_scouts: int = 0
) -> Seeds:
    """Choose up to ``n_seeds`` seeds. The last ``n_scouts`` look for groups that have none."""
    X, n_rows, unit = sample.source, len(sample.rows), sample.weights.max()
    work = np.zeros((2 + TRIALS, round_up(n_rows, _BLOCK)))
    weights, closest = work[0, :n_rows], work[1, :n_rows]
    weights[:], closest[:] = sample.weights / unit, 1  # The first seed is drawn by weight alone.
    borrowed, chances = (sample.weights - sample.own_weights) / unit, rng.random((n_seeds, TRIALS))
    seeds, labels = np.empty(n_seeds, np.intp), np.zeros(work.shape[1], np.int32)
    arguments = kernel_rows(X), sample.rows, borrowed, chances, n_seeds - n_scouts
    state = candidate_table(X), work, np.empty(work.shape[1] // _BLOCK), labels, seeds
    step = 1 + int(_VALUES_PER_CALL / (n_rows * (values_per_row(X) + 100)))
    for first in range(0, n_seeds, step):
        stop_if_cancelled()
        count = _add_seeds(*arguments, first, min(first + step, n_seeds), *state)
        if count < first + step:
            break
    return Seeds(seeds[:count], labels[:n_rows], float((weights * closest).sum()) * unit)


@kernel
def _add_seeds(
    X: Rows,
    rows: np.ndarray,
    borrowed: np.ndarray,
    chances: np.ndarray,
    n_plain: int,
    first: int,
    stop: int,
    table: np.ndarray,
    work: np.ndarray,
    cumulative: np.ndarray,
    labels: np.ndarray,
    seeds: np.ndarray,
) -> int:
    """Fill ``seeds[first:stop]`` while some row is at no seed, and return how many there are."""
    weights, closest, distances = work[0], work[1], work[2:]
    candidates = simd.local_array(TRIALS, np.intp)
    for seed in range(first, stop):
        if not _draw(weights, closest, chances[seed], cumulative, candidates):
            return seed
        if seed:
            candidates[0] = _farthest(closest)
        else:
            closest[: len(rows)] = np.inf
        measure_candidates(X, rows, candidates, table, distances)
        best, most = 0, 0.0
        for trial in range(TRIALS if seed else 0):
            gain = _gain(weights, closest, distances[trial], seed >= n_plain)
            # A sampled row also carries the weight of rows left out. Covering that is no real gain.
            gain -= borrowed[candidates[trial]] * closest[candidates[trial]]
            if gain > most:
                best, most = trial, gain * (1 + _TIE)
        seeds[seed] = rows[candidates[best]]
        for at in range(0, len(closest), DOUBLE_LANES):
            before = simd.load(closest, at, DOUBLE_LANES)
            offer = simd.load(distances, (best, at), DOUBLE_LANES)
            is_nearer = offer < before * (1 - _TIE)
            simd.store(closest, at, simd.select(is_nearer, offer, before))
            old_labels = simd.load(labels, at, DOUBLE_LANES)
            simd.store(labels, at, simd.select(is_nearer, seed, old_labels))
    return stop


@subkernel
def _draw(
    weights: np.ndarray,
    closest: np.ndarray,
    chances: np.ndarray,
    cumulative: np.ndarray,
    candidates: np.ndarray,
) -> bool:
    """Draw candidates by weight times squared distance, and say if any row has both."""
    total = 0.0
    for block in range(len(cumulative)):
        at = block * _BLOCK
        total += simd.sum_lanes(simd.load(weights, at, _BLOCK) * simd.load(closest, at, _BLOCK))
        cumulative[block] = total
    for trial in range(TRIALS):
        target, block = (1 - chances[trial]) * total, 0
        for before in cumulative[:-1]:
            block += before < target
        reached, candidates[trial] = cumulative[block - 1] if block else 0.0, 0
        for at in range(block * _BLOCK, (block + 1) * _BLOCK):
            if weights[at] * closest[at] > 0:
                reached, candidates[trial] = reached + weights[at] * closest[at], at
                if reached >= target:
                    break
    return total > 0


@subkernel
def _farthest(closest: np.ndarray) -> int:
    reaches = simd.splat(0.0, _BLOCK)
    for at in range(0, len(closest), _BLOCK):
        reaches = simd.maximum(simd.load(closest, at, _BLOCK), reaches)
    least = simd.max_lanes(reaches) * (1 - _TIE)
    for at in range(0, len(closest), _BLOCK):
        far = simd.mask_bits(simd.load(closest, at, _BLOCK) >= least)
        if far:
            return at + simd.lowest_bit(far)
    return 0


@subkernel
def _gain(weights: np.ndarray, closest: np.ndarray, offers: np.ndarray, is_scout: bool) -> float:
    """Return the inertia that a seed at these squared distances would save.

    In many features any row saves a little on many others, by chance, and that would outweigh a
    small group. So a scout weighs each saving by the fraction of the row's cost that it is.
    """
    gain = simd.splat(0.0, _BLOCK)
    for at in range(0, len(closest), _BLOCK):
        before = simd.load(closest, at, _BLOCK)
        saving = simd.maximum(before - simd.load(offers, at, _BLOCK), 0)
        if is_scout:
            saving *= simd.maximum(saving / before, 0)  # The maximum turns 0 / 0 into 0.
        gain = simd.multiply_add(saving, simd.load(weights, at, _BLOCK), gain)
    return simd.sum_lanes(gain)


@kernel
def _add_means(
    X: Rows,
    rows: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    sizes: np.ndarray,
    origin: np.ndarray,
    means: np.ndarray,
) -> None:
    for at in range(len(rows)):
        label = np.uint32(labels[at])
        if weights[at]:
            add_row(X, np.uintp(rows[at]), origin, weights[at] / sizes[label], means, label)
