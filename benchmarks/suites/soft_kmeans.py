"""Soft k-means against the textbook loop in NumPy, with a Gaussian mixture beside it."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.mixture import GaussianMixture

from benchmarks import datasets
from benchmarks.case import Case, Quality
from benchmarks.suites._kmeans_data import Job, blob_job, job, shapes
from skclust import LloydKMeans, SoftKMeans

ITERATIONS = 10
WIDE_FLOAT32: dict[str, Callable[[], Job]] = {
    "MNIST, k=10": lambda: job(datasets.mnist(np.float32).X, 10),
    "MNIST, k=100": lambda: job(datasets.mnist(np.float32).X, 100),
    "blobs 50k x 768, k=100": partial(blob_job, 50_000, 768, 100, np.float32),
    "blobs 20k x 1536, k=30": partial(blob_job, 20_000, 1536, 30, np.float32),
}


class Problem(NamedTuple):
    job: Job
    temperature: float
    textbook_centers: list[np.ndarray]  # Filled on first use.


def problem(load: Callable[[], Job]) -> Problem:
    """Take a temperature at which the starting centres share their borders."""
    X, start = load()
    hard = LloydKMeans(len(start), init=start, max_iter=ITERATIONS).fit(X).cluster_centers_
    gaps = euclidean_distances(hard, squared=True)
    return Problem(Job(X, start), gaps[gaps > 0].min() / 6, [])


def ours(problem: Problem) -> np.ndarray:
    (X, start), temperature, _ = problem
    model = SoftKMeans(len(start), temperature=temperature, init=start, max_iter=ITERATIONS, tol=0)
    return model.fit(X).cluster_centers_


def textbook(problem: Problem) -> np.ndarray:
    """Use matrix products throughout, and leave out ``|x|^2``, which the soft-max ignores."""
    (X, centers), temperature, _ = problem
    for _ in range(ITERATIONS):
        shares = softmax((2 * (X @ centers.T) - (centers**2).sum(axis=1)) / temperature, axis=1)
        centers = (X.T @ shares).T / shares.sum(axis=0)[:, None]
    return centers


def mixture(problem: Problem) -> np.ndarray:
    X, start = problem.job
    options = {"means_init": start, "init_params": "random_from_data", "tol": 0}
    model = GaussianMixture(len(start), covariance_type="spherical", max_iter=ITERATIONS, **options)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(X).means_


def gap_to_textbook(problem: Problem, centers: np.ndarray) -> float:
    if not problem.textbook_centers:
        problem.textbook_centers.append(textbook(problem))
    (expected,) = problem.textbook_centers
    return np.abs(centers - expected).max() / np.abs(expected).max()


def cases() -> Iterator[Case]:
    inputs = [("float64", *shape) for shape in shapes("float64")]
    inputs += [("float32", name, load, False) for name, load in WIDE_FLOAT32.items()]
    for dtype, name, load, quick in inputs:
        yield Case(
            f"Soft k-means, {dtype}",
            name,
            partial(problem, load),
            ours,
            {"NumPy": textbook},
            {} if name.startswith("TF-IDF") else {"GaussianMixture": mixture},
            Quality("relative gap to NumPy's centres", gap_to_textbook),
            quick,
        )
