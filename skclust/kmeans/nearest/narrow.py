"""The search for few features: rows in the lanes of float32 vectors, and one bound a row.

A row's margin is how much nearer its centre is than the next, at least. It shrinks as the
centres drift (Hamerly's bound). Only rows whose margin is spent are gathered and measured.
"""

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.quantized import UNDERFLOW, frame_of
from skclust._core.vectors import (
    LANES,
    append_where,
    convert,
    element,
    gather,
    lane_numbers,
    load,
    load_first,
    local_array,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    multiply_add,
    select,
    splat,
    square_root,
    store,
    store_first,
    transpose_square,
)
from skclust.kmeans.nearest.direct import ChunkSearch, nearest_directly

MAX_FEATURES = 32
SHRINK = 1 - 2**-22  # Keeps a float32 lower bound below the truth as it is updated.
_BATCH = 2048  # Rows whose margins are checked together.
_TILE = LANES * LANES // 4  # Rows measured together: as many as the registers hold.
_TILE_VALUES = _TILE * MAX_FEATURES
_SQUARE_VALUES = LANES * LANES
_STALE_ROOM = _BATCH + 2 * _TILE
_COORDINATE_ROUNDING = 6e-7  # What float32 does to a margin, as a share of the row's length
_DISTANCE_ROUNDING = 4e-6  # and of its distances.


class NarrowSearch:
    """Remembers a margin for each row."""

    def __init__(self, X: np.ndarray, centers: np.ndarray) -> None:
        self.X, self._frame = X, frame_of(X, centers)
        self.nanoseconds_per_row = 3 + len(centers) * (X.shape[1] + 3) / 100

    def aim(self, centers: np.ndarray, drifts: np.ndarray) -> ChunkSearch | None:
        origin, scale = self._frame
        framed, losses = np.empty(centers.shape, np.float32), np.empty(len(centers), np.float32)
        if not _frame_centers(centers, drifts, origin, scale, framed, losses):
            return None

        def search(start: int, labels: np.ndarray, margins: np.ndarray | None) -> np.ndarray:
            if margins is None:
                margins = np.zeros(len(labels), np.float32)
            X = self.X[start : start + len(labels)]
            _search(X, origin, scale, centers, framed, losses, margins, labels)
            return margins

        return search


@kernel
def _frame_centers(
    centers: np.ndarray,
    drifts: np.ndarray,
    origin: np.ndarray,
    scale: float,
    framed: np.ndarray,
    losses: np.ndarray,
) -> bool:
    """Fill in the framed centres and each cluster's loss of margin; say if they are in range."""
    largest = second = 0.0
    for drift in drifts:
        largest, second = max(largest, drift), max(second, min(largest, drift))
    for center in range(len(centers)):
        rival = second if drifts[center] == largest else largest
        losses[center] = (drifts[center] + rival) * scale / SHRINK
        for feature in range(len(origin)):
            framed[center, feature] = (centers[center, feature] - origin[feature]) * scale
            if not abs(framed[center, feature]) < 1 / UNDERFLOW:
                return False
    return True


@kernel
def _search(
    X: np.ndarray,
    origin: np.ndarray,
    scale: float,
    centers: np.ndarray,
    framed: np.ndarray,
    losses: np.ndarray,
    margins: np.ndarray,
    labels: np.ndarray,
) -> None:
    stale = local_array(_STALE_ROOM, np.int32)
    tile = local_array(_TILE_VALUES, np.float32)
    tile_labels, tile_margins = local_array(_TILE, np.int32), local_array(_TILE, np.float32)
    for batch in range(0, len(X), _BATCH):
        n_stale = _spend_margins(margins, labels, losses, batch, min(batch + _BATCH, len(X)), stale)
        store(stale, n_stale, splat(np.int32(batch), _TILE))
        for first in range(0, n_stale, _TILE):
            _gather_tile(X, stale, first, origin, scale, tile)
            close_calls = _measure_tile(tile, framed, tile_labels, tile_margins)
            for at in range(min(_TILE, n_stale - first)):
                row = np.uint32(element(stale, first + at))
                labels[row], margins[row] = tile_labels[at], tile_margins[at]
            while close_calls and first + lowest_bit(close_calls) < n_stale:
                close = np.intp(stale[first + lowest_bit(close_calls)])
                labels[close] = nearest_directly(X, close, centers, origin)
                close_calls &= close_calls - 1


@subkernel
def _spend_margins(
    margins: np.ndarray,
    labels: np.ndarray,
    losses: np.ndarray,
    start: int,
    stop: int,
    stale: np.ndarray,
) -> int:
    """Charge the rows for the centres' drift, and list those with no margin left."""
    n_stale = 0
    for at in range(start, stop, LANES):
        left = stop - at
        loss = gather(losses, load_first(labels, at, LANES, left))
        margin = load_first(margins, at, LANES, left) * SHRINK - loss
        store_first(margins, at, margin, left)
        rows = lane_numbers(LANES) + at
        n_stale = append_where(stale, n_stale, rows, (margin <= 0) & (rows < stop))
    return n_stale


@subkernel
def _gather_tile(
    X: np.ndarray, rows: np.ndarray, first: int, origin: np.ndarray, scale: float, tile: np.ndarray
) -> None:
    """Copy rows into the frame, feature by feature."""
    square = local_array(_SQUARE_VALUES, np.float32)
    for feature in range(0, X.shape[1], LANES):
        left = X.shape[1] - feature
        offset = load_first(origin, feature, LANES, left)
        for part in range(0, _TILE, LANES):
            for line in range(LANES):
                values = load_first(X, (element(rows, first + part + line), feature), LANES, left)
                store(square, line * LANES, convert((values - offset) * scale, np.float32))
            transpose_square(square, tile, feature * _TILE + part, _TILE)


@subkernel
def _measure_tile(
    tile: np.ndarray, framed: np.ndarray, labels: np.ndarray, margins: np.ndarray
) -> int:
    """Write the tile's labels and margins, and return a bit for each close call."""
    n_centers, n_features = framed.shape
    norm = zero = splat(np.float32(0), _TILE)
    least = second = splat(np.float32(UNDERFLOW**-2), _TILE)
    nearest = splat(np.int32(0), _TILE)
    for center in range(n_centers):
        distance = zero
        for feature in range(n_features):
            gap = load(tile, feature * _TILE, _TILE) - element(framed, (center, feature))
            distance = multiply_add(gap, gap, distance)
        nearest = select(distance < least, center, nearest)
        second = minimum(maximum(distance, least), second)
        least = minimum(distance, least)
    for feature in range(n_features):
        values = load(tile, feature * _TILE, _TILE)
        norm = multiply_add(values, values, norm)
    margin = square_root(second) * (1 - _DISTANCE_ROUNDING) - square_root(least)
    margin = maximum(margin - square_root(norm) * _COORDINATE_ROUNDING - UNDERFLOW, 0)
    store(labels, 0, nearest)
    store(margins, 0, margin)
    return mask_bits(margin <= 0)
