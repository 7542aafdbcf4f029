"""k-means, hard and soft."""

from skclust.kmeans.lloyd_kmeans import LloydKMeans
from skclust.kmeans.soft_kmeans import SoftKMeans
from skclust.kmeans.softmax import soft_assign

__all__ = ["LloydKMeans", "SoftKMeans", "soft_assign"]
