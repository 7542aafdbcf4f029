"""The Gaussian widths that are worth trying."""

import numpy as np

from skclust._core.distances import squared_distances
from skclust._graph.neighborhoods import Neighborhoods
from skclust._graph.samples import probes
from skclust._graph.separation import spacings

_COARSE_WIDTHS = 10
_NARROWEST = 0.2  # Of the typical distance to a near neighbour: the graph is falling apart.
# For the transition graph, in units of the width at which a list's weights fall by a factor of e.
_TRANSITION_WIDTHS = np.array([1.0, 2.0])


def transition_widths(near: Neighborhoods) -> np.ndarray:
    """Return the widths for the transition graph."""
    squares = near.lists.distances**2
    return (np.sqrt(np.median(squares[:, -1] - squares[:, 0]) / 2) or 1.0) * _TRANSITION_WIDTHS


def width_range(near: Neighborhoods) -> np.ndarray:
    """Return widths from below the points' spacing up to their typical distance apart."""
    spacing = np.median(spacings(near.lists)) or 1.0  # A single point has no scale.
    sample = near.points[probes(len(near.masses))]
    extent = float(np.median(squared_distances(near.points, sample, root=True)))
    return np.geomspace(_NARROWEST * spacing, max(extent, spacing), _COARSE_WIDTHS)
