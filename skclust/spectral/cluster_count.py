"""The number of clusters: one solve into many, which are merged and scored at every count."""

import math

import numpy as np

from skclust._core.neighbors import Neighbors
from skclust._core.progress import Tick
from skclust._core.validation import Points
from skclust._graph.adjacency import Graph, as_graph, breadth_first, contract, subgraph
from skclust._graph.cut import cuts_and_volumes
from skclust._graph.eigen import laplacian_spectrum
from skclust._graph.knn_graph import (
    SHAPE_DIMENSION,
    STRAY_ROWS,
    directed_graph,
    parts_between_gaps,
    remote_rows,
)
from skclust._graph.score import NETWORK_DIMENSION, ScoreGraph, partition_score
from skclust.spectral.graphs.node_graph import NodeGraph
from skclust.spectral.labels.diffusion import diffusion_maps, extra_eigenvectors
from skclust.spectral.labels.discretization import kmeans_labels
from skclust.spectral.labels.refinement import join_pair, move_nodes
from skclust.spectral.recipes import Options

TOLERANCE = 1e-2
DIFFUSION_TIME = 1.0
MIN_NODES = 3  # Of a cluster.
FEW_NODES = 10  # So few distinct rows make no graph. If they are much repeated, each is a cluster.
PLAIN_GAP = 3  # A gap this many times any step inside parts even clusters smaller than the lists.
MINOR_COMPONENT = 0.05  # Of a network's largest. Its own slow modes would shift the eigengap.
BEYOND_CHANCE = 1.1  # Modularity is below 1, so such a score needs a wide eigengap.


def score_counts_of_points(
    judge: ScoreGraph, n_rows: int, options: Options, tick: Tick
) -> np.ndarray:
    """Return the score of each count from 1. One leads as far as the rows lack a bottleneck."""
    graph, n_nodes = judge.graph, judge.graph.n_nodes
    if n_nodes <= min(FEW_NODES, n_rows // (options.min_size or STRAY_ROWS)) or n_nodes == 1:
        return _rising(min(n_nodes, options.n_clusters))
    min_size = max(MIN_NODES, math.ceil((options.min_size or 0) * n_nodes / n_rows))
    parts = parts_between_gaps(*judge.neighbors, MIN_NODES, PLAIN_GAP)
    if has_gaps := 1 < len(np.unique(parts)) <= options.n_clusters:
        W = graph.to_sparse().copy()
        W.data *= parts[graph.sources()] == parts[graph.neighbors]
        graph = as_graph(W)
    graph = subgraph(
        graph, np.flatnonzero(~remote_rows(judge.neighbors, judge.dimension) | has_gaps)
    )
    scores = _score_counts(graph, judge.dimension, min_size, options, tick)
    is_plain = has_gaps or (judge.dimension >= SHAPE_DIMENSION and scores.max() > BEYOND_CHANCE)
    if len(scores) > 1:  # Any cloud has cheap cuts, so the score alone cannot tell.
        lead = -1.0
        if not is_plain:
            least = _chance_bottleneck(n_nodes, judge.dimension)
            lead = max(1 - _bottleneck(judge.rows, judge.neighbors) / least, -1)
        scores[0] = scores[1:].max() + lead * np.ptp(scores)
    return scores


def score_counts_of_network(graph: NodeGraph, options: Options, tick: Tick) -> np.ndarray:
    """Return the score of each count from 1, for the network without its minor components."""
    components = graph.traversal.components
    sizes = np.bincount(components)[components]
    major = subgraph(graph.adjacency, np.flatnonzero(sizes >= MINOR_COMPONENT * sizes.max()))
    min_size = options.min_size or min(STRAY_ROWS, sizes.max(), major.n_nodes // 3)
    return _score_counts(major, NETWORK_DIMENSION, max(min_size, 2), options, tick)


def _rising(most: int) -> np.ndarray:
    """Return the curve where each further count parts one more piece, and cuts nothing."""
    return np.arange(most) / most


def _score_counts(
    graph: Graph, dimension: float, min_size: int, options: Options, tick: Tick
) -> np.ndarray:
    """Score each count up to the options', or to what the nodes can fill."""
    components = breadth_first(graph)[1]
    is_kept = np.bincount(components)[components] >= min_size
    if is_kept.any():
        graph = subgraph(graph, np.flatnonzero(is_kept))
    most = max(1, min(options.n_clusters, graph.n_nodes // min_size))
    if most == 1 or not graph.links.any():
        return np.zeros(1)
    spectrum = laplacian_spectrum(
        graph,
        most + 1,
        laplacian="random_walk",
        tolerance=TOLERANCE,
        n_rough=extra_eigenvectors(0),
    )
    if spectrum.n_components >= most:
        return _rising(most)
    (rows,) = diffusion_maps(spectrum, most, [DIFFUSION_TIME])
    labels = kmeans_labels(rows, np.ones(len(rows)), most, 1, np.random.default_rng(options.seed))
    scores = np.empty(most)
    for k in range(most, 0, -1):
        labels = move_nodes(graph, labels, k).labels
        cuts, volumes = cuts_and_volumes(graph, labels, k)
        values = spectrum.eigenvalues[k - 1 : k + 1]
        scores[k - 1] = partition_score(cuts, volumes, values, dimension, graph.n_nodes)
        labels = _join_closest(graph, labels, k)
        tick()
    return scores


def _join_closest(graph: Graph, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Join the two clusters with the most weight between them for their volumes."""
    coarse = contract(graph, labels, n_clusters)
    left, right, masses = coarse.sources(), coarse.neighbors, coarse.masses
    if not len(left):
        lightest = np.argsort(masses)[:2]
        return join_pair(n_clusters, *lightest)[labels] if n_clusters > 1 else labels
    best = np.argmax(coarse.weights / masses[left] / masses[right])
    return join_pair(n_clusters, left[best], right[best])[labels]


def _bottleneck(rows: Points, neighbors: Neighbors) -> float:
    """Return how many times smoother the Fiedler vector is than a steady slope in its direction.

    On one convex cloud it is such a slope. Between clusters it is a step, which crosses few edges.
    """
    directed = directed_graph(np.ones(neighbors.indices.shape), neighbors.indices)
    graph = as_graph(directed + directed.T)
    values, vectors, *_ = laplacian_spectrum(graph, 2, laplacian="random_walk", tolerance=TOLERANCE)
    fiedler = vectors[:, 1] - vectors[:, 1].mean()
    slope = np.argsort(np.argsort(rows @ (fiedler @ rows))).astype(np.float64)
    slope -= np.average(slope, weights=graph.masses)
    quotient = 1 - slope @ (graph.to_sparse() @ slope) / (slope**2 @ graph.masses)
    return quotient / max(values[1], 1e-300)


def _chance_bottleneck(n_rows: int, dimension: float) -> float:
    """Return what Gaussian and uniform clouds seldom exceed, as simulated in 1 to 40 dimensions."""
    return 1.35 + (0.3 + 14 / n_rows**0.5) / min(max(dimension, 2), 20)
