"""Distances in float64. They define the labels, and settle the other methods' near ties."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.rows import (
    Rows,
    distance_by_norm,
    kernel_rows,
    norms_for,
    prefetch_row,
    squared_distance,
)
from skclust._core.tables import values_per_row
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust._core.vectors import DOUBLE_LANES, LANES, round_up

_TIE = 1e-12  # Squared distances that agree to this tolerance are tied, however they were rounded.
_ROWS_AHEAD = 64
_NONE = np.empty(0)

# ``search(start, labels, state)`` labels a chunk of rows, and returns its state for next time.
Search = Callable[[int, np.ndarray, Any], Any]
# ``prepare(centers, drifts)`` packs the moved centres. It gives None if float32 cannot hold them.
Prepare = Callable[[np.ndarray, np.ndarray], Search | None]


def search(X: Points, centers: np.ndarray) -> Search:
    """Measure every pair. With nothing to prepare, this is the quickest method for few rows."""
    rows, norms = kernel_rows(X), norms_for(X, centers)

    def label_rows(start: int, labels: np.ndarray, state: None) -> None:
        _label_rows(rows, start, centers, norms, distance_buffer(len(centers)), labels)

    return label_rows


def row_measurer(
    X: Points, centers: np.ndarray, weights: np.ndarray = _NONE, out: np.ndarray = _NONE
) -> Callable[[np.ndarray, int, int], tuple[float, np.ndarray]]:
    """Return ``measure(labels, start, stop)``: those rows' inertia, and which centres they occupy.

    It also writes each row's squared distance to its float64 centre in ``out``, if there is one.
    """
    rows, norms = kernel_rows(X), norms_for(X, centers)

    def measure(labels: np.ndarray, start: int, stop: int) -> tuple[float, np.ndarray]:
        occupied = np.zeros(len(centers), np.bool_)
        arguments = rows, weights, start, stop, centers, norms, labels, out, occupied
        return _measure_rows(*arguments), occupied

    return measure


def assigned_distances(X: Points, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's squared distance to its own centre."""
    out = np.empty(len(labels))
    measure = row_measurer(X, np.ascontiguousarray(centers, np.float64), out=out)
    labels, cost = labels.astype(np.int32, copy=False), 3 + values_per_row(X) / 3
    map_chunks(partial(measure, labels), len(out), cost, calls_blas=False)
    return out


def center_drifts(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the distance that each float64 centre has moved."""
    drifts = np.empty(len(after))
    measure_drifts(before, after, drifts)
    return drifts


def distance_buffer(n_centers: int) -> np.ndarray:
    """Return room for one row's distances, in whole vectors."""
    return np.empty(round_up(n_centers, DOUBLE_LANES))


@subkernel
def first_nearest(distances: np.ndarray) -> int:
    """Return the lowest centre that ties with the least distance. Padding must be infinite.

    Labels are used as indices, so a row with no finite distance gets 0.
    """
    least = simd.splat(np.inf, DOUBLE_LANES)
    for at in range(0, len(distances), DOUBLE_LANES):
        least = simd.minimum(simd.load(distances, at, DOUBLE_LANES), least)
    best, label = simd.min_lanes(least), 0
    for at in range(len(distances) - DOUBLE_LANES, -1, -DOUBLE_LANES):
        tied = simd.mask_bits(simd.load(distances, at, DOUBLE_LANES) * (1 - _TIE) <= best)
        label = at + simd.lowest_bit(tied) if tied else label
    return label if best < np.inf else 0


@subkernel
def nearest_exactly(
    X: Rows, row: int, centers: np.ndarray, norms: np.ndarray, distances: np.ndarray
) -> int:
    """Measure a row against every centre in float64, and return its label."""
    simd.store(distances, len(distances) - DOUBLE_LANES, simd.splat(np.inf, DOUBLE_LANES))
    for center in range(len(centers)):
        distances[center] = distance_by_norm(X, row, centers, norms, center)
    return first_nearest(distances)


@kernel
def _label_rows(
    X: Rows,
    start: int,
    centers: np.ndarray,
    norms: np.ndarray,
    distances: np.ndarray,
    labels: np.ndarray,
) -> None:
    for at in range(len(labels)):
        labels[at] = nearest_exactly(X, start + at, centers, norms, distances)


@kernel
def _measure_rows(
    X: Rows,
    weights: np.ndarray,
    start: int,
    stop: int,
    centers: np.ndarray,
    norms: np.ndarray,
    labels: np.ndarray,
    out: np.ndarray,
    occupied: np.ndarray,
) -> float:
    inertia, is_narrow = 0.0, centers.shape[1] < 2 * LANES
    for row in range(start, stop):
        if is_narrow and row + _ROWS_AHEAD < stop:  # The processor does not prefetch masked loads.
            prefetch_row(X, row + _ROWS_AHEAD)
        label = np.intp(simd.element(labels, row))
        distance = distance_by_norm(X, row, centers, norms, label)
        inertia += weights[row] * distance if len(weights) else distance
        occupied[label] = True
        if len(out):
            out[row] = distance
    return inertia


@kernel
def measure_drifts(before: np.ndarray, after: np.ndarray, drifts: np.ndarray) -> None:
    """Write the result of ``center_drifts``."""
    for center in range(len(drifts)):
        drifts[center] = np.sqrt(squared_distance(before, center, after, center))
