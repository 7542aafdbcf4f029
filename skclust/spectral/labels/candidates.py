"""From a graph to labels and an embedding, by the method that was asked for or that suits it."""

from typing import NamedTuple

import numpy as np

from skclust._graph import approximation
from skclust._graph.eigen import Spectrum, laplacian_spectrum
from skclust._graph.knn_graph import STRAY_ROWS
from skclust.spectral.graphs.node_graph import NodeGraph
from skclust.spectral.labels import diffusion
from skclust.spectral.labels.components import join_components
from skclust.spectral.labels.ng_jordan_weiss import ng_jordan_weiss
from skclust.spectral.labels.refinement import move_nodes
from skclust.spectral.labels.shi_malik import least_cut
from skclust.spectral.recipes import Options, Recipe

SHOWN_EIGENVALUES = 3  # Past those used, so that the gap shows.
# A cut is real if it lies far below the next eigenvalue, or below it with no cluster under a
# quarter of the mean size. On a network it is also real with none under a half, or with none under
# a quarter if its borders are as thin as those of shapes.
CLEAR_CUT, TRIMMED, UNEVEN, THIN_BORDER = 0.1, 0.25, 0.5, 0.01
SMALL = 0.1  # Of the mean size: by default, a smaller group is set aside.


class Labelling(NamedTuple):
    """A label and an embedding for each node, their eigenvalues, and the method that ran."""

    labels: np.ndarray
    embedding: np.ndarray
    eigenvalues: np.ndarray
    method: str


def solve(graph: NodeGraph, recipe: Recipe, options: Options) -> Labelling:
    """Cluster every node, however small a cluster comes out."""
    k, method, rng = options.n_clusters, recipe.method, np.random.default_rng(options.seed)
    columns = range(options.first_column, options.first_column + (options.n_columns or k))
    # The cut is usually real on a network, and seldom on points, which saves one solve for each.
    is_wide = method == "diffusion" or (method == "auto" and graph.points is not None)
    n_used = max(columns.stop, k)
    spectrum = _spectrum(graph, recipe, n_used, is_wide)
    embedding = np.zeros((len(graph.masses), len(columns)))  # A tiny graph has too few vectors.
    found = spectrum.eigenvectors[:, columns.start : columns.stop]
    embedding[:, : found.shape[1]] = found
    eigenvalues = spectrum.eigenvalues[: n_used + SHOWN_EIGENVALUES]

    labels: np.ndarray | None = None
    if len(graph.masses) <= k:
        labels = np.arange(len(graph.masses))
    elif spectrum.n_components >= k and graph.points is not None:
        labels = join_components(graph.points[graph.rows], graph.masses, spectrum.components, k)
    elif method == "kmeans":
        labels = ng_jordan_weiss(embedding, graph.masses, recipe.laplacian, k, options.n_init, rng)
    elif method != "diffusion" or spectrum.n_components >= k:
        labels = _cut(graph, spectrum, options, rng, only_if_real=method == "auto")
    if labels is not None:
        return Labelling(labels, embedding, eigenvalues, "cut" if method == "auto" else method)
    spectrum = spectrum if is_wide else _spectrum(graph, recipe, k, True)
    time = recipe.diffusion_time
    labels = diffusion.diffusion_labels(graph.adjacency, spectrum, k, time, options.n_init, rng)
    if options.refine and graph.points is None:
        labels = move_nodes(graph.adjacency, labels, k).labels.astype(np.intp)
    return Labelling(labels, embedding, eigenvalues, "diffusion")


def _spectrum(graph: NodeGraph, recipe: Recipe, n_used: int, is_wide: bool) -> Spectrum:
    tolerance = graph.tolerance
    if is_wide and tolerance is None and len(graph.masses) > approximation.DIFFUSION_NODES:
        tolerance = max(approximation.EIGENVALUE_TOLERANCES.values())
    return laplacian_spectrum(
        graph.adjacency,
        n_used,
        laplacian=recipe.laplacian,
        masses=graph.masses,
        tolerance=tolerance,
        n_shown=SHOWN_EIGENVALUES,
        n_rough=diffusion.extra_eigenvectors(n_used) if is_wide else 0,
        traversal=graph.traversal,
    )


def _cut(
    graph: NodeGraph,
    spectrum: Spectrum,
    options: Options,
    rng: np.random.Generator,
    only_if_real: bool,
) -> np.ndarray | None:
    """Return the least cut that is found, or None if it must be real and is not."""
    k, is_network = options.n_clusters, graph.points is None
    next_value = spectrum.eigenvalues[k]
    may_be_real = is_network or spectrum.eigenvalues[:k].sum() <= next_value  # No cut is lower.
    if only_if_real and not may_be_real:
        return None
    labels, ncut = least_cut(
        spectrum, k, refine=options.refine, thorough=is_network, n_init=options.n_init, rng=rng
    )
    smallest, mean = np.bincount(labels, graph.masses).min(), graph.masses.sum() / k
    # Such a group is set aside next, and then weighed against the best cut of the rest.
    is_small = options.min_size is None and smallest < max(STRAY_ROWS, SMALL * mean)
    is_real = (
        ncut <= CLEAR_CUT * next_value
        or (ncut <= next_value and (smallest >= TRIMMED * mean or (is_small and not is_network)))
        or (is_network and smallest >= (TRIMMED if ncut < THIN_BORDER * k else UNEVEN) * mean)
    )
    return labels if is_real or not only_if_real else None
