"""Sufficient statistics: each cluster's weight and sum, which give its mean and can be merged."""

from functools import partial
from typing import NamedTuple

import numpy as np

from skclust._core import tuning
from skclust._core import vectors as simd
from skclust._core.blocks import Block, Blocks
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import aligned_zeros
from skclust._core.rows import Rows, add_row, kernel_rows, prefetch_row
from skclust._core.tables import spread_sample, values_per_row
from skclust._core.threads import reduce_chunks
from skclust._core.vectors import LANES

_NO_WEIGHTS = np.empty(0)
# Subtracting a row leaves rounding error in proportion to it. A cluster that has lost this many
# times what it holds is summed afresh.
_MAX_TURNOVER = 1e4
_BATCH = 512


class Statistics(NamedTuple):
    """Weighted sums of rows. They are measured from an origin, to keep their precision."""

    origin: np.ndarray
    sums: np.ndarray  # For each cluster, of ``x - origin``.
    weights: np.ndarray
    squares: float  # Over all rows, of ``|x - origin|^2``.

    def merge(self, other: "Statistics") -> "Statistics":
        sums, weights = self.sums + other.sums, self.weights + other.weights
        return Statistics(self.origin, sums, weights, self.squares + other.squares)

    def means(self, fallback: np.ndarray) -> np.ndarray:
        """Return each cluster's mean, and its row of ``fallback`` if it has no weight."""
        means = np.empty(self.sums.shape)
        divide(self.origin, self.sums, self.weights, fallback, means)
        return means

    def inertia(self) -> float:
        """Return the rows' summed squared distance to their means, to the digits of ``squares``."""
        return self.squares - (self.sums * (self.means(self.sums) - self.origin)).sum()

    def variance(self) -> float:
        """Return the mean variance of the features, or zero where rounding hides it."""
        weight = self.weights.sum()
        mean, mean_square = self.sums.sum(axis=0) / weight, self.squares / weight
        variance = mean_square - mean @ mean
        return variance / len(mean) if variance > 1e-12 * mean_square else 0.0


def sum_clusters(
    block: Block, labels: np.ndarray, origin: np.ndarray, n_clusters: int
) -> Statistics:
    """Return the statistics of a block's labelled rows."""
    return RunningStatistics(block, origin, n_clusters).update(labels)


class _Sums(NamedTuple):
    rows: np.ndarray
    moments: np.ndarray  # Each cluster's weight and squares, then those of rows that left it.
    n_moved: int = 0

    def add(self, other: "_Sums") -> "_Sums":
        self.rows[:] += other.rows
        self.moments[:] += other.moments
        return self._replace(n_moved=self.n_moved + other.n_moved)


class RunningStatistics:
    """A block's statistics, kept up to date from only the rows that change cluster."""

    _moving_fraction: float  # A guess at the next update, which decides how it is cut into chunks.

    def __init__(self, block: Block, origin: np.ndarray, n_clusters: int) -> None:
        self._block, self._origin, self._n_clusters = block, origin, n_clusters
        self._forget()

    def update(self, labels: np.ndarray) -> Statistics:
        """Return the statistics for these labels. The next update overwrites them."""
        if not tuning.sum_moved_rows_only():
            self._forget()
        cost = 0.2 + self._moving_fraction * (10 + values_per_row(self._block.X) / 4)
        min_rows = tuning.rows_per_chunk(self._sums.rows.size, cost)
        sums, moments, n_moved = reduce_chunks(
            partial(self._move, labels), _Sums.add, len(labels), cost, min_rows, calls_blas=False
        )
        self._moving_fraction = min(0.5, n_moved / len(labels))  # After the first, far fewer move.
        if (squares := total_squares(moments)) is None:
            self._forget()
            return self.update(labels)
        return Statistics(self._origin, sums, moments[:, 0].copy(), squares)

    def _zeros(self) -> _Sums:
        rows = aligned_zeros((self._n_clusters, len(self._origin)), float)
        return _Sums(rows, np.zeros((self._n_clusters, 4)))

    def _forget(self) -> None:
        self._sums, self._moving_fraction = self._zeros(), 1.0
        self._old_labels = np.zeros(self._block.X.shape[0], np.int32)  # Plus one; 0 is no label.

    def _move(self, labels: np.ndarray, start: int, stop: int) -> _Sums:
        """Move a chunk's rows. The first chunk works in the running sums, and the rest join it."""
        rows, moments, _ = self._zeros() if start else self._sums
        data = kernel_rows(self._block.X), kernel_weights(self._block), self._origin
        n_moved = move_rows(*data, labels, start, stop, self._old_labels, rows, moments)
        return _Sums(rows, moments, n_moved)


def origin_of(blocks: Blocks) -> np.ndarray:
    """Return zero for ordinary features, and the value nearest zero for those with an offset.

    A feature has an offset if its typical value exceeds a thousand times its spread.
    No row is then farther from the origin than twice its own length. A mean or median would let
    far rows, even without weight, wipe out the digits of near ones.
    """
    origin, features = np.zeros(blocks.n_features), blocks.peek(_offset_features)
    if len(features):
        origin[features] = blocks.summarise(
            lambda block: _nearest_zero(_weighted_rows(block)[:, features]),
            lambda a, b: _nearest_zero(np.array([a, b])),
        )
    return origin


def _offset_features(block: Block) -> np.ndarray:
    if not isinstance(block.X, np.ndarray):  # Sparse rows are summed as they are.
        return np.empty(0, np.intp)
    sample = np.sort(spread_sample(block.X), axis=0)
    low, high = sample[len(sample) // 4], sample[-1 - len(sample) // 4]
    return ((high - low) * 1000 < np.abs(high)).nonzero()[0]


def _weighted_rows(block: Block) -> np.ndarray:
    return block.X if block.weights is None or block.weights.all() else block.X[block.weights > 0]


def _nearest_zero(rows: np.ndarray) -> np.ndarray:
    if len(rows) == 0:
        return np.full(rows.shape[1], np.inf)
    return rows[np.abs(rows).argmin(axis=0), np.arange(rows.shape[1])]


def kernel_weights(block: Block) -> np.ndarray:
    """Return the weights as ``weight_of`` takes them."""
    return _NO_WEIGHTS if block.weights is None else block.weights


@subkernel
def weight_of(weights: np.ndarray, row: int) -> float:
    """Return a row's weight, which is 1 if there are no weights."""
    return weights[row] if len(weights) else 1.0


@kernel
def move_rows(
    X: Rows,
    weights: np.ndarray,
    origin: np.ndarray,
    labels: np.ndarray,
    start: int,
    stop: int,
    old_labels: np.ndarray,
    sums: np.ndarray,
    moments: np.ndarray,
) -> int:
    """Move the rows whose labels have changed between the sums, and count them."""
    ahead = 2 + 256 // (8 + len(origin))  # Rows to prefetch; moved rows are far apart.
    moved, n_moved, at = simd.local_array(_BATCH, np.int32), 0, start
    while at < stop:
        count = 0
        while at < stop and count <= _BATCH - LANES:
            left = stop - at
            before = simd.load_first(old_labels, at, LANES, left) - 1
            changed = simd.load_first(labels, at, LANES, left) != before
            changed &= simd.lane_numbers(LANES) < left
            simd.store(moved, count, simd.true_lanes(changed) + (at - start))
            count += simd.count_true(changed)
            at += LANES
        for position in range(count + ahead):
            if position < count:
                prefetch_row(X, start + simd.element(moved, position))
            if position < ahead:
                continue
            row = np.uintp(start + simd.element(moved, position - ahead))
            weight, new, old = weight_of(weights, row), np.uint32(labels[row]), old_labels[row] - 1
            square = weight * add_row(X, row, origin, weight, sums, new)
            moments[new, 0] += weight
            moments[new, 1] += square
            if old >= 0:
                add_row(X, row, origin, -weight, sums, np.uint32(old))
                moments[old, 0] -= weight
                moments[old, 1] -= square
                moments[old, 2] += weight
                moments[old, 3] += square
            old_labels[row] = new + 1
        n_moved += count
    return n_moved


@kernel
def total_squares(moments: np.ndarray) -> float | None:
    """Return the clusters' summed squares, or None if they must be summed afresh."""
    total = 0.0
    for at in range(len(moments)):
        for kind in range(2):
            if moments[at, 2 + kind] > _MAX_TURNOVER * moments[at, kind]:
                return None
        total += moments[at, 1]
    return total


@kernel
def divide(
    origin: np.ndarray, sums: np.ndarray, weights: np.ndarray, fallback: np.ndarray, out: np.ndarray
) -> None:
    """Write the result of ``Statistics.means``."""
    for cluster, weight in enumerate(weights):
        for feature in range(len(origin)):
            mean = origin[feature] + sums[cluster, feature] / weight
            out[cluster, feature] = mean if weight > 0 else fallback[cluster, feature]
