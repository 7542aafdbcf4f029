"""Picking and joining the rows of a table, dense or sparse."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse

from skclust._core.threads import map_chunks
from skclust._core.validation import Points

_SPREAD_ROWS = 15


def dense_rows(X: Points, rows: Any) -> np.ndarray:
    """Return some rows as a dense array."""
    return X[rows].toarray() if sparse.issparse(X) else X[rows]


def take_rows(X: Points, rows: np.ndarray) -> Points:
    """Return ``X[rows]``, copied in the pool."""
    if not isinstance(X, np.ndarray):
        return X[rows]
    out = np.empty((len(rows), X.shape[1]), X.dtype)

    def copy(start: int, stop: int) -> None:
        X.take(rows[start:stop], 0, out[start:stop], "clip")  # Checking would buffer the output.

    map_chunks(copy, len(rows), 10 + X.shape[1], calls_blas=False)
    return out


def by_runs(function: Callable[[slice], np.ndarray], n_rows: int, nanoseconds: float) -> np.ndarray:
    """Call a function on runs of rows in the pool, and stack its results. The cost is a row's."""
    return concatenate(map_chunks(lambda *run: function(slice(*run)), n_rows, nanoseconds))


def values_per_row(X: Points) -> float:
    """Return how many values a row stores on average."""
    return X.shape[1] if isinstance(X, np.ndarray) else 1 + X.nnz / X.shape[0]


def spread_sample(X: np.ndarray) -> np.ndarray:
    """Return a few rows from all over ``X``."""
    return X[:: -(-len(X) // _SPREAD_ROWS)]


def typical_row(X: Points) -> np.ndarray:
    """Return a point amid the rows, to measure from. Outliers do not move it, as they do a mean."""
    if not isinstance(X, np.ndarray):
        return np.zeros(X.shape[1], X.dtype)
    sample = spread_sample(X)
    return np.sort(sample, axis=0)[len(sample) // 2]


def stack_rows(parts: Sequence[Points]) -> Points:
    """Stack tables of rows. The result is sparse if any of them is."""
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], "csr")
    return np.concatenate(parts)


def concatenate(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Stack arrays of one dtype, in the pool. A lone array is not copied."""
    if len(parts) == 1:
        return parts[0]
    bounds = [0, *accumulate(map(len, parts))]
    out = np.empty((bounds[-1], *parts[0].shape[1:]), parts[0].dtype)

    def copy(start: int, stop: int) -> None:
        np.concatenate(parts[start:stop], out=out[bounds[start] : bounds[stop]])

    map_chunks(copy, len(parts), out.nbytes / (8 * len(parts)), calls_blas=False)
    return out


def drop_unused_columns(X: Points) -> tuple[Points, np.ndarray]:
    """Return the columns of a CSR array that have an entry, at least one, and their numbers."""
    if X.shape[1] > X.nnz:  # Sorting needs no memory for each column.
        columns, indices = np.unique(X.indices, return_inverse=True)
    else:
        is_used = np.bincount(X.indices) > 0
        columns, indices = np.flatnonzero(is_used), (is_used.cumsum() - 1)[X.indices]
    columns = columns if len(columns) else np.zeros(1, np.intp)
    parts = X.data, indices.astype(X.indptr.dtype), X.indptr
    return sparse.csr_array(parts, (X.shape[0], len(columns))), columns


def largest_first(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of up to ``count`` values above zero: largest, then earliest first."""
    bar = np.partition(values, -count)[-count] if count < len(values) else 0
    positions = np.flatnonzero(values >= bar if bar > 0 else values > 0)
    return positions[np.argsort(-values[positions], kind="stable")[:count]]


def merge_largest(count: int, a: Any, b: Any) -> Any:
    """Stack two named tuples of columns, and keep the ``largest_first`` rows of the first field."""
    columns = [stack_rows(pair) for pair in zip(a, b)]
    kept = largest_first(columns[0], count)
    return type(a)(*(column[kept] for column in columns))
