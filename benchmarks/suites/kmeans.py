"""Lloyd's iterations from the same start, against every fast peer."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.cluster import KMeans

from benchmarks import datasets
from benchmarks.case import Case, Quality
from benchmarks.suites._kmeans_data import Job, inertia, job, shapes
from skclust import LloydKMeans

ITERATIONS = 30
INERTIA = Quality("inertia", lambda job, centers: inertia(job.X, centers))


def iterate(estimator: type, job: Job, iterations: int = ITERATIONS, **options: str) -> np.ndarray:
    model = estimator(job.k, init=job.start, n_init=1, max_iter=iterations, tol=0, **options)
    return model.fit(job.X).cluster_centers_


def intelex(job: Job) -> np.ndarray:
    from sklearnex.cluster import KMeans

    return iterate(KMeans, job)


def faiss(job: Job) -> np.ndarray:
    """It works in float32 only, and does not label the rows."""
    from faiss import Kmeans

    n_rows, n_features = job.X.shape
    model = Kmeans(
        n_features,
        job.k,
        niter=ITERATIONS,
        min_points_per_centroid=1,
        max_points_per_centroid=n_rows,
    )
    model.train(job.X.astype(np.float32, copy=False), init_centroids=job.start.astype(np.float32))
    return model.centroids


def superkmeans(job: Job) -> np.ndarray:
    """It takes no start, and draws random rows as the others' start does."""
    from superkmeans import SuperKMeans

    options = {"hierarchical": False, "sampling_fraction": 1.0, "early_termination": False}
    return SuperKMeans(job.k, job.X.shape[1], iters=25, **options).train(job.X)


def cases() -> Iterator[Case]:
    for dtype in ("float32", "float64"):
        for name, load, quick in shapes(dtype):
            peers = {
                "lloyd": partial(iterate, KMeans),
                "elkan": partial(iterate, KMeans, algorithm="elkan"),
            }
            if not name.startswith("iris"):
                peers["intelex"] = intelex
            if not name.startswith(("iris", "TF-IDF")):
                peers["faiss"] = faiss
            ours = partial(iterate, LloydKMeans)
            yield Case(
                f"Same start, {dtype}", name, load, ours, peers, quality=INERTIA, quick=quick
            )
    yield Case(
        "25 iterations, float32",
        "patches 100k x 300, k=1024",
        lambda: job(datasets.patches(100_000, np.float32), 1024),
        partial(iterate, LloydKMeans, iterations=25),
        {"superkmeans": superkmeans},
        quality=INERTIA,
    )
    for n_rows in (200_000, 2_000_000):
        yield Case(
            "Ten times the rows, float64",
            f"blobs {n_rows:,} x 16, k=32",
            lambda n_rows=n_rows: job(datasets.blobs(n_rows, 16, 32).X, 32),
            partial(iterate, LloydKMeans),
            {"lloyd": partial(iterate, KMeans)},
        )
