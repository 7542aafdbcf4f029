"""Assignment for many features, with a lower bound for each group of centres.

The bounds are from Ding et al., "Yinyang K-Means" (ICML 2015), though our groups are simply runs
of consecutive centres. Also our own: distances are estimated from int16 rows, and each group is
multiplied by a list of just those rows whose bound on it fails, so pruning leaves no lane idle.

An estimate is ``|c|^2 - 2 x.c`` between rounded rows. A panel is one vector's worth of centres.
"""

from threading import get_ident
from typing import Any, NamedTuple

import numpy as np

from skclust._core import quantized
from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import Allocator, aligned_zeros, lasting, scratch
from skclust._core.quantized import EXPANSION_ROUNDING, ROWS_AT_ONCE, UNDERFLOW, Codes
from skclust._core.rows import squared_distance
from skclust._core.vectors import LANES, round_up
from skclust.kmeans.assign.exact import Prepare, Search, distance_buffer, first_nearest
from skclust.kmeans.assign.hamerly import SHRINK, look_up

TILE = 256  # Rows searched together.
_MIN_GROUPS = 8  # Beyond these, bounds take at most half the memory of float32 rows.
_LIST_ROOM = TILE + LANES
_N_PRODUCTS = ROWS_AT_ONCE * LANES
_PREFETCHED_PAIRS = 768
_INFINITY = np.float32(np.inf)


class _Bounds(NamedTuple):
    """What is known of each row, padded to whole tiles."""

    labels: np.ndarray
    upper: np.ndarray  # On the distance to its centre.
    lower: np.ndarray  # (tile, group, row): on the distance to the group's other centres.


class _Centers(NamedTuple):
    """The centres. All but ``exact`` are padded to whole groups."""

    exact: np.ndarray
    codes: Codes
    panels: np.ndarray
    drifts: np.ndarray
    group_drifts: np.ndarray
    worst_error: np.float32
    relative_error: np.float32  # The most that a centre's rounding error is of its length.


class _Work(NamedTuple):
    """Scratch space for one tile."""

    estimates: np.ndarray  # (panel, row, centre in the panel)
    minima: np.ndarray  # (group, row): the least estimate, and infinity if there is none.
    distances: np.ndarray  # One row's exact distances.


def method(X: np.ndarray, first_centers: np.ndarray, allocate: Allocator) -> Prepare:
    """Keep for each chunk its rows in int16, and their bounds."""
    (n_centers, n_features), frame = first_centers.shape, quantized.frame_of(X, first_centers)
    group_size = round_up(-(-n_centers // max(_MIN_GROUPS, n_features // 2)), LANES)
    n_groups = -(-n_centers // group_size)

    n_padded, n_pairs = n_groups * group_size, -(-n_features // 2)
    codes = quantized.empty_codes(n_centers, n_features, n_padded, lasting)
    codes.norms[n_centers:] = np.inf
    round_centers = quantized.rounder(frame, np.float64, codes)
    panels = aligned_zeros((n_padded // LANES, n_pairs, LANES), np.int32)
    moves = np.zeros(n_padded, np.float32), np.empty(n_groups, np.float32)

    work_spaces: dict[int, _Work] = {}

    def work_space() -> _Work:
        if (thread := get_ident()) not in work_spaces:
            estimates = scratch("estimates", (len(panels), TILE, LANES), np.float32)
            minima = scratch("minima", (n_groups, TILE), np.float32)
            work_spaces[thread] = _Work(estimates, minima, distance_buffer(n_padded))
        return work_spaces[thread]

    def prepare(centers: np.ndarray, drifts: np.ndarray) -> Search | None:
        round_centers(centers)
        errors = _pack(codes.pairs, codes.norms, codes.errors, drifts, frame.scale, panels, *moves)
        packed = _Centers(centers, codes, panels, *moves, *map(np.float32, errors))

        def search(start: int, labels: np.ndarray, state: Any) -> Any:
            chunk = X[start : start + len(labels)]
            if state is None:
                bounds = _initial_bounds(len(chunk), n_groups, allocate)
                state = quantized.quantize(chunk, frame, len(bounds.upper), allocate), bounds
            _search(chunk, *state, packed, work_space())
            labels[:] = state[1].labels[: len(labels)]
            return state

        return search if packed.worst_error < np.inf else None

    return prepare


@kernel
def _pack(
    pairs: np.ndarray,
    norms: np.ndarray,
    errors: np.ndarray,
    exact_drifts: np.ndarray,
    scale: float,
    panels: np.ndarray,
    drifts: np.ndarray,
    group_drifts: np.ndarray,
) -> tuple[Any, Any]:
    """Lay out the rounded centres and their drifts. Return the worst and the relative error."""
    n_centers, group_size = len(pairs), len(drifts) // len(group_drifts)
    worst = relative = np.float32(0)
    group_drifts.fill(0)
    for center in range(n_centers):
        worst = max(worst, errors[center])
        relative = max(relative, errors[center] / np.float32(np.sqrt(norms[center]) + UNDERFLOW))
        drifts[center] = min(exact_drifts[center] * (scale / SHRINK), UNDERFLOW**-2)
        group = center // group_size
        group_drifts[group] = max(group_drifts[group], drifts[center])
        for pair in range(panels.shape[1]):
            panels[center // LANES, pair, center % LANES] = pairs[center, pair]
    return worst, relative


def _initial_bounds(n_rows: int, n_groups: int, allocate: Allocator) -> _Bounds:
    upper = np.full(round_up(n_rows, TILE), np.inf, np.float32)
    upper[n_rows:] = -np.inf  # Padding never needs a search.
    lower = allocate("bounds", (len(upper) // TILE, n_groups, TILE), np.float32)
    lower.fill(0)
    return _Bounds(np.zeros(len(upper), np.int32), upper, lower)


@kernel
def _search(X: np.ndarray, rows: Codes, bounds: _Bounds, centers: _Centers, work: _Work) -> None:
    listed, radii = simd.local_array(_LIST_ROOM, np.int32), simd.local_array(TILE, np.float32)
    for start in range(0, len(bounds.upper), TILE):
        if not _global_filter(rows, bounds, start, centers, listed, radii):
            continue
        for group in range(len(work.minima)):
            n_listed = _group_filter(bounds, start, centers, group, radii, listed)
            _estimate_group(rows, listed, n_listed, start, centers, group, work)
        for at in range(0, TILE, LANES):
            searched = simd.mask_bits(simd.load(radii, at, LANES) >= 0)
            if searched:
                near_ties = searched & _choose(rows, bounds, start, at, searched, centers, work)
                while near_ties:
                    _settle(X, rows, bounds, start + at + simd.lowest_bit(near_ties), centers, work)
                    near_ties &= near_ties - 1


@subkernel
def _bracket(estimate: Any, norm: Any, error: Any, centers: _Centers, side: float) -> Any:
    """Turn estimates into upper (``side`` 1) or lower (``side`` -1) bounds on the distance."""
    rounding = side * EXPANSION_ROUNDING
    square = (estimate + norm) * (1 + rounding) + norm * rounding
    distance = simd.square_root(simd.maximum(square, 0))
    center_length = simd.square_root(norm) + distance  # At most, by the triangle inequality.
    center_error = simd.minimum(center_length * centers.relative_error, centers.worst_error)
    return distance + (error + center_error) * side


@subkernel
def _append(listed: np.ndarray, n_listed: int, first_row: int, chosen: Any) -> int:
    simd.store(listed, n_listed, simd.true_lanes(chosen) + first_row)
    return n_listed + simd.count_true(chosen)


@subkernel
def _global_filter(
    rows: Codes,
    bounds: _Bounds,
    start: int,
    centers: _Centers,
    listed: np.ndarray,
    radii: np.ndarray,
) -> int:
    """Loosen a tile's bounds by the drifts, and tighten the upper ones that then cross a lower.

    ``radii`` gets the upper bound of rows that need a search, and minus infinity for the rest.
    Return zero if no row does.
    """
    lower, n_listed = bounds.lower[start // TILE], 0
    for at in range(0, TILE, LANES):
        nearest_rival = simd.splat(_INFINITY, LANES)
        for group in range(len(lower)):
            group_drift = simd.element(centers.group_drifts, group)
            bound = simd.load(lower, (group, at), LANES) * SHRINK - group_drift
            simd.store(lower, (group, at), bound)
            nearest_rival = simd.minimum(nearest_rival, bound)
        drift = look_up(centers.drifts, simd.load(bounds.labels, start + at, LANES))
        upper = simd.load(bounds.upper, start + at, LANES) * (1 / SHRINK) + drift
        simd.store(bounds.upper, start + at, upper)
        simd.store(radii, at, nearest_rival)
        crossed = (nearest_rival <= upper) & (upper < np.inf)
        n_listed = _append(listed, n_listed, start + at, crossed)
    own = simd.local_array(TILE, np.float32)
    simd.store(own, 0, simd.splat(_INFINITY, TILE))
    codes, ahead = centers.codes, 1 + _PREFETCHED_PAIRS // rows.pairs.shape[1]
    for position in range(n_listed):
        row, upcoming = np.uint32(listed[position]), listed[min(position + ahead, n_listed - 1)]
        label = np.uint32(bounds.labels[row])
        code_product = quantized.code_product(rows.pairs, row, codes.pairs, label, upcoming)
        product = np.float32(code_product) * (rows.steps[row] * codes.steps[label])
        own[row % np.uint32(TILE)] = codes.norms[label] - (product + product)
    in_doubt = 0
    for at in range(0, TILE, LANES):
        norm = simd.load(rows.norms, start + at, LANES)
        error = simd.load(rows.errors, start + at, LANES)
        measured = _bracket(simd.load(own, at, LANES), norm, error, centers, 1.0)
        upper = simd.minimum(measured, simd.load(bounds.upper, start + at, LANES))
        simd.store(bounds.upper, start + at, upper)
        doubtful = simd.load(radii, at, LANES) <= upper
        simd.store(radii, at, simd.select(doubtful, upper, -np.inf))
        in_doubt |= simd.mask_bits(doubtful)
    return in_doubt


@subkernel
def _group_filter(
    bounds: _Bounds,
    start: int,
    centers: _Centers,
    group: int,
    radii: np.ndarray,
    listed: np.ndarray,
) -> int:
    """List the rows to be searched that belong to the group or may move to it."""
    lower, n_listed = bounds.lower[start // TILE], 0
    size = len(centers.drifts) // len(lower)
    for at in range(0, TILE, LANES):
        place = simd.load(bounds.labels, start + at, LANES) - group * size
        bound = simd.select((place >= 0) & (place < size), 0, simd.load(lower, (group, at), LANES))
        needed = simd.maximum(bound, 0) <= simd.load(radii, at, LANES)
        n_listed = _append(listed, n_listed, start + at, needed)
    if n_listed:
        simd.store(listed, n_listed, simd.splat(listed[n_listed - 1], ROWS_AT_ONCE))
    return n_listed


@subkernel
def _estimate_group(
    rows: Codes,
    listed: np.ndarray,
    n_listed: int,
    start: int,
    centers: _Centers,
    group: int,
    work: _Work,
) -> None:
    (estimates, minima, _), products = work, simd.local_array(_N_PRODUCTS, np.int32)
    for at in range(0, TILE, LANES):
        simd.store(minima, (group, at), simd.splat(_INFINITY, LANES))
    n_panels = len(centers.panels) // len(minima)
    for panel in range(group * n_panels, (group + 1) * n_panels):
        norms = simd.load(centers.codes.norms, panel * LANES, LANES)
        factors = simd.load(centers.codes.steps, panel * LANES, LANES) * -2
        for first in range(0, n_listed, ROWS_AT_ONCE):
            quantized.panel_products(rows.pairs, listed, first, centers.panels, panel, products)
            for line in range(ROWS_AT_ONCE):
                row = simd.element(listed, first + line)
                product = simd.convert(simd.load(products, line * LANES, LANES), np.float32)
                step = simd.element(rows.steps, row)
                estimate = simd.multiply_add(product, factors * step, norms)
                simd.store(estimates, (panel, row - start, 0), estimate)
                place = group, row - start
                least = simd.splat(simd.min_lanes(estimate), 1)
                simd.store(minima, place, simd.minimum(least, simd.load(minima, place, 1)))


@subkernel
def _choose(
    rows: Codes, bounds: _Bounds, start: int, at: int, searched: int, centers: _Centers, work: _Work
) -> int:
    """Give a vector of rows their best estimate's label and new bounds; return the near ties."""
    lower, (estimates, minima, _) = bounds.lower[start // TILE], work
    least, best_groups = simd.splat(_INFINITY, LANES), simd.splat(np.int32(0), LANES)
    for group in range(len(lower)):
        estimate = simd.load(minima, (group, at), LANES)
        best_groups = simd.select(estimate < least, group, best_groups)
        least = simd.minimum(estimate, least)
    groups, runners_up = simd.local_array(LANES, np.int32), simd.local_array(LANES, np.float32)
    simd.store(groups, 0, best_groups)
    n_panels = len(centers.panels) // len(lower)
    while searched:
        lane = simd.lowest_bit(searched)
        panels = range(groups[lane] * n_panels, (groups[lane] + 1) * n_panels)
        best = minima[groups[lane], at + lane]
        label, runners_up[lane] = _find(estimates, panels, at + lane, best)
        bounds.labels[start + at + lane] = label
        searched &= searched - 1
    norm = simd.load(rows.norms, start + at, LANES)
    error = simd.load(rows.errors, start + at, LANES)
    upper = _bracket(least, norm, error, centers, 1.0)
    unchanged = simd.load(bounds.upper, start + at, LANES)
    simd.store(bounds.upper, start + at, simd.select(least < np.inf, upper, unchanged))
    nearest_rival = simd.splat(_INFINITY, LANES)
    for group in range(len(lower)):
        estimate = simd.load(minima, (group, at), LANES)
        measured = estimate < np.inf
        if simd.mask_bits(measured):
            estimate = simd.select(best_groups == group, simd.load(runners_up, 0, LANES), estimate)
            bound = simd.maximum(_bracket(estimate, norm, error, centers, -1.0), 0)
            unchanged = simd.load(lower, (group, at), LANES)
            simd.store(lower, (group, at), simd.select(measured, bound, unchanged))
            nearest_rival = simd.minimum(nearest_rival, simd.select(measured, bound, np.inf))
    return simd.mask_bits(nearest_rival <= upper)


@subkernel
def _find(estimates: np.ndarray, panels: range, place: int, best: float) -> tuple[int, float]:
    """Return the label of a row's best estimate in some panels, and the next best estimate."""
    label, runner_up = -1, simd.splat(_INFINITY, LANES)
    for panel in panels:
        estimate = simd.load(estimates, (panel, place, 0), LANES)
        hits = simd.mask_bits(estimate == best)
        if hits and label < 0:
            label = panel * LANES + simd.lowest_bit(hits)
            estimate = simd.select(simd.lane_numbers(LANES) == label % LANES, np.inf, estimate)
        runner_up = simd.minimum(runner_up, estimate)
    return label, simd.min_lanes(runner_up)


@subkernel
def _settle(
    X: np.ndarray, rows: Codes, bounds: _Bounds, row: int, centers: _Centers, work: _Work
) -> None:
    """Label a near tie by exact distances to every centre that could win."""
    lower, (estimates, minima, distances) = bounds.lower[row // TILE], work
    place, upper, n_panels = row % TILE, bounds.upper[row], len(centers.panels) // len(lower)
    # The estimated winner may lose, and its group's lower bound does not cover it.
    lower[bounds.labels[row] // (n_panels * LANES), place] = 0
    norm, error = simd.splat(rows.norms[row], LANES), simd.splat(rows.errors[row], LANES)
    distances.fill(np.inf)
    for group in range(len(lower)):
        if lower[group, place] > upper or minima[group, place] == np.inf:
            continue
        for panel in range(group * n_panels, (group + 1) * n_panels):
            estimate = simd.load(estimates, (panel, place, 0), LANES)
            rivals = simd.mask_bits(_bracket(estimate, norm, error, centers, -1.0) <= upper)
            while rivals:
                center = panel * LANES + simd.lowest_bit(rivals)
                if center < len(centers.exact):
                    distances[center] = squared_distance(X, row, centers.exact, center)
                rivals &= rivals - 1
    bounds.labels[row] = first_nearest(distances)
