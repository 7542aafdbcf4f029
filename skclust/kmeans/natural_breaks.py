"""The exact optimum on one feature: Fisher's natural breaks (JASA, 1958).

Clusters are runs of the sorted values. With a penalty for each run, one pass of dynamic
programming finds the best runs, and a search finds the penalty that gives k of them (Grønlund et
al., "Fast exact k-means, k-medians and Bregman divergence clustering in 1D", 2017). Our own part is
that costs are summed outwards from a pivot, so that offsets and outliers lose no precision.
"""

from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Blocks
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import check_memory
from skclust._core.tables import dense_rows

_THINNING = 32  # The penalty is first estimated on the means of groups of this many values.
_GUESSES = 4


class _Runs(NamedTuple):
    ends: np.ndarray  # From 0 to the number of values.
    inertia: float


def optimal_centers(blocks: Blocks, n_clusters: int) -> np.ndarray:
    """Return the ascending centres of least inertia. Too few distinct values are repeated."""
    check_memory(80 * blocks.n_rows, "The exact optimum on one feature", "Set max_samples.")
    values, weights = blocks.summarise(
        lambda block: _distinct(dense_rows(block.X, slice(None))[:, 0], block.weights),
        lambda a, b: _distinct(*map(np.concatenate, zip(a, b))),
    )
    if len(values) > n_clusters:
        ends = _search(values, weights, n_clusters)[0]
        values = _means(values, weights, ends[:-1])[0]
    return np.sort(np.resize(values, (n_clusters, 1)), axis=0)


def _distinct(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    if weights is None:
        values, totals = np.unique(values, return_counts=True)
        return values.astype(np.float64, copy=False), totals.astype(np.float64)
    values, positions = np.unique(values, return_inverse=True)
    totals = np.bincount(positions, weights)
    return values[totals > 0].astype(np.float64, copy=False), totals[totals > 0]


def _means(
    values: np.ndarray, weights: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each run's mean and weight."""
    offsets = values - values[starts].repeat(np.diff(starts, append=len(values)))
    totals = np.add.reduceat(weights, starts)
    return values[starts] + np.add.reduceat(offsets * weights, starts) / totals, totals


def _search(values: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Return the ends of the best ``count`` runs, and a penalty at which they are best."""
    n_values = len(values)
    table, parents = np.empty((4, n_values + 1)), np.empty(n_values + 1, np.intp)
    spread = (weights * (values - _means(values, weights, np.array([0]))[0]) ** 2).sum()
    few, many = _Runs(np.array([0, n_values]), spread), _Runs(np.arange(n_values + 1), 0.0)
    penalty, n_guesses = few.inertia / count**3, _GUESSES
    if n_values > 8 * _THINNING * count:
        penalty = _search(*_means(values, weights, np.arange(0, n_values, _THINNING)), count)[1]
    while len(few.ends) <= count:
        if n_guesses <= 0:  # Take the penalty at which the two solutions cost the same.
            penalty = (few.inertia - many.inertia) / (len(many.ends) - len(few.ends))
        n_runs, inertia = _best_runs(values, weights, penalty, table, parents)
        runs = _Runs(parents[-n_runs - 1 :].copy(), inertia)
        if len(few.ends) < len(runs.ends) < len(many.ends):
            few, many = (runs, many) if n_runs <= count else (few, runs)
        elif n_guesses <= 0:
            return _splice(few.ends, many.ends, count), penalty
        if n_runs != count:  # On smooth data, the inertia falls with the square of the count.
            penalty, n_guesses = penalty * (n_runs / count) ** 3, n_guesses - 1
    return few.ends, penalty


def _splice(few: np.ndarray, many: np.ndarray, count: int) -> np.ndarray:
    """Join two solutions that tie, at a run of ``many`` that lies within one of ``few``."""
    shift = count + 1 - len(few)
    at = int(np.argmax(many[shift + 1 : count + 1] <= few[1:]))
    return np.concatenate([many[: at + shift + 1], few[at + 1 :]])


@kernel
def _best_runs(
    values: np.ndarray, weights: np.ndarray, penalty: float, table: np.ndarray, parents: np.ndarray
) -> tuple[int, float]:
    """Leave the best runs' ends at the back of ``parents``; return their count and inertia.

    ``least[end]`` is the least cost of the values before ``end``, and ``parents[end]`` is where its
    last run starts. They are known up to the pivot, and are found for a block beyond it at a time.
    """
    n_values, least, pivot = len(values), table[3], 0
    least[0], parents[0] = 0.0, 0
    while pivot < n_values:
        stop = min(pivot + 1 + (pivot - parents[pivot]) * 3 // 4, n_values)
        _fill_block(values, weights, penalty, pivot, stop, table, parents)
        # The block is right unless a run that starts inside it is better at its end.
        limit = stop
        while True:
            _accumulate(values, weights, stop, pivot, table)
            best, lowest = stop, least[stop] - penalty
            for start in range(pivot + 1, stop):
                if least[start] + table[2, start] < lowest:
                    best, lowest = start, least[start] + table[2, start]
            if best == stop:
                break
            stop, limit = min(best, limit), (pivot + min(best, limit) + 1) // 2
        pivot = stop
    end, n_runs, inertia = n_values, 0, 0.0
    while end > 0:
        start, parents[n_values - n_runs] = parents[end], end
        _accumulate(values, weights, start, end, table)
        end, n_runs, inertia = start, n_runs + 1, inertia + table[2, end]
    parents[n_values - n_runs] = 0
    return n_runs, inertia


@subkernel
def _fill_block(
    values: np.ndarray,
    weights: np.ndarray,
    penalty: float,
    pivot: int,
    stop: int,
    table: np.ndarray,
    parents: np.ndarray,
) -> None:
    """Find the best runs that start by the pivot, bisecting: a later end has no earlier start."""
    _accumulate(values, weights, pivot, parents[pivot], table)
    _accumulate(values, weights, pivot, stop, table)
    totals, means, costs, least = table[0], table[1], table[2], table[3]
    stride, gap = 1, values[pivot] - values[max(pivot - 1, 0)]
    while 2 * stride <= stop - pivot:
        stride *= 2
    while stride:
        for end in range(pivot + stride, stop + 1, 2 * stride):
            best, lowest = parents[end - stride], np.inf
            last = parents[end + stride] if end + stride <= stop else pivot
            for start in range(np.uintp(best), np.uintp(last + 1)):
                joint = totals[start] / (totals[start] + totals[end]) * totals[end]
                cost = least[start] + costs[start] + joint * (means[start] + gap + means[end]) ** 2
                if cost < lowest:
                    best, lowest = np.intp(start), cost
            least[end], parents[end] = lowest + costs[end] + penalty, best
        stride //= 2


@subkernel
def _accumulate(
    values: np.ndarray, weights: np.ndarray, pivot: int, stop: int, table: np.ndarray
) -> None:
    """Write the weight, the mean's distance and the inertia of each run from a pivot on."""
    step = 1 if stop > pivot else -1
    origin = values[pivot if step == 1 else pivot - 1]
    total = mean = inertia = table[0, pivot] = table[1, pivot] = table[2, pivot] = 0.0
    for end in range(pivot + step, stop + step, step):
        weight, gap = weights[min(end, end - step)], values[min(end, end - step)] - origin - mean
        fraction = weight / (total + weight)
        inertia += total * fraction * gap**2
        total, mean = total + weight, mean + fraction * gap
        table[0, end], table[1, end], table[2, end] = total, abs(mean), inertia
