"""Exact operations on one row, dense or sparse, so that kernels need no twins."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload
from scipy import sparse

from skclust._core.compilation import Compiled
from skclust._core.validation import Points
from skclust._core.vectors import (
    LANES,
    convert,
    load,
    load_first,
    multiply_add,
    splat,
    sum_lanes,
)

_ORIGIN_SAMPLE = 15


class SparseRows(NamedTuple):
    """A CSR matrix as kernels take it."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray


Rows = Any  # A two-dimensional array, or SparseRows.


def kernel_rows(X: Points) -> Rows:
    """Return ``X`` in the form that kernels take."""
    return X if isinstance(X, np.ndarray) else SparseRows(X.data, X.indices, X.indptr)


def dense_rows(X: Points, rows: Any) -> np.ndarray:
    """Return some rows as a dense array."""
    return X[rows].toarray() if sparse.issparse(X) else X[rows]


def values_per_row(X: Points) -> float:
    """Return how many values a row stores on average."""
    return X.shape[1] if isinstance(X, np.ndarray) else 1 + X.nnz / X.shape[0]


def spread_sample(X: np.ndarray) -> np.ndarray:
    """Return a few rows from all over ``X``."""
    return X[:: -(-len(X) // _ORIGIN_SAMPLE)]


def typical_row(X: np.ndarray) -> np.ndarray:
    """Return a point amid the rows, to measure from. Outliers do not move it, as they do a mean."""
    sample = spread_sample(X)
    return np.sort(sample, axis=0)[len(sample) // 2]


def by_layout(dense: Compiled) -> Callable[[Compiled], Compiled]:
    """Join a sparse subkernel to its dense version. The first argument's type picks one."""

    def join(sparse_version: Compiled) -> Compiled:
        options = {"_nrt": False, "forceinline": True, "error_model": "numpy"}

        def choose(X: Any, *_: Any) -> Compiled:
            return dense if isinstance(X, types.Array) else sparse_version

        overload(sparse_version, jit_options=options, strict=False)(choose)
        return sparse_version

    return join


def _dense_squared_distance(X: Rows, row: int, Y: np.ndarray, target: int) -> float:
    n_features = X.shape[1]
    whole = n_features - n_features % LANES
    total = splat(0.0, LANES)
    for at in range(0, whole, LANES):
        gap = convert(load(X, (row, at), LANES), np.float64)
        gap -= convert(load(Y, (target, at), LANES), np.float64)
        total = multiply_add(gap, gap, total)
    if whole < n_features:
        gap = convert(load_first(X, (row, whole), LANES, n_features - whole), np.float64)
        gap -= convert(load_first(Y, (target, whole), LANES, n_features - whole), np.float64)
        total = multiply_add(gap, gap, total)
    return sum_lanes(total)


@by_layout(_dense_squared_distance)
def squared_distance(X: Rows, row: int, Y: np.ndarray, target: int) -> float:
    """Return ``|X[row] - Y[target]|^2`` by direct differences in float64. ``Y`` is dense."""
    total = 0.0
    entry = X.indptr[row]
    for feature in range(Y.shape[1]):
        gap = np.float64(Y[target, feature])
        if entry < X.indptr[row + 1] and X.indices[entry] == feature:
            gap -= X.data[entry]
            entry += 1
        total += gap * gap
    return total
