"""The terms' products ``A^T A``, from under half of the entries that BLAS would compute.

An entry is a fourth moment, the sum of ``u_i u_j u_k u_l``, and is the same for any order of the
four indices. So only ``i <= j <= k <= l`` is summed, and the rest is copied.
"""

from typing import Any

import numpy as np

from skclust._core.compilation import kernel, subkernel
from skclust._core.vectors import DOUBLE_LANES, load, multiply_add, splat, sum_lanes


def term_positions(n_features: int) -> np.ndarray:
    """Return the table whose entry ``[i, j]``, for ``i <= j``, is the position of that term."""
    upper = np.triu(np.ones((n_features + 1, n_features + 1), np.intp))
    return upper.cumsum().reshape(upper.shape) - 1


def complete_products(moments: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return all of ``A^T A`` from the entries that ``add_moments`` filled."""
    firsts, seconds = np.triu_indices(len(positions))
    lowest, highest = np.minimum.outer(firsts, firsts), np.maximum.outer(seconds, seconds)
    middles = np.maximum.outer(firsts, firsts), np.minimum.outer(seconds, seconds)
    return moments[
        positions[lowest, np.minimum(*middles)], positions[np.maximum(*middles), highest]
    ]


@kernel
def add_moments(terms: np.ndarray, positions: np.ndarray, moments: np.ndarray) -> None:
    """Add the products of each term ``(i, j)`` with the terms from ``(j, j)`` on.

    Three terms by four keep twelve sums in registers, which any vector processor has room for.
    """
    last = len(terms) - 1
    for j in range(len(positions)):
        for column in range(positions[j, j], len(terms), 4):
            columns = column, min(column + 1, last), min(column + 2, last), min(column + 3, last)
            for i in range(0, j + 1, 3):
                a, b, c = positions[i, j], positions[min(i + 1, j), j], positions[min(i + 2, j), j]
                zero = splat(0.0, DOUBLE_LANES)
                sums_a = sums_b = sums_c = zero, zero, zero, zero
                for at in range(0, terms.shape[1], DOUBLE_LANES):
                    sums_a = _accumulate(sums_a, terms, a, columns, at)
                    sums_b = _accumulate(sums_b, terms, b, columns, at)
                    sums_c = _accumulate(sums_c, terms, c, columns, at)
                _add_to_row(moments, a, column, sums_a)
                if b != a:
                    _add_to_row(moments, b, column, sums_b)
                if c != b:
                    _add_to_row(moments, c, column, sums_c)


@subkernel
def _accumulate(sums: Any, terms: np.ndarray, row: int, columns: Any, at: int) -> Any:
    values = load(terms, (row, at), DOUBLE_LANES)
    return (
        multiply_add(values, load(terms, (columns[0], at), DOUBLE_LANES), sums[0]),
        multiply_add(values, load(terms, (columns[1], at), DOUBLE_LANES), sums[1]),
        multiply_add(values, load(terms, (columns[2], at), DOUBLE_LANES), sums[2]),
        multiply_add(values, load(terms, (columns[3], at), DOUBLE_LANES), sums[3]),
    )


@subkernel
def _add_to_row(moments: np.ndarray, row: int, column: int, sums: Any) -> None:
    for offset in range(4):
        if column + offset < len(moments):
            moments[row, column + offset] += sum_lanes(sums[offset])
