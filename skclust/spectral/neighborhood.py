"""Cutting the neighbour graph of distinct points, and choosing how many neighbours it has."""

import numpy as np

from skclust._core.memory import check_memory
from skclust._core.neighbors import Neighbors
from skclust._core.progress import Tick
from skclust._core.validation import Points
from skclust._graph.affinity import default_neighbor_count, neighbor_graph
from skclust._graph.cut import ncut_value
from skclust._graph.score import neighbor_lists
from skclust.spectral.recipes import CutRecipe, PointGraph, Solution

_FEW_NEIGHBORS = 7  # Follows thin, thinly sampled shapes, and is noisy on all else.
_MAX_THIN_ROWS = 3000  # More rows sample their shapes densely enough for the usual count.
_MAX_THIN_FEATURES = 3  # Curves that wind close to each other need a crowded space.
_CLEAR_CUT = 0.02  # A cut this far below the next eigenvalue needs no second opinion.
_CLEARER_BY = 3  # The noisier graph must win by this factor.
_BYTES_PER_EDGE = 100  # At the peak, with the eigensolver's copies.


def cut_neighbor_graph(
    points: Points, n_neighbors: int | None, recipe: CutRecipe, tick: Tick
) -> tuple[int, PointGraph, Solution]:
    """Return the neighbour count that was used, the graph and its solution.

    With no count given, a small graph whose cut is in doubt is tried again with few neighbours.
    """
    n_rows, n_clusters = points.shape[0], recipe.n_clusters
    most = min(n_neighbors or default_neighbor_count(n_rows, n_clusters), n_rows - 1)
    check_memory(
        n_rows * most * _BYTES_PER_EDGE,
        f"A graph of {n_rows:,} rows with {most:,} neighbours each",
        "Lower n_neighbors.",
    )
    neighbors = neighbor_lists(points, most)
    tick()

    def attempt(count: int) -> tuple[int, PointGraph, Solution]:
        W = neighbor_graph(Neighbors(*(field[:, :count] for field in neighbors)))
        graph = PointGraph(W, points, np.ones(n_rows))
        solution = recipe.solve(graph)
        tick()
        return count, graph, solution

    count, graph, solution = usual = attempt(most)
    may_be_thin = n_rows <= _MAX_THIN_ROWS and points.shape[1] <= _MAX_THIN_FEATURES
    if n_neighbors or count <= _FEW_NEIGHBORS or not may_be_thin:
        return usual
    if (doubt := _doubt(graph, solution, n_clusters)) < _CLEAR_CUT or doubt == np.inf:
        return usual
    thin = attempt(_FEW_NEIGHBORS)
    return thin if _CLEARER_BY * _doubt(*thin[1:], n_clusters) < doubt else usual


def _doubt(graph: PointGraph, solution: Solution, n_clusters: int) -> float:
    """Return the cut over the first unused eigenvalue; infinity where the graph is in pieces."""
    eigenvalue = solution.spectrum.eigenvalues[n_clusters]
    return ncut_value(graph.W, solution.labels) / float(eigenvalue) if eigenvalue > 0 else np.inf
