"""SingleLinkage against quitefastmst's spanning tree, scikit-learn and fastcluster."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import datasets
from benchmarks.case import Case, Prepared, Quality
from skclust import SingleLinkage

N_CLUSTERS = 10
SHAPES = [(1_000_000, 2), (200_000, 5), (50_000, 10), (20_000, 32), (10_000, 128)]
REAL_METRICS = ["cityblock", "chebyshev", "cosine", "canberra", "braycurtis", "jensenshannon"]
BOOLEAN_METRICS = ["hamming", "jaccard"]

# Every fit returns its merge heights, whose sum is the length of the spanning tree.
LENGTH = Quality("tree length", lambda X, heights: float(np.sum(heights)))


def gaussian(n_rows: int, n_features: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(n_rows, n_features))


def clustered(n_rows: int, n_features: int) -> np.ndarray:
    """Thirty well-separated blobs, between which the last edges are long."""
    rng = np.random.default_rng(1)
    centers = rng.uniform(-10, 10, (30, n_features)) * max(1, 10 / n_features)
    return gaussian(n_rows, n_features) + centers[rng.integers(30, size=n_rows)]


def uneven(n_rows: int, n_features: int) -> np.ndarray:
    """Fifty blobs whose spreads differ up to a thousandfold."""
    rng = np.random.default_rng(2)
    blobs, spreads = rng.integers(50, size=n_rows), 10 ** rng.uniform(-3, 0, (50, 1))
    centers = rng.uniform(0, 20, (50, n_features))
    return gaussian(n_rows, n_features) * spreads[blobs] + centers[blobs]


def voxels(level: float) -> np.ndarray:
    """The cells of a 60 x 60 x 60 grid at which a wave is above a level."""
    cells = np.argwhere(np.ones((60, 60, 60))).astype(float)
    return cells[np.sin(cells / 4).prod(axis=1) > level]


def ours(X: Any, metric: str = "euclidean") -> np.ndarray:
    return SingleLinkage(N_CLUSTERS, metric=metric).fit(X).distances_


def quitefastmst(X: np.ndarray) -> np.ndarray:
    from quitefastmst import mst_euclid

    return mst_euclid(X)[0]


def scikit_learn(X: np.ndarray, metric: str = "euclidean") -> np.ndarray:
    model = AgglomerativeClustering(
        N_CLUSTERS, metric=metric, linkage="single", compute_distances=True
    )
    return model.fit(X).distances_


def fastcluster(X: np.ndarray, metric: str = "euclidean") -> np.ndarray:
    from fastcluster import linkage, linkage_vector

    return (linkage if metric in ("jensenshannon", "chebyshev") else linkage_vector)(
        X, "single", metric
    )[:, 2]


def spanning_tree_cases() -> Iterator[Case]:
    loaders: dict[str, Callable[[], np.ndarray]] = {
        f"{kind.__name__} {n_rows:,} x {n_features}": partial(kind, n_rows, n_features)
        for n_rows, n_features in SHAPES
        for kind in (gaussian, clustered)
    }
    loaders["gaussian 500,000 x 3"] = partial(gaussian, 500_000, 3)
    loaders["uneven 100,000 x 2"] = partial(uneven, 100_000, 2)
    loaders["a full 3-D grid"] = partial(voxels, -2)
    loaders["blobs of voxels"] = partial(voxels, 0.05)
    loaders["birch2"] = lambda: datasets.battery("birch2").X
    loaders["letter"] = lambda: datasets.letter().X
    loaders["MNIST"] = lambda: datasets.mnist().X
    for name, load in loaders.items():
        yield Case(
            "Whole fit, against a Euclidean spanning tree alone",
            name,
            load,
            ours,
            {"quitefastmst": quitefastmst},
            quality=LENGTH,
            quick=name == "gaussian 200,000 x 5",
        )


def quadratic_cases() -> Iterator[Case]:
    group, peers = "Euclidean fit", {"scikit-learn": scikit_learn, "fastcluster": fastcluster}
    yield Case(
        "Small fit",
        "Iris",
        lambda: load_iris().data,
        ours,
        {"scikit-learn": scikit_learn},
        beside={"fastcluster": fastcluster},
        quality=LENGTH,
        quick=True,
    )
    for kind, n_features in (gaussian, 2), (gaussian, 10), (clustered, 32):
        name, load = f"{kind.__name__} 20,000 x {n_features}", partial(kind, 20_000, n_features)
        yield Case(group, name, load, ours, peers, quality=LENGTH)
    for metric in REAL_METRICS + BOOLEAN_METRICS:
        threshold = partial(np.less, 0.5) if metric in BOOLEAN_METRICS else np.asarray
        calls = {name: partial(peer, metric=metric) for name, peer in peers.items()}
        if metric == "jensenshannon":  # scikit-learn does not offer it.
            del calls["scikit-learn"]
        yield Case(
            "Other metrics, 4,000 x 16",
            metric,
            lambda convert=threshold: convert(np.random.default_rng(0).random((4000, 16))),
            partial(ours, metric=metric),
            calls,
            quality=LENGTH,
            quick=metric == "cosine",
        )


def tied_cases() -> Iterator[Case]:
    """Each input beside one of the same shape with no ties."""
    rng = np.random.default_rng(0)
    rows, words = np.arange(30_000) // 3, rng.integers(5000, size=30_000)
    texts = [sparse.csr_array((v, (rows, words))) for v in (np.ones(30_000), rng.random(30_000))]
    clumps = gaussian(30, 128).repeat(200, axis=0) + 1e-6 * gaussian(6000, 128)
    places = rng.uniform(-1.5, 1.5, (200_000, 2))
    for name, metric, X, plain, plain_metric in [
        ("three-word texts", "cosine", *texts, "cosine"),
        ("identity matrix", "euclidean", np.eye(2000), gaussian(2000, 2000), "euclidean"),
        ("tight clumps", "euclidean", clumps, gaussian(6000, 128), "euclidean"),
        ("haversine", "haversine", places, gaussian(200_000, 3), "euclidean"),
    ]:
        beside = {"plain": lambda _, X=plain, metric=plain_metric: ours(X, metric)}
        call = partial(ours, metric=metric)
        yield Case("Awkward input beside plain input", name, lambda X=X: X, call, beside=beside)


def fitted(X: np.ndarray) -> SingleLinkage:
    return SingleLinkage(N_CLUSTERS).fit(X)


def classifier(X: np.ndarray) -> KNeighborsClassifier:
    return KNeighborsClassifier(1).fit(X, fitted(X).labels_)


def predict(n_rows: int, model: Any, X: np.ndarray) -> np.ndarray:
    return model.predict(X[:n_rows] + 0.01)


def scipy_cut(matrix: np.ndarray, X: np.ndarray) -> np.ndarray:
    from scipy.cluster.hierarchy import fcluster

    return fcluster(matrix, 50, "maxclust")


def fitted_model_cases() -> Iterator[Case]:
    for shape in (200_000, 2), (10_000, 128):
        title, load = "{:,} x {}".format(*shape), partial(clustered, *shape)
        for n_rows in 1, 10_000:
            run = partial(predict, n_rows)
            peer = {"KNeighborsClassifier": Prepared(classifier, run)}
            yield Case("predict", f"{n_rows:,} new, {title}", load, Prepared(fitted, run), peer)
        cut = Prepared(fitted, lambda model, X: model.cut(50))
        peer = {"fcluster": Prepared(lambda X: fitted(X).linkage_matrix_, scipy_cut)}
        yield Case("cut", title, load, cut, peer)
        yield Case(
            "score", title, load, Prepared(fitted, lambda model, X: model.score(X[:2000] + 0.01))
        )


def cases() -> Iterator[Case]:
    yield from spanning_tree_cases()
    yield from quadratic_cases()
    yield from tied_cases()
    yield from fitted_model_cases()
