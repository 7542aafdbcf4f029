"""k-means, hard, soft and with size limits."""

from skclust.kmeans.estimators.balanced_kmeans import BalancedKMeans
from skclust.kmeans.estimators.lloyd_kmeans import LloydKMeans
from skclust.kmeans.estimators.soft_kmeans import SoftKMeans
from skclust.kmeans.soft.softmax import soft_assign

__all__ = ["BalancedKMeans", "LloydKMeans", "SoftKMeans", "soft_assign"]
