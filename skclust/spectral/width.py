"""Choosing the Gaussian width by the graph score."""

from typing import NamedTuple

import numpy as np

from skclust._core.distances import squared_distances
from skclust._core.progress import Tick
from skclust._core.validation import Points
from skclust._graph.score import ScoreGraph
from skclust.spectral.gaussian import GaussianFit, GaussianGraphs
from skclust.spectral.recipes import Recipe

_COARSE_WIDTHS = 10
_REFINEMENTS = 2  # Each halves the step, on both sides of the best width so far.
_NARROWEST = 0.2  # Of the typical distance to a near neighbour: the graph is falling apart.
_WIDEST = 0.5  # Of the data's radius: a wider kernel is nearly flat, and changes nothing more.
_NEAR_RANK = 5
_PROBES = 16


class WidthChoice(NamedTuple):
    """The chosen width with its solution, and the scores of all that were tried, ascending."""

    best: GaussianFit
    sigmas: np.ndarray
    scores: np.ndarray


def choose_width(graphs: GaussianGraphs, recipe: Recipe, tick: Tick) -> WidthChoice:
    """Solve over a geometric range of widths, then more finely round the best."""
    judge = ScoreGraph(graphs.nodes.points, recipe.n_clusters)
    widths = _width_range(graphs.nodes.points, judge.neighbors.distances)
    step = widths[1] / widths[0]
    scores: dict[float, float] = {}
    for _ in range(1 + _REFINEMENTS):
        for sigma in map(float, widths):
            solved = graphs.solve(sigma, recipe)
            scores[sigma] = judge.score(solved.solution.labels)
            if sigma == _best_width(scores):
                best = solved
            tick()
        if scores[best.sigma] == judge.eigenvalue:  # Nothing is cut, so no width can do better.
            break
        step **= 0.5
        widths = np.array([best.sigma / step, best.sigma * step])
    sigmas = sorted(scores)
    return WidthChoice(best, np.array(sigmas), np.array([scores[sigma] for sigma in sigmas]))


def _best_width(scores: dict[float, float]) -> float:
    return max(scores, key=lambda sigma: (scores[sigma], sigma))


def _width_range(points: Points, distances: np.ndarray) -> np.ndarray:
    """Return widths from below the spacing of the points to near their extent."""
    near = np.median(distances[:, :_NEAR_RANK][:, -1]) if distances.size else 0.0
    near = near or 1.0  # A single point has no scale.
    probes = points[:: -(-points.shape[0] // _PROBES)]
    radius = float(np.quantile(squared_distances(points, probes, root=True), 0.75))
    return np.geomspace(_NARROWEST * near, max(_WIDEST * radius, near), _COARSE_WIDTHS)
