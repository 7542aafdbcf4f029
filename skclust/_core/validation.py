"""Checks of data, and its conversion to the few layouts that kernels are compiled for."""

import sys
from collections import Counter
from collections.abc import Iterable
from datetime import date, timedelta
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array

from skclust._core import tuning
from skclust._core import vectors as simd
from skclust._core.compilation import kernel
from skclust._core.layout import copy_by_rows
from skclust._core.public import warn
from skclust._core.threads import map_chunks

Points = Any  # A C-ordered float array, or a CSR array with sorted, unrepeated entries.

# Between these, squared differences and their sums neither overflow nor vanish.
_SAFE_MAGNITUDES = {np.float32: (1e-12, 1e15), np.float64: (1e-120, 1e120)}
# How the names of column types begin in pandas, polars and Arrow.
_TEXT_TYPES = ("str", "large_str", "categorical", "enum", "dictionary")
_TIME_TYPES = ("date", "time", "duration", "period")
_LISTED_NAMES = 5
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def is_dask(X: Any) -> bool:
    """Say whether ``X`` is a Dask collection, without importing Dask."""
    dask = sys.modules.get("dask")
    return dask is not None and hasattr(X, "__dask_graph__") and dask.is_dask_collection(X)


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
    """Record or compare the feature count and names, with scikit-learn's rules and messages.

    Its own check is slower than a small prediction, and reads the names of only some tables.
    """
    state, names = vars(estimator), None if type(X) is np.ndarray else _feature_names(X)
    if reset:
        state["n_features_in_"] = n_features
        state.pop("feature_names_in_", None)
        if names is not None:
            state["feature_names_in_"] = np.array(names, object)
        return
    known = state.get("feature_names_in_")
    if names is not None or known is not None:
        _compare_names(names, None if known is None else known.tolist(), type(estimator).__name__)
    if n_features != estimator.n_features_in_:
        raise ValueError(
            f"X has {n_features} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )


def _feature_names(X: Any) -> list[str] | None:
    """Return the column names if they are strings."""
    names = column_names(X) or []
    types = set(map(type, names))
    if str not in types:
        return None
    if len(types) > 1:
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X "
            f"has names of the types {sorted(kind.__name__ for kind in types)}. Convert them, as "
            "in X.columns = X.columns.astype(str)."
        )
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"Expected unique column names, but X repeats {repeated}.")
    return names


def _compare_names(names: list[str] | None, known: list[str] | None, owner: str) -> None:
    if known is None:
        warn(f"X has feature names, but {owner} was fitted without feature names")
    elif names is None:
        warn(f"X does not have valid feature names, but {owner} was fitted with feature names")
    elif names != known:
        faults = _list_names("Feature names unseen at fit time:", {*names} - {*known})
        faults += _list_names(
            "Feature names seen at fit time, yet now missing:", {*known} - {*names}
        )
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + (faults or "Feature names must be in the same order as they were in fit.\n")
        )


def _list_names(title: str, names: set[str]) -> str:
    shown = sorted(names)[:_LISTED_NAMES] + ["..."] * (len(names) > _LISTED_NAMES)
    return "\n- ".join([title, *shown]) + "\n" if names else ""


def column_names(X: Any) -> list[Any] | None:
    """Return the column names of a frame or an Arrow table, and None for anything else."""
    if not hasattr(X, "columns") or getattr(X, "ndim", 2) == 1:  # A Dask series has them too.
        return None
    return X.column_names if _is_arrow(X) else list(X.columns)


def is_real_table(X: Any) -> bool:
    """Say whether ``X`` is a plain, non-empty, two-dimensional array of real numbers."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def real_array(values: Any, name: str = "X") -> np.ndarray | None:
    """Return a plain, non-empty vector or table of real numbers as an array, and otherwise None.

    The array keeps its dtype and order.
    """
    if type(values) is not np.ndarray or values.dtype.kind not in "biuf":
        refuse_non_numbers(values, name)
        if not isinstance(values, np.ndarray) and not _is_plain_frame(values):
            return None
        values = values.to_numpy() if hasattr(values, "to_numpy") else np.asarray(values)
    return values if values.dtype.kind in "biuf" and values.size and 0 < values.ndim < 3 else None


def as_points(X: Any, owner: str | None = None) -> Points:
    """Convert any table of numbers to ``Points``, copying only where that is needed."""
    if is_real_table(X) and X.dtype.char in "df" and X.dtype.isnative and X.flags.carray:
        return X  # It is C-ordered, aligned and writable.
    array = real_array(X)
    X = X if array is None else array
    is_csr = array is None and sparse.issparse(X) and X.format == "csr" and X.dtype in ("f4", "f8")
    if not ((array is not None or is_csr) and X.ndim == 2 and min(X.shape)):  # check_array is slow.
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
    return _FLOAT32 if dtype == _FLOAT32 else _FLOAT64


def for_kernels(array: np.ndarray) -> np.ndarray:
    """Return the array C-ordered and flagged writable, so that one compilation serves all."""
    array = _without_longdouble(np.ascontiguousarray(array))
    if array.flags.carray:
        return array
    if not array.flags.aligned:
        return array.copy()
    interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def largest_magnitude(X: Points, owner: str | None = None) -> float:
    """Return the largest absolute value, or raise on NaN and infinity."""
    values = X.reshape(-1) if isinstance(X, np.ndarray) else X.data
    if tuning.finite_check(values.size) == "numpy":
        largest = _largest(np.abs(values))
    else:
        bits, cost = values.view(f"i{values.itemsize}"), values.itemsize / 30
        peaks = map_chunks(partial(_largest_bits, bits), len(bits), cost, calls_blas=False)
        largest = bits.dtype.type(max(peaks)).view(values.dtype)
    if not largest < np.inf:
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
    refuse_non_numbers(sample_weight, "sample_weight")
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected ({n_samples},).")
    weights = for_kernels(weights)
    least = weights.item(weights.argmin()) if n_samples else 0
    if not (least >= 0 and _largest(weights) * n_samples < 1e308):
        with np.errstate(over="ignore", invalid="ignore"):
            if not np.isfinite(weights.sum()):
                raise ValueError("sample_weight contains NaN or infinity, or its sum overflows.")
        if least < 0:
            raise ValueError("Negative values in sample_weight: weights must be >= 0.")
    return weights


def refuse_zero_weight() -> NoReturn:
    """Raise the error for weights that leave no row."""
    raise ValueError("sample_weight is zero for every row: at least one must be positive.")


def refuse_masked(values: Any, name: str) -> None:
    """Refuse an array with masked entries, whose hidden values conversion would expose."""
    parts = values if isinstance(values, list | tuple) else [values]
    if parts and isinstance(parts[0], np.ma.MaskedArray) and any(map(np.ma.is_masked, parts)):
        raise ValueError(f"{name} has masked values: fill them, or drop their rows.")


def refuse_non_numbers(values: Any, name: str = "X") -> None:
    """Refuse what conversion would misread, or would not name: a mask, dates or text columns."""
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return
    refuse_masked(values, name)
    if (columns := column_names(values)) is None:
        values = np.asarray(values) if isinstance(values, list | tuple) else values
        _refuse_type(name, getattr(values, "dtype", getattr(values, "type", None)), values)
        return
    dtypes = values.schema.types if _is_arrow(values) else getattr(values, "dtypes", ())
    for position, (column, dtype) in enumerate(zip(columns, dtypes)):
        if not (isinstance(dtype, np.dtype) and dtype.kind in "biuf"):
            is_pandas = hasattr(values, "iloc") and not is_dask(values)
            entries = values.iloc[:, position] if is_pandas else None
            _refuse_type(f"Column {column!r} of {name}", dtype, entries, is_column=True)


def _refuse_type(subject: str, dtype: Any, entries: Any, *, is_column: bool = False) -> None:
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return
    kind = str(dtype).lower()
    types: Iterable[type] = ()
    if kind in ("object", "category") and entries is not None and not is_dask(entries):
        types = set(map(type, np.asarray(entries).flat))
    times = date | timedelta | np.datetime64 | np.timedelta64
    if kind.startswith(_TIME_TYPES) or any(issubclass(found, times) for found in types):
        raise ValueError(
            f"{subject} holds dates or durations ({dtype}), not numbers. Convert them to a unit "
            "of your choice, as in (t - start) / np.timedelta64(1, 's')."
        )
    if is_column and (kind.startswith(_TEXT_TYPES) or any(issubclass(t, str) for t in types)):
        raise ValueError(f"{subject} holds {dtype}, not numbers: encode or drop it.")


def _largest(values: np.ndarray) -> float:
    """Return the maximum, or NaN if there is one. On a few values ``max`` takes longer."""
    return values.item(values.argmax()) if values.size else 0.0


def _is_arrow(X: Any) -> bool:
    return type(X).__module__.startswith("pyarrow")


def _is_plain_frame(X: Any) -> bool:
    """Say whether a pandas or polars frame or series has only ordinary numeric columns."""
    if not hasattr(X, "to_numpy") or _is_arrow(X):
        return False
    dtypes: Any = getattr(X, "dtypes", [None]) if hasattr(X, "columns") else [X.dtype]
    return all(
        dtype.kind in "iuf"
        if isinstance(dtype, np.dtype)
        else hasattr(dtype, "is_float") and (dtype.is_float() or dtype.is_integer())
        for dtype in dtypes
    )


def _as_float_rows(X: np.ndarray) -> np.ndarray:
    dtype = float_dtype(X.dtype)
    if X.dtype != dtype:
        return copy_by_rows(X, dtype)
    X = _without_longdouble(X)
    return X if X.flags.c_contiguous else copy_by_rows(X, dtype)


def _without_longdouble(array: np.ndarray) -> np.ndarray:
    """Where longdouble equals float64, NumPy does not convert it, but kernels tell them apart."""
    return array.view(np.float64) if array.dtype.char == "g" and array.itemsize == 8 else array


def _canonical_csr(X: Any) -> Any:
    X = sparse.csr_array(X)
    X.data, X.indices, X.indptr = map(for_kernels, (X.data, X.indices, X.indptr))
    check = partial(_is_canonical, X.indices, X.indptr, X.shape[1])
    if all(map_chunks(check, X.shape[0], 1 + X.nnz / X.shape[0] / 4, calls_blas=False)):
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
    """Say whether each row's indices ascend and are in range, which the other kernels assume."""
    first, last = indptr[start], indptr[stop]
    if not 0 <= first <= last <= len(indices):
        return False
    # Rows are short, so count the descents in one loop, then subtract those between two rows.
    descents: Any = 0
    outside: Any = 0
    for entry in range(first, last):
        outside += np.uint64(simd.element(indices, entry)) >= np.uint64(n_features)
    for entry in range(first + 1, last):
        descents += simd.element(indices, entry) <= simd.element(indices, entry - 1)
    for row in range(start, stop):
        entry = int(indptr[row])
        if not first <= entry <= indptr[row + 1] <= last:
            return False
        if first < entry < indptr[row + 1]:
            descents -= indices[entry] <= indices[entry - 1]
    return descents == 0 and outside == 0


@kernel
def _largest_bits(bits: np.ndarray, start: int, stop: int) -> int:
    """Without their signs, floats rank as their bits do, and NaN ranks above infinity."""
    lanes, all_but_sign = simd.lanes_of(bits), np.iinfo(bits.dtype).max
    largest = simd.splat(bits.dtype.type(0), lanes)
    for at in range(start, stop, lanes):
        largest = simd.maximum(largest, simd.load_first(bits, at, lanes, stop - at) & all_but_sign)
    return simd.max_lanes(largest)
