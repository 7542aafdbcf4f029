"""Tables of all distances, for tiny inputs and for metrics under which no search can prune."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from skclust._core.neighbors.costs import LARGEST, MAGNITUDES, MISMATCHES, RELATIVE, SQUARES
from skclust._core.neighbors.ratios import ratio_formula, ratio_table
from skclust._core.validation import Points

TABLE_VALUES = 1 << 20  # The most that is held at once of a table, or of sparse rows made dense.
_TINY_ROWS = 256
_SCIPY_NAMES = {
    SQUARES: "sqeuclidean",
    MAGNITUDES: "cityblock",
    LARGEST: "chebyshev",
    MISMATCHES: "hamming",
    RELATIVE: "canberra",
}


def is_tiny(X: Points) -> bool:
    """Say whether a table of all pairs is about as quick as a search, which must be compiled."""
    return X.shape[0] <= _TINY_ROWS and X.shape[0] ** 2 * X.shape[1] <= TABLE_VALUES


def cost_table(A: Points, B: Points, kind: int) -> np.ndarray:
    """Return the costs from each row of ``A`` to each row of ``B``."""
    table = distance_table(A, B, _SCIPY_NAMES[kind])
    return np.rint(table * A.shape[1]) if kind == MISMATCHES else table


def distance_table(A: Points, B: Points, metric: Any) -> np.ndarray:
    """Return ``cdist(A, B)`` for dense or sparse rows, and refuse undefined distances."""
    if (formula := ratio_formula(metric, A, B)) is not None:
        table = ratio_table(A, B, formula)
    elif not (sparse.issparse(A) or sparse.issparse(B)):
        table = cdist(A, B, metric)
    else:
        table = np.empty((A.shape[0], B.shape[0]))
        for rows, a in _dense_tiles(A):
            for columns, b in _dense_tiles(B):
                table[rows, columns] = cdist(a, b, metric)
    refuse_undefined(table.max(), metric)
    return table


def refuse_undefined(summary: float, metric: Any) -> None:
    """Raise unless the sum or the maximum of some distances is finite."""
    if not math.isfinite(summary):
        raise ValueError(
            f"metric={metric!r} gives NaN or infinity for some rows of X. Look for rows that are "
            "all zero or constant, and for values that the metric does not allow."
        )


def _dense_tiles(X: Points) -> Iterator[tuple[slice, np.ndarray]]:
    step = max(1, TABLE_VALUES // X.shape[1])
    for at in range(0, X.shape[0], step):
        rows = slice(at, at + step)
        yield rows, X[rows].toarray() if sparse.issparse(X) else X[rows]
