"""Whether each cluster is found again in other samples of the rows (Hennig, 2007)."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags, resample
from sklearn.utils.validation import check_is_fitted

from skclust._core.estimator import Estimator
from skclust._core.parameters import check_integer, make_generator
from skclust._core.public import public
from skclust._core.validation import is_dask

# Parameters that count rows, and the rounding that keeps each satisfiable on a subset.
_ROW_COUNTS = {
    "min_cluster_size": math.floor,
    "max_cluster_size": math.ceil,
    "min_samples": math.ceil,
}
# Halving stops at these. A count of 1 means no limit, and HDBSCAN shatters a plain blob at 2.
_LEAST_COUNT, _LEAST_HDBSCAN_SIZE = 2, 5


@public
def cluster_stability(
    model: Any, X: Any, *, n_resamples: int = 20, random_state: Any = None
) -> np.ndarray:
    """Return how well each cluster is found again when the model is refitted on half of the rows.

    Each refit takes a random half. Within that half, each cluster is compared with the most
    similar new cluster by their Jaccard overlap: the rows in both, over the rows in either.

    Parameters
    ----------
    model : clusterer, or a Pipeline that ends in one
        It is never changed. If it is fitted, its own clusters are rated: those of ``predict(X)``,
        or ``labels_`` if it has no ``predict`` or its input is precomputed. Otherwise a clone is
        fitted on ``X`` first. Refits are unweighted and get new seeds. Parameters that count
        rows, such as size limits and ``min_samples``, are halved unless already very small. With
        ``n_clusters="auto"`` each refit chooses its own count, often a lower one.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        Whatever ``model.fit`` takes, such as texts or a square precomputed matrix.
    n_resamples : int, default=20
        The number of refits.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the halves and the refits.

    Returns
    -------
    ndarray of shape (n_clusters,)
        The mean overlap for labels 0, 1 and so on, between 0 and 1. Above 0.85 a cluster is
        stable, below 0.75 doubtful, and below 0.6 not to be trusted. It is NaN for a cluster
        with no row in any half. Negative labels mark noise, and are not rated.

    References
    ----------
    .. [1] C. Hennig, "Cluster-wise assessment of cluster stability", Computational Statistics and
       Data Analysis 52, 2007.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(200, centers=[[0, 0], [20, 0]], random_state=0)
    >>> cluster_stability(KMeans(2), X, random_state=0)
    array([1., 1.])
    """
    n_resamples, rng = check_integer(n_resamples, "n_resamples"), make_generator(random_state)
    if is_dask(X):
        raise TypeError("cluster_stability needs rows in memory: pass a sample of X.")
    if isinstance(model, type) or not (hasattr(model, "fit_predict") or hasattr(model, "predict")):
        raise TypeError(f"model must be a clusterer or a Pipeline that ends in one, got {model!r}.")
    if is_square := _takes_pairs(model):
        X = sparse.csr_array(X) if sparse.issparse(X) else np.array(X)  # Some fits overwrite it.
        if X.ndim != 2 or X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed X must be square, got shape {X.shape}.")
    labels = _own_labels(model, X, is_square, rng)
    n_rows, n_clusters = len(labels), labels.max() + 1
    totals, n_seen = np.zeros((2, max(n_clusters, 0)))
    for _ in range(n_resamples):
        rows, half = _random_half(X, n_rows, is_square, rng)
        try:
            found = _fit_predict(_for_subset(model, rows, n_rows, rng), half)
        except ValueError as error:
            raise ValueError(f"A refit on {len(rows)} of {n_rows} rows failed: {error}") from error
        clusters, overlaps = _best_overlaps(labels[rows], found)
        totals[clusters] += overlaps
        n_seen[clusters] += 1
    return totals / np.where(n_seen > 0, n_seen, np.nan)


def _takes_pairs(model: Any) -> bool:
    """Say whether the input is precomputed. Some of scikit-learn's clusterers have no such tag."""
    while isinstance(model, Pipeline):
        model = next(step for _, step in model.steps if step not in (None, "passthrough"))
    options = (str(getattr(model, name, "")) for name in ("metric", "affinity"))
    return get_tags(model).input_tags.pairwise or any(o.startswith("precomputed") for o in options)


def _own_labels(model: Any, X: Any, is_square: bool, rng: np.random.Generator) -> np.ndarray:
    try:
        check_is_fitted(model)
    except NotFittedError:
        unseeded = [name for name, seed in _seeds(model).items() if seed is None]
        return _fit_predict(_reseeded(model, unseeded, rng), X.copy() if is_square else X)
    if hasattr(model, "predict") and not is_square:
        return _as_labels(model.predict(X))
    while isinstance(model, Pipeline):
        model = model[-1]
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if len(model.labels_) != n_rows:
        raise ValueError(
            f"The model was fitted on {len(model.labels_)} rows, but X has {n_rows}. Pass its "
            "training rows, or an unfitted model."
        )
    return _as_labels(model.labels_)


def _fit_predict(model: Any, X: Any) -> np.ndarray:
    return _as_labels(
        model.fit_predict(X) if hasattr(model, "fit_predict") else model.fit(X).predict(X)
    )


def _as_labels(labels: Any) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.ndim != 1 or labels.dtype.kind not in "iu":
        raise TypeError("model must be a clusterer, which gives each row an integer label.")
    return labels.astype(np.intp)


def _random_half(
    X: Any, n_rows: int, is_square: bool, rng: np.random.Generator
) -> tuple[np.ndarray, Any]:
    options = {"replace": False, "n_samples": -(-n_rows // 2), "random_state": _new_seed(rng)}
    rows, half = resample(np.arange(n_rows), X, **options)
    return rows, half[:, rows] if is_square else half


def _for_subset(model: Any, rows: np.ndarray, n_rows: int, rng: np.random.Generator) -> Any:
    """Return a clone that poses the same problem on some of the rows."""
    refit = _reseeded(model, list(_seeds(model)), rng)
    parameters = model.get_params()
    for path, value in parameters.items():
        prefix, _, name = path.rpartition("__")
        owner = parameters.get(prefix, model)
        if name.endswith("_cluster_size") and _is_balanced(owner):
            if value is not None:
                refit.set_params(**{path: _size_limit(owner, name, n_rows, len(rows))})
        elif name in _ROW_COUNTS and isinstance(value, Integral):
            is_foreign_size = name == "min_cluster_size" and not isinstance(owner, Estimator)
            least = _LEAST_HDBSCAN_SIZE if is_foreign_size else _LEAST_COUNT
            scaled = _ROW_COUNTS[name](int(value) * len(rows) / n_rows)
            refit.set_params(**{path: min(int(value), max(scaled, least))})
        elif name == "connectivity" and np.shape(value) == (n_rows, n_rows):
            refit.set_params(**{path: sparse.csr_array(value)[rows][:, rows]})
    return refit


def _is_balanced(model: Any) -> bool:
    """Say whether the size limits bind every cluster, so that rounding can make them impossible."""
    return isinstance(model, Estimator) and hasattr(model, "max_cluster_size")


def _size_limit(model: Any, name: str, n_rows: int, n_kept: int) -> int:
    """Return a limit of ``BalancedKMeans`` for fewer rows, rounded so that it can still be met."""
    limit = getattr(model, name)
    fraction = int(limit) / n_rows if isinstance(limit, Integral) else float(limit)
    if hasattr(model, "_fractions"):  # It is fitted, and its limits may have been in weight.
        fraction = model._fractions[name == "max_cluster_size"]
    return _ROW_COUNTS[name](fraction * n_kept)


def _seeds(model: Any) -> dict[str, Any]:
    parameters = model.get_params().items()
    return {path: seed for path, seed in parameters if path.split("__")[-1] == "random_state"}


def _reseeded(model: Any, paths: list[str], rng: np.random.Generator) -> Any:
    return clone(model).set_params(**{path: _new_seed(rng) for path in paths})


def _new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _best_overlaps(labels: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the clusters that have a row, and each one's best Jaccard overlap with a found one."""
    sizes, found_sizes = np.bincount(labels[labels >= 0]), np.bincount(found[found >= 0])
    is_clustered, width = (labels >= 0) & (found >= 0), max(len(found_sizes), 1)
    cells, shared = np.unique((labels * width + found)[is_clustered], return_counts=True)
    old, new = np.divmod(cells, width)
    best = np.zeros(len(sizes))
    np.maximum.at(best, old, shared / (sizes[old] + found_sizes[new] - shared))
    return np.flatnonzero(sizes), best[sizes > 0]
