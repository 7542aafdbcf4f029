"""An order of the distinct rows that depends on neither their given order nor their units.

Rows are ranked by their projection on a fixed direction, and copies become one row with their
summed weight.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skclust._core import vectors as simd
from skclust._core.blocks import Block
from skclust._core.compilation import kernel
from skclust._core.rows import Rows, by_layout, kernel_rows, prefetch_row, rows_equal
from skclust._core.sorting import map_sorted
from skclust._core.tables import values_per_row
from skclust._core.threads import map_chunks
from skclust._core.validation import Points
from skclust._core.vectors import LANES, round_up
from skclust.kmeans.statistics import kernel_weights, weight_of

_ROWS_AHEAD = 16


class Ranking(NamedTuple):
    """Row numbers, with a weight for each."""

    rows: np.ndarray
    weights: np.ndarray


def rank_rows(block: Block) -> Ranking:
    """Order the distinct rows that have weight."""
    X, n_rows, direction = kernel_rows(block.X), block.X.shape[0], _direction(block.X.shape[1])
    # A code is a key whose last bits hold its row's number, which sorts far faster than a pair.
    row_bits = (1 << n_rows.bit_length()) - 1
    codes, rows, weights = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64), np.empty(n_rows)

    def encode(start: int, stop: int) -> None:
        _encode(X, direction, start, row_bits, codes[start:stop])

    def rank_sorted(start: int, keys: np.ndarray) -> slice:
        own = slice(start, start + len(keys))
        count, has_ties = _decode(X, kernel_weights(block), row_bits, keys, rows[own], weights[own])
        if has_ties:
            count = _settle_ties(block.X, row_bits, keys[:count], rows[own], weights[own])
        return slice(start, start + count)

    map_chunks(encode, n_rows, 1 + values_per_row(block.X) / 5, 1 << 14, calls_blas=False)
    count = 0
    for kept in map_sorted(rank_sorted, codes, row_bits):
        if kept.start > count:  # Close the gap that copies left.
            for column in rows, weights:
                column[count : count + kept.stop - kept.start] = column[kept]
        count += kept.stop - kept.start
    return Ranking(rows[:count], weights[:count])


def _settle_ties(
    X: Points, row_bits: int, keys: np.ndarray, rows: np.ndarray, weights: np.ndarray
) -> int:
    """Order unequal rows with equal keys by their offsets from each other, and merge copies."""
    before_ties = np.flatnonzero(keys[1:] == keys[:-1])
    tied = np.union1d(before_ties, before_ties + 1)
    firsts = keys.searchsorted(keys[tied])
    offsets = X[rows[tied]].astype(float) - X[rows[firsts]]
    direction = _direction(X.shape[1])[: X.shape[1]]
    # Unlike in BLAS, equal rows give equal bits.
    along = offsets @ direction if sparse.issparse(X) else np.einsum("ij,j->i", offsets, direction)
    order = tied[np.lexsort((along, firsts))]
    rows[tied], weights[tied] = rows[order], weights[order]
    merged = np.empty(X.shape[0])  # By row number.
    merged[rows[: len(keys)]] = weights[: len(keys)]
    return _decode(kernel_rows(X), merged, row_bits, keys | rows[: len(keys)], rows, weights)[0]


@lru_cache(maxsize=4)
def _direction(n_features: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=round_up(n_features, LANES))


def _dense_projection(X: Rows, row: int, direction: np.ndarray) -> float:
    total = simd.splat(0.0, LANES)
    for at in range(0, X.shape[1], LANES):
        values = simd.convert(simd.load_first(X, (row, at), LANES, X.shape[1] - at), np.float64)
        total = simd.multiply_add(values, simd.load(direction, at, LANES), total)
    return simd.sum_lanes(total)


@by_layout(_dense_projection)
def _projection(X: Rows, row: int, direction: np.ndarray) -> float:
    total = 0.0
    for entry in range(X.indptr[row], X.indptr[row + 1]):
        total += simd.element(X.data, entry) * simd.element(direction, X.indices[entry])
    return total


@kernel
def _encode(X: Rows, direction: np.ndarray, start: int, row_bits: int, codes: np.ndarray) -> None:
    for at in range(len(codes)):
        prefetch_row(X, min(start + at + _ROWS_AHEAD, start + len(codes) - 1))
        key = np.float64(_projection(X, start + at, direction)).view(np.int64)
        key ^= (key >> 63) & (2**63 - 1)  # Negative floats now sort as their integers do.
        codes[at] = key & ~row_bits | start + at


@kernel
def _decode(
    X: Rows,
    given_weights: np.ndarray,
    row_bits: int,
    codes: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
) -> tuple[int, bool]:
    """Part codes into keys, in place, and rows; drop the weightless, and merge copies in a run.

    Return how many rows are left, and whether two of them have one key.
    """
    count, has_ties = 0, False
    for code in codes:
        key, row = code & ~row_bits, code & row_bits
        weight, is_tied = weight_of(given_weights, row), count > 0 and key == codes[count - 1]
        if is_tied and rows_equal(X, row, rows[count - 1]):
            weights[count - 1] += weight
        elif weight > 0:
            codes[count], rows[count], weights[count] = key, row, weight
            count, has_ties = count + 1, has_ties | is_tied
    return count, has_ties
