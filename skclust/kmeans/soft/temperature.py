"""Soft k-means that estimates its temperature as it runs. The estimate is our own.

Responsibilities are posterior probabilities when T is twice the clusters' variance. Only the
variance along the line between two centres bears on their border, so each step measures it along
each centre's axis, the line to the nearest other centre.
"""

import math
from typing import NamedTuple

import numpy as np

from skclust._core.blocks import Blocks
from skclust._core.distances import squared_distances
from skclust.kmeans.lloyd import Descent, Settings, unit_centers
from skclust.kmeans.soft.em import SoftStep
from skclust.kmeans.soft.statistics import SoftStatistics
from skclust.kmeans.soft.tiles import Axes

# Bounds on T, as fractions of the least squared gap. Two equal Gaussians have one peak if they are
# under two standard deviations apart. Up to there centres stay distinct, even on a single cloud.
_HOTTEST = 1 / 2
_COLDEST = 1e-20  # For piles of equal rows, whose variance is rounding error.
_FIRST = 1 / 6  # A guess, which changes only the number of steps.
_LEAST_SEEN = 0.1  # Between opposite centres, so as not to divide by zero.
_MAX_LEAP = 4
_STRICTNESS = 10  # EM creeps where clusters overlap, so a step understates the way that is left.


class _Estimate(NamedTuple):
    centers: np.ndarray
    axes: Axes
    temperature: float


def nearest_axes(centers: np.ndarray) -> Axes:
    """Return each centre's axis. Where all centres are equal, the gaps are infinite."""
    gaps = squared_distances(centers, centers)
    gaps[gaps < np.finfo(float).tiny] = np.inf
    return Axes(gaps.argmin(axis=1), gaps.min(axis=1))


def tempered_descent(
    blocks: Blocks,
    start: np.ndarray,
    mean_cost: float,
    n_features: int,
    settings: Settings,
    guess: float = math.inf,
) -> tuple[Descent, float]:
    """Run EM on the centres and the temperature together, from a result of Lloyd's algorithm.

    ``mean_cost`` is that result's mean squared distance, in ``n_features``.
    """
    axes, path = nearest_axes(start), [start] if settings.keep_path else []
    if (least_gap := axes.squared_gaps.min()) == np.inf:  # No border: fit a round Gaussian.
        return Descent(start, 1, True, 2 * path), 2 * mean_cost / n_features or 1.0
    guess = min(_FIRST * least_gap, 2 * mean_cost) if guess == math.inf else guess
    now, earlier = _bounded(start, axes, guess), None
    step = SoftStep(blocks, now.temperature, settings)
    for n_iter in range(1, settings.max_iter + 1):
        step.temperature = now.temperature
        statistics = step.measure(now.centers, now.axes)
        after = _maximise(step, now, statistics, settings.spherical)
        weights = statistics.clusters.weights
        scales = np.sqrt(weights / weights.sum())[:, None] / math.sqrt(after.temperature)
        move = _move(now, after, scales)
        is_done = _STRICTNESS * (move @ move) <= settings.tol
        if earlier is None or is_done or n_iter == settings.max_iter:
            now, earlier = after, now if n_iter > 1 else None
        else:
            now, earlier = _leap(earlier, now, after, scales, settings.spherical), None
        if settings.keep_path:
            path.append(now.centers)
        settings.tick()
        if is_done:
            break
    return Descent(now.centers, n_iter, is_done, path, statistics.clusters), now.temperature


def _maximise(
    step: SoftStep, now: _Estimate, statistics: SoftStatistics, spherical: bool
) -> _Estimate:
    """M step. Clusters count by the inverse of their squared gaps, so remote ones have no say."""
    (centers, (partners, gaps), _), clusters = now, statistics.clusters
    means, weights, least_gap = clusters.means(centers), clusters.weights, gaps.min()
    shifts = np.einsum("ij,ij->i", means - centers, centers[partners] - centers) / gaps
    length, counts = 1.0, least_gap / gaps
    if spherical:
        # Means of unit rows lie inside the sphere, closer together than their centres. And an axis
        # is a chord, which sees only part of a von Mises-Fisher distribution's variance.
        length = max(float(weights @ np.linalg.norm(means, axis=1) / weights.sum()), _COLDEST)
        counts *= length * np.maximum(1 - gaps / 2 * length**2 / (1 + length**2), _LEAST_SEEN)
    with np.errstate(all="ignore"):
        spread = statistics.spread - weights @ shifts**2
        variance = float(least_gap * (spread / (weights @ counts)))
    moved = step.update(centers, clusters)
    return _bounded(moved, nearest_axes(moved), 2 * variance, length)


def _bounded(centers: np.ndarray, axes: Axes, temperature: float, length: float = 1) -> _Estimate:
    least_gap = float(axes.squared_gaps.min())
    temperature = min(_HOTTEST * length * least_gap, temperature)  # Also in place of NaN.
    return _Estimate(centers, axes, max(temperature, _COLDEST * least_gap, np.finfo(float).tiny))


def _move(before: _Estimate, after: _Estimate, scales: np.ndarray) -> np.ndarray:
    """Return a vector whose squared length is about a step's gain in mean log-likelihood."""
    warming = (math.log(after.temperature) - math.log(before.temperature)) / 2
    return np.append((after.centers - before.centers) * scales, warming)


def _leap(
    a: _Estimate, b: _Estimate, c: _Estimate, scales: np.ndarray, spherical: bool
) -> _Estimate:
    """Extrapolate two steps by SQUAREM (Varadhan and Roland, Scand. J. Statistics, 2008)."""
    first, second = _move(a, b, scales), _move(b, c, scales)
    length, bend = np.linalg.norm(first), np.linalg.norm(second - first)
    # Larger steps are no steady creep, which is all that extrapolation can follow.
    if not bend < length < 1:
        return c
    ratio = length / max(bend, length / _MAX_LEAP)
    near, far = 2 * ratio - ratio**2, ratio**2
    centers = a.centers + near * (b.centers - a.centers) + far * (c.centers - b.centers)
    centers = unit_centers(centers) if spherical else centers
    warming = near * first[-1] + far * second[-1]
    return _bounded(centers, nearest_axes(centers), a.temperature * math.exp(2 * warming))
