"""The soft-max, stable at every temperature, and the responsibilities that it gives rows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.distances import Targets, squared_distances
from skclust._core.parameters import check_number
from skclust._core.public import public
from skclust._core.threads import map_chunks
from skclust._core.validation import Points

# In units of T. float32 rounds a squared distance above the first by enough to change a shared
# responsibility, and one above the second by enough to hide that it is shared.
_MAX_SHARED_COST, _MAX_FLOAT32_COST = 200, 1e5
_LARGEST = {kind: float(np.finfo(kind).max) for kind in (np.float32, np.float64)}


@public
def soft_assign(potentials: Any, temperature: float) -> np.ndarray:
    """Return the soft-max distribution over options, ``exp(potential / T)`` normalised.

    Of all distributions, this one has the highest mean potential plus ``T`` times its entropy.

    Parameters
    ----------
    potentials : array-like of shape (..., n_options)
        Higher is better. Minus infinity rules an option out.
    temperature : float
        Finite and at least 0. At 0 the result is the limit: uniform over the tied maxima.

    Returns
    -------
    probabilities : ndarray of shape (..., n_options)
        Each last axis sums to 1. float32 stays float32; all else gives float64.

    Examples
    --------
    >>> from skclust import soft_assign
    >>> soft_assign([0.0, 1.0, 1.0], temperature=1).round(3)
    array([0.155, 0.422, 0.422])
    >>> soft_assign([0.0, 1.0, 1.0], temperature=0)
    array([0. , 0.5, 0.5])
    """
    temperature = check_number(temperature, "temperature")
    potentials = np.asarray(potentials)
    if potentials.dtype.kind not in "biufO":
        raise TypeError(f"potentials must be real numbers, got dtype {potentials.dtype}.")
    if potentials.dtype != np.float32:
        potentials = potentials.astype(np.float64, copy=False)
    if potentials.ndim == 0 or potentials.shape[-1] == 0:
        raise ValueError("potentials needs at least one option along its last axis.")
    scale = 0.5 if temperature > 1 else 1.0  # Halves cannot overflow when they are subtracted.
    rows = potentials.reshape(-1, potentials.shape[-1])
    probabilities = np.empty(rows.shape, rows.dtype)

    def soften_chunk(start: int, stop: int) -> None:
        costs = np.multiply(rows[start:stop], -scale, out=probabilities[start:stop])
        is_valid = costs.min(initial=0) > -np.inf
        if not (is_valid and np.isfinite(soften(costs, scale * temperature)[0]).all()):
            raise ValueError("potentials has NaN, plus infinity, or a row with nothing finite.")

    map_chunks(soften_chunk, len(rows), 5 + rows.shape[1])
    return probabilities.reshape(potentials.shape)


class Responsibilities:
    """The soft-max of some rows' squared distances to the centres, a tile of rows at a time."""

    def __init__(self, X: Points, centers: np.ndarray, temperature: float) -> None:
        self._X, self._centers, self._temperature = X, centers, temperature
        self.targets = Targets(centers, X)
        self.nanoseconds_per_row = 3 * self.targets.nanoseconds_per_row

    def tiles(self, start: int, stop: int) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Yield some rows, their responsibilities, and what ``soften`` returned for them."""
        for rows, tile in self.targets.tiles(self._X, start, stop):
            yield rows, tile, self.soften(rows, tile)

    def soften(self, rows: slice, tile: np.ndarray) -> np.ndarray:
        """Apply ``soften`` to some rows' costs, in float64 where float32 is too coarse."""
        least, sums = summaries = soften(tile, self._temperature)
        if tile.dtype == np.float32:
            limits = np.where(sums > 1, _MAX_SHARED_COST, _MAX_FLOAT32_COST)
            if len(far := np.flatnonzero(least / limits > self._temperature)):
                exact = squared_distances(self._X[rows][far], self._centers.astype(float))
                summaries[:, far] = soften(exact, self._temperature)
                tile[far] = exact
        return summaries


def soften(costs: np.ndarray, temperature: float) -> np.ndarray:
    """Overwrite each row of costs with ``softmax(-costs / T)``, on this thread.

    Return the rows' least costs, and their sums of ``exp((least - cost) / T)``.
    """
    summaries = np.empty((2, len(costs)))
    _soften(costs, sharpness_at(temperature, costs.dtype.type), summaries[0], summaries[1])
    return summaries


def sharpness_at(temperature: float, dtype: Any = np.float64) -> float:
    """Return ``s`` such that ``exp(x / T)`` is ``2 ** (x * s * s)``; ``1 / T`` may overflow."""
    sharpness = (temperature * math.log(2)) ** -0.5 if temperature > 0 else math.inf
    return min(sharpness, _LARGEST[dtype])


@subkernel
def gibbs_factor(cost: Any, least: Any, sharpness: float) -> Any:
    """Return ``exp((least - cost) / T)``. Measuring from the least cost prevents overflow."""
    return simd.power_of_two((least - cost) * sharpness * sharpness)


@kernel
def _soften(costs: np.ndarray, sharpness: float, least: np.ndarray, sums: np.ndarray) -> None:
    lanes = simd.lanes_of(costs)
    n_rows, n_options = costs.shape
    last = (n_options - 1) // lanes * lanes
    left = n_options - last
    is_option = simd.lane_numbers(lanes) < left
    # Short passes over many rows keep several rows' long chains of arithmetic in flight.
    for first in range(0, n_rows, 64):
        rows = range(first, min(first + 64, n_rows))
        for row in rows:
            tail = simd.load_first(costs, (row, last), lanes, left)
            lowest = simd.select(is_option, tail, np.inf)
            for at in range(0, last, lanes):
                lowest = simd.minimum(lowest, simd.load(costs, (row, at), lanes))
            least[row] = simd.min_lanes(lowest)
        for row in rows:
            total, best = simd.splat(costs.dtype.type(0), lanes), least[row]
            for at in range(0, last, lanes):
                term = gibbs_factor(simd.load(costs, (row, at), lanes), best, sharpness)
                simd.store(costs, (row, at), term)
                total += term
            tail = simd.load_first(costs, (row, last), lanes, left)
            term = simd.select(is_option, gibbs_factor(tail, best, sharpness), 0)
            simd.store_first(costs, (row, last), term, left)
            sums[row] = simd.sum_lanes(total + term)
        for row in rows:
            factor = 1 / sums[row]
            for at in range(0, last, lanes):
                simd.store(costs, (row, at), simd.load(costs, (row, at), lanes) * factor)
            tail = simd.load_first(costs, (row, last), lanes, left)
            simd.store_first(costs, (row, last), tail * factor, left)
