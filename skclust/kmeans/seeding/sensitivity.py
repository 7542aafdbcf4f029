"""Samples that miss no small, remote group.

A rough solution tells which rows matter most: those far from it, and those of its small clusters
(Bachem, Lucic and Krause, "Practical coreset constructions for machine learning", 2017). Our own
parts are to favour far rows by the fourth power of their distance, since in many features the
square hardly stands out from the noise, and to try again if the rough solution was poor.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from skclust._core.blocks import Block
from skclust._core.compilation import kernel
from skclust._core.threads import map_chunks
from skclust.kmeans.assign import assign_once
from skclust.kmeans.assign.exact import row_measurer
from skclust.kmeans.seeding.coreset import Sample, Sampler, centers_at
from skclust.kmeans.seeding.greedy import greedy_seeds
from skclust.kmeans.statistics import kernel_weights, weight_of

_MAX_PASSES = 4


def select_by_sensitivity(
    sampler: Sampler, pilot: Sample, n_rough: int, sizes: Sequence[int], rng: np.random.Generator
) -> list[Sample]:
    """Return nested samples of falling sizes, guided by ``n_rough`` seeds from a pilot sample."""
    for _ in range(_MAX_PASSES):
        seeds = greedy_seeds(pilot, n_rough, rng)
        centers = centers_at(pilot.source, seeds.rows)
        samples = sampler.select_nested(sizes, rng, partial(sensitivity, centers))
        pilot = samples[-1]
        # A group that the pilot missed fills the sample, and may have crowded out another.
        if pilot.inertia <= 2 * seeds.inertia:
            break
    return samples


def sensitivity(centers: np.ndarray, block: Block) -> tuple[np.ndarray, float]:
    """Return each row's importance and the block's inertia, given rough float64 centres.

    Half of the importance goes to the far rows, and half is shared equally by the clusters.
    """
    values, weights = np.empty(block.X.shape[0]), kernel_weights(block)
    measure = row_measurer(block.X, centers, weights, values)

    def tally(labels: np.ndarray, start: int, stop: int) -> tuple[float, float, float, np.ndarray]:
        inertia, sizes = measure(labels, start, stop)[0], np.zeros(len(centers))
        reach, moment = _tally(values, labels, weights, start, stop, sizes)
        return inertia, reach, moment, sizes

    labels, pieces = assign_once(block.X, centers, tally)
    inertias, reaches, moments, sizes = zip(*pieces)
    reach, sizes = max(reaches) or 1.0, _rounded(sum(sizes))
    moment = sum(part * (unit / reach) ** 2 for part, unit in zip(moments, reaches))
    with np.errstate(all="ignore"):  # A row of infinite importance is kept.
        shares = 1 / (sizes * np.count_nonzero(sizes))
    weigh = partial(_weigh, labels, shares, reach, float(_rounded(moment)) or 1.0, values)
    map_chunks(weigh, len(values), 2, calls_blas=False)
    return values, sum(inertias)


def _rounded(sums: Any) -> np.ndarray:
    """Drop the last digits of sums, which depend on the order of the rows."""
    fractions, exponents = np.frexp(sums)
    return np.ldexp(fractions.round(9), exponents)


@kernel
def _tally(
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    sizes: np.ndarray,
) -> tuple[float, float]:
    """Add up the clusters' weights. Return the largest value, and the weighted sum of squares.

    The squares are in units of that value, so that they cannot overflow.
    """
    reach = moment = 0.0
    for row in range(np.uintp(start), np.uintp(stop)):
        weight = weight_of(weights, row)
        if weight > 0:
            sizes[np.uint32(labels[row])] += weight
            if values[row] > reach:
                reach, moment = values[row], moment * (reach / values[row]) ** 2
            moment += weight * (values[row] / reach) ** 2 if reach else 0.0
    return reach, moment


@kernel
def _weigh(
    labels: np.ndarray,
    shares: np.ndarray,
    unit: float,
    moment: float,
    values: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for row in range(np.uintp(start), np.uintp(stop)):
        values[row] = (values[row] / unit) ** 2 / moment + shares[np.uint32(labels[row])]
