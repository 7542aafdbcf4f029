"""Soft k-means that estimates its temperature as it runs. The estimate is our own.

Responsibilities are posterior probabilities when T is twice the clusters' variance. Only the
variance along the line between two centres bears on their border, so each step measures it along
each centre's axis, the line to the other centre that was nearest at the start.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import norm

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
_ROUNDING = 1e-24  # Of a centre's squared length. A smaller squared gap is none.
_TINY = float(np.finfo(float).tiny)
_LEAST_SEEN = 0.1  # Between opposite centres, so as not to divide by zero.
_MAX_LEAP = 4
_STRICTNESS = 10  # EM creeps where clusters overlap, so a step understates the way that is left.


class _Estimate(NamedTuple):
    centers: np.ndarray
    axes: Axes
    least_gap: float
    temperature: float


def squared_gaps(centers: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Return the table of squared distances, with infinity between equal centres."""
    gaps, offsets = squared_distances(centers, centers), centers - origin
    gaps[gaps < _TINY + _ROUNDING * np.einsum("ij,ij->i", offsets, offsets)] = np.inf
    return gaps


def tempered_descent(
    blocks: Blocks,
    start: np.ndarray,
    mean_cost: float,
    n_features: int,
    settings: Settings,
    guess: float | None = None,
) -> tuple[Descent, float]:
    """Run EM on the centres and the temperature together, from a result of Lloyd's algorithm.

    ``mean_cost`` is that result's mean squared distance, in ``n_features``. ``guess`` is an
    earlier estimate of the temperature.
    """
    step, path = SoftStep(blocks, 0, settings), [start] if settings.keep_path else []
    origin = 0 * step.origin if settings.spherical else step.origin  # What centres round about.
    gaps = squared_gaps(start, origin)
    if gaps.min() == np.inf:  # No border: fit a round Gaussian.
        return Descent(start, 1, True, 2 * path), 2 * mean_cost / n_features or 1.0
    # Axes that followed the nearest centre could flip to and fro for ever.
    partners = gaps.argmin(axis=1)

    def estimate(centers: np.ndarray, temperature: float, length: float = 1) -> _Estimate:
        table = gaps if centers is start else squared_gaps(centers, origin)
        axes = Axes(partners, table[np.arange(len(table)), partners])
        # Should all centres run together, the first gaps still give a scale.
        least_gap = float(table.min() if table.min() < np.inf else gaps.min())
        temperature = min(_HOTTEST * length * least_gap, temperature)  # Also in place of NaN.
        return _Estimate(centers, axes, least_gap, max(temperature, _COLDEST * least_gap, _TINY))

    # Borders hide no more than half of the variance, so a hotter start would only blur them.
    guess = min(guess, 4 * mean_cost) if guess else min(_FIRST * gaps.min(), 2 * mean_cost)
    now, earlier = estimate(start, guess), None
    for n_iter in range(1, settings.max_iter + 1):
        step.temperature = now.temperature
        statistics = step.measure(now.centers, now.axes)
        variance, length = _variance(now, statistics, settings.spherical)
        after = estimate(step.update(now.centers, statistics.clusters), 2 * variance, length)
        weights = statistics.clusters.weights
        scales = np.sqrt(weights / weights.sum())[:, None] / math.sqrt(after.temperature)
        is_done = norm(_move(now, after, scales)) <= math.sqrt(settings.tol / _STRICTNESS)
        if earlier is None or is_done or n_iter == settings.max_iter:
            now, earlier = after, now if n_iter > 1 else None
        else:
            centers, temperature = _leap(earlier, now, after, scales)
            centers = unit_centers(centers) if settings.spherical else centers
            now, earlier = estimate(centers, temperature, length), None
        if settings.keep_path:
            path.append(now.centers)
        settings.tick()
        if is_done:
            break
    return Descent(now.centers, n_iter, is_done, path, statistics.clusters), now.temperature


def _variance(now: _Estimate, statistics: SoftStatistics, spherical: bool) -> tuple[float, float]:
    """Return the variance along the axes, and the length of the means over that of the centres.

    Clusters count by the inverse of their squared gaps, so that remote ones have no say.
    """
    (centers, (partners, gaps), least_gap, _), clusters = now, statistics.clusters
    means, weights = clusters.means(centers), clusters.weights
    length, counts = 1.0, least_gap / gaps
    if spherical:
        # Means of unit rows lie inside the sphere, closer together than their centres. And an axis
        # is a chord, which sees only part of a von Mises-Fisher distribution's variance.
        length = max(float(weights @ np.linalg.norm(means, axis=1) / weights.sum()), _COLDEST)
        counts *= length * np.maximum(1 - gaps / 2 * length**2 / (1 + length**2), _LEAST_SEEN)
    with np.errstate(all="ignore"):
        shifts = np.einsum("ij,ij->i", means - centers, centers[partners] - centers) / gaps
        spread = statistics.spread - weights @ shifts**2
        return float(least_gap * (spread / (weights @ counts))), length


def _move(before: _Estimate, after: _Estimate, scales: np.ndarray) -> np.ndarray:
    """Return a vector whose squared length is about a step's gain in mean log-likelihood."""
    warming = (math.log(after.temperature) - math.log(before.temperature)) / 2
    return np.append((after.centers - before.centers) * scales, warming)


def _leap(a: _Estimate, b: _Estimate, c: _Estimate, scales: np.ndarray) -> tuple[np.ndarray, float]:
    """Extrapolate two steps by SQUAREM (Varadhan and Roland, Scand. J. Statistics, 2008)."""
    first, second = _move(a, b, scales), _move(b, c, scales)
    length, bend = norm(first), norm(second - first)
    # Larger steps are no steady creep, which is all that extrapolation can follow.
    if not bend < length < 1:
        return c.centers, c.temperature
    ratio = length / max(bend, length / _MAX_LEAP)
    near, far = 2 * ratio - ratio**2, ratio**2
    centers = a.centers + near * (b.centers - a.centers) + far * (c.centers - b.centers)
    return centers, a.temperature * math.exp(2 * (near * first[-1] + far * second[-1]))
