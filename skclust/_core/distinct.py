"""Find the distinct rows of a dense or sparse matrix."""

from typing import NamedTuple

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.rows import Rows, by_layout, kernel_rows, rows_equal
from skclust._core.sorting import map_sorted
from skclust._core.tables import values_per_row
from skclust._core.threads import map_chunks
from skclust._core.validation import Points, as_points

_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which scatters bits well.
_HALF = np.uint64(32)


class DistinctRows(NamedTuple):
    """The groups of equal rows, numbered in order of first occurrence."""

    first: np.ndarray  # the first row of each group, ascending
    inverse: np.ndarray  # each row's group, so that X[first][inverse] equals X
    counts: np.ndarray  # the rows in each group


def distinct_rows(X: Points) -> DistinctRows:
    """Group the equal rows of a dense array or sparse matrix; -0.0 equals 0.0."""
    X = as_points(X)
    n_rows = X.shape[0]
    if not isinstance(X, np.ndarray) and not X.data.all():
        X = X.copy()
        X.eliminate_zeros()
    rows, hashes = kernel_rows(X), np.empty(n_rows, np.uint64)
    map_chunks(lambda a, b: _hash_rows(rows, a, b, hashes), n_rows, 2 + values_per_row(X) / 2)
    # Sorting is far quicker than filling a table, and it mostly settles the matter.
    if not any(map_sorted(lambda _, run: (run[1:] == run[:-1]).any(), hashes.astype(np.int64))):
        return DistinctRows(np.arange(n_rows), np.arange(n_rows), np.ones(n_rows, np.intp))
    table = np.full(2 << n_rows.bit_length(), -1, np.int32)
    first, inverse = np.empty(n_rows, np.intp), np.empty(n_rows, np.intp)
    n_groups = _group_rows(rows, hashes, table, first, inverse)
    return DistinctRows(first[:n_groups], inverse, np.bincount(inverse))


@subkernel
def _scramble(value: float, feature: int) -> np.uint64:
    """Hash one entry. A row's hash is the sum, which vectorises."""
    bits = np.float64(value + 0.0).view(np.uint64) + np.uint64(feature) * _ODD
    bits = (bits ^ (bits >> _HALF)) * _ODD
    bits = (bits ^ (bits >> _HALF)) * _ODD
    return bits ^ (bits >> _HALF)


def _dense_hash(X: Rows, row: int) -> np.uint64:
    total = np.uint64(0)
    for feature in range(X.shape[1]):
        total += _scramble(X[row, feature], feature)
    return total


@by_layout(_dense_hash)
def _hash(X: Rows, row: int) -> np.uint64:
    total = np.uint64(0)
    for entry in range(X.indptr[row], X.indptr[row + 1]):
        total += _scramble(X.data[entry], X.indices[entry])
    return total


@kernel
def _hash_rows(X: Rows, start: int, stop: int, hashes: np.ndarray) -> None:
    for row in range(start, stop):
        hashes[row] = _hash(X, row)


@kernel
def _group_rows(
    X: Rows, hashes: np.ndarray, table: np.ndarray, first: np.ndarray, inverse: np.ndarray
) -> int:
    """Look each row up in a table of first rows, with linear probing. Return the group count."""
    n_groups, mask = 0, len(table) - 1
    for row in range(len(hashes)):
        slot = np.int64(hashes[row]) & mask
        while table[slot] >= 0:
            other = table[slot]
            if hashes[other] == hashes[row] and rows_equal(X, row, other):
                inverse[row] = inverse[other]
                break
            slot = (slot + 1) & mask
        else:
            table[slot], first[n_groups], inverse[row] = row, row, n_groups
            n_groups += 1
    return n_groups
