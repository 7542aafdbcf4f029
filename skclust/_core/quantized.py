"""Rows rounded to int16, whose dot products run at twice the speed of float32.

A rounded row lies within a known ``error`` of the true one. So by the triangle inequality, a
distance between rounded rows brackets the true distance, and only near ties need the data.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import Allocator, aligned_empty, lasting, scratch
from skclust._core.tables import spread_sample, typical_row
from skclust._core.vectors import LANES, round_up

ROWS_AT_ONCE = 8  # Enough sums in flight to hide the latency of a multiply-add.
# float32 rounding in |x|^2 - 2 x.y + |y|^2, relative to |x|^2 plus the result.
EXPANSION_ROUNDING = 2e-6
EPSILON = 2.0**-24  # The most that one float32 operation rounds by, relative to its result.
UNDERFLOW = 1e-18  # A length whose square float32 may lose.
_FRAMED_VALUES = _PREFETCHED_VALUES = 1024
_MAX_CODE = 32_767
_MAX_CODE_NORM = 46_300  # Its square fits in int32.


class Frame(NamedTuple):
    """Coordinates, ``(x - origin) * scale``, in which float32 keeps the data's detail."""

    origin: np.ndarray  # In the data's dtype.
    scale: float  # A power of two, so that it rounds nothing.


class Codes(NamedTuple):
    """Rows in a frame, each near ``step * code``."""

    pairs: np.ndarray  # int32, each holding the int16 codes of two features.
    steps: np.ndarray
    norms: np.ndarray  # Squared length of the rounded row.
    errors: np.ndarray  # Distance to the true row; infinite if float32 cannot hold that.


def frame_of(X: np.ndarray, others: np.ndarray) -> Frame:
    """Return a frame in which typical rows of ``X`` and ``others`` are at most of order one."""
    origin = typical_row(X)
    spread = np.abs(np.concatenate([spread_sample(X), spread_sample(others)]) - origin).max()
    return Frame(origin, unit_scale(spread, X.dtype))


def unit_scale(length: float, dtype: np.dtype) -> float:
    """Return the power of two that brings a length near one, within what the dtype holds."""
    limit = np.finfo(dtype).maxexp // 2
    return math.ldexp(1.0, -min(max(math.frexp(length)[1], -limit), limit))


def quantize(
    X: np.ndarray, frame: Frame, padded_rows: int = 0, allocate: Allocator = lasting
) -> Codes:
    """Round the rows, on this thread. Steps, norms and errors are padded with zeros."""
    codes = empty_codes(len(X), X.shape[1], padded_rows, allocate)
    rounder(frame, X.dtype, codes)(X)
    return codes


def empty_codes(n_rows: int, n_features: int, padded_rows: int, allocate: Allocator) -> Codes:
    """Return room for rounded rows."""
    pairs = allocate("codes", (n_rows, round_up(n_features, 2 * LANES)), np.int16).view(np.int32)
    length = max(n_rows, padded_rows)
    return Codes(pairs, *[np.zeros(length, np.float32) for _ in range(3)])


def rounder(frame: Frame, dtype: Any, codes: Codes) -> Callable[[np.ndarray], None]:
    """Return a function that rounds rows of a dtype into ``codes``, on this thread."""
    origin, halves = frame.origin.astype(dtype, copy=False), codes.pairs.view(np.int16)
    width = halves.shape[1]
    framed = scratch("framed", (1 + _FRAMED_VALUES // width, width), np.float32)
    return lambda X: _round_rows(X, origin, frame.scale, framed, halves, *codes[1:])


def as_panels(pairs: np.ndarray, n_features: int) -> np.ndarray:
    """Lay out a multiple of ``LANES`` rows as (panel, pair of features, row in the panel)."""
    pairs = pairs[:, : -(-n_features // 2)]
    panels = aligned_empty((len(pairs) // LANES, pairs.shape[1], LANES), np.int32)
    panels[:] = pairs.reshape(len(panels), LANES, -1).transpose(0, 2, 1)
    return panels


@kernel
def _round_rows(
    X: np.ndarray,
    origin: np.ndarray,
    scale: float,
    framed: np.ndarray,
    codes: np.ndarray,
    steps: np.ndarray,
    norms: np.ndarray,
    errors: np.ndarray,
) -> None:
    code_norm = np.float32(_MAX_CODE_NORM - math.sqrt(X.shape[1]))  # Rounding lengthens a row.
    # Short passes over a few rows keep several rows' long chains of arithmetic in flight.
    for first in range(0, len(X), len(framed)):
        rows = range(first, min(first + len(framed), len(X)))
        for row in rows:
            norms[row], steps[row] = _frame_row(X, row, origin, scale, framed[row - first])
        for row in rows:
            length = math.sqrt(norms[row])
            steps[row] = max(length / code_norm, steps[row] / np.float32(_MAX_CODE)) + UNDERFLOW
            errors[row] = 3e-7 * length + UNDERFLOW  # float32's rounding of the row itself.
        for row in rows:
            if norms[row] < UNDERFLOW**-2:
                norms[row], residual = _round_row(framed[row - first], steps[row], codes[row])
                errors[row] += np.float32(1.01) * residual
            else:  # With a step of zero, the codes do not matter.
                steps[row], norms[row], errors[row] = 0, 0, np.inf


@subkernel
def _frame_row(
    X: np.ndarray, row: int, origin: np.ndarray, scale: float, framed: np.ndarray
) -> tuple[float, float]:
    """Write a row in the frame; return its squared length and its largest magnitude."""
    squares = largest = simd.splat(np.float32(0), LANES)
    for at in range(0, len(framed), LANES):
        simd.prefetch(X, (row, at + _PREFETCHED_VALUES))
        left = len(origin) - at
        centered = simd.load_first(X, (row, at), LANES, left)
        centered -= simd.load_first(origin, at, LANES, left)
        values = simd.convert(centered * scale, np.float32)
        simd.store(framed, at, values)
        squares = simd.add_square(values, squares)
        largest = simd.maximum(largest, simd.absolute(values))
    return simd.sum_lanes(squares), simd.max_lanes(largest)


@subkernel
def _round_row(framed: np.ndarray, step: float, codes: np.ndarray) -> tuple[float, float]:
    """Write a row's codes; return the rounded row's squared length and how far it moved."""
    squares, residuals = simd.splat(np.int32(0), LANES), simd.splat(np.float32(0), LANES)
    for at in range(0, len(framed), LANES):
        values = simd.load(framed, at, LANES)
        rounded = simd.round_lanes(values * (np.float32(1) / step))
        residuals = simd.add_square(simd.multiply_add(rounded, -step, values), residuals)
        code = simd.convert(rounded, np.int32)
        squares += code * code
        simd.store(codes, at, simd.convert(code, np.int16))
    return np.float64(simd.sum_lanes(squares)) * step * step, math.sqrt(simd.sum_lanes(residuals))


@subkernel
def panel_products(
    pairs: np.ndarray, rows: np.ndarray, first: int, panels: np.ndarray, panel: int, out: np.ndarray
) -> None:
    """Write the code products of ``rows[first:first + 8]`` with a panel, row after row."""
    r0, r1, r2, r3 = rows[first], rows[first + 1], rows[first + 2], rows[first + 3]
    r4, r5, r6, r7 = rows[first + 4], rows[first + 5], rows[first + 6], rows[first + 7]
    t0 = t1 = t2 = t3 = t4 = t5 = t6 = t7 = simd.splat(np.int32(0), LANES)
    for pair in range(panels.shape[1]):
        column = simd.load(panels, (panel, pair, 0), LANES)
        t0 = simd.multiply_add_pairs(column, simd.element(pairs, (r0, pair)), t0)
        t1 = simd.multiply_add_pairs(column, simd.element(pairs, (r1, pair)), t1)
        t2 = simd.multiply_add_pairs(column, simd.element(pairs, (r2, pair)), t2)
        t3 = simd.multiply_add_pairs(column, simd.element(pairs, (r3, pair)), t3)
        t4 = simd.multiply_add_pairs(column, simd.element(pairs, (r4, pair)), t4)
        t5 = simd.multiply_add_pairs(column, simd.element(pairs, (r5, pair)), t5)
        t6 = simd.multiply_add_pairs(column, simd.element(pairs, (r6, pair)), t6)
        t7 = simd.multiply_add_pairs(column, simd.element(pairs, (r7, pair)), t7)
    for line, total in enumerate((t0, t1, t2, t3, t4, t5, t6, t7)):
        simd.store(out, line * LANES, total)


@subkernel
def code_product(
    pairs: np.ndarray, row: int, other_pairs: np.ndarray, other: int, upcoming: int
) -> Any:
    """Return the product of two rows' codes, and start loading an upcoming row."""
    total = simd.splat(np.int32(0), LANES)
    for at in range(0, pairs.shape[1], LANES):
        simd.prefetch(pairs, (upcoming, at))
        codes = simd.load(pairs, (row, at), LANES)
        total = simd.multiply_add_pairs(codes, simd.load(other_pairs, (other, at), LANES), total)
    return simd.sum_lanes(total)
