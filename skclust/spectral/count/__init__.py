"""The number of clusters for ``n_clusters="auto"``: one tree of merges, scored at every level.

``points`` and ``network`` each score the levels of a ``tree``, and ``curve`` makes the result.
Points are first reduced to a ``sample`` in separate groups, and are compared with a ``reference``.
"""

from skclust.spectral.count.curve import Count
from skclust.spectral.count.network import count_network
from skclust.spectral.count.points import count_points

__all__ = ["Count", "count_network", "count_points"]
