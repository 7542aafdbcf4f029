"""SpectralMoons and NormalizedCut on points: speed."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import SpectralClustering
from sklearn.datasets import load_iris, make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import scale

import skclust
from benchmarks import datasets
from benchmarks.case import Case, Quality
from benchmarks.datasets import Labelled

SIGMA = 0.1
SIGMAS = np.logspace(-2, 1, 10)
PEER_ROWS = 10_000  # The million points race scikit-learn on this many.


def cases() -> Iterator[Case]:
    for shape in ("moons", "circles"):
        for n_rows in (400, 2000, 10_000):
            yield Case(
                f"SpectralMoons, sigma={SIGMA}",
                f"{shape}, {n_rows:,} points",
                partial(_shape, shape, n_rows),
                partial(_moons, sigma=SIGMA),
                {"scikit-learn lobpcg": _their_kernel},
                quality=ARI,
                quick=n_rows <= 2000,
            )
    for shape in ("moons", "circles"):
        yield Case(
            f"SpectralMoons with its width search, against scikit-learn on {PEER_ROWS:,} points",
            f"{shape}, 1,000,000 points",
            partial(_shape, shape, 1_000_000),
            _moons,
            {"scikit-learn lobpcg": lambda data: _their_kernel(_head(data, PEER_ROWS))},
            quality=ARI,
        )
    yield Case(
        "GridSearchCV over 10 widths, against scikit-learn's 50 fits alone",
        "moons, 2,000 points",
        partial(_shape, "moons", 2000),
        _search,
        {"scikit-learn lobpcg": _their_fifty_fits},
        quality=ARI,
    )
    for name, load, solvers in (
        ("MNIST, 10,000 x 784", datasets.mnist, ("amg", "lobpcg")),
        ("letter, 20,000 x 16", datasets.letter, ("amg", "lobpcg")),
        ("moons, 2,000 points", partial(_shape, "moons", 2000), ("amg", "arpack")),
        ("Iris, standardised", _iris, ("amg", "arpack")),
        ("noisy moons, 300 points", partial(_shape, "moons", 300, 0.1), ("amg", "arpack")),
        ("touching blobs, 400 x 2", partial(_touching, 400, 2), ("amg", "arpack")),
        ("touching blobs, 4,000 x 3", partial(_touching, 4000, 3), ("amg", "arpack")),
    ):
        peers = {
            f"scikit-learn {solver}, n_jobs={n_jobs}": partial(_their_neighbors, solver, n_jobs)
            for solver in solvers
            for n_jobs in (1, -1)  # Starting threads takes longer than a small search.
        }
        yield Case("NormalizedCut on neighbours", name, load, _cut, peers, quality=ARI)
    yield Case(
        "Many clusters, against our own simpler fit",
        "SpectralMoons against NormalizedCut, 4,500 x 384, k=150",
        partial(datasets.blobs, 4500, 384, 150, np.float32, separation=10),
        _moons,
        beside={"the simpler fit": _cut},
    )
    for name, load in (("MNIST", datasets.mnist), ("letter", datasets.letter)):
        yield Case(
            "Many clusters, against our own simpler fit",
            f"k=200 against k=10, 10,000 rows of {name}",
            lambda load=load: _head(load(np.float32), 10_000),
            partial(_cut, n_clusters=200),
            beside={"the simpler fit": partial(_cut, n_clusters=10)},
        )


def _ari(data: Labelled, labels: np.ndarray) -> float:
    """Score the leading rows that were labelled, less those marked as noise."""
    y = data.y[: len(labels)]
    return adjusted_rand_score(y[y >= 0], labels[y >= 0])


ARI = Quality("ARI", _ari)


def _shape(shape: str, n_rows: int, noise: float = 0.05) -> Labelled:
    make = make_moons if shape == "moons" else partial(make_circles, factor=0.5)
    return Labelled(*make(n_rows, noise=noise, random_state=0))


def _iris() -> Labelled:
    X, y = load_iris(return_X_y=True)
    return Labelled(scale(X), y)


def _touching(n_rows: int, n_features: int) -> Labelled:
    return Labelled(*make_blobs(n_rows, n_features, centers=5, cluster_std=2, random_state=2))


def _head(data: Labelled, n_rows: int) -> Labelled:
    return Labelled(data.X[:n_rows], data.y[:n_rows])


def _quiet_fit(model: Any, X: np.ndarray) -> Any:
    """Fit without the warnings of disconnected graphs, which some of these cases must have."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return model.fit(X)


def _moons(data: Labelled, **options: Any) -> np.ndarray:
    model = skclust.SpectralMoons(data.n_classes, random_state=0, **options)
    return _quiet_fit(model, data.X).labels_


def _cut(data: Labelled, n_clusters: int | None = None) -> np.ndarray:
    model = skclust.NormalizedCut(n_clusters or data.n_classes, random_state=0)
    return _quiet_fit(model, data.X).labels_


def _search(data: Labelled) -> np.ndarray:
    search = GridSearchCV(skclust.SpectralMoons(random_state=0), {"sigma": SIGMAS})
    return _quiet_fit(search, data.X).best_estimator_.labels_


def _their_labels(data: Labelled, **options: Any) -> np.ndarray:
    return _quiet_fit(SpectralClustering(data.n_classes, random_state=0, **options), data.X).labels_


def _their_kernel(data: Labelled, sigma: float = SIGMA) -> np.ndarray:
    return _their_labels(data, gamma=0.5 / sigma**2, eigen_solver="lobpcg")


def _their_neighbors(solver: str, n_jobs: int, data: Labelled) -> np.ndarray:
    return _their_labels(data, affinity="nearest_neighbors", eigen_solver=solver, n_jobs=n_jobs)


def _their_fifty_fits(data: Labelled) -> np.ndarray:
    """Return the labels of the fold that has the leading rows, at the width that works."""
    folds = [Labelled(data.X[rows], data.y[rows]) for rows, _ in KFold(5).split(data.X)]
    found = {sigma: [_their_kernel(fold, sigma) for fold in folds][-1] for sigma in SIGMAS}
    return found[SIGMAS[np.abs(SIGMAS - SIGMA).argmin()]]
