"""Weighted samples that stand for the data.

Rows are drawn by priority sampling (Duffield, Lund and Thorup, JACM 2007), in which each sample
holds the smaller ones. A coreset draws them by sensitivity (Bachem, Lucic and Krause, "Practical
coreset constructions for machine learning", 2017).
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from skclust._core.blocks import Block, Blocks
from skclust._core.compilation import kernel
from skclust._core.tables import stack_rows, values_per_row
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust.kmeans.assign import assign_once, assigned_distances, nearest_centers
from skclust.kmeans.assign.exact import row_measurer
from skclust.kmeans.seeding.ranking import Ranking, rank_rows
from skclust.kmeans.statistics import kernel_weights, weight_of

# How much each row of a block should count, for each unit of its weight.
Importance = Callable[[Block], np.ndarray]

_N_CHANCES = 1 << 32  # A row's chance is a quasi-random integer from 1 to this.
_GOLDEN_STEP = 2_654_435_769  # Its multiples spread evenly over the chances, with no short period.
_LARGEST = np.finfo(float).max


class Sample(NamedTuple):
    """Rows with weights that stand for the whole data."""

    X: Points
    weights: np.ndarray
    own_weights: np.ndarray  # Before they were raised to stand for the rows left out.

    @property
    def blocks(self) -> Blocks:
        return Blocks(Block(self.X, self.weights))


class Sampler:
    """Draws samples of the rows that have weight.

    From data in memory, ``ranked`` samples have distinct rows and ignore the rows' order. Each
    block of a stream gives its part of a sample, in proportion to its length.
    """

    def __init__(self, blocks: Blocks, ranked: bool = True) -> None:
        self.blocks = blocks
        self.ranking = rank_rows(blocks.whole) if ranked and blocks.whole else None
        self.n_rows = len(self.ranking.rows) if self.ranking else blocks.n_rows

    def draw(
        self, size: int, rng: np.random.Generator, importance: Importance | None = None
    ) -> Sample:
        """Return ``size`` rows, or all of them if they are ranked and at most twice as many."""
        if self.ranking and self.blocks.whole and self.n_rows <= 2 * size:
            rows, weights = self.ranking
            return Sample(take_rows(self.blocks.whole.X, rows), weights, weights)
        return self.draw_nested([size], rng, importance)[0]

    def draw_nested(
        self, sizes: Sequence[int], rng: np.random.Generator, importance: Importance | None = None
    ) -> list[Sample]:
        """Return a sample of each size, in one pass. The sizes must fall."""
        ranking, n_rows, shift = self.ranking, self.blocks.n_rows, int(rng.integers(_N_CHANCES))

        def draw_from(block: Block) -> list[Sample]:
            quotas = [-(-size * block.X.shape[0] // n_rows) for size in sizes]
            order = ranking or Ranking(np.empty(0, np.intp), kernel_weights(block))
            factors = importance(block) if importance else np.empty(0)
            block_shift = shift + block.start * _GOLDEN_STEP % _N_CHANCES
            return _draw(block, order, factors, quotas, block_shift)

        return self.blocks.summarise(draw_from, _join)


def sensitivity(sample: Sample, centers: np.ndarray) -> Importance:
    """Favour rows far from a rough solution, and the rows of its small clusters."""
    labels = nearest_centers(sample.X, centers)
    errors = assigned_distances(sample.X, centers, labels)
    mean_error = np.average(errors, weights=sample.weights) or 1.0
    sizes = np.bincount(labels, sample.weights, len(centers))
    with np.errstate(all="ignore"):  # A row of infinite importance is kept.
        rarities = np.fmax(1, sizes.mean() / sizes)

    def importance(block: Block) -> np.ndarray:
        values = np.empty(block.X.shape[0])
        measure = row_measurer(block.X, centers, out=values)

        def weigh(labels: np.ndarray, start: int, stop: int) -> None:
            measure(labels, start, stop)
            values[start:stop] /= mean_error
            values[start:stop] += rarities.take(labels[start:stop])

        with np.errstate(all="ignore"):
            if len(centers) > 1:
                assign_once(block.X, centers, weigh)
            else:
                cost, labels = 5 + values_per_row(block.X) / 3, np.zeros(len(values), np.int32)
                map_chunks(partial(weigh, labels), len(values), cost, calls_blas=False)
        return values

    return importance


def take_rows(X: Points, rows: np.ndarray) -> Points:
    """Return ``X[rows]``, copied in the pool."""
    if not isinstance(X, np.ndarray):
        return X[rows]
    out = np.empty((len(rows), X.shape[1]), X.dtype)

    def copy(start: int, stop: int) -> None:
        X.take(rows[start:stop], 0, out[start:stop], "clip")  # Checking would buffer the output.

    map_chunks(copy, len(rows), 10 + X.shape[1], calls_blas=False)
    return out


def _draw(
    block: Block, ranking: Ranking, factors: np.ndarray, sizes: list[int], shift: int
) -> list[Sample]:
    rows, weights = ranking
    priorities = np.empty(len(rows) or block.X.shape[0])
    prioritise = partial(_prioritise, rows, weights, factors, shift, priorities)
    map_chunks(prioritise, len(priorities), 3, calls_blas=False)
    # Estimate from a subsample a threshold that slightly more than enough rows pass.
    stride = math.isqrt(sizes[0])
    estimate = _threshold(priorities[::stride], stride + 4 * math.isqrt(stride))
    kept = np.flatnonzero(priorities > estimate)
    if len(kept) <= sizes[0]:
        kept = np.flatnonzero(priorities)
    samples, priorities = [], priorities[kept]
    for size in sizes:
        threshold = _threshold(priorities, size)
        passed = np.flatnonzero(priorities > threshold)
        kept, priorities = kept[passed], priorities[passed]
        own_weights = weights[kept] if len(weights) else np.ones(len(kept))
        # Dividing a weight by its row's probability of passing keeps sums unbiased.
        boosts = np.maximum(1, threshold / priorities * _N_CHANCES / _chance(kept, shift))
        X = take_rows(block.X, rows[kept] if len(rows) else kept)
        samples.append(Sample(X, own_weights * boosts, own_weights))
    return samples


def _threshold(values: np.ndarray, count: int) -> float:
    """Return the value that ``count`` others exceed, or zero if there are no more than that."""
    return np.partition(values, -count - 1)[-count - 1] if count < len(values) else 0.0


def _join(earlier: list[Sample], later: list[Sample]) -> list[Sample]:
    return [Sample(*map(stack_rows, zip(*pair))) for pair in zip(earlier, later)]


@register_jitable
def _chance(position: Any, shift: int) -> Any:
    return 1 + (position * _GOLDEN_STEP + shift & _N_CHANCES - 1)


@kernel
def _prioritise(
    rows: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
    shift: int,
    priorities: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Divide each row's importance by a uniform number. Empty arrays mean all rows, or 1."""
    for at in range(start, stop):
        factor = factors[rows[at] if len(rows) else at] if len(factors) else 1.0
        weight, chance = weight_of(weights, at), _chance(at, shift)
        priorities[at] = min(weight * factor, _LARGEST) / chance if weight > 0 else 0.0
