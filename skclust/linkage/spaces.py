"""Turn a metric into a fixed map of the rows and, where one exists, a compiled metric."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils import Bunch

from skclust._core.memory import check_memory
from skclust._core.neighbors.metrics import directions
from skclust._core.threads import single_threaded_blas
from skclust._core.validation import Points

_SYNONYMS = {
    "euclidean": "l2 euclid eu e minkowski mi m pnorm",
    "sqeuclidean": "sqeuclid sqe",
    "cityblock": "manhattan l1 cblock cb c",
    "chebyshev": "chebychev cheby cheb ch infinity",
    "hamming": "matching hamm ha h",
    "cosine": "cos",
    "correlation": "co",
    "seuclidean": "se s",
    "mahalanobis": "mahal mah",
}
_FULL_NAMES = {synonym: name for name, words in _SYNONYMS.items() for synonym in words.split()}
_SINGULAR = 1e-12  # The least share of the largest eigenvalue that leaves an inverse four digits.


def check_metric(metric: Any) -> Any:
    """Return a metric's full name, or the callable."""
    if callable(metric):
        return metric
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a string or a callable, got {metric!r}.")
    name = metric.lower().removeprefix("test_")
    name = _FULL_NAMES.get(name, name)
    if name not in (*_SYNONYMS, "precomputed"):
        try:
            cdist([[1.0]], [[1.0]], name)
        except ValueError:
            raise ValueError(
                "metric must be 'precomputed', 'manhattan', a callable or a name that "
                f"scipy.spatial.distance.cdist takes; got {metric!r}."
            ) from None
    return name


def fit_space(X: Points, metric: Any) -> Bunch:
    """Return what ``embed`` needs; its ``metric`` is the one to use between embedded rows."""
    # Centring would fill sparse rows.
    if metric == "cosine" or (metric == "correlation" and not sparse.issparse(X)):
        return Bunch(map=metric, metric="sqeuclidean", factor=0.5)
    if metric == "seuclidean":
        origin, scales = _standardization(X)
        return Bunch(map=metric, metric="euclidean", factor=1.0, origin=origin, scales=scales)
    if metric == "mahalanobis":
        X = _dense(X)
        origin, scales = _standardization(X)
        whitening = scales[:, None] * _whitening((X - origin) * scales)
        return Bunch(map=metric, metric="euclidean", factor=1.0, origin=origin, matrix=whitening)
    return Bunch(map=None, metric=metric, factor=1.0)


def embed(X: Points, space: Bunch) -> Points:
    """Map each row by itself. Without a map, the result is ``X``."""
    if space.map == "cosine":
        return directions(X)
    if space.map == "correlation":
        X = np.subtract(dense := _dense(X), dense[:, :1], dtype=np.float64)  # Constants become 0.
        return directions(X - X.mean(axis=1, keepdims=True))
    if space.map == "seuclidean":
        if sparse.issparse(X) and not space.origin.any():
            return sparse.csr_array(
                (X.data * space.scales[X.indices], X.indices, X.indptr), X.shape
            )
        return (_dense(X) - space.origin) * space.scales
    if space.map == "mahalanobis":  # BLAS would round equal rows differently.
        return np.einsum("ij,jk->ik", _dense(X) - space.origin, space.matrix)
    return X


def _dense(X: Points) -> np.ndarray:
    if not sparse.issparse(X):
        return X
    advice = "Use a metric that keeps rows sparse, such as 'cosine'."
    check_memory(24 * X.shape[0] * X.shape[1], "Making X dense for this metric", advice)
    return X.toarray()


def _standardization(X: Points) -> tuple[np.ndarray, np.ndarray]:
    """Return a point to measure from, and 1 over each feature's deviation (0 for a constant)."""
    n_rows, n_features = X.shape
    if sparse.issparse(X):
        origin = np.zeros(n_features)
        means = np.bincount(X.indices, X.data, n_features) / n_rows
        n_zeros = n_rows - np.bincount(X.indices, minlength=n_features)
        squares = np.bincount(X.indices, (X.data - means[X.indices]) ** 2, n_features)
        squares = squares + n_zeros * means**2
        squares[squares <= n_rows * (n_rows * np.finfo(float).eps * means) ** 2] = 0  # Rounding.
    else:
        origin = X[0].astype(np.float64)
        squares = (X - origin).var(axis=0) * n_rows
    return origin, np.sqrt((n_rows - 1) / np.where(squares > 0, squares, np.inf))


def _whitening(standardized: np.ndarray) -> np.ndarray:
    """Return a square root of the inverse covariance."""
    n_rows, n_features = standardized.shape
    if n_rows > n_features:
        with single_threaded_blas():
            values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(standardized, rowvar=False)))
        if values[0] > _SINGULAR * values[-1]:
            return vectors / np.sqrt(values)
    raise ValueError(
        "metric='mahalanobis' needs an invertible covariance: more rows than features, and no "
        "feature that is constant or a combination of others."
    )
