"""Filling the kernel cache, by running small jobs of each kind on every path."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.validation import has_fit_parameter

from skclust._core import compilation, tuning
from skclust._core.neighbors import approximate_neighbors
from skclust._core.parameters import check_verbose
from skclust._core.progress import progress
from skclust._core.public import public
from skclust.image import image_graph, segment_image
from skclust.kmeans import BalancedKMeans, LloydKMeans, SoftKMeans, soft_assign
from skclust.linkage import SingleLinkage
from skclust.metrics import silhouette_scorer
from skclust.regression import QuadraticRegressor
from skclust.spectral import NormalizedCut, SpectralMoons


@public
def precompile(*, verbose: bool | int = True) -> None:
    """Compile every kernel now, so that later processes start without compiling.

    Call it while you build a container image or a shared install, on the kind of processor that
    will run it. It takes a few minutes. Run no other fit in the same process meanwhile.

    Parameters
    ----------
    verbose : bool or int, default=True
        Whether to show a progress bar.

    Examples
    --------
    >>> import skclust
    >>> skclust.precompile()  # doctest: +SKIP
    """
    jobs, show = list(_jobs()), check_verbose(verbose)
    compilation.notice.silence()
    with progress(show, "Compiling", "jobs", len(jobs)) as tick, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?!skclust)")  # Only the cache's warnings matter.
        for job in jobs:
            tuning.on_every_path(job)
            tick()


def _jobs() -> Iterator[Callable[[], object]]:
    clusterers = [
        LloydKMeans(3, n_init=1, refine=True),
        LloydKMeans("auto", max_clusters=5, metric="cosine"),
        LloydKMeans(40, max_iter=3, init="random-partition", n_init=1),
        SoftKMeans(3, max_iter=3),
        BalancedKMeans(4, max_iter=2),
        NormalizedCut(3),
        SpectralMoons(3, sigma=5),
        SingleLinkage(3),
        SingleLinkage(3, metric="cosine", min_cluster_size=5),
    ]
    for n_features, dtype in product([1, 3, 40], [np.float64, np.float32]):
        X, y = make_blobs(300, n_features, cluster_std=2, random_state=0)
        X = X.astype(dtype)
        X[1] = X[0]  # Repeated rows have kernels of their own.
        layouts = [X] if n_features < 40 else [X, *_sparse_forms(X.clip(0))]
        for model, rows in product(clusterers, layouts):
            yield partial(_use, model, rows)
        for rows in X[:, :4].copy(), np.asfortranarray(X[:, :4]), X[:, :8:2]:
            yield partial(_use, QuadraticRegressor(), rows, y.astype(float))
        if n_features == 40:  # No switch leads here, since the result differs.
            yield partial(approximate_neighbors, np.vstack([X, X + 1]), 10)
        if n_features == 3:
            yield from _other_jobs(X)


def _other_jobs(X: np.ndarray) -> Iterator[Callable[[], object]]:
    for metric in ("manhattan", "chebyshev", "hamming", "braycurtis", "minkowski"):
        for rows in X, sparse.csr_array(X):
            yield partial(_use, SingleLinkage(3, metric=metric), rows)
    for method in ("cut", "diffusion"):
        yield partial(_use, NormalizedCut(2, assign_labels=method), X)
    for kind in NormalizedCut, SpectralMoons, SingleLinkage:
        yield partial(kind("auto", max_clusters=5, min_cluster_size="auto").fit, X)
    distances = euclidean_distances(X)
    for matrix in distances, *_sparse_forms(distances):
        yield partial(SingleLinkage(3, metric="precomputed").fit, matrix)
        yield partial(NormalizedCut(2, affinity="precomputed", random_state=0).fit, matrix)
    image = np.kron(X.reshape(15, 20, 3), np.ones((4, 4, 1), X.dtype))
    yield partial(segment_image, image, 3, random_state=0)
    yield partial(image_graph, image, sigma_value=1, sigma_position=1, radius=2)
    yield partial(soft_assign, X, 1.0)


def _sparse_forms(X: np.ndarray) -> list[Any]:
    narrow, wide = sparse.csr_array(X), sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    return [narrow, wide]


def _use(model: Any, X: Any, y: Any = None) -> None:
    model = clone(model)
    if hasattr(model, "random_state"):
        model.random_state = 0
    if has_fit_parameter(model, "sample_weight"):
        weights = np.linspace(1, 2, X.shape[0])
        model.fit(X, y, sample_weight=weights).score(X, y, sample_weight=weights)
    model.fit(X, y).score(X, y)
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, y).partial_fit(X[:20], y if y is None else y[:20])
    if y is None:
        silhouette_scorer(model, X)
    for name in ("predict", "transform", "predict" if sparse.issparse(X) else "predict_proba"):
        if hasattr(model, name):
            getattr(model, name)(X * 1.01)
