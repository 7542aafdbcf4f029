"""The plane that best shows the clusters of wide data.

It is Fisher's discriminant plane, with close pairs of clusters weighted up so that a remote one
does not hide the rest (Loog, Duin and Haeb-Umbach, IEEE TPAMI, 2001).
"""

from typing import Any

import numpy as np
from scipy import sparse, special
from scipy.spatial.distance import pdist, squareform
from sklearn.utils.extmath import randomized_svd

from skclust._core.tables import drop_unused_columns, largest_first

MAX_CLUSTERS = 300  # The largest ones choose the plane.
MAX_FEATURES = 1000  # Wider data is first reduced, since its covariance would take too long.
SAMPLE_ROWS = 10_000  # Enough for the covariance within clusters.
TIE_BREAK = 1e-6  # Where the clusters' means span no plane, variance picks the other directions.


def project(X: Any, groups: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two coordinates of the rows and of other points, such as centres."""
    if sparse.issparse(X):
        X, columns = drop_unused_columns(sparse.csr_array(X))
        others = others[:, columns]
    sizes = np.bincount(groups)
    largest = largest_first(sizes, MAX_CLUSTERS)
    members = sparse.csr_array((1 / sizes[groups], (groups, np.arange(len(groups)))))[largest]
    means = _dense(members @ X)
    rows = np.random.default_rng(0).permutation(members.indices)[:SAMPLE_ROWS]
    sample, homes = X[rows], members[:, rows].argmax(axis=0)
    if X.shape[1] > MAX_FEATURES:
        leading = randomized_svd(sample, 3, random_state=0)[2]
        basis = np.linalg.qr(np.vstack([means, leading]).T).Q
        axes = basis @ _discriminants(sample @ basis, homes, means @ basis, sizes[largest])
    else:
        axes = _discriminants(_dense(sample), homes, means, sizes[largest])
    points = X @ axes
    middle = points.mean(axis=0)
    return points - middle, others @ axes - middle


def _discriminants(
    sample: np.ndarray, homes: np.ndarray, means: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Return two directions, in columns, that part the means most for the spread around them."""
    n_rows, n_features = sample.shape
    spreads = np.vstack([sample - sample[0], means - sample[0]]).std(axis=0)
    spreads[(np.ptp(sample, axis=0) == 0) | (spreads == 0)] = np.inf  # Squares can underflow.
    residuals = (sample - means[homes]) / spreads
    variances, rotation = np.linalg.eigh(residuals.T @ residuals / n_rows)
    variances += n_features / n_rows  # With few rows, some direction would part any labels.
    whiten = rotation / np.sqrt(variances) / spreads[:, None]

    centers = (means - means[0]) @ whiten
    gaps = squareform(pdist(centers))
    gaps[gaps < TIE_BREAK] = np.inf
    shares = sizes / sizes.sum()
    weights = np.outer(shares, shares) * special.erf(gaps / 8**0.5) / gaps**2
    between = centers.T @ (np.diag(weights.sum(axis=1)) - weights) @ centers
    ties = TIE_BREAK * (np.trace(between) or 1) * np.diag(variances / variances.max())
    axes = whiten @ np.linalg.eigh(between + ties).eigenvectors[:, :-3:-1]
    return np.pad(axes, [(0, 0), (0, 2 - axes.shape[1])])  # A sparse table may use one column.


def _dense(table: Any) -> np.ndarray:
    return table.toarray() if sparse.issparse(table) else table
