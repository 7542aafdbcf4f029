"""The number of clusters for k-means: the most that valleys in the density keep apart.

``search`` cuts the rows into many small pieces, ``merging`` joins them two at a time, and
``valley`` tests the borders between them on the way. The score is our own.
"""

from skclust.kmeans.count.search import CountedCenters, choose_count

__all__ = ["CountedCenters", "choose_count"]
