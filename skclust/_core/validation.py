"""Checks of data, and its conversion to the few layouts that kernels are compiled for."""

import sys
from datetime import date
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from skclust._core.compilation import kernel
from skclust._core.threads import map_chunks
from skclust._core.vectors import absolute, lanes_of, load, max_lanes, maximum, sum_lanes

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
    check_magnitude(largest_magnitude(points, owner), points.dtype, fitting=reset)
    return points


def check_features(estimator: Any, X: Any, n_features: int, *, reset: bool) -> None:
    """Record or compare the feature count and names."""
    if type(X) is np.ndarray and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = n_features
        if estimator.n_features_in_ == n_features:
            return
    if is_dask(X) and hasattr(X, "columns"):
        X = X._meta  # scikit-learn reads names from a pandas frame, but not from Dask's.
    validate_data(estimator, X, y="no_validation", reset=reset, skip_check_array=True)


def as_points(X: Any, owner: str | None = None) -> Points:
    """Convert any table of numbers to ``Points``, copying only where that is needed."""
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in ("f4", "f8")
    if not is_plain:  # check_array takes longer than a small prediction.
        refuse_non_numbers(X)
        X = check_array(
            X,
            accept_sparse="csr",
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            estimator=owner,
            input_name="X",
        )
    return _canonical_csr(X) if sparse.issparse(X) else for_kernels(X)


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


def _canonical_csr(X: Any) -> Any:
    X = sparse.csr_array(X)
    X.data, X.indices, X.indptr = map(for_kernels, (X.data, X.indices, X.indptr))
    X.check_format(full_check=True)  # Kernels trust the indices.
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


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
