"""SingleLinkage's metrics: their names, their maps of the rows, and their own formulas.

A metric that is Euclidean distance after a map of each row is searched as such. Its "space" is a
Bunch, since pickles hold it: the name of the ``map``, the map's parameters, and the ``metric``
between mapped rows.
"""

import inspect
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils import Bunch

from skclust._core.memory import check_memory
from skclust._core.metric import COSTS, directions
from skclust._core.neighbors.inverted import find_features
from skclust._core.public import warn
from skclust._core.tables import values_per_row
from skclust._core.threads import map_chunks, single_threaded_blas
from skclust._core.validation import Points
from skclust.linkage.edges import Edges, rows_of

_SYNONYMS = {
    "euclidean": "l2 euclid eu e minkowski mi m pnorm",
    "sqeuclidean": "sqeuclid sqe",
    "cityblock": "manhattan l1 cblock cb c",
    "chebyshev": "chebychev cheby cheb ch infinity",
    "hamming": "hamm ha h",
    "jaccard": "jacc ja j",
    "cosine": "cos",
    "correlation": "co",
    "seuclidean": "se s",
    "mahalanobis": "mahal mah",
}
_FULL_NAMES = {synonym: name for name, words in _SYNONYMS.items() for synonym in words.split()}
# As in scikit-learn, these read any value but 0 as true. SciPy does so for only some of them.
_BOOLEAN = (
    "dice jaccard kulczynski1 matching rogerstanimoto russellrao sokalmichener sokalsneath yule"
)
_MOST_RADIANS = 1.5708, 6.2832  # A longitude may run from 0 to a whole turn.
_SINGULAR = 1e-12  # An inverse keeps four digits down to this ratio of eigenvalues.
_AGREEMENT = 1e-11  # The relative error of a height that is found between mapped rows.


def check_metric(metric: Any) -> Any:
    """Return a metric's full name, or the callable."""
    if callable(metric):
        return metric
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a string or a callable, got {metric!r}.")
    name = metric.lower().removeprefix("test_")
    name = _FULL_NAMES.get(name, name)
    if name not in (*_SYNONYMS, "haversine", "matching", "precomputed"):
        try:
            cdist([[1.0]], [[1.0]], name)
        except ValueError:
            raise ValueError(
                "metric must be 'precomputed', 'manhattan', 'haversine', a callable or a name "
                f"that scipy.spatial.distance.cdist takes; got {metric!r}."
            ) from None
    return name


def has_cost(metric: Any) -> bool:
    """Say whether the neighbour search serves a metric between mapped rows."""
    return isinstance(metric, str) and metric in COSTS


def fit_space(X: Points, metric: Any) -> Bunch:
    """Check that the metric suits the rows, and return its space."""
    # Centring would fill sparse rows.
    if metric == "cosine" or (metric == "correlation" and not sparse.issparse(X)):
        return Bunch(map=metric, metric="directions")
    if metric == "seuclidean":
        space = _sparse_spread(X) if sparse.issparse(X) else _dense_spread(X)
        return Bunch(map=metric, metric="euclidean", scales=space.variances**-0.5, **space)
    if metric == "mahalanobis":
        space = _dense_spread(X := _dense(X))
        scales = space.variances**-0.5
        matrix = scales[:, None] * _whitening((X - space.origin) * scales)
        return Bunch(map=metric, metric="euclidean", origin=space.origin, matrix=matrix)
    if metric == "haversine":
        return Bunch(map=metric, metric="euclidean")
    if metric in _BOOLEAN.split():
        return Bunch(map="boolean", metric="hamming" if metric == "matching" else metric)
    if callable(metric):
        _refuse_matrix_function(metric, X)
    return Bunch(map=None, metric=metric)


def embed(X: Points, space: Bunch) -> Points:
    """Map each row by itself. The result may share memory with ``X``."""
    if space.map is None:
        return X
    if space.map == "boolean":
        return (X != 0).astype(X.dtype)
    if space.map in ("cosine", "correlation"):
        return directions(_as_cosine_rows(X, space))
    if "features" in space:
        X = sparse.csr_array(X)
        scales = space.scales[find_features(space.features, X.indices)]
        return sparse.csr_array((X.data * scales, X.indices, X.indptr), X.shape)
    X = _dense(X)
    if space.map == "seuclidean":
        return (X - space.origin) * space.scales
    if space.map == "haversine":
        _check_coordinates(X)

    def map_chunk(start: int, stop: int) -> np.ndarray:
        if space.map == "mahalanobis":  # BLAS would round equal rows differently.
            return np.einsum("ij,jk->ik", X[start:stop] - space.origin, space.matrix)
        latitudes, longitudes = X[start:stop].T.astype(np.float64)
        radii = np.cos(latitudes)
        x, y = radii * np.cos(longitudes), radii * np.sin(longitudes)
        return np.column_stack([x, y, np.sin(latitudes)])

    return np.concatenate(map_chunks(map_chunk, len(X), 40 + X.shape[1] ** 2 / 2))


def unmapped_distances(distances: np.ndarray, space: Bunch) -> np.ndarray:
    """Turn distances between mapped rows into the metric's own. Only a chord is not its arc."""
    return 2 * np.arcsin(np.minimum(distances / 2, 1)) if space.map == "haversine" else distances


def remeasure(X: Points, space: Bunch, tree: Edges) -> None:
    """Measure a tree's edges in place, by the metric's own formula on the unmapped rows.

    A map rounds, which could move a height that equals a threshold to just under it.
    """
    if space.map in (None, "boolean", "mahalanobis"):
        return

    @np.errstate(all="ignore")
    def measure_chunk(start: int, stop: int) -> None:
        A, B = (X[rows].astype(np.float64, copy=False) for rows in rows_of(tree.pairs[start:stop]))
        mapped = tree.lengths[start:stop]
        if space.map == "haversine":
            mapped[:] = _haversine(_dense(A), _dense(B))
            return
        own = (_seuclidean if space.map == "seuclidean" else _cosine)(A, B, space)
        # The formulas can overflow, cancel or divide 0 by 0, where the mapped length is right.
        np.copyto(mapped, own, where=np.abs(own - mapped) <= _AGREEMENT * mapped)

    map_chunks(measure_chunk, len(tree.pairs), 40 + 4 * values_per_row(X))


def _cosine(A: Points, B: Points, space: Bunch) -> np.ndarray:
    A, B = _as_cosine_rows(A, space), _as_cosine_rows(B, space)
    return 1 - _dot(A, B) / np.sqrt(_dot(A, A) * _dot(B, B))


def _seuclidean(A: Points, B: Points, space: Bunch) -> np.ndarray:
    squares = (A - B) ** 2
    if sparse.issparse(squares):
        squares.data /= space.variances[find_features(space.features, squares.indices)]
    else:
        squares /= space.variances
    return np.sqrt(squares.sum(axis=1))


def _haversine(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    north, east = np.sin((A - B) / 2).T
    squares = north * north + np.cos(A[:, 0]) * np.cos(B[:, 0]) * east * east
    return 2 * np.arcsin(np.sqrt(squares.clip(0, 1)))


def _dot(A: Points, B: Points) -> np.ndarray:
    return (A * B).sum(axis=1) if sparse.issparse(A) else np.einsum("ij,ij->i", A, B)


def _as_cosine_rows(X: Points, space: Bunch) -> Points:
    if space.map == "cosine":
        return X.astype(np.float64, copy=False)
    X = np.subtract(dense := _dense(X), dense[:, :1], dtype=np.float64)  # Constants become 0.
    return X - X.mean(axis=1, keepdims=True)


def _check_coordinates(X: np.ndarray) -> None:
    wanted = "metric='haversine' needs two features, latitude and longitude in radians"
    if X.shape[1] != 2:
        raise ValueError(f"{wanted}; got {X.shape[1]}.")
    for name, column, most in zip(("latitude", "longitude"), X.T, _MOST_RADIANS):
        if (largest := np.abs(column).max(initial=0)) > most:
            warn(f"{wanted}, but a {name} is {largest:.3g}. Convert degrees with np.radians.")
            return


def _refuse_matrix_function(metric: Any, X: Points) -> None:
    """Name the mistake of passing a function of the whole of X, as scikit-learn takes."""
    try:
        inspect.signature(metric).bind(X)
    except (TypeError, ValueError):
        return
    row = _dense(X[:1])[0]
    try:
        float(metric(row, row))
    except (TypeError, ValueError) as error:
        raise ValueError(
            "A callable metric takes two rows and returns their distance. For a function that "
            "returns the whole matrix, fit on function(X) with metric='precomputed'."
        ) from error


def _dense(X: Points) -> np.ndarray:
    if not sparse.issparse(X):
        return X
    advice = "Use a metric that keeps rows sparse, such as 'cosine'."
    check_memory(24 * X.shape[0] * X.shape[1], "Making X dense for this metric", advice)
    return X.toarray()


def _dense_spread(X: np.ndarray) -> Bunch:
    """Return a point to measure from, and each feature's variance; infinity for a constant."""
    origin = X[0].astype(np.float64)
    squares = (X - origin).var(axis=0) * len(X)
    variances = np.where(squares > 0, squares, np.inf) / max(len(X) - 1, 1)
    return Bunch(origin=origin, variances=variances)


def _sparse_spread(X: Points) -> Bunch:
    """Return the features in use and their variances, with one more for all other features."""
    features, columns = np.unique(X.indices, return_inverse=True)
    n_rows, size = X.shape[0], len(features) + 1
    means = np.bincount(columns, X.data, size) / n_rows
    squares = (n_rows - np.bincount(columns, minlength=size)) * means**2
    squares += np.bincount(columns, (X.data - means[columns]) ** 2, size)
    squares[squares <= n_rows * (n_rows * np.finfo(float).eps * means) ** 2] = np.inf  # A constant.
    return Bunch(features=features, variances=squares / max(n_rows - 1, 1))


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
