"""The textbook method: k-means on some eigenvectors of a Laplacian.

Ng, Jordan and Weiss (2001), "On spectral clustering: analysis and an algorithm". For the other two
Laplacians, see von Luxburg (2007), "A tutorial on spectral clustering".
"""

import numpy as np

from skclust._core.units import unit_rows
from skclust.spectral.labels.discretization import kmeans_labels


def ng_jordan_weiss(
    embedding: np.ndarray,
    masses: np.ndarray,
    laplacian: str,
    n_clusters: int,
    n_init: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the k-means labels of an embedding, whose rows stand for `masses` rows each."""
    # In the symmetric Laplacian's eigenvectors, a row's length only tells its degree.
    if laplacian == "symmetric" and embedding.shape[1] > 1:
        embedding = unit_rows(embedding)[0]
    return kmeans_labels(embedding, masses, n_clusters, n_init, rng)


def laplacian_matrix(W: np.ndarray, kind: str) -> np.ndarray:
    """Return a dense graph's Laplacian. An isolated node has a row of zeros."""
    degrees = W.sum(axis=1)
    L = np.diag(degrees) - W
    divisors = np.where(degrees > 0, degrees, 1)
    if kind == "random_walk":
        L /= divisors[:, None]
    elif kind == "symmetric":
        L /= np.sqrt(divisors)[:, None]
        L /= np.sqrt(divisors)
    return L
