"""The Gaussian graph of some points, in the cheapest form that is faithful at a given width."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skclust._core.blocks import Block, Blocks
from skclust._core.distances import squared_distances
from skclust._core.neighbors import Neighbors
from skclust._graph import approximation
from skclust._graph.dimension import MAX_FLAT_AXES
from skclust._graph.knn_graph import (
    DEFAULT_NEIGHBORS,
    first_neighbors,
    neighbor_lists,
)
from skclust._graph.neighborhoods import Neighborhoods, find_neighborhoods
from skclust._graph.samples import probes
from skclust.spectral.graphs import gaussian
from skclust.spectral.graphs.neighbors import listed_graph
from skclust.spectral.graphs.node_graph import NodeGraph, node_graph
from skclust.spectral.nodes import Nodes, grid_cells, landmarks
from skclust.spectral.recipes import Options

_MIN_CELLS = 256  # However wide the kernel, the eigenvectors still vary across the data.
_KEPT_NEIGHBORS = 48  # On a full grid in the plane, those within four sigmas.
_FAITHFUL_FRACTION = 0.7  # Of a typical node's degree, which its kept neighbours must carry.


class GaussianGraphs:
    """The graphs of one set of nodes. What does not depend on the width is worked out once."""

    def __init__(self, nodes: Nodes, options: Options) -> None:
        self.nodes, self.size, self._options = nodes, len(nodes.masses), options

    @cached_property
    def near(self) -> Neighborhoods:
        """The nodes' neighbour lists."""
        return find_neighborhoods(self.nodes.points, self.nodes.masses, self._options.n_clusters)

    @property
    def is_low_dimensional(self) -> bool:
        """What the lists would say. With few features that needs no search."""
        return self.nodes.points.shape[1] <= MAX_FLAT_AXES or self.near.is_low_dimensional

    def transitions(self, sigma: float) -> NodeGraph:
        """Return the graph for many dimensions: each node's neighbours, with weights of sum 1."""
        count = self.near.usual_count(self._options.n_clusters)
        W = gaussian.transition_graph(
            first_neighbors(self.near.lists, count), sigma, self.near.masses
        )
        return listed_graph(self.near, W)

    def at_width(self, sigma: float, is_whole: bool) -> NodeGraph:
        """Return the whole graph if it is small or must be whole, or a coarser or sparser one."""
        enough = DEFAULT_NEIGHBORS * self._options.n_clusters
        most_dense, level = max(approximation.MAX_EXACT_NODES, enough), self
        if self.size > most_dense and not is_whole:
            if (cells := grid_cells(self.nodes, sigma, max(_MIN_CELLS, enough))) is not self.nodes:
                level = GaussianGraphs(cells, self._options)
            if level._neighbors_suffice(sigma):
                return level._graph(gaussian.sparse_gaussian_graph(level._neighbors, sigma), sigma)
            if level.size > most_dense:
                level = level._thinned
        graph = level._graph(gaussian.dense_gaussian_graph(level._squares, sigma), sigma)
        return graph._replace(tolerance=None) if level is self else graph

    def _graph(self, W: Any, sigma: float) -> NodeGraph:
        points, masses = self.nodes[:2]
        W = _with_masses(W, self.nodes, sigma)
        return node_graph(W, masses, points=points, tolerance=approximation.ROUGH_TOLERANCE)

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
        squares = squared_distances(points, points[probes(self.size)])
        return np.sort(squares.T, axis=1)[:, 1:]

    def _neighbors_suffice(self, sigma: float) -> bool:
        weights = gaussian.gaussian_weights(self._probes - self._probes[:, :1], sigma)
        fractions = weights[:, :_KEPT_NEIGHBORS].sum(axis=1) / weights.sum(axis=1)
        return bool(np.median(fractions) >= _FAITHFUL_FRACTION)

    @cached_property
    def _thinned(self) -> "GaussianGraphs":
        count = max(approximation.MAX_EXACT_NODES, DEFAULT_NEIGHBORS * self._options.n_clusters)
        blocks = Blocks(Block(self.nodes.points, self.nodes.masses))
        return GaussianGraphs(landmarks(blocks, count, self._options.seed), self._options)


def _with_masses(W: Any, nodes: Nodes, sigma: float) -> Any:
    """Turn the weights between points into sums over the rows that they stand for."""
    masses, spreads = nodes.masses, nodes.spreads
    if (masses == 1).all():
        return W
    loops = masses * np.maximum(masses - 1, 0) * gaussian.gaussian_weights(spreads, sigma)
    if isinstance(W, np.ndarray):
        W *= np.outer(masses, masses)
        np.fill_diagonal(W, loops)
        return W
    W.data *= np.repeat(masses, np.diff(W.indptr)) * masses[W.indices]
    return W + sparse.diags_array(loops, format="csr")
