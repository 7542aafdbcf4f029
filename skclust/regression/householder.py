"""A QR factorisation by reflections (Householder, 1958) that takes a tile of rows at a time.

Only ``[R | Q^T Y]`` is kept, with a row for each term, and each target's residual sum of squares.
"""

import math

import numpy as np

from skclust._core import vectors as simd
from skclust._core.compilation import kernel, subkernel
from skclust._core.memory import scratch
from skclust._core.threads import stop_if_cancelled
from skclust.regression.design import write_design

TILE_ROWS = 8 * simd.DOUBLE_LANES  # A reflector of this length stays in registers.
# Columns have norms near 1, so one with this sum of squares is far below their rounding.
NEGLIGIBLE = 1e-44
CALL_FLOPS = 5e9  # Kernels cannot be interrupted: return to Python after this much work.


def triangularise(columns: np.ndarray, n_terms: int) -> tuple[np.ndarray, np.ndarray]:
    """Return ``[R | Q^T Y]`` and the residual sums of squares of ``[A | Y]``, given transposed."""
    factor, rss = np.zeros((n_terms, len(columns))), np.zeros(len(columns) - n_terms)
    add_rows(columns, factor, rss)
    return factor, rss


def add_rows(columns: np.ndarray, factor: np.ndarray, rss: np.ndarray, n_features: int = 0) -> None:
    """Update a factor in place. With ``n_features``, the rows are the design of a table."""
    tile = scratch("reflections", (factor.shape[1], TILE_ROWS), np.float64)
    step = TILE_ROWS * math.ceil(CALL_FLOPS / (2 * TILE_ROWS * (factor.size + 1)))
    for start in range(0, columns.shape[1], step):
        stop_if_cancelled()
        some = np.ascontiguousarray(columns[:, start : start + step])
        reflect_rows(some, n_features, tile, factor, rss)


@kernel
def reflect_rows(
    columns: np.ndarray, n_features: int, tile: np.ndarray, factor: np.ndarray, rss: np.ndarray
) -> None:
    """Do the work of `add_rows`, in a ``tile`` of ``TILE_ROWS`` for each column of the factor."""
    for start in range(0, columns.shape[1], TILE_ROWS):
        if n_features:
            write_design(columns, n_features, start, tile)
        else:
            n_left = columns.shape[1] - start
            for column in range(len(columns)):
                some = simd.load_first(columns, (column, start), TILE_ROWS, n_left)
                simd.store(tile, (column, 0), some)
        _reflect_tile(tile, factor, rss)


@subkernel
def _reflect_tile(tile: np.ndarray, factor: np.ndarray, rss: np.ndarray) -> None:
    """Reflect each term's column of the tile onto the factor's diagonal."""
    n_terms, n_columns = factor.shape
    for term in range(n_terms):
        tail = simd.load(tile, (term, 0), TILE_ROWS)
        squares = simd.sum_lanes(tail * tail)
        if squares < NEGLIGIBLE:
            continue
        diagonal = factor[term, term]
        # With the diagonal's sign, the reflector (head, tail) suffers no cancellation.
        norm = math.copysign(math.sqrt(diagonal * diagonal + squares), diagonal)
        head = diagonal + norm
        strength = -1 / (norm * head)
        factor[term, term] = -norm
        for column in range(term + 1, n_columns):
            values = simd.load(tile, (column, 0), TILE_ROWS)
            step = strength * (head * factor[term, column] + simd.sum_lanes(tail * values))
            factor[term, column] += step * head
            simd.store(tile, (column, 0), simd.multiply_add(tail, step, values))
    for target in range(len(rss)):
        residuals = simd.load(tile, (n_terms + target, 0), TILE_ROWS)
        rss[target] += simd.sum_lanes(residuals * residuals)
