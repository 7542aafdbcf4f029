"""skclust.metrics against what scikit-learn and SciPy offer for the same figures."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.datasets import load_iris
from sklearn.metrics import silhouette_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks import datasets
from benchmarks.case import Case, Prepared, Quality
from skclust import LloydKMeans
from skclust.metrics import clustering_accuracy, silhouette_scorer

VALUE = Quality("the metric's value", lambda _, value: value)
# None is above the size where the scorer starts to sample, so both sides do the same work.
POINTS = {
    "Iris": lambda: load_iris().data,
    "blobs 1,000 x 8": lambda: datasets.blobs(1000, 8, 10).X,
    "blobs 5,000 x 2": lambda: datasets.blobs(5000, 2, 10).X,
    "blobs 5,000 x 64": lambda: datasets.blobs(5000, 64, 10).X,
    "MNIST 5,000 x 784": lambda: datasets.mnist().X[:5000],
    "TF-IDF 3,000": lambda: datasets.tfidf(3000),
}


def fit(X: Any) -> LloydKMeans:
    return LloydKMeans(10, max_iter=5, random_state=0).fit(X)


def two_labellings(n_rows: int) -> np.ndarray:
    return np.random.default_rng(0).integers(10, size=(2, n_rows))


def plain_accuracy(labellings: np.ndarray) -> float:
    counts = contingency_matrix(*labellings)
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum()


def cases() -> Iterator[Case]:
    peer = Prepared(fit, lambda model, X: silhouette_score(X, model.predict(X)))
    for name, load in POINTS.items():
        ours, peers = Prepared(fit, silhouette_scorer), {"scikit-learn": peer}
        yield Case("silhouette", name, load, ours, peers, quality=VALUE, quick=name == "Iris")
    for n_rows in (100, 1_000_000):
        yield Case(
            "accuracy",
            f"{n_rows:,} rows",
            partial(two_labellings, n_rows),
            lambda labellings: clustering_accuracy(*labellings),
            {"scikit-learn": plain_accuracy},
            quality=VALUE,
            quick=n_rows == 100,
        )
