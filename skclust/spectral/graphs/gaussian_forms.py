"""The Gaussian graph of some points, in the cheapest form that is faithful at a given width."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skclust._core.blocks import Block, Blocks
from skclust._core.distances import squared_distances
from skclust._core.neighbors import Neighbors
from skclust._graph import approximation
from skclust._graph.knn_graph import (
    MAX_SHAPE_FEATURES,
    STRAY_ROWS,
    default_neighbor_count,
    first_neighbors,
    neighbor_lists,
    remote_rows,
)
from skclust._graph.score import ScoreGraph
from skclust.spectral.graphs import gaussian
from skclust.spectral.graphs.node_graph import NodeGraph, node_graph
from skclust.spectral.nodes import Nodes, grid_cells, landmarks
from skclust.spectral.recipes import Options, Recipe

_MIN_CELLS = 256  # However wide the kernel, the eigenvectors still vary across the data.
_KEPT_NEIGHBORS = 48  # On a full grid in the plane, those within four sigmas.
_FAITHFUL_FRACTION = 0.7  # Of a typical node's degree, which its kept neighbours must carry.
_PROBED_NODES = 32
_APPROXIMATE_TOLERANCE = 3e-3  # Below the error of the approximate graphs themselves.


class GaussianGraphs:
    """The graphs of one set of nodes. What does not depend on the width is worked out once."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.size, self.n_features = nodes.points.shape
        self._landmarks: GaussianGraphs | None = None

    @cached_property
    def judge(self) -> ScoreGraph:
        """The graph that scores a width."""
        return ScoreGraph(self.nodes.points)

    @property
    def dimension(self) -> float:
        """The nodes' intrinsic dimension."""
        return 2.0 if self.n_features <= MAX_SHAPE_FEATURES else self.judge.dimension

    def at_width(self, sigma: float, recipe: Recipe, options: Options) -> NodeGraph:
        """Return the graph at one width. Its nodes may be fewer than these."""
        nodes, W = self._weights(sigma, recipe, options)
        is_exact = nodes is self.nodes and isinstance(W, np.ndarray)
        graph = node_graph(
            W,
            nodes.masses,
            points=nodes.points,
            tolerance=None if is_exact else _APPROXIMATE_TOLERANCE,
        )
        has_blocks = nodes is self.nodes and nodes.masses.max() >= STRAY_ROWS
        if recipe.uses_transitions or (has_blocks and recipe.method == "kmeans"):
            graph = graph._replace(is_remote=remote_rows(self.judge.neighbors, self.dimension))
        return graph

    def _weights(self, sigma: float, recipe: Recipe, options: Options) -> tuple[Nodes, Any]:
        """Return the whole graph if it is small, and otherwise a coarser or sparser one."""
        if recipe.uses_transitions:
            count = default_neighbor_count(self.size, options.n_clusters)
            neighbors = first_neighbors(self.judge.neighbors, count)
            return self.nodes, gaussian.transition_graph(neighbors, sigma)
        enough = approximation.NODES_PER_CLUSTER * options.n_clusters
        most_dense, level = max(approximation.MAX_EXACT_NODES, enough), self
        if self.size > most_dense:
            if self.n_features <= MAX_SHAPE_FEATURES:  # With more, few rows share a cell.
                level = GaussianGraphs(grid_cells(self.nodes, sigma, max(_MIN_CELLS, enough)))
            if level._neighbors_suffice(sigma):
                W = gaussian.sparse_gaussian_graph(level._neighbors, sigma)
                return level.nodes, _with_masses(W, level.nodes, sigma)
            if level.size > most_dense:
                level = level._thinned(most_dense, options.seed)
        W = gaussian.dense_gaussian_graph(level._squares, sigma)
        return level.nodes, _with_masses(W, level.nodes, sigma)

    @cached_property
    def _squares(self) -> np.ndarray:
        return gaussian.all_squares(self.nodes.points)

    @cached_property
    def _neighbors(self) -> Neighbors:
        return neighbor_lists(self.nodes.points, _KEPT_NEIGHBORS)

    @cached_property
    def _probes(self) -> np.ndarray:
        """The ascending squared distances from a few nodes to all others."""
        points = self.nodes.points
        squares = squared_distances(points, points[:: -(-self.size // _PROBED_NODES)])
        return np.sort(squares.T, axis=1)[:, 1:]

    def _neighbors_suffice(self, sigma: float) -> bool:
        weights = gaussian.gaussian_weights(self._probes - self._probes[:, :1], sigma)
        fractions = weights[:, :_KEPT_NEIGHBORS].sum(axis=1) / weights.sum(axis=1)
        return bool(np.median(fractions) >= _FAITHFUL_FRACTION)

    def _thinned(self, count: int, seed: int) -> "GaussianGraphs":
        if self._landmarks is None:
            blocks = Blocks(Block(self.nodes.points, self.nodes.masses))
            self._landmarks = GaussianGraphs(landmarks(blocks, count, np.random.default_rng(seed)))
        return self._landmarks


def _with_masses(W: Any, nodes: Nodes, sigma: float) -> Any:
    """Turn the weights between points into sums over the rows that they stand for."""
    _, masses, spreads = nodes
    if masses.max() == 1:
        return W
    loops = masses * (masses - 1) * gaussian.gaussian_weights(spreads, sigma)
    if isinstance(W, np.ndarray):
        W *= np.outer(masses, masses)
        np.fill_diagonal(W, loops)
        return W
    W.data *= np.repeat(masses, np.diff(W.indptr)) * masses[W.indices]
    return W + sparse.diags_array(loops, format="csr")
