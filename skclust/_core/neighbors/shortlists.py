"""Find wide rows' neighbours among themselves, from one int16 product for each pair of rows.

Each product gives a lower bound on the pair's cost, which is offered to both rows' shortlists.
A row is settled if measuring its shortlist finds enough points under the rest of the bounds.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.neighbors.costs import SQUARES, Found, insert_point, pair_cost
from skclust._core.progress import Tick
from skclust._core.quantized import (
    EXPANSION_ROUNDING,
    ROWS_AT_ONCE,
    Codes,
    Frame,
    as_panels,
    frame_of,
    panel_products,
    quantize,
)
from skclust._core.threads import map_chunks, map_tasks
from skclust._core.vectors import (
    LANES,
    convert,
    lane_numbers,
    load,
    local_array,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    multiply_add,
    round_up,
    select,
    store,
)

# For any share t, (distance - error)^2 >= (1 - t) distance^2 - error^2 / t. That needs no root.
_SHARE = 1 / 1024
_SPARE = 5  # Shortlists have at least this many places more than the neighbours wanted.
_BLOCK_ROWS = 1024  # Two blocks of codes stay in the level 2 cache.
_TILE = ROWS_AT_ONCE * LANES


class _Rounded(NamedTuple):
    """A pair's bound is ``1 - _SHARE`` times its two offsets less twice its product."""

    pairs: np.ndarray
    panels: np.ndarray
    steps: np.ndarray
    offsets: np.ndarray  # Infinite for the rows that pad the last panel.


class _Shortlists(NamedTuple):
    """Each row's least bounds, ascending from column 1. Column 0 stops insertions."""

    bounds: np.ndarray
    points: np.ndarray
    worst: np.ndarray  # The last column of the bounds, contiguous.


def search_shortlists(X: np.ndarray, found: Found, tick: Tick) -> np.ndarray:
    """Fill the lists, which start empty. Return the rows left unsettled by ties or close calls."""
    frame = frame_of(X, X)
    rounded = _round_rows(X, frame)
    n_padded, k = len(rounded.steps), found.keys.shape[1]
    bounds = np.full((n_padded, 1 + round_up(k + max(_SPARE, k // 4), LANES)), np.inf, np.float32)
    bounds[:, 0] = -np.inf
    lists = _Shortlists(bounds, np.zeros(bounds.shape, np.int32), bounds[:, -1].copy())
    rows = np.arange(n_padded)
    for tasks in _rounds(n_padded):
        map_tasks(lambda blocks: _offer_pairs(rounded, rows, *blocks, lists), tasks)
        tick()
    is_settled, to_bound = np.empty(len(X), bool), frame.scale**2 / (1 - _SHARE)
    map_chunks(
        lambda start, stop: _measure(X, start, stop, lists, to_bound, found, is_settled),
        len(X),
        k * X.shape[1] / 2,
    )
    return np.flatnonzero(~is_settled)


def _round_rows(X: np.ndarray, frame: Frame) -> _Rounded:
    chunks = map_chunks(lambda start, stop: quantize(X[start:stop], frame), len(X), X.shape[1])
    padding = [np.zeros((-len(X) % LANES, *part.shape[1:]), part.dtype) for part in chunks[0]]
    codes = Codes(*map(np.concatenate, zip(*chunks, padding)))
    doubt = codes.errors**2 * (2 / (_SHARE * (1 - _SHARE)))
    offsets = codes.norms * (1 - 4 * EXPANSION_ROUNDING) - doubt
    offsets[len(X) :] = np.inf
    return _Rounded(codes.pairs, as_panels(codes.pairs, X.shape[1]), codes.steps, offsets)


def _rounds(n_rows: int) -> Iterator[list[tuple[int, ...]]]:
    """Pair up blocks of rows as in a tournament, so that no two tasks of a round share a list."""
    n_blocks = 2 if n_rows <= _BLOCK_ROWS else round_up(-(-n_rows // _BLOCK_ROWS), 4)
    edges = [n_rows // LANES * block // n_blocks * LANES for block in range(n_blocks + 1)]
    blocks = list(pairwise(edges))
    yield [block + block for block in blocks]
    for _ in range(n_blocks - 1):
        matches = zip(blocks[: n_blocks // 2], reversed(blocks))
        yield [min(match) + max(match) for match in matches]
        blocks.insert(1, blocks.pop())


@kernel
def _offer_pairs(
    rounded: _Rounded,
    rows: np.ndarray,
    start: int,
    stop: int,
    other_start: int,
    other_stop: int,
    lists: _Shortlists,
) -> None:
    """Offer each pair of a row in the first block and a later row in the second."""
    products, held = local_array(_TILE, np.int32), local_array(LANES, np.float32)
    for at in range(other_start, other_stop, LANES):
        steps, offsets = load(rounded.steps, at, LANES) * -2, load(rounded.offsets, at, LANES)
        for first in range(start, min(stop, at + LANES), ROWS_AT_ONCE):
            panel_products(rounded.pairs, rows, first, rounded.panels, at // LANES, products)
            for member in range(ROWS_AT_ONCE):
                row = np.uint64(first + member)
                scaled = convert(load(products, member * LANES, LANES), np.float32) * steps
                bounds = multiply_add(scaled, rounded.steps[row], offsets + rounded.offsets[row])
                hits = mask_bits(bounds < maximum(load(lists.worst, at, LANES), lists.worst[row]))
                if not hits:
                    continue
                hits &= mask_bits(lane_numbers(LANES) > first + member - at)
                store(held, 0, bounds)
                while hits:
                    lane = lowest_bit(hits)
                    _offer(lists, first + member, at + lane, held[lane])
                    _offer(lists, at + lane, first + member, held[lane])
                    hits &= hits - 1


@subkernel
def _offer(lists: _Shortlists, row: int, point: int, bound: float) -> None:
    """Insert a point, a vector of places at a time. One that is too far changes nothing."""
    last = lists.bounds.shape[1] - 1
    lists.worst[row] = min(lists.worst[row], max(bound, lists.bounds[row, last - 1]))
    for at in range(last + 1 - LANES, 0, -LANES):
        old, before = load(lists.bounds, (row, at), LANES), load(lists.bounds, (row, at - 1), LANES)
        points = select(bound < old, point, load(lists.points, (row, at), LANES))
        points = select(bound < before, load(lists.points, (row, at - 1), LANES), points)
        store(lists.bounds, (row, at), minimum(old, maximum(before, bound)))
        store(lists.points, (row, at), points)


@kernel
def _measure(
    X: np.ndarray,
    start: int,
    stop: int,
    lists: _Shortlists,
    to_bound: float,
    found: Found,
    is_settled: np.ndarray,
) -> None:
    """Measure each shortlist in order, up to the first bound that the row's list is under."""
    for row in range(start, stop):
        is_settled[row] = False
        for place in range(1, lists.bounds.shape[1]):
            if lists.bounds[row, place] > found.costs[row, -1] * to_bound:
                is_settled[row] = True
                break
            if lists.bounds[row, place] < np.inf:
                point = lists.points[row, place]
                insert_point(found, row, pair_cost(X, row, X, point, SQUARES), point)
