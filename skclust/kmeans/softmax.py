"""The soft-max, stable at every temperature."""

import math
from typing import Any

import numpy as np

from skclust._core.compilation import kernel
from skclust._core.parameters import check_number
from skclust._core.threads import map_chunks
from skclust._core.vectors import (
    lane_numbers,
    lanes_of,
    load,
    load_first,
    min_lanes,
    minimum,
    power_of_two,
    select,
    splat,
    store,
    store_first,
    sum_lanes,
)


def soft_assign(potentials: Any, temperature: float) -> np.ndarray:
    """Share one unit among options by the soft-max, ``exp(potential / T)`` normalised.

    Of all distributions, this one has the highest mean potential plus ``T`` times its entropy.

    Parameters
    ----------
    potentials : array-like of shape (..., n_options)
        Higher is better. Minus infinity rules an option out.
    temperature : float
        Finite and at least 0. At 0 the result is the limit: the tied maxima share equally.

    Returns
    -------
    shares : ndarray of shape (..., n_options)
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
    shares = np.empty(rows.shape, rows.dtype)

    def share_chunk(start: int, stop: int) -> None:
        costs = np.multiply(rows[start:stop], -scale, out=shares[start:stop])
        is_valid = costs.min(initial=0) > -np.inf
        if not (is_valid and np.isfinite(soften(costs, scale * temperature)[0]).all()):
            raise ValueError("potentials has NaN, plus infinity, or a row with nothing finite.")

    map_chunks(share_chunk, len(rows), 5 + rows.shape[1])
    return shares.reshape(potentials.shape)


def soften(costs: np.ndarray, temperature: float) -> np.ndarray:
    """Overwrite each row of costs with ``softmax(-costs / T)``, on this thread.

    Return the rows' least costs, and their sums of ``exp((least - cost) / T)``.
    """
    summaries = np.empty((2, len(costs)))
    _soften(costs, sharpness_at(temperature, costs.dtype), summaries[0], summaries[1])
    return summaries


def sharpness_at(temperature: float, dtype: Any) -> float:
    """Return ``s`` such that ``exp(x / T)`` is ``2 ** (x * s * s)``; ``1 / T`` may overflow."""
    sharpness = (temperature * math.log(2)) ** -0.5 if temperature > 0 else math.inf
    return min(sharpness, float(np.finfo(dtype).max))


@kernel
def _soften(costs: np.ndarray, sharpness: float, least: np.ndarray, sums: np.ndarray) -> None:
    lanes = lanes_of(costs)
    n_rows, n_options = costs.shape
    last = (n_options - 1) // lanes * lanes
    left = n_options - last
    is_option = lane_numbers(lanes) < left
    # Short passes over many rows keep several rows' long chains of arithmetic in flight.
    for first in range(0, n_rows, 64):
        rows = range(first, min(first + 64, n_rows))
        for row in rows:
            lowest = select(is_option, load_first(costs, (row, last), lanes, left), np.inf)
            for at in range(0, last, lanes):
                lowest = minimum(lowest, load(costs, (row, at), lanes))
            least[row] = min_lanes(lowest)
        for row in rows:
            total, floor = splat(costs.dtype.type(0), lanes), least[row]
            for at in range(0, last, lanes):
                term = power_of_two((floor - load(costs, (row, at), lanes)) * sharpness * sharpness)
                store(costs, (row, at), term)
                total += term
            gap = floor - load_first(costs, (row, last), lanes, left)
            term = select(is_option, power_of_two(gap * sharpness * sharpness), 0)
            store_first(costs, (row, last), term, left)
            sums[row] = sum_lanes(total + term)
        for row in rows:
            factor = 1 / sums[row]
            for at in range(0, last, lanes):
                store(costs, (row, at), load(costs, (row, at), lanes) * factor)
            store_first(
                costs, (row, last), load_first(costs, (row, last), lanes, left) * factor, left
            )
