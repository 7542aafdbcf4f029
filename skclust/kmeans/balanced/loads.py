"""The rows to divide, as the transport takes them: distinct, and with integer weights."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block
from skclust._core.distinct import distinct_rows
from skclust._core.tables import take_rows
from skclust._core.validation import Points

_MOST_UNITS = 1 << 44  # A fraction of so many, as a float64, still names one integer.
_ROUNDING = 1e-13  # Values that differ by this fraction may be one value, computed in two ways.
_PAIRS = 256  # The sample size for estimating distances between rows.


class Shares(NamedTuple):
    """Every part of the rows that are split between clusters, sorted by row."""

    rows: np.ndarray
    clusters: np.ndarray
    weights: np.ndarray


def no_shares() -> Shares:
    """Return the shares of a division that splits no row."""
    return Shares(np.empty(0, np.intp), np.empty(0, np.int32), np.empty(0, np.int64))


class Load:
    """Rows with positive integer weights, or None for ones, and limits on a cluster's weight.

    The limits come as fractions of the total, and are widened as far as integers need.
    """

    def __init__(
        self, X: Points, weights: np.ndarray | None, fractions: tuple[float, float], n_clusters: int
    ) -> None:
        self.X, self.weights, self._n_clusters = X, weights, n_clusters
        self._total = total = X.shape[0] if weights is None else int(weights.sum())
        self.mean_weight = total / X.shape[0]
        low = math.ceil(fractions[0] * total * (1 - 1e-14))
        high = math.floor(fractions[1] * total * (1 + 1e-14))
        self.limits = min(low, total // n_clusters), max(high, -(-total // n_clusters))
        self._spread_rows: dict[int, np.ndarray] = {}

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows), np.int64) if self.weights is None else self.weights[rows]

    def sizes(self, labels: np.ndarray, shares: Shares) -> np.ndarray:
        """Return each cluster's weight."""
        sizes = np.bincount(labels, self.weights, self._n_clusters).astype(np.int64)
        if len(shares.rows):
            np.subtract.at(sizes, labels[shares.rows], shares.weights)
            np.add.at(sizes, shares.clusters, shares.weights)
        return sizes

    def spread_rows(self, count: int) -> np.ndarray:
        """Return up to ``count`` rows from all over the data."""
        if count not in self._spread_rows:
            self._spread_rows[count] = _spread(self.X.shape[0], min(count, self.X.shape[0]))
        return self._spread_rows[count]

    def sample(self, count: int) -> "Load":
        """Return the same problem on ``count`` draws, in proportion to the weights."""
        rows, weights = _spread(self._total, count), None
        if self.weights is not None:
            drawn = self.weights.cumsum().searchsorted(rows, "right")
            rows, weights = np.unique(drawn, return_counts=True)
        fractions = self.limits[0] / self._total, self.limits[1] / self._total
        return Load(take_rows(self.X, rows), weights, fractions, self._n_clusters)

    @property
    def near_distance(self) -> float:
        """A squared distance between rows that are near each other."""
        return self._distances[len(self._distances) // 50]

    @property
    def usual_distance(self) -> float:
        """A squared distance between rows that no far minority can raise."""
        return self._distances[len(self._distances) // 4]

    @cached_property
    def _distances(self) -> np.ndarray:
        """The squared distances within some pairs of unequal rows, ascending."""
        rows = self.spread_rows(_PAIRS)
        X = take_rows(self.X, rows).astype(np.float64, copy=False)
        offsets = X - X[np.argsort(np.arange(len(rows)) ** 2 * (5**0.5 / 2) % 1)[::-1]]
        offsets = offsets * (abs(offsets) > _ROUNDING * abs(X))
        squares = (offsets * offsets).sum(axis=1)
        return np.sort(squares[squares > 0]) if squares.any() else np.array([np.inf])


class Merged(NamedTuple):
    """The distinct rows that have weight, and the way back to all rows."""

    block: Block  # With the weights that move the centres.
    units: np.ndarray | None  # The integer weights that count towards the limits.
    members: np.ndarray  # The rows that have weight.
    member_units: np.ndarray | None
    inverse: np.ndarray  # For each member, its distinct row.


def merge_copies(block: Block, weights: np.ndarray | None, n_clusters: int) -> Merged:
    """Make one row of each set of copies. ``weights`` are those that count towards the limits."""
    X, pulls, members = block.X, block.weights, np.arange(block.X.shape[0])
    if weights is not None and not weights.all():
        members = np.flatnonzero(weights)
        X, weights = take_rows(X, members), weights[members]
        pulls = None if pulls is None else pulls[members]
    units = member_units = None if weights is None else _as_units(weights, n_clusters)
    first, inverse, _ = distinct_rows(X)
    if len(first) < len(members):
        X, pulls = take_rows(X, first), np.bincount(inverse, pulls).astype(np.float64)
        units = np.bincount(inverse, member_units).astype(np.int64)
    return Merged(Block(X, pulls), units, members, member_units, inverse)


def are_whole(weights: np.ndarray) -> bool:
    """Say whether weights can be counts of rows."""
    return bool(weights.sum() <= _MOST_UNITS and (weights == np.floor(weights)).all())


def _as_units(weights: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return whole weights as they are. Scale others to integers that equal clusters can share."""
    if are_whole(weights):
        return weights.astype(np.int64)
    units = np.maximum(np.rint(weights / weights.sum() * _MOST_UNITS), 1).astype(np.int64)
    units[units.argmax()] += -units.sum() % n_clusters
    return units


def _spread(total: int, count: int) -> np.ndarray:
    """Return an integer from each of ``count`` equal runs, at offsets that follow no period."""
    starts = (np.arange(count + 1, dtype=np.float64) * total // count).astype(np.int64)
    return starts[:-1] + (np.arange(count) * (5**0.5 / 2) % 1 * np.diff(starts)).astype(np.int64)
