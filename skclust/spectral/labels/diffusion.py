"""k-means on a diffusion map, for graphs whose least cut only trims off small groups.

Coifman and Lafon (2006), "Diffusion maps". Setting the time from the spectrum and scaling the rows
to length 1 are our own.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from skclust._core.units import unit_rows
from skclust._graph.eigen import Spectrum
from skclust._graph.separation import SMALL
from skclust.spectral.labels.discretization import kmeans_labels
from skclust.spectral.recipes import Options

LONGEST_TIME, SHORTEST_TIME = 2.0, 0.25  # In units of 1 / lambda_{k+1}.
MANY = 50  # With more clusters, the luck of one run averages out over them.
_LEAST_EXTRA = 17


def extra_eigenvectors(n_clusters: int) -> int:
    """Return how many eigenvectors the map takes beyond those of the clusters."""
    return min(n_clusters // 2, MANY) + _LEAST_EXTRA


def diffusion_maps(
    spectrum: Spectrum, n_clusters: int, times: Iterable[float]
) -> Iterator[np.ndarray]:
    """Yield the direction of each node's diffusion coordinates, seen from their mean."""
    values, fractions = (
        spectrum.eigenvalues,
        (spectrum.degrees / spectrum.degrees.sum()).astype(np.float32),
    )
    # A node of vanishing degree can have an entry too vast for float32.
    largest = 1 / np.finfo(np.float32).eps
    vectors = spectrum.eigenvectors * np.sqrt(spectrum.degrees.sum())
    vectors = vectors.clip(-largest, largest).astype(np.float32)
    squares = vectors**2  # Their mean is 1.
    kurtosis = np.einsum("i,ij,ij->j", fractions, squares, squares)
    # Dangling chains and piles of copies have slow modes too, which must not set the clock.
    broad = values[kurtosis * SMALL <= n_clusters]
    unit = max(broad[n_clusters] if len(broad) > n_clusters else values[-1], np.finfo(float).eps)
    vectors -= np.einsum("i,ij->j", fractions, vectors)
    for time in times:
        yield unit_rows(vectors * np.exp(-time * values / unit).astype(np.float32))[0]


def diffusion_labels(
    spectrum: Spectrum, masses: np.ndarray, options: Options, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield the labels of k-means at each of several times."""
    k = options.n_clusters
    times = np.geomspace(LONGEST_TIME, SHORTEST_TIME, options.n_init if k <= MANY else 1)
    for rows in diffusion_maps(spectrum, k, times):
        yield kmeans_labels(rows, masses, k, 1, rng, options.refine)
