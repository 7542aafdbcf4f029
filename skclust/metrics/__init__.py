"""Measures of a clustering: against known classes, on a graph, and from the points alone."""

from skclust.metrics._cut import normalized_cut
from skclust.metrics._matching import (
    cluster_to_class,
    clustering_accuracy,
    match_labels,
    matched_confusion_matrix,
)
from skclust.metrics._profile import cluster_profile
from skclust.metrics._silhouette import silhouette_scorer
from skclust.metrics._stability import cluster_stability

__all__ = [
    "cluster_profile",
    "cluster_stability",
    "cluster_to_class",
    "clustering_accuracy",
    "match_labels",
    "matched_confusion_matrix",
    "normalized_cut",
    "silhouette_scorer",
]
