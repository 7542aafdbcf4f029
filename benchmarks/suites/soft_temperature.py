"""How near SoftKMeans' default probabilities come to the posterior, and with each rule changed."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

from benchmarks.case import Case, Quality
from skclust import SoftKMeans
from skclust.kmeans.soft import temperature

# The features, the clusters' places along a line, the rows in each, and the samples to average.
INPUTS = [
    (1, [0, 2], 100, 40),
    (2, [0, 2], 200, 40),
    (1, [0, 2], 5000, 5),
    (1, [0, 6], 5000, 5),
    (2, [0, 2, 4, 6, 8], 200, 10),
    (5, [0, 2, 1000], 500, 10),
    (20, [0, 2], 2000, 3),
    (100, [0, 2], 10_000, 1),
]
CHANGES = {
    "no upper bound": {"_HOTTEST": np.inf},
    "half the upper bound": {"_HOTTEST": 1 / 4},
    "no extrapolation": {"_MAX_LEAP": 1},
    "stop at tol": {"_STRICTNESS": 1},
}


class Mixture(NamedTuple):
    means: np.ndarray
    samples: list[np.ndarray]


def draw(n_features: int, places: list[int], size: int, n_samples: int) -> Mixture:
    rng, means = np.random.default_rng(0), np.outer(places, np.ones(n_features) / n_features**0.5)
    rows = np.repeat(means, size, axis=0)
    return Mixture(means, [rows + rng.normal(size=rows.shape) for _ in range(n_samples)])


def fit(kind: Any, mixture: Mixture) -> list[Any]:
    return [kind(len(mixture.means), random_state=0).fit(X) for X in mixture.samples]


def fit_with(constants: dict[str, Any], mixture: Mixture) -> list[Any]:
    with patch.multiple(temperature, **constants):
        return fit(SoftKMeans, mixture)


def posterior_error(mixture: Mixture, models: list[Any]) -> float:
    errors = []
    for X, model in zip(mixture.samples, models):
        posterior = softmax(-cdist(X, mixture.means, "sqeuclidean") / 2, axis=1)
        table = cdist(posterior.T, model.predict_proba(X).T, "cityblock")
        errors.append(table[linear_sum_assignment(table)].mean() / len(X))
    return float(np.mean(errors))


def cases() -> Iterator[Case]:
    for n_features, places, size, n_samples in INPUTS:
        yield Case(
            "Soft k-means, automatic temperature",
            f"{size:,} x {n_features} at each of {places}",
            partial(draw, n_features, places, size, n_samples),
            partial(fit, SoftKMeans),
            {
                "GaussianMixture": partial(
                    fit, partial(GaussianMixture, covariance_type="spherical")
                )
            },
            {name: partial(fit_with, constants) for name, constants in CHANGES.items()},
            Quality("mean error of the probabilities", posterior_error),
        )
