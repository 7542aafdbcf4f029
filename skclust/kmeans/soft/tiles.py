"""What the dense soft steps share: the soft-max of a tile of rows, with a row in each lane."""

import math
from typing import Any, NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import subkernel
from skclust._core.vectors import DOUBLE_LANES
from skclust.kmeans.soft.softmax import gibbs_factor

TILE = 4 * DOUBLE_LANES


class Axes(NamedTuple):
    """The line from each centre to the nearest other. Its length is the centre's gap."""

    partners: np.ndarray
    squared_gaps: np.ndarray


NO_AXES = Axes(np.empty(0, np.intp), np.empty(0))


class Query(NamedTuple):
    """What to measure on the rows."""

    centers: np.ndarray
    origin: np.ndarray
    temperature: float
    axes: Axes = NO_AXES
    logs_only: bool = False  # Take no M step, and sum the logs of the rows' partition functions.


@subkernel
def position(cost: Any, partner_cost: Any, squared_gap: Any) -> Any:
    """Return where a row projects on an axis: 0 at the centre, and 1 at its partner."""
    return (cost - partner_cost) * (0.5 / squared_gap) + 0.5


@subkernel
def soften_tile(costs: np.ndarray, least: Any, sharpness: float, factors: np.ndarray) -> Any:
    """Write a tile's Gibbs factors, and return each row's sum of them, its partition function."""
    total = simd.splat(0.0, TILE)
    for cluster in range(len(costs)):
        factor = gibbs_factor(simd.load(costs, (cluster, 0), TILE), least, sharpness)
        simd.store(factors, (cluster, 0), factor)
        total += factor
    return total


@subkernel
def tile_weights(weights: np.ndarray, first: int, stop: int) -> Any:
    """Return the weights of the rows from ``first``, and zero from ``stop`` on."""
    if len(weights):
        return simd.load_first(weights, first, TILE, stop - first)
    return simd.select(simd.lane_numbers(TILE) < stop - first, simd.splat(1.0, TILE), 0)


@subkernel
def sum_logs(values: Any, weights: Any) -> float:
    """Return the weighted sum of the logs of a tile's values."""
    logs = simd.local_array(TILE, np.float64)
    simd.store(logs, 0, values)
    for lane in range(TILE):
        logs[lane] = math.log(logs[lane])
    return simd.sum_lanes(simd.load(logs, 0, TILE) * weights)


@subkernel
def tile_spread(
    costs: np.ndarray, factors: np.ndarray, partners: np.ndarray, squared_gaps: np.ndarray
) -> Any:
    """Return each row's squared positions on the axes, summed by its Gibbs factors."""
    total = simd.splat(0.0, TILE)
    for cluster, partner in enumerate(partners):
        own, other = simd.load(costs, (cluster, 0), TILE), simd.load(costs, (partner, 0), TILE)
        along = position(own, other, squared_gaps[cluster])
        total = simd.multiply_add(simd.load(factors, (cluster, 0), TILE) * along, along, total)
    return total
