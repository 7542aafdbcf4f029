"""Weighted samples that stand for the data.

Rows are drawn by priority sampling (Duffield, Lund and Thorup, JACM 2007), in which each sample
holds the smaller ones.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.blocks import Block, Blocks
from skclust._core.compilation import kernel
from skclust._core.memory import scratch
from skclust._core.tables import stack_rows, take_rows
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust.kmeans.seeding.ranking import Ranking, rank_rows
from skclust.kmeans.statistics import kernel_weights, weight_of

# How much each row of a block should count for each unit of its weight, and the block's inertia.
Importance = Callable[[Block], tuple[np.ndarray, float]]

_N_CHANCES = 1 << 32  # A row's chance is a quasi-random integer from 1 to this.
_GOLDEN_STEP = 2_654_435_769  # Its multiples spread evenly over the chances, with no short period.
_ROWS_AHEAD = 32
_LARGEST = np.finfo(float).max


class Sample(NamedTuple):
    """Some rows of a table, with weights that stand for the whole data."""

    source: Points
    rows: np.ndarray
    weights: np.ndarray
    own_weights: np.ndarray  # Before they were raised to stand for the rows left out.
    inertia: float = 0.0  # Of the whole data, as the importance measured it.

    def block(self) -> Block:
        """Return a copy of the rows."""
        return Block(take_rows(self.source, self.rows), self.weights)

    def detached(self) -> "Sample":
        """Return the same sample, holding no other rows."""
        return self._replace(source=self.block().X, rows=np.arange(len(self.rows)))


class Sampler:
    """Draws samples of the rows that have weight.

    From data in memory, ``ranked`` samples have distinct rows and ignore the rows' order. Each
    block of a stream gives its part of a sample, in proportion to its length.
    """

    def __init__(self, blocks: Blocks, ranked: bool = True) -> None:
        self.blocks = blocks
        self.ranking = rank_rows(blocks.whole) if ranked and blocks.whole else None
        self.n_rows = len(self.ranking.rows) if self.ranking else blocks.n_rows

    def draw(self, size: int, rng: np.random.Generator) -> Block:
        """Return a copy of the rows of ``select``."""
        return self.select(size, rng).block()

    def select(self, size: int, rng: np.random.Generator) -> Sample:
        """Return ``size`` rows, or all of them if they are ranked and at most twice as many."""
        if self.ranking and self.blocks.whole and self.n_rows <= 2 * size:
            rows, weights = self.ranking
            return Sample(self.blocks.whole.X, rows, weights, weights)
        return self.select_nested([size], rng)[0]

    def select_nested(
        self, sizes: Sequence[int], rng: np.random.Generator, importance: Importance | None = None
    ) -> list[Sample]:
        """Return a sample of each size, in one pass. The sizes must fall."""
        ranking, n_rows, shift = self.ranking, self.blocks.n_rows, int(rng.integers(_N_CHANCES))
        is_streamed = self.blocks.whole is None

        def select_from(block: Block) -> list[Sample]:
            quotas = [-(-size * block.X.shape[0] // n_rows) for size in sizes]
            order = ranking or Ranking(np.empty(0, np.intp), kernel_weights(block))
            factors, inertia = importance(block) if importance else (np.empty(0), 0.0)
            block_shift = shift + block.start * _GOLDEN_STEP % _N_CHANCES
            selections = _select(block.X.shape[0], order, factors, quotas, block_shift)
            samples = [Sample(block.X, *selection, inertia) for selection in selections]
            return [sample.detached() for sample in samples] if is_streamed else samples

        return self.blocks.summarise(select_from, lambda a, b: list(map(_join, a, b)))


def centers_at(X: Points, rows: np.ndarray) -> np.ndarray:
    """Return some rows, dense and in float64."""
    if isinstance(X, np.ndarray):
        return X[rows].astype(np.float64, copy=False)
    centers = np.zeros((len(rows), X.shape[1]))
    for center, row in zip(centers, rows):  # SciPy's indexing takes as long as fifty of these.
        entries = slice(X.indptr[row], X.indptr[row + 1])
        center[X.indices[entries]] = X.data[entries]
    return centers


def _select(
    n_rows: int, ranking: Ranking, factors: np.ndarray, sizes: list[int], shift: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the rows, weights and own weights of a sample of each size."""
    n_rows = len(ranking.rows) or n_rows

    def above(bar: float, stride: int, start: int, stop: int) -> np.ndarray:
        table = scratch("priorities", (1 + (stop - start) // stride, 4), float)
        count = _prioritise(*ranking, factors, shift, bar, start, stop, stride, table)
        return table[:count].copy()

    def all_above(bar: float) -> np.ndarray:
        return np.concatenate(map_chunks(partial(above, bar, 1), n_rows, 4, calls_blas=False))

    # Estimate from a subsample a threshold that slightly more than enough rows pass.
    stride = math.isqrt(sizes[0])
    estimate = _threshold(above(0.0, stride, 0, n_rows)[:, 0], stride + 4 * math.isqrt(stride))
    table = all_above(estimate)
    if len(table) <= sizes[0] and estimate:
        table = all_above(0.0)
    for size in sizes:
        threshold = _threshold(table[:, 0], size)
        table = table.compress(table[:, 0] > threshold, axis=0)
        _, stakes, rows, own_weights = table.T
        # Dividing a weight by its row's probability of passing keeps sums unbiased.
        boosts = np.maximum(1, threshold / stakes * _N_CHANCES)
        yield rows.astype(np.intp), own_weights * boosts, own_weights


def _threshold(values: np.ndarray, count: int) -> float:
    """Return the value that ``count`` others exceed, or zero if there are no more than that."""
    return np.partition(values, -count - 1)[-count - 1] if count < len(values) else 0.0


def _join(a: Sample, b: Sample) -> Sample:
    """Join the detached samples of two blocks."""
    weights, own = np.r_[a.weights, b.weights], np.r_[a.own_weights, b.own_weights]
    source = stack_rows([a.source, b.source])
    return Sample(source, np.arange(len(weights)), weights, own, a.inertia + b.inertia)


@kernel
def _prioritise(
    rows: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
    shift: int,
    bar: float,
    start: int,
    stop: int,
    stride: int,
    table: np.ndarray,
) -> int:
    """List the priority, stake, number and weight of each row whose priority is above a bar.

    A stake is a weight times a factor, and a priority is that over a uniform number. Empty arrays
    mean all rows, or 1. Return the length of the list.
    """
    count = 0
    for at in range(start, stop, stride):
        row, weight = simd.element(rows, at) if len(rows) else at, weight_of(weights, np.uintp(at))
        if len(rows) and len(factors):
            simd.prefetch(factors, simd.element(rows, min(at + _ROWS_AHEAD, stop - 1)))
        stake = min(weight * (simd.element(factors, row) if len(factors) else 1.0), _LARGEST)
        priority = stake / (1 + (at * _GOLDEN_STEP + shift & _N_CHANCES - 1))
        table[count, 0], table[count, 1] = priority, stake
        table[count, 2], table[count, 3] = row, weight
        count += (weight > 0) & (priority > bar)
    return count
