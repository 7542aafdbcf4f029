"""Single-link clustering: a minimum spanning tree, its dendrogram, and the cuts of that."""

from skclust.linkage.single_linkage import SingleLinkage

__all__ = ["SingleLinkage"]
