"""The Gaussian graph of some points, in the cheapest form that is faithful at a given width."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skclust._core.blocks import Block, Blocks
from skclust._core.distances import squared_distances
from skclust._core.neighbors import Neighbors
from skclust._graph.affinity import (
    all_squares,
    dense_gaussian_graph,
    gaussian_weights,
    sparse_gaussian_graph,
)
from skclust._graph.score import neighbor_lists
from skclust.spectral.extension import lift
from skclust.spectral.recipes import PointGraph, Recipe, Solution
from skclust.spectral.representatives import Representatives, grid_cells, landmarks

MAX_EXACT_NODES = 1000

_MAX_GRID_FEATURES = 3  # With more, a cell one sigma wide seldom holds two rows.
_MIN_CELLS = 256  # However wide the kernel, the eigenvectors still vary across the data.
_NODES_PER_CLUSTER = 20
_KEPT_NEIGHBORS = 48  # On a full grid in the plane, those within four sigmas.
_FAITHFUL_SHARE = 0.7  # Of a typical node's degree, which its kept neighbours must carry.
_PROBED_NODES = 32
_APPROXIMATE_TOLERANCE = 3e-3  # Below the error of the approximate graphs themselves.


class GaussianFit(NamedTuple):
    """The solution on all the nodes at one width, and the graph that was solved for it."""

    sigma: float
    solution: Solution
    graph: PointGraph
    graph_labels: np.ndarray


class GaussianGraphs:
    """The graphs of one set of nodes. What does not depend on the width is worked out once."""

    def __init__(self, nodes: Representatives) -> None:
        self.nodes = nodes
        self.size, self.n_features = nodes.points.shape
        self._landmarks: GaussianGraphs | None = None

    def at(self, sigma: float, n_clusters: int, seed: int) -> PointGraph:
        """Return the whole graph if it is small, and otherwise a coarser or sparser one."""
        enough = _NODES_PER_CLUSTER * n_clusters
        most_dense = max(MAX_EXACT_NODES, enough)
        if self.size <= most_dense:
            return self._dense(sigma)
        level = self
        if self.n_features <= _MAX_GRID_FEATURES:
            level = GaussianGraphs(grid_cells(self.nodes, sigma, max(_MIN_CELLS, enough)))
        if level._neighbors_suffice(sigma):
            graph = level._with_masses(sparse_gaussian_graph(level._neighbors, sigma), sigma)
        elif level.size > most_dense:
            graph = level._thinned(most_dense, seed)._dense(sigma)
        else:
            graph = level._dense(sigma)
        return graph._replace(tolerance=_APPROXIMATE_TOLERANCE)

    def solve(self, sigma: float, recipe: Recipe) -> GaussianFit:
        """Cluster the graph at one width, and carry the result over to all the nodes."""
        graph = self.at(sigma, recipe.n_clusters, recipe.seed)
        solution = coarse = recipe.solve(graph)
        if graph.points is not self.nodes.points:
            solution = lift(graph, coarse, sigma, self.nodes.points)
        return GaussianFit(sigma, solution, graph, coarse.labels)

    @cached_property
    def _squares(self) -> np.ndarray:
        return all_squares(self.nodes.points)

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
        weights = gaussian_weights(self._probes - self._probes[:, :1], sigma)
        shares = weights[:, :_KEPT_NEIGHBORS].sum(axis=1) / weights.sum(axis=1)
        return bool(np.median(shares) >= _FAITHFUL_SHARE)

    def _thinned(self, count: int, seed: int) -> "GaussianGraphs":
        if self._landmarks is None:
            blocks = Blocks(Block(self.nodes.points, self.nodes.masses))
            self._landmarks = GaussianGraphs(landmarks(blocks, count, np.random.default_rng(seed)))
        return self._landmarks

    def _dense(self, sigma: float) -> PointGraph:
        return self._with_masses(dense_gaussian_graph(self._squares, sigma), sigma)

    def _with_masses(self, W: np.ndarray | sparse.csr_array, sigma: float) -> PointGraph:
        """Turn the weights between points into sums over the rows that they stand for."""
        points, masses, spreads = self.nodes
        if masses.max() > 1:
            loops = masses * (masses - 1) * gaussian_weights(spreads, sigma)
            if isinstance(W, np.ndarray):
                W *= np.outer(masses, masses)
                np.fill_diagonal(W, loops)
            else:
                W.data *= np.repeat(masses, np.diff(W.indptr)) * masses[W.indices]
                W = W + sparse.diags_array(loops, format="csr")
        return PointGraph(W, points, masses)
