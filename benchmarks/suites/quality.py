"""Agreement with known classes, with defaults: on real data, networks and shapes.

UMAP takes most of this suite's ten minutes. `--match "told k"` and the like select a table.
"""

import random
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from benchmarks import datasets
from benchmarks.case import Case, Quality
from benchmarks.datasets import Labelled
from skclust import NormalizedCut, SingleLinkage, SpectralMoons

MAX_SHAPE_ROWS = 10_000

Method = Callable[[Labelled], np.ndarray]


def real_sets(folder: str) -> dict[str, Callable[[], Labelled]]:
    """Return the loaders of the "real" or the "small" sets."""
    sets = {name: partial(datasets.labelled, folder, name) for name in datasets.names_in(folder)}
    if folder == "real":
        sets |= {"MNIST": partial(datasets.mnist, np.float32), "letter": partial(datasets.letter)}
    return dict(sets)


def shape_sets() -> list[Labelled]:
    sets = map(datasets.battery, datasets.battery_names())
    return [data for data in sets if len(data.X) <= MAX_SHAPE_ROWS]


def cases() -> Iterator[Case]:
    real = real_sets("real")
    networks = {n: partial(datasets.labelled, "graphs", n) for n in datasets.names_in("graphs")}
    for name, load in real.items():
        others = {
            "SpectralMoons": _told(SpectralMoons),
            "KMeans": _told(KMeans),
            "SpectralClustering": _told(SpectralClustering, **_NEIGHBORS),
        }
        peers = {"UMAP, KMeans": _umap_kmeans}
        yield Case("Real data, told k", name, load, _told(NormalizedCut), peers, others, ARI)
    for name, load in real.items():
        others = {"Leiden": _leiden_on_neighbors, "EVoC": _evoc}
        peers = {"UMAP, HDBSCAN": _umap_hdbscan}
        yield Case("Real data, no k", name, load, _untold(NormalizedCut), peers, others, ARI)
    for name, load in real_sets("small").items():
        others = {"no k": _untold(NormalizedCut), "SpectralMoons": _told(SpectralMoons)}
        beside = others | {"KMeans": _told(KMeans)}
        yield Case("Small sets", name, load, _told(NormalizedCut), beside=beside, quality=ARI)
    for name, load in networks.items():
        others = {
            "no k": _untold(NormalizedCut, affinity="precomputed"),
            "SpectralClustering": _told(SpectralClustering, affinity="precomputed"),
            "Leiden, no k": lambda data: _leiden(data.X),
        }
        ours = _told(NormalizedCut, affinity="precomputed")
        yield Case("Networks", name, load, ours, beside=others, quality=AMI)
    yield _shapes_case(
        "Shapes, told k",
        _told(NormalizedCut),
        SpectralMoons=_told(SpectralMoons),
        SingleLinkage=lambda data: _labels(_linkage(data.n_classes), data.X),
        Genie=_genie,
        KMeans=_told(KMeans),
    )
    yield _shapes_case(
        "Shapes, no k",
        _untold(NormalizedCut),
        SpectralMoons=_untold(SpectralMoons),
        SingleLinkage=lambda data: _labels(_linkage("auto"), data.X),
        HDBSCAN=lambda data: _hdbscan(data.X),
    )


def _agreement(measure: Callable[..., float], data: Labelled, labels: np.ndarray) -> float:
    return measure(data.y[data.y >= 0], labels[data.y >= 0])


ARI = Quality("ARI", partial(_agreement, adjusted_rand_score))
AMI = Quality("AMI", partial(_agreement, adjusted_mutual_info_score))
_NEIGHBORS = {"affinity": "nearest_neighbors", "eigen_solver": "lobpcg", "n_jobs": -1}


def _shapes_case(group: str, ours: Method, **others: Method) -> Case:
    def on_each(method: Method) -> Callable[[list[Labelled]], list[np.ndarray]]:
        return lambda sets: list(map(method, sets))

    mean = Quality("mean ARI", lambda sets, found: np.mean(list(map(ARI.measure, sets, found))))
    beside = {name: on_each(method) for name, method in others.items()}
    name = f"the battery, up to {MAX_SHAPE_ROWS:,} rows"
    return Case(group, name, shape_sets, on_each(ours), beside=beside, quality=mean)


def _labels(model: Any, X: Any) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # Of graphs in pieces and missed tolerances.
        return model.fit_predict(X)


def _told(kind: type, **options: Any) -> Method:
    return lambda data: _labels(kind(data.n_classes, random_state=0, **options), data.X)


def _untold(kind: type, **options: Any) -> Method:
    return lambda data: _labels(kind("auto", random_state=0, **options), data.X)


def _linkage(n_clusters: Any) -> SingleLinkage:
    return SingleLinkage(n_clusters, min_cluster_size="auto")


def _umap(X: Any) -> np.ndarray:
    from umap import UMAP

    with warnings.catch_warnings(action="ignore"):  # A seed would hold it to one thread.
        return UMAP(n_components=10, min_dist=0).fit_transform(X)


def _umap_kmeans(data: Labelled) -> np.ndarray:
    return _labels(KMeans(data.n_classes, random_state=0), np.nan_to_num(_umap(data.X)))


def _umap_hdbscan(data: Labelled) -> np.ndarray:
    return _hdbscan(np.nan_to_num(_umap(data.X)))


def _hdbscan(X: np.ndarray) -> np.ndarray:
    from fast_hdbscan import HDBSCAN

    return _labels(HDBSCAN(min_cluster_size=15), X)


def _evoc(data: Labelled) -> np.ndarray:
    from evoc import EVoC

    X = data.X.toarray() if sparse.issparse(data.X) else data.X
    return _labels(EVoC(), X.astype(np.float32))


def _leiden_on_neighbors(data: Labelled) -> np.ndarray:
    W = kneighbors_graph(data.X, 8, metric="cosine", n_jobs=-1)
    return _leiden(W + W.T)


def _leiden(W: Any) -> np.ndarray:
    import igraph

    random.seed(0)  # igraph draws from this generator.
    edges = sparse.triu(W, 1).tocoo()
    graph = igraph.Graph(W.shape[0], np.column_stack([edges.row, edges.col]))
    return np.array(graph.community_leiden("modularity", edges.data.tolist()).membership)


def _genie(data: Labelled) -> np.ndarray:
    from genieclust import Genie

    return Genie(data.n_classes).fit_predict(data.X)
