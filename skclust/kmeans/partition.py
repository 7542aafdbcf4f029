"""The data, divided among centres: the questions that Lloyd's algorithm asks of it."""

from collections.abc import Callable
from operator import add
from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block, Blocks, Summary
from skclust._core.rows import dense_rows, typical_row
from skclust.kmeans.nearest import Assignment, assigned_distances, nearest_centers
from skclust.kmeans.totals import Tally, Totals


class FarRows(NamedTuple):
    """The rows farthest from their centres, farthest first."""

    distances: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    labels: np.ndarray

    def first(self, count: int) -> "FarRows":
        order = np.argsort(-self.distances, kind="stable")[:count]
        return FarRows(*(column[order] for column in self))


class Partition:
    """One run's view of the data.

    In memory it keeps bounds and sums from call to call. Streamed blocks start afresh each time,
    so that nothing grows with the rows and a lost worker loses nothing.
    """

    def __init__(self, blocks: Blocks, centers: np.ndarray) -> None:
        self.blocks, self.origin = blocks, origin_of(blocks)
        self._assignment = self._tally = None
        if blocks.whole is not None:
            self._assignment = Assignment(blocks.whole.X, centers)
            self._tally = Tally(blocks.whole, self.origin, len(centers))

    def labels(self, centers: np.ndarray) -> np.ndarray | None:
        """Return each row's nearest centre, or None if the data is streamed."""
        return self._assignment.update(centers) if self._assignment else None

    def summarise(
        self,
        centers: np.ndarray,
        summary_of: Callable[[Block, np.ndarray], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        """Summarise each block with its rows' nearest centres, and merge the summaries."""
        labels = self.labels(centers)
        return self.blocks.summarise(
            lambda block: summary_of(
                block, nearest_centers(block.X, centers) if labels is None else labels
            ),
            merge,
        )

    def totals(self, centers: np.ndarray) -> Totals:
        """Sum the rows nearest to each centre."""
        origin, tally = self.origin, self._tally
        return self.summarise(
            centers,
            lambda block, labels: (tally or Tally(block, origin, len(centers))).update(labels),
            Totals.merge,
        )

    def inertia(self, centers: np.ndarray) -> float:
        """Return the weighted sum of squared distances to the nearest centre."""
        return self.summarise(
            centers, lambda block, labels: inertia_of(block, centers, labels), add
        )

    def farthest(self, centers: np.ndarray, count: int) -> FarRows:
        """Return up to ``count`` rows that have weight and are not at their centre."""

        def farthest_in(block: Block, labels: np.ndarray) -> FarRows:
            weights = np.ones(len(labels)) if block.weights is None else block.weights
            distances = assigned_distances(block.X, centers, labels) * (weights > 0)
            cutoff = np.partition(distances, -min(count, len(labels)))[-min(count, len(labels))]
            rows = np.flatnonzero((distances >= cutoff) & (distances > 0))
            rows = rows[np.argsort(-distances[rows], kind="stable")[:count]]
            return FarRows(distances[rows], dense_rows(block.X, rows), weights[rows], labels[rows])

        def merge(a: FarRows, b: FarRows) -> FarRows:
            return FarRows(*map(np.concatenate, zip(a, b))).first(count)

        return self.summarise(centers, farthest_in, merge)


def origin_of(blocks: Blocks) -> np.ndarray:
    """Return the point that sums are measured from, so that an offset costs them no digits."""
    return blocks.peek(lambda block: typical_row(block.X).astype(np.float64))


def inertia_of(block: Block, centers: np.ndarray, labels: np.ndarray) -> float:
    """Return the weighted sum of squared distances to the labelled centres."""
    return weighted_sum(block, assigned_distances(block.X, centers, labels))


def weighted_sum(block: Block, values: np.ndarray) -> float:
    """Add up one value a row. BLAS would round differently at each thread count."""
    return float((values if block.weights is None else values * block.weights).sum())
