"""Whole fits as users run them, seeding included, and refinement against restarts."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from benchmarks import datasets
from benchmarks.case import Case, Quality
from benchmarks.suites._kmeans_data import Job, shapes
from skclust import LloydKMeans

MEAN_INERTIA = Quality("mean inertia", lambda _, inertias: np.mean(inertias))
# Lloyd's algorithm from the true labels ends at these.
REFERENCE_INERTIAS = {
    "a2": 2.0286737e10,
    "s2": 1.3279194e13,
    "s4": 1.5705569e13,
    "unbalance": 2.1449206e11,
    "birch2": 4.5672450e11,
}


def fit_seeds(estimator: type, X: Any, k: int, n_seeds: int, **options: Any) -> list[float]:
    return [estimator(k, random_state=seed, **options).fit(X).inertia_ for seed in range(n_seeds)]


def fit_defaults(estimator: type, job: Job) -> list[float]:
    """Use as many seeds as the peer gets through in some seconds."""
    n_seeds = int(np.clip(1e9 / (job.X.size * (job.k + 50)), 1, 20))
    return fit_seeds(estimator, job.X, job.k, n_seeds)


def fit_twenty(estimator: type, data: datasets.Labelled, **options: Any) -> list[float]:
    return fit_seeds(estimator, data.X, data.n_classes, 20, **options)


def count_near(reference: float, _: Any, inertias: list[float]) -> float:
    return sum(inertia <= 1.001 * reference for inertia in inertias)


def cases() -> Iterator[Case]:
    for dtype in ("float32", "float64"):
        for name, load, quick in shapes(dtype):
            ours, peers = (
                partial(fit_defaults, LloydKMeans),
                {"KMeans": partial(fit_defaults, KMeans)},
            )
            yield Case(f"Defaults, {dtype}", name, load, ours, peers, {}, MEAN_INERTIA, quick)
    for name, reference in REFERENCE_INERTIAS.items():
        yield Case(
            "refine=True, 20 seeds",
            name,
            partial(datasets.battery, name),
            partial(fit_twenty, LloydKMeans, refine=True),
            {"KMeans(n_init=10)": partial(fit_twenty, KMeans, n_init=10)},
            quality=Quality("seeds within 0.1%", partial(count_near, reference)),
        )
