"""The data, divided among centres: the questions that Lloyd's algorithm asks of it."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Block, Blocks, Summary
from skclust._core.compilation import kernel
from skclust._core.rows import Rows, distance_by_norm, kernel_rows, norms_for
from skclust._core.tables import dense_rows, largest_first, values_per_row
from skclust._core.threads import map_chunks
from skclust.kmeans.nearest import Assignment, assigned_distances, nearest_centers
from skclust.kmeans.origin import origin_of
from skclust.kmeans.totals import Tally, Totals, kernel_weights, weight_of


class Error(NamedTuple):
    """How well some centres fit."""

    inertia: float  # The weighted sum of squared distances.
    occupied: np.ndarray  # Which centres have a row.

    def merge(self, other: "Error") -> "Error":
        return Error(self.inertia + other.inertia, self.occupied | other.occupied)


class FarRows(NamedTuple):
    """The rows farthest from their centres, farthest first."""

    distances: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    labels: np.ndarray

    def first(self, count: int) -> "FarRows":
        order = largest_first(self.distances, count)
        return FarRows(*(column[order] for column in self))


class Partition:
    """One run's view of the data.

    In memory it keeps bounds and sums from call to call. Streamed blocks start afresh each time,
    so that nothing grows with the rows and a lost worker loses nothing.
    """

    def __init__(self, blocks: Blocks, centers: np.ndarray, *, reused: bool = True) -> None:
        self.blocks, self.origin = blocks, origin_of(blocks)
        self._assignment = self._tally = None
        if blocks.whole is not None:
            self._assignment = Assignment(blocks.whole.X, centers, reused=reused)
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

    def error(self, centers: np.ndarray) -> Error:
        """Measure the rows against their nearest centres."""
        return self.summarise(
            centers, lambda block, labels: error_of(block, centers, labels), Error.merge
        )

    def farthest(self, centers: np.ndarray, count: int) -> FarRows:
        """Return up to ``count`` rows that have weight and are not at their centre."""

        def farthest_in(block: Block, labels: np.ndarray) -> FarRows:
            weights = np.ones(len(labels)) if block.weights is None else block.weights
            distances = assigned_distances(block.X, centers, labels) * (weights > 0)
            rows = largest_first(distances, count)
            return FarRows(distances[rows], dense_rows(block.X, rows), weights[rows], labels[rows])

        def merge(a: FarRows, b: FarRows) -> FarRows:
            return FarRows(*map(np.concatenate, zip(a, b))).first(count)

        return self.summarise(centers, farthest_in, merge)


def error_at(blocks: Blocks, centers: np.ndarray) -> Error:
    """Measure the rows against float64 centres, keeping nothing."""
    return blocks.summarise(
        lambda block: error_of(block, centers, nearest_centers(block.X, centers)), Error.merge
    )


def error_of(block: Block, centers: np.ndarray, labels: np.ndarray) -> Error:
    """Measure a block's rows against their labelled float64 centres."""
    X, weights, norms = kernel_rows(block.X), kernel_weights(block), norms_for(block.X, centers)

    def measure(start: int, stop: int) -> Error:
        occupied = np.zeros(len(centers), np.bool_)
        return Error(
            _add_errors(X, weights, start, stop, centers, norms, labels, occupied), occupied
        )

    return reduce(Error.merge, map_chunks(measure, len(labels), 3 + values_per_row(block.X) / 3))


@kernel
def _add_errors(
    X: Rows,
    weights: np.ndarray,
    start: int,
    stop: int,
    centers: np.ndarray,
    norms: np.ndarray,
    labels: np.ndarray,
    occupied: np.ndarray,
) -> float:
    inertia = 0.0
    for row in range(start, stop):
        label = np.intp(labels[row])
        inertia += weight_of(weights, row) * distance_by_norm(X, row, centers, norms, label)
        occupied[label] = True
    return inertia
