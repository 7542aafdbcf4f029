"""Checks of data, and its conversion to the few layouts that kernels are compiled for."""

import sys
from datetime import date
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from skclust._core.compilation import kernel
from skclust._core.threads import map_chunks
from skclust._core.vectors import absolute, element, lanes_of, load, max_lanes, maximum, sum_lanes

Points = Any  # A C-ordered float array, or a CSR array with sorted, unrepeated entries.

# Between these, squared differences and their sums neither overflow nor vanish.
_SAFE_MAGNITUDES = {np.float32: (1e-12, 1e15), np.float64: (1e-120, 1e120)}
_NOT_NUMBERS = ("str", "categorical", "enum", "date", "time", "duration", "period")
_SMALL = 4096  # Up to this many values, NumPy is as quick as a kernel and compiles nothing.


def is_dask(X: Any) -> bool:
    """Say whether ``X`` is a Dask collection, without importing Dask."""
    return "dask" in sys.modules and hasattr(X, "__dask_graph__")


def check_points(estimator: Any, X: Any, *, reset: bool) -> Points:
    """Validate an estimator's input, and record (``reset``) or compare its features.

    The result may share memory with ``X``: copy it to keep it, and never write to it.
    """
    owner = type(estimator).__name__
    points = as_points(X, owner)
    check_features(estimator, X, points.shape[1], reset=reset)
    check_values(points, owner, fitting=reset)
    return points


def check_values(X: Points, owner: str | None, *, fitting: bool = False) -> None:
    """Refuse NaN, infinity, and magnitudes whose squares the dtype cannot hold."""
    check_magnitude(largest_magnitude(X, owner), X.dtype, fitting=fitting)


def check_features(estimator: Any, X: Any, n_features: int, *, reset: bool) -> None:
    """Record or compare the feature count and names."""
    # scikit-learn's check takes longer than a small prediction, so the plain cases skip it.
    columns = getattr(X, "columns", None)
    names = None if columns is None else list(columns)
    if reset and (names is None or len({n for n in names if type(n) is str}) == n_features):
        estimator.n_features_in_ = n_features
        vars(estimator).pop("feature_names_in_", None)
        if names is not None:
            estimator.feature_names_in_ = np.array(names, object)
        return
    if not reset and estimator.n_features_in_ == n_features:
        known = getattr(estimator, "feature_names_in_", None)
        if names == (None if known is None else known.tolist()):
            return
    if is_dask(X) and hasattr(X, "columns"):
        X = X._meta  # scikit-learn reads names from a pandas frame, but not from Dask's.
    validate_data(estimator, X, y="no_validation", reset=reset, skip_check_array=True)


def as_points(X: Any, owner: str | None = None) -> Points:
    """Convert any table of numbers to ``Points``, copying only where that is needed."""
    if type(X) is not np.ndarray:
        refuse_non_numbers(X)
        if (
            hasattr(X, "columns")
            and hasattr(X, "dtypes")
            and hasattr(X, "to_numpy")
            and _is_plain_frame(X)
        ):
            X = X.to_numpy()
    is_array = type(X) is np.ndarray and X.dtype.kind in "biuf"
    is_csr = sparse.issparse(X) and X.format == "csr" and X.dtype in ("f4", "f8")
    if not ((is_array or is_csr) and X.ndim == 2 and min(X.shape)):  # check_array is slow too.
        X = check_array(
            X,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            estimator=owner,
            input_name="X",
        )
    return _canonical_csr(X) if sparse.issparse(X) else for_kernels(_as_float_rows(X))


def float_dtype(dtype: Any) -> np.dtype:
    """Return the dtype that data of this dtype is clustered in."""
    return np.dtype(np.float32 if dtype == np.float32 else np.float64)


def for_kernels(array: np.ndarray) -> np.ndarray:
    """Return the array C-ordered and flagged writable, so that one compilation serves all."""
    array = np.ascontiguousarray(array)
    if not array.flags.aligned:
        return array.copy()
    if array.flags.writeable:
        return array
    interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def largest_magnitude(X: Points, owner: str | None = None) -> float:
    """Return the largest absolute value, or raise on NaN and infinity."""
    values = X.data if sparse.issparse(X) else X.reshape(-1)
    if values.size <= _SMALL:
        largest = np.abs(values).max(initial=0)
    else:
        peaks = map_chunks(
            lambda start, stop: _largest_or_nan(values[start:stop]),
            values.size,
            values.itemsize / 30,
            calls_blas=False,
        )
        largest = np.max(peaks)
    if not np.isfinite(largest):
        assert_all_finite(values, estimator_name=owner, input_name="X")
        raise ValueError("Input X contains NaN or infinity.")  # Even under assume_finite.
    return float(largest)


def check_magnitude(largest: float, dtype: np.dtype, *, fitting: bool) -> None:
    """Refuse data whose squared distances the dtype cannot hold."""
    low, high = _SAFE_MAGNITUDES[dtype.type]
    if largest > high or (fitting and 0 < largest < low):
        raise ValueError(
            f"The largest magnitude in X is {largest:.3g}. Squared distances in {dtype} need it "
            f"between {low:g} and {high:g}: rescale X"
            + (", or convert it to float64." if dtype == np.float32 else ".")
        )


def check_weights(sample_weight: Any, n_samples: int) -> np.ndarray | None:
    """Return finite, non-negative float64 weights, or None. They may all be zero."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected ({n_samples},).")
    if not np.isfinite(weights.sum()):
        raise ValueError("sample_weight contains NaN or infinity, or its sum overflows.")
    if weights.min(initial=0) < 0:
        raise ValueError("Negative values in sample_weight: weights must be >= 0.")
    return for_kernels(weights)


def refuse_zero_weight() -> NoReturn:
    """Raise the error for weights that leave no row."""
    raise ValueError("sample_weight is zero for every row: at least one must be positive.")


def refuse_non_numbers(X: Any) -> None:
    """Refuse what conversion would misread, or would not name: a mask, text or date columns."""
    if np.ma.is_masked(X):
        raise ValueError("X has masked values: fill them, or drop their rows.")
    if not hasattr(X, "columns") or not hasattr(X, "dtypes"):
        return
    for position, (name, dtype) in enumerate(zip(X.columns, X.dtypes)):
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            continue
        kind = str(dtype).lower()
        if kind in ("object", "category") and hasattr(X, "iloc") and not is_dask(X):
            is_refused = any(
                isinstance(value, str | date) for value in X.iloc[:, position].unique()
            )
        else:
            is_refused = kind.startswith(_NOT_NUMBERS)
        if is_refused:
            raise ValueError(f"Column {name!r} of X holds {dtype}, not numbers: encode or drop it.")


def _is_plain_frame(X: Any) -> bool:
    """Say whether a pandas or polars frame has ordinary numeric columns, and nothing else."""
    if hasattr(X, "iloc"):
        return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in X.dtypes)
    return all(dtype.is_float() or dtype.is_integer() for dtype in X.dtypes)


def _as_float_rows(X: np.ndarray) -> np.ndarray:
    dtype = float_dtype(X.dtype)
    if X.flags.c_contiguous and X.dtype == dtype:
        return X
    rows = np.empty(X.shape, dtype)
    map_chunks(
        lambda start, stop: np.copyto(rows[start:stop], X[start:stop]),
        len(X),
        X.shape[1],
        calls_blas=False,
    )
    return rows


def _canonical_csr(X: Any) -> Any:
    X = sparse.csr_array(X)
    X.data, X.indices, X.indptr = map(for_kernels, (X.data, X.indices, X.indptr))
    arguments = X.indices, X.indptr, X.shape[1]
    checks = map_chunks(
        partial(_is_canonical, *arguments), X.shape[0], 1 + X.nnz / X.shape[0] / 4, calls_blas=False
    )
    if all(checks):
        X.has_canonical_format = True
        return X
    X = X.copy()
    X.check_format(full_check=True)
    X.sum_duplicates()
    return X


@kernel
def _is_canonical(
    indices: np.ndarray, indptr: np.ndarray, n_features: int, start: int, stop: int
) -> bool:
    """Say whether each row's indices ascend and are in range, as the other kernels trust."""
    first, last = indptr[start], indptr[stop]
    if not 0 <= first <= last <= len(indices):
        return False
    # Rows are short, so count all the descents at once, and excuse those at the start of a row.
    descents: Any = 0
    outside: Any = 0
    for entry in range(first, last):
        outside += np.uint64(element(indices, entry)) >= np.uint64(n_features)
    for entry in range(first + 1, last):
        descents += element(indices, entry) <= element(indices, entry - 1)
    for row in range(start, stop):
        entry = int(indptr[row])
        if not first <= entry <= indptr[row + 1] <= last:
            return False
        if first < entry < indptr[row + 1]:
            descents -= indices[entry] <= indices[entry - 1]
    return descents == 0 and outside == 0


@kernel
def _largest_or_nan(values: np.ndarray) -> float:
    lanes = lanes_of(values)
    whole = len(values) - len(values) % lanes
    largest = absolute(load(values, 0, lanes))
    poison = largest * 0  # Stays zero unless a value is NaN or infinite.
    for start in range(0, whole + 1, lanes):
        magnitudes = absolute(load(values, min(start, len(values) - lanes), lanes))
        largest = maximum(largest, magnitudes)
        poison += magnitudes * 0
    return max_lanes(largest) + sum_lanes(poison)
