"""The plain search in float64. It defines the answer, and settles the others' close calls."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.rows import Rows, distance_by_norm, kernel_rows, norms_for
from skclust._core.tables import values_per_row
from skclust._core.threads import map_chunks
from skclust._core.validation import Points

# Squared distances that agree to this share are tied, whichever way they were rounded.
TIE = 1e-12
UNMEASURABLE = -1  # The label of a row with no finite distance.

# Labels the rows from ``start`` on, given what it returned for the same rows last time.
ChunkSearch = Callable[[int, np.ndarray, Any], Any]


class DirectSearch:
    """Measures every pair. With nothing to prepare, it is the quickest for few rows."""

    def __init__(self, X: Points, centers: np.ndarray, reused: bool) -> None:
        self.X = X
        self.nanoseconds_per_row = len(centers) * (3 + values_per_row(X) / 10)

    def aim(self, centers: np.ndarray, drifts: np.ndarray) -> ChunkSearch | None:
        """Prepare for centres that have moved by ``drifts``; None if they are out of range."""
        rows, norms = kernel_rows(self.X), norms_for(self.X, centers)
        return lambda start, labels, _: _label_rows(rows, start, centers, norms, labels)


def assigned_distances(X: Points, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's squared distance to its own centre."""
    centers = np.ascontiguousarray(centers, np.float64)
    rows, norms, out = kernel_rows(X), norms_for(X, centers), np.empty(len(labels))
    map_chunks(
        lambda start, stop: _measure_rows(rows, start, stop, centers, norms, labels, out),
        len(labels),
        3 + values_per_row(X) / 3,
    )
    return out


@subkernel
def nearest_directly(X: Rows, row: int, centers: np.ndarray, norms: np.ndarray) -> int:
    """Return the nearest centre, and the lowest among ties."""
    nearest, least = UNMEASURABLE, np.inf
    for center in range(len(centers)):
        distance = distance_by_norm(X, row, centers, norms, center)
        if distance < least * (1 - TIE):
            nearest, least = center, distance
    return nearest


@kernel
def _label_rows(
    X: Rows, start: int, centers: np.ndarray, norms: np.ndarray, labels: np.ndarray
) -> None:
    for at in range(len(labels)):
        labels[at] = nearest_directly(X, start + at, centers, norms)


@kernel
def _measure_rows(
    X: Rows,
    start: int,
    stop: int,
    centers: np.ndarray,
    norms: np.ndarray,
    labels: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(start, stop):
        out[row] = distance_by_norm(X, row, centers, norms, np.intp(labels[row]))
