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

from benchmarks.case import Case, Quality
from benchmarks.suites._kmeans_data import Job, shapes
from skclust import LloydKMeans, SoftKMeans

ITERATIONS = 10


class Problem(NamedTuple):
    job: Job
    temperature: float
    textbook_centers: list[np.ndarray]  # Filled on first use.


def problem(load: Callable[[], Job]) -> Problem:
    """Take a temperature at which the starting centres share their borders."""
    job = load()
    hard = LloydKMeans(job.k, init=job.start, max_iter=ITERATIONS).fit(job.X).cluster_centers_
    gaps = euclidean_distances(hard, squared=True)
    return Problem(job, gaps[gaps > 0].min() / 6, [])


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
    for name, load, quick in shapes("float64"):
        yield Case(
            "Soft k-means, float64",
            name,
            partial(problem, load),
            ours,
            {"NumPy": textbook},
            {} if name.startswith("TF-IDF") else {"GaussianMixture": mixture},
            Quality("relative gap to NumPy's centres", gap_to_textbook),
            quick,
        )
