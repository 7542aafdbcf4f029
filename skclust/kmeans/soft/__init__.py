"""Soft k-means, in which each row belongs to every centre in part."""
