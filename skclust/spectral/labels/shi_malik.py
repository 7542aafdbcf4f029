"""A partition with a low normalized cut: discretise the eigenvectors in several ways, and refine.

Shi and Malik (2000), "Normalized cuts and image segmentation".
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from skclust._core.tables import by_runs
from skclust._core.threads import single_threaded_blas
from skclust._graph import approximation
from skclust._graph.adjacency import LEAST_WEIGHT, Graph
from skclust._graph.eigen import Spectrum
from skclust.spectral.labels.discretization import kmeans_labels, pivoted_labels, sweep_labels
from skclust.spectral.labels.refinement import (
    Cut,
    evaluate,
    merge_clusters,
    move_groups,
    move_nodes,
    threshold_accepting,
)

GROUPED_DEGREE = 200  # With more edges a node, the cut is too smooth to trap single moves.
# An eigenvalue within this factor of the second may belong to the better bisection.
CLOSE_EIGENVALUES = 3


def least_cut(
    spectrum: Spectrum,
    n_clusters: int,
    *,
    refine: bool = True,
    thorough: bool = True,
    n_init: int,
    rng: np.random.Generator,
) -> Cut:
    """Return the lowest cut that is found from a graph's random-walk spectrum.

    The spectrum needs `n_clusters` pairs, and two more are put to use. Turn `thorough` off for a
    graph of sampled points: there the very lowest cut tends to run through a chance gap.
    """
    if spectrum.n_components >= n_clusters:
        # The largest components are clusters, and any others join the very largest.
        return Cut(np.where(spectrum.components < n_clusters, spectrum.components, 0), 0.0)
    order = spectrum.order
    # An isolated node was solved with a mass of 1, which must not count in a volume.
    graph = spectrum.graph._replace(masses=np.maximum(spectrum.degrees[order], LEAST_WEIGHT))
    vectors = by_runs(
        lambda run: spectrum.eigenvectors[order[run], : n_clusters + 2], len(order), 20
    )
    many = thorough and len(graph.weights) <= approximation.MANY_STARTS_EDGES
    if thorough and n_clusters == 2:
        starts = _thresholds(graph, spectrum.eigenvalues, vectors, many)
    else:
        starts = _multiway(graph, vectors, spectrum.graph.masses, n_clusters, many, n_init, rng)
    is_small = graph.n_nodes <= approximation.MAX_TINY_NODES
    move = threshold_accepting if thorough and is_small else move_nodes
    improve = move if refine else evaluate
    with single_threaded_blas():
        best = _best_of(improve(graph, labels, n_clusters) for labels in starts)
    if refine and len(graph.weights) <= GROUPED_DEGREE * graph.n_nodes:
        best = move_groups(graph, best.labels, n_clusters)
    labels = np.empty_like(order)
    labels[order] = best.labels
    return Cut(labels, best.ncut)


def _best_of(candidates: Iterator[Cut]) -> Cut:
    """Return the lowest cut, looking no further if the first two candidates agree."""
    seen = list(islice(candidates, 2))
    if not math.isclose(seen[0].ncut, seen[-1].ncut):
        seen.extend(candidates)
    return min(seen, key=lambda candidate: candidate.ncut)


def _thresholds(
    graph: Graph, values: np.ndarray, vectors: np.ndarray, many: bool
) -> Iterator[np.ndarray]:
    """Yield bisections. k-means on one eigenvector is a threshold too, so it cannot do better."""
    yield sweep_labels(graph, vectors[:, 1])
    if many and len(values) > 2 and values[2] <= CLOSE_EIGENVALUES * values[1]:
        for mixture in ([0, 1], [1, 1], [1, -1]):
            yield sweep_labels(graph, vectors[:, [1, 2]] @ mixture)


def _multiway(
    graph: Graph,
    vectors: np.ndarray,
    masses: np.ndarray,
    n_clusters: int,
    many: bool,
    n_init: int,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Yield starts that tend to fail in different ways, the two most useful first."""
    leading = vectors[:, :n_clusters]

    def merged(n_extra: int) -> np.ndarray:
        # Too many clusters, merged by the cut itself, avoid the local minima of k-means.
        labels = pivoted_labels(vectors[:, : n_clusters + n_extra], masses)
        return merge_clusters(graph, labels, n_clusters)

    yield kmeans_labels(leading, masses, n_clusters, n_init, rng)
    if n_clusters > 2:
        yield merged(2)
    if many:
        yield from map(merged, (1, 0))
        yield kmeans_labels(leading, np.ones(graph.n_nodes), n_clusters, n_init, rng)
