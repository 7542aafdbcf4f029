"""The Gaussian widths that are worth trying."""

import numpy as np

from skclust._core.distances import squared_distances
from skclust._graph.score import ScoreGraph

_COARSE_WIDTHS = 10
_NARROWEST = 0.2  # Of the typical distance to a near neighbour: the graph is falling apart.
_WIDEST = 0.5  # Of the data's radius: a wider kernel is nearly flat, and changes nothing more.
_NEAR_RANK = 5
_PROBES = 16
# For the transition graph, in units of the width at which a list's weights fall by a factor of e.
_TRANSITION_WIDTHS = np.array([0.7, 1.0, 2.0])


def transition_widths(judge: ScoreGraph) -> np.ndarray:
    """Return a few widths for the transition graph."""
    squares = judge.neighbors.distances**2
    return (np.sqrt(np.median(squares[:, -1] - squares[:, 0]) / 2) or 1.0) * _TRANSITION_WIDTHS


def width_range(judge: ScoreGraph) -> np.ndarray:
    """Return widths from below the spacing of the points to near their extent."""
    points, distances = judge.rows, judge.neighbors.distances
    near = np.median(distances[:, :_NEAR_RANK][:, -1]) if distances.size else 0.0
    near = near or 1.0  # A single point has no scale.
    probes = points[:: -(-points.shape[0] // _PROBES)]
    radius = float(np.quantile(squared_distances(points, probes, root=True), 0.75))
    return np.geomspace(_NARROWEST * near, max(_WIDEST * radius, near), _COARSE_WIDTHS)
