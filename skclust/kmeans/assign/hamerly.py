"""Assignment for few features, with Hamerly's bounds ("Making k-means even faster", SDM 2010).

A row has an upper bound on the distance to its centre and a lower bound on all others. Only their
gap is stored: while it is positive, the label stands. Our own parts are the float32 estimates,
with a row in each vector lane, and packing the rows to be searched so that no lane is idle.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import Allocator, aligned_zeros
from skclust._core.quantized import EPSILON, UNDERFLOW, Frame, frame_of
from skclust._core.vectors import DOUBLE_LANES, LANES, round_up
from skclust.kmeans.assign.exact import Prepare, first_nearest

SHRINK = 1 - 2**-22  # Keeps a float32 lower bound below the truth as it is updated.
MAX_FEATURES = 64
_TILE = 4 * LANES  # Rows measured together: enough to hide the latency of a multiply-add.
_BATCH = 256  # Rows packed before any is measured.
_STRIDE = _BATCH + LANES  # Between the features of a batch; a power of two would crowd the cache.
_BATCH_VALUES = _STRIDE * MAX_FEATURES
_SQUARE_VALUES = LANES * LANES
_PREFETCHED_VALUES = 1024
_FAR = np.float32(UNDERFLOW**-2)


class Centers(NamedTuple):
    """The centres, laid out for a search."""

    columns: np.ndarray  # In float64, as (feature, centre).
    terms: np.ndarray  # In the frame: -2 c, then |c|^2. Padded to an even count with infinity.
    narrowings: np.ndarray
    scale: float


def method(X: np.ndarray, first_centers: np.ndarray, allocate: Allocator) -> Prepare:
    """Keep an ``initial_state`` for each chunk."""
    frame = frame_of(X, first_centers)
    packed = empty_centers(len(first_centers), X.shape[1], frame.scale)

    def search(start: int, labels: np.ndarray, state: Any) -> Any:
        chunk = X[start : start + len(labels)]
        state = state or initial_state(chunk, frame, packed, allocate)
        search_rows(chunk, *state, packed, labels)
        return state

    return lambda centers, drifts: search if pack(centers, drifts, frame.origin, packed) else None


def empty_centers(n_centers: int, n_features: int, scale: float) -> Centers:
    """Return room for ``pack`` to fill."""
    width = round_up(n_centers, LANES)
    terms = np.zeros((round_up(n_centers, 2), n_features + 1), np.float32)
    return Centers(np.empty((n_features, width)), terms, np.zeros(width, np.float32), scale)


def initial_state(
    X: np.ndarray, frame: Frame, centers: Centers, allocate: Allocator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return float32 rows as (vector of rows, feature, lane), gaps, and room for distances."""
    gaps = initial_gaps(len(X))
    rows = allocate("rows", (len(gaps) * X.shape[1] + _SQUARE_VALUES,), np.float32)
    _frame_rows(X, *frame, rows)
    return rows, gaps, np.empty(len(centers.narrowings))


def initial_gaps(n_rows: int) -> np.ndarray:
    """Return gaps that make every row be searched, padded with gaps that never close."""
    gaps = aligned_zeros((round_up(n_rows, LANES),), np.float32)
    gaps[n_rows:] = np.inf
    return gaps


@subkernel
def fill_narrowings(drifts: np.ndarray, scale: float, narrowings: np.ndarray) -> None:
    """Write how much each cluster's gaps narrow: its centre's drift, plus the others' largest."""
    largest = second = 0.0
    for drift in drifts:
        largest, second = max(largest, drift), max(second, min(largest, drift))
    for center in range(len(drifts)):
        rival = second if drifts[center] == largest else largest
        narrowings[center] = (drifts[center] + rival) * scale / SHRINK


@subkernel
def update_bounds(gaps: np.ndarray, labels: np.ndarray, narrowings: np.ndarray, at: int) -> Any:
    """Narrow the gaps of a vector of rows, and say which have closed."""
    narrowing = look_up(narrowings, simd.load_first(labels, at, LANES, len(labels) - at))
    gap = simd.load(gaps, at, LANES) * SHRINK - narrowing
    simd.store(gaps, at, gap)
    return gap <= 0


@subkernel
def look_up(table: np.ndarray, indices: Any) -> Any:
    """Return ``table[indices]`` from registers. The table is a whole number of vectors."""
    values = simd.permute(simd.load(table, 0, LANES), indices)
    for at in range(LANES, len(table), LANES):
        later = simd.permute(simd.load(table, at, LANES), indices)
        values = simd.select(indices >= at, later, values)
    return values


@kernel
def pack(exact: np.ndarray, drifts: np.ndarray, origin: np.ndarray, centers: Centers) -> bool:
    """Fill in ``centers``, and say if float32 can hold them."""
    columns, terms, narrowings, scale = centers
    fill_narrowings(drifts, scale, narrowings)
    n_centers, n_features = exact.shape
    terms[len(terms) - 1, n_features] = np.inf
    for center in range(columns.shape[1]):
        norm = 0.0
        for feature in range(n_features):
            columns[feature, center] = exact[center, feature] if center < n_centers else np.inf
        if center < n_centers:
            for feature in range(n_features):
                value = (exact[center, feature] - origin[feature]) * scale
                terms[center, feature] = -2 * value
                norm += value * value
            terms[center, n_features] = norm
        if not norm < _FAR / 4:
            return False
    return True


@kernel
def _frame_rows(X: np.ndarray, origin: np.ndarray, scale: float, rows: np.ndarray) -> None:
    n_rows, n_features = X.shape
    square = simd.local_array(_SQUARE_VALUES, np.float32)
    for first in range(0, n_rows, LANES):
        # Masked loads do not wake the processor's own prefetching.
        for at in range(0, LANES * n_features, simd.lanes_of(X)):
            simd.prefetch(X, (first, _PREFETCHED_VALUES + at))
        for feature in range(0, n_features, LANES):
            left = n_features - feature
            offset = simd.load_first(origin, feature, LANES, left)
            for line in range(LANES):
                values = simd.load_first(X, (min(first + line, n_rows - 1), feature), LANES, left)
                framed = simd.convert((values - offset) * scale, np.float32)
                simd.store(square, line * LANES, framed)
            # Lines past the last feature spill into the next rows' place, which is filled later.
            simd.transpose_square(square, rows, first * n_features + feature * LANES, LANES)


@kernel
def search_rows(
    X: np.ndarray,
    rows: np.ndarray,
    gaps: np.ndarray,
    distances: np.ndarray,
    centers: Centers,
    labels: np.ndarray,
) -> None:
    """Narrow the gaps, and label the rows whose gaps have closed."""
    n_rows, n_features = X.shape
    stale, batch = simd.local_array(_BATCH, np.int32), simd.local_array(_BATCH_VALUES, np.float32)
    tile_labels, tile_gaps = simd.local_array(_TILE, np.int32), simd.local_array(_TILE, np.float32)
    at = 0
    while at < n_rows:
        n_stale = 0
        while at < n_rows and n_stale <= _BATCH - LANES:
            is_stale = update_bounds(gaps, labels, centers.narrowings, at)
            picks = simd.true_lanes(is_stale)
            simd.store(stale, n_stale, picks + at)
            for feature in range(n_features):
                values = simd.load(rows, at * n_features + feature * LANES, LANES)
                simd.store(batch, feature * _STRIDE + n_stale, simd.permute(values, picks))
            n_stale += simd.count_true(is_stale)
            at += LANES
        for first in range(0, n_stale, _TILE):
            near_ties = _measure_tile(batch, first, centers.terms, tile_labels, tile_gaps)
            for lane in range(min(_TILE, n_stale - first)):
                row = np.uint32(simd.element(stale, first + lane))
                labels[row], gaps[row] = tile_labels[lane], tile_gaps[lane]
            while near_ties and first + simd.lowest_bit(near_ties) < n_stale:
                tied = np.intp(stale[first + simd.lowest_bit(near_ties)])
                labels[tied], gaps[tied] = _measure_exactly(X, tied, centers, distances)
                near_ties &= near_ties - 1


@subkernel
def _measure_tile(
    batch: np.ndarray, first: int, terms: np.ndarray, labels: np.ndarray, gaps: np.ndarray
) -> int:
    """Write the tile's labels and gaps, and return a bit for each near tie."""
    n_features = terms.shape[1] - 1
    least = second = simd.splat(_FAR, _TILE)
    nearest = simd.splat(np.int32(0), _TILE)
    for center in range(0, len(terms), 2):
        even = simd.splat(simd.element(terms, (center, n_features)), _TILE)
        odd = simd.splat(simd.element(terms, (center + 1, n_features)), _TILE)
        for feature in range(n_features):
            values = simd.load(batch, feature * _STRIDE + first, _TILE)
            even = simd.multiply_add(values, simd.element(terms, (center, feature)), even)
            odd = simd.multiply_add(values, simd.element(terms, (center + 1, feature)), odd)
        nearest = simd.select(even < least, center, nearest)
        second, least = simd.minimum(simd.maximum(least, even), second), simd.minimum(even, least)
        nearest = simd.select(odd < least, center + 1, nearest)
        second, least = simd.minimum(simd.maximum(least, odd), second), simd.minimum(odd, least)
    norm = simd.splat(np.float32(0), _TILE)
    for feature in range(n_features):
        values = simd.load(batch, feature * _STRIDE + first, _TILE)
        norm = simd.add_square(values, norm)
    # Each operation errs by at most EPSILON (|x| + |c|)^2 <= EPSILON (6 |x|^2 + 3 |x - c|^2).
    relative = 3 * (n_features + 4) * EPSILON
    slack = norm * (2 * relative) + UNDERFLOW**2
    lower = simd.square_root(simd.maximum((second + norm) * (1 - relative) - slack, 0))
    upper = simd.square_root((least + norm) * (1 + relative) + slack)
    gap = simd.select(norm < _FAR, simd.maximum(lower - upper, 0), 0)
    simd.store(labels, 0, nearest)
    simd.store(gaps, 0, gap)
    return simd.mask_bits(gap <= 0)


@subkernel
def _measure_exactly(
    X: np.ndarray, row: int, centers: Centers, distances: np.ndarray
) -> tuple[int, float]:
    """Return a row's label and gap by direct differences in float64."""
    least = second = simd.splat(np.inf, DOUBLE_LANES)
    for at in range(0, len(distances), DOUBLE_LANES):
        distance = simd.splat(0.0, DOUBLE_LANES)
        for feature in range(X.shape[1]):
            difference = simd.load(centers.columns, (feature, at), DOUBLE_LANES) - X[row, feature]
            distance = simd.add_square(difference, distance)
        simd.store(distances, at, distance)
        second = simd.minimum(simd.maximum(least, distance), second)
        least = simd.minimum(distance, least)
    label = first_nearest(distances)
    is_own = simd.lane_numbers(DOUBLE_LANES) == label % DOUBLE_LANES
    runner_up = simd.min_lanes(simd.select(is_own, second, least))
    gap = math.sqrt(runner_up) * SHRINK - math.sqrt(distances[label])
    return label, min(gap * centers.scale * SHRINK, 1 / UNDERFLOW)
