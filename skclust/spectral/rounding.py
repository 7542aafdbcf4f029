"""From an embedding to labels."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.cluster import KMeans

from skclust._graph.cut import ncut_value
from skclust._graph.eigen import Spectrum


class Partition(NamedTuple):
    """Labels from 0, and their normalized cut."""

    labels: np.ndarray
    ncut: float


def round_embedding(
    embedding: np.ndarray,
    n_clusters: int,
    *,
    components: np.ndarray,
    weights: np.ndarray | None = None,
    n_init: int,
    random_state: np.random.RandomState,
) -> np.ndarray:
    """Return k-means labels for the rows of an embedding."""
    if components.max() + 1 >= n_clusters:
        return np.where(components < n_clusters, components, 0)
    model = KMeans(n_clusters, n_init=n_init, random_state=random_state)
    return model.fit_predict(embedding / np.abs(embedding).max(), sample_weight=weights)


def partition_graph(
    W: Any,
    spectrum: Spectrum,
    n_clusters: int,
    *,
    refine: bool = True,
    n_init: int,
    random_state: np.random.RandomState,
) -> Partition:
    """Return a partition of W with a low normalized cut, from its random-walk spectrum."""
    labels = round_embedding(
        spectrum.eigenvectors[:, :n_clusters],
        n_clusters,
        components=spectrum.components,
        n_init=n_init,
        random_state=random_state,
    )
    return Partition(labels, ncut_value(W, labels))
