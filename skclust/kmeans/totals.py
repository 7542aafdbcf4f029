"""Each cluster's weight and sum, kept up to date from the rows that change cluster."""

from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block
from skclust._core.compilation import kernel, subkernel
from skclust._core.rows import Rows, add_row, kernel_rows, prefetch_row
from skclust._core.tables import values_per_row
from skclust._core.threads import map_chunks
from skclust._core.vectors import (
    LANES,
    count_true,
    element,
    load_first,
    local_array,
    store,
    true_lanes,
)

NO_WEIGHTS = np.empty(0)
# Subtraction leaves rounding in proportion to what has left; past this, count afresh.
_MAX_TURNOVER = 1e4
_BATCH = 512
ROWS_PER_SUM = 8  # A chunk must add more rows than this for each sum that it hands back.


class Totals(NamedTuple):
    """Weighted sums over each cluster's rows, measured from an origin."""

    sums: np.ndarray
    moments: np.ndarray  # Columns: the weight, and the squared length.

    @property
    def weights(self) -> np.ndarray:
        return self.moments[:, 0]

    def merge(self, other: "Totals") -> "Totals":
        return Totals(self.sums + other.sums, self.moments + other.moments)

    def means(self, origin: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        """Return each cluster's mean, and its row of ``fallback`` if it has no weight."""
        means = np.empty(self.sums.shape)
        _divide(self.sums, self.moments, origin, fallback, means)
        return means

    def variance(self) -> float:
        """Return the mean variance of the features, or zero where rounding hides it."""
        weight, squares = self.moments.sum(axis=0)
        mean = self.sums.sum(axis=0) / weight
        variance = squares / weight - mean @ mean
        return variance / len(mean) if variance > 1e-12 * squares / weight else 0.0


def no_totals(n_clusters: int, n_features: int) -> Totals:
    """Return the totals of empty clusters."""
    return Totals(np.zeros((n_clusters, n_features)), np.zeros((n_clusters, 2)))


def kernel_weights(block: Block) -> np.ndarray:
    """Return the weights as ``weight_of`` takes them."""
    return NO_WEIGHTS if block.weights is None else block.weights


class Tally:
    """The totals of one block's clusters."""

    def __init__(self, block: Block, origin: np.ndarray, n_clusters: int) -> None:
        self._block, self._origin, self._n_clusters = block, origin, n_clusters
        self._forget()

    def update(self, labels: np.ndarray) -> Totals:
        """Return the totals for these labels. The next update overwrites them."""
        self._move_changed_rows(labels)
        if (self._departed > _MAX_TURNOVER * self._totals.moments).any():
            self._forget()
            self._move_changed_rows(labels)
        return self._totals

    def _forget(self) -> None:
        self._totals = no_totals(self._n_clusters, len(self._origin))
        self._departed = np.zeros((self._n_clusters, 2))
        self._counted = np.full(self._block.X.shape[0], -1, np.int32)
        self._moving_share = 1.0

    def _move_changed_rows(self, labels: np.ndarray) -> None:
        X, origin, totals = self._block.X, self._origin, self._totals
        rows, weights = kernel_rows(X), kernel_weights(self._block)

        def move(start: int, stop: int) -> tuple[int, Totals, np.ndarray]:
            own = no_totals(*totals.sums.shape) if start else totals
            departed = np.zeros_like(self._departed) if start else self._departed
            state = self._counted, *own, departed
            return _move_rows(rows, weights, origin, labels, start, stop, *state), own, departed

        moved_values = self._moving_share * values_per_row(X)
        cost = 0.2 + self._moving_share * 6 + moved_values / 2
        min_rows = int(ROWS_PER_SUM * totals.sums.size / moved_values) + 1
        (n_moved, _, _), *others = map_chunks(move, len(labels), cost, min_rows)
        for more_moved, more, departed in others:
            n_moved += more_moved
            totals.sums[:] += more.sums
            totals.moments[:] += more.moments
            self._departed += departed
        self._moving_share = (n_moved + 1) / len(labels) / 2  # It tends to fall.


@subkernel
def weight_of(weights: np.ndarray, row: int) -> float:
    """Return a row's weight, which is 1 if there are no weights."""
    return weights[row] if len(weights) else 1.0


@kernel
def _move_rows(
    X: Rows,
    weights: np.ndarray,
    origin: np.ndarray,
    labels: np.ndarray,
    start: int,
    stop: int,
    counted: np.ndarray,
    sums: np.ndarray,
    moments: np.ndarray,
    departed: np.ndarray,
) -> int:
    ahead = 2 + 256 // (8 + len(origin))  # Rows to prefetch; moved rows are far apart.
    moved, n_moved, at = local_array(_BATCH, np.int32), 0, start
    while at < stop:
        count = 0
        while at < stop and count <= _BATCH - LANES:
            left = stop - at
            changed = load_first(labels, at, LANES, left) != load_first(counted, at, LANES, left)
            store(moved, count, true_lanes(changed) + (at - start))
            count += count_true(changed)
            at += LANES
        for position in range(count + ahead):
            if position < count:
                prefetch_row(X, start + element(moved, position))
            if position < ahead:
                continue
            row = np.uintp(start + element(moved, position - ahead))
            weight, new, old = weight_of(weights, row), np.uint32(labels[row]), counted[row]
            square = weight * add_row(X, row, origin, weight, sums, new)
            moments[new, 0] += weight
            moments[new, 1] += square
            if old >= 0:
                add_row(X, row, origin, -weight, sums, np.uint32(old))
                moments[old, 0] -= weight
                moments[old, 1] -= square
                departed[old, 0] += weight
                departed[old, 1] += square
            counted[row] = new
        n_moved += count
    return n_moved


@kernel
def _divide(
    sums: np.ndarray,
    moments: np.ndarray,
    origin: np.ndarray,
    fallback: np.ndarray,
    means: np.ndarray,
) -> None:
    for cluster in range(len(sums)):
        weight = moments[cluster, 0]
        for feature in range(len(origin)):
            mean = origin[feature] + sums[cluster, feature] / weight
            means[cluster, feature] = mean if weight > 0 else fallback[cluster, feature]
