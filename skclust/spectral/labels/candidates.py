"""From a graph to its spectrum, to a labelling by each of the recipe's methods, and to the best."""

from typing import NamedTuple

import numpy as np

from skclust._graph import approximation
from skclust._graph.eigen import Spectrum, laplacian_spectrum
from skclust._graph.score import BALANCED
from skclust.spectral.graphs.node_graph import NodeGraph
from skclust.spectral.labels.components import join_components
from skclust.spectral.labels.diffusion import diffusion_labels, extra_eigenvectors
from skclust.spectral.labels.ng_jordan_weiss import ng_jordan_weiss
from skclust.spectral.labels.refinement import move_nodes
from skclust.spectral.labels.shi_malik import least_cut
from skclust.spectral.recipes import Options, Recipe, is_textbook

SHOWN_EIGENVALUES = 3  # Past those used, so that the gap shows.
SETTLED = 0.02  # A cut whose score is this near to the best modularity needs no rival.


class Labelling(NamedTuple):
    """A label and an embedding for each node, their eigenvalues, and the method that won."""

    labels: np.ndarray
    embedding: np.ndarray
    eigenvalues: np.ndarray
    method: str
    is_trimming: bool = False  # Small groups took clusters, even after others were set aside.

    def at(self, nodes: np.ndarray) -> "Labelling":
        """Return the labelling of other nodes, each of which follows one of these."""
        return self._replace(
            labels=self.labels[nodes], embedding=self.embedding.take(nodes, axis=0)
        )


def best_labelling(graph: NodeGraph, recipe: Recipe, options: Options) -> Labelling:
    """Cluster every node, however small a cluster comes out."""
    k = options.n_clusters
    spectrum = _spectrum(graph, recipe, _n_used(options), _is_wide(graph, recipe))
    embedding, eigenvalues = _shown(spectrum, options)
    method, rng = recipe.methods[0], np.random.default_rng(options.seed)
    if len(graph.masses) <= k:
        labels = np.arange(len(graph.masses))
    elif spectrum.n_components >= k and graph.points is not None:
        labels = join_components(graph.points[graph.rows], graph.masses, spectrum.components, k)
    elif spectrum.n_components >= k:
        labels = least_cut(spectrum, k, n_init=1, rng=rng).labels
    elif method == "kmeans":
        labels = ng_jordan_weiss(embedding, graph.masses, recipe.laplacian, k, options.n_init, rng)
        # With no gap after them, the eigenvectors can misplace a weakly attached node.
        if not (is_textbook(options) or _may_be_clear(spectrum, k)):
            labels = move_nodes(graph.adjacency, labels, k).labels.astype(np.intp)
    else:
        method, labels = _cut_or_diffusion(graph, spectrum, recipe, options, rng)
    return Labelling(labels, embedding, eigenvalues, method)


def embedding_of(
    graph: NodeGraph, recipe: Recipe, options: Options
) -> tuple[np.ndarray, np.ndarray]:
    """Return the embedding and the eigenvalues alone."""
    return _shown(_spectrum(graph, recipe, _n_used(options), False), options)


def _cut_or_diffusion(
    graph: NodeGraph, spectrum: Spectrum, recipe: Recipe, options: Options, rng: np.random.Generator
) -> tuple[str, np.ndarray]:
    """Return the method with the best score, and its labels.

    A cut that is not clear does not compete: it lowers the score's own terms by trimming.
    """
    k, is_network, is_wide = options.n_clusters, graph.points is None, _is_wide(graph, recipe)
    next_value, candidates = spectrum.eigenvalues[k], []

    def score(labels: np.ndarray) -> float:
        return BALANCED.score(*BALANCED.parts(graph.adjacency, labels, k), next_value)

    if "cut" in recipe.methods and (_may_be_clear(spectrum, k) or not is_wide):
        labels, ncut = least_cut(
            spectrum, k, refine=options.refine, thorough=is_network, n_init=options.n_init, rng=rng
        )
        if (
            "diffusion" not in recipe.methods
            or score(labels) >= BALANCED.best_modularity(k) - SETTLED
        ):
            return "cut", labels
        if ncut < next_value:
            candidates.append(("cut", labels))
    spectrum = spectrum if is_wide else _spectrum(graph, recipe, k, True)
    for labels in diffusion_labels(spectrum, graph.masses, options, rng):
        moves = options.refine and is_network
        moved = move_nodes(graph.adjacency, labels, k).labels.astype(np.intp) if moves else labels
        candidates.append(("diffusion", moved))
    return max(candidates, key=lambda candidate: score(candidate[1]))


def _may_be_clear(spectrum: Spectrum, n_clusters: int) -> bool:
    """Say whether a cut can be below the next eigenvalue. None is below the sum of those before."""
    return bool(spectrum.eigenvalues[:n_clusters].sum() < spectrum.eigenvalues[n_clusters])


def _n_used(options: Options) -> int:
    return max(options.first_column + (options.n_columns or options.n_clusters), options.n_clusters)


def _shown(spectrum: Spectrum, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvectors that were asked for, and the eigenvalues to a few past them."""
    n_columns = options.n_columns or options.n_clusters
    found = spectrum.eigenvectors[:, options.first_column :][:, :n_columns]
    embedding = np.zeros((len(found), n_columns))  # A tiny graph has too few vectors.
    embedding[:, : found.shape[1]] = found
    return embedding, spectrum.eigenvalues[: _n_used(options) + SHOWN_EIGENVALUES]


def _is_wide(graph: NodeGraph, recipe: Recipe) -> bool:
    """Say whether to solve for the diffusion map at once. On a network the cut often suffices."""
    return "diffusion" in recipe.methods and not (graph.points is None and "cut" in recipe.methods)


def _spectrum(graph: NodeGraph, recipe: Recipe, n_used: int, is_wide: bool) -> Spectrum:
    is_rough = is_wide and len(graph.masses) > approximation.MAX_SMALL_NODES
    return laplacian_spectrum(
        graph.adjacency,
        n_used,
        laplacian=recipe.laplacian,
        masses=graph.masses,
        tolerance=graph.tolerance or (approximation.ROUGH_TOLERANCE if is_rough else None),
        n_shown=SHOWN_EIGENVALUES,
        n_rough=extra_eigenvectors(n_used) if is_wide else 0,
        traversal=graph.traversal,
    )
