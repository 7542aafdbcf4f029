"""A fitted k-means' predict, score and transform."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sklearn.cluster import KMeans

from benchmarks.case import Case, Prepared
from benchmarks.suites._kmeans_data import Job, shapes
from skclust import LloydKMeans

CALLS = {
    "predict": lambda model, job: model.predict(job.X),
    "score": lambda model, job: model.score(job.X),
    "transform": lambda model, job: model.transform(job.X),
    "predict one row": lambda model, job: model.predict(job.X[:1]),
}


def fitted(estimator: type, job: Job) -> Any:
    return estimator(job.k, init=job.start, n_init=1, max_iter=3).fit(job.X)


def cases() -> Iterator[Case]:
    for method, call in CALLS.items():
        ours, peer = (Prepared(partial(fitted, kind), call) for kind in (LloydKMeans, KMeans))
        for dtype in ("float32", "float64"):
            for name, load, quick in shapes(dtype):
                yield Case(
                    f"k-means {method}",
                    f"{name}, {dtype}",
                    load,
                    ours,
                    {"KMeans": peer},
                    quick=quick,
                )
