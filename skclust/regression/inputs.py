"""Access to the user's rows. Every piece is transposed anyway, so nothing is converted whole."""

from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from skclust._core.blocks import Block, Blocks, open_blocks
from skclust._core.validation import check_features, check_weights, is_dask

_REAL_KINDS = "biuf"


class _Columns:
    """A data frame's numeric columns, sliced by rows like the array that they would form."""

    ndim, dtype = 2, np.dtype(np.float64)

    def __init__(self, columns: list[np.ndarray]) -> None:
        self._columns = columns
        self.shape = len(columns[0]), len(columns)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.array([column[rows] for column in self._columns], self.dtype).T


def open_rows(estimator: Any, X: Any, y: Any = None, weights: Any = None, *, reset: bool) -> Blocks:
    """Like ``open_blocks``, but arrays and frames of real numbers keep their dtype and layout."""
    rows, targets = _real_view(X), _real_view(y)
    if rows is not None and rows.ndim == 2:
        n_rows, n_features = rows.shape
        if y is None or (targets is not None and targets.shape[0] == n_rows):
            check_features(estimator, X, n_features, reset=reset)
            return Blocks(Block(rows, check_weights(weights, n_rows), targets))
    return open_blocks(estimator, X, weights, y, reset=reset)


def _real_view(data: Any) -> Any:
    """Return a view of a non-empty vector or table of real numbers, or None for anything else."""
    if type(data) is np.ndarray:
        return data if data.dtype.kind in _REAL_KINDS and data.size and 0 < data.ndim < 3 else None
    if data is None or not hasattr(data, "to_numpy") or is_dask(data):
        return None
    if hasattr(data, "iter_columns"):  # polars
        columns = [np.asarray(column) for column in data.iter_columns()]
    elif hasattr(data, "columns") and hasattr(data, "items"):  # pandas
        columns = [np.asarray(column) for _, column in data.items()]
    else:
        return _real_view(np.asarray(data))
    is_real = all(_real_view(column) is not None and column.ndim == 1 for column in columns)
    return _Columns(columns) if columns and is_real else None


def transposed(X: Any, start: int, stop: int) -> np.ndarray:
    """Return some rows as dense columns, without a copy where possible."""
    rows = X[start:stop]
    return rows.T if isinstance(rows, np.ndarray) else sparse.csr_array(rows).toarray().T


def table_of(block: Block, start: int, stop: int) -> np.ndarray:
    """Return some samples with a row for each feature and target, and a last row of weights."""
    X, weights, y, _ = block
    n_features = X.shape[1]
    table = np.empty((n_features + count_targets(block) + 1, stop - start))
    table[:n_features] = transposed(X, start, stop)
    table[n_features:-1] = transposed(y, start, stop)
    table[-1] = 1.0 if weights is None else weights[start:stop]
    return table


def count_targets(block: Block) -> int:
    """Return the number of columns in y."""
    assert block.y is not None
    return block.y.shape[1] if block.y.ndim == 2 else 1


def require_finite(table: np.ndarray, n_features: int) -> None:
    """Raise if a table holds NaN or infinity, and say whether in X or in y."""
    for name, values in (("X", table[:n_features]), ("y", table[n_features:])):
        if not np.isfinite(values).all():
            fault = "NaN" if np.isnan(values).any() else "infinity"
            raise ValueError(f"Input {name} contains {fault}: drop or impute those rows.")


def refuse_magnitudes() -> NoReturn:
    """Raise the error for finite data whose fit float64 cannot hold."""
    raise ValueError(
        "X, y or sample_weight has values so large or so small that the quadratic is beyond the "
        "range of float64: rescale them."
    )
