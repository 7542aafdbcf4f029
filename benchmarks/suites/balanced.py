"""k-means with size limits: against k-means-constrained, and against the fit without limits."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import kmeans_plusplus

from benchmarks import datasets
from benchmarks.case import Case, Quality
from benchmarks.suites._kmeans_data import Job
from skclust import BalancedKMeans, LloydKMeans

INERTIA = Quality("inertia", lambda _, model: model.inertia_)
# The rows, the clusters, and how far a size may lie from the mean one.
SMALL = {
    "11,000 x 16, k=10, equal": (lambda: datasets.blobs(11_000, 16, 7).X, 10, 0),
    "5,000 x 2, k=25, within 10%": (lambda: datasets.blobs(5000, 2, 9).X, 25, 0.1),
    "2,000 x 8, k=200, equal": (lambda: datasets.blobs(2000, 8, 20).X, 200, 0),
    "letter, k=10, within 5%": (lambda: datasets.letter().X, 10, 0.05),
    "MNIST's first 4,000, k=10, equal": (lambda: datasets.mnist().X[:4000], 10, 0),
}


def seeded(rows: Any, k: int) -> Job:
    return Job(X := rows(), kmeans_plusplus(X, k, random_state=0)[0])


def limits(job: Job, slack: float) -> tuple[int, int]:
    mean = len(job.X) / job.k
    return int(mean * (1 - slack)), int(np.ceil(mean * (1 + slack)))


def ours(slack: float, job: Job) -> Any:
    low, high = limits(job, slack)
    model = BalancedKMeans(job.k, min_cluster_size=low, max_cluster_size=high, init=job.start)
    return model.fit(job.X)


def constrained(slack: float, job: Job) -> Any:
    from k_means_constrained import KMeansConstrained

    return KMeansConstrained(job.k, *limits(job, slack), init=job.start, n_init=1).fit(job.X)


def default_fit(estimator: type, data: datasets.Labelled) -> Any:
    return estimator(50, random_state=0).fit(data.X)


def territories(weighted: bool, places: np.ndarray) -> Any:
    """Fit nine territories to each set of places, whose last column is their demand."""
    return [
        BalancedKMeans(9, random_state=0).fit(one[:, :2], None, one[:, 2] if weighted else None)
        for one in places
    ]


def places_with_demand() -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.dstack([rng.random((10, 3000, 2)), rng.lognormal(size=(10, 3000))])


def normal_rows(n_rows: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(n_rows, 4))


def plain_and_spoiled(count: int, value: float) -> tuple[np.ndarray, np.ndarray]:
    plain = normal_rows(200_000)
    return plain, np.vstack([np.full((count, 4), value), plain[count:]])


def fit_one(which: int, tables: tuple[np.ndarray, ...]) -> Any:
    return BalancedKMeans(20, random_state=0).fit(tables[which])


def fit_with(k: int, X: np.ndarray) -> Any:
    return BalancedKMeans(k, random_state=0).fit(X)


def cases() -> Iterator[Case]:
    for at, (name, (rows, k, slack)) in enumerate(SMALL.items()):
        load, peers = partial(seeded, rows, k), {"k-means-constrained": partial(constrained, slack)}
        yield Case("Same start", name, load, partial(ours, slack), peers, {}, INERTIA, at == 0)
    for n_blobs, separation in (50, 4), (50, 20), (30, 8):
        yield Case(
            "Equal sizes beside free ones, 1,000,000 x 16, k=50",
            f"{n_blobs} blobs, {separation} apart",
            partial(datasets.blobs, 1_000_000, 16, n_blobs, separation=separation),
            partial(default_fit, BalancedKMeans),
            beside={"LloydKMeans": partial(default_fit, LloydKMeans)},
            quality=INERTIA,
        )
    yield Case(
        "Weights",
        "ten sets of 3,000 places, k=9, log-normal demand",
        places_with_demand,
        partial(territories, True),
        beside={"unweighted": partial(territories, False)},
    )
    for name, count, value in ("90% equal rows", 180_000, 0), ("one row at 1e9", 1, 1e9):
        tables, beside = partial(plain_and_spoiled, count, value), {"plain": partial(fit_one, 0)}
        yield Case("200,000 x 4, k=20", name, tables, partial(fit_one, 1), beside=beside)
    for k in 500, 1000, 2000:
        points, beside = partial(normal_rows, 10_000), {"k=100": partial(fit_with, 100)}
        yield Case(
            "Many clusters, 10,000 x 4", f"k={k}", points, partial(fit_with, k), beside=beside
        )
