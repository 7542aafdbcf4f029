"""k-means on a diffusion map, for graphs whose least cut only trims off small groups.

Coifman and Lafon (2006), "Diffusion maps". Setting the time from the spectrum, scaling the rows to
length 1 and choosing among times by modularity are our own.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from skclust._core.units import unit_rows
from skclust._graph.adjacency import Graph
from skclust._graph.cut import cuts_and_volumes, modularity
from skclust._graph.eigen import Spectrum
from skclust.spectral.labels.discretization import kmeans_labels

# In units of 1 / lambda_{k+1}. A network's edges are noisier, and need longer to average out.
POINTS_TIME, NETWORK_TIME = 0.5, 1.0
RESOLUTION = 0.5
MANY = 50  # With more clusters, the luck of one run averages out over them.
LOCALIZED = 0.1  # An eigenvector that lives on less of a mean cluster's volume marks no cluster.


def extra_eigenvectors(n_clusters: int) -> int:
    """Return how many eigenvectors the map takes beyond those of the clusters."""
    return min(n_clusters // 2, 50) + 17


def diffusion_maps(
    spectrum: Spectrum, n_clusters: int, times: Iterable[float]
) -> Iterator[np.ndarray]:
    """Yield the direction of each node's diffusion coordinates, seen from their mean."""
    values, vectors, degrees = spectrum[:3]
    fractions = (degrees / degrees.sum()).astype(np.float32)
    vectors = np.clip(vectors * degrees.sum() ** 0.5, -1e8, 1e8).astype(np.float32)
    squares = vectors**2  # Their mean is 1.
    kurtosis = np.einsum("i,ij,ij->j", fractions, squares, squares)
    # Dangling chains and tight little groups have slow modes too, which must not set the clock.
    broad = values[kurtosis <= n_clusters / LOCALIZED]
    unit = max(broad[n_clusters] if len(broad) > n_clusters else values[-1], np.finfo(float).eps)
    centered = vectors - np.einsum("i,ij->j", fractions, vectors)
    for time in times:
        yield unit_rows(centered * np.exp(-time * values / unit).astype(np.float32))[0]


def diffusion_labels(
    graph: Graph,
    spectrum: Spectrum,
    n_clusters: int,
    time: float,
    n_init: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Run k-means at times from half to twice this one, and keep the highest modularity."""
    octaves = np.linspace(-1, 1, n_init) if n_init > 1 and n_clusters <= MANY else np.zeros(1)
    maps = diffusion_maps(spectrum, n_clusters, time * 2**octaves)
    runs = (kmeans_labels(rows, np.ones(len(rows)), n_clusters, 1, rng, True) for rows in maps)

    def quality(labels: np.ndarray) -> float:
        cuts, volumes = cuts_and_volumes(graph, labels, n_clusters)
        return modularity(cuts, volumes, RESOLUTION)

    return max(runs, key=quality)
