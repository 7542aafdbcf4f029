"""The package's neighbour searches.

A ``NeighborIndex`` is exact. It picks one of these methods, which all compare the same ``costs``:

- ``tree_search``, for few features: ``packets`` of queries walk a k-d ``tree``.
- ``screen``, for many features: int16 products rule out most pairs. Rows that search among
  themselves take each product once, and keep ``shortlists``.
- ``inverted``, for sparse rows: an inverted index finds the features that two rows have in common.
- ``scan``, which measures every pair, where none of those applies.
"""

from skclust._core.neighbors.approximate import approximate_neighbors
from skclust._core.neighbors.closeness import closeness
from skclust._core.neighbors.index import NeighborIndex, Neighbors, nearest_neighbors

__all__ = ["NeighborIndex", "Neighbors", "approximate_neighbors", "closeness", "nearest_neighbors"]
