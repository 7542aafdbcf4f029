"""The one path from rows, or from a network, to clusters."""

from typing import Any, NamedTuple

import numpy as np

from skclust._core.blocks import Blocks
from skclust._core.progress import Tick
from skclust._core.public import warn
from skclust._graph import approximation
from skclust._graph.cut import ncut_value
from skclust._graph.knn_graph import (
    MAX_SHAPE_FEATURES,
    SHAPE_DIMENSION,
    default_neighbor_count,
    first_neighbors,
    intrinsic_dimension,
    neighbor_graph,
    remote_rows,
)
from skclust._graph.score import ScoreGraph, scored_sample
from skclust.spectral.cluster_count import score_counts_of_network, score_counts_of_points
from skclust.spectral.extension import lift
from skclust.spectral.graphs.gaussian_forms import GaussianGraphs
from skclust.spectral.graphs.neighbors import is_large_and_wide, search_neighbors
from skclust.spectral.graphs.node_graph import NodeGraph, node_graph
from skclust.spectral.graphs.widths import transition_widths, width_range
from skclust.spectral.labels.candidates import Labelling
from skclust.spectral.labels.small_groups import cluster
from skclust.spectral.nodes import Nodes, represent, resolution
from skclust.spectral.recipes import Options, Recipe, is_textbook, network_recipe, points_recipe

_REFINEMENTS = 2  # Each halves the step, on both sides of the best width so far.
_FEW_NEIGHBORS = 7  # Follows thin, thinly sampled shapes, and is noisy on all else.
_BEYOND_DOUBT = 0.02  # A cut this far below the next eigenvalue needs no second opinion.
_CLEARER_BY = 3  # The noisier graph must win by this factor.


class GraphFit(NamedTuple):
    """One graph with its labels, and what they give for all the nodes."""

    recipe: Recipe
    graph: NodeGraph
    graph_labels: np.ndarray
    labelling: Labelling
    n_neighbors: int | None = None
    sigma: float | None = None
    width_scores: dict[float, float] | None = None


class Clustering(NamedTuple):
    """All that an estimator keeps."""

    points: Any  # Of the nodes. A network has None.
    row_nodes: np.ndarray | None  # Each row's node, unless the nodes are landmarks.
    n_clusters: int
    count_scores: np.ndarray | None
    fit: GraphFit


def cluster_rows(blocks: Blocks, options: Options, tick: Tick) -> Clustering:
    """Cluster rows of any number."""
    nodes, row_nodes = _nodes(blocks, options)
    scores = None
    if options.finds_count:
        judge = ScoreGraph(nodes.points[scored_sample(len(nodes.masses))])
        scores = score_counts_of_points(judge, blocks.n_rows, options, tick)
        options = options._replace(n_clusters=int(scores.argmax()) + 1)
    fit = (_fit_gaussian if options.is_gaussian else _fit_neighbors)(nodes, options, tick)
    return Clustering(nodes.points, row_nodes, options.n_clusters, scores, fit)


def cluster_network(W: Any, options: Options, tick: Tick) -> Clustering:
    """Cluster the nodes of a graph that the user built."""
    graph, recipe, scores = node_graph(W, np.ones(W.shape[0])), network_recipe(options), None
    if options.finds_count:
        scores = score_counts_of_network(graph, options, tick)
        options = options._replace(n_clusters=int(scores.argmax()) + 1)
    labelling = cluster(graph, recipe, options)
    tick()
    fit = GraphFit(recipe, graph, labelling.labels, labelling)
    return Clustering(None, np.arange(W.shape[0]), options.n_clusters, scores, fit)


def _nodes(blocks: Blocks, options: Options) -> tuple[Nodes, np.ndarray | None]:
    if options.is_gaussian:
        most = max(approximation.MAX_GAUSSIAN_ROWS, 2 * options.n_clusters)
        return represent(blocks, most, most, options.seed)
    most = max(approximation.MAX_NEIGHBOR_ROWS, 4 * options.n_clusters)
    if blocks.whole and is_large_and_wide(blocks.whole.X):
        most = blocks.n_rows
    return represent(blocks, most, most // 2, options.seed)


def _fit_neighbors(nodes: Nodes, options: Options, tick: Tick) -> GraphFit:
    """Cluster the neighbour graph. A small one whose cut is in doubt is tried with fewer."""
    (n_rows, n_features), k = nodes.points.shape, options.n_clusters
    usual = min(options.n_neighbors or default_neighbor_count(n_rows, k), n_rows - 1)
    lists = search_neighbors(nodes, usual, tick)
    dimension = 2.0 if options.method == "cut" else intrinsic_dimension(lists, n_features)
    recipe = points_recipe(options, dimension < SHAPE_DIMENSION)
    is_remote = None if options.method == "cut" else remote_rows(lists, dimension)
    tick()

    def attempt(count: int) -> GraphFit:
        W = neighbor_graph(first_neighbors(lists, count), dimension, k)
        graph = node_graph(W, nodes.masses, points=nodes.points, is_remote=is_remote)
        labelling = cluster(graph, recipe, options)
        tick()
        return GraphFit(recipe, graph, labelling.labels, labelling, n_neighbors=count)

    def doubt(fit: GraphFit) -> float:
        value = float(fit.labelling.eigenvalues.take(k, mode="clip"))
        return ncut_value(fit.graph.W, fit.graph_labels) / value if value > 0 else np.inf

    fit = attempt(usual)
    may_be_thin = n_rows <= approximation.MAX_THIN_ROWS and n_features <= MAX_SHAPE_FEATURES
    if options.n_neighbors or usual <= _FEW_NEIGHBORS or not may_be_thin:
        return fit
    if not _BEYOND_DOUBT <= doubt(fit) < np.inf:
        return fit
    thin = attempt(_FEW_NEIGHBORS)
    return thin if _CLEARER_BY * doubt(thin) < doubt(fit) else fit


def _fit_gaussian(nodes: Nodes, options: Options, tick: Tick) -> GraphFit:
    """Cluster the Gaussian graph at the given width, or at the best of several."""
    graphs, k = GaussianGraphs(nodes), options.n_clusters
    is_measured = options.method == "auto" or (
        options.method == "kmeans" and not is_textbook(options)
    )
    recipe = points_recipe(options, not is_measured or graphs.dimension < SHAPE_DIMENSION)

    def attempt(sigma: float) -> GraphFit:
        graph = graphs.at_width(sigma, recipe, options)
        labelling = coarse = cluster(graph, recipe, options)
        if graph.points is not nodes.points:
            labelling = lift(graph, coarse, sigma, nodes.points)
        tick()
        return GraphFit(recipe, graph, coarse.labels, labelling, sigma=sigma)

    if options.sigma:
        finest = 0.0 if recipe.uses_transitions else resolution(nodes)
        if finest > options.sigma:
            warn(
                f"sigma={options.sigma:g} is finer than the spacing of the landmarks that stand "
                f"for so many rows, and was raised to {finest:.3g}."
            )
        return attempt(max(options.sigma, finest))
    judge, scores = graphs.judge, {}

    def rank(fit: GraphFit) -> tuple[float, float]:
        if fit.sigma not in scores:
            scores[fit.sigma] = judge.score(fit.labelling.labels, k)
        values = fit.labelling.eigenvalues.take([k - 1, k], mode="clip")
        return scores[fit.sigma], values[1] - 2 * values[0]

    def best_of(widths: Any, best: Any = None) -> Any:
        for fit in map(attempt, map(float, widths)):
            best = max(fit, best or fit, key=rank)
        return best

    if recipe.uses_transitions:
        return best_of(transition_widths(judge))._replace(width_scores=scores)
    widths = width_range(judge.clumps(k) or judge)
    best, step = best_of(widths), widths[1] / widths[0]
    for _ in range(_REFINEMENTS):
        if not judge.cuts_an_edge(best.labelling.labels, k):
            break
        step **= 0.5
        best = best_of(best.sigma * np.array([1 / step, step]), best)
    return best._replace(width_scores=scores)
