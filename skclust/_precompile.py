"""Small jobs that reach every kernel. The install runs them, and so does ``precompile``."""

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

Job = Callable[[], object]


@public
def precompile(*, verbose: bool | int = True) -> None:
    """Compile the kernels that the install lacks, so that later processes compile nothing.

    ``pip install`` normally builds them all. Call this after an editable install, or an upgrade
    of numba. It takes a minute or two. Run no other fit in the same process meanwhile.

    Parameters
    ----------
    verbose : bool or int, default=True
        Whether to show a progress bar.

    Examples
    --------
    >>> import skclust
    >>> skclust.precompile()  # doctest: +SKIP
    """
    waiting, show = list(jobs()), check_verbose(verbose)
    compilation.notice.silence()
    with progress(show, "Compiling", "jobs", len(waiting)) as tick, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?!skclust)")  # Only the cache's warnings matter.
        for job in waiting:
            job()
            tick()


def jobs() -> Iterator[Job]:
    """Yield the same calls in any process. Forced paths stand in for large data."""
    for n_features, dtype in product([1, 3, 40], [np.float64, np.float32]):
        X, y = make_blobs(300, n_features, cluster_std=2, random_state=0)
        X = X.astype(dtype)
        X[1] = X[0]  # Repeated rows have kernels of their own.
        for rows in [X] if n_features < 40 else [X, *_sparse_forms(X.clip(0))]:
            yield from _clustering_jobs(rows)
        many = make_blobs(6000, n_features, random_state=0)[0].astype(dtype)  # Seeding samples.
        for rows in [many] if n_features < 40 else [many, *_sparse_forms(many.clip(0))]:
            yield partial(_use, LloydKMeans(20, max_iter=3), rows)
        for rows in X[:, :4].copy(), np.asfortranarray(X[:, :4]), X[:, :8:2]:
            yield _on_every_path(_use, QuadraticRegressor(), rows, y.astype(float))
        if n_features == 40:
            yield _on_every_path(_fit_and_predict, LloydKMeans(3), np.asfortranarray(X))
            # No switch leads here, since the result differs.
            yield _on_every_path(approximate_neighbors, np.vstack([X, X + 1]), 10)
        if n_features == 3:
            yield from _other_jobs(X)


def _clustering_jobs(X: Any) -> Iterator[Job]:
    for model in (
        LloydKMeans(3, n_init=1),
        SoftKMeans(3, n_init=1, max_iter=3),
        NormalizedCut(3),
        SingleLinkage(3),
    ):
        yield _on_every_path(_fit_and_predict, model, X)
        yield partial(_use, model, X)
    yield _on_every_path(_fit_and_predict, SingleLinkage(3, metric="cosine"), X)
    for model in (
        LloydKMeans(3, n_init=1, refine=True, max_samples=100),
        LloydKMeans(40, n_init=1, max_iter=3, init="random-partition"),
        BalancedKMeans(4, n_init=1, max_iter=2),
        SpectralMoons(3, sigma=5),
        SingleLinkage(3, min_cluster_size=5),
    ):
        yield partial(_use, model, X)
    for model in LloydKMeans(), SoftKMeans(), BalancedKMeans(), NormalizedCut(), SpectralMoons():
        if "metric" in model.get_params():
            yield partial(_fit_and_predict, model.set_params(n_clusters=3, metric="cosine"), X)
    for kind in LloydKMeans, NormalizedCut, SingleLinkage:
        yield partial(_fit_and_predict, kind("auto", max_clusters=5), X)


def _other_jobs(X: np.ndarray) -> Iterator[Job]:
    for metric in ("manhattan", "chebyshev", "hamming", "braycurtis", "minkowski"):
        for rows in X, sparse.csr_array(X):
            yield _on_every_path(_fit_and_predict, SingleLinkage(3, metric=metric), rows)
    for method in ("cut", "diffusion"):
        yield partial(_use, NormalizedCut(2, assign_labels=method), X)
    for kind in NormalizedCut, SpectralMoons, SingleLinkage:
        yield partial(kind("auto", max_clusters=5, min_cluster_size="auto").fit, X)
    distances = euclidean_distances(X)
    for matrix in distances, *_sparse_forms(distances):
        yield _on_every_path(SingleLinkage(3, metric="precomputed").fit, matrix)
        yield partial(NormalizedCut(2, affinity="precomputed", random_state=0).fit, matrix)
    grid = np.indices((40, 40), X.dtype).reshape(2, -1).T
    yield partial(SingleLinkage(3).fit, grid)
    image = np.kron(X.reshape(15, 20, 3), np.ones((4, 4, 1), X.dtype))
    yield partial(segment_image, image, 3, random_state=0)
    yield partial(image_graph, image, sigma_value=1, sigma_position=1, radius=2)
    yield partial(soft_assign, X, 1.0)


def _on_every_path(function: Callable[..., object], *arguments: Any) -> Job:
    return partial(tuning.on_every_path, partial(function, *arguments))


def _sparse_forms(X: np.ndarray) -> list[Any]:
    narrow, wide = sparse.csr_array(X), sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    return [narrow, wide]


def _seeded(model: Any) -> Any:
    model = clone(model)
    if hasattr(model, "random_state"):
        model.random_state = 0
    return model


def _fit_and_predict(model: Any, X: Any) -> None:
    _seeded(model).fit(X).predict(X * 1.01)


def _use(model: Any, X: Any, y: Any = None) -> None:
    model = _seeded(model)
    if has_fit_parameter(model, "sample_weight"):
        weights = np.linspace(1, 2, X.shape[0])
        model.fit(X, y, sample_weight=weights).score(X, y)
    model.fit(X, y).score(X, y)
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, y).partial_fit(X[:20], y if y is None else y[:20])
    if y is None:
        silhouette_scorer(model, X)
    else:
        model.summary()
    methods = ["predict", "transform", "score_samples", "confidence"]
    for name in methods if sparse.issparse(X) else [*methods, "predict_proba", "predict_interval"]:
        if hasattr(model, name):
            getattr(model, name)(X * 1.01)
