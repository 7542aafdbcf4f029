"""The mean silhouette, from strips of the distance matrix below its diagonal."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from skclust._core.distances import squared_distances
from skclust._core.labels import encode_labels
from skclust._core.metric import directions
from skclust._core.public import public
from skclust._core.threads import map_tasks
from skclust._core.validation import Points, as_points, check_values, is_dask
from skclust.metrics._rows import positive_weights

MAX_ROWS = 5000  # The mean of this many silhouettes has a standard error below 0.01.
STRIP_WIDTH = 384  # Wide enough for GEMM to reach its speed.
_ROUNDING = 1e-12  # Of the cosine distance between parallel rows.


@public
def silhouette_scorer(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """Score a fitted clusterer by the mean silhouette of its predictions. Pass as ``scoring=``.

    A row's silhouette compares its mean distance to its own cluster with that to the next nearest.
    Use this to search over k-means' `n_clusters`, whose own score rises with every added centre.

    Parameters
    ----------
    estimator : clusterer with ``predict``, or a Pipeline that ends in one
        Distances are measured after the Pipeline's transforms. They are cosine distances if the
        clusterer has ``metric="cosine"``, and otherwise Euclidean.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows. Above 5,000, a fixed random sample of them is measured.
    y : None
        Ignored.
    sample_weight : array-like of shape (n_samples,), default=None
        How many rows each row counts for. Weights that average under 1 are scaled up to that mean.
        Under metadata routing the scorer requests them. For a scorer that does not, use the result
        of ``silhouette_scorer.set_score_request(sample_weight=False)``.

    Returns
    -------
    float
        Between -1 and 1; higher is better. It is -1 if all rows fall in one cluster.

    References
    ----------
    .. [1] P. J. Rousseeuw, "Silhouettes: a graphical aid to the interpretation and validation of
       cluster analysis", Journal of Computational and Applied Mathematics 20, 1987.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> X = [[0.0], [1.0], [10.0], [11.0]]
    >>> round(silhouette_scorer(KMeans(2, random_state=0).fit(X), X), 3)
    0.9
    """
    while isinstance(estimator, Pipeline):
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        estimator = estimator[-1]
    metric = getattr(estimator, "metric", None)
    if "precomputed" in (metric, getattr(estimator, "affinity", None)):
        raise ValueError(
            "silhouette_scorer needs points, but the estimator's input is precomputed."
        )
    _, codes = encode_labels(estimator.predict(X), "The predicted labels")
    weights = positive_weights(sample_weight, len(codes))
    return _sampled_silhouette(X, codes, weights, cosine=metric == "cosine")


def _routing(sample_weight: bool | str | None) -> MetadataRequest:
    request: Any = MetadataRequest(owner="silhouette_scorer")
    request.score.add_request(param="sample_weight", alias=sample_weight)
    return request


def _with_request(*, sample_weight: bool | str | None) -> Any:
    """Return a new scorer. Changing the shared function would change every other search."""
    scorer = partial(silhouette_scorer)
    vars(scorer).update(get_metadata_routing=partial(_routing, sample_weight))
    return scorer


vars(silhouette_scorer).update(
    get_metadata_routing=partial(_routing, True), set_score_request=_with_request
)


def _sampled_silhouette(
    X: Any, labels: np.ndarray, weights: np.ndarray | None, *, cosine: bool
) -> float:
    """Return the mean silhouette of labels numbered from 0, or -1 if there is one cluster."""
    if weights is None:
        rows = _sample(labels)
        masses = selves = np.ones(len(rows))
    else:
        rows, masses, selves = _weighted_sample(labels, weights)
    starts = np.flatnonzero(np.diff(labels[rows], prepend=-1))
    if len(starts) == 1:
        return -1.0
    points = _read_rows(X, rows)
    check_values(points, None, fitting=True)

    sizes = np.add.reduceat(masses, starts)
    if cosine:
        sums = _cosine_sums(points, starts, masses)
    else:
        sums = _euclidean_sums(points, starts, None if weights is None else masses)
    own = np.arange(len(rows)), np.repeat(np.arange(len(sizes)), np.diff(starts, append=len(rows)))
    others = sizes[own[1]] - selves
    within = sums[own] / np.where(others > 0, others, 1)
    sums[own] = np.inf
    nearest = (sums / sizes).min(axis=1)
    larger = np.maximum(within, nearest)
    defined = (others > 0) & (larger > 0)  # By convention the others are 0.
    return float(masses[defined] @ ((nearest - within)[defined] / larger[defined]) / masses.sum())


def _sample(labels: np.ndarray) -> np.ndarray:
    """Return rows sorted by label: the same draw for every model, and one of each cluster."""
    rows = np.arange(len(labels))
    if len(labels) > MAX_ROWS:
        rows = np.random.default_rng(0).choice(len(labels), MAX_ROWS, replace=False)
    return _with_every_cluster(rows, labels)


def _weighted_sample(labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return rows sorted by label, the weight that each stands for, and the part that is itself.

    Priority sampling (Duffield, Lund and Thorup, J. ACM 54, 2007) misses no heavy row.
    """
    one_row = min(1, weights[weights > 0].mean()) / weights.max()
    weights = weights / weights.max()
    candidates = np.flatnonzero(weights)
    rows, least = np.arange(len(candidates)), 0.0
    if len(rows) > MAX_ROWS:
        priorities = weights[candidates] / (1 - np.random.default_rng(0).random(len(rows)))
        order = np.argpartition(-priorities, MAX_ROWS)
        rows, least = order[:MAX_ROWS], priorities[order[MAX_ROWS]]
    rows = candidates[_with_every_cluster(rows, labels[candidates])]
    masses = np.maximum(weights[rows], least)
    return rows, masses, masses * np.minimum(one_row / weights[rows], 1)


def _with_every_cluster(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Add a member of each cluster that a sample missed, and sort by label."""
    any_member = np.full(labels.max() + 1, -1)
    any_member[labels] = np.arange(len(labels))
    any_member[labels[rows]] = -1
    rows = np.append(rows, any_member[any_member >= 0][:MAX_ROWS])
    return rows[labels[rows].argsort(kind="stable")]


def _read_rows(X: Any, rows: np.ndarray) -> Points:
    if is_dask(X):
        from skclust._core.blocks.dask_blocks import as_arrays

        X = as_arrays({"X": X})["X"]  # In the order that predict saw, also after a shuffle.
        return as_points(X.copy().compute_chunk_sizes()[rows].compute())
    return as_points(np.asarray(X[rows])) if isinstance(X, np.memmap) else as_points(X)[rows]


def _euclidean_sums(X: Points, starts: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Return each row's summed distance to each cluster, for clusters that begin at ``starts``."""
    n_rows = X.shape[0]
    sums = np.zeros((n_rows, len(starts)))

    def add_strip(first: int) -> tuple[slice, int, np.ndarray]:
        """Measure from some rows to themselves and all later ones, and use each distance twice."""
        stop = min(first + STRIP_WIDTH, n_rows)
        down = _strip(X[first:], stop - first)
        across = down[stop - first :]
        if weights is not None:
            down, across = down * weights[first:, None], across * weights[first:stop]
        cluster = int(starts.searchsorted(first, "right")) - 1
        edges = np.maximum(starts[cluster:] - first, 0)
        for position, part in enumerate(np.split(down, edges[1:]), cluster):
            sums[first:stop, position] = part.sum(axis=0, dtype=np.float64)
        inside = edges[edges < stop - first]
        later = np.add.reduceat(across, inside, axis=1, dtype=np.float64)
        return slice(stop, None), cluster, later

    for rows, cluster, later in map_tasks(add_strip, range(0, n_rows, STRIP_WIDTH)):
        sums[rows, cluster : cluster + later.shape[1]] += later
    return sums


def _strip(X: Points, width: int) -> np.ndarray:
    """Return the distances from all rows to the first ``width``."""
    if not sparse.issparse(X):
        return squared_distances(X, X[:width], root=True)
    # squared_distances would make the first rows dense, which is slower than a sparse product.
    strip = euclidean_distances(X, X[:width])
    np.fill_diagonal(strip, 0)
    return strip


def _cosine_sums(X: Points, starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cosine distance is linear in unit rows, so each cluster's sum of them is enough."""
    n_rows, edges = X.shape[0], np.append(starts, X.shape[0])
    units = directions(X.astype(np.float64, copy=False))
    members = sparse.csr_array((weights, np.arange(n_rows), edges))
    similarities = units @ (members @ units).T
    sizes = np.add.reduceat(weights, starts)
    sums = sizes - (similarities.toarray() if sparse.issparse(X) else similarities)
    return np.where(sums > _ROUNDING * sizes, sums, 0)
