"""Lloyd's algorithm: assign the rows, move each centre to its rows' mean, repeat."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from skclust._core.blocks import Blocks
from skclust._core.progress import Tick, no_tick
from skclust.kmeans.cosine import unit_centers
from skclust.kmeans.nearest.bounds import drifts_between
from skclust.kmeans.partition import Partition
from skclust.kmeans.totals import Totals


class Settings(NamedTuple):
    """How a run iterates."""

    max_iter: int = 300
    tol: float = 1e-4
    spherical: bool = False
    keep_path: bool = False
    tick: Tick = no_tick


class Descent(NamedTuple):
    """Where an iteration ended."""

    centers: np.ndarray
    n_iter: int
    converged: bool
    path: list[np.ndarray]  # The centres at the start and after each iteration, if kept.


class Clustering(NamedTuple):
    """A finished run."""

    descent: Descent
    labels: np.ndarray | None  # None for streamed data.
    n_occupied: int  # Clusters that have a row.
    inertia: float
    objective: float  # What the run minimised.

    @property
    def centers(self) -> np.ndarray:
        return self.descent.centers


class Step(Protocol):
    """The two halves of an iteration."""

    def totals(self, centers: np.ndarray) -> Totals:
        """Share the rows among the centres."""

    def move(self, centers: np.ndarray, totals: Totals) -> np.ndarray:
        """Return the next centres."""


def descend(step: Step, centers: np.ndarray, settings: Settings) -> Descent:
    """Iterate until the centres' squared shift is at most ``tol`` times the data's variance."""
    path = [centers] if settings.keep_path else []
    for n_iter in range(1, settings.max_iter + 1):
        totals = step.totals(centers)
        if n_iter == 1:
            tolerance = settings.tol and math.sqrt(settings.tol * totals.variance())
        previous, centers = centers, step.move(centers, totals)
        if settings.keep_path:
            path.append(centers)
        settings.tick()
        if math.hypot(*drifts_between(previous, centers).tolist()) <= tolerance:
            return Descent(centers, n_iter, True, path)
    return Descent(centers, settings.max_iter, False, path)


def lloyd(blocks: Blocks, start: np.ndarray, settings: Settings) -> Clustering:
    """Run Lloyd's algorithm from float64 centres."""
    partition = Partition(blocks, start)
    descent = descend(HardStep(partition, settings.spherical), start, settings)
    return conclude(partition, descent, settings)


def conclude(partition: Partition, descent: Descent, settings: Settings) -> Clustering:
    """Label the rows by the centres as the model will store them, so that ``predict`` agrees."""
    stored = descent.centers.astype(partition.blocks.dtype, copy=False)
    centers = unit_centers(stored) if settings.spherical else stored.astype(np.float64, copy=False)
    inertia, occupied = partition.error(centers)
    labels, n_occupied = partition.labels(centers), np.count_nonzero(occupied)
    return Clustering(descent._replace(centers=stored), labels, int(n_occupied), inertia, inertia)


class HardStep:
    """Each row belongs wholly to its nearest centre."""

    def __init__(self, partition: Partition, spherical: bool = False) -> None:
        self._partition, self._spherical = partition, spherical
        self._inertia_at_refill = np.inf

    def totals(self, centers: np.ndarray) -> Totals:
        return self._partition.totals(centers)

    def move(self, centers: np.ndarray, totals: Totals) -> np.ndarray:
        if totals.weights.all():
            means = totals.means(self._partition.origin, centers)
        else:
            inertia = self._partition.error(centers).inertia
            # With fewer distinct rows than clusters, only rounding is left to chase.
            if not 0 < inertia < self._inertia_at_refill:
                return centers
            self._inertia_at_refill = inertia
            means = self._refill(centers, totals)
        return unit_centers(means, centers) if self._spherical else means

    def _refill(self, centers: np.ndarray, totals: Totals) -> np.ndarray:
        """Return the means after moving the farthest rows into the empty clusters."""
        origin, empty = self._partition.origin, np.flatnonzero(totals.weights == 0)
        far = self._partition.farthest(centers, len(empty))
        rest = Totals(totals.sums.copy(), totals.moments.copy())
        np.subtract.at(rest.sums, far.labels, (far.points - origin) * far.weights[:, None])
        np.subtract.at(rest.weights, far.labels, far.weights)
        rest.weights[rest.weights < 1e-9 * totals.weights] = 0  # It gave all that it had.
        means = rest.means(origin, centers)
        means[empty[: len(far.points)]] = far.points
        return means
