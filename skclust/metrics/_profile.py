"""What sets each cluster apart."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from skclust._core.labels import encode_labels
from skclust._core.memory import check_memory
from skclust._core.public import public
from skclust._core.validation import as_points, column_names, is_dask
from skclust.metrics._columns import Categories, Numbers, factorize, read_column
from skclust.metrics._rows import check_same_index, positive_weights


@public
def cluster_profile(X: Any, labels: Any, *, sample_weight: Any = None) -> Any:
    """Return each cluster's size and feature means, and how far those lie from the overall means.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows, in any units. Missing values and blank text are skipped. In a pandas, polars or
        Arrow table, durations and dates are averaged, also dates in text such as ``"2024-01-31"``.
        Each value of another text or categorical column becomes a feature such as ``"city=Oslo"``,
        whose mean is that value's frequency. A column with too many, such as an ID, is refused.
    labels : array-like of shape (n_samples,)
        Each row's cluster. A pandas Series must have the index of ``X``, if that has one.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row counts for, in the sizes, means and standard deviations.

    Returns
    -------
    Bunch or data frame
        A row for each ``cluster``, in sorted order, with its ``size``, each feature's ``mean``,
        and ``z``: that mean less the overall one, in the feature's standard deviations. A table
        gives a table of its own library. In pandas, these names are the index and the top level
        of the columns. Elsewhere the columns have names such as ``"mean age"``.

    Examples
    --------
    >>> import pandas as pd
    >>> profile = cluster_profile(pd.DataFrame({"age": [20, 30, 60, 70]}), [0, 0, 1, 1])
    >>> profile["mean"]["age"].tolist(), profile["z"]["age"].round(2).tolist()
    ([25.0, 65.0], [-0.97, 0.97])
    """
    if is_dask(X) or hasattr(X, "collect"):  # The second is a lazy polars frame.
        raise TypeError("cluster_profile needs rows in memory: compute X and its labels together.")
    clusters, codes = encode_labels(labels, "labels")
    names = column_names(X)
    if names is None:
        X = as_points(_without_missing_objects(X))
    if len(codes) != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows, but labels has {len(codes)} entries.")
    check_same_index({"X": X, "labels": labels, "sample_weight": sample_weight})
    weights = positive_weights(sample_weight, len(codes))
    sizes = np.bincount(codes, weights)
    shares = np.ones(len(codes)) if weights is None else weights / weights.max()
    members = sparse.csc_array((shares, codes, np.arange(len(codes) + 1)))
    if names is None:
        means, z = _compare_means(X, members, "X")
        return Bunch(cluster=clusters, size=sizes, mean=means, z=z)
    features = _compare_columns(X, names, members)
    if hasattr(X, "iloc"):
        return _pandas_profile(clusters, sizes, features)
    columns = {"cluster": clusters.tolist(), "size": sizes}
    columns |= {f"mean {name}": means for name, means, _ in features}
    columns |= {f"z {name}": z for name, _, z in features}
    return getattr(type(X), "from_pydict", type(X))(columns)


def _without_missing_objects(X: Any) -> Any:
    """Turn markers such as ``pd.NA`` into NaN."""
    if not (isinstance(X, np.ndarray) and X.dtype == object):
        return X
    distinct, codes = factorize(X.ravel().tolist())
    return np.array([*distinct, np.nan], object)[codes].reshape(X.shape)


def _compare_columns(X: Any, names: list[Any], members: Any) -> list[tuple[Any, Any, np.ndarray]]:
    """Return each feature's name, means and z. Those made from categories come last."""
    numbers: list[Any] = []
    frequencies: list[Any] = []
    for position, name in enumerate(names):
        column = read_column(X, position, name)
        if isinstance(column, Numbers):
            means, z = _compare_means(column.values[:, None], members, f"Column {name!r}")
            numbers.append((name, column.restore(means[:, 0]), z[:, 0]))
        else:
            means, z = _compare_frequencies(column, members)
            frequencies += zip((f"{name}={level}" for level in column.levels), means.T, z.T)
    return numbers + frequencies


def _pandas_profile(clusters: np.ndarray, sizes: np.ndarray, features: list[Any]) -> Any:
    import pandas as pd

    columns = [(("size", ""), sizes)]
    columns += [(("mean", name), means) for name, means, _ in features]
    columns += [(("z", name), z) for name, _, z in features]
    titles, values = zip(*columns)
    profile = pd.DataFrame(dict(enumerate(values)), pd.Index(clusters, name="cluster"))
    return profile.set_axis(pd.MultiIndex.from_tuples(titles), axis=1)


@np.errstate(invalid="ignore", over="ignore")
def _compare_means(X: Any, members: Any, subject: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and z. ``members`` holds each row's weight at its cluster."""
    check_memory(48 * members.shape[0] * X.shape[1], "The profile", "Use fewer features.")
    if not members.data.all():
        X, members = X[members.data > 0], members[:, members.data > 0]
    is_sparse = sparse.issparse(X)
    if np.isinf(X.data if is_sparse else X).any():
        raise ValueError(f"{subject} contains infinity.")
    # From each column's least value, squares do not cancel, and a constant is exactly 0.
    origin = 0 if is_sparse else np.fmin.reduce(X).astype(np.float64)
    X = X.astype(np.float64) if is_sparse else X - origin
    values, missing = X.data if is_sparse else X, X != X
    values[np.isnan(values)] = 0
    if is_sparse:
        sums, lost = (members @ X).toarray(), (members @ missing).toarray()
        counts = members.sum(axis=1)[:, None] - lost
    else:
        sums, counts = members @ X, members @ ~missing
    if np.isinf(squares := members.data @ (X * X) / counts.sum(axis=0)).any():
        raise ValueError(f"{subject} has values too large to square.")
    overall, means = sums.sum(axis=0) / counts.sum(axis=0), sums / counts
    return origin + means, _standardise(means, overall, squares - overall**2)


@np.errstate(invalid="ignore")
def _compare_frequencies(column: Categories, members: Any) -> tuple[np.ndarray, np.ndarray]:
    n_clusters, width = members.shape[0], len(column.levels) + 1  # The first is for missing values.
    check_memory(48 * n_clusters * width, "The profile", f"Drop column {column.name!r}.")
    cells = members.indices.astype(np.intp) * width + column.codes + 1
    counts = np.bincount(cells, members.data, n_clusters * width).reshape(-1, width)[:, 1:]
    overall, means = counts.sum(axis=0) / counts.sum(), counts / counts.sum(axis=1, keepdims=True)
    return means, _standardise(means, overall, overall * (1 - overall))


def _standardise(means: np.ndarray, overall: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return z, which is 0 for a constant feature."""
    return (means - overall) / np.sqrt(np.where(variances > 0, variances, np.inf))
