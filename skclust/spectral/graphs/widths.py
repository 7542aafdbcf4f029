"""The Gaussian widths that are worth trying."""

import numpy as np

from skclust._core.distances import squared_distances
from skclust._graph.neighborhoods import Neighborhoods
from skclust._graph.samples import probes
from skclust._graph.separation import spacings

_COARSE_WIDTHS = 10
_NARROWEST = 0.2  # Of the typical distance to a near neighbour: the graph is falling apart.
_WIDEST = 0.5  # Of the data's radius: a wider kernel is nearly flat, and changes nothing more.
# For the transition graph, in units of the width at which a list's weights fall by a factor of e.
_TRANSITION_WIDTHS = np.array([0.7, 1.0, 2.0])


def transition_widths(near: Neighborhoods) -> np.ndarray:
    """Return a few widths for the transition graph."""
    squares = near.lists.distances**2
    return (np.sqrt(np.median(squares[:, -1] - squares[:, 0]) / 2) or 1.0) * _TRANSITION_WIDTHS


def width_range(near: Neighborhoods) -> np.ndarray:
    """Return widths from below the spacing of the points to near their extent."""
    spacing = np.median(spacings(near.lists)) or 1.0  # A single point has no scale.
    sample = near.points[probes(len(near.masses))]
    radius = float(np.quantile(squared_distances(near.points, sample, root=True), 0.75))
    return np.geomspace(_NARROWEST * spacing, max(_WIDEST * radius, spacing), _COARSE_WIDTHS)
