"""The package's one exact neighbour search.

``search`` picks one of three methods, which all compare the ``costs`` that ``metrics`` names:

- ``tree_search``, for few features: ``packets`` of queries walk a k-d ``tree``.
- ``screen``, for wide or sparse rows: ``products`` give ``intervals`` that rule most points out.
  Dense rows that search among themselves try ``shortlists`` first.
- ``tables`` of all pairs, for tiny inputs and for the other metrics, such as the ``ratios``.
"""

from skclust._core.neighbors.search import Neighbors, nearest_neighbors

__all__ = ["Neighbors", "nearest_neighbors"]
