"""The best of some graphs: over neighbour counts, or over Gaussian widths."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from skclust._core.progress import Tick
from skclust._core.public import warn
from skclust._graph import approximation
from skclust._graph.cut import ncut_value
from skclust._graph.dimension import has_thin_cluster
from skclust._graph.score import ScoreGraph, clarity
from skclust.spectral.extension import lift
from skclust.spectral.graphs.gaussian_forms import GaussianGraphs
from skclust.spectral.graphs.neighbors import local_scale_graph, search_neighborhoods
from skclust.spectral.graphs.node_graph import NodeGraph
from skclust.spectral.graphs.widths import transition_widths, width_range
from skclust.spectral.labels.candidates import Labelling
from skclust.spectral.labels.small_groups import cluster_graph
from skclust.spectral.nodes import Nodes, resolution
from skclust.spectral.recipes import Options, Recipe, is_textbook, needs_dimension, points_recipe

FEW_NEIGHBORS = 7  # Follows thin, thinly sampled shapes, and is noisy on all else.
CLEARER_BY = 0.25  # The noisier graph must win by this much.
REFINEMENTS = 2  # Each halves the step, on both sides of the best width so far.


class GraphFit(NamedTuple):
    """One graph with its labels, and what they give for all the nodes."""

    recipe: Recipe
    graph: NodeGraph
    graph_labels: np.ndarray
    labelling: Labelling
    sigma: float = 0.0  # 0 where the graph has no width.
    n_neighbors: int | None = None
    width_scores: dict[float, float] | None = None


def fit_graph(
    graph: NodeGraph,
    nodes: Nodes,
    recipe: Recipe,
    options: Options,
    sigma: float = 0.0,
    limit: float = 0,
) -> GraphFit:
    """Cluster one graph, and carry the result back to all the nodes."""
    labelling = coarse = cluster_graph(graph, recipe, options, limit)
    if graph.owners is not None:
        labelling = coarse.at(graph.owners)
    elif sigma and graph.points is not nodes.points:
        labelling = lift(graph, coarse, sigma, nodes.points)
    return GraphFit(recipe, graph, coarse.labels, labelling, sigma)


def best_neighbor_fit(nodes: Nodes, options: Options, tick: Tick) -> GraphFit:
    """Cluster the neighbour graph. Thin clusters whose cut is in doubt are tried with fewer."""
    k, longest = options.n_clusters, min(options.n_neighbors or 0, len(nodes.masses) - 1)
    near = search_neighborhoods(nodes, longest, k, tick)
    recipe, n_nodes = points_recipe(options, near.is_low_dimensional), len(near.masses)
    tick()

    def attempt(count: int) -> GraphFit:
        graph = local_scale_graph(near, count, recipe.is_low_dimensional, k)
        tick()
        return fit_graph(graph, nodes, recipe, options)._replace(n_neighbors=count)

    def clarity_of(fit: GraphFit) -> float:
        ncut = ncut_value(fit.graph.W, fit.graph_labels)
        return clarity(ncut, fit.labelling.eigenvalues.take(k, mode="clip"))

    usual = min(longest or near.usual_count(k), n_nodes - 1)
    fit = attempt(usual)
    may_be_thin = near.is_low_dimensional and n_nodes <= approximation.MAX_SMALL_NODES
    if longest or usual <= FEW_NEIGHBORS or not may_be_thin:
        return fit
    to_beat = clarity_of(fit) + CLEARER_BY
    if to_beat >= 1 or not has_thin_cluster(near.lists, fit.graph_labels):
        return fit
    thin = attempt(FEW_NEIGHBORS)
    return thin if clarity_of(thin) > to_beat else fit


def best_gaussian_fit(nodes: Nodes, options: Options, tick: Tick) -> GraphFit:
    """Cluster the Gaussian graph at the given width, or at the one with the best score."""
    graphs, k = GaussianGraphs(nodes, options), options.n_clusters
    recipe = points_recipe(options, not needs_dimension(options) or graphs.is_low_dimensional)
    is_whole = is_textbook(options) and len(nodes.masses) <= approximation.MAX_SMALL_NODES

    def attempt(sigma: float, is_whole: bool = False) -> GraphFit:
        graph = (
            graphs.at_width(sigma, is_whole)
            if recipe.is_low_dimensional
            else graphs.transitions(sigma)
        )
        tick()
        return fit_graph(graph, nodes, recipe, options, sigma)

    if options.sigma:
        has_finest = recipe.is_low_dimensional and nodes.spreads.any()
        finest = resolution(nodes, graphs.is_low_dimensional) if has_finest else 0.0
        if finest > options.sigma:
            warn(
                f"sigma={options.sigma:g} is finer than the spacing of the landmarks that stand "
                f"for so many rows, and was raised to {finest:.3g}."
            )
        return attempt(max(options.sigma, finest), is_whole)

    judge, scores = ScoreGraph(graphs.near, k), {}

    def best_of(widths: Iterable[float], *rivals: GraphFit) -> GraphFit:
        return max(chain(rivals, map(attempt, map(float, widths))), key=rank)

    def rank(fit: GraphFit) -> tuple[float, float]:
        """Among equal scores, the best spectrum is the one that shows the clusters most plainly.

        A cluster of a few outlying rows costs as much as an empty one.
        """
        scores[fit.sigma] = score = judge.score(fit.labelling.labels) - fit.labelling.is_trimming
        last, following = fit.labelling.eigenvalues.take([k - 1, k], mode="clip")
        return score, following - 2 * last

    if not recipe.is_low_dimensional:
        return best_of(transition_widths(graphs.near))._replace(width_scores=scores)
    widths = width_range(graphs.near)
    best, step = best_of(widths), widths[1] / widths[0]
    for _ in range(REFINEMENTS):
        if judge.cuts_an_edge(best.labelling.labels):
            step = np.sqrt(step)
            best = best_of(best.sigma * np.array([1 / step, step]), best)
    if is_whole and len(nodes.masses) > approximation.MAX_EXACT_NODES:
        best = attempt(best.sigma, is_whole)
    return best._replace(width_scores=scores)
