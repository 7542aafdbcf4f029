"""The one path from rows, or from a network, to clusters.

rows -> nodes -> count -> graph -> spectrum -> candidates -> the best by score -> size limit
"""

from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skclust._core.blocks import Block, Blocks
from skclust._core.neighbors import NeighborIndex
from skclust._core.progress import Tick
from skclust._core.validation import Points
from skclust._graph import approximation
from skclust.spectral import extension
from skclust.spectral.count import Count, count_network, count_points
from skclust.spectral.graphs.neighbors import is_large_and_wide
from skclust.spectral.graphs.node_graph import node_graph
from skclust.spectral.labels.size_limit import enforce_limit, meets_limit
from skclust.spectral.nodes import Nodes, represent
from skclust.spectral.recipes import Options, network_recipe
from skclust.spectral.search import GraphFit, best_gaussian_fit, best_neighbor_fit, fit_graph


class GraphClustering(NamedTuple):
    """All that an estimator keeps."""

    nodes: Nodes  # A network's have no points.
    row_nodes: np.ndarray | None  # Each row's node. Without them, rows are labelled as new ones.
    n_clusters: int
    found_count: Count | None
    fit: GraphFit
    votes: bool  # Whether several nodes vote on a new row's label, or the nearest decides.


def cluster_rows(blocks: Blocks, options: Options, tick: Tick) -> GraphClustering:
    """Cluster rows of any number, whose weights are masses."""
    nodes, row_nodes = represent(blocks, *_node_budget(blocks, options), options.seed)
    count, limit = None, options.min_mass
    if options.finds_count:
        count = count_points(
            nodes.points, nodes.masses, nodes.copies, options.n_clusters, limit, tick
        )
        options = options._replace(n_clusters=int(count.scores.argmax()) + 1)
    fit = (best_gaussian_fit if options.is_gaussian else best_neighbor_fit)(nodes, options, tick)
    votes = not fit.recipe.is_low_dimensional
    if limit and row_nodes is not None:
        fit = _within_limit(fit, nodes, options, limit)
    elif limit and _predicted_masses(blocks, nodes, fit.labelling.labels, votes).min() < limit:
        # Only if each row follows its nearest landmark do the landmarks' masses give the sizes.
        masses = _predicted_masses(blocks, nodes, np.arange(len(nodes.masses)), False)
        fit, votes = _within_limit(fit, nodes._replace(masses=masses), options, limit), False
    return GraphClustering(nodes, row_nodes, options.n_clusters, count, fit, votes)


def cluster_network(W: Any, masses: np.ndarray, options: Options, tick: Tick) -> GraphClustering:
    """Cluster the nodes of a graph that the user built. A node of mass 2 is that node twice."""
    weighed, is_kept = W, masses > 0
    if (masses != 1).any():
        scales = sparse.diags_array(masses / masses.max(), format="csr")[is_kept]
        weighed = scales @ W @ scales.T
    graph, count = node_graph(weighed, masses[is_kept]), None
    nodes = Nodes(None, graph.masses, np.ones(len(graph.masses)), np.zeros(len(graph.masses)))
    if options.finds_count:
        count = count_network(
            graph.adjacency, graph.masses, options.n_clusters, options.min_mass, tick
        )
        options = options._replace(n_clusters=int(count.scores.argmax()) + 1)
    fit = fit_graph(graph, nodes, network_recipe(options), options)
    tick()
    if options.min_mass:
        fit = _within_limit(fit, nodes, options, options.min_mass)
    if not is_kept.all():
        affinities, found = W[~is_kept] @ scales.T, fit.labelling
        labelling = found.at(is_kept.cumsum() - 1)
        labelling.labels[~is_kept] = extension.strongest_labels(affinities, found.labels)
        labelling.embedding[~is_kept] = extension.nystrom(
            affinities, found.embedding, found.eigenvalues
        )
        fit = fit._replace(labelling=labelling)
    nodes = nodes._replace(masses=masses)
    return GraphClustering(nodes, np.arange(len(masses)), options.n_clusters, count, fit, True)


def _node_budget(blocks: Blocks, options: Options) -> tuple[int, int]:
    """Return the most rows that are nodes themselves, and how many landmarks stand for more."""
    if options.is_gaussian:
        most = max(approximation.MAX_GAUSSIAN_ROWS, 2 * options.n_clusters)
        return most, most
    if blocks.whole and is_large_and_wide(blocks.whole.X):
        return blocks.n_rows, blocks.n_rows
    n_landmarks = max(approximation.MAX_NEIGHBOR_ROWS // 2, 2 * options.n_clusters)
    return 2 * n_landmarks, n_landmarks


def _within_limit(fit: GraphFit, nodes: Nodes, options: Options, limit: float) -> GraphFit:
    """Return the fit if it meets the limit, or else the one with the most clusters that does.

    The rivals are this fit and one without its light clusters, each with any light ones grown.
    """
    if meets_limit(fit.labelling.labels, nodes.masses, limit):
        return fit
    other = fit_graph(fit.graph, nodes, fit.recipe, options, fit.sigma, limit)
    other = fit._replace(graph_labels=other.graph_labels, labelling=other.labelling)
    places = fit.graph._replace(points=nodes.points, masses=nodes.masses)

    def grown(rival: GraphFit) -> GraphFit:
        labels = enforce_limit(places, rival.labelling.labels, limit)
        return rival._replace(labelling=rival.labelling._replace(labels=labels))

    needs_no_growth = meets_limit(other.labelling.labels, nodes.masses, limit)
    rivals = (other, fit) if needs_no_growth else (fit, other)  # The first wins a tie.
    return max(map(grown, rivals), key=lambda rival: len(np.unique(rival.labelling.labels)))


def _predicted_masses(blocks: Blocks, nodes: Nodes, labels: np.ndarray, votes: bool) -> np.ndarray:
    """Return the mass of the rows that get each of the nodes' labels."""
    return blocks.summarise(partial(_block_masses, nodes.points, labels, votes), add)


def _block_masses(points: Points, labels: np.ndarray, votes: bool, block: Block) -> np.ndarray:
    found = extension.label_rows(NeighborIndex(points), labels, block.X, votes)
    return np.bincount(found, block.weights, labels.max() + 1)
