"""Lloyd's algorithm ("Least squares quantization in PCM", IEEE Trans. Inf. Theory, 1982).

Assign each row to its nearest centre, move each centre to its rows' mean, and repeat. Scaling the
means to unit length gives spherical k-means (Dhillon and Modha, Machine Learning, 2001).
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np

from skclust._core.blocks import Blocks
from skclust._core.progress import Tick, no_tick
from skclust._core.units import unit_rows
from skclust.kmeans import fused
from skclust.kmeans.assign import center_drifts
from skclust.kmeans.partition import FarRows, Partition, error_at, farthest_rows
from skclust.kmeans.statistics import Statistics


class Settings(NamedTuple):
    """How a run iterates."""

    max_iter: int = 300
    tol: float = 1e-4
    spherical: bool = False
    keep_path: bool = False
    tick: Tick = no_tick
    least_gain: float = 0.0  # Also stop once a step saves less than this fraction of the inertia.
    is_sample: bool = False  # The rows stand for more, so a rougher start will do.


class Descent(NamedTuple):
    """Where an iteration ended."""

    centers: np.ndarray
    n_iter: int
    converged: bool
    path: list[np.ndarray]  # The centres at the start and after each iteration, if kept.
    statistics: Statistics | None = None  # Of the last iteration.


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

    def assign(self, centers: np.ndarray) -> Statistics:
        """Divide the rows among the centres: the E step."""

    def update(self, centers: np.ndarray, statistics: Statistics) -> np.ndarray:
        """Return the next centres: the M step."""


def lloyd(blocks: Blocks, start: np.ndarray, settings: Settings) -> Clustering:
    """Run Lloyd's algorithm from float64 centres."""
    is_plain = not (settings.spherical or settings.keep_path) and settings.tick is no_tick
    if is_plain and settings.max_iter and fused.suits(blocks, len(start)):
        with suppress(fused.OutOfTheOrdinary):
            return _fused_lloyd(blocks, start, settings)
    partition = Partition(blocks, start)
    descent = descend(HardStep(partition, settings.spherical), start, settings)
    return conclude(blocks, descent, partition.labels, settings.spherical)


def descend(step: Step, centers: np.ndarray, settings: Settings) -> Descent:
    """Iterate until the centres' squared shift is at most ``tol`` times the data's variance."""
    path, statistics = [centers] if settings.keep_path else [], None
    for n_iter in range(1, settings.max_iter + 1):
        statistics = step.assign(centers)
        if n_iter == 1:
            tolerance, least_gain = _stopping_rule(settings, statistics)
        previous, centers = centers, step.update(centers, statistics)
        if settings.keep_path:
            path.append(centers)
        settings.tick()
        drifts, weights = center_drifts(previous, centers), statistics.weights
        is_flat = least_gain and weights.all() and weights @ drifts**2 < least_gain
        if is_flat or math.hypot(*drifts.tolist()) <= tolerance:
            return Descent(centers, n_iter, True, path, statistics)
    return Descent(centers, settings.max_iter, False, path, statistics)


def _stopping_rule(settings: Settings, first: Statistics) -> tuple[float, float]:
    """Return the shift of the centres, and the gain in inertia, at which a run has settled."""
    tolerance = settings.tol and math.sqrt(settings.tol * first.variance())
    return tolerance, settings.least_gain and settings.least_gain * first.inertia()


def _fused_lloyd(blocks: Blocks, start: np.ndarray, settings: Settings) -> Clustering:
    run = fused.FusedRun(next(iter(blocks)), start)
    run.iterate(1)
    converged = run.iterate(settings.max_iter, *_stopping_rule(settings, run.statistics()))
    descent = Descent(run.centers, run.n_iter, converged, [], run.statistics())
    return conclude(blocks, descent, run.labels)


def conclude(
    blocks: Blocks,
    descent: Descent,
    label: Callable[[np.ndarray], np.ndarray | None] = lambda _: None,
    spherical: bool = False,
) -> Clustering:
    """Label the rows by the centres as the model will store them, so that ``predict`` agrees."""
    stored = descent.centers.astype(blocks.dtype, copy=False)
    centers = unit_centers(stored) if spherical else stored.astype(np.float64, copy=False)
    inertia, occupied, labels = error_at(blocks, centers, label(centers))
    n_occupied = int(np.count_nonzero(occupied))
    return Clustering(descent._replace(centers=stored), labels, n_occupied, inertia, inertia)


class HardStep:
    """Each row belongs wholly to its nearest centre."""

    def __init__(self, partition: Partition, spherical: bool = False) -> None:
        self._partition, self._spherical = partition, spherical
        self._inertia_at_relocation = np.inf

    def assign(self, centers: np.ndarray) -> Statistics:
        return self._partition.statistics(centers)

    def update(self, centers: np.ndarray, statistics: Statistics) -> np.ndarray:
        if np.count_nonzero(statistics.weights) == len(centers):
            means = statistics.means(centers)
        else:
            blocks, labels = self._partition.blocks, self._partition.labels(centers)
            inertia = error_at(blocks, centers, labels).inertia
            # With fewer distinct rows than clusters, relocating would go on for ever.
            if not 0 < inertia < self._inertia_at_relocation:
                return centers
            self._inertia_at_relocation = inertia
            means = relocate_empty(blocks, centers, statistics, labels, withdraw=True)
        return unit_centers(means, centers) if self._spherical else means


def relocate_empty(
    blocks: Blocks,
    centers: np.ndarray,
    statistics: Statistics,
    labels: np.ndarray | None = None,
    *,
    withdraw: bool = False,
) -> np.ndarray:
    """Return the means, with each empty cluster at one of the rows farthest from their centres.

    With ``withdraw``, those rows also leave the means of the clusters that they came from.
    """
    empty = np.flatnonzero(statistics.weights == 0)
    far = farthest_rows(blocks, centers, len(empty), labels)
    means = (_without(far, statistics) if withdraw else statistics).means(centers)
    means[empty[: len(far.points)]] = far.points
    return means


def _without(far: FarRows, statistics: Statistics) -> Statistics:
    sums, weights = statistics.sums.copy(), statistics.weights.copy()
    np.subtract.at(sums, far.labels, (far.points - statistics.origin) * far.weights[:, None])
    np.subtract.at(weights, far.labels, far.weights)
    weights[weights < 1e-9 * statistics.weights] = 0  # Only rounding error is left.
    return statistics._replace(sums=sums, weights=weights)


def unit_centers(centers: np.ndarray, fallback: np.ndarray | None = None) -> np.ndarray:
    """Return float64 unit vectors. One with no direction takes its fallback, or the first axis."""
    units, is_zero = unit_rows(centers.astype(np.float64, copy=False))
    if is_zero.any():
        units[is_zero] = np.eye(1, centers.shape[1]) if fallback is None else fallback[is_zero]
    return units
